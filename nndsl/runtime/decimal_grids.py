"""Finds the grid that inputs lie on if they are short decimals, as measured and typed values are."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array, ratio
from nndsl.ir.types import Type

PLACES = (0, 1, 2, 3, 4, 6, 9)
# With fewer than 15 digits, a decimal is the shortest for its float, and scaling it rounds to the right one.
LARGEST_SCALED = 2**44
SAMPLE = 256


class DecimalGrid(NamedTuple):
    places: int
    bits: int
    """No magnitude is above 2**bits."""

    def holds(self, row: Any) -> bool:
        """As `on_grid`, for one row of Python's numbers, where that is quicker than numpy."""
        scale, largest = 10.0**self.places, 1 << self.bits
        try:
            values = row.ravel().tolist() if isinstance(row, np.ndarray) else row
            return all(abs(value) <= largest and round(value * scale) / scale == value for value in values)
        except (TypeError, ValueError):
            return False

    def types(self, graph: Graph) -> list[Type]:
        """The types of the inputs, if the real ones lie on this grid."""
        own = Type(-(1 << self.bits), 1 << self.bits, ratio(1, 10**self.places))
        return [own if kind.grid is None else kind for kind in graph.types[: len(graph.input_nodes)]]


def on_grid(x: Array, places: int) -> Array:
    """For each row, whether all its numbers have at most this many decimal places."""
    with np.errstate(all="ignore"):
        scaled = np.rint(x * 10.0**places)
        fits: Array = (scaled / 10.0**places == x) & (np.abs(scaled) <= LARGEST_SCALED)
    return np.asarray(fits.all(axis=-1))


def grid_of_most(x: Array) -> tuple[DecimalGrid, Array]:
    """The coarsest grid that suits as many rows as any does, and which rows those are."""
    sample = x[:: len(x) // SAMPLE + 1]
    places = max(PLACES, key=lambda places: np.count_nonzero(on_grid(sample, places)))
    rows = on_grid(x, places)
    return DecimalGrid(places, _bits(x if rows.all() else x[rows])), rows


def grid_of_all(x: Array, earlier: DecimalGrid) -> DecimalGrid | None:
    """The coarsest grid that holds every row, and all that the earlier one held."""
    bits = max(_bits(x), earlier.bits)
    for places in PLACES[PLACES.index(earlier.places) :]:
        if 10**places << bits <= 16 * LARGEST_SCALED and all(
            on_grid(part, places).all() for part in (x[:SAMPLE], x)
        ):
            return DecimalGrid(places, bits)
    return None


def _bits(x: Array) -> int:
    """In steps of four, since each grid is compiled for."""
    largest = max(float(x.max(initial=0)), -float(x.min(initial=0)))
    return 4 * (int(np.frexp(largest)[1]) // 4 + 1) if largest > 1 else 0
