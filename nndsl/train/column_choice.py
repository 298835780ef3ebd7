"""Which columns of a data file to learn from, which to learn, and what stands in for their gaps."""

from __future__ import annotations

import math
import os
import unicodedata
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nndsl.data.data_file import as_label
from nndsl.data.delimited_text import numeral
from nndsl.data.read_table import Column, DataFile
from nndsl.diagnostics import brief, counted, error, listing
from nndsl.ir.numbers import Array
from nndsl.train import training_rows
from nndsl.train.column_relevance import adds_to_fit, with_ranks
from nndsl.train.column_survey import FEWEST_TO_JUDGE, MOST_CLASSES, SERIAL_NAME, Survey, survey_of

MOST_NUMBERED_CLASSES = 20
MOST_ROWS_TO_TEST = 5000
MOST_IDS = 2
"""Where more columns look like ids, they are measurements with many digits."""
AN_ID = "an id"
MISSING_LABEL, FEWEST_GAPS_FOR_A_LABEL, SHARE_OF_GAPS_FOR_A_LABEL = "(missing)", 20, 0.05
"""Many gaps in a column of labels may mean something, so they get a label of their own."""


class LearningTable(NamedTuple):
    origin: str
    every: list[str]
    """The names of all the file's columns."""
    features: list[Column]
    targets: list[Column]
    unnamed: bool
    """Whether the one target is the last column of a file with no header."""
    cells: Array
    """The features and then the targets, with no gaps."""
    rows: Array
    """Where each row of `cells` stands in the file."""
    notes: list[str]


def learning_table(
    data: DataFile, targets: Sequence[str], ignore: Sequence[str], task: str | None
) -> LearningTable:
    surveys, rows = survey_of(data)
    if not rows:
        raise error(f"{data.name} has no rows", hint="add a row for each example")
    wanted, ignored = data.positions_of(targets) or [len(surveys) - 1], data.positions_of(ignore)
    answers = [surveys[at] for at in wanted]
    for at, answer in zip(wanted, answers):
        _check_target(answer, at in ignored)
    others = [at for at in range(len(surveys)) if at not in wanted]
    faults = {at: "ignored" if at in ignored else surveys[at].fault(rows) for at in others}
    doubts = _doubtful(data, surveys, faults, wanted, rows)
    read = [at for at in others if not faults[at]]
    outputs = [Column(answer.name, _classes(answer, task)) for answer in answers] if read else []
    columns = {
        at: Column(surveys[at].name, () if surveys[at].numeric else surveys[at].labels()) for at in read
    }
    if not read:
        hint = _left_out(surveys, faults) or "it needs a column for each input, and one of answers"
        raise error(f"{data.name} has no column to learn `{answers[0].name}` from", hint=hint)
    cells = training_rows.cells_with_gaps(data, [*columns.values(), *outputs])
    inputs, results = dict(zip(read, cells.T)), cells[:, len(read) :]
    for at in _uninformative(columns, inputs, doubts, outputs, results):
        faults[at] = doubts[at]
    features = [_with_default(columns[at], inputs[at]) for at in read if not faults[at]]
    if len(features) < len(read):
        cells = cells.compress([not faults[at] for at in read] + [True] * len(outputs), axis=1)
    data.fill(cells, features)
    cells, kept, gaps = training_rows.without_gaps(data, features + outputs, cells)
    notes = [_job(answer, output, len(features), task) for answer, output in zip(answers, outputs)]
    if data.has_header and not any(survey.numeric for survey in surveys) and data.is_text:
        notes.append(f"the first row names the columns: {listing(map(brief, data.columns), most=4)}")
    notes += filter(None, [_left_out(surveys, faults)])
    notes += [note for column in features + outputs for note in _slips(column)]
    notes += [note for at in read if not faults[at] for note in _rare_labels(surveys[at])]
    notes += [note for at in (*read, *wanted) for note in _merged_labels(surveys[at])]
    unnamed = not data.has_header and wanted == [len(surveys) - 1]
    origin = os.path.basename(data.name)
    return LearningTable(origin, data.columns, features, outputs, unnamed, cells, kept, notes + gaps)


def _check_target(answer: Survey, ignored: bool) -> None:
    if ignored:
        title = f"`{answer.name}` is the target, so it cannot be ignored"
        raise error(title, hint="name another with `--target`")
    if answer.unsplit():
        raise error(
            f"a cell of `{answer.name}` holds several numbers: `{brief(answer.word)}`",
            hint="put the same separator between all the columns, and quotes round text with a space in it",
        )


def _doubtful(
    data: DataFile, surveys: list[Survey], faults: dict[int, str], wanted: list[int], rows: int
) -> dict[int, str]:
    """The columns that stay only if they help, each with the reason for doubt. It also settles `faults`."""
    for at, fault in faults.items():
        # A count that stands alone is the variable itself; a blank pixel is still part of the picture.
        alone = fault == "the row's number" and all(faults.values())
        if alone or (fault == "always the same" and surveys[at].numeric and not data.has_header):
            faults[at] = ""
    usable = [at for at, fault in faults.items() if not fault]
    suspects = [at for at in usable if _may_be_id(data, surveys[at], at == 0 or (at == 1 and 0 in wanted))]
    if suspects and sum(surveys[at].serial(leading=True) for at in usable) > MOST_IDS:
        suspects = [at for at in suspects if surveys[at].consecutive()]
    doubts = {at: doubt for at in usable if (doubt := surveys[at].doubt(rows))}
    for at in suspects:
        # In a file sorted by its answers, an id that counts up would seem to predict them.
        if surveys[at].consecutive() and any(not faults[other] for other in usable if other != at):
            faults[at] = AN_ID
        else:
            doubts[at] = AN_ID
    return doubts


