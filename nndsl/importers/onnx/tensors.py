"""Tensors that depend on the inputs. A program describes one row, so all rows must be treated alike."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, TypeAlias

import numpy as np

from nndsl import limits
from nndsl.diagnostics import error
from nndsl.importers.layer_listing import Listing, Vector
from nndsl.ir.numbers import Array


class Tensor(NamedTuple):
    vector: Vector
    at: Array
    """In the tensor's shape, `row * vector.size + element`. Reshaping or slicing moves only this."""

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


class Tensors:
    def __init__(self, listing: Listing, batch: int) -> None:
        self.listing, self.batch = listing, batch

    def _per_row(self, rows: Array, *arrays: Array) -> tuple[Array, list[Array]]:
        """Each place's position when sorted by row, and what each array holds for any one row."""
        order = np.argsort(rows, axis=None, kind="stable")
        if not rows.size:
            raise error("it has no elements")
        if np.ptp(np.bincount(rows.ravel(), minlength=self.batch)):
            raise Mixed
        shares = []
        for array in arrays:
            tail = array.shape[rows.ndim :]
            by_row = array.reshape(-1, *tail)[order].reshape(self.batch, -1, *tail)
            if not all(np.array_equal(row, by_row[0], equal_nan=True) for row in by_row[1:]):
                raise Mixed
            shares.append(by_row[0])
        return np.argsort(order).reshape(rows.shape), shares

    def flat(self, x: Tensor) -> Vector:
        """One row's share of the tensor, in order."""
        return self.listing.pick(x.vector, self._per_row(x.rows, x.elements)[1][0])

    def each(self, make: Callable[..., Vector], *args: Value, stems: tuple[str, ...] = ()) -> Tensor:
        """Element by element, broadcast. `stems` name the constants among the arguments, in order."""
        shape = np.broadcast_shapes(*(arg.shape for arg in args))
        limits.check(int(np.prod(shape, dtype=object)), limits.CONNECTIONS, "elements in a tensor")
        rows, *others = (np.broadcast_to(arg.rows, shape) for arg in args if isinstance(arg, Tensor))
        if any((other != rows).any() for other in others):
            raise Mixed
        arrays = [np.broadcast_to(a.elements if isinstance(a, Tensor) else a, shape) for a in args]
        at, shares = self._per_row(rows, *arrays)
        unused = iter(stems)
        vectors = [
            self.listing.pick(arg.vector, share)
            if isinstance(arg, Tensor)
            else self.listing.constant(share, next(unused, "c"))
            for arg, share in zip(args, shares)
        ]
        return Tensor(make(*vectors), at)

    def along(self, make: Callable[[Vector], Vector], x: Tensor) -> Tensor:
        """A function of each line along the last axis."""
        rows = x.rows
        if (rows != rows[..., :1]).any():
            raise Mixed
        at, (lines,) = self._per_row(rows[..., 0], x.elements)
        parts = [make(self.listing.pick(x.vector, line)) for line in lines]
        return Tensor(self.listing.join(parts), at[..., None] * parts[0].size + np.arange(parts[0].size))

    def times(self, x: Tensor, matrix: Array) -> Tensor:
        """`x @ matrix`."""
        if matrix.ndim not in (1, 2) or x.shape[-1:] != matrix.shape[:1]:
            raise error(f"the shapes {list(x.shape)} and {list(matrix.shape)} do not make a dense layer")
        weights = self.listing.weights(matrix.T)
        result = self.along(lambda line: self.listing.product(weights, line), x)
        return result if matrix.ndim == 2 else result._replace(at=result.at[..., 0])

    def concatenate(self, parts: list[Value], axis: int) -> Tensor:
        tensors = []
        like = next(part for part in parts if isinstance(part, Tensor))
        for part in parts:
            if not isinstance(part, Tensor):
                at, (share,) = self._per_row(np.broadcast_to(like.rows.take([0], axis), part.shape), part)
                part = Tensor(self.listing.join(self.listing.constant(value) for value in share), at)
            tensors.append(part)
        vectors = list(dict.fromkeys(tensor.vector for tensor in tensors))
        starts = dict(zip(vectors, np.cumsum([0, *(vector.size for vector in vectors)])))
        joined = self.listing.join(vectors)
        places = [t.rows * joined.size + starts[t.vector] + t.elements for t in tensors]
        return Tensor(joined, np.concatenate(places, axis))
