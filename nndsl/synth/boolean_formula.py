"""Formulas of logic as textbooks write them: `A'.B' + AB`, `not (a or b)`, `S = A ⊕ B; C = AB`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedToken

from nndsl import limits
from nndsl.diagnostics import Error, Source, Span, brief, error
from nndsl.elaborate.port_statements import natural
from nndsl.emit.nn_spelling import Names
from nndsl.syntax import characters
from nndsl.syntax.lalr import lark_for, one_pattern
from nndsl.synth.formula_variables import Factoring, Variables, splits
from nndsl.synth.minterms import Terms, find_terms

LONGEST = 100_000
CLOSERS = {"(": ")", "[": "]", "{": "}"}
WORDS = {"not": "F_NOT", "and": "F_AND", "nand": "F_AND", "xor": "F_XOR", "xnor": "F_XOR"}
WORDS |= {"or": "F_OR", "nor": "F_OR", "implies": "F_IMPLIES", "iff": "F_IMPLIES"}
OPERATORS = {"f_and": "&", "f_xor": "^", "f_or": "|", "boolean": "^"}
INVERTING = {"nand", "nor", "xnor", "iff", "<->", "<=>", "==", *"↑⊼↓⊽⊙↔⇔≡"}
HEAD = re.compile(r"\s*([^\W\d]\w*)\s*(?:\(([\w\s,]*)\)\s*)?=(?![=>])")
CONSTANTS = ("0", "1", "false", "true")
MOST_LITERALS = 100_000


class BooleanFormula(NamedTuple):
    op: str
    """One of `& | ^ ~`, or with no parts a variable's name, `0` or `1`."""
    parts: tuple[BooleanFormula, ...] = ()

    @property
    def opposite(self) -> BooleanFormula:
        return self.parts[0] if self.op == "~" else BooleanFormula("~", (self,))

    def written(self, names: Mapping[str, str], inner: bool = False) -> str:
        """As a `.nn` expression, with brackets that leave no doubt."""
        parts = [part.written(names, inner=True) for part in self.parts]
        if len(parts) < 2:
            return f"~{parts[0]}" if parts else names.get(self.op, self.op)
        return ("({})" if inner else "{}").format(f" {self.op} ".join(parts))


class Output(NamedTuple):
    name: str
    """Empty if it was given none."""
    formula: BooleanFormula
    ignored: BooleanFormula | None
    """True on the rows that do not matter."""


class Formulas(NamedTuple):
    inputs: list[str]
    outputs: list[Output]


class _OutputDefinition(NamedTuple):
    """`F(A, B) = ...` names the output, and puts the inputs in order."""

    name: str
    head: Span
    inputs: list[str]
    body: Span


def _joined(op: str, parts: Sequence[BooleanFormula]) -> BooleanFormula:
    if not parts:
        return BooleanFormula("1" if op == "&" else "0")
    return BooleanFormula(op, tuple(parts)) if parts[1:] else parts[0]


def _of_rows(rows: Iterable[int], inputs: Sequence[str], maxterms: bool = False) -> BooleanFormula:
    """A sum of minterms, or a product of maxterms. The first input is the most significant."""
    outer, inner = "&|" if maxterms else "|&"
    literals = [(BooleanFormula(name).opposite, BooleanFormula(name)) for name in inputs]
    terms = []
    for row in rows:
        bits = f"{row:0{len(inputs)}b}"
        terms.append(_joined(inner, [pair[int(bit) ^ maxterms] for pair, bit in zip(literals, bits)]))
    return _joined(outer, terms)


def _value(formula: BooleanFormula, end: int | None) -> Token:
    token = Token("F_VALUE", "", end_pos=end)
    token.value = formula
    return token


@cache
def _lark() -> Lark:
    return lark_for("boolean")


@cache
def _scanner() -> re.Pattern[str]:
    own = [(one.name, one.pattern.to_regexp()) for one in _lark().terminals if one.name.startswith("F_")]
    return re.compile(one_pattern(own) + r"|(?P<OTHER>\S)")


def read_formulas(written: str) -> Formulas:
    limits.check(len(written), LONGEST, "characters in a formula")
    return _FormulaReader(Source("<formula>", written)).formulas()