def _may_be_id(data: DataFile, survey: Survey, leading: bool) -> bool:
    """Where a file has names, the name must hint at it. Where it has none, an id usually comes first."""
    if data.has_header:
        return bool(SERIAL_NAME.search(survey.name)) and survey.serial(leading=True)
    return survey.serial(leading)


def _uninformative(
    columns: dict[int, Column],
    cells: dict[int, Array],
    doubts: dict[int, str],
    outputs: list[Column],
    results: Array,
) -> list[int]:
    """The doubtful columns that add nothing to the sure ones. One column always stays."""
    rows = np.flatnonzero(~np.isnan(results).any(axis=1))
    rows = rows[:: 1 + len(rows) // MOST_ROWS_TO_TEST]
    if not doubts or not len(rows):
        return []

    def encoded(column: Column, values: Array) -> Array:
        values = values[rows, None]
        if column.labels:
            return np.asarray(values == np.arange(len(column.labels)))
        gaps = np.isnan(values)
        return np.where(gaps, 0 if gaps.all() else np.median(values[~gaps]), values)

    sure = np.hstack(
        [np.empty((len(rows), 0)), *(encoded(columns[at], cells[at]) for at in columns if at not in doubts)]
    )
    own = {at: encoded(columns[at], cells[at]) for at in columns if at in doubts}
    tested = [with_ranks(values[:, 0]) if doubts[at] == AN_ID else values for at, values in own.items()]
    helps = adds_to_fit(tested, sure, list(map(encoded, outputs, results.T)))
    useless = [at for at, helpful in zip(own, helps) if not helpful]
    return useless[: len(columns) - 1]


def _with_default(column: Column, cells: Array) -> Column:
    """With the median, or the commonest label, if the column has a gap."""
    if not (gaps := np.count_nonzero(np.isnan(cells))):
        return column
    known = cells[~np.isnan(cells)]
    if not column.labels:
        return column._replace(default=float(np.sort(known)[(len(known) - 1) // 2]))
    many = gaps >= max(FEWEST_GAPS_FOR_A_LABEL, SHARE_OF_GAPS_FOR_A_LABEL * len(cells))
    if many and MISSING_LABEL not in column.labels:
        return column._replace(labels=(*column.labels, MISSING_LABEL), default=len(column.labels))
    return column._replace(default=int(np.bincount(known.astype(int)).argmax()))


def _job(answer: Survey, output: Column, features: int, task: str | None) -> str:
    kind = f"classification into {len(output.labels)} classes" if output.labels else "regression"
    guessed = " (`--task` overrides this)" if answer.numeric and not task else ""
    return f"{kind} of `{answer.name}` from {counted(features, 'column')}{guessed}"


def _left_out(surveys: list[Survey], faults: dict[int, str]) -> str:
    names = [f"`{survey.name}`" if survey.name else f"column {at}" for at, survey in enumerate(surveys, 1)]
    columns = [f"{names[at]} ({fault})" for at, fault in faults.items() if fault]
    return f"left out: {', '.join(columns)}" if columns else ""


def _slips(column: Column) -> Iterator[str]:
    """Labels that may be slips of typing, though they may also be meant."""
    seen: dict[str, str] = {}
    for label in column.labels:
        twin = seen.setdefault(unicodedata.normalize("NFKC", label).rstrip(". \0"), label)
        if twin != label:
            yield f"`{column.name}` has both `{brief(twin)}` and `{brief(label)}`, taken as different labels"
    words = [label for label in column.labels if not numeral(label) and label != MISSING_LABEL]
    if 0 < len(words) < len(column.labels) / 2:
        yield f"`{column.name}` is taken as labels, not numbers, because it has `{brief(words[0])}`"


def _rare_labels(survey: Survey) -> Iterator[str]:
    if survey.has_rare_labels():
        yield (
            f"`{survey.name}` has {survey.seen_once():,} labels that come only once, so new rows may bring "
            "others, which are refused; `--ignore` leaves it out"
        )


def _merged_labels(survey: Survey) -> Iterator[str]:
    """Case may be a slip, as in `yes`, or may matter, as in `mW`. Only the user can tell."""
    labels = set() if survey.numeric else set(survey.labels())
    chosen = {label.casefold(): label for label in labels}
    spellings = (text for text in map(as_label, survey.cells) if text not in labels)
    others = [text for text in spellings if text.casefold() in chosen]
    if others:
        more = ", and likewise others that differ only in case" if others[1:] else ""
        first, read = brief(others[0]), brief(chosen[others[0].casefold()])
        yield f"in `{survey.name}`, `{first}` is read as `{read}`{more}"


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
    hint = "the target is the last column, unless `--target NAME` chooses another"
    if answer.dates() and not task:
        raise error(f"`{answer.name}` holds dates, which cannot be learnt", hint=hint)
    if len(labels) > MOST_CLASSES or (not task and len(labels) > answer.filled / 2 >= FEWEST_TO_JUDGE / 2):
        raise error(f"`{answer.name}` has too many different values to be a class", hint=hint)
    return labels
