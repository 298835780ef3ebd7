"""`--assert`, `--bounds`, `--within` and `--ticks`, in Python and on the command line."""

import json
import math
import time
from fractions import Fraction

import numpy as np
import pytest
from command_line import command

import nndsl
from nndsl import verify
from nndsl.cli.checking import proof_progress
from nndsl.verify import claims
from nndsl.verify.portfolio import Progress, finish

LEAKY = "input x: real in [0, 1]\nneuron h = x + 0.5 delay(h)\n"  # At most 1, 1.5, 1.75, 1.875, ...
DRIFT = (
    "input start: real in [0, 1]\nneuron t = delay(t + 1)\nneuron p = delay(p + 1, init=start)\noutput p\n"
)


@pytest.fixture
def check(tmp_path, in_tmp_path):
    def run(text, *words):
        (tmp_path / "a.nn").write_text(text)
        return command(["check", "a.nn", *words], status=None)

    return run


def verdict(text, claim, **options):
    (found,) = nndsl.parse(text).check(claim=claim, **options).verdicts
    return found


def test_a_given_claim_takes_the_place_of_the_files_own():
    text = "input x\nconst c = 2\ngate g(s) = c s\nneuron y = relu(x)\nassert y < 0\ntable {\nx | y\n1 | 7\n}"
    assert verdict(text, "g(y) >= c x")
    assert verdict(text, "assert y == x when x >= 0")
    assert verdict(text, "y == x").status == "false"


def test_a_given_claim_can_take_a_derivative_by_a_parameter():
    assert verdict("input x: real in [1, 2]\nparam w = 3\nneuron y = w w x", "6 <= derivative(y, w) <= 12")


@pytest.mark.parametrize(
    ("claim", "message"),
    [
        ("speed > 0", "inputs are `x`, and its outputs `y`"),
        ("y >", "<claim>"),
        ("y", "only bits"),
        ("y > 0\nneuron z = 1", "only one"),
    ],
)
def test_a_faulty_claim_is_an_error(claim, message):
    with pytest.raises(nndsl.Error, match=message):
        nndsl.parse("neuron y = 2 x").check(claim=claim)


def test_an_imported_file_takes_claims_and_bounds(tmp_path):
    nndsl.parse("input x[2]\nneuron y = relu(x[0] - 2 x[1])").export(tmp_path / "m.onnx")
    net = nndsl.load(tmp_path / "m.onnx")
    x, y = net.ir.inputs[0].name, net.outputs[0]
    box = f"when 0 <= {x} <= 1"
    assert net.check(claim=f"{y} <= 1 {box}").ok and not net.check(claim=f"{y} < 1 {box}").ok
    assert tuple(net.bounds(f"{y} {box}")) == (0, 1)


def test_assert_on_the_command_line(check):
    result = check("neuron y = abs(x)", "--assert", "y >= 0", "--assert", "y > 0", "--format", "json")
    first, second = json.loads(result.stdout)["files"][0]["verdicts"]
    assert (result.exit_code, first["status"], first["file"]) == (1, "proved", "a.nn")
    assert second["counterexample"]["commands"] == ["nndsl run a.nn x=0"]


@pytest.mark.parametrize(
    "words", ["--within 1", "--equals a.nn --within -1", "--bounds y --equals a.nn", "--ticks 0"]
)
def test_wrong_usage(check, words):
    assert check("neuron y = x", *words.split()).exit_code == 2


def test_ticks_limits_a_proof_and_says_so(check):
    result = check(LEAKY, "--assert", "h <= 1.8", "--ticks", "3")
    assert result.exit_code == 0 and "on the first 3 ticks only" in result.stdout
    assert verdict(LEAKY, "h <= 1.8", ticks=3).ticks == 3
    found = verdict(LEAKY, "h <= 1.8", ticks=9)
    assert found.status == "false" and len(found.counterexample.inputs) == 4


def test_many_ticks_cost_no_more_than_all_time():
    assert verdict("input a: bit\nneuron q = step(a + delay(q) - 0.5)", "q >= a", ticks=10**9)


@pytest.mark.parametrize(
    ("when", "last"),
    [
        ("t <= 7", 7),
        ("t < 7", 6),
        ("t == 7", 7),
        ("2 t + 1 <= 14.5", 6),
        ("3 - t >= -4", 7),
        ("(t == 2) | (t == 7)", 7),
    ],
)
def test_a_when_that_bounds_a_counter_is_unrolled(when, last):
    proved = verdict(DRIFT, f"p <= {last + 1} when {when}")
    assert proved and proved.ticks is None and f"ends with tick {last}" in proved.how
    assert len(verdict(DRIFT, f"p < {last + 1} when {when}").counterexample.inputs) == last + 1


def test_a_when_that_leaves_a_counter_free_is_not_unrolled():
    for when in ("t >= 3", "(t <= 2) | (t >= 9)", "(t <= 2) | (start > 0.5)"):
        assert verdict(DRIFT, f"p <= 9 when {when}").status == "false"


def test_a_counterexample_shows_the_inputs_that_matter_from_the_first_tick():
    text = "input start, u, idle: real in [0, 1]\nneuron p = delay(p + u, init=start)\nneuron q = idle"
    assert verdict(text, "p < 4").counterexample.lines()[:3] == [
        "on tick 0, at start = 1, u = 1",
        "on ticks 1 to 2, at u = 1",
        "on tick 3",
    ]


