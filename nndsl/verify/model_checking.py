"""Model checking: finds a shortest run at whose end a given bit is 1, or proves that there is none.

Explicit-state search races against bounded model checking with k-induction.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product
from typing import NamedTuple

from nndsl.diagnostics import counted
from nndsl.ir.numbers import Number
from nndsl.logic.circuit import read, simulate
from nndsl.logic.cube_cover import columns
from nndsl.runtime.interpreter import Values
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.claim_formula import Nodes, Question, Tick, rows_at
from nndsl.verify.formula import Formula
from nndsl.verify.invariants import Invariants
from nndsl.verify.monotonicity import SlopeProgress
from nndsl.verify.portfolio import Answer, Progress, Search, Stuck, overheard, race
from nndsl.verify.solve import circuit_of, solve
from nndsl.verify.two_copies import solve_claim

MOST_CHOICES, MOST_STATES, MOST_NODES = 12, 2_000_000, 2_000_000
"""The limits: input bits per tick and states for the search, and formula nodes for induction."""
FEW_DELAYS = 64
Target = Callable[[Tick], int]
State = tuple[Number, ...]


class Trace(NamedTuple):
    rows: list[Values] | None
    """The inputs and draws of each tick, or None if it is proved that there is no such run."""
    how: str
    shortest: bool = True


def ask(question: Question, ticks: Sequence[Tick], bit: int) -> Search[Answer]:
    """As `solve`, for a bit that settles the whole question, so that its progress is the question's."""

    def note(progress: Progress) -> Progress:
        # Two copies of a network tie somewhere, so their slope says more than their margin.
        wanted = isinstance(progress, SlopeProgress) or not isinstance(question.progress, SlopeProgress)
        if wanted and (progress.bound < math.inf or progress.found > -math.inf):
            question.progress = progress
        return progress

    question.asked = ticks
    answer = yield from overheard(solve_claim(ticks[0].formula, bit), note)
    question.progress = None
    return answer


def find_run(question: Question, target: Target) -> Search[Trace]:
    if question.delays:
        # With many delays there are seldom few enough states to visit, so induction starts first.
        wait = 0 if len(question.delays) <= FEW_DELAYS else 10
        return (yield from race((wait, explore(question, target)), (0.5, induct(question, target))))
    formula = Formula()
    tick = question.tick(formula, None)
    point, how = yield from ask(question, [tick], target(tick))
    return Trace(None if point is None else rows_at(formula, point, [tick.leaves]), how)


def explore(question: Question, target: Target) -> Search[Trace]:
    """Breadth first, through every state that can be reached."""
    formula = Formula()
    first = question.tick(formula, None)
    step = _Transition(question, target, first)
    rows = []
    for bits in product((0, 1), repeat=len(step.choices)):
        rows += rows_at(formula, dict(zip(step.choices, bits)), [first.leaves])
        yield
    parents: dict[State | None, tuple[State | None, int]] = {}
    waiting: deque[State | None] = deque([None])
    while waiting:
        state = waiting.popleft()
        for row, (hit, after) in enumerate(step.each(state, rows)):
            if hit:
                path = [rows[row]]
                while state is not None:
                    state, row = parents[state]
                    path.append(rows[row])
                return Trace(path[::-1], "by search")
            if after not in parents:
                parents[after] = state, row
                waiting.append(after)
            yield
        if len(parents) > MOST_STATES:
            raise Stuck("it has too many states to search")
    return Trace(None, f"by search of {counted(len(parents), 'reachable state')}")


def _require_few(formula: Formula, choices: list[int]) -> None:
    if len(choices) > MOST_CHOICES or not all(formula.types[index].bit for index in choices):
        raise Stuck("it has too many inputs to search")


