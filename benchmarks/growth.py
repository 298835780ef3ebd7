"""Times every command and public call at three sizes: `python -m benchmarks.growth [WORD ...]`.

The inputs are random, from a seed, and nothing was tuned to them. The last size is ten times the one before,
so a growth near 10 is linear. Words choose the jobs that hold them all.
"""

import os
import random
import sys
import tempfile
from pathlib import Path

import numpy as np

import nndsl
from benchmarks import process

SIZES = (5, 500, 5000)
"""Neurons. For each there are also 100 rows, ticks and dense weights, and one row of a table."""
SECONDS = 90
COMMANDS = """
table bits.nn --format csv
table few.nn --all --format csv
table few.nn --sums
table bits.nn --explain
run real.nn x=1,2,3,4,5,6,7,8,9,0,1,2
run real.nn x=1,2,3,4,5,6,7,8,9,0,1,2 --trace
run dense.nn --data row.csv
run small.nn --data rows.csv
simulate timed.nn x=1,0,1,0,1,0,1,0,1,0,1,0 --ticks 100
simulate echo.nn --data rows.csv
check claim.nn
check rows.nn
check bits.nn --equals bits.blif
check timed.nn --equals timed.blif
check real.nn --equals real.nn
train --data rows.csv --epochs 3
train blank.nn --data row.csv --epochs 3
train perceptron.nn
compile real.nn
compile dense.nn
draw real.nn
draw dense.nn -o out.png --force
plot real.nn -o out.png --force
plot small.nn --data rows.csv -o out.png --force
synth table.csv --timeout 5
minimize bits.nn --timeout 5
export real.nn -o out.onnx --force
export dense.nn -o out.onnx --force
export bits.nn -o out.blif --force
import real.onnx
import dense.onnx
import bits.blif
fmt --check tidy.nn
"""
CALLS = """
nndsl.load("real.nn")
nndsl.load("dense.nn")
nndsl.load("loop.nn")
nndsl.from_neat(evolved)
nndsl.from_sklearn(fitted)
nndsl.threshold_weights(bits)
real.graph
dense.graph
real.evaluate(x=range(12))
real.forward(X[:1000])
real.compile("numpy").forward(X[:1000])
real.compile("native").forward(X[:1000])
real.compile("interpreter").forward(X[:10])
pickle.loads(pickle.dumps(real.compile()))
small.evaluate(x=X)
small.forward(pandas.DataFrame(X, columns=small.inputs))
echo.simulate(X)
circuit.forward_packed(np.zeros((12, 1000), "u8"))
list(few.table(hidden=True))
"""
TIMED_CALL = """
import pickle, sys, time, types, numpy as np, nndsl
code, size = sys.argv[1], int(sys.argv[2])
for name in ("real", "dense", "small", "echo", "few", "circuit"):
    if code.startswith(name + ".") or f"({name}." in code:
        globals()[name] = nndsl.load(name.replace("circuit", "bits") + ".nn")
X = np.random.default_rng(0).random((100 * size, 12))
bits = "".join(str(int(row.bit_count() > 2)) for row in range(1 << size.bit_length()))
if "pandas" in code:
    import pandas
if "evolved" in code:
    import neat
    parts = neat.activations.sigmoid_activation, neat.aggregations.sum_aggregation, 0.1, 1.0
    nodes = [(n, *parts, [(n - 1 - k % (n + 2), w) for k, w in enumerate(X[n, :4])]) for n in range(size)]
    evolved = neat.nn.FeedForwardNetwork([-1, -2], [size - 1], nodes)
if "fitted" in code:
    from sklearn.neural_network import MLPRegressor
    fitted = MLPRegressor(hidden_layer_sizes=[size // 5]).partial_fit(np.resize(X, (9, 500)), X[:9, 0])
start = time.perf_counter()
eval(code)
print(time.perf_counter() - start)
"""


def irregular(size, kind, activations, inputs=12, delays=0.0):
    rng, names = random.Random(size), [f"x[{at}]" for at in range(inputs)]
    lines, unused = [f"input x[{inputs}]: {kind}"], set()
    for at in range(size):
        sources = [*rng.sample(names[-50:], 3), rng.choice(names)]
        unused -= set(sources)
        sources += [f"delay(n{rng.randrange(size)})"] * (rng.random() < delays)
        weights = [rng.choice([-1, 1]) * rng.randint(1, 30) / 10 for _ in sources]
        terms = " + ".join(f"{weight} {source}" for weight, source in zip(weights, sources))
        lines.append(f"neuron n{at} = {rng.choice(activations)}({round(-sum(weights) / 2, 2)} + {terms})")
        names.append(f"n{at}")
        unused.add(names[-1])
    total = " + ".join(sorted(unused))
    return "\n".join([*lines, f"neuron y = {activations[0]}({total} - {len(unused) // 2})", "output y", ""])


