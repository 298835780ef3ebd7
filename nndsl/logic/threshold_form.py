"""Reads a graph as thresholds on bits, for circuits, BLIF, `minimize` and `check --explain`.

A node with two values stands for one bit, which is 1 at the higher value. A weighted sum of such nodes is
then a sum of bits with whole weights, and comparing it with 0 is exact.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from itertools import product
from typing import NamedTuple

from nndsl.ir.graph import Graph
from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import Number, integers
from nndsl.ir.ops import COMPARISONS, OPS, apply

Levels = tuple[Number, Number]
"""The values of a node for which its bit is 0 and 1."""
WeightedSignals = Sequence[tuple[int, int]]
"""Pairs of a signal and its weight."""


class NotThreshold(Exception):
    """This node is no function of bits that can be read as thresholds."""

    def __init__(self, node: int) -> None:
        self.node = node


class ThresholdForm(NamedTuple):
    """A node's value times `scale`, as `bias` plus the weights of the sources whose bits are 1."""

    sources: list[int]
    weights: list[int]
    bias: int
    scale: int


def levels(graph: Graph, node: int) -> Levels:
    kind = graph.types[node]
    if not kind.two_valued:
        raise NotThreshold(node)
    return kind.low, kind.high


def threshold_form(
    graph: Graph,
    node: int,
    threshold: Number = 0,
    *,
    levels_of: Callable[[Graph, int], Levels] = levels,
    opens: Callable[[int], bool] = lambda _: True,
    most_terms: float = math.inf,
) -> ThresholdForm:
    """The node's value less `threshold`. Sums that `opens` accepts are multiplied out, up to `most_terms`."""
    terms, bias = open_sums(graph, {node: 1}, opens, most_terms)
    bias -= threshold
    steps = []
    for source, weight in terms.items():
        low, high = levels_of(graph, source)
        if low:
            bias += weight * low
        steps.append(weight * (high - low))
    (*weights, whole_bias), scale = integers([*steps, bias])
    return ThresholdForm(list(terms), weights, whole_bias, scale)


class ThresholdReader(ABC):
    """Gives each two-valued node a signal. A subclass says what a signal is, and makes the gates."""

    widest_table: int
    """The most arguments of an operation that is read from its truth table."""
    most_terms: float = math.inf

    def __init__(self, graph: Graph, leaves: dict[int, int]) -> None:
        """`leaves` has the signals of the inputs and the delays."""
        self.graph = graph
        self.signals = leaves
        """For a node with two values, the signal that is 1 at the higher."""

    @abstractmethod
    def at_least_zero(self, terms: WeightedSignals, bias: int) -> int:
        """The signal for `bias` plus the weighted signals being 0 or more."""

    @abstractmethod
    def lookup(self, table: int, signals: Sequence[int]) -> int:
        """The signal with this truth table, in which the first signal is the lowest bit of a row's number."""

    def read(self, nodes: Iterable[int]) -> None:
        """Each node comes after its arguments. A sum gets no signal: it is opened where it is compared."""
        for index in nodes:
            if self.graph.nodes[index].op not in ("input", "delay", "sum", "const"):
                self.signals[index] = self.operation(index)

    def operation(self, index: int) -> int:
        graph, node = self.graph, self.graph.nodes[index]
        low, high = levels(graph, index)
        if node.op in COMPARISONS:
            if low == high and graph.types[node.args[0]].grid is not None:
                # With only one value, the node's bit has weight 0 in every sum, so any signal will do.
                return self.lookup(0, ())
            return self.compare(node.op, node.args[0])
        if node.op not in OPS:
            raise NotThreshold(index)
        ends = [levels(graph, arg) for arg in node.args]
        and_or = node.op in ("min", "max") and len(set(ends)) == 1
        if len(ends) > self.widest_table and not and_or:
            raise NotThreshold(index)
        signals = [self.compare("positive", arg, lower) for arg, (lower, _) in zip(node.args, ends)]
        if and_or:
            needed = len(signals) if node.op == "min" else 1
            return self.at_least_zero([(signal, 1) for signal in signals], -needed)
        rows = (reversed(row) for row in product(*reversed(ends)))
        table = sum(1 << at for at, row in enumerate(rows) if apply(node.op, *row) == high)
        return self.lookup(table, signals)

    def compare(self, op: str, index: int, threshold: Number = 0) -> int:
        """Whether the node is at least (`step`), above (`positive`) or at (`zero`) `threshold`."""
        sources, weights, bias, _ = threshold_form(self.graph, index, threshold, most_terms=self.most_terms)
        try:
            terms = [(self.signals[source], weight) for source, weight in zip(sources, weights)]
        except KeyError:  # A sum was left unopened, past `most_terms`.
            raise NotThreshold(index) from None
        if op == "step":
            return self.at_least_zero(terms, bias)
        if op == "positive":
            return self.at_least_zero(terms, bias - 1)
        first_only = 0b0010
        return self.lookup(first_only, [self.at_least_zero(terms, bias), self.at_least_zero(terms, bias - 1)])
