"""Whether a word of a formula is one variable, as `rain`, a product, as `AB`, or could be either, as `pq`."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise
from typing import NamedTuple

LETTER = re.compile(r"[^\W\d_][0-9]*")
LONGEST_PRODUCT = 64
# Names from digital logic that are so short that they would pass for letters side by side.
SIGNALS = {"in", "out", "cin", "cout", "bin", "bout", "ci", "co", "en", "sel", "clk", "rst", "clr", "set"}
SIGNALS |= {"on", "up", "go", "ok", "hi", "lo", "rd", "wr", "cs", "we", "oe", "eq", "gt", "lt"}


class Factoring(NamedTuple):
    factors: list[str]
    certain: bool = True
    """If not, the word could as well be one variable."""


def splits(word: str, names: Collection[str]) -> list[list[str]]:
    """Up to two ways to write the word as these names side by side."""
    if len(word) > LONGEST_PRODUCT:
        return []
    ways: list[list[list[str]]] = [[[]]]
    for end in range(1, len(word) + 1):
        starts = [start for start in range(end) if word[start:end] in names]
        ways.append([[*way, word[start:end]] for start in starts for way in ways[start]][:2])
    return ways[-1]


def _letters(word: str) -> list[str]:
    """`x1yz` as `x1`, `y` and `z`; nothing for a word such as `a_b`."""
    pieces = LETTER.findall(word)
    return pieces if "".join(pieces) == word else []


def _stem(word: str) -> str:
    return word.rstrip("0123456789")


def _code(letter: str) -> int:
    return ord(letter.lower()[0])


class Variables:
    """Judges each word by the others. `spaced` says that the formula sets factors apart somewhere."""

    def __init__(self, words: Collection[str], listed: Collection[str], spaced: bool) -> None:
        self.listed, self.spaced = set(listed), spaced
        self.words = {*words, *listed}
        self.alone = {word for word in self.words if len(_letters(word)) == 1}
        self.alphabet = set(map(_code, self.alone))
        self.stems = Counter(_stem(word) for word in self.words if _stem(word) != word)
        longer = self.words - self.alone - self.listed
        runs = [word for word in longer if _stem(word).lower() not in SIGNALS]
        self.uses = Counter(code for word in (*runs, *self.alone) for code in set(map(_code, _letters(word))))
        self.all_letters = all(map(self._shares_letters, runs))
        self.wordy = any(len(_letters(word)) > 3 and not self._shares_letters(word) for word in runs)
        self.letters = self.alone.union(*(_letters(word) for word in runs if self._like_letters(word)))
        self.names = self.words | self.letters

    def read(self, word: str) -> Factoring:
        letters = _letters(word)
        if word in self.listed or word in self.alone:
            return Factoring([word])
        if ways := splits(word, self.listed):
            return Factoring(ways[0], len(ways) == 1)
        if letters and (self.alone.issuperset(letters) or min(map(len, letters)) > 1):
            return Factoring(letters)
        if letters and word.isupper():
            return Factoring(letters, self._like_letters(word))
        if factors := self._of_other_words(word):
            return Factoring(factors, certain=False)
        return Factoring(letters, certain=False) if self._like_letters(word) else Factoring([word])

    def _of_other_words(self, word: str) -> list[str]:
        """`acin` beside `a` and `cin`, or `ACin` beside `AB`."""
        if _stem(word).lower() in SIGNALS or len(word) > LONGEST_PRODUCT:
            return []
        parts = {word[start:end] for end in range(len(word) + 1) for start in range(end)} - {word}
        signals = {part for part in parts if len(part) > 2 and part.lower() in SIGNALS}
        ways = splits(word, (parts & self.names) | signals)
        if not self.spaced and len(word) > 3:
            ways += [way for way in ([word[0], word[1:]], [word[:-1], word[-1]]) if all(map(_letters, way))]
        return next((way for way in ways if not self.names.isdisjoint(way)), [])

    def _like_letters(self, word: str) -> bool:
        letters = _letters(word)
        if not letters or _stem(word).lower() in SIGNALS:
            return False
        if re.search(r"[0-9]\D", word):
            return len(letters) <= 4 or word.isupper()
        if len(set(letters)) < len(letters):
            return len(set(letters)) == 1 or (word.isupper() and self._close_in_alphabet(letters))
        if self.stems[_stem(word)] > 1 and _stem(word) != word and self.alone.isdisjoint(letters):
            return False  # `sw1` and `sw2`
        if len(letters) == 2 and (word.isupper() or (word.islower() and not self.spaced and not self.wordy)):
            return True
        # Textbooks write the letters of a product in order, as in `ACF`.
        in_order = not self.spaced and letters in (sorted(letters), sorted(letters, reverse=True))
        if in_order and (word.isupper() or sum(map(self._has_neighbour, letters)) > 1):
            return True
        return self.all_letters or self._close_in_alphabet(letters)

    def _has_neighbour(self, letter: str) -> bool:
        return any(_code(letter) + step in self.alphabet for step in (-1, 0, 1))

    def _close_in_alphabet(self, letters: list[str]) -> bool:
        """As in `abd`, with letters that stand alone left out, or filling the gaps."""
        new = {_code(letter) for letter in letters if letter not in self.alone}
        between = {code for code in self.alphabet if new and min(new) < code < max(new)}
        return all(b - a <= 2 for a, b in pairwise(sorted(new | between)))

    def _shares_letters(self, word: str) -> bool:
        """Each letter comes again in another word, or has a neighbour in the alphabet: `ax + by + cxy`."""
        letters = _letters(word)
        near = all(
            self.uses[code] > 1 or self.uses[code - 1] or self.uses[code + 1] for code in map(_code, letters)
        )
        return near and 0 < len(letters) == len(set(letters))
