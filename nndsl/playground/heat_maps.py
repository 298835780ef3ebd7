"""Each neuron and each labelled output over two inputs, or over the only one."""

from __future__ import annotations

import base64
import math
from statistics import NormalDist
from typing import Any

import numpy as np

from nndsl.diagnostics import Error
from nndsl.draw.shown_values import in_floats, with_real_inputs
from nndsl.ir.builder import NetworkBuilder
from nndsl.ir.graph import Graph, Neuron, Port, work
from nndsl.ir.numbers import Array, floats, to_float
from nndsl.ir.ops import DRAWS
from nndsl.ir.types import REAL
from nndsl.playground.controls import Inputs
from nndsl.playground.samples import Sample, extremes
from nndsl.playground.views import port_of, shown_neurons
from nndsl.runtime.compiled import Compiled

MAP_WORK = 30_000_000
"""The most terms times rows, so that the maps keep up with typing."""
THUMBNAIL, MOST_FINENESS = 48, 5
FEWEST_DRAWS, MOST_DRAWS = 8, 256
MOST_CLASSES, MOST_POINTS = 256, 500
UNDEFINED = "A neuron is undefined on part of the map. Bound the inputs, as in `real in [1, 5]`."


def heat_maps(inputs: Inputs, axes: list[str], chosen: str | None) -> dict[str, Any]:
    """The other inputs are held where they are. Only the chosen map is sent in full."""
    graph, neurons = inputs.graph, shown_neurons(inputs.graph)
    free = {field.name: field for field in inputs.fields if not (field.labels or inputs.in_picture(field))}
    if graph.delays or not free or not neurons:
        return {}
    axes = list(dict.fromkeys([*(name for name in axes if name in free), *free]))[:2]
    plane = _Plane(inputs, [free[name] for name in axes])
    classes = [port for port in graph.outputs if port.choice is not None and len(port.labels) <= MOST_CLASSES]
    try:
        out = plane.values([*(neuron.node for neuron in neurons), *(port.choice or 0 for port in classes)])
    except Error:
        return {"note": UNDEFINED}
    names = [*(port_of(graph, neuron).name for neuron in neurons), *(port.name for port in classes)]
    large = names.index(chosen) if chosen in names else len(names) - 1
    maps = [plane.of_neuron(neuron, values) for neuron, values in zip(neurons, out)]
    maps += [plane.of_class(port, values) for port, values in zip(classes, out[len(neurons) :])]
    points = [entry.pop("points") for entry in maps][large]
    for at, (entry, name) in enumerate(zip(maps, names)):
        entry |= {"name": name, "large": entry.get("large", "") if at == large else ""}
    return {
        "axes": axes,
        "choices": list(free)[:1000],
        "ranges": plane.ranges,
        "maps": maps,
        "chosen": large,
        "points": points,
    }


