"""Branch and bound: splits the box of inputs until bounds settle every part, or a point in one is found."""

from __future__ import annotations

import math
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from nndsl.diagnostics import counted
from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import Array, Number, decimal, tidy, to_float
from nndsl.verify.formula import Formula
from nndsl.verify.linear_bounds import Bounds
from nndsl.verify.portfolio import Answer, Point, Search, Stuck
from nndsl.verify.relaxations import HUGE

TIE = "the two sides come too close for bounds to tell them apart"
BATCH_CELLS = 1 << 18
MOST_WAITING = 1 << 25
MOST_SLIVERS = 200
"""A sliver is a box that is still undecided, but too small to split."""


def settle(formula: Formula, root: int, point: Point) -> bool | None:
    """Evaluates a bit at one point over the reals. None if interval bounds are too wide to decide it."""
    fixed, (bit,) = formula.at(point, [root])
    if (value := fixed.value(bit)) is not None:
        return bool(value)
    found = Bounds(fixed, bit).over(np.zeros((1, 0)), np.zeros((1, 0)))
    return bool(found.low[0]) if found.low[0] == found.high[0] else None


def box_of(formula: Formula, root: int) -> dict[int, list[Number]]:
    """Each variable's range, narrowed by the comparisons with a constant that the bit needs."""
    box = {index: list(formula.types[index][:2]) for index in formula.variables(root)}
    waiting: list[tuple[int, int, Number]] = [(root, 1, -1)]  # Each says: sign * node + shift >= 0.
    seen = set()
    while waiting:
        index, sign, shift = waiting.pop()
        terms, bias = open_sums(formula.graph, {index: sign})
        bias += shift
        if len(terms) == 1 and (only := next(iter(terms))) in box and formula.types[only].grid is None:
            end, (low, high) = tidy(Fraction(-bias) / Fraction(terms[only])), box[only]
            box[only] = [max(low, end), high] if terms[only] > 0 else [low, min(high, end)]
        elif all(formula.types[term].bit for term in terms):
            spare = bias + sum(weight for weight in terms.values() if weight > 0)
            for term, weight in terms.items():
                if -spare <= weight <= spare or term in seen:
                    continue
                seen.add(term)
                node, on = formula.nodes[term], weight > 0
                if node.op == "input":
                    box[term] = [int(on), int(on)]
                elif node.op == "step":
                    waiting.append((node.args[0], 1 if on else -1, 0))
                elif node.op == "zero" and on:
                    waiting += [(node.args[0], 1, 0), (node.args[0], -1, 0)]
    return box


def _middle(low: Array, high: Array) -> Array:
    """Where to split each interval. An unbounded one is split at 0, and then at doubling distances."""
    with np.errstate(invalid="ignore"):
        upward, downward = np.where(low < 0, 0, 2 * low + 1), np.where(high > 0, 0, 2 * high - 1)
        return np.where(np.isinf(high), upward, np.where(np.isinf(low), downward, low / 2 + high / 2))


