"""Splitting inputs and splitting neurons, against enumeration of every linear piece of small networks."""

import itertools
import re
from fractions import Fraction

import highspy
import mpmath
import numpy as np
import programs
import pytest
from formula_oracle import precisely

import nndsl
from nndsl.verify.bounding import frontier, neuron_splitting, split_tree
from nndsl.verify.bounding.branch_and_bound import BranchAndBound
from nndsl.verify.bounding.dual import Multipliers, Region, certify
from nndsl.verify.bounding.goal import Goal, goals_of
from nndsl.verify.bounding.input_splitting import InputSplitting
from nndsl.verify.bounding.layers import Layers
from nndsl.verify.bounding.linear_bounds import LinearBounds
from nndsl.verify.bounding.linear_program import solve_part
from nndsl.verify.bounding.neuron_splitting import split_neurons
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.bounding.tuning import Tuning, tune
from nndsl.verify.claim_formula import Question
from nndsl.verify.formula import Formula
from nndsl.verify.portfolio import Stuck, finish, watching

METHODS = {"inputs": lambda goal: InputSplitting(goal).search(), "neurons": split_neurons}


def network(seed, inputs, widths=(4, 3), activation="relu"):
    """Each layer reads the inputs and all earlier layers. Gives the text and the weights."""
    rng, names, size = np.random.default_rng(seed), ["x"], inputs
    text, weights = f"input x[{inputs}]: real in [-1, 1]\n", []
    for at, width in enumerate((*widths, 2)):
        W, b = rng.normal(size=(width, size)).round(2), (rng.normal(size=width) / 2).round(2)
        name, function = (f"h{at}", activation) if at < len(widths) else ("y", "")
        text += f"layer {name} = {function}({W.tolist()} @ [{', '.join(names)}] + {b.tolist()})\n"
        names, size = [*names, name], size + width
        weights.append(np.column_stack([b, W]))
    return text, weights


def peak(weights, inputs):
    """The highest that the lesser output can be, by a linear program for each pattern of active neurons."""
    best = -np.inf
    for pattern in itertools.product((0, 1), repeat=sum(map(len, weights[:-1]))):
        known, rows, active = np.eye(inputs + 1), [], iter(pattern)
        for matrix in weights[:-1]:
            sums, on = matrix @ known, np.array([next(active) for _ in matrix])[:, None]
            rows += [(row, 0) for row in sums * (2 * on - 1)]
            known = np.vstack([known, sums * on])
        rows += [(row, -1) for row in weights[-1] @ known]
        solver = highspy.Highs()
        solver.setOptionValue("output_flag", False)
        solver.addVars(inputs + 1, np.array([-1.0] * inputs + [-1e6]), np.array([1.0] * inputs + [1e6]))
        solver.changeColCost(inputs, -1)
        for row, least in rows:
            solver.addRow(-row[0], np.inf, inputs + 1, np.arange(inputs + 1), np.array([*row[1:], least]))
        solver.run()
        if solver.getModelStatus() == highspy.HighsModelStatus.kOptimal:
            best = max(best, -solver.getInfo().objective_function_value)
    return best


def question(text):
    graph, formula = nndsl.parse(text).ir, Formula()
    return formula, Question(graph, graph.claims).tick(formula, None).broken


