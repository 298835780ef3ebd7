"""The text of a layered network for the columns of a data file, with a `?` for each weight."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

import numpy as np

from nndsl.data.read_table import Column
from nndsl.diagnostics import counted
from nndsl.emit import nn_spelling
from nndsl.ir.numbers import Array
from nndsl.match_columns import fold, spelt_out, tidy
from nndsl.syntax.logical_lines import STATEMENT_WORDS
from nndsl.train.column_choice import LearningTable
from nndsl.train.column_statistics import column_statistics
from nndsl.train.constant_columns import without_rounding_error
from nndsl.train.dense_model import Layout
from nndsl.train.outliers import limits_of


class DenseSource:
    def __init__(self, table: LearningTable, activation: str | None) -> None:
        self.table = table
        self.ports = _port_names([c.name for c in table.features + table.targets], table.every, activation)
        if table.unnamed:
            self.ports[-1] = "y"
        self._numeric = [at for at, column in enumerate(table.features) if not column.labels]
        numbers = without_rounding_error(table.cells[:, self._numeric])
        answers = table.cells[:, len(table.features) :].T
        self._limits = limits_of(numbers, [(own, len(c.labels)) for own, c in zip(answers, table.targets)])
        for at, limits in self._limits.items():
            numbers[:, at] = numbers[:, at].clip(*limits)
        _, _, means, sizes = column_statistics(numbers)
        self._centre, self._spread = _few_digits(means, sizes), _few_digits(sizes, sizes)
        numbers -= self._centre
        numbers /= self._spread
        self._scaled = numbers

    def notes(self) -> Iterator[str]:
        for at, limits in self._limits.items():
            name, ends = (
                self.table.features[self._numeric[at]].name,
                " to ".join(map(nn_spelling.number, limits)),
            )
            yield f"`{name}` has values far beyond the rest, so it is clipped to the range from {ends}"

    def first_layer_inputs(self) -> Array:
        """For each row: the scaled numbers, and then the labels, one-hot."""
        columns = zip(self.table.features, self.table.cells.T)
        labels = [
            cells[:, None] == np.arange(len(column.labels)) for column, cells in columns if column.labels
        ]
        return np.hstack([self._scaled, *labels]) if labels else self._scaled

    def text(self, layout: Layout) -> str:
        """The parameters come in the order of the layers, each with its weights and then its biases."""
        hidden, activation = layout
        features, targets = self.table.features, self.table.targets
        names = nn_spelling.Names(STATEMENT_WORDS)
        ports = list(map(names.new, self.ports))
        inputs, outputs = ports[: len(features)], ports[len(features) :]
        heading = f"Learnt from {counted(len(self.table.cells), 'row')} of {self.table.origin}."
        lines = [nn_spelling.comment(heading), "", *_input_lines(inputs, features), ""]
        parts = [name for name, column in zip(inputs, features) if column.labels]
        if self._numeric:
            middle, size, scaled = map(names.new, ("centre", "spread", "scaled"))
            raw = [inputs[at] for at in self._numeric]
            for at, limits in self._limits.items():
                raw[at] = f"clip({', '.join([raw[at], *map(nn_spelling.number, limits)])})"
            lines += [
                "# The inputs are raw values. These constants bring them to about -1 to 1.",
                f"const {middle} = [{', '.join(map(nn_spelling.number, self._centre))}]",
                f"const {size} = [{', '.join(map(nn_spelling.number, self._spread))}]",
                f"layer {scaled} = ([{', '.join(raw)}] - {middle}) / {size}",
                "",
            ]
            parts.insert(0, scaled)
        source = parts[0] if len(parts) == 1 else f"[{', '.join(parts)}]"
        width, params = sum(len(column.labels) or 1 for column in features), list[str]()

        def weighted_sum(suffix: str, height: int) -> str:
            weights, bias = names.new(f"W{suffix}"), names.new(f"b{suffix}")
            sizes = (f"[{height}, {width}]", f"[{height}]") if height else (f"[{width}]", "")
            params.extend([f"param {weights}{sizes[0]} = ?", f"param {bias}{sizes[1]} = ?"])
            return f"{weights} @ {source} + {bias}"

        for depth, height in enumerate(hidden, 1):
            total = weighted_sum(str(depth), height)
            source, width = names.new(f"hidden{depth}" if hidden[1:] else "hidden"), height
            lines.append(f"layer {source} = {activation}({total})")
        for output, target in zip(outputs, targets):
            total = weighted_sum(f"_{output}" if targets[1:] else str(len(hidden) + 1), len(target.labels))
            if target.labels:
                labels = nn_spelling.labels(target.labels)
                lines += [f"layer {output} = softmax({total})", f"output {output}: {labels}"]
            else:
                lines += [f"neuron {output} = {total}", f"output {output}"]
        return "\n".join([*lines, "", *params, ""])


def _input_lines(names: list[str], columns: list[Column]) -> Iterator[str]:
    """Neighbours with neither labels nor a default share a line."""
    endings = [*map(_ending, columns), "the end"]
    run: list[str] = []
    for name, ending, following in zip(names, endings, endings[1:]):
        run.append(name)
        if ending or following or len(", ".join(run)) > 70:
            yield f"input {', '.join(run)}{ending}"
            run = []


def _ending(column: Column) -> str:
    if not column.labels:
        return "" if column.default is None else f": real = {nn_spelling.number(column.default)}"
    default = "" if column.default is None else f" = {nn_spelling.label(column.labels[int(column.default)])}"
    return f": {nn_spelling.labels(column.labels)}{default}"


def _few_digits(values: Array, sizes: Array) -> list[float]:
    """Each to three digits of its size."""
    places = (2 - np.floor(np.log10(sizes))).astype(int).tolist()
    return [round(value, at) + 0.0 for value, at in zip(values.tolist(), places)]


def _port_names(used: list[str], every: list[str], activation: str | None) -> list[str]:
    """A legal name for each column that is used, by which `run` finds that very column among them all."""
    reserved = nn_spelling.Names([*STATEMENT_WORDS, activation or "relu", "tanh", "softmax", "clip"]).taken
    alike, names = Counter(map(fold, every)), []
    for column in used:
        # The `x` keeps a first digit or a keyword as it is.
        name = nn_spelling.Names().new(f"x {column}")[2:]
        name = f"_{name}" if name[:1].isdigit() else name
        name = f"{name}_" if name in reserved else name
        legal = nn_spelling.Names().new(name) == name
        found = name == tidy(column) or (fold(name) == fold(column) and alike[fold(column)] == 1)
        names.append(name if legal and found else spelt_out(column))
    return names
