"""A `Net` as the neurons of a graph, from which `emit/nn_source.py` writes the text."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping

from nndsl.logic.threshold_builder import SignalName, ThresholdBuilder
from nndsl.synth.threshold_net import Net


def add_neurons(
    builder: ThresholdBuilder,
    net: Net,
    inputs: list[int],
    names: Mapping[int, SignalName],
    bipolar: Collection[int],
) -> dict[int, int]:
    """Gives the graph's node for each of the net's. `inputs` has them for the net's inputs."""
    nodes = dict(enumerate(inputs))
    for node in net.order():
        sources, weights, bias = net.units[node]
        if any(source in bipolar for source in sources):
            # With x = 2 b - 1 for a bit b, this is 2 s + 1 for the old sum s, so there are no ties.
            terms = net.units[node].terms
            bias = 2 * bias + 1 + sum(weight for source, weight in terms if source in bipolar)
            weights = tuple(weight if source in bipolar else 2 * weight for source, weight in terms)
        common = math.gcd(bias, *weights) or 1
        nodes[node] = builder.step(
            names[node],
            [nodes[source] for source in sources],
            [weight // common for weight in weights],
            bias // common,
            node in bipolar,
        )
    return nodes
