"""Thresholds against Python's fractions, with ties on purpose."""

import operator
from decimal import Context
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from programs import runners

RELATIONS = {">=": operator.ge, ">": operator.gt, "==": operator.eq, "<": operator.lt, "!=": operator.ne}
DTYPES = st.sampled_from(["float32", "float64"])
quick = settings(max_examples=60, deadline=None, derandomize=True, database=None)


def written(value):
    return f"({Context(200).divide(value.numerator, value.denominator):f})"


@st.composite
def sums(draw, digits, values):
    """Weights, and a threshold that some row meets exactly or misses by a hair."""
    places = draw(st.sampled_from(digits))
    numbers = st.integers(-(10**places) * 3, 10**places * 3)
    weights = [Fraction(top, 10**places) for top in draw(st.lists(numbers, min_size=1, max_size=5))]
    tie = sum(weight * draw(st.sampled_from(values)) for weight in weights)
    return weights, tie + draw(st.sampled_from([0, 0, 1, -1])) * Fraction(
        1, 10 ** draw(st.sampled_from([1, 9, 45]))
    )


def check(kind, values, weights, threshold, relation, named, dtype, extra=""):
    total = " + ".join(f"{written(weight)} x[{at}]" for at, weight in enumerate(weights))
    source = f"input x[{len(weights)}]: {kind}\n"
    source += f"neuron net = {total}\nneuron y = net" if named else f"neuron y = {total}"
    source += f" {relation} {written(threshold)}\noutput y{extra}"
    rows = list(product(values, repeat=len(weights)))
    expected = [RELATIONS[relation](sum(map(operator.mul, weights, row)), threshold) for row in rows]
    for name, runner in runners(source, dtype).items():
        assert runner.forward(rows)[:, 0].tolist() == expected, f"{name}\n{source}"
        assert runner.forward(rows[-1])[0] == expected[-1], f"{name}\n{source}"


@pytest.mark.parametrize("kind, values", [("bit", (0, 1)), ("bipolar", (-1, 1))])
@quick
@given(
    data=st.data(),
    relation=st.sampled_from(list(RELATIONS)),
    named=st.booleans(),
    dtype=DTYPES,
    floats=st.booleans(),
)
def test_on_bits(kind, values, data, relation, named, dtype, floats):
    # A real output keeps the native back end from turning the network into logic.
    extra = ", half\nneuron half = x[0] / 2" if floats else ""
    check(kind, values, *data.draw(sums([0, 1, 2, 8, 17, 40], values)), relation, named, dtype, extra)


@quick
@given(sums([1, 2, 4], (-3, 0, 7)), st.sampled_from(list(RELATIONS)), st.booleans(), DTYPES)
def test_on_whole_reals(found, relation, named, dtype):
    check("real", (-3, 0, 7), *found, relation, named, dtype)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(
    "source, rows, expected",
    [
        ("input a, b: bit\nneuron y = step(0.1a + 0.7b - 0.8)", [[1, 1], [0, 1]], [1, 0]),
        ("input x\nneuron y = x >= 0.29", [[0.29], [0.2899]], [1, 0]),
        ("input x\nneuron y = 100x > 29", [[0.29], [0.2901]], [0, 1]),
        ("input a, b: bit\nneuron y = relu(0.1a + 0.7b) >= 0.8", [[1, 1], [0, 1]], [1, 0]),
        ("input a, b: bit\nneuron y = argmax([0.1a + 0.7b, 0.8])", [[1, 1], [0, 1]], [0, 1]),
        (f"input a, b: bit\nneuron y = argmax([0.1a, 0.1a + 0.{'0' * 30}1b])", [[1, 1], [1, 0]], [1, 0]),
        ("input a: bit\nneuron u = a / 49\nneuron y = 49u", [[1], [0]], [1, 0]),
        (
            "input a, b: bit\nneuron y = stochastic(0.1a + 0.7b - 0.8, temperature=0)",
            [[1, 1], [0, 1]],
            [1, 0],
        ),
    ],
)
def test_answers_on_paper(source, rows, expected, dtype):
    for name, runner in runners(source, dtype).items():
        assert runner.forward(rows * 4)[:, 0].tolist() == expected * 4, name


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_delayed_sum_of_bits(dtype):
    for runner in runners("input a, b: bit\nneuron y = delay(0.1a + 0.7b) >= 0.8", dtype).values():
        assert runner.simulate([[1, 1], [0, 1], [0, 0]]).tolist() == [[0], [1], [0]]


def test_winner_takes_all():
    source = "input x[2]\nlayer s = [[0.3, 0.7], [0.9, -0.1], [-0.6, 0.2]] @ x + 0.1\nlayer win = s >= max(s)"
    x = np.random.default_rng(0).normal(size=(200, 2))
    for runner in runners(source).values():
        assert runner.forward(x).sum(axis=1).tolist() == [1] * 200
