"""Writes a network for a data file, and trains it."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple, Unpack

import numpy as np

from nndsl import files
from nndsl.data.read_table import open_data
from nndsl.diagnostics import Source
from nndsl.elaborate.compiler import compile_source
from nndsl.ir.graph import Graph, fields
from nndsl.ir.numbers import Array
from nndsl.syntax.formatter.format_file import format_source
from nndsl.train import held_out, scores, training_rows
from nndsl.train.class_weights import balancing_weights, check_balance
from nndsl.train.column_choice import LearningTable, learning_table
from nndsl.train.column_statistics import column_statistics
from nndsl.train.dense_model import Layout, Target
from nndsl.train.dense_source import DenseSource
from nndsl.train.epochs import is_truth_table
from nndsl.train.folds import FEWEST_ROWS, folds_of
from nndsl.train.model_selection import FIRST_SIZE, select
from nndsl.train.session import learn
from nndsl.train.training_history import History
from nndsl.train.training_options import Options, Settings, settings
from nndsl.train.training_rows import Examples
from nndsl.train.trials import Trials
from nndsl.train.write_back import Blanks

ROWS_FOR_A_CLASS = 3
"""With fewer, the rows are patterns to learn by heart, as the letters of a font are."""


class Design(NamedTuple):
    hidden: Sequence[int] | None = None
    """By default the layers are chosen, on rows that are held back."""
    activation: str | None = None
    """By default `relu` for classes, and for numbers `tanh`, which is smooth, or whichever is chosen."""
    task: str | None = None
    """`classification` or `regression`."""
    ignore: Sequence[str] = ()


def train_on_file(path: str, design: Design, **options: Unpack[Options]) -> tuple[str, History]:
    """The source of a network for the file's columns, trained."""
    chosen = settings(options)
    expected = [name.strip() for names in chosen.targets for name in names.split(",")]
    with open_data(path, [name for name in expected if not name.isdecimal()], chosen.header) as data:
        table = learning_table(data, chosen.targets, design.ignore, design.task)
    job = _Job(table, design, chosen)
    if job.can_choose():
        text, history = job.choose()
    else:
        graph, examples = job.blank(
            Layout(FIRST_SIZE if design.hidden is None else tuple(design.hidden), job.activation)
        )
        text, history = learn(graph, files.read_text, examples, job.test(graph), chosen, cross_validate=True)
    if len(table.cells) < FEWEST_ROWS and not history.test_scores:
        history.notes.append("there are too few rows to hold any back, so the score says little of new ones")
    history.setting[:0] = [*table.notes, *job.source.notes()]
    return format_source(text, check=False), history


class _Job:
    def __init__(self, table: LearningTable, design: Design, chosen: Settings) -> None:
        self.table, self.design, self.chosen = table, design, chosen
        self.source = DenseSource(table, design.activation)
        self.activation = design.activation or ("relu" if table.targets[0].labels else "tanh")
        self.blank = cache(self._blank)
        self._rows: Examples | None = None
        """Every layout has the same inputs and outputs, so all share one copy of the numbers."""
        check_balance(chosen.balance, any(target.labels for target in table.targets))

    def _blank(self, layout: Layout) -> tuple[Graph, Examples]:
        table, text = self.table, self.source.text(layout)
        graph = compile_source(Source("<trained>", text), files.read_text, trainable=True)
        self._rows = self._rows or training_rows.from_cells(
            graph, table.cells, lambda row: f"{table.origin}, data row {table.rows[row] + 1}"
        )
        return graph, replace(self._rows, targets=fields(graph.outputs), balanced=self.chosen.balance)

    def test(self, graph: Graph) -> scores.TestRows:
        return scores.rows_to_test(self.chosen.test, partial(self._test_rows, graph))

    def _test_rows(self, graph: Graph) -> Examples:
        names = [column.name for column in self.table.features + self.table.targets]
        with open_data(os.fspath(self.chosen.test), names, self.chosen.header) as other:
            if not other.has_header and len(other.columns) == len(self.table.every):
                other.columns = self.table.every
            return training_rows.from_file(graph, other, names)

    def can_choose(self) -> bool:
        """Whether rows can be spared to choose by, and no option says how to train."""
        asked, table = self.chosen, self.table
        ways = (
            asked.rule,
            asked.optimizer,
            asked.loss,
            asked.rate,
            asked.momentum,
            asked.epochs,
            asked.batch,
        )
        if asked.traced or any(way is not None for way in ways):
            return False
        classes = max(len(target.labels) for target in table.targets)
        enough = len(table.cells) >= max(FEWEST_ROWS, ROWS_FOR_A_CLASS * classes)
        return enough and not is_truth_table(table.cells[:, : len(table.features)])

    def choose(self) -> tuple[str, History]:
        table, x = self.table, self.source.first_layer_inputs()
        inputs, answers = np.hsplit(table.cells, [len(table.features)])
        targets = [self._target(len(column.labels), own) for column, own in zip(table.targets, answers.T)]
        classes = next((target.wanted for target in targets if target.classes), None)
        folds = folds_of(inputs, classes, np.random.default_rng(self.chosen.seed))
        trials, activations = Trials(self.blank, x, targets, folds, self.chosen), [self.activation]
        if self.design.hidden is None and not self.design.activation and self.activation != "relu":
            # `relu` is tried first, since `tanh` is slow to find a curve that is symmetric, as a square is.
            activations.insert(0, "relu")
        if recorder := self.chosen.recorder:  # What it cannot show is refused before the trials.
            recorder.begin(*self.blank(Layout(tuple(self.design.hidden or ()), self.activation)))
        model, trial = select(trials, self.design.hidden, activations)
        model, history = model.rounded(x, targets), trials.history
        graph, examples = self.blank(model.layout)
        text = Blanks(graph).fill(model.values)
        if recorder:
            recorder.begin(graph, examples)
            recorder.trail, recorder.written = trials.trail, np.array(model.values)
        history.loss = float(model.losses(x, targets, slice(None)).sum())
        written = compile_source(Source(graph.source.name, text), files.read_text)
        scores.add_scores(history, written, graph, examples, self.test(graph))
        if trial:
            given = [sums.argmax(axis=1) if sums.shape[1] > 1 else sums[:, 0] for sums in trial.sums]
            held_out.add_scores(history, graph, examples, folds, np.column_stack(given))
        return text, history

    def _target(self, classes: int, wanted: Array) -> Target:
        wanted = np.ascontiguousarray(wanted)
        if classes:
            return Target(
                wanted, classes, balancing_weights(wanted) if self.chosen.balance else np.ones(len(wanted))
            )
        _, _, mean, spread = column_statistics(wanted)
        return Target(wanted, 0, np.ones(len(wanted)), float(mean), float(spread))
