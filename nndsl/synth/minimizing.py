"""`minimize`: reads a network as a `Net`, shrinks it, and writes it with the claims that still apply."""

from __future__ import annotations

import math
import os
import re
import time
from functools import cache
from itertools import chain, islice
from typing import TypedDict, Unpack

import numpy as np

from nndsl import verify
from nndsl.diagnostics import Diagnostic, check_options, counted
from nndsl.elaborate.compiler import Reader
from nndsl.emit import nn_source
from nndsl.emit.names import UniqueNames
from nndsl.emit.nn_source import Annotations
from nndsl.ir.connections import declared
from nndsl.ir.graph import Graph, Port
from nndsl.ir.types import BIPOLAR, BIT
from nndsl.logic.threshold_builder import SignalName, ThresholdBuilder
from nndsl.runtime.compiled import check_runnable
from nndsl.syntax import line_ends
from nndsl.syntax.formatter.format_file import format_source
from nndsl.synth import net_comments, result_checks
from nndsl.synth.and_inverter import narrowed
from nndsl.synth.carry_claims import ClaimCarrier
from nndsl.synth.goal import Goal, Rules
from nndsl.synth.net_from_graph import NetReader
from nndsl.synth.net_to_graph import add_neurons
from nndsl.synth.resubstitution import shrink
from nndsl.synth.search import smallest
from nndsl.synth.search_budget import Budget
from nndsl.synth.threshold_identification import Weights, all_rows, least_weights
from nndsl.synth.threshold_net import Net, ThresholdGate

SECONDS = 120
WORK_A_NEURON = 150
FINISHING = 12
"""Loading a network and writing and checking the result take about this many times as long as `NetReader`."""
MOST_TABLE_INPUTS = 10
MOST_TABLE_OUTPUTS = 12
WIDEST_REWEIGHTED = 6
MOST_LINES_NAMED = 10


class MinimizeOptions(TypedDict, total=False):
    max_fan_in: int | None
    timeout: float


def minimize(
    graph: Graph, read: Reader, destination: str | None, /, **options: Unpack[MinimizeOptions]
) -> tuple[str, list[Diagnostic]]:
    """The text of an equal network, with the same inputs and outputs and as few neurons as can be found.

    The warnings name each claim that is dropped. `destination` is the file that it is for, if that is known.
    """
    check_options("minimize", options, MinimizeOptions.__annotations__)
    rules, seconds = result_checks.rules_of(options), result_checks.seconds(options, SECONDS)
    budget = Budget(seconds, 0)
    check_runnable(graph)
    started = time.monotonic()
    reading = NetReader(graph)
    budget.reserve(FINISHING * (time.monotonic() - started))
    budget.work = WORK_A_NEURON * (100 + len(reading.net.units))
    net = shrink(narrowed(reading.net, rules.fan_in), rules.fan_in, budget)
    # An output that is an input needs no neuron, and nor does the value that a delay takes.
    free = [at for at, node in enumerate(graph.output_nodes) if node < len(graph.input_nodes)]
    free += range(len(graph.output_nodes), len(net.outputs))
    net, least = net.with_output_neurons(free), False
    if not free and 0 < net.inputs <= MOST_TABLE_INPUTS and len(net.outputs) <= MOST_TABLE_OUTPUTS:
        net, least = _resynthesized(net, rules, budget)
        # Of a label's bits just one is on, which the table does not know.
        least = least and not any(port.labels for port in graph.inputs)
    _minimize_weights(net, budget)
    size = net_comments.size_of(net, rules.levels(net))
    delays = f", and {counted(len(reading.delays), 'delay')}" if reading.delays else ""
    # One statement, such as `neuron y = a ^ b`, may stand for several threshold neurons.
    before = max(len(declared(graph)), len(reading.net.order()))
    notes = [f"{os.path.basename(graph.source.name)}, minimised from {before:,} to {size}{delays}."]
    if least:
        notes.append("This is proved least.")
    elif budget.timed_out:
        notes.append("The search ran out of time.")
    carrier = ClaimCarrier(graph, read, os.path.dirname(destination or graph.source.name))
    small, comments, states = _rebuilt(net, graph, reading)
    lines = carrier.around(
        [
            *carrier.port_lines("input", small.inputs, small),
            "",
            *nn_source.neuron_lines(small, Annotations(comments=comments)),
            "",
            *carrier.port_lines("output", small.outputs, small),
        ]
    )
    if lost := carrier.lost_comments():
        places = ", ".join(map(str, lost[:MOST_LINES_NAMED])) + (", ..." if lost[MOST_LINES_NAMED:] else "")
        where = f"{'lines' if lost[1:] else 'line'} {places}"
        notes.append(f"Left out with the old neurons: {counted(len(lost), 'comment')} ({where}).")
    written = format_source("\n".join([*net_comments.comments(*notes), *lines, ""]), check=False)
    result = carrier.compiled(written)
    verdict = verify.equivalent(graph, result, result_checks.PROOF_SECONDS)
    result_checks.confirm(verdict.status != "false")
    if verdict.status != "proved":
        # Each rewrite was proved as it was made. What is left is that the text holds those very neurons.
        nodes, both = {neuron.name: neuron.node for neuron in result.neurons}, Net(net.inputs)
        again = NetReader(result, [nodes[name] for name in states])
        result_checks.confirm(both.merge(net) == both.merge(again.net))
    return line_ends.restored(written, graph.source.text), carrier.warnings


