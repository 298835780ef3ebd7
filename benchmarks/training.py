"""Training against its targets: `python -m benchmarks.training [speed] [xor] [tables]`."""

from benchmarks import machine

machine.prepare()

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import nndsl
from nndsl.train import Design, train_on_file

EXAMPLES = Path(__file__).parent.parent / "examples" / "training"
ROWS, EPOCHS, BATCH, RATE = 1347, 100, 32, 0.001
# File, target, columns that are no features, hidden neurons, and whether it is a classification.
TABLES = [
    ("iris_header.csv", 4, [], 8, True),
    ("iris_uci.csv", 4, [], 8, True),
    ("penguins.csv", 0, [], 8, True),
    ("auto_mpg.csv", 0, [8], 8, False),
    ("winequality-red.csv", 11, [], 16, True),
    ("winequality-red.csv", 11, [], 16, False),
]


def show(what, figure, target, met):
    print(f"{what:<68}{figure:>12}   target {target:<10} {'met' if met else 'MISSED'}", flush=True)


def with_nndsl(x, y):
    # Start-up is left out for every library. Here that is importing LLVM and reading the grammar.
    import nndsl.runtime.native.training_loop
    import nndsl.train

    nndsl.parse("neuron y = x")

    def fit():
        ends = []
        net = nndsl.load(EXAMPLES / "digits.nn").train(
            x, y, epochs=EPOCHS, batch=BATCH, rate=RATE, report=lambda _: ends.append(time.perf_counter())
        )
        assert len(ends) == EPOCHS
        return net.history.scores[0].accuracy, (ends[-1] - ends[0]) * EPOCHS / (EPOCHS - 1)

    return fit


def with_sklearn(x, y):
    from sklearn.neural_network import MLPClassifier

    model = MLPClassifier(32, batch_size=BATCH, learning_rate_init=RATE, max_iter=EPOCHS, tol=0)
    return lambda: (model.set_params(n_iter_no_change=EPOCHS).fit(x, y).score(x, y), None)


def with_torch(x, y):
    import torch

    x, y = torch.tensor(x), torch.tensor(y)
    torch.optim.Adam([torch.zeros(1)])  # The first optimizer imports much of the library.

    def fit():
        model = torch.nn.Sequential(torch.nn.Linear(64, 32), torch.nn.ReLU(), torch.nn.Linear(32, 10))
        optimizer = torch.optim.Adam(model.parameters(), RATE, fused=True)
        for _ in range(EPOCHS):
            for rows in torch.randperm(ROWS).split(BATCH):
                optimizer.zero_grad()
                torch.nn.functional.cross_entropy(model(x[rows]), y[rows]).backward()
                optimizer.step()
        return (model(x).argmax(1) == y).float().mean().item(), None

    return fit


