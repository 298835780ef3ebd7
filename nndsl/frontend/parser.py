"""Text to syntax tree. Each line is parsed by itself, so every syntax error is found in one run."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator
from functools import cache
from importlib import resources
from typing import Any

from lark import Lark, Token, UnexpectedToken
from lark.lexer import TerminalDef

from nndsl import limits
from nndsl.diagnostics import Diagnostic, Error, Source, Span, error
from nndsl.frontend import syntax as s
from nndsl.frontend import text
from nndsl.frontend.lines import CLOSERS, OPENERS, logical_lines
from nndsl.frontend.syntax_errors import explain
from nndsl.frontend.tree import TreeBuilder

LETTERS = {"NAME": "a", "NUMBER": "1", "SIGN": "+", "OPEN": "(", "CLOSE": ")"}
# Most of a large file is `+ 0.5 x - y`, each term of which would cost the parser ten steps.
PLAIN_TERMS = re.compile(r"(?<=[a1]\+)1?a(?:\+1?a)*(?=[+)]|$)|(?<=\()\+?1(?:\+1?a)+(?=\))")
# Spaces, comments and rows of plain numbers cost little to read; anything else is a word.
FREE, WORD = r"(?:\s++|#[^\r\n]*+|\[(?:[-+.\deE\s]*+,){2}[-+.,\deE\s]*+\])*+", r"(?:[\w.]++|.)"
IN_BLOCKS = ("_NEURON", "_LAYER", "_CONST", "_FOR", "_ASSERT")

# Lark binds its callbacks when the parser is built, so one builder serves every file, in turn.
_builder = TreeBuilder()
_turn = threading.Lock()


class _KeepTokens:
    """Lark drops terminals that no rule uses, unless a post-lexer asks for them."""

    always_accept = ("COMMENT", "NEWLINE", "STRAY")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def lark_for(start: str, **options: Any) -> Lark:
    grammar = resources.files("nndsl.grammar").joinpath("nn.lark").read_text("utf-8")
    return Lark(grammar, start=start, parser="lalr", lexer="basic", **options)


def one_pattern(terminals: Iterable[TerminalDef]) -> str:
    """A match's `lastgroup` is the first of these that fits."""
    return "|".join(f"(?P<{terminal.name}>{terminal.pattern.to_regexp()})" for terminal in terminals)


@cache
def _lark() -> Lark:
    return lark_for("line", postlex=_KeepTokens(), transformer=_builder)


@cache
def _state() -> Any:
    return _lark().parse_interactive("").parser_state


@cache
def _scanner() -> re.Pattern[str]:
    """The grammar's terminals in one pattern, each with the spaces after it, unless they indent a line.

    Lark's own lexer also counts lines, at three times the cost.
    """
    ordered = sorted(
        _lark().terminals, key=lambda terminal: (-terminal.priority, -terminal.pattern.max_width)
    )
    return re.compile(f"(?:{one_pattern(ordered)})(?:(?<!\\n) *+)?+")


def tokens(written: str) -> Iterator[Token]:
    """Every token but spaces, comments and line ends included. Values have their look-alikes folded."""
    ignored = _lark().ignore_tokens
    for found in _scanner().finditer(text.fold(written)):
        if (kind := found.lastgroup or "") not in ignored:
            # `Token(...)` itself takes twice as long, over fields that are not used here.
            token = str.__new__(Token, value := found[kind])
            token.type, token.value, token.line, token.column = kind, value, None, None
            token.start_pos, token.end_pos = found.span(kind)
            yield token


