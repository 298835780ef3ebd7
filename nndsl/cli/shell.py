"""The streams and files of a command: results to standard output, all else to standard error."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import BinaryIO, TextIO

from nndsl import api, files
from nndsl.backends.python.module import SEAL, is_untouched
from nndsl.diagnostics import error, listing

ENDINGS = {".csv": "csv", ".json": "json", ".md": "markdown", ".tex": "latex"}
WRITERS = {
    **dict.fromkeys((".parquet", ".xlsx", ".xls", ".npy", ".npz", ".gz", ".zip", ".bench", ".pla"), ""),
    **dict.fromkeys(ENDINGS, "`nndsl table` or `nndsl run`"),
    **dict.fromkeys((".onnx", ".blif"), "`nndsl export`"),
    **dict.fromkeys((".svg", ".png", ".pdf", ".dot"), "`nndsl draw`"),
    ".py": "`nndsl compile`",
}
"""Endings that promise one kind of content, and the command that writes it, if any does."""
COLOURS = {"error": "1;31", "warning": "1;33", "hint": "1;36"}
MOST_WARNINGS = 10
MOST_HIGHLIGHTED = 200_000
PATIENCE_SECONDS = 0.5


def _in_colour(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def _highlighted(source: str) -> str:
    from nndsl.editor.highlight import for_terminal

    return for_terminal(source)


def tell(message: object) -> None:
    text = str(message)
    if _in_colour(sys.stderr):
        excerpts = r"(?m)^( *\d+ \| )(.*)(?=\n +\| +[-^])"
        text = re.sub(excerpts, lambda line: line[1] + _highlighted(line[2]), text)
        text = re.sub(
            r"(?m)^(error|warning|hint):", lambda word: f"\x1b[{COLOURS[word[1]]}m{word[0]}\x1b[0m", text
        )
    try:
        print(text, file=sys.stderr, flush=True)
    except OSError:
        drop(sys.stderr)  # Nobody is listening, but the job is still to be done.


def drop(stream: TextIO) -> None:
    """Otherwise Python would complain at exit of what it still cannot write."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def network(file: str) -> api.Network:
    net = api.parse(files.read_stdin(), files.STDIN) if file == "-" else api.load(file)
    for warning in net.warnings[:MOST_WARNINGS]:
        tell(f"{warning}\n")
    if len(net.warnings) > MOST_WARNINGS:
        tell(f"... and {len(net.warnings) - MOST_WARNINGS} more warnings\n")
    return net


def check_ending(output: str | None, content: str, *fitting: str) -> None:
    """Refuses a name that would pass the results off as another kind of file."""
    if (ending := files.ending(output or "")) in WRITERS and ending not in fitting:
        other = f"; {WRITERS[ending]} writes `{ending}`" if WRITERS[ending] else ""
        raise error(
            f"{content} cannot be written as `{ending}`",
            hint=f"end the name with {listing(fitting, last='or')}{other}",
        )


def check_source_ending(output: str | None) -> None:
    check_ending(output, "a network's source", ".nn")


def format_of(format: str | None, output: str | None) -> str:
    if not format:
        check_ending(output, "a table", *ENDINGS)
    return str(format or ENDINGS.get(files.ending(output or ""), "table"))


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
        if not _generated(output):
            raise error(f"`{output}` already exists", hint=hint)
    with files.writing(output) as file:
        yield file


def source_bytes(text: str, output: str | None) -> bytes:
    """A program as it is written to `results`. A terminal gets it in colour."""
    coloured = output in (None, "-") and _in_colour(sys.stdout) and len(text) <= MOST_HIGHLIGHTED
    return (_highlighted(text) if coloured else text).encode()


def _generated(path: str) -> bool:
    """Only a module shows that nndsl alone wrote it. A table could as well be someone's measurements."""
    with open(path, "rb") as file:
        file.seek(max(0, os.path.getsize(path) - 2 * len(SEAL)))
        if SEAL.encode() not in file.read():
            return False
        file.seek(0)
        return is_untouched(file.read().decode(errors="replace"))


@contextmanager
def progress(output: str | None) -> Iterator[Callable[[float | None], None]]:
    """Gives a function that takes the fraction done.

    A bar shows on a terminal once the job proves slow, unless the results are filling that terminal.
    """
    wanted = sys.stderr.isatty() and not (output in (None, "-") and sys.stdout.isatty())
    started, bar = time.monotonic(), None

    def report(fraction: float | None) -> None:
        nonlocal bar
        if wanted and bar is None and time.monotonic() - started > PATIENCE_SECONDS:
            from rich.console import Console
            from rich.progress import Progress

            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar.add_task("Running", total=1)
            stack.enter_context(bar)
        if bar:
            bar.update(bar.task_ids[0], completed=fraction or 0)

    with ExitStack() as stack:
        yield report
