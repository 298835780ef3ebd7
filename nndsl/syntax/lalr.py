"""Lark's LALR(1) table for the grammar, and the shift-reduce loop that runs it.

Lark takes longer to build the table than the rest of a small job does, so the table is kept in `nn.json`.
`python tests/syntax/test_parser.py` writes that file again; until then, the table is built at each start.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Callable, Iterable, Iterator
from importlib import resources
from typing import Any, TypeAlias

from lark import Lark, Token
from lark.grammar import Rule
from lark.parsers.lalr_analysis import Shift

FOLDER = resources.files("nndsl.grammar")
END = Token("$END", "")

State: TypeAlias = dict[str | tuple[str, str], Any]
"""For each symbol that can come next, the state that it leads to, or the `Reduction` to make first.
A pair of symbols holds what `_goto` found."""

Reduction: TypeAlias = tuple[str, int, Callable[[Any, list[Any]], Any] | None, list[int]]
"""A rule's symbol and size; its method, unless it passes its children on as they are; and the places between
its symbols where an optional part is left out, from the right. A named tuple would be slower to unpack."""


class Unexpected(Exception):
    """`at` is the position of the token that does not fit, or the number of tokens if they end too soon."""

    def __init__(self, at: int) -> None:
        self.at = at


class Parser:
    """Calls the method of the builder that is named after each rule, as Lark does with a transformer."""

    def __init__(self, table: dict[str, Any], builder: type) -> None:
        self.terminals: dict[str, str] = table["terminals"]
        self.ignored, self.dropped = set(table["ignored"]), set(table["dropped"])
        reductions: list[Reduction] = [
            (symbol, size, getattr(builder, method) if method else None, gaps)
            for symbol, size, method, gaps in table["rules"]
        ]
        states: list[State] = [{} for _ in table["states"]]
        for state, (shifts, reduces) in zip(states, table["states"]):
            state.update({symbol: states[target] for symbol, target in shifts.items()})
            for rule, symbols in reduces:
                state.update(dict.fromkeys(symbols.split(), reductions[rule]))
        self.start = states[0]
        # The end of a whole line is accepted by shifting it.
        self.start["line"][END.type] = {}

    def parse(self, tokens: list[Token], builder: Any) -> Any:
        state, dropped = self.start, self.dropped
        values: list[Any] = []
        # For each symbol on the stack, the state before it, and where its values start.
        states: list[State] = []
        starts: list[int] = []
        for token in (*tokens, END):
            kind = token.type
            action = state.get(kind)
            while type(action) is tuple:
                symbol, size, build, gaps = action
                if gaps:  # Most rules have none, and a test is quicker than an empty loop.
                    for gap in gaps:
                        values.insert(starts[gap - size] if gap < size else len(values), None)
                if size > 1:
                    del states[1 - size :], starts[1 - size :]
                if build:
                    values[starts[-1] :] = (build(builder, values[starts[-1] :]),)
                state, action = states[-1].get((symbol, kind)) or _goto(states[-1], symbol, kind)
            if action is None:
                raise Unexpected(next(at for at, other in enumerate((*tokens, END)) if other is token))
            states.append(state)
            starts.append(len(values))
            if kind not in dropped:
                values.append(token)
            state = action
        return values[0]


def _goto(below: State, symbol: str, lookahead: str) -> tuple[State, Any]:
    """The state after a reduction, and its action. Unit rules, which only rename a value, are skipped.

    A name passes through ten of them on its way to being an expression, so the answer is kept in the table.
    """
    state = below[symbol]
    while type(action := state.get(lookahead)) is tuple and action[1:] == (1, None, []):
        state = below[action[0]]
    below[symbol, lookahead] = state, action
    return state, action


class _KeepTokens:
    """Lark drops terminals that no rule uses, unless a post-lexer asks for them."""

    always_accept = ("COMMENT", "NEWLINE", "STRAY")

    def process(self, stream: Iterator[Token]) -> Iterator[Token]:
        return stream


def grammar() -> str:
    return FOLDER.joinpath("nn.lark").read_text("utf-8")


def lark_for(start: str, **options: Any) -> Lark:
    return Lark(grammar(), start=start, parser="lalr", lexer="basic", **options)


def one_pattern(terminals: Iterable[tuple[str, str]]) -> str:
    """From names and patterns. A match's `lastgroup` is the first of these that fits."""
    # With its group at the end, `re` can rule a pattern out by its first character.
    return "|".join(f"(?:{pattern})(?P<{name}>)" for name, pattern in terminals)


def stored_table() -> dict[str, Any]:
    table: dict[str, Any] = json.loads(FOLDER.joinpath("nn.json").read_text("utf-8"))
    return table if table["checksum"] == zlib.crc32(grammar().encode()) else built_table()


def built_table() -> dict[str, Any]:
    """Lark's table as plain data. States are numbered afresh, since Lark's order differs between runs."""
    lark = lark_for("line", postlex=_KeepTokens())
    conf = lark.parse_interactive("").parser_state.parse_conf
    rules = sorted(lark.rules, key=str)
    numbers, found, states = {conf.start_state: 0}, [conf.start_state], []
    for state in found:
        shifts: dict[str, int] = {}
        reduces: dict[int, list[str]] = {}
        for symbol, (action, target) in sorted(conf.states[state].items()):
            if action is not Shift:
                reduces.setdefault(rules.index(target), []).append(symbol)
                continue
            if target not in numbers:
                numbers[target] = len(found)
                found.append(target)
            shifts[str(symbol)] = numbers[target]
        states.append([shifts, [[rule, " ".join(symbols)] for rule, symbols in reduces.items()]])
    terminals = sorted(lark.terminals, key=lambda one: (-one.priority, -one.pattern.max_width))
    return {
        "checksum": zlib.crc32(grammar().encode()),
        "terminals": {str(terminal.name): terminal.pattern.to_regexp() for terminal in terminals},
        "ignored": list(lark.ignore_tokens),
        "dropped": sorted(
            {s.name for rule in rules for s in rule.expansion if getattr(s, "filter_out", False)}
        ),
        "rules": list(map(_rule, rules)),
        "states": states,
    }


def _rule(rule: Rule) -> list[Any]:
    symbol, size, options = str(rule.origin.name), len(rule.expansion), rule.options
    inline = not rule.alias and (symbol.startswith("_") or options.expand1)
    if not size or (inline and options.expand1 and size > 1):
        raise ValueError(f"{rule}: a rule needs a symbol, and a `?` rule with several needs an alias")
    method = "" if inline else str(rule.alias or options.template_source or symbol)
    empty = options.empty_indices
    gaps = [at - sum(empty[:at]) for at, is_empty in enumerate(empty) if is_empty]
    return [symbol, size, method, gaps[::-1]]
