"""Gradients as one backward pass that adds nodes to a graph, so whatever runs a graph can compute them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from nndsl.ir.builder import Builder
from nndsl.ir.graph import Node
from nndsl.ir.numbers import Number
from nndsl.ir.ops import OPS


def moving(nodes: Sequence[Node]) -> set[int]:
    """The parameters, and the nodes that depend on one."""
    found: set[int] = set()
    for index, node in enumerate(nodes):
        if node.op == "param" or not found.isdisjoint(node.args):
            found.add(index)
    return found


def gradient(tape: Builder, seeds: Iterable[tuple[int, int]], live: set[int]) -> Mapping[int, int]:
    """For each `live` node that a loss depends on, the node that holds the loss's derivative by it.

    A seed is a node that the loss is computed from, and the derivative by that. Nothing passes a jump.
    """
    terms: dict[int, list[tuple[int, Number]]] = defaultdict(list)
    for index, slope in seeds:
        terms[index].append((slope, 1))
    found = {}
    for index in range(max(terms, default=-1), -1, -1):
        if index not in terms:
            continue
        node, parts = tape.nodes[index], terms.pop(index)
        total = found[index] = tape.sum([part for part, _ in parts], [weight for _, weight in parts])
        if node.op == "sum":
            for arg, weight in zip(node.args, node.weights):
                if arg in live:
                    terms[arg].append((total, weight))
        elif node.op in OPS and (slopes := OPS[node.op].derivative):
            for arg, slope in zip(node.args, slopes(tape, index, *node.args)):
                if arg in live:
                    terms[arg].append((tape.op("mul", total, slope), 1))
    return found
