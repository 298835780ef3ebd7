"""What each ONNX operator means for tensors that depend on the inputs."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from nndsl.diagnostics import error
from nndsl.importers.layer_listing import ATOM, COMPARISON, PRODUCT, SUM, Vector
from nndsl.importers.onnx.tensors import Tensor, Tensors, Value
from nndsl.ir.numbers import Array

# The form, how it binds, and the attributes that follow the inputs, with their defaults.
ACTIVATIONS: dict[str, tuple[str, int, dict[str, float]]] = {
    **{
        name: (f"{name.lower()}({{0}})", ATOM, {})
        for name in ("Relu", "Sigmoid", "Tanh", "Softplus", "Abs", "Exp", "Log", "Sqrt", "Sin", "Cos", "Sign")
    },
    "Erf": ("erf({0})", ATOM, {}),
    "LeakyRelu": ("leaky_relu({0}, slope={1})", ATOM, {"alpha": 0.01}),
    "PRelu": ("relu({0}) + {1:2} * min({0}, 0)", SUM, {}),
    "Elu": ("relu({0}) + {1:2} * elu(min({0}, 0))", SUM, {"alpha": 1}),
    "Celu": ("relu({0}) + {1:2} * elu(min({0}, 0) / {1:3})", SUM, {"alpha": 1}),
    "Selu": (
        "{2:2} * (relu({0}) + {1:2} * elu(min({0}, 0)))",
        PRODUCT,
        {"alpha": 1.6732632, "gamma": 1.050701},
    ),
    "ThresholdedRelu": ("({0:1} > {1}) * {0:3}", PRODUCT, {"alpha": 1}),
    "HardSigmoid": ("satlin({1:2} * {0:3} + {2:2})", ATOM, {"alpha": 0.2, "beta": 0.5}),
    "HardSwish": ("{0:2} * satlin({0:2} / 6 + 0.5)", PRODUCT, {}),
    "Softsign": ("{0:2} / (1 + abs({0}))", PRODUCT, {}),
    "Swish": ("{0:2} * sigmoid({0}, slope={1})", PRODUCT, {"alpha": 1}),
    "Mish": ("{0:2} * tanh(softplus({0}))", PRODUCT, {}),
    "Gelu": (
        f"{{0:2}} * sigmoid({2 * math.sqrt(2 / math.pi)} * ({{0}} + 0.044715 * {{0:3}}**3))",
        PRODUCT,
        {},
    ),
}
# The form, how it binds, and what a constant in it is called.
ARITHMETIC = {
    "Add": ("{0:1} + {1:2}", SUM, "b"),
    "Sub": ("{0:1} - {1:2}", SUM, "offset"),
    "Mul": ("{0:2} * {1:3}", PRODUCT, "scale"),
    "Div": ("{0:2} / {1:3}", PRODUCT, "scale"),
    "Neg": ("-{0:3}", SUM, ""),
    "Reciprocal": ("1 / {0:3}", PRODUCT, ""),
    "Pow": ("{0:3}**{1:3}", PRODUCT, "power"),
    "Where": ("{0:2} * {1:3} + (1 - {0:2}) * {2:3}", SUM, "c"),
    "Greater": ("{0:1} > {1:1}", COMPARISON, "level"),
    "GreaterOrEqual": ("{0:1} >= {1:1}", COMPARISON, "level"),
    "Less": ("{0:1} < {1:1}", COMPARISON, "level"),
    "LessOrEqual": ("{0:1} <= {1:1}", COMPARISON, "level"),
    "Equal": ("{0:1} == {1:1}", COMPARISON, "level"),
    "And": ("{0:3} & {1:3}", COMPARISON, "c"),
    "Or": ("{0:3} | {1:3}", COMPARISON, "c"),
    "Xor": ("{0:3} ^ {1:3}", COMPARISON, "c"),
    "Not": ("~{0:3}", COMPARISON, ""),
}
COMPARISONS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal")
SEVERAL = {"Sum": "sum", "Mean": "mean", "Max": "max", "Min": "min"}
REDUCTIONS = {f"Reduce{name}": f"{name.lower()}({{0}})" for name in ("Sum", "Mean", "Max", "Min", "Prod")}
REDUCTIONS |= {"ReduceL1": "sum(abs({0}))", "ReduceL2": "sqrt(sum(square({0})))"}
REDUCTIONS |= {"ReduceSumSquare": "sum(square({0}))", "ArgMax": "argmax({0})", "ArgMin": "argmax(-{0:3})"}
SHARES = {
    "LogSoftmax": "{0} - max({0}) - log(sum(exp({0} - max({0}))))",
    "LayerNormalization": "({0} - mean({0})) / sqrt(mean(square({0} - mean({0}))) + {1})",
}
NORMS = {"MAX": "max({0})", "L1": REDUCTIONS["ReduceL1"], "L2": REDUCTIONS["ReduceL2"]}


@dataclass
class Call:
    """One node, with the value of each input."""

    tensors: Tensors
    op: str
    args: list[Any]
    options: dict[str, Any]
    opset: int

    def tensor(self, at: int = 0) -> Tensor:
        if not isinstance(found := self.args[at], Tensor):
            raise error("its weights depend on the network's inputs")
        return found

    def fixed(self, at: int, default: Any = None) -> Array:
        found = self.args[at] if at < len(self.args) else None
        if isinstance(found, Tensor):
            raise error("its weights depend on the network's inputs")
        if found is None and default is None:
            raise error(f"its input {at + 1} is missing")
        return np.asarray(default if found is None else found)

    def expect(self, **allowed: Any) -> None:
        for name, value in allowed.items():
            if self.options.get(name, value) != value:
                raise error(f"nndsl has no form for `{name}={self.options[name]}`")

    def each(self, form: str, binding: int, *args: Value, stems: tuple[str, ...] = ()) -> Tensor:
        return self.tensors.each(partial(self.tensors.listing.apply, form, binding), *args, stems=stems)

    def arithmetic(self, op: str, *args: Value) -> Tensor:
        first, last = args[0], args[-1]
        idle = not isinstance(last, Tensor) and np.all(last == {"Sub": 0, "Mul": 1, "Div": 1}.get(op, np.nan))
        if idle and isinstance(first, Tensor) and np.broadcast_shapes(first.shape, last.shape) == first.shape:
            return first
        form, binding, stem = ARITHMETIC[op]
        return self.each(form, binding, *args, stems=(stem,))


def align_old_broadcast(call: Call) -> None:
    """Before opset 7 a second operand could be lined up with any axis of the first, not only the last."""
    if call.opset >= 7 or len(call.args) != 2 or call.op not in (*ARITHMETIC, "PRelu"):
        return
    first, second = call.args
    axis = call.options.pop("axis", None)
    if call.op == "PRelu":
        axis = 1 if len(second.shape) == 1 and len(first.shape) > 1 else None
    if (call.options.pop("broadcast", 0) or call.op == "PRelu") and axis is not None:
        shape = second.shape + (1,) * (len(first.shape[axis:]) - len(second.shape))
        varies = isinstance(second, Tensor)
        call.args[1] = second._replace(at=second.at.reshape(shape)) if varies else second.reshape(shape)


def refuse_training(call: Call, outputs: int) -> None:
    """In training, `Dropout` is random and `BatchNormalization` takes its statistics from the batch."""
    training = False
    if call.op == "Dropout":
        training = bool(call.fixed(2, False))
    if call.op == "BatchNormalization":
        call.expect(spatial=1)
        training = outputs > 1 or call.options.get("training_mode", 0)
    if training:
        raise error("it is in training mode", hint="export the model for inference, after `model.eval()`")


def _level(level: Any, choose: np.ufunc) -> Any:
    """A float32 such as 0.7 is typed as 0.7 but held as 0.699999988. Either one must count as a tie."""
    if isinstance(level, Tensor) or level.dtype not in (np.float32, np.float16):
        return level
    return np.asarray(choose(level.astype(np.float64), level.astype(str).astype(np.float64)))


def _comparison(call: Call) -> Value:
    def compared(op: str) -> Tensor:
        ties_go_below = op in ("Greater", "LessOrEqual")
        left, right = (np.minimum, np.maximum) if ties_go_below else (np.maximum, np.minimum)
        return call.arithmetic(op, _level(call.args[0], left), _level(call.args[1], right))

    if call.op != "Equal":
        return compared(call.op)
    levels = [arg for arg in call.args if not isinstance(arg, Tensor)]
    if all(np.array_equal(_level(level, np.minimum), _level(level, np.maximum)) for level in levels):
        return call.arithmetic("Equal", *call.args)
    return call.arithmetic("And", compared("GreaterOrEqual"), compared("LessOrEqual"))


def _activation(call: Call) -> Value:
    form, binding, defaults = ACTIVATIONS[call.op]
    if call.op == "Gelu" and call.options.get("approximate") != "tanh":
        form, binding = "gelu({0})", ATOM
    options = [np.asarray(call.options.get(*default), np.float32) for default in defaults.items()]
    if call.op == "ThresholdedRelu":
        options = [_level(options[0], np.maximum)]
    if call.op == "Celu" and options[0] < 0:
        form = "relu({0}) + {1:2} * (exp(min({0}, 0) / {1:3}) - 1)"
    if call.op == "Elu" and options[0] == 1:
        form, binding = "elu({0})", ATOM
    result = call.each(form, binding, *call.args, *options, stems=("slope",))
    result.vector.own_line = True
    return result


def _arithmetic(call: Call) -> Value:
    args = call.args
    if call.op == "Where" and not isinstance(args[0], Tensor) and np.ptp(args[0].astype(int)) == 0:
        kept = args[1 if args[0].all() else 2]
        if kept.shape == np.broadcast_shapes(*(arg.shape for arg in args)):
            return kept  # type: ignore[no-any-return]
    if call.op == "Pow" and isinstance(args[1], Tensor) and not np.all(call.fixed(0) > 0):
        raise error("a power needs a constant exponent or a positive constant base")
    return call.arithmetic(call.op, *args)


def _several(call: Call) -> Value:
    if len(call.args) == 1:
        return call.tensor()
    places = ", ".join(f"{{{at}}}" for at in range(len(call.args)))
    return call.each(f"{SEVERAL[call.op]}({places})", ATOM, *call.args)


def _clip(call: Call) -> Value:
    low = call.fixed(1, call.options.get("min", -np.inf))
    high = call.fixed(2, call.options.get("max", np.inf))
    if low == -np.inf and high == np.inf:
        return call.tensor()
    form = "min({0}, {1})" if low == -np.inf else "max({0}, {1})" if high == np.inf else "clip({0}, {1}, {2})"
    result = call.each(form, ATOM, call.tensor(), *(end for end in (low, high) if np.isfinite(end)))
    result.vector.own_line = True
    return result


def _transposed(x: Value) -> Value:
    if len(x.shape) < 2:
        return x
    return x._replace(at=x.at.swapaxes(-1, -2)) if isinstance(x, Tensor) else x.swapaxes(-1, -2)


def _matmul(call: Call) -> Value:
    if isinstance(call.args[0], Tensor):
        return call.tensors.times(call.tensor(), call.fixed(1))
    right = call.tensor(1)
    columns = right._replace(at=right.at.swapaxes(-1, -2)) if len(right.shape) > 1 else right
    product = call.tensors.times(columns, call.fixed(0).T)
    return _transposed(product) if call.fixed(0).ndim == 2 else product


def _gemm(call: Call) -> Value:
    a, b, c = *call.args[:2], call.args[2] if call.args[2:] else None
    if isinstance(a, Tensor) and len(a.shape) > 2:
        # MATLAB passes images to Gemm, and means them to be flattened.
        a = a._replace(at=a.at.reshape(len(a.at), -1))
    pair = [_transposed(x) if call.options.get(key) else x for x, key in ((a, "transA"), (b, "transB"))]
    if not any(isinstance(x, Tensor) for x in pair):
        raise error("only its bias depends on the network's inputs")
    total = call.arithmetic(
        "Mul", _matmul(replace(call, args=pair)), np.asarray(call.options.get("alpha", 1))
    )
    if c is None:
        return total
    beta = np.asarray(call.options.get("beta", 1), np.float64)
    return call.arithmetic(
        "Add", total, call.arithmetic("Mul", c, beta) if isinstance(c, Tensor) else c * beta
    )


def _conv(call: Call) -> Value:
    x, kernel, options = call.tensor(), call.fixed(1), call.options
    padded = any(options.get("pads", ())) or options.get("auto_pad", "NOTSET").startswith("SAME")
    spread = any(step > 1 and size > 1 for step, size in zip(options.get("dilations", ()), kernel.shape[2:]))
    if (
        kernel.shape[1:] != x.shape[1:]
        or spread
        or (padded and any(options.get("pads") or np.array(x.shape[2:]) - 1))
    ):
        raise error(
            "it is a true convolution", hint="only a kernel that covers its whole input is a dense layer"
        )
    total = call.tensors.times(x._replace(at=x.at.reshape(len(x.at), -1)), kernel.reshape(len(kernel), -1).T)
    if len(call.args) > 2:
        total = call.arithmetic("Add", total, call.fixed(2))
    return total._replace(at=total.at.reshape(total.shape + (1,) * (kernel.ndim - 2)))


def _batch_normalization(call: Call) -> Value:
    x = call.tensor()
    columns = [call.fixed(at).reshape(-1, *(1,) * (len(x.shape) - 2)) for at in (3, 4, 1, 2)]
    epsilon = np.asarray(call.options.get("epsilon", 1e-5), np.float32)
    form = "({0:1} - {1:2}) / sqrt({2} + {5:2}) * {3:3} + {4:2}"
    return call.each(form, SUM, x, *columns, epsilon, stems=("mean", "variance", "gain", "shift"))


def _over(call: Call, axes: list[int], make: Callable[[Vector], Vector], *, reduces: bool) -> Tensor:
    x, ends = call.tensor(), range(-len(axes), 0)
    moved = np.moveaxis(x.at, axes, ends)
    outer = moved.shape[: moved.ndim - len(axes)]
    result = call.tensors.along(make, x._replace(at=moved.reshape(*outer, -1)))
    shape = outer + (1,) * len(axes) if reduces else moved.shape
    return result._replace(at=np.moveaxis(result.at.reshape(shape), ends, axes))


def softmax_axes(call: Call) -> list[int]:
    """Before opset 13 a softmax ran over every axis from its own on, as `LayerNormalization` does."""
    axes = list(range(len(call.args[0].shape)))
    if call.op == "LayerNormalization":
        return axes[axes[call.options.get("axis", -1)] :]
    if call.opset < 13:
        return axes[axes[call.options.get("axis", min(1, axes[-1]))] :]
    return [axes[call.options.get("axis", -1)]]


def _probabilities(call: Call, function: str, scores: Vector) -> Vector:
    return replace(call.tensors.listing.activate(f"{function}({{0}})", ATOM, scores), logits=scores)


def _shares(call: Call) -> Value:
    listing = call.tensors.listing
    epsilon = listing.constant(np.asarray(call.options.get("epsilon", 1e-5), np.float32))

    def make(line: Vector) -> Vector:
        if call.op == "Softmax":
            return _probabilities(call, "softmax", line)
        return listing.activate(SHARES[call.op], SUM, line, epsilon)

    result = _over(call, softmax_axes(call), make, reduces=False)
    for op, arg in zip(("Mul", "Add"), call.args[1:]):
        result = call.arithmetic(op, result, arg)
    return result


def _reduction(call: Call) -> Value:
    call.expect(select_last_index=0)
    chooses = call.op.startswith("Arg")
    axes = call.fixed(1, [call.options.get("axis", 0)] if chooses else call.options.get("axes", [])).tolist()
    if not axes:
        call.expect(noop_with_empty_axes=0)
        axes = list(range(len(call.tensor().shape)))

    def make(line: Vector) -> Vector:
        if call.op == "ArgMax":
            return winner(call, line)
        return call.tensors.listing.apply(REDUCTIONS[call.op], ATOM, line, size=1)

    result = _over(call, sorted(axes), make, reduces=True)
    return result if call.options.get("keepdims", 1) else result._replace(at=result.at.squeeze(tuple(axes)))


def winner(call: Call, scores: Vector) -> Vector:
    return Vector(f"argmax({call.tensors.listing.name(scores)})", 1, scores=scores)


def labels_of(values: Any) -> tuple[str, ...]:
    return tuple(v.decode() if isinstance(v, bytes) else str(v) for v in np.ravel(values).tolist())


def look_up(call: Call) -> Value:
    """A constant list indexed by the position of a winner is a list of classes."""
    classes, position = call.fixed(0), call.tensor(1)
    scores = position.vector.scores
    if scores is None or position.vector.labels or classes.shape != (scores.size,):
        raise error("its index depends on the inputs, and is not the `ArgMax` over a list of classes")
    return position._replace(vector=replace(position.vector, labels=labels_of(classes)))


def _features(call: Call) -> Value:
    if not isinstance(call.args[0], Tensor):
        return look_up(call)
    return call.tensor()._replace(at=np.atleast_2d(call.tensor().at)[..., call.fixed(1).ravel()])


def _scaler(call: Call) -> Value:
    moved = call.arithmetic("Sub", call.tensor(), np.asarray(call.options.get("offset", 0)))
    return call.arithmetic("Mul", moved, np.asarray(call.options.get("scale", 1)))


def _normalizer(call: Call) -> Value:
    listing = call.tensors.listing

    def make(line: Vector) -> Vector:
        if line.logits and call.options.get("norm") == "L1":
            return line
        listing.name(line)
        size = listing.apply(NORMS[call.options.get("norm", "MAX")], ATOM, line, size=1)
        return listing.activate("{0} / ({1} + ({1} == 0))", PRODUCT, line, size)

    return call.tensors.along(make, call.tensor())


def _linear(call: Call) -> Value | list[Value]:
    x, options, listing = call.tensor(), call.options, call.tensors.listing
    x = x._replace(at=np.atleast_2d(x.at))
    matrix = np.reshape(options["coefficients"], (-1, x.shape[-1]))
    scores = call.tensors.along(partial(listing.dense, matrix, np.asarray(options.get("intercepts", 0))), x)
    if call.op == "LinearRegressor":
        call.expect(post_transform="NONE")
        return scores
    labels = labels_of(options.get("classlabels_strings") or options["classlabels_ints"])
    if len(labels) != len(matrix):
        raise error("it does not have one row of weights for each class")
    label = call.tensors.along(lambda line: replace(winner(call, line), labels=labels), scores)
    after = options.get("post_transform")
    rows = np.column_stack([matrix, np.broadcast_to(options.get("intercepts", 0), len(matrix))])
    if after == "SOFTMAX":
        scores = call.tensors.along(partial(_probabilities, call, "softmax"), scores)
    elif after == "LOGISTIC" and len(rows) == 2 and np.array_equal(rows[0], -rows[1]):
        scores = call.tensors.along(partial(_probabilities, call, "sigmoid"), scores)
    elif after == "LOGISTIC":
        # Several of these may round to 1 at once, so they cannot stand in for the label's scores.
        scores = call.tensors.along(partial(listing.activate, "sigmoid({0})", ATOM), scores)
    else:
        call.expect(post_transform="NONE")
    return [label._replace(at=label.at[..., 0]), scores]


OPERATORS: dict[str, Callable[[Call], Value | list[Value]]] = {
    **dict.fromkeys(ACTIVATIONS, _activation),
    **dict.fromkeys(ARITHMETIC, _arithmetic),
    **dict.fromkeys(COMPARISONS, _comparison),
    **dict.fromkeys(SEVERAL, _several),
    **dict.fromkeys(REDUCTIONS, _reduction),
    **dict.fromkeys(("Softmax", *SHARES), _shares),
    "Clip": _clip,
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Conv": _conv,
    "BatchNormalization": _batch_normalization,
    "Dropout": Call.tensor,
    "Concat": lambda call: call.tensors.concatenate(call.args, call.options.get("axis", 1)),
    # In nndsl a NaN is an error, so none gets this far.
    "IsNaN": lambda call: np.zeros(call.tensor().shape, bool),
    "ArrayFeatureExtractor": _features,
    "Scaler": _scaler,
    "Normalizer": _normalizer,
    "Binarizer": lambda call: call.arithmetic(
        "Greater", call.tensor(), _level(np.asarray(call.options.get("threshold", 0), np.float32), np.maximum)
    ),
    "LinearClassifier": _linear,
    "LinearRegressor": _linear,
    "ZipMap": Call.tensor,
}
