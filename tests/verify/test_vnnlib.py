"""VNN-LIB properties, on a network whose answers are plain by hand."""

import gzip
import json
from pathlib import Path

import pytest
from command_line import command

import nndsl

pytestmark = pytest.mark.usefixtures("in_tmp_path")

NETWORK = "input x[2]\nlayer y = [relu(x[0]) + relu(x[1]), x[0] - x[1]]"
DECLARED = "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0", "Y_1"))
BOX = "(assert (>= X_0 0)) (assert (<= X_0 0.1))\n(assert (>= X_1 -1e0)) (assert (<= X_1 .2)) ; The box.\n"
BOXES = "(assert (or (and (<= 0 X_0 1) (<= 0 X_1 1)) (and (<= 4 X_0 5) (<= (- 3) X_1 -2))))\n"
NEWER = """(vnnlib-version <2.0>)
(declare-network net (declare-input X float32 [1, 2]) (declare-output Y float32 [2, 1]))
(assert (<= 0.0 X[0,0])) (assert (<= X [0, 0] 1.0)) (assert (== X[0,1] 5.0))
"""


def decide(text, network=NETWORK):
    Path("p.vnnlib").write_text(text, "utf-8")
    (verdict,) = nndsl.parse(network).check(vnnlib=Path("p.vnnlib")).verdicts
    return verdict


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (BOX + "(assert (>= Y_0 0.3))", "false"),  # In floats, 0.1 + 0.2 is above 0.3.
        (BOX + "(assert (> Y_0 0.3))", "proved"),
        (BOX + "(assert (>= Y_0 0.30000000000000000001))", "proved"),
        (BOX + "(assert (>= Y_0 0.25)) (assert (>= Y_1 0))", "proved"),
        (BOX + "(assert (or (>= Y_0 0.5) (>= Y_1 1.05)))", "false"),
        (BOX + "(assert (or (and (>= Y_0 0.5)) (and (>= Y_1 1.15))))", "proved"),
        (BOX + "(assert (not (<= (+ Y_0 (* 2 Y_1) (/ X_0 -2)) 2.25)))", "proved"),
        (BOX + "(assert (not (< (+ Y_0 (* 2 Y_1) (/ X_0 -2)) 2.25)))", "false"),
        (BOX + "(assert (= (* Y_0 Y_0) 0.04)) (check-sat)", "false"),
        (BOX + "(assert (=> (< Y_0 1) (> Y_1 2)))", "proved"),
        (BOX + "(assert (> X_0 1))", "proved"),
        (BOX + "(assert (!= Y_1 (- X_0 X_1)))", "proved"),
        (BOXES + "(assert (and (> Y_0 2.1) (< Y_0 3.9)))", "proved"),
        (BOXES + "(assert (>= Y_1 7.9))", "false"),
        (
            "(assert (or (and (<= 0 X_0 1) (= X_1 0) (> Y_0 1.1)) (and (< X_0 0) (< X_1 0) (> Y_0 0))))",
            "proved",
        ),
    ],
)
def test_verdicts(text, status):
    verdict = decide(DECLARED + text)
    assert verdict.status == status and verdict.how.startswith("unsat" if verdict else "sat")


def test_a_counterexample_has_the_input_and_the_outputs():
    found = decide(DECLARED + BOX + "(assert (>= Y_0 0.3))").counterexample
    assert (found.inputs, found.sides) == (({"x": "0.1,0.2"},), (("Y_0", "0.3"),))


def test_the_second_version():
    assert decide(NEWER + "(assert (> Y[1,0] -3.9))").status == "proved"
    assert decide(NEWER + "(assert (> Y[0,0] 5.9))").status == "false"


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (DECLARED + "(assert (>= Y_0 1)", "never closed\n --> p.vnnlib:5:1"),
        (DECLARED + "(assert (>= Y_0 1)))", "closes nothing\n --> p.vnnlib:5:20"),
        (DECLARED + "(asert (>= Y_0 1))", "did you mean `assert`"),
        (DECLARED + "(assert (>= Y_2 1))", "(declare-const Y_2 Real)"),
        (DECLARED + "(assert (>= Y_0 1,5))", "`1,5` is neither"),
        (DECLARED + "(assert (>= Y_0 1e99999))", "too many digits"),
        (DECLARED + "(assert (>= Y_0))", "takes 2 arguments or more, not 1"),
        (DECLARED + "(assert Y_0)", "is not a condition"),
        (DECLARED + "(assert (>= (sin Y_0) 0))", "`sin` is not arithmetic"),
        (DECLARED + "(assert (>= (/ 1 Y_0) 0))", "divide only by a number"),
        (DECLARED + "(declare-const X_2 Real)", "has 2 inputs"),
        (DECLARED + "(declare-const X_1 Real)", "declared twice"),
        (DECLARED + "(declare-const z Real)", "neither an input nor an output"),
        (DECLARED + "(" * 5000, "too many brackets"),
        (DECLARED + "()", "is not a command"),
        (DECLARED, "has no `assert`"),
        ("(declare-const X_0 Int)", "declare it `Real`"),
        ("(declare-const X_0 Real) (assert (>= X_0 0))", "declares 1 input, but"),
        (NEWER + "(assert (> Y[2,0] 0))", "its shape is [2, 1]"),
        (NEWER + NEWER, "only one network"),
    ],
)
def test_errors(text, words):
    with pytest.raises(nndsl.Error) as raised:
        decide(text)
    assert words in str(raised.value)


def test_a_network_with_delays_is_refused():
    with pytest.raises(nndsl.Error, match="has delays"):
        decide(DECLARED + BOX, "input x[2]\nlayer y = delay(x)")


def test_the_command_takes_packed_files_and_several_properties():
    Path("net.nn").write_text(NETWORK)
    command("export net.nn -o net.onnx")
    Path("net.onnx.gz").write_bytes(gzip.compress(Path("net.onnx").read_bytes()))
    safe = "\ufeff" + (DECLARED + BOX + "(assert (>= Y_0 2))").replace("\n", "\r\n")
    Path("safe.vnnlib.gz").write_bytes(gzip.compress(safe.encode()))
    Path("unsafe.vnnlib").write_text(DECLARED + BOX + "(assert (>= Y_0 0.2))")
    result = command("check net.onnx.gz safe.vnnlib.gz")
    assert result.stdout.startswith("proved: no input of net.onnx.gz meets safe")
    result = command("check net.nn safe.vnnlib.gz unsafe.vnnlib --format json", 1)
    verdicts = json.loads(result.stdout)["files"][0]["verdicts"]
    assert [each["status"] for each in verdicts] == ["proved", "false"]
    Path("cut.vnnlib.gz").write_bytes(Path("safe.vnnlib.gz").read_bytes()[:30])
    assert "cut short" in command("check net.nn cut.vnnlib.gz", 1).stderr
    assert "after its network" in command("check unsafe.vnnlib net.nn", 1).stderr
