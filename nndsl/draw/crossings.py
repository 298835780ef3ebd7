"""Orders the columns of a layered drawing so that few lines cross.

This is the second step of Sugiyama's method: sweeps by barycentre, then sifting, from several starts.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nndsl.ir.numbers import Array

SWEEPS, MOST_STARTS = 10, 16
IDLE_PASSES, MOST_PASSES = 4, 12
NODE_BUDGET = 800
"""The most nodes times restarts, so that a large drawing gets fewer restarts."""


def minimize_crossings(
    columns: Sequence[list[int]], lines: Sequence[tuple[int, int]], runs: Sequence[list[int]]
) -> list[list[int]]:
    """Nodes are numbered from 0, and a line joins a column to the next.

    A run is nodes of one column that must keep their order.
    """
    drawing, rng = _Drawing(columns, lines, runs), random.Random(0)
    given = [node for column in columns for node in column]
    tried = []

    def record() -> None:
        # Of two orders with equally many crossings, the one nearer to the order given is better.
        found = [node for column in drawing.columns for node in column]
        moved = sum(a != b for a, b in zip(given, found))
        tried.append((drawing.crossings(), moved, list(drawing.columns)))

    record()
    for start in range(min(MOST_STARTS, 1 + NODE_BUDGET // len(given))):
        if min(tried)[0] == 0:
            break
        for at, column in enumerate(columns):
            drawing.arrange(at, sorted(column, key=lambda _: rng.random()) if start > 1 else column)
        for sweep in range(SWEEPS):
            drawing.sweep(rightwards=(start + sweep) % 2 == 0)
        drawing.sift_all()
        record()
    return min(tried)[2]


class _Drawing:
    def __init__(
        self, columns: Sequence[list[int]], lines: Sequence[tuple[int, int]], runs: Sequence[list[int]]
    ) -> None:
        self.columns = list(columns)
        column_of = {node: at for at, column in enumerate(columns) for node in column}
        self.place = [0] * len(column_of)
        self.left: list[list[int]] = [[] for _ in column_of]
        self.right: list[list[int]] = [[] for _ in column_of]
        for a, b in lines:
            self.right[a].append(b)
            self.left[b].append(a)
        self.above: list[list[tuple[int, int]]] = [[] for _ in columns]
        """For each column, the pairs whose first node must stay above the second."""
        for run in runs:
            self.above[column_of[run[0]]] += pairwise(run)
        for at, column in enumerate(columns):
            self.arrange(at, column)

    def arrange(self, at: int, nodes: list[int]) -> None:
        """Gives the column this order, as far as its runs allow."""
        place = self.place
        for position, node in enumerate(nodes):
            place[node] = position
        # A bubble sort among the places of each run. Its rounds are counted, in case two runs disagree.
        for _ in nodes:
            if not (wrong := [(a, b) for a, b in self.above[at] if place[a] > place[b]]):
                break
            for a, b in wrong:
                place[a], place[b] = sorted((place[a], place[b]))
        self.columns[at] = sorted(nodes, key=place.__getitem__)

    def sweep(self, rightwards: bool) -> None:
        """Sorts each column by the mean place of each node's neighbours in the column before."""
        behind, order = self.left, range(1, len(self.columns))
        if not rightwards:
            behind, order = self.right, range(len(self.columns) - 2, -1, -1)
        for at in order:
            means = {
                node: sum(self.place[other] for other in behind[node]) / len(behind[node])
                for node in self.columns[at]
                if behind[node]
            }
            ranked = iter(sorted(means, key=means.__getitem__))
            self.arrange(at, [next(ranked) if node in means else node for node in self.columns[at]])

    def _pair_crossings(self, at: int, side: list[list[int]]) -> Array:
        """At [i, j], how many lines of the nodes now at i and j would cross on this side, with i above j."""
        ends = [(i, self.place[other]) for i, node in enumerate(self.columns[at]) for other in side[node]]
        joined = np.zeros((len(self.columns[at]), 1 + max((end for _, end in ends), default=0)))
        for end in ends:
            joined[end] += 1
        return joined @ (joined.cumsum(axis=1) - joined).T  # type: ignore[no-any-return]

    def crossings(self) -> int:
        return sum(
            int(np.triu(self._pair_crossings(at, self.right), 1).sum()) for at in range(len(self.columns))
        )

    def sift_all(self) -> None:
        """Sifts every column, until passes in both directions remove no more crossings."""
        idle = passes = 0
        while idle < IDLE_PASSES and passes < MOST_PASSES:
            order = [at for at, column in enumerate(self.columns) if len(column) > 1]
            gains = [self._sift(at, passes % 2 == 0) for at in (order if passes % 4 < 2 else order[::-1])]
            idle = 0 if any(gains) else idle + 1
            passes += 1

    def _sift(self, at: int, sink: bool) -> bool:
        """Moves each node in turn to the place where its lines cross fewest. Returns whether any fewer do.

        Of equal places it takes the lowest or the highest, which lets a crossing slide along two long lines.
        """
        nodes = self.columns[at]
        pairs = self._pair_crossings(at, self.left) + self._pair_crossings(at, self.right)
        # What it costs for one node to pass down over another.
        passing = pairs.T - pairs
        for a, b in self.above[at]:
            passing[self.place[a], self.place[b]] = np.inf
            passing[self.place[b], self.place[a]] = -np.inf
        crossed = np.triu(pairs, 1)
        order, gained = list(range(len(nodes))), False
        for i in np.flatnonzero(crossed.sum(axis=0) + crossed.sum(axis=1)).tolist():
            costs = passing[i].tolist()
            now = best = order.index(i)
            least = 0.0
            for direction, places in ((1, range(now + 1, len(order))), (-1, range(now - 1, -1, -1))):
                change = 0.0
                for place in places:
                    change += direction * costs[order[place]]
                    if change < least or (change == least and (direction == 1) == sink):
                        least, best = change, place
            order.insert(best, order.pop(now))
            gained |= least < 0
        self.arrange(at, [nodes[i] for i in order])
        return gained
