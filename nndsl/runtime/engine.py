"""What a back end has to do, and the interpreter as one."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nndsl.diagnostics import Error, error
from nndsl.emit.numpy.module_helpers import widened
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array, Number, decimal, to_float
from nndsl.ir.port_forms import input_types, whole_outputs
from nndsl.ir.types import Type
from nndsl.runtime.interpreter import Interpreter, Values
from nndsl.runtime.row_error import RowError


class Clock(NamedTuple):
    """Where a batch stands in the whole run, which is all that random draws depend on."""

    seed: int = 0
    row: int = 0
    tick: int = 0


class Stepper:
    """A short cut for taking one row through one tick after another."""

    step: Callable[[object], Array | None]
    """The outputs, or None if this tick needs the usual route; then nothing has changed."""

    def finish(self) -> tuple[Array, Array]:
        """The inputs that it has taken, as (ticks, 1, inputs), and the state after them."""
        raise NotImplementedError


class Engine:
    """Computes some nodes of a graph."""

    def __init__(self, graph: Graph, roots: Sequence[int], dtype: str) -> None:
        self.graph, self.roots, self.dtype = graph, roots, dtype
        self.out_dtype = np.dtype("int8" if whole_outputs(graph, roots) else dtype)

    def run(self, x: Array, out: Array, state: Any, clock: Clock) -> Any:
        """Fills `out` from `x`, both (ticks, rows, columns) and not empty.

        It returns the `state` to give with the next ticks of the same rows; None means the first tick.
        """
        raise NotImplementedError

    def quick(self, x: object) -> Array | None:
        """The outputs for one row, if there is a short cut for it and nothing about it is unusual."""
        return None

    def packed(self, words: Array, out: Array | None = None) -> Array | None:
        """The outputs for packed bits, if there is a better way than to unpack them."""
        return None

    def stepper(self, state: Any, clock: Clock) -> Stepper | None:
        """A short cut for the next ticks of one row, if there is one."""
        return None

    def resume(self, state: Any, stepper: Stepper) -> Any:
        """The state for `run`, after the ticks that the stepper took."""
        return state


class InterpreterEngine(Engine):
    """Its state is the interpreter's memory for each row."""

    def __init__(self, graph: Graph, roots: Sequence[int], dtype: str) -> None:
        super().__init__(graph, roots, dtype)
        self.interpreter = Interpreter(graph, roots)

    def run(self, x: Array, out: Array, state: Any, clock: Clock) -> list[Values]:
        check_inputs(self.graph, self.as_floats(x), clock)
        return [
            self.run_row(x[:, row], out[:, row], state and state[row], clock._replace(row=clock.row + row))
            for row in range(x.shape[1])
        ]

    def run_row(self, x: Array, out: Array, memory: Values | None, clock: Clock) -> Values:
        """One sequence of inputs that have been checked, as (ticks, columns)."""
        given = x if self.dtype == "float64" and x.dtype.kind in "iuf" else self.as_floats(x)
        with np.errstate(over="ignore"):
            ticks = self.interpreter.run(
                map(as_written, given), clock.seed, True, memory, clock.row, clock.tick
            )
            for tick, values in enumerate(ticks):
                out[tick] = [to_float(values[root]) for root in self.roots]
        return self.interpreter.remember(values) if len(given) else memory or {}

    def as_floats(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return (widened(x) if self.dtype == "float64" else x).astype(self.dtype, copy=False)


def as_written(cells: Array) -> list[Number]:
    """A float stands for the shortest decimal that gives it, so that 0.29 is what it says."""
    if cells.dtype.kind in "iu":
        return list(cells.tolist())
    texts = map(repr, cells.tolist()) if cells.dtype == np.float64 else cells.astype(str).tolist()
    return list(map(decimal, texts))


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
