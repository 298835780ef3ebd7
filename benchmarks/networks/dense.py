"""Networks of fully connected layers."""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np


class Layer(NamedTuple):
    weights: np.ndarray  # (outputs, inputs)
    bias: np.ndarray
    activation: str | None


@dataclass(frozen=True)
class Dense:
    layers: tuple[Layer, ...]

    @property
    def inputs(self):
        return self.layers[0].weights.shape[1]

    @property
    def weights(self):
        return sum(layer.weights.size for layer in self.layers)

    def cast(self, dtype):
        return [Layer(w.astype(dtype), b.astype(dtype), activation) for w, b, activation in self.layers]

    def text(self):
        lines = [f"input h0[{self.inputs}]"]
        for i, (weights, bias, activation) in enumerate(self.layers, 1):
            total = f"W{i} @ h{i - 1} + b{i}"
            lines.append(f"layer h{i} = " + (f"{activation}({total})" if activation else total))
            lines.append(f"param W{i}{list(weights.shape)} = [")
            lines += [",\n".join(f"  {_row(row)}" for row in weights), "]"]
            lines.append(f"param b{i}[{len(bias)}] = {_row(bias)}")
        return "\n".join([*lines, f"output h{len(self.layers)}", ""])


def _row(numbers):
    return "[" + ", ".join(f"{number:.6f}" for number in numbers.tolist()) + "]"


def generate(sizes, activation="relu", seed=0):
    """The last layer is a plain sum."""
    rng = np.random.default_rng(seed)
    layers = [
        Layer(rng.normal(0, (2 / n) ** 0.5, (m, n)).round(6), rng.normal(0, 0.1, m).round(6), activation)
        for n, m in pairwise(sizes)
    ]
    return Dense((*layers[:-1], layers[-1]._replace(activation=None)))
