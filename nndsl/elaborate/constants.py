"""`const` and `param` statements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import cast

from nndsl import limits
from nndsl.diagnostics import error
from nndsl.elaborate.draft import Draft
from nndsl.elaborate.expressions import Evaluator
from nndsl.elaborate.scopes import Scope
from nndsl.elaborate.values import (
    SCALARS,
    Matrix,
    Scalar,
    Sum,
    Value,
    describe,
    is_constant,
    reference,
    rows,
    scalars,
    shape,
)
from nndsl.ir.graph import Node, Param, cone
from nndsl.ir.numbers import Number
from nndsl.ir.weights import ConstantArray
from nndsl.syntax import ast as s


def constant(evaluator: Evaluator, statement: s.Define, scope: Scope, trainable: bool) -> Value:
    """The statement's value. A `param` folds like a `const`, unless `trainable` keeps it as nodes."""
    draft, target, expr = evaluator.draft, statement.targets[0], statement.value
    evaluator.check_names(statement, scope)
    name, size, is_param = target.name.name, evaluator.size(target, scope), statement.kind == "param"
    unknown = is_param and isinstance(expr, s.Hole)
    limits.check(math.prod(size), limits.CONNECTIONS, "numbers in a matrix", target.span)
    draft.spend(math.prod(size) * (10 if unknown else 0))
    first = len(draft.params)
    value = 0 if unknown else evaluator.value(expr, scope)
    holes = {param.node for param in draft.params[first:]}
    if not is_constant(value):
        nodes = {draft.node(x) for x in scalars(value) if isinstance(x, Sum)}
        if holes and not (is_param and nodes == holes):
            hint = f"write `param {name} = ?` for a number that training is to find"
            raise error(f"a `?` cannot be part of `{name}` like this", expr.span, hint=hint)
        # A constant may follow from parameters that are still to be found.
        moving = {"wire", "input", "delay", "normal", "logistic", *(["param"] * (is_param and not holes))}
        if any(draft.nodes[node].op in moving for node in cone(draft.nodes, nodes, {})):
            hint = f"write `{'layer' if shape(value) else 'neuron'} {name} = ...` for a value that changes"
            raise error(f"`{name}` is not known when compiling", expr.span, hint=hint)
    if size and isinstance(value, SCALARS) and not isinstance(value, Sum):
        value = Matrix([[value] * size[1]] * size[0]) if size[1:] else [value] * size[0]
    if size and size != shape(value):
        title = f"`{name}` is declared as {describe(size)}, but is {describe(shape(value))}"
        raise error(title, target.span, hint="correct the size or the numbers; a matrix is `[rows, columns]`")
    if is_param and (unknown or holes or trainable):
        return _parameters(draft, statement, value, unknown, trainable)
    if scope.kind == "file" and shape(value) and all(shape(value)) and is_constant(value):
        array = ConstantArray(name, shape(value), cast("Sequence[Sequence[Number]]", rows(value)))
        draft.arrays[name] = array
        return Matrix(array.rows()) if isinstance(value, Matrix) else array.rows()[0]
    return value


def _parameters(draft: Draft, statement: s.Define, value: Value, unknown: bool, trainable: bool) -> Value:
    name, size = statement.targets[0].name.name, shape(value)
    places = (list(divmod(at, size[1])) if size[1:] else [at] for at in range(math.prod(size)))

    def one(start: Scalar) -> Scalar:
        element = f"{name}{next(places) if size else ''}"
        if isinstance(start, Sum):
            node = draft.node(start)
            if draft.nodes[node].op != "param":
                hint = "it rests on a comparison of numbers that are too close to tell apart; write a number"
                raise error(f"`{element}` has no clear starting value", statement.value.span, hint=hint)
            at = int(draft.nodes[node].value)
            draft.params[at] = draft.params[at]._replace(name=element)
            draft.holes.discard(node)
            return start
        if not unknown and not trainable:
            return start
        node = draft.add(Node("param", value=len(draft.params)))
        draft.params.append(Param(element, node, None if unknown else start, statement.value.span))
        return reference(node)

    return draft.each(one, value)