def _resynthesized(net: Net, rules: Rules, budget: Budget) -> tuple[Net, bool]:
    """A small network can be built again from its truth table."""
    rows = all_rows(net.inputs)
    wanted = net.run(rows)
    goal = Goal(rows, wanted, np.ones_like(wanted))
    best, least = smallest(goal, None, rules, len(net.outputs), budget, net)
    return best or net, least


def _minimize_weights(net: Net, budget: Budget) -> None:
    @cache
    def least(weights: tuple[int, ...], bias: int) -> Weights | None:
        rows = all_rows(len(weights))
        return least_weights(rows, ThresholdGate((), weights, bias).fire(rows), budget)

    for node in net.order():
        sources, weights, bias = net.units[node]
        if 0 < len(sources) <= WIDEST_REWEIGHTED and not budget.late and (found := least(weights, bias)):
            net.put(node, ThresholdGate.fitted(sources, found))


def _rebuilt(net: Net, old: Graph, reading: NetReader) -> tuple[Graph, dict[str, str], list[str]]:
    """The net as a graph with the old ports, the comment for each neuron, and the names of the delays."""
    names, unused = _names(net, old)
    ends = [*enumerate(old.input_nodes), *zip(net.outputs, old.output_nodes)]
    bipolar = {node for node, before in ends if not old.types[before].bit}
    if len(bipolar) == len(dict(ends)):
        bipolar = set(names)

    builder = ThresholdBuilder()
    for port in old.inputs:
        kind = BIT if old.types[port.nodes[0]].bit else BIPOLAR
        builder.input(port.name, kind, port.shape, port.labels, port.span, port.default)
    inputs, states = list(range(len(old.input_nodes))), range(len(old.input_nodes), net.inputs)
    for state, high in zip(states, reading.starts_high):
        low = -1 if state in bipolar else 0
        inputs.append(builder.named(names[state], builder.delay(builder.const(1 if high else low))))
    nodes = add_neurons(builder, net, inputs, names, bipolar)
    for state, source in zip(states, net.outputs[len(old.output_nodes) :]):
        to_bit = source in bipolar and state not in bipolar
        builder.delays[nodes[state]] = builder.op("positive", nodes[source]) if to_bit else nodes[source]
    for name in unused:
        builder.named(name, builder.const(0))
    outputs = (nodes[node] for node in net.outputs)
    for port in old.outputs:
        # The graph is only written out, so a class needs no node for its winner.
        builder.outputs.append(port._replace(nodes=tuple(islice(outputs, len(port.nodes))), choice=None))
    state_names = [str(names[state]) for state in states]
    return builder.graph(old.source), net_comments.descriptions(net, names), state_names


def _names(net: Net, old: Graph) -> tuple[dict[int, SignalName], list[SignalName]]:
    """A name for each node, and the elements of output vectors that no neuron fills."""
    inputs = [name for port in old.inputs for name in _element_names(old, port)]
    outputs = [name for port in old.outputs for name in _element_names(old, port)]
    # A kept claim must not find a new neuron under an old name.
    words = re.findall(r"[^\W\d]\w*", old.source.text)
    fresh = UniqueNames([*words, *(name.base for name in (*inputs, *outputs))])
    names = dict(zip(range(net.inputs), chain(inputs, map(SignalName, fresh.numbered("state")))))
    names |= {node: name for node, name in zip(net.outputs, outputs) if node not in names}
    # The elements of a vector run from 0, so hidden neurons take the places of those that are no outputs.
    last: dict[tuple[str, tuple[int, ...]], int] = {}
    for base, position, shape in outputs:
        last[base, shape] = math.prod(shape) if shape else max(last.get((base, shape), 0), position or 0)
    present = {*inputs, *outputs}
    elements = (SignalName(base, at, shape) for (base, shape), size in last.items() for at in range(size))
    gaps = [name for name in elements if name not in present]
    hidden = [node for node in net.order() if node not in names]
    names |= zip(hidden, chain(gaps, map(SignalName, fresh.numbered("h"))))
    return names, gaps[len(hidden) :]


def _element_names(graph: Graph, port: Port) -> list[SignalName]:
    """An array with several axes keeps its shape; a vector may lose the elements after its last output."""
    if port.vector:
        return [
            SignalName(port.name, at, port.shape if len(port.shape) > 1 else ())
            for at in range(len(port.nodes))
        ]
    # An output that is one element of an input has no neuron, and its name is never given to one.
    neuron = graph.named.get(port.nodes[0])
    if not (neuron and port.element_of):
        return [SignalName(port.base)]
    return [SignalName(port.base, neuron.position, neuron.shape if len(neuron.shape) > 1 else ())]
