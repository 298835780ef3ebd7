"""A network as a `networkx.DiGraph` of its inputs and neurons, and such a graph as a network."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Hashable
from fractions import Fraction
from functools import cache
from numbers import Integral, Real
from typing import Any

import networkx as nx

from nndsl import limits
from nndsl.diagnostics import Error, brief, error, listing, nearest
from nndsl.elaborate.builtins import ACTIVATIONS
from nndsl.elaborate.calls import LOGIC_GATES
from nndsl.elaborate.compiler import prelude
from nndsl.elaborate.values import reference
from nndsl.emit.formulas import Formula, call, infix, named
from nndsl.emit.nn_source import Annotations
from nndsl.emit.nn_spelling import Names
from nndsl.importers.formula_compiler import FormulaCompiler
from nndsl.importers.neat_graph import GATES
from nndsl.ir.connections import Link, links
from nndsl.ir.graph import Graph, Neuron
from nndsl.ir.numbers import Number, decimal, tidy, to_float
from nndsl.ir.ops import DRAWS
from nndsl.ir.types import BIPOLAR, BIT, REAL, Type
from nndsl.syntax.characters import typed_number

COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
TYPES = {"bit": BIT, "bipolar": BIPOLAR, "real": REAL}
ROLES = ("input", "hidden", "output")
NEAT_GATES = {f"neat_{name}": gate for name, gate in GATES.items()}
# Each tick of a delay is a call in the source, and calls can be nested only so deep.
LONGEST_DELAY = limits.BRACKET_DEPTH - 10


@cache
def _activations() -> set[str]:
    gates = {name for name in prelude().gates if name[0] != "_"} - {*LOGIC_GATES, "noise", "softmax"}
    return {*ACTIVATIONS, *gates, *NEAT_GATES}


def neuron_graph(graph: Graph, has_own_gate: Callable[[str], bool]) -> nx.DiGraph[str]:
    result: nx.DiGraph[str] = nx.DiGraph(outputs=[graph.names[node] for node in graph.output_nodes])
    outputs = set(graph.output_nodes)
    for node, name in zip(graph.input_nodes, graph.input_names):
        result.add_node(name, role="input", type=str(graph.types[node]))
    unseen = _unseen(graph)
    for neuron in graph.neurons:
        found, bias = links(graph, neuron)
        role, kind = "output" if neuron.node in outputs else "hidden", str(graph.types[neuron.node])
        extras = {"options": neuron.options if neuron.activation not in COMPARISONS else ""}
        extras["omitted"] = unseen.get(neuron.node) or _omitted(neuron, found, has_own_gate)
        result.add_node(neuron.name, role=role, type=kind, activation=neuron.activation, bias=to_float(bias))
        result.nodes[neuron.name].update({key: value for key, value in extras.items() if value})
        if neuron.threshold:
            result.nodes[neuron.name]["threshold"] = to_float(neuron.threshold)
        # A source that feeds the neuron in several ways is shown by its plainest.
        for link in sorted(found, key=lambda link: (link.weight is not None, -link.delay)):
            weight = None if link.weight is None or link.weight != link.weight else to_float(link.weight)
            result.add_edge(graph.names[link.source], neuron.name, weight=weight, delay=link.delay)
    return result


def _unseen(graph: Graph) -> dict[int, str]:
    """For a neuron's node, a part of its expression that leaves no trace in the edges."""
    found = {}
    for index, node in enumerate(graph.nodes):
        if node.op in DRAWS or (node.op == "delay" and graph.types[node.args[0]][:2] != (0, 0)):
            owner = graph.owners.get(index)
            if owner and not (node.op == "logistic" and owner.activation == "stochastic"):
                found[owner.node] = "the `init` of a delay" if node.op == "delay" else "a random draw"
    return found


def _omitted(neuron: Neuron, found: list[Link], has_own_gate: Callable[[str], bool]) -> str:
    if len({link.source for link in found}) < len(found):
        return "a source that feeds it in more than one way"
    if neuron.activation not in (*NEAT_GATES, "") and has_own_gate(neuron.activation):
        return f"the file's own gate `{neuron.activation}`"
    return ""


def from_networkx(G: Any, name: str) -> Graph:
    if not isinstance(G, nx.DiGraph):
        raise error(f"`from_graph` takes a `networkx.DiGraph`, not {type(G).__name__}")
    return _Reader(G, name).read().graph(Annotations(["Imported from a networkx graph."]))


