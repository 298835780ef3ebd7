"""`forward_packed` as machine code: a circuit that reads the caller's words and writes its outputs there."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import cache, cached_property, partial

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.runtime.native import jit
from nndsl.runtime.native.bit_sliced import GATES_IN_FUNCTION, Bitwise, Writes, write_gates
from nndsl.runtime.native.driver import Frame, JobField, Plan, Step, Steps, address_of
from nndsl.runtime.native.llvm_text import Function, Value, vector
from nndsl.runtime.thread_pool import CALL_WORK, THREAD_WORK, for_each, shares

STAGED_VECTORS = 8
SHORT_LINE = 64
CACHED_BYTES = 1 << 23
"""Words that take no more than this are probably in a cache, and prefetching would only cost time."""
DIRECT = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_size_t)


class PackedWords:
    """A line is one input or output, with a row in each of its bits."""

    def __init__(self, bitwise: Bitwise, threads: int) -> None:
        self.bitwise, self.target, self.threads = bitwise, bitwise.target, threads
        self.outputs, self.lanes = len(bitwise.circuit.outputs), bitwise.target.vector_bytes // 8
        self.work = 8 * (len(bitwise.gates) + bitwise.leaves + self.outputs)
        self._code: list[jit.Entry] = []

    def run(self, words: Array, out: Array | None) -> Array:
        """Both arrays are contiguous."""
        count = words.shape[1]
        # Lines that lie a multiple of 1,024 bytes apart would fight over the same few sets of the cache.
        staged = count % 128 == 0 or len(self.bitwise.gates) > GATES_IN_FUNCTION
        block = self.lanes * STAGED_VECTORS if staged else self.lanes
        if count < block or not len(words):
            padded = np.zeros((len(words) or 1, max(count, block)), np.uint64)
            padded[: len(words), :count] = words
            result = self.run(padded, None)[:, :count]
            if out is None:
                return result.copy()
            out[...] = result
            return out
        x = address_of(words)
        if out is None:
            shape = self.outputs, count
            out = np.empty(shape, np.uint64) if count <= SHORT_LINE else _lined_up(shape, 0 if staged else x)
        y, stride = address_of(out), 8 * count
        direct = None if staged else self._far if words.nbytes + out.nbytes > CACHED_BYTES else self._near
        if direct and count * self.work < THREAD_WORK:
            direct(x, y, stride, stride)
            return out

        def run(part: range) -> None:
            first = 8 * part.start
            if direct:
                direct(x + first, y + first, stride, 8 * len(part))
            else:
                self._staged.run(x + first, y + first, 0, 0, stride, stride, 0, 0, 0, len(part), 1)

        threads = max(1, min(self.threads, count * self.work // THREAD_WORK))
        for_each(run, shares(count, CALL_WORK // self.work, threads, block), threads)
        return out

    @cached_property
    def _near(self) -> Callable[..., int]:
        return self._compiled(prefetch=False)

    @cached_property
    def _far(self) -> Callable[..., int]:
        return self._compiled(prefetch=True)

    def _compiled(self, prefetch: bool) -> Callable[..., int]:
        (entry,) = jit.entries(self.target, [(partial(_direct, bitwise=self.bitwise, prefetch=prefetch),)])
        self._code.append(entry)
        return DIRECT(entry.address)

    @cached_property
    def _staged(self) -> Plan:
        """Each input is read several vectors at a stretch, into as many sets of slots. A word is a row."""
        bitwise = self.bitwise
        code, pitch = bitwise.compiled
        inputs, outputs = bitwise.slots(1, bitwise.leaves - 1), bitwise.slots(bitwise.leaves, self.outputs)
        tick = [Step((_copy_words, JobField.X), len(inputs), inputs, extra=pitch)] if inputs else []
        tick += [Step(entry, STAGED_VECTORS, extra=pitch) for entry in code]
        tick.append(Step((_copy_words, JobField.Y), len(outputs), outputs, extra=pitch))
        block, scratch = STAGED_VECTORS * self.lanes, STAGED_VECTORS * pitch
        return Plan(self.target, Steps([], [], tick, []), "int8", block, scratch, (8, 8, 0))


def _lined_up(shape: tuple[int, int], address: int) -> Array:
    """Words that start at the same place in a cache line as the address does."""
    memory = np.empty(shape[0] * shape[1] + 8, np.uint64)
    return np.ndarray(shape, np.uint64, memory, (address - address_of(memory)) % 64)


def _direct(f: Function, bitwise: Bitwise, prefetch: bool) -> None:
    """Takes the inputs, the outputs, the bytes from line to line, and how many bytes of each to do."""
    x, y, given_stride, size = f.takes("ptr", "ptr", "i64", "i64")
    width, kind = f.vector_bytes, vector("i64", f.vector_bytes // 8)
    writes: Writes = {}
    for line, signal in enumerate(bitwise.circuit.outputs):
        writes.setdefault(signal >> 1, []).append((line, signal & 1))
    kept = f.emit("ptr", "alloca i64")
    f.store(given_stride, kept)
    skew = f.op("and", f.cast("ptrtoint", x, "i64"), width - 1)

    def once(turn: Value) -> None:
        # Read afresh on each turn, or LLVM would keep the address of every line and run out of registers.
        stride = f.emit("i64", f"load volatile i64, {kept}")
        # The first and last vectors overlap their neighbours, so that the others do not straddle cache lines.
        offset = f.intrinsic("usub.sat", f.op("mul", turn, width), skew)
        offset = f.intrinsic("umin", offset, f.op("sub", size, width))
        starts = f.at(x, offset), f.at(y, offset)

        def place(output: bool, line: int) -> Value:
            pointer = f.at(starts[output], f.op("mul", stride, line))
            # There are more lines than the processor's own prefetcher can follow.
            if prefetch:
                f.prefetch(f.at(pointer, 128), write=output, soon=True)
            return pointer

        read = cache(lambda gate: f.load(kind, place(False, gate - 1)))
        write_gates(f, bitwise.gates, writes, read, partial(place, True))

    f.loop(f.op("udiv", f.op("add", f.op("add", size, skew), width - 1), width), once)
    f.finish()


def _copy_words(f: Function, field: JobField) -> None:
    k, kind = Frame(f), vector("i64", f.vector_bytes // 8)
    array, stride = k.job(field), k.job(JobField.X_STRIDE if field == JobField.X else JobField.Y_STRIDE)

    def line(at: Value) -> None:
        words, slot = f.at(array, f.op("mul", at, stride)), k.slot(k.integers, at)
        for part in range(STAGED_VECTORS):
            place = f.at(slot, f.op("mul", k.extra, part))
            if field == JobField.X:
                f.store(f.load(kind, words, part), place)
            else:
                f.store(f.load(kind, place), words, part)

    f.loop(k.count, line)
    f.finish()
