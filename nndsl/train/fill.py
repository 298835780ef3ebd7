"""Writes numbers in the places of a file's parameters, and leaves the rest of its text as it is."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence

from nndsl.diagnostics import Span, error
from nndsl.frontend import text as characters
from nndsl.frontend import writing
from nndsl.frontend.lines import ENDS_VALUE
from nndsl.frontend.parser import tokens
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Number

Edit = tuple[int, int, str]
LINE_WIDTH = 100
_ITEM = re.compile(rf"#[^\n]*|((?:[-+]\s*)?(?:\?|{characters.NUMBER.pattern}(?:\s*/\s*[0-9.]+)?))")


class Blanks:
    """The places of a graph's parameters."""

    def __init__(self, graph: Graph) -> None:
        self.graph, self.text = graph, graph.source.text
        self.folded = characters.fold(self.text)
        self.places: dict[Span, list[int]] = defaultdict(list)
        for at, param in enumerate(graph.params):
            if param.span.source is not graph.source:
                hint = "train that file on its own, or move this into the file that is trained"
                raise error("a `?` in a used file cannot be trained from here", param.span, hint=hint)
            self.places[param.span].append(at)
        # The `?` in `param w = [?, 1]` is written with the rest of its statement.
        outer = None
        for span in sorted(self.places, key=lambda span: (span.start, -span.end)):
            if outer and span.end <= outer.end:
                self.places[outer] += self.places.pop(span)
            else:
                outer = span
        self.tokens = [token for token in tokens(self.text) if token.type not in ("COMMENT", "NEWLINE")]
        self.starts = [token.start_pos or 0 for token in self.tokens]

    def fill(self, values: Sequence[Number]) -> str:
        edits = [edit for span, params in self.places.items() for edit in self._edits(span, params, values)]
        pieces, done = [], 0
        for start, end, written in sorted(edits):
            pieces += [self.text[done:start], written]
            done = end
        return "".join([*pieces, self.text[done:]])

    def _edits(self, span: Span, params: list[int], values: Sequence[Number]) -> Iterator[Edit]:
        known, first = self.graph.params, self.graph.params[params[0]]
        if "[" not in first.name and span.text == "?":
            yield from self._hole(span, values[params[0]])
            return
        indices = {
            at: tuple(map(int, re.findall("[0-9]+", known[at].name.partition("[")[2]))) for at in params
        }
        params = sorted(params, key=indices.__getitem__)
        if all(values[at] == known[at].value for at in params):
            return
        written = self.folded[span.start : span.end]
        items = [item for item in _ITEM.finditer(written) if item[1]]
        plain = re.fullmatch(r"[\s\[\],]*", _ITEM.sub("", written)) and ("[" in written) == (
            "[" in first.name
        )
        if plain and len(items) == len(params):
            for item, at in zip(items, params):
                if values[at] != known[at].value:
                    yield span.start + item.start(), span.start + item.end(), writing.number(values[at])
        else:
            size = tuple(last + 1 for last in indices[params[-1]])
            yield span.start, span.end, self._array(span, size, [writing.number(values[at]) for at in params])

    def _array(self, span: Span, size: tuple[int, ...], numbers: list[str]) -> str:
        if len(size) < 2:
            return f"[{', '.join(numbers)}]" if size else numbers[0]
        rows = [f"[{', '.join(numbers[at : at + size[1]])}]" for at in range(0, len(numbers), size[1])]
        line, column = span.source.position(span.start)
        if column + sum(len(row) + 2 for row in rows) <= LINE_WIDTH:
            return f"[{', '.join(rows)}]"
        start = span.source.line(line)
        ending = ("\r\n" if "\r\n" in self.text else "\n") + start[: len(start) - len(start.lstrip())]
        return "[" + "".join(f"{ending}  {row}," for row in rows) + f"{ending}]"

    def _hole(self, span: Span, value: Number) -> Iterator[Edit]:
        """`+ ? x` becomes `- 0.3 x`, and brackets go wherever a sign or a fraction would bind wrongly."""
        at = bisect_left(self.starts, span.start)
        before, earlier = self.tokens[at - 1], self.tokens[at - 2]
        after = self.tokens[at + 1] if at + 1 < len(self.tokens) else before
        written = writing.number(value)
        base = after is not before and (after == "**" or after.type == "SUPERSCRIPT")
        if (base and value < 0) or "/" in written:
            simple = not base and before.type in ("SIGN", "OPEN", "EQUAL") and earlier not in ("/", "**")
            written = (
                written
                if simple and span.source.text[span.end : span.end + 1] in " )\r\n"
                else f"({written})"
            )
        if written[0] == "-" and before.type == "SIGN":
            binary = earlier.type in ENDS_VALUE
            written, start = written[1:], self.starts[at - 1]
            yield start, start + 1, "-" if before == "+" else "+" * binary
        touching = re.match(r"\w", self.text[span.end : span.end + 1]) and not base
        yield span.start, span.end, written + " " * bool(touching)
