"""Constant folding that remembers what it rounded, so that nothing is decided by a rounding error."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

from nndsl.ir.numbers import Number, Rounded, ratio, to_float
from nndsl.ir.ops import COMPARISONS, OPS, apply
from nndsl.ir.types import Type, real

PI = Rounded.of(math.pi, "pi")
SLACK, TINY = 1e-14, 1e-300
"""More than one operation on floats can be wrong by: as a share of its result, and by underflow."""
HIGHEST_ROOT = 64
FLOATS = {float, Rounded}


def folded(op: str, *args: Number) -> Number:
    """As `apply`, but a result that is not known exactly is `Rounded`."""
    value = apply(op, *args)
    if FLOATS.isdisjoint(map(type, args)):
        exact = _exact_value(op, args) if isinstance(value, float) else value
    elif op == "mul":
        exact = 0 if not value and any(is_exactly(x, 0) for x in args) and all(map(enclosure, args)) else None
    else:
        exact = None if isinstance(value, float) or not _is_certain(op, args, value) else value
    return Rounded.of(to_float(value), op, *args) if exact is None else exact


def is_exactly(value: Number, wanted: Number) -> bool:
    """A float is never known to be any one number: 0.0 may be what is left of `0.9**8000`."""
    return not isinstance(value, float) and value == wanted


def _exact_value(op: str, args: Sequence[Number]) -> Number | None:
    """Where a function that is evaluated in floats gives a fraction, as `exp(0)` and `8**(1/3)` do."""
    if op != "pow":
        point = OPS[op].exact_point if op in OPS else None
        return point[1] if point and point[0] == args[0] else None
    (top, bottom), (power, degree) = (arg.as_integer_ratio() for arg in args)
    if degree > HIGHEST_ROOT or top < 0 or max(top, bottom) > 2**1000:
        return None
    root = ratio(round(top ** (1 / degree)), round(bottom ** (1 / degree)))
    value = apply("pow", root, power)
    return value if root**degree == args[0] and not isinstance(value, float) else None


def _is_certain(op: str, args: Sequence[Number], value: Number) -> bool:
    """Whether a comparison, or a choice among its arguments, gives this for all that they may stand for."""
    ranges = [kind for arg in args if (kind := enclosure(arg))]
    if len(ranges) < len(args):
        return False
    if op in COMPARISONS or op == "relu":
        found = OPS[op].bounds(*ranges)
        return found.low == found.high
    if op == "min":
        ranges = [Type(-kind.high, -kind.low) for kind in ranges]
    winner = ranges.pop(int(value) if op == "argmax" else args.index(value))
    return all(rival.high < winner.low for rival in ranges)


def steps(value: Rounded, known: Callable[[Rounded], bool]) -> Iterator[Rounded]:
    """The operations behind a constant, each after its arguments. The caller makes each `known` in turn.

    It does not recurse, since a long sum is a long chain.
    """
    waiting = [value]
    while waiting:
        if needed := [arg for arg in waiting[-1].args if isinstance(arg, Rounded) and not known(arg)]:
            waiting += needed
        elif not known(step := waiting.pop()):
            yield step


def enclosure(value: Number) -> Type | None:
    """An interval that holds the constant as it is on paper. None if it may be undefined there."""
    if not isinstance(value, float):
        return Type(value, value)
    if not isinstance(value, Rounded):
        return None
    for step in steps(value, lambda part: hasattr(part, "ends")):
        found = _enclosure(step)
        step.ends = found and _widened(found)[:2]
    return value.ends and Type(*value.ends)


def _widened(kind: Type) -> Type:
    low, high = map(to_float, real(kind.low, kind.high)[:2])
    return Type(low - abs(low) * SLACK - TINY, high + abs(high) * SLACK + TINY)


def _enclosure(value: Rounded) -> Type | None:
    """An interval that holds the constant, before it is widened for the last operation's rounding."""
    if value.op == "pi":
        return Type(math.pi, math.pi)
    ranges = [_in_floats(kind) for arg in value.args if (kind := enclosure(arg))]
    if len(ranges) < len(value.args):
        return None
    x, last = ranges[0], ranges[-1]
    match value.op:
        case "add":
            return Type(x.low + last.low, x.high + last.high)
        case op if OPS[op].periodic:
            reach, (least, most, _) = OPS[op].steepest * (x.high - x.low), OPS[op].range
            return Type(max(value - reach, least), min(value + reach, most))
        case "pow" if isinstance(power := value.args[1], int) and (power >= 0 or not x.holds(0)):
            low, high, _ = OPS["pow"].bounds(OPS["abs"].bounds(x), last)
            return Type(-high, -low if x.high < 0 else high) if power % 2 and x.low < 0 else Type(low, high)
        case "pow" | "log" if x.low <= 0:
            return None
    return None if OPS[value.op].partial(*ranges) else OPS[value.op].bounds(*ranges)


def _in_floats(kind: Type) -> Type:
    rounded = Type(to_float(kind.low), to_float(kind.high))
    return rounded if rounded == kind else _widened(kind)
