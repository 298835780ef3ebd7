"""Runs a batch on machine code: picks a plan for its shape, and shares its rows among threads."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from threading import Thread

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.ir.ops import DRAWS
from nndsl.logic.circuit import Circuit, Unsuitable
from nndsl.passes.lowered_program import Program
from nndsl.passes.schedule import Schedule, schedule
from nndsl.runtime.engine import Clock
from nndsl.runtime.float_runner import Attempt, Job, Runner, Suspect
from nndsl.runtime.native import driver, jit, plans, straight_line
from nndsl.runtime.native.bit_sliced import Bitwise
from nndsl.runtime.native.driver import Plan
from nndsl.runtime.native.llvm_text import ELEMENTS
from nndsl.runtime.native.straight_line import Sequential

# Work is counted in terms of a sum times rows; a core does some tens of these a nanosecond.
CALL_WORK = 400_000_000
"""The most in one call, so that Ctrl-C is heard."""
THREAD_WORK = 20_000_000
CONVERTED_BYTES = 1 << 19
"""Inputs that need converting go a little at a time, so that they stay in the cache."""
SHARES = 12
FEW_ROWS = 4
STRAIGHT_TERMS = 1500
SHORT_FLOATS = frozenset([np.float16, np.float32])


class NativeRunner(Runner):
    """Each plan is made when it is first needed. `as_circuit` lets a network of bits be compiled to gates."""

    def __init__(self, job: Job, as_circuit: bool) -> None:
        super().__init__(job)
        self.as_circuit, self.threads, self.target = as_circuit, job.threads, jit.host()
        self.out_dtype = np.dtype("int8" if job.int8 else job.dtype)
        self.out = ELEMENTS[self.out_dtype.name]
        self.work = sum(len(node.args) + 4 for node in job.graph.nodes) + 4 * len(job.roots)

    @property
    def program(self) -> Program:
        return self.job.program

    @cached_property
    def schedule(self) -> Schedule:
        return schedule(self.program)

    @cached_property
    def bitwise(self) -> Bitwise | None:
        if not self.as_circuit or (self.graph.delays and self.program.filtered):
            return None
        try:
            return Bitwise(Circuit(self.graph, self.roots), self.target)
        except Unsuitable:
            return None

    @cached_property
    def blocks(self) -> Plan:
        return (
            self.bitwise.bytes_plan()
            if self.bitwise
            else plans.block_plan(self.schedule, self.target, self.out)
        )

    @cached_property
    def rows(self) -> Plan:
        return plans.row_plan(self.schedule, self.target, self.out)

    @cached_property
    def start(self) -> Plan:
        assert self.program.start
        return plans.row_plan(schedule(self.program.start), self.target, ELEMENTS[self.dtype])

    @cached_property
    def sequential(self) -> tuple[Plan | Sequential, str]:
        """The plan for one long sequence, and the type that it takes."""
        if self.bitwise and len(self.bitwise.gates) <= 2 * STRAIGHT_TERMS:
            return Sequential(self.target, partial(straight_line.on_bits, bitwise=self.bitwise)), "int8"
        groups = self.schedule.groups
        units = [unit for group in groups for unit in group.units]
        # Where a group has many neurons, lanes across them beat straight-line code.
        if len(units) > 3 * len(groups) or sum(len(unit.sources) + 8 for unit in units) > STRAIGHT_TERMS:
            return self.rows, self.dtype
        return Sequential(
            self.target, partial(straight_line.on_floats, schedule=self.schedule, out=self.out)
        ), self.dtype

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
        else:
            plan, dtype = self.sequential if ticks > 256 else (self.rows, self.dtype)
        if state is None and self.graph.delays and self.program.start:
            state = np.empty((rows, len(self.program.states)), self.dtype)
            self._call(self.start, self.dtype, x[:1], state[None], None, clock)

        # A share of rows is whole blocks, and the last share takes what is over.
        ready = x.dtype.itemsize == 1 if dtype == "int8" else x.dtype == dtype
        most = CALL_WORK // self.work * (8 if dtype == "int8" else 1)
        if not (ready and x[0].flags.c_contiguous):
            most = min(most, CONVERTED_BYTES // (8 * x.shape[2] + 1))
        threads = max(1, min(self.threads, rows // plan.block, ticks * rows * self.work // THREAD_WORK))
        share = _share(rows, most // ticks, threads, plan.block)
        share = 1 if isinstance(plan, Sequential) else share
        stretch = max(1, most // share // (16 if plan.block == 1 and ready else 1))
        starts = range(0, max(rows - plan.block, 0) + 1, share)
        later = None if state is None else np.empty_like(state)

        def run(first: int) -> None:
            part = slice(first, None if first == starts[-1] else first + share)
            memory = None if state is None else state[part]
            for tick in range(0, ticks, stretch):
                where = slice(tick, tick + stretch), part
                now = Clock(clock.seed, clock.row + first, clock.tick + tick)
                memory = self._call(plan, dtype, x[where], out[where], memory, now)
            if later is not None:
                later[part] = memory

        _each(run, starts, threads)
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
        pointers = (0 if array is None else array.ctypes.data for array in (x, out, before, after))
        _check(plan.run(*pointers, x.strides[0], out.strides[0], *clock, rows, ticks))
        return after

    def packed(self, words: Array) -> Array | None:
        if self.bitwise is None:
            return None
        count = words.shape[1]
        plan = self.bitwise.packed_plan(count)
        if count < plan.block:
            padded = self.packed(np.pad(words, ((0, 0), (0, plan.block - count))))
            return None if padded is None else padded[:, :count].copy()
        out = driver.aligned(8 * count * len(self.roots)).view(np.uint64).reshape(-1, count)
        threads = max(1, min(self.threads, count * self.work // THREAD_WORK))
        share = _share(count, CALL_WORK // self.work, threads, plan.block)
        starts = range(0, count - plan.block + 1, share)
        x, y = words.ctypes.data, out.ctypes.data

        def run(first: int) -> None:
            size = count - first if first == starts[-1] else share
            _check(plan.run(x + 8 * first, y + 8 * first, 0, 0, 8 * count, 8 * count, 0, 0, 0, size, 1))

        _each(run, starts, threads)
        return out

    def quick(self, x: object) -> Array | None:
        shape = np.shape(x) if isinstance(x, np.ndarray) else (len(x),) if isinstance(x, list | tuple) else ()
        if (
            shape not in ((len(self.graph.input_nodes),), (1, len(self.graph.input_nodes)))
            or self.graph.delays
        ):
            return None
        if any(node.op in DRAWS for node in self.program.nodes):
            self.quick = lambda _: None  # type: ignore[method-assign, assignment]
        else:
            self.quick = self._one_row()  # type: ignore[method-assign, assignment]
        return self.quick(x)

    def _one_row(self) -> Callable[[object], Array | None]:
        """All is looked up beforehand, since here Python's own steps are most of the time."""
        plan, entry = self.rows, (driver.run_one,)
        call, address = driver.ONE(jit.addresses(self.target, [entry])[entry]), ctypes.c_void_p(plan.address)
        dtype, out_dtype, inputs = np.dtype(self.dtype), self.out_dtype, len(self.graph.input_nodes)
        width = len(self.program.outputs)
        shapes = {(inputs,): (width,), (1, inputs): (1, width)}
        pack, pointer = struct.Struct(f"{inputs}{dtype.char}").pack, (ctypes.c_char * 1).from_buffer
        ndarray, empty = np.ndarray, np.empty

        def one_row(x: object, plan: Plan = plan) -> Array | None:
            try:
                if type(x) is ndarray:
                    out = empty(shapes[x.shape], out_dtype)
                    row = x.tobytes() if x.dtype is dtype else pack(*x.ravel().tolist())
                elif type(x) is list or type(x) is tuple:
                    if x and isinstance(x[0], ndarray):
                        return None
                    out, row = empty(shapes[inputs,], out_dtype), pack(*x)
                else:
                    return None
            except (KeyError, struct.error, OverflowError):
                return None
            return None if call(address, row, pointer(out.data)) else out

        def unless_in_doubt(x: object) -> Array | None:
            if (out := one_row(x)) is None:
                return None
            # Shorter floats stand for their own shortest decimals, which the usual route finds.
            kinds = [x.dtype.type] if isinstance(x, ndarray) else map(type, x)  # type: ignore[call-overload]
            if not SHORT_FLOATS.isdisjoint(kinds):
                return None
            if not filtered:
                return out
            return None if out.item(-1) else out[..., :-1]

        filtered = self.program.filtered
        careful = filtered or (self.program.compares_reals and self.dtype == "float64")
        return unless_in_doubt if careful else one_row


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


def _check(status: int) -> None:
    if status == driver.NO_MEMORY:
        raise MemoryError
    if status:
        raise Suspect


def _each(run: Callable[[int], None], starts: Sequence[int], threads: int) -> None:
    """The caller works too, and each thread takes the next share when it is free."""
    waiting, faults = iter(starts), list[BaseException]()

    def work() -> None:
        try:
            for first in waiting:
                if not faults:
                    run(first)
        except BaseException as fault:
            faults.append(fault)

    # Threads of its own for each call, since a pool that outlived it would not survive a fork.
    helpers = [Thread(target=work) for _ in range(threads - 1)]
    for helper in helpers:
        helper.start()
    work()
    for helper in helpers:
        helper.join()
    if faults:
        raise next((fault for fault in faults if not isinstance(fault, Suspect)), faults[0])


def _share(rows: int, most: int, threads: int, block: int) -> int:
    """Whole blocks. Several shares for each thread, so that one which starts late is not waited for."""
    return max(1, min(most, rows // (SHARES * threads) if threads > 1 else rows) // block) * block
