"""Numbers that are held as floats still have their values on paper."""

import math
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest

from nndsl.ir.numbers import Decimals, decimals, floats, has_zero, integers


def test_a_float_stands_for_any_literal_of_fifteen_digits():
    rng = random.Random(0)
    texts = [f"{rng.randrange(-(10**15) + 1, 10**15)}e{rng.randrange(-40, 20)}" for _ in range(500)]
    row, exact = Decimals([float(text) for text in texts]), tuple(map(Fraction, texts))
    assert tuple(row) == exact
    assert (row[3], row[-1], row[2:9]) == (exact[3], exact[-1], exact[2:9])
    assert hash(row) == hash(exact)
    assert pickle.loads(pickle.dumps(row)) == exact
    tops, bottom = integers(row)
    assert tuple(Fraction(top, bottom) for top in tops) == exact


def test_a_float32_stands_for_its_own_shortest_decimal():
    row = Decimals(np.array([0.1, -2, 3e-20], np.float32))
    assert list(row) == [Fraction(1, 10), -2, Fraction(3, 10**20)]
    assert type(row[1]) is int
    assert floats(row).tolist() == [0.1, -2, 3e-20]


@pytest.mark.parametrize(
    "written",
    [
        "1 -2 007",
        "0.5 -0.000001 999999.25 -0.0",
        "0.1234567891 1e-30 2.5E7 1000000.5",
        "0.10000000000000001 -0.1 9007199254740993 0",
    ],
)
def test_literals_keep_their_values_however_they_are_held(written):
    row, exact = decimals(written.split()), tuple(map(Fraction, written.split()))
    assert (tuple(row), row[1], tuple(row[1:])) == (exact, exact[1], exact[1:])
    assert pickle.loads(pickle.dumps(row)) == exact
    assert floats(row).tobytes() == np.array([float(value) for value in exact]).tobytes()
    assert has_zero(row) == (0 in exact)
    tops, bottom = integers(row)
    assert bottom == math.lcm(*(value.denominator for value in exact))
    assert tuple(Fraction(top, bottom) for top in tops) == exact
