"""Named arrays of weights, constant or trainable, and the rows of them that sums take as their weights.

A constant row is an ordinary sequence of numbers that also knows where in its array it lies. A trainable row
holds the numbers of its parameters. Any number of sums, with any arguments, may share a row of either kind.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any

import numpy as np

from nndsl.diagnostics import Span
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


def joined(runs: Sequence[Sequence[Number]]) -> Sequence[Number]:
    """The runs end to end. Neighbours in a named array make one longer row of it."""
    values: Sequence[Number]
    if len(written := [run for run in runs if isinstance(run, Literals)]) == len(runs):
        values = Literals(*map(np.concatenate, zip(*[(run.texts, run.floats) for run in written])))
    elif all(isinstance(run, Decimals) for run in runs):
        values = Decimals(np.concatenate([floats(run) for run in runs]))
    else:
        values = [value for run in runs for value in run]
    array = _common_array(runs)
    positions = array and one_range([run.positions for run in runs if isinstance(run, Row)])
    return _row(array, positions, values) if array and positions else values


def one_range(parts: Sequence[Sequence[int]]) -> range | None:
    """The parts end to end, if they count up by one throughout."""
    start = stop = parts[0][0]
    for part in parts:
        if part != range(stop, stop + len(part)):
            return None
        stop += len(part)
    return range(start, stop)


def part(row: Row, chosen: slice) -> Row:
    """A slice that still knows its place in the array."""
    return _row(row.array, row.positions[chosen], row[chosen])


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


@dataclass(frozen=True, eq=False)
class ParameterArray:
    """Numbers that training may change: those of one `param` statement, or one `?` in an expression."""

    name: str
    """Empty for a `?` in an expression."""
    shape: tuple[int, ...]
    first: int
    """A graph numbers all its parameters from 0. These follow on from `first`, with the last axis fastest."""
    values: Sequence[Sequence[Number | None]]
    """The runs along the last axis, with None for each `?`."""
    span: Span
    """The `?`, or the whole right side of the `param` statement."""

    @property
    def numbers(self) -> range:
        return range(self.first, self.first + math.prod(self.shape))

    @property
    def unknown(self) -> bool:
        """Whether it has a `?`."""
        return any(not isinstance(run, Literals | Decimals) and None in run for run in self.values)

    @property
    def floats(self) -> Array:
        """Flat, with NaN for each `?`."""
        return np.concatenate([_floats_or_nan(run) for run in self.values])

    def element_name(self, number: int) -> str:
        """As `W[1, 2]`."""
        if not self.shape:
            return self.name
        return f"{self.name}[{', '.join(map(str, np.unravel_index(number - self.first, self.shape)))}]"


def _floats_or_nan(run: Sequence[Number | None]) -> Array:
    if isinstance(run, Literals | Decimals):
        return run.floats
    if run.count(None) == len(run):
        return np.full(len(run), math.nan)
    return floats([math.nan if value is None else value for value in run])


FIXED = -1
"""In place of a parameter's number, for a term that has no parameter."""


@dataclass(frozen=True, slots=True)
class TrainableWeights(Sequence[Number]):
    """The weights of a `trainable_sum`, each of whose terms is a factor times a parameter times an argument.

    As a sequence it gives the factors. Unlike a plain sum, a trainable one may have an argument twice.
    """

    params: Sequence[int] = ()
    """The number of each argument's parameter, or `FIXED`. For a row or column of an array it is a range."""
    factors: tuple[Number, ...] | None = None
    """None if each is 1."""
    biases: tuple[tuple[int, Number], ...] = ()
    """The parameter and the factor of each term that has no argument."""

    @classmethod
    def of(
        cls, params: Sequence[int], factors: Sequence[Number], biases: Iterable[tuple[int, Number]] = ()
    ) -> TrainableWeights:
        ones = all(type(factor) is int and factor == 1 for factor in factors)
        return cls(tuple(params), None if ones else tuple(factors), tuple(biases))

    def __len__(self) -> int:
        return len(self.params)

    def __iter__(self) -> Iterator[Number]:
        return repeat(1, len(self)) if self.factors is None else iter(self.factors)

    def __getitem__(self, index: Any) -> Any:
        return tuple(self)[index]

    @property
    def param_array(self) -> Array:
        if isinstance(self.params, range):
            return np.arange(self.params.start, self.params.stop, self.params.step)
        return np.array(self.params, np.intp)

    @property
    def factor_array(self) -> Array:
        return np.ones(len(self)) if self.factors is None else floats(self.factors)

    def terms(self, args: Sequence[int]) -> Iterator[tuple[int | None, int, Number]]:
        """The argument, the parameter and the factor of each term. A bias has None for its argument."""
        yield from ((None, param, factor) for param, factor in self.biases)
        yield from zip(args, self.params, self)