def with_jax(x, y):
    import jax
    import jax.numpy as jnp

    jax.config.update("jax_enable_x64", False)
    x, hot, random = jnp.asarray(x), jnp.asarray(np.eye(10, dtype="f")[y]), np.random.default_rng(0)

    def scores(p, x):
        return jax.nn.relu(x @ p[0] + p[1]) @ p[2] + p[3]

    def step(state, rows):
        p, m, v, t = state
        g = jax.grad(lambda p: -(jax.nn.log_softmax(scores(p, x[rows])) * hot[rows]).sum() / BATCH)(p)
        m = [0.9 * a + 0.1 * b for a, b in zip(m, g)]
        v = [0.999 * a + 0.001 * b * b for a, b in zip(v, g)]
        rate = RATE * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return ([w - rate * a / (jnp.sqrt(b) + 1e-8) for w, a, b in zip(p, m, v)], m, v, t + 1), None

    @jax.jit
    def loop(p, batches):
        zeros = [jnp.zeros_like(w) for w in p]
        return scores(jax.lax.scan(step, (p, zeros, zeros, 1.0), batches)[0][0], x)

    def fit():
        p = [random.normal(0, 0.15, size).astype("f") for size in ((64, 32), 32, (32, 10), 10)]
        # A compiled loop has one size of batch, so JAX is spared each epoch's last three rows.
        orders = [random.permutation(ROWS)[: ROWS // BATCH * BATCH] for _ in range(EPOCHS)]
        return float(np.mean(np.asarray(loop(p, np.reshape(orders, (-1, BATCH)))).argmax(1) == y)), None

    return fit


def timed(name):
    """In a process of its own: the first fit, which compiles, and the best loop of those that follow."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    fit, runs = globals()[f"with_{name}"]((digits.data[:ROWS] / 16).astype("f"), digits.target[:ROWS]), []
    for _ in range(4):
        start = time.perf_counter()
        accuracy, loop = fit()
        whole = time.perf_counter() - start
        runs.append((whole, loop or whole))
    print(json.dumps([runs[0][0], min(loop for _, loop in runs[1:]), accuracy]))


def speed():
    first, loop = {}, {}
    for name in ("nndsl", "sklearn", "torch", "jax"):
        command = [sys.executable, "-m", "benchmarks.training", "--time", name]
        first[name], loop[name], accuracy = json.loads(subprocess.check_output(command))
        print(f"{name:<8} first fit {first[name]:.3f} s, loop {loop[name]:.3f} s, accuracy {accuracy:.1%}")
    for name, target in (("sklearn", 10), ("torch", 10), ("jax", 1)):
        ratio = loop[name] / loop["nndsl"]
        show(f"64-32-10, the loop against {name}", f"{ratio:.1f}x", f"{target}x", ratio >= target)
    ratio = min(seconds for name, seconds in first.items() if name != "nndsl") / first["nndsl"]
    show(
        "64-32-10, from source to trained source, against the best first fit",
        f"{ratio:.1f}x",
        "2x",
        ratio >= 2,
    )


def xor():
    net, rows = nndsl.load(EXAMPLES / "xor.nn"), [[0, 0], [0, 1], [1, 0], [1, 1]]
    learnt = sum(
        np.allclose(net.train(seed=seed).forward(rows).T, [0, 1, 1, 0], atol=0.1) for seed in range(100)
    )
    show("2-2-1 sigmoid XOR, seeds of 100", learnt, 100, learnt == 100)


def sklearn_score(rows, cut, target, unused, hidden, classes, seed):
    from sklearn.neural_network import MLPClassifier, MLPRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    def encoded(column):
        try:
            return column.astype(float)
        except ValueError:
            return column[:, None] == np.unique(column)

    x = np.column_stack([encoded(c) for at, c in enumerate(rows.T) if at not in (target, *unused)])
    y = rows[:, target] if classes else rows[:, target].astype(float)
    # With its default of 200 epochs it would stop short of its best on the small files.
    network = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=hidden, max_iter=2000, random_state=seed
    )
    given = make_pipeline(StandardScaler(), network).fit(x[:cut], y[:cut]).predict(x[cut:])
    return np.mean(given == y[cut:]) if classes else np.sqrt(np.mean((given - y[cut:]) ** 2))


def tables():
    if "NNDSL_CORPUS" not in os.environ:
        print("The public tables are skipped: NNDSL_CORPUS is not set.")
        return
    folder = Path(os.environ["NNDSL_CORPUS"], "corpus", "tables")
    for name, target, unused, hidden, classes in TABLES:
        text = (folder / name).read_text()
        lines = list(csv.reader(text.splitlines(), delimiter=";" if ";" in text[:100] else ","))
        header = [] if lines[0][0][0].isdigit() else lines[:1]
        rows = np.array([row for row in lines[len(header) :] if row and not {"", "?", "NA"} & set(row)])
        cut, found = len(rows) * 3 // 4, []
        design = Design([hidden], task="classification" if classes else "regression")
        splits = 20 if len(rows) < 350 else 5
        for seed in range(splits):
            rows = np.random.default_rng(seed).permutation(rows)
            with tempfile.TemporaryDirectory() as place:
                for part, chosen in (("train", rows[:cut]), ("test", rows[cut:])):
                    with open(f"{place}/{part}", "w", newline="") as file:
                        csv.writer(file).writerows([*header, *chosen])
                options = {"target": str(target + 1), "test": f"{place}/test", "seed": seed}
                (score,) = train_on_file(f"{place}/train", design, **options)[1].test_scores
            theirs = sklearn_score(rows, cut, target, unused, hidden, classes, seed)
            found.append((score.accuracy if classes else score.rmse, theirs))
        ours, theirs = np.mean(found, axis=0).round(4)
        what = f"{name}, {hidden} hidden, test {'accuracy' if classes else 'RMSE'} over {splits} splits"
        show(what, ours, theirs, ours >= theirs if classes else ours <= theirs)
    train, test = (str(folder / f"optdigits_{part}.csv") for part in ("train", "test"))
    for seed in range(5):
        accuracy = train_on_file(train, Design([32]), test=test, seed=seed)[1].test_scores[0].accuracy
        show(
            f"optdigits, 32 hidden, test accuracy, seed {seed}", f"{accuracy:.2%}", "96.5%", accuracy >= 0.965
        )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="sklearn")
    if sys.argv[1:2] == ["--time"]:
        timed(sys.argv[2])
    else:
        print(machine.describe())
        for part in (speed, xor, tables):
            if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
                part()
