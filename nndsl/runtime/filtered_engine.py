"""Floats first, and exact arithmetic for the rows where floats leave doubt.

A program flags each row in which rounding may have decided a jump. Many flagged rows go through a second
program, which has sharper error bounds and is exact on short decimals. The interpreter decides what is left,
and words every error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np

from nndsl.emit.numpy.module_helpers import widened
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array
from nndsl.passes.lowered_program import Ties
from nndsl.runtime.decimal_grids import DecimalGrid, grid_of_most
from nndsl.runtime.engine import Clock, Engine, InterpreterEngine, Stepper, check_inputs
from nndsl.runtime.float_runner import Job, Runner, Suspect

# Building a second program costs about as much as interpreting this many rows.
MANY_ROWS = 64


class FilteredEngine(Engine):
    """For a network with no delays."""

    def __init__(
        self,
        graph: Graph,
        roots: Sequence[int],
        dtype: str,
        threads: int,
        make: Callable[[Job], Runner],
        make_oracle: Callable[[], InterpreterEngine] | None = None,
    ) -> None:
        super().__init__(graph, roots, dtype)
        self.threads, self.make = threads, make
        self._make_oracle = make_oracle or partial(InterpreterEngine, graph, roots, dtype)
        self._sharp: dict[DecimalGrid | None, Runner] = {}
        self._interpreted = 0
        ties = Ties.FLAGGED if dtype == "float64" else Ties.ROUNDED
        self.runner = make(Job(graph, roots, dtype, threads, ties))

    def sharp(self, grid: DecimalGrid | None) -> Runner:
        if grid not in self._sharp:
            job = Job(self.graph, self.roots, self.dtype, self.threads, Ties.FLAGGED_SHARPLY)
            job.inputs = grid.types(self.graph) if grid else None
            self._sharp[grid] = self.make(job)
        return self._sharp[grid]

    @cached_property
    def _for_float32(self) -> Runner:
        return self.make(Job(self.graph, self.roots, self.dtype, self.threads, Ties.FLAGGED_FLOAT32))

    @cached_property
    def oracle(self) -> InterpreterEngine:
        return self._make_oracle()

    @cached_property
    def _real_inputs(self) -> bool:
        return any(self.graph.types[node].grid is None for node in self.graph.input_nodes)

    def quick(self, x: object) -> Array | None:
        out = self.runner.quick(x)
        # Once the runner has its short cut, later calls go straight to it.
        if out is not None:
            self.quick = self.runner.quick  # type: ignore[method-assign]
        return out

    def packed(self, words: Array, out: Array | None = None) -> Array | None:
        return self.runner.packed(words, out)

    def stepper(self, state: Any, clock: Clock) -> Stepper | None:
        # With no state and no draws, a step is just a call on one row.
        if self.graph.random:
            return None
        stepper = Stepper()
        stepper.step = self.quick
        return stepper

    def _needs_widening(self, x: Array) -> bool:
        """Whether these are float32 or float16 that, merely converted, might cross a jump."""
        short = x.dtype.kind == "f" and x.itemsize < 8 and self.dtype == "float64"
        return short and self._real_inputs and self.runner.job.program.compares_reals

    def _checked(self, x: Array, clock: Clock) -> Array:
        check_inputs(self.graph, self.oracle.as_floats(x), clock)
        return widened(x) if self.dtype == "float64" else x

    def run(self, x: Array, out: Array, state: Any, clock: Clock) -> Any:
        runner = self.runner
        if self._needs_widening(x):
            # Finding shortest decimals takes longer than the network does, so only doubtful rows get them.
            runner, x = (self._for_float32, x) if x.itemsize == 4 else (runner, widened(x))
        try:
            doubts = runner.attempt(x, out, None, clock).doubts
        except Suspect:
            return self._in_halves(self._checked(x, clock), out, clock)
        if doubts is not None and doubts.any():
            self._decide(x, out, doubts, clock)
        return None

    def _in_halves(self, x: Array, out: Array, clock: Clock) -> None:
        ticks, rows = x.shape[0] // 2, x.shape[1] // 2
        if ticks:
            self.run(x[:ticks], out[:ticks], None, clock)
            self.run(x[ticks:], out[ticks:], None, clock._replace(tick=clock.tick + ticks))
        elif rows:
            self.run(x[:, :rows], out[:, :rows], None, clock)
            self.run(x[:, rows:], out[:, rows:], None, clock._replace(row=clock.row + rows))
        else:
            self.oracle.run_row(x[:, 0], out[:, 0], None, clock)

    def _decide(self, x: Array, out: Array, doubts: Array, clock: Clock) -> None:
        ticks, rows = np.divmod(np.flatnonzero(doubts), doubts.shape[1])
        self._interpreted += len(rows)
        # Draws depend on where a row stands, so those rows cannot be gathered into a batch.
        if self._interpreted > MANY_ROWS and len(rows) > 4 and not self.graph.random:
            given = widened(x[ticks, rows])
            grid, short = grid_of_most(given) if self._real_inputs else (None, np.ones(len(rows), bool))
            left = np.zeros(len(rows), bool)
            for chosen, own in ((short, grid), (~short, None)):
                if len(part := np.flatnonzero(chosen)):
                    results = np.empty((1, len(part), out.shape[2]), out.dtype)
                    try:
                        still = self.sharp(own).attempt(given[None, part], results, None, clock).doubts
                        left[part] = False if still is None else still[0]
                    except Suspect:
                        left[part] = True
                    out[ticks[part], rows[part]] = results[0]
            ticks, rows = ticks[left], rows[left]
        seen: dict[bytes, Array] = {}
        for tick, row in zip(ticks.tolist(), rows.tolist()):
            key = x[tick, row].tobytes()
            if key in seen and not self.graph.random:
                out[tick, row] = seen[key]
                continue
            now = Clock(clock.seed, clock.row + row, clock.tick + tick)
            self.oracle.run_row(x[tick : tick + 1, row], out[tick : tick + 1, row], None, now)
            seen[key] = out[tick, row]
