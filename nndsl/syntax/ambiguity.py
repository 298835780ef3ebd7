"""Text with two readings is never guessed at: each gets an error that shows how to write either."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from itertools import pairwise

from nndsl.diagnostics import Error, Span, error
from nndsl.syntax import ast as s
from nndsl.syntax import characters

LOGIC_WORDS = {"and": "a & b", "or": "a | b", "xor": "a ^ b", "not": "~a"}
FOREIGN_WORDS = {*LOGIC_WORDS, "if", "else"}
EXPONENT = r"(?<![\w.])([0-9.]+)([eE])([-+]?)([0-9]+)"


def check_product(chain: s.Chain) -> None:
    """`1/2x`, `a/b c`, `e**-2x`: how far the divisor or the exponent reaches."""
    for at, op in enumerate(chain.ops):
        if op:
            continue
        left, right = chain.operands[at : at + 2]
        if isinstance(right, s.Name) and right.name in FOREIGN_WORDS:
            raise foreign_word(right)
        while isinstance(left, s.Unary):
            left = left.operand
        touching = isinstance(left, s.Literal) and left.span.end == right.span.start
        if touching and re.fullmatch(r"[0-9.]+_[0-9_]+", left.span.to(right.span).text):
            whole = left.span.to(right.span)
            hint = f"write `{whole.brief.replace('_', '')}`, or `{left.span.brief} * {right.span.brief}`"
            raise error("this could be a number or a product", whole, hint=hint)
        if isinstance(left, s.Power) and "**" in left.span.text:
            base, power, factor = left.base.span.brief, left.exponent.span.brief, right.span.brief
            raise error(
                "it is not clear how much the exponent covers",
                left.exponent.span.to(right.span),
                f"`{power}`, or all of this?",
                hint=f"write `{base}**({power} {factor})` or `{base}**{power} * {factor}`",
            )
        if at and chain.ops[at - 1] in ("/", "%") and not _is_fraction(chain, at):
            top, sign = chain.operands[0].span.to(chain.operands[at - 1].span).brief, chain.ops[at - 1]
            bottom, factor = chain.operands[at].span, right.span.brief
            raise error(
                "it is not clear how much the divisor covers",
                bottom.to(right.span),
                f"`{bottom.brief}`, or all of this?",
                hint=f"write `{top}{sign}({bottom.to(right.span).brief})` "
                f"or `({top}{sign}{bottom.brief}) {factor}`",
            )


def _is_fraction(chain: s.Chain, at: int) -> bool:
    """`1/3 x`: a number over a number, then a space."""
    top, bottom, factor = chain.operands[at - 1 : at + 2]
    top = top.operand if isinstance(top, s.Unary) else top
    plain = isinstance(top, s.Literal) and isinstance(bottom, s.Literal) and chain.ops[at - 1] == "/"
    return plain and bottom.span.end < factor.span.start and (at < 2 or chain.ops[at - 2] != "/")


def check_comparison(chain: s.Chain) -> None:
    """`a + b >= 1 & ~c`: whether the logic joins comparisons or is compared."""
    if len(chain.ops) == 1 and chain.ops[0] in ("==", "!="):
        return
    for logic in chain.operands:
        if isinstance(logic, s.Chain) and logic.kind == "logic":
            whole, first, second = chain.span, logic.operands[0].span, logic.operands[1].span
            before = Span(whole.source, whole.start, first.end).brief
            after = Span(whole.source, second.start, whole.end).brief
            before = before if logic is chain.operands[0] else f"({before})"
            after = after if logic is chain.operands[-1] else f"({after})"
            source = whole.source.text
            inner = source[whole.start : logic.span.start] + f"({logic.span.brief})"
            inner = " ".join((inner + source[logic.span.end : whole.end]).split())
            raise error(
                f"`{logic.ops[0]}` beside a comparison needs brackets",
                logic.span,
                "which comes first?",
                hint=f"write `{before} {logic.ops[0]} {after}` or `{inner[:100]}`",
            )


def check_item(item: s.Expr) -> None:
    """`[1 -2]`, `[a b]`: one element, or two."""
    if not isinstance(item, s.Chain) or item.kind not in ("sum", "product"):
        return
    if item.kind == "sum":
        for left, right in pairwise(item.operands):
            gap = Span(item.span.source, left.span.end, right.span.start)
            if re.fullmatch(r"(?s).*\s[-+]", characters.fold(gap.text)):
                a, sign, b = left.span.brief, gap.text[-1], right.span.brief
                raise _one_or_two(left.span.to(right.span), f"{a}, {sign}{b}", f"{a} {sign} {b}")
    for term in item.operands if item.kind == "sum" else (item,):
        if isinstance(term, s.Chain) and term.kind == "product":
            for op, (left, right) in zip(term.ops, pairwise(term.operands)):
                # Among other terms, `2 x` and `? x` are plainly a weight and its input.
                bare = left.operand if isinstance(left, s.Unary) else left
                weight = item.kind == "sum" and isinstance(bare, s.Literal | s.Hole)
                if not op and left.span.end < right.span.start and not weight:
                    a, b = left.span.brief, right.span.brief
                    raise _one_or_two(left.span.to(right.span), f"{a}, {b}", f"{a} * {b}")


def _one_or_two(span: Span, two: str, one: str) -> Error:
    return error("this could be one element or two", span, hint=f"write `{two}` for two, or `{one}` for one")


def missing_comma(left: Span, right: Span) -> Error:
    if "[" not in left.text + right.text:
        return _one_or_two(left.to(right), f"{left.brief}, {right.brief}", f"{left.brief} * {right.brief}")
    return error(
        "there is no comma between these rows",
        right,
        "a comma belongs before this",
        hint="write `[1, 2], [3, 4]` for two rows, or `[1, 2, 3, 4]` for one",
        fix=f", {right.text}",
    )


def decimal_comma(comma: Span) -> Error | None:
    """The error for a comma that stands between two digits, if this one does."""
    source = comma.source
    before = re.search(r"(?<![\w.])[0-9]+\Z", source.text[max(0, comma.start - 40) : comma.start])
    after = re.match(r",[0-9]+", source.text[comma.start : comma.start + 40])
    if not before or not after:
        return None
    span = Span(source, comma.start - len(before[0]), comma.start + len(after[0]))
    point = span.text.replace(",", ".")
    hint = f"write `{point}` for one number; an option is passed by name, as in `sigmoid(s, slope=5)`"
    return error(f"`{span.text}` looks like a number with a decimal comma", span, hint=hint, fix=point)


def foreign_word(word: s.Name) -> Error:
    if word.name in LOGIC_WORDS:
        sign = LOGIC_WORDS[word.name].strip("ab ")
        call = "NOT(a)" if word.name == "not" else f"{word.name.upper()}(a, b)"
        hint = f"write `{LOGIC_WORDS[word.name]}`, or `{call}`"
        return error(f"`{word.name}` is not an operator here", word.span, hint=hint, fix=sign)
    hint = "a comparison gives 0 or 1, so choose by multiplying: `(c > 0) * a + (c <= 0) * b`"
    return error(f"there is no `{word.name}` in a network", word.span, hint=hint)


def exponents(literals: list[Span], names: Collection[str]) -> Iterator[Error]:
    """`2e1` in a file with a name `e1`, and `2e-1` in one that defines `e`."""
    if not any(name[0] in "eE" and re.fullmatch("[eE][0-9]*", name) for name in names):
        return
    for literal in literals:
        for found in re.finditer(EXPONENT, characters.fold(literal.text)):
            factor, letter, sign, digits = found.groups()
            name = letter if sign else letter + digits
            if name in names:
                power = f"({sign}{digits})" if sign else digits
                yield error(
                    f"`{found[0]}` could be a number or a product, since `{name}` is a name here",
                    Span(literal.source, literal.start + found.start(), literal.start + found.end()),
                    hint=f"write `{factor} * 10**{power}` for the number, "
                    f"or `{factor} {name}{f' {sign} {digits}' if sign else ''}` for the product",
                )
