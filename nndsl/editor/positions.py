"""Offsets into a text, as an editor counts them: by line, and by UTF-16 units unless it asks otherwise."""

from __future__ import annotations

from bisect import bisect_right
from functools import lru_cache

from lsprotocol.types import Position, Range

from nndsl.diagnostics import Source, Span

CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


@lru_cache(maxsize=8)
def _line_starts(text: str) -> list[int]:
    """The protocol ends a line where the compiler does, and not at a form feed as pygls's documents do."""
    return Source("", text).line_starts


class Positions:
    def __init__(self, encoding: str) -> None:
        self._codec, self._unit = CODECS[encoding]

    def position(self, text: str, offset: int) -> Position:
        starts = _line_starts(text)
        line = bisect_right(starts, offset) - 1
        return Position(line, len(text[starts[line] : offset].encode(self._codec, "replace")) // self._unit)

    def range(self, span: Span) -> Range:
        return Range(self.position(span.source.text, span.start), self.position(span.source.text, span.end))

    def offset(self, text: str, position: Position) -> int:
        starts = _line_starts(text)
        if position.line >= len(starts):
            return len(text)
        start, *end = starts[position.line : position.line + 2]
        line = text[start : end[0] if end else None].rstrip("\r\n").encode(self._codec, "replace")
        return start + len(line[: position.character * self._unit].decode(self._codec, "ignore"))
