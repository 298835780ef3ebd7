"""Finds inputs among the columns of a file or a data frame, by name."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

from nndsl.diagnostics import brief, error, listing, nearest

SPELT_OUT = "column_"
NOT_ALPHANUMERIC = bytes(code for code in range(128) if not chr(code).isalnum())
ONE_INDEX, SEVERAL_INDICES = re.compile(r"\[([0-9]+)\]\Z"), re.compile(r",[0-9]+\]\Z")


def match_columns(wanted: Sequence[str], found: Sequence[str], where: str) -> list[int]:
    """The position in `found` of each wanted name. `where` is what messages call the table."""
    positions = defaultdict(list)
    for at, name in enumerate(found):
        positions[fold(name)].append(at)
    elements = defaultdict(list)
    for at, name in enumerate(found) if any(map(SEVERAL_INDICES.search, wanted)) else ():
        elements[numbered(name)].append(at)
    alike = Counter(_key(name) for name in set(wanted))
    matches = []
    for name in wanted:
        loose = elements[numbered(name)] if SEVERAL_INDICES.search(name) else positions[fold(name)]
        if index := ONE_INDEX.search(name):
            loose = [
                at for at in loose if re.search(rf"{index[1]}\D*\Z", unicodedata.normalize("NFKC", found[at]))
            ]
        exact = [at for at in loose if tidy(found[at]) == tidy(name)]
        if not exact and name.startswith(SPELT_OUT):
            exact = [at for at, column in enumerate(found) if spelt_out(column) == name]
        matches.append(exact if exact or alike[_key(name)] > 1 else loose)
        if len(matches[-1]) > 1:
            twins = " and ".join(f"{at + 1} (`{brief(found[at])}`)" for at in matches[-1][:2])
            raise error(f"{where}: columns {twins} both match `{name}`", hint="rename or remove one of them")
    if missing := [name for name, match in zip(wanted, matches) if not match]:
        used = {match[0] for match in matches if match}
        if near := nearest(missing[0], (name for at, name in enumerate(found) if at not in used)):
            hint = f"if `{brief(near)}` is meant, rename it `{missing[0]}`"
        else:
            hint = f"its columns are {listing(map(brief, found)) or 'none'}"
        raise error(f"{where} has no column {listing(missing, last='or')}", hint=hint)
    return [match[0] for match in matches]


def fold(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return _letters(name) or name.strip()


def numbered(name: str) -> str:
    """As `fold`, but its numbers stay apart: `x_01_11` is `x[1,11]`, and neither is `x[11,1]`."""
    parts = re.split("([0-9]+)", unicodedata.normalize("NFKC", name))
    words = [(part.lstrip("0") or "0") if at % 2 else _letters(part) for at, part in enumerate(parts)]
    return ",".join(filter(None, words)) or name.strip()


def _key(name: str) -> str:
    return numbered(name) if SEVERAL_INDICES.search(name) else fold(name)


def _letters(name: str) -> str:
    if name.isascii():
        return name.lower().encode().translate(None, NOT_ALPHANUMERIC).decode()
    letters = unicodedata.normalize("NFKC", name).casefold()
    return "".join(c for c in letters if unicodedata.category(c)[0] in "LNM")


def spelt_out(column: str) -> str:
    """A legal name that keeps a column's punctuation: `a+` is `column_a_plus_sign`."""

    def spelt(character: str) -> str:
        if character.isascii() and (character.isalnum() or character == "_"):
            return character
        words = unicodedata.name(character, f"u{ord(character):x}")
        return f" {words.lower().replace('-', ' ')} "

    return SPELT_OUT + "_".join("".join(map(spelt, tidy(column))).split())


def tidy(text: str) -> str:
    """The text stripped, and in Unicode's composed form."""
    return unicodedata.normalize("NFC", text.strip())
