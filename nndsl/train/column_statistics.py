"""The range, mean and spread of each column of data, in a way that cannot overflow."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from nndsl.ir.numbers import Array

BLOCK_CELLS = 1 << 16
"""Rows are taken a block at a time, so that no copy of the whole data is made."""


class ColumnStatistics(NamedTuple):
    low: Array
    high: Array
    mean: Array
    """For a constant column this is exactly its value."""
    spread: Array
    """The standard deviation, but at least a sixth of the range, lest a rare value be blown up.

    For a constant column it is the size of the value, or 1 in place of 0.
    """


def column_statistics(columns: Array) -> ColumnStatistics:
    count = len(columns)
    blocks = np.array_split(columns, 1 + columns.size // BLOCK_CELLS)
    low, high = columns.min(axis=0), columns.max(axis=0)
    mean = np.clip(sum((block / count).sum(axis=0) for block in blocks), low, high)
    top = np.maximum(np.maximum(-low, high), 1e-300)
    variance = sum(np.square(block / top - mean / top).sum(axis=0) for block in blocks) / count
    spread = top * np.maximum(np.sqrt(variance), (high / top - low / top) / 6)
    spread = np.where(spread > top * 1e-14, spread, np.where(top > 1e-300, top, 1))
    return ColumnStatistics(low, high, mean, spread)
