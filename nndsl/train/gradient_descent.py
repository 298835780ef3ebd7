"""Back-propagation and the delta rule: the epochs, when to stop, when to start again, and how few digits."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from nndsl.diagnostics import counted, error
from nndsl.ir.numbers import Array, Number, floats, show
from nndsl.runtime.choose_backend import has_llvm
from nndsl.runtime.numpy_training_loop import NumpyLoop
from nndsl.runtime.training_loop import Objective, TrainingLoop
from nndsl.train.gauss_newton import exact_fits
from nndsl.train.objective import Problem
from nndsl.train.step_trace import Tracer
from nndsl.train.trainability import TrainableNetwork
from nndsl.train.training_history import History
from nndsl.train.training_options import Progress, Settings
from nndsl.train.training_rows import Examples

SGD_RATE, SGD_EPOCHS, SGD_DIGITS = 0.1, 1000, 9
BATCH, WHOLE_BATCH, WHOLE_TABLE = 32, 64, 256
FEWEST_TO_HOLD_BACK, HELD_BACK, FEWEST_TO_DECAY = 200, 0.15, 30
FOLDS, FEWEST_TO_CROSS_VALIDATE = 4, 40
MOST_STEPS, MOST_EPOCHS, FEWEST_EPOCHS = 30_000, 20_000, 50
STARTS, STARTS_WITH_NOISE = 40, 3
GAINS = (1, 2, 4, 1.5, 3)
"""Restarts take turns with these sizes of first weights."""
WORK, EPOCH_WORK, CHECK_WORK = 1e10, 100_000, 20_000
"""No restart begins after this many operations. Seconds would not give the same file on each run."""
CLASS_DECAY, NOISE_DECAY, MOST_DECAY = 1.5, 10, 0.005
CLASS_NOISE = 0.03
"""The rise in cross-entropy that one or two doubtful rows can bring."""
SINGLE_PRECISION_FROM = 500
STEEPEST = 40
"""A sum from which a sigmoid is 1 to the last digit."""


def make_loop(objective: Objective, data: Array, batch: int, adam: bool, dtype: str) -> TrainingLoop:
    if not has_llvm():
        return NumpyLoop(objective, data, batch, adam, dtype)
    from nndsl.runtime.native.training_loop import NativeLoop  # Importing LLVM is slow.

    return NativeLoop(objective, data, batch, adam, dtype)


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

    def offer(self, weights: Array, loss: float) -> None:
        if loss < self.loss:
            self.weights, self.loss = weights.astype(np.float64), loss


class Descent:
    def __init__(
        self,
        network: TrainableNetwork,
        examples: Examples,
        settings: Settings,
        history: History,
        fill: Callable[[Sequence[Number]], str],
    ) -> None:
        self.settings, self.history, graph = settings, history, network.graph
        textbook = settings.trace or (history.rule == "delta" and settings.rule and settings.rate)
        self.adam = (settings.optimizer or ("sgd" if textbook else "adam")) == "adam"
        self.random = np.random.default_rng(settings.seed)
        loss = settings.loss or ("squared" if settings.rule == "delta" else None)
        self.problem = problem = Problem(network, examples, loss, self.adam, self._seed())
        self.rows = np.arange(len(examples.x))
        self.table = examples.tolerance is not None
        self.exact = self.table or _is_truth_table(examples.x)
        self.convex = network.hidden_behind() is None
        count = len(self.rows)
        whole = count <= (WHOLE_TABLE if self.exact else WHOLE_BATCH)
        usual = (count if whole else max(BATCH, min(256, count // 8000 * BATCH))) if self.adam else 1
        self.batch = min(settings.batch or usual, count)
        self.steps = -(-count // self.batch)
        self.rate = float(settings.rate or (SGD_RATE if not self.adam else 0.05 if whole else 0.01))
        self.most = settings.epochs or min(MOST_EPOCHS, max(FEWEST_EPOCHS, MOST_STEPS // self.steps))
        single = self.adam and not self.exact and graph.param_count >= SINGLE_PRECISION_FROM
        single = single and problem.fits_float32()
        self.loop = make_loop(
            problem.objective, problem.data(), self.batch, self.adam, "float32" if single else "float64"
        )
        self.loop.rate_factors[:] = np.where(problem.scaling.frozen, 0, problem.scaling.sizes)
        self.given = np.concatenate([array.floats for array in graph.params])
        self.idle = np.flatnonzero(network.parameter_uses(list(problem.objective.deltas)) == 0).tolist()
        self.starts: list[Start] = []
        self.fill = fill
        history.method = (
            f"{'adam' if self.adam else 'sgd'}, rate {show(self.rate)}, batch {self.batch}, "
            f"{' and '.join(sorted(problem.kinds))} loss"
        )

    def _seed(self) -> int:
        return int(self.random.integers(2**63))

    def run(self, meets: Callable[[str], bool]) -> str:
        """Gives the trained file. `meets` says whether a file meets its table."""
        history = self.history
        values = None
        try:
            values = self._with_restarts(meets) if self.adam else self._plainly()
        except (KeyboardInterrupt, Stop):
            history.stopped = True
        if history.stopped and not any(start.losses for start in self.starts):
            raise KeyboardInterrupt
        best = self.starts[-1] if values else min(self.starts, key=lambda start: start.loss)
        values = values or self._rounded(best.weights)
        history.losses, history.held_back, history.restarts = (
            best.losses,
            best.held_back,
            len(self.starts) - 1,
        )
        history.loss = self._loss_of(values)
        if not math.isfinite(history.loss):
            hint = "lower `--rate`, or use `--optimizer adam`, which scales the columns itself"
            if self.adam or not best.losses:
                hint = "keep what goes into `log`, `sqrt` and `/` in range, or give each `param` a value"
            raise error(
                f"the loss is no longer a number after {counted(len(best.losses), 'epoch')}", hint=hint
            )
        return self.fill(values)

    def _begin(self) -> Start:
        """The first start keeps the numbers that the file has."""
        scaling, again = self.problem.scaling, len(self.starts)
        drawn = scaling.draw(self.random, GAINS[again % len(GAINS)])
        if self.convex and not again:
            drawn[:] = 0
        if not again:
            mixed = scaling.inward(np.where(np.isnan(self.given), scaling.outward(drawn), self.given))
            drawn = np.where(np.isnan(self.given), drawn, mixed)
        self.loop.start(drawn)
        self.loop.decays[:] = 0
        self.starts.append(Start(drawn, drawn))
        return self.starts[-1]

    def _learn(self, rows: Array, rate: float) -> float:
        """One pass over these rows, of which no record is kept."""
        loop = self.loop
        if self.problem.network.draws:
            loop.load(self.problem.data(self._seed()))
        loss = loop.learn(self.random.permutation(rows) if self.adam and self.steps > 1 else rows, rate)
        if self.adam and not self.exact and len(self.rows) >= FEWEST_TO_DECAY and math.isfinite(loss):
            loop.decays[:] = self.problem.scaling.decaying * self._decay(loss)
        return loss

    def _epoch(self, rows: Array, rate: float, held: Array | None = None, keep: bool = True) -> float:
        """One epoch of the latest start. Gives the loss that judges it."""
        start, loop = self.starts[-1], self.loop
        before = loop.weights.copy()
        judged = loss = self._learn(rows, rate)
        if not math.isfinite(loss):
            return loss
        start.losses.append(loss)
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
            if self.settings.report(Progress(*now, lambda: self.fill(self._numbers(weights, 4)))) is True:
                raise Stop

    def _decay(self, loss: float) -> float:
        """A prior on the weights. It counts for less the more rows there are, and the less noise."""
        baseline = self.problem.baseline
        weight = 0 if baseline and self.convex else NOISE_DECAY * loss / baseline if baseline else CLASS_DECAY
        return min(MOST_DECAY, weight / len(self.rows))

    def _plainly(self) -> list[Number]:
        start, self.most = self._begin(), self.settings.epochs or SGD_EPOCHS
        tracer = self.settings.trace and Tracer(self.problem, self.loop, self.settings.trace)
        for epoch in range(1, self.most + 1):
            if tracer:
                tracer.epoch(epoch, self.rate)
            if not math.isfinite(self._epoch(self.rows, self.rate)):
                break
        start.weights = self.loop.weights.copy()
        return self._numbers(start.weights, None)

    def _with_restarts(self, meets: Callable[[str], bool]) -> list[Number] | None:
        """Gives the numbers if they meet the table. Otherwise the best start is to be taken."""
        count, work = len(self.rows), 0.0
        may_overfit = not (self.exact or self.convex or self.settings.epochs)
        hold_back = may_overfit and count >= FEWEST_TO_HOLD_BACK
        held, rest = np.split(self.random.permutation(count), [int(count * HELD_BACK)])
        starts = (
            STARTS
            if self.exact or count < FEWEST_TO_DECAY
            else 1
            if self.settings.epochs
            else STARTS_WITH_NOISE
        )
        # Numbers that the user gave are dropped only when they cannot be brought to meet the table.
        if self.convex or not (np.isnan(self.given).any() or (self.table and not self.settings.epochs)):
            starts = 1
        while len(self.starts) < starts and work < WORK:
            start = self._begin()
            if hold_back:
                self._until_held_back_rises(rest, held)
            elif self.settings.epochs:
                self._for_epochs(self.settings.epochs, fading=not self.settings.rate)
            else:
                self._until_flat(lambda rate: self._epoch(self.rows, rate))
            work += len(start.losses) * (count * self._operations() + EPOCH_WORK)
            if self.table:
                work += count * self.problem.network.operations * CHECK_WORK
            if self.table and (values := self._meeting(start.weights, meets)):
                return values
            if not self.table and start.loss <= max(self.problem.goal / count, 1e-4 * self.problem.baseline):
                break
        if hold_back:
            self._finish_on_all(rest, held)
        # A few patterns of bits, such as the letters of a font, are there to be learnt by heart.
        elif may_overfit and count >= FEWEST_TO_CROSS_VALIDATE and not _two_valued(self.problem.examples.x):
            self._stop_early_if_overfitted()
        return None

    def _operations(self) -> int:
        """Roughly what one row costs, forwards and backwards."""
        return len(self.problem.objective.nodes) + 3 * int(self.problem.network.uses.sum())

    def _for_epochs(self, epochs: int, fading: bool) -> None:
        """The rate fades over the last half, which takes the noise out of the last steps."""
        for left in range(epochs, 0, -1):
            if not math.isfinite(
                self._epoch(self.rows, self.rate * (min(1, 2 * left / epochs) if fading else 1))
            ):
                return
        if math.isfinite(loss := self.loop.loss(self.rows)):
            self.starts[-1].weights, self.starts[-1].loss = self.loop.weights.astype(np.float64), loss

    def _until_flat(self, epoch: Callable[[float], float]) -> None:
        """Cuts the rate whenever the loss stalls, until cuts stop helping."""
        rate, mark, waited, cuts, at_cut = self.rate, math.inf, 0, 0, math.inf
        goal = self.problem.goal / len(self.rows) if self.exact or len(self.rows) < FEWEST_TO_DECAY else 0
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

    def _until_held_back_rises(self, rows: Array, held: Array) -> None:
        mark, best = math.inf, 0
        for epoch in range(self.most):
            loss = self._epoch(rows, self.rate, held)
            if loss < 0.998 * mark:
                mark, best = loss, epoch
            if not math.isfinite(loss) or epoch - best > max(10, 1500 // self.steps, best // 3):
                return

    def _no_worse(self, loss: float, best: float) -> bool:
        """Whether a held-back loss is within noise of the best, which as the least of many is lucky.

        The rise must be small beside the best loss, and beside what that gains over a constant guess.
        """
        guess = self.problem.baseline + self.problem.entropy
        noise = CLASS_NOISE if self.problem.entropy else 0
        return loss <= 1.01 * best + min(0.15 * best + noise, 0.1 * max(0, guess - best))

    def _fading(self, epochs: int) -> list[float]:
        return [self.rate * left / epochs for left in range(epochs, 0, -1)]

    def _finish_on_all(self, rest: Array, held: Array) -> None:
        """From the best point of the best start, a fading rate over every row.

        Once the held-back rows are learnt they can no longer show overfitting. So the finish is first tried
        without them, and shortened until it does them no harm.
        """
        self.starts.sort(key=lambda start: -start.loss)
        start = self.starts[-1]
        if not start.held_back or not math.isfinite(start.loss):
            return
        best = start.held_back.index(start.loss) + 1
        self.history.notes.append(
            f"{counted(len(held), 'held-back row')} did best at epoch {best:,} (loss {show(start.loss, 4)})"
        )
        epochs = max(5, best // 2, 1500 // self.steps)
        while epochs:
            self.loop.start(start.weights)
            for rate in self._fading(epochs):
                self._learn(rest, rate)
            if self._no_worse(self.loop.loss(held), start.loss):
                break
            epochs //= 3
        # A short finish is safe even where its trial failed, and it lets the held-back rows count.
        epochs = max(epochs, 1)
        self.most = len(start.losses) + epochs
        self.loop.start(start.weights)
        for rate in self._fading(epochs):
            if not math.isfinite(self._epoch(self.rows, rate, keep=False)):
                return
        if self._no_worse(self.loop.loss(held), start.loss):
            start.weights = self.loop.weights.astype(np.float64)
            self.history.notes[-1] += f"; from there, all rows were used for {counted(epochs, 'epoch')}"

    def _stop_early_if_overfitted(self) -> None:
        """With too few rows to spare any, each fold is held back in turn from a repeat of the first start."""
        first = self.starts[0].first
        folds = np.array_split(self.random.permutation(self.rows), FOLDS)
        curves = [self._held_back_curve(first, fold) for fold in folds]
        longest = max(map(len, curves))
        padded = np.array([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves])
        mean = padded.mean(axis=0)
        best = int(mean.argmin())
        if not np.isfinite(mean).all() or self._no_worse(mean[-1], mean[best]):
            return
        if (padded[:, -1] > padded[:, best]).sum() <= FOLDS / 2:  # One odd row can move the mean.
            return
        self.loop.start(first)
        self.loop.decays[:] = 0
        losses = [self._learn(self.rows, self.rate) for _ in range(best + 1)]
        if math.isfinite(self.loop.loss(self.rows)):
            kept = min(self.starts, key=lambda start: start.loss)
            kept.weights, kept.losses = self.loop.weights.astype(np.float64), losses
            kept.held_back = mean[: best + 1].tolist()
            self.history.notes.append(
                f"rows held back in turn did best at epoch {best + 1:,} (loss {show(mean[best], 4)}, against "
                f"{show(mean[-1], 4)} at the end), so training stops there; `--epochs` overrides this"
            )

    def _held_back_curve(self, first: Array, held: Array) -> list[float]:
        rest, curve = np.setdiff1d(self.rows, held), []

        def epoch(rate: float) -> float:
            loss = self._learn(rest, rate)
            curve.append(self.loop.loss(held))
            return loss

        self.loop.start(first)
        self.loop.decays[:] = 0
        self._until_flat(epoch)
        return curve

    def _numbers(self, weights: Array, digits: int | None) -> list[Number]:
        found: list[Number] = self.problem.scaling.outward(weights, digits).tolist()
        if not self.adam:
            found = [float(f"{value:.{SGD_DIGITS}g}") for value in weights.tolist()]
        for at in self.idle:
            found[at] = self.problem.network.graph.param_values[at] or 0
        return found

    def _loss_of(self, values: Sequence[Number]) -> float:
        self.loop.weights[:] = self.problem.scaling.inward(floats(values))
        return self.loop.loss(self.rows)

    def _rounded(self, weights: Array, fewest: int = 2) -> list[Number]:
        """With the fewest digits that leave the loss as it is, to a part in a thousand."""
        values = self._numbers(weights, None)
        enough = self._loss_of(values) * 1.001 + (1e-12 * self.problem.baseline or 1e-4)
        for digits in range(fewest, 16) if self.adam and math.isfinite(enough) else ():
            if self._loss_of(rounded := self._numbers(weights, digits)) <= enough:
                return rounded
        return values

    def _meeting(self, weights: Array, meets: Callable[[str], bool]) -> list[Number] | None:
        """The numbers with the fewest digits that meet the table, if these weights can."""
        for candidate in (weights, self._steeper(weights)):
            if candidate is None or not math.isfinite(self._loss_of(self._numbers(candidate, None))):
                continue
            fine = meets(self.fill(self._numbers(candidate, 15)))
            for digits in range(2, 16) if fine else (2, 4):
                if meets(self.fill(values := self._numbers(candidate, digits))):
                    if candidate is not weights:
                        self.history.notes.append(
                            "the output was made steep, to come as near as the table asks; "
                            "`table within 0.1 { ... }` would keep its weights small"
                        )
                    return values
        values, problem = self._numbers(weights, None), self.problem
        if problem.kinds == {"squared"} and (self.convex or self._loss_of(values) < 1e-3 * problem.baseline):
            fits = exact_fits(problem.network, problem.examples, values)
            return next((fit for fit in fits if meets(self.fill(fit))), None)
        return None

    def _steeper(self, weights: Array) -> Array | None:
        """A sigmoid only nears 0 and 1. Once every row is on its side, larger weights take it the rest."""
        problem = self.problem
        heads = [head for head in problem.network.heads if head.function in ("sigmoid", "tanh")]
        own = [param for head in heads for param in problem.scaling.all_own(head.sum)]
        worst = self._loss_of(self._numbers(weights, None)) * len(self.rows)
        if not own or problem.kinds != {"cross-entropy"} or not 0 < worst < 0.5:
            return None
        steeper = weights.copy()
        steeper[own] *= STEEPEST / -math.log(math.expm1(worst))
        return steeper


def _is_truth_table(x: Array) -> bool:
    """Then there is no unseen row to generalise to, and none to spare."""
    return _two_valued(x) and len(x) == 2 ** x.shape[1] == len(np.unique(x, axis=0))


def _two_valued(x: Array) -> bool:
    return bool(((x == x.min(axis=0)) | (x == x.max(axis=0))).all())
