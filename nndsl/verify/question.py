"""The claims of one `assert`, as bits of a formula, one tick at a time."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from nndsl.backends.interpreter import Interpreter, Values
from nndsl.ir.graph import Claim, Graph, cone
from nndsl.ir.numbers import integers
from nndsl.ir.ops import COMPARISONS, DRAWS
from nndsl.ir.types import REAL, Type, join
from nndsl.verify.formula import Formula
from nndsl.verify.search import Point

Nodes = dict[int, int]
"""From nodes of the network to nodes of a formula."""
PARTIAL = ("log", "sqrt", "div", "pow")


class Tick(NamedTuple):
    leaves: Nodes
    """The inputs and draws."""
    broken: int
    """Some claim fails, or needs an undefined value."""
    allowed: int
    """Some claim's `when` is met."""
    state: Nodes
    """What the delays give on the next tick."""


class Question:
    """An `assert` in a gate or a loop makes several claims, which stand or fall together."""

    def __init__(self, graph: Graph, claims: Sequence[Claim]) -> None:
        self.graph, self.claims = graph, claims
        self.roots = [node for claim in claims for node in (*claim.holds, *claim.when)]
        order = Interpreter(graph, self.roots)
        self.first, self.later, self.delays = order.first, order.later, order.delays
        self.draws = [index for index in self.first if graph.nodes[index].op in DRAWS]

    def leaves(self, formula: Formula) -> Nodes:
        """Fresh variables for every input that the types allow, and every draw."""
        found: Nodes = {}
        for port in self.graph.inputs:
            if port.labels:
                chosen = formula.variable(Type(0, len(port.nodes) - 1, 1))
                found |= {
                    node: formula.equal(chosen, formula.const(at)) for at, node in enumerate(port.nodes)
                }
            else:
                found |= {node: formula.variable(self.graph.types[node]) for node in port.nodes}
        return found | self.drawn(formula)

    def drawn(self, formula: Formula) -> Nodes:
        """Two networks that are compared draw alike from a stream that both have."""
        streams = {self.graph.nodes[index]: formula.variable(REAL) for index in self.draws}
        return {index: streams[self.graph.nodes[index]] for index in self.draws}

    def tick(self, formula: Formula, state: Nodes | None, leaves: Nodes | None = None) -> Tick:
        """`state` is None on the first tick."""
        graph, f, first = self.graph, formula, state is None
        leaves = self.leaves(f) if leaves is None else leaves
        order = self.first if first else self.later
        found = f.copy(self._scaled, order, leaves | (state or {}))
        guards = {
            index: f.defined(node.op, [found[arg] for arg in node.args])
            for index in order
            if (node := graph.nodes[index]).op in PARTIAL
        }
        still = {delay: delay for delay in graph.delays} if guards else {}

        def defined(roots: Iterable[int]) -> int:
            needed = cone(graph.nodes, roots, still, inits=first) if guards else ()
            return f.every(guards[index] for index in needed if index in guards)

        # An undefined state ends the run, whatever a `when` says.
        broken = [f.no(defined([*self.delays, *(graph.delays[delay] for delay in self.delays)]))]
        allowed = []
        for claim in self.claims:
            allowed.append(f.every(f.some([found[test], f.no(defined([test]))]) for test in claim.when))
            holds = f.every([defined([*claim.holds, *claim.when]), *(found[node] for node in claim.holds)])
            broken.append(f.every([allowed[-1], f.no(holds)]))
        after = {delay: found[graph.delays[delay]] for delay in self.delays}
        return Tick(leaves, f.some(broken), f.some(allowed), after)

    @cached_property
    def _scaled(self) -> Graph:
        """With whole weights for each sum of bits that is only compared with 0, since fractions are slow."""
        graph, nodes = self.graph, list(self.graph.nodes)
        plain = {*self.roots, *graph.delays.values()}
        plain.update(
            arg for index in self.first if nodes[index].op not in COMPARISONS for arg in nodes[index].args
        )
        for index in self.first:
            if (
                (node := nodes[index]).op == "sum"
                and index not in plain
                and graph.types[index].grid is not None
            ):
                (*weights, bias), scale = integers([*node.weights, node.value])
                if scale < 2**53:
                    nodes[index] = node._replace(weights=tuple(weights), value=bias)
        return replace(graph, nodes=nodes)

    def any_state(self, formula: Formula) -> Nodes:
        """Fresh variables for the delays, as they may be on any tick but the first."""
        return _variables(formula, self._state_types)

    @cached_property
    def _state_types(self) -> dict[int, Type]:
        """A delay keeps its grid if the first tick and each later one are seen to stay on it."""
        kinds = {delay: self.graph.types[delay] for delay in self.delays}
        kinds = {delay: REAL if kind.grid is None else kind for delay, kind in kinds.items()}
        while True:
            trial = Formula()
            afters = [self.tick(trial, state).state for state in (None, _variables(trial, kinds))]
            strays = [
                delay
                for delay, kind in kinds.items()
                if kind != REAL and any(join(kind, trial.types[after[delay]]) != kind for after in afters)
            ]
            if not strays:
                return kinds
            kinds |= dict.fromkeys(strays, REAL)


def _variables(formula: Formula, kinds: dict[int, Type]) -> Nodes:
    return {delay: formula.variable(kind) for delay, kind in kinds.items()}


def rows_at(formula: Formula, point: Point, leaves: Sequence[Mapping[int, int]]) -> list[Values]:
    """The network's inputs and draws on each tick."""
    fixed, found = formula.at(point, [index for tick in leaves for index in tick.values()])
    values = iter(found)
    return [{node: fixed.nodes[next(values)].value for node in tick} for tick in leaves]
