"""Builds a network from a whole truth table, and prunes it against that table."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from nndsl.synth.and_inverter import products
from nndsl.synth.goal import Goal, Rules
from nndsl.synth.search_budget import Budget
from nndsl.synth.symmetric_functions import count_digits, count_steps
from nndsl.synth.threshold_identification import Bits, separate
from nndsl.synth.threshold_net import Literal, Net, ThresholdGate, node_of

MOST_PRODUCTS = 3_000
MOST_SIGNALS = 120
MOST_MISSES = 25


def covers(goal: Goal, rules: Rules, budget: Budget) -> Iterator[Net]:
    """Networks that start from a count's digits or steps, or cover the on-set or the off-set."""
    counts = [found for output in range(len(goal.wanted)) if (found := count_steps(*goal.of(output)))]
    for beginning in ("digits", "steps", "on", "off") if counts else ("on", "off"):
        net = Net(len(goal.rows))
        if beginning == "digits":
            for inputs in dict.fromkeys(inputs for inputs, _ in counts):
                net.outputs += count_digits(net, inputs)
        elif beginning == "steps":
            for inputs, steps in counts:
                net.outputs += [net.share([(at, 1) for at in inputs], -step) for step in steps]
        if _Cover(net, goal, rules, budget).complete(inverted=beginning == "off"):
            yield net.cleaned()


def _choices(levels: dict[int, int], rules: Rules, level: int) -> list[list[int]]:
    """The sets of nodes from which a neuron may draw, if it is to be no deeper than `level`."""
    if rules.layered:
        return [[node for node in levels if levels[node] == at] for at in range(level)]
    return [[node for node in levels if levels[node] < level]]


def _fit(
    values: dict[int, Bits], choices: list[list[int]], wanted: Bits, cares: Bits, budget: Budget
) -> ThresholdGate | None:
    for nodes in filter(None, choices):
        nodes = (
            nodes if len(nodes) <= MOST_SIGNALS else nodes[: MOST_SIGNALS // 2] + nodes[-MOST_SIGNALS // 2 :]
        )
        signals = np.array([values[node] for node in nodes])[:, cares]
        if found := separate(signals, wanted[cares], budget):
            return ThresholdGate.fitted(nodes, found)
    return None


class _Cover:
    def __init__(self, net: Net, goal: Goal, rules: Rules, budget: Budget) -> None:
        self.net, self.goal, self.rules, self.budget = net, goal, rules, budget
        self.values, self.levels = net.values(goal.rows), net.levels()

    def add(self, unit: ThresholdGate) -> int:
        node = self.net.add(unit)
        self.values[node] = unit.fire(np.array([self.values[s] for s in unit.sources] or self.goal.rows[:0]))
        self.levels[node] = 1 + max((self.levels[source] for source in unit.sources), default=0)
        return node

    def fit(self, wanted: Bits, cares: Bits, level: int) -> ThresholdGate | None:
        return _fit(self.values, _choices(self.levels, self.rules, level), wanted, cares, self.budget)

    def direct(self, output: int) -> Literal | None:
        unit = self.fit(self.goal.wanted[output], self.goal.cares[output], self.rules.depth)
        return self.add(unit) if unit else None

    def complete(self, inverted: bool) -> bool:
        """Outputs that one more neuron can give go first, since each may help the next."""
        done: dict[int, Literal] = {}
        while left := [at for at in range(len(self.goal.wanted)) if at not in done]:
            if self.budget.spent:
                return False
            easy = {at: literal for at in left if (literal := self.direct(at)) is not None}
            if not easy:
                if self.rules.depth == 1 or (literal := self.covered(left[0], inverted)) is None:
                    return False
                easy = {left[0]: literal}
            done |= easy
        self.net.outputs = [done[at] for at in sorted(done)]
        return True

    def covered(self, output: int, inverted: bool) -> Literal | None:
        """An OR of neurons, each of which takes in as many products as it can."""
        rows, wanted = self.goal.of(output)
        if (left := products(rows, wanted ^ inverted, MOST_PRODUCTS)) is None:
            return None
        on = (self.goal.wanted[output] ^ inverted) & self.goal.cares[output]
        off = self.goal.cares[output] & ~on
        units = [ThresholdGate.of([(literal, 1) for literal in product], -len(product)) for product in left]
        waiting = [(unit, unit.fire(self.goal.rows[list(unit.sources)])) for unit in units]
        parts = []
        while waiting := [(unit, fires) for unit, fires in waiting if (fires & on).any()]:
            (unit, taken), *others = sorted(waiting, key=lambda pair: -np.count_nonzero(pair[1] & on))
            taken, misses = taken & on, 0
            opposed = {~literal for literal in unit.literals}
            for _, fires in sorted(others, key=lambda pair: len(opposed.intersection(pair[0].literals))):
                if misses == MOST_MISSES or self.budget.spent:
                    break
                more = taken | fires & on
                wider = self.fit(more, more | off, self.rules.depth - 1)
                if wider and len(wider.sources) <= self.rules.fan_in:
                    unit, taken = wider, more
                else:
                    misses += 1
            if self.budget.late:
                return None
            parts.append(self.add(unit))
            on = on & ~self.values[parts[-1]]
            if not self.budget.spent and (literal := self.direct(output)) is not None:
                return literal
        either = self.add(ThresholdGate.of([(part, 1) for part in parts], -1))
        return ~either if inverted else either


def pruned(net: Net, goal: Goal, rules: Rules, budget: Budget) -> Net:
    """Removes neurons whose users can be refitted without them, using observability don't cares."""
    size = None
    while size != len(net.units) and len(net.units) <= MOST_SIGNALS:
        size = len(net.units)
        for node in net.order():
            if budget.spent:
                break
            order = net.order()
            if node not in order or node in map(node_of, net.outputs):
                continue
            net.journal.clear()
            for user in [user for user in order if user in net.users[node]]:
                if user in net.order() and not _rewrite(net, user, node, goal, rules, budget):
                    net.undo()
                    break
        net = net.cleaned()
    return net


def _rewrite(net: Net, user: int, unwanted: int, goal: Goal, rules: Rules, budget: Budget) -> bool:
    values, levels = net.values(goal.rows), net.levels()
    budget.work -= len(values) * (0.05 + goal.rows.shape[1] / 20_000)
    flipped = {user: ~values[user]}
    heights = {user: 0}
    for node in net.order():
        unit = net.units[node]
        if reached := [heights[source] for source in unit.sources if source in flipped]:
            flipped[node] = unit.fire(np.array([flipped.get(s, values[s]) for s in unit.sources]))
            heights[node] = 1 + max(reached)
    cares = np.zeros_like(values[user])
    for node, matters in zip(map(node_of, net.outputs), goal.cares):
        cares |= (flipped.get(node, values[node]) ^ values[node]) & matters
    others = {node: level for node, level in levels.items() if node not in flipped and node != unwanted}
    choices = _choices(others, rules, rules.depth - max(heights.values()))
    new = _fit(values, choices, values[user], cares, budget)
    if new is None or len(new.sources) > rules.fan_in:
        return False
    net.put(user, new)
    return True
