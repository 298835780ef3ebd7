"""The one reader of data files: columns found by name, and their cells as numbers, a batch at a time.

DuckDB reads Parquet, and a large text file for as long as it is clean. From the first piece with anything
odd in it, a row-by-row reader takes over, which either reads it or says what is wrong and where.
"""

from __future__ import annotations

import math
import os
import re
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from codecs import BOM_UTF8
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nndsl.data import sql
from nndsl.data.delimited_text import TextRow, missing, number, numeral, rows
from nndsl.data.sql import Field, fetch, read_ahead
from nndsl.data.text_layout import ends_in_totals, find_layout
from nndsl.diagnostics import Error, brief, counted, error, listing, nearest
from nndsl.match_columns import match_columns, tidy

BATCH_ROWS = 65_536
BATCH_CELLS = 2_000_000
# Below this size a file is read sooner than DuckDB is imported.
SMALL_BYTES = 200_000
# DuckDB holds 2,048 rows at once however wide they are.
WIDEST_FAST = 5_000
PIECE_BYTES, PIECE_BYTES_PER_COLUMN, MOST_PIECE_BYTES = 8 << 20, 16 << 10, 32 << 20
"""Each piece of a text file costs a query, which takes longer to plan the more columns it has."""
PARQUET_CELLS = 8_000_000

_Convert = Callable[[str], float]


class Column(NamedTuple):
    name: str
    labels: tuple[str, ...] = ()
    """If given, cells are these labels and are returned as their index."""
    gaps: bool = False
    """Whether a missing value is NaN. Otherwise it is an error."""


