"""The claims of one `assert`, as bits of a formula, one tick at a time."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from nndsl import gc_pause
from nndsl.ir.constant_folding import enclosure
from nndsl.ir.graph import Claim, Graph, cone
from nndsl.ir.numbers import Number, decimal, integers
from nndsl.ir.ops import COMPARISONS, DRAWS, OPS
from nndsl.ir.types import REAL, Type, join
from nndsl.runtime.interpreter import Interpreter, Values
from nndsl.verify.formula import Formula, is_rounded
from nndsl.verify.portfolio import Point, Progress, Stuck

Nodes = dict[int, int]
"""From nodes of the network to nodes of a formula."""
PARTIAL = tuple(name for name, op in OPS.items() if op.edge is not None)


class Tick(NamedTuple):
    leaves: Nodes
    """The inputs and draws."""
    broken: int
    """Some claim fails, or needs an undefined value."""
    allowed: int
    """Some claim's `when` is met."""
    state: Nodes
    """What the delays give on the next tick."""
    defined: int
    """All that the claims need is defined."""
    formula: Formula
    values: Nodes


class Question:
    """The claims that get one verdict. An `assert` in a gate or a loop makes several."""

    def __init__(self, graph: Graph, claims: Sequence[Claim], also: Sequence[int] = ()) -> None:
        """`also` are further nodes whose delays are to be carried from tick to tick."""
        self.graph, self.claims = graph, claims
        self.roots = [node for claim in claims for node in (*claim.holds, *claim.when)]
        order = Interpreter(graph, [*self.roots, *also])
        self.first, self.later, self.delays = order.first, order.later, order.delays
        self.draws = [index for index in self.first if graph.nodes[index].op in DRAWS]
        self.loose = {node: kind for node in graph.input_nodes if _is_loose(kind := graph.types[node])}
        """The inputs whose range ends at a rounded constant, as `real in [0, pi]` does."""
        self.asked: Sequence[Tick] = ()
        self.progress: Progress | None = None
        """How far bounds have come with those ticks."""
        self.safe_ticks = 0
        """No run of this length or less has what was asked for."""
        self.subject: tuple[str, int, Number] | None = None
        """For a claim with no text: what it bounds, 1 if from above or else -1, and by what."""

    @cached_property
    def conditions(self) -> Question:
        """Only the `when` of each claim, which is often far less to unroll."""
        return Question(self.graph, [claim._replace(holds=()) for claim in self.claims])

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
                found |= {node: formula.variable(_outer(self.graph.types[node])) for node in port.nodes}
        return found | self.drawn(formula)

    def drawn(self, formula: Formula) -> Nodes:
        """A fresh variable for each random stream. Two networks under comparison share their streams."""
        streams = {self.graph.nodes[index]: formula.variable(REAL) for index in self.draws}
        return {index: streams[self.graph.nodes[index]] for index in self.draws}

    @gc_pause.paused()
    def tick(self, formula: Formula, state: Nodes | None, leaves: Nodes | None = None) -> Tick:
        """Adds one tick of the network to the formula. `state` is None on the first tick."""
        graph, f, first = self.graph, formula, state is None
        leaves = self.leaves(f) if leaves is None else leaves
        order = self.first if first else self.later
        held = {node: _clipped(f, leaves[node], kind) for node, kind in self.loose.items()}
        found = f.copy(self._scaled, order, leaves | held | (state or {}))
        # A node that is a bit in floats need not be one over the reals: `sigmoid(99) a` is not.
        bits = {node: f.equal(found[node], f.true) for node in self.roots if not f.types[found[node]].bit}
        bits = found | bits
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
            allowed.append(f.every(f.some([bits[test], f.no(defined([test]))]) for test in claim.when))
            holds = f.every([defined([*claim.holds, *claim.when]), *(bits[node] for node in claim.holds)])
            broken.append(f.every([allowed[-1], f.no(holds)]))
        after = {delay: found[graph.delays[delay]] for delay in self.delays}
        return Tick(leaves, f.some(broken), f.some(allowed), after, defined(self.roots), f, found)

    def inside(self, rows: Sequence[Values]) -> list[Values] | None:
        """The rows, with any input that is at a rounded end of its range moved just inside it."""
        moved = [dict(row) for row in rows]
        for node, kind in self.loose.items():
            low, high = _ends(kind.low)[1], _ends(kind.high)[0]
            if low > high:
                return None
            for row in moved:
                row[node] = min(max(row[node], low), high)
        return moved

    @cached_property
    def _scaled(self) -> Graph:
        """The graph with integer weights in each sum of bits that is only compared with 0, for speed."""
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
                and not is_rounded(node)
            ):
                (*weights, bias), scale = integers([*node.weights, node.value])
                if scale < 2**53:
                    nodes[index] = node._replace(weights=tuple(weights), value=bias)
        return replace(graph, nodes=nodes)

    def any_state(self, formula: Formula) -> Nodes:
        """Fresh variables for the delays, as they may be on any tick but the first."""
        return _variables(formula, self.state_types)

    @cached_property
    def state_types(self) -> dict[int, Type]:
        """A type for each delay that every tick preserves, widened to `real` until a fixed point."""
        kinds = {delay: self.graph.types[delay] for delay in self.delays}
        kinds |= {
            delay: REAL for delay, kind in kinds.items() if kind.grid is None or kind.magnitude == math.inf
        }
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


def _is_loose(kind: Type) -> bool:
    return any(isinstance(end, float) and math.isfinite(end) for end in (kind.low, kind.high))


def _ends(end: Number) -> tuple[Number, Number]:
    """Two numbers, exact or infinite, that the end of a range lies between."""
    if not isinstance(end, float) or math.isinf(end):
        return end, end
    if not (found := enclosure(end)):
        raise Stuck("rounding hides whether the end of a range is defined")
    low, high = (side if math.isinf(side) else decimal(repr(side)) for side in (found.low, found.high))
    return low, high


def _outer(kind: Type) -> Type:
    """The type with its rounded ends moved outwards, to exact numbers."""
    return Type(_ends(kind.low)[0], _ends(kind.high)[1], kind.grid)


def _clipped(f: Formula, value: int, kind: Type) -> int:
    """Clamps a value from the wider range that `_outer` gives to the exact range."""
    for op, end in (("max", kind.low), ("min", kind.high)):
        if isinstance(end, float) and math.isfinite(end):
            value = f.op(op, value, f.const(end))
    return value


def _variables(formula: Formula, kinds: dict[int, Type]) -> Nodes:
    return {delay: formula.variable(kind) for delay, kind in kinds.items()}


def rows_at(formula: Formula, point: Point, leaves: Sequence[Mapping[int, int]]) -> list[Values]:
    """The network's inputs and draws on each tick."""
    fixed, found = formula.at(point, [index for tick in leaves for index in tick.values()])
    values = iter(found)
    return [{node: fixed.nodes[next(values)].value for node in tick} for tick in leaves]
