"""What every kind of data file offers: columns found by name, and cells as numbers, a batch at a time."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from nndsl.data.delimited_text import MISSING_HINT, missing, number, numeral
from nndsl.diagnostics import Error, brief, counted, error, listing, nearest, printable, tally_of_labels
from nndsl.ir.graph import Port
from nndsl.ir.numbers import to_float
from nndsl.match_columns import fold, match_columns, tidy

BATCH_ROWS = 65_536
BATCH_CELLS = 2_000_000
MOST_LISTED = 12
NOT_A_LABEL = "is not one of the labels"

Converter = Callable[[str], float]


class UnknownLabel(Error):
    """A cell is none of its column's labels."""


class Column(NamedTuple):
    name: str
    labels: tuple[str, ...] = ()
    """If given, cells are these labels and are returned as their index."""
    gaps: bool = False
    """Whether a missing value is NaN. Otherwise it is an error, unless there is a default."""
    default: float | None = None
    dashes: bool = False
    """With `gaps`, whether `-` is a gap too, as it is among a table's answers."""
    key: bool = False
    """Whether the cells are any text, of which each is returned as a number of its own."""

    @staticmethod
    def of(field: Port, name: str = "") -> Column:
        """The column that feeds an input, or that holds an output's answers."""
        default = None if field.default_cell is None else to_float(field.default_cell)
        return Column(name or field.name, field.labels, default is not None, default)


