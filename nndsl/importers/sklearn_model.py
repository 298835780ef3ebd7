"""Fitted scikit-learn models, read from their public attributes."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from nndsl.diagnostics import error, listing
from nndsl.emit.nn_spelling import comment
from nndsl.importers.layer_listing import ATOM, COMPARISON, PRODUCT, SUM, Listing, Vector
from nndsl.importers.netlist import listed

MODELS = ("MLPClassifier", "MLPRegressor", "Perceptron", "LogisticRegression", "LogisticRegressionCV")
SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid", "tanh": "tanh", "relu": "relu", "exp": "exp"}


def sklearn_program(model: Any) -> str:
    *scalers, last = steps = list(_steps(model)) or [model]
    for step in steps:
        allowed = MODELS if step is last else SCALERS
        if _kind(step) not in allowed:
            hint = f"it takes {listing(MODELS[:4], last='or')}, alone or after {listing(SCALERS, last='or')}"
            raise error(f"`from_sklearn` cannot import a `{type(step).__name__}`", hint=hint)
        if not hasattr(step, "n_features_in_"):
            raise error(f"this `{_kind(step)}` is not fitted", hint="call `fit` first")
    out = Listing()
    x = _inputs(out, steps[0])
    name = out.names.new("y")
    for scaler in scalers:
        x = _scaled(out, scaler, x)
    if scalers and not x.named:
        out.define(out.names.new("scaled"), x)
    if _kind(last).startswith("MLP"):
        for weights, bias in zip(last.coefs_[:-1], last.intercepts_):
            x = out.activate(f"{ACTIVATIONS[last.activation]}({{0}})", ATOM, out.dense(weights.T, bias, x))
        total = out.dense(last.coefs_[-1].T, last.intercepts_[-1], x)
    else:
        weights = last.coef_.toarray() if hasattr(last.coef_, "toarray") else last.coef_
        total = out.dense(weights, last.intercept_, x)
    out.output(name, *_prediction(out, last, total))
    return out.program()


def _kind(step: Any) -> str:
    """Empty for a class of the user's own, which may predict in any way."""
    return type(step).__name__ if type(step).__module__.startswith("sklearn.") else ""


def _steps(model: Any) -> Iterator[Any]:
    if _kind(model) == "Pipeline":
        for _, step in model.steps:
            yield from _steps(step)
    elif model is not None and not (isinstance(model, str) and model == "passthrough"):
        yield model


def _inputs(out: Listing, first: Any) -> Vector:
    if not hasattr(first, "feature_names_in_"):
        return out.input(out.names.new("x"), int(first.n_features_in_))
    names = [out.names.new(feature) for feature in first.feature_names_in_]
    out.inputs += [comment(f"{new}: {old}") for new, old in zip(names, first.feature_names_in_) if new != old]
    out.inputs += listed("input", names)
    return out.join(Vector(name, 1, named=True) for name in names)


def _scaled(out: Listing, scaler: Any, x: Vector) -> Vector:
    kind = _kind(scaler)
    if kind == "MinMaxScaler":
        scale, shift = out.constant(scaler.scale_, "scale"), out.constant(scaler.min_, "shift")
        x = out.apply("{0:2} * {1:3} + {2:2}", SUM, x, scale, shift)
    else:
        centre = scaler.mean_ if getattr(scaler, "with_mean", False) else getattr(scaler, "center_", None)
        if centre is not None:
            x = out.apply("{0:1} - {1:2}", SUM, x, out.constant(centre, "centre"))
        if scaler.scale_ is not None:
            x = out.apply("{0:2} / {1:3}", PRODUCT, x, out.constant(scaler.scale_, "scale"))
    if getattr(scaler, "clip", False):
        ends = [out.constant(np.asarray(end)) for end in getattr(scaler, "feature_range", (-1, 1))]
        x = out.apply("clip({0}, {1}, {2})", ATOM, x, *ends)
    return x


def _prediction(out: Listing, model: Any, total: Vector) -> tuple[Vector, list[str]]:
    kind = _kind(model)
    if kind == "MLPRegressor":
        plain = model.out_activation_ == "identity"
        return total if plain else out.apply(f"{ACTIVATIONS[model.out_activation_]}({{0}})", ATOM, total), []
    if kind == "MLPClassifier" and model.out_activation_ == "logistic" and total.size > 1:
        # Several labels may hold at once.
        return out.apply("{0} > 0.5", COMPARISON, out.activate("sigmoid({0})", ATOM, total)), []
    labels = [str(value) for value in model.classes_]
    if len(labels) < 2:
        raise error(f"this `{kind}` was fitted to a single class")
    if kind == "Perceptron":
        return total if total.size > 1 else out.apply("{0} > 0", COMPARISON, total), labels
    # Older versions let logistic regression choose between a softmax and one class against the rest.
    scheme = getattr(model, "multi_class", "")
    if total.size == 1:
        # As in `predict`, a tie goes to the first class; a lone sigmoid would give it to the second.
        form = "softmax([-{0:3}, {0}])" if scheme == "multinomial" else "softmax([0, {0}])"
        return out.apply(form, ATOM, total, size=2), labels
    if scheme == "ovr" or getattr(model, "solver", "") == "liblinear":
        return out.apply("softmax(-softplus(-{0:3}))", ATOM, total), labels
    return out.apply("softmax({0})", ATOM, total), labels
