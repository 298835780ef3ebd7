"""Takes rows through a network a batch at a time, and writes what comes out."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from nndsl.data.input_rows import BATCH_CELLS, InputRows
from nndsl.data.table_formats import Heading
from nndsl.ir.graph import Graph, Neuron, Port, fields, work
from nndsl.ir.numbers import Array
from nndsl.ir.port_forms import chosen_nodes
from nndsl.runtime.compiled import Compiled
from nndsl.runtime.engine import Clock, as_written, check_inputs
from nndsl.runtime.input_arrays import one_hot
from nndsl.runtime.interpreter import Interpreter, Values
from nndsl.runtime.row_error import RowError

EXACT_WORK = 300_000
"""Terms times rows: about what the interpreter does in the time that another back end takes to start."""
EXACT_BATCH = 256
LEAST_BATCH = 64


@dataclass
class Evaluation:
    compiled: Compiled
    rows: InputRows
    seed: int | None
    over_time: bool = False
    """The rows are ticks of one sequence."""
    done: int = 0
    report: Callable[[float | None], None] = lambda _: None
    """Called with the fraction done after each batch."""

    def __post_init__(self) -> None:
        self.graph = self.compiled.ir
        self.inputs = fields(self.graph.inputs)
        self.clock = self.compiled.clock(self.seed)

    def columns(self, shown: Sequence[Port]) -> Iterator[tuple[list[Array], list[Array]]]:
        """Batches of the inputs' columns, and of those that are shown."""
        roots, count, backend = chosen_nodes(shown), self.rows.count, self.compiled.backend
        small = count is not None and count * work(self.graph.nodes) <= EXACT_WORK
        if backend == "interpreter" or (backend == "auto" and small) or not self.rows.fit_floats:
            for given, values in self.exactly(roots):
                yield given, [np.array([row[root] for row in values], object) for root in roots]
            return
        engine, state = self.compiled.engine(roots), None
        size = max(LEAST_BATCH, BATCH_CELLS // (len(self.inputs) + len(roots)))
        for count, given in self.rows.batches(size, False):
            x, out = one_hot(self.inputs, given, count), np.empty((count, len(roots)), engine.out_dtype)
            with self._naming_the_place():
                state = engine.run(self._shaped(x), self._shaped(out), state, self._now())
            self.done += count
            self.report(self.rows.fraction(self.done))
            yield given, list(out.T)

    def exactly(self, roots: Iterable[int]) -> Iterator[tuple[list[Array], list[Values]]]:
        """Batches of the inputs' columns, and of every value in each row."""
        interpreter, memory = Interpreter(self.graph, roots), None
        size = max(1, min(EXACT_BATCH, EXACT_WORK // len(self.graph.nodes)))
        for count, given in self.rows.batches(size, True):
            x, now = one_hot(self.inputs, given, count), self._now()
            with self._naming_the_place():
                if x.dtype == object:
                    rows = x.tolist()
                else:
                    x = x.astype(np.float64)
                    check_inputs(self.graph, self._shaped(x), now)
                    rows = map(as_written, x)
                values = list(interpreter.run(rows, now.seed, self.over_time, memory, now.row, now.tick))
            if self.over_time:
                memory = interpreter.remember(values[-1])
            self.done += count
            self.report(self.rows.fraction(self.done))
            yield given, values

    def _now(self) -> Clock:
        return self.clock._replace(tick=self.done) if self.over_time else self.clock._replace(row=self.done)

    def _shaped(self, array: Array) -> Array:
        """As (ticks, rows, columns), which is what an engine takes."""
        return array[:, None] if self.over_time else array[None]

    @contextmanager
    def _naming_the_place(self) -> Iterator[None]:
        """Rewords an error about a row so that it names the place in the user's input."""
        try:
            yield
        except RowError as fault:
            raise fault.at(self.rows.place(fault.row + fault.tick, fault.column)) from None


def headings(ports: Sequence[Port], rule: bool = False) -> list[Heading]:
    return [Heading(port.name, port.labels, rule and at == 0) for at, port in enumerate(ports)]


def beside(inputs: Sequence[Port], results: list[Heading], style: str) -> list[Heading]:
    """The inputs' headings, then the results'. In CSV and JSON, an output named like an input is renamed."""
    taken = {port.name for port in inputs} if style in ("csv", "json") else set()
    renamed = [h._replace(name=f"output({h.name})") if h.name in taken else h for h in results]
    return headings(inputs) + renamed


def visible(graph: Graph, expand: bool) -> list[Neuron]:
    return [neuron for neuron in graph.neurons if expand or not neuron.builtin]
