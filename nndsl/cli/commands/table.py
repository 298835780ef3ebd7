"""`nndsl table`."""

from collections.abc import Iterator
from typing import Annotated, BinaryIO

import numpy as np
import typer

from nndsl.backends.python.module import chosen_nodes
from nndsl.cli import options as o
from nndsl.cli import shell
from nndsl.cli.evaluation import Evaluation, beside, headings, visible
from nndsl.cli.rows import Counted
from nndsl.diagnostics import width
from nndsl.formats.tables import Heading, number_text, write_table
from nndsl.ir.graph import Graph, Port, fields
from nndsl.ir.neurons import hidden_ports
from nndsl.ir.numbers import Array

WIDEST_ALIGNED = 72
Sums = Annotated[bool, typer.Option("--sums", help="Show every neuron with its sum, and mark exact ties.")]
Explain = Annotated[
    bool, typer.Option("--explain", help="Instead of rows, say what each threshold neuron computes.")
]


def table(
    file: o.File,
    everything: o.Everything = False,
    sums: Sums = False,
    explain: Explain = False,
    expand: o.Expand = False,
    format: o.Format = None,
    output: o.Output = None,
    force: o.Force = False,
    backend: o.Backend = o.BackendName.auto,
    dtype: o.Dtype = o.DtypeName.float64,
    threads: o.Threads = None,
    seed: o.Seed = None,
) -> None:
    """Print a network's truth table.

    A real input takes its two bounds, or else 0 and 1.

    \b
    Examples:
      nndsl table examples/xnor.nn --all
      nndsl table examples/xnor.nn --explain
    """
    compiled = shell.network(file).compile(backend.value, dtype.value, threads)
    graph, style = compiled.ir, shell.format_of(format, output)
    if explain:
        with shell.results(output, force, file) as out:
            return _explain(out, style, graph, expand)
    compiled.refuse_delays("`nndsl simulate`")
    evaluation = Evaluation(compiled, Counted(graph), seed)
    inner, outputs = hidden_ports(graph, expand) * (everything or sums or expand), fields(graph.outputs)
    if sums:
        names, batches = _with_sums(evaluation, inner + outputs, for_people=style not in ("csv", "json"))
    else:
        names = headings(inner, rule=True) + headings(outputs, rule=True)
        batches = (given + results for given, results in evaluation.columns(inner + outputs))
    names[0] = names[0]._replace(rule=bool(graph.inputs))
    with shell.results(output, force, file) as out, shell.progress(output) as evaluation.report:
        write_table(out, style, beside(evaluation.inputs, names, style), batches)


def _explain(out: BinaryIO, style: str, graph: Graph, expand: bool) -> None:
    from nndsl import verify

    rows = [
        (name, computes or "", role, "" if margin is None else margin)
        for name, role, computes, margin in verify.explain(graph, visible(graph, expand))
    ]
    if style != "table":
        names = [Heading(name) for name in ("name", "computes", "role", "margin")]
        return write_table(out, style, names, [[np.array(column, object) for column in zip(*rows)]])
    texts = [f"{name}: {computes}" if computes else name for name, computes, *_ in rows]
    widest = max((size for size in map(width, texts) if size <= WIDEST_ALIGNED), default=0)
    for text, (_, computes, role, margin) in zip(texts, rows):
        note = "" if computes or role == "input" else ", not a threshold neuron on bits"
        if not isinstance(margin, str):
            note = f", margin {number_text(margin)}{'' if margin else ' (a tie)'}"
        out.write(f"{text}{' ' * (widest - width(text))}  {role}{note}\n".encode())


def _with_sums(
    evaluation: Evaluation, shown: list[Port], for_people: bool
) -> tuple[list[Heading], Iterator[list[Array]]]:
    """A tie is marked in its cell for people, and in a column for programs, so that sums stay numbers."""
    roots = chosen_nodes(shown)
    neurons = [None if port.labels else evaluation.graph.named.get(root) for port, root in zip(shown, roots)]
    neurons = [neuron if neuron and neuron.sum is not None else None for neuron in neurons]
    names = []
    for port, neuron in zip(shown, neurons):
        own = [Heading(f"sum({neuron.name})")] if neuron else []
        own += (
            [Heading(f"tie({neuron.name})")]
            if neuron and neuron.threshold is not None and not for_people
            else []
        )
        first, *rest = *own, Heading(port.name, port.labels)
        names += [first._replace(rule=True), *rest]

    def batches() -> Iterator[list[Array]]:
        for columns, rows in evaluation.exactly(
            [*roots, *(n.sum for n in neurons if n and n.sum is not None)]
        ):
            for root, neuron in zip(roots, neurons):
                if neuron and neuron.sum is not None:
                    totals = [values[neuron.sum] for values in rows]
                    ties = [total == neuron.threshold for total in totals]
                    marked = [
                        f"{number_text(t)} (tie)" if tie and for_people else t for t, tie in zip(totals, ties)
                    ]
                    columns.append(np.array(marked, object))
                    columns += [np.array(ties, np.int8)] * (neuron.threshold is not None and not for_people)
                columns.append(np.array([values[root] for values in rows], object))
            yield columns

    return names, batches()
