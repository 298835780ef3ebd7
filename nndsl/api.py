"""The Python interface: `load`, `parse` and `Network`."""

from __future__ import annotations

import os
from functools import cached_property, lru_cache
from typing import Any

import networkx as nx
from numpy.typing import ArrayLike, DTypeLike

from nndsl import files, limits
from nndsl.backends.compiled import Compiled, check_runnable, float_type
from nndsl.backends.python.module import module_source
from nndsl.diagnostics import Diagnostic, Source, error
from nndsl.frontend.program import compile_source
from nndsl.ir.neurons import neuron_graph
from nndsl.ir.numbers import Array


def load(path: str | os.PathLike[str]) -> Network:
    """The network in a `.nn` file."""
    if not isinstance(path, str | os.PathLike):
        raise error(f"`load` takes a path, not {type(path).__name__}", hint="for text, use `nndsl.parse`")
    return parse(files.read_text(path), os.fspath(path))


def parse(text: str, name: str = "<text>") -> Network:
    """The network in a string. Messages call it `name`, and `use` looks in the folder of that name."""
    if not isinstance(text, str):
        raise error(f"`parse` takes text, not {type(text).__name__}", hint="to open a file, use `nndsl.load`")
    limits.check(len(text), limits.FILE_BYTES, f"characters in `{name}`")
    return Network(Source(str(name), text.removeprefix("\ufeff")), {})


@lru_cache(maxsize=4)
def _unpickled(name: str, text: str, used: tuple[tuple[str, str], ...]) -> Network:
    """A worker is sent the same network with every task, and should compile it once."""
    return Network(Source(name, text), dict(used))


class Network:
    """A checked program. Its calls choose a back end by the size of the job; `compile` fixes one."""

    def __init__(self, source: Source, used: dict[str, str]) -> None:
        self._used = used
        """The text of each file that it uses, so that a copy on another machine needs none of them."""
        self.ir = compile_source(source, self._read)

    def _read(self, path: str) -> str:
        if path not in self._used:
            self._used[path] = files.read_text(path)
        return self._used[path]

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.ir.source.name, self.source, tuple(self._used.items()))

    def __repr__(self) -> str:
        sizes = f"{len(self.inputs)} in, {len(self.ir.neurons)} neurons, {len(self.outputs)} out"
        return f"<nndsl.Network {self.ir.source.name}: {sizes}>"

    @property
    def source(self) -> str:
        return self.ir.source.text

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the columns that `forward` takes."""
        return tuple(self.ir.input_names)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the columns that `forward` gives."""
        return tuple(self.ir.output_names)

    @property
    def warnings(self) -> list[Diagnostic]:
        return self.ir.warnings

    @cached_property
    def graph(self) -> nx.DiGraph[str]:
        """The inputs and neurons by name, with `weight` on the edges."""
        return neuron_graph(self.ir)

    def compile(
        self, backend: str = "auto", dtype: DTypeLike = "float64", threads: int | None = None
    ) -> Compiled:
        """The network on one back end: `native`, `numpy`, `interpreter` or `auto`."""
        return Compiled(self.ir, backend, dtype, threads)

    def to_python(self, dtype: DTypeLike = "float64") -> str:
        """The text of a module that needs only numpy."""
        check_runnable(self.ir)
        return module_source(self.ir, float_type(dtype))

    @cached_property
    def _auto(self) -> Compiled:
        return self.compile()

    def evaluate(self, seed: int | None = None, /, **inputs: Any) -> dict[str, Any]:
        """Inputs by name to outputs by name, classes as labels. Arrays broadcast; fractions stay exact."""
        return self._auto.evaluate(seed, **inputs)

    def forward(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        """(rows, inputs) to (rows, outputs), or one row to one row. Lazy on Dask collections."""
        return self._auto.forward(X, seed, first_row)

    def simulate(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        """(ticks, inputs) or (ticks, rows, inputs), to the outputs likewise."""
        return self._auto.simulate(X, seed, first_row)

    def forward_packed(self, words: ArrayLike) -> Array:
        """For a network of bits: uint64 (inputs, n) to (outputs, n), where each word holds 64 rows."""
        return self._auto.forward_packed(words)
