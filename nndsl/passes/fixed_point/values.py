"""The nodes of an integer program as it is built, each with its range and a bound on its error."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from nndsl.ir.builder import Builder
from nndsl.ir.graph import Node
from nndsl.ir.numbers import Array, Number, to_float
from nndsl.ir.types import REAL, Type
from nndsl.passes.fixed_point import affine_forms as affine
from nndsl.passes.fixed_point.affine_forms import SLACK, Symbols
from nndsl.passes.fixed_point.integer_program import SHORT, Lookup, Scaling, bits_for

LARGEST = 1e30
TINY = 1e-200
"""More than all that can be lost where a float underflows."""


class Unbounded(Exception):
    """A value has no range that integers could cover. The arguments are the reason and a hint."""


def too_large() -> Unbounded:
    return Unbounded(
        f"it cannot be shown to stay below {LARGEST:g}",
        "narrow the ranges of the inputs, or limit it with `clip(value, low, high)`",
    )


def unit_for(magnitude: float) -> Fraction:
    """The least power of two in multiples of which 16 bits reach this far."""
    if not magnitude <= LARGEST:
        raise too_large()
    if not magnitude:
        return Fraction(1)
    return Fraction(2) ** max(math.frexp(magnitude / SHORT * (1 - SLACK))[1], -120)


@dataclass(eq=False)
class Value:
    """A node's integer stands for itself times the `unit`."""

    node: int
    unit: Fraction
    low: int
    high: int
    """For a sum that saturates, these and the forms describe it before it does."""
    form: Array
    """The affine form of the real value that it stands for."""
    error: Array
    """The affine form of that value minus the value on paper."""
    on_grid: bool
    """Nothing has been rounded since the last thresholds."""
    reach: int = 0
    """The largest magnitude in its layer."""
    paper: Type = REAL

    @property
    def magnitude(self) -> int:
        return max(-self.low, self.high)

    @property
    def ends(self) -> tuple[float, float]:
        unit = float(self.unit)
        return self.low * unit, self.high * unit

    @property
    def paper_ends(self) -> tuple[float, float]:
        (low, high), (under, over) = self.ends, affine.ends(self.error)
        slack = SLACK * (max(-low, high) + max(-under, over))
        return (
            max(low - over - slack, to_float(self.paper.low)),
            min(high - under + slack, to_float(self.paper.high)),
        )

    @property
    def hull(self) -> tuple[float, float]:
        """It holds both what is computed and what is on paper."""
        both = (*self.ends, *self.paper_ends)
        return min(both), max(both)


class IntegerBuilder:
    def __init__(self, symbols: int, lookups: dict[Lookup, str]) -> None:
        self.builder, self.symbols = Builder(), Symbols(symbols)
        self.scalings: dict[int, Scaling] = {}
        self.real_weights: dict[int, Sequence[Number]] = {}
        self.bits: list[int] = []
        self.lookups = lookups
        self._constants: dict[int, int] = {}

    def add(
        self,
        node: Node,
        unit: Fraction,
        ends: tuple[int, int],
        error: Array,
        on_grid: bool = False,
        form: Array | None = None,
    ) -> Value:
        """With a `form`, the ends are narrowed to its own."""
        (low, high), step = ends, float(unit)
        if not (step > 0 and max(-low, high) * step <= LARGEST and math.isfinite(affine.magnitude(error))):
            raise too_large()
        if form is None:
            form = self.symbols.between(low * step, high * step)
        else:
            least, most = affine.ends(form)
            low, high = max(low, math.ceil(least / step)), min(high, math.floor(most / step))
        index = self.whole(low) if node.op == "const" else self._node(node, max(-low, high))
        form = form if low == high else self.symbols.shared(form)
        return Value(index, unit, low, high, form, self.symbols.shared(error), on_grid, max(-low, high))

    def _node(self, node: Node, magnitude: int) -> int:
        self.bits.append(bits_for(magnitude))
        return self.builder.add(node)

    def whole(self, number: int) -> int:
        if number not in self._constants:
            self._constants[number] = self._node(Node("const", value=number), abs(number))
        return self._constants[number]

    def constant(self, value: Number, unit: Fraction | None = None) -> Value:
        size = abs(to_float(value))
        if not size <= LARGEST:
            raise too_large()
        exact = not isinstance(value, float)
        if unit is None:
            top, bottom = value.as_integer_ratio()
            unit = Fraction(1, bottom) if exact and abs(top) <= SHORT and bottom < LARGEST else unit_for(size)
        whole = round(Fraction(value) / unit)
        miss = whole * unit - Fraction(value)
        exact = exact and not miss
        error = affine.plus(self.symbols.zero, float(miss), 0 if exact else SLACK * size + TINY)
        return self.add(Node("const"), unit, (whole, whole), error, exact)

    def within(self, radius: float) -> Array:
        return affine.plus(self.symbols.zero, 0, radius)


def share_reach(values: list[Value]) -> list[Value]:
    reach = max(value.magnitude for value in values)
    for value in values:
        value.reach = reach
    return values
