"""Cuts a `table { ... }` block into cells."""

from __future__ import annotations

import re

from nndsl.diagnostics import Span, counted, error
from nndsl.syntax import ast as s
from nndsl.syntax import characters

PIECE = re.compile(r'#[^\n]*|\n|\||"(?:[^"\\\n]|\\.)*"|[^\s|#"]+')
EXAMPLE = "a table has a line of names, as `x1 x2 | y`, then a line of values for each case"


def parse_table(span: Span) -> s.TableStatement:
    folded = characters.fold(span.text)
    brace = folded.index("{")
    words = folded[:brace].split()[1:]
    within = characters.typed_number(words[1], span) if len(words) == 2 and words[0] == "within" else None
    if words and (within is None or within < 0):
        head = Span(span.source, span.start, span.start + brace + 1)
        raise error("this is not how a table starts", head, hint="write `table {` or `table within 0.1 {`")

    pieces: list[list[Span]] = [[]]
    for found in PIECE.finditer(folded, brace + 1, len(folded) - 1):
        start, piece = span.start + found.start(), found[0]
        if piece == "\n":
            pieces.append([])
        elif piece[0] != "#" and piece != ",":
            pieces[-1].append(Span(span.source, start, start + len(piece.removesuffix(","))))
    # A rule under the header, as `------+---`, is decoration.
    lines = [_line(cells) for cells in pieces if cells and not is_rule([cell.text for cell in cells])]
    if len(lines) < 2:
        raise error("this table has no rows", span, hint=EXAMPLE)
    header, *rows = lines
    for row in rows:
        for side, cells, names in (("left", row.left, header.left), ("right", row.right, header.right)):
            if len(cells) != len(names):
                title = f"this row has {counted(len(cells), 'value')} {side} of the bar"
                hint = (
                    f'the header has {counted(len(names), "name")} there; `-` on the right is "don\'t care"'
                )
                raise error(title, row.span, hint=hint)
    uses = tuple(s.Name(cell, characters.name(cell.text)) for cell in header.left if "[" not in cell.text)
    return s.TableStatement(span, uses, within, header, tuple(rows))


def is_rule(cells: list[str]) -> bool:
    return not "".join(cells).strip("-=+|") and any(len(cell) > 1 for cell in cells)


def _line(cells: list[Span]) -> s.TableLine:
    span = cells[0].to(cells[-1])
    bars = [at for at, cell in enumerate(cells) if cell.text == "|"]
    if len(bars) != 1 or bars[0] == len(cells) - 1:
        raise error("each line of a table needs one `|`, with the outputs after it", span, hint=EXAMPLE)
    return s.TableLine(span, tuple(cells[: bars[0]]), tuple(cells[bars[0] + 1 :]))