class _Reader:
    def __init__(self, G: nx.DiGraph[Any], name: str) -> None:
        self.G = G
        for key, attributes in G.nodes(data=True):
            if (role := attributes.get("role")) not in ROLES:
                raise _about(
                    key, f"has the role {role!r}", f"give each node a `role`: {listing(ROLES, last='or')}"
                )
        used = {str(attributes.get("activation")) for _, attributes in G.nodes(data=True)}
        gates = tuple(gate for activation, gate in NEAT_GATES.items() if activation in used)
        self.compiler = FormulaCompiler(name, gates)
        names = Names()
        self.names = {key: names.new(str(key)) for key in G}
        self.defined: dict[Hashable, Formula] = {}
        self.delayed: dict[int, Hashable] = {}
        """For each `delay` node, the key of what it delays."""

    def read(self) -> FormulaCompiler:
        G, compiler = self.G, self.compiler
        for key, attributes in G.nodes(data=True):
            if attributes["role"] == "input":
                if G.in_degree(key):
                    raise _about(key, "is an input, but an edge leads to it", "make it a hidden node")
                self.defined[key] = named(self.names[key])
                compiler.input(self.defined[key], _type(key, attributes.get("type", "real")))
        for key in self._order():
            if key not in self.defined:
                formula = self.defined[key] = self._activated(key, self._total(key))
                formula.name = self.names[key]
                compiler.define(formula)
        for delay, key in self.delayed.items():
            compiler.builder.delays[delay] = compiler.node(self.defined[key])
        roles = dict(G.nodes(data="role"))
        listed = [key for key in G.graph.get("outputs", ()) if roles.get(key, "hidden") != "hidden"]
        outputs = dict.fromkeys([*listed, *(key for key, role in roles.items() if role == "output")])
        if not outputs:
            raise error("the graph has no output", hint='give a node `role="output"`')
        for key in outputs:
            compiler.output(self.defined[key])
        return compiler

    def _order(self) -> list[Hashable]:
        at_once: nx.DiGraph[Any] = nx.DiGraph()
        at_once.add_nodes_from(self.G)
        at_once.add_edges_from((a, b) for a, b, edge in self.G.edges(data=True) if not edge.get("delay"))
        positions = {key: at for at, key in enumerate(self.G)}
        try:
            return list(nx.lexicographical_topological_sort(at_once, positions.__getitem__))
        except nx.NetworkXUnfeasible:
            cycle = [str(edge[0]) for edge in nx.find_cycle(at_once)]
            title = f"these nodes form a cycle: {brief(' -> '.join([*cycle, cycle[0]]))}"
            raise error(title, hint="give one of its edges `delay=1`") from None

    def _total(self, key: Hashable) -> Formula:
        attributes, sources, weights = self.G.nodes[key], [], []
        if omitted := attributes.get("omitted"):
            hint = "to go without it, delete the node's attribute `omitted`"
            raise _about(key, f"had {omitted}, which a graph does not hold", hint)
        for source, _, edge in self.G.in_edges(key, data=True):
            place, ticks = f"the edge from `{source}` to `{key}`", edge.get("delay") or 0
            if edge.get("weight") is None:
                hint = (
                    "every edge needs one; `net.graph` has none where a source is not a plain term of the sum"
                )
                raise error(f"{place} has no weight", hint=hint)
            if not isinstance(ticks, Integral) or not 0 <= int(ticks) <= LONGEST_DELAY:
                hint = f"give a whole number of ticks, from 0 to {LONGEST_DELAY:,}"
                raise error(f"{place} has the delay {brief(repr(ticks))}", hint=hint)
            if weight := _number(edge["weight"], f"the weight of {place}"):
                weights.append(weight)
                sources.append(self._source(source, int(ticks)))
        bias = _number(attributes.get("bias", 0), f"the bias of `{key}`")
        return Formula("weighted", sources, (weights, bias, True))

    def _source(self, key: Hashable, ticks: int) -> Formula:
        if not ticks:
            return self.defined[key]
        builder, formula, earlier = self.compiler.builder, named(self.names[key]), None
        for _ in range(ticks):
            formula, delay = call("delay", formula), builder.delay(builder.const(0))
            if earlier is None:
                self.delayed[delay] = key
            else:
                builder.delays[delay] = earlier
            earlier = delay
        self.compiler.values[formula] = reference(delay)
        return formula

    def _activated(self, key: Hashable, total: Formula) -> Formula:
        attributes = self.G.nodes[key]
        activation = attributes.get("activation") or ""
        if activation in COMPARISONS:
            return infix(
                total, activation, _number(attributes.get("threshold", 0), f"the threshold of `{key}`")
            )
        if not activation:
            return total
        if not isinstance(activation, str) or activation not in _activations():
            near = nearest(str(activation), _activations())
            hint = (
                f"did you mean `{near}`?" if near else "name a built-in one, or leave it out for a plain sum"
            )
            raise _about(key, f"has the unknown activation `{brief(str(activation))}`", hint)
        args, options = [], {}
        for item in filter(str.strip, str(attributes.get("options") or "").split(",")):
            option, _, written = item.strip().rpartition("=")
            if (value := typed_number(written)) is None or not (option.strip() or "_").isidentifier():
                raise _about(key, f"has the option `{brief(item.strip())}`", "give a number, as in `slope=5`")
            if option:
                options[option.strip()] = value
            else:
                args.append(value)
        return Formula(activation, (total, *args, *options.values()), tuple(options))


def _about(key: Hashable, fault: str, hint: str) -> Error:
    return error(f"the node `{brief(str(key))}` {fault}", hint=hint)


def _number(value: Any, what: str) -> Number:
    """A float stands for its shortest decimal."""
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Fraction):
        return tidy(value)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise error(f"{what} is {brief(repr(value))}", hint="give a finite number")
    return decimal(str(value))


def _type(key: Hashable, written: Any) -> Type:
    if isinstance(written, str) and written in TYPES:
        return TYPES[written]
    if found := re.fullmatch(r"real in \[(.+?), ?(.+)\]", str(written)):
        low, high = (float(end) if end in ("inf", "-inf") else typed_number(end) for end in found.groups())
        if low is not None and high is not None and low <= high:
            return Type(low, high)
    raise _about(
        key, f"has the type {brief(repr(written))}", "write `bit`, `bipolar`, `real` or `real in [0, 1]`"
    )
