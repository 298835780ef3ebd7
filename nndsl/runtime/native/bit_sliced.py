"""Runs a circuit with one row in each bit of a vector."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property, partial
from itertools import product

from nndsl.logic.circuit import COLUMNS, Circuit, Lut
from nndsl.logic.lut_mapping import cover
from nndsl.runtime.native import batch_kernels, jit, transpose_kernels
from nndsl.runtime.native.batch_kernels import Shape
from nndsl.runtime.native.driver import Frame, JobField, Plan, Step, Steps
from nndsl.runtime.native.llvm_text import Function, Value, constant, vector

# LLVM's time grows faster than a function's length, so a large circuit is cut into several.
GATES_IN_FUNCTION = 1500
Writes = dict[int, list[tuple[int, int]]]
"""For a gate: each place that it is written to, and whether inverted."""


class Bitwise:
    """Slots are one vector each: the constant, then inputs, states, outputs, next states and the rest."""

    def __init__(self, circuit: Circuit, target: jit.Processor) -> None:
        self.circuit, self.target = circuit, target
        signals = [*circuit.outputs, *circuit.nexts]
        self.gates = cover(circuit.gates, [signal >> 1 for signal in signals])
        self.leaves = 1 + len(circuit.graph.input_nodes) + len(circuit.states)
        self.results = {self.leaves + at: signal for at, signal in enumerate(signals)}

    @cached_property
    def compiled(self) -> tuple[list[jit.Entry], int]:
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

    def slots(self, first: int, count: int) -> list[int]:
        return [slot * self.target.vector_bytes for slot in range(first, first + count)]

    def bytes_plan(self) -> Plan:
        circuit, width = self.circuit, self.target.vector_bytes
        code, scratch = self.compiled
        shape, (x_low, y_low, state_low) = Shape("i8", width, 8), circuit.lows
        inputs = self.slots(1, len(circuit.graph.input_nodes))
        states = self.slots(1 + len(inputs), len(circuit.states))
        outputs = self.slots(self.leaves, len(circuit.outputs))
        tick = transpose_kernels.steps(JobField.X, shape, "i8", inputs, x_low)
        tick += [Step(entry, 1) for entry in code]
        tick += transpose_kernels.steps(JobField.Y, shape, "i8", outputs, y_low)
        if states:
            moves = zip(states, self.slots(self.leaves + len(outputs), len(states)))
            tick.append(
                Step(
                    (batch_kernels.copy, Shape("i8", width, 1)),
                    len(states),
                    [n for move in moves for n in move],
                )
            )
        enter, leave = (
            transpose_kernels.steps(field, shape, "i8", states, state_low)
            for field in (JobField.STATE_IN, JobField.STATE_OUT)
        )
        row_bytes = len(inputs), len(outputs), len(states)
        return Plan(self.target, Steps([], enter, tick, leave), "int8", shape.rows, scratch, row_bytes)


def _part(f: Function, gates: dict[int, Lut], slots: dict[int, int], writes: Writes) -> None:
    """Runs `count` times, on sets of slots `extra` bytes apart."""
    k, kind = Frame(f), vector("i64", f.vector_bytes // 8)

    def once(turn: Value) -> None:
        base = f.at(k.slots, f.op("mul", turn, k.extra))
        write_gates(
            f,
            gates,
            writes,
            lambda gate: f.load(kind, base, slots[gate]),
            lambda slot: f.at(base, slot, kind),
        )

    f.loop(k.count, once)
    f.finish()


def write_gates(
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
