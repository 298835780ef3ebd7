"""The rows of a truth table: every combination of the inputs, with the last input changing fastest."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from nndsl import limits
from nndsl.diagnostics import counted
from nndsl.ir.graph import Graph, Port, fields
from nndsl.ir.numbers import Array, Number, show


class InputCombinations:
    """Counts through the combinations as a mixed-radix number, with a digit for each field."""

    def __init__(self, graph: Graph, most: int = limits.TABLE_ROWS) -> None:
        self.fields = fields(graph.inputs)
        self.levels = [levels(graph, field) for field in self.fields]
        self.count = math.prod(map(len, self.levels))
        limits.check(self.count, most, f"rows in a truth table of {counted(len(self.fields), 'input')}")
        self.periods = [math.prod(map(len, self.levels[at + 1 :])) for at in range(len(self.levels))]

    def rows(self, start: int, stop: int) -> Iterator[Array]:
        """For each field, which of its levels it takes in each of these rows."""
        rows = np.arange(start, stop, dtype=np.uint32)
        return (rows // period % len(own) for own, period in zip(self.levels, self.periods))

    def place(self, row: int) -> str:
        """A row as `x1=1 x2=0`."""
        chosen = [own[at[0]] for own, at in zip(self.levels, self.rows(row, row + 1))]
        return " ".join(
            f"{f.name}={f.labels[int(v)] if f.labels else show(v, 15)}" for f, v in zip(self.fields, chosen)
        )


def levels(graph: Graph, field: Port) -> list[Number]:
    """An input's two bounds, or else 0 and 1. A class takes each label's position."""
    if field.labels:
        return list(range(len(field.labels)))
    low, high, _ = graph.types[field.nodes[0]]
    if low == -math.inf:
        low = 0 if high == math.inf else high - 1
    return sorted({low, low + 1 if high == math.inf else high})
