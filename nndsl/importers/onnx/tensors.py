"""Tensors that depend on the inputs. A program describes one row, so all rows must be treated alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np

from nndsl import limits
from nndsl.diagnostics import error
from nndsl.importers.layer_builder import LayerBuilder, Vector
from nndsl.ir.numbers import Array


class Tensor(NamedTuple):
    vector: Vector
    at: Array
    """In the tensor's shape, `row * vector.size + element`. Reshaping or slicing moves only this."""
    weights: Array | None = None
    """In the same shape, constant factors that are left for the `ReduceSum` that follows to apply."""

    @property
    def rows(self) -> Array:
        return self.at // self.vector.size

    @property
    def elements(self) -> Array:
        return self.at % self.vector.size

    @property
    def shape(self) -> tuple[int, ...]:
        return self.at.shape


Value: TypeAlias = Tensor | Array


class Mixed(Exception):
    """The rows of a batch are not independent and alike."""


@lru_cache(64)
def _in_order(batch: int, size: int) -> bytes:
    """The row of each place in a tensor whose first axis is the batch. Bytes are quick to compare."""
    return np.arange(batch).repeat(size // batch).tobytes()


def broadcast(array: Array, shape: tuple[int, ...]) -> Array:
    """For a small array, a copy is several times quicker to make than `np.broadcast_to`'s view."""
    if array.shape == shape:
        return array
    full = np.empty(shape, array.dtype)
    full[...] = array
    return full


class Tensors:
    def __init__(self, layers: LayerBuilder, batch: int) -> None:
        self.layers, self.batch = layers, batch

    def _per_row(self, rows: Array, *arrays: Array) -> tuple[Array, list[Array]]:
        """Each place's position when sorted by row, and what each array holds for any one row."""
        if not rows.size:
            raise error("it has no elements")
        if rows.size % self.batch == 0 and rows.tobytes() == _in_order(self.batch, rows.size):
            # The batch is the first axis, as it nearly always is, so there is nothing to sort.
            shares = [self._share(array, array.shape[rows.ndim :]) for array in arrays]
            return np.arange(rows.size).reshape(rows.shape), shares
        order = np.argsort(rows, axis=None, kind="stable")
        if np.ptp(np.bincount(rows.ravel(), minlength=self.batch)):
            raise Mixed
        tails = [array.shape[rows.ndim :] for array in arrays]
        shares = [self._share(array.reshape(-1, *tail)[order], tail) for array, tail in zip(arrays, tails)]
        return np.argsort(order).reshape(rows.shape), shares

    def _share(self, array: Array, tail: tuple[int, ...]) -> Array:
        """The first row's part of an array that is sorted by row, if every other row's is the same."""
        by_row = array.reshape(self.batch, -1, *tail)
        first: Array = by_row[0]
        if by_row.tobytes() != first.tobytes() * self.batch and not all(
            np.array_equal(row, first, equal_nan=True) for row in by_row[1:]
        ):
            raise Mixed
        return first

    def flat(self, x: Tensor) -> Vector:
        """One row's share of the tensor, in order."""
        return self.layers.pick(x.vector, self._per_row(x.rows, x.elements)[1][0])

    def each(self, make: Callable[..., Vector], *args: Value, stems: tuple[str, ...] = ()) -> Tensor:
        """Element by element, broadcast. `stems` name the constants among the arguments, in order."""
        shape = np.broadcast_shapes(*[arg.shape for arg in args]) if args[1:] else args[0].shape
        limits.check(math.prod(shape), limits.CONNECTIONS, "elements in a tensor")
        rows, *others = (broadcast(arg.rows, shape) for arg in args if isinstance(arg, Tensor))
        if any((other != rows).any() for other in others):
            raise Mixed
        arrays = [broadcast(a.elements if isinstance(a, Tensor) else a, shape) for a in args]
        at, shares = self._per_row(rows, *arrays)
        unused = iter(stems)
        vectors = [
            self.layers.pick(arg.vector, share)
            if isinstance(arg, Tensor)
            else self.layers.constant(share, next(unused, "c"))
            for arg, share in zip(args, shares)
        ]
        return Tensor(make(*vectors), at)

    def along(self, make: Callable[[Vector], Vector], x: Tensor) -> Tensor:
        """A function of each line along the last axis."""
        rows = x.rows
        if (rows != rows[..., :1]).any():
            raise Mixed
        at, (lines,) = self._per_row(rows[..., 0], x.elements)
        parts = [make(self.layers.pick(x.vector, line)) for line in lines]
        return Tensor(self.layers.join(parts), at[..., None] * parts[0].size + np.arange(parts[0].size))

    def weighted_sums(self, x: Tensor, weights: Array) -> Tensor:
        """The sum of each line along the last axis, times weights of its own."""
        rows = x.rows
        if (rows != rows[..., :1]).any():
            raise Mixed
        at, (lines, matrix) = self._per_row(rows[..., 0], x.elements, weights)
        if lines.shape[1] == 1:
            sums = self.layers.apply(self.layers.weights(matrix) * self.layers.pick(x.vector, lines[:, 0]))
        else:
            sums = self.layers.sparse(matrix, x.vector, lines)
        return Tensor(sums, at[..., None])

    def times(self, x: Tensor, matrix: Array) -> Tensor:
        """`x @ matrix`."""
        if matrix.ndim not in (1, 2) or x.shape[-1:] != matrix.shape[:1]:
            raise error(f"the shapes {list(x.shape)} and {list(matrix.shape)} do not make a dense layer")
        weights = self.layers.weights(matrix.T)
        result = self.along(lambda line: self.layers.product(weights, line), x)
        return result if matrix.ndim == 2 else result._replace(at=result.at[..., 0])

    def concatenate(self, parts: list[Value], axis: int) -> Tensor:
        tensors = []
        like = next(part for part in parts if isinstance(part, Tensor))
        for part in parts:
            if not isinstance(part, Tensor):
                at, (share,) = self._per_row(np.broadcast_to(like.rows.take([0], axis), part.shape), part)
                part = Tensor(self.layers.join(self.layers.constant(value) for value in share), at)
            tensors.append(part)
        starts, total = dict[Vector, int](), 0
        for tensor in tensors:
            if tensor.vector not in starts:
                starts[tensor.vector] = total
                total += tensor.vector.size
        at = np.concatenate([tensor.at for tensor in tensors], axis)
        # For each position along the axis, the size of its vector and where that starts in the joined one.
        origins = [(t.vector.size, starts[t.vector]) for t in tensors for _ in range(t.at.shape[axis])]
        sizes, offsets = (
            np.array(origins, int).reshape(-1, 2).T.reshape(2, -1, *(1,) * len(at.shape[axis:][1:]))
        )
        rows, elements = np.divmod(at, sizes)
        return Tensor(self.layers.join(starts), rows * total + offsets + elements)
