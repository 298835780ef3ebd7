"""Changes numbers in a user's `.nn` text, and leaves every other character as it is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lark import Token

from nndsl.syntax.logical_lines import ENDS_VALUE


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def edited(text: str, edits: Iterable[Edit]) -> str:
    """The edits may come in any order, but may not overlap."""
    pieces, done = [], 0
    for start, end, written in sorted(edits):
        pieces += [text[done:start], written]
        done = end
    return "".join([*pieces, text[done:]])


class Sign(NamedTuple):
    """The `+` or `-` in front of a term, which a number that is written there has to merge with."""

    start: int
    """Where the term starts, with its sign if it has one."""
    negative: bool = False
    binary: bool = False
    """Whether it joins the term to the one before, as in `a - 2 b` but not in `-2 b`."""

    def spelled(self, negative: bool) -> str:
        if negative:
            return "-"
        return "+" if self.binary else ""


def sign_before(tokens: Sequence[Token], at: int) -> Sign:
    """The sign of the term that starts with this token. No term is among a statement's first two tokens."""
    before = tokens[at - 1]
    if before.type != "SIGN":
        return Sign(tokens[at].start_pos or 0)
    return Sign(before.start_pos or 0, before.value == "-", tokens[at - 2].type in ENDS_VALUE)