@contextmanager
def open_data(path: str, names: Sequence[str] = (), header: bool | None = None) -> Iterator[DataFile]:
    """A CSV or Parquet file, or `-` for standard input.

    `names` are the columns that the caller expects. `header` says whether a text file names its columns.
    """
    name = "standard input" if path == "-" else path
    with ExitStack() as stack:
        try:
            local = _plain_file(path, stack)
            with open(local, "rb") as file:
                start = file.read(65_536)
            data: DataFile
            if start.startswith(b"PAR1") and b"\0" in start:
                data = ParquetFile(local, name, names, stack)
            else:
                data = TextFile(local, name, names, stack, start, header)
        except (OSError, ValueError) as fault:
            raise error(f"cannot read `{name}`: {getattr(fault, 'strerror', None) or fault}") from None
        yield data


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

    def batches(self, wanted: Sequence[Column]) -> Iterator[np.ndarray]:
        """Arrays of float64 with a column for each of `wanted`, in the file's order of rows."""
        self._names = [column.name for column in wanted]
        size = max(1, min(BATCH_ROWS, BATCH_CELLS // max(1, len(wanted))))
        source = self._stack.enter_context(closing(self._read(wanted, self._positions(self._names), size)))
        self._done = 0
        for batch in source:
            self._done += len(batch)
            yield batch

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
            if self.has_header and self.columns != [str(at) for at in range(len(names))]:  # As from pandas.
                raise
        if len(names) != len(self.columns):
            raise error(
                f"{self.name} has no header and {counted(len(self.columns), 'column')}, "
                f"where {len(names):,} {'is' if len(names) == 1 else 'are'} needed",
                hint=f"add a first row that names the columns, with {listing(names)} among them",
            )
        return list(range(len(names)))

    @abstractmethod
    def texts(self) -> Generator[Sequence[str]]:
        """Each row's cells as text, for finding out what the columns hold."""

    @abstractmethod
    def _read(self, wanted: Sequence[Column], positions: list[int], size: int) -> Generator[np.ndarray]: ...

    @abstractmethod
    def _place(self, row: int, column: int | None, name: str) -> str: ...


class TextFile(DataFile):
    is_text = True

    def __init__(
        self, path: str, name: str, names: Sequence[str], stack: ExitStack, start: bytes, header: bool | None
    ) -> None:
        super().__init__(name, names, stack)
        self._path = path
        self._bytes = os.path.getsize(path)
        self._layout = layout = find_layout(path, name, names, header)
        self._expected_rows = self._bytes * len(start.splitlines()) / len(start)
        self.has_header, self.has_totals = layout.header is not None, ends_in_totals(path)
        if layout.header:
            self.columns = [cell.strip() for cell in layout.header.cells[: layout.width]]
        else:
            self.columns = [f"x{at + 1}" for at in range(layout.width)]

    def _read(self, wanted: Sequence[Column], positions: list[int], size: int) -> Generator[np.ndarray]:
        layout = self._layout
        converts = [_converter(column, layout.decimal_mark) for column in wanted]
        done = 0
        # To DuckDB a run of spaces is empty cells, which in a column that is not read would go unseen.
        safe = layout.separator != " " or len(set(positions)) == layout.width
        worth = wanted and self._bytes > SMALL_BYTES and layout.width <= WIDEST_FAST
        if safe and worth and layout.sample:
            for batch in read_ahead(self._read_with_duckdb(wanted, positions, converts)):
                if batch is None:
                    break
                done += len(batch)
                yield from _cut(batch, size)
            else:
                return
        with closing(self._rows()) as source:
            rest = (self._values(row, wanted, positions, converts) for row in islice(source, done, None))
            while values := list(islice(rest, size)):
                yield np.array(values, np.float64)

    def _read_with_duckdb(
        self, wanted: Sequence[Column], positions: list[int], converts: list[_Convert]
    ) -> Generator[np.ndarray | None]:
        """The values of each piece of the file, read by DuckDB. None means that the slow reader must go on.

        DuckDB cannot stream a result to numpy, so it is given one piece at a time, as a temporary file.
        """
        import duckdb

        layout = self._layout
        # DuckDB does not always round a number with a decimal comma to the nearest float, so the marks swap.
        swap = layout.decimal_mark == "," and layout.separator != ","
        plain = re.compile("[-+0-9eE ,]*" if swap else "[-+0-9eE .]*" if layout.decimal_mark == "." else "")
        labelled = {at for at, column in zip(positions, wanted) if column.labels}
        numeric = {
            at
            for at in set(positions) - labelled
            if all(plain.fullmatch(cell) for row in layout.sample for cell in row.cells[at : at + 1])
        }
        types = [f"c{at}: '{'DOUBLE' if at in numeric else 'VARCHAR'}'" for at in range(layout.width)]
        fields = [
            Field(f"c{at}", None if at in numeric else _swapping(convert) if swap else convert, {})
            for at, convert in zip(positions, converts)
        ]
        try:
            with tempfile.TemporaryDirectory(prefix="nndsl-") as folder, sql.connect() as database:
                copy = Path(folder, "piece")
                source = f"""read_csv(
                    {sql.literal(copy.as_posix())}, columns = {{{", ".join(types)}}}, header = true,
                    delim = '{layout.separator}', quote = '"', escape = '"', auto_detect = false,
                    strict_mode = true, compression = 'none', hive_partitioning = false,
                    buffer_size = 4194304)"""
                for piece in self._pieces():
                    if b"+" in piece and b"+-" in piece:  # DuckDB would read `+-1` as -1.
                        yield None
                        return
                    copy.unlink(missing_ok=True)  # Some file systems flush a file that is overwritten.
                    with open(copy, "wb") as file:
                        # DuckDB takes the first line break for the file's line end, even inside quotes.
                        file.write(layout.separator.join("c" * layout.width).encode() + _line_end(piece))
                        file.write(piece.translate(bytes.maketrans(b",.", b".,")) if swap else piece)
                    values = fetch(database, source, fields)
                    yield None if np.isinf(values).any() else values
        except (duckdb.Error, OSError, UnicodeError):
            yield None

    def _pieces(self) -> Iterator[bytes]:
        """The rows of data, cut at line ends that are not inside quotes."""
        size = min(max(PIECE_BYTES, PIECE_BYTES_PER_COLUMN * self._layout.width), MOST_PIECE_BYTES)
        with open(self._path, encoding="latin-1", newline="") as text:  # One character is then one byte.
            start = sum(map(len, islice(text, self._layout.sample[0].line - 1)))
        with open(self._path, "rb") as file:
            file.seek(start or (len(BOM_UTF8) if file.read(len(BOM_UTF8)) == BOM_UTF8 else 0))
            while len(piece := file.read(size)) == size:
                ending = b"\n" if b"\n" in piece else b"\r"
                end = piece.rfind(ending) + 1
                quotes = piece.count(b'"', 0, end) if b'"' in piece else 0
                while quotes % 2 and (earlier := piece.rfind(ending, 0, piece.rfind(b'"', 0, end)) + 1):
                    end, quotes = earlier, quotes - piece.count(b'"', earlier, end)
                if quotes % 2:  # The quote is a stray one. If it is not, DuckDB refuses the piece.
                    end = piece.rfind(ending) + 1
                if not end:
                    raise OSError("a line is longer than a piece")
                file.seek(end - size, os.SEEK_CUR)
                yield piece[:end]
            if piece:
                yield piece

    def texts(self) -> Generator[Sequence[str]]:
        with closing(self._rows()) as source:
            yield from (row.cells for row in source)

    def _rows(self) -> Generator[TextRow]:
        header = self._layout.header
        with closing(rows(self._path, self.name, self._layout.separator)) as source:
            yield from (row for row in source if not header or row.line > header.line)

    def _values(
        self, row: TextRow, wanted: Sequence[Column], positions: list[int], converts: list[_Convert]
    ) -> list[float]:
        width = self._layout.width
        if len(row.cells) != width and (len(row.cells) < width or row.filled > width):
            long = len(row.cells) > width
            count = row.filled if long else len(row.cells)
            hint = "give every row one cell for each column"
            if long and self._layout.separator == ",":
                hint = "write a decimal comma as a point, and put quotes round text with a comma in it"
            place = self._at(row, min(count, width), "" if long else self.columns[count])
            model = "header" if self.has_header else "first row"
            raise error(
                f"{place}: the row has {counted(count, 'cell')}, but the {model} has {width:,}", hint=hint
            )
        values = []
        for column, at, convert in zip(wanted, positions, converts):
            try:
                values.append(convert(row.cells[at]))
            except ValueError as fault:
                if not self.has_header and row.line == self._layout.sample[0].line:
                    fault.args = (
                        fault.args[0],
                        f"{fault.args[1]}; if this row names the columns, add `--header`",
                    )
                raise _bad_cell(self._at(row, at, column.name), row.cells[at], fault) from None
        return values

    def _at(self, row: TextRow, column: int | None, name: str) -> str:
        return f"{self.name}, line {row.line_of(column or 0)}{_column(column, name)}"

    def _place(self, row: int, column: int | None, name: str) -> str:
        with closing(self._rows()) as source:
            found = next(islice(source, row, None), None)
        return self._at(found, column, name) if found else f"{self.name}, row {row + 1}"


class ParquetFile(DataFile):
    def __init__(self, path: str, name: str, names: Sequence[str], stack: ExitStack) -> None:
        super().__init__(name, names, stack)
        self._database = database = stack.enter_context(sql.connect())
        file = sql.literal(path)
        with self._refusing():
            # DuckDB renames columns whose names differ only in case, so they are taken by position.
            schema = database.sql(f"SELECT name, num_children FROM parquet_schema({file})").fetchall()
            self.columns = _top_level(schema[1:])
            aliases = ", ".join(f"c{at}" for at in range(len(self.columns)))
            self._table = f"read_parquet({file}, hive_partitioning = false) AS t({aliases})"
            self._types = [str(kind) for kind in database.sql(f"FROM {self._table}").types]
            self._expected_rows = database.sql(f"SELECT count(*) FROM {self._table}").fetchall()[0][0]

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        import duckdb

        try:
            yield
        except (duckdb.Error, OSError, UnicodeError) as fault:
            reason = str(fault).strip().partition("\n")[0]
            raise error(f"cannot read `{self.name}` as Parquet: {reason}") from None

    def _between(self, start: int, stop: int) -> str:
        return f"{self._table} WHERE file_row_number >= {start} AND file_row_number < {stop}"

    def _pieces(self, rows: int) -> Iterator[str]:
        return (self._between(start, start + rows) for start in range(0, int(self._expected_rows), rows))

    def _text(self, at: int) -> str:
        if self._types[at] == "BOOLEAN":
            return f"CASE c{at} WHEN true THEN 'True' WHEN false THEN 'False' END"
        return f"decode(c{at})" if self._types[at] == "BLOB" else f"c{at}::VARCHAR"

    def _field(self, at: int, column: Column, convert: _Convert) -> Field:
        kind = self._types[at]
        if column.labels or not re.fullmatch(r"BOOLEAN|FLOAT|DOUBLE|\w*INT(EGER)?|DECIMAL\([0-9,]*\)", kind):
            return Field(self._text(at), convert, {})
        # Through text, a decimal is rounded only once.
        return Field(f"{self._text(at) if 'DECIMAL' in kind else f'c{at}'}::DOUBLE", None, {})

    def texts(self) -> Generator[Sequence[str]]:
        cells = ", ".join(f"coalesce({self._text(at)}, '')" for at in range(len(self.columns)))
        with self._refusing():
            for source in self._pieces(max(1, BATCH_CELLS // len(self.columns))):
                yield from self._database.sql(f"SELECT {cells} FROM {source}").fetchall()

    def _read(self, wanted: Sequence[Column], positions: list[int], size: int) -> Generator[np.ndarray]:
        converts = [_converter(column, ".") for column in wanted]
        fields = list(map(self._field, positions, wanted, converts))

        def pieces() -> Generator[np.ndarray]:
            done = 0
            for source in self._pieces(min(PARQUET_CELLS // 8, PARQUET_CELLS // max(1, len(wanted)))):
                values = fetch(database, source, fields)
                for at in np.flatnonzero(np.isinf(values).any(axis=0)).tolist():
                    # As text, the cell is either a gap or an error.
                    field = Field(self._text(positions[at]), converts[at], {})
                    odd = np.isinf(values[:, at])
                    values[odd, at] = fetch(database, source, [field])[odd, 0]
                if np.isinf(values).any():
                    row, at = np.argwhere(np.isinf(values))[0].tolist()
                    self._refuse(database, done + row, positions[at], wanted[at].name, converts[at])
                done += len(values)
                yield values

        with self._refusing(), self._database.cursor() as database:
            for values in read_ahead(pieces()):
                yield from _cut(values, size)

    def _refuse(self, database: Any, row: int, column: int, name: str, convert: _Convert) -> None:
        query = f"SELECT coalesce({self._text(column)}, '') FROM {self._between(row, row + 1)}"
        cell = database.sql(query).fetchall()[0][0]
        try:
            convert(cell)
        except ValueError as fault:
            raise _bad_cell(self._place(row, column, name), cell, fault) from None

    def _place(self, row: int, column: int | None, name: str) -> str:
        return f"{self.name}, row {row + 1}{_column(column, name)}"


def _top_level(schema: list[tuple[str, int | None]]) -> list[str]:
    """The columns in a Parquet schema, which lists each nested field after its parent."""
    names, nested = [], 0
    for name, children in schema:
        if nested:
            nested -= 1
        else:
            names.append(name)
        nested += children or 0
    return names


def _line_end(text: bytes) -> bytes:
    if b"\r" not in text:
        return b"\n"
    return b"\r\n" if b"\r\n" in text else b"\r"


def _swapping(convert: _Convert) -> _Convert:
    marks = str.maketrans(",.", ".,")
    return lambda cell: convert(cell.translate(marks))


def _cut(values: np.ndarray, size: int) -> Iterator[np.ndarray]:
    return (np.ascontiguousarray(values[start : start + size]) for start in range(0, len(values), size))


def _plain_file(path: str, stack: ExitStack) -> str:
    """An absolute path that can be read twice and that DuckDB cannot take for a pattern or a URL."""
    real = Path(os.path.realpath(path)).as_posix()
    if path != "-" and os.path.isfile(real) and real.isprintable() and not re.search(r"[*?[\\]", real):
        return real
    if path == "-" and sys.stdin is None:
        raise ValueError("it is closed")
    source = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))  # noqa: SIM115
    copy = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="nndsl-"))).resolve() / "data"
    with open(copy, "wb") as file:
        shutil.copyfileobj(source, file)
    return copy.as_posix()


def _converter(column: Column, mark: str) -> _Convert:
    labels = column.labels
    if column.gaps:
        strict = _converter(column._replace(gaps=False), mark)
        return lambda cell: math.nan if missing(cell) and tidy(cell) not in labels else strict(cell)
    if not labels:
        return partial(number, mark=mark)

    def key(text: str) -> str | float:
        # Spreadsheets save `true` as `TRUE`, and data frames `1` as `1.0`.
        return number(text, mark) if numeral(text) and "," not in text else tidy(text).casefold()

    exact = {tidy(label): at for at, label in enumerate(labels)}

    @lru_cache(4096)
    def index(cell: str) -> float:
        if tidy(cell) in exact:
            return exact[tidy(cell)]
        if len(loose := [at for at, label in enumerate(labels) if key(label) == key(cell)]) == 1:
            return loose[0]
        near = nearest(brief(cell), labels)
        hint = f"did you mean `{near}`?" if near else f"the labels are {listing(labels)}"
        raise ValueError("is not one of the labels", hint)

    return index


def _bad_cell(place: str, cell: str, fault: ValueError) -> Error:
    if not cell.strip():
        return error(f"{place}: the cell is empty", hint="fill it in, or remove the row")
    return error(f"{place}: `{brief(cell)}` {fault.args[0]}", hint=fault.args[1])


def _column(column: int | None, name: str) -> str:
    return "" if column is None else f", column {column + 1}" + (f" (`{brief(name)}`)" if name else "")
