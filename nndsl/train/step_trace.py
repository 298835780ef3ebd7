"""The working of each step of training, as a textbook sets it out."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from itertools import permutations
from typing import TYPE_CHECKING

import numpy as np

from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Number, show
from nndsl.runtime.interpreter import Interpreter

if TYPE_CHECKING:
    from nndsl.runtime.native.training_loop import Loop
    from nndsl.train.objective import Problem

MOST_ROWS = 1000
DIGITS = 9


class Working:
    """Words the steps, up to a limit."""

    def __init__(self, graph: Graph, say: Callable[[str], object]) -> None:
        self.graph, self.say, self.rows = graph, say, 0
        roles = _roles(graph)
        self.names = [
            p.name or roles.get(p.node) or "?({}:{})".format(*p.span.source.position(p.span.start))
            for p in graph.params
        ]

    def row(self, epoch: int, row: int, inputs: Sequence[Number]) -> bool:
        """False once there has been enough."""
        self.rows += 1
        if self.rows <= MOST_ROWS:
            self.say(f"epoch {epoch}, row {row + 1}: {_pairs(zip(self.graph.input_names, inputs), ' = ')}")
        elif self.rows == MOST_ROWS + 1:
            self.say(f"... the trace ends after {MOST_ROWS:,} rows, and training goes on")
        return self.rows <= MOST_ROWS

    def neuron(self, name: str, **values: Number | None) -> None:
        self.say(f"  {name}: {_pairs(((k, v) for k, v in values.items() if v is not None), ' ')}")

    def weights(self, values: Sequence[Number], before: Sequence[Number]) -> None:
        pairs = _pairs(zip(self.names, values), " = ")
        self.say(f"  new weights: {pairs}" if list(values) != list(before) else "  no change")


def _roles(graph: Graph) -> dict[int, str]:
    """A name for each node that is a neuron's only bias, or its only weight on a source."""
    sources = {node: neuron.name for node, neuron in graph.named.items()}
    sources.update(zip(graph.input_nodes, graph.input_names))
    found = defaultdict(list)
    for neuron in graph.neurons:
        total = neuron.node if neuron.sum is None else neuron.sum
        node = graph.nodes[total]
        # A term that is subtracted or scaled would not have the value that its name suggests.
        terms = [a for a, w in zip(node.args, node.weights) if w == 1] if node.op == "sum" else [total]
        for term in terms:
            if graph.nodes[term].op == "param":
                found[f"bias({neuron.name})"].append(term)
            elif graph.nodes[term].op == "mul":
                for source, weight in permutations(graph.nodes[term].args, 2):
                    if source in sources:
                        found[f"w({sources[source]}->{neuron.name})"].append(weight)
    return {nodes[0]: name for name, nodes in found.items() if len(nodes) == 1}


def _pairs(pairs: Iterable[tuple[str, Number]], between: str) -> str:
    return ", ".join(f"{name}{between}{show(value, DIGITS)}" for name, value in pairs)


class Tracer:
    """Runs the loop's own graph on the interpreter, to show what the loop computes."""

    def __init__(self, problem: Problem, loop: Loop, say: Callable[[str], object]) -> None:
        self.problem, self.loop = problem, loop
        self.working = Working(problem.shape.graph, say)
        self.neurons = [n for n in problem.shape.graph.neurons if n.node in problem.shape.moving]

    def epoch(self, epoch: int, rate: float) -> None:
        """Shows the steps that the epoch is about to take, and leaves the weights as they were."""
        if self.working.rows > MOST_ROWS:
            return
        loop, count = self.loop, len(self.problem.examples.x)
        first = loop.weights.copy()
        for at in range(0, count, loop.batch):
            rows, before = np.arange(at, min(at + loop.batch, count)), loop.weights.tolist()
            if not np.isfinite(before).all() or not all(self._row(epoch, r, before) for r in rows.tolist()):
                break
            loop.learn(rows, rate)
            self.working.weights(loop.weights.tolist(), before)
        loop.start(first)

    def _row(self, epoch: int, row: int, weights: list[float]) -> bool:
        problem, graph, examples = self.problem, self.problem.shape.graph, self.problem.examples
        if not self.working.row(epoch, row, examples.x[row].tolist()):
            return False
        columns, nodes = problem.objective.columns, list(problem.tape.nodes)
        for node, value in zip(columns, self.loop.row(row)):
            nodes[node] = nodes[node]._replace(op="const", args=(), value=value)
        params = [param._replace(value=value) for param, value in zip(graph.params, weights)]
        sums = {n.node: n.node if n.sum is None else n.sum for n in self.neurons}
        roots = [problem.objective.loss, *sums, *sums.values()]
        roots += [problem.slopes[node] for node in sums.values() if node in problem.slopes]
        with examples.placing():
            interpreter = Interpreter(replace(graph, nodes=nodes, params=params), roots)
            values = interpreter.tick(examples.x[row].tolist(), row=row)
        wanted = {h.node: t for h, t in zip(problem.shape.heads, examples.wanted[row].tolist()) if t == t}
        for neuron in self.neurons:
            target, slope = wanted.get(neuron.node), problem.slopes.get(sums[neuron.node])
            self.working.neuron(
                neuron.name,
                sum=values[sums[neuron.node]],
                output=values[neuron.node],
                target=target,
                error=None if target is None else target - values[neuron.node],
                delta=None if slope is None else -values[slope],
            )
        self.working.say(f"  loss {show(values[problem.objective.loss], DIGITS)}")
        return True
