"""The definition of the language: one row at a time, on exact numbers for as long as they stay exact."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from fractions import Fraction
from operator import mul

import numpy as np

from nndsl.diagnostics import Error, error
from nndsl.emit.numpy import module_operations
from nndsl.ir.graph import Graph, cone
from nndsl.ir.numbers import Number, integers, ratio, show, to_float, too_long
from nndsl.ir.ops import DRAWS, JUMPS, apply
from nndsl.passes.monotone_comparisons import Comparison, Contest, restated
from nndsl.runtime.row_error import RowError

Values = dict[int, Number]

LONG_DENOMINATOR = 10**3500
"""A delay's value is shortened from here on, which leaves a tick's arithmetic room below `EXACT_BITS`."""
SHORT_DIGITS = 30
SHORT_DENOMINATOR = 10**SHORT_DIGITS
SMALL_DIVISORS = math.lcm(*range(1, 101))
UNDERFLOW_DIGITS = 330


class Shortened(Fraction):
    """Stands for a fraction that grew too long, and lies on the same side as that of every simple number.

    A float would not do: a state that only approaches its threshold would be rounded onto it, and fire.
    """

    __slots__ = ()

    @classmethod
    def of(cls, value: Fraction) -> Shortened:
        """The middle of the value's cell, on a grid that has the short decimals and the simple fractions."""
        top, bottom = value.as_integer_ratio()
        # The grid is finer near 0, so that a small value keeps its digits for as long as a float would.
        zeros = min(max(bottom.bit_length() - top.bit_length(), 0) // 3, UNDERFLOW_DIGITS)
        cells = SMALL_DIVISORS * 10 ** (SHORT_DIGITS + zeros)
        cell, rest = divmod(top * cells, bottom)
        return cls(2 * cell + 1, 2 * cells) if rest else cls(value)


class Interpreter:
    def __init__(self, graph: Graph, roots: Iterable[int]) -> None:
        """Computes the roots, and whatever they depend on."""
        self.graph = graph
        # The nodes to evaluate, in order. Only the first tick needs the initial values of the delays.
        self.later = self.first = cone(graph.nodes, roots, graph.delays, inits=False)
        self.delays = [index for index in self.later if index in graph.delays]
        if self.delays:
            self.first = sorted({*self.later, *cone(graph.nodes, self.delays, {})})
        self.weights: dict[int, tuple[list[int], int]] = {}
        self.restated: dict[int, Comparison | Contest | None] = {}

    def tick(
        self,
        inputs: Sequence[Number],
        memory: Values | None = None,
        seed: int = 0,
        row: int = 0,
        tick: int = 0,
    ) -> Values:
        """The value of every node. `memory` is None on the first tick, and then comes from `remember`."""
        values: Values = {}
        for index in self.first if memory is None else self.later:
            node = self.graph.nodes[index]
            if node.op == "input":
                value = inputs[index]
            elif node.op == "const":
                value = node.value
            elif node.op == "delay":
                value = values[node.args[0]] if memory is None else memory[index]
            elif node.op in DRAWS:
                rows = np.array([row], np.uint64)
                value = float(getattr(module_operations, node.op)(node.value, (seed, rows, tick))[0])
            elif node.op == "sum":
                value = self._sum(index, node.weights, node.value, [values[arg] for arg in node.args])
            elif node.op in JUMPS:
                value = self._jump(index, values)
            else:
                value = apply(node.op, *(values[arg] for arg in node.args))
            if isinstance(value, float) and math.isnan(value):
                raise self._undefined(index, values, row, tick)
            values[index] = value
        return values

    def outcomes(
        self,
        rows: Iterable[Sequence[Number]],
        seed: int = 0,
        over_time: bool = False,
        memory: Values | None = None,
        row: int = 0,
        tick: int = 0,
    ) -> Iterator[Values | RowError]:
        """For each row, the value of every node, or the error if one is undefined.

        The rows are independent, or with `over_time` they are the ticks of one sequence, which an error ends.
        To continue an earlier run, give the `row` and `tick` to start at, and the `memory` from `remember`.
        """
        for inputs in rows:
            try:
                values = self.tick(inputs, memory, seed, row, tick)
            except RowError as fault:
                yield fault
                if over_time:
                    return
            else:
                yield values
            if over_time:
                memory, tick = self.remember(values), tick + 1
            else:
                row += 1

    def run(
        self,
        rows: Iterable[Sequence[Number]],
        seed: int = 0,
        over_time: bool = False,
        memory: Values | None = None,
        row: int = 0,
        tick: int = 0,
    ) -> Iterator[Values]:
        """As `outcomes`, but it raises the first error."""
        for outcome in self.outcomes(rows, seed, over_time, memory, row, tick):
            if isinstance(outcome, RowError):
                raise outcome
            yield outcome

    def remember(self, values: Values) -> Values:
        """The value that each delay has on the tick after these values."""
        memory = {delay: values[self.graph.delays[delay]] for delay in self.delays}
        for delay, value in memory.items():
            if type(value) is Fraction:
                # Once a state is not exact, it gains nothing by growing long again.
                longest = SHORT_DENOMINATOR if type(values[delay]) is Shortened else LONG_DENOMINATOR
                if value.denominator > longest:
                    memory[delay] = Shortened.of(value)
        return memory

    def _jump(self, index: int, values: Values) -> Number:
        """A comparison or an argmax, decided before any monotone function that could round it to a tie."""
        if index not in self.restated:
            self.restated[index] = restated(self.graph, index)
        node, question = self.graph.nodes[index], self.restated[index]
        if isinstance(question, Contest):
            given = dict(question.constants)
            scores = [question.sign * given.get(at, values[arg]) for at, arg in enumerate(question.nodes)]
            if question.entrant is None:
                return apply("argmax", *scores)
            return int((scores[question.entrant] == max(scores)) != question.negated)
        if question is not None:
            terms = [values[arg] for arg in question.terms]
            total = self._sum(index, [*question.terms.values()], question.bias, terms)
            # The difference of two infinities is NaN, where that of their sigmoids is 0.
            if not (isinstance(total, float) and math.isnan(total)):
                return apply(question.op, total)
        return apply(node.op, *(values[arg] for arg in node.args))

    def _sum(self, index: int, factors: Sequence[Number], bias: Number, terms: list[Number]) -> Number:
        """Added up exactly, and rounded once at the end if any term was already a float."""
        if index not in self.weights:
            # A row of a matrix keeps its own integers, so they are not worked out again with the bias.
            tops, bottom = integers(factors)
            (factor, offset), scale = integers([ratio(1, bottom), bias])
            self.weights[index] = [*(top * factor for top in tops), offset], scale
        weights, scale = self.weights[index]
        if {*map(type, terms)} == {int}:
            total = ratio(sum(map(mul, weights, [*terms, 1])), scale)
            return to_float(total) if too_long(total) else total
        rounded = [
            term if w > 0 else -term for w, term in zip(weights, terms) if w and isinstance(term, float)
        ]
        if infinite := [term for term in rounded if math.isinf(term)]:
            return sum(infinite)
        numerators, denominator = integers(
            [*(term if weight else 0 for weight, term in zip(weights, terms)), 1]
        )
        total = ratio(sum(map(mul, weights, numerators)), scale * denominator)
        return to_float(total) if rounded or too_long(total) else total

    def _undefined(self, index: int, values: Values, row: int, tick: int) -> Error:
        node, neuron = self.graph.nodes[index], self.graph.owners.get(index)
        args = [show(values[arg]) for arg in node.args]
        signs = {"div": " / ", "mul": " * ", "pow": " ** "}
        cause = signs[node.op].join(args) if node.op in signs else f"{node.op}({', '.join(args)})"
        cause = "infinity - infinity" if node.op == "sum" else cause
        subject = f"`{neuron.name}`" if neuron else "a claim"
        fault = error(
            f"{subject} is undefined",
            neuron.span if neuron else None,
            hint=f"it needs {cause}, which is not a number; keep it in range, as with `max` or `abs`",
        )
        return RowError(fault, row, tick, timed=bool(self.graph.delays))
