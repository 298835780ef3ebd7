"""Right sides of statements as trees, and their `.nn` text with no more brackets than they need."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

from nndsl.emit.nn_spelling import number, signed_terms
from nndsl.ir.numbers import Number

# Precedence, from the loosest to the tightest.
COMPARISON, SUM, PRODUCT, ATOM = range(4)
INFIX = {
    **dict.fromkeys(("<", "<=", ">", ">=", "==", "!="), (COMPARISON, SUM, SUM)),
    **dict.fromkeys("&|^", (COMPARISON, ATOM, ATOM)),
    **dict.fromkeys("+-", (SUM, SUM, PRODUCT)),
    **dict.fromkeys("*/@", (PRODUCT, PRODUCT, ATOM)),
    "**": (PRODUCT, ATOM, ATOM),
}
"""Each operator's precedence, and the least that its left and right operands may have without brackets."""
PREFIX = {"negative": ("-", SUM), "not": ("~", COMPARISON)}


class Formula:
    """An operator or a function with its operands. Once it has a `name`, other formulas refer to it by that.

    `op` is a key of `INFIX` or `PREFIX`, the name of a function, or one of these:

    | `op` | Is | `detail` |
    |---|---|---|
    | `name` | an input, a neuron or an array | |
    | `list` | its operands joined into one vector | |
    | `slice` | part of its operand | a position, or a `range` of them |
    | `weighted` | a weighted sum of its operands | the weights, the bias, and whether the bias comes first |

    A function's `detail` holds the names of its last operands, if those are options.
    """

    __slots__ = ("args", "detail", "name", "op")

    def __init__(self, op: str, args: Sequence[Operand] = (), detail: Any = (), name: str = "") -> None:
        self.op, self.args, self.detail, self.name = op, args, detail, name


Operand: TypeAlias = Formula | Number


def named(name: str) -> Formula:
    return Formula("name", name=name)


def call(function: str, *args: Operand, **options: Operand) -> Formula:
    return Formula(function, (*args, *options.values()), tuple(options))


def definition(formula: Operand) -> str:
    """The text of a formula itself, even if it has a name."""
    return _spelt(formula)[0] if isinstance(formula, Formula) else number(formula)


def operand(value: Operand, least: int = COMPARISON) -> str:
    """In brackets if its precedence is below `least`."""
    if not isinstance(value, Formula):
        text, precedence = number(value), SUM if value < 0 else ATOM
        if "/" in text:
            precedence = min(precedence, PRODUCT)
    elif value.name:
        return value.name
    else:
        text, precedence = _spelt(value)
    return f"({text})" if precedence < least else text


def _spelt(formula: Formula) -> tuple[str, int]:
    op, args, detail = formula.op, formula.args, formula.detail
    if op in INFIX:
        precedence, left, right = INFIX[op]
        sign = op if op == "**" else f" {op} "
        return sign.join([operand(args[0], left), *(operand(arg, right) for arg in args[1:])]), precedence
    if op in PREFIX:
        return PREFIX[op][0] + operand(args[0], ATOM), PREFIX[op][1]
    if op == "name":
        return formula.name, ATOM
    if op == "list":
        return f"[{', '.join(map(operand, args))}]", ATOM
    if op == "slice":
        index = f"{detail.start}:{detail.stop}" if isinstance(detail, range) else detail
        return f"{operand(args[0], ATOM)}[{index}]", ATOM
    if op == "weighted":
        return _weighted(args, *detail), SUM
    texts = [operand(arg) for arg in args]
    for at, option in enumerate(detail, len(args) - len(detail)):
        texts[at] = f"{option}={texts[at]}"
    return f"{op}({', '.join(texts)})", ATOM


def _weighted(args: Sequence[Operand], weights: Sequence[Number], bias: Number, bias_first: bool) -> str:
    terms = []
    for weight, arg in zip(weights, args):
        text = operand(arg, PRODUCT if abs(weight) == 1 else ATOM)
        # Side by side, `2 3` and `1/3 x` would each have two readings.
        if abs(weight) != 1 and (not isinstance(arg, Formula) or "/" in number(weight)):
            text = f"* {text}"
        terms.append((weight, text))
    if bias:
        terms.insert(0 if bias_first else len(terms), (bias, ""))
    return signed_terms(terms)
