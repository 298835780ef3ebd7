"""Reads the tokens `SUM` and `TERMS`, which make up most of a large file."""

from __future__ import annotations

import re

from nndsl.diagnostics import Span
from nndsl.ir.numbers import decimal, decimals
from nndsl.syntax import ambiguity, characters
from nndsl.syntax import ast as s

TERM = re.compile(
    r"""(?=.)
    ([-+ \r\n]*+)                              # Its signs, with the spaces round them,
    ((?:[0-9.]++(?:[eE][-+]?[0-9]++)?+)?+)     # its number,
    ((?:[ *]++(?=\w))?+)                       # what stands between,
    (\w*+)                                     # its name,
    (?:\[([0-9]++)\])?+                        # and its index.""",
    re.ASCII | re.DOTALL | re.VERBOSE,
)


def read_sum(span: Span, text: str) -> s.PlainSum | s.Chain:
    """`text` is that of the span, with its look-alikes folded."""
    names, weights, constants = [], [], []
    terms = TERM.findall(text)
    for signs, digits, _, name, _ in terms:
        if "-" in signs and signs.count("-") == 1:
            digits = "-" + (digits or "1")
        if name:
            names.append(name)
            weights.append(digits or "1")
        else:
            constants.append(digits)
    if not names or len(constants) > 1 or not ambiguity.FOREIGN_WORDS.isdisjoint(names):
        return _chain(span)
    bias = decimal(constants[0]) if constants else 0
    indices = [int(index) if index else None for *_, name, index in terms if name] if "[" in text else None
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
    for signs, digits, gap, word, index in TERM.findall(characters.fold(span.text)):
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
            times = characters.product_sign(source.text[start - len(gap.lstrip())]) if "*" in gap else ""
            term = s.new(s.Chain, (s.new(Span, (source, first, end)), "product", (term, factor), (times,)))
        operands.append(term)
    return ops, operands
