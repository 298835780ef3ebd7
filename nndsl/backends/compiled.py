"""A network that is ready to run: the public calls, on whichever back end."""

from __future__ import annotations

import operator
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nndsl.backends.auto import AutoEngine, make_engine
from nndsl.backends.engine import Clock, Engine
from nndsl.backends.errors import RowError
from nndsl.backends.python import runtime
from nndsl.backends.python.module import chosen_nodes, port_forms
from nndsl.columns import match_columns
from nndsl.diagnostics import error, listing, unknown_label
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array
from nndsl.ir.ops import DRAWS

BACKENDS = ("auto", "interpreter", "numpy", "native")
PACKED_WORDS = 4096
NO_CLOCK = Clock()
T = TypeVar("T")


class Compiled:
    """Safe to call from several threads. It pickles as its graph, and is compiled again where it lands."""

    def __init__(
        self, graph: Graph, backend: str = "auto", dtype: DTypeLike = "float64", threads: int | None = None
    ) -> None:
        check_runnable(graph)
        if backend not in BACKENDS:
            raise error(f"there is no back end `{backend}`", hint=f"choose {listing(BACKENDS, last='or')}")
        if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
            raise error(f"`threads` cannot be {threads!r}", hint="give 1 or more, or None for every core")
        self.ir, self.backend, self.dtype, self.threads = graph, backend, float_type(dtype), threads
        self._engines: dict[tuple[int, ...], Engine] = {}
        self._random = any(node.op in DRAWS for node in graph.nodes)
        self._names = tuple(graph.input_names)
        self._plain = self.engine(graph.output_nodes)

    def __reduce__(self) -> tuple[type[Compiled], tuple[Graph, str, str, int | None]]:
        return Compiled, (self.ir, self.backend, self.dtype, self.threads)

    def __repr__(self) -> str:
        return f"<nndsl {self.ir.source.name}, compiled for {self.backend} in {self.dtype}>"

    def engine(self, roots: Sequence[int]) -> Engine:
        """What computes any nodes of the graph, made on first use."""
        key = tuple(roots)
        if key not in self._engines:
            threads = int(self.threads or _cores())
            make = AutoEngine if self.backend == "auto" else make_engine(self.backend)
            self._engines[key] = make(self.ir, key, self.dtype, threads)
        return self._engines[key]

    def forward(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        """(rows, inputs) to (rows, outputs), or one row to one row.

        `first_row` is where these rows stand in a larger set, so that a seed gives each the same draws
        however the set is split.
        """
        if seed is None and (out := self._plain.quick(X)) is not None:
            return out
        self.refuse_delays()
        x = self._numbers(X, 2)
        out = self._run(self._plain, x[None] if x.ndim == 2 else x[None, None], seed, first_row)
        return out[0] if x.ndim == 2 else out[0, 0]  # type: ignore[no-any-return]

    def simulate(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        """(ticks, inputs) to (ticks, outputs), or (ticks, rows, inputs) to (ticks, rows, outputs)."""
        x = self._numbers(X, 3)
        out = self._run(self._plain, x if x.ndim == 3 else x[:, None], seed, first_row)
        return out if x.ndim == 3 else out[:, 0]

    def evaluate(self, seed: int | None = None, /, **inputs: Any) -> dict[str, Any]:
        """Inputs by name to outputs by name, classes as their labels. Arrays broadcast."""
        self.refuse_delays()
        takes, gives, chosen = self._ports
        if "seed" in inputs and "seed" not in takes:
            seed = inputs.pop("seed")
        x, shape = _refusing(runtime._gather, takes, inputs)
        try:
            out = self._run(self.engine(chosen), self._numbers(x, 2)[None], seed, 0)[0]
        except RowError as fault:
            raise fault if shape else fault.at("") from None
        return runtime._scatter(gives, out, shape)

    def forward_packed(self, words: ArrayLike) -> Array:
        """For a network of bits: uint64 (inputs, n) to (outputs, n), where each word holds 64 rows."""
        graph = self.ir
        if not self._all_bits:
            self.refuse_delays()
            odd = next(n for n in (*graph.input_nodes, *graph.output_nodes) if not graph.types[n].bit)
            title = f"`forward_packed` needs bits, but `{graph.names[odd]}` is {graph.types[odd]}"
            raise error(title, hint="use `forward`, or declare the inputs as `bit`")
        words = _refusing(np.asarray, words)
        if words.dtype.kind not in "iu" or words.itemsize != 8 or words.shape[:-1] != (len(self._names),):
            title = (
                f"the words must be uint64 of shape ({len(self._names)}, n), not {words.dtype} {words.shape}"
            )
            raise error(title, hint="each line is one input, and bit k of word j is row 64 j + k")
        words = np.require(words.astype(np.uint64) if words.dtype != np.uint64 else words, None, "CA")
        if (out := self._plain.packed(words)) is not None:
            return out
        out = np.empty((len(graph.output_nodes), words.shape[1]), np.uint64)
        for at in range(0, words.shape[1], PACKED_WORDS):
            part = words[:, at : at + PACKED_WORDS].astype("<u8").view(np.uint8)
            bits = self.forward(np.unpackbits(part, axis=1, bitorder="little").T, first_row=64 * at)
            packed = np.ascontiguousarray(np.packbits(bits.T, axis=1, bitorder="little"))
            out[:, at : at + PACKED_WORDS] = packed.view("<u8")
        return out

    def clock(self, seed: int | None, first_row: int = 0) -> Clock:
        if seed is None and not self._random and first_row == 0:
            return NO_CLOCK
        if not 0 <= _refusing(operator.index, first_row) < 2**63:
            raise error(f"`first_row` cannot be {first_row}", hint="rows count from 0")
        return Clock(_refusing(runtime._seed, seed), int(first_row))

    def _run(self, engine: Engine, x: Array, seed: int | None, first_row: int) -> Array:
        out = np.empty((*x.shape[:2], len(engine.roots)), engine.out_dtype)
        clock = self.clock(seed, first_row)
        if out.size:
            engine.run(x, out, None, clock)
        return out

    def _numbers(self, X: ArrayLike, axes: int) -> Array:
        x: Array = _refusing(
            runtime._numbers, self._by_name(X) if hasattr(X, "columns") else X, self._names, axes
        )
        return _refusing(x.astype, np.float64) if x.dtype.kind == "O" else x

    def _by_name(self, frame: Any) -> Array:
        """A data frame's columns in the order of the inputs. A class is one column of labels."""
        fields = [field for port in self.ir.inputs for field in port.fields]
        found = list(frame.columns)
        if all(isinstance(name, int | np.integer) for name in found):
            return np.asarray(frame)
        columns = []
        for field, at in zip(
            fields, match_columns([f.name for f in fields], list(map(str, found)), "the data frame")
        ):
            column = np.asarray(frame[found[at]])
            if field.labels:
                given = column.astype(str)
                column = given[:, None] == np.array(field.labels)
                for row in np.flatnonzero(~column.any(axis=1)):
                    raise RowError(unknown_label(given[row], field.name, field.labels), int(row))
            elif column.dtype.kind not in "biuf":
                try:
                    column = column.astype(np.float64)
                except (TypeError, ValueError):
                    raise error(f"the column `{found[at]}` holds something that is not a number") from None
            columns.append(column)
        return np.column_stack(columns) if columns else np.empty((len(frame), 0))

    def refuse_delays(self, instead: str = "`simulate`") -> None:
        if self.ir.delays:
            hint = f"use {instead}, which takes a row for each tick"
            neuron = self.ir.owners.get(next(iter(self.ir.delays)))
            raise error("this network has a `delay`, so it runs over time", neuron and neuron.span, hint=hint)

    @cached_property
    def _ports(self) -> tuple[dict[str, Any], dict[str, Any], list[int]]:
        graph = self.ir
        return port_forms(graph, graph.inputs), port_forms(graph, graph.outputs), chosen_nodes(graph.outputs)

    @cached_property
    def _all_bits(self) -> bool:
        graph = self.ir
        return not graph.delays and all(
            graph.types[node].bit for node in (*graph.input_nodes, *graph.output_nodes)
        )


def float_type(dtype: DTypeLike) -> str:
    name: str = _refusing(np.dtype, dtype).name
    if name not in ("float32", "float64"):
        raise error(f"networks do not compute in `{name}`", hint="choose `float32` or `float64`")
    return name


def check_runnable(graph: Graph) -> None:
    for param in graph.params:
        if param.value is None:
            hint = "train the network, or put a number in place of each `?`"
            raise error("this network still has a `?`, so it cannot run", param.span, hint=hint)
    if not graph.outputs:
        hint = "write one, as in `neuron y = step(-1.5 + x1 + x2)`"
        raise error(f"`{graph.source.name}` has no neuron to run", hint=hint)


def _refusing(function: Callable[..., T], *args: Any) -> T:
    """Calls code that generated modules share, which can raise only Python's own errors."""
    try:
        return function(*args)
    except (ValueError, TypeError, OverflowError) as fault:
        raise error(str(fault)) from None


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
