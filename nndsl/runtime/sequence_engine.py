"""The filtered engine for networks with delays, where deciding a tick exactly means replaying the past."""

from __future__ import annotations

import math
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nndsl.emit.numpy.module_helpers import widened
from nndsl.ir.numbers import Array, Number, sign_of, to_float
from nndsl.passes.lowered_program import Program
from nndsl.runtime.decimal_grids import DecimalGrid, grid_of_all
from nndsl.runtime.engine import Clock, Stepper
from nndsl.runtime.filtered_engine import FilteredEngine
from nndsl.runtime.float_runner import Attempt, Runner, Suspect
from nndsl.runtime.input_history import InputHistory
from nndsl.runtime.interpreter import Values

EXACT_TICKS = 16
"""The fewest ticks that a replay interprets before it tries floats again."""


@dataclass
class Past:
    """What sequences carry from one batch of ticks to the next."""

    runner: Runner
    grid: DecimalGrid | None
    first: Clock
    floats: Array | None = None
    inputs: InputHistory = field(default_factory=InputHistory)
    exact: dict[int, tuple[int, Values]] = field(default_factory=dict)
    """For a row that has been interpreted: for how many ticks, and the memory after them."""
    checkpoint: tuple[int, Array | None] = 0, None
    """The tick from which the inputs are kept, and the floats before it."""

    def __deepcopy__(self, memo: object) -> Past:
        """The runner is shared, and so are the memories, which are replaced and never changed."""
        return replace(self, floats=copy(self.floats), inputs=copy(self.inputs), exact=dict(self.exact))


class SequenceEngine(FilteredEngine):
    """For a network with delays. Floats do not hold the exact state, so doubt means replaying the past."""

    def run(self, x: Array, out: Array, state: Any, clock: Clock) -> Past:
        past: Past | None = state
        x, runner, grid = widened(x) if self._needs_widening(x) else x, self.runner, None
        # A replay costs so much that the sharp program is used from the start.
        if runner.job.program.filtered:
            if self._real_inputs and (past is None or past.grid):
                grid = grid_of_all(x, past.grid if past and past.grid else DecimalGrid(0, 0))
            runner = self.sharp(grid)
        if past is None or past.runner is not runner:
            earlier, past = past, Past(runner, grid, past.first if past else clock)
            if earlier:
                for batch in earlier.inputs.batches(0):
                    self._advance(batch, np.empty((*batch.shape[:2], out.shape[2]), out.dtype), past)
        self._advance(x, out, past)
        return past

    def stepper(self, state: Past, clock: Clock) -> Stepper | None:
        if state.floats is None or not (stepper := state.runner.stepper(state.floats, clock)):
            return None
        if grid := state.grid:
            step = stepper.step
            stepper.step = lambda x: step(x) if grid.holds(x) else None
        return stepper

    def resume(self, state: Past, stepper: Stepper) -> Past:
        inputs, floats = stepper.finish()
        if len(inputs):
            self._record(inputs, floats, state)
        return state

    def _record(self, x: Array, floats: Array | None, past: Past) -> None:
        """Notes that these inputs have been taken, and have led to these states."""
        past.inputs.append(x)
        past.floats = floats
        # This is the general program. The one for a grid may have no doubts, but later inputs can leave it.
        program = self.runner.job.program
        if program.filtered:
            return
        # With no jump to decide, only an overflow is helped by the exact past, and is not worth a file.
        may_overflow = program.checks or (program.start and program.start.checks)
        if past.inputs.is_long or not may_overflow:
            past.checkpoint, past.exact = (past.inputs.forget(), floats), {}

    def _advance(self, x: Array, out: Array, past: Past) -> None:
        exact = dict(past.exact)
        try:
            self._record(x, self._attempt(x, out, past.floats, past, 0), past)
        except BaseException:
            # One row may have been replayed through these ticks before another was refused.
            past.exact = exact
            raise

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
        program, (done, floats) = past.runner.job.program, past.checkpoint
        done, memory = past.exact.get(row) or (
            done,
            None if floats is None else as_memory(program, floats[row]),
        )
        for batch in past.inputs.batches(done):
            unused = np.empty((len(batch), out.shape[2]), out.dtype)
            memory = self.oracle.run_row(batch[:, row], unused, memory, Clock(seed, place, first + done))
            done += len(batch)
        first, at = first + done, 0
        while True:
            # Each stretch at least doubles the ticks interpreted, which bounds the attempts in floats.
            stop = min(len(x), max(tick + 1, 2 * at, at + EXACT_TICKS))
            memory = self.oracle.run_row(
                x[at:stop, 0], out[at:stop, 0], memory, Clock(seed, place, first + at)
            )
            at, past.exact[row] = stop, (done + stop, memory)
            attempt = Attempt(as_floats(program, memory), None)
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


def as_memory(program: Program, floats: Array) -> Values:
    memory: Values = {}
    for state, value in zip(program.states, floats.tolist()):
        part = int(value) * state.unit if value.is_integer() else value * state.unit
        memory[state.delay] = memory.get(state.delay, 0) + part
    return memory


def as_floats(program: Program, memory: Values) -> Array | None:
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
        return np.array([list(map(_signed_float, numbers))], program.dtype) if numbers else None


def _signed_float(value: Number) -> float:
    """A value that would underflow becomes the smallest float, since a 0 is taken to have no error."""
    return to_float(value) or sign_of(value) * math.ulp(0)
