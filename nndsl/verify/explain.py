"""Says what a threshold neuron on bits computes, as a named gate or a short formula."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from nndsl.diagnostics import Error
from nndsl.ir.builder import NetworkBuilder
from nndsl.ir.graph import Graph, Neuron
from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import Number, ratio
from nndsl.ir.ops import apply
from nndsl.logic.cube_cover import columns, prime_cover
from nndsl.logic.threshold_form import Levels, NotThreshold, levels, threshold_form
from nndsl.runtime.interpreter import Interpreter

MOST_TABULATED, MOST_LITERALS, MOST_LISTED, MOST_SUMS = 12, 14, 8, 1 << 16


class Explanation(NamedTuple):
    name: str
    role: str
    computes: str | None
    margin: Number | None
    """How near its sum can come to its threshold, over all values of what feeds it."""


class _Threshold(NamedTuple):
    """A comparison with 0 of a whole-number sum of bits."""

    op: str
    names: list[str]
    weights: list[int]
    bias: int
    scale: int
    inverted: bool

    def fires(self, total: int) -> bool:
        return bool(apply(self.op, total)) != self.inverted


def _unit(graph: Graph, neuron: Neuron) -> _Threshold | None:
    """None unless the neuron is one comparison of values that each have two levels."""
    names = graph.names
    top, _ = open_sums(graph, {neuron.node: 1}, lambda index: index == neuron.node or index not in names)
    if len(top) != 1:
        return None
    ((index, sign),) = top.items()
    node = graph.nodes[index]
    if node.op not in ("step", "positive", "zero") or (index != neuron.node and index in names):
        return None
    try:
        form = threshold_form(
            graph,
            node.args[0],
            levels_of=_levels,
            opens=lambda at: at not in names or not graph.types[at].two_valued,
        )
    except NotThreshold:
        return None
    sources = []
    for source in form.sources:
        name = names.get(source)
        if name is None and graph.delays.get(source) in names:
            name = f"delay({names[graph.delays[source]]})"
        if name is None or (_built_in(graph, source) and not neuron.builtin):
            return None
        sources.append(name)
    return _Threshold(node.op, sources, form.weights, form.bias, form.scale, sign < 0)


def _levels(graph: Graph, node: int) -> Levels:
    """A bit that never changes is still explained as a bit."""
    return (0, 1) if graph.types[node].bit else levels(graph, node)


def _built_in(graph: Graph, index: int) -> bool:
    return index in graph.named and graph.named[index].builtin


def describe(graph: Graph, neuron: Neuron) -> str | None:
    """As `NOR(x1, x2)`, or None if it is no threshold neuron on bits. A bipolar 1 counts as true."""
    if unit := _unit(graph, neuron):
        if len(unit.names) > MOST_TABULATED:
            return _wide(unit)
        totals = [unit.bias]
        for weight in reversed(unit.weights):
            totals += [total + weight for total in totals]
        return _named(unit.names, sum(unit.fires(t) << row for row, t in enumerate(totals))) or _wide(unit)
    return _compound(graph, neuron)


def _compound(graph: Graph, neuron: Neuron) -> str | None:
    """A neuron of several comparisons, such as a veto or an `XOR`, is tabulated from what feeds it."""
    if not graph.types[neuron.node].two_valued:
        return None
    sources, inside, waiting = set(), {neuron.node}, [neuron.node]
    while waiting and len(inside) < 100:
        node = graph.nodes[waiting.pop()]
        if node.op in ("delay", "normal", "logistic", "trainable_sum"):
            return None
        for arg in set(node.args) - inside:
            if arg in graph.names and not _built_in(graph, arg):
                sources.add(arg)
            else:
                inside.add(arg)
                waiting.append(arg)
    if waiting or len(sources) > MOST_LISTED or not all(graph.types[source].two_valued for source in sources):
        return None
    order = sorted(sources)
    try:
        values = _tabulated(graph, order, sorted(inside))
    except Error:  # It is undefined on some row.
        return None
    false = min(graph.types[neuron.node].low, 0)
    table = sum(1 << row for row, value in enumerate(values) if value > false)
    return _named([graph.names[source] for source in order], table)


def _tabulated(graph: Graph, sources: list[int], inside: list[int]) -> list[Number]:
    """The value of the last node of `inside` for each combination of the two-valued `sources`."""
    builder = NetworkBuilder()
    new = {source: builder.input(graph.names[source], graph.types[source]).nodes[0] for source in sources}
    for index in inside:
        new[index] = builder.copy(graph.nodes[index], new)
    root = new[inside[-1]]
    types = [graph.types[index] for index in new]
    cone = Graph(graph.source, builder.nodes, types, builder.inputs, [], [], {})
    rows = product(*(levels(graph, source) for source in sources))
    return [values[root] for values in Interpreter(cone, [root]).run(rows)]


def _named(names: Sequence[str], table: int) -> str | None:
    """The function with this truth table, in which the last name changes fastest."""
    width = len(names)
    lines, full = columns(width), (1 << (1 << width)) - 1
    if table in (0, full):
        return f"always {table & 1}"
    cofactors = [((table & line) >> (1 << width - 1 - at), table & ~line) for at, line in enumerate(lines)]
    used = [at for at, (on, off) in enumerate(cofactors) if on != off]
    negative = {at for at in used if not cofactors[at][0] & ~cofactors[at][1]}
    by_count: dict[int, set[int]] = {}
    for row in range(1 << width):
        count = sum((row >> width - 1 - at & 1) ^ (at in negative) for at in used)
        by_count.setdefault(count, set()).add(table >> row & 1)
    if all(len(results) == 1 for results in by_count.values()):
        counts = [count for count, results in sorted(by_count.items()) if 1 in results]
        if found := _symmetric([names[at] for at in used], [at in negative for at in used], counts):
            return found
    return _products(names, table)


def _symmetric(names: Sequence[str], negated: Sequence[bool], counts: list[int]) -> str | None:
    """A symmetric function: it fires when the number of true literals is one of `counts`."""
    width, listed = len(names), _listed(names)
    literals = [f"~{name}" if no else name for name, no in zip(names, negated)]
    if width == 1:
        return f"NOT({listed})" if negated[0] else listed
    if counts == list(range(counts[0], width + 1)):
        least = counts[0]
        if least in (1, width) and len(set(negated)) == 1:
            if negated[0]:
                return f"NAND({listed})" if least == 1 else f"NOR({listed})"
            return f"OR({listed})" if least == 1 else f"AND({listed})"
        if least in (1, width):
            return (" | " if least == 1 else " & ").join(literals)
        if all(negated):
            return f"at most {width - least} of {listed}"
        return (
            f"MAJORITY({_listed(literals)})"
            if 2 * least == width + 1
            else f"at least {least} of {_listed(literals)}"
        )
    if counts == list(range(1, width + 1, 2)):
        return f"XOR({listed})"
    if counts == list(range(0, width + 1, 2)):
        return f"XNOR({listed})" if width == 2 else f"NOT(XOR({listed}))"
    return f"exactly {counts[0]} of {listed}" if len(counts) == 1 else None


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names if len(names) <= MOST_LISTED else [*names[:3], "...", names[-1]])


def _products(names: Sequence[str], table: int) -> str | None:
    """A sum of products, if that is short."""
    cubes = prime_cover(columns(len(names)), table, 1 << len(names), MOST_LITERALS, for_reading=True)
    if cubes is None or sum(map(len, cubes)) > MOST_LITERALS:
        return None
    terms = []
    for cube in cubes:
        term = " & ".join(names[at] if at >= 0 else f"~{names[~at]}" for at in cube)
        terms.append(f"({term})" if len(cube) > 1 and len(cubes) > 1 else term)
    return " | ".join(terms)


def _wide(unit: _Threshold) -> str:
    """Too much for a formula: a count if the weights are alike, and else the inequality itself."""
    if len({abs(weight) for weight in unit.weights}) == 1 and unit.op != "zero":
        size, least = abs(unit.weights[0]), unit.bias + sum(min(weight, 0) for weight in unit.weights)
        width = len(unit.names)
        counts = [count for count in range(width + 1) if unit.fires(least + size * count)]
        if len(counts) in (0, width + 1):
            return f"always {int(bool(counts))}"
        counts = sorted(width - count for count in counts) if unit.inverted else counts
        if found := _symmetric(
            unit.names, [(weight < 0) != unit.inverted for weight in unit.weights], counts
        ):
            return found
    terms = []
    for weight, name in zip(unit.weights, unit.names):
        term = name if abs(weight) == 1 else f"{abs(weight)} {name}"
        terms.append(f"- {term}" if weight < 0 else f"+ {term}")
    terms = terms if len(terms) <= MOST_TABULATED else [*terms[:3], "+ ...", terms[-1]]
    sign = {"step": (">=", "<"), "positive": (">", "<="), "zero": ("==", "!=")}[unit.op][unit.inverted]
    return f"{' '.join(terms).removeprefix('+ ')} {sign} {-unit.bias}"


def _margin(unit: _Threshold) -> Number | None:
    totals = {unit.bias}
    for weight in unit.weights:
        totals |= {total + weight for total in totals}
        if len(totals) > MOST_SUMS:
            return None
    return ratio(min(map(abs, totals)), unit.scale)


def explain(graph: Graph, neurons: Sequence[Neuron]) -> Iterator[Explanation]:
    """The inputs, and then the neurons."""
    outputs = set(graph.output_nodes)
    for name in graph.input_names:
        yield Explanation(name, "input", None, None)
    for neuron in neurons:
        unit, role = _unit(graph, neuron), "output" if neuron.node in outputs else "hidden"
        yield Explanation(neuron.name, role, describe(graph, neuron), _margin(unit) if unit else None)
