"""Reads one sheet of a spreadsheet.

The sheet is copied to CSV, line for row, so that titles, headers and cells mean what they do in a text file.
"""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from string import ascii_uppercase

from nndsl.data.delimited_text import TextRow
from nndsl.data.sheet_copy import copy_sheet
from nndsl.data.text_file import TextFile
from nndsl.diagnostics import brief, listing


class WorkbookFile(TextFile):
    def __init__(
        self, path: str, name: str, names: Sequence[str], stack: ExitStack, folder: Path, header: bool | None
    ) -> None:
        copy = folder / "sheet"
        self._sheet, self._others, self._first_column = copy_sheet(path, name, names, copy)
        with open(copy, "rb") as file:
            start = file.read(65_536)
        super().__init__(copy.as_posix(), name, names, stack, start, header, separator=",")

    def notes(self) -> list[str]:
        if not self._others:
            return super().notes()
        sheets = f"read the sheet `{self._sheet}` of {self.name}, and not {listing(self._others, last='or')}"
        return [sheets, *super().notes()]

    def _at(self, row: TextRow, column: int | None, name: str) -> str:
        sheet = f"{self.name}, sheet `{self._sheet}`" if self._others else self.name
        if column is None:
            return f"{sheet}, row {row.line}"
        cell = f"{sheet}, cell {_letters(self._first_column + column)}{row.line}"
        return f"{cell} (`{brief(name)}`)" if name else cell


def _letters(column: int) -> str:
    """`A` for 0, and `AA` for 26."""
    before, last = divmod(column, 26)
    return (_letters(before - 1) if before else "") + ascii_uppercase[last]
