"""One sequence of ticks through a small network, as straight-line code with its state in registers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial, reduce

from nndsl.ir.numbers import Number, to_float
from nndsl.ir.ops import COMPARISONS
from nndsl.ir.port_forms import input_types
from nndsl.passes.schedule import Schedule
from nndsl.runtime.native import jit
from nndsl.runtime.native.batch_kernels import outside
from nndsl.runtime.native.bit_sliced import Bitwise, logic
from nndsl.runtime.native.driver import RUN, RUN_PARAMETERS, JobField
from nndsl.runtime.native.llvm_text import ELEMENTS, Function, Value, constant, i64
from nndsl.runtime.native.vector_maths import SPELLINGS, draw

Tick = Callable[[list[Value], list[Value], Sequence[Value]], tuple[list[Value], list[Value], list[Value]]]
"""From the inputs, the states and the job: the outputs, the next states, and tests for trouble."""


class Sequential:
    """Stands in for a `Plan`, for one row."""

    block = 1

    def __init__(self, target: jit.Processor, write: Callable[[Function], None]) -> None:
        self._code = jit.MachineCode(target, [(write,)])
        self.run = partial(RUN(self._code.addresses[0]), None)


def _ticks(f: Function, element: str, inputs: int, states: int, tick: Tick) -> None:
    _, *job = f.takes(*RUN_PARAMETERS)

    def one(at: Value, bad: Value, *memory: Value) -> list[Value]:
        x, y = (
            f.at(job[a], f.op("mul", at, job[b]))
            for a, b in ((JobField.X, JobField.X_STRIDE), (JobField.Y, JobField.Y_STRIDE))
        )
        now = [*job[: JobField.TICK], f.op("add", job[JobField.TICK], at)]
        outputs, later, tests = tick(
            [f.load(element, x, column) for column in range(inputs)], list(memory), now
        )
        for column, value in enumerate(outputs):
            f.store(value, y, column)
        return [reduce(partial(f.op, "or"), [*tests, bad]), *later]

    first = [f.load(element, job[JobField.STATE_IN], column) for column in range(states)]
    bad, *last = f.loop(job[JobField.TICKS], one, [constant("i8" if element == "i8" else "i1", 0), *first])
    for column, value in enumerate(last):
        f.store(value, job[JobField.STATE_OUT], column)
    f.finish(bad)


def on_floats(f: Function, schedule: Schedule, out: str) -> None:
    program, element = schedule.program, ELEMENTS[schedule.program.dtype]

    def number(value: Number) -> Value:
        return constant(element, to_float(value))

    def scaled(x: Value, weight: Number, total: Value | None) -> Value:
        if total is None:
            return x if weight == 1 else f.op("fmul", x, number(weight))
        return f.fma(x, number(weight), total)

    def tick(
        xs: list[Value], memory: list[Value], job: Sequence[Value]
    ) -> tuple[list[Value], list[Value], list[Value]]:
        values = dict(enumerate(xs)) | {state.node: value for state, value in zip(program.states, memory)}
        values |= {node: number(value) for node, value in schedule.constants.items()}
        tests = []
        for first, stop, kind, low, high in input_types(program.graph, program.dtype):
            tests += [outside(f, kind, x, number(low), number(high)) for x in xs[first:stop]]
            if kind == "label":
                tests.append(f.test("une", reduce(partial(f.op, "fadd"), xs[first:stop]), 1))
        for kind, op, units in schedule.groups:
            for unit in units:
                args = [values[source] for source in unit.sources]
                if kind == "draw":
                    values[unit.target] = draw(
                        f, op, element, i64(int(unit.bias)), *job[JobField.SEED : JobField.TICK + 1]
                    )
                    continue
                if kind != "pair":
                    total = number(unit.bias) if unit.bias else None
                    for x, weight in zip(args, unit.weights if kind != "map" else (1,)):
                        total = scaled(x, weight, total)
                    assert total is not None
                    args = [scaled(total, unit.scale, number(unit.offset) if unit.offset else None)]
                if op in COMPARISONS:
                    tests.append(f.test("uno", args[0], args[0]))
                values[unit.target] = SPELLINGS[op](f, *args)
        tests += [f.test("uno", values[node], values[node]) for node in schedule.checks]
        outputs = [f.cast("fptosi", values[node], out) for node in program.outputs]
        return outputs, [values[state.next] for state in program.states], tests

    _ticks(f, element, len(program.graph.input_nodes), len(program.states), tick)


def on_bits(f: Function, bitwise: Bitwise) -> None:

    circuit = bitwise.circuit
    x_low, y_low, state_low = circuit.lows

    def bit(byte: Value, low: int) -> Value:
        return f.op("lshr", f.op("add", byte, 1), 1) if low else byte

    def tick(
        xs: list[Value], memory: list[Value], _: Sequence[Value]
    ) -> tuple[list[Value], list[Value], list[Value]]:
        leaves = [
            constant("i8", 0),
            *(bit(x, x_low) for x in xs),
            *(bit(state, state_low) for state in memory),
        ]
        values = dict(enumerate(leaves))
        for gate, (table, inputs) in bitwise.gates.items():
            values[gate] = logic(f, table, [values[source] for source in inputs])

        def byte(signal: int, low: int) -> Value:
            # Every gate gives 0 for all zeros, so the upper bits are still clear.
            value = f.op("xor", values[signal >> 1], signal & 1)
            return f.op("sub", f.op("shl", value, 1), 1) if low else value

        tests = [f.op("and", f.op("sub", x, x_low), ~(1 - x_low)) for x in xs]
        return [byte(s, y_low) for s in circuit.outputs], [byte(s, state_low) for s in circuit.nexts], tests

    _ticks(f, "i8", len(circuit.graph.input_nodes), len(circuit.states), tick)
