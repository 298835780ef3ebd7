"""Bounds on a bit of a formula, for many boxes of inputs at once.

Ranges go forwards. Where they are too wide, a sum is written back through the planes of every earlier layer
until it is a plane over the inputs, as in CROWN and DeepPoly. Each plane is first moved outwards by more
than all the rounding that its use can cause, so what comes out holds for the exact numbers.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import Array, Number, to_float
from nndsl.verify.formula import Formula
from nndsl.verify.portfolio import Stuck, check_time
from nndsl.verify.relaxations import HUGE, TINY, Plane, Range, outwards, planes, value_range

WIDEST = 256
DEEPEST = 40
"""A sum is written back through at most this many layers, or the work would grow as the depth squared."""
KINKED = ("step", "zero", "relu")
"""The operations of a formula that are linear on each side of 0."""


@dataclass
class Sums:
    """One argument of each operation of a layer, as weighted sums of earlier layers."""

    weights: dict[int, Array]
    bias: Array


@dataclass
class OpLayer:
    """Nodes with one operation, at one depth. They need not share arguments, as the rows of a matrix do."""

    op: str
    args: list[Sums]
    gap: Array
    logic: bool
    """It compares values on a grid, which planes would not help."""


class Found(NamedTuple):
    low: Array
    high: Array
    blame: Array
    """For each box and variable, how much of the doubt its width causes."""
    lean: Array
    """For each box and variable, the slope of the comparison that is nearest to being settled."""


def _float(value: Number) -> float:
    if value and not 1 / HUGE < abs(to_float(value)) < HUGE:
        raise Stuck("its numbers are too large or too small for bounds")
    return float(value)


class Bounds:
    def __init__(self, formula: Formula, root: int) -> None:
        self.formula, self.variables = formula, formula.variables(root)
        self.places = {index: (0, at) for at, index in enumerate(self.variables)}
        self.layers = [OpLayer("input", [], np.zeros(len(self.variables)), False)]
        depths: dict[int, int] = {}
        groups = defaultdict(list)
        for index in formula.cone(root):
            node = formula.nodes[index]
            step = node.op not in ("input", "const", "sum")
            depths[index] = step + max((depths[arg] for arg in node.args), default=0)
            if step:
                logic = node.op in ("step", "zero") and formula.types[node.args[0]].grid is not None
                groups[depths[index], node.op, logic].append(index)
        for (_, op, logic), members in sorted(groups.items()):
            for start in range(0, len(members), WIDEST):
                self._add_layer(op, members[start : start + WIDEST], logic)
        self.result = self._sums([root])
        self.size = len(depths)
        self.rounding = (4 * self.size + 100) * 2.0**-52
        """No product passes through more additions than there are nodes."""

    def _add_layer(self, op: str, members: list[int], logic: bool) -> None:
        columns = list(zip(*(self.formula.nodes[index].args for index in members)))
        if op == "div":
            del columns[0]  # In a formula it is always 1.
        gaps = []
        for low, _, grid in (self.formula.types[arg] for arg in columns[0]):
            gaps.append(_float(-low % grid or grid) / 2 if logic and grid else 0.0)
        self.layers.append(OpLayer(op, [self._sums(list(args)) for args in columns], np.array(gaps), logic))
        self.places |= {index: (len(self.layers) - 1, at) for at, index in enumerate(members)}

    def _sums(self, roots: list[int]) -> Sums:
        found = Sums({}, np.zeros(len(roots)))
        for row, root in enumerate(roots):
            check_time()
            terms, bias = open_sums(self.formula.graph, {root: 1})
            found.bias[row] = _float(bias)
            for index, weight in terms.items():
                layer, at = self.places[index]
                if layer not in found.weights:
                    found.weights[layer] = np.zeros((len(roots), len(self.layers[layer].gap)))
                found.weights[layer][row, at] = _float(weight)
        return found

    def over(self, low: Array, high: Array, tight: bool = False) -> Found:
        """The bit's range in each box. `tight` uses planes as well as ranges."""
        with np.errstate(all="ignore"):
            return _Pass(self, low, high).run(tight)


