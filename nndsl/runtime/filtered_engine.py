"""Floats first, and exact arithmetic for the rows where floats leave doubt.

A program flags each row in which rounding may have decided a jump. Many flagged rows go through a second
program, which has sharper error bounds and is exact on short decimals. The interpreter decides what is left,
and words every error.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from nndsl.emit.numpy.module_helpers import widened
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array, Number, to_float
from nndsl.ir.ops import DRAWS
from nndsl.passes.lower import Ties
from nndsl.passes.lowered_program import Program
from nndsl.runtime.decimal_grids import DecimalGrid, grid_of_all, grid_of_most
from nndsl.runtime.engine import Clock, Engine, InterpreterEngine, check_inputs
from nndsl.runtime.float_runner import Attempt, Job, Runner, Suspect
from nndsl.runtime.input_history import History
from nndsl.runtime.interpreter import Values

# Building a second program costs about as much as interpreting this many rows.
MANY_ROWS = 64
EXACT_TICKS = 16


class FilteredEngine(Engine):
    """For a network with no delays."""

    def __init__(
        self, graph: Graph, roots: Sequence[int], dtype: str, threads: int, make: Callable[[Job], Runner]
    ) -> None:
        super().__init__(graph, roots, dtype)
        self.threads, self.make = threads, make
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
        return InterpreterEngine(self.graph, self.roots, self.dtype)

    @cached_property
    def _real_inputs(self) -> bool:
        return any(self.graph.types[node].grid is None for node in self.graph.input_nodes)

    @cached_property
    def _random(self) -> bool:
        return any(node.op in DRAWS for node in self.graph.nodes)

    def quick(self, x: object) -> Array | None:
        out = self.runner.quick(x)
        # Once the runner has its short cut, later calls go straight to it.
        if "quick" in vars(self.runner):
            self.quick = self.runner.quick  # type: ignore[method-assign]
        return out

    def packed(self, words: Array) -> Array | None:
        return self.runner.packed(words)

    def _is_short(self, x: Array) -> bool:
        """Whether these are floats that, merely converted, might land on the other side of a jump."""
        short = x.dtype.kind == "f" and x.itemsize < 8 and self.dtype == "float64"
        return short and self._real_inputs and self.runner.job.program.compares_reals

    def _checked(self, x: Array, clock: Clock) -> Array:
        check_inputs(self.graph, self.oracle.as_floats(x), clock)
        return widened(x) if self.dtype == "float64" else x

    def run(self, x: Array, out: Array, state: Any, clock: Clock) -> Any:
        runner = self.runner
        if self._is_short(x):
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
        if self._interpreted > MANY_ROWS and len(rows) > 4 and not self._random:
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
            if key in seen and not self._random:
                out[tick, row] = seen[key]
                continue
            now = Clock(clock.seed, clock.row + row, clock.tick + tick)
            self.oracle.run_row(x[tick : tick + 1, row], out[tick : tick + 1, row], None, now)
            seen[key] = out[tick, row]


@dataclass
class Past:
    """What sequences carry from one batch of ticks to the next."""

    runner: Runner
    grid: DecimalGrid | None
    first: Clock
    floats: Array | None = None
    inputs: History = field(default_factory=History)
    exact: dict[int, tuple[int, Values]] = field(default_factory=dict)
    """For a row that has been interpreted: for how many ticks, and the memory after them."""


class SequenceEngine(FilteredEngine):
    """For a network with delays. Floats do not hold the exact state, so doubt means replaying the past."""

    def run(self, x: Array, out: Array, state: Any, clock: Clock) -> Past:
        past: Past | None = state
        x, runner, grid = widened(x) if self._is_short(x) else x, self.runner, None
        # A replay costs so much that the sharp program is used from the start.
        if self._may_doubt and runner.job.program.filtered:
            if self._real_inputs and (past is None or past.grid):
                grid = grid_of_all(x, past.grid if past and past.grid else DecimalGrid(0, 0))
            runner = self.sharp(grid)
        if past is None or past.runner is not runner:
            earlier, past = past, Past(runner, grid, past.first if past else clock)
            for batch in earlier.inputs.batches(0) if earlier else ():
                self._advance(batch, np.empty((*batch.shape[:2], out.shape[2]), out.dtype), past)
        self._advance(x, out, past)
        return past

    @cached_property
    def _may_doubt(self) -> bool:
        """Whether any row can need a replay. A network of bits is not lowered just to find that out."""
        types, nodes = self.graph.types, self.graph.nodes
        if all(
            kind.logical or (node.op in ("sum", "const") and kind.magnitude < 2**20)
            for kind, node in zip(types, nodes)
        ):
            return False
        program = self.runner.job.program
        return program.filtered or bool(program.checks or (program.start and program.start.checks))

    def _advance(self, x: Array, out: Array, past: Past) -> None:
        past.floats = self._attempt(x, out, past.floats, past, 0)
        past.inputs.append(x, keep=self._may_doubt)

    def _attempt(self, x: Array, out: Array, state: Array | None, past: Past, row: int) -> Array | None:
        """Runs some of the rows, from `row` on, and gives their states."""
        clock = Clock(past.first.seed, past.first.row + row, past.first.tick + past.inputs.ticks)
        try:
            later, doubts = past.runner.attempt(x, out, state, clock)
        except Suspect:
            x, half = self._checked(x, clock), x.shape[1] // 2
            if not half:
                return self._replay(x, out, 0, past, row)
            parts = [
                self._attempt(
                    x[:, part], out[:, part], None if state is None else state[part], past, row + at
                )
                for part, at in ((slice(half), 0), (slice(half, None), half))
            ]
            return None if parts[0] is None else np.concatenate(parts)  # type: ignore[arg-type]
        if doubts is not None and doubts.any():
            for at in np.flatnonzero(doubts.any(axis=0)).tolist():
                tick = int(np.flatnonzero(doubts[:, at])[0])
                own = self._replay(x[:, at : at + 1], out[:, at : at + 1], tick, past, row + at)
                if later is not None and own is not None:
                    later[at] = own[0]
        return later

    def _replay(self, x: Array, out: Array, tick: int, past: Past, row: int) -> Array | None:
        """Interprets one row until it is past a doubtful tick, and then tries floats again."""
        seed, place, first = past.first.seed, past.first.row + row, past.first.tick
        done, memory = past.exact.get(row, (0, None))
        for batch in past.inputs.batches(done):
            unused = np.empty((len(batch), out.shape[2]), out.dtype)
            memory = self.oracle.run_row(batch[:, row], unused, memory, Clock(seed, place, first + done))
            done += len(batch)
        first, at, program = first + done, 0, past.runner.job.program
        while True:
            # Each stretch at least doubles the ticks interpreted, which bounds the attempts in floats.
            stop = min(len(x), max(tick + 1, 2 * at, at + EXACT_TICKS))
            memory = self.oracle.run_row(
                x[at:stop, 0], out[at:stop, 0], memory, Clock(seed, place, first + at)
            )
            at, past.exact[row] = stop, (done + stop, memory)
            attempt = Attempt(_as_floats(program, memory), None)
            try:
                if at < len(x):
                    attempt = past.runner.attempt(
                        x[at:], out[at:], attempt.state, Clock(seed, place, first + at)
                    )
            except Suspect:
                continue
            if attempt.doubts is None or not attempt.doubts.any():
                return attempt.state
            tick = at + int(np.flatnonzero(attempt.doubts)[0])


def _as_floats(program: Program, memory: Values) -> Array | None:
    """The program's states for the interpreter's memory. Their error bounds start again from 0."""
    values, states = dict(memory), [state for state in program.states if state.unit]
    numbers: list[Number] = []
    for state, following in zip(states, [*states[1:], None]):
        value = values[state.delay]
        if following and following.delay == state.delay and not isinstance(value, float):
            digit, values[state.delay] = divmod(value, state.unit)
            numbers.append(digit)
        else:
            numbers.append(value if state.unit == 1 else value / state.unit)
    numbers += [0] * (len(program.states) - len(states))
    with np.errstate(over="ignore"):
        return np.array([list(map(to_float, numbers))], program.dtype) if numbers else None
