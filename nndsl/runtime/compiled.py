"""A network that is ready to run: the public calls, on whichever back end."""

from __future__ import annotations

import pickle
from collections.abc import Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nndsl.diagnostics import error, listing
from nndsl.emit.numpy import module_helpers
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array, Number
from nndsl.ir.port_forms import chosen_nodes, optional_inputs, port_forms
from nndsl.runtime import dask_collections, input_arrays
from nndsl.runtime.choose_backend import make_engine
from nndsl.runtime.engine import Clock, Engine
from nndsl.runtime.interpreter import Interpreter
from nndsl.runtime.row_error import RowError
from nndsl.runtime.stepping import Run
from nndsl.runtime.thread_pool import cores

BACKENDS = ("auto", "interpreter", "numpy", "native")
PACKED_WORDS = 4096
WORD = np.dtype(np.uint64)
NO_CLOCK = Clock()


class Compiled:
    """Safe to call from several threads. It pickles as its graph, and is compiled again where it lands."""

    def __init__(
        self, graph: Graph, backend: str = "auto", dtype: DTypeLike = "float64", threads: int | None = None
    ) -> None:
        check_runnable(graph)
        if backend not in BACKENDS:
            raise error(f"there is no back end `{backend}`", hint=f"choose {listing(BACKENDS, last='or')}")
        thread_count(threads)
        self.ir, self.backend, self.dtype, self.threads = graph, backend, float_type(dtype), threads
        self._engines: dict[tuple[int, ...], Engine] = {}
        self.random = graph.random
        self._names = tuple(graph.input_names)
        self._optional = optional_inputs(graph.inputs)
        self._plain = self.engine(graph.output_nodes)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.ir, self.backend, self.dtype, self.threads))

    def __repr__(self) -> str:
        return f"<nndsl {self.ir.source.name}, compiled for {self.backend} in {self.dtype}>"

    def engine(self, roots: Sequence[int]) -> Engine:
        """What computes any nodes of the graph, made on first use."""
        key = tuple(roots)
        if key not in self._engines:
            threads = thread_count(self.threads)
            self._engines[key] = make_engine(self.backend, self.ir, key, self.dtype, threads)
        return self._engines[key]

    def on_engine(self, engine: Engine) -> Compiled:
        """A copy whose `forward`, `simulate` and `start` use this engine. Do not use its other calls."""
        other = object.__new__(Compiled)
        vars(other).update(vars(self), _plain=engine)
        return other

    def forward(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        """(rows, inputs) to (rows, outputs), or one row to one row.

        `first_row` is where these rows stand in a larger set, so that a seed gives each the same draws
        however the set is split.
        """
        if seed is None and (out := self._plain.quick(X)) is not None:
            return out
        self.refuse_delays()
        if dask_collections.is_dask(X):
            return dask_collections.forward(self, X, seed, first_row)  # type: ignore[no-any-return]
        x = input_arrays.with_gaps(self.ir, X, False, first_row)
        out = self._run(self._plain, x[None] if x.ndim == 2 else x[None, None], seed, first_row)
        return out[0] if x.ndim == 2 else out[0, 0]  # type: ignore[no-any-return]

    def simulate(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        """(ticks, inputs) to (ticks, outputs), or (ticks, rows, inputs) to (ticks, rows, outputs)."""
        x = input_arrays.with_gaps(self.ir, X, True, first_row)
        out = self._run(self._plain, x if x.ndim == 3 else x[:, None], seed, first_row)
        return out if x.ndim == 3 else out[:, 0]

    def start(self, seed: int | None = None) -> Run:
        """A run on its first tick, whose `step` takes one tick's inputs and gives its outputs."""
        return Run(self._plain, partial(self.clock, seed))

    def evaluate(self, seed: int | None = None, /, **inputs: Any) -> dict[str, Any]:
        """Inputs by name to outputs by name, classes as labels. Arrays broadcast; fractions stay exact."""
        self.refuse_delays()
        takes, gives, chosen = self._ports
        if "seed" in inputs and "seed" not in takes:
            seed = inputs.pop("seed")
        if not isinstance(seed, int | np.integer | None):
            raise error(
                "`evaluate` takes its inputs by name", hint="write `evaluate(x1=1)` or `evaluate(**inputs)`"
            )
        given, shape = input_arrays.gather(
            takes, input_arrays.flat_arrays(self.ir.inputs, inputs), self._optional
        )
        given = input_arrays.filled(self.ir, given)
        try:
            x = input_arrays.with_gaps(self.ir, given, False, 0)
            if input_arrays.has_exact_numbers(given):
                out = self._exactly(input_arrays.exact(self.ir, given, x), chosen, seed)
            else:
                out = self._run(self.engine(chosen), x[None], seed, 0)[0]
        except RowError as fault:
            raise fault if shape else fault.at("") from None
        named = _by_name(gives, out, shape)
        grids = [port for port in self.ir.outputs if len(port.shape) > 1]
        return named | {port.name: named[port.name].reshape(*shape, *port.shape) for port in grids}

    def _exactly(self, rows: list[list[Number]], roots: list[int], seed: int | None) -> Array:
        values = Interpreter(self.ir, roots).run(rows, self.clock(seed).seed)
        return np.array([[row[root] for root in roots] for row in values], object)

    def forward_packed(self, words: ArrayLike, out: Array | None = None) -> Array:
        """For a network of bits: uint64 (inputs, n) to (outputs, n), where each word holds 64 rows.

        The result goes into `out` if that is given, which saves the time of allocating a large one.
        """
        usual = type(words) is np.ndarray and words.dtype is WORD and words.flags.carray
        if not (usual and self._all_bits and words.shape[:-1] == (len(self._names),)):  # type: ignore[union-attr]
            words = self._as_words(words)
        assert isinstance(words, np.ndarray)
        if out is not None:
            self._check_out(out, words)
        if words.shape[1] and (result := self._plain.packed(words, out)) is not None:
            return result
        out = np.empty((len(self.ir.output_nodes), words.shape[1]), np.uint64) if out is None else out
        for at in range(0, words.shape[1], PACKED_WORDS):
            part = words[:, at : at + PACKED_WORDS].astype("<u8").view(np.uint8)
            bits = self.forward(np.unpackbits(part, axis=1, bitorder="little").T, first_row=64 * at)
            packed = np.ascontiguousarray(np.packbits(bits.T, axis=1, bitorder="little"))
            out[:, at : at + PACKED_WORDS] = packed.view("<u8")
        return out

    def _as_words(self, given: ArrayLike) -> Array:
        graph = self.ir
        if not self._all_bits:
            self.refuse_delays()
            odd = next(n for n in (*graph.input_nodes, *graph.output_nodes) if not graph.types[n].bit)
            title = f"`forward_packed` needs bits, but `{graph.names[odd]}` is {graph.types[odd]}"
            raise error(title, hint="use `forward`, or declare the inputs as `bit`")
        # Left to itself, numpy would make floats of a list with words on both sides of 2**63.
        words = input_arrays.refusing(
            np.asarray, given, np.uint64 if isinstance(given, list | tuple) else None
        )
        if words.dtype.kind not in "iu" or words.itemsize != 8 or words.shape[:-1] != (len(self._names),):
            wanted = f"uint64 of shape ({len(self._names)}, n)"
            hint = "each line is one input, and bit k of word j is row 64 j + k"
            raise error(f"the words must be {wanted}, not {words.dtype} {words.shape}", hint=hint)
        return np.require(words, np.uint64, ["C", "A"])

    def _check_out(self, out: object, words: Array) -> None:
        shape = len(self.ir.output_nodes), words.shape[1]
        if not (isinstance(out, np.ndarray) and (out.dtype, out.shape) == (WORD, shape) and out.flags.carray):
            hint = f'make it with `np.empty({shape}, "uint64")`'
            raise error(f"`out` must be a writable, contiguous uint64 array of shape {shape}", hint=hint)
        if np.may_share_memory(out, words):
            raise error("`out` overlaps the input words", hint="give it an array of its own")

    def clock(self, seed: int | None, first_row: int = 0) -> Clock:
        if not (isinstance(first_row, int | np.integer) and 0 <= first_row < 2**63):
            raise error(f"`first_row` cannot be {first_row!r}", hint="give a whole number; rows count from 0")
        if seed is None and not self.random:
            return Clock(0, int(first_row)) if first_row else NO_CLOCK
        if seed is not None and not (isinstance(seed, int | np.integer) and 0 <= seed < 2**64):
            raise error(f"`seed` cannot be {seed!r}", hint="give a whole number from 0 to 2**64 - 1")
        return Clock(module_helpers._seed(seed), int(first_row))

    def _run(self, engine: Engine, x: Array, seed: int | None, first_row: int) -> Array:
        out = np.empty((*x.shape[:2], len(engine.roots)), engine.out_dtype)
        clock = self.clock(seed, first_row)
        while out.size:
            try:
                engine.run(x, out, None, clock)
                break
            except RowError as fault:
                # Gaps are sought only once an input is refused, so that rows without any pay nothing.
                given, x = x, input_arrays.filled(self.ir, x)
                if x is given:
                    # How a back end noticed is noise in a traceback, and Dask would try to pickle it.
                    fault.__context__ = None
                    raise
        return out

    def refuse_delays(self, instead: str = "`simulate`, or `step` after `start`") -> None:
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


@lru_cache(maxsize=4)
def _unpickled(data: bytes) -> Compiled:
    """A worker is sent the same network with every task, and should compile it once."""
    compiled = Compiled(*pickle.loads(data))
    compiled._pickled = data
    return compiled


def thread_count(threads: int | None) -> int:
    if threads is not None and not (isinstance(threads, int | np.integer) and threads >= 1):
        raise error(f"`threads` cannot be {threads!r}", hint="give 1 or more, or None for every core")
    return int(threads or cores())


def float_type(dtype: DTypeLike) -> str:
    name: str = input_arrays.refusing(np.dtype, dtype).name
    if name not in ("float32", "float64"):
        raise error(f"networks do not compute in `{name}`", hint="choose `float32` or `float64`")
    return name


def check_runnable(graph: Graph) -> None:
    for param in graph.params:
        if param.unknown:
            hint = "train the network, or put a number in place of each `?`"
            raise error("this network still has a `?`, so it cannot run", param.span, hint=hint)
    if not graph.outputs:
        hint = "write one, as in `neuron y = step(-1.5 + x1 + x2)`"
        raise error(f"`{graph.source.name}` has no neuron to run", hint=hint)


def _by_name(ports: dict[str, Any], rows: Array, shape: tuple[int, ...]) -> dict[str, Any]:
    """Rows of numbers as named outputs."""
    outputs, at = {}, 0
    for name, (form, whole) in ports.items():
        size = form if isinstance(form, int) else 1
        value = rows[:, at : at + size].astype(int if whole else rows.dtype)
        value = value.reshape((*shape, size) if isinstance(form, int) else shape)
        if isinstance(form, tuple):
            value = np.array(form)[value]
        outputs[name] = value if value.ndim else value.item()
        at += size
    return outputs
