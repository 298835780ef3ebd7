"""What a table of results may have beside the outputs: the scores of labels, and columns of the data file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import chain, islice

import numpy as np

from nndsl.data.input_rows import FileRows, InputRows
from nndsl.data.table_formats import Heading
from nndsl.ir.graph import Port
from nndsl.ir.numbers import Array


def with_scores(outputs: Sequence[Port]) -> list[Port]:
    """Each class is followed by a column for each label. One neuron with two labels scores the second."""
    shown = []
    for field in outputs:
        shown.append(field)
        if field.labels and field.vector:
            shown += field.elements
        elif field.labels:
            shown.append(Port(f"{field.name}[{field.labels[1]}]", field.nodes, ()))
    return shown


def with_kept_columns(
    rows: InputRows, written: Sequence[str] | None, results: list[Heading], batches: Iterable[list[Array]]
) -> tuple[list[Heading], Iterable[list[Array]]]:
    """The kept columns come first, as text. A result named like one of them is headed `output(name)`."""
    if not isinstance(rows, FileRows) or not (positions := rows.data.positions_of(written or ())):
        return results, batches
    data = rows.data
    names = [data.columns[at] for at in positions]
    results = [h._replace(name=f"output({h.name})") if h.name in names else h for h in results]

    def joined() -> Iterator[list[Array]]:
        with closing(data.text_rows(positions)) as texts:
            for batch in batches:
                kept = np.fromiter(chain.from_iterable(islice(texts, len(batch[0]))), object)
                yield [*kept.reshape(-1, len(positions)).T, *batch]

    return [*map(Heading, names), results[0]._replace(rule=True), *results[1:]], joined()
