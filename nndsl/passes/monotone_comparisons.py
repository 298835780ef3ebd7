"""Restates comparisons through monotone functions, so that they are decided before a function saturates.

`sigmoid(s) >= 0.5` becomes `s >= 0`, and `argmax(softmax(v))` becomes `argmax(v)`. The graph keeps what the
user wrote; the interpreter and the lowering both ask here what to decide in its place.
"""

from __future__ import annotations

from fractions import Fraction
from typing import NamedTuple

from nndsl.ir.graph import Graph, Node
from nndsl.ir.linear_forms import Terms, open_sums
from nndsl.ir.numbers import Number, Rounded, tidy, too_long
from nndsl.ir.ops import COMPARISONS, OPS

# A longer sum is a neuron's weighted sum, which has no function to look through.
SHORT_SUM = 16
INVERSES = {name: op.inverse for name, op in OPS.items() if op.inverse}


class Comparison(NamedTuple):
    """`op(terms + bias)`, where `op` is one of `COMPARISONS`. With no terms it is a constant."""

    op: str
    terms: Terms
    bias: Number = 0


class Contest(NamedTuple):
    """The position of the first largest of `sign * nodes`."""

    nodes: tuple[int, ...]
    sign: int = 1
    entrant: int | None = None
    """If given, the result is instead a bit: whether the node at this position is among the largest."""
    negated: bool = False
    constants: tuple[tuple[int, Number], ...] = ()
    """Positions whose nodes are constants, each with the number that competes in its place."""


def restated(graph: Graph, index: int) -> Comparison | Contest | None:
    """What to decide in place of a node, or None if it is best computed as it stands."""
    node = graph.nodes[index]
    if node.op == "argmax":
        peeled = _innermost(graph, Contest(node.args))
        return peeled if peeled != Contest(node.args) else None
    if node.op not in COMPARISONS:
        return None
    compared = graph.nodes[node.args[0]]
    if len(compared.args) > SHORT_SUM:
        return None
    if graph.types[node.args[0]].grid is not None:
        # Values on a grid are compared exactly anyway, but `s >= max(s)` is cheaper as a contest.
        if not any(graph.nodes[arg].op in ("min", "max") for arg in compared.args):
            return None
    elif compared.op == "sum" and all(graph.nodes[arg].op == "input" for arg in compared.args):
        return None
    found, rounded = None, False
    current = Comparison(node.op, {node.args[0]: 1})
    if against_constant := _against_same_function(graph, node.op, compared):
        found = current = against_constant
        rounded = isinstance(current.bias, float)
    while True:
        # As opening makes every number a fraction, floats among them have to be noticed first.
        rounded = rounded or _has_float(graph, current.terms)
        terms, bias = _open_short_sums(graph, current.terms)
        opened = Comparison(current.op, terms, tidy(bias + Fraction(current.bias)))
        if contest := _as_contest(graph, current) or _as_contest(graph, opened):
            return contest
        inner = _through_function(graph, opened, rounded) or _through_quotients(graph, opened)
        if inner is None:
            return found and opened
        found = current = inner
        rounded = rounded or isinstance(inner.bias, float)


def _open_short_sums(graph: Graph, terms: Terms) -> tuple[Terms, Number]:
    return open_sums(graph, terms, lambda at: len(graph.nodes[at].args) <= SHORT_SUM)


def _against_same_function(graph: Graph, op: str, difference: Node) -> Comparison | None:
    """`sigmoid(s) >= sigmoid(45)`, whose right side has been folded to a float, but remembers its formula."""
    if difference.op != "sum" or tuple(difference.weights) not in ((1,), (-1,)):
        return None
    function, sign, level = graph.nodes[difference.args[0]], difference.weights[0], difference.value
    if sign == 1:
        negated = isinstance(level, Rounded) and level.op == "mul" and level.args[0] == -1
        level = level.args[1] if isinstance(level, Rounded) and negated else 0
    if function.op in INVERSES and isinstance(level, Rounded) and level.op == function.op:
        return Comparison(op, {function.args[0]: sign}, -sign * level.args[0])
    return None


def _has_float(graph: Graph, terms: Terms) -> bool:
    """Whether these sums hold a constant that was rounded, such as `sigmoid(2)`."""
    waiting, seen = list(terms), set(terms)
    while waiting:
        node = graph.nodes[waiting.pop()]
        if node.op in ("sum", "const") and len(node.args) <= SHORT_SUM:
            if any(isinstance(number, float) for number in (node.value, *node.weights)):
                return True
            waiting += set(node.args) - seen
            seen.update(node.args)
    return False


def _constant(op: str, sign: Number) -> Comparison:
    """The comparison of any number with this sign."""
    return Comparison("positive", {}, OPS[op].meaning(sign))


