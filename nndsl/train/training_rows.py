"""The rows to learn from: a file's own tables, a data file, or arrays."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from nndsl.data.read_table import Column, DataFile, open_data
from nndsl.diagnostics import counted, error, listing, unknown_label
from nndsl.ir.graph import Graph, Port, fields
from nndsl.ir.numbers import Array, Number, floats, to_float
from nndsl.match_columns import match_columns
from nndsl.runtime import input_arrays
from nndsl.runtime.choose_backend import make_engine
from nndsl.runtime.engine import Clock, as_written, check_inputs
from nndsl.runtime.row_error import RowError
from nndsl.train import sequences

MOST_PLACES = 5


@dataclass
class Examples:
    x: Array
    targets: list[Port]
    wanted: Array
    """A column for each node of the targets, with NaN for "don't care"."""
    place: Callable[[int], str] = "row {}".format
    tolerance: Array | None = None
    """Like `wanted`, for rows from a table. Infinite where only the label counts."""
    written: list[Sequence[Number]] | None = None
    notes: list[str] = field(default_factory=list)
    starts: Array | None = None
    """For a network with delays the rows are ticks, and these are the first of each sequence."""
    balanced: bool = False
    """Whether each class counts the same in the loss, however few its rows."""

    def part(self, rows: Array) -> Examples:
        """Some of the rows. Those of a sequence can then be scored, but not run."""
        return replace(self, x=self.x[rows], wanted=self.wanted[rows], place=lambda at: self.place(rows[at]))

    @property
    def answered(self) -> Array:
        """For each row, whether anything is wanted of it."""
        return np.asarray(~np.isnan(self.wanted).all(axis=1))

    def exact_rows(self) -> list[Sequence[Number]]:
        return self.written or [as_written(row) for row in self.x]

    def exact_row(self, row: int) -> Sequence[Number]:
        return self.written[row] if self.written else as_written(self.x[row])

    def by_target(self) -> Iterator[tuple[Port, slice]]:
        at = 0
        for port in self.targets:
            yield port, slice(at, at + len(port.nodes))
            at += len(port.nodes)

    def answers(self) -> dict[str, Array]:
        """A column for each target, by its name. A class is the position of its label."""
        found = {}
        for port, part in self.by_target():
            own = self.wanted[:, part]
            chosen = own.argmax(axis=1) if port.vector else own[:, 0] > 0
            found[port.name] = np.where(np.isnan(own[:, 0]), np.nan, chosen) if port.labels else own[:, 0]
        return found

    def runner(self, graph: Graph, nodes: Sequence[int]) -> Callable[[int], Array]:
        """From a seed to these nodes on every row, for any graph with these inputs."""
        engine = make_engine("auto", graph, nodes, "float64", 1)

        def run(seed: int) -> Array:
            out = np.empty((1, len(self.x), len(nodes)), engine.out_dtype)
            with self.placing():
                engine.run(self.x[None], out, None, Clock(seed))
            return np.asarray(out[0], np.float64)

        def run_over_time(seed: int) -> Array:
            assert self.starts is not None
            values, done = np.empty((len(self.x), len(nodes))), 0
            for rows in sequences.side_by_side(self.starts, len(self.x)):
                out = np.empty((*rows.shape, len(nodes)), engine.out_dtype)
                try:
                    engine.run(self.x[rows], out, None, Clock(seed, done))
                except RowError as fault:
                    raise fault.at(self.place(int(rows[fault.tick, fault.row - done]))) from None
                values[rows], done = out, done + rows.shape[1]
            return values

        return run if self.starts is None else run_over_time

    @contextmanager
    def placing(self) -> Iterator[None]:
        try:
            yield
        except RowError as fault:
            raise fault.at(self.place(fault.row)) from None


def levels(graph: Graph, port: Port, node: int) -> tuple[float, float]:
    """What a neuron of a class should give for no and for yes."""
    low, high, _ = graph.types[node]
    if math.isfinite(to_float(high - low)):
        return round(to_float(low), 9), round(to_float(high), 9)
    return (0 if port.vector else -1), 1


def _by_node(graph: Graph, port: Port, cells: Array) -> Array:
    """One column of cells as a column for each node. A class comes as the position of its label."""
    if not port.labels:
        return cells[:, None]
    hot = cells[:, None] == (np.arange(len(port.nodes)) if port.vector else 1)
    ends = [(0, 1) if graph.nodes[n].op == "input" else levels(graph, port, n) for n in port.nodes]
    no, yes = np.array(ends, float).T
    return np.asarray(np.where(np.isnan(cells[:, None]), np.nan, np.where(hot, yes, no)))


def _joined(graph: Graph, ports: Sequence[Port], cells: Array) -> Array:
    """Neighbouring columns of numbers are copied together, since one at a time they miss the cache."""
    parts, start = list[Array](), 0
    for at, port in enumerate(ports):
        if port.labels:
            parts += cells[:, start:at], _by_node(graph, port, cells[:, at])
            start = at + 1
    return np.hstack([*parts, cells[:, start : len(ports)]])


def from_tables(graph: Graph, needs_answers: bool = True) -> Examples:
    targets = list({port.name: port for table in graph.tables for port in table.columns}.values())
    rows = [(table, row) for table in graph.tables for row in table.rows]
    if not rows:
        hint = "add a `table { ... }` to the file, or give data: `--data FILE`, or `train(X, Y)` in Python"
        raise error(f"`{graph.source.name}` has nothing to learn from", hint=hint)
    wanted = np.full((len(rows), sum(len(port.nodes) for port in targets)), np.nan)
    tolerance, written = np.full_like(wanted, np.inf), [row.inputs for _, row in rows]
    x = np.array([floats(row) for row in written])
    found = Examples(x, targets, wanted, lambda at: str(rows[at][1].span), tolerance, list(written))
    if graph.delays:
        found.starts = np.cumsum([0, *(len(table.rows) for table in graph.tables if table.rows)])[:-1]
    parts = {port.name: part for port, part in found.by_target()}
    for at, (table, row) in enumerate(rows):
        for port, cell in zip(table.columns, row.expected):
            if cell.label:
                wanted[at, parts[port.name]] = _by_node(graph, port, np.array([cell.value]))[0]
            elif cell.value is not None:
                wanted[at, parts[port.name]] = to_float(cell.value)
                tolerance[at, parts[port.name]] = to_float(cell.tolerance)
    if needs_answers and np.isnan(wanted).all():
        raise error("this table asks for nothing", graph.tables[0].span, hint="put a value in place of a `-`")
    return found


def given(
    graph: Graph,
    X: Any,
    Y: Any,
    target: Sequence[str] | None,
    header: bool | None = None,
    sequence: str | None = None,
) -> Examples:
    """Whatever a caller brings as data."""
    if X is None:
        raise error("`Y` is given without `X`", hint="give both, or neither to learn the file's own table")
    target = _answer_columns(graph, target or ())
    if isinstance(X, str | os.PathLike):
        if Y is not None:
            raise error("a data file holds its own answers", hint="leave out `Y`, or give `target=NAME`")
        names = [*(port.name for port in fields(graph.inputs)), *target]
        with open_data(os.fspath(X), [*names, *filter(None, [sequence])], header) as data:
            return from_file(graph, data, names, sequence)
    if (
        graph.delays
        and isinstance(X, list | tuple)
        and len({len(each) for each in X if hasattr(each, "__len__")}) > 1
    ):
        hint = (
            "`X` is (ticks, rows, inputs); pad short sequences, with NaN for their answers, "
            "or give a data frame and `sequence=COLUMN`"
        )
        raise error("the items of `X` are not all of one length", hint=hint)
    if len(graph.input_nodes) == 1 and input_arrays.refusing(np.ndim, X) == 1:
        X = np.asarray(X)[:, None]
    x = input_arrays.numbers(graph, X, bool(graph.delays), 0).astype(np.float64, copy=False)
    if graph.delays and x.ndim == 3 and (Y is not None or not graph.outputs):
        Y = np.empty((*x.shape[:2], 0)) if Y is None else Y
        return _from_many_sequences(graph, x, Y)
    if Y is None and graph.outputs and not hasattr(X, "columns"):
        raise error("there are no answers to learn", hint="give them as `Y`, with a row for each row of `X`")
    if x.ndim != 2 or not len(x):
        raise error("`X` needs a row for each example", hint=f"its shape is (rows, {len(graph.input_nodes)})")
    place = "tick {}".format if graph.delays and not sequence else "row {}".format
    wanted = _answers(graph, X if Y is None else Y, len(x), target, place)
    found = Examples(x, fields(graph.outputs), wanted, place)
    if graph.delays:
        found.starts = (
            sequences.frame_starts(X, sequence) if sequence and hasattr(X, "columns") else np.array([0])
        )
    with found.placing():
        check_inputs(graph, x[None], Clock())
    return found


def _answer_columns(graph: Graph, written: Sequence[str]) -> list[str]:
    """The column for each output. Commas make a list, unless there is only one output."""
    outputs = [port.name for port in fields(graph.outputs)]
    listed = (
        [name.strip() for names in written for name in names.split(",")] if outputs[1:] else list(written)
    )
    if listed and len(listed) != len(outputs):
        title = f"this network has {counted(len(outputs), 'output')}, for {counted(len(listed), 'target')}"
        raise error(title, hint=f"name a column for each output, in order: {listing(outputs)}")
    return listed or outputs


def _from_many_sequences(graph: Graph, x: Array, Y: Any) -> Examples:
    ticks, count, _ = x.shape
    y = input_arrays.refusing(np.asarray, Y, None if isinstance(Y, np.ndarray) else object)
    if not ticks * count:
        raise error(f"`X` has no ticks: its shape is {x.shape}", hint="give it as (ticks, rows, inputs)")
    if y.shape[:2] != (ticks, count):
        hint = f"it is ({ticks}, {count}, outputs), as `simulate` gives; put NaN where a tick has no answer"
        raise error(f"`Y` has shape {y.shape}, and `X` has {x.shape}", hint=hint)
    check_inputs(graph, x, Clock())

    def place(row: int) -> str:
        return "row {}, tick {}".format(*divmod(row, ticks))

    wanted = _answers(graph, sequences.end_to_end(y), ticks * count, _answer_columns(graph, ()), place)
    return Examples(
        sequences.end_to_end(x), fields(graph.outputs), wanted, place, starts=np.arange(count) * ticks
    )


def complete_rows(data: DataFile, columns: Sequence[Column]) -> tuple[Array, Array, list[str]]:
    """The rows with no missing value, their numbers in the file, and a note on the others."""
    return without_gaps(data, columns, cells_with_gaps(data, columns))


def cells_with_gaps(data: DataFile, columns: Sequence[Column]) -> Array:
    if data.has_totals:
        raise error(f"the last row of {data.name} is a total, not an example", hint="remove that row")
    batches = list(data.batches([column._replace(gaps=True) for column in columns]))
    return np.vstack([np.empty((0, len(columns))), *batches])


def without_gaps(data: DataFile, columns: Sequence[Column], cells: Array) -> tuple[Array, Array, list[str]]:
    """Any cells beyond these columns may have gaps."""
    gaps = np.isnan(cells[:, : len(columns)])
    lacking = gaps.any(axis=1)
    kept, skipped = np.flatnonzero(~lacking), np.flatnonzero(lacking)
    totals = gaps[skipped].sum(axis=0).tolist()
    counts = [f"{n:,} in `{column.name}`" for column, n in zip(columns, totals) if n]
    if not len(kept):
        hint = f"values are missing: {', '.join(counts[:8])}" if counts else "add a row for each example"
        raise error(f"{data.name} has no complete row", hint=hint)
    notes = data.notes()
    if len(skipped):
        places = [data.place(row, "").removeprefix(f"{data.name}, ") for row in skipped[:MOST_PLACES]]
        more = f" and {len(skipped) - MOST_PLACES:,} more" if len(skipped) > MOST_PLACES else ""
        notes.append(
            f"skipped {counted(len(skipped), 'row')} of {data.name} for missing values "
            f"({', '.join(counts[:8])}): {', '.join(places)}{more}"
        )
    return cells[kept] if len(skipped) else cells, kept, notes


def _all_ticks(
    data: DataFile, inputs: Sequence[Column], answers: Sequence[Column], sequence: str | None
) -> tuple[Array, Array]:
    """Every row, since a tick cannot be skipped, and the first row of each sequence. Answers may be NaN."""
    if data.has_totals:
        raise error(f"the last row of {data.name} is a total, not a tick", hint="remove that row")
    if sequence and not data.has_header:
        raise error(f"{data.name} has no header, so no column is `{sequence}`", hint="add a row of names")
    columns = [*inputs, *(column._replace(gaps=True, dashes=True) for column in answers)]
    keys = [Column(sequence, key=True)] if sequence else []
    cells = np.vstack([np.empty((0, len(columns + keys))), *data.batches(columns + keys)])
    if not len(cells):
        raise error(f"{data.name} has no rows", hint="add a row for each tick")
    if answers and np.isnan(cells[:, len(inputs) : len(columns)]).all():
        raise error(f"{data.name} has no answer to learn", hint="give one on at least one tick")
    starts = sequences.starts_at_changes(cells[:, -1], sequence) if sequence else np.array([0])
    return cells[:, : len(columns)], starts


def from_file(graph: Graph, data: DataFile, names: Sequence[str], sequence: str | None = None) -> Examples:
    """`names` are the columns for the inputs and then the outputs."""
    ports = fields([*graph.inputs, *graph.outputs])
    columns, starts = [Column.of(port, name) for name, port in zip(names, ports)], None
    count = len(fields(graph.inputs))
    if graph.delays:
        cells, starts = _all_ticks(data, columns[:count], columns[count:], sequence)
        kept, notes = np.arange(len(cells)), data.notes()
    elif graph.rules:  # Only the rules that need an answer skip a row without one.
        answers = [column._replace(dashes=True) for column in columns[count:]]
        # A file with no header has its answers last, whether or not the rules need them.
        unused = not (answers or data.has_header) and len(data.columns) == count + 1
        answers += [Column("the answers", key=True)] if unused else []
        cells = cells_with_gaps(data, [*columns[:count], *answers])
        cells, kept, notes = without_gaps(data, columns[:count], cells)
        notes += (
            [f"the last column of {data.name} is taken as answers, which no rule needs"] if unused else []
        )
    else:
        cells, kept, notes = complete_rows(data, columns)
    found = from_cells(graph, cells, lambda row: f"{data.name}, data row {kept[row] + 1}")
    found.notes, found.starts = notes, starts
    try:
        check_inputs(graph, found.x[None], Clock())
    except RowError as fault:
        raise fault.at(
            data.place(int(kept[fault.row]), fault.column if fault.column in names else "")
        ) from None
    return found


def from_cells(graph: Graph, cells: Array, place: Callable[[int], str]) -> Examples:
    inputs, targets = fields(graph.inputs), fields(graph.outputs)
    x, wanted = _joined(graph, inputs, cells), _joined(graph, targets, cells[:, len(inputs) :])
    return Examples(x, targets, wanted, place)


def _answers(graph: Graph, Y: Any, rows: int, target: Sequence[str], place: Callable[[int], str]) -> Array:
    ports, size = fields(graph.outputs), len(graph.output_nodes)
    if not ports:
        return np.empty((rows, 0))
    names = list(getattr(Y, "column_names", None) or getattr(Y, "columns", ()))
    if any(isinstance(name, str) for name in names):
        places = match_columns(target, list(map(str, names)), "the data frame")
        y = np.column_stack([np.asarray(Y[names[column]], object) for column in places])
    else:
        y = input_arrays.refusing(np.asarray, Y, None if isinstance(Y, np.ndarray) else object)
    y = y[:, None] if y.ndim == 1 else y
    if len(graph.outputs) == 1 and y.shape[1:] == graph.outputs[0].shape:
        y = y.reshape(len(y), size)
    if y.ndim != 2 or len(y) != rows or y.shape[1] not in (len(ports), size):
        hint = f"it needs a row for each of the {rows:,} of `X`, and {counted(len(ports), 'column')}"
        if size > 1 and not any(port.labels for port in ports):
            hint += '; for one column of classes, give the output labels: `output y: {"0", "1", "2"}`'
        raise error(f"`Y` has shape {np.shape(Y)}", hint=hint)
    cells = np.full(y.shape, np.nan)
    by_port = y.shape[1] == len(ports)
    for at, column in enumerate(y.T):
        labels = ports[at].labels if by_port else ()
        optional = graph.delays or graph.rules
        known = np.flatnonzero(~sequences.unanswered(column, labels)) if optional else np.arange(rows)
        try:
            cells[known, at] = _classes(ports[at], column[known]) if labels else _numbers(column[known])
        except RowError as fault:
            raise fault.at(place(int(known[fault.row]))) from None
    if np.isnan(cells).all():
        raise error("`Y` has no answer to learn", hint="give at least one")
    return _joined(graph, ports, cells) if by_port else cells


def _numbers(column: Array) -> Array:
    values: Array = input_arrays.refusing(column.astype, np.float64)
    if not (finite := np.isfinite(values)).all():
        row = int(finite.argmin())
        raise RowError(error(f"`Y` is {column[row]}", hint="give a finite number, or leave the row out"), row)
    return values


def _classes(port: Port, column: Array) -> Array:
    """Labels, or if none of the labels is a numeral, their positions."""
    known: dict[object, int] = {label: at for at, label in enumerate(port.labels)}
    numerals = {int(label): at for at, label in enumerate(port.labels) if label.removeprefix("-").isdecimal()}
    known.update((numerals or {at: at for at in range(len(port.labels))}).items())
    found = [known.get(str(cell), known.get(cell) if np.isscalar(cell) else None) for cell in column.tolist()]
    if None in found:
        row = found.index(None)
        raise RowError(unknown_label(str(column[row]), port.name, port.labels), row)
    return np.array(found, np.float64)
