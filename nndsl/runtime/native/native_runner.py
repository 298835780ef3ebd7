"""Runs a batch on machine code: picks a plan for its shape, and shares its rows among threads."""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.logic.circuit import Circuit, Unsuitable
from nndsl.passes.lowered_program import Program
from nndsl.passes.schedule import Schedule, schedule
from nndsl.passes.sliding_windows import sliding_windows
from nndsl.runtime.engine import Clock, Stepper
from nndsl.runtime.float_runner import Attempt, Job, Runner, Suspect
from nndsl.runtime.native import jit, plans, single_row, straight_line
from nndsl.runtime.native.bit_sliced import Bitwise
from nndsl.runtime.native.driver import Plan, address_of
from nndsl.runtime.native.llvm_text import ELEMENTS
from nndsl.runtime.native.packed_words import PackedWords
from nndsl.runtime.native.straight_line import Sequential
from nndsl.runtime.thread_pool import CALL_WORK, THREAD_WORK, for_each, shares

CONVERTED_BYTES = 1 << 19
"""Inputs that need converting go a little at a time, so that they stay in the cache."""
FEW_ROWS = 4
STRAIGHT_TERMS = 1500
LONG_RUN, LONG_RUN_TERMS = 200_000, 15_000
"""After this many ticks, larger straight-line code pays for the time that it takes to compile."""


