"""A training schedule as tables for the kernels."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise, product

import numpy as np

from nndsl.ir.numbers import Array, Number, floats, to_float
from nndsl.ir.weights import FIXED
from nndsl.passes.schedule import Unit, UnitGroup
from nndsl.runtime.native import batch_kernels, jit
from nndsl.runtime.native import training_kernels as learn
from nndsl.runtime.native.driver import Step
from nndsl.runtime.native.plans import BlockPlanner
from nndsl.runtime.native.training_kernels import FILTER_WIDTH, LAYER_HEIGHT, OUTER_HEIGHT, Tally
from nndsl.runtime.training_schedule import TrainingSchedule

ONE, ZERO = -1, -2
"""Two slots that no node fills."""
MANY_USES = 4
"""A parameter with this many uses has its gradient added up on its own, not in a vector with others."""

Product = tuple[int, int, int]
"""A place in memory, and the two nodes whose product is added to it."""


class Constants:
    """Places in the loop's memory for the weights and biases that are not learnt."""

    def __init__(self, first: int) -> None:
        self.first = first
        self.values: list[float] = []
        self._places: dict[float, int] = {}

    def place(self, value: Number) -> int:
        number = to_float(value)
        if number not in self._places:
            self._places[number] = self.run([number])
        return self._places[number]

    def run(self, values: Sequence[Number]) -> int:
        """The first of the consecutive places that these numbers are given."""
        self.values += floats(values).tolist()
        return self.first + len(self.values) - len(values)


