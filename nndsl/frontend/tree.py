"""Builds the syntax tree as Lark parses, and refuses what has two readings on its face."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

import numpy as np
from lark import Token, Transformer

from nndsl.diagnostics import Source, Span, error
from nndsl.frontend import doubts, text
from nndsl.frontend import syntax as s
from nndsl.frontend.table_syntax import parse_table
from nndsl.ir.numbers import Literals

ASCII_OPERATORS = dict(zip("¬∧∨⊕≤≥≠", ["~", "&", "|", "^", "<=", ">=", "!="]))
OPTIONS_LAST = "put the options, which have `=`, last"
SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")


class TreeBuilder(Transformer[Token, Any]):
    """One method for each rule of the grammar. The parser sets `source` for a file and `span` for a line."""

    source: Source
    span: Span
    uses: list[s.Name]
    exponents: list[Span]

    def at(self, token: Any) -> Span:
        return Span(self.source, token.start_pos, token.end_pos)

    def word(self, token: Token) -> s.Name:
        return s.Name(self.at(token), text.name(token.value))

    def head(self) -> tuple[Span, tuple[s.Name, ...]]:
        return self.span, tuple(self.uses)

    # Statements

    def input(self, parts: list[Any]) -> s.Inputs:
        return s.Inputs(*self.head(), parts[0], *(parts[1] or (None, (), ())))

    def output(self, parts: list[Any]) -> s.Outputs:
        return s.Outputs(*self.head(), parts[0], parts[1] or ())

    def neuron(self, parts: list[Any]) -> s.Define:
        return s.Define(*self.head(), "neuron", *parts)

    def layer(self, parts: list[Any]) -> s.Define:
        return s.Define(*self.head(), "layer", *parts)

    def const(self, parts: list[Any]) -> s.Define:
        return s.Define(*self.head(), "const", *parts)

    def param(self, parts: list[Any]) -> s.Define:
        return s.Define(*self.head(), "param", *parts)

    def formula(self, parts: list[Any]) -> s.Gate:
        (name, parameters), value = parts
        return s.Gate(*self.head(), name, parameters, value, (), [])

    def gate(self, parts: list[Any]) -> s.Gate:
        (name, parameters), results = parts
        return s.Gate(*self.head(), name, parameters, None, results, [])

    def loop(self, parts: list[Any]) -> s.Loop:
        return s.Loop(*self.head(), self.word(parts[0]), parts[1], [])

    def use(self, parts: list[Any]) -> s.Use:
        return s.Use(*self.head(), self.text(parts))

    def claim(self, parts: list[Any]) -> s.Assert:
        return s.Assert(*self.head(), parts[0], parts[1] or ())

    def table(self, parts: list[Any]) -> s.Table:
        return parse_table(self.span)

    def ports(self, parts: list[Any]) -> tuple[Any, ...]:
        return tuple(parts)

    exprs = ports

    def port(self, parts: list[Any]) -> s.Target:
        name, subscript = self.word(parts[0]), parts[1]
        return s.Target(name.span.to(subscript.span) if subscript else name.span, name, subscript)

    def type(self, parts: list[Any]) -> tuple[s.Name | None, tuple[s.Expr, ...], tuple[s.Text, ...]]:
        if len(parts) == 1:
            return None, (), parts[0]
        return self.word(parts[0]), parts[2] or (), ()

    def labels(self, parts: list[Any]) -> tuple[s.Text, ...]:
        return tuple(self.text([part]) for part in parts)

    def signature(self, parts: list[Any]) -> tuple[s.Name, tuple[s.Parameter, ...]]:
        parameters = tuple(parts[2:-1])
        for earlier, later in pairwise(parameters):
            if earlier.default and not later.default:
                raise error("an argument stands after an option", later.name.span, hint=OPTIONS_LAST)
        return self.word(parts[0]), parameters

    def parameter(self, parts: list[Any]) -> s.Parameter:
        return s.Parameter(self.word(parts[0]), parts[1])

    # Expressions

    def chain(self, kind: str, parts: list[Any]) -> s.Chain:
        ops = tuple(ASCII_OPERATORS.get(op.value, op.value) for op in parts[1::2])
        return s.Chain(parts[0].span.to(parts[-1].span), kind, tuple(parts[::2]), ops)

    def compare(self, parts: list[Any]) -> s.Chain:
        chain = self.chain("compare", parts)
        doubts.check_comparison(chain)
        return chain

    def logic(self, parts: list[Any]) -> s.Chain:
        return self.chain("logic", parts)

    def sum(self, parts: list[Any]) -> s.Chain:
        return self.chain("sum", [x for part in parts for x in (part if type(part) is list else [part])])

    def product(self, parts: list[Any]) -> s.Chain:
        operands, ops, op = [parts[0]], [], ""
        for part in parts[1:]:
            if isinstance(part, Token):
                op = "·" if self.at(part).text in "·⋅" else part.value
            else:
                operands.append(part)
                ops.append(op)
                op = ""
        chain = s.Chain(parts[0].span.to(parts[-1].span), "product", tuple(operands), tuple(ops))
        doubts.check_product(chain)
        return chain

    def term(self, parts: list[Any]) -> list[Any] | s.Chain:
        """Several terms and the signs between them, for `sum` to take in; after a bias, a whole sum."""
        tokens = parts[0].value
        signed = tokens[0].type == "SIGN"
        whole = signed or [token.type for token in tokens[:2]] == ["NUMBER", "SIGN"]
        found: list[Any] = [self.number([tokens[signed]])] if whole else []
        found = [self.unary([tokens[0], *found])] if signed else found
        weight = None
        for token in tokens[whole + signed :]:
            if token.type == "NUMBER":
                weight = self.number([token])
            elif token.type == "SIGN" or weight is None:
                found.append(token if token.type == "SIGN" else self.name([token]))
            else:
                name = self.name([token])
                if name.name in doubts.FOREIGN_WORDS:
                    raise doubts.foreign_word(name)
                found.append(s.Chain(weight.span.to(name.span), "product", (weight, name), ("",)))
                weight = None
        return self.chain("sum", found) if whole else found

    def unary(self, parts: list[Any]) -> s.Unary:
        op, operand = parts
        return s.Unary(self.at(op).to(operand.span), ASCII_OPERATORS.get(op.value, op.value), operand)

    def power(self, parts: list[Any]) -> s.Power:
        base, exponent = parts
        if isinstance(base, s.Name) and base.name == "e":
            # Still looked up, but never reported as unknown or taken for an input.
            self.uses.remove(base)
        return s.Power(base.span.to(exponent.span), base, exponent)

    def superscript(self, parts: list[Any]) -> s.Power:
        span = self.at(parts[1])
        return self.power([parts[0], s.Literal(span, text.number(parts[1].translate(SUPERSCRIPTS), span))])

    def index(self, parts: list[Any]) -> s.Index:
        base, subscript = parts
        if isinstance(base, s.Items | s.Row) and base.span.end < subscript.span.start:
            raise doubts.missing_comma(base.span, subscript.span)
        return s.Index(base.span.to(subscript.span), base, subscript)

    def subscript(self, parts: list[Any]) -> s.Subscript:
        return s.Subscript(self.at(parts[0]).to(self.at(parts[-1])), tuple(parts[1:-1]))

    def slice(self, parts: list[Any]) -> s.Slice:
        return s.Slice(*parts[:3])

    def name(self, parts: list[Any]) -> s.Name:
        name = self.word(parts[0])
        self.uses.append(name)
        return name

    def call(self, parts: list[Any]) -> s.Call:
        function, given = self.word(parts[0]), parts[2:-1]
        args = tuple(arg for arg in given if not isinstance(arg, s.Option))
        if any(isinstance(arg, s.Option) for arg in given[: len(args)]):
            late = args[-1].span
            doubt = doubts.decimal_comma(Span(self.source, late.start - 1, late.start))
            raise doubt or error("an argument stands after an option", late, hint=OPTIONS_LAST)
        return s.Call(function.span.to(self.at(parts[-1])), function, args, tuple(given[len(args) :]))

    def option(self, parts: list[Any]) -> s.Option:
        name, value = self.word(parts[0]), parts[1]
        if (name.name, value.span.text) == ("p", "inf"):
            self.uses.remove(value)
        return s.Option(name, value)

    def group(self, parts: list[Any]) -> s.Group:
        return s.Group(self.at(parts[0]).to(self.at(parts[2])), parts[1])

    def number(self, parts: list[Any]) -> s.Literal:
        span, digits = self.at(parts[0]), parts[0].value
        if "e" in digits or "E" in digits:
            self.exponents.append(span)
        return s.Literal(span, text.number(digits, span))

    def hole(self, parts: list[Any]) -> s.Hole:
        return s.Hole(self.at(parts[0]))

    def text(self, parts: list[Any]) -> s.Text:
        span = self.at(parts[0])
        return s.Text(span, text.label(span.text))

    def row(self, parts: list[Any]) -> s.Row:
        span, written = self.at(parts[0]), parts[0].value
        if "e" in written or "E" in written:
            self.exponents.append(span)
        return s.Row(span, Literals(np.array("".join(written[1:-1].split()).split(","), "S")))

    def items(self, parts: list[Any]) -> s.Items:
        for item in parts[1:-1]:
            doubts.check_item(item)
        return s.Items(self.at(parts[0]).to(self.at(parts[-1])), tuple(parts[1:-1]))