class _FormulaReader:
    def __init__(self, source: Source) -> None:
        self.source, self.text = source, characters.fold(source.text)
        self.used: set[str] = set()
        self.literals = 0
        self.definitions = [self.definition(*part.span()) for part in re.finditer(r"[^;\s][^;]*", self.text)]
        self.listed = list(dict.fromkeys(name for one in self.definitions for name in one.inputs))

    def fault(self, title: str, token: Token, hint: str) -> Error:
        return error(title, Span(self.source, token.start_pos or 0, token.end_pos or 0), hint=hint)

    def definition(self, start: int, end: int) -> _OutputDefinition:
        head = HEAD.match(self.text, start, end)
        body = Span(self.source, head.end() if head else start, end)
        if not head:
            return _OutputDefinition("", body, [], body)
        inputs = list(dict.fromkeys(re.findall(r"\w+", head[2] or "")))
        return _OutputDefinition(head[1], Span(self.source, *head.span(1)), inputs, body)

    def formulas(self) -> Formulas:
        if not self.definitions:
            raise error("the formula is empty", hint="write one such as `A'.B + A.B'`")
        scanned = [self.scan(definition) for definition in self.definitions]
        factors = self.factors([tokens for tokens, _ in scanned])
        outputs = [
            Output(one.name, self.formula(self.split(tokens, factors), one.body.start), ignored)
            for one, (tokens, ignored) in zip(self.definitions, scanned)
        ]
        names = Counter(output.name for output in outputs)
        for name, head, _, _ in self.definitions:
            if name and (name in self.used or names[name] > 1):
                raise error(f"`{name}` names two things", head, hint="give each output a name of its own")
        return Formulas([*self.listed, *sorted(self.used - set(self.listed), key=natural)], outputs)

    def scan(self, definition: _OutputDefinition) -> tuple[list[Token], BooleanFormula | None]:
        """The tokens, with one for each list of numbered rows, and the rows that do not matter."""
        body, inputs = definition.body, definition.inputs or self.listed
        terms = find_terms(body, self.text, inputs, self.listed)
        self.literals += len(inputs) * sum(len(one.rows) for one in terms)
        limits.check(self.literals, MOST_LITERALS, "variables in the numbered rows, once written out", body)
        if terms and self.definitions[1:] == [definition] and definition.name in ("d", "dc"):
            hint = "write them after the function, as `+ d(3)`, or give this output another name"
            raise error("these could be don't cares or a second output", definition.head, hint=hint)
        ignored, end = [], body.end
        while terms and terms[-1].kind == "ignored" and not self.text[terms[-1].span.end : end].strip():
            ignored += terms[-1].rows
            before = self.text[body.start : terms.pop().span.start].rstrip()
            end = body.start + len(before) - before.endswith(tuple("+.*•∙,&|∧∨"))
        tokens, at = [], body.start
        for one in terms:
            self.check_terms(one, ignored)
            value = _value(_of_rows(one.rows, inputs, one.kind == "maxterms"), one.span.end)
            tokens += [*self.tokens(at, one.span.start), value]
            at = one.span.end
        tokens += self.tokens(at, end)
        return tokens, _of_rows(ignored, inputs) if ignored else None

    def check_terms(self, terms: Terms, ignored: list[int]) -> None:
        if terms.kind == "ignored":
            hint = "write them last, as in `F(A, B) = Σm(1, 2) + d(3)`"
            raise error("don't cares cannot stand inside a formula", terms.span, hint=hint)
        if both := set(terms.rows).intersection(ignored):
            title = f"row {min(both)} is among the {terms.kind} and the don't cares"
            raise error(title, terms.span, hint="remove it from one of the two")

    def tokens(self, start: int, end: int) -> Iterator[Token]:
        for found in _scanner().finditer(self.text, start, end):
            kind = WORDS.get(found[0].lower(), found.lastgroup or "")
            if found[0][0] in "Σ∑Π∏" and (found[0] in "∑∏" or re.fullmatch(r".[mM][0-9]*", found[0])):
                hint = "put the numbers of the rows in brackets, as in `F(A, B) = Σm(1, 2)`"
                raise error("this is not a list of rows", Span(self.source, *found.span()), hint=hint)
            yield Token(kind, found[0], found.start(), end_pos=found.end())

    def factors(self, formulas: list[list[Token]]) -> dict[str, list[str]]:
        """The variables that each word is a product of."""
        words = [
            token
            for tokens in formulas
            for token in tokens
            if token.type == "F_WORD" and not token[0].isdigit() and token.lower() not in CONSTANTS
        ]
        spaced = any(
            b.type == "F_AND"
            or (a.type in ("F_WORD", "F_PRIME") and b.type == "F_WORD" and a.end_pos != b.start_pos)
            for tokens in formulas
            for a, b in pairwise(tokens)
        )
        distinct = set(map(str, words))
        variables = Variables(distinct, self.listed, spaced)
        readings = {word: variables.read(word) for word in distinct}
        for word in words:
            if not readings[word].certain:
                raise self.one_or_several(word, readings)
        return {word: reading.factors for word, reading in readings.items()}

    def one_or_several(self, word: Token, readings: dict[str, Factoring]) -> Error:
        if ways := splits(word, self.listed):
            hint = f"write `{' '.join(ways[0])}` or `{' '.join(ways[1])}`"
            return self.fault(f"`{word}` could be either of two products", word, hint)
        several = {factor for reading in readings.values() for factor in reading.factors}
        whole = {
            name for one, (factors, certain) in readings.items() for name in (factors if certain else [one])
        }
        first = self.definitions[0]
        name = first.name or Names([*several, *whole, *(one.name for one in self.definitions)]).new("F")

        def with_inputs(names: set[str]) -> str:
            inputs = ", ".join([*self.listed, *sorted(names - set(self.listed), key=natural)])
            return f"`{name}({inputs}) = {brief(self.source.text[first.body.start :])}`"

        hint = (
            f"list the inputs: {with_inputs(several)} for the product `{' '.join(readings[word].factors)}`, "
            f"or {with_inputs(whole)} for one variable"
        )
        return self.fault(f"`{word}` could be one variable or several", word, hint)

    def split(self, tokens: list[Token], factors: dict[str, list[str]]) -> Iterator[Token]:
        for token in tokens:
            if token.type == "F_WORD" and token in factors:
                at = token.start_pos or 0
                for factor in factors[token]:
                    yield Token("F_WORD", factor, at, end_pos=at + len(factor))
                    at += len(factor)
            else:
                yield token

    def formula(self, tokens: Iterable[Token], start: int) -> BooleanFormula:
        parsers: list[Any] = [_lark().parse_interactive("")]
        opened: list[Token] = []
        token = Token("$END", "", start, end_pos=start)
        try:
            for token in tokens:
                if token in CLOSERS:
                    opened.append(token)
                    parsers.append(_lark().parse_interactive(""))
                    limits.check(len(opened), limits.BRACKET_DEPTH, "levels of nesting in a formula")
                elif token in CLOSERS.values():
                    if not opened or CLOSERS[opened.pop()] != token:
                        raise self.fault(f"this `{token}` closes nothing", token, "pair up the brackets")
                    inner = self.built(parsers.pop().feed_eof())
                    parsers[-1].feed_token(_value(inner, token.end_pos))
                elif token.type == "OTHER":
                    hint = "the operators are ' . + ^ and the words not, and, or, xor, nand, nor and xnor"
                    raise self.fault(f"`{token}` has no meaning in a formula", token, hint)
                else:
                    parsers[-1].feed_token(token)
            if opened:
                raise self.fault(f"this `{opened[-1]}` is never closed", opened[-1], "pair up the brackets")
            token = Token("$END", "", token.end_pos, end_pos=token.end_pos)
            return self.built(parsers[0].feed_eof())
        except UnexpectedToken:
            place = f"before `{token}`" if token else "at the end of the formula"
            hint = "an operator stands between two values, as in `A + B` or `a and b`"
            raise self.fault(f"a variable is missing {place}", token, hint) from None

    def built(self, tree: Tree[Token]) -> BooleanFormula:
        signs = [child for child in tree.children if isinstance(child, Token)]
        if tree.data == "f_not":
            [value] = [sign for sign in signs if sign.type in ("F_WORD", "F_VALUE")]
            result: BooleanFormula = self.variable(value) if value.type == "F_WORD" else value.value
            return result if len(signs) % 2 else result.opposite
        parts = tuple(self.built(child) for child in tree.children if isinstance(child, Tree))
        if len(parts) == 1:
            return parts[0]
        odd = [sign for sign in signs if sign.lower() in INVERTING or tree.data == "boolean"]
        if odd and len(parts) > 2:
            hint = f"add brackets, as in `(a {odd[0]} b) {odd[0]} c`"
            raise self.fault(f"it is not clear what this `{odd[0]}` covers", odd[0], hint)
        if odd and odd[0].lower() not in INVERTING:
            return BooleanFormula("|", (parts[0].opposite, parts[1]))
        result = BooleanFormula(OPERATORS[tree.data], parts)
        return result.opposite if odd else result

    def variable(self, word: Token) -> BooleanFormula:
        if word.lower() in CONSTANTS:
            return BooleanFormula(str(characters.typed_number(word)))
        if word[0].isdigit():
            hint = "the constants are 0 and 1; for a truth table, use `--bits`"
            raise self.fault(f"`{word}` is not a variable", word, hint)
        self.used.add(str(word))
        return BooleanFormula(str(word))
