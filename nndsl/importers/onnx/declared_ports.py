"""Gives a model that nndsl exported its own inputs and outputs back, from the model's metadata.

The model itself has one tensor for all the inputs, and one for all the outputs.
"""

from __future__ import annotations

import json
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import onnx

from nndsl import limits
from nndsl.diagnostics import Source, error
from nndsl.elaborate.compiler import compile_source
from nndsl.emit.formulas import Formula
from nndsl.emit.onnx_metadata import INPUT_LINES, OUTPUT_PORTS
from nndsl.importers.array_layers import arranged
from nndsl.importers.layer_builder import LayerBuilder, Vector

UNFIT = "the ports in the model's metadata do not fit its graph, so its tensors give the names"


class DeclaredOutput(NamedTuple):
    name: str
    shape: list[int]
    labels: list[str]
    cut: float | None


def declares_ports(model: onnx.ModelProto) -> bool:
    return {INPUT_LINES, OUTPUT_PORTS} <= {entry.key for entry in model.metadata_props}


class DeclaredPorts:
    def __init__(self, model: onnx.ModelProto) -> None:
        entries = {entry.key: entry.value for entry in model.metadata_props}
        try:
            self.outputs = [DeclaredOutput(*fields) for fields in json.loads(entries[OUTPUT_PORTS])]
            sound = all(map(_is_sound, self.outputs))
        except (ValueError, TypeError, RecursionError):
            raise error(UNFIT) from None
        tensors = [value.name for value in (*model.graph.input, *model.graph.output)]
        if not sound or tensors != [
            "input",
            "output",
            *(f"{o.name}.label" for o in self.outputs if o.labels),
        ]:
            raise error(UNFIT)
        self._columns: dict[Vector, Vector] = {}
        """For each input of the latest reading, its elements in a row."""
        self._graph = compile_source(Source(INPUT_LINES, entries[INPUT_LINES]), _no_file)

    def add_inputs(self, layers: LayerBuilder, size: int) -> Vector:
        """Declares the inputs, and gives them side by side."""
        if size != len(self._graph.input_nodes):
            raise error(UNFIT)
        columns = []
        for port in self._graph.inputs:
            count, kind = len(port.nodes), self._graph.types[port.nodes[0]]
            axes = port.shape if count == 1 or port.shape[1:] else ()
            vector = layers.input(layers.names.new(port.name), count, kind, axes)
            layers.input_labels[vector], layers.defaults[vector] = port.labels, port.default
            if count == 1 and axes:
                columns.append(Vector(Formula("slice", (vector,), (0,) * len(axes)), 1, len(vector.name)))
            else:
                columns.append(layers.flat(vector))
        self._columns = dict(zip(layers.input_types, columns))
        return layers.join(columns)

    def output_names(self, layers: LayerBuilder) -> list[str]:
        """An input may be an output too, and then has one name."""
        inputs = {vector.name for vector in layers.input_types}
        return [port.name if port.name in inputs else layers.names.new(port.name) for port in self.outputs]

    def add_outputs(self, layers: LayerBuilder, names: list[str], columns: Vector) -> None:
        if columns.size != sum(math.prod(port.shape) for port in self.outputs):
            raise error(UNFIT)
        inputs, start = {vector.name: vector for vector in layers.input_types}, 0
        for name, port in zip(names, self.outputs):
            positions = start + np.arange(math.prod(port.shape))
            start += len(positions)
            if name in inputs:
                vector = inputs[name]
                if _origins(columns, positions) != _origins(self._columns[vector], range(vector.size)):
                    raise error(UNFIT)
            elif len(positions) > 1:
                vector = arranged(layers, columns, positions.reshape(port.shape))
            else:
                vector = _in_brackets(layers, layers.pick(columns, positions), len(port.shape))
            layers.output(name, vector, port.labels)
            # The front end finds the cut-off from the neuron's formula.
            layers.through_text |= port.cut is not None


def _origins(vector: Vector, positions: Iterable[int]) -> list[tuple[Vector, int]]:
    """Where these elements come from, through any copies."""
    found = []
    for at in positions:
        source = vector
        while source.elements:
            source, at = source.elements[at]
        found.append((source, at))
    return found


def _in_brackets(layers: LayerBuilder, value: Vector, axes: int) -> Vector:
    """One value as an array that has so many axes."""
    for depth in range(1, axes + 1):
        value = Vector(Formula("list", [value]), 1, value.length)
        value.axes, layers.through_text = (1,) * depth, True
    return value


def _is_sound(port: DeclaredOutput) -> bool:
    if not (isinstance(port.shape, list) and isinstance(port.labels, list)):
        return False
    texts = all(isinstance(text, str) for text in (port.name, *port.labels))
    return (
        texts
        and len(port.shape) <= limits.AXES
        and all(type(size) is int and size > 0 for size in port.shape)
    )


def _no_file(path: str) -> str:
    raise error(UNFIT)
