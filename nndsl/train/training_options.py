"""What a caller may ask of training, checked once."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

from nndsl.data.number_text import MOST_PLACES
from nndsl.diagnostics import Error, check_options, error, listing
from nndsl.ir.graph import Graph
from nndsl.train.training_step import Step
from nndsl.train.weight_path import WeightPath
from nndsl.training_method import Loss, MethodOptions, Optimizer, Rule

CHOICES: dict[str, list[str]] = {"rule": list(Rule), "optimizer": list(Optimizer), "loss": list(Loss)}
EXACT_RULES = ("perceptron", "hebb")
NOT_FOR_RULES = ("rule", "optimizer", "rate", "loss", "momentum", "window", "balance")
"""A file's own `learn` rules leave no room for these."""


class Progress(NamedTuple):
    """Where training stands after an epoch."""

    epoch: int
    """Counted from 1, and afresh after a restart."""
    epochs: int
    """The most that this start will take."""
    loss: float
    held_back: float | None
    restarts: int
    source: Callable[[], str]
    """Gives the file with the weights as they are now."""
    measure: str = "loss"
    """What `loss` is, in a word or two."""


class Options(MethodOptions, total=False):
    window: int | None
    """With delays, the ticks after which gradients are cut off and a step is taken."""
    seed: int | None
    balance: bool | None
    """Whether each class counts the same in the loss, however few its rows."""
    header: bool | None
    """Whether a data file's first row names its columns. By default, the file shows that."""
    test: Any
    """A data file, a data frame or a pair `(X, Y)`, to score the result on."""
    trace: Callable[[str], object] | bool | None
    """Takes each line of the working. True prints them."""
    digits: int | None
    """The decimal places to which those lines are rounded."""
    steps: Callable[[Step], object] | None
    """Takes the same working as data, with a record for each row."""
    report: Callable[[Progress], object] | None
    """Called after each epoch. If it returns True, training stops and keeps the best weights so far."""
    recorder: WeightPath | None
    """Records the weights on their way, for `animate` and for error surfaces."""


@dataclass(frozen=True)
class Settings:
    rule: str | None = None
    optimizer: str | None = None
    loss: str | None = None
    rate: float | None = None
    momentum: float | None = None
    epochs: int | None = None
    batch: int | None = None
    window: int | None = None
    sequence: str | None = None
    seed: int = 0
    targets: Sequence[str] = ()
    balance: bool = False
    header: bool | None = None
    test: Any = None
    trace: Callable[[str], object] | None = None
    digits: int | None = None
    steps: Callable[[Step], object] | None = None
    report: Callable[[Progress], object] | None = None
    recorder: WeightPath | None = None

    @property
    def traced(self) -> bool:
        return bool(self.trace or self.steps)

    @property
    def test_pair(self) -> tuple[Any, Any]:
        is_pair = isinstance(self.test, tuple | list) and len(self.test) == 2
        return (self.test[0], self.test[1]) if is_pair else (self.test, None)


def settings(options: Options) -> Settings:
    given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    check_options("train", options, Options.__annotations__)
    if isinstance(given.get("trace"), bool):
        given["trace"] = print if given["trace"] else None
    for name, value in given.items():
        if name in CHOICES and value not in CHOICES[name]:
            raise _refused(name, value, f"choose {listing(CHOICES[name], last='or')}")
        if name in ("epochs", "batch", "window", "seed", "digits"):
            least = int(name not in ("seed", "digits"))
            if not (isinstance(value, Integral) and int(value) >= least):
                raise _refused(name, value, f"give a whole number, {least} or more")
            given[name] = int(value)
        if name == "digits" and value > MOST_PLACES:
            raise _refused(name, value, f"give at most {MOST_PLACES}")
        if name == "rate" and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise _refused(name, value, "give a number above 0, such as 0.1")
        if name == "momentum" and not (isinstance(value, Real) and 0 <= float(value) < 1):
            raise _refused(name, value, "give a number from 0 up to but not including 1, such as 0.9")
        if name == "recorder" and not isinstance(value, WeightPath):
            raise _refused(name, value, "leave it out: `animate` and `plot` give their own")
        if name == "sequence" and not isinstance(value, str):
            raise _refused(name, value, "give the name of a column")
        if name in ("header", "balance") and not isinstance(value, bool):
            raise _refused(name, value, "give True or False")
        if name in ("trace", "steps", "report") and not (value is None or callable(value)):
            raise _refused(name, value, "give a function that takes one argument")
    if (given.get("trace") or "steps" in given) and given.get("optimizer") == "adam":
        raise error(
            "Adam's steps cannot be traced", hint="use `--optimizer sgd`, whose steps are a textbook's"
        )
    if "momentum" in given and given.get("optimizer") == "adam":
        raise error("Adam has a momentum of its own", hint="use `--optimizer sgd`, or leave out `--momentum`")
    if "momentum" in given and given.get("rule") in EXACT_RULES:
        raise error(f"the {given['rule']} rule has no momentum", hint="use `--rule delta` or `backprop`")
    targets = given.pop("target", ())
    targets = [targets] if isinstance(targets, str) else targets
    if not (isinstance(targets, list | tuple) and all(isinstance(name, str) for name in targets)):
        raise _refused("target", targets, "give the name of a column, or a list of them")
    return Settings(targets=targets, **given)


def check_options_for_time(graph: Graph, X: Any, chosen: Settings) -> None:
    for name, value in (("sequence", chosen.sequence), ("window", chosen.window)):
        if value is not None and not graph.delays:
            title = f"`{name}` is for a network with a `delay`, and `{graph.source.name}` has none"
            raise error(title, hint="leave it out: each row is then an example of its own")
    if chosen.sequence is not None and not (isinstance(X, str | os.PathLike) or hasattr(X, "columns")):
        hint = "each `table` is a sequence, and so is each row of an array shaped (ticks, rows, inputs)"
        raise error("`sequence` names a column of a data file or a data frame", hint=hint)


def _refused(name: str, value: object, hint: str) -> Error:
    return error(f"`{name}` cannot be {value!r}", hint=hint)
