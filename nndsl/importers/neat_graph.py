"""Builds the graph for a network of neat-python."""

from __future__ import annotations

from nndsl.elaborate.values import reference
from nndsl.emit.formulas import Formula, Operand, call, named
from nndsl.emit.nn_source import Annotations
from nndsl.importers.formula_compiler import FormulaCompiler
from nndsl.importers.neat_network import NeatNetwork, NeatNode, check, evaluation_order
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Decimals, decimal

BUILT_IN = {"relu": "relu", "elu": "elu", "identity": "linear", "abs": "abs", "square": "square"}
# The other activations share a name with a built-in that means something else, or have none.
GATES = {
    "sigmoid": "gate neat_sigmoid(z) = sigmoid(clip(5z, -60, 60))",
    "tanh": "gate neat_tanh(z) = tanh(2.5z)",
    "sin": "gate neat_sin(z) = sin(clip(5z, -60, 60))",
    "gauss": "gate neat_gauss(z) = exp(-5 square(clip(z, -3.4, 3.4)))",
    "lelu": "gate neat_lelu(z) = leaky_relu(z, slope=0.005)",
    "selu": "gate neat_selu(z) = 1.0507009873554805 * (relu(z) + 1.6732632423543772 elu(min(z, 0)))",
    "softplus": "gate neat_softplus(z) = 0.2 softplus(clip(5z, -60, 60))",
    "clamped": "gate neat_clamped(z) = clip(z, -1, 1)",
    "inv": "gate neat_inv(z) = (z != 0) / (z + (z == 0))",
    "log": "gate neat_log(z) = log(max(z, 0.0000001))",
    "exp": "gate neat_exp(z) = exp(clip(z, -60, 60))",
    "hat": "gate neat_hat(z) = relu(1 - abs(z))",
    "cube": "gate neat_cube(z) = z**3",
}
MAXABS = "gate maxabs(v) = sum(v * (argmax(abs(v)) == range(len(v))))"
INSERTED = "gate inserted(sorted, v) = min([sorted, max(sorted[-1], v)], [v, max(sorted, v)])"
REDUCTIONS = {"product": "prod", "median": "mean"}
"""Where the function has another name here. The median of two values is their mean."""


def neat_graph(net: NeatNetwork, name: str, origin: str) -> Graph:
    """Messages call it `name`, and its heading says that it came from `origin`."""
    check(net)
    return _NeatBuilder(net, name).build().graph(Annotations([f"Imported from {origin}."]))


def _gates(net: NeatNetwork) -> tuple[str, ...]:
    gates = set()
    for node in net.nodes.values():
        if node.activation in GATES:
            gates.add(GATES[node.activation])
        if node.aggregation == "maxabs" and len(node.links) > 1:
            gates.add(MAXABS)
        if node.aggregation == "median" and len(node.links) > 2:
            gates.add(INSERTED)
    return tuple(sorted(gates))


class _NeatBuilder:
    def __init__(self, net: NeatNetwork, name: str) -> None:
        self.net = net
        self.compiler = FormulaCompiler(name, _gates(net))
        self.inputs = {key: named(f"x{at}") for at, key in enumerate(net.inputs)}
        self.outputs = {key: f"y{at}" for at, key in enumerate(net.outputs)}
        self.defined = dict(self.inputs)
        self.delayed: dict[int, int] = {}
        """For each `delay` node, the key of what it delays."""

    def build(self) -> FormulaCompiler:
        net, compiler = self.net, self.compiler
        for formula in self.inputs.values():
            compiler.input(formula)
        sources = [source for node in net.nodes.values() for source, _ in node.links]
        for key in (*net.outputs, *sources):
            if key not in net.nodes and key not in self.defined:
                self._define(key, Formula("number", detail=0))
        for key in evaluation_order(net):
            node = net.nodes[key]
            function = BUILT_IN.get(node.activation) or f"neat_{node.activation}"
            self._define(key, Formula(function, (self._total(key, node),)))
        for delay, key in self.delayed.items():
            compiler.builder.delays[delay] = compiler.node(self.defined[key])
        for key in net.outputs:
            compiler.output(self.defined[key])
        return compiler

    def _name(self, key: int) -> str:
        return self.outputs.get(key) or (f"h{key}" if key >= 0 else f"h_{-key}")

    def _define(self, key: int, formula: Formula) -> None:
        formula.name = self._name(key)
        self.defined[key] = formula
        self.compiler.define(formula)

    def _source(self, key: int) -> Formula:
        """In a recurrent network, a neuron is seen as it was a tick ago."""
        if self.net.kind != "recurrent" or key in self.inputs:
            return self.defined[key]
        builder, formula = self.compiler.builder, call("delay", named(self._name(key)))
        delay = builder.delay(builder.const(0))
        self.delayed[delay], self.compiler.values[formula] = key, reference(delay)
        return formula

    def _weighted(self, node: NeatNode, bias: float = 0) -> Formula:
        links = [link for link in node.links if link[1]]
        weights = Decimals([float(weight) for _, weight in links])
        sources = [self._source(source) for source, _ in links]
        return Formula("weighted", sources, (weights, decimal(repr(float(bias))), True))

    def _total(self, key: int, node: NeatNode) -> Formula:
        if node.aggregation == "sum" and node.response == 1:
            return self._weighted(node, node.bias)
        terms = [self._aggregate(key, node)] if node.response else []
        weights = Decimals([float(node.response)] if terms else [])
        return Formula("weighted", terms, (weights, decimal(repr(float(node.bias))), True))

    def _aggregate(self, key: int, node: NeatNode) -> Operand:
        kind, count = node.aggregation, len(node.links)
        if not count:
            return 1 if kind == "product" else 0
        if kind == "sum" or count == 1:
            return self._weighted(node)
        items = [float(weight) * self._source(source) for source, weight in node.links]
        if kind != "median" or count == 2:
            return call(REDUCTIONS.get(kind, kind), Formula("list", items))
        # An insertion sort, with a layer for each step.
        ordered = Formula("list", items[:1])
        for size, item in enumerate(items[1:], 2):
            ordered = call("inserted", ordered, item)
            ordered.name = f"{self._name(key)}_sorted{size}"
            self.compiler.define(ordered)
        return call("mean", Formula("slice", (ordered,), range((count - 1) // 2, count // 2 + 1)))
