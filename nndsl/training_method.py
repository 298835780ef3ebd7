"""The options that say how to train. They stand apart from `train/`, which is slow to import."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from typing import TypedDict


class Rule(StrEnum):
    backprop = "backprop"
    perceptron = "perceptron"
    delta = "delta"
    hebb = "hebb"


class Optimizer(StrEnum):
    adam = "adam"
    sgd = "sgd"


class Loss(StrEnum):
    squared = "squared"
    cross_entropy = "cross-entropy"
    absolute = "absolute"


class MethodOptions(TypedDict, total=False):
    """What `train` shares with `plot`, which draws the path of training. None stands for the default."""

    rule: str | None
    optimizer: str | None
    loss: str | None
    rate: float | None
    momentum: float | None
    """The share of each step that is taken again in the next. It implies `optimizer="sgd"`."""
    epochs: int | None
    batch: int | None
    target: str | Sequence[str] | None
    """The column that holds the answers, if it is not named as the output is; or one for each output."""
    sequence: str | None
    """With delays, the column of a data file or data frame whose change starts a new sequence."""
