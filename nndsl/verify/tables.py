"""Tests each `table`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction

from nndsl.backends.errors import RowError
from nndsl.backends.interpreter import Interpreter, Values
from nndsl.diagnostics import counted
from nndsl.ir.graph import Cell, Claim, Graph, Node, Port, Table, TableRow
from nndsl.ir.numbers import Number
from nndsl.ir.ops import DRAWS
from nndsl.ir.types import REAL
from nndsl.verify.claims import refuted, within
from nndsl.verify.formula import Formula
from nndsl.verify.question import Nodes, Question, rows_at
from nndsl.verify.replay import Failure, command, inputs_text, neurons_behind, undefined_text, value_text
from nndsl.verify.search import Search
from nndsl.verify.solve import solve
from nndsl.verify.verdicts import Counterexample, Verdict

ROUNDING = Fraction(1, 10**12)
"""How far, as a share of its size or of 1, a value that is no longer exact may miss its cell."""


def decide_table(graph: Graph, table: Table, timeout: float) -> Verdict:
    names = " ".join(port.name for port in table.columns)
    blank = Verdict("undecided", "", f"table of {names}", table.span)
    roots = [node for port in table.columns for node in (*port.nodes, port.choice) if node is not None]
    random = any(graph.nodes[index].op in DRAWS for index in graph.cone(roots))
    search = _on_every_draw(graph, table, blank) if random else _row_by_row(graph, table, roots, blank)
    return within(timeout, search, blank)


def _cells(table: Table, row: TableRow) -> list[tuple[Port, Cell, int, Number]]:
    """Each cell that is not "don't care", with its column, its node and its value."""
    return [
        (port, cell, port.choice if cell.label and port.choice is not None else port.nodes[0], cell.value)
        for port, cell in zip(table.columns, row.expected)
        if cell.value is not None
    ]


def _allowance(cell: Cell, wanted: Number, exact: bool) -> Number:
    return cell.tolerance + (0 if exact else ROUNDING * max(1, wanted, -wanted))


def _misses(table: Table, row: TableRow, values: Values) -> dict[int, tuple[str, str]]:
    misses = {}
    for port, cell, node, wanted in _cells(table, row):
        found = values[node]
        allowed = _allowance(cell, wanted, not isinstance(found, float))
        if not wanted - allowed <= found <= wanted + allowed:
            text = (
                port.labels[int(found)] if cell.label else value_text(found, max(6, len(cell.span.text) + 1))
            )
            misses[node] = port.name, f"{text}, but the table has {cell.span.text}"
    return misses


def _wrong(graph: Graph, table: Table, at: int, values: Values, seed: int | None = None) -> Counterexample:
    rows = [dict(enumerate(row.inputs)) for row in table.rows[0 if graph.delays else at : at + 1]]
    misses = _misses(table, table.rows[at], values) if values else {}
    neurons = neurons_behind(graph, misses, values)
    for name, _ in misses.values():
        neurons.pop(name, None)
    hidden = any(node in graph.named for node in misses.keys() - set(graph.output_nodes))
    commands = (command(graph, rows, seed, hidden),)
    return Counterexample(inputs_text(graph, rows), tuple(misses.values()), neurons, commands)


def _row_by_row(graph: Graph, table: Table, roots: list[int], blank: Verdict) -> Search[Verdict]:
    interpreter, memory, first, wrong = Interpreter(graph, roots), None, None, 0
    for at, row in enumerate(table.rows):
        notes: tuple[str, ...] = ()
        try:
            values = interpreter.tick(row.inputs, memory)
            memory = interpreter.remember(values) if graph.delays else None
        except RowError as fault:
            values, notes = {}, (undefined_text(fault),)
        if notes or _misses(table, row, values):
            wrong += 1
            first = first or (row.span, replace(_wrong(graph, table, at, values), notes=notes))
        if notes and graph.delays:
            break
        yield
    if first:
        how = f"wrong on {wrong:,} of {counted(len(table.rows), 'row')}{', first' * (wrong > 1)}"
        return Verdict("false", how, blank.claim, *first)
    return replace(blank, status="proved", how=_all_rows(table))


def _all_rows(table: Table) -> str:
    return "on its one row" if len(table.rows) == 1 else f"on all {len(table.rows):,} rows"


def _as_claims(graph: Graph, table: Table) -> tuple[Graph, list[Claim]]:
    """The network with a claim for each row: that every cell is met."""
    nodes, claims = list(graph.nodes), []
    for row in table.rows:
        holds = []
        for _, cell, node, wanted in _cells(table, row):
            allowed = _allowance(cell, wanted, graph.types[node].grid is not None)
            for sign in (1, -1):
                nodes += [Node("sum", (node,), (sign,), allowed - sign * wanted), Node("step", (len(nodes),))]
                holds.append(len(nodes) - 1)
        claims.append(Claim(tuple(holds), (), (), row.span))
    types = graph.types + [REAL] * (len(nodes) - len(graph.nodes))
    return replace(graph, nodes=nodes, types=types), claims


def _on_every_draw(graph: Graph, table: Table, blank: Verdict) -> Search[Verdict]:
    extended, claims = _as_claims(graph, table)
    # One question for all rows, since a row needs the delays that later rows look at.
    columns = tuple(node for claim in claims for node in claim.holds)
    whole = Question(extended, [Claim(columns, (), (), table.span)])
    f, state = Formula(), None
    leaves: list[Nodes] = []
    for at, (row, claim) in enumerate(zip(table.rows, claims)):
        whole.claims = [claim]
        given = {node: f.const(value) for node, value in enumerate(row.inputs)} | whole.drawn(f)
        tick = whole.tick(f, state, given)
        state, leaves = (tick.state, [*leaves, given]) if graph.delays else (None, [given])
        point, _ = yield from solve(f, tick.broken)
        if point is not None:

            def wording(
                _: Sequence[Values], failure: Failure, seed: int | None, at: int = at
            ) -> Counterexample:
                notes = (failure.undefined,) if failure.undefined else ()
                return replace(_wrong(graph, table, at, failure.values, seed), notes=notes)

            found = refuted(whole, rows_at(f, point, leaves), blank, wording)
            return replace(found, how="wrong on some draws", span=row.span)
        yield
    return replace(blank, status="proved", how=f"{_all_rows(table)} and every draw")