def write_inputs(size):
    rng, hidden = np.random.default_rng(size), size // 5

    def numbers(*shape):
        return rng.normal(size=shape).round(4).tolist()

    dense = "input x[500]\nlayer h = relu(W @ x)\nneuron y = v @ h\nparam W[{}, 500] = {}\nparam v[{}] = {}\n"
    width = size.bit_length()
    rows = [f"{' '.join(f'{row:0{width}b}')} | {int(row.bit_count() > 2)}" for row in range(size)]
    names = " ".join(f"x[{at}]" for at in range(width))
    table = f"input x[{width}]: bit\ntable {{\n{names} | y\n" + "\n".join(rows) + "\n}\n"
    texts = {
        "real": irregular(size, "real", ["tanh", "relu", "sigmoid"]),
        "bits": irregular(size, "bit", ["step"]),
        "few": irregular(20, "bit", ["step"], width + 3),
        "timed": irregular(size // 5, "bit", ["step"], delays=0.1),
        "small": irregular(20, "real", ["tanh"]),
        "echo": irregular(20, "real", ["tanh"], delays=0.3),
        "dense": dense.format(hidden, numbers(hidden, 500), hidden, numbers(hidden)),
        "blank": dense.format(hidden // 5 + 1, "?", hidden // 5 + 1, "?"),
        "loop": f"neuron y[0] = x\nfor i in range({size}) {{ neuron y[i + 1] = sigmoid(y[i] - i x) }}",
        "rows": table + "neuron y = sum(x) > 2",
        "perceptron": table + f"param w[{width}] = ?\nneuron y = step(w @ x + ?)",
    }
    texts["claim"] = texts["real"] + "assert y <= 1"
    for name, text in texts.items():
        Path(f"{name}.nn").write_text(text)
    Path("table.csv").write_text("\n".join([f"{names} | y", *rows]).replace(" | ", " ").replace(" ", ","))
    for name, count, columns in (("rows", 100 * size, 12), ("row", 20, 500)):
        header = ",".join([*(f"x[{at}]" for at in range(columns)), "y"])
        np.savetxt(f"{name}.csv", rng.random((count, columns + 1)), "%.4f", ",", header=header, comments="")
    for name in ("real.onnx", "dense.onnx", "bits.blif", "timed.blif"):
        nndsl.parse(texts[name.partition(".")[0]]).export(name)
    Path("tidy.nn").write_text(texts["real"])
    process.run(process.NNDSL, "fmt", "tidy.nn")


def measured(job, size):
    """Seconds and megabytes. A command's include starting Python."""
    if job in CALLS:
        done = process.run("/usr/bin/env", "timeout", SECONDS, sys.executable, "-c", TIMED_CALL, job, size)
        return float(done.output), done.megabytes
    done = process.run("/usr/bin/env", "timeout", SECONDS, process.NNDSL, *job.split())
    return done.seconds, done.megabytes


def main():
    jobs = [job for job in (COMMANDS + CALLS).split("\n") if job and all(w in job for w in sys.argv[1:])]
    with tempfile.TemporaryDirectory() as top:
        for size in SIZES:
            Path(top, str(size)).mkdir()
            os.chdir(Path(top, str(size)))
            write_inputs(size)
        print(f"{'seconds':>22} {'MB':>6}  growth of time and memory, beyond the first size")
        for job in jobs:
            found = []
            try:
                for size in SIZES:
                    os.chdir(Path(top, str(size)))
                    found.append(measured(job, size))
            except RuntimeError as fault:
                print(f"FAILED at {size}: {job}: {fault}")
                continue
            least, usual, large = np.array(found)
            # The floors keep noise in a small difference from passing for growth.
            growth = (large - least) / np.maximum(usual - least, (0.1, 10))
            seconds = " ".join(f"{each:6.2f}" for each, _ in found)
            print(f"{seconds:>22} {large[1]:6.0f} {growth[0]:5.1f} {growth[1]:5.1f}  {job}", flush=True)


if __name__ == "__main__":
    main()
