"""What the commands that make pictures share."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import typer

from nndsl.cli import shell
from nndsl.ir.graph import Graph, fields
from nndsl.tabulate.rows import Typed, typed_values

if TYPE_CHECKING:
    from nndsl.draw import Picture


def check_destination(output: str | None, format: str | None) -> None:
    if output in (None, "-") and sys.stdout.isatty() and format not in ("svg", "dot"):
        raise typer.BadParameter("a terminal cannot show a picture; name a file, as net.svg", param_hint="-o")


def typed(graph: Graph, assignments: Sequence[str], every: bool) -> dict[str, Any]:
    """`NAME=VALUE` arguments as the Python calls take them. With `every`, no input may be left out."""
    if every:
        Typed(graph, assignments, None, "tick" if graph.delays else "row")
    given, labels = typed_values(graph, assignments), {f.name: f.labels for f in fields(graph.inputs)}
    return {name: [labels[name][int(v)] if labels[name] else v for v in own] for name, own in given.items()}


def write(picture: Picture, format: str | None, output: str | None, force: bool, *inputs: str | None) -> None:
    from nndsl.draw import format_of

    data = picture.render(
        str(format) if format else "svg" if output in (None, "-") else format_of(output or "")
    )
    with shell.results(output, force, *inputs) as out:
        out.write(data)