class _Pass:
    def __init__(self, bounds: Bounds, low: Array, high: Array) -> None:
        self.bounds, self.count = bounds, len(low)
        self.values = [
            (
                np.where(low > -HUGE, np.minimum(low, HUGE), -np.inf),
                np.where(high < HUGE, np.maximum(high, -HUGE), np.inf),
            )
        ]
        self.planes: dict[int, tuple[Plane, Plane]] = {}
        self.blame, self.lean = np.zeros(low.shape), np.zeros(low.shape)

    def run(self, tight: bool) -> Found:
        for number, layer in enumerate(self.bounds.layers[1:], 1):
            check_time()
            args, sizes = zip(*map(self._range, layer.args))
            if tight and not layer.logic:
                for sums, arg, size in zip(layer.args, args, sizes):
                    self._tighten(layer.op, sums, arg, size)
            self.values.append(value_range(layer.op, args, layer.gap))
            if tight:
                self.planes[number] = self._widened(planes(layer.op, args, self.values[-1]), sizes)
        (low, high), _ = self._range(self.bounds.result)
        return Found(low[:, 0] > 0.5, high[:, 0] > 0.5, self.blame, self.lean)

    def _range(self, sums: Sums) -> tuple[Range, Array]:
        """With the sum of the sizes of the terms, which limits the rounding."""
        low = np.tile(sums.bias, (self.count, 1))
        high, size = low.copy(), np.abs(low)
        for layer, weights in sums.weights.items():
            least, most = self.values[layer]
            up, down = np.maximum(weights, 0).T, np.minimum(weights, 0).T
            below, above = np.isinf(least), np.isinf(most)
            if below.any() or above.any():
                low[below @ up - above @ down > 0], high[above @ up - below @ down > 0] = -np.inf, np.inf
                least, most = np.where(below, 0, least), np.where(above, 0, most)
            low += least @ up + most @ down
            high += most @ up + least @ down
            size += np.maximum(np.abs(least), np.abs(most)) @ (up - down)
        error = size * self.bounds.rounding
        low, high = outwards(low - error, high + error)
        return (low, high), np.where(np.isinf(high - low), np.inf, size)

    def _widened(self, pair: tuple[Plane, Plane], sizes: tuple[Array, ...]) -> tuple[Plane, Plane]:
        below, above = pair
        total = np.abs(below.offset) + np.abs(above.offset)
        for one, other, size in zip(below.slopes, above.slopes, sizes):
            steepest = np.maximum(np.abs(one), np.abs(other))
            total += np.where(steepest == 0, 0, steepest * size)
        if len(sizes) == 2:  # The slopes of `max` are rounded so that they need not add up to 1.
            total += sizes[0] + sizes[1]
        error = total * self.bounds.rounding + TINY
        return Plane(below.slopes, below.offset - error), Plane(above.slopes, above.offset + error)

    def _tighten(self, op: str, sums: Sums, arg: Range, size: Array) -> None:
        """Narrows `arg` in place. A kink matters only where the range holds it."""
        low, high = arg
        boxes, rows = np.nonzero(np.isfinite(size) & ((low < 0) & (high > 0) | (op not in KINKED)))
        if not len(rows):
            return
        both, signs = np.tile(boxes, 2), np.repeat([1.0, -1.0], len(rows))
        start = {layer: np.vstack([w[rows], -w[rows]]) for layer, w in sums.weights.items()}
        slopes, top = self._highest(start, both)
        top += signs * np.tile(sums.bias[rows], 2) + np.tile(size[boxes, rows], 2) * self.bounds.rounding
        top = outwards(top, np.where(np.isfinite(top), top, np.inf))[1].reshape(2, -1)
        high[boxes, rows] = most = np.minimum(high[boxes, rows], top[0])
        low[boxes, rows] = least = np.maximum(low[boxes, rows], -top[1])

        slopes = slopes.reshape(2, len(rows), -1)
        pull = np.abs(slopes).sum(axis=0) * (self.values[0][1] - self.values[0][0])[boxes]
        doubt = (
            np.maximum(np.minimum(most, -least), 0) / (most - least) if op in KINKED else np.ones(len(rows))
        )
        share = pull * (doubt / pull.sum(axis=1))[:, None]
        np.add.at(self.blame, boxes, np.nan_to_num(share, posinf=0))
        if op in ("step", "zero"):
            order = np.argsort(np.where(doubt > 0, -doubt, -1))
            self.lean[boxes[order]] = np.nan_to_num(slopes[0] - slopes[1])[order]

    def _highest(self, weights: dict[int, Array], boxes: Array) -> tuple[Array, Array]:
        """A plane over the inputs that is above each sum in its box: the slopes, and the highest value."""
        total = np.zeros(len(boxes))
        for _ in range(DEEPEST):
            if not (number := max(weights, default=0)):
                break
            own, (below, above) = weights.pop(number), self.planes[number]
            up = np.maximum(own, 0)
            down = own - up
            total += np.vecdot(up, above.offset[boxes]) + np.vecdot(down, below.offset[boxes])
            for sums, under, over in zip(self.bounds.layers[number].args, below.slopes, above.slopes):
                through = up * over[boxes] + down * under[boxes]
                total += through @ sums.bias
                for layer, matrix in sums.weights.items():
                    weights[layer] = (
                        weights[layer] + through @ matrix if layer in weights else through @ matrix
                    )
        slopes = weights.setdefault(0, np.zeros((len(boxes), len(self.bounds.variables))))
        for number, own in weights.items():
            low, high = (end[boxes] for end in self.values[number])
            terms = np.where(own == 0, 0, np.maximum(own * low, own * high))
            total += terms.sum(axis=1) + np.abs(terms).sum(axis=1) * self.bounds.rounding
        return slopes, total
