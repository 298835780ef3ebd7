"""`nndsl export`."""

from typing import Annotated

import typer

from nndsl.cli import options as o
from nndsl.cli import shell
from nndsl.runtime.compiled import check_runnable

Target = Annotated[
    str, typer.Option("--output", "-o", metavar="FILE", help="The file to write, ending in .onnx or .blif.")
]


def export(
    file: o.File, output: Target, dtype: o.Dtype = o.DtypeName.float64, force: o.Force = False
) -> None:
    """Write a network as ONNX or BLIF.

    ONNX takes any network with no random neuron; GPUs and browsers want --dtype float32. BLIF takes a
    threshold network on bits. Both take delays.

    \b
    Example:
      nndsl export examples/xnor.nn -o xnor.onnx
    """
    from nndsl.emit.export import EXPORTS, export_bytes

    shell.check_ending(output, "an exported network", *EXPORTS)
    with shell.results(output, force, file) as out:
        graph = shell.network(file).ir
        check_runnable(graph)
        out.write(export_bytes(graph, output, dtype.value))
