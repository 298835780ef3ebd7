"""Numbers as they are on paper: whole, a fraction, or a float once exactness is lost."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from decimal import Decimal
from fractions import Fraction
from functools import cached_property, lru_cache
from operator import truediv
from typing import Any, TypeAlias, overload

import numpy as np
from numpy.typing import NDArray

from nndsl import limits

Number: TypeAlias = int | Fraction | float
Array: TypeAlias = NDArray[Any]

# Repeated squaring doubles a fraction's length at each step, so exactness has to end somewhere.
# This is far above what the longest literal needs.
EXACT_BITS = 12 * limits.DIGITS


class Rounded(float):
    """The float that a constant such as `sqrt(2)` is run as, with the operation that gives it on paper."""

    __slots__ = ("args", "ends", "op")
    op: str
    """A key of `ops.OPS`, or `add` or `pi`."""
    args: tuple[Number, ...]
    ends: tuple[Number, Number] | None
    """Set by `constant_folding.enclosure`, when it is first needed."""

    @classmethod
    def of(cls, value: float, op: str, *args: Number) -> Rounded:
        rounded = cls(value)
        rounded.op, rounded.args = op, args
        return rounded

    def __neg__(self) -> Rounded:
        return Rounded.of(-float(self), "mul", -1, self)

    def __reduce__(self) -> tuple[type[float], tuple[float]]:
        """Only a compiled network pickles its graph, to run it; a long chain would be too deep to pickle."""
        return float, (float(self),)


def tidy(value: Number) -> Number:
    """A whole fraction as an int, which is many times quicker to compute with."""
    return value.numerator if type(value) is Fraction and value.denominator == 1 else value


def ratio(top: int, bottom: int) -> Number:
    return top if bottom == 1 else tidy(Fraction(top, bottom))


@lru_cache(4096)
def decimal(text: str) -> Number:
    """The exact value of a decimal literal."""
    top, bottom = Decimal(text).as_integer_ratio()
    return top if bottom == 1 else Fraction(top, bottom)


def to_float(value: Number) -> float:
    try:
        # A fraction's own `__float__` takes three times as long.
        return truediv(*value.as_integer_ratio()) if type(value) is Fraction else float(value)
    except OverflowError:
        return math.inf if value > 0 else -math.inf


def too_long(value: Number) -> bool:
    if isinstance(value, float):
        return False
    return max(value.numerator.bit_length(), value.denominator.bit_length()) > EXACT_BITS


def gcd(*values: Number) -> Number:
    """The largest number of which all these are whole multiples."""
    tops, bottom = integers(values)
    return ratio(math.gcd(*tops), bottom)


def integers(values: Sequence[Number]) -> tuple[list[int], int]:
    """The values as numerators over their least common denominator."""
    if type(values) is not tuple and isinstance(values, (Literals, PackedNumbers)):
        return values.integers
    if {*map(type, values)} == {int}:
        return list(values), 1  # type: ignore[arg-type]
    return _over_one([value.as_integer_ratio() for value in values])


def floats(values: Sequence[Number]) -> Array:
    if isinstance(values, (Literals, PackedNumbers)):
        return values.floats
    return np.array([to_float(value) for value in values], np.float64)


def float_list(values: Sequence[Number]) -> list[float]:
    """As `floats`, for loops over a few values."""
    if isinstance(values, (PackedNumbers, Literals)):
        return values.floats.tolist()  # type: ignore[no-any-return]
    return list(map(to_float, values))


def sign_of(value: Number) -> int:
    """0 also for NaN, which stands for a weight that is still to be learnt."""
    if value > 0:
        return 1
    return -1 if value < 0 else 0


def has_zero(values: Sequence[Number]) -> bool:
    return not all(values.floats.tolist() if isinstance(values, PackedNumbers) else values)


def show(value: Number, digits: int = 6) -> str:
    """A number for a message or a trace."""
    if isinstance(value, int) and abs(value) < 10**30:
        return str(value)
    return f"{to_float(value) + 0.0:.{digits}g}"


def _over_one(pairs: list[tuple[int, int]]) -> tuple[list[int], int]:
    common = math.lcm(*{bottom for _, bottom in pairs})
    return [top * (common // bottom) for top, bottom in pairs], common


class Literals(Sequence[Number]):
    """A row of written numbers, held as arrays. Exact values are read from the text on demand."""

    def __init__(self, texts: Array, values: Array | None = None) -> None:
        self.texts = texts
        self.floats: Array = texts.astype(np.float64) if values is None else values

    @cached_property
    def integers(self) -> tuple[list[int], int]:
        return _over_one([Decimal(text.decode()).as_integer_ratio() for text in self.texts.tolist()])

    def __len__(self) -> int:
        return len(self.texts)

    def __iter__(self) -> Iterator[Number]:
        return (decimal(text.decode()) for text in self.texts.tolist())

    @overload
    def __getitem__(self, index: int) -> Number: ...
    @overload
    def __getitem__(self, index: slice) -> Literals: ...
    def __getitem__(self, index: int | slice) -> Number | Literals:
        if isinstance(index, slice):
            return Literals(self.texts[index], self.floats[index])
        return decimal(self.texts[index].decode())


class PackedNumbers(Sequence[Number]):
    """Decimals that are kept as floats. Exact values are made on demand, and it equals the tuple of those."""

    __slots__ = ("_integers", "floats")
    floats: Array
    _integers: tuple[list[int], int]

    @abstractmethod
    def written(self) -> list[str]:
        """Each number as a literal."""

    @property
    def integers(self) -> tuple[list[int], int]:
        if not hasattr(self, "_integers"):
            self._integers = _over_one([Decimal(text).as_integer_ratio() for text in self.written()])
        return self._integers

    def __len__(self) -> int:
        return len(self.floats)

    def __iter__(self) -> Iterator[Number]:
        return map(decimal, self.written())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PackedNumbers | tuple) and tuple(self) == tuple(other)

    def __hash__(self) -> int:
        return hash(tuple(self))

    def __repr__(self) -> str:
        return f"{type(self).__name__}([{', '.join(self.written())}])"


class Decimals(PackedNumbers):
    """Each finite float stands for the shortest decimal that rounds to it, as any literal of 15 digits is."""

    __slots__ = ()

    def __init__(self, values: Array | Sequence[float]) -> None:
        if isinstance(values, np.ndarray) and values.dtype in (np.float16, np.float32):
            # A narrower float has its own shortest decimal: 0.1, and not 0.10000000149011612.
            values = values.astype("S")
        self.floats = np.asarray(values, np.float64)

    def written(self) -> list[str]:
        return list(map(repr, self.floats.tolist()))

    @property
    def integers(self) -> tuple[list[int], int]:
        # Most weights are whole billionths. No two decimals of 15 digits round to the same float.
        values = self.floats.tolist()
        tops = [round(value * 1e9) for value in values if -1e6 < value < 1e6]
        if [top / 1e9 for top in tops] != values:
            return super().integers
        common = math.gcd(10**9, *tops)
        return [top // common for top in tops], 10**9 // common

    @overload
    def __getitem__(self, index: int) -> Number: ...
    @overload
    def __getitem__(self, index: slice) -> Decimals: ...
    def __getitem__(self, index: int | slice) -> Number | Decimals:
        if isinstance(index, slice):
            return Decimals(self.floats[index])
        return decimal(repr(self.floats.item(index)))


class LongDecimals(PackedNumbers):
    """Literals that may have more digits than a float keeps, so their text is kept too."""

    __slots__ = ("_texts",)

    def __init__(self, texts: list[str]) -> None:
        self._texts = texts
        self.floats = np.array(_floats_of(texts))

    def written(self) -> list[str]:
        return self._texts

    @overload
    def __getitem__(self, index: int) -> Number: ...
    @overload
    def __getitem__(self, index: slice) -> LongDecimals: ...
    def __getitem__(self, index: int | slice) -> Number | LongDecimals:
        return LongDecimals(self._texts[index]) if isinstance(index, slice) else decimal(self._texts[index])


def _floats_of(texts: list[str]) -> list[float]:
    values = list(map(float, texts))
    # Adding 0 turns -0.0 into 0.0.
    return values if all(values) else [value + 0.0 for value in values]


def decimals(texts: list[str]) -> Sequence[Number]:
    """The exact values of literals within a float's normal range, in the form that is cheapest to make."""
    joined = "".join(texts)
    if "." not in joined and "e" not in joined and "E" not in joined:
        return tuple(map(int, texts))
    if len(joined) > 15 and max(map(len, texts)) > 15:
        return LongDecimals(texts)
    return Decimals(_floats_of(texts))
