"""Holds a graph that was built without text to the one that the front end compiles from its text."""

import numpy as np

import nndsl
from nndsl.syntax.formatter.format_file import format_source


def expressions(graph):
    """For each neuron, how it is computed from the inputs and other neurons, and how it was written."""

    def tree(index):
        node = graph.nodes[index]
        args = [*node.args, graph.delays[index]] if index in graph.delays else node.args
        weights = [*node.weights] if len(args) < 50 else [*node.weights[:25], *node.weights[-25:]]
        return node.op, [graph.names.get(arg) or tree(arg) for arg in args], weights, node.value

    return {
        neuron.name: (
            tree(neuron.node),
            None if neuron.sum is None else graph.names.get(neuron.sum) or tree(neuron.sum),
            (neuron.activation, neuron.options, neuron.threshold, neuron.layer, neuron.identifier),
            (graph.types[neuron.node], neuron.span.start, neuron.span.end),
        )
        for neuron in graph.neurons
    }


def ports(graph):
    return [
        (
            port.columns,
            port.labels,
            port.span.start,
            port.span.end,
            [graph.types[node] for node in port.nodes],
        )
        for port in (*graph.inputs, *graph.outputs)
    ]


def answers(net, X):
    try:
        return net.simulate(X, 1).tolist() if net.ir.delays else net.forward(X, 1).tolist()
    except nndsl.Error as fault:
        return str(fault)


def assert_same_as_its_text(graph):
    built = nndsl.Network(graph, {})
    parsed = nndsl.parse(built.source, graph.source.name)
    assert format_source(built.source) == built.source
    assert ports(built.ir) == ports(parsed.ir)
    assert expressions(built.ir) == expressions(parsed.ir)
    assert built.ir.arrays.keys() == parsed.ir.arrays.keys()
    assert list(map(str, built.warnings)) == list(map(str, parsed.warnings))
    X = np.random.default_rng(0).random((3, len(built.inputs)))
    real = [graph.types[node].low == -np.inf for node in graph.input_nodes]
    X = np.where(real, X, X.round())
    assert answers(built, X) == answers(parsed, X)
