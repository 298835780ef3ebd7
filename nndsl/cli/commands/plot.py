"""`nndsl plot`."""

import io
import re
import sys
from contextlib import redirect_stderr
from enum import StrEnum
from typing import Annotated

from typer import BadParameter, Option

from nndsl.cli import method_options as method
from nndsl.cli import options as o
from nndsl.cli import picture_options, shell
from nndsl.cli.input_options import check_usage
from nndsl.syntax import characters


class PlotFormat(StrEnum):
    svg = "svg"
    png = "png"
    pdf = "pdf"


Across = Annotated[
    str | None,
    Option(
        "--x",
        "-x",
        metavar="NAME",
        help="The input, neuron or parameter that runs across. Alone, it gives a curve.",
    ),
]
Up = Annotated[str | None, Option("--y", "-y", metavar="NAME", help="The one that runs up.")]
Ranges = Annotated[list[str] | None, Option("--range", metavar="NAME=LOW,HIGH", help="The ends of an axis.")]
Show = Annotated[
    list[str] | None,
    Option(
        metavar="NAME",
        help="Plot this neuron, layer or array of weights, and not the outputs. May be repeated.",
    ),
]
ImageShape = Annotated[
    str | None,
    Option(
        "--shape",
        metavar="ROWS,COLUMNS",
        help="Draw a vector, or each row of a matrix, as an image of this size.",
    ),
]
Data = Annotated[
    str | None,
    Option(metavar="FILE", help="Points to mark, or ticks to run, from a CSV or Parquet file, or -."),
]
Ticks = Annotated[int | None, Option(min=1, metavar="N", help="With delays, run for this many ticks.")]
Format = Annotated[PlotFormat | None, o.choice("svg, png or pdf. By default as -o ends, or else svg.")]


def plot(
    file: o.File,
    values: o.Values = None,
    x: Across = None,
    y: Up = None,
    ranges: Ranges = None,
    show: Show = None,
    shape: ImageShape = None,
    data: Data = None,
    header: o.Header = None,
    ticks: Ticks = None,
    rule: method.Rule = None,
    optimizer: method.Optimizer = None,
    loss: method.Loss = None,
    rate: method.Rate = None,
    momentum: method.Momentum = None,
    epochs: method.Epochs = None,
    batch: method.Batch = None,
    target: method.Target = None,
    sequence: method.Sequence = None,
    format: Format = None,
    output: o.Output = None,
    force: o.Force = False,
    seed: o.Seed = None,
) -> None:
    """Plot what a network computes.

    One input gives a curve, two give decision regions, more give a slice, and delays give a timing diagram.
    An input with a value is held there. Weights, and arrays with two or more axes, are drawn as images.
    Neurons as axes give the hidden space, and parameters the error surface with the path of training.
    The options from --rule to --sequence choose that path, as they do for train.

    \b
    Examples:
      nndsl plot examples/xnor.nn -o regions.png
      nndsl plot examples/logic/veto.nn --x a --y inhibitor b=1 c=0 -o slice.svg
      nndsl plot examples/xnor.nn --x a1 --y a2 -o hidden.png
      nndsl plot examples/training/perceptron_and.nn --x w1 --y w2 --rate 0.1 -o surface.png
      nndsl plot examples/sequences/latch.nn set=1,0,0,0 reset=0,0,1,0 -o timing.pdf
      nndsl plot examples/memory/hopfield_letters.nn --show letter,W -o letters.png
    """
    from nndsl.data.shown_arrays import NAMES
    from nndsl.plot_choice import over_parameters

    check_usage(file, None, data)
    kind = picture_options.format_of(format, output, PlotFormat)
    ends = dict(map(_range, ranges or ()))
    size = None if shape is None else _shape(shape)
    with shell.results(output, force, file, data) as out:
        # Weights that start at 0 bring warnings, such as "is always 1", that a surface answers.
        with redirect_stderr(io.StringIO()) as warnings:
            net = shell.network(file)
        x, y = (name and _name(name) for name in (x, y))
        if over_parameters(net.ir, [x, y]):
            held = dict(map(_held, values or ()))
        else:
            sys.stderr.write(warnings.getvalue())
            held = picture_options.typed(net.ir, values or [], every=bool(values and net.ir.delays))
        picture = net.plot(
            x=x,
            y=y,
            values=held,
            ranges=ends,
            show=[
                characters.name(name.strip())
                for names in show or ()
                for name in NAMES.findall(names) or [names]
            ],
            shape=size,
            data=data,
            header=header,
            ticks=ticks,
            seed=seed,
            rule=rule and rule.value,
            optimizer=optimizer and optimizer.value,
            loss=loss and loss.value,
            rate=rate,
            momentum=momentum,
            epochs=epochs,
            batch=batch,
            target=target,
            sequence=sequence,
        )
        out.write(picture.render(kind))


def _name(written: str) -> str:
    """`W[0, 1]` is `W[0,1]`."""
    return re.sub(r", +(?=[0-9]+[],])", ",", characters.name(written.strip()))


def _held(written: str) -> tuple[str, float]:
    name, _, value = written.partition("=")
    try:
        return _name(name), float(value.replace("−", "-"))
    except ValueError:
        raise BadParameter("write a parameter and a number, as b=0.5", param_hint="NAME=VALUE") from None


def _range(written: str) -> tuple[str, list[float]]:
    name, _, ends = written.partition("=")
    try:
        low, high = map(float, ends.strip("[]").replace("−", "-").split(","))
    except ValueError:
        raise BadParameter("write a name and two numbers, as x1=-2,2", param_hint="--range") from None
    return _name(name), [low, high]


def _shape(written: str) -> tuple[int, int]:
    if not (sizes := re.fullmatch(r"\s*0*([1-9][0-9]{0,8})\s*[,x×]\s*0*([1-9][0-9]{0,8})\s*", written)):
        raise BadParameter("write the rows and the columns, as 8,8", param_hint="--shape")
    return int(sizes[1]), int(sizes[2])
