"""Tables of results, written a batch at a time as text, CSV, JSON, Markdown or LaTeX.

A small table is formatted cell by cell, so that it never waits for DuckDB to load.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache, lru_cache
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from nndsl.data import sql
from nndsl.data.number_text import array_texts
from nndsl.data.number_text import number_text as number_text
from nndsl.diagnostics import error, listing, printable, width

FORMATS = ("table", "csv", "json", "markdown", "latex")
SMALL_CELLS = 50_000
# numpy is called for each column, which does not pay for a handful of rows.
SMALL_ROWS = 32
PIECE_CELLS = 1_000_000
FILLER = 0xFF
"""A byte that UTF-8 never uses."""


class Heading(NamedTuple):
    name: str
    labels: tuple[str, ...] = ()
    """If given, the column's array holds indices into these."""
    rule: bool = False
    """A vertical rule before this column, in `table` and `latex`."""


def write_table(
    out: BinaryIO, format: str, headings: Sequence[Heading], batches: Iterable[Sequence[np.ndarray]]
) -> None:
    """Writes batches of one array a column. Nothing is written before the first rows have been made."""
    if format not in FORMATS:
        raise error(f"there is no format `{format}`", hint=f"choose {listing(FORMATS, last='or')}")
    with ExitStack() as stack:
        # With one thread, DuckDB keeps the numbers in order.
        _write(out, format, headings, batches, cache(lambda: stack.enter_context(sql.connect(threads=1))))


def _write(
    out: BinaryIO,
    format: str,
    headings: Sequence[Heading],
    batches: Iterable[Sequence[np.ndarray]],
    database: Callable[[], Any],
) -> None:
    style = _STYLES[format]
    pieces = _pieces(batches, headings)
    first = next(pieces, None)
    widths = [0] * len(headings)
    if format == "table":
        for at, heading in enumerate(headings[:-1]):
            widths[at] = max(
                width(style.text(heading.name)), _widest(style, heading, first[at], database) if first else 0
            )
    head, slots, foot = _frame(format, headings, widths)
    out.write(head.encode())
    cells = 0
    for piece in chain([first] if first else [], pieces):
        starting = cells == 0
        cells += len(piece) * len(piece[0])
        large = cells > SMALL_CELLS and len(piece[0]) > SMALL_ROWS
        if large:
            text = _numpy_rows(style, headings, slots, piece, database)
        else:
            text = _python_rows(style, headings, slots, piece)
        # Each JSON row brings the comma that comes before it.
        out.write(text[1:] if starting and format == "json" else text)
    out.write(foot.encode())


class _CellStyle(NamedTuple):
    text: Callable[[str], str]
    digits: int | None
    respell: tuple[tuple[str, str], ...] = ()
    """Replacements in the text of a number."""

    def cell(self, value: Any) -> str:
        if isinstance(value, str):
            return self.text(value)
        text = number_text(value, self.digits)
        for old, new in self.respell:
            text = text.replace(old, new)
        return text


class _CellFrame(NamedTuple):
    """What surrounds the cells of one column. A row is its slots, end to end."""

    before: str
    width: int
    after: str

    def fill(self, text: str) -> str:
        padding = " " * (self.width - width(text)) if self.width else ""
        return self.before + text + padding + self.after


def _csv_text(text: str) -> str:
    # A spreadsheet would run such a cell as a formula.
    if re.match(r"\s*[=+@-].|[\t\r]", text, re.S) and not re.fullmatch(
        r"[+-][0-9.]+([eE][+-]?[0-9]+)?", text
    ):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]|^\s|\s$|^$', text) else text


def _markdown_text(text: str) -> str:
    # An underscore inside a word is not markup, and names are full of them.
    return re.sub(r"[\\`*\[\]<>|~&$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", printable(text))


