"""Runs a circuit with one row in each bit of a vector."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import product

from nndsl.logic.circuit import COLUMNS, Circuit, Lut
from nndsl.logic.lut_mapping import cover
from nndsl.runtime.native import batch_kernels, jit, transpose_kernels
from nndsl.runtime.native.batch_kernels import Shape
from nndsl.runtime.native.driver import Frame, Job, Plan, Step, Steps
from nndsl.runtime.native.llvm_text import Function, Value, constant, vector

# LLVM's time grows faster than a function's length, so a large circuit is cut into several.
GATES_IN_FUNCTION = 1500
PACKED_DEPTH = 8
Writes = dict[int, list[tuple[int, int]]]
"""For a gate: each place that it is written to, and whether inverted."""


class Bitwise:
    """Slots are one vector each: the constant, then inputs, states, outputs, next states and the rest."""

    def __init__(self, circuit: Circuit, target: jit.Target) -> None:
        self.circuit, self.target = circuit, target
        signals = [*circuit.outputs, *circuit.nexts]
        self.gates = cover(circuit.gates, [signal >> 1 for signal in signals])
        self.leaves = 1 + len(circuit.graph.input_nodes) + len(circuit.states)
        self.results = {self.leaves + at: signal for at, signal in enumerate(signals)}

    @cached_property
    def _compiled(self) -> tuple[list[jit.Entry], int]:
        """The functions, and the bytes that their slots take."""
        order = list(self.gates)
        parts = [order[at : at + GATES_IN_FUNCTION] for at in range(0, len(order) or 1, GATES_IN_FUNCTION)]
        home = {gate: at for at, part in enumerate(parts) for gate in part}
        slots, count = {leaf: leaf for leaf in range(self.leaves)}, self.leaves + len(self.results)
        for gate, (_, inputs) in self.gates.items():
            for source in inputs:
                if source not in slots and home[source] != home[gate]:
                    slots[source], count = count, count + 1
        writes: list[Writes] = [{} for _ in parts]
        for slot, signal in [
            *self.results.items(),
            *((slot, 2 * gate) for gate, slot in slots.items() if gate in home),
        ]:
            writes[home.get(signal >> 1, 0)].setdefault(signal >> 1, []).append((slot, signal & 1))
        functions: list[jit.Kernel] = [
            (partial(_part, gates={gate: self.gates[gate] for gate in part}, slots=slots, writes=written),)
            for part, written in zip(parts, writes)
        ]
        return jit.entries(self.target, functions), count * self.target.vector_bytes

    def _slots(self, first: int, count: int) -> list[int]:
        return [slot * self.target.vector_bytes for slot in range(first, first + count)]

    def bytes_plan(self) -> Plan:
        circuit, width = self.circuit, self.target.vector_bytes
        code, scratch = self._compiled
        shape, (x_low, y_low, state_low) = Shape("i8", width, 8), circuit.lows
        inputs = self._slots(1, len(circuit.graph.input_nodes))
        states = self._slots(1 + len(inputs), len(circuit.states))
        outputs = self._slots(self.leaves, len(circuit.outputs))
        tick = transpose_kernels.steps(Job.X, shape, "i8", inputs, x_low)
        tick += [Step(entry, 1) for entry in code]
        tick += transpose_kernels.steps(Job.Y, shape, "i8", outputs, y_low)
        if states:
            moves = zip(states, self._slots(self.leaves + len(outputs), len(states)))
            tick.append(
                Step(
                    (batch_kernels.copy, Shape("i8", width, 1)),
                    len(states),
                    [n for move in moves for n in move],
                )
            )
        enter, leave = (
            transpose_kernels.steps(field, shape, "i8", states, state_low)
            for field in (Job.STATE_IN, Job.STATE_OUT)
        )
        row_bytes = len(inputs), len(outputs), len(states)
        return Plan(self.target, Steps([], enter, tick, leave), "int8", shape.rows, scratch, row_bytes)

    def packed_plan(self, words: int) -> Plan:
        """For lines of this many words. To the driver, a word is a row."""
        # Lines that lie a multiple of 1,024 bytes apart would fight over the same few sets of the cache.
        return self._staged if words % 128 == 0 or len(self.gates) > GATES_IN_FUNCTION else self._direct

    @cached_property
    def _direct(self) -> Plan:
        writes: Writes = {}
        for line, signal in enumerate(self.circuit.outputs):
            writes.setdefault(signal >> 1, []).append((line, signal & 1))
        (entry,) = jit.entries(self.target, [(partial(_direct, gates=self.gates, writes=writes),)])
        return self._of_words([Step(entry, PACKED_DEPTH)], 0)

    def _of_words(self, tick: list[Step], scratch: int) -> Plan:
        words = PACKED_DEPTH * self.target.vector_bytes // 8
        return Plan(self.target, Steps([], [], tick, []), "int8", words, scratch, (8, 8, 0))

    @cached_property
    def _staged(self) -> Plan:
        """Each input is read several vectors at a stretch, into as many sets of slots."""
        code, pitch = self._compiled
        inputs, outputs = self._slots(1, self.leaves - 1), self._slots(self.leaves, len(self.results))
        tick = [Step((_words, Job.X), len(inputs), inputs, extra=pitch)] if inputs else []
        tick += [Step(entry, PACKED_DEPTH, extra=pitch) for entry in code]
        tick.append(Step((_words, Job.Y), len(outputs), outputs, extra=pitch))
        return self._of_words(tick, pitch * PACKED_DEPTH)


def _words(f: Function, field: Job) -> None:
    k, kind = Frame(f), vector("i64", f.vector_bytes // 8)
    array, stride = k.job(field), k.job(Job.X_STRIDE if field == Job.X else Job.Y_STRIDE)

    def line(at: Value) -> None:
        words, slot = f.at(array, f.op("mul", at, stride)), k.slot(k.integers, at)
        for part in range(PACKED_DEPTH):
            place = f.at(slot, f.op("mul", k.extra, part))
            if field == Job.X:
                f.store(f.load(kind, words, part), place)
            else:
                f.store(f.load(kind, place), words, part)

    f.loop(k.count, line)
    f.finish()


def _part(f: Function, gates: dict[int, Lut], slots: dict[int, int], writes: Writes) -> None:
    """Runs `count` times, on sets of slots `extra` bytes apart."""
    k, kind = Frame(f), vector("i64", f.vector_bytes // 8)

    def once(turn: Value) -> None:
        base = f.at(k.slots, f.op("mul", turn, k.extra))
        _gates(
            f,
            gates,
            writes,
            lambda gate: f.load(kind, base, slots[gate]),
            lambda slot: f.at(base, slot, kind),
        )

    f.loop(k.count, once)
    f.finish()


def _direct(f: Function, gates: dict[int, Lut], writes: Writes) -> None:
    """A whole circuit, straight from and to the caller's words."""
    k, kind = Frame(f), vector("i64", f.vector_bytes // 8)

    def once(turn: Value) -> None:
        # Read afresh on each turn, or LLVM would keep the address of every line and run out of registers.
        stride = k.job(Job.X_STRIDE, afresh=True)
        starts = {field: f.at(k.job(field), turn, kind) for field in (Job.X, Job.Y)}

        def place(field: Job, line: int) -> Value:
            pointer = f.at(starts[field], f.op("mul", stride, line))
            # There are more lines than the processor's own prefetcher can follow.
            f.prefetch(f.at(pointer, 128), write=field == Job.Y, soon=True)
            return pointer

        _gates(
            f, gates, writes, cache(lambda gate: f.load(kind, place(Job.X, gate - 1))), partial(place, Job.Y)
        )

    f.loop(k.count, once)
    f.finish()


def _gates(
    f: Function,
    gates: dict[int, Lut],
    writes: Writes,
    read: Callable[[int], Value],
    place: Callable[[int], Value],
) -> None:
    values = {0: constant(vector("i64", f.vector_bytes // 8), 0)}

    def write(gate: int) -> None:
        for where, inverted in writes.get(gate, ()):
            value = values.get(gate) or read(gate)
            f.store(f.op("xor", value, -1) if inverted else value, place(where))

    for gate, (table, inputs) in gates.items():
        values[gate] = logic(f, table, [values.get(source) or read(source) for source in inputs])
        write(gate)
    for gate in writes.keys() - gates.keys():
        write(gate)


def logic(f: Function, table: int, inputs: Sequence[Value]) -> Value:
    if f.avx512 and inputs[0].lanes and len(inputs) == 3:
        return f.call(
            "llvm.x86.avx512.pternlog.q.512", inputs[0].type, *inputs[::-1], Value("i32", str(table))
        )
    return _formula(f, table, [*inputs, inputs[0], inputs[0]])


def _formula(f: Function, table: int, inputs: Sequence[Value]) -> Value:
    if table in COLUMNS:
        return inputs[COLUMNS.index(table)]
    if table in (0, 255):
        return constant(inputs[0].type, -(table & 1))
    op, a, b = _formulas()[table]
    return f.op(op, _formula(f, a, inputs), _formula(f, b, inputs))


@cache
def _formulas() -> dict[int, tuple[str, int, int]]:
    """For each truth table, the last step of its shortest formula."""
    ops = {"and": int.__and__, "or": int.__or__, "xor": int.__xor__}
    found: dict[int, tuple[str, int, int]] = {}
    by_length = [[*COLUMNS, 0, 255]]
    while len(found) < 256 - len(by_length[0]):
        fresh = []
        for shorter, longer in zip(by_length, reversed(by_length)):
            for a, b, (name, op) in product(shorter, longer, ops.items()):
                if (table := op(a, b)) not in found and table not in by_length[0]:
                    found[table] = name, a, b
                    fresh.append(table)
        by_length.append(fresh)
    return found
