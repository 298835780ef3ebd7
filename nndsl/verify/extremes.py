"""The highest value of a node of a formula: a proved bound, and the highest value that was found.

It asks `solve` whether the node can pass one level after another, so every method of proof serves it.
"""

from __future__ import annotations

import math
from contextlib import suppress
from fractions import Fraction

from nndsl.ir.numbers import Number, tidy, to_float
from nndsl.verify import smt
from nndsl.verify.bounding.attack import attack
from nndsl.verify.bounding.goal import goals_of
from nndsl.verify.bounding.linear_bounds import root_ranges
from nndsl.verify.bounding.point_values import enclose, settle
from nndsl.verify.formula import Formula
from nndsl.verify.portfolio import Point, Progress, Search, Stuck, overheard, report
from nndsl.verify.solve import solve

FAR = 10**30
"""A value that passes this counts as having no bound."""
STRIDE = 8
"""Each level is this many times nearer to the value found, and costs far more than all before it."""
TOLERANCE, HEAD_START = 1e-3, 1


class Maximum:
    def __init__(self, formula: Formula, node: int, given: int) -> None:
        """Over the points where the bit `given` is 1, which should also say that the node is defined.

        It is done when the bound is within `TOLERANCE` of the value found, as a share of that value's size,
        or of a thousandth of the first gap if that is more. A node on a grid gets its exact maximum.
        """
        self.formula, self.node, self.given = formula, node, given
        self.bound: Number = formula.types[node].high
        """Proved. It is minus infinity if nothing meets `given`."""
        self.found: Number = -math.inf
        """The value at `point` is at least this. Where that value is a fraction, this is it."""
        self.point: Point | None = None
        self.done = False
        self._scale, self._missed = 0.0, False
        self._parts, self._head_start = Progress(), 0

    def progress(self) -> Progress:
        bound = to_float(self.bound)
        bound = bound if bound >= self.bound else math.nextafter(bound, math.inf)
        return self._parts._replace(bound=bound, found=to_float(self.found), point=self.point)

    def search(self) -> Search[None]:
        if self.point is None:
            if (point := (yield from self._solve(self.given))) is None:
                self.bound, self.done = -math.inf, True
                return
            self._consider(point)
        with suppress(Stuck):
            yield from self._estimate()
        while not self._near():
            report(self.progress)
            level = self._level()
            f = self.formula
            point = yield from self._solve(f.every([self.given, f.above(self.node, level)]))
            self._missed = point is not None
            if point is None:
                self.bound = self._on_grid(level)
            else:
                self._consider(point)
                self.found = max(self.found, level)
        self.done = True
        report(self.progress)

    def _solve(self, bit: int) -> Search[Point | None]:
        """Passes on only the counts of parts, since the margins of these questions mean nothing outside."""

        def own_progress(parts: Progress) -> Progress:
            self._parts = parts
            return self.progress()

        point, how = yield from overheard(solve(self.formula, bit, self._head_start), own_progress)
        # One level is much like the next, so once bounds have beaten the exact solver they go first.
        self._head_start = HEAD_START if self._parts.settled and how != smt.HOW else 0
        return point

    def _consider(self, point: Point) -> None:
        low = enclose(self.formula, self.node, point)[0]
        if self.point is None or low > self.found:
            self.found, self.point = low, point

    def _estimate(self) -> Search[None]:
        """A first bound from one pass over each box, and a first value from an attack."""
        f, tops = self.formula, []
        for goal in goals_of(f, self.given, objective=self.node):
            _, high = root_ranges(goal.layers, goal.low[None], goal.high[None], tight=True)
            tops.append(high[0, goal.members[0, 0]])
            for round in range(2):
                attack(goal, round)
                yield
            if (point := goal.best_point) is not None and settle(f, self.given, point):
                self._consider(point)
        if (top := max(tops, default=math.inf)) < self.bound:
            self.bound = self._on_grid(Fraction(top) if math.isfinite(top) else top)

    def _on_grid(self, bound: Number) -> Number:
        low, _, grid = self.formula.types[self.node]
        return bound if grid is None else tidy(low + (bound - low) // grid * grid)

    def _near(self) -> bool:
        gap = to_float(self.bound) - to_float(self.found)
        if self.formula.types[self.node].grid is not None or not gap < math.inf:
            return self.found >= min(self.bound, FAR)
        self._scale = self._scale or min(gap, 1) / 1000
        return gap <= TOLERANCE * max(abs(to_float(self.found)), self._scale)

    def _level(self) -> Number:
        """A short decimal between the value found and the bound."""
        if self.found == -math.inf:
            raise Stuck("its value is too large for bounds")
        found = Fraction(self.found)
        if self.bound > FAR:
            return math.ceil(max(found, Fraction(0)) * STRIDE + STRIDE)
        gap = Fraction(self.bound) - found
        if self.formula.types[self.node].grid is not None:
            return self._on_grid(found + gap / 2)
        wanted = Fraction(TOLERANCE * max(abs(to_float(found)), self._scale))
        step = max(gap / (2 if self._missed else STRIDE), wanted * Fraction(9, 10))
        unit = Fraction(10) ** math.floor(math.log10(step / 4))
        return tidy((found + step) // unit * unit)
