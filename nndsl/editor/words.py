"""The words of the language, taken from the compiler, and what each built-in computes."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

from nndsl.diagnostics import Span
from nndsl.elaborate import port_statements
from nndsl.elaborate.builtins import BUILTINS
from nndsl.elaborate.compiler import prelude
from nndsl.syntax.logical_lines import STATEMENT_WORDS

KEYWORDS = (*STATEMENT_WORDS, "in", "when", "within")
TYPES = tuple(port_statements.TYPES)
OF_SEVERAL = "of a vector's elements, or of several arguments element by element"
# The prelude describes its own gates. These are the built-ins that it cannot write.
PRIMITIVES = {
    "relu": "max(s, 0)",
    "abs": "max(s, -s)",
    "tanh": "(e**s - e**(-s)) / (e**s + e**(-s))",
    "softplus": "log(1 + e**s)",
    "elu": "s when s > 0, else e**s - 1",
    "exp": "e**s",
    "log": "the natural logarithm of s",
    "sqrt": "s**(1/2)",
    "sin": "the sine of s, in radians",
    "cos": "the cosine of s, in radians",
    "square": "s**2",
    "sum": f"the sum {OF_SEVERAL}",
    "mean": f"the mean {OF_SEVERAL}",
    "prod": f"the product {OF_SEVERAL}",
    "max": f"the largest {OF_SEVERAL}",
    "min": f"the smallest {OF_SEVERAL}",
    "argmax": "the position of the largest element; the first, on a tie",
    "len": "the number of elements of a vector, or of rows of a matrix",
    "range": "whole numbers: range(stop), range(start, stop) or range(start, stop, step)",
    "transpose": "the matrix with its rows as columns",
    "outer": "the matrix with u[i] * v[j] in row i and column j",
    "number": "bits[0] + 2 bits[1] + 4 bits[2] + ...",
    "distance": "sum(abs(x - centre)**p)**(1/p), for p = 1, 2 or inf; one for each row of a matrix",
    "delay": "x one tick ago, and init on the first tick",
}


class Function(NamedTuple):
    signature: str
    formula: str
    options: tuple[str, ...]
    span: Span | None = None
    """Its name in the prelude."""


@cache
def functions() -> dict[str, Function]:
    found = {}
    for name, builtin in BUILTINS.items():
        if not name.startswith("_"):
            parts = [*(builtin.required or ["..."]), *(f"{key}={value}" for key, value in builtin.options)]
            options = tuple(key for key, _ in builtin.options)
            found[name] = Function(f"{name}({', '.join(parts)})", PRIMITIVES[name], options)
    for name, (gate, _) in prelude().gates.items():
        if gate and not name.startswith("_"):
            parts = [p.name.name + (f"={p.default.span.text}" if p.default else "") for p in gate.parameters]
            options = tuple(p.name.name for p in gate.parameters if p.default)
            found[name] = Function(
                f"{name}({', '.join(parts)})", comment_above(gate.span), options, gate.name.span
            )
    return found


def comment_above(statement: Span) -> str:
    words: list[str] = []
    for number in range(statement.line - 1, 0, -1):
        line = statement.source.line(number).strip()
        if not line.startswith("#"):
            break
        words.append(line.lstrip("# "))
    return " ".join(reversed(words))
