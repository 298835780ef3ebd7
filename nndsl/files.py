"""Reading text, and writing a file whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nndsl import limits
from nndsl.diagnostics import error

DATA_ENDINGS = (".csv", ".tsv", ".parquet")
STDIN = "<stdin>"


def ending(path: str | os.PathLike[str]) -> str:
    return os.path.splitext(path)[1].lower()


def sources_in(folder: str, wanted: Callable[[str], bool] = lambda _: True) -> list[str]:
    """The `.nn` files below a folder, but for hidden ones and those in a folder that is not `wanted`."""

    def refuse(fault: OSError) -> None:
        raise error(f"cannot read `{fault.filename}`: {fault.strerror}")

    found = []
    for parent, inner, names in os.walk(folder, onerror=refuse):
        inner[:] = [name for name in sorted(inner) if name[0] != "." and wanted(os.path.join(parent, name))]
        found += [os.path.join(parent, name) for name in names if name[0] != "." and ending(name) == ".nn"]
    return sorted(found)


def read_stdin() -> str:
    if sys.stdin is None:
        raise error("cannot read standard input: it is closed")
    return decode(sys.stdin.buffer.read(limits.FILE_BYTES + 1), STDIN)


def decode(data: bytes, name: str) -> str:
    limits.check(len(data), limits.FILE_BYTES, f"bytes in `{name}`")
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as fault:
        line = data.count(b"\n", 0, fault.start) + 1
        raise error(f"`{name}` is not UTF-8 text (line {line})", hint="save it as UTF-8") from None


def read_text(path: str | os.PathLike[str]) -> str:
    try:
        with open(path, "rb") as file:
            return decode(file.read(limits.FILE_BYTES + 1), os.fspath(path))
    except (OSError, ValueError) as fault:
        raise error(f"cannot read `{path}`: {getattr(fault, 'strerror', fault)}") from None


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only when the block ends well."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".{target.name[:100]}.{secrets.token_hex(4)}.part"
    try:
        if os.path.exists(path) and not os.path.isfile(path):
            # A pipe or a device must stay what it is.
            with open(path, "wb") as file:
                yield file
            return
        try:
            with open(draft, "xb") as file:
                if target.exists():
                    shutil.copymode(target, draft)
                yield file
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except BrokenPipeError:
        raise
    except OSError as fault:
        raise error(f"cannot write `{path}`: {fault.strerror}") from None
