"""What a back end has to do, and the two that need no machine code."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nndsl.backends.errors import RowError
from nndsl.backends.interpreter import Interpreter, Values
from nndsl.backends.ports import input_types, whole_outputs
from nndsl.backends.python.module import module_namespace
from nndsl.diagnostics import Error, error
from nndsl.ir.graph import Graph
from nndsl.ir.lower import lower
from nndsl.ir.numbers import Array, Number, decimal, ratio, to_float
from nndsl.ir.program import Program
from nndsl.ir.types import Type


class Clock(NamedTuple):
    """Where a batch stands in the whole run, which is all that random draws depend on."""

    seed: int = 0
    row: int = 0
    tick: int = 0


class Suspect(Exception):
    """Some row has a bad input or met a NaN. The interpreter will find out which, and why."""


class Engine:
    """Computes some nodes of a graph. The state between ticks is an array with a line for each row."""

    as_circuit = True
    """Whether a network of bits may be compiled gate by gate."""

    def __init__(self, graph: Graph, roots: Sequence[int], dtype: str, threads: int = 1) -> None:
        self.graph, self.roots, self.dtype, self.threads = graph, roots, dtype, threads
        self.int8 = whole_outputs(graph, roots)
        self.out_dtype = np.dtype("int8" if self.int8 else dtype)

    def run(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        """Fills `out` from `x`, both (ticks, rows, columns) and not empty. No state means the first tick."""
        raise NotImplementedError

    def quick(self, x: object) -> Array | None:
        """The outputs for one row, if there is a short cut for it and nothing about it is unusual."""
        return None

    def packed(self, words: Array) -> Array | None:
        """The outputs for packed bits, if there is a better way than to unpack them."""
        return None


class InterpreterEngine(Engine):
    """Its state holds exact numbers, as objects."""

    def __init__(self, graph: Graph, roots: Sequence[int], dtype: str, threads: int = 1) -> None:
        super().__init__(graph, roots, dtype, threads)
        self.interpreter = Interpreter(graph, roots)

    def run(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        delays = self.interpreter.delays
        later = np.empty((x.shape[1], len(delays)), object)
        with np.errstate(over="ignore"):
            x = x.astype(self.dtype)
            check_inputs(self.graph, x, clock)
            for row in range(x.shape[1]):
                memory: Values | None = None if state is None else dict(zip(delays, state[row]))
                for tick, cells in enumerate(x[:, row]):
                    now = Clock(clock.seed, clock.row + row, clock.tick + tick)
                    values = self.interpreter.tick(as_written(cells), memory, *now)
                    memory = self.interpreter.remember(values)
                    out[tick, row] = [to_float(values[root]) for root in self.roots]
                later[row] = list((memory or {}).values())
        return later


class FloatEngine(Engine):
    """A back end that runs the lowered program, and leaves the rows that it cannot to the interpreter."""

    program: Program

    def attempt(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        """As `run`, but it may raise `Suspect`. It leaves `state` as it was."""
        raise NotImplementedError

    def run(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        try:
            return self.attempt(x, out, state, clock)
        except Suspect:
            with np.errstate(over="ignore"):
                check_inputs(self.graph, x.astype(self.dtype, copy=False), clock)
        return self._in_halves(x, out, state, clock)

    def _in_halves(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        ticks, rows = x.shape[0] // 2, x.shape[1] // 2
        if ticks:
            state = self.run(x[:ticks], out[:ticks], state, clock)
            return self.run(x[ticks:], out[ticks:], state, clock._replace(tick=clock.tick + ticks))
        if not rows:
            return self._replay(x, out, state, clock)
        halves = [
            self.run(
                x[:, part], out[:, part], None if state is None else state[part], clock._replace(row=row)
            )
            for part, row in ((slice(rows), clock.row), (slice(rows, None), clock.row + rows))
        ]
        return None if halves[0] is None else np.concatenate(halves)  # type: ignore[arg-type]

    def _replay(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        """Raises the error in the user's terms, or gives the answer if floats only overflowed."""
        scales = [kept.scale for kept in self.program.states]

        def exact(value: float, scale: int) -> Number:
            return ratio(int(value), scale) if value.is_integer() else value

        if state is not None:
            state = np.array([list(map(exact, state[0].tolist(), scales))], object)
        later = self.oracle.run(x, out, state, clock)
        if not scales or later is None:
            return None
        with np.errstate(over="ignore"):
            return np.array([[to_float(value * scale) for value, scale in zip(later[0], scales)]], self.dtype)

    @cached_property
    def oracle(self) -> InterpreterEngine:
        return InterpreterEngine(self.graph, self.roots, self.dtype)


class NumpyEngine(FloatEngine):
    def __init__(self, graph: Graph, roots: Sequence[int], dtype: str, threads: int = 1) -> None:
        super().__init__(graph, roots, dtype, threads)
        self.program = lower(graph, roots, dtype)
        self.module = module_namespace(self.program, self.int8)

    def attempt(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        try:
            if not self.graph.delays:
                for tick in range(len(x)):
                    self.module["_forward"](
                        x[tick], out[tick], clock.seed, clock.row, False, clock.tick + tick
                    )
                return None
            later: Array = self.module["_simulate"](x, out, None if state is None else state.T, *clock)
        except ValueError:
            raise Suspect from None
        return later.T if self.program.states else None


def as_written(cells: Array) -> list[Number]:
    """A float stands for the shortest decimal that gives it, so that 0.29 is what it says."""
    return [decimal(cell) for cell in cells.astype(str).tolist()]


def check_inputs(graph: Graph, x: Array, clock: Clock) -> None:
    """Raises the error for the first input that is outside its type."""
    bad = np.zeros(x.shape, bool)
    for first, stop, kind, low, high in input_types(graph, x.dtype.name):
        part = x[..., first:stop]
        bad[..., first:stop] = (
            ~((low <= part) & (part <= high)) if kind == "real" else (part != low) & (part != high)
        )
        if kind == "label":
            bad[..., first:stop] |= (part != 0).sum(axis=-1, keepdims=True) != 1
    if bad.any():
        tick, row, column = map(int, np.unravel_index(bad.argmax(), bad.shape))
        port = next(port for port in graph.inputs if column in port.nodes)
        name = graph.input_names[column]
        fault = outside_type(name, str(x[tick, row, column]).removesuffix(".0"), graph.types[column])
        if port.labels:
            hint = "give one column for each label, with a 1 in just one of them"
            name, fault = port.name, error(f"the input `{port.name}` is not one-hot", hint=hint)
        raise RowError(fault, clock.row + row, clock.tick + tick, name, bool(graph.delays))


def outside_type(name: str, value: str, kind: Type) -> Error:
    return error(f"the input `{name}` cannot be {value}", hint=f"it takes {kind.values}")