def goal_of(text):
    (goal,) = goals_of(*question(text))
    return goal


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize(("method", "inputs"), [("inputs", 3), ("neurons", 3), ("neurons", 12)])
def test_the_peak_is_found_and_nothing_above_it(seed, method, inputs, monkeypatch):
    # With so little work, a search goes through several rounds and shares its batches among threads.
    monkeypatch.setattr(neuron_splitting, "FIRST_WORK", 20)
    monkeypatch.setattr(split_tree, "BATCH_CELLS", 1 if seed % 2 else 4096)
    monkeypatch.setattr(frontier, "threads", lambda: 2)
    text, weights = network(seed, inputs)
    top = peak(weights, inputs)
    above, below = (goal_of(f"{text}assert min(y) < {top + side:.9f}") for side in (1e-6, -1e-6))
    assert finish(METHODS[method](above), 600).point is None
    assert settle(below.formula, below.root, finish(METHODS[method](below), 600).point)
    # Were no point ever tried, the bounds alone must still not call it proved.
    monkeypatch.setattr(Goal, "hit", lambda *_: None)
    monkeypatch.setattr("nndsl.verify.bounding.input_splitting.settle", lambda *_: False)
    for _ in itertools.islice(stubborn(METHODS[method](below)), 30):
        assert below.bound > 0.9e-6


def stubborn(search):
    try:
        yield from search
    except Stuck:
        return
    pytest.fail("a false claim was proved")


@pytest.mark.parametrize(("seed", "inputs"), [(0, 2), (1, 4), (2, 8), (3, 20)])
def test_a_fault_in_a_tiny_region_is_found(seed, inputs):
    text, _ = network(seed, inputs, (6, 6))
    centre = np.random.default_rng(seed).uniform(-1, 1, inputs).round(3)
    text += f"neuron spike = 1e7 relu(0.001 - sum(abs(x - {centre.tolist()})))\n"
    point = finish(BranchAndBound(*question(f"{text}assert y[0] + spike < 5000")).search(), 600).point
    assert np.abs(np.array([*point.values()], float) - centre).sum() < 0.001


@pytest.mark.parametrize("activation", ["tanh", "sigmoid", "silu", "elu"])
def test_smooth_neurons_are_split_too(activation):
    """The peak of a sum of waves in separate inputs is the sum of their peaks, which a grid gives."""
    wave = f"{activation}(3 x) - {activation}(2 x - 1) - x / 2"
    one = (
        nndsl.parse(f"input x\nneuron y = {wave}")
        .compile("numpy")
        .forward(np.linspace(-1, 1, 20001)[:, None])
    )
    text = f"input x[2]: real in [-1, 1]\nneuron y = sum({wave})\nassert y < "
    for side, broken in ((0.05, False), (-0.05, True)):
        point = finish(split_neurons(goal_of(f"{text}{2 * one.max() + side:.6f}")), 600).point
        assert (point is not None) == broken


@pytest.mark.parametrize("side", [0.001, -0.001])
def test_convolution_and_pooling(side):
    """No weight is below 0, so the peak is at the top corner of the box."""
    kernel = np.random.default_rng(0).random((2, 1, 2, 2)).round(2)
    text = f"""
        input x[1, 3, 3]: real in [-1, 1]
        layer pooled = max_pool(relu(conv(x, {kernel.tolist()}) - 0.5), [2, 2])
        neuron y = sum(pooled)
        assert y < {np.maximum(kernel.sum(axis=(1, 2, 3)) - 0.5, 0).sum() + side:.4f}"""
    for method in METHODS.values():
        assert (finish(method(goal_of(text)), 600).point is None) == (side > 0)


@pytest.mark.parametrize("seed", range(25))
def test_any_multipliers_give_a_true_bound(seed):
    text = programs.on_reals(seed)
    formula, root = question(f"{text}\nassert {re.search(r'output (.*)', text)[1].split(',')[0]} < 0.3")
    rng, last = np.random.default_rng(seed), formula.cone(root)[-12:]
    layers = Layers(formula, last, rectify=seed % 2 == 0)
    low = rng.uniform(-2, 1, (1, len(layers.variables)))
    high = low + rng.random(low.shape) * rng.choice([0, 1e-9, 0.05, 1])
    bounds = LinearBounds(layers, layers.ranges(low, high), tight=True)
    region, each = Region(layers, (low, high), bounds.ranges, bounds.sizes), np.eye(len(last)) > 0
    factors, tuned = tune(region, layers.result, Tuning.fresh(region, each), 5).multipliers
    shaken = {at: [m + rng.normal(size=m.shape) / 10 for m in own] for at, own in tuned.items()}
    for neurons, part in itertools.product((tuned, shaken), (0, 1, rng.random(low.shape[1]))):
        tops = certify(region, layers.result, bounds.result_sizes, Multipliers(factors, neurons)).ceiling.top
        point = np.clip(low + part * (high - low), low, high)[0]
        with mpmath.workdps(60):
            given = dict.fromkeys(formula.variables(root), 0) | dict(
                zip(layers.variables, map(mpmath.mpf, point))
            )
            values = precisely(formula, root, given)
            assert all(values[node] <= top for node, top in zip(last, tops.tolist()))


