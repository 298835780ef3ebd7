"""The loop over blocks of rows and over ticks, and the layout of the tables that it reads.

Every value of a network lives in a slot of scratch memory, for one block of rows at a time. A step is a
kernel with its tables; a kernel returns 1 if it saw a bad input or a NaN.
"""

from __future__ import annotations

import copy
import ctypes
from array import array
from collections.abc import Iterable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from nndsl.runtime.native import jit
from nndsl.runtime.native.llvm_text import Function, Value, i64


class JobField(IntEnum):
    """The arguments of a run. A kernel gets them moved on to its own block and tick."""

    X = 0
    Y = 1
    STATE_IN = 2
    STATE_OUT = 3
    X_STRIDE = 4
    """Bytes from one tick to the next, or for packed bits from one input to the next."""
    Y_STRIDE = 5
    SEED = 6
    ROW = 7
    TICK = 8
    ROWS = 9
    TICKS = 10


class Record(IntEnum):
    """What `run_next_tick` keeps in memory between calls."""

    PLAN = 0
    STATE = 1
    SPARE = 2
    SEED = 3
    ROW = 4
    TICK = 5


class Step(NamedTuple):
    kernel: jit.Kernel | jit.Entry
    """An entry is code made for this one network."""
    units: int
    integers: Sequence[int] | np.ndarray = ()
    """Mostly the byte offsets of slots."""
    floats: Any = ()
    extra: int = 0
    ahead: int = 0
    pace: int = 0
    """A long kernel fetches the next block's inputs as it goes: from `ahead` bytes on, `pace` at a time."""


class Steps(NamedTuple):
    once: list[Step]
    enter: list[Step]
    """Before the first tick of each block."""
    tick: list[Step]
    leave: list[Step]


class Frame:
    """A kernel's view of its step."""

    def __init__(self, f: Function) -> None:
        self.f = f
        step, self.slots, self._job = f.takes("ptr", "ptr", "ptr")
        self.count, self.extra = f.load("i64", step, 1), f.load("i64", step, 4)
        self.ahead, self.pace = f.load("i64", step, 5), f.load("i64", step, 6)
        self.integers, self.floats = f.load("ptr", step, 2), f.load("ptr", step, 3)

    def job(self, field: JobField) -> Value:
        kind = "ptr" if field <= JobField.STATE_OUT else "i64"
        pointer = self.f.at(self._job, int(field), "i64")
        return self.f.emit(kind, f"load {kind}, {pointer}")

    def integer(self, table: Value, index: Value | int = 0) -> Value:
        return self.f.cast("zext", self.f.load("i32", table, index), "i64")

    def slot(self, table: Value, index: Value | int = 0) -> Value:
        return self.f.at(self.slots, self.integer(table, index))


RUN = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 5, *[ctypes.c_uint64] * (len(JobField) - 4))
ONE = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3)
RUN_PARAMETERS = (*["ptr"] * 5, *["i64"] * (len(JobField) - 4))
NO_MEMORY = 2
_from_buffer = (ctypes.c_char * 1).from_buffer
BLOCK, SCRATCH, ROW_BYTES, LISTS = 0, 1, 2, 6
"""Where a plan's header has its block of rows, its scratch bytes, four sizes of row, and its `Steps`."""


def run(f: Function) -> None:
    """There must be a whole block of rows. The last block steps back over rows done, to be whole too."""
    plan, *args = f.takes(*RUN_PARAMETERS)
    _blocks(f, plan, args)


def run_one(f: Function) -> None:
    """One row and one tick, with few arguments, since ctypes charges for each."""
    plan, x, y = f.takes("ptr", "ptr", "ptr")
    _blocks(f, plan, [x, y, x, y, *map(i64, (0, 0, 0, 0, 0, 1, 1))])


def run_next_tick(f: Function) -> None:
    """As `run_one`, with a `Record` in place of the plan. The new state goes where the spare one was."""
    record, x, y = f.takes("ptr", "ptr", "ptr")
    plan, state, spare = (f.load("ptr", record, at) for at in range(Record.SEED))
    seed, row, tick = (f.load("i64", record, at) for at in range(Record.SEED, len(Record)))
    for field, value in ((Record.STATE, spare), (Record.SPARE, state), (Record.TICK, f.op("add", tick, 1))):
        f.store(value, record, int(field))
    _blocks(f, plan, [x, y, state, spare, i64(0), i64(0), seed, row, tick, i64(1), i64(1)])


def run_steps(f: Function, plan: Value, which: int, slots: Value, job: Value, bad: Value) -> Value:
    """Calls the kernels in one of the plan's lists of `Steps`."""

    def one(_: Value, step: Value, bad: Value) -> list[Value]:
        found = f.emit("i32", f"call i32 {f.load('ptr', step).name}({step}, {slots}, {job})")
        return [f.at(step, len(Step._fields), "i64"), f.op("or", bad, found)]

    count, first = f.load("i64", plan, LISTS + 2 * which), f.load("ptr", plan, LISTS + 2 * which + 1)
    return f.unless(f.test("ne", count, 0), bad, lambda: f.loop(count, one, [first, bad])[1])


