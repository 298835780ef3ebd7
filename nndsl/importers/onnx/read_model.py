"""Reads an ONNX file: chooses what a row of the program is, and names the inputs and outputs."""

from __future__ import annotations

import math
import os
import re
from contextlib import suppress
from functools import cached_property

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import TensorProto

from nndsl import files, limits
from nndsl.diagnostics import Error, error
from nndsl.emit.nn_source import Annotations
from nndsl.emit.onnx_metadata import two_label_cut
from nndsl.importers.array_layers import arranged
from nndsl.importers.layer_builder import LayerBuilder, Vector
from nndsl.importers.onnx.declared_ports import UNFIT, DeclaredPorts, declares_ports
from nndsl.importers.onnx.element_types import Element, dtype_of
from nndsl.importers.onnx.graph_reader import FAULTS, FLOAT, MEASURES, GraphReader, Mixing
from nndsl.importers.onnx.input_layouts import FLOATS, Layout, ModelInputs
from nndsl.importers.onnx.integer_arithmetic import range_of_input
from nndsl.importers.onnx.ml_operators import labels_of
from nndsl.importers.onnx.onnx_nodes import inlined, needed
from nndsl.importers.onnx.tensors import Mixed, Tensor, Tensors, Value
from nndsl.ir.graph import Graph
from nndsl.ir.types import BIT, REAL, Type

UNROLLED = "the model needs a whole sequence at once, so it is unrolled, and a row holds all the steps"


@np.errstate(all="ignore")
def onnx_graph(path: str) -> Graph:
    return _best_reading(path).network


@np.errstate(all="ignore")
def onnx_source(path: str) -> str:
    reading = _best_reading(path)
    if reading.layers.through_text:
        return reading.layers.source(reading.annotations)
    return reading.network.source.text


def _model(path: str) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(files.read_unpacked(path))
    except DecodeError:
        raise error(f"`{path}` is not an ONNX file, or is cut short") from None
    if not model.graph.output:
        raise error(f"`{path}` holds no ONNX graph with outputs")
    return inlined(model) if model.functions else model


def _best_reading(path: str) -> _Reading:
    """With the ports that the model declares, unless another tool has changed it since they were written."""
    model = _model(path)
    if not declares_ports(model):
        return _first_reading(path, model, None)
    with suppress(Error):
        ports = DeclaredPorts(model)
        reading = _first_reading(path, model, ports)
        cuts = [port.cut for port in ports.outputs]
        if set(cuts) == {None} or cuts == [
            two_label_cut(reading.network, o) for o in reading.network.outputs
        ]:
            return reading
    reading = _first_reading(path, model, None)
    reading.annotations.notes = [*reading.annotations.notes, UNFIT]
    return reading


def _first_reading(path: str, model: onnx.ModelProto, ports: DeclaredPorts | None) -> _Reading:
    """Under the first layout of the inputs in which the model treats all rows alike and apart."""
    inputs = ModelInputs(path, model.graph)
    faults: list[Error] = []
    over_time = None
    for layout in inputs.layouts():
        # An open batch may hold just one row, but never mixes rows. A fixed first axis that does is no batch.
        if layout.last_resort and isinstance(faults[-1], Mixing) == inputs.open_ended:
            break
        try:
            return _checked_reading(path, model, inputs, layout, ports)
        except Error as fault:
            faults.append(fault)
            over_time = fault if inputs.vary(layout.time_axes) else over_time
    cause = next((fault for fault in reversed(faults) if not isinstance(fault, Mixing)), None)
    if isinstance(over_time, Mixing) and not cause:
        hint = "a tick sees only its own step; exported for sequences of one length, the model is unrolled"
        raise error(over_time.diagnostics[0].title, hint=hint)
    raise Error(*(cause or faults[-1]).diagnostics)


def _checked_reading(
    path: str, model: onnx.ModelProto, inputs: ModelInputs, layout: Layout, ports: DeclaredPorts | None
) -> _Reading:
    reading = _Reading(path, model, inputs, layout, ports, shaped=False)
    if not ports and reading.convolves:
        reading = _Reading(path, model, inputs, layout, ports, shaped=True)
    # A model might compute with the size of an axis that a few rows or ticks stand for, or pick one of them.
    doubt = layout.ticks or layout.real_batch or any(node.op_type in MEASURES for node in model.graph.node)
    if doubt and (larger := inputs.larger(layout)):
        other = _Reading(path, model, inputs, larger, ports, reading.shaped)
        if other.layers.outline() != reading.layers.outline():
            what = "the length of a sequence" if layout.ticks else "the number of rows in a batch"
            raise Mixing(*error(f"cannot import `{path}`: its results depend on {what}").diagnostics)
    return reading


def _probabilities(scores: Vector, outputs: list[Vector]) -> Vector:
    """An output that ranks the classes as the scores do, or else the scores themselves."""
    if scores in outputs:
        return scores
    return next((vector for vector in outputs if vector.logits is scores), scores)