class _Plane:
    def __init__(self, inputs: Inputs, axes: list[Port]) -> None:
        self.inputs, self.graph, self.axes = inputs, inputs.graph, axes
        self.ranges = [self._padded(field) for field in axes]
        rows = MAP_WORK // (work(self.graph.nodes) + 100)
        self.fineness, self.draws = min(max(math.isqrt(rows) // THUMBNAIL, 1), MOST_FINENESS), 1
        if self.graph.random:
            self.fineness = 1 if len(axes) == 2 else self.fineness
            self.draws = min(max(rows // self.side ** len(axes), FEWEST_DRAWS), MOST_DRAWS)
        self.others = [field for field in inputs.fields if field not in axes]
        matching = [field.name for field in self.others if inputs.is_discrete(field)]
        self.samples = [
            sample
            for sample in inputs.samples
            if all(sample.inputs[name] == inputs.now[name] for name in matching)
        ][:MOST_POINTS]

    @property
    def side(self) -> int:
        return THUMBNAIL * self.fineness

    def _padded(self, field: Port) -> tuple[float, float]:
        low, high = self.inputs.ranges[field.name]
        margin = 1.0 if low == high else 0.0
        if self.inputs.is_discrete(field):
            margin = (high - low) / 2
        return low - margin, high + margin

    def values(self, roots: list[int]) -> Array:
        """(roots, draws, points)."""
        held = floats(self.inputs.matrix(self.inputs.ticks)[-1].tolist())
        x = np.tile(held, (self.side ** len(self.axes), 1))
        grids = np.meshgrid(*(np.linspace(*ends, self.side) for ends in self.ranges))
        for field, grid in zip(self.axes, grids):
            x[:, field.nodes[0]] = grid.ravel()
        graph = with_real_inputs(self.graph)
        if self.draws > 1:
            graph, roots, drawn = _with_draws_as_inputs(graph, roots, self.draws)
            x = np.hstack([np.tile(x, (self.draws, 1)), np.repeat(drawn, len(x), axis=0)])
        out = in_floats(Compiled(graph, "numpy", threads=1), x, roots, 0)
        return np.nan_to_num(out.T, posinf=1e100, neginf=-1e100).reshape(len(roots), self.draws, -1)

    def _point(self, sample: Sample, value: float) -> dict[str, Any]:
        """A point is `beside` the map if one of its other measurements differs from the present one."""
        own, now = sample.inputs, self.inputs.now
        beside = any(to_float(own[field.name]) != to_float(now[field.name]) for field in self.others)
        return {"at": [to_float(own[field.name]) for field in self.axes], "value": value, "beside": beside}

    def of_neuron(self, neuron: Neuron, drawn: Array) -> dict[str, Any]:
        values, averaged = drawn.mean(axis=0), _varies(drawn)
        points = [
            self._point(sample, to_float(sample.wanted[neuron.name]))
            for sample in self.samples
            if neuron.name in sample.wanted
        ]
        ends = [float(values.min()), float(values.max()), *extremes(point["value"] for point in points)]
        low, high = self._scale(neuron, min(ends), max(ends), averaged)
        shades = np.clip((values - low) * (255 / (high - low)), 0, 255)
        entry = {"scale": (low, high), "points": points, "averaged": averaged}
        if len(self.axes) == 1:
            return entry | {"curve": np.round(shades / 255, 4).tolist()}
        small = shades.reshape(THUMBNAIL, self.fineness, THUMBNAIL, self.fineness).mean(axis=(1, 3))
        return entry | {"small": _packed(small), "large": _packed(shades)}

    def _scale(self, neuron: Neuron, low: float, high: float, averaged: bool) -> tuple[float, float]:
        """A map's middle colour is the boundary, if there is one: a half for a share, or else 0."""
        kind, curve = self.graph.types[neuron.node], len(self.axes) == 1
        within = kind.low >= -0.001 and kind.high <= 1.001 and (neuron.activation or kind.grid)
        share = neuron.activation == "softmax" or within
        if share and (not curve or low == high or averaged):
            return 0, 1
        if low < high and (curve or not low <= 0 <= high):
            return low, high
        reach = max(-low, high) or 1
        return -reach, reach

    def of_class(self, port: Port, drawn: Array) -> dict[str, Any]:
        """The position of the label that wins most often."""
        winners = np.argmax([(drawn == at).sum(axis=0) for at in range(len(port.labels))], axis=0)
        square = np.broadcast_to(winners.reshape(-1, self.side), (self.side, self.side))
        return {
            "labels": port.labels,
            "averaged": _varies(drawn),
            "small": _packed(square[:: self.fineness, :: self.fineness]),
            "large": _packed(square),
            "points": [self._point(s, s.classes[port.name]) for s in self.samples if port.name in s.classes],
        }


def _with_draws_as_inputs(graph: Graph, roots: list[int], count: int) -> tuple[Graph, list[int], Array]:
    """Also gives the new roots, and a Latin hypercube of draws.

    Evenly spread draws, the same at every point, give a smooth mean where random ones would need thousands.
    """
    draws = [index for index, node in enumerate(graph.nodes) if node.op in DRAWS]
    builder = NetworkBuilder()
    new = {node: builder.input(f"x{node}", graph.types[node]).nodes[0] for node in graph.input_nodes}
    new |= {node: builder.input(f"x{node}", REAL).nodes[0] for node in draws}
    for index in graph.cone(roots):
        if index not in new:
            new[index] = builder.copy(graph.nodes[index], new)
    shares, random = (np.arange(count) + 0.5) / count, np.random.default_rng(0)
    quantiles = {
        "logistic": np.log(shares / (1 - shares)),
        "normal": np.array([NormalDist().inv_cdf(share) for share in shares]),
    }
    drawn = np.column_stack([random.permutation(quantiles[graph.nodes[node].op]) for node in draws])
    moved = [new[root] for root in roots]
    builder.outputs.append(Port("shown", tuple(moved), (len(moved),)))
    return builder.graph(graph.source), moved, drawn


def _varies(drawn: Array) -> bool:
    return bool((drawn != drawn[0]).any())


def _packed(shades: Array) -> str:
    return base64.b64encode(np.round(shades).astype(np.uint8).tobytes()).decode()