@pytest.mark.parametrize(
    ("text", "name", "least", "greatest"),
    [
        ("input x: real in [-1, 2]\nneuron y = x * x - x", "y", -0.25, 2),
        ("input x: real in [0, 3]\nneuron y = sin(x) + 2", "y", 2, 3),
        ("input x: real in [-4, 4]\nneuron y = tanh(x)", "derivative(y, x)", 1 / math.cosh(4) ** 2, 1),
        ("input b[5]: bit\nneuron y = number(b) - 3 b[4]", "y", 0, 28),
        ("input x: real in [-1, 4]\nneuron y = sqrt(x)", "y when x >= 1", 1, 2),
        (DRIFT, "p when t <= 4", 0, 5),
    ],
)
def test_bounds_hold_the_true_range_closely(text, name, least, greatest):
    found = nndsl.parse(text).bounds(name)
    assert found.ok and found.tight and found.low <= least and greatest <= found.high
    assert least - 1e-9 <= found.least and found.greatest <= greatest + 1e-9
    assert (found.low, found.high) == pytest.approx((least, greatest), rel=2e-3, abs=2e-3)


def test_bounds_of_a_layer_over_time_and_without_end():
    low, high = nndsl.parse("input x: real in [0, 1]\nlayer y = [x, -2 * x]").bounds("y")
    assert (low.tolist(), high.tolist()) == ([0, -2], [1, 0])
    assert tuple(nndsl.parse(LEAKY).bounds("h", ticks=3)) == (0, 1.75)
    assert 2 <= nndsl.parse(LEAKY).bounds("h").high <= 2.01
    assert tuple(nndsl.parse("neuron y = relu(x)").bounds("y")) == (0, math.inf)


def test_bounds_on_the_command_line(check):
    result = check("input x: real in [1, 2]\nneuron y = 3 x", "--bounds", "y", "--format", "json")
    (only,) = json.loads(result.stdout)["files"][0]["bounds"]["elements"]
    assert (result.exit_code, only["low"], only["high"], only["greatest_at"]) == (0, 3, 6, [{"x": "2"}])
    assert "no input" in check("input x: real in [1, 2]\nneuron y = x", "--bounds", "y when x > 3").stderr


def test_within_is_exact():
    a, b = (nndsl.parse(f"input x: real in [0, 1]\nneuron y = {w} x") for w in (0.3, 0.4))
    assert a.equals(b, within=0.1) and b.equals(a, within=Fraction(1, 10))
    for one, other in ((a, b), (b, a)):
        assert one.equals(other, within=0.0999999).counterexample.sides[-1] == ("the difference", "0.1")


def test_within_compares_the_scores_of_classes_by_label():
    a = nndsl.parse('input x: real in [0, 1]\nlayer y = [x, 0.5]\noutput y: {"cat", "dog"}')
    b = nndsl.parse('input x: real in [0, 1]\nlayer y = [0.51, x]\noutput y: {"dog", "cat"}')
    assert not a.equals(b) and a.equals(b, within=0.01) and not a.equals(b, within=0.009)


def test_within_for_some_ticks():
    a, b = (nndsl.parse(f"input x: real in [0, 1]\nneuron y = {w} x + delay(y)") for w in (1, 1.01))
    assert a.equals(b, within=0.05, ticks=5) and a.equals(b, within=0.05, ticks=6).status == "false"


def test_an_undecided_claim_says_how_near_it_came():
    # The greatest value is exactly 0, along a curve, where no bound with rounding can settle it.
    rng = np.random.default_rng(0)
    text = f"input x[3]: real in [-1, 1]\nneuron s = {rng.normal(size=3).round(2).tolist()} @ x"
    found = verdict(text, "tanh(s) - 2 sigmoid(2 s) <= -1", timeout=1)
    assert found.status == "undecided" and found.standing.direction == "at most"
    assert -1 <= found.standing.proved < 0 and found.standing.found == pytest.approx(-1)
    assert found.to_dict()["standing"]["value"] == "`tanh(s) - 2 sigmoid(2 s)`"


@pytest.mark.parametrize("slow", ["nndsl.api.load", "nndsl.verify.claims.horizon"])
def test_the_timeout_interrupts_any_step(check, monkeypatch, slow):
    monkeypatch.setattr(slow, lambda *_: time.sleep(1000))
    result = check("neuron y = x\nassert y == x", "--timeout", "0.1")
    assert result.exit_code == 3 and "0.1 s" in result.stdout


def test_loading_counts_towards_the_timeout(monkeypatch):
    given = []
    monkeypatch.setattr(
        claims, "finish", lambda search, seconds: given.append(seconds) or finish(search, seconds)
    )
    graph = nndsl.parse("neuron y = x\nassert y == x\nassert y <= x").ir
    assert verify.check(graph, 5, spent=2).ok and given == [3, 5]


def test_no_claim_is_said(check):
    result = check("neuron y = x", "--format", "json")
    assert "no claim was found" in result.stderr and json.loads(result.stdout)["files"][0]["no_claim"]


def test_the_progress_line():
    line = proof_progress.progress_line("nets/a.nn", 12.2, 120, Progress(0.5, -0.25, None, 1200, 3))
    assert line == "a.nn: 12 s of 120; 1,200 parts settled, 3 open; gap 0.75"
