"""Satisfiability: can a bit of a formula be 1? This chooses the methods, and races them."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from nndsl.diagnostics import Span
from nndsl.ir.graph import Port
from nndsl.ir.types import REAL
from nndsl.logic.circuit import Circuit, Unsuitable
from nndsl.runtime.choose_backend import has_llvm
from nndsl.verify import sat_sweeping
from nndsl.verify.bdd_search import decide_by_diagram
from nndsl.verify.bounding.branch_and_bound import BranchAndBound
from nndsl.verify.bounding.input_splitting import TIE
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.formula import Formula
from nndsl.verify.interval_thresholds import loosened
from nndsl.verify.portfolio import Answer, Search, Stuck, race
from nndsl.verify.smt import solve_exactly

MOST_GATES = 500_000
SMALL_WORK, PYTHON_WORK, NATIVE_WORK = 1 << 31, 1 << 40, 1 << 50
"""In gates times rows: on Python's integers a moment and some minutes, and as many minutes on native code."""
COMPILE_SECONDS = 1e-4
"""For each gate. Compiling cannot pause, so sweeping first gets about half as long as that will take."""
FEW_BITS = 16
SOLVER_TERMS = 400
"""The solver waits a second for each so many weights, unless bounds give up first."""
NEAR_NODES, NEAR_TERMS, NEAR_SECONDS = 100, 16, 0.1


def circuit_of(formula: Formula, variables: list[int], roots: list[int]) -> Circuit | None:
    nowhere = Span(formula.graph.source, 0, 0)
    inputs, outputs = ([Port("", tuple(nodes), (len(nodes),), nowhere)] for nodes in (variables, roots))
    try:
        return Circuit(replace(formula.graph, inputs=inputs, outputs=outputs), roots, MOST_GATES)
    except Unsuitable:
        return None


def solve(formula: Formula, root: int, head_start: float = 0) -> Search[Answer]:
    """Where bounds race the exact solver, they have at least `head_start` seconds to themselves."""
    if (value := formula.value(root)) is not None:
        return Answer({} if value else None, "by algebra")
    variables = formula.variables(root)
    finite = all(formula.types[index].bit for index in variables)
    if finite and (circuit := circuit_of(formula, variables, [root])):
        work = len(circuit.gates) << len(variables)
        if work <= SMALL_WORK and len(variables) <= sat_sweeping.NATIVE_BITS:
            return sat_sweeping.enumerate_small(circuit)
        wait = max(0.5, COMPILE_SECONDS * len(circuit.gates))
        native = [(wait, _enumerate(circuit, work))] if work <= NATIVE_WORK else []
        return (yield from race((0, sat_sweeping.sweep(circuit)), *native, (2, decide_by_diagram(circuit))))
    if _refuted_near_the_root(formula, root):
        return Answer(None, "from the last few neurons alone")
    yield
    try:
        boxes = BranchAndBound(formula, root)
    except Stuck:
        return (yield from _exactly(formula, root))
    if finite and len(variables) <= FEW_BITS:
        return (yield from race((5, _exactly(formula, root)), (0, boxes.search())))
    if answer := boxes.sample():
        return answer
    if finite and formula.enclosures:
        return (
            yield from race((0, _loosely(formula, root)), (2, _exactly(formula, root)), (2, boxes.search()))
        )
    # The solver is at its best on a few neurons, and would only be in the way on hundreds.
    cone = formula.cone(root)
    terms = sum(len(formula.nodes[index].args) for index in cone)
    wait = max(min(5, max(0, len(cone) - 100) / 100), terms / SOLVER_TERMS - 5, head_start)
    # It has a thread of its own, so its turns are only spent waiting.
    shares = (0.1, 1) if wait >= 1 else ()
    return (yield from race((wait, _exactly(formula, root)), (0, boxes.search()), shares=shares))


def _enumerate(circuit: Circuit, work: int) -> Search[Answer]:
    if has_llvm():
        return (yield from sat_sweeping.enumerate_native(circuit.graph))
    if work > PYTHON_WORK:
        raise Stuck("it is too large to enumerate")
    return (yield from sat_sweeping.enumerate_in_blocks(circuit))


def _refuted_near_the_root(formula: Formula, root: int) -> bool:
    """Whether the bit is 0 even with all but the nodes nearest to it replaced by free variables.

    A claim such as `y <= 1` holds whatever goes into the last activation, however large the rest is.
    """
    if len(formula.cone(root)) <= 2 * NEAR_NODES:
        return False
    near, free = [root], []
    for index in near:
        node = formula.nodes[index]
        if node.op == "input" or (node.args and (len(near) > NEAR_NODES or len(node.args) > NEAR_TERMS)):
            free.append(index)
        else:
            near += [arg for arg in node.args if arg not in near]
    top = Formula()
    bit = top.copy(formula.graph, sorted(near), {index: top.variable(REAL) for index in free})[root]
    with closing(solve_exactly(top, bit, NEAR_SECONDS)) as search:
        try:
            next(search)
        except StopIteration as done:
            return done.value.point is None
        except Stuck:
            pass
    return False


def _loosely(formula: Formula, root: int) -> Search[Answer]:
    """Solves a circuit that over-approximates the formula, and checks any solution against the formula."""
    if not (made := loosened(formula, root)):
        raise Stuck("it is not a circuit")
    loose, found = made
    point, how = yield from solve(loose, found[root])
    if point is not None:
        point = {index: point.get(found[index], 0) for index in formula.variables(root)}
        if not settle(formula, root, point):
            raise Stuck(TIE)
    return Answer(point, how)


def _exactly(formula: Formula, root: int) -> Search[Answer]:
    answer = yield from solve_exactly(formula, root)
    if answer.point is not None and not settle(formula, root, answer.point):
        raise Stuck(TIE)
    return answer
