"""The streams and files of a command: results to standard output, all else to standard error."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, TypeVar

from nndsl import api, files, limits
from nndsl.backends.python.module import MARK
from nndsl.diagnostics import error

ENDINGS = {".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex"}
COLOURS = {"error": "1;31", "warning": "1;33", "hint": "1;36"}
MOST_WARNINGS = 10
PATIENCE_SECONDS = 0.5
T = TypeVar("T")


def tell(message: object) -> None:
    text = str(message)
    if sys.stderr.isatty() and not os.environ.get("NO_COLOR"):
        text = re.sub(
            r"(?m)^(error|warning|hint):", lambda word: f"\x1b[{COLOURS[word[1]]}m{word[0]}\x1b[0m", text
        )
    print(text, file=sys.stderr)


def network(file: str) -> api.Network:
    if file == "-":
        net = api.parse(files.decode(sys.stdin.buffer.read(limits.FILE_BYTES + 1), "<stdin>"), "<stdin>")
    else:
        net = api.load(file)
    for warning in net.warnings[:MOST_WARNINGS]:
        tell(f"{warning}\n")
    if len(net.warnings) > MOST_WARNINGS:
        tell(f"... and {len(net.warnings) - MOST_WARNINGS} more warnings\n")
    return net


def format_of(format: str | None, output: str | None) -> str:
    return str(format or ENDINGS.get(os.path.splitext(output or "")[1].lower(), "table"))


@contextmanager
def results(output: str | None, force: bool, *inputs: str | None) -> Iterator[BinaryIO]:
    if output in (None, "-"):
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    assert output is not None
    if os.path.isfile(output) and os.path.getsize(output) and not force:
        hint = "choose another name, or add --force to replace it"
        if any(name and os.path.isfile(name) and os.path.samefile(name, output) for name in inputs):
            raise error(f"`{output}` is an input of this command", hint=hint)
        if output.lower().endswith((".nn", ".py")) and not _generated(output):
            raise error(f"`{output}` exists, and nndsl did not write it", hint=hint)
    with files.writing(output) as file:
        yield file


def _generated(path: str) -> bool:
    with open(path, "rb") as file:
        return f"\n{MARK}".encode() in file.read(100_000)


def with_progress(
    batches: Iterable[T], fraction: Callable[[], float | None], output: str | None
) -> Iterator[T]:
    """Shows a bar on a terminal once the job proves slow, unless the results are filling that terminal."""
    wanted = sys.stderr.isatty() and not (output in (None, "-") and sys.stdout.isatty())
    started, bar = time.monotonic(), None
    with ExitStack() as stack:
        for batch in batches:
            yield batch
            if wanted and bar is None and time.monotonic() - started > PATIENCE_SECONDS:
                from rich.console import Console
                from rich.progress import Progress

                bar = stack.enter_context(
                    Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
                )
                task = bar.add_task("Running", total=1)
            if bar:
                bar.update(task, completed=fraction() or 0)
