"""The `nndsl` command: arguments in, text out."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer

from nndsl.cli import compile, run, table
from nndsl.cli.shell import tell
from nndsl.diagnostics import Error, error

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nndsl {version('nndsl')}")
        raise typer.Exit


@app.callback()
def about(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """A compiler for small neural networks, written neuron by neuron.

    \b
    Example:
      echo "neuron y = step(-1.5 + x1 + x2)" | nndsl table -
    """


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**options: Any) -> None:
        try:
            command(**options)
        except BrokenPipeError:
            # The reader has all it wants. Python would complain at exit of what is still unwritten.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except KeyboardInterrupt:
            raise typer.Exit(130) from None
        except (Error, OSError, MemoryError) as fault:
            tell(
                fault
                if isinstance(fault, Error)
                else error(getattr(fault, "strerror", "") or "out of memory")
            )
            raise typer.Exit(1) from None

    return guarded


for _command in (run.run, table.table, run.simulate, compile.compile):
    app.command()(_guarded(_command))


def main() -> None:
    app(prog_name="nndsl")
