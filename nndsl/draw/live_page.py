"""A network as one self-contained web page: its diagram, whose values follow inputs that can be changed."""

from __future__ import annotations

import html
import json
import math
import os
import re
from dataclasses import replace
from importlib import resources
from typing import Any
from xml.etree.ElementTree import tostring

from nndsl import limits
from nndsl.diagnostics import printable
from nndsl.draw import svg
from nndsl.draw.diagrams import scene_of
from nndsl.draw.readouts import Readout
from nndsl.draw.scene import Scene
from nndsl.emit.c_family.javascript_source import javascript_source
from nndsl.emit.seal import sealed
from nndsl.ir.graph import Graph, Port
from nndsl.ir.numbers import to_float

MOST_ROWS, FEW_BITS, MOST_TYPED = 30, 4, 16
REAL_REACH = 3
WIDE_NUMBER = "−0.000"
"""The layout leaves room for this much, wherever a value may be any number."""
PAGE = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<link rel="icon" href="data:,">
<style>
{style}</style>
</head>
<body>
<noscript>The values in this diagram need JavaScript.</noscript>
<div id="inputs" role="group" aria-label="Inputs"></div>
<div id="outputs" role="status"></div>
<div id="diagram">{diagram}</div>
<script>
{script}</script>
<script type="module">
{module}
$showNetwork({call}, {facts});
</script>
</body>
</html>
"""


def live_page(graph: Graph, expand: bool = False) -> str:
    limits.check(len(graph.input_nodes), limits.PAGE_VALUES, "inputs for a page")
    limits.check(len(graph.output_nodes), limits.PAGE_VALUES, "outputs for a page")
    scene = scene_of(graph, dict.fromkeys(range(len(graph.nodes)), 0), expand, None)
    # The module gives every value that the page shows, and this is each node's place among its outputs.
    columns: dict[int, int] = {}

    def column(node: int) -> int:
        return columns.setdefault(node, len(columns))

    readouts: list[dict[str, Any]] = []
    for shape in scene.shapes:
        if own := shape.readout:
            shape.data["readout"] = len(readouts)
            choice = None if own.choice is None else column(own.choice)
            readouts.append(own._replace(nodes=tuple(map(column, own.nodes)), choice=choice)._asdict())
            shape.value, shape.fires = _widest(graph, own, shape.value), own.fires != "never"
    for arrow in scene.arrows:
        if arrow.carries is not None:
            arrow.data["column"], arrow.idle = column(arrow.carries), False
            if not graph.types[arrow.carries].bit:
                arrow.label = re.sub(r"(?<= = )0(?=\)?$)", WIDE_NUMBER, arrow.label)
    grids = {shape.readout.nodes for shape in scene.shapes if shape.readout and shape.bits}
    outputs = [
        _port(graph, port)
        | {
            "columns": list(map(column, port.nodes)),
            "choice": None if port.choice is None else column(port.choice),
        }
        for port in graph.outputs
        if len(port.shape) < 2 or port.nodes not in grids
    ]
    rows = [list(map(to_float, row.inputs)) for table in graph.tables for row in table.rows]
    few = len(graph.input_nodes) <= FEW_BITS and all(graph.types[node].logical for node in graph.input_nodes)
    facts = {
        "inputs": _inputs(graph, rows),
        "outputs": outputs,
        "readouts": readouts,
        "rows": [] if few else list(dict.fromkeys(map(tuple, rows)))[:MOST_ROWS],
        "timed": bool(graph.delays),
        "random": graph.random,
    }
    module = javascript_source(replace(graph, outputs=[Port("values", tuple(columns), (len(columns),))]))
    own_files = resources.files(__package__)
    page = PAGE.format(
        title=html.escape(printable(os.path.basename(graph.source.name))),
        style=own_files.joinpath("live_page.css").read_text("utf-8"),
        diagram=_without_values(scene),
        script=own_files.joinpath("live_page.js").read_text("utf-8"),
        module=_inline(module),
        call="start" if graph.delays else "(draws) => ({ step: (row) => forward(row, draws) })",
        facts=json.dumps(facts, separators=(",", ":")).replace("<", "\\u003c"),
    )
    return sealed(page, "<!-- ", " -->")


def _widest(graph: Graph, readout: Readout, at_zero: str) -> str:
    label = max(readout.labels, key=len, default="")
    if readout.form == "label":
        return label or " "
    if readout.form in ("bits", "grid"):
        return at_zero
    if readout.form == "count":
        return f"{len(readout.nodes):,} fire"
    number = "−1" if all(graph.types[node].logical for node in readout.nodes) else WIDE_NUMBER
    if readout.form == "range":
        return number if len(readout.nodes) == 1 else f"{number} to {number}"
    return f"{number}: {label}" if label else number


def _without_values(scene: Scene) -> str:
    """The stand-ins that the layout was made for are taken out, so that none is ever seen."""
    root = svg.drawing(scene)
    for shape in root.iterfind("g[@data-readout]"):
        shape.set("class", shape.attrib["class"].removesuffix(" fires"))
        for text in shape.iterfind("text[@class='value']"):
            text.text = ""
    return tostring(root, "unicode")


def _inline(module: str) -> str:
    """Without its comments, which are the only place where a user's text is not escaped."""
    return "\n".join(
        line for line in module.split("\n") if not re.match(r"\s*(//|\*[ /]|\*$|/\*\*(?!.*\*/.))|$", line)
    )


def _port(graph: Graph, port: Port) -> dict[str, Any]:
    kinds = {graph.types[node] for node in port.nodes}
    low, high = min(kind.low for kind in kinds), max(kind.high for kind in kinds)
    levels = [to_float(low), to_float(high)] if all(kind.logical for kind in kinds) and low < high else None
    return {"name": port.name, "shape": port.shape, "labels": port.labels, "levels": levels}


def _inputs(graph: Graph, rows: list[list[float]]) -> list[dict[str, Any]]:
    """Each starts at its default, or else as in the first row of a table, or else at or near 0."""
    inputs, first = [], 0
    for port in graph.inputs:
        kind, size = graph.types[port.nodes[0]], len(port.nodes)
        low, high = to_float(kind.low), to_float(kind.high)
        given = [row[first : first + size] for row in rows]
        usual = [low if kind.logical else min(max(0, low), high)] * size
        if port.labels:
            usual[0] = 1
        start = list(map(to_float, port.default)) or next(iter(given), usual)
        seen = [value for row in (start, *given) for value in row]
        own = {"first": first, "start": start, "columns": port.columns, "range": _range(low, high, seen)}
        # A large grid of reals is a picture too, if the file shows which values are paper and ink.
        ends = (low, high) if math.isfinite(high - low) else (min(seen), max(seen))
        side = math.isqrt(size)
        if len(port.shape) == 1 and side * side == size and size >= (9 if kind.logical else 64):
            own["shape"] = (side, side)
        own["shades"] = ends if size > MOST_TYPED and ends[0] < ends[1] else None
        inputs.append(_port(graph, port) | own)
        first += size
    return inputs


def _range(low: float, high: float, seen: list[float]) -> tuple[float, float]:
    """For a slider: the declared bounds, or else what the file has, with some room on each side."""
    least, most = min(seen), max(seen)
    room = (most - least) / 4 or max(abs(most) / 2, REAL_REACH)
    ends = low if math.isfinite(low) else least - room, high if math.isfinite(high) else most + room
    return max(ends[0], -1e300), min(ends[1], 1e300)
