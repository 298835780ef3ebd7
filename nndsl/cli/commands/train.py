"""`nndsl train`."""

import io
import math
import os
from contextlib import ExitStack, redirect_stderr
from enum import StrEnum
from typing import Annotated

import typer
from typer import Argument, BadParameter, Option

from nndsl import files
from nndsl.cli import method_options as method
from nndsl.cli import options as o
from nndsl.cli import picture_options, shell
from nndsl.cli.step_options import note_if_cut_short, printing_steps, table_format
from nndsl.emit.moved_uses import moved_uses
from nndsl.importers.used_files import read_used


class TaskName(StrEnum):
    classification = "classification"
    regression = "regression"


class Activation(StrEnum):
    relu = "relu"
    tanh = "tanh"
    sigmoid = "sigmoid"


def train(
    file: Annotated[
        str | None, Argument(metavar="FILE", help="A .nn file with ? or param. Without one, one is written.")
    ] = None,
    data: Annotated[
        str | None, Option(metavar="FILE", help="Learn from a data file, not from the table.")
    ] = None,
    test: Annotated[str | None, Option(metavar="FILE", help="Also score the result on these rows.")] = None,
    header: o.Header = None,
    target: method.Target = None,
    balance: Annotated[
        bool, Option("--balance", help="Give each class the same weight, however rare.")
    ] = False,
    hidden: Annotated[
        str | None,
        Option(metavar="SIZES", help="With no FILE: hidden layers, as 8 or 16,8 or 0. By default, chosen."),
    ] = None,
    activation: Annotated[Activation | None, o.choice("With no FILE: relu, tanh or sigmoid.")] = None,
    task: Annotated[TaskName | None, o.choice("With no FILE: classification or regression.")] = None,
    ignore: Annotated[
        list[str] | None, Option(metavar="COLUMNS", help="With no FILE: columns to leave out, as a,b.")
    ] = None,
    rule: method.Rule = None,
    optimizer: method.Optimizer = None,
    loss: method.Loss = None,
    rate: method.Rate = None,
    momentum: method.Momentum = None,
    epochs: method.Epochs = None,
    batch: method.Batch = None,
    sequence: method.Sequence = None,
    window: Annotated[
        int | None, Option(min=1, metavar="N", help="With delays: cut gradients off after N ticks.")
    ] = None,
    seed: Annotated[
        int, Option(min=0, metavar="N", help="The same seed gives the same file. The default is 0.")
    ] = 0,
    trace: Annotated[bool, Option("--trace", help="Show each step's sums, errors and new weights.")] = False,
    format: Annotated[
        o.FormatName | None,
        o.choice("Print the trace as a table: table, csv, json, markdown or latex. The file then needs -o."),
    ] = None,
    digits: Annotated[
        int | None, Option(min=0, max=15, metavar="N", help="Round the trace to N decimal places.")
    ] = None,
    blank: Annotated[
        bool, Option("--blank", help="Print the trace as a table with the working left empty.")
    ] = False,
    plot: Annotated[
        str | None,
        Option(metavar="FILE", help="Draw the learning curve as .svg, .png or .pdf, or the steps as .gif."),
    ] = None,
    output: o.Output = None,
    in_place: Annotated[bool, Option("--in-place", help="Rewrite FILE itself.")] = False,
    force: o.Force = False,
) -> None:
    """Learn the weights, and write them into the source.

    Each ? and param is learnt from the file's own table, or from --data. A file with learn rules is trained
    by those alone. The report goes to standard error.
    Ctrl-C keeps the best weights so far.

    \b
    Examples:
      nndsl train examples/training/perceptron_or.nn --rate 0.5 --trace
      nndsl train examples/training/dead_zone.nn --epochs 2 --trace --format latex --blank
      nndsl train --data examples/training/xor.csv --hidden 4
    """
    from nndsl import train as training
    from nndsl.train.training_options import NOT_FOR_RULES

    if rate is not None and not 0 < rate < math.inf:
        raise BadParameter("give a number above 0, such as 0.1", param_hint="--rate")
    if momentum is not None and not 0 <= momentum < 1:
        raise BadParameter("give a number from 0 to below 1, such as 0.9", param_hint="--momentum")
    if in_place and (output or not file or not file.lower().endswith(".nn")):
        raise BadParameter("it rewrites a .nn FILE, so give one, and no -o", param_hint="--in-place")
    if not (file or data):
        raise BadParameter("give a .nn FILE to train, or --data FILE to have one written")
    if file and (hidden or activation or task or ignore):
        raise BadParameter("--hidden, --activation, --task and --ignore are for when there is no FILE")
    if sequence and not (file and data):
        raise BadParameter("it is for a FILE with delays and --data", param_hint="--sequence")
    if window and not file:
        raise BadParameter("it is for a FILE with delays", param_hint="--window")
    if file and files.ending(file) in files.DATA_ENDINGS:
        raise BadParameter(f"FILE is a network; for a data file, write --data {file}")
    if [file, data, test].count("-") > 1:
        raise BadParameter("only one of FILE, --data and --test can be standard input")
    style = table_format(trace, format, digits, blank, output)
    shell.check_source_ending(output)
    design = training.Design(_sizes(hidden) if hidden else None, activation, task, ignore or ())
    destination = file if in_place else output
    film = None
    with ExitStack() as stack:
        if plot:
            from nndsl import draw
            from nndsl.train.training_film import TrainingFilm

            kind = picture_options.format_by_ending(plot, (*draw.picture.FORMATS, "gif"))
            film = TrainingFilm() if kind == "gif" else None
            picture = stack.enter_context(shell.results(plot, force, file, data, test))
        # The network is written before the curve is drawn, so that a failed plot cannot lose the weights.
        with (
            printing_steps(style, digits, blank) as steps,
            shell.results(destination, force or in_place, file, data, test) as out,
            shell.progress(None if trace else output or os.devnull) as bar,
        ):
            # Weights that start at 0 bring warnings, such as "is always 1", that training is about to answer.
            with redirect_stderr(io.StringIO()):
                net = shell.network(file) if file else None
            options = training.Options(
                rule=rule and rule.value,
                optimizer=optimizer and optimizer.value,
                loss=loss and loss.value,
                rate=rate,
                momentum=momentum,
                epochs=epochs,
                batch=batch,
                sequence=sequence,
                window=window,
                seed=seed,
                target=target,
                balance=balance or None,
                header=header,
                test=test,
                trace=shell.tell if trace and not style else None,
                digits=digits,
                steps=steps,
                recorder=film,
                report=lambda now: bar(now.epoch / now.epochs),
            )
            for name in NOT_FOR_RULES if net and net.parsed_ir.learning else ():
                if dict(options).get(name) is not None:
                    raise BadParameter("FILE has `learn` rules of its own", param_hint=f"--{name}")
            if net:
                text, history = training.train(
                    net.parsed_ir.source, read_used, data, None, net.parsed_ir, **options
                )
            else:
                text, history = training.train_on_file(str(data), design, **options)
            if file and destination and destination != "-" and not files.is_stream(destination):
                text = moved_uses(text, os.path.dirname(file), os.path.dirname(destination))
            if destination or not style:
                out.write(shell.source_bytes(text, destination))
        if film:
            picture.write(film.animation(history, read_used).render(kind))
        elif plot:
            curve = draw.learning_curve(history.losses, history.held_back or None, history.measure)
            picture.write(curve.render(kind))
    for warning in history.warnings[: shell.MOST_WARNINGS] if net else ():
        shell.tell(f"{warning}\n")
    if steps:
        note_if_cut_short(steps, history)
    shell.tell(history)
    failed = history.missed and not history.exercise
    if failed:
        shell.tell(history.missed)
    if history.stopped or failed or history.test_error:
        raise typer.Exit(130 if history.stopped else 1)


def _sizes(written: str) -> list[int]:
    parts = [part.strip() for part in written.split(",")]
    if parts == ["0"]:
        return []
    if not all(part.isdecimal() and len(part) < 10 and int(part) for part in parts):
        raise BadParameter("give each layer's size, as 8 or 16,8, or 0 for none", param_hint="--hidden")
    return list(map(int, parts))
