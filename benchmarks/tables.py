"""`train --data` against scikit-learn, on rows that neither has seen: `python -m benchmarks.tables`.

The generated tables take a fresh seed on each run, unless `--seed` repeats one. CSV files that are named,
with the target last, are tried in place of the usual tables.
"""

from benchmarks import machine

machine.prepare()

import argparse
import os
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn import datasets

import nndsl
from benchmarks.peers.tables import fitted
from nndsl.match_columns import fold
from nndsl.train import Design, train_on_file

CLASSES, NUMBERS = "classification", "regression"
TARGET, NEW_ROWS = 1.1, 2000


def public_tables():
    """Each with its task, and how many rows to learn from, or None for three quarters."""
    for name, task in (
        ("breast_cancer", CLASSES),
        ("wine", CLASSES),
        ("digits", CLASSES),
        ("diabetes", NUMBERS),
    ):
        yield name, getattr(datasets, f"load_{name}")(as_frame=True).frame, task, None
    if "NNDSL_CORPUS" not in os.environ:
        print("The corpus is skipped: NNDSL_CORPUS is not set.\n")
        return
    folder = Path(os.environ["NNDSL_CORPUS"], "corpus", "tables")

    def read(name, target, **options):
        frame = pd.read_csv(folder / f"{name}.csv", **options).dropna(subset=target)
        return frame[[*frame.columns.drop(target), target]]

    wine = read("winequality-red", "quality", sep=";")
    yield "iris", read("iris_header", "species"), CLASSES, None
    yield "penguins, species", read("penguins", "species"), CLASSES, None
    yield "penguins, mass", read("penguins", "body_mass_g"), NUMBERS, None
    yield "auto_mpg", read("auto_mpg", "mpg", na_values="?", usecols=range(8)), NUMBERS, None
    yield "red wine, classes", wine, CLASSES, None
    yield "red wine, numbers", wine, NUMBERS, None
    yield "optdigits", read("optdigits_train", "x64", names=[f"x{at}" for at in range(65)]), CLASSES, None


def generated_tables(random):
    def table(x, y):
        return pd.DataFrame(x.round(4)).add_prefix("x").assign(y=y)

    def classes(rows, columns, **options):
        seed = int(random.integers(2**31))
        x, y = datasets.make_classification(rows + NEW_ROWS, columns, random_state=seed, **options)
        return table(x, y), CLASSES, rows

    def numbers(rows, columns, formula, noise):
        x = random.normal(size=(rows + NEW_ROWS, columns))
        y = formula(x)
        return table(x, y / y.std() + random.normal(0, noise, len(y))), NUMBERS, rows

    def line(x):
        return x @ (random.normal(size=x.shape[1]) / np.arange(1, x.shape[1] + 1))

    def curve(x):
        return np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + np.abs(x[:, 3])

    yield "noisy classes", *classes(400, 20, n_informative=5, flip_y=0.4)
    yield "nothing but noise", *classes(300, 30, flip_y=1.0)
    yield "noisy numbers", *numbers(400, 20, line, 2)
    yield "wide classes", *classes(100, 500, n_informative=10, n_redundant=30)
    yield "wide numbers", *numbers(80, 300, line, 0.5)
    yield "tiny classes", *classes(30, 5, n_clusters_per_class=1)
    yield "tiny numbers", *numbers(20, 4, line, 0.5)
    yield "unbalanced, 3%", *classes(3000, 15, n_informative=6, weights=[0.97])
    yield "five tangled classes", *classes(3000, 12, n_informative=8, n_classes=5)
    yield "curved numbers", *numbers(2000, 8, curve, 0.2)
    yield "curved, 20,000 rows", *numbers(20_000, 12, curve, 0.1)
    frame, _, rows = numbers(1000, 8, line, 0.5)
    frame.iloc[:, :2] = np.exp(frame.iloc[:, :2])
    frame["x2"] = "level " + (3 * frame.x2).round().clip(-6, 6).astype(str)
    frame.iloc[:, :4] = frame.iloc[:, :4].mask(random.random((len(frame), 4)) < 0.2)
    yield "skewed, with gaps and labels", frame, NUMBERS, rows


