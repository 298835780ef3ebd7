"""Sorts a draft into a graph: orders its nodes, drops its wires, finds its types, and checks them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

import networkx as nx

from nndsl.diagnostics import Label, Source, error
from nndsl.elaborate.draft import Draft, not_a_bit
from nndsl.elaborate.scopes import report
from nndsl.ir.builder import Builder
from nndsl.ir.constant_folding import folded
from nndsl.ir.graph import Graph, Neuron, Node, Port, cone
from nndsl.ir.infer_types import infer
from nndsl.ir.numbers import Number
from nndsl.ir.types import BIT, REAL

WIDE = 8


def link(draft: Draft, source: Source) -> Graph:
    if draft.declared:
        draft.inputs.sort(key=lambda pair: pair[0].place.start)
    columns = [node for port, _ in draft.inputs for node in port.nodes]
    builder = Builder(Node("input", value=column) for column in range(len(columns)))
    nodes = builder.nodes
    new = {node: column for column, node in enumerate(columns)}
    named = set(new.values())
    neurons: list[Neuron] = []
    repeating: dict[int, bool] = {}
    """For each layer, whether an argument stands twice in it."""
    order = _order(draft)
    readers = Counter(arg for index in order if len(args := draft.nodes[index].args) <= WIDE for arg in args)
    for index in order:
        node = draft.nodes[index]
        if node.op == "input":
            continue
        if node.op == "wire":
            neuron = draft.neurons.get(index)
            # In `sum(x) * [1, 2]` the first element must not become a neuron that the second one reads.
            read_by_others = any(readers[arg] > 1 and draft.nodes[arg].op != "wire" for arg in node.args)
            # An unconnected wire has had its error; as a constant it causes no more.
            node = Node("sum", (new[node.args[0]],), (1,)) if node.args else Node("const")
            taken = node.args and (node.args[0] in named or nodes[node.args[0]].op == "param")
            if node.args and not (neuron and (taken or read_by_others)):
                new[index] = node.args[0]
            else:
                new[index] = builder.add(node)
            if neuron:
                named.add(new[index])
                neurons.append(neuron)
            continue
        args = builder.moved(node, new)
        if node.layer not in repeating:
            repeating[node.layer] = bool(node.layer) and len(set(args)) < len(args)
        linked = Node(node.op, args, *node[2:])
        new[index] = builder.add(_merged(linked) if repeating[node.layer] else linked)

    def moved(old: Iterable[int]) -> tuple[int, ...]:
        return tuple(new[node] for node in old)

    def port(old: Port) -> Port:
        return old._replace(nodes=moved(old.nodes), choice=None if old.choice is None else new[old.choice])

    delays = {new[node]: new[later] for node, later in draft.delays.items() if node in new}
    as_bits = _copied(nodes, moved(demand.node for demand in draft.demands), delays)
    kinds = [
        kind or (BIT if new[node] in as_bits else REAL) for port, kind in draft.inputs for node in port.nodes
    ]
    graph = Graph(
        source,
        nodes,
        infer(nodes, kinds, delays),
        [port(old) for old, _ in draft.inputs],
        [port(old) for old in draft.outputs],
        sorted(
            (
                n._replace(node=new[n.node], sum=new.get(n.sum) if n.sum is not None else None)
                for n in neurons
            ),
            key=lambda n: n.node,
        ),
        delays,
        [param._replace(node=new[param.node]) for param in draft.params],
        [
            claim._replace(
                holds=moved(claim.holds),
                when=moved(claim.when),
                sides=tuple((span, moved(side)) for span, side in claim.sides),
            )
            for claim in draft.claims
        ],
        instances=draft.instances,
    )
    refused = set()
    for demand in draft.demands:
        found, place = graph.types[new[demand.node]], demand.within or demand.span
        if not found.bit and place not in refused:
            refused.add(place)
            report(not_a_bit(demand, str(found)), draft.problems)
    if not draft.outputs:
        graph.outputs = _unused(graph, [port(old) for old in draft.candidates])
    _check_outputs(graph, draft)
    patched = [_set_cut_off(graph, draft, port) for port in graph.outputs if port.labels and not port.vector]
    if any(patched):
        graph.types = infer(nodes, kinds, delays)
    return graph


def _order(draft: Draft) -> list[int]:
    """The nodes that matter, each after its arguments, and otherwise in the order they were written."""
    roots = [*draft.neurons, *(neuron.sum for neuron in draft.neurons.values() if neuron.sum is not None)]
    roots += [demand.node for demand in draft.demands] + [param.node for param in draft.params]
    for port in (*draft.outputs, *draft.candidates):
        roots += port.nodes if port.choice is None else (*port.nodes, port.choice)
    for claim in draft.claims:
        roots += [*claim.holds, *claim.when, *(node for _, side in claim.sides for node in side)]
    live = cone(draft.nodes, roots, draft.delays)

    order: nx.DiGraph[int] = nx.DiGraph()
    order.add_nodes_from(live)
    hubs: dict[int, int] = {}
    edges = []
    for index in live:
        args, layer = draft.nodes[index].args, draft.nodes[index].layer
        if layer and len(args) > WIDE:
            # A layer's neurons share their arguments, so one hub saves an edge for each weight.
            if layer not in hubs:
                hubs[layer] = -1 - len(hubs)
                edges += [(arg, hubs[layer]) for arg in args]
            args = (hubs[layer],)
        edges += [(arg, index) for arg in args]
    order.add_edges_from(edges)
    try:
        return [index for index in nx.lexicographical_topological_sort(order) if index >= 0]
    except nx.NetworkXUnfeasible:
        _break_cycles(draft, order)
        return _order(draft)
    finally:
        order.clear()  # Its views refer back to it, so otherwise it would wait for the cycle collector.


def _break_cycles(draft: Draft, order: nx.DiGraph[int]) -> None:
    neurons = draft.results | draft.neurons
    for knot in nx.strongly_connected_components(order):
        start = min((node for node in knot if node in neurons), default=None)
        if start is None or (len(knot) == 1 and not order.has_edge(start, start)):
            continue
        inside = order.subgraph(knot)
        last = min(inside.predecessors(start))
        around = nx.shortest_path(inside, start, last)
        ring = [draft.neurons[node] for node in around if node in draft.neurons]
        ring = ring or [neurons[node] for node in around if node in neurons]
        path = " -> ".join(neuron.name for neuron in (*ring, ring[0]))
        places = {n.place: f"uses `{before.name}`" for before, n in zip((ring[-1], *ring), ring[:6])}
        first, *rest = (Label(*place) for place in places.items())
        hint = f"a value cannot need itself within one tick; `delay({ring[-1].name})` is its value a tick ago"
        if not draft.delays.keys().isdisjoint(around):
            hint = "a delay's `init` is needed on the first tick, so work it out from constants and inputs"
        report(error(f"these neurons form a cycle: {path}", *first, also=rest, hint=hint), draft.problems)
        for node in knot:
            if node >= 0 and draft.nodes[node].op == "wire":
                draft.nodes[node] = Node("wire")


def _merged(node: Node) -> Node:
    """A sum with one term for each argument, which gives `a - a` its true range. Later passes count on it."""
    weights: dict[int, Number] = {}
    for arg, weight in zip(node.args, node.weights):
        weights[arg] = folded("add", weights.get(arg, 0), weight)
    return node._replace(args=tuple(weights), weights=tuple(weights.values()), layer=0)


def _copied(nodes: list[Node], roots: Iterable[int], delays: dict[int, int]) -> set[int]:
    """The roots, and the nodes that they are plain or delayed copies of."""
    found = set(roots)
    waiting = list(found)
    while waiting:
        index = waiting.pop()
        node = nodes[index]
        copied = len(node.args) == 1 and (node.op, tuple(node.weights), node.value) == ("sum", (1,), 0)
        fresh = set((*node.args, delays[index]) if index in delays else node.args if copied else ()) - found
        found |= fresh
        waiting += fresh
    return found


def _unused(graph: Graph, candidates: list[Port]) -> list[Port]:
    """The outputs of a file with no `output` line. A gate's results may use each other and still count."""
    named = {neuron.node: neuron for neuron in graph.neurons}
    used = set()
    seen = set()
    for neuron in graph.neurons:
        waiting = [neuron.node]
        while waiting:
            for arg in graph.nodes[waiting.pop()].args:
                if arg in named:
                    if (
                        not neuron.instance
                        or neuron.instance.split(".")[0] != named[arg].instance.split(".")[0]
                    ):
                        used.add(arg)
                elif arg not in seen:
                    seen.add(arg)
                    waiting.append(arg)
    outputs = []
    for port in candidates:
        if used.isdisjoint(port.nodes):
            outputs += [port] if port.nodes else []
        else:
            outputs += [element for element in port.elements if element.nodes[0] not in used]
    return outputs


