"""Whether one neuron can give each row its value: the weights if so, and the rows that forbid it if not.

HiGHS works in floats, so what it finds is only a guess until it has been checked in whole numbers.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Sequence
from fractions import Fraction
from typing import Any

import highspy
import numpy as np
from numpy.typing import NDArray

from nndsl.ir.numbers import integers
from nndsl.synth.search_budget import Budget

Bits = NDArray[np.bool_]
Floats = NDArray[np.float64]
Weights = tuple[tuple[int, ...], int]
"""The weights and the bias. The neuron fires when its sum is at least 0."""

# Sums of whole weights below this are exact in floats.
HEAVIEST = 2**40
_local = threading.local()


def all_rows(inputs: int) -> Bits:
    """A truth table's left side as (inputs, rows), the first input most significant."""
    return (np.arange(1 << inputs) >> np.arange(inputs)[::-1, None] & 1).astype(bool)


def separate(signals: Bits, wanted: Bits, budget: Budget, costs: Sequence[float] = ()) -> Weights | None:
    """Small whole weights on (signals, rows), most of them 0. `costs` penalises each signal's weight."""
    return _LinearProgram(signals, wanted, budget, costs).weights(least=False)


def least_weights(signals: Bits, wanted: Bits, budget: Budget) -> Weights | None:
    """The whole weights whose sizes have the least sum, or if time runs out, some that work."""
    return _LinearProgram(signals, wanted, budget, ()).weights(least=True)


def _solver(costs: Floats, lowest: Floats) -> Any:
    """An empty program over these variables. Making a solver takes longer than most solves."""
    if not hasattr(_local, "solver"):
        _local.solver = highspy.Highs()  # type: ignore[no-untyped-call]
        options = {"output_flag": False, "presolve": "off", "mip_rel_gap": 0.0, "simplex_scale_strategy": 0}
        for option, value in options.items():
            _local.solver.setOptionValue(option, value)
    solver, none = _local.solver, np.zeros(0, np.int32)
    solver.clearModel()
    solver.addCols(len(costs), costs, lowest, np.full(len(costs), np.inf), 0, none, none, np.zeros(0))
    return solver


def _add_rows(solver: Any, matrix: Floats, low: Floats, high: Floats) -> None:
    rows, columns = np.nonzero(matrix)
    starts = np.searchsorted(rows, np.arange(len(matrix)))
    solver.addRows(len(matrix), low, high, len(rows), starts, columns, matrix[rows, columns])


def _solve(solver: Any) -> Floats | None:
    solver.run()
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    return np.array(solver.getSolution().col_value)


