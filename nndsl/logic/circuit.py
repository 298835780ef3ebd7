"""A threshold network on bits as a circuit of gates with up to three inputs.

A signal is twice a gate's number, plus 1 if it is inverted. Gate 0 is the constant 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, product
from typing import NamedTuple

from nndsl.ir.graph import Graph, cone
from nndsl.ir.linear_forms import on_bits, open_sums
from nndsl.ir.numbers import Number
from nndsl.ir.ops import COMPARISONS, OPS, apply

FALSE, TRUE = 0, 1
# Truth tables, with the first input as the lowest bit of the row's number.
A, B, C = COLUMNS = 0xAA, 0xCC, 0xF0
AND, PARITY, MAJORITY, CHOICE = A & B, A ^ B ^ C, A & B | A & C | B & C, A & B | C


class Gate(NamedTuple):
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
def _matters(table: int, at: int) -> bool:
    return evaluate(table, [0 if i == at else column for i, column in enumerate(COLUMNS)]) != table


class Circuit:
    """The leaves are gates 1 and up: the inputs, then the states."""

    def __init__(self, graph: Graph, roots: Sequence[int], most: int = 20_000) -> None:
        live = cone(graph.nodes, roots, graph.delays, inits=False)
        self.graph, self.states = graph, [index for index in live if index in graph.delays]
        leaves = [*graph.input_nodes, *self.states]
        self.lows = [self._low(nodes) for nodes in (graph.input_nodes, roots, self.states)]
        """What stands for a 0 bit, 0 or -1, among the inputs, the outputs and the states."""
        if any(port.labels for port in graph.inputs):
            raise Unsuitable
        self.gates = [Gate(0, ())] * (1 + len(leaves))
        self.known: dict[Gate, int] = {}
        # Each gate is an instruction to compile, so a matrix of weights is better left as one.
        self.most = most + 4 * len(live)
        self.signals = {node: 2 * at for at, node in enumerate(leaves, 1)}
        """For a node with two values, the signal that is 1 for the higher."""
        for index in live:
            if graph.nodes[index].op not in ("input", "delay", "sum", "const"):
                self.signals[index] = self._operation(index)
        self.outputs = [self._compare("positive", root) for root in roots]
        self.nexts = [self._compare("positive", graph.delays[state]) for state in self.states]

    def _low(self, nodes: Sequence[int]) -> int:
        types = [self.graph.types[node] for node in nodes]
        if all(kind.bit for kind in types):
            return 0
        if all(kind.bipolar for kind in types):
            return -1
        raise Unsuitable

    def gate(self, table: int, *signals: int) -> int:
        inputs = sorted({signal >> 1 for signal in signals} - {0})
        columns = [(COLUMNS[inputs.index(s >> 1)] if s > 1 else 0) ^ -(s & 1) & 255 for s in signals]
        table = evaluate(table, columns)
        if (kept := [at for at in range(len(inputs)) if _matters(table, at)]) != list(range(len(inputs))):
            table = evaluate(table, [COLUMNS[kept.index(at)] if at in kept else 0 for at in range(3)])
            inputs = [inputs[at] for at in kept]
        inverted = table & 1
        if len(inputs) < 2:
            return 2 * sum(inputs) + inverted
        gate = Gate(table ^ -inverted & 255, tuple(inputs))
        if gate not in self.known:
            if len(self.gates) > self.most:
                raise Unsuitable
            self.known[gate] = len(self.gates)
            self.gates.append(gate)
        return 2 * self.known[gate] + inverted

    def _ends(self, index: int) -> tuple[Number, Number]:
        kind = self.graph.types[index]
        if not kind.two_valued:
            raise Unsuitable
        return kind.low, kind.high

    def _operation(self, index: int) -> int:
        node = self.graph.nodes[index]
        if node.op in COMPARISONS:
            return self._compare(node.op, node.args[0]) if self._ends(index) == (0, 1) else self._fixed(index)
        if node.op not in OPS or len(node.args) > 3:
            raise Unsuitable
        ends, high = [self._ends(arg) for arg in node.args], self._ends(index)[1]
        rows = [row[::-1] for row in product(*ends[::-1])]
        table = sum((apply(node.op, *rows[at % len(rows)]) == high) << at for at in range(8))
        return self.gate(
            table, *(self._compare("positive", arg, low) for arg, (low, _) in zip(node.args, ends))
        )

    def _fixed(self, index: int) -> int:
        if self.graph.types[self.graph.nodes[index].args[0]].grid is None:
            raise Unsuitable
        return FALSE

    def _compare(self, op: str, index: int, level: Number = 0) -> int:
        """The signal for the node's being at least, above or at `level`."""
        terms, bias = open_sums(self.graph, {index: 1}, budget=self.most)
        if not self.signals.keys() >= terms.keys():
            raise Unsuitable
        weights, offset, _ = on_bits(terms, bias - level, [self._ends(arg) for arg in terms])
        # With the signals of negative weights inverted, every weight is positive.
        needed = -offset - sum(weight for weight in weights if weight < 0)
        pairs = [
            (abs(weight), self.signals[arg] ^ (weight < 0)) for weight, arg in zip(weights, terms) if weight
        ]
        pairs.sort(key=lambda pair: -pair[0])
        if op == "zero":
            return self.gate(AND, self._at_least(pairs, needed), self._at_least(pairs, needed + 1) ^ 1)
        return self._at_least(pairs, needed + (op == "positive"))

    def _at_least(self, pairs: list[tuple[int, int]], needed: int) -> int:
        """By asking about one input after another while few cases arise, and otherwise by adding up."""
        left = [*accumulate((weight for weight, _ in reversed(pairs)), initial=0)][::-1]
        if not 0 < needed <= left[0]:
            return int(needed <= 0)
        budget = 4 * sum(weight.bit_count() for weight, _ in pairs) + 8
        cases = [{needed}]
        for (weight, _), most in zip(pairs, left[1:]):
            cases.append({rest for need in cases[-1] for rest in (need, need - weight) if 0 < rest <= most})
            budget -= len(cases[-1])
            if budget < 0:
                return self._added(pairs, needed, left[0])
        below: dict[int, int] = {}
        for (weight, signal), needs in zip(reversed(pairs), reversed(cases[:-1])):
            below = {
                need: self.gate(
                    CHOICE, signal, below.get(need - weight, int(need <= weight)), below.get(need, FALSE)
                )
                for need in needs
            }
        return below[needed]

    def _added(self, pairs: list[tuple[int, int]], needed: int, total: int) -> int:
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