def test_a_linear_program_closes_a_part_that_is_empty_and_no_other():
    goal = goal_of("input a, b: real in [0, 1]\nassert relu(a - b - 0.1) + relu(b - a - 0.1) < -1")
    box = goal.low[None], goal.high[None]
    bounds = LinearBounds(goal.layers, goal.layers.ranges(*box))
    region = Region(goal.layers, box, bounds.ranges, bounds.sizes)
    for active, closed in ((0, False), (1, True)):
        region.ranges[0, 0, active] = 0
        assert solve_part(region, bounds.result_sizes, np.array([True])).closed == closed


def test_numbers_that_the_solver_refuses_close_nothing():
    goal = goal_of("input a, b: real in [0, 1]\nassert relu(1e18 a - b - 1) < 5")
    box = goal.low[None], goal.high[None]
    bounds = LinearBounds(goal.layers, goal.layers.ranges(*box))
    region = Region(goal.layers, box, bounds.ranges, bounds.sizes)
    closed, rows = solve_part(region, bounds.result_sizes, np.array([True]))
    assert not closed and not len(rows)


def test_cancelling_sums_keep_their_rounding_error():
    """In floats, the two long sums are equal. On paper they differ by `1e-17 x[0]`."""
    ones = ", 1" * 69
    text = f"""
        input x[70]: real in [0, 1e9]
        neuron y = [1.00000000000000001{ones}] @ x - [1{ones}] @ x
        assert y < 5e-9"""
    goal = goal_of(text)
    assert LinearBounds(goal.layers, goal.layers.ranges(goal.low[None], goal.high[None])).result[1] >= 5e-9
    assert nndsl.parse(text).check().verdicts[0].status == "false"


def test_a_box_in_a_when_is_the_same_as_declared_ranges():
    declared = goal_of("input a: real in [0.1, 2]\ninput b: real in [-3, 0]\nassert a * b < 1")
    given = goal_of("input a, b\nassert a * b < 1 when 1 <= 10 a, 2 >= a, -3 <= b <= 0")
    assert (given.low.tolist(), given.high.tolist()) == (declared.low.tolist(), declared.high.tolist())
    assert given.members.shape == (1, 1)


def test_a_union_of_boxes_gives_a_goal_for_each():
    claim = "assert (a < 9) & (a * a < 9 + b) when (0 <= a <= 1) | (2 < a <= 3) | (5 < a < 5), 1 <= b <= 2"
    goals = goals_of(*question(f"input a, b\n{claim}"))
    lowest = sorted(goal.point(goal.low)[goal.layers.variables[0]] for goal in goals)
    assert lowest == [0, 2 + Fraction(1, 10**12)]


def test_progress_never_claims_too_much():
    text, weights = network(1, 5)
    top, heard = peak(weights, 5), []
    with watching(heard.append):
        finish(BranchAndBound(*question(f"{text}assert min(y) < {top + 0.001:.9f}")).search(), 600)
    bounds = [each.bound for each in heard]
    assert bounds == sorted(bounds, reverse=True) and bounds[0] > bounds[-1] >= -0.001
    assert -0.1 < heard[-1].found < -0.00099