def _through_function(graph: Graph, comparison: Comparison, rounded: bool) -> Comparison | None:
    op, terms, bias = comparison
    if len(terms) == 2 and not bias:
        (a, weight), (b, other) = terms.items()
        if weight == -other and (inner := _arguments(graph, [graph.nodes[a], graph.nodes[b]])):
            (left, right), sign = inner
            return Comparison(op, {} if left == right else {left: sign * weight, right: sign * other})
    if len(terms) != 1:
        return None
    ((index, weight),) = terms.items()
    node, level, sign = graph.nodes[index], -Fraction(bias) / Fraction(weight), 1 if weight > 0 else -1
    if node.op in INVERSES:
        row = OPS[node.op]
        for end, side in ((row.range.low, -1), (row.range.high, 1)):
            # A constant that was rounded to the end of the range may lie just inside it.
            if level == end and (rounded or _reaches_infinity(graph, node.args[0], side)):
                return None
        if level < row.range.low or (level == row.range.low and row.above_range_low):
            return _constant(op, sign)
        if level >= row.range.high:
            return _constant(op, -sign)
        try:
            threshold = INVERSES[node.op](level)
        except (OverflowError, ValueError):
            return None
        # `sigmoid(x) >= sigmoid(2)` is a tie at 2 only if both sides are rounded in the same way.
        if rounded and threshold != 0:
            return None
        if too_long(threshold) or (isinstance(threshold, float) and not 1e-300 < abs(threshold) < 1e300):
            return None
        return Comparison(op, {node.args[0]: sign}, -sign * threshold)
    if node.op == "mul" and not level:
        for kept, factor in (node.args, node.args[::-1]):
            if _always_positive(graph, factor):
                return Comparison(op, {kept: sign})
    if node.op == "relu":
        return _through_kink(op, node.args[0], 1, 0, sign, level)
    if node.op in ("min", "max") and len(node.args) == 2:
        for free, fixed in (node.args, node.args[::-1]):
            if graph.nodes[fixed].op == "const":
                side = 1 if node.op == "max" else -1
                return _through_kink(op, free, side, Fraction(graph.nodes[fixed].value), sign, level)
    return None


def _reaches_infinity(graph: Graph, index: int, side: int) -> bool:
    """Whether a node can be infinite on paper, as `log(0)` is. A function of it then reaches its limit."""
    terms, _ = _open_short_sums(graph, {index: side})
    for term, weight in terms.items():
        op, args = graph.nodes[term][:2]
        pole = weight < 0 if op == "log" else op == "pow" and weight > 0 > graph.types[args[1]].low
        if pole and graph.types[args[0]].holds(0):
            return True
    return False


def _always_positive(graph: Graph, index: int) -> bool:
    """Whether a node is above 0 on paper, though it may round to 0, as `sigmoid(s)` and `1 + tanh(s)` do."""
    terms, bias = _open_short_sums(graph, {index: 1})
    if len(terms) != 1 or graph.nodes[min(terms)].op not in INVERSES or _has_float(graph, {index: 1}):
        return False
    return _through_function(graph, Comparison("positive", terms, bias), False) == _constant("positive", 1)


def _through_kink(op: str, free: int, side: int, corner: Number, sign: int, level: Fraction) -> Comparison:
    """`op(sign * (f - level))`, where `f` is `max(free, corner)` for side 1 and the `min` for side -1."""
    if side * (level - corner) > 0:
        return Comparison(op, {free: sign}, -sign * level)
    if level != corner:
        return _constant(op, sign * side)
    at_corner, beyond = OPS[op].meaning(0), OPS[op].meaning(sign * side)
    if at_corner == beyond:
        return _constant(op, 0)
    if beyond:
        return Comparison("positive", {free: side}, -side * level)
    return Comparison("step", {free: -side}, side * level)


def _through_quotients(graph: Graph, comparison: Comparison) -> Comparison | None:
    """Multiplies through by a divisor that all the terms share, if its sign is known."""
    quotients = [graph.nodes[index] for index in comparison.terms]
    if any(node.op != "div" for node in quotients) or len({node.args[1] for node in quotients}) != 1:
        return None
    divisor = quotients[0].args[1]
    if graph.types[divisor].low < 0 < graph.types[divisor].high:
        return None
    sign = 1 if graph.types[divisor].low >= 0 else -1
    terms: Terms = {divisor: sign * comparison.bias}
    for node, weight in zip(quotients, comparison.terms.values()):
        terms[node.args[0]] = terms.get(node.args[0], 0) + sign * weight
    return Comparison(comparison.op, terms)


