"""Finds an `.xlsx` sheet that is too large from the names of its cells, before it is loaded.

This spares gigabytes for the commonest format where memory cannot be limited, as in a browser or on Windows.
"""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO
from xml.etree import ElementTree
from zipfile import BadZipFile, ZipFile

PIECE_BYTES, OVERLAP_BYTES = 1 << 20, 1 << 12
_CELL = rb"([A-Z]{1,3})([0-9]{1,9})"
_DIMENSION = re.compile(rb'<dimension ref="%b:%b"' % (_CELL, _CELL))
_FILLED_CELL = re.compile(rb'<c r="%b"[^<>]*+>(?:<f[^<]*+(?:</f>)?)?<(?:v>[^<]|is>)' % _CELL)


def cells_spanned(path: str, titles: Sequence[str], most: int) -> int:
    """A lower bound on the cells that the largest of these sheets spans. Counting stops above `most`.

    A workbook of another kind, or a damaged one, is left for calamine to judge.
    """
    cells = 0
    with suppress(BadZipFile, KeyError, ElementTree.ParseError), ZipFile(path) as archive:
        for part in _parts_named(archive, set(titles)):
            with archive.open(part) as xml:
                cells = max(cells, _cells_in(xml, most))
    return cells


def _parts_named(archive: ZipFile, titles: set[str]) -> Iterator[str]:
    book, links = (
        ElementTree.fromstring(archive.read(f"xl/{part}"))
        for part in ("workbook.xml", "_rels/workbook.xml.rels")
    )
    targets = {link.attrib["Id"]: link.attrib["Target"] for link in links}
    for sheet in book.iterfind("{*}sheets/{*}sheet"):
        for key, link in sheet.items():
            if key.endswith("}id") and sheet.get("name") in titles:
                yield posixpath.join("/xl", targets[link])[1:]


def _cells_in(xml: IO[bytes], most: int) -> int:
    piece = xml.read(PIECE_BYTES)
    # The stated size counts cells that are merely formatted, so only a small one settles the matter.
    if (stated := _DIMENSION.search(piece)) and _area(stated.groups()[::2], stated.groups()[1::2]) <= most:
        return 0
    columns, rows, cells = set[bytes](), list[int](), 0
    while True:
        if found := _FILLED_CELL.findall(piece):
            columns.update(letters for letters, _ in found)
            rows += [int(found[0][1]), int(found[-1][1])]
            cells = _area(list(columns), rows)
        if cells > most or not (more := xml.read(PIECE_BYTES)):
            return cells
        piece = piece[-OVERLAP_BYTES:] + more


def _area(columns: Sequence[bytes], rows: Sequence[bytes | int]) -> int:
    across = [sum((byte - ord("A") + 1) * 26**at for at, byte in enumerate(own[::-1])) for own in columns]
    down = list(map(int, rows))
    return (max(across) - min(across) + 1) * (max(down) - min(down) + 1)
