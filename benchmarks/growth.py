"""Times every command and public call at three sizes: `python -m benchmarks.growth [WORD ...]`.

The inputs are random, from a seed, and nothing was tuned to them. The last size is ten times the one before,
so a growth near 10 is linear. Words choose the jobs that hold them all.
"""

import gzip
import os
import random
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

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
run conv.nn --data pictures.csv
run conv.nn --show K
run slope.nn x=1,2,3,4,5,6,7,8,9,0,1,2
run gaps.nn --data rows.csv.gz --keep y --scores
run small.nn --data rows.xlsx
simulate plant.nn --ticks 100
simulate hopfield.nn --until-stable
train conv_blank.nn --data pictures.csv --epochs 3
train map.nn --data some.csv --epochs 3
train oja.nn --data rows.csv --epochs 3
train elman.nn --data rows.csv --epochs 3
train line.nn --data rows.csv --optimizer sgd --momentum 0.5 --rate 0.01 --epochs 3
train --data rows.csv
train perceptron.nn --trace --format csv
train curve.nn --data rows.csv --epochs 3 --plot out.gif --force
check boxed.nn --assert y<=1000
check boxed.nn --bounds y --timeout 5
check boxed.nn --equals rounded.nn --within 1
check boxed.nn box.vnnlib
check echo.nn --assert y<=1 --ticks 20
check answers --equals task.nn --format csv
compile real.nn -o out.c
compile conv.nn -o out.c
compile boxed.nn -o out.c --dtype int16
compile dense.nn -o out.mjs
compile real.nn -o out.html
export conv.nn -o out.onnx --force --dtype float32
export real.nn -o out.tex --force
draw real.nn -o out.tikz --force
draw timed.nn
draw conv.nn
plot conv.nn --show K -o out.png --force
plot real.nn --x n0 --y n1 --data some.csv -o out.png --force
import conv.onnx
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
nndsl.load("conv.nn").forward(np.zeros((100, (4 + int(size**0.5)) ** 2)))
nndsl.load("map.nn").train(X[:200], epochs=3).params
real.to_c()
real.to_javascript()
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
        delayed = f"delay(n{rng.randrange(size)})"
        if rng.random() < delays:
            sources.append(delayed)
        weights = [rng.choice([-1, 1]) * rng.randint(1, 30) / 10 for _ in sources]
        terms = " + ".join(f"{weight} {source}" for weight, source in zip(weights, sources))
        lines.append(f"neuron n{at} = {rng.choice(activations)}({round(-sum(weights) / 2, 2)} + {terms})")
        names.append(f"n{at}")
        unused.add(names[-1])
    total = " + ".join(sorted(unused))
    return "\n".join([*lines, f"neuron y = {activations[0]}({total} - {len(unused) // 2})", "output y", ""])


def with_arrays_and_rules(size, texts, numbers):
    side, units, hidden = 4 + int(size**0.5), 2 + int((5 * size) ** 0.5), size // 25 + 2
    conv = (
        f"input x[1, {side}, {side}]\nlayer maps = max_pool(relu(conv(x, K, pad=1)), [2, 2])\n"
        f"neuron y = v @ flatten(maps)\nparam K[3, 1, 3, 3] = {{}}\nparam v[{3 * (side // 2) ** 2}] = {{}}\n"
    )
    boxed = "input x[12]: real in [0, 0.1]\nlayer g = relu(U @ x)\nlayer h = relu(W @ g)\nneuron y = v @ h\n"
    weights = {"U": numbers(20, 12), "W": numbers(hidden, 20), "v": numbers(hidden)}
    pattern = np.sign(numbers(units)).tolist()
    return {
        "conv": conv.format(numbers(3, 1, 3, 3), numbers(3 * (side // 2) ** 2)),
        "conv_blank": conv.format("?", "?"),
        "slope": texts["real"] + "layer slopes = derivative(y, x)\noutput slopes",
        "gaps": 'input x[12]: real = 0.5\nlayer kind = softmax(x[0:3])\noutput kind: {"a", "b", "c"}',
        "plant": 'use "real.nn" as ctl\nlayer s[12] = delay(0.9 s + 0.1 ctl(s), init=range(12))',
        "hopfield": f"const p = {pattern}\nlayer s[{units}] = delay(sign(outer(p, p) @ s), init=p[0])",
        "map": f"input x[12]\nparam W[{size // 5 + 1}, 12] = ?\nneuron winner = argmin(distance(x, W))\n"
        "for j in range(len(W)) { learn W[j] += 0.1 gaussian(j - winner) * (x - W[j]) }",
        "oja": "input x[12]\nparam w[12] = ?\nneuron s = w @ x\nlearn w += 0.01 s * (x - s w)",
        "elman": "input x[12]\nparam W[8, 20] = ?\nparam v[8] = ?\n"
        "layer h[8] = tanh(W @ [x, delay(h)])\nneuron y = v @ h",
        "curve": "input x[1]\nneuron y = ? x[0] + ?",
        "task": "input a, b: bit\nneuron y = a & ~b",
        "line": "input x[12]\nparam w[12] = ?\nneuron y = w @ x",
        "boxed": boxed + "".join(f"const {name} = {values}\n" for name, values in weights.items()),
        "rounded": boxed + "".join(f"const {n} = {np.round(v, 3).tolist()}\n" for n, v in weights.items()),
    }


def write_other_formats(size, rng):
    conv = nndsl.load("conv.nn")
    conv.export("conv.onnx", "float32")
    pictures = pd.DataFrame(rng.random((100, len(conv.inputs) + 1)).round(3), columns=[*conv.inputs, "y"])
    pictures.to_csv("pictures.csv", index=False)
    Path("rows.csv.gz").write_bytes(gzip.compress(Path("rows.csv").read_bytes(), 1))
    pd.read_csv("rows.csv", nrows=10 * size).to_excel("rows.xlsx", index=False)
    box = [f"(declare-const X_{i} Real)(assert (>= X_{i} 0))(assert (<= X_{i} 0.1))" for i in range(12)]
    Path("box.vnnlib").write_text("\n".join([*box, "(declare-const Y_0 Real)(assert (>= Y_0 1000))"]))
    Path("answers").mkdir()
    for at in range(size // 10 + 2):
        Path(f"answers/{at}.nn").write_text(f"input a, b: bit\nneuron y = step({at + 1} a - {at + 1} b - 1)")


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
    texts |= with_arrays_and_rules(size, texts, numbers)
    for name, text in texts.items():
        Path(f"{name}.nn").write_text(text)
    Path("table.csv").write_text("\n".join([f"{names} | y", *rows]).replace(" | ", " ").replace(" ", ","))
    for name, count, columns in (("rows", 100 * size, 12), ("row", 20, 500), ("some", 200, 12)):
        header = ",".join([*(f"x[{at}]" for at in range(columns)), "y"])
        np.savetxt(f"{name}.csv", rng.random((count, columns + 1)), "%.4f", ",", header=header, comments="")
    for name in ("real.onnx", "dense.onnx", "bits.blif", "timed.blif"):
        nndsl.parse(texts[name.partition(".")[0]]).export(name)
    write_other_formats(size, rng)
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
