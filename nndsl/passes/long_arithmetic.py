"""Whole numbers too large for one float, as digits that are added with carries, as on paper."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import NamedTuple

from nndsl.ir.graph import Node
from nndsl.ir.numbers import Number, integers, ratio


class LongSum(NamedTuple):
    """An exact value: a weighted sum of nodes that hold whole numbers, which floats could not add up."""

    terms: dict[int, Number]
    bias: Number = 0

    def times(self, factor: Number) -> LongSum:
        return LongSum({node: weight * factor for node, weight in self.terms.items()}, self.bias * factor)

    def plus(self, other: LongSum) -> LongSum:
        terms = dict(self.terms)
        for node, weight in other.terms.items():
            terms[node] = terms.get(node, 0) + weight
        return LongSum(terms, self.bias + other.bias)

    @property
    def scale(self) -> int:
        return integers([*self.terms.values(), self.bias])[1]


class LongArithmetic:
    """Adds nodes that do not round. Digits come lowest first; only the highest can be negative."""

    def __init__(self, bits: int, add: Callable[[Node], int]) -> None:
        self.bits, self.add = bits, add
        self.width = bits // 3
        """The bits in a digit that is kept. The product of two leaves room to add many."""
        self.sizes: dict[int, int] = {}
        """The largest magnitude of each node that a form may hold."""
        self._halves: dict[tuple[int, int], tuple[int, int]] = {}

    def sized(self, node: int, size: int) -> int:
        self.sizes[node] = size
        return node

    def count(self, size: Number) -> int:
        """How many digits a whole number of this magnitude takes."""
        return max(1, -(-math.ceil(size).bit_length() // self.width))

    def joined(self, digits: Sequence[int], scale: int) -> LongSum:
        return LongSum({node: ratio(1 << self.width * at, scale) for at, node in enumerate(digits)})

    def at_least_zero(self, form: LongSum) -> int:
        """The lower digits are never negative, so the highest has the sign of the whole."""
        total = sum(self.sizes[node] for node in form.terms)
        width = max(self.width, self.bits - 2 - (total + 3).bit_length())
        return self.sized(self.add(Node("step", (self._added(form.times(form.scale), width, 1)[-1],))), 1)

    def digits(self, form: LongSum, scale: int, size: Number) -> list[int]:
        """The digits of `form * scale`, which has whole weights and is no larger than `size`."""
        count = self.count(size)
        digits = self._added(form.times(scale), self.width, count)
        while len(digits) > count:
            digits[-2:] = [self._sum(digits[-2:], [1, 1 << self.width])]
        top = math.ceil(size) >> self.width * (count - 1)
        return [self.sized(node, 1 << self.width) for node in digits[:-1]] + [self.sized(digits[-1], top + 1)]

    def normal(self, form: LongSum, size: Number) -> tuple[list[int], int]:
        """The digits of a value no larger than `size`, and the scale that makes it whole."""
        return self.digits(form, form.scale, size * form.scale), form.scale

    def relu(self, form: LongSum, size: Number) -> LongSum:
        digits, scale = self.normal(form, size)
        above = self.add(Node("step", (digits[-1],)))
        kept = [self.sized(self.add(Node("mul", (digit, above))), self.sizes[digit]) for digit in digits]
        return self.joined(kept, scale)

    def product(self, a: LongSum, a_size: Number, b: LongSum, b_size: Number) -> LongSum:
        first, second = (self.joined(*self.normal(*pair)).terms for pair in ((a, a_size), (b, b_size)))
        return LongSum(
            {
                self.sized(self.add(Node("mul", (x, y))), self.sizes[x] * self.sizes[y]): u * v
                for x, u in first.items()
                for y, v in second.items()
            }
        )

    def as_float(self, digits: Sequence[int], scale: int) -> int:
        """From the highest digit down, so that a sum that cancels is still small and exact."""
        total = digits[-1]
        for digit in reversed(digits[:-1]):
            total = self._sum([total, digit], [1 << self.width, 1])
        return self.add(Node("div", (total, self.add(Node("const", value=scale))))) if scale > 1 else total

    def leaders(self, forms: Sequence[LongSum], size: Number) -> list[int]:
        """Nodes that are in the same order as the forms, as far as the largest of them go."""
        scale = math.lcm(*(form.scale for form in forms))
        columns = list(zip(*(self.digits(form, scale, size * scale) for form in forms)))
        keys = list(columns.pop())
        for column in reversed(columns):
            # Those that lead on the digits so far stay ahead, and the next digit decides among them.
            top = self.add(Node("max", tuple(keys)))
            ahead = [self.add(Node("step", (self._sum([key, top], [1, -1]),))) for key in keys]
            keys = [self._sum(pair, [1 << self.width, 1]) for pair in zip(ahead, column)]
        return keys

    def _added(self, form: LongSum, width: int, count: int) -> list[int]:
        """At least `count` digits of a form with whole weights."""
        room = 1 << self.bits - width - 2
        terms = self._split({node: int(weight) for node, weight in form.terms.items()}, room)
        longest = max(abs(int(number)).bit_length() for number in (*terms.values(), form.bias))
        parts = list(self._parts(terms, room))
        if len(parts) > 1:
            # The highest digit takes the carries of every part, so it has to start small.
            longest += sum(self.sizes[node] for node in terms).bit_length()
        count = max(count, -(-longest // width))
        digits: list[int] = []
        for part in parts:
            numbers = [*(terms[node] for node in part), 0 if digits else int(form.bias)]
            earlier, digits, carry = digits, [], list[int]()
            for at in range(count):
                *weights, bias = (
                    (abs(n) >> width * at) % (1 << width) * (1 if n > 0 else -1) for n in numbers
                )
                # The row stays a sum of its own, so that the rows of a layer are still one matrix.
                row = [self._sum(part, weights, bias)] if any(weights) else []
                column = [*row, *carry, *earlier[at : at + 1]]
                total = self._sum(column, [1] * len(column), 0 if row else bias)
                if at < count - 1:
                    total, high = self._cut(total, width)
                    carry = [high]
                digits.append(total)
        return digits

    def _parts(self, terms: dict[int, int], room: int) -> Iterator[list[int]]:
        """Runs of terms that are few enough to add up one digit at a time."""
        part: list[int] = []
        total = 0
        for node in terms:
            if part and total + self.sizes[node] > room:
                yield part
                part, total = [], 0
            part.append(node)
            total += self.sizes[node]
        yield part

    def _split(self, terms: dict[int, int], room: int) -> dict[int, int]:
        """The same sum, with every term that is too large to multiply by a digit cut in two."""
        shift, small = self.bits // 2 + 1, dict[int, int]()
        for node, weight in terms.items():
            if self.sizes[node] <= room:
                small[node] = small.get(node, 0) + weight
                continue
            if (node, shift) not in self._halves:
                self._halves[node, shift] = self._cut(node, shift)
            low, high = self._halves[node, shift]
            small[self.sized(low, 1 << shift)] = weight
            small[self.sized(high, (self.sizes[node] >> shift) + 1)] = weight << shift
        return small

    def _cut(self, node: int, width: int) -> tuple[int, int]:
        """The remainder and the quotient by 2**width."""
        high = self.add(Node("floor", (self._sum([node], [Fraction(1, 1 << width)]),)))
        return self._sum([node, high], [1, -(1 << width)]), high

    def _sum(self, args: Sequence[int], weights: Sequence[Number], bias: int = 0) -> int:
        if len(args) == 1 and weights[0] == 1 and not bias:
            return args[0]
        return self.add(Node("sum" if args else "const", tuple(args), tuple(weights), bias))
