"""Ridge and logistic regression, which are networks with no hidden layer, with the decay cross-validated."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.train.dense_model import Layer, Target
from nndsl.train.folds import Folds

RIDGES = np.concatenate([10.0 ** np.arange(6, -2, -0.25), [1e-3, 1e-5, 1e-7, 1e-10]])
FIRST_PENALTY, PENALTY_STEP, MOST_PENALTY_STEPS = 2.0, 3.0, 10
WORTH_STRENGTHENING, WORTH_WEAKENING = 0.001, 0.01
"""The fall in loss for which the search goes on. A weak penalty risks being sure and wrong."""
WORTH_IN_ALL = 1.5
"""The same for the sum over the rows, below which it is chance."""
BIAS_PENALTY = 1e-3
"""Keeps the bias of a class that has no row finite."""
FEW_VALUES = 20
MEMORY, MOST_ITERATIONS = 10, 200


class LinearFit(NamedTuple):
    layer: Layer
    """Learnt from all the rows."""
    decay: float
    sums: Array
    """For the rows of the folds, each from weights that did not learn from it."""
    losses: list[float]
    """On all the rows: that of a constant guess, and then after each step. A class's include the penalty."""


class Components:
    """The columns along their principal axes. They are uncorrelated there, and the penalty is the same."""

    def __init__(self, x: Array) -> None:
        # A column with a long tail was divided by more than its deviation, and would be penalised for that.
        varied = (np.diff(np.sort(x[:: 1 + len(x) // 500], axis=0), axis=0) != 0).sum(axis=0) > FEW_VALUES
        self._mean, self._scales = x.mean(axis=0), np.where(varied, x.std(axis=0), 1)
        x = x - self._mean
        x /= self._scales
        wide = x.shape[1] > len(x)
        squares, axes = np.linalg.eigh(x @ x.T if wide else x.T @ x)
        kept = squares > 1e-13 * squares[-1]
        self.squares, axes = squares[kept], axes[:, kept]
        self._axes = x.T @ axes / np.sqrt(self.squares) if wide else axes
        self.z = np.ones((len(x), len(self.squares) + 1))
        """The last column is for the bias."""
        np.matmul(x, self._axes, out=self.z[:, :-1])

    def layer(self, weights: Array) -> Layer:
        """For the columns as they came, from a row of weights on `z` for each neuron."""
        plain = weights[:, :-1] @ self._axes.T / self._scales
        return Layer(plain, weights[:, -1] - plain @ self._mean)


def fit_linear(x: Array, targets: list[Target], folds: Folds) -> list[LinearFit]:
    components = Components(x)
    return [(_logistic if target.classes else _ridge)(components, target, folds) for target in targets]


def _ridge(components: Components, target: Target, folds: Folds) -> LinearFit:
    z, y, paths = components.z[:, :-1], (target.wanted - target.mean) / target.spread, []
    for held in folds.held:
        own, rest = z[held], folds.total - len(held)
        # The whole table's products are known, so only the held rows' need to be taken away.
        centre, level = -own.sum(axis=0) / rest, (y.sum() - y[held].sum()) / rest
        squares, axes = np.linalg.eigh(
            np.diag(components.squares) - own.T @ own - rest * np.outer(centre, centre)
        )
        products = axes.T @ (z.T @ y - own.T @ y[held] - rest * level * centre)
        products[squares <= 1e-12 * components.squares.max(initial=0)] = 0
        paths.append(
            level + (own - centre) @ axes @ (products[:, None] / (squares.clip(0)[:, None] + RIDGES))
        )
    guesses = np.vstack(paths)
    best = int(((guesses - y[folds.rows, None]) ** 2).mean(axis=0).argmin())
    weights = np.append(z.T @ y / (components.squares + RIDGES[best]), y.mean())
    losses = [float(((guess - y) ** 2).mean() / 2) for guess in (0, components.z @ weights)]
    layer = components.layer(weights[None] * target.spread)
    layer = layer._replace(biases=layer.biases + target.mean)
    return LinearFit(layer, RIDGES[best] / len(y), guesses[:, [best]] * target.spread + target.mean, losses)


def _logistic(components: Components, target: Target, folds: Folds) -> LinearFit:
    z, counts = components.z, np.tile(target.weights, (len(folds.held), 1))
    for own, held in zip(counts, folds.held):
        own[held] = 0

    def tried(penalty: float, start: Array) -> tuple[float, float, Array, Array]:
        weights, _ = _softmax_weights(components, target, counts, penalty, start, 1e-4)
        sums = np.vstack([z[held] @ weights[:, at].T for at, held in enumerate(folds.held)])
        return float(target.risks(sums, folds.rows).mean()), penalty, weights, sums

    start = np.zeros((target.classes, len(counts), z.shape[1]))
    shares = np.array([np.bincount(target.wanted.astype(int), own, target.classes) for own in counts])
    start[..., -1] = np.log((shares.T + 0.5) / shares.mean())
    first = best = tried(FIRST_PENALTY, start)
    for step, worth in ((PENALTY_STEP, WORTH_STRENGTHENING), (1 / PENALTY_STEP, WORTH_WEAKENING)):
        for _ in range(MOST_PENALTY_STEPS):
            found = tried(best[1] * step, best[2])
            if best[0] - found[0] < max(worth * best[0], WORTH_IN_ALL / len(folds.rows)):
                break
            best = found
        if best is not first:
            break
    _, penalty, weights, sums = best
    guess = target.losses(np.tile(start[:, 0, -1], (len(z), 1)), np.arange(len(z))).sum()
    start = weights.mean(axis=1, keepdims=True)
    weights, losses = _softmax_weights(components, target, target.weights[None], penalty, start, 1e-6)
    return LinearFit(
        components.layer(weights[:, 0]), penalty / len(z), sums, [s / len(z) for s in (float(guess), *losses)]
    )


def _softmax_weights(
    components: Components, target: Target, counts: Array, penalty: float, start: Array, tolerance: float
) -> tuple[Array, list[float]]:
    """Weights shaped (classes, folds, columns). `counts` says how much each row counts in each fold."""
    z = components.z
    penalties = np.append(np.full(z.shape[1] - 1, penalty), BIAS_PENALTY)
    hot = (target.wanted == np.arange(target.classes)[:, None])[:, None] * counts
    wanted = (hot.reshape(-1, len(z)) @ z).reshape(start.shape)

    def objective(weights: Array) -> tuple[float, Array]:
        sums = (weights.reshape(-1, z.shape[1]) @ z.T).reshape(hot.shape)
        top = sums.max(axis=0)
        powers = np.exp(np.subtract(sums, top, out=sums), out=sums)
        total = powers.sum(axis=0)
        powers *= counts / total
        loss = np.vdot(counts, np.log(total) + top) + np.vdot(weights, penalties * weights / 2 - wanted)
        return float(loss), (powers.reshape(-1, len(z)) @ z).reshape(
            start.shape
        ) - wanted + penalties * weights

    # The curvature along an axis is about its sum of squares, times how unsure a usual row is.
    unsure = min(0.25, objective(start)[0] / counts.sum() / 2) / target.classes
    return lbfgs(
        objective, start, 1 / (unsure * np.append(components.squares, len(z)) + penalties), tolerance
    )


def lbfgs(
    objective: Callable[[Array], tuple[float, Array]], point: Array, scales: Array, tolerance: float
) -> tuple[Array, list[float]]:
    """The least of a convex function that gives its gradient too, and its value after each step.

    `scales` are a guess at the inverse of the curvature along each axis.
    """
    value, gradient = objective(point)
    values, past = [value], list[tuple[Array, Array, float]]()
    for _ in range(MOST_ITERATIONS):
        direction, shares = -gradient, []
        for step, change, product in reversed(past):
            shares.append(np.vdot(step, direction) / product)
            direction = direction - shares[-1] * change
        direction = direction * scales
        if past:
            direction *= past[-1][2] / np.vdot(past[-1][1], scales * past[-1][1])
        for (step, change, product), share in zip(past, reversed(shares)):
            direction += (share - np.vdot(change, direction) / product) * step
        if not (slope := float(np.vdot(gradient, direction))) < -tolerance * abs(value):
            break
        while (later := objective(point + direction))[0] > value + 1e-4 * slope and slope < -1e-12:
            direction, slope = direction / 3, slope / 3
        change = later[1] - gradient
        if (product := float(np.vdot(direction, change))) > 0:
            past = [*past[1 - MEMORY :], (direction, change, product)]
        point, (value, gradient) = point + direction, later
        values.append(value)
    return point, values
