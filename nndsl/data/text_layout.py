"""Detects a text file's separator, header and decimal mark from its first rows.

DuckDB's sniffer is not used. Without any warning, it skips every row above a long one as a preamble, and
splits `1,5;2,5` at the commas.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from itertools import takewhile, zip_longest
from typing import NamedTuple

from nndsl.data.delimited_text import THOUSANDS, TextRow, all_plain, missing, numeral, rows, several_numbers
from nndsl.data.numbered_columns import FEWEST_TO_DOUBT, has_pandas_index, numbers_in_doubt
from nndsl.diagnostics import Error, brief, counted, error, listing
from nndsl.match_columns import fold

SAMPLE_ROWS = 200
SAMPLE_CELLS = 50_000

_TOTAL = re.compile(rb'(?i)[,;|\s"]*(grand )?totals?:?[ "]*[,;|\t]')


class TextLayout(NamedTuple):
    separator: str
    decimal_mark: str
    """Empty if every point or comma could also separate thousands."""
    header: TextRow | None
    width: int
    sample: list[TextRow]
    """The first data rows."""


def find_layout(
    path: str, name: str, names: Sequence[str], header: bool | None, separator: str | None = None
) -> TextLayout:
    """`header` says whether a row names the columns, if the user has said so.

    A file whose `separator` is known was written here, with decimal points.
    """
    keys = {fold(each) for each in names}
    samples = {each: _sample(path, name, each) for each in separator or ",;\t|"}
    if not separator and not any(_splits_fully(sample) for sample, _ in samples.values()):
        # Spaces separate only where nothing else will do, since they also pad cells and join words.
        samples[" "] = _sample(path, name, " ")
    known = separator
    scores = {each: _separator_score(sample, keys) for each, (sample, _) in samples.items()}
    tied = [each for each in scores if scores[each] == max(scores.values())]
    separator = max(tied, key=lambda each: _share_of_numbers(samples[each][0])) if tied[1:] else tied[0]
    sample, fault = samples[separator]
    if fault:
        raise fault
    if not sample:
        raise error(f"`{name}` is empty", hint="a data file has a row of column names, then rows of values")

    sample = _without_comments(sample, separator, header)
    try:
        at = None if header is False else _header(sample, keys, name, bool(header))
    except _InDoubt:
        # The wanted names may settle it: with no header, columns are `x1`, `x2`, ...
        numbered = names and all(re.fullmatch("x[1-9][0-9]*", each) for each in names)
        if not (numbered and len(names) < sample[0].filled and not _named(sample[0], keys)):
            raise
        at = None
    if at is None and header is None and (numbers := numbers_in_doubt(sample[0], sample[1:], not known)):
        raise _in_doubt(sample[0], name, f"{listing(numbers)} may number the columns, as in a data frame")
    first = sample[at or 0]
    body = sample if at is None else sample[at + 1 :]
    # Empty cells at the end of the first row are a trailing separator, unless a row below fills them.
    width = max(row.filled for row in (first, *body) if len(row.cells) == len(first.cells))
    mark = "." if known else _decimal_mark(body, separator, width)
    return TextLayout(separator, mark, None if at is None else first, width, body)


def _without_comments(sample: list[TextRow], separator: str, header: bool | None) -> list[TextRow]:
    """numpy's `savetxt` puts `# ` before each line of its header, the last of which may name the columns."""
    plain = [row for row in sample if not row.is_comment(0)]
    if len(plain) in (0, len(sample)):
        return sample
    width = _usual_width(plain)
    kept = [row for row in sample if not (row.is_comment(width) and row.is_comment(len(plain[-1].cells)))]
    above = sample[: sample.index(kept[0])]
    if separator == " " and header is not False and above and above[-1].filled == width + 1:
        names = TextRow(above[-1].line, above[-1].cells[1:])
        if any(map(numeral, kept[0].cells)) and (header or not any(map(numeral, names.cells))):
            return [names, *kept]
    return kept


