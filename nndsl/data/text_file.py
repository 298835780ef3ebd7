"""Reads CSV and other delimited text.

DuckDB reads a large file for as long as it is clean. From the first piece with anything odd in it, a
row-by-row reader takes over, which either reads it or says what is wrong and where.
"""

from __future__ import annotations

import os
import re
import tempfile
from codecs import BOM_UTF8
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from functools import cache
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from nndsl.data import sql
from nndsl.data.data_file import (
    Column,
    Converter,
    DataFile,
    bad_cell,
    cell_converter,
    column_text,
    in_batches,
)
from nndsl.data.delimited_text import USUAL_GAPS, TextRow, all_plain, rows
from nndsl.data.sql import Field, fetch, read_ahead
from nndsl.data.text_layout import ends_in_totals, find_layout
from nndsl.diagnostics import counted, error

# Below this size a file is read sooner than DuckDB is imported.
SMALL_BYTES = 200_000
TEXT_CELLS = 500_000
"""The most cells that are held as text at once."""
# DuckDB holds 2,048 rows at once however wide they are.
WIDEST_FAST = 5_000
PIECE_BYTES, PIECE_BYTES_PER_COLUMN, MOST_PIECE_BYTES = 8 << 20, 16 << 10, 32 << 20
"""Each piece of a text file costs a query, which takes longer to plan the more columns it has."""


