"""Recurrent networks that floats cannot decide, against the same recurrences on plain fractions."""

from fractions import Fraction

import numpy as np
import pytest

import nndsl
from nndsl.runtime import input_history, interpreter

BACKENDS = ["numpy", "native"]


def stepped(text, backend, rows):
    run = nndsl.parse(text).compile(backend).start()
    return [run.step(row).item() for row in rows]


def test_a_neuron_at_its_rheobase_never_fires():
    """After n ticks the potential is 1 - 0.9**n, a fraction that outgrows the interpreter."""
    net = nndsl.parse(
        "input x\nneuron v = 0.9 delay(v) * (1 - delay(y)) + 0.1 x\nneuron y = v >= 1\noutput y"
    )
    assert not net.simulate(np.ones((4200, 1))).any()


@pytest.mark.parametrize("backend", ["interpreter", *BACKENDS])
@pytest.mark.parametrize("level", ["0.3", "-0.3", "1/3", "2/7", "0"])
@pytest.mark.parametrize("side", [1, -1])
def test_a_state_stays_on_its_side_of_the_level_that_it_approaches(backend, level, side, monkeypatch):
    monkeypatch.setattr(interpreter, "LONG_DENOMINATOR", 10**60)
    text = f"neuron v = 0.01 delay(v, init={side}) + 0.99 x * ({level})\nneuron y = sign(v - ({level}))"
    assert (
        nndsl.parse(text + "\noutput y").compile(backend).simulate(np.ones((300, 1))).tolist()
        == [[side]] * 300
    )


def test_a_shortened_state_keeps_its_digits_and_is_exact_again_after_a_reset(monkeypatch):
    monkeypatch.setattr(interpreter, "LONG_DENOMINATOR", 10**60)
    text = "input x, keep\nneuron v = keep * delay(v) * 100 / 101 + x\nneuron y = v == 201 / 101\noutput v, y"
    rows = [[1, 1]] * 100 + [[1, 0], [1, 1]]
    v, expected = 0, []
    for x, keep in rows:
        v = keep * v * Fraction(100, 101) + x
        expected.append([float(v), v == Fraction(201, 101)])
    assert nndsl.parse(text).compile("interpreter").simulate(rows).tolist() == expected


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_trace_stays_positive_below_the_smallest_float(backend):
    text = "input x\nneuron v = 0.01 delay(v) + x\nneuron y = v > 0\noutput y"
    rows = [[1.0]] + [[0.0]] * 400
    assert stepped(text, backend, rows) == [1] * 401
    assert nndsl.parse(text).compile(backend).simulate(rows).all()


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_float32_at_the_end_of_its_range_keeps_the_state(backend):
    rows = np.float32([[0.05], [0.03], [0.1], [0.02], [0.1], [0]])
    found = stepped("input x: real in [0, 0.1]\nneuron y = delay(x)", backend, rows)
    assert found == pytest.approx([0, 0.05, 0.03, 0.1, 0.02, 0.1])


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_refused_step_is_forgotten_by_a_row_that_was_replayed_for_it(backend):
    text = "input x, z\nneuron v = 0.9 delay(v) + x\nneuron y = v >= 0.19\nneuron l = log(z)\noutput v, y, l"
    run = nndsl.parse(text).compile(backend).start()
    run.step([[0.1, 1], [0, 1]])
    with pytest.raises(nndsl.Error, match="undefined"):
        run.step([[0.1, 1], [0, -1]])
    assert run.step([[0.1, 1], [0, 1]])[0].tolist() == [0.19, 1, 0]


@pytest.mark.parametrize("backend", BACKENDS)
def test_a_long_run_keeps_its_state_when_the_inputs_gain_digits(backend, monkeypatch):
    monkeypatch.setattr(input_history, "BYTES_IN_MEMORY", 100)
    text = "input x\nneuron peak = max(delay(peak), x)\nneuron y = peak + x >= 0.8\noutput y"
    xs = [0.7, *[0.1] * 40, 0.11, *[0.1] * 40, 1 / 3, 0.1, 0.09]
    assert stepped(text, backend, [[x] for x in xs]) == [1] * (len(xs) - 1) + [0]
