"""Which rows to hold back in turn, so that a score is measured on rows that were not learnt from."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from nndsl.ir.numbers import Array

FOLDS, FEWEST_ROWS = 5, 10
ENOUGH_HELD = 1000
"""Folds are held back until they have this many rows in all, so a large table spares just one."""
BY_CHANCE = 0.01
"""Equal rows are copies if chance would give no more than this share of them."""


class Folds(NamedTuple):
    held: list[Array]
    """The rows of each fold that is used."""
    total: int
    """The rows of the whole table."""
    copies: int
    """How many rows repeat an earlier one, and so share its fold."""

    @property
    def rows(self) -> Array:
        return np.concatenate(self.held)

    @property
    def how(self) -> str:
        """As in "5 of 6 cross-validated rows"."""
        return "cross-validated" if len(self.held) > 1 else "held-back"

    def rest(self, held: Array) -> Array:
        return np.delete(np.arange(self.total), held)


def folds_of(x: Array, classes: Array | None, random: np.random.Generator) -> Folds:
    """Random folds, each with its share of every class. Copies of a row stay together."""
    first, group = _groups(x)
    order = random.permutation(len(first))
    if classes is not None:
        order = order[np.argsort(classes[first[order]], kind="stable")]
    fold = np.empty(len(first), int)
    fold[order] = np.arange(len(first)) % FOLDS
    used = min(FOLDS, len(first), math.ceil(ENOUGH_HELD * FOLDS / len(x)))
    return Folds([np.flatnonzero(fold[group] == at) for at in range(used)], len(x), len(x) - len(first))


def _groups(x: Array) -> tuple[Array, Array]:
    """The first row of each group of copies, and each row's group."""
    rows = np.ascontiguousarray(x)
    if _all_differ(rows):
        return np.arange(len(x)), np.arange(len(x))
    _, first, group = np.unique(rows.view(f"V{rows[0].nbytes}").ravel(), True, True)
    if FEWEST_ROWS <= len(first) < len(x):
        # Where columns have few values, as class and sex do, equal rows are different people.
        alike = math.prod(((np.unique(c, return_counts=True)[1] / len(x)) ** 2).sum() for c in x.T)
        if alike * len(x) ** 2 / 2 < BY_CHANCE * (len(x) - len(first)):
            return first, group
    return np.arange(len(x)), np.arange(len(x))


def _all_differ(rows: Array) -> bool:
    """Whether their hashes do, which are far quicker to sort than the rows."""
    words = rows.view(np.uint32)
    factors = np.random.default_rng(0).integers(2**64, size=words.shape[1], dtype=np.uint64)
    return bool(np.diff(np.sort(np.einsum("ij,j", words, factors))).all())
