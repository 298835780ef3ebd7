"""Resubstitution: makes a network smaller by expressing one neuron at a time through others.

A rewrite keeps the neuron's value for every value of the leaves of a window round it. That is checked row by
row in whole numbers, or holds by algebra, so each rewrite is proved, however large the network.
"""

from __future__ import annotations

import random
from collections.abc import Iterable

import numpy as np

from nndsl.synth.search_budget import Budget
from nndsl.synth.symmetric_functions import count_digits
from nndsl.synth.threshold_identification import Weights, separate
from nndsl.synth.threshold_net import Net, ThresholdGate, node_of
from nndsl.synth.windows import WindowLogic, cut, is_cut, tables, window

# Small windows go first, since a wide neuron hides the adders and parities that they find.
WINDOWS = (3, 4, 6, 8, 11, 14)
MOST_USERS = 12
MOST_REMEMBERED = 100_000
IDLE_ROUNDS = 3
HEAVIEST_VETO = 10_000
WIDEST_MERGE = 256


def shrink(net: Net, fan_in: int, budget: Budget) -> Net:
    """An equal network. No neuron that it writes has more than `fan_in` sources."""
    search = _Resubstitution(net, fan_in, budget)
    search.eliminate_all(2)
    search.count_parities()
    for leaves in WINDOWS:
        search.eliminate_all(leaves)
    idle = 0
    while idle < IDLE_ROUNDS and not budget.spent:
        size = len(search.net.units)
        search.perturb()
        search.eliminate_all(10)
        idle = idle + 1 if len(search.net.units) == size else 0
    search.reduce_depth()
    search.reduce_depth()
    return search.net


