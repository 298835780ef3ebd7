"""Real networks, against the answers of the tools that they came from."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from command_line import command
from corpus import PROGRAMS, needs_corpus

# The answers for acasxu were computed in float32.
TOLERANCES = {"acasxu": 1e-5, "c6288": 0, "digits": 0, "grown": 1e-9}
pytestmark = [needs_corpus, pytest.mark.parametrize("name", TOLERANCES)]

# Run with -I -S, which leaves the standard library and this folder alone to import from.
ALONE = """
import csv, importlib.util, sys
sys.path.append(".")
assert not importlib.util.find_spec("nndsl") and not importlib.util.find_spec("lark")
import numpy as np, net

rows = list(csv.DictReader(open(sys.argv[1])))
given = {}
for column in net.INPUTS:
    given.setdefault(column.split("[")[0], []).append([float(row[column]) for row in rows])
out = net.evaluate(**{name: c[0] if name in net.INPUTS else np.transpose(c) for name, c in given.items()})
np.savetxt(sys.stdout, np.column_stack(list(out.values())), "%s", ",")
"""


def check(name, lines):
    expected = np.loadtxt(PROGRAMS / f"{name}.expected.csv", delimiter=",", skiprows=1)
    np.testing.assert_allclose(np.loadtxt(lines, delimiter=","), expected, rtol=0, atol=TOLERANCES[name])


@pytest.mark.parametrize("backend", ["interpreter", "numpy", "native"])
def test_run(name, backend):
    data = PROGRAMS / f"{name}.inputs.csv"
    words = ["run", PROGRAMS / f"{name}.nn", "--data", data, "--format", "csv", "--backend", backend]
    header, *lines = command(words).stdout.splitlines()
    assert header == (PROGRAMS / f"{name}.expected.csv").read_text().splitlines()[0]
    check(name, lines)


def test_the_module_needs_only_numpy(name, tmp_path):
    command(["compile", PROGRAMS / f"{name}.nn", "-o", tmp_path / "net.py"])
    installed = Path(np.__file__).parent
    for folder in (installed, installed.with_name("numpy.libs")):
        (tmp_path / folder.name).symlink_to(folder)
    alone = [sys.executable, "-I", "-S", "-c", ALONE, PROGRAMS / f"{name}.inputs.csv"]
    check(name, subprocess.check_output(alone, cwd=tmp_path, text=True).splitlines())
