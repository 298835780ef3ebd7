"""Many small networks as one flat table of units, laid out for the kernels by whole-array operations.

A unit is one row of `schedule.py`: `op(scale * (weights @ sources) + offset)`, or `op` of a pair of sources.
Going through a graph and a schedule would take ten times as long as running such networks does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.runtime.native import batch_kernels, jit, row_kernels, transpose_kernels
from nndsl.runtime.native.batch_kernels import Shape
from nndsl.runtime.native.driver import JobField, Plan, Step, Steps
from nndsl.runtime.native.fused import Activation
from nndsl.runtime.native.llvm_text import Function

ITEM = 8
ZERO = 0
"""The number of the value that is always 0."""


class Operation(NamedTuple):
    op: Activation
    on_pair: bool = False


@dataclass
class UnitTable:
    """Values are numbered as they are added, so every unit comes after its sources."""

    inputs_each: int
    operations: dict[Operation, int] = field(default_factory=dict)
    """Each with its number."""
    levels: list[int] = field(default_factory=lambda: [0])
    """For each value, the length of the longest chain of units that leads to it."""
    inputs: list[int] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    states: list[int] = field(default_factory=list)
    nexts: list[int] = field(default_factory=list)
    """For each state, the value that it takes on the next tick."""
    units: list[float] = field(default_factory=list)
    """Five numbers for each: its value, its operation, its count of sources, scale and offset."""
    sources: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)

    def leaves(self, count: int) -> range:
        self.levels += [0] * count
        return range(len(self.levels) - count, len(self.levels))

    def code(self, operation: Operation) -> int:
        return self.operations.setdefault(operation, len(self.operations))

    def add(
        self, code: int, sources: Sequence[int], weights: Sequence[float], scale: float, offset: float
    ) -> int:
        levels = self.levels
        self.units += (len(levels), code, len(sources), scale, offset)
        self.sources += sources
        self.weights += weights
        levels.append(max(map(levels.__getitem__, sources)) + 1)
        return len(levels) - 1


class _Sorted:
    """The units by level and operation, so that each run of them is one call of a kernel."""

    def __init__(self, table: UnitTable) -> None:
        units = np.array(table.units, np.float64).reshape(-1, 5)
        targets, codes, counts = units[:, :3].astype(np.intp).T
        keys = np.array(table.levels)[targets] * len(table.operations) + codes
        # Within a run, equal counts stand together, which the processor's branch predictor learns.
        order = np.lexsort((counts, keys))
        firsts = (np.cumsum(counts) - counts)[order]
        self.targets, self.codes, self.counts = targets[order], codes[order], counts[order]
        self.scales, self.offsets = units[order, 3], units[order, 4]
        self.starts = np.concatenate([[0], np.cumsum(self.counts)])
        """Where each unit's terms start, and at the end the number of all terms."""
        terms = np.repeat(firsts - self.starts[:-1], self.counts) + np.arange(self.starts[-1])
        self.sources, self.weights = np.array(table.sources, np.intp)[terms], np.array(table.weights)[terms]
        self.cuts = np.flatnonzero(np.diff(keys[order], prepend=-1, append=-1))

    def runs(self) -> Iterator[tuple[int, int, int]]:
        """The first unit of each run, the unit after its last, and its operation."""
        return zip(self.cuts.tolist(), self.cuts[1:].tolist(), self.codes[self.cuts[:-1]].tolist())

    def records(self, heads: Sequence[Array | float], terms: Array) -> tuple[Array, list[int]]:
        """For each unit its `heads` and then its terms, end to end; and where each unit's record starts."""
        places = self.starts + len(heads) * np.arange(len(self.starts))
        flat, is_term = np.empty(places[-1], terms.dtype), np.ones(places[-1], bool)
        for at, head in enumerate(heads):
            flat[places[:-1] + at], is_term[places[:-1] + at] = head, False
        flat[is_term] = terms
        return flat, places.tolist()


