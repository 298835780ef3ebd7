"""Arrays on the command line: pictures, `--show` and `--until-stable`."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from command_line import command
from example_files import example_path

FILES = {
    "grid.nn": """
input x[2, 3]: bipolar
const third = 1/3
const mask = pixels("#.# ##.")
param W = [[1, -1], [-1, 1]]
layer h = 5 W @ x
layer y = x * mask > 0
output y, h
""",
    "open.nn": "input x\nparam w = [1, ?]\nconst c = [[1, 20], [-3, 4]]\nlayer y = w * x + c",
    "turn.nn": "input go: bit\nlayer r = delay(go * [r[2], r[:2]] + (1 - go) * r, init=[1, 0, 0])",
    "hidden.nn": "neuron t = delay(1 - t)\nneuron y = delay(t >= 0)\noutput y",
    "coin.nn": "neuron y = delay(stochastic(y))",
    "start.nn": "neuron y = delay(y, init=noise())",
    "count.nn": "neuron c = delay(c + 1)",
    "go.csv": "go\n0\n0\n0\n1\n0\n0\n0\n0\n",
}
CROSS = "'x=#.# .#.'"


@pytest.fixture(autouse=True)
def files(in_tmp_path):
    for name, text in FILES.items():
        Path(name).write_text(text)


def test_results_keep_their_shape():
    wanted = "y =\n  #.#\n  .#.\nh =\n   10 -10  10\n  -10  10 -10\n"
    for given in (CROSS, "x=1,-1,1,-1,1,-1", "'x=[[1, -1, 1], [-1, 1, -1]]'"):
        assert command(f"run grid.nn {given}").stdout == wanted
    rows = command("run grid.nn 'x=#.# .#.,### ###'").stdout.splitlines()
    assert [row[:7] for row in rows] == ["y      ", "#.# .#.", "#.# ##."]
    assert command(f"run grid.nn {CROSS} --format csv").stdout.startswith('"y[0,0]","y[0,1]"')


def test_constants_need_no_inputs():
    shown = command("run grid.nn --show third,mask --show W --show mask[1]").stdout
    assert shown == "third = 0.333333\nmask =\n  #.#\n  ##.\nW =\n   1 -1\n  -1  1\nmask[1] = 1 1 0\n"
    assert command("run open.nn --show w,c").stdout == "w = 1 ?\nc =\n   1 20\n  -3  4\n"
    assert json.loads(command("run open.nn --show c --format json").stdout)[0]["c[1,0]"] == -3


def test_neurons_are_shown_for_each_row():
    assert command(f"run grid.nn {CROSS} --show h[1],y[0,2]").stdout == "h[1]   = -10 10 -10\ny[0,2] = 1\n"
    shown = command("run grid.nn 'x=#.# .#.,... ...' --show y").stdout
    assert shown == "row 0\ny =\n  #.#\n  .#.\n\nrow 1\ny =\n  ...\n  ...\n"
    assert command("simulate hidden.nn --ticks 3 --show t").stdout == "t\n0\n1\n0\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("run grid.nn --show mast", "did you mean `mask`"),
        ("run grid.nn --show mask[2]", "its shape is [2, 3]"),
        ("run grid.nn --show h", "no value is given for `x`"),
        ("run grid.nn x=#.# .#.", "put it in quotes"),
        ("run grid.nn 'x=#. .# ##'", "3 rows of 2, but `x` takes 2 rows of 3"),
        ("run grid.nn 'x=#.# .o.'", "cannot hold `o`"),
        ("simulate coin.nn --until-stable", "random draws"),
        (f"simulate grid.nn {CROSS} --until-stable", "no `delay`"),
    ],
)
def test_misuse(line, message):
    assert message in command(line, 1).stderr


@pytest.mark.parametrize(
    ("line", "ticks", "ending"),
    [
        ("turn.nn go=1", 4, "a cycle of 3 ticks: the state of tick 3 is that of tick 0"),
        ("turn.nn go=0", 2, "a fixed point: the state of tick 1 is that of tick 0"),
        ("turn.nn go=0,0,0,1", 7, "a cycle of 3 ticks: the state of tick 6 is that of tick 3"),
        ("turn.nn --data go.csv", 6, "a fixed point: the state of tick 5 is that of tick 4"),
        ("turn.nn --data go.csv --backend numpy", 6, "a fixed point"),
        ("turn.nn go=1 --backend native", 4, "a cycle of 3"),
        ("hidden.nn", 4, "tick 3 is that of tick 1; the outputs do not change from tick 1 on"),
        ("start.nn", 2, "a fixed point"),
        ("count.nn --ticks 5", 5, "not stable after 5 ticks"),
        ("count.nn", 1000, "not stable after 1,000 ticks"),
    ],
)
def test_until_stable(line, ticks, ending):
    _, *rows, _, last = command(f"simulate {line} --until-stable").stdout.splitlines()
    assert len(rows) == ticks and ending in last
    as_csv = command(f"simulate {line} --until-stable --format csv")
    assert len(as_csv.stdout.splitlines()) == ticks + 1 and ending in as_csv.stderr


def own_command(name):
    """What the command at the top of an example prints."""
    path = example_path(name)
    (line,) = re.findall(r"(?m)^#   nndsl (.*)", path.read_text("utf-8"))
    return command(re.sub(r"\S+\.nn", lambda _: shlex.quote(str(path)), line)).stdout


def test_hopfield_recalls_as_numpy_does():
    def bipolar(text):
        return np.array([1 if pixel == "#" else -1 for pixel in text if pixel in "#."])

    letters = [*map(bipolar, re.findall(r'pixels\("(.*?)"', example_path("hopfield_letters").read_text()))]
    W = sum(np.outer(letter, letter) for letter in letters) - 3 * np.eye(20)
    state, *later = map(bipolar, re.findall(r"letter =\n((?:  .*\n)+)", own_command("hopfield_letters")))
    assert (state != letters[0]).sum() == 3
    for shown in later:
        for unit in range(20):
            state[unit] = 1 if W[unit] @ state >= 0 else -1
        assert (shown == state).all()
    assert (state == letters[0]).all()


@pytest.mark.parametrize(
    ("name", "last_row"),
    [("bam", [1, 1, 1, 0, 0, 0, 1, 0, 1, 0]), ("maxnet", [0, 0, 0, 0.421]), ("lstm_cell", [0.025, 0.024])],
)
def test_an_example_prints_its_answer(name, last_row):
    row = [line for line in own_command(name).splitlines() if "|" in line][-1]
    assert [round(float(cell), 3) for cell in row.split()[-len(last_row) :]] == last_row
