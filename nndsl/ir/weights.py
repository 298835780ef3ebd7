"""Named arrays of weights, and the rows of them that sums take as their weights.

A row is an ordinary sequence of numbers that also knows where in its array it lies. Any number of sums, with
any arguments, may share one.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nndsl.ir.numbers import Array, Decimals, Literals, Number, floats


@dataclass(frozen=True, eq=False)
class ConstantArray:
    name: str
    shape: tuple[int, ...]
    values: Sequence[Sequence[Number]]
    """The runs along the last axis, in order. A vector has one."""

    @classmethod
    def of(cls, name: str, values: Array) -> ConstantArray:
        """From finite floats, each of which stands for its shortest decimal."""
        flat = Decimals(values.ravel()).floats
        return cls(name, values.shape, [Decimals(run) for run in flat.reshape(-1, values.shape[-1])])

    @property
    def floats(self) -> Array:
        return np.array([floats(run) for run in self.values]).reshape(self.shape)

    def rows(self) -> list[Row]:
        width = self.shape[-1]
        starts = range(0, math.prod(self.shape), width)
        return [_row(self, range(at, at + width), run) for at, run in zip(starts, self.values)]


class Row(Sequence[Number]):
    array: ConstantArray
    positions: Sequence[int]
    """Where its elements are in the array, counted with the last axis fastest."""


class _LiteralRow(Literals, Row):
    pass


class _DecimalRow(Decimals, Row):
    pass


class _ListedRow(Row):
    def __init__(self, values: Sequence[Number]) -> None:
        self._values = values

    def __len__(self) -> int:
        return len(self._values)

    def __iter__(self) -> Iterator[Number]:
        return iter(self._values)

    def __getitem__(self, index: Any) -> Any:
        return self._values[index]


def _row(array: ConstantArray, positions: Sequence[int], values: Sequence[Number]) -> Row:
    """Numbers that are held as floats stay so, since that is what makes a large matrix quick."""
    row: Row
    if isinstance(values, Literals):
        row = _LiteralRow(values.texts, values.floats)
    elif isinstance(values, Decimals):
        row = _DecimalRow(values.floats)
    else:
        row = _ListedRow(values)
    row.array, row.positions = array, positions
    return row


def transposed(rows: Sequence[Sequence[Number]]) -> Sequence[Sequence[Number]]:
    """The columns of a matrix. Those of a whole named matrix are still rows of that array."""
    columns: Sequence[Sequence[Number]]
    if len(written := [row for row in rows if isinstance(row, Literals)]) == len(rows):
        texts, values = np.array([row.texts for row in written]), np.array([row.floats for row in written])
        columns = [Literals(*column) for column in zip(texts.T, values.T)]
    elif all(isinstance(row, Decimals) for row in rows):
        columns = [Decimals(column) for column in np.array([floats(row) for row in rows]).T]
    else:
        columns = [list(column) for column in zip(*rows)]
    array, size = _common_array(rows), len(rows) * len(columns)
    if array is None or array_name(rows) != array.name:
        return columns
    return [_row(array, range(at, size, len(columns)), column) for at, column in enumerate(columns)]


def _common_array(rows: Sequence[Sequence[Number]]) -> ConstantArray | None:
    arrays = {row.array if isinstance(row, Row) else None for row in rows}
    return arrays.pop() if len(arrays) == 1 else None


def array_name(rows: Sequence[Sequence[Number]]) -> str | None:
    """The name of the array that these are all the rows of; with `_T` added, if they are its columns."""
    array, height, width = _common_array(rows), len(rows), len(rows[0])
    if array is None or math.prod(array.shape) != height * width:
        return None
    positions = [row.positions for row in rows if isinstance(row, Row)]
    if positions == [range(at * width, (at + 1) * width) for at in range(height)]:
        return array.name
    if positions == [range(at, height * width, height) for at in range(height)]:
        return f"{array.name}_T"
    return None
