"""Layers with several axes: convolutions and pools, written with the language's own built-ins."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

import numpy as np

from nndsl import limits
from nndsl.emit.formulas import Formula, Operand, call
from nndsl.importers.layer_builder import LayerBuilder, Vector
from nndsl.ir.numbers import Array

Margins = Sequence[tuple[int, int]]
"""How many elements are added before and after, on each axis that a window moves along."""


class Window(NamedTuple):
    size: Sequence[int]
    strides: Sequence[int]
    dilations: Sequence[int]
    margins: Margins
    counts: Sequence[int]
    """The number of its positions along each axis."""


def arranged(layers: LayerBuilder, vector: Vector, positions: Array) -> Vector:
    """These elements of the vector, in the shape of `positions`."""
    if vector.elements and not vector.name:
        chosen = [vector.elements[at] for at in positions.ravel().tolist()]
        if all(source is chosen[0][0] for source, _ in chosen):
            vector, positions = chosen[0][0], np.reshape([at for _, at in chosen], positions.shape)
    shape, flat = positions.shape, positions.ravel()
    if flat.size != vector.size or not np.array_equal(flat, np.arange(flat.size)):
        vector = _transposed(layers, vector, flat) or layers.pick(vector, flat)
    if len(shape) < 2:
        return layers.flat(vector)
    return vector if vector.axes == shape else _shaped(layers, call("reshape", vector, *shape), shape)


def _transposed(layers: LayerBuilder, vector: Vector, flat: Array) -> Vector | None:
    """Moving the channels from the last axis to the first, or back, is the transpose of a matrix."""
    width = int(flat[1]) if flat.size == vector.size > 1 else 0
    if not width or flat.size % width:
        return None
    if not np.array_equal(flat, np.arange(flat.size).reshape(-1, width).T.ravel()):
        return None
    size = flat.size // width, width
    matrix = vector if vector.axes == size else call("reshape", vector, *size)
    return _shaped(layers, call("transpose", matrix), size[::-1])


def _shaped(layers: LayerBuilder, formula: Formula, shape: Sequence[int]) -> Vector:
    result = layers.apply(formula, math.prod(shape))
    result.axes, layers.through_text = tuple(shape), True
    return result


def _layer(layers: LayerBuilder, formula: Formula, shape: Sequence[int]) -> Vector:
    """An array of one element is made a single value, as every vector of size 1 is."""
    result = _shaped(layers, formula, shape)
    return result if result.size > 1 else layers.apply(call("sum", result), 1)


def _per_axis(numbers: Sequence[int]) -> Operand:
    return numbers[0] if len(set(numbers)) == 1 else Formula("list", list(numbers))


def every(steps: Sequence[int]) -> tuple[slice, ...]:
    """An index with these steps along the axes that follow the first two."""
    return tuple(slice(None, None, step) for step in (1, 1, *steps))


def filters(layers: LayerBuilder, kernel: Array, dilations: Sequence[int]) -> Vector:
    """`K[filters, channels, ...]`. A mask keeps the gaps of a dilated filter at 0 in training."""
    spans = [(size - 1) * step + 1 for size, step in zip(kernel.shape[2:], dilations)]
    limits.check(math.prod([*kernel.shape[:2], *spans]), limits.CONNECTIONS, "weights")
    spread = np.zeros((*kernel.shape[:2], *spans))
    spread[every(dilations)] = kernel
    weights = layers.constant(spread, "K")
    if spread.size == 1:
        return _shaped(layers, call("reshape", weights, *spread.shape), spread.shape)
    weights.axes = spread.shape
    if spread.size == kernel.size:
        return weights
    mask = np.zeros(spread.shape)
    mask[every(dilations)] = 1
    return _shaped(layers, weights * layers.constant(mask, "mask"), spread.shape)


def convolved(layers: LayerBuilder, x: Vector, weights: Vector, window: Window, groups: int) -> Vector:
    """`conv` pads both ends alike, so with unequal margins it pads more, and the surplus is cut off."""
    pads, kept, surplus = [], [], False
    for length, span, stride, (before, after), count in zip(
        x.axes[1:], weights.axes[2:], window.strides, window.margins, window.counts
    ):
        skipped = max(0, -((before - after) // stride))
        pads.append(before + skipped * stride)
        kept.append(range(skipped, skipped + count))
        surplus |= (length + 2 * pads[-1] - span) // stride + 1 != count
    options: dict[str, Operand] = {}
    if any(stride != 1 for stride in window.strides):
        options["stride"] = _per_axis(window.strides)
    if any(pads):
        options["pad"] = _per_axis(pads)

    def share(array: Vector, group: int) -> Formula:
        length = array.axes[0] // groups
        return Formula("slice", (array,), range(group * length, (group + 1) * length))

    total = call("conv", x, weights, **options)
    if groups > 1:
        total = Formula(
            "list", [call("conv", share(x, at), share(weights, at), **options) for at in range(groups)]
        )
    shape = (weights.axes[0], *window.counts)
    if surplus:
        total = Formula("slice", (total,), (range(shape[0]), *kept))
    return _layer(layers, total, shape)


def pooled(
    layers: LayerBuilder, kind: str, x: Vector, window: Window, counts_margins: bool = False
) -> Vector:
    """`kind` is `max` or `mean`. A mean that `counts_margins` takes the padding as zeros."""
    shape = (x.axes[0], *window.counts)
    covered = [
        [
            range(start, start + size * step, step)
            for start in range(-before, -before + count * stride, stride)
        ]
        for size, stride, step, (before, _), count in zip(*window)
    ]
    tiles = [
        [range(at * size, (at + 1) * size) for at in range(length // size)]
        for size, length in zip(window.size, x.axes[1:])
    ]
    if covered == tiles:
        size = Formula("list", list(window.size)) if len(window.size) > 1 else window.size[0]
        result = _layer(layers, call(f"{kind}_pool", x, size), shape)
    else:
        # Windows that overlap or pass the edge have no built-in, so each is written out.
        limits.check(math.prod(shape), limits.VECTOR_SIZE, "windows that overlap")
        layers.name(x)
        items = []
        for channel, spans in product(range(shape[0]), product(*covered)):
            inside = [_within(span, 0, length) for span, length in zip(spans, x.axes[1:])]
            elements = Formula("slice", (x,), (channel, *inside))
            if counts_margins:
                ends = [
                    (-before, length + after) for length, (before, after) in zip(x.axes[1:], window.margins)
                ]
                count = math.prod([len(_within(span, *end)) for span, end in zip(spans, ends)])
                items.append(call("sum", elements) / count)
            else:
                items.append(call(kind, elements))
        result = _layer(layers, call("reshape", Formula("list", items), *shape), shape)
    result.own_line = True
    return result


def _within(span: range, start: int, stop: int) -> range:
    if not (inside := [at for at in span if start <= at < stop]):
        raise ValueError("a window lies wholly in the padding")
    return range(inside[0], inside[-1] + 1, span.step)
