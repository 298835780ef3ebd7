"""Keeps ties in generated code, which has no interpreter to hand a doubtful row to.

If a row's inputs are short decimals, then on paper a polynomial of them is a multiple of some last place.
While rounding errors stay below half of that place, the nearest multiple is the value on paper. So each value
that a jump reads, and each state that feeds one, is *snapped* to it. Other rows get the scale 0, which leaves
them as they are.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from nndsl.ir.builder import Builder
from nndsl.ir.graph import Neuron, Node
from nndsl.ir.ops import JUMPS
from nndsl.passes.decimal_polynomials import Polynomial, Polynomials, covering
from nndsl.passes.lowered_program import Program

# Each set of leaves costs a test of every row, so more sets than this share one test.
MOST_SETS = 8


def snapped(program: Program, remembered: Sequence[int] = ()) -> Program:
    """For a program that gives first states, `remembered` has the positions of those that a jump reads."""
    jumps = [index for index, node in enumerate(program.nodes) if node.op in JUMPS]
    firsts = [program.outputs[at] for at in remembered]
    if not jumps and not firsts:
        return program
    known = Polynomials(program, [*jumps, *firsts, *(state.next for state in program.states)])
    compared = {index: found for index in jumps if (found := known.common(program.nodes[index].args))}
    kept = {node: found for node in firsts if (found := known.common([node]))}
    unread = {state.node: at for at, state in enumerate(program.states) if state.rounds}
    read, waiting = [], [*compared.values()]
    for found in waiting:
        for at in (unread.pop(leaf) for leaf in found.leaves if leaf in unread):
            read.append(at)
            if later := known.common([program.states[at].next]):
                kept[program.states[at].next] = later
                waiting.append(later)
    if program.start:
        program = replace(program, start=snapped(program.start, sorted(read)))

    def can_snap(found: Polynomial) -> bool:
        # With no real leaf and no divisor, a value is on a grid, and lowering has made it exact.
        rounds = bool(found.divisors) or not known.reals.isdisjoint(found.leaves)
        return rounds and _room(found, program.dtype) > 0

    unsure = {
        index: found
        for index, found in compared.items()
        if can_snap(found) and not _compares_leaves(program.nodes, known, index)
    }
    # A snapped quotient keeps its ties, but is not the float nearest to its value, as a state must be.
    stored = {
        node: found
        for node, found in kept.items()
        if found.leaves and node not in known.leaves and not found.divisors and _room(found, program.dtype)
    }
    return _rewritten(program, unsure, stored, remembered) if unsure or stored else program


def _compares_leaves(nodes: Sequence[Node], known: Polynomials, jump: int) -> bool:
    """Leaves and constants need no care: floats are in the same order as the shortest decimals for them."""
    args, first = nodes[jump].args, nodes[nodes[jump].args[0]]
    if len(args) == 1 and first.op == "sum" and len(first.args) == 1 and first.weights[0] in (1, -1):
        args = first.args
    return all(arg in known.leaves or nodes[arg].op == "const" for arg in args)


def _room(found: Polynomial, dtype: str) -> int:
    """How large the leaves may be in units of their last place, to one digit; 0 if there is no room."""
    floats = np.finfo(dtype)
    # Snapping rounds too: once for each factor of the scale, and once in scaling.
    error = found.error + (1 + 2 * len(found.divisors)) * found.size
    # In units of the last place, the error stays below 0.45.
    spare = 0.9 / (float(floats.eps) * max(1, error * found.denominator))
    if spare < 1:
        return 0
    # With more digits than this, two decimals can round to the same float.
    room = int(min(spare ** (1 / max(1, found.degree)), 10**floats.precision))
    return int(str(room)[0].ljust(len(str(room)), "0"))


def _rewritten(
    program: Program, unsure: dict[int, Polynomial], stored: dict[int, Polynomial], remembered: Sequence[int]
) -> Program:
    builder, new, names = Builder(), dict[int, int](), dict[int, Neuron]()
    for index, node in enumerate(program.nodes):
        if node.op in ("input", "state"):
            new[index] = builder.add(node)
    scales = _scales(builder, new, names, [*unsure.values(), *stored.values()], program.dtype)
    made: dict[Node, int] = {}

    def once(op: str, *args: int) -> int:
        if (node := Node(op, args)) not in made:
            made[node] = builder.add(node)
        return made[node]

    def snap(index: int, found: Polynomial) -> int:
        scale = scales[found]
        for divisor in found.divisors:
            scale = once("mul", scale, once("abs", new[divisor]))
        return once("snap", new[index], scale)

    for index, node in enumerate(program.nodes):
        if index in unsure:
            new[index] = builder.op(node.op, *(snap(arg, unsure[index]) for arg in node.args))
        elif index not in new:
            new[index] = builder.copy(node, new)

    def kept(index: int) -> int:
        return snap(index, stored[index]) if index in stored else new[index]

    return replace(
        program,
        outputs=[kept(node) if at in remembered else new[node] for at, node in enumerate(program.outputs)],
        states=[state._replace(node=new[state.node], next=kept(state.next)) for state in program.states],
        nodes=builder.nodes,
        checks={new[node]: name for node, name in program.checks.items()},
        names=names | {new[node]: neuron for node, neuron in program.names.items()},
    )


def _scales(
    builder: Builder, new: dict[int, int], names: dict[int, Neuron], wanted: list[Polynomial], dtype: str
) -> dict[Polynomial, int]:
    """For each polynomial, a node that makes it a whole number, or is 0 on a row where that is not known."""
    many = len({found.leaves for found in wanted}) > MOST_SETS
    groups: dict[tuple[frozenset[int], int], list[Polynomial]] = defaultdict(list)
    for found in dict.fromkeys(wanted):
        groups[frozenset() if many else found.leaves, found.degree].append(found)
    scales: dict[Polynomial, int] = {}
    for group in groups.values():
        whole = covering(group)._replace(divisors=max((found.divisors for found in group), key=len))
        room, leaves = _room(whole, dtype), tuple(new[leaf] for leaf in sorted(whole.leaves))
        if not room or not leaves:
            scales |= dict.fromkeys(group, builder.const(whole.denominator if room else 0))
            continue
        base = builder.add(Node("decimal_scale", leaves, value=room))
        scale = builder.op("square", base) if whole.degree > 1 else base
        for _ in range(whole.degree - 2):
            scale = builder.op("mul", scale, base)
        scale = builder.sum((scale,), (whole.denominator,))
        names[scale] = Neuron("tie_scale", None, scale)
        scales |= dict.fromkeys(group, scale)
    return scales
