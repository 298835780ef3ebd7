"""The numbers that the page shows: the outputs, the truth table, and the rows of the file's own tables."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from nndsl.diagnostics import counted
from nndsl.draw.style import numeral
from nndsl.ir.connections import declared
from nndsl.ir.graph import Graph, Neuron, Port, TableRow, work
from nndsl.ir.numbers import Number, to_float
from nndsl.playground.controls import Inputs, as_tick, grid_width
from nndsl.playground.samples import by_field, extremes
from nndsl.runtime.interpreter import Interpreter, Values
from nndsl.verify.counterexamples import exact_text

Shown = str | dict[str, Any]
"""Text, or a picture with its `width` and a shade from 0 to 1 for each pixel."""

MOST_COLUMNS, MOST_ROWS, MOST_SHOWN, MOST_OUTPUTS = 32, 64, 24, 64
MOST_FILE_ROWS, MOST_FILE_CELLS, MOST_DATA_ROWS = 500, 20_000, 30
EXACT_WORK = 20_000
"""The most terms times rows for the table, so that it keeps up with typing."""
LONGEST_EXACT = 8


def shown_neurons(graph: Graph) -> list[Neuron]:
    """As many as there is room for. The outputs are chosen first, and stand last."""
    outputs = set(graph.output_nodes)
    ranked = sorted(declared(graph), key=lambda neuron: neuron.node not in outputs)
    return sorted(ranked[:MOST_SHOWN], key=lambda neuron: (neuron.node in outputs, neuron.node))


def number_text(value: Number) -> str:
    """In full if it is short, and otherwise with at least one decimal place."""
    size = abs(to_float(value))
    if not isinstance(value, float) and size < 1e9 and len(text := exact_text(value)) <= LONGEST_EXACT:
        return text.replace("-", "−") if "/" not in text else numeral(value)
    return numeral(value, len(f"{size:.0f}") + 2 if 100 <= size < 1e9 else 3)


def _columns(graph: Graph, ports: Sequence[Port]) -> list[Port]:
    """An array that is shown as a grid takes one column."""
    return [column for port in ports for column in ([port] if grid_width(graph, port) else port.fields)]


def _shown(graph: Graph, port: Port, values: Mapping[int, Number]) -> Shown:
    own = [values[node] for node in port.nodes]
    if port.labels:
        return port.labels[own.index(1) if port.choice is None else int(values[port.choice])]
    if not (width := grid_width(graph, port)):
        return number_text(own[0])
    kinds = [graph.types[node] for node in port.nodes]
    if width == len(own):
        return " ".join(map(number_text, own))
    low, high = (0, 1) if all(kind.logical for kind in kinds) else extremes([0, *own])
    shades = [min(max((to_float(value) - low) / (high - low or 1), 0), 1) for value in own]
    return {"width": width, "shades": [round(shade, 2) for shade in shades]}


def _evaluated(inputs: Inputs, ports: Sequence[Port], rows: list[list[Number]], seed: int) -> list[Values]:
    graph, matrix = inputs.graph, inputs.matrix(rows).tolist()
    roots = [node for port in ports for node in (*port.nodes, port.choice) if node is not None]
    interpreter = Interpreter(graph, roots)
    # A draw depends on the number of the row, and the diagram's row is the first.
    runs = [[row] for row in matrix] if graph.random and not graph.delays else [matrix]
    found = [values for run in runs for values in interpreter.run(run, seed, bool(graph.delays))]
    return [dict(enumerate(row)) | values for row, values in zip(matrix, found)]


def outputs(inputs: Inputs, seed: int) -> list[dict[str, Any]]:
    graph = inputs.graph
    columns = _columns(graph, graph.outputs)[:MOST_OUTPUTS]
    values = _evaluated(inputs, columns, inputs.ticks, seed)[-1]
    return [{"name": port.name, "value": _shown(graph, port, values)} for port in columns]


def truth_table(inputs: Inputs, seed: int) -> dict[str, Any]:
    """All of it, or the part around the present inputs; with delays, the ticks so far."""
    graph, timed, now = inputs.graph, bool(inputs.graph.delays), inputs.ticks[-1]
    given, results = _columns(graph, graph.inputs), _columns(graph, graph.outputs)[:MOST_SHOWN]
    if len(given) > MOST_COLUMNS:
        return {"note": f"There is no room here for {len(inputs.fields):,} inputs."}
    rows, held = inputs.ticks, 0
    pictured = any(map(inputs.in_picture, inputs.fields))
    if not (timed or pictured):
        choices = [inputs.corners(field) for field in inputs.fields]
        most = min(MOST_ROWS, max(EXACT_WORK // work(graph.nodes), 2))
        while math.prod(map(len, choices)) > most:
            choices[held] = [now[held]]
            held += 1
        rows = [list(row) for row in product(*choices)]
        if now not in rows:
            rows.append(now)
    taken = {node for port in graph.outputs if not port.labels for node in port.nodes}
    hidden = [port_of(graph, neuron) for neuron in shown_neurons(graph) if neuron.node not in taken]
    found = _evaluated(inputs, [*hidden, *results], rows, seed)
    reals = sum(not inputs.is_discrete(field) for field in inputs.fields)
    return {
        "note": f"The rows that match the first {counted(held, 'input')}." if held else "",
        "telling": timed or (not (held or pictured) and reals <= 1),
        "inputs": [port.name for port in given],
        "neurons": [port.name for port in (*hidden, *results)],
        "hidden": len(hidden),
        "rows": [
            {
                "tick": as_tick(dict(zip(inputs.now, row))),
                "cells": [_shown(graph, port, values) for port in (*given, *hidden, *results)],
                "current": at == len(rows) - 1 if timed else row == now,
            }
            for at, (row, values) in enumerate(zip(rows, found))
        ],
    }


def port_of(graph: Graph, neuron: Neuron) -> Port:
    """The score of a class goes by its label."""
    for port in graph.outputs:
        if port.labels and neuron.node in port.nodes:
            name = port.columns[port.nodes.index(neuron.node)] if port.vector else f"value({neuron.name})"
            return neuron.port._replace(name=name)
    return neuron.port


def file_table(inputs: Inputs) -> dict[str, Any]:
    """The rows of the file's tables, as written. With delays, each table starts again at tick 0."""
    graph, timed = inputs.graph, bool(inputs.graph.delays)
    given = _columns(graph, graph.inputs)[:MOST_COLUMNS]
    if inputs.samples and not (graph.tables or timed):
        return _data_table(inputs, given)
    asked = {column.name: column for table in graph.tables for column in table.columns}
    whole = [p for p in graph.outputs if grid_width(graph, p) and asked.keys() >= set(p.columns)]
    within = {name for port in whole for name in port.columns}
    results = [*whole, *(column for name, column in asked.items() if name not in within)][:MOST_SHOWN]

    def wanted(columns: Sequence[Port], row: TableRow) -> list[Shown]:
        cells = {column.name: cell for column, cell in zip(columns, row.expected)}
        shown: list[Shown] = []
        for port in results:
            own = [cells.get(name) for name in (port.columns if port in whole else [port.name])]
            values = [cell.value for cell in own if cell and cell.value is not None]
            if len(values) < len(own):
                shown.append("-")
            elif port in whole:
                shown.append(_shown(graph, port, dict(zip(port.nodes, values))))
            else:
                label = own[0] and own[0].label
                shown.append(port.labels[int(values[0])] if label else number_text(values[0]))
        return shown

    rows: list[dict[str, Any]] = []
    room = min(MOST_FILE_ROWS, MOST_FILE_CELLS // (len(inputs.fields) or 1))
    for table in graph.tables:
        so_far = []
        for at, row in enumerate(table.rows[: room - len(rows)]):
            values, nodes = by_field(graph, row.inputs), dict(enumerate(row.inputs))
            so_far.append(list(values.values()))
            rows.append(
                {
                    "tick": as_tick(values),
                    "earlier": at if timed else 0,
                    "line": row.span.line if row.span.source is graph.source else None,
                    "cells": [*(_shown(graph, port, nodes) for port in given), *wanted(table.columns, row)],
                    "current": (so_far if timed else so_far[-1:]) == inputs.ticks,
                }
            )
    total = sum(len(table.rows) for table in graph.tables)
    return {
        "note": f"The first {len(rows):,} of {total:,} rows." if len(rows) < total else "",
        "inputs": [port.name for port in given],
        "neurons": [port.name for port in results],
        "hidden": 0,
        "rows": rows,
    }


def _data_table(inputs: Inputs, given: list[Port]) -> dict[str, Any]:
    """In place of a table in the file, some rows of the data that it learnt from."""
    graph, rows, first = inputs.graph, [], inputs.samples[0]
    classes = [port for port in graph.outputs if port.name in first.classes]
    numbers = list(first.wanted)[:MOST_SHOWN]
    for sample in inputs.samples[:: math.ceil(len(inputs.samples) / MOST_DATA_ROWS)]:
        row = [sample.inputs[name] for name in inputs.now]
        nodes = dict(enumerate(inputs.matrix([row])[0].tolist()))
        labels = [
            dict(enumerate(port.labels)).get(sample.classes.get(port.name, -1), "-") for port in classes
        ]
        values = [number_text(sample.wanted[name]) if name in sample.wanted else "-" for name in numbers]
        cells = [*(_shown(graph, port, nodes) for port in given), *labels, *values]
        rows.append({"tick": as_tick(sample.inputs), "cells": cells, "current": [row] == inputs.ticks})
    names = {"inputs": [port.name for port in given], "neurons": [*(port.name for port in classes), *numbers]}
    return names | {"note": "", "hidden": 0, "rows": rows}
