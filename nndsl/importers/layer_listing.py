"""Builds a program of layers, with the equations at the top and the weights at the end."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np

from nndsl import limits
from nndsl.diagnostics import error
from nndsl.emit.nn_spelling import Names, label, number
from nndsl.ir.numbers import Array

# How tightly an expression holds together.
COMPARISON, SUM, PRODUCT, ATOM = range(4)
LONGEST_EXPRESSION = 60


@dataclass(eq=False)
class Vector:
    """An expression. One of size 1 is a single value in the language, never a vector of one."""

    text: str
    size: int
    binding: int = ATOM
    named: bool = False
    own_line: bool = False
    """It is to be named before anything uses it."""
    scores: Vector | None = None
    """For the position or the label of a winner, what it was chosen from."""
    labels: tuple[str, ...] = ()
    logits: Vector | None = None
    """For probabilities that add up to 1, the scores whose order they keep."""
    elements: Sequence[tuple[Vector, int]] = ()
    """If it only gathers from other vectors, where each element comes from. That saves naming a copy."""

    def source_of(self, at: int) -> tuple[Vector, int]:
        return self.elements[at] if self.elements and not self.named else (self, at)


class _Operand(NamedTuple):
    text: str
    binding: int

    def __format__(self, least: str) -> str:
        return f"({self.text})" if self.binding < int(least or 0) else self.text


class Listing:
    def __init__(self) -> None:
        self.names = Names()
        self.inputs: list[str] = []
        self.outputs: list[str] = []
        self._body: list[str] = []
        self._data: list[str] = []
        self._hidden: dict[str, str] = {}
        """Each name made up here, and the name it takes in the end: an output's, if it proves to be one."""
        self._matrices = 0
        self._numbers = 0

    def program(self) -> str:
        body = re.sub(r"\bh\w+", lambda name: self._hidden.get(name[0], name[0]), "\n".join(self._body))
        return "\n".join([*self.inputs, "", body, "", *self.outputs, "", *self._data])

    def input(self, name: str, size: int, kind: str = "") -> Vector:
        limits.check(size, limits.VECTOR_SIZE, f"elements in the input `{name}`")
        self.inputs.append(f"input {name}{f'[{size}]' * (size > 1)}{kind and ': '}{kind}")
        return Vector(name, size, named=True)

    def output(self, name: str, vector: Vector, labels: Sequence[str] = ()) -> None:
        written = [label(text) for text in labels]
        if len(set(written)) < len(written):
            raise error(f"two classes of `{name}` have the same label")
        if self._hidden.get(vector.text) == vector.text:
            self._hidden[vector.text] = name
        else:
            self.define(name, vector)
        self.outputs.append(f"output {name}" + f": {{{', '.join(written)}}}" * bool(labels))

    def define(self, name: str, vector: Vector) -> None:
        self._body.append(f"{'layer' if vector.size > 1 else 'neuron'} {name} = {vector.text}")
        if not vector.named:
            vector.text, vector.binding, vector.named = name, ATOM, True

    def name(self, vector: Vector) -> str:
        if not vector.named:
            self.define(self.names.new(f"h{len(self._body) + 1}"), vector)
            self._hidden[vector.text] = vector.text
        return vector.text

    def constant(self, values: Array, stem: str = "c") -> Vector:
        """`W` and `b` are weights, which training may change. Any other is one number if it can be."""
        values, learnt = np.asarray(values, np.float64), stem in ("W", "b")
        if not np.isfinite(values).all():
            raise error("a weight is infinite or NaN")
        if not learnt and (values == values.flat[0]).all():
            return Vector(number(float(values.flat[0])), 1, ATOM if values.flat[0] >= 0 else SUM, named=True)
        self._numbers += values.size
        limits.check(self._numbers, limits.CONNECTIONS, "weights")
        self._matrices += stem == "W"
        name = self.names.new(f"{stem}{self._matrices}" if learnt else stem)
        # Beside a name `e`, `2e-1` would have two readings.
        spell = number if "e" in self.names.taken else repr
        rows = [", ".join(map(spell, row)) for row in np.atleast_2d(values).tolist()]
        if values.size == 1:
            size, text = "", rows[0]
        elif values.ndim == 1:
            size, text = f"[{values.size}]", f"[{rows[0]}]"
        else:
            size, text = str(list(values.shape)), "[\n" + "".join(f"  [{row}],\n" for row in rows) + "]"
        self._data.append(f"param {name}{size} = {text}" if learnt else f"const {name} = {text}")
        return Vector(name, values.size, named=True)

    def apply(self, form: str, binding: int, *args: Vector, size: int = 0) -> Vector:
        """In the form, `{0:2}` is the first argument, in brackets unless it binds as a product does."""
        operands = []
        for at, arg in enumerate(args):
            if arg.own_line or len(arg.text) > LONGEST_EXPRESSION or form.count(f"{{{at}") > 1:
                self.name(arg)
            operands.append(_Operand(arg.text, arg.binding))
        return Vector(form.format(*operands), size or max(arg.size for arg in args), binding)

    def activate(self, form: str, binding: int, *args: Vector) -> Vector:
        result = self.apply(form, binding, *args)
        result.own_line = True
        return result

    def weights(self, matrix: Array) -> Vector:
        """From (outputs, inputs), with an axis of one left out."""
        return self.constant(matrix.squeeze(), "W")

    def product(self, weights: Vector, x: Vector) -> Vector:
        form = "{0} @ {1:3}" if x.size > 1 else "{0} * {1:3}"
        return self.apply(form, PRODUCT, weights, x, size=weights.size // x.size)

    def dense(self, matrix: Array, bias: Array, x: Vector) -> Vector:
        total = self.product(self.weights(matrix), x)
        return self.apply("{0} + {1}", SUM, total, self.constant(np.broadcast_to(bias, len(matrix)), "b"))

    def pick(self, vector: Vector, positions: Array) -> Vector:
        if np.array_equal(positions, np.arange(vector.size)):
            return vector
        limits.check(len(positions), limits.VECTOR_SIZE, "elements in a vector")
        elements = [vector.source_of(at) for at in positions.tolist()]
        parts = []
        for (source, _), run in groupby(enumerate(elements), lambda pair: (pair[1][0], pair[1][1] - pair[0])):
            first, *rest = (at for _, (_, at) in run)
            index = f"[{first}:{rest[-1] + 1}]" if rest else f"[{first}]"
            parts.append(self.name(source) + index * (1 + len(rest) < source.size))
        text = f"[{', '.join(parts)}]" if len(parts) > 1 else parts[0]
        return Vector(text, len(positions), elements=elements)

    def join(self, vectors: Iterable[Vector]) -> Vector:
        parts = list(vectors)
        if len(parts) == 1:
            return parts[0]
        limits.check(size := sum(part.size for part in parts), limits.VECTOR_SIZE, "elements in a vector")
        texts = []
        for part in parts:
            # Items that are all written in brackets would make a matrix.
            bracketed = part.text.startswith("[")
            if part.elements and not part.named:
                texts.append(part.text[1:-1] if bracketed else part.text)
            else:
                texts.append(self.name(part) if part.own_line or bracketed else part.text)
        elements = [part.source_of(at) for part in parts for at in range(part.size)]
        return Vector(f"[{', '.join(texts)}]", size, elements=elements)
