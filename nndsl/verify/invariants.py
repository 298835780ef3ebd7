"""What is true of the delays on every tick but the first: their ranges, and which are always equal.

Induction needs these. Two equal networks, for one, agree only from states in which their delays agree.
"""

from __future__ import annotations

import math
import random
from collections.abc import Mapping
from fractions import Fraction
from functools import cached_property

from nndsl.ir.numbers import Number, tidy
from nndsl.ir.types import BIT
from nndsl.logic.circuit import Circuit, read, simulate
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.claim_formula import Nodes, Question
from nndsl.verify.formula import Formula
from nndsl.verify.portfolio import Point, Search
from nndsl.verify.solve import circuit_of, solve

RUNS, RUN_TICKS = 1024, 50
ZERO = -1
"""Stands among the delays for a signal that is always 0."""


class Invariants:
    """None at first. Once a search has started, they are only guesses until it has ended.

    What is compared is each delay's *signal*, which is usually its value. Where all delays have two values,
    the signal is the bit that says a delay differs from its value in one chosen state. So delays that are
    opposite or constant have equal signals too, and so do a bit and its bipolar twin.
    """

    def __init__(self, question: Question) -> None:
        self.question = question
        self.ends: set[tuple[int, int, Number]] = set()
        """A delay, 1 for a lower end or -1 for an upper one, and that end."""
        self.groups: list[list[int]] = []
        """The delays of a group have equal signals."""
        self.scales: dict[int, tuple[Number, Number]] = dict.fromkeys(question.delays, (0, 1))
        """A delay's value is the first number plus the second times its signal."""

    def assume(self, f: Formula) -> tuple[Nodes, int]:
        """Any state of which they are true, and the bit that says so."""
        state = self.question.any_state(f)
        signals = self._signals(f, state)
        for group in self.groups:
            narrowest = min(group, key=lambda delay: (delay != ZERO, f.types[signals[delay]].grid is None))
            state |= self._values(f, {delay: signals[narrowest] for delay in group if delay != ZERO})
        return state, self._hold(f, state)

    def read_off(self) -> Search[None]:
        """Finds the delays that have the same formula on every tick. That needs no solver."""
        if self._two_valued:
            return  # On a circuit, `prove` is as quick and finds more.
        self.groups, count = [list(self.question.delays)], 0
        self._split(self.question.tick(Formula(), None).state)
        while count < len(self.groups):
            yield
            count, f = len(self.groups), Formula()
            self._split(self.question.tick(f, self.assume(f)[0]).state)

    def prove(self) -> Search[None]:
        """Drops guesses until the rest hold after the first tick and are inductive (Houdini's method)."""
        first = Formula()
        reached = self.question.tick(first, None).state
        self._guess(*_state_at(first, {}, reached))
        while (point := (yield from solve(first, first.no(self._hold(first, reached)))).point) is not None:
            yield from self._drop_false(first, point, reached)
        while True:
            f = Formula()
            state, assumed = self.assume(f)
            after = self.question.tick(f, state).state
            point, _ = yield from solve(f, f.every([assumed, f.no(self._hold(f, after))]))
            if point is None:
                return
            yield from self._drop_false(f, point, after)

    def _guess(self, fixed: Formula, chosen: Nodes) -> None:
        """Guesses all that there is to guess. `chosen` is a state that can be reached."""
        declared, kinds = self.question.graph.types, self.question.state_types
        self.ends = {
            (delay, sign, Fraction(end))
            for delay in kinds
            for sign, end in ((1, declared[delay].low), (-1, declared[delay].high))
            if abs(end) != math.inf
        }
        self.groups = [[ZERO, *kinds]]
        if self._two_valued:
            for delay, (low, high, _) in kinds.items():
                is_high = fixed.value(chosen[delay]) == high
                self.scales[delay] = (high, low - high) if is_high else (low, high - low)

    @property
    def _two_valued(self) -> bool:
        return all(kind.two_valued for kind in self.question.state_types.values())

    def _signals(self, f: Formula, state: Nodes) -> Nodes:
        signals = {ZERO: f.false}
        for delay, (offset, step) in self.scales.items():
            factor = tidy(1 / Fraction(step or 1))
            signals[delay] = f.sum([(state[delay], factor)], -offset * factor)
        return signals

    def _values(self, f: Formula, signals: Nodes) -> Nodes:
        return {
            delay: f.sum([(signal, self.scales[delay][1])], self.scales[delay][0])
            for delay, signal in signals.items()
        }

    def _hold(self, f: Formula, state: Nodes) -> int:
        signals = self._signals(f, state)
        equal = [f.equal(signals[group[0]], signals[delay]) for group in self.groups for delay in group[1:]]
        return f.every([*equal, *(_within(f, state, *end) for end in sorted(self.ends))])

    def _drop_false(self, f: Formula, point: Point, state: Nodes) -> Search[None]:
        """Drops what is false of the state at this point."""
        fixed, state = _state_at(f, point, state)
        self.ends = {end for end in self.ends if settle(fixed, _within(fixed, state, *end), {})}
        signals = self._signals(fixed, state)
        self._split(signals)
        yield
        if self._circuit:
            yield from self._simulate(self._circuit, {d: bool(fixed.value(at)) for d, at in signals.items()})

    def _split(self, signals: Mapping[int, int]) -> None:
        parts: dict[tuple[int, int], list[int]] = {}
        for at, group in enumerate(self.groups):
            for delay in group:
                parts.setdefault((at, signals[delay]), []).append(delay)
        self.groups = list(parts.values())

    @cached_property
    def _circuit(self) -> Circuit | None:
        """One tick, from the delays' signals and then the inputs, to the next signals."""
        if not self._two_valued:
            return None
        f = Formula()
        held = {delay: f.variable(BIT) for delay in self.question.delays}
        signals = self._signals(f, self.question.tick(f, self._values(f, held)).state)
        roots = [signals[delay] for delay in held]
        return circuit_of(f, sorted({*held.values(), *f.variables(*roots)}), roots)

    def _simulate(self, circuit: Circuit, start: Mapping[int, bool]) -> Search[None]:
        """Random runs from states near one refute most false guesses, far more cheaply than a solver does."""
        rng, delays = random.Random(len(self.groups)), self.question.delays
        flips: dict[int, int] = {}
        for group in self.groups:
            flips |= dict.fromkeys(
                group, 0 if ZERO in group else rng.getrandbits(RUNS) & rng.getrandbits(RUNS)
            )
        ones = (1 << RUNS) - 1  # Each run is one bit of an integer.
        held = [(ones if start[delay] else 0) ^ flips[delay] for delay in delays]
        for _ in range(RUN_TICKS):
            given = [rng.getrandbits(RUNS) for _ in circuit.graph.input_nodes[len(held) :]]
            values = simulate(circuit, held + given)
            held = [read(values, signal, RUNS) for signal in circuit.outputs]
            self._split({ZERO: 0, **dict(zip(delays, held))})
            yield


def _within(f: Formula, state: Nodes, delay: int, sign: int, end: Number) -> int:
    return f.op("step", f.sum([(state[delay], sign)], -sign * end))


def _state_at(f: Formula, point: Point, state: Nodes) -> tuple[Formula, Nodes]:
    fixed, values = f.at(point, list(state.values()))
    return fixed, dict(zip(state, values))
