"""Decides each `assert`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from nndsl.diagnostics import counted, error
from nndsl.ir.graph import Claim, Graph
from nndsl.runtime.interpreter import Values
from nndsl.verify.branch_and_bound import settle
from nndsl.verify.claim_formula import Question
from nndsl.verify.counterexamples import can_be_typed, command, explained, inputs_text
from nndsl.verify.formula import Formula
from nndsl.verify.model_checking import find_run
from nndsl.verify.portfolio import Search, Stuck, finish
from nndsl.verify.replay import Failure, Replay, rounded
from nndsl.verify.verdicts import Counterexample, Verdict

Wording = Callable[[Sequence[Values], Failure, int | None], Counterexample]
"""Takes the rows, what the interpreter found, and the seed that repeats it."""


def within(timeout: float, search: Search[Verdict], blank: Verdict) -> Verdict:
    """What the search finds, or else `blank` with the reason that it found nothing."""
    try:
        return finish(search, timeout)
    except Stuck as reason:
        return replace(blank, how=str(reason))
    except TimeoutError:
        return replace(blank, how=f"neither a proof nor a counterexample was found in {timeout:g} s")


def check_timeout(timeout: float) -> None:
    if not (isinstance(timeout, int | float) and timeout > 0):
        raise error(f"`timeout` cannot be {timeout!r}", hint="give a number of seconds above 0")


def decide_assert(graph: Graph, claims: Sequence[Claim], timeout: float) -> Verdict:
    span = claims[0].span
    text = " ".join(" ".join(line.partition(" #")[0] for line in span.text.splitlines()).split())
    blank = Verdict("undecided", "", text, span)

    def wording(rows: Sequence[Values], failure: Failure, seed: int | None) -> Counterexample:
        outputs = set(graph.output_nodes)
        hidden = any(n in graph.named and n not in outputs for _, nodes in failure.claim.sides for n in nodes)
        commands = (command(graph, rows, seed, hidden),) if graph.outputs else ()
        return replace(explained(graph, rows, failure), commands=commands)

    return within(timeout, decide(Question(graph, claims), blank, wording), blank)


def decide(question: Question, blank: Verdict, wording: Wording) -> Search[Verdict]:
    rows, how = yield from find_run(question, lambda tick: tick.broken)
    if rows is not None:
        return refuted(question, _simplest(question, rows), blank, wording)
    if all(claim.when for claim in question.claims):
        try:
            met = (yield from find_run(question, lambda tick: tick.allowed)).rows is not None
        except Stuck:
            raise Stuck("nothing breaks it, but it is not known whether anything meets its `when`") from None
        if not met:
            return replace(blank, status="false", how="nothing meets its `when`, so it claims nothing")
    return replace(blank, status="proved", how=f"{_scope(question)}, {how}")


def _simplest(question: Question, rows: list[Values]) -> list[Values]:
    """The shortest numbers that break the claim as the rows do, and are sure to be in range."""
    for short in (*rounded(question.graph, rows), rows):
        inside = question.inside(short)
        if inside and (inside == rows or _breaks(question, inside)):
            return inside
    raise Stuck("it fails on paper at the very end of a range, where no input can be typed")


def _breaks(question: Question, rows: Sequence[Values]) -> bool:
    f, state, broken = Formula(), None, 0
    for row in rows:
        _, broken, _, state = question.tick(f, state, {node: f.const(value) for node, value in row.items()})
    return bool(settle(f, broken, {}) and Replay(question).failure(rows))


def refuted(question: Question, rows: Sequence[Values], blank: Verdict, wording: Wording) -> Verdict:
    """The verdict "false" for these rows, which is given only once the interpreter has confirmed it."""
    replay = Replay(question)
    if not (failure := replay.failure(rows)):
        place = ", ".join(f"{name} = {text}" for name, text in inputs_text(question.graph, rows)[-1].items())
        where = f" at {place}" if place else ""
        raise Stuck(f"it fails on paper{where}, but a run hides that by rounding or infinity")
    seed = replay.seed(rows) if question.draws else None
    found = wording(rows, (seed is not None and replay.failure(rows, seed)) or failure, seed)
    if question.draws and seed is None:
        found = replace(found, notes=(*found.notes, replay.draws(rows)), commands=())
    elif not can_be_typed(rows):
        found = replace(found, notes=(*found.notes, "these inputs have too many digits to type"), commands=())
    how = f"no run shorter than {len(rows):,} ticks breaks it" if len(rows) > 1 else ""
    return replace(blank, status="false", how=how, counterexample=found)


def _scope(question: Question) -> str:
    graph = question.graph
    if question.delays:
        scope = "on every tick"
    elif all(graph.types[node].grid is not None for node in graph.input_nodes):
        rows = math.prod(len(port.labels) or 2 ** len(port.nodes) for port in graph.inputs)
        many = rows > 10**6 and rows.bit_count() == 1
        scope = f"on all 2^{rows.bit_length() - 1} inputs" if many else f"on all {rows:,} inputs"
        scope = scope if 1 < rows < 10**15 or many else "on every input"
    else:
        scope = "on every input"
    if question.draws:
        scope += " and every draw"
    if len(question.claims) > 1:
        scope += f", in {counted(len(question.claims), 'place')}"
    return scope
