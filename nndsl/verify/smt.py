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
    "sigmoid": "(and (< 0.0 {y} 1.0) (= (> {x} 0.0) (> {y} 0.5)) (= (< {x} 0.0) (< {y} 0.5)))",
    "tanh": "(and (< (- 1.0) {y} 1.0) (or (< {x} {y} 0.0) (= {x} {y} 0.0) (> {x} {y} 0.0)))",
    "exp": "(and (> {y} 0.0) (>= {y} (+ 1.0 {x})) (=> (< {x} 0.0) (< {y} 1.0)) (= (= {x} 0.0) (= {y} 1.0)))",
    "log": "(or (<= {x} 0.0) (< {y} (- {x} 1.0) 0.0) (= {y} (- {x} 1.0) 0.0) (< 0.0 {y} (- {x} 1.0)))",
    "softplus": "(and (> {y} 0.0) (> {y} {x}) (or (< {y} 0.7) (< {y} (+ {x} 0.7))))",
    "elu": "(ite (>= {x} 0.0) (= {y} {x}) (and (< (- 1.0) {y} 0.0) (> {y} {x})))",
    "sin": "(and (<= (- 1.0) {y} 1.0) (=> (>= {x} 0.0) (<= {y} {x})) (=> (<= {x} 0.0) (>= {y} {x})))",
    "cos": "(and (<= (- 1.0) {y} 1.0) (=> (= {x} 0.0) (= {y} 1.0)))",
    "pi": "(< 3.14159265358979323846 {y} 3.14159265358979323847)",
    "pow": "(and (=> (> {base} 0.0) (> {y} 0.0)) (=> (and (= {base} 0.0) (> {x} 0.0)) (= {y} 0.0)))",
}
SIGN = (
    "(ite (or (= {0} 0.0) (= {1} 0.0)) (= {y} 0.0) (ite (= (> {0} 0.0) (> {1} 0.0)) (> {y} 0.0) (< {y} 0.0)))"
)
"""All that is said of a product of constants that is too long to keep exact."""
RISING = ("sigmoid", "tanh", "exp", "softplus", "elu", "log")
MIRRORED = {"sigmoid": "(= (+ {0} {1}) 1.0)", "tanh": "(= (+ {0} {1}) 0.0)", "sin": "(= (+ {0} {1}) 0.0)"}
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
            yield f"(declare-const {y} Real) (assert {FACTS[node.op].format(x=args[-1], y=y, base=args[0])})"
            calls[node.op] += [(args[-1], y)] * (node.op != "pow")
        if index in formula.enclosures:
            yield from _between(y, formula.enclosures[index])
    for op, made in calls.items():
        for (x, y), (u, v) in combinations(made[-MOST_PAIRED:], 2):
            yield f"(assert (=> (= {x} {u}) (= {y} {v})))"
            if op in RISING:
                rises = f"(and (= (< {x} {u}) (< {y} {v})) (= (> {x} {u}) (> {y} {v})))"
                yield (
                    f"(assert (=> (and (> {x} 0.0) (> {u} 0.0)) {rises}))"
                    if op == "log"
                    else f"(assert {rises})"
                )
            if op in MIRRORED:
                yield f"(assert (=> (= (+ {x} {u}) 0.0) {MIRRORED[op].format(y, v)}))"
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
