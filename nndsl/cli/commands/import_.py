"""`nndsl import`."""

from typing import Annotated

import typer

from nndsl.cli import options as o
from nndsl.cli import shell
from nndsl.diagnostics import Diagnostic

Foreign = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="A .onnx, .nnet, .bench, .blif or .pla file, or neat-python's .json."
    ),
]


def import_(file: Foreign, output: o.Output = None, force: o.Force = False) -> None:
    """Write another tool's network as .nn source.

    Inputs and outputs keep their order. What nndsl cannot represent is refused by name.

    \b
    Examples:
      nndsl export examples/xnor.nn -o circuit.blif
      nndsl import circuit.blif -o circuit.nn
    """
    from nndsl.emit.nn_source import notes
    from nndsl.importers import registry

    shell.check_source_ending(output)
    with shell.results(output, force, file) as out:
        text = registry.loadable_text(file)
        out.write(shell.source_bytes(text, output))
    for note in notes(text):
        shell.tell(Diagnostic(note, severity="warning"))