def _blocks(f: Function, plan: Value, args: list[Value]) -> None:
    job = f.emit("ptr", f"alloca i64, i32 {len(JobField)}")
    for field, value in enumerate(args):
        f.store(value, job, field)
    block = f.load("i64", plan, BLOCK)
    memory = f.call("malloc", "ptr", f.op("add", f.load("i64", plan, SCRATCH), 128))
    f.lines += [
        f"br {f.emit('i1', f'icmp eq {memory}, null')}, label %full, label %go",
        "full:",
        f"ret i32 {NO_MEMORY}",
    ]
    f.label("go")
    slots = f.at(memory, f.op("and", f.op("sub", 0, f.cast("ptrtoint", memory, "i64")), 63))

    def steps(which: str, bad: Value) -> Value:
        return run_steps(f, plan, Steps._fields.index(which), slots, job, bad)

    def one_block(turn: Value, bad: Value) -> list[Value]:
        row = f.intrinsic("umin", f.op("mul", turn, block), f.op("sub", args[JobField.ROWS], block))
        starts = [
            f.at(args[field], f.op("mul", row, f.load("i64", plan, ROW_BYTES + field))) for field in range(4)
        ]
        for field, value in (*enumerate(starts), (JobField.ROW, f.op("add", args[JobField.ROW], row))):
            f.store(value, job, int(field))

        def one_tick(tick: Value, bad: Value) -> list[Value]:
            for field, stride in ((JobField.X, JobField.X_STRIDE), (JobField.Y, JobField.Y_STRIDE)):
                f.store(f.at(starts[field], f.op("mul", tick, args[stride])), job, int(field))
            f.store(f.op("add", args[JobField.TICK], tick), job, int(JobField.TICK))
            return [steps("tick", bad)]

        return [steps("leave", f.loop(args[JobField.TICKS], one_tick, [steps("enter", bad)])[0])]

    count = f.op("udiv", f.op("add", args[JobField.ROWS], f.op("sub", block, 1)), block)
    (bad,) = f.loop(count, one_block, [steps("once", Value("i32", "0"))])
    f.call("free", "void", memory)
    f.finish(bad)


class Plan:
    """Steps, laid out in memory for the driver."""

    def __init__(
        self,
        target: jit.Processor,
        steps: Steps,
        dtype: str,
        block: int,
        scratch: int,
        row_bytes: Iterable[int],
    ) -> None:
        """`row_bytes` is the size of a row of inputs, of outputs, and of states."""
        self.block = block
        every = [step for part in steps for step in part]
        self._code = [step.kernel for step in every if isinstance(step.kernel, jit.Entry)]
        entry: jit.Kernel = (run,)
        found = jit.addresses(
            target, [entry, *(step.kernel for step in every if not isinstance(step.kernel, jit.Entry))]
        )
        integers, floats, records = array("I"), bytearray(), []
        with np.errstate(over="ignore"):
            for step in every:
                # Vectors of weights are read whole, and a read is quicker within one cache line.
                floats += bytes(-len(floats) % 64 if len(step.floats) >= 16 else 0)
                address = step.kernel.address if isinstance(step.kernel, jit.Entry) else found[step.kernel]
                records.append((address, step.units, 4 * len(integers), len(floats), *step[4:]))
                if isinstance(step.integers, np.ndarray):
                    integers.frombytes(step.integers.astype(np.uint32, copy=False).tobytes())
                else:
                    integers.extend(step.integers)
                floats += np.asarray(step.floats, dtype).tobytes()
        self._integers = np.array(integers, np.uint32)
        x, y, state = row_bytes
        header, first = [block, scratch, x, y, state, state], 8 * (LISTS + 2 * len(steps))
        table = np.array(records, np.uint64).reshape(len(records), len(Step._fields))
        self._first_float = first + table.nbytes + -(first + table.nbytes) % 64
        table[:, 2:4] += np.array([self._integers.ctypes.data, self._first_float], np.uint64)
        for part in steps:
            header += [len(part), first]
            first += len(part) * table.strides[0]
        # The header, the steps and the floats lie in one piece of memory, so that a copy is quick to make.
        memory = np.zeros(self._first_float + len(floats) + -len(floats) % 8, np.uint8)
        memory[self._first_float :][: len(floats)] = np.frombuffer(floats, np.uint8)
        memory.view(np.uint64)[: len(header) + table.size] = [*header, *table.ravel().tolist()]
        self._pointers = np.concatenate(
            [
                np.arange(LISTS + 1, len(header), 2),
                len(header) + 3 + len(Step._fields) * np.arange(len(table)),
            ]
        )
        """The words of the memory that point into it."""
        self._dtype, self.address = dtype, 0
        self._move(memory)
        self._run = RUN(found[entry])

    def _move(self, memory: np.ndarray) -> None:
        self._memory = aligned(len(memory))
        self._memory[:] = memory
        old, self.address = self.address, address_of(self._memory)
        self._memory.view(np.int64)[self._pointers] += self.address - old

    @property
    def floats(self) -> np.ndarray:
        """The numbers of all the steps, end to end."""
        return self._memory[self._first_float :].view(self._dtype)

    def copy(self) -> Plan:
        """The same steps, with floats of their own."""
        other = copy.copy(self)
        other._move(self._memory)
        return other

    def run(self, *job: int) -> int:
        """Not 0 if a kernel saw a bad input or a NaN."""
        if (status := int(self._run(self.address, *job))) == NO_MEMORY:
            raise MemoryError
        return status


def address_of(array: np.ndarray) -> int:
    """Through a buffer if the array allows it, which takes a third of the time."""
    if array.size and array.flags.carray:
        return ctypes.addressof(_from_buffer(array.data))
    return int(array.ctypes.data)


def aligned(size: int) -> np.ndarray:
    """Bytes that start on a cache line."""
    memory = np.empty(size + 64, np.uint8)
    start = -address_of(memory) % 64
    return memory[start : start + size]
