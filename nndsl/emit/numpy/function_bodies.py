"""The body of a module's `network` function: a line for each neuron or layer, or a loop over tables."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np

from nndsl.emit.numpy import python_spelling
from nndsl.emit.numpy.module_arrays import Arrays
from nndsl.emit.numpy.numpy_expressions import SPELLINGS, Writer
from nndsl.emit.statement_order import UserComments, state_name, statements
from nndsl.ir.graph import Neuron, cone
from nndsl.ir.numbers import floats
from nndsl.ir.ops import COMPARISONS
from nndsl.passes.lowered_program import Program
from nndsl.passes.schedule import UnitGroup, schedule


class Body(NamedTuple):
    lines: list[str]
    expressions: list[list[str]]
    """For each list of results, the expressions that give it."""
    later: Sequence[str] = ()
    """Further statements, which only the results after the first list need."""


def lines_body(
    program: Program,
    names: python_spelling.Names,
    arrays: Arrays,
    results: Sequence[Sequence[int]],
    optional: bool = False,
) -> Body:
    """With `optional`, a call may want only the first list of `results`, and then skips the others."""
    writer, notes = Writer(program, names, arrays), UserComments(program.graph)
    _name_inputs(writer)
    _name_states(writer)
    unread = [node for node in program.checks if not writer.uses[node]]
    always = set(cone(program.nodes, [*results[0], *unread], {})) if optional else range(len(program.nodes))
    every, count = list(statements(program)), 1 if optional else len(results)

    def write(first: bool, wanted: Sequence[Sequence[int]]) -> list[list[str]]:
        for nodes, neuron in every:
            if any(node in always for node in nodes) == first:
                _statement(writer, nodes, neuron, notes)
        writer.owner = "out"
        return [writer.parts(nodes) for nodes in wanted]

    expressions = write(True, results[:count])
    for expression in writer.parts([node for node in unread if node not in writer.places]):
        writer.lines += python_spelling.assignment("_", expression)
    lines, writer.lines = writer.lines, []
    expressions += write(False, results[count:])
    return Body(lines, expressions, writer.lines)


def _statement(writer: Writer, nodes: list[int], neuron: Neuron | None, notes: UserComments) -> None:
    if neuron is None:
        writer.define(_variable(writer, "part", nodes), nodes, False)
    elif nodes[0] not in writer.places:
        above, beside = notes.take(neuron.span)
        writer.lines += [line for text in above for line in python_spelling.comment(text, "    ")]
        vector = len(nodes) > 1
        ops = {writer.nodes[arg].op for arg in writer.nodes[nodes[0]].args}
        if neuron.span and "decimal_sum" in ops:
            # The weights are kept below as whole numbers, so the line alone would not show them.
            writer.lines += python_spelling.comment(
                neuron.span.brief if vector else neuron.span.text[:400], "    "
            )
        name = _variable(writer, neuron.base if vector else neuron.name, nodes)
        writer.define(name, nodes, vector, beside)


def _variable(writer: Writer, wanted: str, nodes: Sequence[int]) -> str:
    """A value that is computed only to check it starts with `_`, which tells linters so."""
    return writer.names.new(wanted if any(writer.uses[node] for node in nodes) else f"_{wanted}")


def _name_inputs(writer: Writer) -> None:
    every = writer.program.graph.inputs
    # An input that nothing reads would be an unused variable.
    read = [port for port in every if any(writer.uses[node] for node in port.nodes)]
    given = [writer.names.new(port.name) for port in read]
    for name, port in zip(given, read):
        writer.place(name, port.nodes, port.vector)
    if len(read) == len(every) > 1 and not any(port.vector for port in read):
        line = f"    {', '.join(given)} = inputs"
        writer.lines += (
            [line]
            if python_spelling.fits(line)
            else python_spelling.statement("(", given, ") = inputs", "    ")
        )
        return
    for name, (_, nodes, vector, *_) in zip(given, read):
        part = f"[{nodes[0]}:{nodes[-1] + 1}]" if vector else f"[{nodes[0]}]"
        writer.lines += python_spelling.assignment(
            name, "inputs" if vector and len(every) == 1 else f"inputs{part}"
        )


def _name_states(writer: Writer) -> None:
    program = writer.program
    for (name, _), group in groupby(range(len(program.states)), partial(state_name, program)):
        first, *rest = positions = list(group)
        if not any(writer.uses[program.states[at].node] for at in positions):
            continue
        variable = writer.names.new(name)
        part = f"{first}:{rest[-1] + 1}" if rest else first
        writer.lines += python_spelling.assignment(variable, f"state[{part}]")
        writer.place(variable, [program.states[at].node for at in positions], bool(rest))


def tables_body(
    program: Program, table: str, results: Sequence[Sequence[int]]
) -> tuple[list[str], list[list[str]], list[str], int]:
    """The statements, the expressions for `results`, the table to loop over, and its count of values."""
    plan = schedule(program)
    leaves = [
        *range(len(program.graph.input_nodes)),
        *(state.node for state in program.states),
        *plan.constants,
    ]
    scales = plan.decimal_scales
    line = {node: at for at, node in enumerate([*leaves, *scales])}
    checks = dict(program.checks)
    rows = []
    for group in plan.groups:
        for _, same in groupby(group.units, lambda unit: len(unit.sources)):
            part = group._replace(units=list(same))
            rows += _entry(part, len(line), line, program)
            line |= {unit.target: len(line) + at for at, unit in enumerate(part.units)}

    given = ["inputs", "state"] if program.states else ["inputs"]
    definitions = [
        "# Each step computes the next lines of `values`; `_run_step` says how.",
        *python_spelling.kept([f"{table}: list[_Step] = [", *rows, "]"]),
    ]
    if plan.constants:
        given.append(f"{table}_CONSTANTS")
        definitions += python_spelling.array(given[-1], np.array(list(plan.constants.values()))[:, None])
    body = [
        f"    values = np.empty(({len(line)}, inputs.shape[1]), DTYPE)",
        *python_spelling.assignment(
            f"values[:{len(leaves)}]", f"join({', '.join(given)}, rows=inputs.shape[1])"
        ),
    ]
    for index, node in scales.items():
        scale = (
            f"decimal_scale(values[{[line[arg] for arg in node.args]}], {python_spelling.brief(node.value)})"
        )
        body += python_spelling.assignment(f"values[{line[index]}]", scale)
    body += [
        f"    for entry in {table}:",
        f"        _run_step(values, entry{', clock' if program.random else ''})",
    ]
    if plan.checks:
        definitions += python_spelling.statement(
            f"{table}_CHECKS = [", (python_spelling.literal((line[n], checks[n])) for n in plan.checks), "]"
        )
        body += [f"    for at, neuron in {table}_CHECKS:", "        defined(values[at], neuron)"]
    return (
        body,
        [[f"values[{[line[node] for node in nodes]}]"] if nodes else [] for nodes in results],
        definitions,
        len(line),
    )


def _entry(group: UnitGroup, first: int, line: dict[int, int], program: Program) -> list[str]:
    units = group.units
    if group.kind == "decimal":
        rows = np.array([[*unit.weights, unit.bias] for unit in units], object)
        sources = _words([line[node] for node in units[0].sources])
        return [
            f"    _Step({first}, DecimalSums([",
            *python_spelling.whole_rows(rows, " " * 8),
            *python_spelling.listed("]), layer=True, sources=[", sources, "]),", "    "),
        ]
    fields = {
        "sources": [
            [line[node] for node in unit.sources] for unit in units[: 1 if group.kind == "dense" else None]
        ]
    }
    numbers = {}
    if group.kind in ("dense", "sparse"):
        numbers["weights"] = [floats(unit.weights).tolist() for unit in units]
        numbers["biases"] = floats([unit.bias for unit in units]).tolist()
    if any(unit.scale != 1 for unit in units):
        numbers["scales"] = [unit.scale for unit in units]
    if any(unit.offset for unit in units):
        numbers["offsets"] = [unit.offset for unit in units]
    if group.kind == "draw":
        fields = {"streams": [unit.bias for unit in units]}  # type: ignore[misc]
    if group.op in COMPARISONS:
        args = [program.nodes[u.target].args[0] if u.target < len(program.nodes) else -1 for u in units]
        if any(arg in program.checks for arg in args):
            numbers["neurons"] = [program.checks.get(arg, "") for arg in args]
    lines = [f"    _Step({first}, {SPELLINGS[group.op] if group.op else None},"]
    for name, values in (fields | numbers).items():
        words = [word for value in values for word in _words(value)]
        lines += python_spelling.listed(f"{name}=[", words, "],", " " * 8)
    return [*lines, "    ),"]


def _words(value: object) -> list[str]:
    """A number, or the items of a list with its brackets attached, so that long lists can be filled."""
    if not isinstance(value, list):
        return [python_spelling.literal(value)]
    words = [python_spelling.literal(item) for item in value]
    words[0] = f"[{words[0]}"
    words[-1] += "]"
    return words
