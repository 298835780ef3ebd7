"""Tables of results, written a batch at a time as text, CSV, JSON, Markdown or LaTeX.

Small tables are spelt cell by cell, so that they never wait for pyarrow to load. Large ones are spelt by
Arrow's kernels. Both give the same text, which is why numbers follow Arrow's notation.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Context, Decimal
from fractions import Fraction
from functools import lru_cache
from itertools import chain
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from nndsl.diagnostics import error, listing, printable, width

FORMATS = ("table", "csv", "json", "markdown", "latex")
SMALL_CELLS = 50_000
# Arrow is called for each column, which does not pay for a handful of rows.
SMALL_ROWS = 32
PIECE_CELLS = 1_000_000
EXACT_DIGITS = 30


class Heading(NamedTuple):
    name: str
    labels: tuple[str, ...] = ()
    """If given, the column's array holds indices into these."""
    rule: bool = False
    """A vertical rule before this column, in `table` and `latex`."""


def number_text(value: int | Fraction | float, digits: int | None = 6) -> str:
    """A whole number in full; any other to `digits` significant digits, or with None, so as to read back."""
    if isinstance(value, float | np.floating):
        if not math.isfinite(value):
            return str(float(value))
        if value.is_integer() and abs(value) < _whole_limit(np.dtype(type(value))):
            return str(int(value))
        return _spell(Context(digits).create_decimal(float(value)) if digits else Decimal(str(value)))
    if not isinstance(value, Fraction) or value.denominator == 1:
        # `str` refuses an integer of more than 4,300 digits.
        return f"{Decimal(int(value)):f}"
    decimal = Context(digits or EXACT_DIGITS).divide(value.numerator, value.denominator)
    if digits or decimal == value or abs(decimal.adjusted()) > 307:
        return _spell(decimal)
    return number_text(float(value), None)


def write_table(
    out: BinaryIO, format: str, headings: Sequence[Heading], batches: Iterable[Sequence[np.ndarray]]
) -> None:
    """Writes batches of one array a column. Nothing is written before the first rows have been made."""
    if format not in FORMATS:
        raise error(f"there is no format `{format}`", hint=f"choose {listing(FORMATS, last='or')}")
    style = _STYLES[format]
    pieces = _pieces(batches)
    first = next(pieces, None)
    widths = [0] * len(headings)
    if format == "table":
        for at, heading in enumerate(headings[:-1]):
            widths[at] = max(
                width(style.text(heading.name)), _widest(style, heading, first[at]) if first else 0
            )
    head, slots, foot = _frame(format, headings, widths)
    out.write(head.encode())
    cells = 0
    for piece in chain([first] if first else [], pieces):
        starting = cells == 0
        cells += len(piece) * len(piece[0])
        large = cells > SMALL_CELLS and len(piece[0]) > SMALL_ROWS
        text = (_arrow_rows if large else _python_rows)(style, headings, slots, piece)
        # Each JSON row brings the comma that comes before it.
        out.write(text[1:] if starting and format == "json" else text)
    out.write(foot.encode())


class _Style(NamedTuple):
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


class _Slot(NamedTuple):
    """What surrounds the cells of one column. A row is its slots, end to end."""

    before: str
    width: int
    after: str

    def fill(self, text: str) -> str:
        return self.before + text + " " * (self.width and self.width - width(text)) + self.after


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
    "table": _Style(printable, 6),
    "csv": _Style(_csv_text, None),
    # JSON has no word for infinity, but a number too large to hold reads back as one.
    "json": _Style(
        lambda text: json.dumps(text, ensure_ascii=False), None, (("inf", "1e999"), ("nan", "null"))
    ),
    "markdown": _Style(_markdown_text, 6),
    "latex": _Style(lambda text: printable(text).translate(_LATEX), 6, (("-", "$-$"),)),
}


def _frame(format: str, headings: Sequence[Heading], widths: list[int]) -> tuple[str, list[_Slot], str]:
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
        slots.append(_Slot(before, widths[at], end if at == len(headings) - 1 else ""))
    if format == "json":
        return "[", slots, "\n]\n"
    head = "".join(slot.fill(name) for slot, name in zip(slots, names))
    if format == "markdown":
        head += "".join(slot.fill("---" if h.labels else "---:") for slot, h in zip(slots, headings))
    if format == "latex":
        columns = "".join("|" * h.rule + ("l" if h.labels else "r") for h in headings)
        return f"\\begin{{tabular}}{{{columns}}}\n{head}\\hline\n", slots, "\\end{tabular}\n"
    return head, slots, ""


