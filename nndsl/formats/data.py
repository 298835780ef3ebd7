"""The one reader of data files: columns found by name, and their cells as numbers, a batch at a time.

DuckDB reads a large text file for as long as it is clean. From the first batch with anything odd in it,
a row-by-row reader takes over, which either copes or says exactly what is wrong and where.
"""

from __future__ import annotations

import math
import os
import re
import shutil
import sys
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import lru_cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from nndsl.columns import match_columns, tidy
from nndsl.diagnostics import Error, brief, counted, error, listing, nearest
from nndsl.formats.data_layout import ends_in_totals, find_layout
from nndsl.formats.data_text import Row, missing, number, numeral, rows

BATCH_ROWS = 65_536
BATCH_CELLS = 2_000_000
# Below this size a file is read sooner than DuckDB is imported.
SMALL_BYTES = 200_000
# DuckDB holds 2,048 rows at once however wide they are.
WIDEST_FAST = 5_000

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
                data = _Parquet(local, name, names, stack)
            else:
                data = _Text(local, name, names, stack, start, header)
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


class _Text(DataFile):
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
        if safe and worth and layout.skippable and not _has_double_sign(self._path):
            for batch in self._quickly(wanted, positions, converts, size):
                if batch is None:
                    break
                done += len(batch)
                yield batch
            else:
                if done >= len(layout.sample):
                    return
        with closing(self._rows()) as source:
            rest = (self._values(row, wanted, positions, converts) for row in islice(source, done, None))
            while values := list(islice(rest, size)):
                yield np.array(values, np.float64)

    def _quickly(
        self, wanted: Sequence[Column], positions: list[int], converts: list[_Convert], size: int
    ) -> Iterator[np.ndarray | None]:
        """Batches from DuckDB, and None where it can go no further."""
        import duckdb
        import pyarrow as pa

        layout = self._layout
        mark = "," if layout.decimal_mark == "," and layout.separator != "," else "."
        plain = re.compile(f"[-+0-9eE {mark}]*" if layout.decimal_mark == "." else "")
        labelled = {at for at, column in zip(positions, wanted) if column.labels}
        numeric = {
            at
            for at in set(positions) - labelled
            if all(plain.fullmatch(cell) for row in layout.sample for cell in row.cells[at : at + 1])
        }
        types = ", ".join(
            f"c{at}: '{'DOUBLE' if at in numeric else 'VARCHAR'}'" for at in range(layout.width)
        )
        query = f"""
            SELECT {", ".join(f"c{at}" for at in positions)} FROM read_csv(
                '{self._path.replace("'", "''")}', columns = {{{types}}}, skip = {layout.sample[0].line - 1},
                delim = '{layout.separator}', decimal_separator = '{mark}', quote = '"', escape = '"',
                header = false, auto_detect = false, strict_mode = true, compression = 'none',
                hive_partitioning = false, buffer_size = 4194304)"""
        config: dict[str, Any] = {
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "temp_directory": "",
            "enable_external_file_cache": False,
            # Each thread reads ahead, and a few keep up with whatever takes the batches.
            "threads": min(4, os.cpu_count() or 1),
        }
        try:
            with duckdb.connect(config=config) as connection:
                connection.execute("SET enable_progress_bar = false")
                result: Any = connection.sql(query)
                # The second name is that of older DuckDB releases.
                stream = getattr(result, "to_arrow_reader", None) or result.fetch_arrow_reader
                for batch in stream(size):
                    values = _numbers(batch.columns, converts, batch.num_rows)
                    yield values if np.isfinite(values).all() else None
        except (duckdb.Error, pa.ArrowException, OSError, UnicodeError):
            yield None

    def texts(self) -> Generator[Sequence[str]]:
        with closing(self._rows()) as source:
            yield from (row.cells for row in source)

    def _rows(self) -> Generator[Row]:
        header = self._layout.header
        with closing(rows(self._path, self.name, self._layout.separator)) as source:
            yield from (row for row in source if not header or row.line > header.line)

    def _values(
        self, row: Row, wanted: Sequence[Column], positions: list[int], converts: list[_Convert]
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

    def _at(self, row: Row, column: int | None, name: str) -> str:
        return f"{self.name}, line {row.line_of(column or 0)}{_column(column, name)}"

    def _place(self, row: int, column: int | None, name: str) -> str:
        with closing(self._rows()) as source:
            found = next(islice(source, row, None), None)
        return self._at(found, column, name) if found else f"{self.name}, row {row + 1}"


class _Parquet(DataFile):
    """Read with pyarrow, because DuckDB renames columns whose names differ only in case."""

    def __init__(self, path: str, name: str, names: Sequence[str], stack: ExitStack) -> None:
        import pyarrow.parquet as pq

        super().__init__(name, names, stack)
        with self._refusing():
            self._file = stack.enter_context(pq.ParquetFile(stack.enter_context(open(path, "rb"))))  # noqa: SIM115
            self.columns = self._file.schema_arrow.names
        self._expected_rows = self._file.metadata.num_rows

    @contextmanager
    def _refusing(self) -> Iterator[None]:
        import pyarrow as pa

        try:
            yield
        except (pa.ArrowException, OSError, UnicodeError) as fault:
            raise error(f"cannot read `{self.name}` as Parquet: {str(fault).strip()}") from None

    def texts(self) -> Generator[Sequence[str]]:
        with self._refusing():
            for batch in self._file.iter_batches(max(1, BATCH_CELLS // max(1, len(self.columns)))):
                columns = [array.to_pylist() for array in batch.columns]
                yield from (["" if cell is None else str(cell) for cell in row] for row in zip(*columns))

    def _read(self, wanted: Sequence[Column], positions: list[int], size: int) -> Generator[np.ndarray]:
        import pyarrow as pa

        def readable(array: Any, column: Column) -> Any:
            tests = (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean)
            numeric = not column.labels and any(test(array.type) for test in tests)
            return array.cast(pa.float64() if numeric else pa.string(), safe=not numeric)

        converts = [_converter(column, ".") for column in wanted]
        names = [self.columns[at] for at in positions]
        done = 0
        with self._refusing():
            for batch in self._file.iter_batches(size, columns=list(dict.fromkeys(names))):
                arrays = [readable(batch.column(name), column) for name, column in zip(names, wanted)]
                values = _numbers(arrays, converts, batch.num_rows)
                for row, at in np.argwhere(~np.isfinite(values))[:1].tolist():
                    cell = arrays[at][row].cast(pa.string()).as_py() or ""
                    try:
                        converts[at](cell)
                    except ValueError as fault:
                        place = self._place(done + row, positions[at], wanted[at].name)
                        raise _bad_cell(place, cell, fault) from None
                done += len(values)
                yield values

    def _place(self, row: int, column: int | None, name: str) -> str:
        return f"{self.name}, row {row + 1}{_column(column, name)}"


def _has_double_sign(path: str) -> bool:
    """DuckDB would read the cell `+-1` as -1."""
    with open(path, "rb") as file:
        last = b""
        while piece := file.read(1 << 20):
            if last + piece[:1] == b"+-" or (b"+" in piece and b"+-" in piece):
                return True
            last = piece[-1:]
    return False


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


def _numbers(arrays: Sequence[Any], converts: list[_Convert], count: int) -> np.ndarray:
    """Arrow columns of doubles or text as one matrix, with NaN for each bad cell."""

    def attempt(convert: _Convert, cell: str | None) -> float:
        try:
            return convert(cell or "")
        except ValueError:
            return math.nan

    columns = np.empty((len(arrays), count))
    for column, array, convert in zip(columns, arrays, converts):
        if array.type == "double":
            column[:] = array.to_numpy(zero_copy_only=False)
        else:
            coded = array.dictionary_encode(null_encoding="encode")
            distinct = np.array([attempt(convert, cell) for cell in coded.dictionary.to_pylist()])
            column[:] = distinct[coded.indices.to_numpy()]
    return np.ascontiguousarray(columns.T)


def _bad_cell(place: str, cell: str, fault: ValueError) -> Error:
    if not cell.strip():
        return error(f"{place}: the cell is empty", hint="fill it in, or remove the row")
    return error(f"{place}: `{brief(cell)}` {fault.args[0]}", hint=fault.args[1])


def _column(column: int | None, name: str) -> str:
    return "" if column is None else f", column {column + 1}" + (f" (`{brief(name)}`)" if name else "")