class _Transition:
    """One tick from one state, on every input: all at once if it is a circuit, and else one by one."""

    def __init__(self, question: Question, target: Target, first: Tick) -> None:
        self.question, self.target, f = question, target, first.formula
        starts = [target(first), *first.state.values()]
        _require_few(f, f.variables(*starts))
        state = question.any_state(f)
        later = question.tick(f, state, first.leaves)
        roots, held = [target(later), *later.state.values()], list(state.values())
        self.choices = sorted({*f.variables(*starts, *roots)} - {*f.variables(*held)})
        """The variables for the inputs and draws."""
        _require_few(f, self.choices)
        plain = all(f.nodes[index].op == "input" for index in held)
        self.first = circuit_of(f, self.choices, starts) if plain else None
        self.later = circuit_of(f, self.choices + held, roots) if plain else None

    def each(self, state: State | None, rows: list[Values]) -> Iterator[tuple[bool, State]]:
        """For each row, whether it hits the target, and the next state. The rows count up in binary."""
        if circuit := self.first if state is None else self.later:
            held = ((1 << len(rows)) - 1 if bit else 0 for bit in state or ())
            values = simulate(circuit, [*columns(len(self.choices)), *held])
            hits, *after = (read(values, signal, len(rows)) for signal in circuit.outputs)
            for at in range(len(rows)):
                yield bool(hits >> at & 1), tuple([line >> at & 1 for line in after])
            return
        for row in rows:
            f = Formula()
            given = None if state is None else dict(zip(self.question.delays, map(f.const, state)))
            tick = self.question.tick(f, given, {node: f.const(value) for node, value in row.items()})
            hit = settle(f, self.target(tick), {})
            exact = [value for index in tick.state.values() if (value := f.value(index)) is not None]
            if hit is None or not (hit or len(exact) == len(tick.state)):
                raise Stuck("its states are not exact numbers")
            yield hit, tuple(exact)


def induct(question: Question, target: Target) -> Search[Trace]:
    """Races bounded model checking of ever longer runs against a proof by k-induction."""
    tried = _Tried()
    return (yield from race((0, _prove(question, target, tried)), (0, _unroll(question, target, tried))))


@dataclass
class _Tried:
    ticks: int = 0
    """No run of this length or less hits the target."""
    going: bool = True


def _unroll(question: Question, target: Target, tried: _Tried) -> Search[Trace]:
    formula, state, leaves = Formula(), None, []
    try:
        while len(formula.nodes) < MOST_NODES:
            tick = question.tick(formula, state)
            state = tick.state
            leaves.append(tick.leaves)
            point, how = yield from solve(formula, target(tick))
            if point is not None:
                return Trace(rows_at(formula, point, leaves), how)
            tried.ticks += 1
            question.safe_ticks = max(question.safe_ticks, tried.ticks)
            yield
    finally:
        tried.going = False
    raise Stuck(f"it holds for {counted(tried.ticks, 'tick')}, but induction did not prove the rest")


def _invariants(question: Question, target: Target) -> Search[Invariants]:
    """The plain ones if they settle the question, as for two copies of a network, and else all there are."""
    plain, guessed, f = Invariants(question), Invariants(question), Formula()
    yield from plain.read_off()
    if plain.groups and f.value(target(question.tick(f, plain.assume(f)[0]))) == 0:
        return plain
    try:
        yield from guessed.prove()
    except Stuck:
        return plain
    return guessed


def _prove(question: Question, target: Target, tried: _Tried) -> Search[Trace]:
    f = Formula()
    state, assumed = (yield from _invariants(question, target)).assume(f)
    earlier: list[Nodes] = []
    known = [assumed]
    for depth in count(1):
        tick = question.tick(f, state)
        point, _ = yield from solve(f, f.every([*known, target(tick)]))
        if point is None:
            break
        # A shortest run visits no state twice, which makes induction complete where states are finite.
        earlier.append(state)
        state = tick.state
        known.append(f.no(target(tick)))
        if all(f.types[index].grid is not None for index in state.values()):
            known += [f.no(f.every(f.equal(old[delay], state[delay]) for delay in state)) for old in earlier]
        if len(f.nodes) > MOST_NODES:
            raise Stuck(f"induction over {counted(depth, 'tick')} did not prove it")
        yield
    # That was the inductive step. The base case needs the first `depth` ticks from `_unroll`.
    while tried.ticks < depth:
        if not tried.going:
            raise Stuck("the first ticks are undecided")
        yield
    return Trace(None, f"by induction over {counted(depth, 'tick')}")