class _Resubstitution:
    def __init__(self, net: Net, fan_in: int, budget: Budget) -> None:
        self.net, self.fan_in, self.budget = net, fan_in, budget
        self.answers: dict[tuple[WindowLogic, int], Weights | None] = {}
        self.random = random.Random(0)
        self.changed = True
        self.tidy()

    def tidy(self) -> None:
        if self.budget.spent and not self.changed:
            return
        self.changed = False
        self.net = self.net.cleaned()
        self.kept = set(map(node_of, self.net.outputs))
        self.levels = self.net.levels()

    def live(self, nodes: Iterable[int]) -> Iterable[int]:
        """Skips nodes that have been removed meanwhile, and clears the undo journal before each."""
        for node in nodes:
            if self.budget.spent:
                break
            if node in self.net.units:
                self.net.journal.clear()
                self.budget.work -= 0.2
                yield node

    def replace(self, node: int, unit: ThresholdGate) -> None:
        """Also removes whatever only the old neuron needed."""
        waiting = list(self.net.units[node].sources)
        self.net.put(node, unit)
        self.changed = True
        while waiting:
            node = waiting.pop()
            if node in self.net.units and not self.net.users[node] and node not in self.kept:
                waiting += self.net.units[node].sources
                self.net.put(node, None)

    def eliminate_all(self, leaves: int) -> None:
        for node in self.live(self.net.order()):
            if node not in self.kept and len(self.net.users[node]) <= MOST_USERS:
                self.eliminate(node, leaves)
        self.tidy()

    def eliminate(self, node: int, leaves: int) -> None:
        """Removes a neuron, if each of its users can do without it."""
        for user in sorted(self.net.users[node], key=lambda user: (self.levels[user], user)):
            if user in self.net.users[node]:
                if not (unit := self.resubstituted(user, node, leaves)):
                    return self.net.undo()
                self.replace(user, unit)

    def resubstituted(self, root: int, unwanted: int, most: int) -> ThresholdGate | None:
        """The neuron `root` in terms of existing neurons other than `unwanted`."""
        if (leaves := cut(self.net, root, [unwanted], most)) is None:
            return self.merged(root, unwanted) if most == WINDOWS[-1] else None
        nodes, logic = window(self.net, root, leaves)
        key = logic, nodes.index(unwanted)
        if key not in self.answers:
            if len(self.answers) > MOST_REMEMBERED:
                self.answers.clear()
            values = tables(logic)
            costs = [(1.0 if at < len(leaves) else 1.5) + at / 100 for at in range(len(nodes) - 2)]
            self.answers[key] = separate(np.delete(values[:-1], key[1], 0), values[-1], self.budget, costs)
        nodes.remove(unwanted)
        return self.narrow_enough(nodes, self.answers[key])

    def merged(self, root: int, inner: int) -> ThresholdGate | None:
        """For neurons too wide for a window: a neuron AND some literals is one neuron, and so is its dual."""
        for inverted, outer in enumerate((self.net.units[root], self.net.units[root].opposite)):
            weight = outer.weights[outer.sources.index(inner)]
            if outer.slack >= abs(weight):
                continue
            rest = ThresholdGate.of(
                [term for term in outer.terms if term[0] != inner], outer.bias + max(weight, 0)
            )
            needed = self.net.units[inner] if weight > 0 else self.net.units[inner].opposite
            for base, vetoes in ((rest, needed), (needed, rest)):
                if vetoes.is_and and 0 <= base.slack < HEAVIEST_VETO:
                    terms = [(~literal, -1 - base.slack) for literal in vetoes.literals]
                    unit = ThresholdGate.of([*base.terms, *terms], base.bias)
                    if len(unit.sources) <= min(self.fan_in, WIDEST_MERGE):
                        return unit.opposite if inverted else unit
        return None

    def narrow_enough(self, nodes: list[int], found: Weights | None) -> ThresholdGate | None:
        unit = found and ThresholdGate.fitted(nodes, found)
        return unit if unit and len(unit.sources) <= self.fan_in else None

    def perturb(self) -> None:
        """Leaves a local minimum by random rewrites, which favour sources that are hard to remove."""
        net = self.net
        for root in self.live(net.order()):
            if (leaves := cut(net, root, [], self.random.choice((4, 6, 8, 10)))) is None:
                continue
            nodes, logic = window(net, root, leaves)
            values = tables(logic)
            fixed = [node in self.kept or node not in net.units for node in nodes[:-1]]
            costs = [
                (0.2 + self.random.random()) * (1 if stays else 1 + 6 / (0.5 + len(net.users[node] - {root})))
                for node, stays in zip(nodes, fixed)
            ]
            if unit := self.narrow_enough(nodes, separate(values[:-1], values[-1], self.budget, costs)):
                self.replace(root, unit)
        self.tidy()

    def reduce_depth(self) -> None:
        """Lets each neuron do without its deepest sources, if it can."""
        net, levels = self.net, self.levels
        for root in self.live(net.order()):
            levels[root] = 1 + max((levels[source] for source in net.units[root].sources), default=0)
            deepest = [s for s in net.units[root].sources if levels[s] == levels[root] - 1 > 0]
            if deepest and (leaves := cut(net, root, deepest, WINDOWS[-2])):
                nodes, logic = window(net, root, leaves)
                values = tables(logic)
                early = [at for at, node in enumerate(nodes[:-1]) if levels[node] < levels[root] - 1]
                found = separate(values[early], values[-1], self.budget) if early else None
                if unit := self.narrow_enough([nodes[at] for at in early], found):
                    self.replace(root, unit)
                    levels[root] = 1 + max((levels[source] for source in unit.sources), default=0)
        self.tidy()

    def parity_of(self, root: int, leaves: list[int]) -> bool | None:
        """Whether the neuron is odd or even parity of the leaves, or None if it is neither."""
        values = tables(window(self.net, root, leaves)[1])
        same = values[-1] == np.logical_xor.reduce(values[: len(leaves)])
        return bool(same[0]) if (same == same[0]).all() else None

    def count_parities(self) -> None:
        """Replaces XOR trees, at two neurons an input, with counters, at one for each binary digit."""
        net = self.net
        parts: dict[int, list[int]] = {}
        for node in self.live(net.order()):
            for size in (2, 3):
                leaves = cut(net, node, [], size)
                if leaves and self.parity_of(node, leaves) is not None:
                    parts.setdefault(node, leaves)
        for root in self.live(reversed(parts)):
            leaves, best, fewest = parts[root], None, len(net.units)
            while len(leaves) <= WINDOWS[-1] and len(leaves) + len(leaves).bit_length() - 1 <= self.fan_in:
                if not self.count(root, leaves):
                    break
                if len(net.units) < fewest:
                    best, fewest = leaves, len(net.units)
                net.undo()
                inner = [leaf for leaf in leaves if leaf in parts and leaf not in self.kept]
                if not inner:
                    break
                # Unshared ones first, and whole branches, so that what is left can be counted in its turn.
                opened = min(inner, key=lambda leaf: ((len(net.users[leaf]) + 3) // 4, self.levels[leaf]))
                leaves = sorted({*leaves, *parts[opened]} - {opened})
            if best:
                self.count(root, best)
        self.tidy()

    def count(self, root: int, leaves: list[int]) -> bool:
        """Makes the neuron the last digit of a count of the leaves, if that is what it is."""
        if not is_cut(self.net, root, leaves) or (odd := self.parity_of(root, leaves)) is None:
            return False
        last = count_digits(self.net, leaves)[-1]
        unit = self.net.units[last]
        self.net.put(last, None)
        self.replace(root, unit if odd else unit.opposite)
        return True
