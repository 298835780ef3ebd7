"""For each operation, its range over a box, and two planes that it lies between there.

All is rounded outwards, by far more than numpy's functions can be wrong. A bound may be infinite. A plane
may be infinite or NaN, which only makes it useless.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from nndsl.emit.numpy.numpy_expressions import array_function
from nndsl.ir.numbers import Array
from nndsl.ir.ops import OPS, Curvature
from nndsl.ir.types import REAL, Type

SLACK, TINY, HUGE = 1e-14, 1e-150, 1e100
"""A bound past `HUGE` counts as infinite, so `TINY` covers whatever an underflow can lose."""
PIECES = 8
"""A curve is measured against its chord at the ends of this many pieces."""
Range = tuple[Array, Array]


class Plane(NamedTuple):
    slopes: Sequence[Array]
    """One for each argument."""
    offset: Array


class Curve(NamedTuple):
    """A function of one argument, with the curvature and range from its row in `OPS`."""

    function: Callable[[Array], Array]
    curvature: Curvature
    range: Type = REAL


@cache
def curve_of(name: str) -> Curve | None:
    """None for an operation that is not a curve. In a formula, `div` divides 1 and `pi` is a function."""
    if name == "pi":
        return Curve(lambda x: np.full_like(x, np.pi), lambda *_: (0, 0))
    op = OPS[name]
    if op.curvature is None:
        return None
    if name == "div":
        return Curve(np.reciprocal, op.curvature)
    function = array_function(name)
    return Curve(
        function if op.edge is None else lambda x: function(np.maximum(x, 0)), op.curvature, op.range
    )


def outwards(low: Array, high: Array) -> Range:
    low, high = np.minimum(low, HUGE), np.maximum(high, -HUGE)
    low, high = low - (np.abs(low) * SLACK + TINY), high + (np.abs(high) * SLACK + TINY)
    return np.where(low > -HUGE, low, -np.inf), np.where(high < HUGE, high, np.inf)


def _hull(values: Sequence[Array]) -> Range:
    return outwards(np.minimum.reduce(values), np.maximum.reduce(values))


def value_range(op: str, args: Sequence[Range], gap: Array) -> Range:
    """An argument that is nearer to 0 than `gap` is known to be 0, since it lies on a grid."""
    low, high = args[0]
    match op:
        case "step":
            return 1.0 * (low >= -gap), 1.0 * (high >= -gap)
        case "zero":
            return 1.0 * ((low >= -gap) & (high <= gap)), 1.0 * ((low <= gap) & (high >= -gap))
        case "relu":
            return np.maximum(low, 0), np.maximum(high, 0)
        case "max":
            return np.maximum(low, args[1][0]), np.maximum(high, args[1][1])
        case "mul":
            return _hull([np.where((a == 0) | (b == 0), 0, a * b) for a in args[0] for b in args[1]])
        case "pow":
            least, most = _hull([np.maximum(base, 0) ** power for base in args[0] for power in args[1]])
            # Only a whole power takes a base below 0, and its sign is not worth following.
            whole = (low < 0) & (np.floor(args[1][1]) >= args[1][0])
            return np.where(whole, -np.inf, least), np.where(whole, np.inf, most)
    if (curve := curve_of(op)) is None:
        return np.full_like(low, -np.inf), np.full_like(low, np.inf)
    least, most = _hull([curve.function(low), curve.function(high)])
    if op in ("square", "div"):
        across = (low <= 0) & (high >= 0)
        least = np.where(across, -np.inf, least)
        most = np.where(across & (op == "div"), np.inf, most)
    elif op != "pi" and not OPS[op].rises:
        (down, up), reach = curve.curvature(low, high), (high - low) ** 2 / 8 + SLACK
        least, most = outwards(least - up * reach, most + down * reach)
    return np.maximum(least, float(curve.range.low)), np.minimum(most, float(curve.range.high))


def value_at(op: str, args: Sequence[Array], gap: Array) -> Array:
    """The value in plain floats, which is good for finding a point but proves nothing."""
    if op == "relu":
        return np.maximum(args[0], 0)
    if op == "mul":
        return args[0] * args[1]
    if op == "pow":
        return args[0] ** args[1]
    if op in ("step", "zero", "max") or (curve := curve_of(op)) is None:
        return value_range(op, [(arg, arg) for arg in args], gap)[0]
    return curve.function(args[0])


def planes(op: str, args: Sequence[Range], value: Range) -> tuple[Plane, Plane]:
    """One below and one above. The caller allows for rounding in proportion to the sizes of their terms."""
    (low, high), (other_low, other_high) = args[0], args[-1]
    if op == "relu":
        slope = relu_chord(low, high)
        return Plane([1.0 * (high > -low)], np.zeros_like(low)), Plane([slope], -slope * np.minimum(low, 0))
    if op == "max":
        start = other_low - high
        slope, second = relu_chord(start, other_high - low), 1.0 * (other_low + other_high > low + high)
        below = Plane([1 - second, second], np.zeros_like(low))
        return below, Plane([1 - slope, slope], -slope * np.minimum(start, 0))
    if op == "mul":
        a, b = (low + high) / 2, (other_low + other_high) / 2
        spread = np.maximum(high - a, a - low) * np.maximum(other_high - b, b - other_low)
        return Plane([b, a], -a * b - spread), Plane([b, a], -a * b + spread)
    if (curve := curve_of(op)) is None:
        flat = [np.zeros_like(low)] * len(args)
        return Plane(flat, value[0]), Plane(flat, value[1])
    slope, least, most, _ = chord(curve, low, high, 1 if op == "square" else PIECES)
    useful = most - least < value[1] - value[0]
    slopes = [np.where(useful, slope, 0)]
    return Plane(slopes, np.where(useful, least, value[0])), Plane(slopes, np.where(useful, most, value[1]))


def chord(curve: Curve, low: Array, high: Array, pieces: int) -> tuple[Array, Array, Array, Array]:
    """The chord's slope, the least and the most of `curve(x) - slope x`, and the size of those terms.

    On each piece, a curve strays from that piece's chord by at most its second derivative times width**2 / 8.
    """
    xs = evenly_spaced(low, high, pieces)
    ys, reach = curve.function(xs), np.diff(xs, axis=0) ** 2 / 8
    slope = (ys[-1] - ys[0]) / np.maximum(high - low, TINY)
    (down, up), rest = curve.curvature(xs[:-1], xs[1:]), ys - slope * xs
    least = (np.minimum(rest[:-1], rest[1:]) - up * reach).min(axis=0)
    most = (np.maximum(rest[:-1], rest[1:]) + down * reach).max(axis=0)
    return slope, least, most, (np.abs(ys) + np.abs(slope * xs)).max(axis=0)


def relu_chord(low: Array, high: Array) -> Array:
    """The slope of the line through `relu` at the two ends."""
    return np.where(low >= 0, 1.0, np.where(high <= 0, 0.0, high / (high - low)))


def evenly_spaced(low: Array, high: Array, pieces: int) -> Array:
    """The ends of so many pieces of each range, along a new first axis."""
    places: Array = np.minimum(low + _shares(pieces, low.ndim) * (high - low), high)
    places[-1] = high
    return places


@cache
def _shares(pieces: int, axes: int) -> Array:
    return np.linspace(0, 1, pieces + 1).reshape(-1, *[1] * axes)
