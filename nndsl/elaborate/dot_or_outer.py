"""`transpose(s) @ s` is a number. Where it is then used as a matrix, its writer meant `outer(s, s)`."""

from __future__ import annotations

from collections.abc import Sequence

from nndsl.diagnostics import Error, Label, Span, error
from nndsl.elaborate.scopes import Dot, Scope
from nndsl.elaborate.values import SCALARS, Value, describe, shape
from nndsl.syntax import ast as s


def not_a_matrix(dot: Dot, use: Span) -> Error:
    return error(
        "a product of two vectors is one number, not a matrix",
        dot.span,
        "this is their dot product",
        also=[Label(use, "used as a matrix here")] if use != dot.span else [],
        hint=f"write `{dot.outer}` for the matrix; `transpose` leaves a vector as it is",
        fix=dot.outer,
    )


def _transposed(expr: s.Expr) -> s.Expr | None:
    """The `v` of `transpose(v)`."""
    call = s.bare(expr)
    if isinstance(call, s.Call) and call.function.name == "transpose" and call.args:
        return call.args[0]
    return None


class Dots(dict[Span, Dot]):
    """The products of a vector with a transposed one so far, by the place of the right factor."""

    def check_product(self, chain: s.Chain, at: int, left: Value, right: Value, scope: Scope) -> None:
        """Takes the two sides of the `@` that is `chain.ops[at]`."""
        first, second = chain.operands[at : at + 2]
        if isinstance(left, SCALARS):
            so_far = chain._replace(span=chain.span.to(first.span), operands=chain.operands[: at + 1])
            self.refuse_as_matrix(so_far, left, scope)
        self.refuse_as_matrix(second, right, scope)
        while isinstance(first, s.Unary):
            first = first.operand
        u, v = _transposed(first), _transposed(second)
        if (u or v) and len(shape(left)) == len(shape(right)) == 1:
            outer = f"outer({(u or first).span.brief}, {(v or second).span.brief})"
            dot = self[second.span] = Dot(first.span.to(second.span), outer, shape(left) + shape(right))
            if shape(left) != shape(right):
                hint = f"write `{outer}` for the matrix of products; a dot product needs equal lengths"
                title = f"`@` cannot multiply {describe(shape(left))} with {describe(shape(right))}"
                raise error(title, dot.span, hint=hint, fix=outer)

    def check_sum(self, chain: s.Chain, terms: Sequence[Value], scope: Scope) -> None:
        """`transpose(s) @ s - I` would take the number from each element."""
        sizes = set(map(shape, terms))
        for operand, term in zip(chain.operands, terms) if any(size[1:] for size in sizes) else ():
            if isinstance(term, SCALARS) and (dot := self.behind(operand, scope)) and dot.size in sizes:
                raise not_a_matrix(dot, chain.span)

    def refuse_as_matrix(self, expr: s.Expr, value: Value, scope: Scope) -> None:
        if not self or not isinstance(value, SCALARS):
            return
        if dot := self.behind(expr, scope):
            raise not_a_matrix(dot, expr.span)
        # A gate does not know where its arguments came from, and this is an error in any case.
        if scope.owner.kind == "gate":
            constants = (binding.dot for binding in scope.file.names.values() if binding.value is value)
            if dot := next(filter(None, constants), None):
                raise not_a_matrix(dot, expr.span)

    def behind(self, expr: s.Expr, scope: Scope) -> Dot | None:
        """A product that `expr` is a multiple of, or has among its terms."""
        match s.bare(expr):
            case s.Name(name=name):
                binding = scope.find(name)
                return binding.dot if binding else None
            case s.Unary(operand=operand):
                return self.behind(operand, scope)
            case s.Chain(kind="sum" | "product", operands=operands, ops=ops):
                for op, operand in zip(("", *ops), operands):
                    if op != "/" and (dot := self.get(operand.span) or self.behind(operand, scope)):
                        return dot
            case s.Call(function=function) if function.name in scope.file.gates:
                gate = scope.file.gates[function.name][0]
                if gate and gate.formula:
                    return self.behind(gate.formula, Scope("file"))
        return None