class TextFile(DataFile):
    is_text = True

    def __init__(
        self,
        path: str,
        name: str,
        names: Sequence[str],
        stack: ExitStack,
        start: bytes,
        header: bool | None,
        separator: str | None = None,
    ) -> None:
        super().__init__(name, names, stack)
        self._path = path
        self._bytes = os.path.getsize(path)
        self._layout = layout = find_layout(path, name, names, header, separator)
        self._bare_width = 0
        self._expected_rows = self._bytes * len(start.splitlines()) / len(start)
        self.has_header, self.has_totals = layout.header is not None, ends_in_totals(path)
        if layout.header:
            self.columns = [cell.strip() for cell in layout.header.cells[: layout.width]]
        else:
            self.columns = [f"x{at + 1}" for at in range(layout.width)]

    def _read(self, wanted: Sequence[Column], positions: list[int], size: int) -> Generator[np.ndarray]:
        layout = self._layout
        converts = [cell_converter(column, layout.decimal_mark) for column in wanted]
        done = 0
        # A row of bare separators is padding, unless every column has a default to make a row of it.
        all_optional = sum(column.default is not None for column in wanted) == layout.width
        self._bare_width = layout.width if all_optional and layout.separator != " " else 0
        # To DuckDB a run of spaces is empty cells, which in a column that is not read would go unseen.
        safe = layout.separator != " " or len(set(positions)) == layout.width
        if self._bare_width == 1 and layout.header and layout.sample:
            safe = layout.sample[0].line == layout.header.line + 1  # DuckDB would start below a blank line.
        if safe and wanted and self._worth_duckdb():
            for piece in read_ahead(self._read_with_duckdb(wanted, positions, converts)):
                if piece is None:
                    break
                done += len(piece)
                yield from in_batches(piece, size)
            else:
                return
        with closing(self._rows()) as source:
            rest = islice(source, done, None)
            while batch := list(islice(rest, min(size, 1 + TEXT_CELLS // layout.width))):
                values = self._by_column(batch, wanted, positions, converts)
                if values is None:
                    values = np.array(
                        [self._values(row, wanted, positions, converts) for row in batch], float
                    )
                yield values

    def _worth_duckdb(self) -> bool:
        large = self._bytes > SMALL_BYTES and self._layout.width <= WIDEST_FAST and self._layout.sample
        return bool(large and find_spec("duckdb"))  # A browser has no DuckDB.

    def _by_column(
        self, batch: list[TextRow], wanted: Sequence[Column], positions: list[int], converts: list[Converter]
    ) -> np.ndarray | None:
        """The values of these rows, or None if one is odd. It is much faster than going row by row."""
        if any(len(row.cells) != self._layout.width for row in batch):
            return None
        columns, values = list(zip(*(row.cells for row in batch))), np.empty((len(batch), len(wanted)))
        try:
            for own, column, at, convert in zip(values.T, wanted, positions, converts):
                numbers = self._layout.decimal_mark == "." and not (column.labels or column.key)
                own[:] = list(
                    map(float if numbers and all_plain(columns[at]) else cache(convert), columns[at])
                )
        except ValueError:
            return None
        return None if np.isinf(values).any() else values

    def _read_with_duckdb(
        self, wanted: Sequence[Column], positions: list[int], converts: list[Converter]
    ) -> Generator[np.ndarray | None]:
        """The values of each piece of the file. None means that the slow reader must go on."""
        import duckdb

        layout = self._layout
        # DuckDB does not always round a number with a decimal comma to the nearest float, so the marks swap.
        swap = layout.decimal_mark == "," and layout.separator != ","
        plain = re.compile("[-+0-9eE ,]*" if swap else "[-+0-9eE .]*" if layout.decimal_mark == "." else "")
        labels = {label.casefold() for column in wanted for label in column.labels}
        optional = any(column.gaps for column in wanted)
        gaps = [cell for cell in USUAL_GAPS if not cell or (optional and cell.casefold() not in labels)]
        labelled = {at for at, column in zip(positions, wanted) if column.labels or column.key}
        numeric = {
            at
            for at in set(positions) - labelled
            if all(
                cell in gaps or plain.fullmatch(cell)
                for row in layout.sample
                for cell in row.cells[at : at + 1]
            )
        }
        fields = [
            Field(
                f"c{at}", None if at in numeric else _swapping(convert) if swap else convert, {}, column.gaps
            )
            for at, convert, column in zip(positions, converts, wanted)
        ]
        try:
            with closing(self._tables(numeric, gaps, swap)) as tables:
                for database, source, piece in tables:
                    if b"+" in piece and b"+-" in piece:  # DuckDB would read `+-1` as -1.
                        yield None
                        return
                    values = fetch(database, source, fields)
                    odd = np.isinf(values).any() or (optional and self._gaps_in_doubt(values, piece))
                    yield None if odd else values
        except (duckdb.Error, OSError, UnicodeError):
            yield None

    def _tables(
        self, numeric: set[int], gaps: Sequence[str], swap: bool
    ) -> Generator[tuple[Any, str, bytes]]:
        """For each piece of the file, a database, the SQL that reads the piece there, and its bytes.

        DuckDB cannot stream a result to numpy, so it is given one piece at a time, as a temporary file.
        """
        layout = self._layout
        types = [f"c{at}: '{'DOUBLE' if at in numeric else 'VARCHAR'}'" for at in range(layout.width)]
        with tempfile.TemporaryDirectory(prefix="nndsl-") as folder, sql.connect() as database:
            copy = Path(folder, "piece")
            source = f"""read_csv(
                {sql.literal(copy.as_posix())}, columns = {{{", ".join(types)}}}, header = true,
                delim = '{layout.separator}', quote = '"', escape = '"', auto_detect = false,
                strict_mode = true, compression = 'none', hive_partitioning = false,
                nullstr = [{", ".join(map(sql.literal, gaps))}], buffer_size = 4194304)"""
            for piece in self._pieces():
                copy.unlink(missing_ok=True)  # Some file systems flush a file that is overwritten.
                with open(copy, "wb") as file:
                    # DuckDB takes the first line break for the file's line end, even inside quotes.
                    file.write(layout.separator.join("c" * layout.width).encode() + _line_end(piece))
                    file.write(piece.translate(bytes.maketrans(b",.", b".,")) if swap else piece)
                yield database, source, piece

    def text_rows(self, positions: Sequence[int]) -> Generator[Sequence[str]]:
        done = 0
        if self._layout.separator != " " and self._worth_duckdb():
            for columns in read_ahead(self._texts_with_duckdb(positions)):
                if columns is None:
                    break
                done += len(columns[0])
                yield from zip(*columns)
            else:
                return
        with closing(super().text_rows(positions)) as source:
            yield from islice(source, done, None)

    def _texts_with_duckdb(self, positions: Sequence[int]) -> Generator[list[list[str]] | None]:
        """These columns of each piece of the file. None means that the slow reader must go on."""
        import duckdb

        wanted = ", ".join(f"coalesce(c{at}, '') AS c{at}" for at in positions)
        try:
            with closing(self._tables(set(), [""], False)) as tables:
                for database, source, piece in tables:
                    arrays = database.sql(f"SELECT {wanted} FROM {source}").fetchnumpy().values()
                    columns = [list(map(str.strip, array.tolist())) for array in arrays]
                    # DuckDB has rules of its own for a space beside a quote, and keeps a line end as it is.
                    odd = b'"' in piece and (b' "' in piece or b'" ' in piece)
                    odd = odd or any("\r" in "".join(column) for column in columns)
                    if all("" in column for column in columns):
                        bare = piece.translate(None, f'"{self._layout.separator}'.encode()).decode()
                        odd = odd or not all(map(str.strip, bare.splitlines()))  # A row to be skipped.
                    yield None if odd else columns
        except (duckdb.Error, OSError, UnicodeError):
            yield None

    def _gaps_in_doubt(self, values: np.ndarray, piece: bytes) -> bool:
        """To DuckDB, a row that should be skipped and a run of spaces are gaps like any other."""
        layout, gaps = self._layout, np.isnan(values)
        if layout.separator == " ":
            return bool(gaps.any())
        if not gaps.all(axis=1).any():
            return False
        if layout.width == 1:
            return not all(map(bytes.strip, piece.splitlines()))
        lines = piece.translate(None, b' "').splitlines()
        return not self._bare_width and layout.separator.encode() * (layout.width - 1) in lines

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
        separator, _, header, width, _ = self._layout
        with closing(rows(self._path, self.name, separator, self._bare_width)) as source:
            next_line = 0
            for row in source:
                if self._bare_width == 1 and 0 < next_line < row.line:
                    raise error(
                        f"{self.name}, line {next_line} is blank, which could mean a missing value",
                        hint="write `NA` there to have the default, or remove the line",
                    )
                if not header or row.line >= header.line:
                    next_line = row.line_of(1) + 1 if width == 1 else 0
                if (not header or row.line > header.line) and (
                    len(row.cells) == width or not row.is_comment(width)
                ):
                    yield row

    def _values(
        self, row: TextRow, wanted: Sequence[Column], positions: list[int], converts: list[Converter]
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
                raise bad_cell(self._at(row, at, column.name), row.cells[at], fault) from None
        return values

    def _at(self, row: TextRow, column: int | None, name: str) -> str:
        return f"{self.name}, line {row.line_of(column or 0)}{column_text(column, name)}"

    def _place(self, row: int, column: int | None, name: str) -> str:
        with closing(self._rows()) as source:
            found = next(islice(source, row, None), None)
        return self._at(found, column, name) if found else f"{self.name}, row {row + 1}"


def _line_end(text: bytes) -> bytes:
    if b"\r" not in text:
        return b"\n"
    return b"\r\n" if b"\r\n" in text else b"\r"


def _swapping(convert: Converter) -> Converter:
    marks = str.maketrans(",.", ".,")
    return lambda cell: convert(cell.translate(marks))
