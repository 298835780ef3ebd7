"""Counts what a program will unroll to, so that a runaway one is refused before the work is done.

The count is a floor: a loop or vector whose length cannot be seen yet counts as empty. Unrolling checks the
limits too.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator

from nndsl import limits
from nndsl.diagnostics import Error
from nndsl.frontend import syntax as s
from nndsl.frontend.expressions import Evaluator
from nndsl.frontend.scopes import Binding, Reported, Scope
from nndsl.frontend.values import Value

TURNS = "turns of loops"
CALLS = "calls of gates, once they are unrolled"
OPERATIONS = "operations, once gates and loops are unrolled"
CONNECTIONS = "connections, once gates and loops are unrolled"
LIMITS = {
    TURNS: limits.LOOP_TURNS,
    CALLS: limits.GATE_CALLS,
    OPERATIONS: limits.OPERATIONS,
    CONNECTIONS: limits.CONNECTIONS,
}
ELEMENTWISE = frozenset({"step", "sign", "relu", "sigmoid", "tanh", "exp", "log", "abs", "sqrt"})
MOST_FOLLOWED = 5_000
"""Turns and calls that are followed with their own values, which keeps the forecast itself quick."""


class Forecast:
    def __init__(self, evaluator: Evaluator) -> None:
        self.evaluator = evaluator
        self.gates: dict[tuple[int, tuple[int | None, ...]], Counter[str]] = {}
        self.widths: dict[Binding | None, int] = {}
        """The least number of elements of each name that is known not to be a constant."""
        self.active: set[int] = set()
        self.followed = 0

    def of(self, statements: Iterable[s.Statement], scope: Scope) -> Counter[str]:
        cost: Counter[str] = Counter()
        for statement in statements:
            if isinstance(statement, s.Inputs):
                for target in statement.targets:
                    if binding := scope.names.get(target.name.name):
                        self.widths[binding] = self._size(target, scope)
            elif isinstance(statement, s.Loop):
                self._loop(statement, scope, cost)
            elif isinstance(statement, s.Define):
                if statement.kind == "neuron" and scope.kind == "file" and not scope.gates:
                    continue  # Nothing repeats it, and a file may have very many.
                self._define(statement, scope, cost)
            for what, amount in cost.items():
                limits.check(amount, LIMITS[what], what, statement.span)
        return cost

    def _define(self, statement: s.Define, scope: Scope, cost: Counter[str]) -> None:
        width = self._width(statement.value, scope, cost)
        if statement.kind in ("neuron", "layer"):
            target = statement.targets[0]
            width = max(width, self._size(target, scope)) if statement.kind == "layer" else 1
            cost[OPERATIONS] += width
            if binding := scope.names.get(target.name.name):
                self.widths[binding] = width

    def _loop(self, loop: s.Loop, scope: Scope, cost: Counter[str]) -> None:
        values = self._constant(loop.over, scope)
        items = values if isinstance(values, list) else getattr(values, "rows", [])
        count = len(items) or self._width(loop.over, scope, Counter())
        cost[TURNS] += count
        if any(isinstance(inner, s.Loop) for inner in loop.body):
            # An inner loop's length may follow this one's variable, and is most often greatest at the end.
            for item in reversed(items):
                if self.followed >= MOST_FOLLOWED or cost[TURNS] > limits.LOOP_TURNS:
                    break
                self.followed += 1
                count -= 1
                cost.update(
                    self.of(loop.body, _inner(Scope("turn", scope), loop.body, [(loop.variable, item)]))
                )
        if count:
            turn = _inner(Scope("turn", scope), loop.body, [(loop.variable, None)])
            cost.update({what: count * amount for what, amount in self.of(loop.body, turn).items()})

    def _size(self, target: s.Target, scope: Scope) -> int:
        if not target.subscript:
            return 1
        only = target.subscript.selectors[0]
        size = None if isinstance(only, s.Slice) else self._constant(only, scope)
        return size if isinstance(size, int) and 0 <= size <= limits.VECTOR_SIZE else 0

    def _constant(self, expr: s.Expr, scope: Scope) -> Value | None:
        """The value, if working it out adds nothing to the graph."""
        for part in _parts(expr):
            if isinstance(part, s.Call):
                if part.function.name not in ("range", "len") or part.function.name in scope.file.gates:
                    return None
            elif isinstance(part, s.Hole) or (
                isinstance(part, s.Name) and getattr(scope.find(part.name), "kind", "") != "const"
            ):
                return None
        try:
            return self.evaluator.value(expr, scope)
        except (Error, Reported):
            return None  # Unrolling will report it.

    def _width(self, expr: s.Expr, scope: Scope, cost: Counter[str]) -> int:
        """Adds the expression's cost, and gives its least number of elements, or 0 if it may be constant."""
        if isinstance(expr, s.Name):
            return self.widths.get(scope.find(expr.name), 0)
        if isinstance(expr, s.Group):
            return self._width(expr.inner, scope, cost)
        if isinstance(expr, s.Chain):
            width = max([self._width(operand, scope, cost) for operand in expr.operands])
            return min(width, 1) if "@" in expr.ops or "·" in expr.ops else width
        if isinstance(expr, s.Call) and expr.function.name not in scope.file.gates and not expr.options:
            widths = [self._width(arg, scope, cost) for arg in expr.args]
            if expr.function.name in ELEMENTWISE and len(widths) == 1:
                cost[OPERATIONS] += widths[0]
                return widths[0]
            if expr.function.name == "sum" and len(widths) == 1 and widths[0] > 1:
                cost[CONNECTIONS] += widths[0]
                return 1
        elif scope.file.gates:
            for call in calls_in(expr):
                cost.update(self._call(call, scope))
        return 0

    def _call(self, call: s.Call, scope: Scope) -> Counter[str]:
        gate, home = scope.file.gates.get(call.function.name, (None, scope))
        if not gate or id(gate) in self.active:
            return Counter()  # A gate that uses itself has an error of its own.
        numbers: list[int | None] = []
        if self.followed < MOST_FOLLOWED and any(isinstance(inner, s.Loop) for inner in gate.body):
            self.followed += 1
            values = [self._constant(arg, scope) for arg in call.args]
            numbers = [value if isinstance(value, int) else None for value in values]
        key = id(gate), tuple(numbers)
        if key not in self.gates:
            self.active.add(id(gate))
            given = zip((one.name for one in gate.parameters), numbers + [None] * len(gate.parameters))
            inner = _inner(Scope("gate", home), gate.body, given)
            found = self.of(gate.body, inner)
            if gate.formula:
                self._width(gate.formula, inner, found)
            self.gates[key] = found + Counter([CALLS])
            self.active.remove(id(gate))
        return self.gates[key]


def _inner(scope: Scope, body: list[s.Statement], given: Iterable[tuple[s.Name, Value | None]]) -> Scope:
    """The scope of a turn or a call, in which only the values that are given are known."""
    defined = [(t.name, None) for inner in body if isinstance(inner, s.Define) for t in inner.targets]
    for name, value in (*given, *defined):
        scope.names[name.name] = Binding(name.span, "unknown" if value is None else "const", value)
    return scope


def _parts(tree: object) -> Iterator[object]:
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, s.Call):
            waiting += (*node.args, *node.options)
        elif isinstance(node, tuple) and not isinstance(node, s.Name | s.Literal | s.Row):
            waiting += node


def calls_in(tree: object) -> Iterator[s.Call]:
    return (part for part in _parts(tree) if isinstance(part, s.Call))
