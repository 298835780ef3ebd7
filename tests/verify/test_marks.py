"""`nndsl check FOLDER --equals task.nn` as rows, on what a class hands in."""

import csv
import io
import json
import os
import sys
from pathlib import Path

import pytest
from command_line import command

import nndsl
from nndsl.cli.checking import marking_process
from nndsl.ir.structure import structure

BITS = "input x1, x2: bit\n"
TASK = f"gate wanted(a, b) = a & ~b\n{BITS}neuron y = wanted(x1, x2)\n"
RIGHT = f"{BITS}neuron y = step(x1 - x2 - 0.5)\n"
ANSWERS = {
    "one.nn": (RIGHT, "proved"),
    "logic.nn": (f"{BITS}neuron y = x1 & ~x2", "proved"),
    "wrong.nn": (f"{BITS}neuron y = step(x1 - x2)", "false"),
    "open.nn": (f"{BITS}neuron y = step(? x1 + ? x2 + ?)", "unfinished"),
    "empty.nn": ("", "empty"),
    "comment.nn": ("# to do\n", "empty"),
    "slip.nn": (f"{BITS}neuron y = step(x1 -\n", "error"),
    "fewer.nn": ("neuron y = step(x1 - 0.5)", "error"),
    "notepad.nn.txt": (b"\xef\xbb\xbf" + RIGHT.replace("\n", "\r\n").encode(), "proved"),
    "UPPER.NN": (RIGHT, "proved"),
    "wide.nn": (RIGHT.encode("utf-16"), "error"),
    "essay.docx": (b"PK\x03\x04\xff\xfe", "error"),
    "late/one.nn": (RIGHT, "proved"),
    "part.nn": (f'use "../task.nn" as t\n{BITS}neuron y = t(x1, x2)', "borrowed"),
    "gates.nn": (f'use "../task.nn"\n{BITS}neuron y = wanted(x1, x2)', "borrowed"),
    "by_way_of.nn": (f'use "part.nn" as t\n{BITS}neuron y = t(x1, x2)', "borrowed"),
    "copy.nn": (f'use ".mine.nn" as t\n{BITS}neuron y = t(x1, x2)', "borrowed"),
    "friend.nn": (f'use "one.nn" as t\n{BITS}neuron y = t(x1, x2)', "proved"),
    "huge.nn": ("for i in range(10**9) { neuron y[i] = x }", "error"),
    "numpy.py": ("open('ran', 'w')", "error"),
}


@pytest.fixture(autouse=True)
def answers(in_tmp_path):
    Path("task.nn").write_text(TASK)
    Path("answers/late").mkdir(parents=True)


def hand_in(files):
    for name, text in files.items():
        Path("answers", name).write_bytes(text if isinstance(text, bytes) else text.encode())


def check(*words):
    return command(["check", *words], status=None)


def rows_of(text):
    return {row["file"]: row for row in csv.DictReader(io.StringIO(text))}


def test_every_file_has_a_row(monkeypatch):
    hand_in({name: text for name, (text, _) in ANSWERS.items()} | {".mine.nn": TASK, "marks.csv": ""})
    os.symlink("../task.nn", "answers/link.nn")
    os.symlink("nowhere", "answers/dangling.nn")
    os.mkfifo("answers/pipe.nn")
    monkeypatch.chdir("answers")
    assert check(".", "--equals", "../task.nn", "-o", "marks.csv").exit_code == 1
    rows = {name[2:]: row for name, row in rows_of(Path("marks.csv").read_text()).items()}
    wanted = {name: verdict for name, (_, verdict) in ANSWERS.items()}
    wanted |= {"link.nn": "borrowed", "dangling.nn": "error", "pipe.nn": "error"}
    assert {name: row["verdict"] for name, row in rows.items()} == wanted
    assert rows["wrong.nn"]["input"] in ("x1 = 0, x2 = 0", "x1 = 1, x2 = 1")
    assert [rows["one.nn"][key] for key in ("neurons", "levels", "activations")] == ["1", "1", "step"]
    assert rows["logic.nn"]["activations"] == "formula, logic"
    assert rows["friend.nn"]["uses"] == "one.nn"
    assert rows["slip.nn"]["note"].startswith("line 2: ")
    assert "UTF-8" in rows["wide.nn"]["note"]
    assert "does not end in .nn" in rows["notepad.nn.txt"]["note"]
    assert not Path("ran").exists()


def test_names_stay_text(monkeypatch):
    names = ["=1+1.nn", "@SUM(A1).nn", 'a,"b".nn', "two\nlines.nn", os.fsdecode(b"J\xfcrg.nn"), "a|b_$.nn"]
    hand_in(dict.fromkeys(names, RIGHT) | {"equal.nn": f"{BITS}neuron y = x1 - x2 == 1"})
    monkeypatch.chdir("answers")
    done = check(*names, "equal.nn", "--equals", "../task.nn", "--format", "csv")
    rows = rows_of(done.stdout)
    assert [*rows][:5] == ["'=1+1.nn", "'@SUM(A1).nn", 'a,"b".nn', "two lines.nn", "J\\xfcrg.nn"]
    assert (done.exit_code, rows["equal.nn"]["activations"]) == (0, "'==")
    assert (
        r"| a\|b\_\$.nn | proved |"
        in check(names[5], "--equals", "../task.nn", "--format", "markdown").stdout
    )
    assert (
        r"a\textbar{}b\_\$.nn & proved"
        in check(names[5], "--equals", "../task.nn", "--format", "latex").stdout
    )


