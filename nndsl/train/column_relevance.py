"""Whether a column says anything about the answers that the other columns do not."""

from __future__ import annotations

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.train.column_statistics import column_statistics

SIGNIFICANT = 14.0
"""A chi-squared of three degrees of freedom exceeds this about three times in a thousand."""


def adds_to_fit(column: Array, others: Array, answers: Array) -> bool:
    """A likelihood-ratio test of least squares with and without the column, its rank and its rank squared."""
    rank = column.argsort().argsort() / len(column) - 0.5
    own, others, answers = map(_standard, (np.column_stack([column, rank, rank**2]), others, answers))
    if others.shape[1] > len(column) / 2:  # So many would fit anything.
        others = others[:, :0]

    def left(features: Array) -> float:
        misses = answers - features @ np.linalg.lstsq(features, answers)[0]
        return float((misses**2).mean()) + 1e-12

    freedom = len(column) - others.shape[1] - own.shape[1]
    return bool(freedom * np.log(left(others) / left(np.hstack([others, own]))) > SIGNIFICANT)


def _standard(columns: Array) -> Array:
    columns = columns.astype(np.float64)
    _, _, mean, spread = column_statistics(columns)
    return np.asarray((columns - mean) / spread)