def parse(source: Source) -> tuple[s.File, list[Diagnostic]]:
    """The statements that parse, and an error for each line that does not."""
    _check_length(source)
    file = s.File(source, [], [], [])
    problems: list[Diagnostic] = []
    blocks: list[tuple[list[s.Statement], Span]] = []

    def without_comments() -> Iterator[Token]:
        for token in tokens(source.text):
            if token.type == "COMMENT":
                file.comments.append(_builder.at(token))
            else:
                yield token

    with _turn:
        _builder.source, _builder.exponents = source, file.exponents
        for line in logical_lines(without_comments()):
            span = _builder.at(line[0]).to(_builder.at(line[-1]))
            if line[0].type == "RBRACE":
                if blocks:
                    blocks.pop()
                else:
                    problems += error("this `}` closes nothing", span, hint="remove it").diagnostics
                continue
            try:
                statement = _statement(line, span)
                if blocks and line[0].type not in IN_BLOCKS:
                    title = f"`{span.text.split()[0]}` cannot stand inside a block"
                    raise error(
                        title, span, hint="move it to the top level, or close the block above with `}`"
                    )
            except Error as fault:
                problems += fault.diagnostics
                statement = _broken(line, span)
            (blocks[-1][0] if blocks else file.statements).append(statement)
            if line[0].type == "_TABLE":
                return file, problems  # Its rows would each be reported as a bad statement.
            if line[-1].type == "_OPEN":
                body = statement.body if isinstance(statement, s.Gate | s.Loop | s.Broken) else []
                blocks.append((body, _builder.at(line[-1])))
                limits.check(len(blocks), limits.BLOCK_DEPTH, "blocks inside one another", span)
    for _, brace in blocks:
        problems += error("this `{` is never closed", brace, hint="add `}` after its last line").diagnostics
    return file, problems


def _check_length(source: Source) -> None:
    """Counted in one match, since parsing a file to find that it is too long would take a minute."""
    if len(source.text) > limits.WORDS:
        limits.check(source.text.count(","), limits.CONNECTIONS, f"numbers in `{source.name}`")
        over = re.match(f"(?:{FREE}{WORD}){{{limits.WORDS + 1}}}+", source.text) is not None
        limits.check(limits.WORDS + over, limits.WORDS, f"names, numbers and signs in `{source.name}`")


def _statement(line: list[Token], span: Span) -> s.Statement:
    if len(line) > limits.BRACKET_DEPTH:
        _check_depth(line)
    _builder.span, _builder.uses = span, []
    state = _state()
    state.state_stack[1:], state.value_stack[:] = [], []
    outline = "".join([LETTERS.get(token.type, " ") for token in line])
    runs = dict(found.span() for found in PLAIN_TERMS.finditer(outline))
    at = 0
    try:
        while at < len(line):
            state.feed_token(_term(line[at : runs[at]]) if at in runs else line[at])
            at = runs.get(at, at + 1)
        statement: s.Statement = state.feed_token(Token("$END", ""), True)
    except UnexpectedToken:
        raise explain(line, at, _builder.at) from None
    return statement


def _term(parts: list[Token]) -> Token:
    token = Token("TERM", "")
    token.value = parts
    return token


def _check_depth(line: list[Token]) -> None:
    """Brackets, and runs such as `- - -x`, `a**b**c` and `x[0][0]`, all nest the tree."""
    runs = [0]
    previous = ""
    for token in line:
        kind = token.type
        if kind in OPENERS:
            runs[-1] += previous == "RIGHT"
            runs.append(0)
        elif kind in CLOSERS and len(runs) > 1:
            runs.pop()
        elif kind in ("_POWER", "NOT") or (kind == "SIGN" and previous in ("SIGN", "NOT", "_POWER")):
            runs[-1] += 1
        elif kind in ("SIGN", "TIMES", "COMMA", "AND", "OR", "XOR", "COMPARE"):
            runs[-1] = 0
        previous = kind
        if len(runs) + sum(runs) > limits.BRACKET_DEPTH + 1:
            limits.check(len(runs) + sum(runs), limits.BRACKET_DEPTH, "levels of nesting", _builder.at(token))


def _broken(line: list[Token], span: Span) -> s.Broken:
    kind = line[0].type.strip("_").lower()
    names = []
    for token in line[:2] if kind == "for" else line if kind not in ("assert", "output") else ():
        if token.type in ("EQUAL", "COLON", "OPEN"):
            break
        if token.type in ("NAME", "CALL"):
            names.append(_builder.word(token))
    return s.Broken(span, (), kind, tuple(names), [])