def test_a_slow_file_costs_only_its_own_row():
    # Each inverse is within the limits, and takes about a second.
    inverses = [f"pinv({at} eye(150) + outer(range(150), range(150)) % 7)[0, 0]" for at in (1, 2)]
    slow = f"{BITS}neuron y = x1 * ({' + '.join(inverses)}) + x2"
    hand_in({"a.nn": slow, "b.nn": f"{BITS}neuron y = step(? x1 + x2)"})
    rows = rows_of(check("answers", "--equals", "task.nn", "--format", "csv", "--timeout", "0.5").stdout)
    assert [row["verdict"] for row in rows.values()] == ["undecided", "unfinished"]


@pytest.mark.parametrize(("ending", "verdict"), [("os.abort()", "error"), ("time.sleep(60)", "undecided")])
def test_a_process_that_dies_or_hangs_is_replaced(ending, verdict, monkeypatch):
    Path("python").write_text(
        f"#!{sys.executable}\nimport os, signal, time\nfrom nndsl.cli import shell\n"
        "from nndsl.cli.checking.marking_process import main\n"
        "def network(file, load=shell.network):\n"
        f"    if 'bad' in file: signal.setitimer(0, 0); {ending}\n"
        "    return load(file)\n"
        "shell.network = network\nmain()\n"
    )
    Path("python").chmod(0o755)
    monkeypatch.setattr(sys, "executable", "./python")
    monkeypatch.setattr(marking_process, "GRACE_SECONDS", 0)
    hand_in({"a.nn": "", "bad.nn": RIGHT, "c.nn": ""})
    rows = rows_of(check("answers", "--equals", "task.nn", "--format", "csv", "--timeout", "2").stdout)
    assert [row["verdict"] for row in rows.values()] == ["empty", verdict, "empty"]


def test_the_other_reports_show_the_same():
    hand_in({name: ANSWERS[name][0] for name in ("part.nn", "open.nn", "notepad.nn.txt")})
    assert "it uses task.nn itself" in check("answers", "--equals", "task.nn").stdout
    files = json.loads(check("answers", "--equals", "task.nn", "--format", "json").stdout)["files"]
    assert [file["mark"]["verdict"] for file in files] == ["skipped", "unfinished", "borrowed"]


def test_without_a_task_a_row_has_the_worst_claim():
    hand_in({"a.nn": f"{RIGHT}assert y <= x1\nassert y == x1", "b.nn": RIGHT})
    one, other = rows_of(check("answers", "--format", "csv").stdout).values()
    assert (one["verdict"], one["input"], other["verdict"]) == ("false", "x1 = 1, x2 = 1", "no claim")
    assert one["note"].startswith("line 4: assert y == x1")


def test_an_unfinished_task_is_one_error():
    hand_in({"a.nn": RIGHT})
    Path("task.nn").write_text(ANSWERS["open.nn"][0])
    done = check("answers", "--equals", "task.nn", "--format", "csv")
    assert (done.exit_code, done.stdout) == (1, "")


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("neuron y = XOR(x1, x2)", (2, 2, "logic step")),
        ("neuron y = AND(x1, x2)", (1, 1, "logic step")),
        ("neuron y = step(x1 + x2 - 2 x1 * x2 - 0.5)", (1, 1, "formula")),
        ("neuron y = step(x1 + x2 - 2 step(x1 + x2 - 1.5) - 0.5)", (1, 1, "formula")),
        ("gate step(s) = 1 - abs(s - 1)\nneuron y = step(x1 + x2)", (1, 1, "gate step")),
        ("gate step(s) = s * (2 - s)\nneuron y = step(x1 + x2)", (1, 1, "gate step")),
        ("layer h = tanh([x1, x2, x1 - x2])\nlayer y = softmax(h[1:] - h[0])", (5, 2, "softmax tanh")),
        ("layer h = [x1 + x2, x2]\nlayer y = softmax(h)", (4, 2, "linear softmax")),
        ("neuron h = step(x1 - delay(y))\nneuron y = step(h - x2)\noutput y", (2, 2, "step")),
        ("neuron spare = x1 & x2\nneuron y = sign(x1)\noutput y", (1, 1, "logic sign")),
        ("neuron y = step(x1 - x2 - 0.5)\nassert y == x1 & ~x2", (1, 1, "step")),
    ],
)
def test_structure(text, wanted):
    net = nndsl.parse(BITS + text)
    neurons, levels, activations = structure(net.ir, net._own_gates())
    assert (neurons, levels, " ".join(activations)) == wanted
