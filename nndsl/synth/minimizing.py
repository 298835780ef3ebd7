"""`minimize`."""

from __future__ import annotations

import os
from collections.abc import Iterator
from functools import cache
from itertools import chain, islice
from typing import TypedDict, Unpack

import numpy as np

from nndsl import verify
from nndsl.diagnostics import Diagnostic, check_options, counted
from nndsl.elaborate.compiler import Reader
from nndsl.emit import nn_spelling
from nndsl.ir.connections import declared
from nndsl.ir.graph import Graph, Port
from nndsl.runtime.compiled import check_runnable
from nndsl.syntax import line_ends
from nndsl.syntax.formatter.format_file import format_source
from nndsl.synth import net_source, result_checks
from nndsl.synth.and_inverter import narrowed
from nndsl.synth.carry_claims import Carrier
from nndsl.synth.goal import Goal, Rules
from nndsl.synth.net_from_graph import NetReader
from nndsl.synth.resubstitution import shrink
from nndsl.synth.search import smallest
from nndsl.synth.search_budget import Budget
from nndsl.synth.threshold_identification import Weights, all_rows, least_weights
from nndsl.synth.threshold_net import Net, Unit

SECONDS = 120
WORK_A_NEURON = 150
MOST_TABLE_INPUTS = 10
MOST_TABLE_OUTPUTS = 12
WIDEST_POLISHED = 6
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
    reading = NetReader(graph)
    budget.work = WORK_A_NEURON * (100 + len(reading.net.units))
    net = shrink(narrowed(reading.net, rules.fan_in), rules.fan_in, budget)
    # An output that is an input needs no neuron, and nor does the value that a delay takes.
    ends = [*graph.output_nodes, *[-1] * len(reading.delays)]
    free = [at for at, node in enumerate(ends) if node < len(graph.input_nodes)]
    net, least = net.spelt_out(free), False
    if not free and 0 < net.inputs <= MOST_TABLE_INPUTS and len(net.outputs) <= MOST_TABLE_OUTPUTS:
        net, least = _afresh(net, rules, budget)
        # Of a label's bits just one is on, which the table does not know.
        least = least and not any(port.labels for port in graph.inputs)
    _polish(net, budget)
    size = net_source.size_of(net, rules.levels(net))
    delays = f", and {counted(len(reading.delays), 'delay')}" * bool(reading.delays)
    # One statement, such as `neuron y = a ^ b`, may stand for several threshold neurons.
    before = max(len(declared(graph)), len(reading.net.order()))
    notes = [f"{os.path.basename(graph.source.name)}, minimised from {before:,} to {size}{delays}."]
    notes += ["This is proved least."] if least else ["The search ran out of time."] * budget.timed_out
    carrier = Carrier(graph, read, os.path.dirname(destination or graph.source.name))
    lines = carrier.around(list(_program(net, graph, reading, carrier)))
    if lost := carrier.lost_comments():
        places = ", ".join(map(str, lost[:MOST_LINES_NAMED])) + (", ..." if lost[MOST_LINES_NAMED:] else "")
        where = f"{'lines' if lost[1:] else 'line'} {places}"
        notes.append(f"Left out with the old neurons: {counted(len(lost), 'comment')} ({where}).")
    written = format_source("\n".join([*net_source.comments(*notes), *lines, ""]), check=False)
    result = carrier.compiled(written)
    verdict = verify.equivalent(graph, result, result_checks.PROOF_SECONDS)
    result_checks.confirm(verdict.status != "false")
    if verdict.status != "proved":
        # Each rewrite was proved as it was made. What is left is that the text holds those very neurons.
        nodes, both = {neuron.name: neuron.node for neuron in result.neurons}, Net(net.inputs)
        again = NetReader(result, [nodes[name] for name in _states(graph, reading)])
        result_checks.confirm(both.take_in(net) == both.take_in(again.net))
    return line_ends.restored(written, graph.source.text), carrier.warnings


def _afresh(net: Net, rules: Rules, budget: Budget) -> tuple[Net, bool]:
    """A small network can be built again from its truth table."""
    rows = all_rows(net.inputs)
    wanted = net.run(rows)
    goal = Goal(rows, wanted, np.ones_like(wanted))
    best, least = smallest(goal, None, rules, len(net.outputs), budget, net)
    return best or net, least


def _polish(net: Net, budget: Budget) -> None:
    @cache
    def least(weights: tuple[int, ...], bias: int) -> Weights | None:
        rows = all_rows(len(weights))
        return least_weights(rows, Unit((), weights, bias).fire(rows), budget)

    for node in net.order():
        sources, weights, bias = net.units[node]
        if 0 < len(sources) <= WIDEST_POLISHED and not budget.late and (found := least(weights, bias)):
            net.put(node, Unit.fitted(sources, found))


def _fresh_names(stem: str, graph: Graph) -> Iterator[str]:
    """A kept claim must not find a new neuron under an old name."""
    return net_source.fresh_names(
        stem, [*graph.input_names, *graph.output_names, *net_source.words_in(graph.source.text)]
    )


def _states(graph: Graph, reading: NetReader) -> list[str]:
    return list(islice(_fresh_names("state", graph), len(reading.delays)))


def _program(net: Net, graph: Graph, reading: NetReader, carrier: Carrier) -> Iterator[str]:
    inputs, outputs = net_source.references(graph.inputs), net_source.references(graph.outputs)
    states = _states(graph, reading)
    names = dict(enumerate(inputs + states))
    names |= {node: name for node, name in zip(net.outputs, outputs) if node not in names}
    # The elements of a vector run from 0, so hidden neurons take the places of those that are no outputs.
    vectors = {net_source.base_of(name): name for name in sorted(outputs, key=lambda name: (len(name), name))}
    gaps = [
        f"{base}[{at}]" for base, last in vectors.items() for at in range(int(last[len(base) + 1 : -1] or 0))
    ]
    present = {*inputs, *outputs}
    gaps = [name for name in gaps if name not in present]
    hidden = [node for node in net.order() if node not in names]
    names |= zip(hidden, chain(gaps, _fresh_names("h", graph)))

    ends = [*enumerate(graph.input_nodes), *zip(net.outputs, graph.output_nodes)]
    bipolar = {node for node, old in ends if not graph.types[old].bit}
    if len(bipolar) == len(dict(ends)):
        bipolar = set(names)

    def kind(port: Port) -> str:
        if port.labels:
            return nn_spelling.labels(port.labels)
        return "bit" if graph.types[port.nodes[0]].bit else "bipolar"

    def input_line(ports: list[Port]) -> str:
        sized = (f"{p.name}[{len(p.nodes)}]" if p.vector and not p.labels else p.name for p in ports)
        return f"input {', '.join(sized)}: {kind(ports[0])}"

    yield from carrier.port_lines(graph.inputs, kind, input_line)
    yield ""
    for at, (name, high) in enumerate(zip(states, reading.starts_high)):
        source, low = net.outputs[len(outputs) + at], -(len(inputs) + at in bipolar)
        value = f"{names[source]} > 0" if source in bipolar and not low else names[source]
        yield f"neuron {name} = delay({value}, init={1 if high else low})"
    yield from net_source.neuron_lines(net, names, bipolar)
    yield from (f"neuron {name} = 0" for name in gaps[len(hidden) :])
    yield ""

    def output_line(ports: list[Port]) -> str:
        labels = f": {nn_spelling.labels(ports[0].labels)}" if ports[0].labels else ""
        return f"output {', '.join(port.name for port in ports)}{labels}"

    yield from carrier.port_lines(graph.outputs, lambda port: port.name if port.labels else "", output_line)
