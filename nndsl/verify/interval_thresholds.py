"""Thresholds on bits whose weights are known only as intervals, over-approximated by a circuit.

Such a threshold fires if it does with every weight at its lowest, and does not if it does not with every
weight at its highest. Between the two a free bit decides, so a proof for the circuit is one for the
formula.
"""

from __future__ import annotations

import math
from fractions import Fraction

from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import Number
from nndsl.ir.types import BIT
from nndsl.verify.formula import Formula

Term = tuple[Number, Number, int]
"""The lowest and the highest that a weight may be, and the node on a grid that it multiplies."""


def loosened(formula: Formula, root: int) -> tuple[Formula, dict[int, int]] | None:
    """A formula on grids alone, and where each node on a grid is found in it. None if there is none."""
    loose = Formula()
    found = {formula.true: loose.true}
    for index in formula.cone(root):
        node = formula.nodes[index]
        if formula.types[index].grid is None:
            continue
        if node.op == "input":
            found[index] = loose.variable(BIT)
        elif all(arg in found for arg in node.args):
            found[index] = loose.copied(formula.graph, node, found)
        elif node.op in ("step", "zero") and (terms := _terms(formula, node.args[0])):
            terms = [(low, high, found[arg]) for low, high, arg in terms]
            sides = [terms, _negated(terms)] if node.op == "zero" else [terms]
            found[index] = loose.every(_threshold(loose, side) for side in sides)
        else:
            return None
    return (loose, found) if root in found else None


def _terms(formula: Formula, total: int) -> list[Term] | None:
    weights, bias = open_sums(formula.graph, {total: 1})
    terms = [(bias, bias, formula.true)]
    for index, weight in weights.items():
        node = formula.nodes[index]
        if formula.types[index].grid is not None:
            terms.append((weight, weight, index))
            continue
        factors = [(index, formula.true), *((node.args, node.args[::-1]) if node.op == "mul" else ())]
        for factor, arg in factors:
            kind = formula.enclosures.get(factor)
            if kind and kind.magnitude < math.inf and formula.types[arg].grid is not None:
                low, high = sorted(weight * Fraction(end) for end in (kind.low, kind.high))
                terms.append((low, high, arg))
                break
        else:
            return None
    return terms


def _negated(terms: list[Term]) -> list[Term]:
    return [(-high, -low, arg) for low, high, arg in terms]


def _lowest(f: Formula, terms: list[Term]) -> int:
    """A sum that is never above the true one."""
    below = sum((high - low) * min(f.types[arg].low, 0) for low, high, arg in terms)
    return f.sum([(arg, low) for low, _, arg in terms], below)


def _threshold(f: Formula, terms: list[Term]) -> int:
    surely = f.at_least(_lowest(f, terms), f.false)
    perhaps = f.at_least(f.false, _lowest(f, _negated(terms)))
    return f.some([surely, f.every([perhaps, f.variable(BIT)])])