def _check_outputs(graph: Graph, draft: Draft) -> None:
    seen: dict[str, Port] = {}
    for port in graph.outputs:
        for column in port.columns:
            if (first := seen.setdefault(column, port)) is not port:
                also = [Label(first.place, "first here")]
                report(
                    error(f"`{column}` is an output twice", port.span, also=also, hint="remove one"),
                    draft.problems,
                )


def _set_cut_off(graph: Graph, draft: Draft, port: Port) -> bool:
    """For one neuron with two labels, fixes the value from which the second wins. True if that moved it."""
    node, kind = graph.nodes[port.nodes[0]], graph.types[port.nodes[0]]
    neuron = graph.named.get(port.nodes[0])
    while (
        node.op == "sum"
        and (tuple(node.weights), node.value) == ((1,), 0)
        and not (neuron and neuron.activation)
    ):
        neuron, node = graph.named.get(node.args[0]), graph.nodes[node.args[0]]
    activation = neuron.activation if neuron else ""
    if kind.bit or node.op == "sigmoid":
        assert port.choice is not None
        total = graph.nodes[port.choice].args[0]
        graph.nodes[total] = graph.nodes[total]._replace(value=Fraction(-1, 2))
        return True
    plain = node.op in ("sum", "input") and activation in ("", "linear")
    # `1 - sigmoid(s)` is a sum too, but read from 0 up it would always give the second label.
    plain = plain and (kind.low < 0 or kind.grid is not None)
    if not (kind.bipolar or node.op == "tanh" or plain):
        hint = "use `step`, `sigmoid`, `tanh` or a plain sum, or compare it: `neuron kind = y >= 0.5`"
        title = f"it is not clear where `{port.name}` passes from one label to the other"
        report(error(title, port.span, hint=hint), draft.problems)
    return False
