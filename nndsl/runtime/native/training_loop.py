"""The training loop: a graph that holds a loss and its gradients, as tables for the kernels.

The driver's blocks are the batches here, and its ticks are the parts of a batch that fit in a slot.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nndsl.ir.graph import Node
from nndsl.ir.numbers import Array, Number, to_float
from nndsl.runtime.native import batch_kernels, jit
from nndsl.runtime.native import training_kernels as learn
from nndsl.runtime.native.driver import NO_MEMORY, Plan, Step, Steps, aligned
from nndsl.runtime.native.llvm_text import ELEMENTS
from nndsl.runtime.native.training_kernels import LAYER_HEIGHT, OUTER_HEIGHT, Tally

ONE, ZERO = -1, -2
"""Two slots that no node fills."""
BLOCK_ROWS = 32
WORK_PER_CALL = 200_000_000
"""Weights times rows. Python sees a Ctrl-C only between calls."""


class Objective(NamedTuple):
    nodes: Sequence[Node]
    columns: Sequence[int]
    """The nodes whose values the data gives. The last is 1, and the loop makes it 0 for a row of padding."""
    loss: int
    gradients: Sequence[int | None]
    """For each parameter, its node."""


class _Unit(NamedTuple):
    target: int
    op: str
    sources: tuple[int, ...]
    weights: tuple[int, ...] = ()
    """Places in memory, as is the bias."""
    bias: int = 0


class Loop:
    def __init__(self, objective: Objective, data: Array, batch: int, adam: bool, dtype: str) -> None:
        """`data` lacks the last column. `weights`, `paces` and `decays` are for the caller to fill."""
        target, width = jit.host(), np.dtype(dtype).itemsize
        lanes, count = target.vector_bytes // width, len(objective.gradients)
        depth = 1 if batch <= lanes else min(BLOCK_ROWS // lanes, batch_kernels.tile_width(target.registers))
        self._shape = shape = batch_kernels.Shape(ELEMENTS[dtype], lanes, depth)
        self.batch, self._work = batch, len(objective.nodes)
        # A vector of gradients may start at the last weight, so each array has one to spare.
        size = (-(-count // lanes) + 1) * lanes
        tally = 6 * size
        tables = _Tables(objective, shape, tally + lanes + len(Tally))
        rows = objective.columns[-1]
        forward = [Step((learn.gather, shape), len(objective.columns)), *tables.compute([objective.loss])]
        forward += tables.totals([(objective.loss, rows), (rows, ONE)], tally)
        pairs = [tables.factors(node) for node in objective.gradients]
        backward = tables.compute([node for pair in pairs for node in pair]) + tables.totals(pairs, size)
        update = Step((learn.update, shape, adam), size // lanes - 1, [tally, *range(size, tally, size)])
        once = [Step((batch_kernels.fill, shape), 2, [tables.slots[ONE], tables.slots[ZERO]], [1, 0])]
        self._parts = -(-batch // shape.rows)
        scratch, row_bytes = len(tables.slots) * shape.bytes, (4 * self._parts * shape.rows, 0, 0)
        self._learn = Plan(
            target, Steps(once, [], forward + backward, [update]), dtype, 1, scratch, row_bytes
        )
        self._measure = Plan(target, Steps(once, [], forward, []), dtype, 1, scratch, row_bytes)

        self._memory = aligned((tables.first_constant + len(tables.constants)) * width).view(dtype)
        self._memory[:] = 0
        arrays = self._memory[:tally].reshape(6, size)
        self.weights, self.paces, self.decays = (arrays[at, :count] for at in (0, 4, 5))
        self._moments, self._tally = arrays[1:4], self._memory[tally:]
        self._data = np.zeros((len(data) + 1, len(objective.columns)), dtype)
        with np.errstate(over="ignore"):
            self._memory[tables.first_constant :] = list(tables.constants)
            self.load(data)
        self._addresses = (self._data.ctypes.data, *[self._memory.ctypes.data] * 2)
        self._orders: dict[int, tuple[Array, Array]] = {}
        self.paces[:] = 1
        self.start(np.zeros(count))

    def load(self, data: Array) -> None:
        self._data[:-1, :-1], self._data[:-1, -1] = data, 1
        # Padding is a real row that counts for nothing, since zeros might be outside a function's domain.
        self._data[-1, :-1] = data[0]

    def row(self, at: int) -> list[float]:
        return list(map(float, self._data[at]))

    def start(self, weights: Array) -> None:
        """Sets the weights, and forgets the steps taken so far."""
        self.weights[:], self._moments[:] = weights, 0
        self._tally[Tally.FIRST_DECAY] = self._tally[Tally.SECOND_DECAY] = 1

    def learn(self, rows: Array, rate: float) -> float:
        """Takes a step for each batch of these rows, and gives their mean loss, each before its step."""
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
        total, stride, most = 0.0, 4 * self._shape.rows, max(1, WORK_PER_CALL // (self._work * width))
        for first in range(0, len(order), most):
            part = order[first : first + most]
            self._tally[Tally.LOSS] = self._tally[Tally.ROWS] = 0
            job = (stride, 0, 0, 0, 0, len(part), self._parts)
            if plan.run(part.ctypes.data, *self._addresses, *job) == NO_MEMORY:
                raise MemoryError
            total += float(self._tally[Tally.LOSS])
        return total / len(rows)


class _Tables:
    """Gives nodes their slots and steps. A product with a parameter is folded into the sum that takes it."""

    def __init__(self, objective: Objective, shape: batch_kernels.Shape, first_constant: int) -> None:
        self.nodes, self.shape, self.first_constant = list(objective.nodes), shape, first_constant
        self.slots = {node: at * shape.bytes for at, node in enumerate([*objective.columns, ONE, ZERO])}
        self.constants: dict[float, int] = {}
        self.params = {at: int(node.value) for at, node in enumerate(self.nodes) if node.op == "param"}

    def factors(self, node: int | None) -> tuple[int, ...]:
        if node is None:
            return ZERO, ZERO
        return self.nodes[node].args if self.nodes[node].op == "mul" else (node, ONE)

    def compute(self, roots: Sequence[int]) -> list[Step]:
        """The steps for these nodes, and for what they need that earlier steps have not computed."""
        units: dict[int, _Unit] = {}
        waiting = list(set(roots))
        while waiting:
            if (index := waiting.pop()) not in units and index not in self.slots:
                units[index] = self._unit(index)
                waiting += units[index].sources
        levels: dict[int, int] = defaultdict(int)
        groups: dict[tuple[int, str], list[_Unit]] = defaultdict(list)
        for index in sorted(units):
            for unit in self._in_pairs(units[index]):
                level = levels[unit.target] = 1 + max(map(levels.__getitem__, unit.sources))
                self.slots[unit.target] = len(self.slots) * self.shape.bytes
                groups[level, unit.op].append(unit)
        return [step for key in sorted(groups) for step in self._steps(key[1], groups[key])]

    def _constant(self, value: Number) -> int:
        return self.constants.setdefault(to_float(value), self.first_constant + len(self.constants))

    def _learnt(self, index: int) -> tuple[int, int] | None:
        """The node as a parameter times a source, if it is that."""
        node, params = self.nodes[index], self.params
        if node.op == "mul":
            a, b = node.args
            return (params[a], b) if a in params else (params[b], a) if b in params else None
        return (params[index], ONE) if index in params else None

    def _unit(self, index: int) -> _Unit:
        node = self.nodes[index]
        if node.op in ("sum", "const"):
            terms = [
                (weight == 1 and self._learnt(arg)) or (self._constant(weight), arg)
                for arg, weight in zip(node.args, node.weights)
            ]
            terms += [(self._constant(node.value), ONE)] * bool(node.value or not terms)
        elif term := self._learnt(index):
            terms = [term]
        else:
            return _Unit(index, node.op, node.args)
        bias = next((term for term in terms if term[1] == ONE), None) if terms[1:] else None
        if bias:
            terms.remove(bias)
        weights, sources = zip(*terms)
        return _Unit(index, "sum", sources, weights, bias[0] if bias else self._constant(0))

    def _in_pairs(self, unit: _Unit) -> Iterator[_Unit]:
        """A `min` or a `max` of many as a tree."""
        sources, at = list(unit.sources), 0
        while unit.op != "sum" and len(sources) - at > 2:
            sources.append(len(self.nodes))
            self.nodes.append(Node(unit.op))
            yield _Unit(sources[-1], unit.op, (sources[at], sources[at + 1]))
            at += 2
        yield unit._replace(sources=tuple(sources[at:])) if at else unit

    def _steps(self, op: str, units: list[_Unit]) -> Iterator[Step]:
        slots, shape = self.slots, self.shape
        if op != "sum":
            table = [slots[node] for unit in units for node in (unit.target, *unit.sources)]
            if len(units[0].sources) == 2:
                yield Step((batch_kernels.pair, shape, op), len(units), table)
            else:
                yield Step((batch_kernels.mapped, shape, op), len(units), table, [1, 0] * len(units))
            return
        # Neurons make a layer if they share their sources, and their weights lie in the same pattern.
        layers: dict[tuple[tuple[int, ...], ...], list[_Unit]] = defaultdict(list)
        for unit in units:
            first = min(unit.weights)
            layers[unit.sources, tuple([weight - first for weight in unit.weights])].append(unit)
        table, count = [], 0
        for (sources, columns), members in layers.items():
            if len(members) >= LAYER_HEIGHT - 1 and len(sources) >= LAYER_HEIGHT:
                members += members[-1:] * (-len(members) % LAYER_HEIGHT)
                own = [n for source, column in zip(sources, columns) for n in (slots[source], column)]
                own += [n for unit in members for n in (slots[unit.target], unit.bias, min(unit.weights))]
                yield Step((learn.layer, shape), len(members) // LAYER_HEIGHT, own, extra=len(sources))
                continue
            count += len(members)
            for unit in members:
                table += [slots[unit.target], unit.bias, len(sources)]
                table += [n for weight, source in zip(unit.weights, sources) for n in (weight, slots[source])]
        if count:
            yield Step((learn.weighted, shape), count, table)

    def totals(self, pairs: Sequence[tuple[int, ...]], first: int) -> list[Step]:
        """Steps that add up each pair's product over the rows, into memory from `first` on."""
        slots, lanes, nothing = self.slots, self.shape.lanes, (ZERO, ZERO)
        left = [*pairs, *[nothing] * lanes]
        runs: dict[tuple[int, ...], list[tuple[int, int]]] = defaultdict(list)
        at = 0
        while at < len(pairs):
            delta, end = left[at][0], at + 1
            while end < at + lanes and left[end][0] == delta:
                end += 1
            if delta != ZERO and 2 * (end - at) >= lanes:
                runs[tuple([source for _, source in left[at:end]])].append((at, delta))
            at = end
        steps = []
        for sources, members in runs.items():
            if len(members) >= OUTER_HEIGHT:
                for at, _ in members:
                    left[at : at + len(sources)] = [nothing] * len(sources)
                members += [(0, ZERO)] * (-len(members) % OUTER_HEIGHT)
                table = [slots[source] for source in (*sources, *[ZERO] * lanes)[:lanes]]
                table += [n for at, delta in members for n in (first + at, slots[delta])]
                steps.append(Step((learn.outer, self.shape), len(members) // OUTER_HEIGHT, table))
        table, at = [], 0
        while at < len(pairs):
            if left[at] == nothing:
                at += 1
            else:
                table += [first + at, *(slots[node] for pair in left[at : at + lanes] for node in pair)]
                at += lanes
        return steps + [Step((learn.dots, self.shape), len(table) // (1 + 2 * lanes), table)] * bool(table)
