"""`nndsl export`."""

from typing import Annotated

import typer

from nndsl.api import EXPORTS, exported
from nndsl.cli import options as o
from nndsl.cli import shell

Target = Annotated[
    str,
    typer.Option("--output", "-o", metavar="FILE", help="The file to write, ending in .onnx, .blif or .tex."),
]


def export(
    file: o.File, output: Target, dtype: o.Dtype = o.DtypeName.float64, force: o.Force = False
) -> None:
    """Write a network as ONNX, BLIF or LaTeX.

    ONNX takes any network with no random neuron; GPUs and browsers want --dtype float32. BLIF takes a
    threshold network on bits. Both take delays. LaTeX gives the equations of any network, trained or not.

    \b
    Examples:
      nndsl export examples/xnor.nn -o xnor.onnx
      nndsl export examples/xnor.nn -o xnor.tex
    """
    shell.check_ending(output, "an exported network", *EXPORTS)
    with shell.results(output, force, file) as out:
        out.write(exported(shell.network(file), output, dtype.value))
