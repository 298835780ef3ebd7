"""A compiled program as a `Net`, exactly."""

from __future__ import annotations

from collections.abc import Sequence

from nndsl.diagnostics import Error, error
from nndsl.ir.graph import Graph
from nndsl.logic.cube_cover import table_cover
from nndsl.logic.threshold_form import NotThreshold, ThresholdReader, WeightedSignals, levels
from nndsl.synth.and_inverter import AndInverterGraph
from nndsl.synth.goal import UNLIMITED
from nndsl.synth.threshold_net import Literal, Net

ONLY_THRESHOLDS = "`minimize` takes threshold neurons on `bit` or `bipolar` values"


class NetReader(ThresholdReader):
    """Each delay is cut: what it gives is one more input, and what it takes one more output."""

    widest_table = 8

    def __init__(self, graph: Graph, delays: list[int] | None = None) -> None:
        """`delays` are those to cut, in order; by default, all that the outputs need."""
        for port in graph.inputs:
            if not graph.types[port.nodes[0]].logical:
                hint = f"{ONLY_THRESHOLDS}; if it is a bit, declare it so with `input ...: bit`"
                raise error(f"`{port.name}` is a real input", port.span, hint=hint)
        live = graph.cone([*graph.output_nodes, *(delays or ())])
        self.delays = delays or [node for node in live if node in graph.delays]
        super().__init__(graph, {node: at for at, node in enumerate([*graph.input_nodes, *self.delays])})
        self.net = Net(len(self.signals))
        self.logic = AndInverterGraph(self.net, UNLIMITED)
        try:
            self.starts_high = [self._starts_high(node) for node in self.delays]
            self.read(live)
            self.net.outputs = [self._output(node) for node in graph.output_nodes]
            for node in self.delays:
                self.net.outputs.append(self.compare("positive", graph.delays[node], levels(graph, node)[0]))
        except NotThreshold as fault:
            raise self._refusal(fault.node, "is not a threshold neuron") from None

    def at_least_zero(self, terms: WeightedSignals, bias: int) -> Literal:
        return self.net.share(terms, bias)

    def lookup(self, table: int, signals: Sequence[Literal]) -> Literal:
        cubes = table_cover(table, len(signals))
        products = [[signals[at] if at >= 0 else ~signals[~at] for at in cube] for cube in cubes]
        return self.logic.any_of([self.logic.all_of(literals) for literals in products])

    def _output(self, node: int) -> Literal:
        if not self.graph.types[node].logical:
            raise self._refusal(node, "is an output that is neither a bit nor bipolar")
        return self.compare("positive", node)

    def _starts_high(self, delay: int) -> bool:
        first = self.graph.types[self.graph.nodes[delay].args[0]]
        if first.low != first.high:
            raise self._refusal(delay, "has a delay whose first value varies", "give it a constant `init`")
        return first.low > levels(self.graph, delay)[0]

    def _refusal(self, node: int, why: str, hint: str = ONLY_THRESHOLDS) -> Error:
        neuron = self.graph.owners[node]
        return error(f"`{neuron.name}` {why}", neuron.span, hint=hint)
