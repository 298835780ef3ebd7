"""Compares two signals of a circuit as functions of a *cut*: gates below them, which are taken to be free.

Signals that are equal for every value of a cut are equal. If they are not, that shows nothing.
"""

from __future__ import annotations

import heapq
from collections.abc import Sequence
from typing import NamedTuple

from nndsl.logic.bdd import Bdd, BddTooLarge
from nndsl.logic.circuit import Lut, gate_values, read
from nndsl.logic.cube_cover import columns
from nndsl.verify.bdd_search import MOST_INPUTS, MOST_STEPS
from nndsl.verify.portfolio import check_time

NEAR_GATES, NEAR_LEAVES = 60, 12
MOST_UNSHARED, MOST_TABULATED = 5000, 16


class _Window(NamedTuple):
    leaves: list[int]
    inside: list[int]
    """The gates above the leaves, each after its inputs."""


class CutPoints:
    def __init__(self, gates: Sequence[Lut], steps: int) -> None:
        self.gates = gates
        self.steps = steps
        """How much more work may go into large windows that prove nothing."""

    def equal_nearby(self, a: int, b: int) -> bool:
        """Over a small cut just below them, which costs less than a call of the SAT solver."""
        edge, inside = {a >> 1, b >> 1} - {0}, list[int]()
        leaves, depth = edge, 0
        while len(inside) < NEAR_GATES and self.gates[top := max(edge)].inputs:
            inside.append(top)
            edge = edge - {top} | set(self.gates[top].inputs)
            if len(edge) <= NEAR_LEAVES:
                leaves, depth = edge, len(inside)
        return self._same_tables(a, b, _Window(list(leaves), inside[:depth][::-1]))

    def equal_above_shared(self, a: int, b: int) -> bool:
        """Over the gates that both depend on. `a` is the later signal.

        Two adders of the same signals in different orders have no gate in common above those signals. That is
        very hard for a SAT solver, but their decision diagrams are small.
        """
        if self.steps <= 0:
            return False
        window = self._unshared(a >> 1, b >> 1)
        self.steps -= len(window.inside)
        if len(window.inside) > MOST_UNSHARED or len(window.leaves) > MOST_INPUTS:
            return False
        if len(window.leaves) <= MOST_TABULATED:
            return self._same_tables(a, b, window)
        return self._same_diagrams(a, b, window)

    def _unshared(self, a: int, b: int) -> _Window:
        """Goes down from each until the two meet. Against a constant, it starts from the inputs of `a`."""
        tops = (a, b) if b else self.gates[a].inputs
        owners, inside = {top: {top} for top in tops}, {a}
        waiting = sorted(-top for top in tops)
        while waiting and len(inside) <= MOST_UNSHARED:
            gate = -heapq.heappop(waiting)
            if len(owners[gate]) == 1 and self.gates[gate].inputs:
                inside.add(gate)
                for source in self.gates[gate].inputs:
                    if source not in owners:
                        heapq.heappush(waiting, -source)
                    owners.setdefault(source, set()).update(owners[gate])
        order = sorted(inside)
        # The order in which the gates first read the leaves is a good one for a diagram.
        used = dict.fromkeys([*(source for gate in order for source in self.gates[gate].inputs), b])
        return _Window([gate for gate in used if gate and gate not in inside], order)

    def _same_tables(self, a: int, b: int, window: _Window) -> bool:
        width = len(window.leaves)
        values = {0: 0, **dict(zip(window.leaves, columns(width)))}
        for gate in window.inside:
            values[gate] = gate_values(self.gates[gate], values)
        return read(values, a, 1 << width) == read(values, b, 1 << width)

    def _same_diagrams(self, a: int, b: int, window: _Window) -> bool:
        diagram = Bdd(len(window.leaves), min(self.steps, MOST_STEPS))
        nodes = {0: 0} | {gate: diagram.node(level, 0, 1) for level, gate in enumerate(window.leaves[::-1])}
        try:
            for gate in window.inside:
                check_time()
                table, sources = self.gates[gate]
                nodes[gate] = diagram.lookup(table, [nodes[source] for source in sources])
            other = diagram.choose(nodes[b >> 1], 1, 0) if (a ^ b) & 1 else nodes[b >> 1]
            if nodes[a >> 1] == other:
                return True
        except BddTooLarge:
            pass
        self.steps -= diagram.steps
        return False
