"""A graph without time, chance or undefined values, in which equal expressions are one node.

Every question becomes one bit of such a graph: can it be 1? Variables are bits or reals, constants fold only
where the result is exact, and a type is kept only where it is exact, which is on a grid.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from nndsl.diagnostics import Source
from nndsl.ir.graph import Graph, Node, cone
from nndsl.ir.numbers import Number, tidy
from nndsl.ir.ops import OPS, apply
from nndsl.ir.sums import Terms, open_sums
from nndsl.ir.types import BIT, REAL, Type, constant, weighted_sum
from nndsl.verify.search import Point, Stuck, check_time

# Opening a sum lets terms cancel; opening long ones would make a chain of sums quadratic.
LONGEST_OPENED, MOST_OPENED, MOST_PRODUCTS = 64, 2_000, 20_000
EXACT_POINTS: dict[tuple[str, Number], Number] = {
    ("sigmoid", 0): Fraction(1, 2),
    ("tanh", 0): 0,
    ("exp", 0): 1,
    ("log", 1): 0,
    ("sin", 0): 0,
    ("cos", 0): 1,
}


class Formula:
    """Of `OPS` it has no `positive`, `abs`, `min` or `argmax`; `max` takes two, and `div` divides 1."""

    def __init__(self) -> None:
        self.graph = Graph(Source("<claim>", ""), [], [], [], [], [], {})
        self.nodes, self.types = self.graph.nodes, self.graph.types
        self._known: dict[Node, int] = {}
        self._rivals: dict[int, Sequence[int]] = {}
        """For a `max`, all that it is the greatest of."""
        self._winners: dict[int, list[int]] = {}
        """For an argmax, the bit that says it is 0, the bit that says it is 1, and so on."""
        self.false, self.true = self.const(0), self.const(1)

    def _add(self, node: Node, kind: Type) -> int:
        check_time()
        index = self._known.setdefault(node, len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append(node)
            self.types.append(kind)
        return index

    def cone(self, *roots: int) -> list[int]:
        return cone(self.nodes, roots, {})

    def variables(self, *roots: int) -> list[int]:
        return [index for index in self.cone(*roots) if self.nodes[index].op == "input"]

    def value(self, index: int) -> Number | None:
        return self.nodes[index].value if self.nodes[index].op == "const" else None

    def const(self, value: Number) -> int:
        if isinstance(value, float) and not math.isfinite(value):
            raise Stuck("it holds an infinite constant")
        value = tidy(Fraction(value)) if isinstance(value, float) else tidy(value)
        return self._add(Node("const", value=value), constant(value))

    def variable(self, kind: Type) -> int:
        """Any value of the type. One on a grid is made of bits."""
        low, high, grid = kind
        if low == high:
            return self.const(low)
        if grid is None or kind == BIT:
            return self._add(Node("input", value=len(self.nodes)), kind)
        most = int((high - low) // grid)
        steps = [1 << at for at in range(most.bit_length() - 1)]
        steps.append(most - sum(steps))
        return self.sum([(self.variable(BIT), grid * step) for step in reversed(steps)], low)

    def sum(self, pairs: Iterable[tuple[int, Number]], bias: Number = 0) -> int:
        top: Terms = {}
        for index, weight in pairs:
            weight = Fraction(weight) if isinstance(weight, float) else weight
            top[index] = top[index] + weight if index in top else weight
        terms, offset = open_sums(
            self.graph, top, lambda index: len(self.nodes[index].args) <= LONGEST_OPENED, MOST_OPENED
        )
        bias = tidy(offset + (Fraction(bias) if isinstance(bias, float) else bias))
        args = tuple(sorted(terms))
        weights = tuple(terms[arg] for arg in args)
        if not args or (weights == (1,) and not bias):
            return args[0] if args else self.const(bias)
        kinds = [self.types[arg] for arg in args]
        exact = all(kind.grid is not None for kind in kinds)
        kind = weighted_sum(weights, bias, kinds) if exact else REAL
        return self._add(Node("sum", args, weights, bias), REAL if kind.grid is None else kind)

    def minus(self, a: int, b: int) -> int:
        return self.sum([(a, 1), (b, -1)])

    def no(self, bit: int) -> int:
        return self.minus(self.true, bit)

    def every(self, bits: Iterable[int]) -> int:
        kept = set(bits) - {self.true}
        if len(kept) == 1:
            return kept.pop()
        return self._plain("step", self.sum([(bit, 1) for bit in kept], -len(kept)))

    def some(self, bits: Iterable[int]) -> int:
        return self.no(self.every(map(self.no, bits)))

    def at_least(self, a: int, b: int) -> int:
        return self.op("step", self.minus(a, b))

    def equal(self, a: int, b: int) -> int:
        return self.op("zero", self.minus(a, b))

    def _terms(self, index: int) -> tuple[Terms, Number]:
        return open_sums(self.graph, {index: 1}, budget=MOST_OPENED)

    def _plain(self, op: str, *args: int) -> int:
        values = [value for arg in args if (value := self.value(arg)) is not None]
        if len(values) == len(args):
            value = EXACT_POINTS.get((op, values[0]), apply(op, *values))
            if not isinstance(value, float):
                return self.const(value)
        kinds = [self.types[arg] for arg in args]
        kind = BIT if op in ("step", "zero") else REAL
        if all(each.grid is not None for each in kinds):
            found = OPS[op].bounds(*kinds)
            kind = kind if found.grid is None else found
        return self.const(kind.low) if kind.low == kind.high else self._add(Node(op, args), kind)

    def op(self, op: str, *args: int) -> int:
        """Any operation of `OPS`. Where it is undefined, its value means nothing."""
        x = args[0]
        match op:
            case "step":
                return self._step(x)
            case "zero":
                return self._zero(x)
            case "positive":
                return self.no(self._step(self.minus(self.false, x)))
            case "abs":
                return self.sum((self._plain("relu", side), 1) for side in (x, self.minus(self.false, x)))
            case "min":
                return self.minus(self.false, self._max([self.minus(self.false, arg) for arg in args]))
            case "max":
                return self._max(args)
            case "argmax":
                return self._argmax(args)
            case "mul" | "square":
                return self._product(x, args[-1])
            case "div":
                return self._product(x, self._plain("div", self.true, args[1]))
        return self._plain(op, *args)

    def _step(self, x: int) -> int:
        """A comparison with a `max` is taken apart, since each part has much tighter bounds."""
        node = self.nodes[x]
        terms = dict(zip(node.args, node.weights)) if node.op == "sum" else {x: 1}
        tops = [arg for arg in terms if arg in self._rivals]
        if len(tops) != 1:
            return self._plain("step", x)
        top, weight = tops[0], terms[tops[0]]
        parts = [self.sum([(x, 1), (top, -weight), (rival, weight)]) for rival in self._rivals[top]]
        return (self.some if weight > 0 else self.every)(self._plain("step", part) for part in parts)

    def _zero(self, x: int) -> int:
        node = self.nodes[x]
        if node.op == "sum" and node.weights[0] < 0:
            x = self.minus(self.false, x)
        return self._plain("zero", x)

    def _max(self, args: Sequence[int]) -> int:
        level = rivals = sorted(set(args))
        while len(level) > 1:
            level = [self._greater(*level[at : at + 2]) for at in range(0, len(level), 2)]
        if len(rivals) > 1 and self.nodes[level[0]].op == "max":
            self._rivals[level[0]] = rivals
        return level[0]

    def _greater(self, a: int, b: int | None = None) -> int:
        if b is None:
            return a
        if self.types[a].bit and self.types[b].bit:
            return self.some([a, b])
        for fixed, other in ((a, b), (b, a)):
            if self.value(fixed) is not None:
                return self.sum([(fixed, 1), (self._plain("relu", self.minus(other, fixed)), 1)])
        return self._plain("max", a, b)

    def _argmax(self, args: Sequence[int]) -> int:
        wins = [
            self.every(
                [self.no(self.at_least(rival, own)) for rival in args[:at]]
                + [self.at_least(own, rival) for rival in args[at + 1 :]]
            )
            for at, own in enumerate(args)
        ]
        index = self.sum((win, at) for at, win in enumerate(wins))
        self._winners[index] = wins
        return index

    def _product(self, a: int, b: int) -> int:
        """Sums of bits are multiplied out, so that a circuit can hold the result."""
        for fixed, other in ((a, b), (b, a)):
            if (factor := self.value(fixed)) is not None:
                return self.sum([(other, factor)])
        if self.types[a].grid is not None and self.types[b].grid is not None:
            left, right = ({**terms, self.true: bias} for terms, bias in map(self._terms, (a, b)))
            if len(left) * len(right) <= MOST_PRODUCTS and all(self.types[i].bit for i in left | right):
                return self.sum(
                    (self.every([i, j]), u * v) for i, u in left.items() for j, v in right.items() if u and v
                )
        return self._plain("square", a) if a == b else self._plain("mul", *sorted((a, b)))

    def defined(self, op: str, args: Sequence[int]) -> int:
        """The bit that says the operation gives a finite number."""
        if op in ("log", "sqrt"):
            return self.op("positive" if op == "log" else "step", args[0])
        if op == "div":
            return self.no(self.op("zero", args[1]))
        if op != "pow" or (power := self.value(args[1])) is None:
            return self.true
        if isinstance(power, int):
            return self.true if power >= 0 else self.no(self.op("zero", args[0]))
        return self.op("step" if power > 0 else "positive", args[0])

    def copy(self, graph: Graph, order: Iterable[int], given: Mapping[int, int]) -> dict[int, int]:
        """Where each of a graph's nodes is found here. `given` has the inputs, draws and states."""
        found = dict(given)
        for index in order:
            if index not in found:
                found[index] = self._copied(graph, graph.nodes[index], found)
        return found

    def _copied(self, graph: Graph, node: Node, found: Mapping[int, int]) -> int:
        args = [found[arg] for arg in node.args]
        if node.op in ("const", "param"):
            return self.const(node.value if node.op == "const" else graph.params[int(node.value)].value or 0)
        if node.op == "sum":
            return self.sum(zip(args, node.weights), node.value)
        if node.op == "zero" and self._winners:
            # "Class 0 does not win" is often plain long before it is known which class does.
            terms, bias = open_sums(graph, {node.args[0]: 1}, budget=LONGEST_OPENED)
            if len(terms) == 1:
                ((top, weight),) = terms.items()
                if graph.nodes[top].op == "argmax":
                    wins = enumerate(self._winners[found[top]])
                    return self.some(win for at, win in wins if at * weight + bias == 0)
        return args[0] if node.op == "delay" else self.op(node.op, *args)

    def at(self, point: Point, roots: Sequence[int]) -> tuple[Formula, list[int]]:
        """The roots with numbers in place of the variables. Those that are exact come out as constants."""
        fixed, order = Formula(), self.cone(*roots)
        given = {
            index: fixed.const(point.get(index, min(max(0, self.types[index].low), self.types[index].high)))
            for index in order
            if self.nodes[index].op == "input"
        }
        found = fixed.copy(self.graph, order, given)
        return fixed, [found[root] for root in roots]