class TrainingPlanner(BlockPlanner):
    """Every value keeps its slot, since the gradients read the values of the forward pass."""

    def __init__(
        self,
        training: TrainingSchedule,
        target: jit.Processor,
        shape: batch_kernels.Shape,
        columns: int,
        constants: Constants,
        top: int = 0,
    ) -> None:
        """The columns and the states have the first slots. The others start no sooner than `top`."""
        schedule = training.schedule
        super().__init__(schedule, target, shape, shape.element)
        self.training, self.columns, self.constants = training, columns, constants
        shared = columns + len(training.states)
        self.place(range(shared))
        self.top = max(self.top, top)
        self.place([*range(shared, training.given), ONE, ZERO, *schedule.constants])
        self.place([unit.target for group in schedule.groups for unit in group.units])

    def once(self) -> list[Step]:
        values = {ONE: 1.0, ZERO: 0.0, **self.schedule.constants}
        return self.table((batch_kernels.fill, self.shape), [[node] for node in values], [*values.values()])

    @cached_property
    def _group_steps(self) -> list[tuple[UnitGroup, list[Step]]]:
        return [(group, self.group(group)) for group in self.training.computed_groups()]

    def compute(self) -> list[Step]:
        return [self._gather(), *(step for _, steps in self._group_steps for step in steps)]

    def compute_loss(self) -> list[Step]:
        """The part of `compute` that the loss needs."""
        needed, backwards = {self.training.loss}, list[Step]()
        for group, steps in reversed(self._group_steps):
            if units := [unit for unit in group.units if unit.target in needed]:
                needed.update(*(unit.sources for unit in units))
                whole = len(units) == len(group.units)
                backwards += reversed(steps if whole else self.group(group._replace(units=units)))
        return [self._gather(), *reversed(backwards)]

    def _gather(self) -> Step:
        return Step((learn.gather, self.shape), self._gathered(), extra=self.columns)

    def _gathered(self) -> int:
        """How many columns to copy. Through time, the last is set by the loop, and the states need few."""
        if not self.training.states:
            return self.columns
        if self.training.loss is not None:
            return self.columns - 1
        program = self.schedule.program
        read = set(program.outputs).union(*(node.args for node in program.nodes))
        return 1 + max(read.intersection(range(self.columns)), default=0)

    def tally(self, first: int) -> list[Step]:
        """Adds up the loss, and counts the rows that are not padding, or the ticks that have an answer."""
        row, loss = self.columns - 1, self.training.loss
        counts = row - 1 if self.training.states else ONE
        products = (
            [] if loss is None else [(first + Tally.LOSS, loss, row), (first + Tally.ROWS, row, counts)]
        )
        return self._dots(products)

    def group(self, group: UnitGroup) -> list[Step]:
        if group.kind == "trainable":
            return list(self._trainable(group.units))
        if group.kind != "dense" or not self.shape.depth % batch_kernels.tile_width(self.target.registers):
            return super().group(group)
        # The batch is too small for the tiles of the kernel for constant layers.
        units, constants = group.units, self.constants
        rows = [(self.slot[u.target], constants.place(u.bias), constants.run(u.weights)) for u in units]
        steps = [self._layer(units[0].sources, range(len(units[0].sources)), rows)]
        if group.op:
            in_place = [unit._replace(sources=(unit.target,)) for unit in units]
            steps += super().group(UnitGroup("map", group.op, in_place))
        return steps

    def _layer(
        self,
        sources: Sequence[int],
        offsets: Sequence[int],
        rows: list[tuple[int, int, int]],
        adding: bool = False,
    ) -> Step:
        """A row has its slot, and the places of its bias and its weights. `offsets` count from the latter."""
        rows = rows + rows[-1:] * (-len(rows) % LAYER_HEIGHT)
        table = [number for entry in (*zip(self.slots(sources), offsets), *rows) for number in entry]
        return Step((learn.layer, self.shape, adding), len(rows) // LAYER_HEIGHT, table, extra=len(sources))

    def _places(self, unit: Unit) -> Array:
        """Where each of the unit's weights is in memory."""
        places = unit.trainable.param_array
        fixed = np.flatnonzero(places == FIXED)
        if len(fixed):
            places[fixed] = list(map(self.constants.place, unit.trainable.factor_array[fixed].tolist()))
        return places

    def _bias(self, unit: Unit) -> int:
        return unit.trainable.biases[0][0] if unit.trainable.biases else self.constants.place(unit.bias)

    def _trainable(self, units: list[Unit]) -> Iterator[Step]:
        places = [self._places(unit) for unit in units]
        if units[0].layer and len(units) >= LAYER_HEIGHT - 1 and len(units[0].sources) >= LAYER_HEIGHT:
            matrix = np.array(places)
            # The kernel finds each row's weights at the same offsets from the start of that row. That holds
            # within one matrix, so `W @ h + U @ x` takes two steps.
            strides = np.diff(matrix)
            ends = [0, *(np.flatnonzero((strides != strides[0]).any(axis=0)) + 1).tolist(), matrix.shape[1]]
            if (len(ends) - 2) * LAYER_HEIGHT <= matrix.shape[1]:
                for start, stop in pairwise(ends):
                    firsts = matrix[:, start:stop].min(axis=1)
                    rows = [(self.slot[u.target], self._bias(u), at) for u, at in zip(units, firsts.tolist())]
                    offsets = (matrix[0, start:stop] - firsts[0]).tolist()
                    yield self._layer(units[0].sources[start:stop], offsets, rows, adding=start > 0)
                return
        table = []
        for unit, own in zip(units, places):
            # A kernel's loop runs at least once, so a bias alone is given a term of 0.
            pairs = [*zip(own.tolist(), self.slots(unit.sources))]
            pairs = pairs or [(self.constants.place(0), self.slot[ZERO])]
            table += [self.slot[unit.target], self._bias(unit), len(pairs)]
            table += [number for pair in pairs for number in pair]
        yield Step((learn.weighted, self.shape), len(units), table)

    def gradients(self, first: int, batch: int) -> list[Step]:
        """Steps that add up delta times source over the rows, into memory from the place `first` on."""
        deltas = self.training.deltas
        groups = [[unit for unit in group.units if unit.target in deltas] for group in self.schedule.groups]
        shared, groups = _sharing_layers([units for units in groups if units])
        steps = [step for layers in shared for step in self._filter_gradients(layers, first)]
        products: list[Product] = []
        for units in groups:
            products += [(first + p, deltas[u.target], ONE) for u in units for p, _ in u.trainable.biases]
            if len(units) >= OUTER_HEIGHT and units[0].layer:
                steps += self._layer_gradients(units, first, products, batch)
                continue
            for unit in units:
                pairs = zip(unit.trainable.params, unit.sources)
                products += [(first + p, deltas[unit.target], source) for p, source in pairs if p != FIXED]
        return steps + self._dots(products)

    def _filter_gradients(self, layers: list[list[Unit]], first: int) -> Iterator[Step]:
        """For layers that have the same rows of weights, or parts of them, on different sources."""
        columns: dict[bytes, Array] = {}
        sources: dict[bytes, Array] = defaultdict(lambda: np.full(len(layers), self.slot[ZERO]))
        for position, units in enumerate(layers):
            for params, slot in zip(_parameter_matrix(units).T, self.slots([ONE, *units[0].sources])):
                key = params.tobytes()
                while sources[key][position] != self.slot[ZERO]:  # The same weights are on a second source.
                    key += b"+"
                columns[key], sources[key][position] = params, slot
        keys = [
            key for key in sorted(columns, key=lambda key: columns[key][0]) if (columns[key] != FIXED).any()
        ]
        count, tall = len(layers[0]), 4 if self.target.registers == 32 else 2
        height = math.ceil(count / math.ceil(count / tall))
        rows, width = count + -count % height, len(keys) + -len(keys) % FILTER_WIDTH
        # What belongs to no parameter is added to the spare place at the end of the gradients.
        places = np.full((rows, width), 2 * first - 1)
        matrix = np.array([columns[key] for key in keys]).T
        places[:count, : len(keys)] = np.where(matrix == FIXED, 2 * first - 1, first + matrix)
        xs, deltas = (np.full((len(layers), size), self.slot[ZERO]) for size in (width, rows))
        xs[:, : len(keys)] = np.array([sources[key] for key in keys]).T
        deltas[:, :count] = [
            self.slots(self.training.deltas[unit.target] for unit in units) for units in layers
        ]
        tiles = []
        for row, column in product(range(0, rows, height), range(0, width, FILTER_WIDTH)):
            down, across = slice(row, row + height), slice(column, column + FILTER_WIDTH)
            used = (xs[:, across] != self.slot[ZERO]).any(axis=1)
            slots = np.hstack([deltas[:, down], xs[:, across]])[used]
            tiles.append(np.concatenate([[len(slots)], slots.ravel(), places[down, across].ravel()]))
        yield Step((learn.filters, self.shape, height), len(tiles), np.concatenate(tiles))

    def _layer_gradients(
        self, units: list[Unit], first: int, left: list[Product], batch: int
    ) -> Iterator[Step]:
        """An outer product for each run of consecutive parameters that half fills a vector.

        The other parameters are added to `left`.
        """
        lanes, sources = self.shape.lanes, units[0].sources
        params = np.array([unit.trainable.param_array for unit in units])
        deltas = [self.training.deltas[unit.target] for unit in units]
        follows = ((np.diff(params) == 1) & (params[:, :-1] != FIXED)).all(axis=0)
        ends = [0, *(np.flatnonzero(~follows) + 1).tolist(), len(sources)]
        rows = np.zeros((len(units) + -len(units) % OUTER_HEIGHT, 2), np.intp)
        rows[:] = first, self.slot[ZERO]
        rows[: len(units), 1] = self.slots(deltas)
        for start, stop in pairwise(ends):
            for at in range(start, stop, lanes):
                run = sources[at : min(at + lanes, stop)]
                if 2 * len(run) >= lanes and len(run) > 1:
                    rows[: len(units), 0] = first + params[:, at]
                    table = self.slots([*run, *[ZERO] * (lanes - len(run))]) + rows.ravel().tolist()
                    kernel = learn.outer_of_one if batch == 1 else learn.outer
                    yield Step((kernel, self.shape), len(rows) // OUTER_HEIGHT, table)
                    continue
                for delta, own in zip(deltas, params[:, at : at + len(run)].tolist()):
                    left += [(first + p, delta, source) for p, source in zip(own, run) if p != FIXED]

    def _dots(self, products: Sequence[Product]) -> list[Step]:
        """Packs the products into vectors of consecutive places, with one product of a place in each."""
        waiting: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for place, a, b in products:
            waiting[place].append((a, b))
        steps, table = [], []
        shared = [place for place, pairs in waiting.items() if len(pairs) >= MANY_USES]
        for place in shared:
            pairs = waiting.pop(place)
            table += [place, len(pairs), *self.slots(node for pair in pairs for node in pair)]
        if shared:
            steps.append(Step((learn.shared_dots, self.shape), len(shared), table))
        lanes, table = self.shape.lanes, []
        for first in sorted(waiting):
            while waiting[first]:
                places = range(first, first + lanes)
                pairs = [waiting[place].pop() if waiting[place] else (ZERO, ZERO) for place in places]
                table += [first, *self.slots(node for pair in pairs for node in pair)]
        if table:
            steps.append(Step((learn.dots, self.shape), len(table) // (1 + 2 * lanes), table))
        return steps


def _parameter_matrix(units: Sequence[Unit]) -> Array:
    """For each unit of a layer, the parameter of its bias and then of each weight, or `FIXED`."""
    biases = [unit.trainable.biases[0][0] if unit.trainable.biases else FIXED for unit in units]
    return np.column_stack([biases, np.array([unit.trainable.param_array for unit in units])])


def _sharing_layers(groups: list[list[Unit]]) -> tuple[list[list[list[Unit]]], list[list[Unit]]]:
    """The families of layers that share weights, and the rest of the groups. A lone unit is a layer too.

    Layers are of one family if they are equally tall and have a weight in common in their first rows.
    """
    families: list[list[list[Unit]]] = []
    family_of: dict[tuple[int, int], list[list[Unit]]] = {}
    layers = []
    for group in groups:
        layers += [group] if group[0].layer else [[unit] for unit in group]
    for units in layers:
        keys = [(len(units), param) for param in units[0].trainable.params if param != FIXED]
        family = next((family_of[key] for key in keys if key in family_of), [])
        if not family:
            families.append(family)
        family.append(units)
        family_of.update(dict.fromkeys(keys, family))
    rest = [units for family in families if len(family) < MANY_USES for units in family]
    return [family for family in families if len(family) >= MANY_USES], rest
