"""A truth table as a value, which a notebook shows as a table and a terminal as text."""

from __future__ import annotations

import html
import io
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nndsl.data.number_text import number_text
from nndsl.data.table_formats import Heading
from nndsl.data.truth_columns import columns
from nndsl.data.write_table import write_table
from nndsl.diagnostics import printable
from nndsl.ir.connections import hidden_ports
from nndsl.ir.graph import fields
from nndsl.ir.input_combinations import InputCombinations
from nndsl.ir.numbers import Array
from nndsl.runtime.compiled import Compiled

MOST_ROWS, MOST_CELLS, MOST_SHOWN = 2**20, 2**26, 256


class TruthTable:
    """A sequence of rows, each a tuple in the order of `columns`."""

    def __init__(self, headings: Sequence[Heading], cells: Sequence[Array]) -> None:
        self._headings, self._columns = headings, cells
        self.columns = tuple(heading.name for heading in headings)

    def __len__(self) -> int:
        return len(self._columns[0])

    def __getitem__(self, row: int) -> tuple[Any, ...]:
        return next(self._rows([row]))

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        for start in range(0, len(self), MOST_SHOWN):
            yield from self._rows(slice(start, start + MOST_SHOWN))

    def _rows(self, chosen: list[int] | slice) -> Iterator[tuple[Any, ...]]:
        lists = [(h.labels, column[chosen].tolist()) for h, column in zip(self._headings, self._columns)]
        return zip(*([labels[int(cell)] for cell in cells] if labels else cells for labels, cells in lists))

    def text(self, format: str = "table") -> str:
        """Every row, as `table`, `csv`, `json`, `markdown` or `latex`."""
        return self._text(format, len(self))

    def _text(self, format: str, rows: int) -> str:
        out = io.BytesIO()
        write_table(out, format, self._headings, [[column[:rows] for column in self._columns]])
        return out.getvalue().decode()

    @property
    def _rest(self) -> str:
        return f"... and {len(self) - MOST_SHOWN:,} more rows" if len(self) > MOST_SHOWN else ""

    def __str__(self) -> str:
        return self.text().rstrip("\n")

    def __repr__(self) -> str:
        return (self._text("table", MOST_SHOWN) + self._rest).rstrip("\n")

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Sequence[Any]) -> str:
            spelt = (printable(cell) if isinstance(cell, str) else number_text(cell) for cell in cells)
            # Jupyter would typeset whatever stands between two dollars in one run of text.
            safe = (html.escape(text).replace("$", "<span>$</span>") for text in spelt)
            rules = (' style="border-left: 1px solid"' if heading.rule else "" for heading in self._headings)
            return (
                "<tr>" + "".join(f"<{tag}{rule}>{text}</{tag}>" for rule, text in zip(rules, safe)) + "</tr>"
            )

        body = "\n".join(line("td", self[row]) for row in range(min(len(self), MOST_SHOWN)))
        table = f"<table>\n<thead>{line('th', self.columns)}</thead>\n<tbody>\n{body}\n</tbody>\n</table>"
        return f"{table}<p>{self._rest}</p>" if self._rest else table


def truth_table(compiled: Compiled, hidden: bool = False) -> TruthTable:
    compiled.refuse_delays()
    graph = compiled.ir
    inner = hidden_ports(graph) if hidden else []
    width = len(graph.input_nodes) + len(inner) + len(fields(graph.outputs))
    _, headings, batches = columns(
        compiled, InputCombinations(graph, min(MOST_ROWS, MOST_CELLS // width)), inner
    )
    return TruthTable(headings, [_whole(np.concatenate(parts)) for parts in zip(*batches)])


def _whole(column: Array) -> Array:
    """A column of small whole numbers as integers, so that a row prints as `1` and not `1.0`."""
    small = column.dtype.kind == "f" and (column == column.clip(-127, 127).round()).all()
    return column.astype(np.int8) if small else column
