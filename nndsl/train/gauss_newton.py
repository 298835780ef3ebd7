"""Takes a near fit to a small table the rest of the way, since a whole number there must be met exactly."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import pairwise

import numpy as np

from nndsl.ir.builder import Builder
from nndsl.ir.numbers import Array, Number, floats, tidy
from nndsl.passes.autodiff import gradient, parameter_gradient
from nndsl.passes.bind_parameters import bind_parameters
from nndsl.runtime.interpreter import Interpreter
from nndsl.runtime.row_error import RowError
from nndsl.train.trainability import TrainableNetwork
from nndsl.train.training_rows import Examples

MOST_WORK = 100_000
"""Cells times parameters times operations."""
STEPS = 8
NUDGE = 1e-7


class GaussNewton:
    def __init__(self, network: TrainableNetwork, examples: Examples) -> None:
        assert examples.tolerance is not None
        # The interpreter takes an `init` only on the first tick, so it needs no held copies.
        self.graph, self.rows, self.builder = network.graph, examples.x.tolist(), Builder(network.graph.nodes)
        self.recurrent, self.starts = bool(network.delays), examples.starts
        self.counts = ~np.isnan(examples.wanted)
        self.wanted, self.slack = examples.wanted[self.counts], examples.tolerance[self.counts] / 2
        one, self.roots = self.builder.sum((), (), 1), []
        zero = self.builder.sum((), (), 0)
        for head in network.heads:
            if self.recurrent:
                self.roots.append(head.node)
                continue
            by_node = gradient(self.builder, [(head.node, one)], network.dependents)
            by_param = parameter_gradient(self.builder, by_node)
            self.roots += [head.node, *(by_param.get(param, zero) for param in range(self.graph.param_count))]

    def _cells(self, values: Array) -> Array:
        """For each cell of the table, a line with its value and any derivatives that the roots hold."""
        interpreter = Interpreter(
            bind_parameters(self.graph, self.builder.nodes, values.tolist()), self.roots
        )
        ends = [0, None] if self.starts is None else [*self.starts.tolist(), None]
        found = [
            floats([row[root] for root in self.roots])
            for start, stop in pairwise(ends)
            for row in interpreter.run(self.rows[start:stop], over_time=self.starts is not None)
        ]
        return np.asarray(np.reshape(found, (*self.counts.shape, -1))[self.counts])

    def _with_differences(self, values: Array) -> Array:
        """No node holds a derivative through time. Rough ones do, since they only steer the search."""
        cells, nudges = self._cells(values), NUDGE * np.maximum(np.abs(values), 0.01)
        with np.errstate(all="ignore"):
            slopes = [(self._cells(values + step) - cells) / step.sum() for step in np.diag(nudges)]
        return np.hstack([cells, *slopes])

    def _solve(self, values: Array, free: Array) -> Array | None:
        """The Gauss-Newton method, on the `free` parameters."""
        values, before = values.copy(), np.inf
        for _ in range(STEPS):
            try:
                cells = self._with_differences(values) if self.recurrent else self._cells(values)
            except RowError:
                return None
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


def exact_fits(
    network: TrainableNetwork, examples: Examples, start: Sequence[Number]
) -> Iterator[list[Number]]:
    """Numbers near `start` that may meet the table, the shortest first."""
    small = examples.wanted.size * len(start) * network.operations <= MOST_WORK
    return GaussNewton(network, examples).candidates(start) if small else iter(())
