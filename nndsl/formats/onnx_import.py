"""Reads an ONNX file, and follows its nodes from the inputs to the outputs."""

from __future__ import annotations

import math
import os
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError  # type: ignore[import-untyped, unused-ignore]
from onnx import AttributeProto, TensorProto, external_data_helper, helper, numpy_helper

from nndsl import limits
from nndsl.diagnostics import Error, error
from nndsl.formats.listing import Listing
from nndsl.formats.onnx_operators import OPERATORS, Call, labels_of, look_up
from nndsl.formats.tensors import Mixed, Tensor, Tensors, Value
from nndsl.ir.numbers import Array

# These only move elements about, so ONNX's own reference code can move their positions.
MOVES = ("Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Slice", "Gather", "Split")
MOVES_AND_COPIES = (*MOVES, "Expand")
MEASURES = ("Shape", "Size")
CONSTANTS = ("Constant", "ConstantOfShape", "CastLike", "Floor", "Ceil", "Mod")
DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
FLOATS = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16)
ML_OPSET = 1


def onnx_program(path: str) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(limits.FILE_BYTES + 1)
        limits.check(len(data), limits.FILE_BYTES, f"bytes in `{path}`")
        model = onnx.load_model_from_string(data)
    except OSError as fault:
        raise error(f"cannot read `{path}`: {fault.strerror}") from None
    except DecodeError:
        raise error(f"`{path}` is not an ONNX file, or is cut short") from None
    if not model.graph.output:
        raise error(f"`{path}` holds no ONNX graph with outputs")
    weights = {tensor.name for tensor in model.graph.initializer}
    inputs = [value for value in model.graph.input if value.name not in weights]
    shapes = [_shape(value) for value in inputs]
    if not inputs:
        raise error(f"`{path}` has no inputs")
    # Two rows stand for any number: they are enough to show whether a node mixes them.
    open_ended = any(shape[:1] == [None] for shape in shapes)
    firsts = {(shape[0] or 2) if len(shape) > 1 or shape == [None] else 1 for shape in shapes}
    batch = firsts.pop() if len(firsts) == 1 else 1
    try:
        return _Reader(path, model, batch).program(inputs, shapes)
    except _Mixing as fault:
        if open_ended:
            raise Error(*fault.diagnostics) from None
    # The first axis has a fixed size and is no batch after all.
    return _Reader(path, model, 1).program(inputs, shapes)


class _Mixing(Error):
    pass


def _shape(value: onnx.ValueInfoProto) -> list[int | None]:
    kind = value.type.tensor_type
    shape = [dim.dim_value if dim.dim_value > 0 else None for dim in kind.shape.dim]
    if kind.elem_type in (TensorProto.UNDEFINED, TensorProto.STRING):
        raise error(f"the input `{value.name}` is not a tensor of numbers")
    if not kind.HasField("shape") or None in shape[1:]:
        hint = "only the first axis, the batch, may vary; a network that runs over time cannot be imported"
        raise error(f"the input `{value.name}` has no fixed size", hint=hint)
    return shape


