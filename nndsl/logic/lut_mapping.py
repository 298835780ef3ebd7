"""Covers a circuit with as few three-input gates as it can find, since each is one AVX-512 instruction.

The method is that of FPGA mappers: list each gate's cuts, choose by area flow, then improve by exact area.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence

from nndsl.logic.circuit import COLUMNS, Lut, evaluate

Cut = frozenset[int]
CUTS_KEPT = 8
# A longer chain of gates with one reader each is not followed to its end, which keeps the time linear.
REACH = 40


def cover(gates: Sequence[Lut], roots: Sequence[int]) -> dict[int, Lut]:
    """The gates to compute, in an order that keeps few values live at once."""
    live = _in_order({at: gate.inputs for at, gate in enumerate(gates) if gate.inputs}, roots)
    readers = Counter([*roots, *(source for at in live for source in gates[at].inputs)])
    cuts: dict[int, list[Cut]] = {}
    flow = [0.0] * len(gates)
    for at in live:
        found = {Cut()}
        for source in gates[at].inputs:
            options = [Cut([source]), *cuts.get(source, ())]
            found = {both for cut in found for other in options if len(both := cut | other) <= 3}
        cuts[at] = sorted(found, key=lambda cut: (sum([flow[leaf] for leaf in cut]), len(cut), sum(cut)))[
            :CUTS_KEPT
        ]
        flow[at] = (1 + sum([flow[leaf] for leaf in cuts[at][0]])) / readers[at]

    best = {at: options[0] for at, options in cuts.items()}
    uses = Counter([*roots, *(leaf for at in _in_order(best, roots) for leaf in best[at])])

    def count(cut: Cut, change: int, reach: float = math.inf) -> tuple[int, list[int]]:
        """Adds `change` to each leaf's reference count. Gives the gates gained or freed, and all touched."""
        touched, gates_moved = list(cut), 0
        for leaf in touched:
            uses[leaf] += change
            if uses[leaf] == (change > 0) and leaf in best and gates_moved < reach:
                gates_moved += 1
                touched += best[leaf]
        return gates_moved, touched

    def cost(cut: Cut) -> int:
        gates_moved, touched = count(cut, 1, REACH)
        uses.subtract(touched)
        return gates_moved

    for _ in range(3):
        for at in live:
            if len(cuts[at]) > 1 and not uses[at]:
                best[at] = min(cuts[at], key=cost)
            elif len(cuts[at]) > 1:
                freed, touched = count(best[at], -1, REACH)
                if freed >= REACH:
                    uses.update(touched)
                    continue
                # On a tie the choice changes, which lets a later pass find what this one could not.
                best[at] = min(cuts[at], key=lambda cut: (cost(cut), cut == best[at]))
                count(best[at], 1)
    leaves = {at: sorted(cut) for at, cut in best.items()}
    return {at: Lut(_table(gates, at, leaves[at]), tuple(leaves[at])) for at in _in_order(leaves, roots)}


def _in_order(inputs: Mapping[int, Collection[int]], roots: Sequence[int]) -> list[int]:
    """Depth first from the roots, each gate after its inputs."""
    done: dict[int, None] = {}
    waiting = list(reversed(roots))
    while waiting:
        at = waiting[-1]
        if at in inputs and at not in done:
            if missing := [source for source in inputs[at] if source in inputs and source not in done]:
                waiting += missing
                continue
            done[at] = None
        waiting.pop()
    return list(done)


def _table(gates: Sequence[Lut], top: int, leaves: Sequence[int]) -> int:
    tables = dict(zip(leaves, COLUMNS))
    waiting = [top]
    while waiting:
        gate = gates[waiting[-1]]
        if missing := [source for source in gate.inputs if source not in tables]:
            waiting += missing
        else:
            tables[waiting.pop()] = evaluate(gate.table, [tables[source] for source in gate.inputs])
    return tables[top]
