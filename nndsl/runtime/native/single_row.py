"""Calls on one row. All is looked up beforehand, since here Python's own steps are most of the time."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.passes.lowered_program import Program
from nndsl.runtime.engine import Clock, Stepper
from nndsl.runtime.native import driver, jit
from nndsl.runtime.native.driver import Plan, Record

SHORT_FLOATS = frozenset([np.float16, np.float32])
Call = Callable[[object], Array | None]


def one_row(program: Program, plan: Plan, target: jit.Processor, out_dtype: np.dtype) -> Call:
    """For a network with no delays and no draws. It gives None for a row that needs the usual route."""
    return _caller(program, target, (driver.run_one,), plan.address, out_dtype, plan, None)


class NativeStepper(Stepper):
    """One row, tick after tick. The two copies of its state change places on each call."""

    def __init__(
        self,
        program: Program,
        plan: Plan,
        target: jit.Processor,
        out_dtype: np.dtype,
        state: Array,
        clock: Clock,
    ) -> None:
        self._states = np.array([state[0], state[0]], program.dtype)
        places = [line.ctypes.data for line in self._states]
        self._record = np.array([plan.address, *places, *clock], np.uint64)
        self.inputs: list[bytes] = []
        address, kept = self._record.ctypes.data, (plan, self._record, self._states)
        self.step = _caller(program, target, (driver.run_next_tick,), address, out_dtype, kept, self)
        self._dtype, self._width = program.dtype, len(program.graph.input_nodes)

    def take_back(self) -> None:
        record = self._record
        record[[Record.STATE, Record.SPARE]] = record[[Record.SPARE, Record.STATE]]
        record[Record.TICK] -= 1

    def finish(self) -> tuple[Array, Array]:
        count = len(self.inputs)
        inputs = np.frombuffer(b"".join(self.inputs), self._dtype).reshape(count, 1, self._width)
        self.step = lambda _: None  # It refers back to this object.
        return inputs, self._states[count % 2][None]


def _caller(
    program: Program,
    target: jit.Processor,
    entry: jit.Kernel,
    first_argument: int,
    out_dtype: np.dtype,
    kept: object,
    stepper: NativeStepper | None,
) -> Call:
    """`kept` is what the machine code reads, and so has to live as long as the result does."""
    call, address = driver.ONE(jit.addresses(target, [entry])[entry]), ctypes.c_void_p(first_argument)
    dtype, inputs, width = np.dtype(program.dtype), len(program.graph.input_nodes), len(program.outputs)
    shapes = {(inputs,): (width,), (1, inputs): (1, width)}
    pack, pointer = struct.Struct(f"{inputs}{dtype.char}").pack, (ctypes.c_char * 1).from_buffer
    ndarray, empty, filtered = np.ndarray, np.empty, program.filtered
    # Shorter floats stand for their own shortest decimals, which the usual route finds.
    refused = SHORT_FLOATS if program.compares_reals and program.dtype == "float64" else None
    taken = stepper.inputs if stepper else None

    def run(x: object, kept: object = kept) -> Array | None:
        try:
            if type(x) is ndarray:
                out = empty(shapes[x.shape], out_dtype)
                if x.dtype is dtype:
                    row = x.tobytes()
                elif refused and x.dtype.type in refused:
                    return None
                else:
                    row = pack(*x.ravel().tolist())
            elif type(x) is list or type(x) is tuple:
                if (x and isinstance(x[0], ndarray)) or (refused and not refused.isdisjoint(map(type, x))):
                    return None
                out, row = empty(width, out_dtype), pack(*x)
            else:
                return None
        except (KeyError, struct.error, OverflowError):
            return None
        if call(address, row, pointer(out.data)) or (filtered and out.item(-1)):
            if stepper:
                stepper.take_back()
            return None
        if taken is not None:
            taken.append(row)
        return out[..., :-1] if filtered else out

    return run
