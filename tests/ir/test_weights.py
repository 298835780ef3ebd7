"""Rows of named arrays."""

import pickle
from fractions import Fraction

import numpy as np
import pytest

import nndsl
from nndsl.ir.weights import ConstantArray, Row, array_name, transposed


def test_an_array_of_floats_gives_rows_of_decimals():
    array = ConstantArray.of("K", np.arange(24, dtype="f").reshape(2, 3, 4) / 10)
    rows = pickle.loads(pickle.dumps(array.rows()))
    assert [list(row) for row in rows] == [[Fraction(at + i, 10) for i in range(4)] for at in range(0, 24, 4)]
    assert list(rows[2].positions) == [8, 9, 10, 11]
    assert [array_name(part) for part in (rows, transposed(rows), rows[:2], rows[::-1])] == [
        "K",
        "K_T",
        None,
        None,
    ]


@pytest.mark.parametrize("first", ["0.5", "1/3"])
def test_sums_with_different_arguments_share_a_row(first):
    text = f"input x[3], z[3]\nconst W = [[{first}, 2, 3], [4, 5, 6]]\nlayer a = W @ x\nlayer b = W @ z"
    rows = [node.weights for node in nndsl.parse(text).ir.nodes if isinstance(node.weights, Row)]
    assert len(rows) == 4
    assert len({id(row) for row in rows}) == 2
    assert {row.array.name for row in rows} == {"W"}
