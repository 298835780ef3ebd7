"""Cuts and windows: pieces of a network that are small enough to simulate on every row."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from functools import cache

import numpy as np

from nndsl.synth.threshold_identification import Bits, all_rows
from nndsl.synth.threshold_net import Net, ThresholdGate

MOST_NODES = 60
MOST_USERS = 80
SPARE_LEAVES = 4

WindowLogic = tuple[int, tuple[ThresholdGate, ...]]
"""The number of leaves, and the neurons with their sources renumbered. It serves as a cache key."""

_rows = cache(all_rows)


def cut(net: Net, root: int, opened: Iterable[int], most: int) -> list[int] | None:
    """A reconvergence-driven cut of at most `most` leaves, with `opened` inside it."""
    inside = {root, *opened}
    leaves = {source for node in inside for source in net.units[node].sources} - inside
    seen = inside | leaves
    best = sorted(leaves) if len(leaves) <= most else None
    while len(seen) < MOST_NODES:
        choices = [(len(set(net.units[n].sources) - seen), -n) for n in leaves if n in net.units]
        if not choices:
            break
        added, node = min(choices)
        # The cut may pass its limit for a while, since it shrinks again where paths reconverge.
        if len(leaves) + added - 1 > most + SPARE_LEAVES and added > 1:
            break
        fresh = set(net.units[-node].sources) - seen
        leaves = leaves - {-node} | fresh
        seen |= fresh
        if len(leaves) <= most:
            best = sorted(leaves)
    return best


def is_cut(net: Net, root: int, leaves: list[int]) -> bool:
    """Whether every path from an input to `root` meets a leaf. False also if the cone is too large."""
    seen, waiting = set(leaves), [root]
    while waiting and waiting[-1] in net.units and len(seen) < 3 * MOST_NODES:
        fresh = set(net.units[waiting.pop()].sources) - seen
        seen |= fresh
        waiting += fresh
    return not waiting


def window(net: Net, root: int, leaves: list[int]) -> tuple[list[int], WindowLogic]:
    """The leaves, then the divisors (functions of the leaves that do not use `root`), then `root`."""
    place = {leaf: at for at, leaf in enumerate(leaves)}
    waiting = [root]
    while waiting:
        if needs := [source for source in net.units[waiting[-1]].sources if source not in place]:
            waiting += needs
        else:
            place.setdefault(waiting.pop(), len(place))
    del place[root]
    nodes = list(place)
    met: Counter[int] = Counter()
    for node in nodes:
        for user in sorted(net.users[node])[:MOST_USERS]:
            met[user] += 1
            whole = met[user] == len(net.units[user].sources)
            if whole and user != root and user not in place and len(nodes) < MOST_NODES:
                place[user] = len(nodes)
                nodes.append(user)
    nodes.append(root)
    units = [net.units[node] for node in nodes[len(leaves) :]]
    renumbered = (ThresholdGate(tuple([place[s] for s in u.sources]), u.weights, u.bias) for u in units)
    return nodes, (len(leaves), tuple(renumbered))


def tables(logic: WindowLogic) -> Bits:
    """(nodes, rows), over every value of the leaves."""
    leaves, units = logic
    values = np.empty((leaves + len(units), 1 << leaves), bool)
    values[:leaves] = _rows(leaves)
    for at, unit in enumerate(units, leaves):
        values[at] = unit.fire(values[list(unit.sources)])
    return values
