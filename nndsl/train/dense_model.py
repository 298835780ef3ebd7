"""A layered network as plain matrices, which is quick to try on held-back rows."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.train.scaling import round_to_places

ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "relu": lambda s: np.maximum(s, 0),
    "tanh": np.tanh,
    "sigmoid": lambda s: (1 + np.tanh(s / 2)) / 2,
}
WORST_SURPRISE = 12.0
"""The most that one row adds to a cross-entropy. A class that a fold never saw would otherwise decide all."""
UNSEEN_MISTAKES = 0.3
ROWS_TO_ROUND = 4000


class Layout(NamedTuple):
    hidden: tuple[int, ...] = ()
    """The size of each hidden layer."""
    activation: str = ""

    def __str__(self) -> str:
        return f"{','.join(map(str, self.hidden))} {self.activation}" if self.hidden else "no hidden layer"


class Target(NamedTuple):
    """One column of answers."""

    wanted: Array
    """The number, or the position of the label."""
    classes: int
    """0 for a number."""
    weights: Array
    """How much each row counts. Their mean is 1."""
    mean: float = 0
    spread: float = 1

    def losses(self, sums: Array, rows: Array | slice) -> Array:
        """For each row, the cross-entropy, or half the square of the miss in spreads."""
        if not self.classes:
            return np.asarray(((sums[:, 0] - self.wanted[rows]) / self.spread) ** 2 / 2)
        lowered = sums - sums.max(axis=1, keepdims=True)
        own = lowered[np.arange(len(sums)), self.wanted[rows].astype(int)]
        surprise = np.log(np.exp(lowered).sum(axis=1)) - own
        return np.asarray(self.weights[rows] * np.minimum(surprise, WORST_SURPRISE))

    def risks(self, sums: Array, rows: Array) -> Array:
        """The losses to choose by. They allow for a part of one wrong answer that these rows happen to lack.

        Without that, a small table whose classes do not overlap would reward any degree of confidence.
        """
        if not self.classes:
            return self.losses(sums, rows)
        margins = np.diff(np.sort(sums, axis=1)[:, -2:], axis=1)[:, 0]
        return np.asarray(self.losses(sums, rows) + UNSEEN_MISTAKES / len(self.wanted) * margins)


class Layer(NamedTuple):
    weights: Array
    """A row for each neuron."""
    biases: Array

    def sums(self, x: Array) -> Array:
        return np.asarray(x @ self.weights.T + self.biases)

    def rounded(self, digits: int) -> Layer:
        """To so many digits of the largest weight."""
        size = float(np.abs(self.weights).max()) or float(np.abs(self.biases).max()) or 1
        places = digits - 1 - math.floor(math.log10(size))
        return Layer(
            *(
                round_to_places(each.ravel(), np.full(each.size, places)).reshape(each.shape) + 0.0
                for each in self
            )
        )


class DenseModel(NamedTuple):
    hidden: list[Layer]
    heads: list[Layer]
    """One for each target."""
    activation: str = ""

    @staticmethod
    def of(values: Array, inputs: int, layout: Layout, targets: Sequence[Target]) -> DenseModel:
        """From the numbers of its file, in order."""
        sizes = (inputs, *layout.hidden)
        shapes = [*zip(sizes[1:], sizes), *((target.classes or 1, sizes[-1]) for target in targets)]
        layers = []
        for height, width in shapes:
            weights, biases, values = np.split(values, [height * width, height * (width + 1)])
            layers.append(Layer(weights.reshape(height, width), biases))
        return DenseModel(layers[: len(sizes) - 1], layers[len(sizes) - 1 :], layout.activation)

    @property
    def layout(self) -> Layout:
        return Layout(tuple(len(layer.biases) for layer in self.hidden), self.activation)

    @property
    def values(self) -> list[float]:
        return [
            value for layer in self.hidden + self.heads for each in layer for value in each.ravel().tolist()
        ]

    def sums(self, x: Array) -> list[Array]:
        """For each target: its number, or the scores of its labels before the softmax."""
        for layer in self.hidden:
            x = ACTIVATIONS[self.activation](layer.sums(x))
        return [head.sums(x) for head in self.heads]

    def losses(self, x: Array, targets: Sequence[Target], rows: Array | slice) -> Array:
        """The mean loss of these rows, for each target."""
        return np.array(
            [target.losses(sums, rows).mean() for target, sums in zip(targets, self.sums(x[rows]))]
        )

    def rounded(self, x: Array, targets: Sequence[Target]) -> DenseModel:
        """With the fewest digits that leave the loss as it is, to a part in a thousand."""
        rows = np.arange(0, len(x), 1 + len(x) // ROWS_TO_ROUND)
        enough = self.losses(x, targets, rows) * 1.001 + [1e-5 if t.classes else 1e-13 for t in targets]
        for digits in range(3, 16):
            hidden, heads = ([layer.rounded(digits) for layer in each] for each in (self.hidden, self.heads))
            if (
                (short := DenseModel(hidden, heads, self.activation)).losses(x, targets, rows) <= enough
            ).all():
                return short
        return self