class DataFile(ABC):
    """An open data file. It can be read any number of times, until its `with` block ends."""

    columns: list[str]
    is_text = False
    has_header = True
    has_totals = False
    """Whether the last row looks like a spreadsheet's sums."""
    _expected_rows: float

    def __init__(self, name: str, names: Sequence[str], stack: ExitStack) -> None:
        self.name = name
        self._names = list(names)
        self._stack = stack
        self._done = 0
        self.filled: Counter[str] = Counter()
        """For each column, how many cells of the batches so far were given its default."""

    def batches(self, wanted: Sequence[Column]) -> Iterator[np.ndarray]:
        """Arrays of float64 with a column for each of `wanted`, in the file's order of rows."""
        self._names = [column.name for column in wanted]
        size = max(1, min(BATCH_ROWS, BATCH_CELLS // max(1, len(wanted))))
        source = self._stack.enter_context(closing(self._read(wanted, self._positions(self._names), size)))
        self._done, self.filled = 0, Counter()
        for batch in self._counting_unknown_labels(source, wanted):
            self.fill(batch, wanted)
            self._done += len(batch)
            yield batch

    def fill(self, cells: np.ndarray, columns: Sequence[Column]) -> None:
        """Puts each column's default, if it has one, in place of its NaNs."""
        for at, column in enumerate(columns):
            if column.default is not None and (gaps := np.isnan(cells[:, at])).any():
                cells[gaps, at] = column.default
                self.filled[column.name] += int(gaps.sum())

    def _counting_unknown_labels(
        self, source: Iterator[np.ndarray], wanted: Sequence[Column]
    ) -> Iterator[np.ndarray]:
        """Adds every other unknown label to the error for the first, so that one edit can mend them all."""
        try:
            yield from source
        except UnknownLabel as fault:
            positions = self._positions(self._names)
            seen = [(column, at, Counter[str]()) for column, at in zip(wanted, positions) if column.labels]
            # A fault further down only cuts the count short.
            with closing(self.texts()) as texts, suppress(Error):
                for row in texts:
                    for _, at, counts in seen:
                        counts[row[at].strip() if at < len(row) else ""] += 1
            unknown = {column.name: _unknown(column, counts) for column, _, counts in seen}
            tallies = [tally_of_labels(counts, name) for name, counts in unknown.items() if counts]
            first = fault.diagnostics[0]
            raise error(first.title, hint="; ".join([*tallies, first.hint])) from None

    def positions_of(self, written: Sequence[str]) -> list[int]:
        """The columns that options name, each once. A number counts from 1, and commas make a list."""
        found = []
        for text in written:
            whole = "," not in text or text in self.columns
            for name in [text] if whole else filter(None, map(str.strip, text.split(","))):
                counted_from_1 = name.isdecimal() and len(name) < 10 and 1 <= int(name) <= len(self.columns)
                if counted_from_1 and name not in map(fold, self.columns):
                    found.append(int(name) - 1)
                else:
                    found += match_columns([name], self.columns, self.name)
        return list(dict.fromkeys(found))

    def notes(self) -> list[str]:
        """What a command should say of the batches that it has read."""
        counts = [f"{count:,} in `{brief(name)}`" for name, count in self.filled.most_common() if count]
        counts[MOST_LISTED:] = ["..."] if counts[MOST_LISTED:] else []
        cells = counted(self.filled.total(), "missing cell")
        return [f"filled in {cells} of {self.name} with defaults: {', '.join(counts)}"] if counts else []

    def place(self, row: int, name: str) -> str:
        """Where a cell is, for a message. `row` counts data rows from 0; with no name, just the row."""
        names = self._names if name in self._names else [name]
        return self._place(row, self._positions(names)[names.index(name)] if name else None, name)

    def fraction_done(self) -> float | None:
        """Roughly how much of the file `batches` has given."""
        return min(1.0, self._done / self._expected_rows) if self._expected_rows else None

    def _positions(self, names: Sequence[str]) -> list[int]:
        try:
            return match_columns(names, self.columns, self.name)
        except Error:
            numbers = [str(at) for at in range(len(names))]
            if self.has_header and self.columns in (numbers, ["", *numbers]):  # As from pandas.
                return list(range(len(self.columns) - len(names), len(self.columns)))
            if self.has_header:
                raise
        if len(names) != len(self.columns):
            raise error(
                f"{self.name} has no header and {counted(len(self.columns), 'column')}, "
                f"where {len(names):,} {'is' if len(names) == 1 else 'are'} needed",
                hint=f"add a first row that names the columns, with {listing(names)} among them",
            )
        return list(range(len(names)))

    def text_rows(self, positions: Sequence[int]) -> Generator[Sequence[str]]:
        """Each row's cells in these columns, without the spaces around them."""
        with closing(self.texts()) as texts:
            yield from ([row[at].strip() for at in positions] for row in texts)

    @abstractmethod
    def texts(self) -> Generator[Sequence[str]]:
        """Each row's cells as text, for finding out what the columns hold."""

    @abstractmethod
    def _read(self, wanted: Sequence[Column], positions: list[int], size: int) -> Generator[np.ndarray]: ...

    @abstractmethod
    def _place(self, row: int, column: int | None, name: str) -> str: ...


def in_batches(values: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (np.ascontiguousarray(values[start : start + size]) for start in range(0, len(values), size))


def as_label(cell: str) -> str:
    """The cell as a program can write it, where a line break or a no-break space is a space."""
    return tidy(printable(tidy(cell)))


def cell_converter(column: Column, mark: str) -> Converter:
    labels = column.labels
    if column.key:
        return partial(_key_number, {})
    if column.gaps and column.dashes:
        others = cell_converter(column._replace(dashes=False), mark)
        return lambda cell: math.nan if cell.strip() == "-" and "-" not in labels else others(cell)
    if column.gaps:
        strict = cell_converter(column._replace(gaps=False), mark)
        return lambda cell: math.nan if missing(cell) and tidy(cell) not in labels else strict(cell)
    if not labels:
        return partial(number, mark=mark)

    def key(text: str) -> str | float:
        # Spreadsheets save `true` as `TRUE`, and data frames `1` as `1.0`.
        return number(text, mark) if numeral(text) and "," not in text else as_label(text).casefold()

    exact = {tidy(label): at for at, label in enumerate(labels)}

    @cache
    def loose() -> dict[str | float, list[int]]:
        positions: dict[str | float, list[int]] = {}
        for at, label in enumerate(labels):
            positions.setdefault(key(label), []).append(at)
        return positions

    @lru_cache(4096)
    def index(cell: str) -> float:
        for text in (tidy(cell), as_label(cell)):
            if text in exact:
                return exact[text]
        if len(found := loose().get(key(cell), [])) == 1:
            return found[0]
        near = nearest(brief(cell), labels)
        hint = f"did you mean `{near}`?" if near else f"the labels are {listing(labels)}"
        raise ValueError(NOT_A_LABEL, hint)

    return index


def _key_number(known: dict[str, int], cell: str) -> float:
    if not cell.strip():
        raise ValueError("is empty", "fill it in")
    return known.setdefault(tidy(cell), len(known))


def _unknown(column: Column, counts: Counter[str]) -> dict[str, int]:
    convert, unknown = cell_converter(column, "."), {}
    for cell, count in counts.items():
        try:
            convert(cell)
        except ValueError:
            unknown[cell] = count
    unknown.pop("", None)
    return unknown


def bad_cell(place: str, cell: str, fault: ValueError) -> Error:
    if not cell.strip():
        return error(f"{place}: the cell is empty", hint=MISSING_HINT)
    found = error(f"{place}: `{brief(cell)}` {fault.args[0]}", hint=fault.args[1])
    return UnknownLabel(*found.diagnostics) if fault.args[0] == NOT_A_LABEL else found


def column_text(column: int | None, name: str) -> str:
    return "" if column is None else f", column {column + 1}" + (f" (`{brief(name)}`)" if name else "")
