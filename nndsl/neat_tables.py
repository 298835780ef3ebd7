"""Puts neat-python's networks straight into a table of units, for a population.

What an activation or an aggregation means is not written here. The importer is asked once for each, on a
network of one node, and its answer is used for every node of that kind.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from importlib import import_module
from math import isfinite
from operator import mul
from typing import Any, NamedTuple

from nndsl.api import from_neat
from nndsl.ir.graph import Graph
from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import floats, to_float
from nndsl.passes.lower import lower
from nndsl.passes.lowered_program import Ties
from nndsl.passes.schedule import schedule
from nndsl.runtime.native.fused import Fused
from nndsl.runtime.native.unit_table import ZERO, Operation, UnitTable

Function = Callable[..., float]


def _probe(activation: Function, aggregation: Function, count: int) -> Graph:
    inputs = [-1 - at for at in range(max(count, 1))]
    node = 0, activation, aggregation, 0.0, 1.0, [(key, 1.0) for key in inputs[:count]]
    return from_neat(import_module("neat.nn").FeedForwardNetwork(inputs, [0], [node])).ir


@cache
def _activation(function: Function) -> Operation:
    return Operation(Fused.of(_probe(function, import_module("neat.aggregations").sum_aggregation, 1)))


class _Aggregation(NamedTuple):
    """Units over numbered values: 0, then the weighted inputs, then the units' own results."""

    units: list[tuple[Operation, list[int], list[float], float, float]]
    shares: list[float] | None
    """If it is only a weighted sum, as a mean is, then the weights."""


@cache
def _aggregation(function: Function, count: int) -> _Aggregation:
    graph = _probe(import_module("neat.activations").identity_activation, function, count)
    terms, bias = open_sums(graph, {graph.output_nodes[0]: 1})
    if count and not bias and terms.keys() == set(range(count)):
        return _Aggregation([], [to_float(terms[at]) for at in range(count)])
    plan = schedule(lower(graph, graph.output_nodes, "float64", Ties.ROUNDED))
    places, found = {node: 1 + node for node in range(count)}, _Aggregation([], None)
    for node, value in plan.constants.items():
        places[node] = 1 + len(places)
        found.units.append((Operation(""), [0], [0.0], 1.0, value))
    for kind, op, units in plan.groups:
        for unit in units:
            args = [places[source] for source in unit.sources]
            weights = floats(unit.weights).tolist() or [1.0] * len(args)
            offset = unit.scale * to_float(unit.bias) + unit.offset
            places[unit.target] = 1 + len(places)
            found.units.append((Operation(op, kind == "pair"), args, weights, unit.scale, offset))
    return found


class NeatTable:
    def __init__(self, inputs_each: int) -> None:
        self.table = UnitTable(inputs_each)
        self._codes: dict[Function, int] = {}
        self._sum = import_module("neat.aggregations").sum_aggregation
        self._recurrent = import_module("neat.nn").RecurrentNetwork

    def add(self, net: Any) -> bool:
        """False, with nothing added, for a network that is unusual. The importer will run or refuse that."""
        table = self.table
        lists: list[list[Any]] = [table.levels, table.units, table.sources, table.weights]
        sizes = list(map(len, lists))
        try:
            self._add(net, sizes)
        except Exception:
            for own, size in zip(lists, sizes):
                del own[size:]
            return False
        return True

    def _add(self, net: Any, sizes: list[int]) -> None:
        table, codes, add = self.table, self._codes, self.table.add
        inputs, keys = table.leaves(table.inputs_each), list[int]()
        made = read = dict(zip(net.input_nodes, inputs))
        if isinstance(net, self._recurrent):
            # Every node is read as it was a tick ago, and one that is never evaluated stays at 0.
            keys = [node[0] for node in net.node_evals]
            read = _ZeroIfMissing(zip(keys, table.leaves(len(keys))))
            read.update(made)
        for key, activation, aggregation, bias, response, links in net.node_evals:
            if (code := codes.get(activation)) is None:
                code = codes[activation] = table.code(_activation(activation))
            sources, weights = [read[source] for source, _ in links], [weight for _, weight in links]
            if aggregation is not self._sum or not links:
                sources, weights = self._aggregate(aggregation, sources, weights)
            made[key] = add(code, sources, weights, response, bias)
        numbers = sum(table.units[sizes[1] :]) + sum(table.weights[sizes[3] :])
        distinct = len(made) == len(inputs) + len(net.node_evals)
        if not (isfinite(numbers) and distinct and net.output_nodes):
            raise ValueError
        table.inputs += inputs
        table.outputs += [made.get(key, ZERO) for key in net.output_nodes]
        table.states += [read[key] for key in keys]
        table.nexts += [made[key] for key in keys]

    def _aggregate(
        self, function: Function, sources: list[int], weights: list[float]
    ) -> tuple[list[int], list[float]]:
        """Sources and weights whose plain sum is the aggregate."""
        table, (units, shares) = self.table, _aggregation(function, len(sources))
        if shares:
            return sources, list(map(mul, weights, shares))
        plain = table.code(Operation(""))
        values = [ZERO, *(table.add(plain, [x], [weight], 1, 0) for x, weight in zip(sources, weights))]
        for operation, args, factors, scale, offset in units:
            values.append(
                table.add(table.code(operation), [values[at] for at in args], factors, scale, offset)
            )
        return values[-1:], [1.0]


class _ZeroIfMissing(dict[int, int]):
    def __missing__(self, key: int) -> int:
        return ZERO
