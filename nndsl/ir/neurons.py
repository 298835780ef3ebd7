"""The network neuron by neuron: what feeds each one, and with what weight."""

from __future__ import annotations

from typing import NamedTuple

import networkx as nx

from nndsl.ir.graph import Graph, Neuron
from nndsl.ir.numbers import Number, to_float
from nndsl.ir.sums import open_sums


class Link(NamedTuple):
    source: int
    weight: Number | None
    """None where the source is not simply a term of the neuron's sum."""
    delay: int = 0


def links(graph: Graph, neuron: Neuron) -> tuple[list[Link], Number]:
    """The inputs and neurons that feed a neuron, and its bias."""
    names = graph.names
    found: list[Link] = []
    seen = {(neuron.sum, 0)}
    bias: Number = 0
    waiting: list[tuple[int, Number | None, int]] = [
        (neuron.node if neuron.sum is None else neuron.sum, 1, 0)
    ]
    if neuron.sum not in (None, neuron.node):
        # The activation may have arguments of its own, as in `clip(s, low, high)`.
        waiting.insert(0, (neuron.node, None, 0))
    while waiting:
        start, factor, delay = waiting.pop()

        def inside(index: int, delay: int = delay) -> bool:
            return index not in names or (index == neuron.node and not delay)

        terms, offset = open_sums(graph, {start: 1}, inside)
        bias += offset * (factor or 0)
        for index, weight in terms.items():
            scaled = None if factor is None else factor * weight
            if not inside(index):
                found.append(Link(index, scaled, delay))
            elif index in graph.delays:
                waiting.append((graph.delays[index], scaled, delay + 1))
            else:
                fresh = [arg for arg in graph.nodes[index].args if (arg, delay) not in seen]
                seen.update((arg, delay) for arg in fresh)
                waiting += [(arg, None, delay) for arg in fresh]
    return found, bias


def neuron_graph(graph: Graph) -> nx.DiGraph[str]:
    result: nx.DiGraph[str] = nx.DiGraph()
    outputs = set(graph.output_nodes)
    for node, name in zip(graph.input_nodes, graph.input_names):
        result.add_node(name, role="input", type=str(graph.types[node]))
    for neuron in graph.neurons:
        found, bias = links(graph, neuron)
        role, kind = "output" if neuron.node in outputs else "hidden", str(graph.types[neuron.node])
        result.add_node(neuron.name, role=role, type=kind, activation=neuron.activation, bias=to_float(bias))
        # A source that feeds the neuron in several ways is shown by its plainest.
        for link in sorted(found, key=lambda link: (link.weight is not None, -link.delay)):
            weight = None if link.weight is None else to_float(link.weight)
            result.add_edge(graph.names[link.source], neuron.name, weight=weight, delay=link.delay)
    return result
