"""Copies one sheet of a workbook to CSV, with calamine, in a process of its own whose memory is limited.

calamine makes room for every cell between the first and the last, and ends the process if it cannot. So a
tiny file with one far-off cell would otherwise take gigabytes, or end the caller's process.
"""

from __future__ import annotations

import csv
import os
import pickle
import subprocess
import sys
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, time
from pathlib import Path
from typing import Any, NamedTuple

from nndsl import limits
from nndsl.data.file_formats import workbook_ending
from nndsl.data.sheet_sizes import cells_spanned
from nndsl.diagnostics import Error, error
from nndsl.match_columns import fold

AS_CSV = "save the sheet as CSV"
TITLE_ROWS = 30
"""How far down a sheet the names of its columns are sought, when there are several sheets."""
LEAST_MEMORY, MEMORY_PER_BYTE = 1_400_000_000, 4
"""Room for the most cells that a workbook may span, and for reading the ones that it stores."""

# The package's `__init__` is not run, since it imports the whole compiler.
_START = f"""
import importlib.util, sys
sys.modules["nndsl"] = importlib.util.module_from_spec(importlib.util.find_spec("nndsl"))
from {__name__} import main
main()
"""


class ChosenSheet(NamedTuple):
    title: str
    others: list[str]
    first_column: int


def copy_sheet(path: str, name: str, names: Sequence[str], copy: Path) -> ChosenSheet:
    """Writes the sheet that has the most of `names` to `copy`. `name` is what messages call the workbook."""
    unpacked = os.path.getsize(path)
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            unpacked = sum(part.file_size for part in archive.infolist())
    limits.check(unpacked, limits.WORKBOOK_BYTES, f"bytes in `{name}`, once unpacked", advice=AS_CSV)
    # Without the right ending, calamine tries each format in turn, and does not say why one failed.
    content = Path(path).read_bytes()
    path = copy.with_suffix(workbook_ending(content)).as_posix()
    Path(path).write_bytes(content)
    if sys.platform == "emscripten":  # A browser has no processes.
        return _copy(path, name, names, copy)
    # The process finds its modules where this one does, and -P keeps it out of the current folder.
    done = subprocess.run(
        [sys.executable, "-P", "-c", _START],
        input=pickle.dumps((LEAST_MEMORY + MEMORY_PER_BYTE * unpacked, path, name, list(names), copy)),
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        capture_output=True,
    )
    if done.returncode:
        if b"memory allocation" in done.stderr or b"MemoryError" in done.stderr:
            raise _too_many_cells(name)
        raise error(f"cannot read `{name}` as a workbook: it seems to be damaged", hint=AS_CSV)
    outcome: ChosenSheet | Exception = pickle.loads(done.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def main() -> None:
    memory, *arguments = pickle.load(sys.stdin.buffer)
    with suppress(ImportError, ValueError, OSError):
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_DATA, (memory, memory))
    outcome: ChosenSheet | Exception
    try:
        outcome = _copy(*arguments)
    except MemoryError:
        raise
    except Exception as fault:
        outcome = fault
    pickle.dump(outcome, sys.stdout.buffer)


def _copy(path: str, name: str, names: Sequence[str], copy: Path) -> ChosenSheet:
    if not (sheets := [sheet for sheet in _visible_sheets(path, name) if sheet.start]):
        raise error(f"`{name}` is empty", hint="a data file has a row of column names, then rows of values")
    sheet = max(sheets, key=lambda each: (_named(each, names), each.width > 1 and each.height > 1))
    top, left = sheet.start
    with open(copy, "w", encoding="utf-8", newline="") as text:
        written, empty = text.write("\n" * top), [""] * sheet.width
        writer = csv.writer(text, lineterminator="\n")
        for row in sheet.to_python(preserve_errors=True):
            written += writer.writerow(row if row == empty else map(_text, row))
            # A text that the file stores once may stand in every cell.
            limits.check(written, limits.WORKBOOK_BYTES, f"bytes in `{name}`, once unpacked", advice=AS_CSV)
    return ChosenSheet(sheet.name, [other.name for other in sheets if other is not sheet], left)


def _visible_sheets(path: str, name: str) -> list[Any]:
    import python_calamine as calamine

    loaded: list[Any] = []
    try:
        with calamine.CalamineWorkbook.from_path(path) as book:
            shown = (calamine.SheetTypeEnum.WorkSheet, calamine.SheetVisibleEnum.Visible)
            titles = [each.name for each in book.sheets_metadata if (each.typ, each.visible) == shown]
            if cells_spanned(path, titles, limits.WORKBOOK_CELLS) > limits.WORKBOOK_CELLS:
                raise _too_many_cells(name)
            cells = 0
            for title in titles:
                loaded.append(sheet := book.get_sheet_by_name(title, load_merged_cells=False))
                cells += sheet.width * sheet.height
                if cells > limits.WORKBOOK_CELLS:
                    raise _too_many_cells(name)
    except calamine.PasswordError:
        raise error(f"`{name}` has a password", hint="save a copy without one") from None
    except calamine.CalamineError as fault:
        if "Cell limit exceeded" in str(fault):
            raise _too_many_cells(name) from None
        raise error(f"cannot read `{name}` as a workbook: {fault}", hint=AS_CSV) from None
    return loaded


def _too_many_cells(name: str) -> Error:
    return error(
        f"too many cells in `{name}`, with the empty ones between",
        hint=f"the limit is {limits.WORKBOOK_CELLS:,}; delete any stray cell far from the table, or {AS_CSV}",
    )


def _named(sheet: Any, names: Sequence[str]) -> int:
    """The most of these names that one of its first rows has."""
    keys, rows = set(map(fold, names)), sheet.to_python(nrows=TITLE_ROWS)
    return max(len(keys.intersection(fold(_text(cell)) for cell in row)) for row in rows)


def _text(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    if isinstance(cell, str):
        return " ".join(cell.splitlines())
    if isinstance(cell, date | time):
        return cell.isoformat().removesuffix("T00:00:00")
    return str(getattr(cell, "value", cell))
