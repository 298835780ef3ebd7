"""Rows of a truth table by their numbers: `Σm(1, 2)`, `ΠM(0, 3)`, `m1`, and `d(3)` for don't care."""

from __future__ import annotations

import re
from collections.abc import Collection, Sequence
from typing import Literal, NamedTuple

from nndsl import limits
from nndsl.diagnostics import Span, brief, counted, error

MOST_INPUTS, MOST_TERMS = 64, 1 << 16
SUM, PRODUCT = r"[Σ∑]|\\?(?i:sum|sigma|minterms?)", r"[Π∏π]|\\?(?i:product|prod|pi|maxterms?)"
LIST = re.compile(
    rf"(?<!\w)(?=[^\s(\[{{])(?:(?:(?P<sum>{SUM})|(?P<product>{PRODUCT}))[\s_]*+)?(?P<letter>[mMdD]|dc|DC)?\s*+"
    r"[(\[{](?P<numbers>(?:[mMd]?[0-9]++|[-,\s]|\.\.)*+)[)\]}]"
)
WORD = re.compile(r"([mMd])_?([0-9]+)")
WORDS = re.compile(r"(?<!\w)(?:[mMd]_?[0-9]+)++(?!\w)")


class Terms(NamedTuple):
    kind: Literal["minterms", "maxterms", "ignored"]
    rows: list[int]
    span: Span


def find_terms(body: Span, folded: str, inputs: Sequence[str], names: Collection[str]) -> list[Terms]:
    """The numbered rows in one formula, in the order they are written. `names` are known to be variables."""
    lists = list(LIST.finditer(folded, body.start, body.end))
    # With no other sign of numbered rows, `d(1)` is the variable `d` and the constant 1.
    if not any(_is_list(found, names) for found in lists):
        lists = []
    terms = [_list(found, body, inputs) for found in lists]
    edges = [body.start, *(edge for found in lists for edge in found.span()), body.end]
    words = [
        found
        for start, end in zip(edges[::2], edges[1::2])
        for run in WORDS.finditer(folded, start, end)
        for found in WORD.finditer(folded, *run.span())
        if inputs and found[0] not in names and run[0] not in names
    ]
    if terms or any(found[1] != "d" for found in words):
        for found in words:
            span = Span(body.source, *found.span())
            terms.append(_terms(found[1], [_row(found[2], span, inputs)], span))
    return sorted(terms, key=lambda one: one.span.start)


def _is_list(found: re.Match[str], names: Collection[str]) -> bool:
    word = re.split(r"[\s(\[{]", found[0])[0]
    if found["numbers"].strip() not in ("0", "1") or not word.isascii():
        return True
    return bool(names) and word not in names


def _list(found: re.Match[str], body: Span, inputs: Sequence[str]) -> Terms:
    span = Span(body.source, *found.span())
    written = re.sub(r"\s*(?:-|\.\.)\s*", "-", re.sub("[mMd]", "", found["numbers"]))
    if not inputs:
        numbers = re.findall("[0-9]{1,7}", body.text)
        needed = max([2, *(int(number).bit_length() for number in numbers)])
        names = ", ".join(chr(ord("A") + at) for at in range(needed))
        hint = f"list them, the most significant first, as in `F({names}) = {brief(body.text)}`"
        raise error("numbered rows need to know the inputs", span, hint=hint)
    rows: dict[int, None] = {}
    count = 0
    for item in written.replace(",", " ").split():
        ends = [_row(end, span, inputs) for end in item.split("-") if end]
        if not re.fullmatch("[0-9]+(-[0-9]+)?", item) or ends[0] > ends[-1]:
            raise error(
                f"`{brief(item)}` is not a row's number", span, hint="write `1, 2`, or `4-7` for a range"
            )
        count += ends[-1] + 1 - ends[0]
        limits.check(count, MOST_TERMS, "numbered rows", span)
        rows |= dict.fromkeys(range(ends[0], ends[-1] + 1))
    letter = found["letter"] or "m"
    if letter in "mM" and (found["sum"] or found["product"]):
        letter = "m" if found["sum"] else "M"
    return _terms(letter, list(rows), span)


def _terms(letter: str, rows: list[int], span: Span) -> Terms:
    return Terms("minterms" if letter == "m" else "maxterms" if letter == "M" else "ignored", rows, span)


def _row(digits: str, span: Span, inputs: Sequence[str]) -> int:
    limits.check(len(inputs), MOST_INPUTS, "inputs for numbered rows", span)
    if len(digits) > 80 or int(digits) >> len(inputs):
        title = f"there is no row {brief(digits)} with {counted(len(inputs), 'input')}"
        hint = f"rows run from 0 to {2 ** len(inputs) - 1}; list every input in the brackets before `=`"
        raise error(title, span, hint=hint)
    return int(digits)
