"""The part that each parameter plays, and from that its size, its first value and the columns' scaling.

Adam learns on columns of mean 0 and spread 1. That is the same network with other numbers, so the weights
that it finds are turned back into those for the columns as they are.
"""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from typing import NamedTuple

import numpy as np

from nndsl.ir.numbers import Array, to_float
from nndsl.train.trainability import Shape


class Weight(NamedTuple):
    param: int
    factor: float
    source: int | None
    """None for a bias."""
    own: bool
    """Whether this is the parameter's only use."""


def spread(columns: Array) -> Array:
    """Each column's standard deviation, but at least a sixth of its range, lest a rare value be blown up."""
    top = np.abs(columns).max(axis=0, initial=1e-300)
    found = top * np.maximum((columns / top).std(axis=0), np.ptp(columns / top, axis=0) / 6)
    return np.where(found > top * 1e-14, found, np.where(top > 1e-300, top, 1))


def centre(columns: Array) -> Array:
    """Each column's mean, which for a constant column is exactly its value."""
    return np.asarray((columns / len(columns)).sum(axis=0).clip(columns.min(axis=0), columns.max(axis=0)))


class Scaling:
    def __init__(self, shape: Shape, columns: list[int], data: Array, rescale: bool) -> None:
        """`data` has a column for each of these nodes. With `rescale`, `scaled` changes those that it can."""
        self._nodes, self._data, count = shape.nodes, data, len(shape.graph.params)
        self._columns = {node: at for at, node in enumerate(columns)}
        self._uses = Counter(arg for index in shape.moving for arg in self._nodes[index].args)
        self._uses.update(head.node for head in shape.heads)
        self._sums = self._find_sums(shape)
        self._mean, self._spread = np.zeros(len(columns)), np.ones(len(columns))
        self._factor, self._shift = np.ones(count), np.zeros(count)
        self.sizes = np.ones(count)
        """How large a change in each parameter is a large one."""
        self.decaying = np.zeros(count)
        self.frozen = np.zeros(count, bool)
        """The parameters on constant columns, of which the data says nothing."""
        self._constant = (data == data[0]).all(axis=0) & rescale
        self._deviation, self._first = np.zeros(count), np.ones(count)
        self._centres: dict[int, list[tuple[int, float]]] = defaultdict(list)
        if rescale:
            self._scale_columns()
        self._link_biases()
        self._find_sizes()

    def _find_sums(self, shape: Shape) -> dict[int, list[Weight]]:
        nodes, uses = self._nodes, self._uses

        def param(index: int) -> tuple[int, float, bool] | None:
            node, factor, own = nodes[index], 1.0, uses[index] == 1
            if node.op == "sum" and len(node.args) == 1 and not node.value:  # As in `-? x`.
                node, factor = nodes[node.args[0]], to_float(node.weights[0])
                own = own and uses[nodes[index].args[0]] == 1
            return (int(node.value), factor, own) if node.op == "param" and factor else None

        def weight(index: int, factor: float) -> Weight | None:
            if nodes[index].op == "param":
                return Weight(int(nodes[index].value), factor, None, uses[index] == 1)
            if nodes[index].op == "mul":
                for a, b in (nodes[index].args, nodes[index].args[::-1]):
                    if found := param(a):
                        return Weight(found[0], factor * found[1], b, found[2] and uses[index] == 1)
            return None

        sums = {}
        inside: set[int] = set()
        for index in sorted(shape.moving, reverse=True):
            node = nodes[index]
            if node.op == "sum" and len(node.args) > 1:
                inside.update(node.args)
                terms = [weight(arg, to_float(w)) for arg, w in zip(node.args, node.weights) if w]
                sums[index] = [term for term in terms if term]
            elif node.op == "mul" and index not in inside and (term := weight(index, 1)):
                sums[index] = [term]
        return sums

    def _bias(self, index: int) -> Weight | None:
        return next((term for term in self._sums[index] if term.source is None and term.own), None)

    def _scale_columns(self) -> None:
        weighted: Counter[int | None] = Counter()
        biased: Counter[int | None] = Counter()
        for index, terms in self._sums.items():
            sources = [term.source for term in terms if term.own]
            weighted.update(sources)
            biased.update(sources if self._bias(index) else ())
        spreads, means = spread(self._data), centre(self._data)
        for node, at in self._columns.items():
            if biased[node] == self._uses[node]:
                self._mean[at], self._spread[at] = means[at], spreads[at]
            elif weighted[node] == self._uses[node]:
                self._spread[at] = math.hypot(means[at], spreads[at])

    def _link_biases(self) -> None:
        links = []
        for index, terms in self._sums.items():
            bias = self._bias(index)
            for term in terms:
                if term.own and term.source in self._columns:
                    at = self._columns[term.source]
                    self._factor[term.param] = 1 / self._spread[at]
                    if bias and self._mean[at]:
                        links.append((bias.param, term.param, -self._mean[at] * term.factor / bias.factor))
        table = np.array(links).reshape(-1, 3)
        self._biases, self._weights, self._shares = (
            table[:, 0].astype(int),
            table[:, 1].astype(int),
            table[:, 2],
        )

    def _find_sizes(self) -> None:
        data = self.scaled(self._data)
        spreads = spread(data)
        magnitudes = np.hypot(centre(data), spreads)
        gains, placed = [], set()
        for index, terms in self._sums.items():
            node, fan_in = self._nodes[index], sum(term.source is not None for term in terms)
            fixed = [(self._columns[a], w) for a, w in zip(node.args, node.weights) if a in self._columns]
            bias = self._bias(index)
            for term in terms:
                size = 1 / abs(term.factor)
                if term.source is None and len(node.args) == 2 and fixed:  # As in `x - centre`.
                    ratio = -to_float(fixed[0][1]) / term.factor
                    self._centres[fixed[0][0]].append((term.param, ratio))
                    size, deviation = abs(ratio) * spreads[fixed[0][0]] or 1, 0.05
                    self.frozen[term.param] = term.own and self._constant[fixed[0][0]]
                elif term.source is None:
                    deviation = 0.3
                elif node.op == "mul" and term.source not in self._columns:  # As in `-gamma * distance`.
                    gains.append(term.param)
                    continue
                else:
                    size /= magnitudes[self._columns[term.source]] if term.source in self._columns else 1
                    deviation, self.decaying[term.param] = fan_in**-0.5, 1 / size / size
                    if term.own and term.source in self._columns:
                        # In a sum with no bias, a constant column other than 0 is the bias.
                        at = self._columns[term.source]
                        self.frozen[term.param] = self._constant[at] and bool(bias or not self._data[0, at])
                placed.add(term.param)
                self.sizes[term.param], self._deviation[term.param], self._first[term.param] = (
                    size,
                    deviation,
                    0,
                )
        # What is left is such as a width or a slope, which should start positive and at the data's own scale.
        reach = math.hypot(*(spreads[at] for at in self._centres if not self._constant[at])) / 2 or 1
        others = [param for param in range(len(self.sizes)) if param not in placed]
        self.sizes[others], self._deviation[others] = reach, 0.1
        self.sizes[[param for param in gains if param not in placed]] = 0.5 / reach**2
        self._deviation[self.frozen] = self.decaying[self.frozen] = 0

    def scale_output(self, index: int, wanted: Array) -> tuple[float, float] | None:
        """Lets a sum of nothing but weights learn `(wanted - mean) / spread`, and gives those two."""
        node, terms = self._nodes[index], self._sums.get(index, [])
        if self._uses[index] != 1 or not self.all_own(index) or node.value or not len(wanted):
            return None
        bias, mean, size = self._bias(index), float(centre(wanted)), float(spread(wanted))
        if bias:
            self._shift[bias.param] = mean / bias.factor
            if (wanted == mean).all():  # The bias alone is the answer, so the sum starts there.
                self._deviation[[term.param for term in terms]] = 0
        else:
            mean, size = 0, math.hypot(mean, size)
        self._factor[[term.param for term in terms]] *= size
        return mean, size

    def all_own(self, index: int) -> list[int]:
        """A sum's parameters, if each term has one that is used nowhere else."""
        node, terms = self._nodes[index], self._sums.get(index, [])
        whole = len(terms) == (len(node.args) if node.op == "sum" else 1) and all(term.own for term in terms)
        return [term.param for term in terms] * whole

    def scaled(self, data: Array) -> Array:
        return np.asarray((data - self._mean) / self._spread)

    def draw(self, random: np.random.Generator, gain: float) -> Array:
        """First values. A centre starts near a row of the data, and each at a different one."""
        noise = random.standard_normal(len(self.sizes)) * self._deviation
        values: Array = self.sizes * (self._first + noise * np.where(self._first, 1, gain))
        rows = random.permutation(np.unique(self._data, axis=0)) if self._centres else self._data
        for column, centres in self._centres.items():
            for at, (param, ratio) in enumerate(centres):
                values[param] += ratio * rows[at % len(rows), column]
        return values

    def _carried(self, values: Array) -> Array:
        return self._shift + np.bincount(self._biases, self._shares * values[self._weights], len(values))

    def outward(self, learnt: Array, digits: int | None = None) -> Array:
        """The file's numbers from Adam's. Each bias makes up for the rounding of its weights."""

        def rounded(values: Array) -> Array:
            if digits is None:
                return values
            places = digits - np.round(np.log10(self.sizes) + np.log10(self._factor)).astype(int)
            return np.array([round(value, place) for value, place in zip(values.tolist(), places.tolist())])

        plain = learnt * self._factor
        return rounded(plain + self._carried(rounded(plain)))

    def inward(self, values: Array) -> Array:
        return np.asarray((values - self._carried(values)) / self._factor)
