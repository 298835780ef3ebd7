"""Builds a network of layers from operations on vectors, and chooses which results get names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import count

import numpy as np

from nndsl import files, limits
from nndsl.diagnostics import Source, error, printable
from nndsl.elaborate.compiler import compile_source
from nndsl.emit.formulas import Formula, Operand, call, definition
from nndsl.emit.nn_source import Annotations, Constant, layers_source
from nndsl.emit.nn_spelling import Names, label
from nndsl.importers.formula_compiler import FormulaCompiler
from nndsl.ir.builder import NetworkBuilder
from nndsl.ir.graph import Graph, Port, unravel
from nndsl.ir.numbers import Array, Number
from nndsl.ir.types import REAL, Type

LONGEST_OPERAND = 60
"""In characters. One that is longer gets a line of its own."""
HIDDEN = "h?"
"""The name of a hidden layer until the layers are numbered."""
_serials = count()


class Vector(Formula):
    """A formula and its size. One of size 1 is a single value in the language, never a vector of one."""

    axes: tuple[int, ...] = ()
    """The size of each axis, if it is an array with several."""
    own_line = False
    """It is to be named before anything uses it."""
    scores: Vector | None = None
    """For the position or the label of a winner, what it was chosen from."""
    labels: tuple[str, ...] = ()
    logits: Vector | None = None
    """For probabilities that add up to 1, the scores whose order they keep."""
    elements: Sequence[tuple[Vector, int]] = ()
    """If it only gathers from other vectors, where each element comes from. That saves naming a copy."""

    def __init__(self, formula: Formula, size: int, length: int) -> None:
        super().__init__(formula.op, formula.args, formula.detail, formula.name)
        self.size = size
        self.length = length
        """Roughly how many characters it takes, while it has no name."""
        self.serial = next(_serials)
        """Higher than that of each vector that it uses."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.axes or ((self.size,) if self.size > 1 else ())

    def sources(self) -> Sequence[tuple[Vector, int]]:
        return self.elements if self.elements and not self.name else [(self, at) for at in range(self.size)]


