"""Names, numbers, tables and comments as Python source, in which a user's text stays text."""

from __future__ import annotations

import builtins
import keyword
import math
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence

from nndsl.diagnostics import printable
from nndsl.emit.names import UniqueNames
from nndsl.ir.numbers import Array, Number, to_float

WIDTH = 88
# A formatter would give each number of a table, or each term of a long sum, a line of its own.
AS_IT_IS = "  # fmt: skip"
# Linters refuse these three, which look like digits.
RESERVED = {*keyword.kwlist, *dir(builtins), "l", "I", "O"}


class Names(UniqueNames):
    """Python names, as near to the user's as they can be without meeting each other or the module's own."""

    def __init__(self, taken: Iterable[str]) -> None:
        super().__init__([*RESERVED, *taken])

    def legal(self, wanted: str) -> str:
        # Python folds look-alike letters together, so the folded form is what must be unique.
        folded = unicodedata.normalize("NFKC", wanted).replace("]", "")[:60]
        base = "".join(c if f"_{c}".isidentifier() else "_" for c in folded)
        return base if base.isidentifier() else f"_{base}"

    def variant(self, name: str, clashes: int) -> str:
        return f"{name}_{clashes}" if clashes > 1 else f"{name}_"


def brief(value: Number) -> str:
    """For a round number: `2e12`, and not all its zeros."""
    return f"{to_float(value):g}".replace("e+0", "e").replace("e+", "e")


def number(value: Number) -> str:
    """The shortest text that reads back as the same float."""
    rounded = to_float(value)
    if math.isnan(rounded):
        return "np.nan"
    if math.isinf(rounded):
        return "np.inf" if rounded > 0 else "-np.inf"
    return str(int(rounded)) if rounded.is_integer() and abs(rounded) < 1e15 else _repr(rounded)


def _repr(value: float) -> str:
    return repr(value).replace("e+", "e")


def string(text: str) -> str:
    """In the quotes that formatters choose: double, unless that takes more escapes."""
    quote = "'" if text.count('"') > text.count("'") else '"'
    spelt = (f"\\{c}" if c in (quote, "\\") else c if c.isprintable() else ascii(c)[1:-1] for c in text)
    return f"{quote}{''.join(spelt)}{quote}"


def literal(value: object) -> str:
    if isinstance(value, str):
        return string(value)
    if isinstance(value, tuple):
        return f"({literal(value[0])},)" if len(value) == 1 else f"({', '.join(map(literal, value))})"
    return number(value) if isinstance(value, float) else repr(value)


def comment(text: str, indent: str = "") -> list[str]:
    """Lines that no tool takes for an instruction, as it would `# noqa` or `# type: ignore`."""
    words = re.sub(
        r"(?i)\b(noqa|type:|ruff:|fmt:|isort:|pragma:|flake8:|mypy:|yapf:)",
        r"`\1`",
        printable(text).strip("# "),
    )
    return [f"{indent}# {line}" for line in textwrap.wrap(words, WIDTH - 2 - len(indent))]


def fits(line: str) -> bool:
    """Counted in bytes, since a formatter counts some letters twice."""
    return len(line.encode()) <= WIDTH


def bracketed(head: str, items: Sequence[str], tail: str, indent: str = "") -> list[str]:
    """A signature, call or dictionary as formatters lay it out: on one line, or with a line for each item."""
    if fits(line := f"{indent}{head}{', '.join(items)}{tail}"):
        return [line]
    lines = [f"{indent}    {item}," for item in items]
    return [indent + head, *lines, indent + tail + ("" if all(map(fits, lines)) else AS_IT_IS)]


def statement(head: str, items: Iterable[str], tail: str, indent: str = "") -> list[str]:
    """As `listed`, for a whole statement."""
    return kept(listed(head, items, tail, indent))


def kept(lines: list[str]) -> list[str]:
    """A statement, marked so that formatters leave it alone if they would lay it out differently."""
    return lines if len(lines) == 1 and fits(lines[0]) else [*lines[:-1], lines[-1] + AS_IT_IS]


def listed(head: str, items: Iterable[str], tail: str, indent: str = "") -> list[str]:
    """`head`, the items and `tail` on one line if they fit, or else filled between them."""
    items = list(items)
    comma = "," if len(items) == 1 and tail == ")" else ""
    short = f"{indent}{head}{', '.join(items[:WIDTH])}{comma}{tail}"
    if fits(short):
        return [short]
    return [indent + head, *fill([f"{item}," for item in items], f"{indent}    "), indent + tail]


def fill(words: Iterable[str], indent: str) -> list[str]:
    lines: list[str] = []
    for word in words:
        if lines and len(lines[-1]) + len(word) < WIDTH:
            lines[-1] += f" {word}"
        else:
            lines.append(indent + word)
    return lines


def assignment(target: str, value: str, note: str = "") -> list[str]:
    """A statement of a function's body."""
    line = f"    {target} = {value}"
    notes = comment(note, "    ")
    if not fits(line):
        terms = re.split(r" (?=[-+@] )|(?<=,) ", value)
        pieces = [
            p for term in terms for p in (re.split(r" (?=\* )|(?<=\()", term) if len(term) > 78 else [term])
        ]
        return [*notes, f"    {target} = (", *fill(pieces, " " * 8), f"    ){AS_IT_IS}"]
    if len(notes) == 1 and fits(beside := f"{line}  {notes[0].strip()}"):
        return [beside]
    return [*notes, line]


def whole_rows(values: Array, indent: str) -> list[str]:
    return [line for row in values.tolist() for line in listed("[", map(str, row), "],", indent)]


def array(name: str, values: Array) -> list[str]:
    """A constant of the module. A matrix of one column is written flat."""
    if values.dtype == object:
        return kept([f"{name} = DecimalSums([", *whole_rows(values, "    "), "])"])
    kind = "DTYPE" if values.dtype.kind == "f" else '"u8"'
    spell = number if values.dtype.kind == "f" else str
    if values.shape[1:] in ((), (1,)):
        tail = f"], {kind}){'[:, None]' * (values.ndim - 1)}"
        return statement(f"{name} = np.array([", map(spell, values.ravel().tolist()), tail)
    runs = values.reshape(-1, values.shape[-1]).tolist()
    rows = [line for row in runs for line in listed("[", map(spell, row), "],", "    ")]
    shape = f".reshape{values.shape}" if values.ndim > 2 else ""
    return kept([f"{name} = np.array([", *rows, f"], {kind}){shape}"])
