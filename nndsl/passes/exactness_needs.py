"""Finds the values that lowering has to keep exact, since a jump or an edge depends on them.

An edge is the 0 at or below which an operation is undefined or infinite, as for `log` or a divisor.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

from nndsl.ir.graph import Graph, cone
from nndsl.ir.ops import JUMPS, OPS
from nndsl.ir.types import Type
from nndsl.passes.monotone_comparisons import SHORT_SUM

EDGES = {name: op.edge for name, op in OPS.items() if op.edge is not None}
ALWAYS_POSITIVE = {name for name, op in OPS.items() if op.range.low >= 0 and op.above_range_low}


class ExactnessNeeds(NamedTuple):
    edges: dict[int, int]
    """For each operation that may be near its edge, the argument that would be."""
    exact: set[int]
    """All that a jump or an edge depends on. Those that lie on a grid must not be rounded."""
    nearest: set[int]
    """Values that are read as floats, and so should be the floats nearest to what they are on paper."""


def exactness_needs(
    graph: Graph, types: Sequence[Type], live: Sequence[int], outputs: Sequence[int]
) -> ExactnessNeeds:
    edges = _edges(graph, types, live)
    compared = [arg for index in live if graph.nodes[index].op in JUMPS for arg in graph.nodes[index].args]
    exact = set(cone(graph.nodes, [*compared, *edges.values()], graph.delays))
    nearest: set[int] = set()
    waiting = [*(arg for arg in compared if types[arg].grid is None), *edges.values()]
    while waiting:
        if (index := waiting.pop()) not in nearest:
            nearest.add(index)
            # Behind a wide layer of reals, a tie on paper is too unlikely to change how it is written.
            if types[index].grid is None and len(graph.nodes[index].args) <= SHORT_SUM:
                waiting += (*graph.nodes[index].args, graph.delays.get(index, index))
    return ExactnessNeeds(edges, exact, nearest.union(outputs))


def _edges(graph: Graph, types: Sequence[Type], live: Sequence[int]) -> dict[int, int]:
    edges: dict[int, int] = {}
    positive: set[int] = set()
    for index in live:
        node = graph.nodes[index]
        if node.op in EDGES:
            arg = node.args[EDGES[node.op]]
            low, high, _ = graph.types[arg]
            if arg not in positive and (low <= 0 <= high or types[arg].grid is not None):
                edges[index] = arg
        elif node.op in ALWAYS_POSITIVE or (
            node.op == "sum"
            and positive.issuperset(node.args)
            and all(number >= 0 for number in chain([node.value], node.weights))
        ):
            positive.add(index)
    return edges