class Boxes:
    def __init__(self, formula: Formula, root: int) -> None:
        self.formula, self.root, self.bounds = formula, root, Bounds(formula, root)
        self.box = box_of(formula, root)
        self.bits = np.array([formula.types[index].bit for index in self.box], bool)
        ends = np.array([[*map(to_float, ends)] for ends in self.box.values()]).reshape(-1, 2)
        self.low = np.where(self.bits, ends[:, 0], np.nextafter(ends[:, 0], -np.inf))
        self.high = np.where(self.bits, ends[:, 1], np.nextafter(ends[:, 1], np.inf))
        widths = [len(layer.gap) for layer in self.bounds.layers]
        planes = max(widths) * max(widths[1:], default=0) // 8
        self.batch = max(4, min(4096, BATCH_CELLS // max(self.bounds.size, planes)))

    def _exact(self, row: Array) -> Point:
        cells = (decimal(repr(cell)) for cell in np.clip(row, -HUGE, HUGE).tolist())
        return {
            index: min(max(cell, low), high) for cell, (index, (low, high)) in zip(cells, self.box.items())
        }

    def _hit(self, rows: Array, doubtful: int = 0) -> Point | None:
        """A row at which the bit is 1, if any. Of the rows that bounds leave open, `doubtful` are tried."""
        rows = np.where(self.bits, rows.round(), rows)
        found = self.bounds.over(rows, rows)
        for row in [*rows[found.low][:2], *rows[found.high & ~found.low][:doubtful]]:
            if settle(self.formula, self.root, point := self._exact(row)):
                return point
        return None

    def _samples(self) -> Iterator[Array]:
        rng, shape = np.random.default_rng(0), (self.batch, len(self.box))
        plain = rng.integers(-2, 3, shape) * 1.0
        plain[:2] = [[0], [1]]
        yield np.clip(plain, self.low, self.high)
        anywhere = np.clip(
            rng.normal(size=shape) * 10.0 ** rng.integers(-1, 4, (shape[0], 1)), self.low, self.high
        )
        bounded = (self.low > -HUGE) & (self.high < HUGE)
        low, high = np.where(bounded, self.low, anywhere), np.where(bounded, self.high, anywhere)
        for part in (rng.random(shape).round(), rng.random(shape)):
            yield low + part * (high - low)

    def sample(self) -> Point | None:
        if any(low > high for low, high in self.box.values()):
            return None
        return next((point for rows in self._samples() if (point := self._hit(rows, 2)) is not None), None)

    def search(self) -> Search[Answer]:
        finite = bool(self.bits.all())
        empty = any(low > high for low, high in self.box.values())
        waiting = [] if empty else [np.stack([self.low, self.high])[None]]
        done = slivers = 0
        while waiting:
            boxes = waiting.pop()
            while waiting and len(boxes) < self.batch:
                boxes = np.concatenate([waiting.pop(), boxes])
            if len(boxes) > self.batch:
                waiting.append(boxes[: -self.batch])
                boxes = boxes[-self.batch :]
            found = self.bounds.over(boxes[:, 0], boxes[:, 1], tight=not finite)
            done += int((~found.high).sum())
            boxes, blame, lean = boxes[found.high], found.blame[found.high], found.lean[found.high]
            low, high = boxes[:, 0], boxes[:, 1]
            middle = _middle(low, high)
            corners = [np.where(side * lean > 0, high, low) for side in (1, -1) if lean.any()]
            if (point := self._hit(np.clip(np.vstack([middle, *corners]), -HUGE, HUGE))) is not None:
                return Answer(point, "by splitting the inputs")
            wide = high - low > np.where(self.bits, 0, 1e-12 * np.abs(middle) + 1e-30)
            wide &= np.abs(middle) < 1e30
            for row in middle[~wide.any(axis=1)]:
                if bit := settle(self.formula, self.root, point := self._exact(row)):
                    return Answer(point, "by splitting the inputs")
                if bit is None or not finite:
                    slivers += 1
                yield
            if slivers > MOST_SLIVERS:
                break
            if (keep := wide.any(axis=1)).any():
                waiting.append(self._halves(boxes[keep], middle[keep], blame[keep], wide[keep]))
            if sum(part.size for part in waiting) > MOST_WAITING:
                raise Stuck("it has too many inputs for bounds to settle it")
            yield
        if slivers:
            raise Stuck(TIE)
        return Answer(
            None,
            "by enumeration" if finite else f"by bounds on {counted(max(done, 1), 'part')} of the inputs",
        )

    def _halves(self, boxes: Array, middle: Array, blame: Array, wide: Array) -> Array:
        """Splits each box along the input that widens its bounds most, unless that is far the narrowest."""
        whole = np.where(np.isinf(self.high - self.low), 1 + np.abs(middle), self.high - self.low)
        left = np.where(wide, np.minimum((boxes[:, 1] - boxes[:, 0]) / np.maximum(whole, 1e-300), 1), 0)
        score = (
            blame / (blame.sum(axis=1, keepdims=True) + math.ulp(0)) + 1e-3 * left / left.max(axis=1)[:, None]
        )
        behind = left < 1e-4 * left.max(axis=1)[:, None]
        side = np.where(wide & ~behind, score, -1).argmax(axis=1)
        rows = np.arange(len(boxes))
        halves, cut = np.repeat(boxes, 2, axis=0), middle[rows, side]
        halves[2 * rows, 0, side] = np.where(self.bits[side], 1, cut)
        halves[2 * rows + 1, 1, side] = np.where(self.bits[side], 0, cut)
        return halves
