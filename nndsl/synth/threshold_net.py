"""A threshold network on bits with whole weights, with a journal so that changes can be undone."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from nndsl.synth.threshold_identification import HEAVIEST, Bits, Weights

Literal = int
"""A node's number, or `~` of it for the opposite value."""


def node_of(literal: Literal) -> int:
    return max(literal, ~literal)


def renumbered(literal: Literal, new: Mapping[int, Literal]) -> Literal:
    """`new` has the literal that stands for each node in another net."""
    return new[literal] if literal >= 0 else ~new[~literal]


class ThresholdGate(NamedTuple):
    """A neuron, which fires when its sum is at least 0."""

    sources: tuple[int, ...]
    weights: tuple[int, ...]
    bias: int

    @classmethod
    def of(cls, terms: Iterable[tuple[Literal, int]], bias: int) -> ThresholdGate:
        """In canonical form: sources in order, and weights in lowest terms."""
        total: dict[int, int] = {}
        for literal, weight in terms:
            if literal < 0:
                literal, weight, bias = ~literal, -weight, bias + weight
            total[literal] = total.get(literal, 0) + weight
        low = bias + sum(weight for weight in total.values() if weight < 0)
        if low >= 0 or low + sum(map(abs, total.values())) < 0:
            return cls((), (), 0 if low >= 0 else -1)
        sources = sorted(source for source, weight in total.items() if weight)
        common = math.gcd(*total.values())
        return cls(tuple(sources), tuple(total[source] // common for source in sources), bias // common)

    @classmethod
    def fitted(cls, sources: Iterable[int], found: Weights) -> ThresholdGate:
        return cls.of(zip(sources, found[0]), found[1])

    @property
    def terms(self) -> list[tuple[int, int]]:
        return list(zip(self.sources, self.weights))

    @property
    def opposite(self) -> ThresholdGate:
        return ThresholdGate(self.sources, tuple(-weight for weight in self.weights), -1 - self.bias)

    @property
    def literals(self) -> list[Literal]:
        """Each source as it must be to help the neuron fire."""
        return [source if weight > 0 else ~source for source, weight in self.terms]

    @property
    def slack(self) -> int:
        """The greatest sum, which is how much weight the neuron can lose and still fire."""
        return self.bias + sum(weight for weight in self.weights if weight > 0)

    @property
    def is_and(self) -> bool:
        return 0 <= self.slack < min(map(abs, self.weights), default=1)

    def fire(self, signals: Bits) -> Bits:
        """The value in each row, from (sources, rows)."""
        exact = object if sum(map(abs, self.weights)) > HEAVIEST else float
        return np.asarray(np.array(self.weights, exact) @ signals >= -self.bias, bool)


class Net:
    """The inputs are the first nodes. An output is a literal, so inverting one costs nothing."""

    def __init__(self, inputs: int) -> None:
        self.inputs = inputs
        self.units: dict[int, ThresholdGate] = {}
        self.outputs: list[Literal] = []
        self.users: list[set[int]] = [set() for _ in range(inputs)]
        self.journal: list[tuple[int, ThresholdGate | None]] = []
        self._known: dict[ThresholdGate, Literal] = {}

    def add(self, unit: ThresholdGate) -> int:
        self.users.append(set())
        self.put(len(self.users) - 1, unit)
        return len(self.users) - 1

    def share(self, terms: Iterable[tuple[Literal, int]], bias: int) -> Literal:
        """Adds a neuron with structural hashing, unless it is a wire. Only for a net that is being built."""
        terms = list(terms)
        fixed = {lit: self.units[n] for lit, _ in terms if (n := node_of(lit)) in self.units}
        fixed = {literal: unit for literal, unit in fixed.items() if not unit.sources}
        bias += sum(w for lit, w in terms if lit in fixed and (fixed[lit].bias >= 0) == (lit >= 0))
        unit = ThresholdGate.of([term for term in terms if term[0] not in fixed], bias)
        if len(unit.sources) == 1:
            return unit.literals[0]
        if unit not in self._known:
            node = self.add(unit)
            self._known |= {unit: node, unit.opposite: ~node}
        return self._known[unit]

    def put(self, node: int, unit: ThresholdGate | None) -> None:
        """Sets a neuron, or with None removes it."""
        old = self.units.pop(node, None)
        self.journal.append((node, old))
        if old:
            for source in old.sources:
                self.users[source].discard(node)
        if unit:
            self.units[node] = unit
            for source in unit.sources:
                self.users[source].add(node)

    def undo(self) -> None:
        """Back to when the journal was last cleared."""
        for node, unit in self.journal[::-1]:
            self.put(node, unit)
        self.journal.clear()

    def order(self) -> list[int]:
        """The neurons that the outputs need, each after its sources."""
        done: dict[int, None] = {}
        waiting = [node_of(literal) for literal in reversed(self.outputs)]
        while waiting:
            node = waiting.pop()
            if node in self.units and node not in done:
                if needs := [s for s in self.units[node].sources if s in self.units and s not in done]:
                    waiting += [node, *reversed(needs)]
                else:
                    done[node] = None
        return list(done)

    def levels(self) -> dict[int, int]:
        levels = dict.fromkeys(range(self.inputs), 0)
        for node in self.order():
            levels[node] = 1 + max((levels[source] for source in self.units[node].sources), default=0)
        return levels

    def merge(self, other: Net) -> list[Literal]:
        """Adds another network on the same inputs, sharing what it can, and gives its outputs."""
        new = {node: node for node in range(self.inputs)}
        for node in other.order():
            unit = other.units[node]
            new[node] = self.share([(new[source], weight) for source, weight in unit.terms], unit.bias)
        return [renumbered(literal, new) for literal in other.outputs]

    def cleaned(self) -> Net:
        """A copy with no dead, repeated or constant neurons, and none that only passes a value on."""
        net = Net(self.inputs)
        net.outputs = net.merge(self)
        for node in net.units.keys() - set(net.order()):
            net.put(node, None)
        return net

    def with_output_neurons(self, free: Sequence[int] = ()) -> Net:
        """A copy in which each output is a neuron of its own, as in a file, unless its position is `free`."""
        net = Net(self.inputs)
        new = {node: node for node in range(self.inputs)}
        first = {node_of(literal): literal for literal in reversed(self.outputs)}
        for node in self.order():
            unit, inverted = self.units[node], first.get(node, 0) < 0
            unit = ThresholdGate.of([(new[source], weight) for source, weight in unit.terms], unit.bias)
            new[node] = ~net.add(unit.opposite) if inverted else net.add(unit)
        taken = set(range(self.inputs))
        for at, literal in enumerate(self.outputs):
            literal = renumbered(literal, new)
            if literal < 0 or (literal in taken and at not in free):
                unit = net.units.get(node_of(literal)) or ThresholdGate((node_of(literal),), (1,), -1)
                literal = net.add(unit if literal >= 0 else unit.opposite)
            taken.add(literal)
            net.outputs.append(literal)
        return net

    def values(self, rows: Bits) -> dict[int, Bits]:
        """Every node's value, from (inputs, rows)."""
        values = dict(enumerate(rows))
        for node in self.order():
            unit = self.units[node]
            values[node] = unit.fire(np.array([values[source] for source in unit.sources] or rows[:0]))
        return values

    def run(self, rows: Bits) -> Bits:
        values = self.values(rows)
        return np.array([values[node_of(literal)] ^ (literal < 0) for literal in self.outputs])
