"""Thresholds that give the answer on paper, built from float operations that do not round.

A value on a grid is a whole number once it is multiplied by its `scale`, and floats compute whole numbers
exactly up to 2**24 or 2**53. A sum that outgrows that is split into digits, as in long addition.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from nndsl.ir.graph import Graph, Node
from nndsl.ir.numbers import Number, integers, ratio, to_float
from nndsl.ir.ops import COMPARISONS, OPS
from nndsl.ir.sums import Terms, open_sums

KINKED = ("relu", "abs", "min", "max")
# How many terms of inner sums a threshold on reals opens. Else a chain of sums would take quadratic time.
OPENED_TERMS = 256


class Exact:
    def __init__(self, graph: Graph, dtype: str, plain: dict[int, int], add: Callable[[Node], int]) -> None:
        self.graph, self.plain, self.add = graph, plain, add
        self.float = np.dtype(dtype).type
        self.bits = np.finfo(dtype).nmant + 1
        self.limit = 1 << self.bits
        self.unrounded: set[int] = set()
        """The nodes whose plain translation is exact already."""
        self.twins: dict[int, int] = {}
        """For others, a node that holds the value times its scale."""
        self.kinked = {arg for node in graph.nodes if node.op in KINKED for arg in node.args}

    def scale(self, index: int) -> int:
        return self.graph.types[index].scale

    def size(self, index: int) -> int:
        """The largest magnitude of the scaled value."""
        return int(self.graph.types[index].magnitude * self.scale(index))

    def known(self, index: int) -> bool:
        return index in self.unrounded or index in self.twins

    def scaled(self, index: int, scale: int) -> int:
        """The value times `scale`, which is a multiple of its own."""
        if index in self.twins:
            node, factor = self.twins[index], scale // self.scale(index)
        else:
            node, factor = self.plain[index], scale
        return node if factor == 1 else self.add(Node("sum", (node,), (factor,)))

    def note(self, index: int, node: Node) -> None:
        """Finds an exact form for a node that has just been translated, if it lies on a grid and fits."""
        if self.graph.types[index].grid is None:
            return
        scale = self.scale(index)
        if node.op in (*COMPARISONS, "input", "argmax"):
            self.unrounded.add(index)
        elif node.op == "const":
            if self.size(index) <= self.limit and _dyadic(scale):
                self.unrounded.add(index)
            elif self.size(index) <= self.limit:
                self.twins[index] = self.add(Node("const", value=int(node.value * scale)))
        elif node.op == "sum":
            terms = {arg: weight for arg, weight in zip(node.args, node.weights) if weight or self.known(arg)}
            if all(map(self.known, terms)):
                weights, bias, common = self._whole(terms, node.value)
                if self._reach(terms, weights, bias) <= self.limit:
                    if _dyadic(common) and self.unrounded.issuperset(terms):
                        self.unrounded.add(index)
                    else:
                        self._twin(index, self._sum(terms, weights, bias, node.bias_first), common)
        elif all(map(self.known, node.args)):
            scales = [self.scale(arg) for arg in node.args]
            if node.op in KINKED:
                common = math.lcm(*scales)
                scales = [common] * len(scales)
                reach = max(self.graph.types[arg].magnitude for arg in node.args) * common
            else:
                common = math.prod(scales) ** (1 + (node.op == "square"))
                reach = self.graph.types[index].magnitude * common
            if reach <= self.limit and _dyadic(common) and self.unrounded.issuperset(node.args):
                self.unrounded.add(index)
            elif reach <= self.limit:
                self._twin(index, self.add(Node(node.op, tuple(map(self.scaled, node.args, scales)))), common)

    def _twin(self, index: int, node: int, common: int) -> None:
        factor = common // self.scale(index)
        if factor > self.limit:
            return
        self.twins[index] = (
            node if factor == 1 else self.add(Node("div", (node, self.add(Node("const", value=factor)))))
        )
        if self.graph.types[index].whole:
            self.plain[index] = self.twins.pop(index)
            self.unrounded.add(index)

    def compare(self, op: str, index: int) -> int:
        """`op` of the node: whether it is at least, above or at zero."""
        node = self.graph.nodes[index]
        if index in self.unrounded or (node.op != "sum" and index not in self.twins):
            return self.add(Node(op, (self.plain[index],)))
        if index in self.twins:
            return self.add(Node(op, (self.twins[index],)))
        if self.graph.types[index].grid is not None:
            exact = self._on_grid(op, {index: 1}, node.bias_first)
            if exact is not None:
                return exact
        return self._on_reals(op, index)

    def argmax(self, args: tuple[int, ...]) -> int:
        types = [self.graph.types[arg] for arg in args]
        if all(kind.grid is not None for kind in types) and not self.unrounded.issuperset(args):
            common = math.lcm(*map(self.scale, args))
            if all(map(self.known, args)) and max(kind.magnitude for kind in types) * common <= self.limit:
                return self.add(Node("argmax", tuple(self.scaled(arg, common) for arg in args)))
            # The winner is the first of those that are at least as large as the most others.
            duels = [[self._on_grid("step", {a: 1, b: -1} if a != b else {}) for b in args] for a in args]
            if not any(None in row for row in duels):
                wins = [Node("sum", tuple(n for n in row if n is not None), (1,) * len(row)) for row in duels]
                return self.add(Node("argmax", tuple(map(self.add, wins))))
        return self.add(Node("argmax", tuple(self.plain[arg] for arg in args)))

    def _on_grid(self, op: str, top: Terms, bias_first: bool = False) -> int | None:
        terms, offset = open_sums(self.graph, top)
        if not all(map(self.known, terms)):
            return None
        weights, bias, _ = self._whole(terms, offset)
        unit = math.gcd(*weights) or abs(bias) or 1
        if op == "zero" and bias % unit:
            return self.add(Node("const", value=0))
        # Between whole numbers, `> 0` is `>= 1`, and a bias can be rounded down.
        weights, bias = [weight // unit for weight in weights], (bias - (op == "positive")) // unit
        if self._reach(terms, weights, bias) <= self.limit:
            return self.add(
                Node("zero" if op == "zero" else "step", (self._sum(terms, weights, bias, bias_first),))
            )
        digit = self.bits - (sum(map(self.size, terms)) + 3).bit_length()
        if digit < 1:
            return None
        at_least = self._long_step(terms, weights, bias, digit)
        if op != "zero":
            return at_least
        at_most = self._long_step(terms, [-weight for weight in weights], -bias, digit)
        return self.add(Node("mul", (at_least, at_most)))

    def _long_step(self, terms: Terms, weights: list[int], bias: int, digit: int) -> int:
        """Adds one digit of every weight at a time and carries; the last carry has the sign of the whole."""
        args = tuple(self.scaled(arg, self.scale(arg)) for arg in terms)
        base = 1 << digit
        carry: tuple[int, ...] = ()
        for shift in range(0, max(abs(number) for number in (*weights, bias)).bit_length(), digit):
            *digits, rest = (
                ratio((abs(n) >> shift) % base * (1 if n > 0 else -1), base) for n in (*weights, bias)
            )
            total = self.add(
                Node("sum", (*args, *carry), (*digits, *(Fraction(1, base) for _ in carry)), rest)
            )
            carry = (self.add(Node("floor", (total,))),)
        return self.add(Node("step", carry))

    def _on_reals(self, op: str, index: int) -> int:
        """Whole weights, and the threshold rounded once and subtracted last."""
        node = self.graph.nodes[index]
        # `s >= max(s, t)` holds only if `s` is the very same float on both sides.
        alone = len(node.args) == 1
        terms, offset = open_sums(
            self.graph, {index: 1}, lambda n: n == index or alone or n not in self.kinked, OPENED_TERMS
        )
        terms = self._with_zeros(index, terms)
        tops, bottom = integers(list(terms.values()))
        unit = math.gcd(*tops)
        if not unit:
            return self.add(Node("const", value=OPS[op].meaning(offset)))
        if max(map(abs, tops)) // unit > self.limit:
            return self.add(Node(op, (self.plain[index],)))
        exact = Fraction(offset) * bottom / unit
        with np.errstate(over="ignore"):
            bias = self.float(to_float(exact))
        if exact.denominator != 1 and bias.is_integer():
            # Rounding must not put a whole-number sum on a tie that it is not on.
            below = exact < Fraction(float(bias))
            if op == "zero" or below == (op == "step"):
                bias = np.nextafter(bias, self.float(-math.inf if below else math.inf))
                if op == "zero" and bias.is_integer():
                    bias = self.float(math.inf)
        args, weights = tuple(self.plain[arg] for arg in terms), tuple(top // unit for top in tops)
        shown = float(str(bias))
        if len(args) > 1 and bias:
            args, weights = (self.add(Node("sum", args, weights)),), (1,)
        if weights == (1,) and not bias:
            return self.add(Node(op, args))
        return self.add(Node(op, (self.add(Node("sum", args, weights, shown)),)))

    def _with_zeros(self, index: int, terms: Terms) -> Terms:
        """The row of a matrix with its zero weights put back, so that its layer stays one product."""
        nodes, types = self.graph.nodes, self.graph.types
        row = nodes[index]
        if len(row.args) == 1:
            row = nodes[row.args[0]]
        finite = (nodes[arg].op == "input" or types[arg].magnitude < self.limit for arg in row.args)
        if row.op == "sum" and terms.keys() < set(row.args) and all(finite):
            return {arg: terms.get(arg, 0) for arg in row.args}
        return terms

    def _whole(self, terms: Terms, bias: Number) -> tuple[list[int], int, int]:
        """Whole weights for the scaled terms, a whole bias, and what the sum was multiplied by."""
        types = self.graph.types
        weights = [w if types[arg].whole else Fraction(w) / self.scale(arg) for arg, w in terms.items()]
        (*tops, offset), common = integers([*weights, bias])
        return tops, offset, common

    def _reach(self, terms: Terms, weights: Sequence[int], bias: int) -> int:
        return abs(bias) + sum(abs(weight) * (self.size(arg) or 1) for arg, weight in zip(terms, weights))

    def _sum(self, terms: Terms, weights: Sequence[int], bias: int, bias_first: bool) -> int:
        if not terms:
            return self.add(Node("const", value=bias))
        args = tuple(self.scaled(arg, self.scale(arg)) for arg in terms)
        return self.add(Node("sum", args, tuple(weights), bias, bias_first))


def _dyadic(scale: int) -> bool:
    return scale.bit_count() == 1 and scale <= 1 << 60
