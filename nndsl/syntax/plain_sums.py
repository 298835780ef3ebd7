"""Reads the tokens `SUM` and `TERMS`, which make up most of a large file."""

from __future__ import annotations

import re

from nndsl.diagnostics import Span
from nndsl.ir.numbers import decimal, decimals
from nndsl.syntax import ambiguity, characters
from nndsl.syntax import ast as s

NUMBER = r"[0-9.]++(?:[eE][-+]?[0-9]++)?+"
TERM = re.compile(
    rf"""(?=.)
    ([-+ \r\n]*+)                      # Its signs, with the spaces round them,
    ({NUMBER})?+ ([ *]++(?=\w))?+      # a number and what stands after it,
    (\w*+) (?:\[([0-9]++)\])?+         # a name and its index,
    (?:(\ *+\*\ *+) ({NUMBER}))?+      # and the `*` and the number of `x * 2`.""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)


def read_sum(span: Span, text: str) -> s.PlainSum | s.Chain:
    """`text` is that of the span, with its look-alikes folded."""
    names, weights, constants = [], [], []
    terms = TERM.findall(text)
    for signs, before, _, name, _, _, after in terms:
        digits = before or after or "1"
        if "-" in signs and signs.count("-") == 1:
            digits = "-" + digits
        if name:
            names.append(name)
            weights.append(digits)
        else:
            constants.append(digits)
    if not names or len(constants) > 1 or not ambiguity.FOREIGN_WORDS.isdisjoint(names):
        return _chain(span)
    bias = decimal(constants[0]) if constants else 0
    indices = (
        [int(index) if index else None for _, _, _, name, index, _, _ in terms if name]
        if "[" in text
        else None
    )
    return s.PlainSum(span, tuple(names), indices, decimals(weights), bias, not terms[0][3], _chain)


def _chain(span: Span) -> s.Chain:
    ops, operands = read_terms(span, whole=True)
    return s.Chain(span, "sum", tuple(operands), tuple(ops))


def read_terms(span: Span, whole: bool = False) -> tuple[list[str], list[s.Expr]]:
    """The signs and operands that the grammar's other rules would make of the same text."""
    source, end = span.source, span.start
    term: s.Expr
    factor: s.Expr
    operands: list[s.Expr] = []
    ops: list[str] = []
    for signs, digits, gap, word, index, late_gap, late_digits in TERM.findall(characters.fold(span.text)):
        first = end = end + len(signs)
        if digits:
            end += len(digits)
            term = s.new(s.Literal, (s.new(Span, (source, first, end)), decimal(digits)))
        if word:
            start = end + len(gap)
            end = start + len(word)
            factor = name = s.new(s.Name, (s.new(Span, (source, start, end)), word))
            if index:
                opening, end = end, end + len(index) + 2
                selector = s.Literal(Span(source, opening + 1, end - 1), int(index))
                subscript = s.Subscript(Span(source, opening, end), (selector,))
                factor = s.Index(Span(source, start, end), name, subscript)
            if not digits:
                term = factor
        unary = signs.lstrip()
        if operands or not whole:
            ops.append(unary[0])
            unary = unary[1:].lstrip()
        if unary:
            first -= len(unary)
            term = s.Unary(Span(source, first, term.span.end), unary[0], term)
        if digits and word:
            if "*" not in gap and not index and word in ambiguity.FOREIGN_WORDS:
                raise ambiguity.foreign_word(name)
            term = _product(term, gap, factor)
        elif late_digits:
            start = end + len(late_gap)
            end = start + len(late_digits)
            term = _product(term, late_gap, s.Literal(Span(source, start, end), decimal(late_digits)))
        operands.append(term)
    return ops, operands


def _product(left: s.Expr, gap: str, right: s.Expr) -> s.Chain:
    source, start, end = right.span
    times = characters.product_sign(source.text[start - len(gap.lstrip())]) if "*" in gap else ""
    return s.new(s.Chain, (s.new(Span, (source, left.span.start, end)), "product", (left, right), (times,)))
