"""Reverse-mode differentiation. It adds nodes to a graph, so whatever runs a graph can compute them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from nndsl.ir.builder import Builder
from nndsl.ir.graph import Node
from nndsl.ir.numbers import Number
from nndsl.ir.ops import OPS
from nndsl.ir.weights import FIXED, TrainableWeights

Term = tuple[int, int, Number]
"""A node, the parameter that multiplies it or `FIXED`, and a factor."""


def parameter_dependents(nodes: Sequence[Node]) -> set[int]:
    """The nodes that depend on a parameter."""
    found: set[int] = set()
    for index, node in enumerate(nodes):
        if node.op == "trainable_sum" or not found.isdisjoint(node.args):
            found.add(index)
    return found


def gradient(builder: Builder, seeds: Iterable[tuple[int, int]], wanted: set[int]) -> Mapping[int, int]:
    """For each `wanted` node that a loss depends on, the node that holds the loss's derivative by it.

    A seed is a node that the loss is computed from, and the derivative by that. Nothing passes a jump.
    """
    terms: dict[int, list[Term]] = defaultdict(list)
    for index, derivative in seeds:
        terms[index].append((derivative, FIXED, 1))
    found = {}
    for index in range(max(terms, default=-1), -1, -1):
        if index not in terms:
            continue
        node = builder.nodes[index]
        total = found[index] = _total(builder, terms.pop(index))
        if wanted.isdisjoint(node.args):
            continue
        if node.op in ("sum", "trainable_sum"):
            params = [FIXED] * len(node.args) if node.op == "sum" else node.trainable.params
            for arg, param, factor in zip(node.args, params, node.weights):
                if arg in wanted:
                    terms[arg].append((total, param, factor))
        elif node.op in OPS and (derivative_of := OPS[node.op].derivative):
            for arg, partial in zip(node.args, derivative_of(builder, index, *node.args)):
                if arg in wanted:
                    terms[arg].append((builder.op("mul", total, partial), FIXED, 1))
    return found


def _total(builder: Builder, terms: list[Term]) -> int:
    """Behind a layer this is a row of the transposed matrix, on the same parameters."""
    args, params, factors = zip(*terms)
    if all(param == FIXED for param in params):
        return _plain_total(builder, zip(args, factors))
    return builder.add(Node("trainable_sum", args, TrainableWeights.of(params, factors)))


def _plain_total(builder: Builder, terms: Iterable[tuple[int, Number]]) -> int:
    weights: dict[int, Number] = {}
    for arg, weight in terms:
        weights[arg] = weights[arg] + weight if arg in weights else weight
    return builder.sum(list(weights), list(weights.values()))


def parameter_gradient(builder: Builder, derivatives: Mapping[int, int]) -> Mapping[int, int]:
    """From the result of `gradient`, a node for the derivative by each parameter that the loss depends on.

    The training loop needs no such nodes, since it adds these products up for a whole layer at once.
    """
    terms: dict[int, list[tuple[int, Number]]] = defaultdict(list)
    for index, derivative in derivatives.items():
        node = builder.nodes[index]
        if node.op == "trainable_sum":
            for arg, param, factor in node.trainable.terms(node.args):
                if param != FIXED:
                    product = derivative if arg is None else builder.op("mul", derivative, arg)
                    terms[param].append((product, factor))
    return {param: _plain_total(builder, own) for param, own in terms.items()}
