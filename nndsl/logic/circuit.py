"""A threshold network on bits as a circuit of gates with up to three inputs.

A signal is twice a gate's number, plus 1 if it is inverted. Gate 0 is the constant 0.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple

from nndsl import gc_pause
from nndsl.ir.graph import Graph, cone
from nndsl.logic.bdd import BddTooLarge, ThresholdBdd
from nndsl.logic.threshold_form import NotThreshold, ThresholdReader, WeightedSignals

FALSE, TRUE = 0, 1
# Truth tables, with the first input as the lowest bit of the row's number.
A, B, C = COLUMNS = 0xAA, 0xCC, 0xF0
ALL_ROWS = 0xFF
PARITY, MAJORITY, AND_OR = A ^ B ^ C, A & B | A & C | B & C, A & B | C


class Lut(NamedTuple):
    """A gate as a look-up table of eight rows. It gives 0 for all zeros; an inverse is left to the signal."""

    table: int
    inputs: tuple[int, ...]
    """Gates, not signals. A leaf has none."""


class Unsuitable(Exception):
    """The network is better run on floats."""


def evaluate(table: int, columns: Sequence[int]) -> int:
    """The table of a gate whose inputs have these tables."""
    return _evaluate(table, *columns)


@cache
def _evaluate(table: int, a: int = 0, b: int = 0, c: int = 0) -> int:
    return sum(
        (table >> (a >> row & 1 | (b >> row & 1) << 1 | (c >> row & 1) << 2) & 1) << row for row in range(8)
    )


@cache
def _reduced(table: int, *signals: int) -> tuple[int, list[int]]:
    """For signals of gates 0 to 3: the table over the gates that matter, and their places in `COLUMNS`."""
    table = evaluate(
        table, [(0, *COLUMNS)[signal >> 1] ^ (ALL_ROWS if signal & 1 else 0) for signal in signals]
    )
    kept = [at for at in range(3) if evaluate(table, [*COLUMNS[:at], 0, *COLUMNS[at + 1 :]]) != table]
    return evaluate(table, [COLUMNS[kept.index(at)] if at in kept else 0 for at in range(3)]), kept


class Circuit(ThresholdReader):
    """The leaves are gates 1 and up: the inputs, then the states."""

    widest_table = 3

    @gc_pause.paused()
    def __init__(self, graph: Graph, roots: Sequence[int], most: int = 20_000) -> None:
        live = cone(graph.nodes, roots, graph.delays, inits=False)
        self.states = [index for index in live if index in graph.delays]
        leaves = [*graph.input_nodes, *self.states]
        super().__init__(graph, {node: 2 * at for at, node in enumerate(leaves, 1)})
        self.lows = [self._low(nodes) for nodes in (graph.input_nodes, roots, self.states)]
        """What stands for a 0 bit, 0 or -1, among the inputs, the outputs and the states."""
        if any(port.labels for port in graph.inputs):
            raise Unsuitable
        self.gates = [Lut(0, ())] * (1 + len(leaves))
        self.known: dict[Lut, int] = {}
        # Each gate is an instruction to compile, so a matrix of weights is better left as one.
        self.most_terms = self.most = most + 4 * len(live)
        try:
            self.read(live)
            self.outputs = [self.compare("positive", root) for root in roots]
            self.nexts = [self.compare("positive", graph.delays[state]) for state in self.states]
        except NotThreshold:
            raise Unsuitable from None

    def _low(self, nodes: Sequence[int]) -> int:
        types = [self.graph.types[node] for node in nodes]
        if all(kind.bit for kind in types):
            return 0
        if all(kind.bipolar for kind in types):
            return -1
        raise Unsuitable

    def gate(self, table: int, *signals: int) -> int:
        """The signal with this table. Constant and unused inputs are dropped, and equal gates are shared."""
        used = sorted({0, *[signal >> 1 for signal in signals]})
        table, kept = _reduced(table, *[2 * used.index(signal >> 1) + (signal & 1) for signal in signals])
        inputs = [used[at + 1] for at in kept]
        inverted = table & 1
        if len(inputs) < 2:
            return 2 * sum(inputs) + inverted
        gate = Lut(table ^ ALL_ROWS if inverted else table, tuple(inputs))
        if gate not in self.known:
            if len(self.gates) > self.most:
                raise Unsuitable
            self.known[gate] = len(self.gates)
            self.gates.append(gate)
        return 2 * self.known[gate] + inverted

    def lookup(self, table: int, signals: Sequence[int]) -> int:
        return self.gate(table, *signals)

    def at_least_zero(self, terms: WeightedSignals, bias: int) -> int:
        """A BDD while it stays small, else an adder tree."""
        # With the signals of negative weights inverted, every weight is positive.
        needed = -bias - sum(weight for _, weight in terms if weight < 0)
        pairs = [(abs(weight), signal ^ (weight < 0)) for signal, weight in terms if weight]
        # The gates must not depend on how the sum is written, or a network would be unlike its own export.
        pairs.sort(key=lambda pair: (-pair[0], pair[1]))
        weights = [weight for weight, _ in pairs]
        if not 0 < needed <= sum(weights):
            return TRUE if needed <= 0 else FALSE
        adder_size = 4 * sum(map(int.bit_count, weights)) + 8
        try:
            diagram = ThresholdBdd(weights, needed, adder_size)
        except BddTooLarge:
            return self._adder_tree(pairs, needed, sum(weights))
        return diagram.build([signal for _, signal in pairs], FALSE, TRUE, self._and_or)

    def _and_or(self, a: int, b: int, c: int) -> int:
        return a if b == TRUE and c == FALSE else self.gate(AND_OR, a, b, c)

    def _adder_tree(self, pairs: list[tuple[int, int]], needed: int, total: int) -> int:
        """Adds 2**top - needed to the sum, column by column, and takes the carry into bit `top`."""
        top = total.bit_length()
        if top * len(pairs) > 50 * self.most:
            raise Unsuitable
        carries: list[int] = []
        for bit in range(top):
            column = [
                *carries,
                *(s for weight, s in [*pairs, ((1 << top) - needed, TRUE)] if weight >> bit & 1),
            ]
            carries = []
            while len(column) > 1:
                three = [column.pop() if column else FALSE for _ in range(3)]
                column.append(self.gate(PARITY, *three))
                carries.append(self.gate(MAJORITY, *three))
        # The whole is below 2**(top + 1), so at most one of these is set.
        result = FALSE
        for carry in carries:
            result = self.gate(A | B, result, carry)
        return result


@cache
def _monomials(table: int) -> list[list[int]]:
    """The gate's algebraic normal form, an XOR of ANDs. It has no constant, since all zeros give 0."""
    return [
        [at for at in range(3) if term >> at & 1]
        for term in range(8)
        if sum(table >> row & 1 for row in range(8) if row & term == row) % 2
    ]


def gate_values(gate: Lut, values: Sequence[int] | dict[int, int]) -> int:
    """With one row in each bit, from such values of its inputs."""
    result = 0
    for first, *rest in _monomials(gate.table):
        term = values[gate.inputs[first]]
        for at in rest:
            term &= values[gate.inputs[at]]
        result ^= term
    return result


def simulate(circuit: Circuit, leaves: Iterable[int]) -> list[int]:
    """Each gate's values, with one row in each bit."""
    values = [0, *leaves]
    for gate in circuit.gates[len(values) :]:
        values.append(gate_values(gate, values))
    return values


def read(values: Sequence[int] | dict[int, int], signal: int, rows: int) -> int:
    """A signal's values, from those of the gates."""
    return values[signal >> 1] ^ ((1 << rows) - 1 if signal & 1 else 0)