class LayerBuilder:
    def __init__(self) -> None:
        self.names = Names()
        self.input_types: dict[Vector, Type] = {}
        self.input_labels: dict[Vector, Sequence[str]] = {}
        self.defaults: dict[Vector, Sequence[Number]] = {}
        self.through_text = False
        """Whether it has cycles or arrays of several axes. Only the front end puts such nodes in order."""
        self._outputs: list[tuple[Vector, tuple[str, ...]]] = []
        self._layers: list[Vector] = []
        self._constants: dict[Vector, Constant] = {}
        self._matrices = 0
        self._numbers = 0

    def graph(self, name: str, annotations: Annotations) -> Graph:
        limits.check(sum(layer.size for layer in self._layers), limits.OPERATIONS, f"neurons in `{name}`")
        if self.through_text:
            return compile_source(Source(name, self.source(annotations)), files.read_text)
        compiler = FormulaCompiler(name)
        for vector, kind in self.input_types.items():
            compiler.input(
                vector, kind, vector.size, self.input_labels.get(vector, ()), self.defaults.get(vector, ())
            )
        for vector, constant in self._constants.items():
            compiler.constant(vector, constant)
        for layer in self._numbered():
            compiler.define(layer)
        for vector, labels in self._outputs:
            compiler.output(vector, labels)
        return compiler.graph(annotations)

    def _numbered(self) -> list[Vector]:
        """The layers in order, each with its final name."""
        if self.through_text:
            used = _reached([vector for vector, _ in self._outputs])
            self._layers = [layer for layer in self._layers if layer in used]
            self._constants = {vector: values for vector, values in self._constants.items() if vector in used}
        self._layers.sort(key=lambda layer: layer.serial)
        for number, layer in enumerate(self._layers, 1):
            if layer.name == HIDDEN:
                layer.name = self.names.new(f"h{number}")
        return self._layers

    def source(self, annotations: Annotations) -> str:
        ports = NetworkBuilder()
        for vector, kind in self.input_types.items():
            labels, default = self.input_labels.get(vector, ()), self.defaults.get(vector, ())
            ports.input(vector.name, kind, vector.shape, labels, default=default)
        ports.outputs = [
            Port(vector.name, (), vector.shape, labels=labels) for vector, labels in self._outputs
        ]
        layers = [(layer, layer.shape) for layer in self._numbered()]
        annotations.constants = list(self._constants.values())
        return layers_source(ports.graph(Source("", "")), layers, annotations)

    def outline(self) -> list[object]:
        """What two builders have in common if they hold the same network."""
        formulas = [definition(layer) for layer in self._numbered()]
        constants = [constant.values.tobytes() for constant in self._constants.values()]
        return [formulas, constants, [(vector.size, labels) for vector, labels in self._outputs]]

    def input(self, name: str, size: int, kind: Type = REAL, axes: tuple[int, ...] = ()) -> Vector:
        limits.check(size, limits.VECTOR_SIZE, f"elements in the input `{name}`")
        vector = Vector(Formula("name", name=name), size, 0)
        vector.axes = axes
        self.through_text |= bool(axes)
        self.input_types[vector] = kind
        return vector

    def delay(self, name: str, size: int, first: Vector) -> Vector:
        """A state that is `first` on the first tick. `feed_back` says what it is on the next."""
        self.through_text = True
        zero = first.op == "number" and first.detail == 0
        formula = call("delay", 0) if zero else call("delay", 0, init=first)
        return self.name(Vector(formula, size, 0), self.names.new(name))

    def feed_back(self, state: Vector, following: Vector) -> None:
        state.args = (self.name(self.repeated(following, state.size)), *state.args[1:])

    def repeated(self, vector: Vector, size: int) -> Vector:
        """`constant` gives one number for a vector of equal ones. This gives the vector."""
        return vector if vector.size == size else self.join([vector] * size)

    def output(self, name: str, vector: Vector, labels: Sequence[str] = ()) -> None:
        if len(set(map(label, labels))) < len(labels):
            raise error(f"two classes of `{name}` have the same label")
        if vector.name not in ("", HIDDEN, name) or vector.op == "number":
            axes, vector = vector.axes, Vector(Formula("alias", (vector,)), vector.size, 0)
            vector.axes = axes
        self.name(vector).name = name
        # As in the text, a label holds nothing that a terminal would obey.
        self._outputs.append((vector, tuple(map(printable, labels))))

    def name(self, vector: Vector, name: str = HIDDEN) -> Vector:
        """Gives it a line of its own, unless it has one."""
        if not vector.name and vector.op != "number":
            vector.name = name
            self._layers.append(vector)
        return vector

    def constant(self, values: Array, stem: str = "c") -> Vector:
        """`W`, `K` and `b` are weights, which training may change. Any other is one number if it can be."""
        if stem in ("W", "K", "b"):
            if stem != "b":  # A bias takes the number of its matrix.
                self._matrices += 1
            return self.parameter(values, f"{stem}{self._matrices}")
        return self._constant(values, stem, trainable=False)

    def parameter(self, values: Array, name: str) -> Vector:
        return self._constant(values, name, trainable=True)

    def _constant(self, values: Array, name: str, trainable: bool) -> Vector:
        # A copy, since further training changes a scikit-learn model's arrays in place.
        values = np.array(values, np.float64, order="C")
        if not np.isfinite(values).all():
            raise error("a weight is infinite or NaN")
        if not trainable and (values == (first := values.item(0))).all():
            return Vector(Formula("number", detail=first), 1, len(repr(first)))
        self._numbers += values.size
        limits.check(self._numbers, limits.CONNECTIONS, "weights")
        vector = Vector(Formula("name", name=self.names.new(name)), values.size, 0)
        self._constants[vector] = Constant(vector.name, values, trainable)
        return vector

    def apply(self, formula: Formula, size: int = 0) -> Vector:
        """A formula of vectors as a vector. Those that are long, or that it uses twice, get names."""
        uses = Counter[Vector]()
        length = _operands(formula, uses)
        for vector, times in uses.items():
            if vector.own_line or vector.length > LONGEST_OPERAND or times > 1:
                self.name(vector)
            length += times * _length(vector)
        result = Vector(formula, size or max(vector.size for vector in uses), length)
        if self.through_text and not size:
            result.axes = max(vector.axes for vector in uses)
        return result

    def flat(self, vector: Vector) -> Vector:
        if not vector.axes:
            return vector
        flattened = self.apply(call("flatten", vector), vector.size)
        flattened.elements = [(vector, at) for at in range(vector.size)]
        return flattened

    def activate(self, formula: Formula) -> Vector:
        result = self.apply(formula)
        result.own_line = True
        return result

    def weights(self, matrix: Array) -> Vector:
        """From (outputs, inputs), with an axis of one left out."""
        return self.constant(matrix.squeeze(), "W")

    def product(self, weights: Vector, x: Vector) -> Vector:
        return self.apply(weights @ x if x.size > 1 else weights * x, weights.size // x.size)

    def dense(self, matrix: Array, bias: Array, x: Vector) -> Vector:
        total = self.product(self.weights(matrix), x)
        return self.apply(total + self.constant(np.broadcast_to(bias, len(matrix)), "b"))

    def sparse(self, matrix: Array, x: Vector, positions: Array) -> Vector:
        """Each row of the matrix times its own elements of `x`, which are that row of `positions`."""
        weights, sources = self.weights(matrix), x.sources()
        sums = []
        for at, own in enumerate(positions.tolist()):
            row = Formula("slice", (weights,), at) if len(matrix) > 1 else weights
            sums.append(row @ self._gathered([sources[position] for position in own]))
        # With a length of 0 it stays inside its activation, so that each row makes just one neuron.
        return Vector(Formula("list", sums) if len(sums) > 1 else sums[0], len(sums), 0)

    def pick(self, vector: Vector, positions: Array) -> Vector:
        wanted = positions.tolist()
        if len(wanted) == vector.size and wanted == list(range(vector.size)):
            return self.flat(vector)
        limits.check(len(wanted), limits.VECTOR_SIZE, "elements in a vector")
        sources = vector.elements if not vector.name else ()
        return self.gather([sources[at] if sources else (vector, at) for at in wanted])

    def gather(self, elements: Sequence[tuple[Vector, int]]) -> Vector:
        """From a vector and a position in it, for each element."""
        formula = self._gathered(elements)
        if isinstance(formula, Vector):
            return formula
        picked = Vector(formula, len(elements), 9 * (len(formula.args)))
        picked.elements = elements
        return picked

    def _gathered(self, elements: Sequence[tuple[Vector, int]]) -> Formula:
        """With each run of neighbours as one slice."""
        runs: list[tuple[Vector, int, int]] = []
        for source, at in elements:
            if runs and runs[-1][0] is source and runs[-1][2] == at:
                runs[-1] = source, runs[-1][1], at + 1
            else:
                runs.append((self.name(source), at, at + 1))
        parts: list[Formula] = []
        for source, start, stop in runs:
            parts += [self.flat(source)] if stop - start == source.size else _slices(source, start, stop)
        return Formula("list", parts) if len(parts) > 1 else parts[0]

    def join(self, vectors: Iterable[Vector]) -> Vector:
        parts = list(vectors)
        if len(parts) == 1:
            return parts[0]
        limits.check(size := sum([part.size for part in parts]), limits.VECTOR_SIZE, "elements in a vector")
        items: list[Operand] = []
        elements: list[tuple[Vector, int]] = []
        for part in map(self.flat, parts):
            # Items that are all written in brackets would make a matrix.
            if part.op == "list" and part.elements and not part.name:
                items += part.args
            else:
                items.append(self.name(part) if part.own_line or part.op == "list" else part)
            elements += part.sources()
        joined = Vector(Formula("list", items), size, sum([_length(part) + 2 for part in parts]))
        joined.elements = elements
        return joined


def _slices(source: Vector, start: int, stop: int) -> Iterator[Formula]:
    """A run of neighbours. In an array, it takes a slice for each run along the last axis that it meets."""
    width = source.shape[-1]
    while start < stop:
        *outer, at = unravel(start, source.shape)
        count = min(stop - start, width - at)
        last = range(at, at + count) if count > 1 else at
        yield Formula("slice", (source,), (*outer, last) if outer else last)
        start += count


def _reached(roots: list[Vector]) -> set[Formula]:
    waiting: list[Formula] = list(roots)
    seen = set(waiting)
    for formula in waiting:
        fresh = {arg for arg in formula.args if isinstance(arg, Formula)} - seen
        seen |= fresh
        waiting += fresh
    return seen


def _length(vector: Vector) -> int:
    return len(vector.name) or vector.length


def _operands(formula: Operand, uses: Counter[Vector]) -> int:
    """Counts the uses of each vector in a formula, and gives roughly the length of the rest of it."""
    if isinstance(formula, Vector):
        uses[formula] += 1
        return 0
    if not isinstance(formula, Formula):
        return len(repr(formula))
    return len(formula.op) + 2 + sum([_operands(arg, uses) for arg in formula.args])
