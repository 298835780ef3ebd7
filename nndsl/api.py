"""The Python interface: `load`, `parse` and `Network`."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Sequence
from functools import cached_property, lru_cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from nndsl import files, limits
from nndsl.diagnostics import Diagnostic, Source, check_options, error, listing
from nndsl.elaborate.compiler import compile_source
from nndsl.elaborate.given_claims import given_claim, given_value, with_claims
from nndsl.elaborate.warnings import find_warnings
from nndsl.importers.used_files import notes_of_parts, read_used
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array, Number
from nndsl.runtime.compiled import Compiled, check_runnable, float_type
from nndsl.runtime.dask_collections import is_dask
from nndsl.runtime.input_arrays import refusing

# These bring in solvers and drawing libraries, so each is imported by the call that needs it.
if TYPE_CHECKING:
    import networkx as nx

    from nndsl import synth, verify
    from nndsl.data.truth_table import TruthTable
    from nndsl.draw import DiagramOptions, Picture, PlotOptions
    from nndsl.draw.picture import Animation
    from nndsl.parameters import Parameters
    from nndsl.runtime.stepping import Run
    from nndsl.syntax.ast import Assert
    from nndsl.train import History, Options

EXPORTS = (".onnx", ".blif", ".tex")


def load(path: str | os.PathLike[str]) -> Network:
    """The network in a `.nn` file, or in any file that `nndsl import` reads."""
    _check_path("load", path, hint="for text, use `nndsl.parse`")
    name = os.fspath(path)
    if files.ending(name) in files.DATA_ENDINGS:
        hint = f"`nndsl train --data {name}` learns a network from it, and `run` takes it as `--data`"
        raise error(f"`{name}` is a data file, not a network", hint=hint)
    if files.ending(name) != ".nn":
        from nndsl.importers import registry
        from nndsl.importers.other_formats import refuse_other_format

        refuse_other_format(name)
        if files.ending(name) in registry.IMPORTS:
            return Network(registry.read_file(name), {})
    snapshot = files.Snapshot(name)
    net = parse(files.read_text(name), name)
    net._loaded_from = snapshot
    return net


def exported(net: Network, name: str, dtype: DTypeLike) -> bytes:
    """What `export` writes to a file of this name."""
    from nndsl.emit.export import export_bytes

    if (ending := files.ending(name)) not in EXPORTS:
        hint = f"end the name with {listing(EXPORTS, last='or')}"
        raise error(f"`{name}` is not in a format that can be exported", hint=hint)
    if ending == ".tex":
        return net.to_latex().encode()
    check_runnable(net.ir)
    return export_bytes(net.ir, name, float_type(dtype))


def _check_path(call: str, path: object, hint: str = "") -> None:
    if not isinstance(path, str | os.PathLike):
        raise error(f"`{call}` takes a path, not {type(path).__name__}", hint=hint)


def parse(text: str, name: str = "<text>") -> Network:
    """The network in a string. Messages call it `name`, and `use` looks in the folder of that name."""
    if not isinstance(text, str):
        raise error(f"`parse` takes text, not {type(text).__name__}", hint="to open a file, use `nndsl.load`")
    limits.check(len(text), limits.FILE_BYTES, f"characters in `{name}`")
    return Network(Source(str(name), text.removeprefix("\ufeff")), {})


def from_sklearn(model: Any) -> Network:
    """A fitted scikit-learn model, alone, at the end of a pipeline or in a search."""
    from nndsl.importers.sklearn_model import sklearn_graph

    return Network(sklearn_graph(model), {})


def from_neat(net: Any) -> Network:
    """A feed-forward or recurrent network of neat-python."""
    from nndsl.importers.neat_graph import neat_graph
    from nndsl.importers.neat_network import from_object

    return Network(neat_graph(from_object(net), "<neat-python>", "neat-python"), {})


def from_graph(G: nx.DiGraph[Any]) -> Network:
    """The network for a graph with the attributes of `Network.graph`. Every edge needs a `weight`."""
    from nndsl.importers.networkx_graph import from_networkx

    return Network(from_networkx(G, "<graph>"), {})


def synthesize(formula: str | os.PathLike[str] | None = None, **options: Unpack[synth.Options]) -> Network:
    """The smallest threshold network that can be found for a formula or a truth table."""
    from nndsl import synth

    return Network(synth.synthesize(formula, **options), {})


def threshold_weights(bits: str) -> tuple[tuple[int, ...], int] | None:
    """The least whole weights and bias of one neuron with this truth table, or None if there is none."""
    from nndsl import synth

    return synth.threshold_weights(bits)


@lru_cache(maxsize=4)
def _unpickled(name: str, text: str, used: tuple[tuple[str, str], ...]) -> Network:
    """A worker is sent the same network with every task, and should compile it once."""
    return Network(Source(name, text), dict(used))


class Network:
    """A checked program. Its calls choose a back end by the size of the job; `compile` fixes one."""

    def __init__(self, source: Source | Graph, used: dict[str, str]) -> None:
        """From text, or from a graph that `nn_source.with_source` has made ready."""
        self._used = used
        """The text of each file that it uses, so that a copy on another machine needs none of them."""
        self.ir = source if isinstance(source, Graph) else compile_source(source, self._read)
        self.history: History | None = None
        """How the training went, for a network that `train` returned."""
        self._loaded_from: files.Snapshot | None = None

    def _read(self, path: str) -> str:
        if path not in self._used:
            self._used[path] = read_used(path)
        return self._used[path]

    @property
    def _from_text(self) -> bool:
        """Otherwise it was built as a graph, and its source is a `GeneratedSource`."""
        return type(self.ir.source) is Source

    @cached_property
    def parsed_ir(self) -> Graph:
        """The graph as compiled from `source`, for work on the text itself, such as training."""
        if not self._from_text:
            return compile_source(Source(self.ir.source.name, self.source), self._read)
        return self.ir

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self.ir.source.name, self.source, tuple(self._used.items()))

    def __repr__(self) -> str:
        sizes = f"{len(self.inputs)} in, {len(self.ir.neurons)} neurons, {len(self.outputs)} out"
        return f"<nndsl.Network {self.ir.source.name}: {sizes}>"

    @property
    def _source(self) -> Source:
        return self.ir.source

    @property
    def source(self) -> str:
        return self._source.text

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the columns that `forward` takes."""
        return tuple(self.ir.input_names)

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the columns that `forward` gives."""
        return tuple(self.ir.output_names)

    @cached_property
    def warnings(self) -> list[Diagnostic]:
        """The compiler's, after any choices that were made in loading another tool's file."""
        if self._from_text and files.ending(self.ir.source.name) in ("", ".nn"):
            return [*notes_of_parts(self._used), *self.ir.warnings]
        from nndsl.emit.nn_source import GeneratedSource, notes

        if isinstance(source := self.ir.source, GeneratedSource):
            return [*(Diagnostic(note, severity="warning") for note in source.notes), *find_warnings(self.ir)]
        return [*(Diagnostic(note, severity="warning") for note in notes(self.source)), *self.ir.warnings]

    @cached_property
    def graph(self) -> nx.DiGraph[str]:
        """The inputs and neurons by name, with `weight` on the edges."""
        from nndsl.importers.networkx_graph import neuron_graph

        return neuron_graph(self.ir, self._own_gates().__contains__)

    def _own_gates(self) -> set[str]:
        texts = [self.source, *self._used.values()] if self._from_text else []
        return {name for text in texts for name in re.findall(r'(?:\bgate|"\s*as)\s+(\w+)', text)}

    @cached_property
    def _parameters(self) -> Parameters:
        from nndsl.parameters import Parameters

        source = Source(self._source.name, self.source)
        return Parameters(compile_source(source, self._read, trainable=True, learning=False))

    @property
    def params(self) -> dict[str, Array]:
        """Each `param` by name, as a new array of floats. A `?` is NaN."""
        return self._parameters.as_arrays(self._parameters.floats)

    def with_params(self, /, **values: ArrayLike) -> Network:
        """A copy with other numbers in these parameters, which its `source` shows."""
        return _Reweighted(self, *self._parameters.changed(self._parameters.floats, values))

    def compile(
        self, backend: str = "auto", dtype: DTypeLike = "float64", threads: int | None = None
    ) -> Compiled:
        """The network on one back end: `native`, `numpy`, `interpreter` or `auto`."""
        return Compiled(self.ir, backend, dtype, threads)

    def to_python(self, dtype: DTypeLike = "float64") -> str:
        """The text of a module that needs only numpy."""
        check_runnable(self.ir)
        from nndsl.emit.numpy.module_source import module_source

        return module_source(self.parsed_ir, float_type(dtype))

    def to_c(self, name: str = "net", dtype: DTypeLike = "float64") -> tuple[str, str]:
        """The texts of `NAME.h` and `NAME.c`. With `int16`, they compute in fixed point."""
        check_runnable(self.ir)
        if not isinstance(name, str):
            raise error(f"`to_c` takes a name, not {type(name).__name__}", hint='write `to_c("net", dtype)`')
        if refusing(np.dtype, dtype) == np.int16:
            from nndsl.emit.c_family.integer_source import fixed_point, integer_c_files

            return integer_c_files(fixed_point(self.parsed_ir), name)
        from nndsl.emit.c_family.c_source import c_files

        return c_files(self.parsed_ir, name, float_type(dtype))

    def to_latex(self) -> str:
        """The equations, as a file that compiles alone or can be `\\input`."""
        from nndsl.emit.latex.equations import latex_file

        return latex_file(self.ir, self._used)

    def to_javascript(self) -> str:
        """The text of an ES module that has no dependencies."""
        check_runnable(self.ir)
        from nndsl.emit.c_family.javascript_source import javascript_source

        return javascript_source(self.parsed_ir)

    def to_html(self, expand: bool = False) -> str:
        """The text of a page that needs no other file: the diagram, with inputs to change.

        `expand` opens the gates, as it does for `draw`.
        """
        check_runnable(self.ir)
        from nndsl.draw.live_page import live_page

        return live_page(self.parsed_ir, expand)

    @cached_property
    def _auto(self) -> Compiled:
        return self.compile()

    @cached_property
    def _runner(self) -> Compiled:
        """For `forward`, `simulate` and `start`."""
        return self._auto

    def evaluate(self, seed: int | None = None, /, **inputs: Any) -> dict[str, Any]:
        """Inputs by name to outputs by name, classes as labels. Arrays broadcast; fractions stay exact."""
        return self._auto.evaluate(seed, **inputs)

    def forward(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        """(rows, inputs) to (rows, outputs), or one row to one row. Lazy on Dask collections."""
        return self._runner.forward(X, seed, first_row)

    def simulate(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        """(ticks, inputs) or (ticks, rows, inputs), to the outputs likewise."""
        return self._runner.simulate(X, seed, first_row)

    def start(self, seed: int | None = None) -> Run:
        """A run on its first tick, whose `step` takes one tick's inputs and gives its outputs."""
        return self._runner.start(seed)

    def forward_packed(self, words: ArrayLike, out: Array | None = None) -> Array:
        """For a network of bits: uint64 (inputs, n) to (outputs, n), where each word holds 64 rows."""
        return self._auto.forward_packed(words, out)

    def check(
        self,
        timeout: float = 120,
        *,
        claim: str | Sequence[str] | None = None,
        vnnlib: str | os.PathLike[str] | None = None,
        ticks: int | None = None,
    ) -> verify.Report:
        """Tests each `table` and decides each `assert`, taking at most `timeout` seconds for each.

        A `claim`, or the property in a `vnnlib` file, is decided in place of those.
        """
        from nndsl import verify

        if vnnlib is not None:
            if claim is not None:
                raise error("`claim` and `vnnlib` cannot be given together", hint="check one at a time")
            return verify.Report((verify.decide_property(self.ir, vnnlib, verify.Effort(timeout, ticks)),))
        started, texts = time.monotonic(), claim if isinstance(claim, list | tuple) else [claim]
        graph = self.ir if claim is None else self._claiming([*map(given_claim, texts)])
        return verify.check(graph, timeout, ticks, time.monotonic() - started)

    def bounds(self, name: str, timeout: float = 120, *, ticks: int | None = None) -> verify.Bounds:
        """A proved range of a neuron, a layer or an expression, and the extremes that were found."""
        from nndsl import verify

        started = time.monotonic()
        graph = self._claiming([given_value(name)])
        return verify.bounds(graph, timeout, ticks, time.monotonic() - started)

    def _claiming(self, claims: Sequence[Assert]) -> Graph:
        return with_claims(self.ir, self._read, claims)

    def equals(
        self, other: Network, timeout: float = 120, *, within: float | None = None, ticks: int | None = None
    ) -> verify.Verdict:
        """Decides whether two networks give the same outputs for every input, or outputs `within` so much."""
        from nndsl import verify

        if not isinstance(other, Network):
            hint = "make one with `nndsl.load` or `nndsl.parse`"
            raise error(f"`equals` takes a network, not {type(other).__name__}", hint=hint)
        return verify.equivalent(self.ir, other.ir, timeout, ticks, within=within)

    def train(self, X: Any = None, Y: Any = None, **options: Unpack[Options]) -> Network:
        """A new network with each `?` and `param` learnt from the data, or from the file's own table."""
        from nndsl import train

        text, history = train.train(self.parsed_ir.source, self._read, X, Y, self.parsed_ir, **options)
        return _Trained(self, text, history)

    def minimize(self, **options: Unpack[synth.MinimizeOptions]) -> Network:
        """An equal threshold network with as few neurons as can be found. Its `warnings` name lost claims."""
        from nndsl import synth

        text, dropped = synth.minimize(self.parsed_ir, self._read, None, **options)
        small = Network(Source(self.ir.source.name, text), dict(self._used))
        small._loaded_from = self._loaded_from
        small.ir.warnings[:0] = dropped
        return small

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the source, but not over an edit made to its file since `load`."""
        from nndsl.emit.moved_uses import moved_uses
        from nndsl.importers.registry import IMPORTS

        _check_path("save", path)
        if (ending := files.ending(path)) in IMPORTS + files.DATA_ENDINGS:
            hint = "end the name with `.nn`; `export` writes `.onnx` and `.blif`"
            raise error(f"a network's source cannot be written as `{ending}`", hint=hint)
        limits.check(len(self.source), limits.FILE_BYTES, f"characters in `{os.fspath(path)}`")
        own = self._loaded_from if self._loaded_from and self._loaded_from.is_of(path) else None
        home = self._loaded_from.path if self._loaded_from else self.ir.source.name
        text = moved_uses(self.source, os.path.dirname(home), os.path.dirname(path))
        with files.writing(path, lambda: own is not None and own.edited()) as file:
            file.write(files.byte_order_mark(path) + text.encode())
        # Asked again, since a file that had been deleted is the same one only now.
        if self._loaded_from and self._loaded_from.is_of(path):
            self._loaded_from.renew()

    def export(self, path: str | os.PathLike[str], dtype: DTypeLike = "float64") -> None:
        """Writes ONNX, BLIF or LaTeX, as the name ends."""
        _check_path("export", path)
        data = exported(self, os.fspath(path), dtype)
        with files.writing(path) as file:
            file.write(data)

    def draw(self, **options: Unpack[DiagramOptions]) -> Picture:
        """The diagram."""
        from nndsl import draw

        check_options("draw", options, draw.DiagramOptions.__annotations__)
        return draw.diagram(self.ir, **options)

    def plot(self, **options: Unpack[PlotOptions]) -> Picture:
        """The plot that fits: a curve, decision regions, a slice, a timing diagram or an error surface."""
        from nndsl import draw
        from nndsl.plot_choice import plot

        check_options("plot", options, draw.PlotOptions.__annotations__)
        return plot(self.ir, lambda: self._auto, lambda: self.parsed_ir, self._read, dict(options))

    def animate(self, X: Any = None, Y: Any = None, **options: Unpack[Options]) -> Animation:
        """Trains as `train` does, and gives a GIF of the boundary, the curve or the weights as they move."""
        from nndsl.train.training_film import TrainingFilm

        options["recorder"] = film = TrainingFilm()
        history = self.train(X, Y, **options).history
        assert history
        return film.animation(history, self._read)

    def table(self, hidden: bool = False) -> TruthTable:
        """The truth table, which a notebook shows as one."""
        from nndsl.data.truth_table import truth_table

        return truth_table(self._auto, hidden)

    def _repr_svg_(self) -> str:
        return self.draw().svg

    def _repr_latex_(self) -> str | None:
        from nndsl.emit.latex.equations import notebook_math

        return notebook_math(self.ir, self._used)

    def _ipython_display_(self) -> None:
        """A notebook shows one form of each output, so the diagram and the equations are two outputs."""
        show = import_module("IPython.display").display
        if self.ir.neurons or self.ir.inputs:
            show({"image/svg+xml": self._repr_svg_(), "text/plain": repr(self)}, raw=True)
        if equations := self._repr_latex_():
            show({"text/latex": equations}, raw=True)


class _Trained(Network):
    """What `train` gives. Its graph is made only when something needs it, which `params` does not."""

    def __init__(self, base: Network, text: str, history: History) -> None:
        self._text = Source(base.ir.source.name, text)
        self._used, self._loaded_from, self.history = dict(base._used), base._loaded_from, history

    @property
    def _source(self) -> Source:
        return self._text

    @cached_property
    def ir(self) -> Graph:  # type: ignore[override]
        return compile_source(self._text, self._read)


class _Reweighted(Network):
    """What `with_params` gives. Its text and its graph are made only when something needs them."""

    def __init__(self, base: Network, floats: Array, given: dict[str, list[Number] | None]) -> None:
        self._base, self._floats, self._given = base, floats, given
        self._used, self._loaded_from, self.history = base._used, base._loaded_from, None

    @cached_property
    def source(self) -> str:
        return self._base._parameters.text(self._floats, self._given)

    @cached_property
    def ir(self) -> Graph:  # type: ignore[override]
        return compile_source(Source(self._base.ir.source.name, self.source), self._read)

    @cached_property
    def _runner(self) -> Compiled:
        return self._base._parameters.compiled(self._floats) or self._auto

    def forward(self, X: ArrayLike, seed: int | None = None, first_row: int = 0) -> Array:
        # Dask pickles the compiled network, and only one with a graph of its own can be pickled.
        return (self._auto if is_dask(X) else self._runner).forward(X, seed, first_row)

    @property
    def params(self) -> dict[str, Array]:
        return self._base._parameters.as_arrays(self._floats)

    def with_params(self, /, **values: ArrayLike) -> Network:
        floats, given = self._base._parameters.changed(self._floats, values)
        return _Reweighted(self._base, floats, self._given | given)
