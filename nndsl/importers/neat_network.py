"""neat-python's networks, from its objects or its JSON. A node is `act(bias + response * aggregate)`."""

from __future__ import annotations

import json
from collections import defaultdict
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any, NamedTuple

from nndsl.diagnostics import Source, Span, brief, error, listing
from nndsl.emit.nn_spelling import Names, number, weighted_sum
from nndsl.importers.netlist import listed

SAME = {"relu": "relu", "elu": "elu", "identity": "linear", "abs": "abs", "square": "square"}
# The others share a name with a built-in that means something else, or have none.
ACTIVATIONS = {
    "sigmoid": "sigmoid(clip(5z, -60, 60))",
    "tanh": "tanh(2.5z)",
    "sin": "sin(clip(5z, -60, 60))",
    "gauss": "exp(-5 square(clip(z, -3.4, 3.4)))",
    "lelu": "leaky_relu(z, slope=0.005)",
    "selu": "1.0507009873554805 * (relu(z) + 1.6732632423543772 elu(min(z, 0)))",
    "softplus": "0.2 softplus(clip(5z, -60, 60))",
    "clamped": "clip(z, -1, 1)",
    "inv": "(z != 0) / (z + (z == 0))",
    "log": "log(max(z, 0.0000001))",
    "exp": "exp(clip(z, -60, 60))",
    "hat": "relu(1 - abs(z))",
    "cube": "z**3",
}
AGGREGATIONS = ("sum", "product", "max", "min", "maxabs", "median", "mean")
MAXABS = "gate maxabs(v) = sum(v * (argmax(abs(v)) == range(len(v))))"
INSERTED = "gate inserted(sorted, v) = min([sorted, max(sorted[-1], v)], [v, max(sorted, v)])"
KINDS = {"FeedForwardNetwork": "feedforward", "RecurrentNetwork": "recurrent"}


class Node(NamedTuple):
    activation: str
    aggregation: str
    bias: float
    response: float
    links: list[tuple[int, float]]


@dataclass
class Net:
    kind: str
    inputs: list[int]
    outputs: list[int]
    nodes: dict[int, Node]
    """Those that are evaluated. Any other stays at 0."""


def from_object(net: Any) -> Net:
    if type(net).__name__ not in KINDS or not type(net).__module__.startswith("neat."):
        hint = f"it takes a {listing(KINDS, last='or')} of `neat.nn`; make one from a genome with `create`"
        raise error(f"`from_neat` cannot import a `{type(net).__name__}`", hint=hint)

    def called(function: Any, role: str) -> str:
        name = getattr(function, "__name__", "?")
        built_in = getattr(function, "__module__", "") == f"neat.{role}s"
        return name.removesuffix(f"_{role}") if built_in else f"{name} (custom)"

    nodes = {
        key: Node(called(activation, "activation"), called(aggregation, "aggregation"), *rest)
        for key, activation, aggregation, *rest in net.node_evals
    }
    return Net(KINDS[type(net).__name__], list(net.input_nodes), list(net.output_nodes), nodes)


def from_json(source: Source) -> Net:
    try:
        return _net(json.loads(source.text), source.name)
    except json.JSONDecodeError as fault:
        raise error(
            f"this is not JSON: {fault.msg.lower()}", Span(source, fault.pos, fault.pos + 1)
        ) from None
    except (KeyError, TypeError, ValueError, AttributeError, RecursionError) as fault:
        cause = f"{fault} is missing" if isinstance(fault, KeyError) else brief(str(fault))
        hint = "write it with `neat.export.export_network_json`"
        raise error(f"`{source.name}` is not a network of neat-python: {cause}", hint=hint) from None


def _net(data: Any, file: str) -> Net:
    kind, topology = data["network_type"], data["topology"]
    if str(data["format_version"]).partition(".")[0] != "1":
        raise error(f"`{file}` is in version {data['format_version']} of the format; nndsl reads version 1")
    if kind not in KINDS.values():
        raise error(f"`{file}` is a `{kind}` network", hint=f"nndsl imports {listing(KINDS.values())} ones")
    links = defaultdict(list)
    for link in data["connections"]:
        if link.get("enabled", True):
            links[_key(link["to"])].append((_key(link["from"]), link["weight"]))
    inputs, outputs = ([_key(key) for key in topology[side]] for side in ("input_keys", "output_keys"))
    nodes = {}
    for node in data["nodes"]:
        if (key := _key(node["id"])) in nodes:
            raise error(f"node {key} is in `{file}` twice")
        if key not in inputs:
            functions = [node["activation"], node["aggregation"]]
            act, aggregate = (f["name"] + " (custom)" * bool(f.get("custom")) for f in functions)
            nodes[key] = Node(act, aggregate, node["bias"], node["response"], links.pop(key, []))
    if links:
        raise error(f"a connection in `{file}` leads to {min(links)}, which is no hidden or output node")
    # A recurrent network never evaluates a node that nothing feeds.
    return Net(kind, inputs, outputs, {k: n for k, n in nodes.items() if n.links or kind != "recurrent"})


