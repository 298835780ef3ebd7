"""Writes a network for a data file, and trains it."""

from __future__ import annotations

import math
import os
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Unpack

import numpy as np

from nndsl import files
from nndsl.data.delimited_text import numeral
from nndsl.data.read_table import Column, DataFile, open_data
from nndsl.diagnostics import Source, brief, counted, error, listing
from nndsl.elaborate.compiler import compile_source
from nndsl.emit import nn_spelling
from nndsl.ir.numbers import Array
from nndsl.match_columns import fold, match_columns, spelt_out, tidy
from nndsl.syntax.formatter.format_file import format_source
from nndsl.syntax.logical_lines import STATEMENT_WORDS
from nndsl.train import training_rows
from nndsl.train.column_relevance import adds_to_fit
from nndsl.train.column_statistics import column_statistics
from nndsl.train.column_survey import FEWEST_TO_JUDGE, MOST_CLASSES, SERIAL_NAME, Survey, survey_of
from nndsl.train.constant_columns import without_rounding_error
from nndsl.train.session import learn
from nndsl.train.training_history import History
from nndsl.train.training_options import Options, settings

MOST_NUMBERED_CLASSES = 20
MOST_ROWS_TO_TEST = 5000
MOST_IDS = 2
"""Where more columns look like ids, they are measurements with many digits."""


class Design(NamedTuple):
    hidden: Sequence[int] = (16,)
    activation: str | None = None
    """By default `relu` for classes, and `tanh`, which is smooth, for numbers."""
    task: str | None = None
    """`classification` or `regression`."""
    ignore: Sequence[str] = ()


def train_on_file(path: str, design: Design, **options: Unpack[Options]) -> tuple[str, History]:
    """The source of a network for the file's columns, trained."""
    chosen = settings(options)
    expected = [chosen.target] if chosen.target and not chosen.target.isdecimal() else []
    with open_data(path, expected, chosen.header) as data:
        columns, notes = _choose(data, design, chosen.target)
        cells, kept, skipped = training_rows.complete_rows(data, columns)
        unnamed = not data.has_header and columns[-1].name == data.columns[-1]
    ports = _port_names([column.name for column in columns], data.columns, design)
    ports[-1] = "y" if unnamed else ports[-1]
    text = _source(os.path.basename(data.name), columns, cells, design, ports)
    graph = compile_source(Source("<trained>", text), files.read_text, trainable=True)
    rows = training_rows.from_cells(graph, cells, lambda row: f"{data.name}, data row {kept[row] + 1}")
    rows.notes, test = skipped, None
    if chosen.test is not None:
        names = [column.name for column in columns]
        with open_data(os.fspath(chosen.test), names, chosen.header) as other:
            if not other.has_header and len(other.columns) == len(data.columns):
                other.columns = data.columns
            test = training_rows.from_file(graph, other, names)
    text, history = learn(graph, files.read_text, rows, test, chosen)
    history.setting[:0] = notes
    return format_source(text, check=False), history