class _Reading:
    """The model as layers, under one layout of its inputs. `shaped` inputs keep their axes."""

    def __init__(
        self,
        path: str,
        model: onnx.ModelProto,
        inputs: ModelInputs,
        layout: Layout,
        ports: DeclaredPorts | None,
        shaped: bool,
    ) -> None:
        self.graph, self.inputs, self.layout, self.shaped = model.graph, inputs, layout, shaped
        self.layers = LayerBuilder()
        self.tensors = Tensors(self.layers, layout.batch, layout.ticks)
        self.reader = GraphReader(path, model, self.tensors, layout.real_batch)
        self.comments: dict[str, str] = {}
        self.heading = [f"Imported from {os.path.basename(path)}."]
        if ports:
            self._follow_between(ports)
        else:
            self._follow()
        notes = [UNROLLED] if inputs.recurrent and not layout.ticks else []
        self.annotations = Annotations(self.heading, notes, comments=self.comments)

    def _follow(self) -> None:
        vectors = [self._input(at) for at in range(len(self.inputs.values))]
        names = [self._name(value.name, "y") for value in self.graph.output]
        self.reader.follow(*needed(self.graph, [value.name for value in self.graph.output]))
        for value, vector in zip(self.inputs.values, vectors):
            self._bound(vector, self.reader.elements[value.name])
        self._outputs(names)

    def _follow_between(self, ports: DeclaredPorts) -> None:
        at, shape = self.inputs.positions(0, self.layout)
        columns = ports.add_inputs(self.layers, math.prod(shape))
        names = ports.output_names(self.layers)
        self.reader.values["input"], self.reader.elements["input"] = Tensor(columns, at), FLOAT
        # The tensors of labels are left out, since a class chooses its own.
        self.reader.follow(*needed(self.graph, ["output"]))
        try:
            results = self._output("output", self.reader.value("output"))
        except FAULTS as fault:
            raise self.reader.blame("the output", fault) from None
        ports.add_outputs(self.layers, names, results)

    @cached_property
    def network(self) -> Graph:
        return self.layers.graph(self.reader.path, self.annotations)

    @property
    def convolves(self) -> bool:
        values = self.reader.values.values()
        return self.layers.through_text and any(isinstance(x, Tensor) and x.vector.axes for x in values)

    def _name(self, wanted: str, otherwise: str) -> str:
        wanted = re.sub(":0$", "", str(wanted))
        return self.layers.names.new(wanted if any(map(str.isalpha, wanted)) else otherwise)

    def _input(self, index: int) -> Vector:
        value, time_axis = self.inputs.values[index], self.layout.time_axes[index]
        at, shape = self.inputs.positions(index, self.layout)
        code, size = value.type.tensor_type.elem_type, math.prod(shape)
        element, kind = Element(dtype_of(code)), BIT if code == TensorProto.BOOL else REAL
        if code not in FLOATS:
            element = element._replace(range=range_of_input(element.dtype))
        axes = shape if self.shaped and 1 < len(shape) <= limits.AXES and size > 1 else ()
        vector = self.layers.input(self._name(value.name, "x"), size, kind, axes)
        self.reader.values[value.name], self.reader.elements[value.name] = Tensor(vector, at), element
        if time_axis is not None:
            self.heading.append(f"A tick is one step along axis {time_axis} of the model's `{vector.name}`.")
        elif self.layout.ticks:
            self.comments[vector.name] = "read on the first tick"
        return vector

    def _bound(self, vector: Vector, element: Element) -> None:
        """A 64-bit input gets bounds only if integer arithmetic relies on those."""
        size = element.dtype.itemsize
        if element.integer and (size <= 2 or (size == 8 and self.reader.integer_arithmetic)):
            self.layers.input_types[vector] = Type(*range_of_input(element.dtype))
            self.comments[vector.name] = "whole numbers"

    def _output(self, name: str, tensor: Value) -> Vector:
        if not isinstance(tensor, Tensor):
            raise error("it does not depend on the inputs")
        share, ticks = self.tensors.share(tensor), self.layout.ticks
        if tensor.vector.labels and len(share) > 1:
            raise error("it repeats a class label")
        if ticks > 1 and not (tensor.rows % ticks).any():
            raise Mixed
        if ticks > 1 and (tensor.rows % ticks).all():
            self.heading.append(f"On each tick, `{name}` is what the model gives for the sequence so far.")
        if not tensor.vector.axes:
            return self.layers.pick(tensor.vector, share)
        whole = math.prod(tensor.shape[1:]) == len(share) > 1 and len(tensor.shape) <= limits.AXES + 1
        return arranged(self.layers, tensor.vector, share.reshape(tensor.shape[1:]) if whole else share)

    def _outputs(self, names: list[str]) -> None:
        vectors = []
        for name, value in zip(names, self.graph.output):
            try:
                vectors.append(self._output(name, self.reader.value(value.name)))
            except FAULTS as fault:
                raise self.reader.blame(f"the output `{value.name}`", fault) from None
        # A class is one output here: it gives the scores to `forward`, and the label to `evaluate`.
        shown = {
            vector: _probabilities(vector.scores, vectors)
            for vector in vectors
            if vector.scores and vector.labels
        }
        classes = {
            node.output[0]: labels_of(option.strings or option.ints)
            for node in self.graph.node
            if node.op_type == "ZipMap"
            for option in node.attribute
        }
        for name, vector, value in zip(names, vectors, self.graph.output):
            if vector in shown:
                self.layers.output(name, shown[vector], vector.labels)
            elif vector not in shown.values():
                labels = classes.get(value.name, ())
                # For a model of several labels at once, skl2onnx gives twice as many columns as labels.
                self.layers.output(name, vector, labels if len(labels) == vector.size else ())
