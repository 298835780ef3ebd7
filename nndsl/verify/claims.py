"""Decides each `assert`."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import chain, takewhile
from numbers import Integral
from typing import NamedTuple

from nndsl.diagnostics import counted, error
from nndsl.ir.graph import Claim, Graph
from nndsl.runtime.interpreter import Values
from nndsl.syntax import characters
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.claim_formula import Question
from nndsl.verify.counterexamples import can_be_typed, command, explained, inputs_text
from nndsl.verify.formula import Formula
from nndsl.verify.portfolio import Search, Stuck, finish, time_left
from nndsl.verify.replay import Failure, Replay, needed_leaves, rounded, unneeded_repeated
from nndsl.verify.standing import with_standing
from nndsl.verify.time_limits import GRACE_SECONDS, Overdue
from nndsl.verify.unrolling import find_short_run, horizon
from nndsl.verify.verdicts import Counterexample, Verdict

Wording = Callable[[Sequence[Values], Failure, int | None], Counterexample]
"""Takes the rows, what the interpreter found, and the seed that repeats it."""


class Effort(NamedTuple):
    timeout: float = 120
    ticks: int | None = None
    """With delays, only so many ticks are asked about."""
    spent: float = 0
    """The seconds of the timeout that loading has taken."""

    @property
    def seconds(self) -> float:
        """What is left. Start-up alone must not use up a short timeout, so there is always a little."""
        return max(self.timeout - self.spent, min(self.timeout, GRACE_SECONDS / 2))


def out_of_time(timeout: float) -> str:
    return f"neither a proof nor a counterexample was found in {timeout:g} s"


def verdict_in_time(effort: Effort, search: Search[Verdict], blank: Verdict) -> Verdict:
    """What the search finds, or else `blank` with the reason that it found nothing."""
    try:
        return finish(search, effort.seconds)
    except Stuck as reason:
        return replace(blank, how=str(reason))
    except (TimeoutError, Overdue):
        return replace(blank, how=out_of_time(effort.timeout))


def check_effort(effort: Effort) -> None:
    timeout, ticks, _ = effort
    if not (isinstance(timeout, int | float) and timeout > 0):
        hint = (
            f"write `claim={timeout!r}`" if isinstance(timeout, str) else "give a number of seconds above 0"
        )
        raise error(f"`timeout` cannot be {timeout!r}", hint=hint)
    if not (ticks is None or (isinstance(ticks, Integral) and ticks > 0)):
        raise error(f"`ticks` cannot be {ticks!r}", hint="give a whole number above 0")


def decide_assert(graph: Graph, claims: Sequence[Claim], effort: Effort) -> Verdict:
    span = claims[0].span
    text = characters.one_line(span.text)
    blank = Verdict("undecided", "", text, span)

    def wording(rows: Sequence[Values], failure: Failure, seed: int | None) -> Counterexample:
        outputs = set(graph.output_nodes)
        hidden = any(n in graph.named and n not in outputs for _, nodes in failure.claim.sides for n in nodes)
        commands = (command(graph, rows, seed, hidden),) if graph.outputs else ()
        return replace(explained(graph, rows, failure), commands=commands)

    return decide(Question(graph, claims), blank, wording, effort)


def decide(question: Question, blank: Verdict, wording: Wording, effort: Effort) -> Verdict:
    found = verdict_in_time(effort, _decide(question, blank, wording, effort.ticks), blank)
    return with_standing(question, found) if found.status == "undecided" else found


def _decide(question: Question, blank: Verdict, wording: Wording, asked: int | None) -> Search[Verdict]:
    last = horizon(question)
    partly = bool(question.delays) and asked is not None and asked < (last or math.inf)
    ticks = asked if partly else last
    rows, how, shortest = yield from find_short_run(question, lambda tick: tick.broken, ticks)
    if rows is not None:
        found = refuted(question, _simplest(question, rows), blank, wording)
        return found if shortest else replace(found, how="a shorter run may break it too")
    first = f"the first {counted(ticks or 0, 'tick')}"
    if all(claim.when for claim in question.claims):
        question.safe_ticks = 0
        try:
            met = yield from find_short_run(question.conditions, lambda tick: tick.allowed, ticks)
        except Stuck:
            raise Stuck("nothing breaks it, but it is not known whether anything meets its `when`") from None
        if met.rows is None:
            where = f" in {first}" if partly else ""
            return replace(
                blank, status="false", how=f"nothing meets its `when`{where}, so it claims nothing"
            )
    time = f"on {first} only" if partly else "on every tick"
    if ticks and not partly:
        how += f", since its `when` ends with tick {ticks - 1:,}"
    return replace(
        blank, status="proved", how=f"{_scope(question, time)}, {how}", ticks=asked if partly else None
    )


def _simplest(question: Question, rows: list[Values]) -> list[Values]:
    """The shortest numbers that break the claim as the rows do, and are sure to be in range."""
    rows, spare = unneeded_repeated(question, rows), time_left() / 2
    for short in chain(takewhile(lambda _: time_left() >= spare, rounded(question.graph, rows)), [rows]):
        inside = question.inside(short)
        if inside and (inside == rows or _breaks(question, inside)):
            return inside
    raise Stuck("it fails on paper at the very end of a range, where no input can be typed")


def _breaks(question: Question, rows: Sequence[Values]) -> bool:
    if not Replay(question).failure(rows):
        return False
    f, state = Formula(), None
    for row in rows:
        tick = question.tick(f, state, {node: f.const(value) for node, value in row.items()})
        state = tick.state
    return bool(settle(f, tick.broken, {}))


def refuted(question: Question, rows: Sequence[Values], blank: Verdict, wording: Wording) -> Verdict:
    """The verdict "false" for these rows, which is given only once the interpreter has confirmed it."""
    replay = Replay(question)
    if not (failure := replay.failure(rows)):
        place = ", ".join(f"{name} = {text}" for name, text in inputs_text(question.graph, rows)[-1].items())
        where = f" at {place}" if place else ""
        raise Stuck(f"it fails on paper{where}, but a run hides that by rounding or infinity")
    seed = replay.seed(rows) if question.draws else None
    found = wording(rows, (seed is not None and replay.failure(rows, seed)) or failure, seed)
    if len(rows) > 1:
        ports = question.graph.inputs
        needed = needed_leaves(question, len(rows))
        names = (tuple(port.name for port in ports if not own.isdisjoint(port.nodes)) for own in needed)
        found = replace(found, needed=tuple(names))
    if question.draws and seed is None:
        found = replace(found, notes=(*found.notes, replay.draws(rows)), commands=())
    elif not can_be_typed(rows):
        found = replace(found, notes=(*found.notes, "these inputs have too many digits to type"), commands=())
    how = f"no run shorter than {len(rows):,} ticks breaks it" if len(rows) > 1 else ""
    return replace(blank, status="false", how=how, counterexample=found)


def _scope(question: Question, time: str) -> str:
    graph = question.graph
    if question.delays:
        scope = time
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
