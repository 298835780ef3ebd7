"""Names that read as products, as `w1x1` and `wᵀx` do on paper."""

from __future__ import annotations

import re
from collections.abc import Callable
from itertools import combinations
from typing import NamedTuple

from nndsl.diagnostics import Span
from nndsl.syntax import ast as s
from nndsl.syntax import characters

LONGEST = 40
SYMBOL = re.compile(r"[^\W\d_ᵀ](?:_?[0-9]+|_[^\W\d_]|[ᵢⱼₖₜ])?")
NEXT_FACTOR = re.compile(r"[ \t]*[·⋅*@]?[ \t]*([^\W\d]\w*+)(?![ \t]*[(\[])")
TRANSPOSED = ("ᵀ", "T")


class Factor(NamedTuple):
    name: str
    transposed: bool = False


def whole(name: s.Name, is_array: Callable[[str], bool]) -> s.Name:
    """`Wᵀ x`, `wᵀ·x` and `w^T x` as the one word `wᵀx`; any other name as it is."""
    source, start, end = name.span
    word = name.name
    base = word[0] == "T" and re.search(r"([^\W\d]\w*)\^\Z", source.text[max(0, start - LONGEST) : start])
    if base and is_array(characters.name(base[1])):
        word, start = f"{characters.name(base[1])}ᵀ{word[1:]}", start - len(base[0])
    if word[-1] == "ᵀ" and (factor := NEXT_FACTOR.match(source.text, end)):
        word, end = word + characters.name(factor[1]), factor.end()
    return s.Name(Span(source, start, end), word)


def factors(word: str, known: Callable[[str], bool], new: bool = False) -> list[Factor]:
    """Names that spell the word, if any do. With `new`, as few of its letters as can be are unknown names."""

    def unknown(parts: list[Factor]) -> list[str]:
        return [part.name for part in parts if not known(part.name)]

    def cost(parts: list[Factor]) -> tuple[int, int]:
        return len("".join(unknown(parts))), len(parts)

    if len(word) > LONGEST:
        return []
    best: dict[int, list[Factor]] = {0: []}
    for start, end in combinations(range(len(word) + 1), 2):
        name = word[start:end]
        if start not in best or name == word or not name[0].isalpha():
            continue
        if known(name) or (new and _stands_apart(name, word[:start], word[end:])):
            steps = {end: Factor(name)}
            if word[end:].startswith(TRANSPOSED) and (word[end] == "ᵀ" or not known("T")):
                steps[end + 1] = Factor(name, transposed=True)
            for stop, factor in steps.items():
                parts = [*best[start], factor]
                best[stop] = min(best.get(stop, parts), parts, key=cost)
    found = best.get(len(word), [])
    # Any word could be spelt in letters, so several unknown names must each have a number.
    others = unknown(found)
    return found if len(others) < 2 or "ᵀ" in word or all(name[-1].isdigit() for name in others) else []


def _stands_apart(name: str, before: str, after: str) -> bool:
    """Whether a reader would see this name in the word: `x1` in `wx1`, or `rain` in `w1rain` and `αrain`."""
    if SYMBOL.fullmatch(name):
        return True
    marked = before[-1:].isdigit() or not before[-1:].isascii()
    return marked and not after and re.fullmatch("[A-Za-z][a-z_]+[0-9]*", name) is not None


def product(name: s.Name, parts: list[Factor], shape: Callable[[str], tuple[int, ...]]) -> str:
    """The product as text that can stand in place of the name."""
    before = name.span.source.text[max(0, name.span.start - 400) : name.span.start].rstrip()
    times = " * " if _in_square_brackets(before) else " "
    first, *rest = parts
    if [part.transposed for part in parts] == [False, True] and len(shape(first.name)) == 1:
        return f"outer({first.name}, {rest[0].name})"
    written, axes = _factor(first, shape), len(shape(first.name))
    for part in rest:
        more = len(shape(part.name))
        written += (" @ " if axes and more else times) + _factor(part, shape)
        axes = axes + more - 2 if axes and more else axes + more
    tight = re.search(r"(?:[/%÷@]|\*\*)[-−+\s]*[0-9.]*\Z", before)
    return f"({written})" if tight and rest else written


def _factor(part: Factor, shape: Callable[[str], tuple[int, ...]]) -> str:
    return f"transpose({part.name})" if part.transposed and shape(part.name)[1:] else part.name


def _in_square_brackets(before: str) -> bool:
    """There, `a b` could be two items."""
    depth = 0
    for character in reversed(before):
        depth += (character in ")]") - (character in "([")
        if depth < 0:
            return character == "["
    return False
