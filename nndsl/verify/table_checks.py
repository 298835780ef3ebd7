"""Tests each `table`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from dataclasses import replace
from fractions import Fraction

from nndsl.diagnostics import counted
from nndsl.ir.builder import Builder
from nndsl.ir.graph import Cell, Claim, Graph, Node, Port, Table, TableRow
from nndsl.ir.numbers import Number, to_float
from nndsl.ir.ops import DRAWS, JUMPS
from nndsl.ir.types import REAL
from nndsl.runtime.interpreter import Interpreter, Values
from nndsl.runtime.row_error import RowError
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.claim_formula import Nodes, Question, rows_at
from nndsl.verify.claims import Effort, refuted, verdict_in_time
from nndsl.verify.counterexamples import command, inputs_text, neurons_behind, value_text
from nndsl.verify.formula import Formula, is_rounded
from nndsl.verify.portfolio import Search, Stuck
from nndsl.verify.replay import Failure, undefined_text
from nndsl.verify.solve import solve
from nndsl.verify.verdicts import Counterexample, Verdict

ROUNDING = Fraction(1, 10**12)
"""The tolerance for a value that has been rounded: relative above 1, and absolute below."""
CLOSE = 1e-9
"""A comparison of floats that is this near to a tie, relative to its terms, is decided over the reals."""
Misses = dict[int, tuple[str, str]]
"""For each node that misses its cell, the name of its column and what is wrong."""


def decide_table(graph: Graph, table: Table, effort: Effort) -> Verdict:
    counts = Counter(port.base for port in table.columns)
    grids = {
        name
        for name, port in graph.arrays_of_neurons.items()
        if port.shape[1:] and counts[name] == len(port.nodes)
    }
    names = " ".join(dict.fromkeys(port.base if port.base in grids else port.name for port in table.columns))
    blank = Verdict("undecided", "", f"table of {names}", table.span)
    roots = _roots(table)
    random = any(graph.nodes[index].op in DRAWS for index in graph.cone(roots))
    search = _on_every_draw(graph, table, blank) if random else _row_by_row(graph, table, roots, blank)
    return verdict_in_time(effort, search, blank)


def _roots(table: Table) -> list[int]:
    return [node for port in table.columns for node in (*port.nodes, port.choice) if node is not None]


def _cells(table: Table, row: TableRow) -> list[tuple[Port, Cell, int, Number]]:
    """Each cell that is not "don't care", with its column, its node and its value."""
    return [
        (port, cell, port.choice if cell.label and port.choice is not None else port.nodes[0], cell.value)
        for port, cell in zip(table.columns, row.expected)
        if cell.value is not None
    ]


def _allowance(cell: Cell, wanted: Number, exact: bool) -> Number:
    return cell.tolerance + (0 if exact else ROUNDING * max(1, wanted, -wanted))


def _misses(table: Table, row: TableRow, values: Values, inexact: Container[int]) -> Misses:
    misses = {}
    for port, cell, node, wanted in _cells(table, row):
        found = values[node]
        allowed = _allowance(cell, wanted, node not in inexact)
        if not wanted - allowed <= found <= wanted + allowed:
            text = (
                port.labels[int(found)] if cell.label else value_text(found, max(6, len(cell.span.text) + 1))
            )
            misses[node] = port.name, f"{text}, but the table has {cell.span.text}"
    return misses


def _wrong(
    graph: Graph, table: Table, at: int, values: Values, misses: Misses, seed: int | None = None
) -> Counterexample:
    rows = [dict(enumerate(row.inputs)) for row in table.rows[0 if graph.delays else at : at + 1]]
    neurons = neurons_behind(graph, misses, values)
    for name, _ in misses.values():
        neurons.pop(name, None)
    hidden = any(node in graph.named for node in misses.keys() - set(graph.output_nodes))
    commands = (command(graph, rows, seed, hidden),)
    return Counterexample(inputs_text(graph, rows), tuple(misses.values()), neurons, commands)


def _row_by_row(graph: Graph, table: Table, roots: list[int], blank: Verdict) -> Search[Verdict]:
    """Runs each row, and also checks it over the real numbers if rounding may have decided it."""
    interpreter, first, wrong, unsure = Interpreter(graph, roots), None, 0, ""
    rounded = any(is_rounded(graph.nodes[index]) for index in interpreter.first)
    jumps = [node for index in interpreter.first if (node := graph.nodes[index]).op in JUMPS]
    jumps = [node for node in jumps if any(graph.types[arg].grid is None for arg in node.args)]
    paper, in_floats = _OnPaper(graph, table), False
    outcomes = interpreter.outcomes((row.inputs for row in table.rows), over_time=bool(graph.delays))
    for at, (row, outcome) in enumerate(zip(table.rows, outcomes)):
        values = {} if isinstance(outcome, RowError) else outcome
        notes = (undefined_text(outcome),) if isinstance(outcome, RowError) else ()
        inexact = {node for node in roots if rounded or isinstance(values.get(node), float)}
        misses = _misses(table, row, values, inexact) if values else {}
        missed = bool(notes or misses)
        in_floats = in_floats or (bool(jumps) and any(isinstance(value, float) for value in values.values()))
        close = rounded or (in_floats and any(_is_close(graph, jump, values) for jump in jumps))
        if close and (doubt := (yield from paper.doubt(at, inexact, missed))):
            missed, unsure = False, unsure or f"the row on line {row.span.line} {doubt}"
        if missed:
            wrong += 1
            first = first or (row.span, replace(_wrong(graph, table, at, values, misses), notes=notes))
        yield
    if first:
        how = f"wrong on {wrong:,} of {counted(len(table.rows), 'row')}"
        if wrong > 1:
            how += ", first"
        return Verdict("false", how, blank.claim, *first)
    if unsure:
        raise Stuck(unsure)
    return replace(blank, status="proved", how=_all_rows(table))


def _is_close(graph: Graph, jump: Node, values: Values) -> bool:
    """Whether a comparison or an argmax is so near to a tie that rounding may have decided it."""
    if not all(arg in values for arg in jump.args):
        return False
    if jump.op == "argmax":
        sizes = sorted(to_float(values[arg]) for arg in jump.args)[-2:]
        gap = sizes[1] - sizes[0]
    else:
        gap, total = to_float(values[jump.args[0]]), graph.nodes[jump.args[0]]
        sizes = [to_float(w) * to_float(values[arg]) for w, arg in zip(total.weights, total.args)]
    return not abs(gap) > CLOSE * max([1, *map(abs, sizes)])


def _all_rows(table: Table) -> str:
    return "on its one row" if len(table.rows) == 1 else f"on all {len(table.rows):,} rows"


class _OnPaper:
    """A table's rows as formulas over the reals. With delays they share one formula, so ask in order."""

    def __init__(self, graph: Graph, table: Table) -> None:
        self.graph, self.table, self.formula = graph, table, Formula()
        self.state: Nodes | None = None
        self.leaves: list[Nodes] = []
        """The inputs and draws of each tick so far."""

    def _question(self, row: TableRow, inexact: Container[int]) -> Question:
        """Its claim is that every cell of the row is met."""
        builder, holds = Builder(self.graph.nodes), []
        for _, cell, node, wanted in _cells(self.table, row):
            allowed = _allowance(cell, wanted, node not in inexact)
            for sign in (1, -1):
                slack = builder.add(Node("sum", (node,), (sign,), allowed - sign * wanted))
                holds.append(builder.op("step", slack))
        nodes = builder.nodes
        types = self.graph.types + [REAL] * (len(nodes) - len(self.graph.nodes))
        claim = Claim(tuple(holds), (), (), row.span)
        # All the table's columns are roots, since a later row may need a delay that this one ignores.
        return Question(replace(self.graph, nodes=nodes, types=types), [claim], _roots(self.table))

    def broken(self, at: int, inexact: Container[int]) -> tuple[Question, int]:
        """The bit that says the row is missed."""
        if not self.graph.delays:
            self.formula, self.state, self.leaves = Formula(), None, []
        f = self.formula
        for row in self.table.rows[len(self.leaves) if self.graph.delays else at : at + 1]:
            question = self._question(row, inexact)
            given = {node: f.const(value) for node, value in enumerate(row.inputs)} | question.drawn(f)
            tick = question.tick(f, self.state, given)
            self.state = tick.state
            self.leaves.append(given)
        return question, tick.broken

    def doubt(self, at: int, inexact: Container[int], missed: bool) -> Search[str]:
        """How the run and exact arithmetic disagree about a row, or an empty string if they agree."""
        try:
            _, broken = self.broken(at, inexact)
            if (on_paper := settle(self.formula, broken, {})) is None:
                on_paper = (yield from solve(self.formula, broken)).point is not None
        except Stuck as reason:
            return f"is in doubt: {reason}"
        if on_paper == missed:
            return ""
        return "is met on paper, but not in a run" if missed else "is met only by rounding"


def _on_every_draw(graph: Graph, table: Table, blank: Verdict) -> Search[Verdict]:
    paper = _OnPaper(graph, table)
    rounded = any(is_rounded(graph.nodes[index]) for index in graph.cone(_roots(table)))
    inexact = {node for node in _roots(table) if rounded or graph.types[node].grid is None}
    for at, row in enumerate(table.rows):
        question, broken = paper.broken(at, inexact)
        point, _ = yield from solve(paper.formula, broken)
        if point is not None:

            def wording(
                _: Sequence[Values], failure: Failure, seed: int | None, at: int = at
            ) -> Counterexample:
                notes, values = (failure.undefined,) if failure.undefined else (), failure.values
                misses = _misses(table, table.rows[at], values, inexact) if values else {}
                return replace(_wrong(graph, table, at, values, misses, seed), notes=notes)

            found = refuted(question, rows_at(paper.formula, point, paper.leaves), blank, wording)
            return replace(found, how="wrong on some draws", span=row.span)
        yield
    return replace(blank, status="proved", how=f"{_all_rows(table)} and every draw")
