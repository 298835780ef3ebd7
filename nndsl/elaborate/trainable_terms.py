"""The terms of a sum that have a parameter, while the sum is still being added up."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from nndsl.ir.constant_folding import is_exactly
from nndsl.ir.numbers import Number
from nndsl.ir.weights import FIXED, TrainableWeights


class TrainableTerms(NamedTuple):
    """The arguments and weights that a `trainable_sum` node would have."""

    args: tuple[int, ...]
    weights: TrainableWeights

    @classmethod
    def one(cls, param: int, factor: Number = 1, arg: int | None = None) -> TrainableTerms:
        if arg is None:
            return cls((), TrainableWeights(biases=((param, factor),)))
        return cls((arg,), TrainableWeights((param,), None if is_exactly(factor, 1) else (factor,)))

    @classmethod
    def fixed(cls, args: tuple[int, ...], weights: Sequence[Number]) -> TrainableTerms:
        return cls(args, TrainableWeights.of([FIXED] * len(args), weights))

    @classmethod
    def joined(cls, parts: Sequence[TrainableTerms]) -> TrainableTerms:
        biases = tuple([bias for part in parts for bias in part.weights.biases])
        weighted = [part for part in parts if part.args]
        if len(weighted) == 1:
            # In `W @ x + b` each row keeps its range of parameters, and the layer its one tuple of arguments.
            args, weights = weighted[0]
            return cls(args, TrainableWeights(weights.params, weights.factors, biases))
        params = tuple(chain.from_iterable(part.weights.params for part in weighted))
        factors = tuple(chain.from_iterable(part.weights for part in weighted))
        args = tuple(chain.from_iterable(part.args for part in weighted))
        return cls(args, TrainableWeights.of(params, factors, biases))

    @property
    def size(self) -> int:
        return len(self.args) + len(self.weights.biases)

    def scaled(self, scale: Callable[[Number], Number]) -> TrainableTerms:
        weights = self.weights
        biases = [(param, scale(factor)) for param, factor in weights.biases]
        return self._replace(weights=TrainableWeights.of(weights.params, list(map(scale, weights)), biases))
