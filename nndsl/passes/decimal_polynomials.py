"""Finds the values that are polynomials of the inputs, piece by piece, and how many digits they need.

Inputs and states are the *leaves*. Suppose that each is a multiple of 1/s, and lies within some m >= 1 of 0.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import reduce
from typing import NamedTuple

from nndsl.ir.graph import Node, cone
from nndsl.ir.numbers import Number, decimal, to_float
from nndsl.ir.ops import COMPARISONS, JUMPS, OPS
from nndsl.passes.lowered_program import Program

# Constants that need more places than this are trained weights, which tie too seldom to be worth any time.
LARGEST_DENOMINATOR = 10**6
HIGHEST_DEGREE = 8


class Polynomial(NamedTuple):
    """What is known of a value, once it is multiplied by its `divisors`."""

    denominator: int
    degree: int
    """It is a multiple of 1 / (denominator * s**degree)."""
    size: float
    """It lies within size * m**degree of 0."""
    error: float
    """Floats miss it by at most error * m**degree unit roundoffs."""
    leaves: frozenset[int] = frozenset()
    """Those that it reads, other than bits."""
    divisors: tuple[int, ...] = ()

    def times(self, other: Polynomial) -> Polynomial:
        return Polynomial(
            self.denominator * other.denominator,
            self.degree + other.degree,
            self.size * other.size,
            self.error * other.size + other.error * self.size + self.size * other.size,
            self.leaves | other.leaves,
            self.divisors + other.divisors,
        )


BIT = Polynomial(1, 0, 1, 0)


def covering(parts: Sequence[Polynomial]) -> Polynomial:
    """One that holds for each of these, which have the same divisors."""
    return Polynomial(
        math.lcm(*(part.denominator for part in parts)),
        max(part.degree for part in parts),
        max(part.size for part in parts),
        max(part.error for part in parts),
        frozenset().union(*{part.leaves for part in parts}),
        parts[0].divisors,
    )


class Polynomials:
    def __init__(self, program: Program, roots: Sequence[int]) -> None:
        """Looks at the roots and all that they come from."""
        graph, self.nodes = program.graph, program.nodes
        kinds = {node: graph.types[node] for node in graph.input_nodes}
        self.reals = {node for node, kind in kinds.items() if kind.grid is None}
        self.reals |= {state.node for state in program.states if state.rounds}
        kinds |= {state.node: graph.types[state.delay] for state in program.states}
        self.found: dict[int, Polynomial] = {
            node: BIT if kind.whole and kind.magnitude <= 1 else Polynomial(1, 1, 1, 1, frozenset([node]))
            for node, kind in kinds.items()
        }
        self.leaves = set(self.found)
        for index in cone(self.nodes, roots, {}):
            if index not in self.leaves and (own := self._of(self.nodes[index])) and _short(own):
                self.found[index] = own

    def common(self, indices: Sequence[int]) -> Polynomial | None:
        """One that holds for each of these nodes."""
        parts = self._with_same_divisors(indices)
        return found if parts and _short(found := covering(parts)) else None

    def _of(self, node: Node) -> Polynomial | None:
        if node.op in JUMPS:
            return BIT if node.op in COMPARISONS else BIT._replace(size=len(node.args))
        if node.op == "const":
            return _constant(node.value)
        if not all(arg in self.found for arg in node.args):
            return None
        if node.op == "sum":
            return self._sum(node)
        if node.op in ("mul", "square"):
            return self.found[node.args[0]].times(self.found[node.args[-1]])
        if node.op == "div":
            return self._quotient(*node.args)
        return self.common(node.args) if node.op in OPS and OPS[node.op].piecewise_linear else None

    def _quotient(self, dividend: int, divisor: int) -> Polynomial | None:
        top, bottom, fixed = self.found[dividend], self.found[divisor], self.nodes[divisor]
        if fixed.op == "const" and isinstance(fixed.value, int) and fixed.value:
            return (factor := _constant(Fraction(1, fixed.value))) and top.times(factor)
        if bottom.divisors:
            return None
        leaves, divisors = top.leaves | bottom.leaves, (*top.divisors, divisor)
        return top._replace(error=top.error + top.size, leaves=leaves, divisors=divisors)

    def _sum(self, node: Node) -> Polynomial | None:
        parts, terms = self._with_same_divisors(node.args), []
        one = self._product(parts[0].divisors)
        for part, weight in zip([one, *parts], (node.value, *node.weights)):
            if (factor := _constant(weight)) is None:
                return None
            terms.append(part.times(factor))
        size, error = sum(term.size for term in terms), sum(term.error for term in terms)
        return covering(terms)._replace(
            size=size, error=error + len(parts) * size, divisors=parts[0].divisors
        )

    def _with_same_divisors(self, indices: Sequence[int]) -> list[Polynomial]:
        """Empty unless all the nodes are polynomials."""
        if not all(index in self.found for index in indices):
            return []
        parts = [self.found[index] for index in indices]
        if not any(part.divisors for part in parts):
            return parts
        every = reduce(Counter.__or__, (Counter(part.divisors) for part in parts))
        lacking = [list((every - Counter(part.divisors)).elements()) for part in parts]
        divisors = tuple(every.elements())
        return [
            part.times(self._product(own))._replace(divisors=divisors) for part, own in zip(parts, lacking)
        ]

    def _product(self, indices: Sequence[int]) -> Polynomial:
        return reduce(Polynomial.times, (self.found[index] for index in indices), BIT)


def _constant(value: Number) -> Polynomial | None:
    size = abs(to_float(value))
    if not math.isfinite(size):
        return None
    denominator = (decimal(repr(size)) if isinstance(value, float) else value).as_integer_ratio()[1]
    return Polynomial(denominator, 0, size, size) if denominator <= LARGEST_DENOMINATOR else None


def _short(found: Polynomial) -> bool:
    few_factors = max(found.degree, len(found.divisors)) <= HIGHEST_DEGREE
    return few_factors and found.denominator <= LARGEST_DENOMINATOR and found.error < 2**53