def ends_in_totals(path: str) -> bool:
    """Whether the last row starts with "Total", where no row shortly before it does."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 65_536))
        lines = [line for line in file.read().splitlines() if line.strip(b",;| \t")]
    marked = [bool(_TOTAL.match(line)) for line in lines[1:]]
    return sum(marked) == 1 and marked[-1]


def _sample(path: str, name: str, separator: str) -> tuple[list[TextRow], Error | None]:
    """The first rows, and any error that cut them short. It is raised only if this separator is chosen."""
    sample: list[TextRow] = []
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


def _usual_width(sample: list[TextRow]) -> int:
    counts = Counter(row.filled for row in sample)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _splits_fully(sample: list[TextRow]) -> bool:
    """Whether there are several columns, and no cell of most rows is itself a row of numbers."""
    with_spaces = (row for row in sample if " " in "".join(row.cells))
    spaced = ([cell for cell in row.cells if " " in cell.strip()] for row in with_spaces)
    unsplit = sum(any(map(several_numbers, cells)) for cells in spaced)
    return _usual_width(sample) > 1 and unsplit <= len(sample) / 2


def _decimal_mark(body: list[TextRow], separator: str, width: int) -> str:
    cells = zip_longest(*(row.cells for row in body), fillvalue="")
    distinct = (list(set(column)) for column in cells)
    columns = [each if all_plain(each) else list(filter(None, map(numeral, each))) for each in distinct]
    marked = [text for column in columns for text in column if "." in text or "," in text]
    for mark in ",.":
        if any(mark in text and not THOUSANDS.fullmatch(text) for text in marked):
            return mark
    # Spreadsheets that put commas between cells never put points between thousands.
    if separator == "," and width > 1:
        return "."
    if any(map(_looks_grouped, columns)):
        return ""
    if separator == ";":
        return "" if any("." in text for text in marked) else ","
    return "."


def _looks_grouped(column: list[str]) -> bool:
    """Whether a column seems to have thousands separators, as with `950` beside `1.200`.

    A program that wrote decimals would have put `950.000` or `1.2`.
    """
    grouped = [text for text in column if THOUSANDS.fullmatch(text)]
    bare = [digits for text in column if (digits := text.lstrip("+-")).isdecimal()]
    if not (grouped and bare) or max(map(len, bare)) > 3:
        return False
    return max(map(len, bare)) == 3 or any(text.endswith("0") for text in grouped)


def _named(row: TextRow, keys: set[str]) -> int:
    return len(keys.intersection(map(fold, row.cells))) if keys else 0


def _separator_score(sample: list[TextRow], keys: set[str]) -> tuple[int, int]:
    """A separator's score: the wanted names found, and the rows of equal width."""
    splits = Counter(len(row.cells) for row in sample if row.filled > 1)
    named = max((_named(row, keys) for row in takewhile(_has_text, sample)), default=0) if keys else 0
    return named, max(splits.values(), default=0)


def _share_of_numbers(sample: list[TextRow]) -> float:
    cells = [cell for row in sample for cell in row.cells[: row.filled]]
    return sum(numeral(cell) is not None for cell in cells) / max(len(cells), 1)


def _has_text(row: TextRow) -> bool:
    # One number alone may be a title, such as a year.
    return row.filled == 1 or not all(map(numeral, row.cells[: row.filled]))


def _header(sample: list[TextRow], keys: set[str], name: str, certain: bool) -> int | None:
    """Which row names the columns. What is above it is left out, so none of that may look like data."""
    # An input that was learnt from a column called `2023` is `_2023`.
    if keys and all(map(str.isdecimal, keys)) and _named(sample[0], keys) == len(keys):
        return 0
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

    def is_words(row: TextRow) -> bool:
        return not any(map(numeral, row.cells if row.filled >= width else row.cells[:1]))

    top = list(takewhile(is_words, sample))
    if certain and not any(row.filled >= width - 1 > 0 or width == 1 for row in top):
        return next(at for at, row in enumerate(sample) if row.filled >= width)
    if not top:
        return 0 if has_pandas_index(sample[0], sample[1:]) else None
    best = max(top, key=lambda row: (_named(row, keys), min(row.filled, width)))
    if best.filled == 1 < width and not _named(best, keys):
        raise error(
            f"{name}, line {best.line} has 1 cell, but the rows below it have {counted(width, 'cell')}",
            hint="if it is a title, remove it or put a row of column names under it; "
            "if the numbers have decimal commas, write them with points",
        )
    at = top.index(best)
    return at if certain or not _is_data(best, sample[at + 1 :], name, at > 0) else None


def _is_data(first: TextRow, body: list[TextRow], name: str, titled: bool) -> bool:
    """Whether a first row of words is data. Labels recur further down their columns, and names do not."""
    others = [row.cells for row in body if row.cells != first.cells]
    copies = len(body) - len(others)
    columns = zip(first.cells, zip_longest(*(row.cells for row in body), fillvalue=""))
    if not any(_label(cell) in map(_label, set(column)) for cell, column in columns):
        return False
    recurring, new, over_numbers, seen = [], 0, False, set()
    for at, cell in enumerate(first.cells):
        below = [_label(cells[at]) for cells in others if at < len(cells) and not missing(cells[at])]
        seen.update(below)
        if missing(cell) or not below:
            continue
        if _label(cell) in below:
            recurring.append(cell)
        elif sum(numeral(text) is not None for text in below) > len(below) / 2:
            if not numeral(_label(cell)):
                new, over_numbers = new + 1, True
        elif len(set(below)) <= len(below) / 2:
            new += 1
    if copies and not over_numbers and new >= len(recurring):
        if copies < len(body) / 5 or titled:  # Files that were joined repeat their header.
            raise _in_doubt(first, name, "it comes again below")
        return True
    # A truth table of T and F may well have a column called F.
    if not recurring or (seen <= set("tfx-01") and not seen.issuperset(map(_label, first.cells))):
        return False
    if over_numbers and new >= len(recurring):
        return False
    if new > len(recurring) and len(others) >= FEWEST_TO_DOUBT:
        return False
    if titled or over_numbers or new >= len(recurring):
        raise _in_doubt(first, name, f"`{brief(recurring[0])}` comes again below it")
    return True


def _label(cell: str) -> str:
    return cell.strip().strip("'").casefold()


class _InDoubt(Error):
    """The first row could be a header or data."""


def _in_doubt(row: TextRow, name: str, reason: str) -> Error:
    title = f"{name}, line {row.line} could be the names of the columns or a row of data: {reason}"
    hint = "say which with `--header` or `--no-header`, or in Python with `header=True` or `header=False`"
    return _InDoubt(*error(title, hint=hint).diagnostics)