class TablePlans:
    """The two ways to run a table. Both give the same bits, as their kernels add in the same order."""

    def __init__(self, table: UnitTable) -> None:
        self.table, self.target, self.units = table, jit.host(), _Sorted(table)
        self._operations = list(table.operations)
        self.work = len(table.sources) + 30 * len(self.units.targets) + 4 * len(table.outputs)
        self._floats, self._float_places = self.units.records(
            [self.units.scales, self.units.offsets, 0], self.units.weights
        )

    @cached_property
    def shared_rows(self) -> Plan:
        """All networks on the same rows. Each output is a line of Y, and the lines are Y_STRIDE apart."""
        table, units = self.table, self.units
        shape = Shape("double", self.target.vector_bytes // ITEM, 4)
        slots = np.zeros(len(table.levels), np.uint32)
        slots[table.inputs] = 1 + np.arange(len(table.inputs)) % (table.inputs_each or 1)
        slots[units.targets] = 1 + table.inputs_each + np.arange(len(units.targets))
        slots *= shape.bytes
        integers, places = units.records([slots[units.targets], units.counts], slots[units.sources])
        tick = transpose_kernels.steps(
            JobField.X, shape, "double", slots[table.inputs[: table.inputs_each]].tolist()
        )
        for first, stop, code in units.runs():
            op, on_pair = self._operations[code]
            if on_pair:
                tick.append(self._pairs(shape, op, first, stop, slots))
            else:
                own = integers[places[first] : places[stop]]
                tick.append(
                    Step((batch_kernels.sparse, shape, op), stop - first, own, self._numbers(first, stop))
                )
        tick.append(Step((_store_lines, shape), len(table.outputs), slots[table.outputs]))
        scratch = (1 + table.inputs_each + len(units.targets)) * shape.bytes
        return self._plan(shape, Steps([], [], tick, []), scratch, (ITEM * table.inputs_each, ITEM, 0))

    @cached_property
    def own_rows(self) -> Plan:
        """Each network on a row of its own. To the driver, all of them together are one row."""
        table, units, shape = self.table, self.units, Shape("double", 0, 1)
        lanes, slots, top = self.target.vector_bytes // ITEM, np.zeros(len(table.levels), np.uint32), 0
        runs = [units.targets[first:stop] for first, stop, _ in units.runs()]
        for values in ([ZERO], table.inputs, table.states, *runs):
            slots[values] = np.arange(top, top + len(values)) * ITEM
            top += len(values) + -len(values) % lanes
        integers, places = units.records([units.counts], slots[units.sources])

        def load(job_field: JobField, values: list[int]) -> list[Step]:
            return (
                [Step((row_kernels.load, "double", job_field), len(values), slots[values[:1]])]
                if values
                else []
            )

        def store(job_field: JobField, values: list[int]) -> list[Step]:
            kernel = (row_kernels.store, "double", job_field, "double")
            return [Step(kernel, len(values), slots[values])] if values else []

        tick = load(JobField.X, table.inputs) + load(JobField.STATE_IN, table.states)
        for first, stop, code in units.runs():
            op, on_pair = self._operations[code]
            if on_pair:
                tick.append(self._pairs(shape, op, first, stop, slots))
            else:
                own = np.concatenate(
                    [slots[units.targets[first : first + 1]], integers[places[first] : places[stop]]]
                )
                tick.append(
                    Step((row_kernels.sparse, "double", op), stop - first, own, self._numbers(first, stop))
                )
        tick += store(JobField.Y, table.outputs) + store(JobField.STATE_OUT, table.nexts)
        return self._plan(shape, Steps([], [], tick, []), top * ITEM, (0, 0, 0))

    def _numbers(self, first: int, stop: int) -> Array:
        return self._floats[self._float_places[first] : self._float_places[stop]]

    def _pairs(self, shape: Shape, op: Activation, first: int, stop: int, slots: Array) -> Step:
        units = self.units
        sources = units.sources[units.starts[first] : units.starts[stop]].reshape(-1, 2)
        integers = slots[np.column_stack([units.targets[first:stop], sources])].ravel()
        return Step((batch_kernels.pair, shape, op), stop - first, integers)

    def _plan(self, shape: Shape, steps: Steps, scratch: int, row_bytes: tuple[int, int, int]) -> Plan:
        steps.once.append(Step((batch_kernels.fill, shape), 1, [ZERO], [0]))
        return Plan(self.target, steps, "float64", shape.rows, scratch, row_bytes)


def _store_lines(f: Function, shape: Shape) -> None:
    """For each line of Y: its slot."""
    k = batch_kernels.TableKernel(f, shape)
    array, stride = k.job(JobField.Y), k.job(JobField.Y_STRIDE)
    f.loop(k.count, lambda at: k.write(f.at(array, f.op("mul", at, stride)), k.read(k.slot(k.integers, at))))
    f.finish()
