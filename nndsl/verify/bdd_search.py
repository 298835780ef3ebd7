"""Can a circuit's output be 1? A BDD is small for counting and parity, which are hard for a SAT solver."""

from __future__ import annotations

from nndsl.logic.bdd import Bdd, BddTooLarge
from nndsl.logic.circuit import Circuit
from nndsl.verify.portfolio import Answer, Search, Stuck

HOW = "by a decision diagram"
MOST_STEPS = 1_000_000
MOST_INPUTS = 400
"""`Bdd.choose` recurses once for each input."""


def decide_by_diagram(circuit: Circuit) -> Search[Answer]:
    inputs, output = circuit.graph.input_nodes, circuit.outputs[0]
    if len(inputs) > MOST_INPUTS:
        raise Stuck("it has too many inputs for a decision diagram")
    diagram = Bdd(len(inputs), MOST_STEPS)
    nodes = [0, *(diagram.node(level, 0, 1) for level in range(len(inputs)))]
    for table, sources in circuit.gates[len(nodes) :]:
        try:
            nodes.append(diagram.lookup(table, [nodes[source] for source in sources]))
        except BddTooLarge:
            raise Stuck("its decision diagram is too large") from None
        yield
    inverted = output & 1
    bits = diagram.assignment(nodes[output >> 1], 0 if inverted else 1)
    if bits is None:
        return Answer(None, HOW)
    return Answer({inputs[level]: bit for level, bit in bits.items()}, HOW)
