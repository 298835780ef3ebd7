"""A circuit as a binary decision diagram: small for counting and parity, which are hard for a SAT solver."""

from __future__ import annotations

from nndsl.logic.circuit import Circuit
from nndsl.verify.portfolio import Answer, Point, Search, Stuck

HOW = "by a decision diagram"
MOST_STEPS, MOST_INPUTS = 1_000_000, 400
"""`choose` recurses once for each input."""


class _Diagram:
    """A node is an input's position, and the nodes for its being 0 and 1. Nodes 0 and 1 are the constants."""

    def __init__(self, width: int) -> None:
        self.nodes = [(width, 0, 0), (width, 1, 1)]
        self.known: dict[tuple[int, int, int], int] = {}
        self.chosen: dict[tuple[int, int, int], int] = {}

    def node(self, level: int, low: int, high: int) -> int:
        if low == high:
            return low
        index = self.known.setdefault((level, low, high), len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append((level, low, high))
        return index

    def choose(self, test: int, no: int, yes: int) -> int:
        if test < 2 or no == yes:
            return yes if test else no
        key = test, no, yes
        if key not in self.chosen:
            if len(self.chosen) > MOST_STEPS:
                raise Stuck("its decision diagram is too large")
            level = min([self.nodes[at][0] for at in key])
            low, high = zip(*[self.nodes[at][1:] if self.nodes[at][0] == level else (at, at) for at in key])
            self.chosen[key] = self.node(level, self.choose(*low), self.choose(*high))
        return self.chosen[key]


def decide_by_diagram(circuit: Circuit) -> Search[Answer]:
    inputs, output = circuit.graph.input_nodes, circuit.outputs[0]
    if len(inputs) > MOST_INPUTS:
        raise Stuck("it has too many inputs for a decision diagram")
    diagram = _Diagram(len(inputs))
    found = [0, *(diagram.node(level, 0, 1) for level in range(len(inputs)))]
    for table, sources in circuit.gates[len(found) :]:
        cases = [table >> row & 1 for row in range(1 << len(sources))]
        for source in sources:
            cases = [diagram.choose(found[source], *pair) for pair in zip(cases[::2], cases[1::2])]
        found += cases
        yield
    at, never = found[output >> 1], output & 1
    if at == never:
        return Answer(None, HOW)
    point: Point = {}
    while at > 1:
        level, low, high = diagram.nodes[at]
        point[inputs[level]], at = (1, high) if low == never else (0, low)
    return Answer(point, HOW)
