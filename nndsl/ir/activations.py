"""Recognises which function a node applies to a sum, however that was written."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from nndsl.ir.graph import Graph
from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import Number
from nndsl.ir.ops import apply

THRESHOLDS = ("step", "positive", "sign")


class Activation(NamedTuple):
    """A node as `offset + scale * function(sum)`."""

    node: int
    function: str
    """One of `THRESHOLDS`, `sigmoid` or `tanh`; or empty, and then all the rest is in `sum`."""
    sum: int
    scale: Number
    offset: Number

    @property
    def is_threshold(self) -> bool:
        return self.function in THRESHOLDS

    @property
    def levels(self) -> tuple[Number, Number]:
        """What it gives for a very low sum and a very high one."""
        low = self.offset - self.scale if self.function in ("tanh", "sign") else self.offset
        return low, self.offset + self.scale


def activation(graph: Graph, index: int) -> Activation:
    nodes = graph.nodes
    at, node = index, nodes[index]
    scale: Number = 1
    offset: Number = 0
    while node.op == "sum" and len(node.args) == 1 and node.weights[0]:
        scale, offset = apply("mul", scale, node.weights[0]), offset + scale * node.value
        at, node = node.args[0], nodes[node.args[0]]
    if node.op in ("step", "positive", "sigmoid", "tanh"):
        return Activation(index, node.op, node.args[0], scale, offset)
    if node.op == "sum" and [nodes[arg].op for arg in node.args] == ["positive"] * 2:
        up, down = (nodes[arg].args[0] for arg in node.args)
        opposite = open_sums(graph, {up: 1}) == open_sums(graph, {down: -1})
        if opposite and (*node.weights, node.value) == (1, -1, 0):
            return Activation(index, "sign", up, scale, offset)
    return Activation(index, "", at, scale, offset)


def softmax_scores(graph: Graph, outputs: Sequence[int]) -> list[int] | None:
    """The scores, if these nodes are their softmax."""
    nodes = graph.nodes
    quotients = [nodes[activation(graph, node).sum] for node in outputs]
    if any(node.op != "div" or node.args[1] != quotients[0].args[1] for node in quotients):
        return None
    tops = [node.args[0] for node in quotients]
    if open_sums(graph, {quotients[0].args[1]: 1}) != (dict.fromkeys(tops, 1), 0):
        return None
    if any(nodes[top].op != "exp" for top in tops):
        return None
    scores = [nodes[top].args[0] for top in tops]
    # The largest score is taken from each only against overflow, and changes no derivative.
    parts = [nodes[score] for score in scores]
    if all((p.op, *p.weights, p.value) == ("sum", 1, -1, 0) for p in parts):
        return [p.args[0] for p in parts] if len({p.args[1] for p in parts}) == 1 else scores
    return scores
