"""Reading text, and writing a file whole or not at all."""

from __future__ import annotations

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nndsl import limits
from nndsl.diagnostics import error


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
