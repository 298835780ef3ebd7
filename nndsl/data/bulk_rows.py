"""Formats the rows of a large table with numpy and DuckDB.

Each column becomes a matrix of bytes, with a row for each cell, padded with a filler byte. The matrices are
joined side by side, and the filler is deleted.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from nndsl.data.number_text import array_texts
from nndsl.data.table_formats import STYLES, CellFrame, CellStyle, Heading, cell_texts

FILLER = 0xFF
"""A byte that UTF-8 never uses."""
_PLAIN_LINES = re.compile(r"(?:(?:[A-Za-z0-9]++(?:[-.:/_ ][A-Za-z0-9]++)*+|-[0-9.]++)\n)*+")


def rows_in_bulk(
    style: CellStyle,
    headings: Sequence[Heading],
    slots: list[CellFrame],
    piece: list[np.ndarray],
    database: Callable[[], Any],
) -> bytes:
    count = len(piece[0])
    parts: list[list[np.ndarray]] = [[] for _ in piece]
    numeric: dict[np.dtype[Any], list[int]] = {}
    for at, (heading, slot, column) in enumerate(zip(headings, slots, piece)):
        if column.dtype == object:
            plain = None if heading.labels else _plain_texts(style, slot, column)
            parts[at] = plain or [_text_bytes(cell_texts(style, heading, column, slot.fill))]
        elif heading.labels or column.itemsize == 1:
            # There are few values, so each is formatted once.
            low = int(column.min())
            texts = cell_texts(style, heading, np.arange(low, int(column.max()) + 1), slot.fill)
            parts[at] = [_text_bytes(texts).take(column.astype(np.intp) - low, axis=0)]
        else:
            numeric.setdefault(column.dtype, []).append(at)
    for positions in numeric.values():
        groups = _number_groups(style, np.column_stack([piece[at] for at in positions]).ravel(), database())
        if style == STYLES["csv"] and len(positions) == len(piece) and len(groups) == 1:
            return _broken_into_lines(groups[0], len(piece))
        spelt = _number_bytes(groups).reshape(count, len(positions), -1)
        for at, cells in zip(positions, spelt.swapaxes(0, 1)):
            parts[at] = _framed(cells, slots[at])
    matrices = [matrix for part in parts for matrix in part if matrix.size]
    lines = np.empty(count, [("", f"V{matrix.shape[1]}") for matrix in matrices])
    for name, matrix in zip(lines.dtype.names or (), matrices):
        lines[name] = _as_items(matrix)
    text = lines.tobytes()
    return text.translate(None, bytes([FILLER])) if FILLER in text else text


def _framed(cells: np.ndarray, slot: CellFrame) -> list[np.ndarray]:
    """Cells of ASCII, padded to the slot's width, with what stands before and after them."""
    padded = cells[:, : slot.width]
    padded[padded == FILLER] = ord(" ")
    return [
        _text_bytes([slot.before]),
        cells,
        _text_bytes([" " * (slot.width - cells.shape[1]) + slot.after]),
    ]


def _plain_texts(style: CellStyle, slot: CellFrame, column: np.ndarray) -> list[np.ndarray] | None:
    """The parts of a column of texts, if none of them needs escaping. Most names and dates do not."""
    texts = column.tolist()
    if style == STYLES["latex"] or set(map(type, texts)) != {str}:
        return None
    lines = "\n".join([*texts, ""])
    if lines.count("\n") != len(texts) or not _PLAIN_LINES.fullmatch(lines):
        return None
    cells = np.array(texts, bytes).view(np.uint8).reshape(len(texts), -1)
    cells[cells == 0] = FILLER
    opening, closing = style.text("x").split("x")
    return _framed(cells, slot._replace(before=slot.before + opening, after=closing + slot.after))


def _as_items(matrix: np.ndarray) -> np.ndarray:
    """Each row of bytes as one item, which numpy copies far faster."""
    return matrix.view(f"V{matrix.shape[1]}")[:, 0]


def _text_bytes(texts: list[str]) -> np.ndarray:
    encoded = [text.encode() for text in texts]
    longest = max(map(len, encoded))
    filled = b"".join(text.ljust(longest, bytes([FILLER])) for text in encoded)
    return np.frombuffer(filled, np.uint8).reshape(len(texts), longest)


class _NumberTexts(NamedTuple):
    """Some of an array's numbers, as one text with commas between them."""

    mask: np.ndarray
    text: bytes
    ends: np.ndarray


def _number_groups(style: CellStyle, values: np.ndarray, database: Any) -> list[_NumberTexts]:
    """What `style.cell` gives for each number."""
    groups = []
    for mask, text in array_texts(database, values, style.digits):
        for old, new in style.respell:
            if old[0].encode() in text:  # Searching for one byte is much faster than replacing.
                text = text.replace(old.encode(), new.encode())
        commas = np.flatnonzero(np.frombuffer(text, np.uint8) == ord(","))
        groups.append(_NumberTexts(mask, text, np.append(commas, len(text))))
    return groups


def _broken_into_lines(group: _NumberTexts, columns: int) -> bytes:
    """A table's numbers are CSV once the comma that ends each row is a line end."""
    text = np.append(np.frombuffer(group.text, np.uint8), np.uint8(0))
    text[group.ends[columns - 1 :: columns]] = ord("\n")
    return text.tobytes()


def _number_bytes(groups: list[_NumberTexts]) -> np.ndarray:
    """Each number as a row of bytes."""
    lengths = [np.diff(group.ends, prepend=-1) - 1 for group in groups]
    longest = max(int(each.max()) for each in lengths)
    fillers = np.where(np.arange(longest) < np.arange(longest + 1)[:, None], 0, FILLER).astype(np.uint8)
    spelt = np.empty((len(groups[0].mask), longest), np.uint8)
    for (mask, text, ends), length in zip(groups, lengths):
        windows = np.ndarray(len(text), f"V{longest}", text + bytes(longest), strides=(1,))
        cells: np.ndarray = windows[ends - length].view(np.uint8).reshape(-1, longest)
        cells |= fillers.take(length, axis=0)
        if len(groups) == 1:
            return cells
        _as_items(spelt)[mask] = _as_items(cells)
    return spelt


def widest_number(style: CellStyle, values: np.ndarray, database: Any) -> int:
    return int(_number_bytes(_number_groups(style, values, database)).shape[1])
