"""The operations that keep ties on short decimals, as ONNX operators."""

from __future__ import annotations

from nndsl.emit.onnx_windows import Model

SNAP = "nndsl: the last input, with its rounding undone"
"""Describes the node that ends a `snap`. On paper it changes nothing, so the importer passes over it."""


def _nearest(model: Model, value: str, scale: str) -> str:
    return model.node("Div", model.node("Round", model.node("Mul", value, scale)), scale)


def snap(model: Model, value: str, scale: str) -> str:
    """The nearest multiple of 1 / scale, or the value itself where the scale is 0."""
    known = model.node("Greater", scale, model.floats(0))
    return model.node("Where", known, _nearest(model, value, scale), value, doc_string=SNAP)


def decimal_scale(model: Model, x: str, most: float) -> str:
    """For each row, a power of ten that makes `x` whole numbers within `most`, or 0."""
    node, zero = model.node, model.floats(0)
    powers = model.floats([10**n for n in range(len(str(int(most))))])
    largest = node("ReduceMax", node("Abs", x), axes=[1])
    fits = node("LessOrEqual", node("Mul", largest, powers), model.floats(most))
    scale = node("ReduceMax", node("Where", fits, powers, zero), axes=[1])
    whole = node("Equal", _nearest(model, x, scale), x)
    return node("ReduceMin", node("Where", whole, scale, zero), axes=[1])
