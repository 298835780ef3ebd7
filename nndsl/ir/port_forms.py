"""A network's inputs and outputs, in the forms that every back end takes them."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby

import numpy as np

from nndsl.ir.graph import Graph, Port
from nndsl.ir.numbers import to_float


def chosen_nodes(ports: Sequence[Port]) -> list[int]:
    """The outputs as people read them: for a class, the position of its label."""
    return [node for port in ports for node in (port.nodes if port.choice is None else [port.choice])]


def outputs_and_choices(graph: Graph) -> list[int]:
    """The output columns, and after them the position of each class's label."""
    return [*graph.output_nodes, *(port.choice for port in graph.outputs if port.choice is not None)]


def whole_outputs(graph: Graph, nodes: Sequence[int]) -> bool:
    """Whether all are bits or bipolar values, and so are returned as int8."""
    return all(graph.types[node].logical for node in nodes)


def port_forms(graph: Graph, ports: Sequence[Port]) -> dict[str, tuple[int | tuple[str, ...] | None, bool]]:
    """For each port, its labels or its size (None for a scalar), and whether its values are integers."""

    def whole(port: Port) -> bool:
        return bool(port.labels) or all(
            graph.types[n].whole and graph.types[n].magnitude < 2**53 for n in port.nodes
        )

    return {
        port.name: (port.labels or (len(port.nodes) if port.vector else None), whole(port)) for port in ports
    }


def float_defaults(graph: Graph) -> dict[int, float]:
    """For each column of the inputs that has a default, what replaces a NaN."""
    return {column: to_float(value) for column, value in graph.defaults.items()}


def optional_inputs(ports: Sequence[Port]) -> list[str]:
    return [port.name for port in ports if port.default]


def grid_shape(graph: Graph) -> tuple[int, ...]:
    """The shape of a network's only input, if that has several axes. Rows may then come in that shape."""
    return graph.inputs[0].shape if len(graph.inputs) == 1 and len(graph.inputs[0].shape) > 1 else ()


def input_types(graph: Graph, dtype: str) -> list[tuple[int, int, str, float, float]]:
    """Runs of input columns of one type, with the bounds as the float type sees them."""
    largest, runs = float(np.finfo(dtype).max), []
    for (kind, label), group in groupby(
        graph.inputs, lambda p: (graph.types[p.nodes[0]], p.labels and p.name)
    ):
        nodes = [node for port in group for node in port.nodes]
        low, high = (min(max(to_float(end), -largest), largest) for end in (kind.low, kind.high))
        runs.append((nodes[0], nodes[-1] + 1, "label" if label else str(kind).split()[0], low, high))
    return runs
