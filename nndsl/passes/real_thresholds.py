"""Thresholds on real values, for targets that cannot hand a doubtful row to the interpreter."""

from __future__ import annotations

import math
from collections.abc import Callable
from fractions import Fraction

import numpy as np

from nndsl.ir.graph import Node
from nndsl.ir.linear_forms import Terms, open_sums
from nndsl.ir.numbers import Number, decimal, integers, ratio, to_float
from nndsl.ir.ops import OPS
from nndsl.passes.exact_grids import ExactGrids
from nndsl.passes.monotone_comparisons import Comparison

# How many terms of inner sums a threshold opens. Else a chain of sums would take quadratic time.
OPENED_TERMS = 256
SMALL_WEIGHT_BITS = 10


class RealThresholds:
    def __init__(self, exact: ExactGrids, dtype: str, add: Callable[[Node], int]) -> None:
        self.exact, self.graph, self.plain, self.add = exact, exact.graph, exact.plain, add
        self.float = np.dtype(dtype).type

    def on_one_input(self, comparison: Comparison) -> int | None:
        """`x >= 0.29` needs no care: floats are in the same order as the shortest decimals for them."""
        nodes = self.graph.nodes
        if any(len(nodes[index].args) > 2 for index in comparison.terms):
            return None
        terms, bias = open_sums(self.graph, comparison.terms, lambda at: len(nodes[at].args) <= 2, 8)
        if len(terms) != 1:
            return None
        ((index, weight),) = terms.items()
        level = -Fraction(bias + comparison.bias) / Fraction(weight)
        if nodes[index].op != "input" or abs(level) >= self.exact.limit:
            return None
        if decimal(str(self.float(to_float(level)))) != level:
            return None
        sign, total = 1 if weight > 0 else -1, self.plain[index]
        if sign < 0 or level:
            first = any(nodes[top].bias_first for top in comparison.terms)
            total = self.add(Node("sum", (total,), (sign,), -sign * level, first))
        return self.add(Node(comparison.op, (total,)))

    def on_decimals(self, comparison: Comparison) -> int | None:
        """For a sum of inputs and of exact values: a `decimal_sum`, whose sign is that on paper."""
        exact, (terms, bias) = self.exact, self._opened(comparison)
        if not any(terms.values()) or not all(
            exact.known(arg) or arg in exact.forms or self.graph.nodes[arg].op == "input" for arg in terms
        ):
            return None
        parts: list[tuple[int, Number]] = []
        for arg, weight in terms.items():
            if exact.known(arg):
                scale = exact.scale(arg)
                parts.append((exact.scaled(arg, scale), weight if scale == 1 else Fraction(weight) / scale))
            elif arg in exact.forms:
                digits = exact.forms[arg].times(weight)
                parts, bias = [*parts, *digits.terms.items()], bias + digits.bias
            else:
                parts.append((self.plain[arg], weight))
        (*tops, offset), _ = integers([*(weight for _, weight in parts), bias])
        args = tuple(node for node, _ in parts)
        return self.add(Node(comparison.op, (self.add(Node("decimal_sum", args, tuple(tops), offset)),)))

    def with_whole_weights(self, comparison: Comparison) -> int | None:
        """Whole weights, and the threshold rounded once and subtracted last, so whole inputs are exact."""
        op, (terms, offset) = comparison.op, self._opened(comparison)
        tops, bottom = integers(list(terms.values()))
        unit = math.gcd(*tops)
        if not unit:
            return self.add(Node("const", value=OPS[op].meaning(offset)))
        largest = max(map(abs, tops)) // unit
        if largest > self.exact.limit:
            return None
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
        # A power of two changes no digit, and keeps large weights from making the sum overflow.
        shrink = 1 << largest.bit_length() if largest.bit_length() > SMALL_WEIGHT_BITS else 1
        args, weights = tuple(self.plain[arg] for arg in terms), tuple(ratio(t // unit, shrink) for t in tops)
        shown = float(str(bias / self.float(shrink)))
        if len(args) > 1 and bias:
            args, weights = (self.add(Node("sum", args, weights)),), (1,)
        if weights == (1,) and not bias:
            return self.add(Node(op, args))
        return self.add(Node(op, (self.add(Node("sum", args, weights, shown)),)))

    def _opened(self, comparison: Comparison) -> tuple[Terms, Number]:
        """The row of a matrix keeps its zero weights, so that its layer stays one product."""
        nodes, types = self.graph.nodes, self.graph.types
        terms, bias = open_sums(self.graph, comparison.terms, budget=OPENED_TERMS)
        row = nodes[max(comparison.terms)]
        if len(row.args) == 1:
            row = nodes[row.args[0]]
        finite = (nodes[arg].op == "input" or types[arg].magnitude < self.exact.limit for arg in row.args)
        if row.op == "sum" and terms.keys() < set(row.args) and all(finite):
            terms = {arg: terms.get(arg, 0) for arg in row.args}
        return terms, bias + Fraction(comparison.bias)
