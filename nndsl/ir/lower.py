"""The one pass between the graph and every float back end: exact thresholds, states, and checks for NaN."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nndsl import collector
from nndsl.ir.exact import Exact
from nndsl.ir.graph import Graph, Node, cone
from nndsl.ir.numbers import Literals
from nndsl.ir.ops import COMPARISONS, OPS
from nndsl.ir.program import Program, State

# These turn an overflow into a NaN: inf - inf, 0 * inf, inf / inf, sin(inf).
UPSET_BY_INFINITY = ("sum", "mul", "div", "sin", "cos")


@collector.paused()
def lower(graph: Graph, roots: Sequence[int], dtype: str) -> Program:
    """The program that computes the roots."""
    ticks = _Lowering(graph, dtype, cone(graph.nodes, roots, graph.delays, inits=False), first_tick=False)
    states = [
        state._replace(next=ticks.remembered(graph.delays[state.delay], state.scale))
        for state in ticks.states
    ]
    start = None
    if states:
        inits = [graph.nodes[state.delay].args[0] for state in states]
        first = _Lowering(graph, dtype, cone(graph.nodes, inits, {}), first_tick=True)
        start = first.program(
            [first.remembered(init, state.scale) for init, state in zip(inits, states)], [], None
        )
    return ticks.program([ticks.checked(root) for root in roots], states, start)


class _Lowering:
    def __init__(self, graph: Graph, dtype: str, live: list[int], *, first_tick: bool) -> None:
        self.graph, self.dtype = graph, dtype
        self.nodes: list[Node] = []
        self.plain: dict[int, int] = {}
        self.exact = Exact(graph, dtype, self.plain, self.add)
        self.states: list[State] = []
        self.checks: dict[int, str] = {}
        self.doubtful: set[int] = set()
        """The nodes that may hold a NaN that no check has seen."""
        self.huge: set[int] = set()
        self.largest = float(np.finfo(dtype).max) / 2**20
        self.shared: dict[int, tuple[int, ...]] = {}
        for index in sorted({*graph.input_nodes, *live}):
            node = graph.nodes[index]
            if node.op == "delay" and first_tick:
                node = Node("sum", node.args, (1,))
            self._translate(index, node)

    def add(self, node: Node) -> int:
        self.nodes.append(node)
        return len(self.nodes) - 1

    def _translate(self, index: int, node: Node) -> None:
        graph, plain = self.graph, self.plain
        if graph.types[index].magnitude > self.largest:
            self.huge.add(index)
        if node.op == "delay":
            return self._state(index)
        if node.op in COMPARISONS or node.op == "argmax":
            is_choice = node.op == "argmax"
            result = self.exact.argmax(node.args) if is_choice else self.exact.compare(node.op, node.args[0])
            plain[index] = result
            if not self.doubtful.isdisjoint(node.args):
                for arg in self.nodes[result].args:
                    self._check(arg, index)
        else:
            plain[index] = self.add(self._moved(node))
            if node.op in OPS and OPS[node.op].partial(*(graph.types[arg] for arg in node.args)):
                self._check(plain[index], index)
            elif not self.doubtful.isdisjoint(node.args) or self._may_overflow(index, node):
                self.doubtful.add(index)
        self.exact.note(index, node)

    def _may_overflow(self, index: int, node: Node) -> bool:
        if node.op not in UPSET_BY_INFINITY or (index not in self.huge and self.huge.isdisjoint(node.args)):
            return False
        # An input is finite, however large, and by itself has nothing to cancel against.
        lone_input = len(node.args) == 1 and self.graph.nodes[node.args[0]].op == "input"
        return not lone_input or any(
            max(number, -number) > self.largest for number in (*node.weights, node.value)
        )

    def _moved(self, node: Node) -> Node:
        if node.op == "sum" and not isinstance(node.weights, Literals) and not all(node.weights):
            # A row of a small matrix keeps its zeros, unless they could meet an infinity.
            kept = [(a, w) for a, w in zip(node.args, node.weights) if w or a not in self.huge]
            if not kept:
                return Node("const", value=node.value)
            node = node._replace(args=tuple(a for a, _ in kept), weights=tuple(w for _, w in kept))
        elif len(node.args) > 8:
            if id(node.args) not in self.shared:
                self.shared[id(node.args)] = tuple([self.plain[arg] for arg in node.args])
            return Node(node.op, self.shared[id(node.args)], *node[2:])
        return Node(node.op, tuple([self.plain[arg] for arg in node.args]), *node[2:])

    def _state(self, index: int) -> None:
        exact = self.exact
        on_grid = (
            self.graph.types[index].grid is not None
            and max(exact.size(index), exact.scale(index)) <= exact.limit
        )
        scale = exact.scale(index) if on_grid else 1
        node = self.plain[index] = self.add(Node("state", value=len(self.states)))
        self.states.append(State(node, node, scale, index))
        if scale > 1:
            exact.twins[index] = node
            self.plain[index] = self.add(Node("div", (node, self.add(Node("const", value=scale)))))
        elif on_grid:
            exact.unrounded.add(index)

    def _check(self, node: int, index: int) -> None:
        owner = self.graph.owners.get(index)
        self.checks.setdefault(node, owner.name if owner else "")

    def checked(self, index: int) -> int:
        if index in self.doubtful:
            self._check(self.plain[index], index)
        return self.plain[index]

    def remembered(self, index: int, scale: int) -> int:
        return self.checked(index) if scale == 1 else self.exact.scaled(index, scale)

    def program(self, outputs: list[int], states: list[State], start: Program | None) -> Program:
        """Drops the forms that turned out not to be needed."""
        count = len(self.graph.input_nodes)
        ends = [node for state in states for node in (state.node, state.next)]
        live = cone(self.nodes, [*range(count), *outputs, *ends, *self.checks], {})
        new = {old: at for at, old in enumerate(live)}
        moved: dict[tuple[int, ...], tuple[int, ...]] = {}
        nodes = []
        for node in map(self.nodes.__getitem__, live):
            if (args := moved.get(node.args)) is None:
                args = moved[node.args] = tuple([new[arg] for arg in node.args])
            nodes.append(Node(node.op, args, *node[2:]))
        names = {self.plain.get(neuron.node, -1): neuron for neuron in reversed(self.graph.neurons)}
        return Program(
            self.graph,
            self.dtype,
            nodes,
            [new[node] for node in outputs],
            [state._replace(node=new[state.node], next=new[state.next]) for state in states],
            start,
            {new[node]: name for node, name in self.checks.items()},
            {new[node]: neuron for node, neuron in names.items() if node in new},
        )
