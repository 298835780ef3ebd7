"""The epochs of gradient descent: the batch and the rate, the first weights, and the record of each start."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from nndsl.ir.numbers import Array, Number, floats, show
from nndsl.runtime.choose_backend import has_llvm
from nndsl.runtime.numpy_training_loop import NumpyLoop, NumpyTimeLoop
from nndsl.runtime.training_loop import Optimizer, TrainingLoop
from nndsl.runtime.training_schedule import Objective
from nndsl.runtime.training_windows import Windows
from nndsl.train import delta_rule
from nndsl.train.objective import Problem
from nndsl.train.rounding import Rounding
from nndsl.train.trainability import TrainableNetwork
from nndsl.train.training_history import History
from nndsl.train.training_options import Progress, Settings
from nndsl.train.training_rows import Examples
from nndsl.train.weight_path import Trail

SGD_RATE, RATE, WHOLE_BATCH_RATE, RATE_THROUGH_TIME = 0.1, 0.01, 0.05, 0.02
BATCH, WHOLE_BATCH, WHOLE_TABLE = 32, 64, 256
MOST_STEPS, MOST_EPOCHS, FEWEST_EPOCHS = 30_000, 20_000, 50
GAINS = (1, 2, 4, 1.5, 3)
"""Restarts take turns with these sizes of first weights."""
FEWEST_TO_DECAY = 30
CLASS_DECAY, NOISE_DECAY, MOST_DECAY = 1.5, 10, 0.005
DECAYS_THROUGH_TIME, DECAYING_STARTS = (1, 0.03), 8
SINGLE_PRECISION_FROM, SINGLE_THROUGH_TIME_FROM = 500, 200
EPOCH_WORK = 100_000
"""What it costs to start an epoch, in operations."""
MOST_REHEARSED = 2000
"""The most rows for which a picture shows each step of the delta rule."""
CALMINGS, BLOWN_UP = 10, 30
"""How often weights or the rate are shrunk, and by how much a loss must exceed that of answering 0."""


def make_loop(
    objective: Objective, data: Array, batch: int, optimizer: Optimizer, dtype: str, windows: Windows | None
) -> TrainingLoop:
    job = objective, data, batch, optimizer, dtype
    if not has_llvm():
        return NumpyTimeLoop(*job, windows) if windows else NumpyLoop(*job)
    from nndsl.runtime.native.training_loop import NativeLoop, NativeTimeLoop  # Importing LLVM is slow.

    return NativeTimeLoop(*job, windows) if windows else NativeLoop(*job)


class Stop(Exception):
    """`report` asked for it."""


@dataclass
class Start:
    """One descent, and the best point of it."""

    first: Array
    weights: Array
    loss: float = math.inf
    losses: list[float] = field(default_factory=list)
    held_back: list[float] = field(default_factory=list)
    decay: float = 1
    """A factor on the weight decay."""
    sound: Array | None = None
    """Through time, the weights before the latest epoch whose loss was a number."""
    caution: float = 1
    """A factor on the rate, which halves whenever the states overflow."""
    trail: Trail | None = None
    """Its weights on their way, if a picture is to be made."""

    def offer(self, weights: Array, loss: float) -> None:
        if loss < self.loss:
            self.weights, self.loss = weights.astype(np.float64), loss


class Learner:
    def __init__(
        self,
        network: TrainableNetwork,
        examples: Examples,
        settings: Settings,
        history: History,
        fill: Callable[[Sequence[Number]], str],
    ) -> None:
        self.settings, self.history, graph = settings, history, network.graph
        delta_steps = history.rule == "delta" and settings.rule and settings.rate
        textbook = settings.traced or settings.momentum is not None or delta_steps
        self.adam = (settings.optimizer or ("sgd" if textbook else "adam")) == "adam"
        self.random = np.random.default_rng(settings.seed)
        loss = settings.loss or ("squared" if settings.rule == "delta" else None)
        self.problem = problem = Problem(network, examples, loss, self.adam, self._seed())
        self.table = examples.tolerance is not None
        self.exact = self.table or (examples.starts is None and is_truth_table(examples.x))
        self.convex = network.convex
        self.windows = windows = problem.windows(settings.window)
        self.rows = np.arange(len(windows or examples.x))
        """What the loop takes: the rows, or through time the windows."""
        self.count = count = problem.count
        if windows:
            batch, rate, count = BATCH, RATE_THROUGH_TIME, windows.sequences
        elif count <= (WHOLE_TABLE if self.exact else WHOLE_BATCH):
            batch, rate = count, WHOLE_BATCH_RATE
        else:
            batch, rate = max(BATCH, min(256, count // 8000 * BATCH)), RATE
        self.batch = min(settings.batch or (batch if self.adam else 1), count)
        self.steps = len(windows.steps(self.rows, self.batch)[0]) if windows else -(-count // self.batch)
        self.rate = float(settings.rate or (rate if self.adam else SGD_RATE))
        self.most = settings.epochs or min(MOST_EPOCHS, max(FEWEST_EPOCHS, MOST_STEPS // self.steps))
        many = graph.param_count >= (SINGLE_THROUGH_TIME_FROM if windows else SINGLE_PRECISION_FROM)
        single = self.adam and many and not self.exact
        single = single and problem.fits_float32()
        optimizer = Optimizer(self.adam, float(settings.momentum or 0), clipping=self.adam and bool(windows))
        job = problem.objective, problem.data(), self.batch
        plain = not (self.adam or optimizer.momentum or windows or network.draws)
        self.loop: TrainingLoop
        if plain and history.rule == "delta" and graph.param_count <= delta_rule.MOST_WEIGHTS:
            self.loop = delta_rule.DeltaLoop(*job, self.rate)
        else:
            self.loop = make_loop(*job, optimizer, "float32" if single else "float64", windows)
        self.loop.rate_factors[:] = np.where(problem.scaling.frozen, 0, problem.scaling.sizes)
        self.given = np.concatenate([array.floats for array in graph.params])
        self.starts: list[Start] = []
        self.held_out: tuple[Array, Array] | None = None
        """Rows that were held back, and the best weights that were learnt without them."""
        self.rounding = Rounding(problem, self.loop, self.rows, history, fill)
        momentum = f"momentum {show(optimizer.momentum)}, " if optimizer.momentum else ""
        window = f"window {windows.size}, " if windows and len(windows) > windows.sequences else ""
        history.method = (
            f"{'adam' if self.adam else 'sgd'}, rate {show(self.rate)}, {momentum}batch {self.batch}, "
            f"{window}{' and '.join(sorted(problem.kinds))} loss"
        )

    def _seed(self) -> int:
        return int(self.random.integers(2**63))

    def begin(self) -> Start:
        """The first start keeps the numbers that the file has."""
        scaling, again = self.problem.scaling, len(self.starts)
        drawn = scaling.draw(self.random, GAINS[again % len(GAINS)])
        if self.convex and not again:
            drawn[:] = 0
        if not again:
            mixed = scaling.inward(np.where(np.isnan(self.given), scaling.outward(drawn), self.given))
            drawn = np.where(np.isnan(self.given), drawn, mixed)
        self.loop.start(drawn)
        if self.windows and self.adam:
            drawn = self._calmed(drawn, np.isnan(self.given) | bool(again))
        self.loop.decays[:] = 0
        self.starts.append(Start(drawn, drawn, decay=self._decay_factor(again)))
        if path := self.settings.recorder:
            by_rows = self.history.rule == "delta" and not (
                self.adam or self.windows or self.problem.network.draws
            )
            by_rows = by_rows and self.batch == 1 and self.steps <= MOST_REHEARSED
            self.starts[-1].trail, path.loss = path.start(self._as_written, by_rows), self._loss_with
        return self.starts[-1]

    def _as_written(self) -> Array:
        return floats(self.rounding.numbers(self.loop.weights.astype(np.float64), None))

    def _loss_with(self, values: Array, stride: int) -> float:
        self.loop.weights[:] = self.problem.scaling.inward(values)
        return self.loop.loss(self.rows[::stride])

    def _rehearse(self, trail: Trail, epoch: int, rate: float) -> None:
        """Records the steps that the epoch is about to take, and leaves the weights as they were."""

        def after(row: int) -> Array:
            with self.loop.rehearsal():
                self.loop.learn(self.rows[: row + 1], rate)
                return self._as_written()

        for row in range(self.steps):
            trail.add(epoch, row, partial(after, row))

    def _decay_factor(self, again: int) -> float:
        """Decay makes a state settle into a rule that holds for any length, but it also shortens memory.

        So through time, the starts take turns. A table is there to be met, and its later starts have none.
        """
        if not self.windows:
            return 0 if self.exact else 1
        if self.table:
            classes = self.problem.kinds == {"cross-entropy"} and self.count >= FEWEST_TO_DECAY
            return 1 if classes and again < DECAYING_STARTS and not self.settings.epochs else 0
        return DECAYS_THROUGH_TIME[again % len(DECAYS_THROUGH_TIME)]

    def _calmed(self, weights: Array, drawn: Array) -> Array:
        """Shrinks the drawn weights for as long as they make the states blow up."""
        for _ in range(CALMINGS):
            if self.loop.loss(self.rows) < BLOWN_UP * self.problem.blind_loss:
                break
            weights = np.where(drawn, 0.7 * weights, weights)
            self.loop.start(weights)
        return weights

    def learn(self, rows: Array, rate: float) -> float:
        """One pass over these rows, of which no record is kept."""
        loop = self.loop
        if self.problem.network.draws:
            loop.load(self.problem.data(self._seed()))
        order = self.random.permutation(rows) if self.adam and self.steps > 1 else rows
        loss = self._learn_with_care(order, rate) if self.windows and self.adam else loop.learn(order, rate)
        if self.adam and self.count >= FEWEST_TO_DECAY and math.isfinite(loss):
            loop.decays[:] = self.problem.scaling.decaying * (self.starts[-1].decay * self._decay(loss))
        return loss

    def _learn_with_care(self, windows: Array, rate: float) -> float:
        """One step can make the states overflow. Then it goes back to sound weights, at a lower rate."""
        start, loop = self.starts[-1], self.loop
        for _ in range(CALMINGS):
            before = loop.weights.copy()
            if math.isfinite(loss := loop.learn(windows, rate * start.caution)):
                start.sound = before
                break
            loop.start(start.first if start.sound is None else start.sound)
            start.caution /= 2
        return loss

    def epoch(self, rows: Array, rate: float, held: Array | None = None, keep: bool = True) -> float:
        """One epoch of the latest start. Gives the loss that judges it."""
        start, loop = self.starts[-1], self.loop
        before = loop.weights.copy()
        if start.trail and start.trail.wants_steps(len(start.losses) + 1):
            self._rehearse(start.trail, len(start.losses) + 1, rate)
        judged = loss = self.learn(rows, rate)
        if not math.isfinite(loss):
            return loss
        start.losses.append(loss)
        if start.trail:
            start.trail.add(len(start.losses), None, self._as_written)
        if held is not None:
            judged = loop.loss(held)
            start.held_back.append(judged)
        if keep:
            # With one step to an epoch, the loss is that of the weights before it.
            start.offer(before if self.steps == 1 and held is None else loop.weights, judged)
        self._report(start, None if held is None else judged)
        return judged

    def _report(self, start: Start, held_back: float | None) -> None:
        if self.settings.report:
            weights, epoch = self.loop.weights.astype(np.float64), len(start.losses)
            now = (epoch, max(self.most, epoch), start.losses[-1], held_back, len(self.starts) - 1)
            if self.settings.report(Progress(*now, lambda: self.rounding.draft(weights))) is True:
                raise Stop

    def _decay(self, loss: float) -> float:
        """A prior on the weights. It counts for less the more rows there are, and the less noise."""
        baseline = self.problem.baseline
        weight = 0 if baseline and self.convex else NOISE_DECAY * loss / baseline if baseline else CLASS_DECAY
        return min(MOST_DECAY, weight / self.count)

    def for_epochs(self, epochs: int, fading: bool) -> None:
        """The rate fades over the last half, which takes the noise out of the last steps."""
        for left in range(epochs, 0, -1):
            if not math.isfinite(
                self.epoch(self.rows, self.rate * (min(1, 2 * left / epochs) if fading else 1))
            ):
                return
        if math.isfinite(loss := self.loop.loss(self.rows)):
            self.starts[-1].weights, self.starts[-1].loss = self.loop.weights.astype(np.float64), loss

    def until_flat(self, epoch: Callable[[float], float]) -> None:
        """Cuts the rate whenever the loss stalls, until cuts stop helping."""
        rate, mark, waited, cuts, at_cut = self.rate, math.inf, 0, 0, math.inf
        goal = self.problem.goal / self.count if self.exact or self.count < FEWEST_TO_DECAY else 0
        if self.starts[-1].decay and self.table:
            goal = 0
        for _ in range(self.most):
            loss = epoch(rate)
            if not loss > goal or math.isinf(loss):
                return
            mark, waited = (loss, 0) if loss < 0.995 * mark else (mark, waited + 1)
            if waited > max(5, 150 // self.steps):
                cuts = 1 if mark < at_cut / 2 else cuts + 1
                rate, waited, at_cut = rate / 3, 0, mark
                if cuts > (6 if self.convex else 3):
                    return


def is_truth_table(x: Array) -> bool:
    """Then there is no unseen row to generalise to, and none to spare."""
    return len(x) == 2 ** x.shape[1] and two_valued(x) and len(x) == len(np.unique(x, axis=0))


def two_valued(x: Array) -> bool:
    return bool(((x == x.min(axis=0)) | (x == x.max(axis=0))).all())