def _choose(data: DataFile, design: Design, target: str | None) -> tuple[list[Column], list[str]]:
    """The features and then the target, and notes on the choice."""
    surveys, rows = survey_of(data)
    if not rows:
        raise error(f"{data.name} has no rows", hint="add a row for each example")
    answer = surveys[_position(data, target) if target else -1]
    ignored = {_position(data, name) for name in design.ignore}
    if any(surveys[at] is answer for at in ignored):
        raise error(
            f"`{answer.name}` is the target, so it cannot be ignored", hint="name another with `--target`"
        )
    faults = {
        at: "ignored" if at in ignored else survey.fault(rows)
        for at, survey in enumerate(surveys)
        if survey is not answer
    }
    if answer.unsplit():
        raise error(
            f"a cell of `{answer.name}` holds several numbers: `{brief(answer.word)}`",
            hint="put the same separator between all the columns, and quotes round text with a space in it",
        )
    for at, fault in faults.items():
        # A count that stands alone is the variable itself; a blank pixel is still part of the picture.
        alone = fault == "the row's number" and all(faults.values())
        if alone or (fault == "always the same" and surveys[at].numeric and not data.has_header):
            faults[at] = ""
    usable = [at for at, fault in faults.items() if not fault]
    suspects = [at for at in usable if _may_be_id(data, surveys, at, answer)]
    if suspects and sum(surveys[at].serial(leading=True) for at in usable) > MOST_IDS:
        suspects = [at for at in suspects if surveys[at].consecutive()]
    for at in suspects:
        others = [surveys[other] for other in usable if other != at and not faults[other]]
        if others and not _informs(data, surveys[at], others, answer, design.task):
            faults[at] = "an id"
    left_out = ", ".join(f"`{surveys[at].name}` ({fault})" for at, fault in faults.items() if fault)
    features = [surveys[at] for at, fault in faults.items() if not fault]
    if not features:
        hint = f"left out: {left_out}" if left_out else "it needs a column for each input, and one of answers"
        raise error(f"{data.name} has no column to learn `{answer.name}` from", hint=hint)
    labels = _classes(answer, design.task)
    task = f"classification into {len(labels)} classes" if labels else "regression"
    guessed = " (`--task` overrides this)" * (answer.numeric and not design.task)
    notes = [f"{task} of `{answer.name}` from {counted(len(features), 'column')}{guessed}"]
    columns = [*map(_column, features), Column(answer.name, labels)]
    if data.has_header and not any(survey.numeric for survey in surveys) and data.is_text:
        notes.append(f"the first row names the columns: {listing(map(brief, data.columns), most=4)}")
    notes += [f"left out: {left_out}"] * bool(left_out)
    return columns, notes + [note for column in columns for note in _doubts(column)]


def _column(survey: Survey) -> Column:
    return Column(survey.name, () if survey.numeric else survey.labels())


def _may_be_id(data: DataFile, surveys: list[Survey], at: int, answer: Survey) -> bool:
    """Where a file has names, the name must hint at it. Where it has none, an id usually comes first."""
    if data.has_header:
        return bool(SERIAL_NAME.search(surveys[at].name)) and surveys[at].serial(leading=True)
    return surveys[at].serial(leading=at == 0 or (at == 1 and surveys[0] is answer))


def _informs(data: DataFile, suspect: Survey, others: list[Survey], answer: Survey, task: str | None) -> bool:
    """Whether a column that looks like an id helps to predict the answer, as a price or an income would."""
    if suspect.consecutive():  # In a file sorted by its answers, such an id would seem to predict them.
        return False
    columns = [*map(_column, (suspect, *others)), Column(answer.name, _classes(answer, task))]
    cells, _, _ = training_rows.complete_rows(data, columns)
    cells = cells[:: 1 + len(cells) // MOST_ROWS_TO_TEST]
    own, *rest, wanted = (
        values[:, None] == np.arange(len(column.labels)) if column.labels else values[:, None]
        for column, values in zip(columns, cells.T)
    )
    return adds_to_fit(own[:, 0], np.hstack(rest), wanted)


def _doubts(column: Column) -> Iterator[str]:
    """Labels that may be slips of typing, though they may also be meant."""
    seen: dict[str, str] = {}
    for label in column.labels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).rstrip(". \0"), label)
        if twin != label:
            yield f"`{column.name}` has both `{brief(twin)}` and `{brief(label)}`, taken as different labels"
    words = [label for label in column.labels if not numeral(label)]
    if 0 < len(words) < len(column.labels) / 2:
        yield f"`{column.name}` is taken as labels, not numbers, because it has `{brief(words[0])}`"


def _position(data: DataFile, name: str) -> int:
    """A column by its name, or else by its number from 1."""
    if name.isdecimal() and 1 <= int(name) <= len(data.columns) and name not in map(fold, data.columns):
        return int(name) - 1
    return match_columns([name], data.columns, data.name)[0]


def _classes(answer: Survey, task: str | None) -> tuple[str, ...]:
    labels = answer.labels()
    if len(labels) < 2 or answer.constant():
        found = "always the same" if labels else "always missing"
        raise error(
            f"`{answer.name}` is {found}, so there is nothing to learn", hint="name another `--target`"
        )
    if answer.numeric and not task:
        whole = all(float((numeral(label) or "0").replace(",", ".")).is_integer() for label in labels)
        few = len(labels) <= min(
            MOST_NUMBERED_CLASSES, max(2, 2 * math.sqrt(answer.filled)), answer.filled / 2
        )
        task = "classification" if whole and few else "regression"
    if task == "regression":
        if not answer.numeric:
            hint = f"it has {listing(labels, most=4)}; use `--task classification`, or another `--target`"
            raise error(f"regression needs numbers, and `{answer.name}` holds text", hint=hint)
        return ()
    if len(labels) > MOST_CLASSES or (not task and len(labels) > answer.filled / 2 >= FEWEST_TO_JUDGE / 2):
        hint = "the target is the last column, unless `--target NAME` chooses another"
        raise error(f"`{answer.name}` has too many different values to be a class", hint=hint)
    return labels


