"""The `nndsl` command, timed as a whole process."""

import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.csv

from .. import process
from ..measure import Case, disagreements
from ..networks import circuits, irregular
from ..peers.circuits import numpy_function
from ..peers.irregular import obvious_numpy
from ..results import Result
from .common import real_rows

# Ten times the rows may take this much more memory and still count as flat.
FLAT = 1.5

DUCKDB_COPY = """
import sys, duckdb
duckdb.connect(config={"threads": 1}).read_csv(sys.argv[1]).write_csv(sys.argv[2])
"""
PYARROW_COPY = """
import sys, pyarrow.csv as csv
reader = csv.open_csv(sys.argv[1], csv.ReadOptions(use_threads=False))
with csv.CSVWriter(sys.argv[2], reader.schema) as writer:
    for batch in reader:
        writer.write(batch)
"""


def run_startup(bits, settings):
    circuit = circuits.adder(bits)
    ours, imports = [], []
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "adder.nn")
        source.write_text(circuit.text())
        for _ in range(2 if settings.quick else 5):
            ours.append(process.run(process.NNDSL, "table", source).seconds)
            if settings.peers:
                imports.append(process.python("import lark, numpy, networkx").seconds)
        table = process.run(process.NNDSL, "table", source, "--format", "csv").output
    result = Result(min(ours) * 1e3, "ms", 1 / 2)
    if imports:
        result.peers["the imports alone"] = min(imports) * 1e3
    X = np.array(list(itertools.product((False, True), repeat=circuit.inputs)))
    expected = np.hstack([X, numpy_function(circuit)(X.T).T])
    result.problems += disagreements(
        "numpy", expected, np.loadtxt(table.splitlines()[1:], int, delimiter=",")
    )
    return result


def run_data(settings):
    # As many outputs as inputs, all with every digit, so that a copy writes as much as nndsl does.
    net = irregular.generate(8, inputs=2, outputs=2, activations=("tanh", "sigmoid"))
    X = real_rows(net, settings.rows(10_000_000) // (1 if settings.peers else 5), "float64")
    with tempfile.TemporaryDirectory() as folder:
        source, rows, out = (Path(folder, name) for name in ("net.nn", "rows.csv", "out.csv"))
        source.write_text(net.text())

        def ours(X):
            table = pyarrow.table({f"v{i}": column for i, column in enumerate(X.T)})
            pyarrow.csv.write_csv(table, rows)
            return process.run(
                process.NNDSL, "run", source, "--data", rows, "--format", "csv", "-o", out, "--force"
            )

        small, large = ours(X[: len(X) // 10]), ours(X)
        result = Result(large.seconds * 1e9 / len(X), target=1 / 1.5)
        written = np.column_stack([column.to_numpy() for column in pyarrow.csv.read_csv(out).columns])
        result.problems += disagreements("numpy", obvious_numpy(net)(X), written)
        copies = [
            ("DuckDB copy", result.peers, DUCKDB_COPY),
            ("pyarrow copy", result.for_scale, PYARROW_COPY),
        ]
        for name, times, code in copies if settings.peers else []:
            out.unlink()
            times[name] = process.python(code, rows, out).seconds * 1e9 / len(X)
    result.memory_ok = large.megabytes <= FLAT * small.megabytes
    result.notes.append(f"{large.megabytes:.0f} MB at {len(X):,} rows, {small.megabytes:.0f} MB at a tenth")
    return result


STARTUP = [
    Case("table of a full adder", partial(run_startup, 1), dtype="bits"),
    Case("table of a 2-bit adder", partial(run_startup, 2), held_out=True, dtype="bits"),
]
DATA = [Case("CSV, 2 columns in, 2 out", run_data, dtype="float64")]
