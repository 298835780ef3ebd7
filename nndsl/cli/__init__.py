"""The `nndsl` command: arguments in, text out."""

from __future__ import annotations

import gc
import os
import pkgutil
import signal
import sys
from collections.abc import Callable
from functools import wraps
from importlib import import_module
from typing import Annotated, Any

from nndsl import gc_pause

with gc_pause.paused():
    import typer
    from typer.core import TyperCommand

    from nndsl.cli import commands, windows
    from nndsl.cli.shell import drop, tell
    from nndsl.diagnostics import Error, error

    gc_pause.promote()

# In the order of a newcomer's needs. Any other module of `commands` follows these.
FIRST = "table run simulate check train compile draw plot play synth minimize import export fmt lsp"
VERDICTS = ("check", "fmt")


class _Command(TyperCommand):
    """Help in the user's terms: typer's own would show Python types and the range of each number."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        arguments = [param for param in self.params if param.param_type_name == "argument"]
        pieces = []
        for argument in arguments:
            more = "..." if argument.nargs < 0 else ""
            pieces.append(f"{argument.metavar}" if argument.required else f"[{argument.metavar}]{more}")
        return [*pieces, "[OPTIONS]"]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        for kind in ("argument", "option"):
            lines = []
            for param in self.get_params(ctx):
                if param.param_type_name == kind:
                    flags = ", ".join(sorted(param.opts, key=len)) if kind == "option" else ""
                    lines.append((f"{flags} {param.metavar or ''}".strip(), getattr(param, "help", "")))
            if lines:
                with formatter.section(f"{kind.title()}s"):
                    formatter.write_dl(lines)


def _version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"nndsl {version('nndsl')}", flush=True)
        raise typer.Exit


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
        # What has been imported stays to the end, so the collector need not scan it.
        if not gc.isenabled():
            gc.freeze()
            gc.enable()
        try:
            command(**options)
        except BrokenPipeError:
            # The reader has all it wants, but a verdict that was never reached must not pass for a good one.
            drop(sys.stdout)
            raise typer.Exit(141 if command.__name__ in VERDICTS else 0) from None
        except KeyboardInterrupt:
            raise typer.Exit(130) from None
        except (Error, MemoryError) as fault:
            tell(fault if isinstance(fault, Error) else error("out of memory"))
            raise typer.Exit(1) from None
        except OSError as fault:
            tell(error(fault.strerror or str(fault)))
            drop(sys.stdout)
            raise typer.Exit(1) from None

    return guarded


def make_app(only: str = "") -> typer.Typer:
    """If `only` is a command, the others are not loaded, since start-up is most of a small job."""
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    app.callback()(about)
    modules = {found.name.rstrip("_"): found.name for found in pkgutil.iter_modules(commands.__path__)}
    for name in [only] if only in modules else dict.fromkeys([*FIRST.split(), *modules]):
        function = getattr(import_module(f"{commands.__name__}.{modules[name]}"), modules[name])
        app.command(name, cls=_Command)(_guarded(function))
    return app


def main() -> None:
    # Leaving by an exception removes a half-written file and restores the terminal.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    arguments = list(windows.expanded(sys.argv[1:])) if os.name == "nt" else sys.argv[1:]
    try:
        # The command turns the collector on again, once its modules are loaded and its options are read.
        with gc_pause.paused(), windows.broken_pipes():
            make_app(*arguments[:1])(arguments, prog_name="nndsl")
    except BrokenPipeError:  # While typer was writing its help.
        drop(sys.stdout)
        sys.exit(1)
    finally:
        gc.freeze()
