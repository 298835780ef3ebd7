"""What the text of a data file means: its separator, its header, its rows and its numbers.

DuckDB's sniffer is not asked. It passes over every row above a long one as a preamble, and splits
`1,5;2,5` at the commas, both in silence.
"""

from __future__ import annotations

import csv
import math
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import closing
from itertools import islice, takewhile
from typing import NamedTuple, TextIO

from nndsl.columns import fold
from nndsl.diagnostics import Error, counted, error

SAMPLE_ROWS = 200
SAMPLE_CELLS = 50_000
LONGEST_LINE = 20_000_000

# DuckDB reads `1_000`, so the same is allowed here.
_NUMBER = re.compile(r"[+-]?(?:D(?:\.(?:D)?|,D)?|[.,]D)(?:e[+-]?D)?".replace("D", "[0-9]+(?:_[0-9]+)*"))
_PLAIN_LINES = re.compile(r"(?:-?[0-9]++(?:[.,][0-9]++)?+(?:[eE][-+]?[0-9]++)?+\n)*+")
_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DRESSED = re.compile(
    r"[-+(]?[$€£¥]? ?-?(?:[0-9]{1,3}(?:[,. '][0-9]{3})+|[0-9]+)(?:[.,][0-9]+)? ?[$€£%]?[-)]?"
)
_TOTAL = re.compile(rb'(?i)[,;|\s"]*(grand )?totals?:?[ "]*[,;|\t]')
_TRUTH = {"true": "1", "false": "0"}
_MISSING = {"", "?", "na", "n/a", "#n/a", "nan", "null"}


class Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        """How many cells there are, without the empty ones at the end."""
        return next((at for at in range(len(self.cells), 0, -1) if self.cells[at - 1].strip()), 1)

    def line_of(self, column: int) -> int:
        return self.line + sum(cell.count("\n") for cell in self.cells[:column])


class Layout(NamedTuple):
    separator: str
    decimal_comma: bool
    header: Row | None
    width: int
    sample: list[Row]
    """The first data rows."""
    skippable: bool
    """Whether DuckDB can be told to start at the first of them."""


def numeral(cell: str) -> str | None:
    """The cell in ASCII, if it is a number with either decimal mark."""
    text = cell.strip().lower().replace("−", "-")
    return text if _NUMBER.fullmatch(text) else _TRUTH.get(text)


def all_plain(cells: Sequence[str]) -> bool:
    """Whether every cell is a number written in the usual way, which is far quicker than asking of each."""
    return bool(_PLAIN_LINES.fullmatch(text := "\n".join([*cells, ""]))) and text.count("\n") == len(cells)


def dressed(cell: str) -> bool:
    """Whether the cell is a number as a spreadsheet shows it, such as `$1,200.50`, `(3)` or `5%`."""
    return bool(_DRESSED.fullmatch(unicodedata.normalize("NFKC", cell).strip().replace("−", "-")))


def missing(cell: str) -> bool:
    """Whether the cell is one of the usual ways to write "not known"."""
    return cell.strip().lower() in _MISSING


def number(cell: str, decimal_comma: bool) -> float:
    """The cell's value. A `ValueError` holds what is wrong with the cell, and a hint."""
    text = numeral(cell)
    if text is None:
        hint = "write a number such as `12`, `-0.5` or `1e-3`"
        if missing(cell):
            hint = "the value is missing: fill it in, or remove the row"
        elif dressed(cell):
            hint = "write it plainly, as `-1200.5`, with no thousands separators, brackets or units"
        raise ValueError("is not a number", hint)
    if ("." if decimal_comma else ",") in text:
        hint = "use one decimal mark in the whole file, and no thousands separators"
        if _THOUSANDS.fullmatch(text):
            raise ValueError("could have a decimal mark or a thousands separator", hint)
        if not decimal_comma:
            raise ValueError("has a decimal comma, but the first rows have none", hint)
    value = float(text.replace(",", "."))
    if math.isinf(value):
        raise ValueError("is too large", "the largest number is about 1.8e308")
    return value


def rows(path: str, name: str, separator: str) -> Generator[Row]:
    """The rows that are not empty, each with the line it starts on."""
    line = 1
    taken: list[str] = []

    def lines(file: TextIO) -> Iterator[str]:
        while text := file.readline(LONGEST_LINE):
            if len(text) == LONGEST_LINE:
                raise error(
                    f"{name}, line {line} is too long", hint=f"the limit is {LONGEST_LINE:,} characters"
                )
            taken.append(text)
            yield text

    try:
        with open(path, encoding="utf-8-sig") as file:
            for cells in csv.reader(lines(file), delimiter=separator, skipinitialspace=True):
                if len(taken) > 1:
                    # A stray quote would swallow the rows below it. Strict reading sees that, but
                    # is not the rule, because it also refuses a space after a closing quote.
                    tight = taken if separator == " " else [re.sub('" +', '"', text) for text in taken]
                    list(csv.reader(tight, delimiter=separator, skipinitialspace=True, strict=True))
                # `""` alone is how programs write a missing value in a file of one column.
                if "".join(cells).strip() or taken[0].strip() == '""':
                    yield Row(line, cells)
                line += len(taken)
                taken.clear()
    except UnicodeDecodeError:
        raise error(f"`{name}` is not UTF-8 text", hint="save it as CSV in UTF-8") from None
    except csv.Error:
        raise error(
            f"{name}, line {line}: a quote is not closed, or a cell is too long",
            hint='close the quote, and write a quote inside a quoted cell as `""`',
        ) from None
    except OSError as fault:
        raise error(f"cannot read `{name}`: {fault.strerror}") from None


