"""`nndsl synth`."""

from collections.abc import Callable
from itertools import takewhile
from typing import Annotated

import typer

from nndsl.cli import options as o
from nndsl.cli import shell

Given = Annotated[
    str | None,
    typer.Argument(
        metavar="FORMULA", help="A formula, or a .nn, .csv or .pla file, or - for CSV on standard input."
    ),
]
Bits = Annotated[
    str | None,
    typer.Option(
        "--bits", metavar="BITS", help="A truth table, first input most significant; - is don't care."
    ),
]
Outputs = Annotated[
    str | None, typer.Option(metavar="NAMES", help="Which columns of a CSV table are outputs.")
]
FanIn = Annotated[
    int | None, typer.Option(min=2, metavar="N", help="The most inputs that a neuron may have.")
]
Depth = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="The most levels; 2 is the textbook's two layers.")
]
Gates = Annotated[
    str | None, typer.Option(metavar="NAMES", help="Use only these gates, as and,or,not or nand.")
]
Bipolar = Annotated[bool, typer.Option("--bipolar", help="Use -1 and 1, not 0 and 1.")]


def timeout_option(default: int) -> object:
    words = f"Stop after this, with the best so far. The default is {default}."
    return typer.Option(min=0, metavar="SECONDS", help=words)


def synth(
    formula: Given = None,
    bits: Bits = None,
    outputs: Outputs = None,
    header: o.Header = None,
    max_fan_in: FanIn = None,
    depth: Depth = None,
    gates: Gates = None,
    bipolar: Bipolar = False,
    timeout: Annotated[float, timeout_option(60)] = 60,
    output: o.Output = None,
    force: o.Force = False,
) -> None:
    """Build the smallest network for a formula or truth table.

    \b
    Examples:
      nndsl synth "A'.B' + AB"
      nndsl synth --bits 0110 --gates nand
      nndsl synth examples/xnor.csv --depth 2
    """
    from nndsl.synth import synthesize

    if (formula is None) == (bits is None):
        raise typer.BadParameter("give a formula, a file or --bits, and only one of them")
    write_network(
        lambda: (
            synthesize(
                formula,
                bits=bits,
                outputs=outputs,
                header=header,
                max_fan_in=max_fan_in,
                depth=depth,
                gates=gates,
                bipolar=bipolar,
                timeout=timeout,
            ).source.text
        ),
        output,
        force,
        formula,
    )


def write_network(search: Callable[[], str], output: str | None, force: bool, given: str | None) -> None:
    """Runs the search and writes its network, after checking `-o`.

    If the network goes to a file, its opening comment is also printed on standard error.
    """
    shell.check_source_ending(output)
    with shell.results(output, force, given) as out:
        text = search()
        out.write(shell.source_bytes(text, output))
    if output not in (None, "-"):
        shell.tell("\n".join(line[2:] for line in takewhile(lambda line: line[:1] == "#", text.splitlines())))
