"""The one way to open a data file, whether it is delimited text or Parquet."""

from __future__ import annotations

import os
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from nndsl.data.data_file import Column, DataFile
from nndsl.data.parquet_file import ParquetFile
from nndsl.data.text_file import TextFile
from nndsl.diagnostics import error

__all__ = ["Column", "DataFile", "open_data"]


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
