"""Formulas of logic as textbooks write them: `A'.B' + AB`, `not (a or b)`, `S = A ⊕ B; C = AB`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from functools import cache
from typing import Any, NamedTuple

from lark import Lark, Token, Tree, UnexpectedToken

from nndsl import limits
from nndsl.diagnostics import Error, Source, Span, error
from nndsl.frontend import text
from nndsl.frontend.parser import lark_for, one_pattern
from nndsl.frontend.ports import natural

LONGEST = 100_000
CLOSERS = {"(": ")", "[": "]", "{": "}"}
WORDS = {"not": "F_NOT", "and": "F_AND", "nand": "F_AND", "xor": "F_XOR", "xnor": "F_XOR"}
WORDS |= {"or": "F_OR", "nor": "F_OR", "implies": "F_IMPLIES", "iff": "F_IMPLIES"}
OPERATORS = {"f_and": "&", "f_xor": "^", "f_or": "|", "boolean": "^"}
INVERTING = {"nand", "nor", "xnor", "iff", "<->", "<=>", "==", *"↑⊼↓⊽⊙↔⇔≡"}
HEAD = re.compile(r"\s*([^\W\d]\w*)\s*(?:\(([\w\s,]*)\)\s*)?=(?![=>])")


class Formula(NamedTuple):
    op: str
    """One of `& | ^ ~`, or with no parts a variable's name, `0` or `1`."""
    parts: tuple[Formula, ...] = ()

    @property
    def opposite(self) -> Formula:
        return self.parts[0] if self.op == "~" else Formula("~", (self,))

    def written(self, names: Mapping[str, str], inner: bool = False) -> str:
        """As a `.nn` expression, with brackets that leave no doubt."""
        parts = [part.written(names, inner=True) for part in self.parts]
        if len(parts) < 2:
            return f"~{parts[0]}" if parts else names.get(self.op, self.op)
        return ("({})" if inner else "{}").format(f" {self.op} ".join(parts))


class Formulas(NamedTuple):
    inputs: list[str]
    outputs: list[tuple[str, Formula]]
    """An output that was given no name has an empty one."""


@cache
def _lark() -> Lark:
    return lark_for("boolean")


@cache
def _scanner() -> re.Pattern[str]:
    own = [terminal for terminal in _lark().terminals if terminal.name.startswith("F_")]
    return re.compile(one_pattern(own) + r"|(?P<OTHER>\S)")


def read_formulas(written: str) -> Formulas:
    limits.check(len(written), LONGEST, "characters in a formula")
    reader = _Reader(Source("<formula>", written))
    outputs = [reader.definition(*part.span()) for part in re.finditer(r"[^;\s][^;]*", reader.text)]
    if not outputs:
        raise error("the formula is empty", hint="write one such as `A'.B + A.B'`")
    for (name, _), span in zip(outputs, reader.heads):
        if name and (name in reader.used or [other for other, _ in outputs].count(name) > 1):
            raise error(f"`{name}` names two things", span, hint="give each output a name of its own")
    rest = sorted(reader.used - set(reader.listed), key=natural)
    return Formulas([*dict.fromkeys(reader.listed), *rest], outputs)


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source, self.text = source, text.fold(source.text)
        self.used: set[str] = set()
        self.listed: list[str] = []
        self.heads: list[Span] = []
        bodies = " ".join(
            part[found.end() :] if (found := HEAD.match(part)) else part for part in self.text.split(";")
        )
        arguments = " ".join(found[2] or "" for found in HEAD.finditer(self.text))
        self.given = set(re.findall(r"\w+", arguments))
        self.letters = {word for word in (*re.findall(r"\w+", bodies), *self.given) if len(word) == 1}

    def fault(self, title: str, token: Token, hint: str) -> Error:
        return error(title, Span(self.source, token.start_pos or 0, token.end_pos or 0), hint=hint)

    def definition(self, start: int, end: int) -> tuple[str, Formula]:
        """`F(A, B) = ...` names the output, and puts the inputs in order."""
        head = HEAD.match(self.text, start, end)
        self.heads.append(Span(self.source, *(head.span(1) if head else (start, end))))
        if not head:
            return "", self.formula(start, end)
        self.listed += re.findall(r"\w+", head[2] or "")
        return head[1], self.formula(head.end(), end)

    def tokens(self, start: int, end: int) -> Iterator[Token]:
        for found in _scanner().finditer(self.text, start, end):
            word, at = found[0], found.start()
            kind = WORDS.get(word.lower(), found.lastgroup or "")
            for piece in self.factors(word) if kind == "F_WORD" else [word]:
                yield Token(kind, piece, at, end_pos=at + len(piece))
                at += len(piece)

    def factors(self, word: str) -> list[str]:
        """`AB` and `x1x2` are products. So is `ab`, where `a` and `b` also stand alone."""
        pieces = re.findall(r"[^\W\d_][0-9]*", word)
        if "".join(pieces) != word or word in self.given:
            return [word]
        product = word.isupper() or self.letters.issuperset(pieces) or min(map(len, pieces)) > 1
        return pieces if product else [word]

    def formula(self, start: int, end: int) -> Formula:
        parsers: list[Any] = [_lark().parse_interactive("")]
        opened: list[Token] = []
        token = Token("$END", "", start, end_pos=start)
        try:
            for token in self.tokens(start, end):
                if token in CLOSERS:
                    opened.append(token)
                    parsers.append(_lark().parse_interactive(""))
                    limits.check(len(opened), limits.BRACKET_DEPTH, "levels of nesting in a formula")
                elif token in CLOSERS.values():
                    if not opened or CLOSERS[opened.pop()] != token:
                        raise self.fault(f"this `{token}` closes nothing", token, "pair up the brackets")
                    value = Token("F_VALUE", "")
                    value.value = self.built(parsers.pop().feed_eof())
                    parsers[-1].feed_token(value)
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

    def built(self, tree: Tree[Token]) -> Formula:
        signs = [child for child in tree.children if isinstance(child, Token)]
        if tree.data == "f_not":
            [value] = [sign for sign in signs if sign.type in ("F_WORD", "F_VALUE")]
            result: Formula = self.variable(value) if value.type == "F_WORD" else value.value
            return result if len(signs) % 2 else result.opposite
        parts = tuple(self.built(child) for child in tree.children if isinstance(child, Tree))
        if len(parts) == 1:
            return parts[0]
        odd = [sign for sign in signs if sign.lower() in INVERTING or tree.data == "boolean"]
        if odd and len(parts) > 2:
            hint = f"add brackets, as in `(a {odd[0]} b) {odd[0]} c`"
            raise self.fault(f"it is not clear what this `{odd[0]}` covers", odd[0], hint)
        if odd and odd[0].lower() not in INVERTING:
            return Formula("|", (parts[0].opposite, parts[1]))
        result = Formula(OPERATORS[tree.data], parts)
        return result.opposite if odd else result

    def variable(self, word: Token) -> Formula:
        if word.lower() in ("0", "1", "false", "true"):
            return Formula(str(text.typed_number(word)))
        if word[0].isdigit():
            hint = "the constants are 0 and 1; for a truth table, use `--bits`"
            raise self.fault(f"`{word}` is not a variable", word, hint)
        self.used.add(str(word))
        return Formula(str(word))
