"""Fitted scikit-learn models, read from their public attributes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from nndsl.diagnostics import error, listing
from nndsl.emit.formulas import Formula, call, infix
from nndsl.emit.nn_source import Annotations
from nndsl.importers.layer_builder import LayerBuilder, Vector
from nndsl.ir.graph import Graph

MODELS = ("MLPClassifier", "MLPRegressor", "Perceptron", "LogisticRegression", "LogisticRegressionCV")
SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu", "exp": "exp"}


def sklearn_graph(model: Any) -> Graph:
    *scalers, last = steps = list(_steps(model)) or [model]
    for step in steps:
        allowed = MODELS if step is last else SCALERS
        if _kind(step) not in allowed:
            hint = f"it takes {listing(MODELS[:4], last='or')}, alone or after {listing(SCALERS, last='or')}"
            raise error(f"`from_sklearn` cannot import a `{type(step).__name__}`", hint=hint)
        if not hasattr(step, "n_features_in_"):
            raise error(f"this `{_kind(step)}` is not fitted", hint="call `fit` first")
    out, annotations = LayerBuilder(), Annotations(["Imported from scikit-learn."])
    x = _inputs(out, steps[0], annotations)
    name = out.names.new("y")
    for scaler in scalers:
        x = _scaled(out, scaler, x)
    if scalers and not x.name:
        out.name(x, out.names.new("scaled"))
    if _kind(last).startswith("MLP"):
        for weights, bias in zip(last.coefs_[:-1], last.intercepts_):
            x = out.activate(call(ACTIVATIONS[last.activation], out.dense(weights.T, bias, x)))
        total = out.dense(last.coefs_[-1].T, last.intercepts_[-1], x)
    else:
        weights = last.coef_.toarray() if hasattr(last.coef_, "toarray") else last.coef_
        total = out.dense(weights, last.intercept_, x)
    out.output(name, *_prediction(out, last, total))
    return out.graph("<scikit-learn>", annotations)


def _kind(step: Any) -> str:
    """Empty for a class of the user's own, which may predict in any way."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def _steps(model: Any) -> Iterator[Any]:
    if _kind(model) == "Pipeline":
        for _, step in model.steps:
            yield from _steps(step)
    elif model is not None and not (isinstance(model, str) and model == "passthrough"):
        yield model


def _inputs(out: LayerBuilder, first: Any, annotations: Annotations) -> Vector:
    if not hasattr(first, "feature_names_in_"):
        return out.input(out.names.new("x"), int(first.n_features_in_))
    names = [out.names.new(feature) for feature in first.feature_names_in_]
    renamed = zip(names, first.feature_names_in_)
    annotations.above_inputs = [f"{new}: {old}" for new, old in renamed if new != old]
    return out.join(out.input(name, 1) for name in names)


def _scaled(out: LayerBuilder, scaler: Any, x: Vector) -> Vector:
    kind = _kind(scaler)
    if kind == "MinMaxScaler":
        scale, shift = out.constant(scaler.scale_, "scale"), out.constant(scaler.min_, "shift")
        x = out.apply(x * scale + shift)
    else:
        centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
        if centre is not None:
            x = out.apply(x - out.constant(centre, "centre"))
        if scaler.scale_ is not None:
            x = out.apply(x / out.constant(scaler.scale_, "scale"))
    if getattr(scaler, "clip", False):
        ends = [out.constant(np.asarray(end)) for end in getattr(scaler, "feature_range", (-1, 1))]
        x = out.apply(call("clip", x, *ends))
    return x


def _prediction(out: LayerBuilder, model: Any, total: Vector) -> tuple[Vector, list[str]]:
    kind = _kind(model)
    if kind == "MLPRegressor":
        plain = model.out_activation_ == "identity"
        return total if plain else out.apply(call(ACTIVATIONS[model.out_activation_], total)), []
    if kind == "MLPClassifier" and model.out_activation_ == "logistic" and total.size > 1:
        # Several labels may hold at once.
        return out.apply(infix(out.activate(call("sigmoid", total)), ">", 0.5)), []
    labels = [str(value) for value in model.classes_]
    if len(labels) < 2:
        raise error(f"this `{kind}` was fitted to a single class")
    if kind == "Perceptron":
        return total if total.size > 1 else out.apply(infix(total, ">", 0)), labels
    # Older versions let logistic regression choose between a softmax and one class against the rest.
    scheme = getattr(model, "multi_class", "")
    if total.size == 1:
        # As in `predict`, a tie goes to the first class; a lone sigmoid would give it to the second.
        scores = Formula("list", (-total if scheme == "multinomial" else 0, total))
        return out.apply(call("softmax", scores), size=2), labels
    if scheme == "ovr" or getattr(model, "solver", "") == "liblinear":
        return out.apply(call("softmax", -call("softplus", -total))), labels
    return out.apply(call("softmax", total)), labels