def _few_digits(values: Array, sizes: Array) -> str:
    """Each to three digits of its size."""
    places = (2 - np.floor(np.log10(sizes))).astype(int).tolist()
    return (
        f"[{', '.join(nn_spelling.number(round(value, at)) for value, at in zip(values.tolist(), places))}]"
    )


def _port_names(used: list[str], every: list[str], design: Design) -> list[str]:
    """A legal name for each column that is used, by which `run` finds that very column among them all."""
    reserved = nn_spelling.Names([*STATEMENT_WORDS, design.activation or "relu", "tanh", "softmax"]).taken
    alike, names = Counter(map(fold, every)), []
    for column in used:
        name = nn_spelling.Names().new(f"x {column}")[
            2:
        ]  # The `x` keeps a first digit or a keyword as it is.
        name = f"_{name}" if name[:1].isdigit() else name
        name = f"{name}_" if name in reserved else name
        legal = nn_spelling.Names().new(name) == name
        found = name == tidy(column) or (fold(name) == fold(column) and alike[fold(column)] == 1)
        names.append(name if legal and found else spelt_out(column))
    return names


def _source(origin: str, columns: list[Column], cells: Array, design: Design, ports: list[str]) -> str:
    *features, target = columns
    names = nn_spelling.Names(STATEMENT_WORDS)
    *inputs, output = map(names.new, ports)
    lines = [nn_spelling.comment(f"Learnt from {counted(len(cells), 'row')} of {origin}."), ""]
    run: list[str] = []
    for at, (name, column) in enumerate(zip(inputs, features)):
        run.append(name)
        if column.labels:
            lines.append(f"input {run.pop()}: {nn_spelling.labels(column.labels)}")
        elif at + 1 == len(features) or features[at + 1].labels or len(", ".join(run)) > 70:
            lines.append(f"input {', '.join(run)}")
            run = []
    numeric = [at for at, column in enumerate(features) if not column.labels]
    parts = [name for name, column in zip(inputs, features) if column.labels]
    lines.append("")
    if numeric:
        middle, size, scaled = map(names.new, ("centre", "spread", "scaled"))
        values = without_rounding_error(cells[:, numeric])
        _, _, means, sizes = column_statistics(values)
        lines += [
            "# The inputs are raw values. These constants bring them to about -1 to 1.",
            f"const {middle} = {_few_digits(means, sizes)}",
            f"const {size} = {_few_digits(sizes, sizes)}",
            f"layer {scaled} = ([{', '.join(inputs[at] for at in numeric)}] - {middle}) / {size}",
            "",
        ]
        parts.insert(0, scaled)
    activation = design.activation or ("relu" if target.labels else "tanh")
    source = parts[0] if len(parts) == 1 else f"[{', '.join(parts)}]"
    width, params = sum(len(column.labels) or 1 for column in features), []
    for depth, height in enumerate([*design.hidden, len(target.labels)], 1):
        weights, bias = names.new(f"W{depth}"), names.new(f"b{depth}")
        total = f"{weights} @ {source} + {bias}"
        params += [f"param {weights}[{f'{height}, ' * bool(height)}{width}] = ?"]
        params += [f"param {bias}{f'[{height}]' * bool(height)} = ?"]
        if depth <= len(design.hidden):
            source, width = names.new(f"hidden{depth}" if design.hidden[1:] else "hidden"), height
            lines.append(f"layer {source} = {activation}({total})")
        elif height:
            lines += [
                f"layer {output} = softmax({total})",
                f"output {output}: {nn_spelling.labels(target.labels)}",
            ]
        else:
            lines += [f"neuron {output} = {total}", f"output {output}"]
    return "\n".join([*lines, "", *params, ""])