def _as_contest(graph: Graph, comparison: Comparison) -> Comparison | Contest | None:
    """`s >= max(s)` is on a tie in every row, which says nothing about whether the winner is in doubt."""
    op, terms, bias = comparison
    if len(terms) == 1 and not bias:
        ((index, factor),) = terms.items()
        node = graph.nodes[index]
        if node.op == "sum" and len(node.args) == 2 and not node.value:
            terms = {arg: factor * weight for arg, weight in zip(node.args, node.weights)}
    if len(terms) != 2 or bias or sum(terms.values()) or not all(terms.values()):
        return None
    for entrant, extreme in (terms, reversed(terms)):
        node = graph.nodes[extreme]
        if node.op in ("min", "max"):
            # The scores may have been written out twice, as in `W @ x >= max(W @ x)`.
            numbers = [graph.value_numbers[arg] for arg in node.args]
            if graph.value_numbers[entrant] in numbers:
                break
    else:
        return None
    sign = 1 if node.op == "max" else -1
    wins, loses = OPS[op].meaning(0), OPS[op].meaning(-sign * terms[entrant])
    if wins == loses:
        return _constant(op, 0)
    position = numbers.index(graph.value_numbers[entrant])
    return _innermost(graph, Contest(node.args, sign, position, negated=not wins))


def _innermost(graph: Graph, contest: Contest) -> Contest:
    fixed = _constants(graph, contest.nodes)
    while len(set(contest.nodes)) > 1:
        if inner := _peeled(graph, contest.nodes):
            contest = contest._replace(nodes=inner[0], sign=contest.sign * inner[1])
            fixed = _constants(graph, contest.nodes)
            continue
        free = tuple(node for at, node in enumerate(contest.nodes) if at not in fixed)
        if not (free and fixed and (inner := _peeled(graph, free))):
            break
        before = {at: _before(graph.nodes[free[0]], value) for at, value in fixed.items()}
        if len(fixed := {at: value for at, value in before.items() if value is not None}) < len(before):
            break
        others = iter(inner[0])
        nodes = tuple(node if at in fixed else next(others) for at, node in enumerate(contest.nodes))
        contest = contest._replace(nodes=nodes, sign=contest.sign * inner[1], constants=tuple(fixed.items()))
    return contest


def _constants(graph: Graph, nodes: tuple[int, ...]) -> dict[int, Number]:
    return {at: graph.nodes[node].value for at, node in enumerate(nodes) if graph.nodes[node].op == "const"}


def _before(function: Node, value: Number) -> Number | None:
    """The argument from which a node like this one would give the value, if that is known exactly."""
    if isinstance(value, Rounded):
        return value.args[0] if value.op == function.op and function.op in INVERSES else None
    if isinstance(value, float):
        return None
    if function.op in INVERSES:
        low, high, _ = OPS[function.op].range
        inside = max(low, -100) < value < min(high, 100)
        argument = INVERSES[function.op](Fraction(value)) if inside else None
        return None if isinstance(argument, float) else argument
    if function.op == "sum" and len(function.args) == 1:
        return tidy((value - Fraction(function.value)) / Fraction(function.weights[0]))
    return None


def _arguments(graph: Graph, nodes: list[Node]) -> tuple[tuple[int, ...], int] | None:
    """If the nodes are one strictly monotone operation on one argument each: those, and its direction."""
    if nodes[0].op in INVERSES and all(node.op == nodes[0].op for node in nodes):
        return tuple(node.args[0] for node in nodes), 1
    # One constant over positive divisors, as in a sigmoid that is written `1 / (1 + e**-s)`.
    if any(node.op != "div" or graph.types[node.args[1]].low <= 0 for node in nodes):
        return None
    tops = [graph.nodes[node.args[0]] for node in nodes]
    if any(top.op != "const" or top.value != tops[0].value for top in tops) or not tops[0].value:
        return None
    return tuple(node.args[1] for node in nodes), -1 if tops[0].value > 0 else 1


def _peeled(graph: Graph, indices: tuple[int, ...]) -> tuple[tuple[int, ...], int] | None:
    """If the nodes are one strictly monotone function of others: those, and 1 if it rises or -1."""
    nodes = [graph.nodes[index] for index in indices]
    first = nodes[0]
    if any(node.op != first.op for node in nodes):
        return None
    if first.op == "div" and len({node.args[1] for node in nodes}) == 1:
        return (tuple(node.args[0] for node in nodes), 1) if graph.types[first.args[1]].low >= 0 else None
    if first.op != "sum" or len(first.args) > SHORT_SUM:
        return _arguments(graph, nodes)
    if len({(tuple(node.weights), node.value, node.args[1:]) for node in nodes}) == 1 and first.weights[0]:
        return tuple(node.args[0] for node in nodes), 1 if first.weights[0] > 0 else -1
    # `v - max(v)` in `softmax`, where the elements of `v` were written into the difference.
    top = graph.nodes[first.args[-1]]
    if top.op == "max" and len(top.args) == len(nodes):
        for index, score in zip(indices, top.args):
            if open_sums(graph, {index: 1, score: -1}) != ({first.args[-1]: -1}, 0):
                return None
        return top.args, 1
    return None
