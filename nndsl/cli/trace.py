"""Each neuron's working, with the numbers put in."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from nndsl.backends.interpreter import Values
from nndsl.backends.python.module import chosen_nodes
from nndsl.cli.evaluation import Evaluation, visible
from nndsl.diagnostics import printable, width
from nndsl.formats.tables import Heading, number_text, write_table
from nndsl.ir.graph import Graph, Neuron
from nndsl.ir.numbers import Array, Number

MOST_TERMS = 12
DEEPEST = 4
SIGNS = {"mul": " × ", "div": " / ", "pow": " ** "}
TESTS = {"positive": " > 0", "zero": " == 0"}


def write_trace(out: BinaryIO, format: str, evaluation: Evaluation, expand: bool) -> None:
    graph = evaluation.graph
    neurons, classes = visible(graph, expand), [port for port in graph.outputs if port.labels]
    roots = [node for n in neurons for node in (n.node, n.sum) if node is not None] + chosen_nodes(classes)
    unit, several = "tick" if evaluation.over_time else "row", evaluation.rows.count != 1

    def steps() -> Iterator[list[tuple[str, str, Number | str, Number | str]]]:
        for _, batch in evaluation.exactly(roots):
            for values in batch:
                lines: list[tuple[str, str, Number | str, Number | str]] = [
                    (
                        n.name,
                        _working(graph, n, values),
                        "" if n.sum is None else values[n.sum],
                        values[n.node],
                    )
                    for n in neurons
                ]
                yield lines + [(p.name, "", "", p.labels[int(values[p.choice or 0])]) for p in classes]

    def batches() -> Iterator[list[Array]]:
        for at, lines in enumerate(steps()):
            yield [np.full(len(lines), at)] * several + [np.array(column, object) for column in zip(*lines)]

    if format != "table":
        names = [unit] * several + ["neuron", "working", "sum", "output"]
        return write_table(out, format, [Heading(name) for name in names], batches())
    for at, lines in enumerate(steps()):
        widest = max((width(name) for name, *_ in lines), default=0)
        text = [*[""] * (at > 0), f"{unit} {at}"] * several
        for (name, working, total, value), neuron in zip(lines, [*neurons, *[None] * len(classes)]):
            parts = [working]
            if neuron and not isinstance(total, str):
                parts.append(_applied(neuron, number_text(total)))
            parts.append(value if isinstance(value, str) else number_text(value))
            tie = "  (a tie)" if neuron and total == neuron.threshold else ""
            text.append(
                f"{name}{' ' * (widest - width(name))} = {' = '.join(dict.fromkeys(filter(None, parts)))}{tie}"
            )
        out.write("".join(f"{printable(line)}\n" for line in text).encode())


def _applied(neuron: Neuron, total: str) -> str:
    if neuron.activation[0] in "<>=!":
        return f"({total} {neuron.activation} {neuron.options})"
    return f"{neuron.activation}({total}{', ' * bool(neuron.options)}{neuron.options})"


def _working(graph: Graph, neuron: Neuron, values: Values) -> str:
    def term(index: int, depth: int) -> str:
        """As a factor: in brackets if it is a sum or is negative."""
        written = expression(index, depth)
        loose = written[0] == "-" or (" " in written and graph.nodes[index].op in ("sum", *SIGNS, *TESTS))
        return f"({written})" if loose else written

    def expression(index: int, depth: int) -> str:
        node = graph.nodes[index]
        if (
            (index in graph.names and index != neuron.node)
            or not node.args
            or node.op == "delay"
            or depth > DEEPEST
        ):
            return number_text(values[index])
        shown, rest = node.args[:MOST_TERMS], len(node.args) - MOST_TERMS
        if node.op in SIGNS:
            return SIGNS[node.op].join(term(arg, depth + 1) for arg in shown)
        if node.op in TESTS:
            return expression(shown[0], depth + 1) + TESTS[node.op]
        if node.op != "sum":
            return f"{node.op}({', '.join([*(expression(arg, depth + 1) for arg in shown), *['...'] * (rest > 0)])})"
        parts = [
            (weight < 0, f"{number_text(abs(weight))}×" * (abs(weight) != 1) + term(arg, depth + 1))
            for arg, weight in zip(shown, node.weights)
        ]
        parts += [(False, f"{rest:,} more terms")] * (rest > 0)
        if node.value:
            parts.insert(0 if node.bias_first else len(parts), (node.value < 0, number_text(abs(node.value))))
        return (
            "-" * parts[0][0] + parts[0][1] + "".join(f" {'+-'[minus]} {text}" for minus, text in parts[1:])
        )

    if neuron.sum is None:
        return expression(neuron.node, 0)
    return _applied(neuron, expression(neuron.sum, 0))
