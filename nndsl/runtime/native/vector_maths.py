"""Each operation as instructions on a vector or a scalar, within a few units in the last place.

A NaN always comes out as a NaN, except from a comparison, whose caller checks the argument.
"""

from __future__ import annotations

import math
import zlib
from collections.abc import Callable, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from nndsl.emit.numpy.module_operations import erf_fit
from nndsl.ir.ops import Spellings
from nndsl.runtime.native.llvm_text import Function, Operand, Value, constant, numbered, size, suffix

PI = Fraction("3.14159265358979323846264338327950288419716939937510582097494459")
LN2 = Fraction(Context(60).ln(2))


class FloatFormat(NamedTuple):
    integer: str
    fraction: int
    """Bits after the point."""
    bias: int
    lowest: float
    """Below this, e**x rounds to 0."""
    flat: float
    """Beyond this, e**-x is lost beside 1."""
    degrees: tuple[int, int, int, int]
    """Of the polynomials for exp, log, sin and cos."""


FORMATS = {
    "float": FloatFormat("i32", 23, 127, -104, 20, (5, 4, 2, 3)),
    "double": FloatFormat("i64", 52, 1023, -746, 40, (10, 10, 5, 6)),
}


@cache
def _economised(series: str, degree: int) -> list[float]:
    """A Taylor series cut to `degree`, with the dropped terms folded back in by Chebyshev's method."""
    known: dict[str, tuple[Callable[[int], float], float, float]] = {
        "exp": (lambda k: 1 / math.factorial(k + 1), -0.3467, 0.3467),  # (e**r - 1) / r
        "exp, float": (lambda k: 1 / math.factorial(k + 1), -0.0109, 0.0109),  # The same, beside a table.
        "exp, double": (lambda k: 1 / math.factorial(k + 1), -0.0217, 0.0217),
        "log": (lambda k: 1 / (2 * k + 1), 0, 1 / 9),  # atanh(s) / s, in s**2
        # (sin(r) - r) / r**3 and (cos(r) - 1) / r**2, both in r**2
        "sin": (lambda k: (-1) ** (k + 1) / math.factorial(2 * k + 3), 0, 0.618),
        "cos": (lambda k: (-1) ** (k + 1) / math.factorial(2 * k + 2), 0, 0.618),
    }
    term, low, high = known[series]
    terms = np.array([term(k) for k in range(degree + 12)])
    while len(terms) > degree + 1:
        count = len(terms) - 1
        roots = (low + high) / 2 + (high - low) / 2 * np.cos((np.arange(count) + 0.5) * np.pi / count)
        terms = (terms - terms[-1] * np.poly(roots)[::-1])[:-1]
    return [float(value) for value in terms]


def _polynomial(f: Function, x: Value, coefficients: Sequence[float]) -> Value:
    if len(coefficients) > 5:
        # The odd and the even powers apart: one more multiplication, and half the wait.
        z = f.op("fmul", x, x)
        odd, even = (_horner(f, z, coefficients[first::2]) for first in (1, 2))
        return f.fma(f.fma(even, x, odd), x, coefficients[0])
    return _horner(f, x, coefficients)


