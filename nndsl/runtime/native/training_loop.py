"""The training loop in machine code.

The driver's blocks are the batches here, and its ticks are the parts of a batch that fit in a slot.
"""

from __future__ import annotations

import math

import numpy as np

from nndsl.ir.graph import work
from nndsl.ir.numbers import Array
from nndsl.runtime.native import batch_kernels, jit, training_ticks
from nndsl.runtime.native import training_kernels as learn
from nndsl.runtime.native.driver import Plan, Step, Steps, aligned
from nndsl.runtime.native.llvm_text import ELEMENTS
from nndsl.runtime.native.training_kernels import Tally
from nndsl.runtime.native.training_plans import Constants, TrainingPlanner
from nndsl.runtime.native.training_ticks import Lane
from nndsl.runtime.training_loop import LARGEST_CARRIED, LARGEST_NORM, NOISE_VALUES, Optimizer, TrainingLoop
from nndsl.runtime.training_schedule import Objective, Pass, training_schedule
from nndsl.runtime.training_windows import NO_WINDOW, Windows

BLOCK_ROWS = 32
WORK_PER_CALL = 200_000_000
"""Weights times rows. Python sees a Ctrl-C only between calls."""


class NativeLoop(TrainingLoop):
    def __init__(
        self, objective: Objective, data: Array, batch: int, optimizer: Optimizer, dtype: str
    ) -> None:
        self._target = target = jit.host()
        self._objective, self._optimizer, self._dtype = objective, optimizer, dtype
        width = np.dtype(dtype).itemsize
        lanes, count = target.vector_bytes // width, objective.graph.param_count
        depth = 1 if batch <= lanes else min(BLOCK_ROWS // lanes, batch_kernels.tile_width(target.registers))
        self._shape = shape = batch_kernels.Shape(ELEMENTS[dtype], lanes, depth)
        self.batch, self._work = batch, work(objective.nodes)
        self._parts = -(-batch // shape.rows)
        # A vector of gradients may start at the last weight, so each array has one to spare.
        self._size = size = (-(-count // lanes) + 1) * lanes
        # The memory has six arrays: weights, gradients, two moments, rate factors and decays. The tally and
        # the constants follow them.
        self._tally_place = tally = 6 * size
        self._constants = constants = Constants(tally + lanes + len(Tally))
        table, vectors = [tally, *range(size, tally, size)], size // lanes - 1
        kernel = (learn.update, shape, optimizer.adam, optimizer.momentum > 0)
        update = [Step((learn.clip, shape), vectors, table)] if optimizer.clipping else []
        update.append(Step(kernel, vectors, table, [optimizer.momentum]))
        self._learn, self._measure = self._plans(update)

        self._memory = aligned((constants.first + len(constants.values)) * width).view(dtype)
        self._memory[:] = 0
        arrays = self._memory[:tally].reshape(6, size)
        self.weights, self.rate_factors, self.decays = (arrays[at, :count] for at in (0, 4, 5))
        self._moments, self._tally = arrays[1:4], self._memory[tally:]
        self._data = np.zeros((len(data) + 1, len(objective.columns)), dtype)
        with np.errstate(over="ignore"):
            self._memory[constants.first :] = constants.values
        self.load(data)
        self._addresses = [self._data.ctypes.data, *[self._memory.ctypes.data] * 2]
        self._orders: dict[int, tuple[Array, Array]] = {}
        self.rate_factors[:] = 1
        self.start(np.zeros(count))

    def _planned(self, kind: Pass, top: int = 0) -> tuple[TrainingPlanner, list[Step]]:
        """With the steps for one slot of rows."""
        training = training_schedule(self._objective, self._dtype, kind)
        columns = len(self._objective.columns)
        planner = TrainingPlanner(training, self._target, self._shape, columns, self._constants, top)
        steps = planner.compute() + planner.tally(self._tally_place)
        return planner, steps + planner.gradients(self._size, self.batch)

    def _plans(self, update: list[Step]) -> tuple[Plan, Plan]:
        """One that learns, and one that only measures the loss."""
        planner, learning = self._planned(Pass.GRADIENTS)
        measuring = planner.compute_loss() + planner.tally(self._tally_place)

        def plan(part: list[Step], after: list[Step]) -> Plan:
            steps, batch_bytes = Steps(planner.once(), [], part, after), 4 * self._parts * self._shape.rows
            return Plan(self._target, steps, self._dtype, 1, planner.top, (batch_bytes, 0, 0))

        return plan(learning, update), plan(measuring, [])

    def start(self, weights: Array) -> None:
        self.weights[:], self._moments[:] = weights, 0
        self._tally[Tally.FIRST_DECAY] = self._tally[Tally.SECOND_DECAY] = 1
        self._tally[Tally.USUAL_NORM] = LARGEST_NORM

    def learn(self, rows: Array, rate: float) -> float:
        self._tally[Tally.RATE] = rate
        return self._run(self._learn, rows)

    def loss(self, rows: Array) -> float:
        return self._run(self._measure, rows)

    def _run(self, plan: Plan, rows: Array) -> float:
        width = self._parts * self._shape.rows
        if len(rows) not in self._orders:
            at = np.arange(len(rows))
            blank = np.full((-(-len(rows) // self.batch), width), len(self._data) - 1, np.uint32)
            self._orders[len(rows)] = blank, at // self.batch * width + at % self.batch
        order, places = self._orders[len(rows)]
        order.ravel()[places] = rows
        return self._total_loss(plan, order, self._work * width) / len(rows)

    def _total_loss(self, plan: Plan, batches: Array, work_each: int) -> float:
        total, most = 0.0, max(1, WORK_PER_CALL // work_each)
        for first in range(0, len(batches), most):
            some = batches[first : first + most]
            self._tally[Tally.LOSS] = self._tally[Tally.ROWS] = 0
            job = (some[0].nbytes // self._parts, 0, 0, 0, 0, len(some), self._parts)
            plan.run(some.ctypes.data, *self._addresses, *job)
            total += float(self._tally[Tally.LOSS])
        return total


class NativeTimeLoop(NativeLoop):
    """Back-propagation through time. Each part of a batch is a slot of windows, run forwards and back."""

    def __init__(
        self,
        objective: Objective,
        data: Array,
        batch: int,
        optimizer: Optimizer,
        dtype: str,
        windows: Windows,
    ) -> None:
        self._tick_plans: list[Plan] = []
        """The steps hold only their addresses."""
        super().__init__(objective, data, batch, optimizer, dtype)
        self._windows, states = windows, len(objective.states)
        taped = (windows.size + 2) * states * self._shape.rows
        before, after = NOISE_VALUES + self._shape.rows, (len(windows) + 1) * states
        memory = aligned((before + taped + after) * self._data.itemsize).view(dtype)
        self.noise, self._tape = memory[:NOISE_VALUES], memory[before:]
        memory[:before], self._tape[taped:], self._addresses[-1] = 0, 0, self._tape.ctypes.data
        # The state after a sequence's last window goes to a spare place.
        first_states, spare = taped + states * np.arange(len(windows)), taped + states * len(windows)
        next_states = np.where(windows.is_last, spare, first_states + states)
        lanes = [windows.first, windows.length, windows.length, first_states, next_states]
        self._lanes = np.array(lanes, np.uint32)
        self._latest: dict[Plan, tuple[bytes, Array, int]] = {}

    def _plans(self, update: list[Step]) -> tuple[Plan, Plan]:
        return self._plan(Pass.GRADIENTS, update), self._plan(Pass.LOSS, [])

    def _plan(self, kind: Pass, update: list[Step]) -> Plan:
        passes = [(kind, training_ticks.forward)]
        if kind is Pass.GRADIENTS:
            passes = [(Pass.STATES, training_ticks.forward), (kind, training_ticks.backward)]
        steps, top = Steps([], [], [], update), 0
        largest = LARGEST_CARRIED if self._optimizer.clipping else math.inf
        for own, kernel in passes:
            planner, tick = self._planned(own, top)
            self._tick_plans.append(Plan(self._target, Steps([], [], tick, []), self._dtype, 1, 0, (0, 0, 0)))
            states, top = planner.training.states, planner.top
            table = planner.slots([planner.columns - 1, *(node for state in states for node in state)])
            steps.once.extend(planner.once())
            steps.tick.append(
                Step((kernel, self._shape), len(states), table, [largest], self._tick_plans[-1].address)
            )
        batch_bytes = 4 * self._parts * (1 + len(Lane) * self._shape.rows)
        return Plan(self._target, steps, self._dtype, 1, top, (batch_bytes, 0, 0))

    def _run(self, plan: Plan, rows: Array) -> float:
        width, key = self._parts * self._shape.rows, rows.tobytes()
        if plan not in self._latest or self._latest[plan][0] != key:
            records = self._records(*self._windows.steps(rows, self.batch if plan is self._learn else width))
            self._latest[plan] = key, records, int(self._windows.answers[rows].sum())
        _, records, answers = self._latest[plan]
        return self._total_loss(plan, records, self._work * width * self._windows.size) / answers

    def _records(self, windows: Array, counts: Array) -> Array:
        """For each part of each batch, what the kernels for ticks take as X."""
        steps, batch = windows.shape
        rows = self._shape.rows
        # A spare lane repeats another's window, and counts for nothing.
        filled = np.repeat(windows.max(axis=1, keepdims=True), self._parts * rows, axis=1)
        np.copyto(filled[:, :batch], windows, where=windows != NO_WINDOW)
        fields = self._lanes[:, filled]
        fields[Lane.COUNTED, :, :batch] *= counts
        fields[Lane.COUNTED, :, batch:] = 0
        parts = fields.reshape(len(Lane), steps, self._parts, rows)
        records = np.empty((steps, self._parts, 1 + len(Lane) * rows), np.uint32)
        records[..., 0] = parts[Lane.LENGTH].max(axis=-1)
        records[..., 1:] = parts.transpose(1, 2, 0, 3).reshape(steps, self._parts, -1)
        return records