def loss(task, given, labels, wanted):
    if task == NUMBERS:
        return np.sqrt(np.mean((given.ravel() - wanted.to_numpy()) ** 2))
    own = (given * (wanted.astype(str).to_numpy()[:, None] == np.array(labels).astype(str))).sum(axis=1)
    return -np.log(own.clip(1e-15)).mean()


def scorable(net, new):
    """The rows that the network takes. Both sides are scored on those."""
    columns = {fold(name): name for name in new}
    for port in (*net.ir.inputs, *net.ir.outputs):
        cells = new[columns[fold(port.name)]]
        known = cells.astype(str).isin(port.labels) if port.labels else cells.notna()
        new = new[known | (cells.isna() & bool(port.default))]
    return new


def with_cpu_seconds(function, *args, **options):
    start = time.process_time()
    return function(*args, **options), time.process_time() - start


def command_seconds(*words):
    before = os.times()
    subprocess.run([sys.executable, "-m", *words], check=True, capture_output=True)
    return sum(os.times()[2:4]) - sum(before[2:4])


def one_split(frame, task, rows, path, random):
    """Our loss, theirs for each model, both times, and the sizes of our hidden layers."""
    frame, seed = frame.sample(frac=1, random_state=random), int(random.integers(2**31))
    frame[:rows].to_csv(path, index=False)
    (text, _), ours = with_cpu_seconds(train_on_file, path, Design(task=task), seed=seed)
    (prepare, models), theirs = with_cpu_seconds(fitted, path, task, seed)
    net = nndsl.parse(text)
    new = scorable(net, frame[rows:])
    x, y = prepare.transform(new), new.iloc[:, -1]
    losses = [loss(task, net.forward(new), net.ir.outputs[0].labels, y)]
    for model in (models[0], models[-1]):
        given = model.predict_proba(x) if task == CLASSES else model.predict(x)
        losses.append(loss(task, given, getattr(model, "classes_", ()), y))
    sizes = [str(len(values)) for name, values in net.params.items() if name[0] == "b" and np.ndim(values)]
    return [*losses, ours, theirs], ",".join(sizes[: -1 if task == CLASSES else None]) or "0"


def named_tables(paths):
    for path in paths:
        frame = pd.read_csv(path)
        frame = frame.drop(columns="rownames", errors="ignore")
        yield Path(path).stem, frame, CLASSES if frame.iloc[:, -1].nunique() <= 10 else NUMBERS, None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*")
    parser.add_argument("--seed", type=int, default=secrets.randbits(30))
    parser.add_argument("--splits", type=int, default=3, help="for a table of under 3,000 rows")
    parser.add_argument("--no-commands", action="store_true", help="do not time whole commands")
    asked = parser.parse_args()
    random = np.random.default_rng(asked.seed)
    tables = named_tables(asked.files) if asked.files else [*public_tables(), *generated_tables(random)]
    print(
        f"{machine.describe()}\n\nSeed {asked.seed}. Loss is log loss or RMSE. Times are ours over theirs.\n"
    )
    print(
        "| Table | Rows | Hidden | Loss | Linear | MLP | Over the better | Time, warm | Time, as a command |"
    )
    print("|---|--:|---|--:|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "rows.csv")
        for _, frame, task, rows in list(generated_tables(np.random.default_rng(0)))[:3:2]:
            one_split(frame, task, rows, path, np.random.default_rng(0))  # Loads both sides' code.
        for name, frame, task, given_rows in tables:
            rows = given_rows or len(frame) * 3 // 4
            splits = [
                one_split(frame, task, rows, path, random) for _ in range(asked.splits if rows < 3000 else 1)
            ]
            own, linear, network, ours, theirs = np.mean([figures for figures, _ in splits], axis=0)
            ratio, whole = own / min(linear, network), "-"
            if not asked.no_commands:
                seconds = command_seconds("nndsl", "train", "--data", path, "--task", task)
                whole = f"{seconds / command_seconds('benchmarks.peers.tables', path, task):.2f}"
            cells = [name, f"{rows:,}", " ".join(sizes for _, sizes in splits)]
            cells += [f"{value:.4g}" for value in (own, linear, network)]
            cells += [
                f"{ratio:.2f}" if ratio <= TARGET else f"**{ratio:.2f}**",
                f"{ours / theirs:.2f}",
                whole,
            ]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