_LATEX = str.maketrans(
    {c: "\\" + c for c in "&%$#_{}"}
    # At the start of a row, the `\\` above would take `[` or `*` as its own.
    | {c: "{" + c + "}" for c in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
)

_STYLES = {
    "table": _CellStyle(printable, 6),
    "csv": _CellStyle(_csv_text, None),
    # JSON has no word for infinity, but a number too large to hold reads back as one.
    "json": _CellStyle(
        lambda text: json.dumps(text, ensure_ascii=False), None, (("inf", "1e999"), ("nan", "null"))
    ),
    "markdown": _CellStyle(_markdown_text, 6),
    "latex": _CellStyle(lambda text: printable(text).translate(_LATEX), 6, (("-", "$-$"),)),
}


def _frame(format: str, headings: Sequence[Heading], widths: list[int]) -> tuple[str, list[_CellFrame], str]:
    """The text above the rows, the slots of a row, and the text below."""
    names = [_STYLES[format].text(heading.name) for heading in headings]
    start, between, end = {
        "table": ("", " ", "\n"),
        "csv": ("", ",", "\n"),
        "json": (",\n{", ", ", "}"),
        "markdown": ("| ", " | ", " |\n"),
        "latex": ("", " & ", " \\\\\n"),
    }[format]
    slots = []
    for at, heading in enumerate(headings):
        before = between if at else start
        if format == "json":
            before += f"{names[at]}: "
        elif format == "table" and heading.rule:
            before += "| "
        slots.append(_CellFrame(before, widths[at], end if at == len(headings) - 1 else ""))
    if format == "json":
        return "[", slots, "\n]\n"
    head = "".join(slot.fill(name) for slot, name in zip(slots, names))
    if format == "markdown":
        head += "".join(slot.fill("---" if h.labels else "---:") for slot, h in zip(slots, headings))
    if format == "latex":
        columns = ""
        for heading in headings:
            if heading.rule:
                columns += "|"
            columns += "l" if heading.labels else "r"
        return f"\\begin{{tabular}}{{{columns}}}\n{head}\\hline\n", slots, "\\end{tabular}\n"
    return head, slots, ""


def _pieces(
    batches: Iterable[Sequence[np.ndarray]], headings: Sequence[Heading]
) -> Iterator[list[np.ndarray]]:
    """The batches without the empty ones, cut so that the text of each is of bounded size."""
    cells = sum(1 + max(map(len, (heading.name, *heading.labels))) // 32 for heading in headings)
    for batch in batches:
        if len(batch):
            step = max(256, PIECE_CELLS // cells)
            for start in range(0, len(batch[0]), step):
                yield [column[start : start + step] for column in batch]


def _python_cells(
    style: _CellStyle, heading: Heading, column: np.ndarray, fill: Callable[[str], str] = str
) -> list[str]:
    @lru_cache(None, typed=True)
    def spelt(value: Any) -> str:
        return fill(style.cell(heading.labels[int(value)] if heading.labels else value))

    return list(map(spelt, column))


def _python_rows(
    style: _CellStyle, headings: Sequence[Heading], slots: list[_CellFrame], piece: list[np.ndarray]
) -> bytes:
    columns = [_python_cells(style, h, column, slot.fill) for h, slot, column in zip(headings, slots, piece)]
    return "".join(chain.from_iterable(zip(*columns))).encode()


def _widest(style: _CellStyle, heading: Heading, column: np.ndarray, database: Callable[[], Any]) -> int:
    if column.dtype != object:
        column = np.unique(column)
        if column.dtype.kind in "iu" and not heading.labels:
            column = column[[0, -1]]
        elif len(column) > SMALL_CELLS // 10 and not heading.labels:
            return int(_number_bytes(_number_groups(style, column, database())).shape[1])
    return max(map(width, set(_python_cells(style, heading, column))))


def _numpy_rows(
    style: _CellStyle,
    headings: Sequence[Heading],
    slots: list[_CellFrame],
    piece: list[np.ndarray],
    database: Callable[[], Any],
) -> bytes:
    count = len(piece[0])
    parts: list[list[np.ndarray]] = [[] for _ in piece]
    numeric: dict[np.dtype[Any], list[int]] = {}
    for at, (heading, slot, column) in enumerate(zip(headings, slots, piece)):
        if column.dtype == object:
            parts[at] = [_text_bytes(_python_cells(style, heading, column, slot.fill))]
        elif heading.labels or column.itemsize == 1:
            # There are few values, so each is formatted once.
            low = int(column.min())
            texts = _python_cells(style, heading, np.arange(low, int(column.max()) + 1), slot.fill)
            parts[at] = [_text_bytes(texts).take(column.astype(np.intp) - low, axis=0)]
        else:
            numeric.setdefault(column.dtype, []).append(at)
    for positions in numeric.values():
        groups = _number_groups(style, np.column_stack([piece[at] for at in positions]).ravel(), database())
        if style is _STYLES["csv"] and len(positions) == len(piece) and len(groups) == 1:
            return _broken_into_lines(groups[0], len(piece))
        spelt = _number_bytes(groups).reshape(count, len(positions), -1)
        for at, cells in zip(positions, spelt.swapaxes(0, 1)):
            before, size, after = slots[at]
            padded = cells[:, :size]
            padded[padded == FILLER] = ord(" ")
            parts[at] = [_text_bytes([before]), cells, _text_bytes([" " * (size - cells.shape[1]) + after])]
    matrices = [matrix for part in parts for matrix in part if matrix.size]
    lines = np.empty(count, [("", f"V{matrix.shape[1]}") for matrix in matrices])
    for name, matrix in zip(lines.dtype.names or (), matrices):
        lines[name] = _as_items(matrix)
    text = lines.tobytes()
    return text.translate(None, bytes([FILLER])) if FILLER in text else text


def _as_items(matrix: np.ndarray) -> np.ndarray:
    """Each row of bytes as one item, which numpy copies far faster."""
    return matrix.view(f"V{matrix.shape[1]}")[:, 0]


def _text_bytes(texts: list[str]) -> np.ndarray:
    encoded = [text.encode() for text in texts]
    longest = max(map(len, encoded))
    filled = b"".join(text.ljust(longest, bytes([FILLER])) for text in encoded)
    return np.frombuffer(filled, np.uint8).reshape(len(texts), longest)


class _NumberTexts(NamedTuple):
    """Some of an array's numbers, as one text with commas between them."""

    mask: np.ndarray
    text: bytes
    ends: np.ndarray


def _number_groups(style: _CellStyle, values: np.ndarray, database: Any) -> list[_NumberTexts]:
    """What `style.cell` gives for each number."""
    groups = []
    for mask, text in array_texts(database, values, style.digits):
        for old, new in style.respell:
            if old[0].encode() in text:  # Searching for one byte is much faster than replacing.
                text = text.replace(old.encode(), new.encode())
        commas = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(","))
        groups.append(_NumberTexts(mask, text, np.append(commas, len(text))))
    return groups


def _broken_into_lines(group: _NumberTexts, columns: int) -> bytes:
    """A table's numbers are CSV once the comma that ends each row is a line end."""
    text = np.append(np.frombuffer(group.text, np.uint8), np.uint8(0))
    text[group.ends[columns - 1 :: columns]] = ord("\n")
    return text.tobytes()


def _number_bytes(groups: list[_NumberTexts]) -> np.ndarray:
    """Each number as a row of bytes."""
    lengths = [np.diff(group.ends, prepend=-1) - 1 for group in groups]
    longest = max(int(each.max()) for each in lengths)
    fillers = np.where(np.arange(longest) < np.arange(longest + 1)[:, None], 0, FILLER).astype(np.uint8)
    spelt = np.empty((len(groups[0].mask), longest), np.uint8)
    for (mask, text, ends), length in zip(groups, lengths):
        windows = np.ndarray(len(text), f"V{longest}", text + bytes(longest), strides=(1,))
        cells: np.ndarray = windows[ends - length].view(np.uint8).reshape(-1, longest)
        cells |= fillers.take(length, axis=0)
        if len(groups) == 1:
            return cells
        _as_items(spelt)[mask] = _as_items(cells)
    return spelt
