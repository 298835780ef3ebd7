"""The primitive operations, one row each. Everything else is written in `prelude.nn`.

Beside these a graph holds `sum` (a weighted sum), `delay`, and the leaves `input`, `const`, `param`,
`normal` and `logistic`. A NaN stands for "undefined", and no operation turns one into a number.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Protocol

from nndsl.ir.numbers import EXACT_BITS, Number, gcd, ratio, tidy, to_float, too_long
from nndsl.ir.types import BIT, REAL, Type, constant, discrete, join, real

COMPARISONS = ("step", "positive", "zero")
JUMPS = (*COMPARISONS, "argmax")
DRAWS = ("normal", "logistic")


class Writer(Protocol):
    """Adds a node to a graph, and gives its position."""

    def op(self, name: str, *args: int) -> int: ...

    def sum(self, args: Sequence[int], weights: Sequence[Number], bias: Number = 0) -> int: ...


Slopes = Callable[..., Sequence[int]]


@dataclass(frozen=True)
class Op:
    meaning: Callable[..., Number]
    """The value, exact where the arguments and the function allow."""
    bounds: Callable[..., Type]
    """The type of the value, from the types of the arguments."""
    slopes: Slopes | None
    """Takes a `Writer`, the node and its arguments, and writes the derivative by each. None for a jump."""
    partial: Callable[..., bool] = lambda *_: False
    """Whether finite arguments of these types can leave it undefined."""


def apply(op: str, *args: Number) -> Number:
    """An operation of `OPS`, or `add`, on numbers."""
    meaning = operator.add if op == "add" else OPS[op].meaning
    try:
        try:
            value: Number = meaning(*args)
        except OverflowError:  # A fraction too large for a float has met one.
            value = meaning(*map(to_float, args))
    except (ValueError, ZeroDivisionError):
        return math.nan
    return to_float(value) if too_long(value) else tidy(value)


def _exp(x: Number) -> float:
    return math.exp(x) if x < 709.782712893384 else math.inf


def _sigmoid(x: Number) -> float:
    return _exp(min(x, 0)) / (1 + _exp(min(x, -x)))


def _softplus(x: Number) -> float:
    return max(x, 0) + math.log1p(_exp(min(x, -x)))


def _elu(x: Number) -> Number:
    return x if x >= 0 else math.expm1(x)


def _log(x: Number) -> float:
    return -math.inf if x >= 0 and to_float(x) == 0 else math.log(to_float(x))


def _sqrt(x: Number) -> Number:
    if not isinstance(x, float):
        root = ratio(math.isqrt(x.numerator), math.isqrt(x.denominator))
        if root * root == x:
            return root
    return math.sqrt(x)


def _divide(a: Number, b: Number) -> Number:
    return a / b if isinstance(a, float) or isinstance(b, float) else Fraction(a, b)


def _power(base: Number, exponent: Number) -> Number:
    if isinstance(exponent, int) and not isinstance(base, float):
        bits = max(base.numerator.bit_length(), base.denominator.bit_length()) - 1
        if bits * abs(exponent) <= EXACT_BITS:
            return Fraction(base) ** exponent
    try:
        return math.inf if base == 0 and exponent < 0 else math.pow(to_float(base), to_float(exponent))
    except OverflowError:
        return -math.inf if base < 0 and exponent % 2 == 1 else math.inf


def _wave(function: Callable[[float], float], slopes: Slopes) -> Op:
    return Op(
        lambda x: function(x) if abs(to_float(x)) < math.inf else math.nan, lambda _: Type(-1, 1), slopes
    )


def _rising(function: Callable[[Number], Number], slopes: Slopes, start: float = -math.inf) -> Op:
    """A function that never falls, defined from `start` up."""

    def bounds(x: Type) -> Type:
        return real(*(function(max(to_float(end), start)) for end in (x.low, x.high)))

    return Op(function, bounds, slopes, lambda x: x.low < start)


def _comparison(test: Callable[[Number], bool]) -> Op:
    def bounds(x: Type) -> Type:
        seen = {int(test(x.low)), int(test(x.high)), int(test(0 if x.holds(0) else x.low))}
        return BIT if len(seen) == 2 else constant(seen.pop())

    return Op(lambda x: int(test(x)), bounds, None)


def _extreme(pick: Callable[..., Number]) -> Op:
    """The least or the greatest of two or more arguments."""

    def bounds(*xs: Type) -> Type:
        return Type(pick(x.low for x in xs), pick(x.high for x in xs), reduce(join, xs).grid)

    def slopes(w: Writer, y: int, *xs: int) -> list[int]:
        """Arguments that tie share the slope."""
        hits = [w.op("zero", w.sum((x, y), (1, -1))) for x in xs]
        count = w.sum(hits, [1] * len(hits))
        return [w.op("div", hit, count) for hit in hits]

    return Op(pick, bounds, slopes)


def _abs_bounds(x: Type) -> Type:
    return Type(max(x.low, -x.high, 0), x.magnitude, None if x.grid is None else gcd(x.grid, x.low))


def _product_bounds(a: Type, b: Type) -> Type:
    ends = [apply("mul", x, y) if x and y else 0 for x in (a.low, a.high) for y in (b.low, b.high)]
    if a.grid is None or b.grid is None or any(isinstance(end, float) for end in ends):
        return real(min(ends), max(ends))
    return discrete(min(ends), max(ends), gcd(a.low * b.grid, b.low * a.grid, a.grid * b.grid))


def _quotient_bounds(a: Type, b: Type) -> Type:
    low, high = to_float(b.low), to_float(b.high)
    return REAL if low <= 0 <= high else _product_bounds(a, real(1 / high, 1 / low))


def _power_bounds(base: Type, exponent: Type) -> Type:
    if base.low < 0:
        return REAL
    ends = [
        apply("pow", x, to_float(y)) for x in (base.low, base.high) for y in (exponent.low, exponent.high)
    ]
    return real(min(ends), max(ends))


def _inverse(w: Writer, x: int) -> int:
    return w.op("div", w.sum((), (), 1), x)


def _quotient_slopes(w: Writer, y: int, _: int, b: int) -> list[int]:
    return [_inverse(w, b), w.sum([w.op("div", y, b)], [-1])]


def _power_slopes(w: Writer, y: int, base: int, exponent: int) -> list[int]:
    lower = w.op("pow", base, w.sum([exponent], [1], -1))
    return [w.op("mul", exponent, lower), w.op("mul", y, w.op("log", base))]


def _sqrt_slopes(w: Writer, y: int, _: int) -> list[int]:
    """0 at 0, not infinity, so that a centre may lie exactly on a row of the data."""
    return [w.op("div", w.op("positive", y), w.sum((y, w.op("zero", y)), (2, 1)))]


OPS: dict[str, Op] = {
    "step": _comparison(lambda x: x >= 0),
    "positive": _comparison(lambda x: x > 0),
    "zero": _comparison(lambda x: x == 0),
    "relu": Op(
        lambda x: max(x, 0),
        lambda x: OPS["max"].bounds(x, constant(0)),
        lambda w, y, x: [w.op("positive", y)],
    ),
    "abs": Op(abs, _abs_bounds, lambda w, y, x: [w.sum((w.op("positive", x), w.op("step", x)), (1, 1), -1)]),
    "min": _extreme(min),
    "max": _extreme(max),
    "argmax": Op(lambda *xs: xs.index(max(xs)), lambda *xs: Type(0, len(xs) - 1, 1), None),
    "mul": Op(lambda a, b: a * b, _product_bounds, lambda w, y, a, b: [b, a]),
    "square": Op(
        lambda x: x * x,
        lambda x: _product_bounds(_abs_bounds(x), _abs_bounds(x)),
        lambda w, y, x: [w.sum([x], [2])],
    ),
    "div": Op(_divide, _quotient_bounds, _quotient_slopes, lambda _, b: b.low <= 0 <= b.high),
    "pow": Op(_power, _power_bounds, _power_slopes, lambda base, _: base.low < 0),
    "exp": _rising(_exp, lambda w, y, x: [y]),
    "log": _rising(_log, lambda w, y, x: [_inverse(w, x)], start=0),
    "sqrt": _rising(_sqrt, _sqrt_slopes, start=0),
    "sigmoid": _rising(_sigmoid, lambda w, y, x: [w.op("mul", y, w.sum([y], [-1], 1))]),
    "tanh": _rising(math.tanh, lambda w, y, x: [w.sum([w.op("square", y)], [-1], 1)]),
    "softplus": _rising(_softplus, lambda w, y, x: [w.op("sigmoid", x)]),
    "elu": _rising(_elu, lambda w, y, x: [w.sum((y, w.op("relu", y)), (1, -1), 1)]),
    "sin": _wave(math.sin, lambda w, y, x: [w.op("cos", x)]),
    "cos": _wave(math.cos, lambda w, y, x: [w.sum([w.op("sin", x)], [-1])]),
}
