"""The labels of one input as they are typed on the command line, with commas between them."""

from __future__ import annotations

import re
from collections.abc import Sequence

from nndsl.syntax import characters

QUOTED = re.compile(r'"(?:\\.|[^"\\])*"')
"""A label as a program writes it."""
CELL = re.compile(rf",(\s*{QUOTED.pattern}\s*(?=,|$)|[^,]*)")


def read_labels(written: str, labels: Sequence[str]) -> list[str]:
    """What stands between the commas. A label that holds one is typed alone, or in double quotes."""
    if written in labels:
        return [written]
    return [_label(cell, labels) for cell in CELL.findall("," + written.strip("[]"))]


def _label(cell: str, labels: Sequence[str]) -> str:
    quoted = characters.label(cell.strip()) if QUOTED.fullmatch(cell.strip()) else None
    if quoted is not None and (quoted in labels or cell not in labels):
        return quoted
    return cell if cell in labels else cell.strip().strip('"')


def write_labels(chosen: Sequence[str], labels: Sequence[str]) -> str:
    """What to type after `NAME=` to give an input these labels, one for each row or tick."""
    written = ",".join(chosen)
    if read_labels(written, labels) != list(chosen):
        written = ",".join('"' + re.sub(r'["\\]', r"\\\g<0>", label) + '"' for label in chosen)
        while written in labels:
            written = f"[{written}]"
    return written
