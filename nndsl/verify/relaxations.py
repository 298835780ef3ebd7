"""For each operation, its range over a box, and two planes that it lies between there.

All is rounded outwards, by far more than numpy's functions can be wrong. A bound may be infinite. A plane
may be infinite or NaN, which only makes it useless.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nndsl.ir.numbers import Array

SLACK, TINY, HUGE = 1e-14, 1e-150, 1e100
"""A bound past `HUGE` counts as infinite, so `TINY` covers whatever an underflow can lose."""
Range = tuple[Array, Array]


class Plane(NamedTuple):
    slopes: Sequence[Array]
    """One for each argument."""
    offset: Array


class Curve(NamedTuple):
    function: Callable[[Array], Array]
    bend: Callable[[Array, Array], tuple[Array | float, Array | float]]
    """How far below 0 and above 0 the second derivative can be between two points."""
    least: float = -np.inf
    most: float = np.inf


def _s_shape(most: float) -> Callable[[Array, Array], Range]:
    return lambda low, high: (most * (high > 0), most * (low < 0))


def _pole(low: Array, high: Array) -> Range:
    return np.where(low > 0, 0, 2 / np.maximum(-high, 0) ** 3), np.where(
        high < 0, 0, 2 / np.maximum(low, 0) ** 3
    )


CURVES = {
    "sigmoid": Curve(lambda x: 1 / (1 + np.exp(-x)), _s_shape(0.0963), 0, 1),
    "tanh": Curve(np.tanh, _s_shape(0.77), -1, 1),
    "softplus": Curve(lambda x: np.logaddexp(x, 0), lambda *_: (0, 0.25), 0),
    "elu": Curve(lambda x: np.where(x > 0, x, np.expm1(x)), lambda low, _: (0, 1.0 * (low < 0)), -1),
    "exp": Curve(np.exp, lambda _, high: (0, np.exp(high)), 0),
    "log": Curve(lambda x: np.log(np.maximum(x, 0)), lambda low, _: (np.maximum(low, 0) ** -2.0, 0)),
    "sqrt": Curve(lambda x: np.sqrt(np.maximum(x, 0)), lambda low, _: (np.maximum(low, 0) ** -1.5 / 4, 0), 0),
    "square": Curve(np.square, lambda *_: (0, 2), 0),
    "div": Curve(np.reciprocal, _pole),
    "sin": Curve(np.sin, lambda *_: (1, 1), -1, 1),
    "cos": Curve(np.cos, lambda *_: (1, 1), -1, 1),
    "pi": Curve(lambda x: np.full_like(x, np.pi), lambda *_: (0, 0)),
}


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
    curve = CURVES[op]
    least, most = _hull([curve.function(low), curve.function(high)])
    across = (low <= 0) & (high >= 0)
    if op in ("sin", "cos"):
        bulge = (high - low) ** 2 / 8 + SLACK
        least, most = outwards(least - bulge, most + bulge)
    elif op in ("square", "div"):
        least = np.where(across, -np.inf, least)
        most = np.where(across & (op == "div"), np.inf, most)
    return np.maximum(least, curve.least), np.minimum(most, curve.most)


def planes(op: str, args: Sequence[Range], value: Range) -> tuple[Plane, Plane]:
    """One below and one above. The caller allows for rounding in proportion to the sizes of their terms."""
    (low, high), (other_low, other_high) = args[0], args[-1]
    if op == "relu":
        slope = _share(low, high)
        return Plane([1.0 * (high > -low)], np.zeros_like(low)), Plane([slope], -slope * np.minimum(low, 0))
    if op == "max":
        start = other_low - high
        slope, second = _share(start, other_high - low), 1.0 * (other_low + other_high > low + high)
        below = Plane([1 - second, second], np.zeros_like(low))
        return below, Plane([1 - slope, slope], -slope * np.minimum(start, 0))
    if op == "mul":
        a, b = (low + high) / 2, (other_low + other_high) / 2
        spread = np.maximum(high - a, a - low) * np.maximum(other_high - b, b - other_low)
        return Plane([b, a], -a * b - spread), Plane([b, a], -a * b + spread)
    if op not in CURVES:
        flat = [np.zeros_like(low)] * len(args)
        return Plane(flat, value[0]), Plane(flat, value[1])
    # Less its chord, a curve strays from its ends by at most its second derivative times width**2 / 8.
    curve = CURVES[op]
    start, end = curve.function(low), curve.function(high)
    slope, reach = (end - start) / np.maximum(high - low, TINY), (high - low) ** 2 / 8
    (down, up), ends = curve.bend(low, high), (start - slope * low, end - slope * high)
    least, most = np.minimum(*ends) - up * reach, np.maximum(*ends) + down * reach
    useful = most - least < value[1] - value[0]
    slopes = [np.where(useful, slope, 0)]
    return Plane(slopes, np.where(useful, least, value[0])), Plane(slopes, np.where(useful, most, value[1]))


def _share(low: Array, high: Array) -> Array:
    """The slope of the chord of `relu`."""
    return np.where(low >= 0, 1.0, np.where(high <= 0, 0.0, high / (high - low)))