class _LinearProgram:
    """Each weight is a positive part less a negative one. Rows are added as solutions violate them."""

    def __init__(self, signals: Bits, wanted: Bits, budget: Budget, costs: Sequence[float]) -> None:
        self.signals, self.wanted, self.budget = signals.astype(np.float64), wanted, budget
        self.size = size = len(signals)
        each = costs or [1.0] * size
        self.solver = _solver(np.array([*each, *each, 0.0]), np.array([0.0] * 2 * size + [-np.inf]))

    def weights(self, least: bool) -> Weights | None:
        if self.wanted.all() or not self.wanted.any():
            return (0,) * self.size, 0 if self.wanted.any() else -1
        for side in (self.wanted, ~self.wanted):
            rows = np.flatnonzero(side)
            # A large prime stride spreads the first rows over the table, and is the same on every run.
            self._require(rows[np.arange(min(len(rows), self.size + 4)) * 1_000_003 % len(rows)])
        real = self._optimum()
        found = None if real is None else self._whole(real)
        if (
            least
            and real is not None
            and found
            and sum(map(abs, found[0])) > math.ceil(abs(real).sum() - 1e-6)
        ):
            count = 2 * self.size + 1
            self.solver.changeColsIntegrality(count, np.arange(count), np.ones(count, np.uint8))
            # The solver cannot be interrupted, so no one call may be long.
            self.solver.setOptionValue("mip_max_nodes", 2_000)
            whole = self._optimum(patient=False)
            found = found if whole is None else self._whole(whole)
        return found

    def _require(self, rows: NDArray[np.intp]) -> None:
        chosen, on = self.signals[:, rows].T, self.wanted[rows]
        matrix = np.hstack([chosen, -chosen, np.ones((len(rows), 1))])
        _add_rows(self.solver, matrix, np.where(on, 0.0, -np.inf), np.where(on, np.inf, -1.0))

    def _optimum(self, patient: bool = True) -> Floats | None:
        signs = np.where(self.wanted, -1.0, 1.0)
        while patient or not self.budget.late:
            self.budget.work -= 1 + self.signals.size / 200_000 + self.size * self.solver.getNumRow() / 2_000
            if (parts := _solve(self.solver)) is None:
                return None
            weights = parts[: self.size] - parts[self.size : -1]
            errors = (weights @ self.signals + (parts[-1] + 0.5)) * signs + 0.5
            wrong = np.flatnonzero(errors > 1e-4)
            if not len(wrong):
                return weights
            if self.solver.getNumRow() > 2 * len(signs) + 4 * self.size:
                return None  # Rounding keeps bringing back the same rows.
            most = self.size + 8
            if len(wrong) > most:
                worst = wrong[np.argpartition(-errors[wrong], most // 2)[: most // 2]]
                wrong = np.concatenate([worst, wrong[:: 2 * len(wrong) // most]])
            self._require(wrong)
        return None

    def _whole(self, real: Floats) -> Weights | None:
        """Rounding moves a sum by at most half a unit for each signal, so the last scale must work."""
        for scale in (1, 2, 3, 4, 6, 2 * self.size + 2):
            weights = np.rint(real * scale)
            sums = weights @ self.signals
            low, high = -sums[self.wanted].min(), -sums[~self.wanted].max() - 1
            if low <= high and abs(weights).sum() < HEAVIEST:
                return tuple(map(int, weights)), int(min(max(low, 0), high))
        return None


def contradiction(signals: Bits, wanted: Bits) -> dict[int, int]:
    """A few rows, and how often to take each, such that those that fire add up to those that do not.

    No neuron can meet them all. There are none if some neuron can.
    """
    if rows := _two_pairs(signals, wanted):
        return dict.fromkeys(sorted(rows), 1)
    signed = np.vstack([signals, np.ones(len(wanted), int)]) * np.where(wanted, 1, -1)
    solver = _solver(np.zeros(len(wanted)), np.zeros(len(wanted)))
    totals = np.array([0.0] * len(signed) + [1.0])
    _add_rows(solver, np.vstack([signed, wanted]).astype(float), totals, totals)
    if (shares := _solve(solver)) is None:
        return {}
    rows = np.flatnonzero(shares > 1e-9).tolist()
    times, _ = integers([Fraction(shares[row]).limit_denominator(10**6) for row in rows])
    return {} if (signed[:, rows].astype(object) @ times).any() else dict(zip(rows, times))


def _two_pairs(signals: Bits, wanted: Bits) -> list[int]:
    """Two true and two false rows with equal sums (2-summability): the usual, and simplest, reason."""
    # In base 4 the sum of two rows has no carries.
    codes = (signals.T.astype(object) @ [4**at for at in range(len(signals))]).tolist()
    on, off = np.flatnonzero(wanted)[:400].tolist(), np.flatnonzero(~wanted)[:400].tolist()
    sums: dict[int, list[int]] = {}
    for at, b in enumerate(on):
        for a in on[:at]:
            sums.setdefault(codes[a] + codes[b], [a, b])
    for at, d in enumerate(off):
        for c in off[:at]:
            if pair := sums.get(codes[c] + codes[d]):
                return [*pair, c, d]
    return []
