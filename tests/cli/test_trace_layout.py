"""The working that `run --trace` prints."""

import re

from command_line import command


def trace(text, *values):
    return command(["run", "-", *values, "--trace"], stdin=text).stdout


def test_a_gate_shows_the_sum_that_it_is_given():
    text = "gate f(s, t) = (s > t) - (s < -t)\nneuron y = f(0.3 a + 0.1 b - 1, 0.2)"
    assert "((-0.6) - 0.2 > 0) - (-0.2 - (-0.6) > 0) = -1" in trace(text, "a=1", "b=1")
    text = "gate g(a, b) = 2 / (1 + (2a - b + 0.5)**2)\nneuron y = g(a, b)"
    assert "2 / (1 + square(1.5))" in trace(text, "a=1", "b=1")


def test_a_long_sum_fits_the_screen_and_still_adds_up():
    weights = [0.125 * at for at in range(2, 14)]
    shown = trace(f"input x[12]\nneuron y = step({weights} @ x)", "x=" + ",".join(["1000.5"] * 12))
    assert max(map(len, shown.splitlines())) <= 80
    terms = re.findall(r"(?:([0-9.]+)×)?1000\.5", shown)
    assert [float(term or 1) for term in terms] == weights
    assert shown.endswith("step(11255.6) = 1\n")
