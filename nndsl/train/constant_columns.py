"""Finds the columns whose values differ only by rounding error, which hold nothing to learn."""

from __future__ import annotations

import numpy as np

from nndsl.ir.numbers import Array

FLOAT64_ERROR, FLOAT32_ERROR = 2.0**-44, 2.0**-20
"""The widest range, as a share of the values' size, that a short computation's rounding leaves."""
CANCELLATION_ERROR, FEW_VALUES = 1e-10, 16
"""`(x + 0.1) - x` strays further, but takes only one value for each power of two in `x`."""
RESIDUE, RESIDUE_BITS = 2.0**-20, 10
"""What is left of `0.1 + 0.2 - 0.3` is this small, and has only this many bits."""


def constant_value(column: Array) -> float | None:
    """The one value that the column holds, up to rounding, or None if it varies."""
    values = np.unique(column)
    top = float(np.abs(values).max())
    as_float32 = _as_float32(values)
    if top <= RESIDUE:
        mantissas, _ = np.frexp(values if as_float32 is None else as_float32)
        if not (mantissas * 2**RESIDUE_BITS % 1).any():
            return 0.0
    width = float(values[-1] / top - values[0] / top)
    whole = not (values % 1).any()
    # Neither 10,000,001, which float32 holds exactly, nor a decimal as short as 45.12345 shows its rounding.
    typed = (whole and top <= 2**24) or all(float(f"{value:.7g}") == value for value in values[:FEW_VALUES])
    few = len(values) <= min(FEW_VALUES, len(column) / 2)
    if (
        width <= FLOAT64_ERROR
        or (width <= CANCELLATION_ERROR and few and not whole)
        or (width <= FLOAT32_ERROR and as_float32 is not None and not typed)
    ):
        return float(min(values.tolist(), key=lambda value: len(repr(value))))
    return None


def _as_float32(values: Array) -> Array | None:
    """The values as float32, if each is one, or is the decimal that a float32 is saved as."""
    if len(values) > 4 * FEW_VALUES:
        return None
    with np.errstate(over="ignore"):
        narrow = values.astype(np.float32)
    saved = [(float(each), float(str(each)), float(f"{each:.9g}")) for each in narrow]
    return narrow if all(value in forms for value, forms in zip(values.tolist(), saved)) else None


def without_rounding_error(columns: Array) -> Array:
    """The columns, with each that is constant up to rounding made exactly constant."""
    low, high = columns.min(axis=0), columns.max(axis=0)
    top = np.maximum(np.abs(low), np.abs(high))
    narrow = (low < high) & ((high / 2 - low / 2 <= FLOAT32_ERROR * top) | (top <= RESIDUE))
    cleaned = columns.copy() if narrow.any() else columns
    for at in np.flatnonzero(narrow):
        if (value := constant_value(columns[:, at])) is not None:
            cleaned[:, at] = value
    return cleaned
