"""A compiled program as a `Net`, exactly."""

from __future__ import annotations

from itertools import product

from nndsl.diagnostics import Error, error
from nndsl.ir.graph import Graph
from nndsl.ir.linear_forms import on_bits, open_sums
from nndsl.ir.numbers import Number
from nndsl.ir.ops import COMPARISONS, OPS, apply
from nndsl.synth.and_inverter import Logic
from nndsl.synth.goal import UNLIMITED
from nndsl.synth.threshold_net import Literal, Net

MOST_ARGUMENTS = 8
ONLY_THRESHOLDS = "`minimize` takes threshold neurons on `bit` or `bipolar` values"


class Reading:
    """Each delay is cut: what it gives is one more input, and what it takes one more output."""

    def __init__(self, graph: Graph, delays: list[int] | None = None) -> None:
        """`delays` are those to cut, in order; by default, all that the outputs need."""
        self.graph = graph
        for port in graph.inputs:
            if not graph.types[port.nodes[0]].logical:
                hint = f"{ONLY_THRESHOLDS}; if it is a bit, declare it so with `input ...: bit`"
                raise error(f"`{port.name}` is a real input", port.span, hint=hint)
        live = graph.cone([*graph.output_nodes, *(delays or ())])
        self.delays = delays or [node for node in live if node in graph.delays]
        self.literals = {node: at for at, node in enumerate([*graph.input_nodes, *self.delays])}
        """For a node with two values, what is 1 at the higher."""
        self.net = Net(len(self.literals))
        self.logic = Logic(self.net, UNLIMITED)
        self.starts_high = [self.start(node) for node in self.delays]
        for node in live:
            if graph.nodes[node].op not in ("input", "delay", "sum", "const"):
                self.literals[node] = self.operation(node)
        for node in graph.output_nodes:
            if not graph.types[node].logical:
                raise self.refusal(node, "is an output that is neither a bit nor bipolar")
        self.net.outputs = [self.compare("positive", node) for node in graph.output_nodes]
        self.net.outputs += [self.compare("positive", graph.delays[n], self.ends(n)[0]) for n in self.delays]

    def refusal(
        self, node: int, why: str = "is not a threshold neuron", hint: str = ONLY_THRESHOLDS
    ) -> Error:
        neuron = self.graph.owners[node]
        return error(f"`{neuron.name}` {why}", neuron.span, hint=hint)

    def start(self, delay: int) -> bool:
        first = self.graph.types[self.graph.nodes[delay].args[0]]
        if first.low != first.high:
            raise self.refusal(delay, "has a delay whose first value varies", "give it a constant `init`")
        return first.low > self.ends(delay)[0]

    def ends(self, node: int) -> tuple[Number, Number]:
        kind = self.graph.types[node]
        if not kind.two_valued:
            raise self.refusal(node)
        return kind.low, kind.high

    def operation(self, index: int) -> Literal:
        node = self.graph.nodes[index]
        if node.op in COMPARISONS:
            return self.compare(node.op, node.args[0])
        if node.op not in OPS or len(node.args) > MOST_ARGUMENTS:
            raise self.refusal(index)
        high, ends = self.ends(index)[1], [self.ends(arg) for arg in node.args]
        raised = [self.compare("positive", arg, low) for arg, (low, _) in zip(node.args, ends)]
        cases = [row for row in product(*ends) if apply(node.op, *row) == high]
        rows = [
            [up if value > low else ~up for up, value, (low, _) in zip(raised, row, ends)] for row in cases
        ]
        return self.logic.any_of([self.logic.all_of(row) for row in rows])

    def compare(self, op: str, node: int, level: Number = 0) -> Literal:
        """For the node's being at least, above or at `level`."""
        terms, bias = open_sums(self.graph, {node: 1})
        weights, offset, _ = on_bits(terms, bias - level, [self.ends(source) for source in terms])
        weighted = [(self.literals[source], weight) for source, weight in zip(terms, weights)]
        if op != "zero":
            return self.net.share(weighted, offset - (op == "positive"))
        return self.logic.all_of([self.net.share(weighted, offset), ~self.net.share(weighted, offset - 1)])
