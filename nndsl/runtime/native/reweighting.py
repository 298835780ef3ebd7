"""One compiled plan for a network, and copies of it with other weights, made without compiling again.

The network is planned twice, with a different code in the place of each weight. The numbers in which the two
plans differ show where every weight went, however the planner laid them out.
"""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from nndsl.ir.graph import Graph, Node
from nndsl.ir.numbers import Array, Decimals, to_float
from nndsl.ir.ops import JUMPS
from nndsl.ir.weights import FIXED
from nndsl.passes.autodiff import parameter_dependents
from nndsl.passes.bind_parameters import bind_parameters
from nndsl.passes.lowered_program import Ties
from nndsl.runtime.engine import Engine, InterpreterEngine
from nndsl.runtime.filtered_engine import FilteredEngine
from nndsl.runtime.float_runner import Job
from nndsl.runtime.native.driver import Plan
from nndsl.runtime.native.native_runner import NativeRunner
from nndsl.runtime.sequence_engine import SequenceEngine

# Codes count down from here. No pass treats such a weight specially, as some do with 0, 1 or a positive one.
FIRST_CODE = -2


class Reweighting:
    def __init__(self, graph: Graph, threads: int) -> None:
        """`graph` has trainable sums."""
        self.graph, self.threads = graph, threads
        self._plans: dict[str, tuple[Plan, Array, Array]] = {}
        terms: list[tuple[Array, Array, Array]] = []
        self._firsts: dict[int, int] = {}
        """For each trainable sum, the number of its bias. Those of its weights follow."""
        count = 0
        for index, node in enumerate(graph.nodes):
            if node.op == "trainable_sum":
                self._firsts[index], weights = count, node.trainable
                params, factors = zip((FIXED, node.value), *weights.biases)
                terms.append(
                    (np.full(len(params), count), np.array(params), np.array(list(map(to_float, factors))))
                )
                terms.append((count + 1 + np.arange(len(weights)), weights.param_array, weights.factor_array))
                count += 1 + len(weights)
        self._numbers, self._params, self._factors = (np.concatenate(part) for part in zip(*terms))
        self.coded, self._doubled = (self._coded(scale) for scale in (1, 2))

    @classmethod
    def of(cls, graph: Graph, threads: int) -> Reweighting | None:
        """None if how the network is compiled depends on its weights, as it does with a threshold on them."""
        dependents = parameter_dependents(graph.nodes).intersection(graph.cone(graph.output_nodes))
        if not dependents or any(graph.nodes[index].op in JUMPS for index in dependents):
            return None
        reweighting = cls(graph, threads)
        program = reweighting.coded.program
        return None if program.filtered or program.compares_reals else reweighting

    def _coded(self, scale: int) -> NativeRunner:
        nodes = list(self.graph.nodes)
        for index, first in self._firsts.items():
            args, layer = nodes[index].args, nodes[index].layer
            codes = scale * (FIRST_CODE - first - np.arange(1.0 + len(args)))
            nodes[index] = Node(
                "sum" if args else "const", args, Decimals(codes[1:]), int(codes[0]), layer=layer
            )
        # The types are those of the trainable graph, which hold whatever the weights.
        coded = replace(self.graph, nodes=nodes, params=[])
        return NativeRunner(Job(coded, coded.output_nodes, "float64", self.threads, Ties.FLAGGED), False)

    def engine(self, values: Array) -> Engine:
        """`values` has a float for each parameter, and then a 1, which `FIXED` picks out."""
        weights = np.bincount(self._numbers, values[self._params] * self._factors)
        graph = self.coded.graph

        def oracle() -> InterpreterEngine:
            bound = bind_parameters(self.graph, self.graph.nodes, Decimals(values[:-1]))
            return InterpreterEngine(bound, graph.output_nodes, "float64")

        kind = SequenceEngine if graph.delays else FilteredEngine
        return kind(
            graph, graph.output_nodes, "float64", self.threads, lambda _: _Runner(self, weights), oracle
        )

    def plan(self, name: str, weights: Array) -> Plan:
        if name not in self._plans:
            plan, other = (getattr(runner, name) for runner in (self.coded, self._doubled))
            places = np.flatnonzero(plan.floats != other.floats)
            self._plans[name] = plan, places, (FIRST_CODE - plan.floats[places]).astype(np.intp)
        plan, places, numbers = self._plans[name]
        own = plan.copy()
        own.floats[places] = weights[numbers]
        return own


def _reweighted(name: str) -> Any:
    """The property `name` of a `NativeRunner`, with the runner's own weights in the shared plan."""

    def plan(runner: _Runner) -> Plan:
        return runner.reweighting.plan(name, runner.weights)

    return cached_property(plan)


class _Runner(NativeRunner):
    def __init__(self, reweighting: Reweighting, weights: Array) -> None:
        # All that does not hold a weight is shared, and is not worked out again.
        shared = vars(reweighting.coded)
        vars(self).update({name: shared[name] for name in shared.keys() - {"blocks", "rows", "start"}})
        self.reweighting, self.weights = reweighting, weights

    blocks, rows, start = _reweighted("blocks"), _reweighted("rows"), _reweighted("start")

    def sequential(self) -> tuple[Plan, str]:
        """Straight-line code would have the weights in its instructions."""
        return self.rows, self.dtype
