"""Reduced ordered binary decision diagrams (BDDs): of any function, and of one threshold."""

from __future__ import annotations

from collections.abc import Callable, Sequence


class BddTooLarge(Exception):
    """The diagram has outgrown its limit. The argument is the size that it reached."""


class Bdd:
    """A node is an input's position, and the nodes for its being 0 and 1. Nodes 0 and 1 are the constants."""

    def __init__(self, width: int, most_steps: int) -> None:
        self.most_steps = most_steps
        self.nodes = [(width, 0, 0), (width, 1, 1)]
        self._unique: dict[tuple[int, int, int], int] = {}
        self._computed: dict[tuple[int, int, int], int] = {}

    @property
    def steps(self) -> int:
        return len(self._computed)

    def node(self, level: int, low: int, high: int) -> int:
        if low == high:
            return low
        index = self._unique.setdefault((level, low, high), len(self.nodes))
        if index == len(self.nodes):
            self.nodes.append((level, low, high))
        return index

    def choose(self, test: int, no: int, yes: int) -> int:
        """The if-then-else operation. It recurses once for each input."""
        if test < 2 or no == yes:
            return yes if test else no
        key = test, no, yes
        if key not in self._computed:
            if len(self._computed) > self.most_steps:
                raise BddTooLarge(len(self._computed))
            level = min([self.nodes[at][0] for at in key])
            low, high = zip(*[self.nodes[at][1:] if self.nodes[at][0] == level else (at, at) for at in key])
            self._computed[key] = self.node(level, self.choose(*low), self.choose(*high))
        return self._computed[key]

    def lookup(self, table: int, sources: Sequence[int]) -> int:
        """The function with this table, in which the first source is the lowest bit of a row's number."""
        cases = [table >> row & 1 for row in range(1 << len(sources))]
        for source in sources:
            cases = [self.choose(source, no, yes) for no, yes in zip(cases[::2], cases[1::2])]
        return cases[0]

    def assignment(self, node: int, value: int) -> dict[int, int] | None:
        """Bits for some of the inputs, by position, that give the node this value. None if there are none."""
        other = 1 - value
        if node == other:
            return None
        bits = {}
        while node > 1:
            level, low, high = self.nodes[node]
            bits[level], node = (1, high) if low == other else (0, low)
        return bits


class ThresholdBdd:
    """The BDD of "these positive weights add up to `needed`". A node is the amount that is still needed."""

    def __init__(self, weights: Sequence[int], needed: int, most_nodes: int) -> None:
        """`needed` is above 0 and at most the total. The heaviest weight should come first."""
        self.weights, self.needed = weights, needed
        self.levels = [{needed}]
        left, size = sum(weights), 0
        for weight in weights:
            left -= weight
            rests = {rest for need in self.levels[-1] for rest in (need, need - weight) if 0 < rest <= left}
            self.levels.append(rests)
            size += len(rests)
            if size > most_nodes:
                raise BddTooLarge(size)

    def build(
        self, signals: Sequence[int], false: int, true: int, gate: Callable[[int, int, int], int]
    ) -> int:
        """Makes each node as `gate(test, yes, no)`. `no` implies `yes`, so `test & yes | no` will do."""
        below: dict[int, int] = {}
        for signal, weight, needs in zip(signals[::-1], self.weights[::-1], self.levels[-2::-1]):
            level = {}
            for need in needs:
                yes = true if need <= weight else below.get(need - weight, false)
                level[need] = gate(signal, yes, below.get(need, false))
            below = level
        return below[self.needed]
