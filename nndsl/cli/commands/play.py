"""`nndsl play`."""

import threading
import webbrowser
from typing import Annotated

import typer

from nndsl.cli import shell, windows
from nndsl.diagnostics import error

File = Annotated[
    str | None, typer.Argument(metavar="FILE", help="A .nn file. Without one, an example opens.")
]
Port = Annotated[
    int,
    typer.Option(min=0, max=65535, metavar="N", help="The port to serve on. By default, any that is free."),
]
NoBrowser = Annotated[bool, typer.Option("--no-browser", help="Only print the address.")]
Timeout = Annotated[
    float,
    typer.Option(
        min=0.1, max=3600, metavar="SECONDS", help="Give up on an edit after this. The default is 10."
    ),
]


def play(file: File = None, port: Port = 0, no_browser: NoBrowser = False, timeout: Timeout = 10) -> None:
    """Edit a network in a browser, and watch it respond.

    The page is served to this machine only, and FILE changes only when you press Save. Try
    `nndsl play examples/xnor.nn`, and end it with Ctrl-C.
    """
    try:
        from nndsl.playground.server import Playground
    except ModuleNotFoundError as fault:
        raise error(f"`nndsl play` needs {fault.name}", hint='run `pip install ".[play]"`') from None
    playground = Playground(file, port, timeout)
    with windows.broken_pipes():
        print(playground.url, flush=True)
    shell.tell("The playground is at that address. Ctrl-C ends it.")
    if not no_browser:
        # A browser that runs in the terminal would not return until the page had been served.
        threading.Thread(target=webbrowser.open, args=[playground.url], daemon=True).start()
    playground.serve()
