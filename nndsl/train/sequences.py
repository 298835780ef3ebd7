"""Which rows are the ticks of one sequence, for a network with delays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from nndsl import limits
from nndsl.diagnostics import error
from nndsl.ir.numbers import Array
from nndsl.match_columns import match_columns
from nndsl.runtime.training_windows import Windows

FEWEST_SEQUENCES = 7
"""With fewer, none can be spared to be held back."""
LONG_SEQUENCE, FEWEST_TO_CUT, WINDOW_ANSWERS = 500, 200, 100


def starts_at_changes(keys: Array, column: str) -> Array:
    """The first row, and each row whose key differs from the one before."""
    starts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1]))
    # Rows that are sorted by time would make sequences of one tick, from which no delay can learn.
    alone = np.count_nonzero(np.diff(starts, append=len(keys)) == 1)
    if alone > len(starts) / 2 and len(set(keys[starts].tolist())) <= 0.75 * len(starts):
        hint = f"sort the rows by `{column}`, and then by time"
        raise error(f"the sequences that `{column}` names are interleaved", hint=hint)
    return starts


def frame_starts(frame: Any, column: str) -> Array:
    names = list(getattr(frame, "column_names", None) or frame.columns)
    (at,) = match_columns([column], list(map(str, names)), "the data frame")
    keys = np.asarray(frame[names[at]], object)
    if (absent := _absent(keys)).any():
        row = absent.argmax()
        raise error(f"`{column}` is missing, at row {row}", hint="give every row the name of its sequence")
    return starts_at_changes(keys, column)


def unanswered(cells: Array, labels: Sequence[str]) -> Array:
    """As in a file, `-` is no answer unless it is a label."""
    absent = _absent(cells)
    if cells.dtype.kind in "OU" and "-" not in labels:
        absent |= np.array([isinstance(cell, str) and cell == "-" for cell in cells], bool)
    return absent


def _absent(cells: Array) -> Array:
    """Which cells are None, NaN, or a data frame's own mark for that."""
    if cells.dtype != object:
        return np.asarray(cells != cells)
    return np.array(
        [str(cell) in ("None", "nan", "<NA>", "NaT") and not isinstance(cell, str) for cell in cells]
    )


def end_to_end(cells: Array) -> Array:
    """(ticks, rows, ...) as one sequence after another."""
    return cells.swapaxes(0, 1).reshape(cells.shape[0] * cells.shape[1], *cells.shape[2:])


def side_by_side(starts: Array, count: int) -> Iterator[Array]:
    """The numbers of `count` rows as (ticks, sequences), once for each length of sequence."""
    lengths = np.diff(starts, append=count)
    for length in np.unique(lengths).tolist():
        yield np.arange(length)[:, None] + starts[lengths == length]


def cut(starts: Array, answered: Array, states: int, size: int | None, may_choose: bool) -> Windows:
    """If no size is given and `may_choose` is set, sequences that are long or few are cut into windows.

    A long one would take too few steps, and of a few, only the ends can be held back. Length is counted in
    answers, so that a sequence with an answer only at its end stays whole.
    """
    windows = Windows(starts, answered, size)
    answers, ticks = int(windows.answers.sum()), int(windows.length.sum())
    few = windows.sequences < FEWEST_SEQUENCES and answers >= FEWEST_TO_CUT
    if size is None and may_choose and (few or answers > LONG_SEQUENCE * windows.sequences):
        windows = Windows(
            starts, answered, min(WINDOW_ANSWERS, answers // FEWEST_SEQUENCES) * ticks // answers
        )
    if windows.size * states > limits.TAPED_STATES:
        title = f"too many ticks to train through: {windows.size:,}, with {states:,} delayed values on each"
        raise error(
            title, hint=f"cut gradients off with `--window`, at most {limits.TAPED_STATES // states:,}"
        )
    return windows