def find_layout(path: str, name: str, names: Sequence[str]) -> Layout:
    keys = {fold(each) for each in names}
    samples = {separator: _sample(path, name, separator) for separator in ",;\t|"}
    if not any(_usual_width(sample) > 1 for sample, _ in samples.values()):
        # Spaces separate only where nothing else does, since they also pad cells and join words.
        samples[" "] = _sample(path, name, " ")
    separator = max(samples, key=lambda each: _merit(samples[each][0], keys))
    sample, fault = samples[separator]
    if fault:
        raise fault
    if not sample:
        raise error(f"`{name}` is empty", hint="a data file has a row of column names, then rows of values")

    at = _header(sample, keys, name)
    first = sample[at or 0]
    body = sample if at is None else sample[at + 1 :]
    # Empty cells at the end of the first row are a trailing separator, unless a row below fills them.
    width = max(row.filled for row in (first, *body) if len(row.cells) == len(first.cells))
    numerals = [text for row in body for cell in row.cells if (text := numeral(cell))]
    decimal_comma = any("," in text and not _THOUSANDS.fullmatch(text) for text in numerals) or (
        separator == ";" and not any("." in text for text in numerals)
    )
    skippable = bool(body) and _plainly_quoted(path, body[0].line - 1, separator)
    return Layout(separator, decimal_comma, None if at is None else first, width, body, skippable)


def ends_in_totals(path: str) -> bool:
    """Whether the last row starts with "Total", where no row shortly before it does."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 65_536))
        lines = [line for line in file.read().splitlines() if line.strip(b",;| \t")]
    marked = [bool(_TOTAL.match(line)) for line in lines[1:]]
    return sum(marked) == 1 and marked[-1]


def _plainly_quoted(path: str, lines: int, separator: str) -> bool:
    """DuckDB miscounts the lines that it skips, and loses rows, if one has a stray or an open quote."""
    cell = f'(?: ?"(?:[^"]|"")*+"|[^"\n{separator}]*+)'
    row = re.compile(f"{cell}(?:[{separator}]{cell})*+\n")
    with open(path, encoding="utf-8-sig") as file:
        return all(map(row.fullmatch, islice(file, lines)))


def _sample(path: str, name: str, separator: str) -> tuple[list[Row], Error | None]:
    """The first rows, and the fault that ended them, which counts only if the separator is right."""
    sample: list[Row] = []
    cells = 0
    try:
        with closing(rows(path, name, separator)) as source:
            for row in source:
                sample.append(row)
                cells += len(row.cells)
                if len(sample) >= (10 if cells > SAMPLE_CELLS else SAMPLE_ROWS):
                    break
    except Error as fault:
        return sample, fault
    return sample, None


def _usual_width(sample: list[Row]) -> int:
    counts = Counter(row.filled for row in sample)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _named(row: Row, keys: set[str]) -> int:
    return len(keys.intersection(map(fold, row.cells))) if keys else 0


def _merit(sample: list[Row], keys: set[str]) -> tuple[int, int, float]:
    """How well a separator does: the names it finds, the rows it splits alike, its share of numbers."""
    cells = [cell for row in sample for cell in row.cells[: row.filled]]
    splits = Counter(len(row.cells) for row in sample if row.filled > 1)
    return (
        max((_named(row, keys) for row in takewhile(_has_text, sample)), default=0),
        max(splits.values(), default=0),
        sum(numeral(cell) is not None for cell in cells) / max(len(cells), 1),
    )


def _has_text(row: Row) -> bool:
    # One number alone may be a title, such as a year.
    return row.filled == 1 or not all(map(numeral, row.cells[: row.filled]))


def _header(sample: list[Row], keys: set[str], name: str) -> int | None:
    """Which row names the columns. What is above it is left out, so none of that may look like data."""
    for at, row in enumerate(takewhile(_has_text, sample)):
        if keys and _named(row, keys) == len(keys):
            wanted = [column for column, cell in enumerate(row.cells) if fold(cell) in keys]
            above = (each.cells for each in sample[:at] if each.filled >= row.filled)
            if not any(all(numeral(cells[column]) for column in wanted) for cells in above):
                # A title may be the name of the one wanted column.
                below = sample[at + 1 : at + 2]
                if not (below and row.filled < below[0].filled and _named(below[0], keys) == len(keys)):
                    return at

    width = _usual_width(sample)

    def is_words(row: Row) -> bool:
        return not any(map(numeral, row.cells if row.filled >= width else row.cells[:1]))

    top = list(takewhile(is_words, sample))
    if not top:
        return None
    best = max(top, key=lambda row: (_named(row, keys), min(row.filled, width)))
    if best.filled == 1 < width and not _named(best, keys):
        raise error(
            f"{name}, line {best.line} has 1 cell, but the rows below it have {counted(width, 'cell')}",
            hint="if it is a title, remove it or put a row of column names under it; "
            "if the numbers have decimal commas, write them with points",
        )
    return top.index(best)
