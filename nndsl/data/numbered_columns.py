"""Tells whether a first row of numbers may name the columns.

pandas calls columns 0, 1, 2, and people call them 2023, 2024. Neither may pass for a row of data.
"""

from __future__ import annotations

import re
from collections.abc import Sequence

from nndsl.data.delimited_text import TextRow, missing, numeral

FEWEST_TO_DOUBT = 10
"""With fewer rows than this, a first row that differs from the rest may do so by chance."""

_YEAR = re.compile("(19|20)[0-9]{2}")
_WHOLE = re.compile("-?[0-9]{1,18}")


def has_pandas_index(first: TextRow, body: Sequence[TextRow]) -> bool:
    """Whether the rows are numbered from 0 under an empty corner, and the columns beside it too."""
    corner, *names = (cell.strip() for cell in first.cells[: first.filled])
    numbers = [name for name in names if numeral(name)]
    index = [row.cells[0].strip() for row in body]
    return not corner and names[:1] == ["0"] and _count_from(0, numbers) and _count_from(0, index)


def numbers_in_doubt(first: TextRow, body: Sequence[TextRow], as_written: bool) -> list[str]:
    """The numbers of the first row if they could be names, and otherwise none.

    `as_written` says that the cells keep their spelling, which they do not in a workbook.
    """
    cells = [cell.strip() for cell in first.cells[: first.filled]]
    rows = ([cell.strip().strip("'").casefold() for cell in row.cells] for row in body)
    columns = list(zip(cells, zip(*(row for row in rows if len(row) >= len(cells)))))
    numbered = [(cell, below) for cell, below in columns if numeral(cell)]
    words = [(cell, below) for cell, below in columns if not (numeral(cell) or missing(cell))]
    names = [cell for cell, _ in numbered]
    if not (names and _WHOLE.fullmatch(names[0]) and _count_from(int(names[0]), names)):
        return []
    new_words = [below for cell, below in words if cell.strip("'").casefold() not in below]
    above_labels = any(len(below) >= max(FEWEST_TO_DOUBT, 2 * len(set(below))) for below in new_words)
    if above_labels and len(names) > 1 and (names[0] in ("0", "1") or _YEAR.fullmatch(names[0])):
        return names
    if words and not new_words:
        return []  # Its words are labels, since they come again.
    values = [below for _, below in numbered]
    if _YEAR.fullmatch(names[0]):
        return names if len(names) > 1 and not any(map(_YEAR.fullmatch, values[0])) else []
    if names[0] != "0":
        return []
    # An empty corner may stand above the index of a data frame.
    return [] if cells[0] and len(names) <= 2 and _starts_the_data(names, values, as_written) else names


def _starts_the_data(names: list[str], columns: list[tuple[str, ...]], as_written: bool) -> bool:
    """Whether `0` or `0,1`, which are common rows of data, belong with the values below them."""
    rows = [tuple(names), *zip(*columns)]
    if all(cell in ("0", "1") for row in rows for cell in row):
        # One column is a stream of bits, and a truth table has no row twice.
        return len(names) == 1 or len(set(rows)) == len(rows)
    if len(names) == 1 and all(map(_WHOLE.fullmatch, columns[0])):
        step = int(columns[0][0])
        return all(int(cell) == step * at for at, cell in enumerate(columns[0], 1))
    # pandas writes `1.0` in a column that has fractions, so `1` beside `0.5` was written by another hand.
    mixed = any(any(map(_WHOLE.fullmatch, own)) and any(map(_has_fraction, own)) for own in columns)
    # Saving the file from a spreadsheet drops each `.0`, so among many fractions that says little.
    fractions = all(sum(map(_has_fraction, own)) > len(own) / 2 for own in columns)
    return as_written and mixed and not (fractions and len(names) > 1 and len(rows) > FEWEST_TO_DOUBT)


def _has_fraction(cell: str) -> bool:
    return bool(numeral(cell)) and ("." in cell or "," in cell)


def _count_from(start: int, cells: Sequence[str]) -> bool:
    return bool(cells) and all(cell == str(at) for at, cell in enumerate(cells, start))
