"""`nndsl run` and `nndsl simulate`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, BinaryIO

import typer

from nndsl.backends.compiled import Compiled
from nndsl.cli import options as o
from nndsl.cli import shell
from nndsl.cli.evaluation import Evaluation, headings, hidden
from nndsl.cli.rows import FromFile, Typed, fields
from nndsl.cli.trace import write_trace
from nndsl.diagnostics import printable, width
from nndsl.formats.data import open_data
from nndsl.formats.tables import number_text, write_table

Ticks = Annotated[int | None, typer.Option(min=1, max=2**62, metavar="N", help="Run for this many ticks.")]


def run(
    file: o.File,
    values: o.Values = None,
    data: o.Data = None,
    trace: o.Trace = False,
    expand: o.Expand = False,
    format: o.Format = None,
    output: o.Output = None,
    force: o.Force = False,
    backend: o.Backend = o.BackendName.auto,
    dtype: o.Dtype = o.DtypeName.float64,
    threads: o.Threads = None,
    seed: o.Seed = None,
) -> None:
    """Evaluate a network on some inputs.

    \b
    Examples:
      nndsl run examples/xnor.nn x1=1 x2=0 --trace
      nndsl run examples/xnor.nn --data examples/xnor.csv --format csv
    """
    _check_usage(file, values, data)
    compiled = shell.network(file).compile(backend.value, dtype.value, threads)
    compiled.refuse_delays("`nndsl simulate`")
    style, shown = shell.format_of(format, output), fields(compiled.ir.outputs)
    with (
        _evaluation(compiled, values, data, seed, None, False) as evaluation,
        shell.results(output, force, file, data) as out,
        shell.progress(output) as evaluation.report,
    ):
        if trace:
            write_trace(out, style, evaluation, expand)
        elif style == "table" and evaluation.rows.count == 1:
            _write_one_row(out, evaluation)
        else:
            batches = (results for _, results in evaluation.columns(shown))
            write_table(out, style, headings(shown), batches)


def simulate(
    file: o.File,
    values: o.Values = None,
    data: o.Data = None,
    ticks: Ticks = None,
    everything: o.Everything = False,
    trace: o.Trace = False,
    expand: o.Expand = False,
    format: o.Format = None,
    output: o.Output = None,
    force: o.Force = False,
    backend: o.Backend = o.BackendName.auto,
    dtype: o.Dtype = o.DtypeName.float64,
    seed: o.Seed = None,
) -> None:
    """Run a network with delays, one row for each tick.

    \b
    Examples:
      nndsl simulate examples/serial_adder.nn a=1,1,1,0 b=0,1,0,0
      nndsl simulate examples/serial_adder.nn a=1 b=1 --ticks 3 --trace
    """
    _check_usage(file, values, data)
    compiled = shell.network(file).compile(backend.value, dtype.value)
    graph, style = compiled.ir, shell.format_of(format, output)
    if not graph.inputs and not data and not ticks:
        raise typer.BadParameter(
            "this network has no inputs, so say how long to run it", param_hint="--ticks"
        )
    shown = [*hidden(graph, expand) * (everything or expand), *fields(graph.outputs)]
    with (
        _evaluation(compiled, values, data, seed, ticks, True) as evaluation,
        shell.results(output, force, file, data) as out,
        shell.progress(output) as evaluation.report,
    ):
        if trace:
            return write_trace(out, style, evaluation, expand)
        batches = (given + results for given, results in evaluation.columns(shown))
        names = headings(evaluation.inputs) + headings(shown, rule=bool(graph.inputs))
        write_table(out, style, names, batches)


def _check_usage(file: str, values: list[str] | None, data: str | None) -> None:
    if data and values:
        raise typer.BadParameter("give the inputs as NAME=VALUE or in a file, not both", param_hint="--data")
    if data == file == "-":
        raise typer.BadParameter("the network is already coming from standard input", param_hint="--data")


@contextmanager
def _evaluation(
    compiled: Compiled,
    values: list[str] | None,
    data: str | None,
    seed: int | None,
    count: int | None,
    ticks: bool,
) -> Iterator[Evaluation]:
    graph = compiled.ir
    if data is None:
        yield Evaluation(compiled, Typed(graph, values or [], count, "tick" if ticks else "row"), seed, ticks)
        return
    with open_data(data, [field.name for field in fields(graph.inputs)]) as opened:
        yield Evaluation(compiled, FromFile(graph, opened, count), seed, ticks)


def _write_one_row(out: BinaryIO, evaluation: Evaluation) -> None:
    shown = fields(evaluation.graph.outputs)
    _, results = next(evaluation.columns(shown))
    widest = max(width(field.name) for field in shown)
    for field, (value,) in zip(shown, results):
        text = field.labels[int(value)] if field.labels else number_text(value)
        out.write(f"{field.name}{' ' * (widest - width(field.name))} = {printable(text)}\n".encode())
