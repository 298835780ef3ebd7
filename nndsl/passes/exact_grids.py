"""Values on a grid, computed with float operations that do not round.

A value on a grid is a whole number once it is multiplied by its `scale`, and floats compute whole numbers
exactly up to 2**24 or 2**53. The node that holds that whole number is the value's *twin*. A value that
outgrows one float is left to `long_arithmetic.py`, and its *form* is a `LongSum` of several nodes.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

import numpy as np

from nndsl.ir.graph import Graph, Node
from nndsl.ir.linear_forms import Terms, open_sums
from nndsl.ir.numbers import Number, integers, ratio
from nndsl.ir.ops import JUMPS, OPS
from nndsl.ir.types import Type
from nndsl.passes.long_arithmetic import LongArithmetic, LongSum


class ExactGrids:
    def __init__(
        self,
        graph: Graph,
        types: Sequence[Type],
        dtype: str,
        plain: dict[int, int],
        add: Callable[[Node], int],
    ) -> None:
        self.graph, self.types, self.plain, self._add = graph, types, plain, add
        self.bits = np.finfo(dtype).nmant + 1
        self.limit = 1 << self.bits
        self.longest = np.finfo(dtype).maxexp * 3 // 4
        """The most bits for long arithmetic, whose results must also be written as one float."""
        self.long = LongArithmetic(self.bits, self.add)
        self.unrounded: set[int] = set()
        """The nodes whose plain translation is exact already."""
        self.twins: dict[int, int] = {}
        """For others, a node that holds the value times its scale."""
        self.forms: dict[int, LongSum] = {}
        """For those that one float cannot hold, unless they are sums."""
        self.made: set[int] = set()
        """The nodes of the program that were added here, none of which rounds."""
        self._scaled: dict[tuple[int, int], int] = {}

    def add(self, node: Node) -> int:
        self.made.add(index := self._add(node))
        return index

    def scale(self, index: int) -> int:
        return self.types[index].scale

    def size(self, index: int) -> int:
        """The largest magnitude of the scaled value."""
        return int(self.types[index].magnitude * self.scale(index))

    def known(self, index: int) -> bool:
        return index in self.unrounded or index in self.twins

    def scaled(self, index: int, scale: int) -> int:
        """The value times `scale`, which is a multiple of its own."""
        if index in self.twins:
            node, factor = self.twins[index], scale // self.scale(index)
        else:
            node, factor = self.plain[index], scale
        # A 0 can go with any scale, even one that would overflow as a factor.
        if factor == 1 or not self.types[index].magnitude:
            return node
        if (node, factor) not in self._scaled:
            self._scaled[node, factor] = self.add(Node("sum", (node,), (factor,)))
        return self._scaled[node, factor]

    def note(self, index: int, node: Node) -> None:
        """Finds an exact form for a node that has just been translated, if it lies on a grid and fits."""
        if self.types[index].grid is None:
            return
        scale = self.scale(index)
        if node.op in JUMPS or (node.op == "input" and scale == 1):
            self.unrounded.add(index)
        elif node.op == "input":
            nearest = self.add(Node("sum", (self.plain[index],), (scale,), Fraction(1, 2)))
            self.twins[index] = self.add(Node("floor", (nearest,)))
        elif node.op == "const":
            if self.size(index) <= self.limit and _dyadic(scale):
                self.unrounded.add(index)
            elif self.size(index) <= self.limit:
                self.twins[index] = self.add(Node("const", value=int(node.value * scale)))
        elif self.graph.nodes[index].op == "delay":
            # On the first tick it is a copy of its `init`, whose grid may be coarser.
            if self.known(node.args[0]) and max(self.size(index), scale) <= self.limit:
                self._twin(index, self.scaled(node.args[0], scale), scale)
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
            if OPS[node.op].piecewise_linear:
                common = math.lcm(*scales)
                scales = [common] * len(scales)
                reach = max(self.types[arg].magnitude for arg in node.args) * common
            else:
                common = math.prod(scales) ** (1 + (node.op == "square"))
                reach = self.types[index].magnitude * common
            if reach <= self.limit and _dyadic(common) and self.unrounded.issuperset(node.args):
                self.unrounded.add(index)
            elif reach <= self.limit:
                self._twin(index, self.add(Node(node.op, tuple(map(self.scaled, node.args, scales)))), common)

    def note_long(self, index: int, node: Node) -> None:
        """Finds a form for an operation on a grid that does not fit one float."""
        # On the first tick a delay is translated as a sum, but it cannot be opened as one.
        if self.known(index) or self.graph.nodes[index].op in ("sum", "const"):
            return
        forms = [form for arg in node.args if (form := self.form({arg: 1})) is not None]
        sizes = [self.types[arg].magnitude for arg in node.args]
        if len(forms) < len(node.args) or not all(map(self.affordable, (f.scale for f in forms), sizes)):
            return
        if node.op == "sum":
            self.forms[index] = forms[0]
        elif node.op in ("mul", "square"):
            self.forms[index] = self.long.product(forms[0], sizes[0], forms[-1], sizes[-1])
        elif node.op == "relu":
            self.forms[index] = self.long.relu(forms[0], sizes[0])
        elif node.op == "abs":
            self.forms[index] = self.long.relu(forms[0], sizes[0]).times(2).plus(forms[0].times(-1))
        else:
            sign, size = 1 if node.op == "max" else -1, max(sizes)
            best = forms[0]
            for form in forms[1:]:
                gain = self.long.relu(form.plus(best.times(-1)).times(sign), 2 * size)
                best = self.long.joined(*self.long.normal(best.plus(gain.times(sign)), size))
            self.forms[index] = best

    def affordable(self, scale: int, size: Number) -> bool:
        return (math.ceil(size) * scale).bit_length() <= self.longest

    def form(self, top: Terms, bias: Number = 0) -> LongSum | None:
        """A weighted sum of nodes, if all that it adds up is exact."""
        terms, offset = self._opened(top)
        form = LongSum({}, offset + bias)
        for arg, weight in terms.items():
            if self.known(arg):
                node = self.long.sized(self.scaled(arg, self.scale(arg)), self.size(arg) or 1)
                part = weight if self.types[arg].whole else Fraction(weight) / self.scale(arg)
                form.terms[node] = form.terms.get(node, 0) + part
            elif arg in self.forms:
                form = form.plus(self.forms[arg].times(weight))
            else:
                return None
        return form

    def _opened(self, top: Terms) -> tuple[Terms, Number]:
        terms, bias = open_sums(self.graph, top)
        # The row of a matrix gets its zeros back, so that its layer stays one product.
        row = self.graph.nodes[max(top)] if len(top) == 1 else None
        if row and len(row.args) == 1:
            row = self.graph.nodes[row.args[0]]
        if row and row.op == "sum" and terms.keys() < set(row.args) and all(map(self.known, row.args)):
            terms = {arg: terms.get(arg, 0) for arg in row.args}
        return terms, bias

    def rounded(self, index: int, long: bool) -> int | None:
        """A node that holds the float nearest to the value, or next to it, if the plain one may not."""
        if index in self.twins and self.graph.nodes[index].op not in ("input", "const", "delay"):
            scale = self.scale(index)
            if scale > self.limit:
                return self._add(Node("sum", (self.twins[index],), (ratio(1, scale),)))
            return self._add(Node("div", (self.twins[index], self._add(Node("const", value=scale)))))
        if long and self.types[index].grid is not None and not self.known(index):
            form, size = self.form({index: 1}), self.types[index].magnitude
            if form and form.terms and self.affordable(form.scale, size):
                return self.long.as_float(*self.long.normal(form, size))
        return None

    def _twin(self, index: int, node: int, common: int) -> None:
        factor = common // self.scale(index)
        if factor > self.limit:
            return
        self.twins[index] = (
            node if factor == 1 else self.add(Node("div", (node, self.add(Node("const", value=factor)))))
        )
        if self.types[index].whole:
            self.plain[index] = self.twins.pop(index)
            self.unrounded.add(index)

    def compare(self, op: str, top: Terms, bias: Number) -> int | None:
        """Whether `top + bias` is at least, above or at zero. None if it is not known exactly."""
        (index, *others), bias_first = top, False
        if not others and top[index] == 1 and not bias:
            bias_first = self.graph.nodes[index].bias_first
            if self.known(index):
                return self.add(Node(op, (self.twins.get(index, self.plain[index]),)))
        if any(self.types[arg].grid is None for arg in top) or (form := self.form(top, bias)) is None:
            return None
        (*weights, offset), _ = integers([*form.terms.values(), form.bias])
        unit = math.gcd(*weights) or abs(offset) or 1
        if op == "zero" and offset % unit:
            return self.add(Node("const", value=0))
        # Between whole numbers, `> 0` is `>= 1`, and a bias can be rounded down.
        weights, offset = [weight // unit for weight in weights], (offset - (op == "positive")) // unit
        nodes = tuple(form.terms)
        if abs(offset) + sum(abs(w) * self.long.sizes[n] for n, w in zip(nodes, weights)) <= self.limit:
            total = self.add(Node("sum" if nodes else "const", nodes, tuple(weights), offset, bias_first))
            return self.add(Node("zero" if op == "zero" else "step", (total,)))
        whole = LongSum(dict(zip(nodes, weights)), offset)
        at_least = self.long.at_least_zero(whole)
        if op != "zero":
            return at_least
        return self.add(Node("mul", (at_least, self.long.at_least_zero(whole.times(-1)))))

    def leaders(self, args: Sequence[int], sign: int, long: bool) -> list[int] | None:
        """Exact nodes whose largest stand where those of `sign * args` do."""
        if any(self.types[arg].grid is None for arg in args):
            return None
        common, size = math.lcm(*map(self.scale, args)), max(self.types[arg].magnitude for arg in args)
        if self.unrounded.issuperset(args):
            nodes = [self.plain[arg] for arg in args]
        elif all(map(self.known, args)) and size * common <= self.limit:
            nodes = [self.scaled(arg, common) for arg in args]
        else:
            forms = [form for arg in args if long and (form := self.form({arg: sign})) is not None]
            return self.long.leaders(forms, size) if len(forms) == len(args) else None
        return nodes if sign == 1 else [self.add(Node("sum", (node,), (-1,))) for node in nodes]

    def _whole(self, terms: Terms, bias: Number) -> tuple[list[int], int, int]:
        """Whole weights for the scaled terms, a whole bias, and what the sum was multiplied by."""
        weights = [w if self.types[arg].whole else Fraction(w) / self.scale(arg) for arg, w in terms.items()]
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