def _horner(f: Function, x: Value, coefficients: Sequence[float]) -> Value:
    result = constant(x.type, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        result = f.fma(result, x, coefficient)
    return result


def _pieces(value: Fraction, bits: int, count: int) -> list[float]:
    """Short floats that add up to the value, so that a small whole number times each is exact."""
    pieces = []
    for _ in range(count - 1):
        unit = Fraction(2) ** (math.frexp(value)[1] - bits)
        pieces.append(float(round(value / unit) * unit))
        value -= Fraction(pieces[-1])
    return [*pieces, float(value)]


def _reduce(f: Function, x: Value, period: Fraction, pieces: int, bias: int = 0) -> tuple[Value, Value]:
    """x = n * period + r. Gives r, and an integer whose low bits are n + bias."""
    form = FORMATS[x.element]
    # Adding so large a number rounds to a whole one, and leaves it in the low bits.
    magic = 3 * 2 ** (form.fraction - 1) + bias
    shifted = f.fma(x, float(1 / period), magic)
    n = f.op("fsub", shifted, magic)
    for piece in _pieces(period, 12 if x.element == "float" else 32, pieces):
        x = f.fma(n, -piece, x)
    return x, f.cast("bitcast", shifted, x.like(form.integer))


def _power_of_two(f: Function, biased: Value, kind: str) -> Value:
    return f.cast("bitcast", f.op("shl", biased, FORMATS[Value(kind, "").element].fraction), kind)


def _exp_parts(f: Function, x: Value, factor: int, shift: int = 0) -> tuple[Value, Value, Value]:
    """e**(factor x) = 2**n (1 + r q). Gives r, q and the bits of n + shift, biased as an exponent."""
    form = FORMATS[x.element]
    r, n = _reduce(f, x, LN2 / factor, 2, form.bias + shift)
    return (
        r,
        _polynomial(f, r, [c * factor ** (k + 1) for k, c in enumerate(_economised("exp", form.degrees[0]))]),
        n,
    )


def _at_least(f: Function, x: Value, low: Operand) -> Value:
    return f.select(f.test("ogt", low, x), low, x)


def _clamp(f: Function, x: Value, low: float, high: float) -> Value:
    def held() -> Value:
        raised = _at_least(f, x, low)
        return f.select(f.test("olt", high, raised), high, raised)

    if x.lanes or not high:
        return held()
    # For one value at a time, a branch that is hardly ever taken adds nothing to the wait.
    return f.unless(f.test("ogt", f.intrinsic("fabs", x), min(-low, high)), x, held, rare=True)


def _exp(f: Function, x: Value) -> Value:
    form = FORMATS[x.element]
    r, q, n = _exp_parts(f, _clamp(f, x, form.lowest, -form.lowest), 1, form.bias)
    # In two halves, since 2**n alone may lie outside the format.
    half = f.op("lshr", n, 1)
    result = f.op("fmul", f.fma(r, q, 1), _power_of_two(f, half, x.type))
    return f.op("fmul", result, _power_of_two(f, f.op("sub", n, half), x.type))


def _lookup(f: Function, table: Sequence[int], index: Value) -> Value:
    """From a table that fills two AVX-512 registers, by the index's low bits."""
    element, half = index.element, len(table) // 2
    if not index.lanes:
        name = f"table.{zlib.crc32(repr(table).encode())}"
        items = ", ".join(f"{element} {entry}" for entry in table)
        f.shared.add(f"@{name} = private constant [{len(table)} x {element}] [{items}]")
        return f.load(element, Value("ptr", f"@{name}"), f.op("and", index, len(table) - 1))
    low, high = numbered(element, table[:half]), numbered(element, table[half:])
    name = f"llvm.x86.avx512.vpermi2var.{'d' if element == 'i32' else 'q'}.512"
    return f.joined([f.call(name, low.type, low, part, high) for part in _registers(f, index)])


@cache
def _powers_of_two(element: str) -> tuple[list[int], list[int]]:
    """The bits of 2**(j / size), less j as `_tabled_exp` will add it; and of each one's relative error."""
    kind, form = np.dtype(f"f{size(element)}"), FORMATS[element]
    count = 128 // kind.itemsize
    exact = [Fraction(Context(40).power(2, Decimal(j) / count)) for j in range(count)]
    powers = np.array([float(value) for value in exact], kind)
    errors = np.array([float(value / Fraction(float(near)) - 1) for value, near in zip(exact, powers)], kind)
    bits, error_bits = (array.view(f"i{kind.itemsize}").tolist() for array in (powers, errors))
    return [entry - (j << form.fraction) // count for j, entry in enumerate(bits)], error_bits


def _tabled_exp(f: Function, x: Value, factor: int, shift: int, degree: int) -> tuple[Value, Value]:
    """2**shift e**(factor x) = s (1 + p). Gives s, from a table, and p, which is small.

    A table costs no multiplications, and halves those of the polynomial.
    """
    powers, errors = _powers_of_two(x.element)
    count = len(powers)
    r, n = _reduce(f, x, LN2 / factor / count, 2, shift * count)
    exponent = f.op("shl", n, FORMATS[x.element].fraction - count.bit_length() + 1)
    scale = f.cast("bitcast", f.op("add", _lookup(f, powers, n), exponent), x.type)
    _, *series = (c * factor ** (k + 1) for k, c in enumerate(_economised(f"exp, {x.element}", degree)))
    # The first term is added last and exactly, since near 0 it is nearly all of the result.
    error = f.cast("bitcast", _lookup(f, errors, n), x.type)
    return scale, f.fma(r, factor, f.fma(f.op("fmul", r, r), _horner(f, r, series), error))


def _expm1(f: Function, x: Value, factor: int) -> Value:
    if f.avx512:
        scale, p = _tabled_exp(f, x, factor, 0, 2 if x.element == "float" else 6)
        return f.fma(scale, p, f.op("fsub", scale, 1))
    r, q, n = _exp_parts(f, x, factor)
    scale = _power_of_two(f, n, x.type)
    return f.fma(f.op("fmul", r, q), scale, f.op("fsub", scale, 1))


def _registers(f: Function, x: Value) -> list[Value]:
    lanes = 64 // size(x.element)
    return [f.shuffle(x, x, range(at, at + lanes)) for at in range(0, x.lanes, lanes)]


def _sigmoid(f: Function, x: Value) -> Value:
    # Top and bottom are both scaled down, so that e**-x fits for as long as the result does.
    form, shift = FORMATS[x.element], -64
    x = _clamp(f, x, form.lowest, form.flat)
    if f.avx512:
        scale, p = _tabled_exp(f, x, -1, shift, 2 if x.element == "float" else 5)
        return f.op("fdiv", 2.0**shift, f.op("fadd", f.fma(scale, p, scale), 2.0**shift))
    r, q, n = _exp_parts(f, x, -1, shift)
    return f.op("fdiv", 2.0**shift, f.fma(f.fma(r, q, 1), _power_of_two(f, n, x.type), 2.0**shift))


def _tanh(f: Function, x: Value) -> Value:
    limit = FORMATS[x.element].flat / 2
    top = _expm1(f, _clamp(f, x, -limit, limit), 2)
    return f.op("fdiv", top, f.op("fadd", top, 2))


def _erf(f: Function, x: Value) -> Value:
    limit, lead, top, bottom = erf_fit(size(x.element))
    x = _clamp(f, x, -limit, limit)
    t = f.op("fmul", x, x)
    ratio = f.op("fdiv", _horner(f, t, top[::-1]), _horner(f, t, bottom[::-1]))
    return _tanh(f, f.fma(x, f.fma(t, ratio, lead), x))


def _elu(f: Function, x: Value) -> Value:
    return f.select(f.test("ogt", x, 0), x, _expm1(f, _clamp(f, x, -FORMATS[x.element].flat, 0), 1))


def _log1p(f: Function, x: Value, plus: Operand) -> Value:
    """log(1 + x) + plus, for x from -0.3 to 1."""
    twice = f.op("fdiv", x, f.fma(x, 0.5, 1))
    series = _economised("log", FORMATS[x.element].degrees[1])
    return f.fma(
        twice,
        _polynomial(f, f.op("fmul", twice, twice), [1, *(c / 4**k for k, c in enumerate(series) if k)]),
        plus,
    )


def _softplus(f: Function, x: Value) -> Value:
    return _log1p(f, _exp(f, f.op("fmul", f.intrinsic("fabs", x), -1)), _at_least(f, x, 0))


def _log(f: Function, x: Value) -> Value:
    form = FORMATS[x.element]
    tiny = f.test("olt", x, 2.0 ** (1 - form.bias))
    bits = f.cast("bitcast", f.select(tiny, f.op("fmul", x, 2.0**64), x), x.like(form.integer))
    # x = 2**k m, with m from sqrt(1/2) to sqrt(2).
    start = ((form.bias - 1) << form.fraction) + int((math.sqrt(2) - 1) * 2**form.fraction)
    whole = f.op("ashr", f.op("sub", bits, start), form.fraction)
    m = f.cast("bitcast", f.op("sub", bits, f.op("shl", whole, form.fraction)), x.type)
    k = f.cast("sitofp", f.cast("trunc", whole, x.like("i32")), x.type)
    k = f.select(tiny, f.op("fsub", k, 64), k)
    high, low = _pieces(LN2, 12, 2)
    result = f.fma(k, high, _log1p(f, f.op("fsub", m, 1), f.op("fmul", k, low)))
    result = f.select(f.test("olt", x, math.inf), result, x)
    return f.select(
        f.test("ole", x, 0), f.select(f.test("oeq", x, 0), constant(x.type, -math.inf), math.nan), result
    )


def _near_zero(name: str, f: Function, r: Value) -> Value:
    z, degrees = f.op("fmul", r, r), FORMATS[r.element].degrees
    if name == "cos":
        return f.fma(z, _polynomial(f, z, _economised("cos", degrees[3])), 1)
    return f.fma(f.op("fmul", r, z), _polynomial(f, z, _economised("sin", degrees[2])), r)


def _wave(name: str, f: Function, x: Value) -> Value:
    if x.lanes:
        return _reduced_wave(name, f, x)
    # One value at a time is a chain of waits, which a branch shortens; the bits are the same.
    large = f.test("ogt", f.intrinsic("fabs", x), 0.78)
    return f.unless(large, _near_zero(name, f, x), lambda: _reduced_wave(name, f, x))


def _reduced_wave(name: str, f: Function, x: Value) -> Value:
    form = FORMATS[x.element]
    r, quarter = _reduce(f, x, PI / 2, 4, int(name == "cos"))
    sine, cosine = _near_zero("sin", f, r), _near_zero("cos", f, r)
    chosen = f.select(f.test("ne", f.op("and", quarter, 1), 0), cosine, sine)
    sign = f.op("shl", f.op("and", quarter, 2), int(form.integer[1:]) - 2)
    result = f.cast("bitcast", f.op("xor", f.cast("bitcast", chosen, sign.type), sign), x.type)
    # Far from 0 the pieces of pi run out, and the C library takes over.
    far = f.test("ogt", f.intrinsic("fabs", x), 4096 if x.element == "float" else 2**20)
    return f.unless(f.any(far), result, lambda: f.select(far, _library(name, f, x), result), rare=True)


def _library(name: str, f: Function, *args: Value) -> Value:
    """The C library's function, lane by lane, out of line."""
    kind = args[0].type
    helper, inner = f"{name}.{suffix(kind)}", Function("", f.vector_bytes, f.registers, f.avx512)
    result = inner.intrinsic(name, *inner.takes(*[kind] * len(args)))
    head = f"define internal {kind} @{helper}({', '.join(map(str, inner.parameters))}) noinline nounwind"
    f.shared |= {
        *inner.shared,
        f'{head} "min-legal-vector-width"="512" {{\n{inner.lines[0]}\nret {result}\n}}',
    }
    return f.emit(kind, f"call {kind} @{helper}({', '.join(map(str, args))})")


def _compare(relation: str, f: Function, x: Value) -> Value:
    return f.select(f.test(relation, x, 0), constant(x.type, 1), 0)


def _extreme(relation: str, f: Function, a: Value, b: Value) -> Value:
    return f.select(f.test("uno", a, a), a, f.select(f.test(relation, a, b), a, b))


_INSTRUCTIONS: dict[str, Callable[..., Value]] = {
    "": lambda _, x: x,
    "step": partial(_compare, "oge"),
    "positive": partial(_compare, "ogt"),
    "zero": partial(_compare, "oeq"),
    "relu": lambda f, x: _at_least(f, x, 0),
    "abs": lambda f, x: f.intrinsic("fabs", x),
    "floor": lambda f, x: f.intrinsic("floor", x),
    "min": partial(_extreme, "olt"),
    "max": partial(_extreme, "ogt"),
    "mul": lambda f, a, b: f.op("fmul", a, b),
    "square": lambda f, x: f.op("fmul", x, x),
    "div": lambda f, a, b: f.select(f.test("oeq", b, 0), math.nan, f.op("fdiv", a, b)),
    "pow": partial(_library, "pow"),
    "exp": _exp,
    "log": _log,
    "sqrt": lambda f, x: f.intrinsic("sqrt", x),
    "sigmoid": _sigmoid,
    "tanh": _tanh,
    "softplus": _softplus,
    "elu": _elu,
    "erf": _erf,
    "sin": partial(_wave, "sin"),
    "cos": partial(_wave, "cos"),
}
SPELLINGS = Spellings("LLVM", _INSTRUCTIONS)
"""`argmax` has none, since the schedule writes it with other operations."""


def draw(f: Function, op: str, element: str, stream: Value, seed: Value, rows: Value, tick: Value) -> Value:
    """The same draws as `module_operations.py` makes, in float64 whatever the network's type."""

    def mix(z: Value) -> Value:
        z = f.op("add", z, 0x9E3779B97F4A7C15)
        z = f.op("mul", f.op("xor", z, f.op("lshr", z, 30)), 0xBF58476D1CE4E5B9)
        z = f.op("mul", f.op("xor", z, f.op("lshr", z, 27)), 0x94D049BB133111EB)
        return f.op("xor", z, f.op("lshr", z, 31))

    def uniform(bits: Value) -> Value:
        from_one = f.cast("bitcast", f.op("or", f.op("lshr", bits, 12), 1023 << 52), bits.like("double"))
        return f.op("fadd", f.op("fsub", from_one, 1), 2.0**-53)

    key = mix(f.op("xor", mix(seed), stream))
    key = key if key.lanes else f.splat(key, rows.lanes)
    bits = mix(f.op("add", mix(f.op("add", key, rows)), f.splat(tick, rows.lanes)))
    u = uniform(bits)
    if op == "logistic":
        result = _log(f, f.op("fdiv", u, f.op("fsub", 1, u)))
    else:
        radius = f.intrinsic("sqrt", f.op("fmul", _log(f, u), -2))
        result = f.op("fmul", radius, _wave("cos", f, f.op("fmul", uniform(mix(bits)), 2 * math.pi)))
    return f.cast("fptrunc", result, rows.like(element))
