"""Puts a question to Z3, in exact arithmetic.

A smooth function is replaced by a few facts about it. What follows from those is proved, but a point that
satisfies them may be no point of the network, so the caller must try it.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from itertools import combinations
from typing import Any

from nndsl.ir.numbers import Number, tidy
from nndsl.ir.ops import OPS, Op
from nndsl.ir.types import Type
from nndsl.verify.formula import Formula
from nndsl.verify.portfolio import Answer, Point, Search, Stuck
from nndsl.verify.z3_thread import in_thread

HOW = "by an exact solver"
EXACT = {
    "step": "(ite (>= {0} 0.0) 1.0 0.0)",
    "zero": "(ite (= {0} 0.0) 1.0 0.0)",
    "relu": "(ite (>= {0} 0.0) {0} 0.0)",
    "max": "(ite (>= {0} {1}) {0} {1})",
    "mul": "(* {0} {1})",
    "square": "(* {0} {0})",
}
FACTS = {
    "div": "(or (= {x} 0.0) (= (* {x} {y}) 1.0))",
    "sqrt": "(and (>= {y} 0.0) (=> (>= {x} 0.0) (= (* {y} {y}) {x})))",
    "tanh": "(or (< {x} {y} 0.0) (= {x} {y} 0.0) (> {x} {y} 0.0))",
    "exp": "(>= {y} (+ 1.0 {x}))",
    "log": "(or (<= {x} 0.0) (< {y} (- {x} 1.0) 0.0) (= {y} (- {x} 1.0) 0.0) (< 0.0 {y} (- {x} 1.0)))",
    "softplus": "(and (> {y} {x}) (or (< {y} 0.7) (< {y} (+ {x} 0.7))))",
    "elu": "(ite (>= {x} 0.0) (= {y} {x}) (> {y} {x}))",
    "pi": "(< 3.14159265358979323846 {y} 3.14159265358979323847)",
    "pow": "(and (=> (> {base} 0.0) (> {y} 0.0)) (=> (and (= {base} 0.0) (> {x} 0.0)) (= {y} 0.0)))",
}
"""What is known of a function beyond the facts in its row of `OPS`."""
SIGN = (
    "(ite (or (= {0} 0.0) (= {1} 0.0)) (= {y} 0.0) (ite (= (> {0} 0.0) (> {1} 0.0)) (> {y} 0.0) (< {y} 0.0)))"
)
"""All that is said of a product of constants that is too long to keep exact."""
MOST_PAIRED = 24


def _number(value: Number) -> str:
    top, bottom = value.as_integer_ratio()
    text = f"{_digits(abs(top))}.0" if bottom == 1 else f"(/ {_digits(abs(top))}.0 {_digits(bottom)}.0)"
    return f"(- {text})" if top < 0 else text


def _digits(whole: int) -> str:
    try:
        return str(whole)
    except ValueError:
        raise Stuck("its numbers are too long for the solver") from None


def _between(name: str, kind: Type) -> Iterator[str]:
    for sign, end in ((">=", kind.low), ("<=", kind.high)):
        if abs(end) != math.inf:
            yield f"(assert ({sign} {name} {_number(end)}))"


def _same_order(x: str, u: str, y: str, v: str) -> str:
    return f"(and (= (< {x} {u}) (< {y} {v})) (= (> {x} {u}) (> {y} {v})))"


def _facts_of_row(op: Op, x: str, y: str) -> Iterator[str]:
    """What the row says of `y = op(x)`, for a function that is defined everywhere."""
    if op.range.low > -math.inf:
        yield f"({'>' if op.above_range_low else '>='} {y} {_number(op.range.low)})"
    if op.range.high < math.inf:
        yield f"({'<' if op.inverse else '<='} {y} {_number(op.range.high)})"
    if op.exact_point is None:
        return
    u, v = map(_number, op.exact_point)
    if op.inverse:
        yield _same_order(x, u, y, v)
    if op.steepest < math.inf:
        reach = f"(* {_number(op.steepest)} (ite (>= {x} {u}) (- {x} {u}) (- {u} {x})))"
        yield f"(<= (- {v} {reach}) {y} (+ {v} {reach}))"


def _facts_of_pair(op: Op, x: str, y: str, u: str, v: str) -> Iterator[str]:
    """What the row says of `y = op(x)` and `v = op(u)` together."""
    yield f"(=> (= {x} {u}) (= {y} {v}))"
    if op.inverse:
        rises = _same_order(x, u, y, v)
        yield rises if op.edge is None else f"(=> (and (> {x} 0.0) (> {u} 0.0)) {rises})"
    if op.odd and op.exact_point:
        yield f"(=> (= (+ {x} {u}) 0.0) (= (+ {y} {v}) {_number(2 * op.exact_point[1])}))"


def _lines(formula: Formula, root: int) -> Iterator[str]:
    """The question in SMT-LIB. Only node numbers and constants get into it, never a user's text."""
    calls: dict[str, list[tuple[str, str]]] = defaultdict(list)
    long: set[int] = set()
    for index in formula.cone(root):
        node, kind, y = formula.nodes[index], formula.types[index], f"n{index}"
        args, body = [f"n{arg}" for arg in node.args], ""
        if node.op in ("mul", "square", "sum") and all(
            arg in long or formula.value(arg) is not None for arg in node.args
        ):
            long.add(index)
        if node.op == "const":
            body = _number(node.value)
        elif node.op == "sum":
            terms = (f"(* {_number(weight)} {arg})" for weight, arg in zip(node.weights, args))
            body = f"(+ {_number(node.value)} {' '.join(terms)})"
        elif index in long and node.op != "sum":
            # The solver would multiply it out, however long that took.
            yield f"(declare-const c{index} Real) (assert {SIGN.format(args[0], args[-1], y=f'c{index}')})"
            body = f"c{index}"
        elif node.op == "mul" and any(formula.types[arg].bit for arg in node.args):
            # As a choice it stays linear.
            bit, other = args if formula.types[node.args[0]].bit else args[::-1]
            body = f"(ite (= {bit} 1.0) {other} 0.0)"
        elif node.op in EXACT:
            body = EXACT[node.op].format(*args)
        elif node.op == "input" and kind.bit:
            yield f"(declare-const v{index} Bool)"
            body = f"(ite v{index} 1.0 0.0)"
        elif node.op == "input":
            yield f"(declare-const v{index} Real)"
            yield from _between(f"v{index}", kind)
            body = f"v{index}"
        if body:
            yield f"(define-fun {y} () Real {body})"
        else:
            yield f"(declare-const {y} Real)"
            if node.op in FACTS:
                yield f"(assert {FACTS[node.op].format(x=args[-1], y=y, base=args[0])})"
            if node.op in OPS and OPS[node.op].edge is None:
                yield from (f"(assert {fact})" for fact in _facts_of_row(OPS[node.op], args[-1], y))
            if node.op not in ("pow", "pi"):
                calls[node.op].append((args[-1], y))
        if index in formula.enclosures:
            yield from _between(y, formula.enclosures[index])
    for op, made in calls.items():
        for (x, y), (u, v) in combinations(made[-MOST_PAIRED:], 2):
            yield from (f"(assert {fact})" for fact in _facts_of_pair(OPS[op], x, y, u, v))
    yield f"(assert (= n{root} 1.0))"


def _ask(text: str, context: Any) -> Point | None:
    import z3

    try:
        solver = z3.Solver(ctx=context)
        solver.set(ctrl_c=False)
        solver.from_string(text)
        if (verdict := solver.check()) == z3.unsat:
            return None
        if verdict == z3.sat:
            point: Point = {}
            for variable in (model := solver.model()):
                if variable.name().startswith("v"):
                    value = model[variable]
                    value = value.approx(20) if z3.is_algebraic_value(value) else value
                    exact = int(z3.is_true(value)) if z3.is_bool(value) else tidy(Fraction(value.as_string()))
                    point[int(variable.name()[1:])] = exact
            return point
    except (z3.Z3Exception, ValueError):
        pass
    raise Stuck("the solver gave up")


def solve_exactly(formula: Formula, root: int, patience: float = 0.25) -> Search[Answer]:
    import z3

    context, text = z3.Context(), "\n".join(_lines(formula, root))
    return Answer((yield from in_thread(context, lambda: _ask(text, context), patience)), HOW)
