"""Lays out a `table { ... }` block in columns."""

from __future__ import annotations

from itertools import zip_longest

from nndsl.diagnostics import width
from nndsl.syntax import characters
from nndsl.syntax.formatter.format_statement import INDENT, Line
from nndsl.syntax.table_cells import PIECE, is_rule


def table_lines(written: str) -> list[Line]:
    brace = written.index("{")
    head = written[:brace].split()
    rows = _rows(written[brace + 1 : written.rindex("}")])
    opening = rows.pop(0)[1] if not rows[0][0] else ""
    values = [cells for cells, _ in rows if cells and not is_rule(cells)]
    sizes = [max(map(width, column)) for column in zip_longest(*values, fillvalue="")]

    def padded(cells: list[str]) -> str:
        return " ".join(cell + " " * (size - width(cell)) for cell, size in zip(cells, sizes))

    lines = [Line(" ".join([*head, "{"]), opening)]
    for cells, comment in rows:
        if is_rule(cells) and values:
            rule = "-".join("+" if name == "|" else "-" * size for name, size in zip(values[0], sizes))
            lines.append(Line(INDENT + rule, comment))
        elif cells:
            lines.append(Line(INDENT + padded(cells).rstrip(" "), comment))
        elif comment:
            lines.append(Line(INDENT + comment))
        elif len(lines) > 1 and lines[-1].code:
            lines.append(Line(""))
    return [*(lines if lines[-1].code else lines[:-1]), Line("}")]


def _rows(body: str) -> list[tuple[list[str], str]]:
    """The cells and the comment of each line."""
    rows: list[tuple[list[str], str]] = [([], "")]
    for found in PIECE.finditer(characters.fold(body)):
        piece = body[found.start() : found.end()]
        if piece == "\n":
            rows.append(([], ""))
        elif piece[0] == "#":
            rows[-1] = rows[-1][0], piece.rstrip()
        elif piece != ",":
            rows[-1][0].append(piece if piece.endswith(",,") else piece.removesuffix(","))
    return rows
