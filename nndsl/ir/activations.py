"""Recognises which function a node applies to a sum, however that was written.

`Neuron.activation` is only the name that the source used, which is what people are shown.
"""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from nndsl.ir.graph import Graph, Neuron
from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import Number
from nndsl.ir.ops import apply

THRESHOLDS = ("step", "positive", "sign")
SMALL_FORMULA = 30
"""The most nodes of one neuron that are searched for a threshold."""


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


def activated_sum(graph: Graph, neuron: Neuron) -> int | None:
    """What the neuron's activation is applied to.

    For a formula, as in a veto, it is the sum of inputs under a threshold, if there is just one.
    """
    if neuron.sum is not None:
        return neuron.sum
    inner = [neuron.node]
    for index in inner:
        inner += {arg for arg in graph.nodes[index].args if arg not in graph.names and arg not in inner}
        if len(inner) > SMALL_FORMULA:
            return None
    tests = {found.sum for index in inner if (found := activation(graph, index)).is_threshold}
    direct = [test for test in tests if set(open_sums(graph, {test: 1})[0]) <= set(graph.input_nodes)]
    return direct[0] if len(direct) == 1 else None


def cut_off(graph: Graph, index: int) -> Number | None:
    """For a neuron with two labels, the value from which the second wins; None if that is not clear."""
    found, kind = activation(graph, index), graph.types[index]
    function = found.function if (found.scale, found.offset) == (1, 0) else ""
    if kind.bit or function == "sigmoid":
        return Fraction(1, 2)
    if kind.bipolar or function == "tanh":
        return 0
    # `1 - sigmoid(s)` is a sum too, but read from 0 up it would always give the second label.
    return 0 if _is_plain_sum(graph, index) and (kind.low < 0 or kind.grid is not None) else None


def _is_plain_sum(graph: Graph, index: int) -> bool:
    """Whether it is a sum, or a copy of one, that does not spell out an activation such as `leaky_relu`."""
    while True:
        node, neuron = graph.nodes[index], graph.named.get(index)
        written = neuron.activation if neuron else ""
        if written or node.op != "sum" or (tuple(node.weights), node.value) != ((1,), 0):
            return node.op in ("sum", "trainable_sum", "input") and written in ("", "linear")
        index = node.args[0]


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