def _pieces(batches: Iterable[Sequence[np.ndarray]]) -> Iterator[list[np.ndarray]]:
    """The batches without the empty ones, cut so that the text of each is of bounded size."""
    for batch in batches:
        if len(batch):
            step = max(256, PIECE_CELLS // len(batch))
            for start in range(0, len(batch[0]), step):
                yield [column[start : start + step] for column in batch]


def _whole_limit(dtype: np.dtype[Any]) -> float:
    """From here up every float is whole, and its last digits mean nothing."""
    return 2.0**24 if dtype == np.float32 else 2.0**53


def _spell(decimal: Decimal) -> str:
    decimal = decimal.normalize(Context(len(decimal.as_tuple().digits)))
    return format(decimal, "f" if -7 < decimal.adjusted() < 10 else "e")


def _python_cells(
    style: _Style, heading: Heading, column: np.ndarray, fill: Callable[[str], str] = str
) -> list[str]:
    @lru_cache(None, typed=True)
    def spelt(value: Any) -> str:
        return fill(style.cell(heading.labels[int(value)] if heading.labels else value))

    return list(map(spelt, column))


def _python_rows(
    style: _Style, headings: Sequence[Heading], slots: list[_Slot], piece: list[np.ndarray]
) -> bytes:
    columns = [_python_cells(style, h, column, slot.fill) for h, slot, column in zip(headings, slots, piece)]
    return "".join(chain.from_iterable(zip(*columns))).encode()


def _widest(style: _Style, heading: Heading, column: np.ndarray) -> int:
    if column.dtype != object:
        column = np.unique(column)
        if column.dtype.kind in "iu" and not heading.labels:
            column = column[[0, -1]]
        elif len(column) > SMALL_CELLS // 10 and not heading.labels:
            import pyarrow.compute as pc

            return int(pc.max(pc.binary_length(_arrow_numbers(style, column))).as_py())
    return max(map(width, set(_python_cells(style, heading, column))))


def _arrow_rows(
    style: _Style, headings: Sequence[Heading], slots: list[_Slot], piece: list[np.ndarray]
) -> memoryview:
    import pyarrow as pa
    import pyarrow.compute as pc

    parts = []
    for heading, slot, column in zip(headings, slots, piece):
        if column.dtype == object:
            parts.append(pa.array(_python_cells(style, heading, column, slot.fill), pa.string()))
        elif heading.labels or column.itemsize == 1:
            # There are few values, so each is spelt once.
            low = int(column.min())
            texts = _python_cells(style, heading, np.arange(low, int(column.max()) + 1), slot.fill)
            parts.append(pa.array(texts, pa.string()).take(column.astype(np.int32) - low))
        else:
            cells = _arrow_numbers(style, column)
            cells = pc.ascii_rpad(cells, slot.width) if slot.width else cells
            parts += [slot.before] * bool(slot.before) + [cells] + [slot.after] * bool(slot.after)
    lines = pc.binary_join_element_wise(*parts, "")
    _, offsets, text = lines.buffers()
    start, end = np.frombuffer(offsets, np.int32)[[lines.offset, lines.offset + len(lines)]]
    return memoryview(text)[start:end]


def _arrow_numbers(style: _Style, column: np.ndarray) -> Any:
    """What `style.cell` gives for each number, as an Arrow array."""
    import pyarrow as pa
    import pyarrow.compute as pc

    def spell(values: np.ndarray) -> Any:
        return pa.array(values).cast(pa.string())

    def put(texts: Any, mask: np.ndarray, others: Any) -> Any:
        return others if len(others) == len(texts) else pc.replace_with_mask(texts, mask, others)

    whole = np.ones(len(column), bool)
    if column.dtype.kind == "f":
        whole = (column == np.rint(column)) & (np.abs(column) < _whole_limit(column.dtype))
    if whole.all():
        texts = spell(column.astype(np.int64) if column.dtype.kind == "f" else column)
    elif style.digits is None:
        texts = spell(column)
    else:
        values = column.astype(np.float64)
        usual = np.isfinite(values) & (np.abs(values) > 1e-300)
        values[~usual] = 1
        power = np.floor(np.log10(np.abs(values))).astype(np.int64) - (style.digits - 1)
        scaled = values / 10.0**power
        # Scaling back would round again; reading the digits as text does not.
        rounded = pc.binary_join_element_wise(spell(np.rint(scaled).astype(np.int64)), spell(power), "e")
        texts = rounded.cast(pa.float64()).cast(pa.string())
        # Near a tie, the error of scaling could decide which way it goes.
        doubtful = ~whole & (~usual | (np.abs(scaled % 1 - 0.5) < 1e-6))
        if doubtful.any():
            distinct, index = np.unique(column[doubtful], return_inverse=True)
            exact = pa.array([number_text(value, style.digits) for value in distinct])
            texts = put(texts, doubtful, exact.take(index))
    if whole.any() and not whole.all():
        texts = put(texts, whole, spell(column[whole].astype(np.int64)))
    if style.digits or not np.isfinite(column).all():
        for old, new in style.respell:
            texts = pc.replace_substring(texts, old, new)
    return texts
