"""Running error analysis: adds nodes that bound how far each float can be from the interpreter's value.

With them a program is a filtered predicate, as in computational geometry. It flags the rows in which a
value lies within its bound of a jump, and only those have to be decided exactly. Every bound is at least
twice what is needed, which covers the interpreter's own rounding and that of the bounds.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from nndsl.ir.builder import Builder
from nndsl.ir.graph import Node, layers
from nndsl.ir.numbers import Array, Decimals, Literals, floats, to_float
from nndsl.ir.ops import DRAWS, JUMPS, OPS, Op

Bound = dict[int, float]
"""A weighted sum of nodes, none of them negative."""

ONE = -1
"""Stands in a `Bound` for the number 1."""
ROUNDING = 2.0**-51
FUNCTION_ROUNDING = 2.0**-47
UNDERFLOW = 1e-300
SMALLEST_NORMAL = 2.0**-1022
# A value past this may have overflowed on its way, and its error bound is then larger still.
LARGEST = 1e280
SMOOTH = {name for name, op in OPS.items() if op.smooth}
NEVER_NEGATIVE = {name for name, op in OPS.items() if op.range.low >= 0}
# How many bounds of earlier layers a layer keeps apart.
KEPT_APART = 16


class ErrorBounds(Builder):
    """Coarse bounds cost little to compute. `sharp` ones follow each row's derivatives and exact zeros."""

    def __init__(self, builder: Builder, exact: set[int], states: Mapping[int, Bound], sharp: bool) -> None:
        """`states` gives the error that each state brings with it."""
        super().__init__()
        self.builder, self.nodes = builder, builder.nodes
        self.exact, self.states, self.sharp = exact, states, sharp
        self.errors: dict[int, Bound] = {}
        self.doubts: list[int] = []
        """A row is in doubt if one of these is above 0."""
        self.watched: list[int] = []
        """It is also in doubt if one of these is NaN."""
        self._made: dict[Node, int] = {}
        self._loads: dict[int, tuple[int, ...]] = {}

    def analyse(self, roots: Iterable[int]) -> None:
        """Finds the errors of these nodes, and of all that they come from."""
        needed, waiting = set[int](), list(roots)
        while waiting:
            if (index := waiting.pop()) not in needed and index not in self.errors:
                node = self.nodes[index]
                if index in self.exact or node.op in JUMPS:
                    self.errors[index] = {}
                else:
                    needed.add(index)
                    waiting += set(node.args) - needed
        matrices = layers(self.nodes, sorted(needed))
        for index in sorted(needed):
            if index in self.errors:
                continue
            node = self.nodes[index]
            rows = matrices.get(node.layer, ())
            if len(rows) > 1 and not self.sharp:
                self.errors.update(zip(rows, self._layer([self.nodes[row] for row in rows])))
            else:
                self.errors[index] = self._sum(node, len(rows) > 1) if node.op == "sum" else self._op(index)

    def near_zero(self, index: int, times: float = 1) -> None:
        """Puts a row in doubt where the node is within this many of its errors of 0."""
        if error := self._full_error(index):
            size = self.op("min", self.abs(index), self.const(LARGEST))
            self.doubts.append(self.node(_added(_times(error, times), {size: -1})))

    def near_tie(self, indices: Sequence[int]) -> None:
        """Puts a row in doubt where more than one of the nodes could be the largest."""
        errors = {index: self._full_error(index) for index in indices}
        if len(errors) < 2 or not any(errors.values()):
            return
        radii = {index: self.node(error) for index, error in errors.items()}
        floor = self.op("max", *(self.sum((index, radius), (1, -1)) for index, radius in radii.items()))
        margins = [self.sum((index, radius, floor), (1, 1, -1)) for index, radius in radii.items()]
        self.watched += margins
        rivals = self.sum([self.op("step", margin) for margin in margins], [1] * len(margins), -1)
        # Values that tie and have no error, as neurons that are all off, leave no doubt.
        self.doubts.append(self.op("min", rivals, self.op("max", *margins)) if self.sharp else rivals)

    def _sum(self, node: Node, in_layer: bool) -> Bound:
        weights, rounding = _weight_sizes(node), (len(node.args) + 3) * ROUNDING
        loads = [_added(self.errors[arg], _times(self.size(arg), rounding)) for arg in node.args]
        rest = {ONE: abs(to_float(node.value)) * rounding}
        floor = self._underflow(1 + float(weights.sum()), () if node.value else node.args)
        if in_layer:
            if node.layer not in self._loads:
                self._loads[node.layer] = tuple(map(self.node, loads))
            return _added({self.sum(self._loads[node.layer], weights.tolist()): 1}, rest, floor)
        return self._short(_added(*map(_times, loads, weights.tolist()), rest, floor))

    def _layer(self, rows: list[Node]) -> list[Bound]:
        """Bounds that several arguments share are carried through the matrix; the others are pooled."""
        args, weights = rows[0].args, np.array([_weight_sizes(row) for row in rows])
        rounding = (len(args) + 3) * ROUNDING
        loads = [_added(self.errors[arg], _times(self.size(arg), rounding), {ONE: UNDERFLOW}) for arg in args]
        counts = Counter(node for load in loads for node in load)
        shared = [node for node, count in counts.most_common(KEPT_APART) if count > 1]
        with np.errstate(all="ignore"):
            factors: Array = weights @ np.array([[load.get(node, 0) for node in shared] for load in loads])
            tallest = weights.max(axis=0)
            heights = np.divide(weights, tallest, where=tallest > 0, out=np.zeros_like(weights)).max(axis=1)
        own = ({node: k for node, k in load.items() if node not in shared} for load in loads)
        pool = self._short(_added(*map(_times, own, tallest.tolist())))
        return [
            _added(
                dict(zip(shared, carried)),
                _times(pool, height),
                {ONE: abs(to_float(row.value)) * rounding + UNDERFLOW},
            )
            for row, carried, height in zip(rows, factors.tolist(), heights.tolist())
        ]

    def _op(self, index: int) -> Bound:
        op, args, _, value = self.nodes[index][:4]
        if op == "const":
            rounded = to_float(value)
            return {} if rounded == value else {ONE: abs(rounded) * ROUNDING + UNDERFLOW}
        if op in ("input", "state"):
            return _added(self.states.get(index, {}), _times(self.size(index), ROUNDING))
        if op in DRAWS:
            return _times(_added(self.size(index), {ONE: 16}), FUNCTION_ROUNDING)
        if op == "abs":
            return self.errors[args[0]]
        if OPS[op].piecewise_linear:
            return self._kink(index, op, args)
        if op in SMOOTH:
            return self._smooth(index, OPS[op], args[0])
        if op == "div" and self.nodes[args[1]].op == "const" and args[0] in self.exact:
            return _times(self.size(index), 2 * ROUNDING)
        own = _times(self.size(index), FUNCTION_ROUNDING)
        return _added(self._propagated(index, op, args), own)

    def _kink(self, index: int, op: str, args: tuple[int, ...]) -> Bound:
        if not self.sharp:
            return self._short(_largest(*(self.errors[arg] for arg in args)))
        # An argument that is clearly not the one chosen has no part in the error.
        errors = {arg: self.node(error) for arg in args if (error := self._full_error(arg))}
        if not errors:
            return {}
        sign, widest = -1 if op == "min" else 1, self.op("max", *errors.values())
        margins = [self.sum((arg, index, widest), (sign, -sign, 2)) for arg in errors]
        self.watched += margins
        parts = [self.op("mul", e, self.op("step", margin)) for e, margin in zip(errors.values(), margins)]
        return {self.op("max", *parts): 1}

    def _smooth(self, index: int, op: Op, arg: int) -> Bound:
        own = _times(self.size(index), FUNCTION_ROUNDING)
        if op.periodic:
            own = _added(own, _times(self.size(arg), ROUNDING))
        own = _added(own, self._underflow(1, (arg,) if op.exact_point == (0, 0) else ()))
        if not self.sharp or not self.errors[arg]:
            return _added(_times(self.errors[arg], op.steepest), own)
        # Within the argument's error, the derivative moves by at most that error times the curvature.
        assert op.derivative and op.curvature
        curvature = float(max(op.curvature(np.array(-np.inf), np.array(np.inf))))
        here, error = self.abs(op.derivative(self, index, arg)[0]), self.node(self.errors[arg])
        slope = self.sum((here, error), (1, curvature), FUNCTION_ROUNDING)
        return _added({self.op("mul", error, self.op("min", slope, self.const(op.steepest))): 1}, own)

    def _propagated(self, index: int, op: str, args: tuple[int, ...]) -> Bound:
        """For operations whose derivative has no bound. Where a formula fails, the row is in doubt."""
        errors, sizes = [self._full_error(arg) for arg in args], [self.size(arg) for arg in args]
        result, tiny = self.size(index), {ONE: UNDERFLOW}
        if op in ("mul", "square"):
            first, second = (_added(errors[at], sizes[at]) for at in (0, -1))
            both = _added(self._product(errors[0], second), self._product(errors[-1], first))
            zero = (self.op("min", self.node(first), self.node(second)),) if self.sharp else ()
            return _added(both, self._underflow(1, zero))
        if op == "exp":
            if errors[0]:
                self.doubts.append(self.node(_added(errors[0], {ONE: -1})))
            return _added(_times(self._product(errors[0], _added(result, tiny)), 2), tiny)
        if op == "sqrt":
            root = {self.op("sqrt", self.node(errors[0])): 1.0} if errors[0] else {}
            return self._quotient(_times(errors[0], 2), _added(result, root, tiny))
        if op == "log":
            self.near_zero(args[0], 2)
            return _added(self._quotient(_times(errors[0], 2), _added(sizes[0], tiny)), {ONE: ROUNDING})
        if op == "div":
            self.near_zero(args[1], 2)
            top = _added(errors[0], self._product(errors[1], result))
            return _added(self._quotient(_times(top, 2), sizes[1]), self._underflow(1, args[:1]))
        if op != "pow":
            raise NotImplementedError(f"`{op}` needs `steepest` and `curvature` in its row, or a rule here")
        base = _added(sizes[0], tiny)
        relative = _added(
            self._product(_added(sizes[1], {ONE: 1}), self._quotient(errors[0], base)),
            self._product(errors[1], {self.abs(self.op("log", self.node(base))): 1}),
        )
        self.doubts.append(self.node(_added(relative, {ONE: -0.25})))
        return _added(_times(self._product(relative, _added(result, tiny)), 4), tiny)

    def _underflow(self, size: float, unless_zero: Sequence[int]) -> Bound:
        """What underflow can lose. That is nothing where these nodes are all exactly zero."""
        if not self.sharp or not unless_zero:
            return {ONE: size * UNDERFLOW}
        parts = _added(*(_added(self.size(arg), self.errors.get(arg, {})) for arg in unless_zero))
        return {self.op("positive", self.node(parts)): size * UNDERFLOW}

    def _full_error(self, index: int) -> Bound:
        """With what a tiny input loses as a float, which sums allow for in their own way."""
        error = self.errors[index]
        if error and self.nodes[index].op not in ("sum", "const", *SMOOTH):
            return _added(error, self._underflow(1, (index,)))
        return error

    def size(self, index: int) -> Bound:
        node = self.nodes[index]
        return {ONE: abs(to_float(node.value))} if node.op == "const" else {self.abs(index): 1}

    def _product(self, a: Bound, b: Bound) -> Bound:
        for fixed, other in ((a, b), (b, a)):
            if fixed.keys() <= {ONE}:
                return _times(other, fixed.get(ONE, 0))
        return {self.op("mul", self.node(a), self.node(b)): 1}

    def _quotient(self, top: Bound, bottom: Bound) -> Bound:
        return {self.op("div", self.node(top), self.node(bottom)): 1} if top else {}

    def _short(self, bound: Bound) -> Bound:
        """As one node, unless copying its terms wherever it is used is as cheap."""
        return bound if len(bound) <= 3 else {self.node(bound): 1}

    def node(self, bound: Bound) -> int:
        terms = {node: weight for node, weight in bound.items() if node != ONE}
        return self.sum(list(terms), list(terms.values()), bound.get(ONE, 0))

    def abs(self, index: int) -> int:
        return index if self.nodes[index].op in NEVER_NEGATIVE else self.op("abs", index)

    def op(self, name: str, *args: int) -> int:
        return args[0] if name == "max" and len(args) == 1 else super().op(name, *args)

    def add(self, node: Node) -> int:
        """Equal nodes are added only once."""
        if node not in self._made:
            self._made[node] = self.builder.add(node)
        return self._made[node]


def _weight_sizes(node: Node) -> Array:
    """A weight that underflows has lost as much as one of the smallest normal size can lose by rounding."""
    sizes = np.abs(floats(node.weights))
    if sizes.min(initial=1) < SMALLEST_NORMAL:
        # Weights that are held as floats are never so small that their floats are 0.
        exact = sizes if isinstance(node.weights, Literals | Decimals) else node.weights
        sizes[[at for at in np.flatnonzero(sizes < SMALLEST_NORMAL).tolist() if exact[at]]] = SMALLEST_NORMAL
    return sizes


def _times(bound: Bound, factor: float) -> Bound:
    # A weight that underflowed to 0 would drop its term.
    return {node: weight * factor or 5e-324 for node, weight in bound.items() if weight} if factor else {}


def _added(*bounds: Bound) -> Bound:
    total: Bound = {}
    for bound in bounds:
        for node, weight in bound.items():
            if weight:
                total[node] = total.get(node, 0) + weight
    return total


def _largest(*bounds: Bound) -> Bound:
    most: Bound = {}
    for bound in bounds:
        for node, weight in bound.items():
            most[node] = max(most.get(node, 0), weight)
    return most
