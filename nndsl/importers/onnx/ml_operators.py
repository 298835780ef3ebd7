"""The operators of `ai.onnx.ml`, which scikit-learn's models export to, and the labels of classes."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nndsl.diagnostics import error
from nndsl.emit.formulas import infix
from nndsl.importers.layer_builder import Vector
from nndsl.importers.onnx.onnx_operators import (
    REDUCTIONS,
    OperatorCall,
    comparison_level,
    greatest,
    probabilities,
    sigmoid,
    winner,
)
from nndsl.importers.onnx.tensors import Tensor, Value

NORMS = {"MAX": greatest, "L1": REDUCTIONS["ReduceL1"], "L2": REDUCTIONS["ReduceL2"]}


def labelled(position: Vector, labels: tuple[str, ...]) -> Vector:
    """The position of a winner, as the label of its class."""
    result = copy.copy(position)
    result.labels = labels
    return result


def labels_of(values: Any) -> tuple[str, ...]:
    return tuple(v.decode() if isinstance(v, bytes) else str(v) for v in np.ravel(values).tolist())


def look_up(call: OperatorCall) -> Value:
    """A constant list indexed by the position of a winner is a list of classes."""
    classes, position = call.fixed(0), call.tensor(1)
    scores = position.vector.scores
    if scores is None or position.vector.labels or classes.shape != (scores.size,):
        raise error("its index depends on the inputs, and is not the `ArgMax` over a list of classes")
    return position._replace(vector=labelled(position.vector, labels_of(classes)))


def _features(call: OperatorCall) -> Value:
    if not isinstance(call.args[0], Tensor):
        return look_up(call)
    return call.tensor()._replace(at=np.atleast_2d(call.tensor().at)[..., call.fixed(1).ravel()])


def _scaler(call: OperatorCall) -> Value:
    moved = call.arithmetic("Sub", call.tensor(), np.asarray(call.options.get("offset", 0)))
    return call.arithmetic("Mul", moved, np.asarray(call.options.get("scale", 1)))


def _normalizer(call: OperatorCall) -> Value:
    layers = call.tensors.layers

    def make(line: Vector) -> Vector:
        if line.logits and call.options.get("norm") == "L1":
            return line
        layers.name(line)
        size = layers.apply(NORMS[call.options.get("norm", "MAX")](line), size=1)
        return layers.activate(line / (size + infix(size, "==", 0)))

    return call.tensors.along(make, call.tensor())


def _linear(call: OperatorCall) -> Value | list[Value]:
    x, options, layers = call.tensor(), call.options, call.tensors.layers
    x = x._replace(at=np.atleast_2d(x.at))
    matrix = np.reshape(options["coefficients"], (-1, x.shape[-1]))
    scores = call.tensors.along(partial(layers.dense, matrix, np.asarray(options.get("intercepts", 0))), x)
    if call.op == "LinearRegressor":
        call.expect(post_transform="NONE")
        return scores
    labels = labels_of(options.get("classlabels_strings") or options["classlabels_ints"])
    if len(labels) != len(matrix):
        raise error("it does not have one row of weights for each class")
    label = call.tensors.along(lambda line: labelled(winner(call, line), labels), scores)
    after = options.get("post_transform")
    rows = np.column_stack([matrix, np.broadcast_to(options.get("intercepts", 0), len(matrix))])
    if after == "SOFTMAX":
        scores = call.tensors.along(partial(probabilities, call, "softmax"), scores)
    elif after == "LOGISTIC" and len(rows) == 2 and np.array_equal(rows[0], -rows[1]):
        scores = call.tensors.along(partial(probabilities, call, "sigmoid"), scores)
    elif after == "LOGISTIC":
        # Several of these may round to 1 at once, so they cannot stand in for the label's scores.
        scores = call.tensors.along(lambda line: layers.activate(sigmoid(line)), scores)
    else:
        call.expect(post_transform="NONE")
    return [label._replace(at=label.at[..., 0]), scores]


ML_OPERATORS: dict[str, Callable[[OperatorCall], Value | list[Value]]] = {
    "ArrayFeatureExtractor": _features,
    "Scaler": _scaler,
    "Normalizer": _normalizer,
    "Binarizer": lambda call: call.arithmetic(
        "Greater",
        call.tensor(),
        comparison_level(np.asarray(call.options.get("threshold", 0), np.float32), np.maximum),
    ),
    "LinearClassifier": _linear,
    "LinearRegressor": _linear,
    "ZipMap": OperatorCall.tensor,
}
