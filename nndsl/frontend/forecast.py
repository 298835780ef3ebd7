"""Counts what loops and gates will unroll to, so that a runaway program is refused before the work is done.

The count is a floor: a loop whose length cannot be seen yet counts as empty. Unrolling checks the limits too.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from nndsl import limits
from nndsl.diagnostics import Error
from nndsl.frontend import syntax as s
from nndsl.frontend.expressions import Evaluator
from nndsl.frontend.scopes import Reported, Scope
from nndsl.frontend.values import shape


class Forecast:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.gates: dict[int, tuple[int, int]] = {}

    def of(
        self, statements: Iterable[s.Statement], file: Scope, local: frozenset[str] = frozenset()
    ) -> tuple[int, int]:
        """Turns of loops, and calls of the user's gates."""
        turns = calls = 0
        for statement in statements:
            if isinstance(statement, s.Loop):
                count = self._length(statement, file, local)
                inner = local | _defined(statement.body) | {statement.variable.name}
                more_turns, more_calls = self.of(statement.body, file, inner) if count else (0, 0)
                turns, calls = turns + count * (1 + more_turns), calls + count * more_calls
            elif isinstance(statement, s.Define) and file.gates:
                more_turns, more_calls = self._calls(statement.value, file)
                turns, calls = turns + more_turns, calls + more_calls
            limits.check(turns, limits.LOOP_TURNS, "turns of loops", statement.span)
            limits.check(calls, limits.GATE_CALLS, "calls of gates, once they are unrolled", statement.span)
        return turns, calls

    def _length(self, loop: s.Loop, file: Scope, local: frozenset[str]) -> int:
        found = [None if use.name in local else file.find(use.name) for use in loop.uses]
        plain = all(call.function.name in ("range", "len") for call in calls_in(loop.over))
        if (
            not plain
            or file.gates.keys() & {"range", "len"}
            or not all(b and b.kind == "const" for b in found)
        ):
            return 0
        try:
            return (*shape(self.evaluator.value(loop.over, file)), 0)[0]
        except (Error, Reported):
            return 0  # Unrolling will report it.

    def _calls(self, expr: s.Expr | None, file: Scope) -> tuple[int, int]:
        turns = calls = 0
        for call in calls_in(expr):
            gate, home = file.gates.get(call.function.name, (None, file))
            if gate and id(gate) not in self.gates:
                self.gates[id(gate)] = 0, 0  # A gate that uses itself has an error of its own.
                local = _defined(gate.body) | {parameter.name.name for parameter in gate.parameters}
                inner = self._calls(gate.formula, home) if gate.formula else self.of(gate.body, home, local)
                self.gates[id(gate)] = inner[0], inner[1] + 1
            more_turns, more_calls = self.gates[id(gate)] if gate else (0, 0)
            turns, calls = turns + more_turns, calls + more_calls
        return turns, calls


def calls_in(tree: object) -> Iterator[s.Call]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        if isinstance(node, s.Call):
            yield node
        if isinstance(node, tuple) and not isinstance(node, s.Name | s.Literal | s.Row):
            waiting += node


def _defined(body: list[s.Statement]) -> frozenset[str]:
    return frozenset(t.name.name for inner in body if isinstance(inner, s.Define) for t in inner.targets)