class NativeRunner(Runner):
    """Each plan is made when it is first needed. `as_circuit` lets a network of bits be compiled to gates."""

    def __init__(self, job: Job, as_circuit: bool) -> None:
        super().__init__(job)
        self.as_circuit, self.threads, self.target = as_circuit, job.threads, jit.host()
        self.out_dtype = np.dtype("int8" if job.int8 else job.dtype)
        self.out = ELEMENTS[self.out_dtype.name]
        self.work = sum(len(node.args) + 4 for node in job.graph.nodes) + 4 * len(job.roots)
        self.ticks_alone = 0

    @property
    def program(self) -> Program:
        return self.job.program

    @cached_property
    def schedule(self) -> Schedule:
        return schedule(self.program)

    @cached_property
    def with_windows(self) -> Schedule:
        """For the kernels, which take a convolution or a pool whole."""
        found = sliding_windows(self.program)
        return schedule(self.program, found) if found else self.schedule

    @cached_property
    def bitwise(self) -> Bitwise | None:
        if not self.as_circuit or (self.graph.delays and self.program.filtered):
            return None
        try:
            return Bitwise(Circuit(self.graph, self.roots), self.target)
        except Unsuitable:
            return None

    @cached_property
    def packed_words(self) -> PackedWords | None:
        return PackedWords(self.bitwise, self.threads) if self.bitwise else None

    @cached_property
    def blocks(self) -> Plan:
        return (
            self.bitwise.bytes_plan()
            if self.bitwise
            else plans.block_plan(self.with_windows, self.target, self.out)
        )

    @cached_property
    def rows(self) -> Plan:
        return plans.row_plan(self.with_windows, self.target, self.out)

    @cached_property
    def start(self) -> Plan:
        assert self.program.start
        return plans.row_plan(schedule(self.program.start), self.target, ELEMENTS[self.dtype])

    @cached_property
    def _straight_bits(self) -> Sequential:
        assert self.bitwise
        return Sequential(self.target, partial(straight_line.on_bits, bitwise=self.bitwise))

    @cached_property
    def _straight_floats(self) -> Sequential:
        return Sequential(self.target, partial(straight_line.on_floats, schedule=self.schedule, out=self.out))

    def sequential(self) -> tuple[Plan | Sequential, str]:
        """The plan for one long sequence, and the type that it takes."""
        if self.bitwise and len(self.bitwise.gates) <= 2 * STRAIGHT_TERMS:
            return self._straight_bits, "int8"
        groups = self.schedule.groups
        most = LONG_RUN_TERMS if self.ticks_alone >= LONG_RUN else STRAIGHT_TERMS
        units = [unit for group in groups for unit in group.units]
        # Where a group has many neurons, lanes across them beat straight-line code.
        if len(units) > 3 * len(groups) or sum(len(unit.sources) + 8 for unit in units) > most:
            return self.rows, self.dtype
        return self._straight_floats, self.dtype

    def attempt(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Attempt:
        # A circuit is exact, so it has no flag.
        if x.shape[1] > FEW_ROWS and not self.graph.delays and self.bitwise:
            return Attempt(self.compute(x, out, state, clock), None)
        return super().attempt(x, out, state, clock)

    def compute(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        ticks, rows, _ = x.shape
        plan: Plan | Sequential
        if rows > FEW_ROWS:
            plan, dtype = self.blocks, "int8" if self.bitwise else self.dtype
        elif ticks > 256:
            self.ticks_alone += ticks * rows
            plan, dtype = self.sequential()
        else:
            plan, dtype = self.rows, self.dtype
        if state is None and self.graph.delays and self.program.start:
            state = np.empty((rows, len(self.program.states)), self.dtype)
            self._call(self.start, self.dtype, x[:1], state[None], None, clock)

        # A share of rows is whole blocks, and the last share takes what is over.
        ready = x.dtype.itemsize == 1 if dtype == "int8" else x.dtype == dtype
        most = CALL_WORK // self.work * (8 if dtype == "int8" else 1)
        if not (ready and x[0].flags.c_contiguous):
            most = min(most, CONVERTED_BYTES // (8 * x.shape[2] + 1))
        threads = max(1, min(self.threads, rows // plan.block, ticks * rows * self.work // THREAD_WORK))
        parts = shares(rows, 1 if isinstance(plan, Sequential) else most // ticks, threads, plan.block)
        stretch = max(1, most // len(parts[0]) // (16 if plan.block == 1 and ready else 1))
        later = None if state is None else np.empty_like(state)

        def run(share: range) -> None:
            first, part = share.start, slice(share.start, share.stop)
            memory = None if state is None else state[part]
            for tick in range(0, ticks, stretch):
                where = slice(tick, tick + stretch), part
                now = Clock(clock.seed, clock.row + first, clock.tick + tick)
                memory = self._call(plan, dtype, x[where], out[where], memory, now)
            if later is not None:
                later[part] = memory

        for_each(run, parts, threads)
        return later

    def _call(
        self, plan: Plan | Sequential, dtype: str, x: Array, out: Array, state: Array | None, clock: Clock
    ) -> Array | None:
        ticks, rows, _ = x.shape
        if rows < plan.block:
            # The last row stands in for the missing ones, since zeros might not be valid inputs.
            chosen = np.minimum(np.arange(plan.block), rows - 1)
            wide = np.empty((ticks, plan.block, out.shape[2]), out.dtype)
            state = self._call(
                plan, dtype, x[:, chosen], wide, None if state is None else state[chosen], clock
            )
            out[...] = wide[:, :rows]
            return None if state is None else state[:rows]
        x = _converted(x, dtype)
        before = None if state is None else np.ascontiguousarray(state, dtype)
        after = None if before is None else np.empty_like(before)
        pointers = (0 if array is None else address_of(array) for array in (x, out, before, after))
        if plan.run(*pointers, x.strides[0], out.strides[0], *clock, rows, ticks):
            raise Suspect
        return after

    def packed(self, words: Array, out: Array | None = None) -> Array | None:
        return self.packed_words.run(words, out) if self.packed_words else None

    def quick(self, x: object) -> Array | None:
        shape = np.shape(x) if isinstance(x, np.ndarray) else (len(x),) if isinstance(x, list | tuple) else ()
        if (
            shape not in ((len(self.graph.input_nodes),), (1, len(self.graph.input_nodes)))
            or self.graph.delays
        ):
            return None
        if self.program.random:
            self.quick = lambda _: None  # type: ignore[method-assign, assignment]
        else:
            call = single_row.one_row(self.program, self.rows, self.target, self.out_dtype)
            self.quick = call  # type: ignore[method-assign, assignment]
        return self.quick(x)

    def stepper(self, state: Array, clock: Clock) -> Stepper | None:
        return single_row.NativeStepper(self.program, self.rows, self.target, self.out_dtype, state, clock)


def _converted(x: Array, dtype: str) -> Array:
    """The inputs in the plan's type, with the rows of each tick one after another."""
    if dtype == "int8" and x.dtype != np.int8:
        if x.dtype == bool:
            x = x.view(np.int8)
        else:
            with np.errstate(invalid="ignore"):
                given, x = x, x.astype(np.int8, order="C")
            if (x != given).any():
                raise Suspect
    if x.dtype == dtype and x[0].flags.c_contiguous and x.strides[0] >= 0:
        return x
    with np.errstate(over="ignore"):
        return np.ascontiguousarray(x, dtype)
