"""Takes a near fit to a small table the rest of the way, since a whole number there must be met exactly."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

import numpy as np

from nndsl.ir.builder import Builder
from nndsl.ir.numbers import Array, Number, floats, tidy
from nndsl.passes.autodiff import gradient
from nndsl.runtime.interpreter import Interpreter
from nndsl.runtime.row_error import RowError
from nndsl.train.trainability import Shape
from nndsl.train.training_rows import Examples

MOST_WORK = 100_000
"""Cells times parameters times operations."""
STEPS = 8


class Polish:
    def __init__(self, shape: Shape, examples: Examples) -> None:
        assert examples.tolerance is not None
        self.graph, self.rows, self.tape = shape.graph, examples.x.tolist(), Builder(shape.nodes)
        self.counts = ~np.isnan(examples.wanted)
        self.wanted, self.slack = examples.wanted[self.counts], examples.tolerance[self.counts] / 2
        one, self.roots = self.tape.sum((), (), 1), []
        zero = self.tape.sum((), (), 0)
        for head in shape.heads:
            slopes = gradient(self.tape, [(head.node, one)], shape.moving)
            self.roots += [head.node, *(slopes.get(param.node, zero) for param in shape.graph.params)]

    def _solve(self, values: Array, free: Array) -> Array | None:
        """Gauss and Newton's method, on the `free` parameters."""
        values, before = values.copy(), np.inf
        for _ in range(STEPS):
            params = [param._replace(value=value) for param, value in zip(self.graph.params, values.tolist())]
            interpreter = Interpreter(replace(self.graph, nodes=self.tape.nodes, params=params), self.roots)
            try:
                found = [floats([row[root] for root in self.roots]) for row in interpreter.run(self.rows)]
            except RowError:
                return None
            cells = np.reshape(found, (*self.counts.shape, -1))[self.counts]
            misses = cells[:, 0] - self.wanted
            misses -= misses.clip(-self.slack, self.slack)
            worst = np.abs(misses).max() / max(1, np.abs(self.wanted).max())
            if worst <= 2e-14:
                return values
            if not (worst < before and np.isfinite(cells).all()):
                return None
            bound, before = (misses != 0) | (self.slack == 0), worst
            values[free] -= np.linalg.lstsq(cells[bound, 1:][:, free], misses[bound])[0]
        return None

    def candidates(self, start: Sequence[Number]) -> Iterator[list[Number]]:
        """Each parameter in turn is made a short number, wherever the others can make up for that."""
        free = np.ones(len(start), bool)
        values = self._solve(floats(start), free)
        if values is None:
            return
        for at in range(len(start)):
            trial, free[at] = values.copy(), False
            trial[at] = float(f"{values[at]:.2g}") if abs(values[at]) > 1e-9 else 0
            if (solved := self._solve(trial, free)) is None:
                free[at] = True
            else:
                values = solved
        yield [round(value, 8) for value in values.tolist()]
        yield [tidy(Fraction(value).limit_denominator(10**6)) for value in values.tolist()]
        yield values.tolist()


def exact_fits(shape: Shape, examples: Examples, start: Sequence[Number]) -> Iterator[list[Number]]:
    """Numbers near `start` that may meet the table, the shortest first."""
    small = examples.wanted.size * len(start) * len(shape.cone) <= MOST_WORK
    return Polish(shape, examples).candidates(start) if small else iter(())