class _Reader:
    def __init__(self, path: str, model: onnx.ModelProto, batch: int) -> None:
        self.path, self.graph, self.batch = path, model.graph, batch
        self.opset = max((o.version for o in model.opset_import if o.domain in DOMAINS[:2]), default=1)
        self.listing = Listing()
        self.tensors = Tensors(self.listing, batch)
        self.stored = {tensor.name: tensor for tensor in self.graph.initializer}
        self.values: dict[str, Value] = {}
        self.integers: set[str] = set()
        """The tensors whose division would round."""

    @contextmanager
    def _blaming(self, what: str) -> Iterator[None]:
        title = f"cannot import {what} of `{self.path}`"
        try:
            with np.errstate(all="ignore"):
                yield
        except Mixed:
            raise _Mixing(*error(f"{title}: it mixes the rows of a batch").diagnostics) from None
        except Error as fault:
            raise error(f"{title}: {fault.diagnostics[0].title}", hint=fault.diagnostics[0].hint) from None
        except (ValueError, TypeError, LookupError, AttributeError, RuntimeError, AssertionError) as fault:
            # What numpy and ONNX's own code raise for shapes and attributes that do not fit.
            reason = str(fault).partition("\n")[0][:200]
            raise error(f"{title}: it is malformed ({reason})") from None

    def _name(self, wanted: str, otherwise: str) -> str:
        wanted = re.sub(":0$", "", str(wanted))
        return self.listing.names.new(wanted if any(map(str.isalpha, wanted)) else otherwise)

    def program(self, inputs: list[onnx.ValueInfoProto], shapes: list[list[int | None]]) -> str:
        for value, given in zip(inputs, shapes):
            shape, kind = [size or self.batch for size in given], value.type.tensor_type.elem_type
            count = math.prod(shape)
            limits.check(count, limits.CONNECTIONS, f"elements in the input `{value.name}`")
            name = self._name(value.name, "x")
            vector = self.listing.input(name, count // self.batch, "bit" * (kind == TensorProto.BOOL))
            self.values[value.name] = Tensor(vector, np.arange(count).reshape(shape))
            if kind not in FLOATS:
                self.integers.add(value.name)
        names = [self._name(value.name, "y") for value in self.graph.output]
        needed, nodes = Counter(value.name for value in self.graph.output), []
        for position, node in reversed(list(enumerate(self.graph.node, 1))):
            if any(name in needed for name in node.output if name):
                needed.update(node.input)
                nodes.append((position, node))
        for position, node in reversed(nodes):
            called = f"`{node.name}`" if node.name else f"number {position}, which gives `{node.output[0]}`,"
            with self._blaming(f"the `{node.op_type}` node {called}"):
                for name, result in zip(node.output, self._run(node)):
                    self.values[name] = result
                    if isinstance(result, Tensor) and needed[name] > 1:
                        result.vector.own_line = True
        self._outputs(names)
        return self.listing.program()

    def _outputs(self, names: list[str]) -> None:
        vectors = []
        for value in self.graph.output:
            with self._blaming(f"the output `{value.name}`"):
                if not isinstance(tensor := self._value(value.name), Tensor):
                    raise error("it does not depend on the inputs")
                if tensor.vector.labels and tensor.at.size != self.batch:
                    raise error("it repeats a class label")
                vectors.append(self.tensors.flat(tensor))
        # A class is one output here: it gives the scores to `forward`, and the label to `evaluate`.
        scores = [vector.scores for vector in vectors if vector.labels]
        classes = {
            node.output[0]: labels_of(option.strings or option.ints)
            for node in self.graph.node
            for option in node.attribute
            if node.op_type == "ZipMap"
        }
        for name, vector, value in zip(names, vectors, self.graph.output):
            if vector.labels and vector.scores:
                self.listing.output(name, vector.scores, vector.labels)
            elif vector not in scores:
                self.listing.output(name, vector, classes.get(value.name, ()))

    def _value(self, name: str) -> Value:
        if name not in self.values:
            if name not in self.stored:
                raise error(f"nothing before it that nndsl reads gives `{name}`")
            self.values[name] = self._array(self.stored[name])
        return self.values[name]

    def _array(self, tensor: TensorProto) -> Array:
        if external_data_helper.uses_external_data(tensor):
            folder = os.path.dirname(os.path.abspath(self.path))
            location = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
            place = os.path.realpath(os.path.join(folder, location))
            if os.path.dirname(place) != os.path.realpath(folder) or not os.path.isfile(place):
                hint = "external data is read only from a file in the model's own folder"
                raise error(f"`{tensor.name}` is kept in `{location}`, which is not beside it", hint=hint)
            limits.check(os.path.getsize(place), limits.FILE_BYTES, f"bytes in `{location}`")
            try:
                external_data_helper.load_external_data_for_tensor(tensor, folder)
            except (OSError, onnx.checker.ValidationError) as fault:
                raise error(f"cannot read `{location}`: {fault}") from None
            tensor.data_location = TensorProto.DEFAULT
        return numpy_helper.to_array(tensor)

    def _option(self, attribute: AttributeProto) -> Any:
        if (
            attribute.HasField("g")
            or attribute.graphs
            or attribute.tensors
            or attribute.HasField("sparse_tensor")
        ):
            raise error(f"nndsl has no form for its `{attribute.name}`")
        if attribute.HasField("t"):
            return self._array(attribute.t)
        value = helper.get_attribute_value(attribute)
        return value.decode() if isinstance(value, bytes) else value

    def _run(self, node: onnx.NodeProto) -> list[Value]:
        op = node.op_type
        known = op in (*OPERATORS, *MOVES_AND_COPIES, *MEASURES, *CONSTANTS)
        if node.domain not in DOMAINS or not known:
            raise error("nndsl has no such operation", hint="it imports fully connected networks")
        options = {attribute.name: self._option(attribute) for attribute in node.attribute}
        args: list[Any] = [self._value(name) if name else None for name in node.input]
        while args and args[-1] is None:
            args.pop()
        varying = [arg for arg in args if isinstance(arg, Tensor)]
        if op == "CastLike" and isinstance(args[1], Tensor) and not self.integers & set(node.input):
            return args[:1]
        if not varying:
            return [*self._reference(node, args)]
        if op in MEASURES:
            return [*self._reference(node, [args[0].at])]
        call = Call(self.tensors, op, args, options, self.opset)
        rounds = options["to"] not in FLOATS if op == "Cast" else bool(self.integers & set(node.input[-2:]))
        if rounds and op in ("Div", "Mean", "ReduceMean", "Pow"):
            raise error("it rounds to whole numbers, which nndsl cannot")
        if rounds or op in ("ArgMax", "ArgMin"):
            self.integers.update(node.output)
        if op == "Gather" and not isinstance(args[0], Tensor):
            return [look_up(call)]
        if op in MOVES_AND_COPIES:
            x = call.tensor()
            rest = [None if arg is None else call.fixed(at) for at, arg in enumerate(args) if at]
            return [x._replace(at=at) for at in self._reference(node, [x.at, *rest])]
        if op not in OPERATORS:
            raise error("nndsl cannot apply it to values that depend on the inputs")
        if op != "Cast" and any(arg.vector.labels for arg in varying):
            raise error("it computes with a class label")
        results = OPERATORS[op](call)
        return results if isinstance(results, list) else [results]

    def _reference(self, node: onnx.NodeProto, args: list[Any]) -> list[Array]:
        from onnx.reference import ReferenceEvaluator

        if node.op_type == "ConstantOfShape":
            count = math.prod(args[0].tolist())
        elif node.op_type == "Expand":
            count = math.prod(np.broadcast_shapes(args[0].shape, tuple(args[1])))
        else:
            count = 0
        limits.check(count, limits.CONNECTIONS, "elements in a tensor")
        alone = onnx.NodeProto()
        alone.CopyFrom(node)
        alone.domain = "" if node.domain == "ai.onnx" else node.domain
        feeds = {name: arg for name, arg in zip(node.input, args) if arg is not None}
        evaluator = ReferenceEvaluator(alone, opsets={"": self.opset, "ai.onnx.ml": ML_OPSET})
        return [np.asarray(result) for result in evaluator.run(None, feeds)]
