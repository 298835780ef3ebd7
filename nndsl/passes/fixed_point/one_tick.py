"""Quantises the nodes of one tick, a layer at a time, from what is assumed about the delays."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from nndsl.ir.graph import Node
from nndsl.ir.numbers import Array, Number, to_float
from nndsl.ir.ops import COMPARISONS, DRAWS, OPS
from nndsl.ir.types import Type
from nndsl.passes.fixed_point import affine_forms as affine
from nndsl.passes.fixed_point.integer_program import LONG, LONGEST, SHORT, Flip, InputColumn
from nndsl.passes.fixed_point.lookup_tables import Function, sloping_part
from nndsl.passes.fixed_point.operations import Operations
from nndsl.passes.fixed_point.real_program import RealProgram
from nndsl.passes.fixed_point.values import TINY, IntegerBuilder, Unbounded, Value, share_reach, unit_for
from nndsl.passes.fixed_point.weighted_sums import Operands, Row
from nndsl.passes.monotone_comparisons import SHORT_SUM

FLOAT_HINT = "use `--dtype float32`"


class Memory(NamedTuple):
    """What is assumed about a delay."""

    unit: Fraction
    low: int
    high: int
    error: float
    on_grid: bool


class TickGroups:
    """The nodes that some roots need on one tick, in groups."""

    def __init__(self, real: RealProgram, indices: Sequence[int]) -> None:
        nodes, count = real.nodes, len(real.graph.input_nodes)
        self.real, self.groups = real, real.groups([index for index in indices if index >= count])
        # The forms take at most about 200 MB, and a few seconds.
        held = count + len(indices) + sum(map(len, {nodes[index].args for index in indices}))
        work = 1 + sum(len(nodes[index].args) for index in indices)
        self.symbols = min(3 * (count + len(indices)), 10**7 // (held or 1), 10**9 // work)


class Tick:
    def __init__(
        self,
        needed: TickGroups,
        inputs: Sequence[InputColumn],
        memories: Mapping[int, Memory] | None,
        flipping: bool,
    ) -> None:
        """With no `memories` it is the first tick. Unless `flipping`, jumps are taken to be as on paper."""
        self.real, self.memories, self.flipping = needed.real, memories, flipping
        self.out = IntegerBuilder(needed.symbols, self.real.lookups)
        self.operations = Operations(self.out)
        self.sums = self.operations.sums
        self.flips: list[Flip] = []
        self.values = {at: self._input(at, column) for at, column in enumerate(inputs)}
        for group in needed.groups:
            try:
                with np.errstate(over="ignore", invalid="ignore"):
                    found = self._group(group, [self.real.nodes[index] for index in group])
            except Unbounded as why:
                raise self.real.refusal(group[0], *why.args) from None
            for index, value in zip(group, found, strict=True):
                self.values[index] = self._bounded(value, self.real.types[index])

    def _input(self, at: int, column: InputColumn) -> Value:
        kind, unit = self.real.types[at], 1 / column.scale
        error = self.out.within(float(unit) / 2 if kind.grid is None else 0)
        value = self.out.add(Node("input", value=at), unit, column[1:], error, kind.grid is not None)
        return replace(value, paper=kind)

    def _bounded(self, value: Value, paper: Type) -> Value:
        """No error is larger than the distance between the two ranges' far ends."""
        low, high = value.ends
        most = max(high - to_float(paper.low), to_float(paper.high) - low)
        most += affine.SLACK * max(-low, high)
        error = self.out.within(most) if affine.magnitude(value.error) > 1.001 * most else value.error
        return replace(value, paper=paper, error=error)

    def _group(self, group: list[int], nodes: list[Node]) -> list[Value]:
        op, operations = nodes[0].op, self.operations
        most = LONGEST if self.real.decisive.issuperset(group) else SHORT
        if op == "sum":
            return self._weighted(group, nodes, most)
        if op == "const":
            return [self.out.constant(node.value) for node in nodes]
        if op == "delay":
            return [self._delay(index) for index in group]
        if op in DRAWS:
            raise Unbounded("it is random, and the library's draws need floats", FLOAT_HINT)
        if op == "softmax":
            shares = operations.softmax(self._aligned(nodes[0].args, SHORT, short=True))
            return [shares[int(node.value)] for node in nodes]
        if op == "argmax":
            return [
                self._choice(index, self._aligned(node.args, most=LONGEST))
                for index, node in zip(group, nodes)
            ]
        if op in ("min", "max"):
            return share_reach([operations.extreme(op, self._aligned(node.args, most)) for node in nodes])
        args = [[self.values[arg] for arg in node.args] for node in nodes]
        if op in COMPARISONS:
            return [self._threshold(index, op, x) for index, (x,) in zip(group, args)]
        if op in ("relu", "abs"):
            return share_reach([operations.kink(op, x) for (x,) in args])
        if op in ("mul", "square"):
            return operations.products(op, [(own[0], own[-1]) for own in args], most)
        if op == "div":
            return operations.quotients(args)
        return self._functions(nodes, most)

    def _delay(self, index: int) -> Value:
        if self.memories is None:
            return self.values[self.real.nodes[index].args[0]]
        unit, low, high, error, on_grid = self.memories[index]
        return self.out.add(Node("state"), unit, (low, high), self.out.within(error), on_grid)

    def _constant(self, index: int) -> Number | None:
        node = self.real.nodes[index]
        return node.value if node.op == "const" else None

    def _aligned(self, args: Sequence[int], most: int, short: bool = False) -> list[Value]:
        values = [self.sums.short(self.values[arg]) if short else self.values[arg] for arg in args]
        most = most if all(value.on_grid for value in values) else SHORT
        return self.operations.aligned(values, list(map(self._constant, args)), most)

    def _functions(self, nodes: list[Node], most: int) -> list[Value]:
        """Like functions of like arguments share a table."""
        found: dict[int, Value] = {}
        tables = defaultdict(list)
        for at, node in enumerate(nodes):
            function, arg = Function(node.op), node.args[0]
            if len(node.args) > 1:
                base, exponent = map(self._constant, node.args)
                if isinstance(exponent, int):
                    found[at] = self.operations.whole_power(self.values[arg], exponent, most)
                    continue
                if exponent is not None:
                    function = Function(node.op, after=(exponent,))
                elif base is not None and base > 0:
                    function, arg = Function(node.op, before=(base,)), node.args[1]
                else:
                    raise Unbounded("it has a power of two variables", "write `a**b` as `exp(b * log(a))`")
            x = self.values[arg]
            saturated = x.node in self.out.scalings and self.out.scalings[x.node].saturates
            x = x if saturated else self.sums.short(x)
            tables[function, x.unit].append((at, x))
        for (function, _), own in tables.items():
            found.update(zip((at for at, _ in own), self.operations.tabled(function, [x for _, x in own])))
        return [found[at] for at in range(len(nodes))]

    def _threshold(self, index: int, op: str, x: Value) -> Value:
        low, high, _ = OPS[op].bounds(Type(x.low, x.high, 1))
        margin = affine.magnitude(x.error) if x.hull[0] <= 0 <= x.hull[1] else 0
        error = self._flipped(index, op, margin, 1)
        return self.out.add(Node(op, (x.node,)), Fraction(1), (int(low), int(high)), error, True)

    def _choice(self, index: int, scores: list[Value]) -> Value:
        margin, last = max(affine.widest_gaps([score.error for score in scores])), len(scores) - 1
        node = Node("argmax", tuple(score.node for score in scores))
        return self.out.add(node, Fraction(1), (0, last), self._flipped(index, "argmax", margin, last), True)

    def _flipped(self, index: int, op: str, margin: float, jump: int) -> Array:
        if margin:
            self.flips.append(Flip(self.real.name(index), op, margin))
        return self.out.within(jump if margin and self.flipping else 0)

    def _rows(self, nodes: list[Node], rounded: bool) -> list[Row]:
        values = {arg: self.values[arg] for args in {node.args for node in nodes} for arg in args}
        if rounded:
            values = {arg: self.sums.short(value) for arg, value in sorted(values.items())}
            if any(value.reach > SHORT // 8 for value in values.values()):
                values = {arg: self.sums.filled(value) for arg, value in values.items()}
        # A 0 has any unit. With that of its neighbours, padding leaves a filter the same at every position.
        if zeros := [arg for arg, value in values.items() if not value.reach]:
            unused = unit_for(TINY) if rounded else Fraction(1)
            unit = min((value.unit for value in values.values() if value.reach), default=unused)
            values |= {arg: replace(values[arg], unit=unit) for arg in zeros}
        operands = {
            args: Operands([values[arg] for arg in args]) for args in dict.fromkeys(n.args for n in nodes)
        }
        return [Row(operands[node.args], node.weights, node.value) for node in nodes]

    def _weighted(self, group: list[int], nodes: list[Node], most: int) -> list[Value]:
        readers = set().union(*(self.real.readers[index] for index in group))
        compared = readers.issubset(COMPARISONS)
        rows = self._rows(nodes, rounded=False)
        on_grids = [row.operands.on_grid for row in rows]
        # A short sum that is only compared loses nothing more by being exact, and keeps its ties.
        if all(on_grids) or (compared and all(len(node.args) <= SHORT_SUM for node in nodes)):
            most = max(most, LONG) if compared else most
            if values := self.sums.exact(rows, most if all(on_grids) else LONG, saturates=compared):
                return values
        if len(group) > 1 and (any(on_grids) and self.real.decisive.intersection(group)):
            parts = [[at] for at in range(len(group))]
        else:
            parts = self._by_size(rows, "" in readers)
        if len(parts) == 1:
            return self.sums.rounded(self._rows(nodes, rounded=True), max(map(_window, readers)))
        found: dict[int, Value] = {}
        for part in parts:
            own = [group[at] for at in part]
            most = LONGEST if self.real.decisive.issuperset(own) else SHORT
            found.update(zip(part, self._weighted(own, [nodes[at] for at in part], most)))
        return [found[at] for at in range(len(group))]

    def _by_size(self, rows: list[Row], outputs: bool) -> list[list[int]]:
        """A few values of very different sizes, such as a price and a probability, get their own scales."""
        if len(rows) > 64 or not (outputs or all(len(row.weights) == 1 for row in rows)):
            return [list(range(len(rows)))]
        top, parts = unit_for(max(row.magnitude for row in rows)), defaultdict(list)
        for at, row in enumerate(rows):
            parts[int(top / unit_for(row.magnitude)).bit_length() // 5].append(at)
        return list(parts.values())


def _window(reader: str) -> float:
    """The magnitude past which this operation gives the same result."""
    if reader in COMPARISONS:
        return 0
    low, high = sloping_part(reader) if reader in OPS else (-math.inf, math.inf)
    return max(-low, high)
