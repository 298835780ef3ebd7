"""What an expression comes to while compiling: constants and sums of nodes, alone or in arrays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias, cast

from nndsl.diagnostics import counted
from nndsl.ir import weights
from nndsl.ir.numbers import Decimals, Literals, Number


@dataclass(slots=True, eq=False)
class Sum:
    """A weighted sum of nodes. It becomes a node itself only when something other than a sum needs it."""

    args: tuple[int, ...]
    weights: Sequence[Number] = (1,)
    bias: Number = 0
    row: bool = False
    """A row of a matrix product, which stays whole so that its layer can be found again."""
    bias_first: bool = False
    node: int | None = None


def reference(node: int) -> Sum:
    return Sum((node,), node=node)


Scalar: TypeAlias = Number | Sum
Vector: TypeAlias = Sequence[Scalar]


class OneHot(list[Scalar]):
    """An input that takes a label."""

    labels: tuple[str, ...]


@dataclass(slots=True)
class Matrix:
    rows: Sequence[Vector]

    def transposed(self) -> Matrix:
        if is_constant(self):
            return Matrix(weights.transposed(cast("Sequence[Sequence[Number]]", self.rows)))
        return Matrix([list(column) for column in zip(*self.rows)])


Value: TypeAlias = Scalar | Vector | Matrix
SCALARS = (Sum, int, float, Fraction)


def shape(value: Value) -> tuple[int, ...]:
    if isinstance(value, SCALARS):
        return ()
    return (len(value.rows), len(value.rows[0])) if isinstance(value, Matrix) else (len(value),)


def describe(size: tuple[int, ...]) -> str:
    if len(size) == 2:
        return f"a matrix of {counted(size[0], 'row')} by {counted(size[1], 'column')}"
    return f"a vector of {size[0]:,}" if size else "a single value"


def rows(value: Value) -> Sequence[Vector]:
    if isinstance(value, SCALARS):
        return [[value]]
    return value.rows if isinstance(value, Matrix) else [value]


def scalars(value: Value) -> list[Scalar]:
    return [scalar for row in rows(value) for scalar in row]


def is_constant(value: Value) -> bool:
    return all(
        isinstance(row, Literals | Decimals | weights.Row) or not any(isinstance(x, Sum) for x in row)
        for row in rows(value)
    )