def _key(value: Any) -> int:
    if type(value) is not int:
        raise ValueError(f"the key {value!r} is not a whole number")
    return value


def neat_program(net: Net) -> str:
    _check(net)
    names = Names()
    called = {key: names.new(f"x{at}") for at, key in enumerate(net.inputs)}
    called |= {key: names.new(f"y{at}") for at, key in enumerate(net.outputs)}
    sources = [source for node in net.nodes.values() for source, _ in node.links]
    called |= {
        key: names.new(f"h{key}") for key in dict.fromkeys([*net.nodes, *sources]) if key not in called
    }
    inputs, gates, body = set(net.inputs), dict[str, None](), list[str]()
    seen = {
        key: f"delay({n})" if net.kind == "recurrent" and key not in inputs else n
        for key, n in called.items()
    }
    for key, node in net.nodes.items():
        terms = [(float(weight), seen[source]) for source, weight in node.links]
        if node.aggregation == "sum" and node.response == 1:
            total = weighted_sum(terms, float(node.bias))
        else:
            aggregate = _aggregate(called[key], node.aggregation, terms, gates, body)
            total = weighted_sum([(float(node.response), aggregate)], float(node.bias))
        function = SAME.get(node.activation, f"neat_{node.activation}")
        if node.activation in ACTIVATIONS:
            gates[f"gate {function}(z) = {ACTIVATIONS[node.activation]}"] = None
        body.append(f"neuron {called[key]} = {function}({total})")
    body += [
        f"neuron {name} = 0" for key, name in called.items() if key not in net.nodes and key not in inputs
    ]
    ends = [
        listed(word, map(called.__getitem__, keys))
        for word, keys in (("input", net.inputs), ("output", net.outputs))
    ]
    return "\n".join([*sorted(gates), "", *ends[0], "", *body, "", *ends[1]])


def _aggregate(
    name: str, kind: str, terms: list[tuple[float, str]], gates: dict[str, None], body: list[str]
) -> str:
    items = [f"{number(weight)} * {source}" for weight, source in terms]
    if not items:
        return "(1)" if kind == "product" else "(0)"
    if kind == "sum" or len(items) == 1:
        return f"({weighted_sum(terms)})"
    if kind == "median" and len(items) > 2:
        gates[INSERTED], ordered = None, f"[{items[0]}]"
        for count, item in enumerate(items[1:], 2):
            body.append(f"layer {name}_sorted{count} = inserted({ordered}, {item})")
            ordered = f"{name}_sorted{count}"
        return f"mean({ordered}[{(len(items) - 1) // 2}:{len(items) // 2 + 1}])"
    if kind == "maxabs":
        gates[MAXABS] = None
    return f"{ {'product': 'prod', 'median': 'mean'}.get(kind, kind) }([{', '.join(items)}])"


def _check(net: Net) -> None:
    ends = {*net.inputs, *net.outputs}
    if not net.outputs or len(ends) < len(net.inputs) + len(net.outputs):
        raise error("a network needs an output, and a key of its own for each input and output")
    for key, node in net.nodes.items():
        for function, known in ((node.activation, [*SAME, *ACTIVATIONS]), (node.aggregation, AGGREGATIONS)):
            if function not in known:
                hint = "give the node a built-in one, import it, then write your own as a `gate`"
                raise error(f"node {key} uses `{function}`, which is not built into neat-python", hint=hint)
        for value in (node.bias, node.response, *(weight for _, weight in node.links)):
            if not isinstance(value, Real) or not abs(value) < 2**1023:
                raise error(f"node {key} has `{brief(repr(value))}` where a finite number should be")
        for source, _ in node.links:
            if net.kind != "recurrent" and source not in net.nodes and source not in ends:
                raise error(f"node {key} takes a value from {source}, which is no node of the network")
    if net.kind != "recurrent":
        try:
            TopologicalSorter({key: dict(node.links) for key, node in net.nodes.items()}).prepare()
        except CycleError as fault:
            raise error(f"a feed-forward network has a loop through node {fault.args[1][0]}") from None
