"""What the training loop computes in each step, found by running the loop's own graph on the interpreter."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nndsl.diagnostics import error
from nndsl.ir.builder import with_args
from nndsl.ir.graph import Node
from nndsl.ir.numbers import Number, to_float
from nndsl.passes.bind_parameters import bind_parameters
from nndsl.runtime.interpreter import Interpreter, Values
from nndsl.runtime.training_loop import TrainingLoop
from nndsl.runtime.training_windows import NO_WINDOW, Windows
from nndsl.train.objective import Problem
from nndsl.train.training_step import on_paper

LONGEST_WINDOW = 1000


class StepValues(NamedTuple):
    rows: Iterator[tuple[int, Values]]
    """Each row of the step, with the values of the nodes on it."""
    before: list[Number]
    after: list[Number]
    """The weights."""


class Replay:
    def __init__(
        self,
        problem: Problem,
        loop: TrainingLoop,
        windows: Windows | None,
        nodes: Sequence[int],
        exact: bool = False,
    ) -> None:
        """`nodes` are those whose values are wanted. With `exact`, short decimals stay exact."""
        self.exact = exact
        if windows and windows.size > LONGEST_WINDOW:
            hint = f"give a `--window` of at most {LONGEST_WINDOW:,}, or leave out `--trace`"
            raise error(f"gradients through {windows.size:,} ticks are too many to trace", hint=hint)
        self.problem, self.loop, self.windows, self.states = problem, loop, windows, problem.objective.states
        self.roots = [*nodes, *(node for state in self.states for node in (state.next, state.gradient_out))]
        self._first_states: dict[int, dict[int, Number]] = {}

    def steps(self, rate: float) -> Iterator[StepValues]:
        """Those that the next epoch will take, while the weights are finite. The loop is left as it was."""
        loop, windows, count = self.loop, self.windows, len(self.problem.examples.x)
        if windows:
            lines = windows.steps(np.arange(len(windows)), loop.batch)[0]
            batches = [line[line != NO_WINDOW] for line in lines]
        else:
            batches = [np.arange(at, min(at + loop.batch, count)) for at in range(0, count, loop.batch)]
        before = loop.weights.tolist()
        old = [on_paper(weight) for weight in before]
        for done, batch in enumerate(batches, 1):
            if not np.isfinite(before).all():
                return
            # A window starts from the state that earlier weights left, so the steps are all taken again.
            with loop.rehearsal():
                loop.learn(np.concatenate(batches[:done]), rate)
                after = loop.weights.tolist()
            # A weight that stays must show no change, whichever way it was rounded.
            new = [kept if now == was else on_paper(now, was) for now, was, kept in zip(after, before, old)]
            yield StepValues(self._rows(batch.tolist(), old if self.exact else before), old, new)
            before, old = after, new

    def _rows(self, batch: list[int], weights: Sequence[Number]) -> Iterator[tuple[int, Values]]:
        for item in batch:
            if self.windows:
                yield from self._ticks(self.windows, item, weights)
            else:
                yield item, self._values(item, weights, {})

    def _ticks(self, windows: Windows, window: int, weights: Sequence[Number]) -> list[tuple[int, Values]]:
        rows, found = windows.rows(window), []
        gradients: dict[int, Number] = {state.gradient_in: 0 for state in self.states}
        tape = [self._first_states[window] if windows.position[window] else {}]
        for row in rows:
            values = self._values(row, weights, tape[-1] | gradients)
            tape.append({state.node: to_float(values[state.next]) for state in self.states})
        self._first_states[window + 1] = tape.pop()
        for row in reversed(rows):
            values = self._values(row, weights, tape.pop() | gradients)
            gradients = {state.gradient_in: to_float(values[state.gradient_out]) for state in self.states}
            found.append((row, values))
        return found[::-1]

    def _values(self, row: int, weights: Sequence[Number], given: Mapping[int, Number]) -> Values:
        objective, examples = self.problem.objective, self.problem.examples
        # The delays that are left were computed beforehand, and nothing but a column reads them.
        nodes = [Node("const") if node.op == "delay" else node for node in objective.nodes]
        for state in self.states:
            nodes[state.node] = Node("sum", nodes[state.node].args[:1], (1,))  # As on the first tick.
        for node, value in (*zip(objective.columns, self.loop.row(row)), *given.items()):
            nodes[node] = Node("const", value=on_paper(value) if self.exact else value)
        graph, roots = replace(objective.graph, delays={}), self.roots
        if order := self._order:
            place = {index: at for at, index in enumerate(order)}
            nodes = [
                with_args(nodes[index], tuple(place[arg] for arg in nodes[index].args)) for index in order
            ]
            neurons = [neuron._replace(node=place[neuron.node]) for neuron in graph.neurons]
            graph, roots = replace(graph, neurons=neurons), [place[root] for root in roots]
        interpreter = Interpreter(bind_parameters(graph, nodes, weights), roots)
        with examples.placing():
            values = interpreter.tick(examples.x[row].tolist(), row=row)
        return {order[at]: value for at, value in values.items()} if order else values

    @cached_property
    def _order(self) -> list[int]:
        """The nodes with each after its arguments, or none if they are so already.

        The copies that `with_held_inits` makes stand after their readers. They are columns, and read nothing.
        """
        nodes, inputs = self.problem.objective.nodes, len(self.problem.objective.graph.input_nodes)
        late = {arg for index, node in enumerate(nodes) for arg in node.args if arg > index}
        return sorted(range(len(nodes)), key=lambda at: at >= inputs and at not in late) if late else []
