"""From a truth table to the smallest network that can be found: heuristics first, then exact synthesis."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from nndsl.synth.and_inverter import AndInverterGraph, in_gates, narrowed, products
from nndsl.synth.goal import UNLIMITED, Goal, Rules
from nndsl.synth.resubstitution import shrink
from nndsl.synth.search_budget import Budget
from nndsl.synth.table_cover import MOST_PRODUCTS, covers, pruned
from nndsl.synth.threshold_identification import least_weights
from nndsl.synth.threshold_net import Net, ThresholdGate

MOST_INPUTS = 16
"""For a table with every row."""
WORK_A_STAGE = 20_000
EFFORT = 10_000_000
# Beyond these sizes, Z3 almost never finishes.
MOST_EXACT_ROWS = 128
MOST_EXACT_NEURONS = 12
WIDEST_REWEIGHTED = 24

Written = Callable[[int], Net]
"""The function as its formula lays it out, in ANDs within a given fan-in."""


def smallest(
    goal: Goal | None,
    written: Written | None,
    rules: Rules,
    fewest: int,
    budget: Budget,
    best: Net | None = None,
) -> tuple[Net | None, bool]:
    """The best network, and whether it is proved that none is smaller.

    It is known that `fewest` neurons are needed, and `best` is one to beat.
    A formula too wide for a table has no `goal`.
    """
    settled = best and (len(best.order()) <= fewest or budget.late)
    for net in () if settled else _candidates(goal, written, rules, budget):
        if rules.allow(net) and (not best or _cost(net, rules) < _cost(best, rules)):
            best = net
        if best and (len(best.order()) <= fewest or budget.late):
            break
    proved = bool(best and len(best.order()) <= fewest)
    if goal and not proved and goal.rows.shape[1] <= MOST_EXACT_ROWS:
        best, proved = _exact_descent(best, goal, rules, fewest, budget)
    if best and goal and not rules.gates:
        _minimize_weights(best, goal, budget)
    return best, proved


def _cost(net: Net, rules: Rules) -> tuple[int, int, int]:
    order = net.order()
    return len(order), rules.levels(net), sum(len(net.units[node].sources) for node in order)


def _candidates(goal: Goal | None, written: Written | None, rules: Rules, budget: Budget) -> Iterator[Net]:
    def improved(net: Net, local: bool) -> Net:
        budget.work = WORK_A_STAGE
        if local and rules.depth > 2:
            smaller = shrink(narrowed(net, rules.fan_in), rules.fan_in, budget)
            net = smaller if rules.allow(smaller) else net
        budget.work = WORK_A_STAGE
        net = pruned(net.cleaned(), goal, rules, budget) if goal else net
        budget.work = WORK_A_STAGE
        return rules.finished(net)

    if goal and not rules.gates:
        budget.work = WORK_A_STAGE
        for net in covers(goal, rules, budget):
            yield improved(net, local=not rules.allow(net))
    for ands in _and_inverter_graphs(goal, written, rules.fan_in):
        yield in_gates(ands, rules.gates) if rules.gates else improved(ands, local=True)


def _and_inverter_graphs(goal: Goal | None, written: Written | None, fan_in: int) -> Iterator[Net]:
    """The formula itself, a sum of products, a product of sums, and a decision diagram."""
    if written:
        yield written(fan_in)
    if not goal:
        return
    tables = [goal.of(output) for output in range(len(goal.wanted))]
    whole = len(goal.rows) <= MOST_INPUTS
    for inverted in (False, True):
        logic = AndInverterGraph(Net(len(goal.rows)), fan_in)
        for rows, wanted in tables:
            if (terms := products(rows, wanted ^ inverted, MOST_PRODUCTS if whole else UNLIMITED)) is None:
                break
            either = logic.any_of([logic.all_of(term) for term in terms])
            logic.net.outputs.append(~either if inverted else either)
        else:
            yield logic.net
    if whole:
        logic = AndInverterGraph(Net(len(goal.rows)), fan_in)
        logic.net.outputs = [logic.diagram(*table) for table in tables]
        yield logic.net


def _exact_descent(
    best: Net | None, goal: Goal, rules: Rules, fewest: int, budget: Budget
) -> tuple[Net | None, bool]:
    """Asks Z3 for one neuron fewer until it proves that impossible, or gives up."""
    from nndsl.synth.exact_synthesis import network_of

    # One output of four inputs is always settled, so only the clock may stop that.
    effort = 0 if rules == Rules() and len(goal.rows) <= 4 and len(goal.wanted) == 1 else EFFORT
    while (size := len(best.order()) - 1 if best else MOST_EXACT_NEURONS) >= fewest:
        if size > 2 * MOST_EXACT_NEURONS or budget.late:
            return best, False
        found = network_of(min(size, MOST_EXACT_NEURONS), goal, rules, budget, effort)
        if isinstance(found, bool):
            return best, bool(best) and not found and size <= MOST_EXACT_NEURONS
        tidy = found if rules.gates else rules.finished(found)
        best = tidy if len(tidy.order()) <= size else found
    return best, bool(best)


def _minimize_weights(net: Net, goal: Goal, budget: Budget) -> None:
    """Gives each neuron the least weights that keep its value in the rows that matter."""
    values, order = net.values(goal.rows), net.order()
    for node in order:
        sources = net.units[node].sources
        if sources and len(sources) <= WIDEST_REWEIGHTED and not budget.late:
            last = node in net.outputs and net.users[node].isdisjoint(order)
            cares = goal.cares[net.outputs.index(node)] if last else goal.cares.any(axis=0)
            signals = np.array([values[source] for source in sources])
            if found := least_weights(signals[:, cares], values[node][cares], budget):
                net.put(node, ThresholdGate.fitted(sources, found))
