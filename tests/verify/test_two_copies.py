"""Closeness of like networks and monotonicity, against exact enumeration, and with faults in tiny regions."""

from contextlib import suppress
from fractions import Fraction
from itertools import combinations, pairwise, product

import numpy as np
import pytest

import nndsl
from nndsl.verify.bounding.goal import goals_of
from nndsl.verify.bounding.twins import find_twins
from nndsl.verify.bounding.zonotope_splitting import split_zonotopes
from nndsl.verify.bounding.zonotopes import Zonotopes
from nndsl.verify.claim_formula import Question
from nndsl.verify.formula import Formula
from nndsl.verify.input_pairs import conditions, each_case
from nndsl.verify.monotonicity import by_slopes, is_difference
from nndsl.verify.portfolio import Stuck, finish

ACTIVATIONS = {
    "relu(s)": lambda s: np.maximum(s, 0),
    "tanh(s)": np.tanh,
    "silu(s)": lambda s: s / (1 + np.exp(-s)),
    "sin(3 s)": lambda s: np.sin(3 * s),
    "max(s, 0.3 s + 0.1)": lambda s: np.maximum(s, 0.3 * s + 0.1),
    "elu(s)": lambda s: np.where(s > 0, s, np.expm1(s)),
    "sqrt(1 + s**2)": lambda s: np.sqrt(1 + s**2),
    "s / (1 + abs(s))": lambda s: s / (1 + np.abs(s)),
    "s * (s >= 0.2)": lambda s: s * (s >= 0.2),
}


def weights(seed, sizes, positive=False):
    rng = np.random.default_rng(seed)
    layers = [(rng.normal(size=(b, a)) / a**0.5, rng.normal(size=b) / 2) for a, b in pairwise(sizes)]
    return [((np.abs(W) if positive else W).round(4), b.round(4)) for W, b in layers]


def rounded(layers):
    return [(W.round(2), b.round(2)) for W, b in layers]


def gate(name, layers, activation="relu(s)"):
    lines = [f"gate {name}_act(s) = {activation}", f"gate {name}(h0) -> y {{"]
    for at, (W, b) in enumerate(layers):
        total = f"{W.tolist()} @ h{at} + {b.tolist()}"
        lines.append(f"layer h{at + 1} = " + (total if at == len(layers) - 1 else f"{name}_act({total})"))
    return "\n".join([*lines, f"neuron y = h{len(layers)}[0]", "}", ""])


def forward(layers, rows, activation=ACTIVATIONS["relu(s)"]):
    for W, b in layers[:-1]:
        rows = activation(rows @ W.T + b)
    return (rows @ layers[-1][0].T + layers[-1][1])[..., 0]


def exactly(layers):
    return [
        [np.vectorize(lambda x: Fraction(str(x)), otypes=[object])(part) for part in each] for each in layers
    ]


def verdict(text):
    (found,) = nndsl.parse(text).check(15).verdicts
    return found


def goals(text):
    graph, formula = nndsl.parse(text).ir, Formula()
    return goals_of(formula, Question(graph, graph.claims).tick(formula, None).broken)


@pytest.mark.parametrize(("seed", "activation"), list(enumerate(ACTIVATIONS)))
def test_each_sampled_difference_lies_in_its_affine_form(seed, activation):
    one = weights(seed, [3, 6, 6, 1])
    text = gate("f", one, activation) + gate("g", rounded(one), activation)
    goal = goals(f"{text}input x[3]: real in [-2, 2]\nassert f(x) <= g(x)")[0]
    twins, rng = find_twins(goal), np.random.default_rng(seed)
    assert twins
    middle, half = rng.uniform(-1, 1, (60, 3)), 10 ** rng.uniform(-3, 0, (60, 1)) * rng.random((60, 3))
    symbols = np.clip(rng.uniform(-2, 2, (300, 60, 3)), -1, 1)
    rows, function = middle + half * symbols, ACTIVATIONS[activation]
    wanted = forward(one, rows, function) - forward(rounded(one), rows, function)
    with np.errstate(all="ignore"):
        result = Zonotopes(goal.layers, twins, middle - half, middle + half).result
    # With a quotient, the other margins are about its being defined.
    (row,) = np.flatnonzero(np.abs(goal.run(rows[0])[1] - wanted[0, :, None]).max(axis=0) < 1e-9)
    centre, terms, _, error, low, high = result.rows(row)
    assert (low <= wanted).all() and (wanted <= high).all()
    linear = centre + (terms[:, :3] * symbols).sum(axis=2)
    assert (np.abs(wanted - linear) <= error + np.abs(terms[:, 3:]).sum(axis=1)).all()
    assert np.median(high - low) < 0.1


def corners(planes):
    """Where any two of the lines `a x + b y + c = 0` and the edges of the square [-1, 1]² meet within it."""
    edges = [(1, 0, 1), (1, 0, -1), (0, 1, 1), (0, 1, -1)]
    for (a, b, c), (d, e, f) in combinations([*planes, *edges], 2):
        if det := Fraction(a * e - b * d):
            point = (b * f - c * e) / det, (c * d - a * f) / det
            if max(map(abs, point)) <= 1:
                yield point


@pytest.mark.parametrize("seed", range(6))
def test_closeness_is_decided_on_both_sides_of_the_exact_greatest_gap(seed):
    one = weights(seed, [2, 8, 1])
    both = exactly(one), exactly(rounded(one))
    points = np.array([*corners([(*row, bias) for layers in both for row, bias in zip(*layers[0])])])
    gap = max(abs(forward(both[0], points) - forward(both[1], points)))
    text = gate("f", one) + gate("g", rounded(one)) + "input x[2]: real in [-1, 1]\n"
    for factor, holds in ((Fraction(1001, 1000), True), (Fraction(999999, 1000000), False)):
        limit = gap * factor
        (goal,) = goals(f"{text}assert abs(f(x) - g(x)) <= {limit.numerator} / {limit.denominator}")
        assert (finish(split_zonotopes(goal, find_twins(goal)), 15).point is None) == holds


def test_a_rounded_copy_is_proved_close_and_a_narrow_spike_in_it_is_found():
    one = weights(0, [5, 16, 16, 1])
    rows = np.random.default_rng(0).uniform(-1, 1, (20000, 5))
    within = round(2 * np.abs(forward(one, rows) - forward(rounded(one), rows)).max(), 3)
    start = "input x[5]: real in [-1, 1]\n"
    net = nndsl.parse(f"{start}{gate('f', one)}neuron y = f(x)")
    copy = f"{start}{gate('f', rounded(one))}neuron y = f(x)"
    assert net.equals(nndsl.parse(copy), within=within)
    spike = " + relu(1 - 10000 sum(abs(x - [0.31, -0.77, 0.12, 0.55, -0.43])))"
    assert net.equals(nndsl.parse(copy + spike), within=within).status == "false"


def test_inputs_that_a_when_keeps_close():
    one = weights(1, [4, 12, 12, 1])
    text = (
        gate("f", one)
        + "input x[4], z[4]: real in [-1, 1]\nassert abs(f(x) - f(z)) <= LIMIT when abs(x - z) <= 0.01"
    )
    assert verdict(text.replace("LIMIT", "0.03"))
    x, z = (
        np.array([*map(Fraction, row.split(","))])
        for row in verdict(text.replace("LIMIT", "0.005")).counterexample.inputs[0].values()
    )
    assert (
        max(abs(x - z)) <= Fraction(1, 100)
        and abs(forward(exactly(one), x) - forward(exactly(one), z)) > 0.005
    )


MONOTONE = [
    "input d: real in [0, 0.5]\nassert g([x[0] + d, x[1]]) >= g(x) when x[0] + d <= 1",
    "input a: real in [-1, 1]\nassert g([a, x[1]]) <= g(x) when a <= x[0]",
    "input z[2]: real in [-1, 1]\nassert g(z) > g(x) when z[0] > x[0], z[1] == x[1]",
    "assert derivative(g(x), x[0]) >= 0",
]


@pytest.mark.parametrize(("seed", "claim"), list(product(range(2), MONOTONE[1:])))
def test_monotonicity_is_decided_on_both_sides_of_the_exact_least_slope(seed, claim):
    one = weights(seed, [2, 7, 1])
    (W, b), (v, _) = exactly(one)
    # Each region of the square has one of these points just inside one of its corners.
    lines, tiny = [(*row, bias) for row, bias in zip(W, b)], Fraction(1, 10**9)
    rays = [np.array([sign * -q, sign * p]) for p, q, _ in [*lines, (1, 0, 0), (0, 1, 0)] for sign in (1, -1)]
    near = [
        at + tiny * (ray + tiny * np.array([ray[1], -ray[0]]) * side)
        for at in corners(lines)
        for ray in rays
        for side in (1, -1)
    ]
    least = min((v[0] * W[:, 0]) @ (W @ point + b > 0) for point in near if max(abs(point)) < 1)
    for spare, status in ((0.001, "proved"), (-0.001, "false")):
        tilted = f"gate g(x) = f(x) + ({spare} - ({float(least):.8f})) * x[0]\n"
        assert verdict(f"{gate('f', one)}{tilted}input x[2]: real in [-1, 1]\n{claim}").status == status


@pytest.mark.parametrize("claim", MONOTONE[::3])
def test_a_smooth_network_is_proved_to_rise_and_a_narrow_dip_in_it_is_found(claim):
    text = gate("f", weights(2, [2, 8, 8, 1]), "tanh(s)") + f"input x[2]: real in [-1, 1]\n{claim}\n"
    assert verdict(text + "gate g(x) = f(x) + 2 x[0]")
    dip = "relu(0.001 - abs(x[0] - 0.3217) - abs(x[1] + 0.6173))"
    assert verdict(text + f"gate g(x) = f(x) + 2 x[0] - 9 {dip}").status == "false"


@pytest.mark.parametrize("activation", ["relu(s)", "sigmoid(s)", "leaky_relu(s)"])
def test_positive_weights_rise_on_every_input(activation):
    text = gate("f", weights(0, [6, 10, 10, 1], positive=True), activation) + "input x[6]\n"
    assert verdict(text + "assert derivative(f(x), x) >= 0")
    assert verdict(text + "input z[6]\nassert f(z) >= f(x) when z >= x")


@pytest.mark.parametrize(
    ("function", "claim"),
    [
        ("-1 / (x - 0.3000001)", "g(x + d) >= g(x) when x != 0.3000001, x + d != 0.3000001"),
        ("x - 0.00001 (x >= 0.123)", "g(x + d) >= g(x)"),
        ("relu(x - 0.00001) + min(x, 0)", "g(x + d) > g(x) when d > 0"),
        ("x", "g(x + d) > g(x)"),
        ("x - 2 relu(x - 1.4999)", "g(x + d) >= g(x)"),
    ],
)
def test_the_slope_alone_is_not_trusted(function, claim):
    text = f"gate g(x) = tanh(tanh({function}))\nassert {claim}\n"
    text += "input x: real in [-1, 1]\ninput d: real in [0, 0.5]"
    graph, formula = nndsl.parse(text).ir, Formula()
    root = Question(graph, graph.claims).tick(formula, None).broken
    cases = [(each, conditions(formula, formula.variables(root), each)) for each in each_case(formula, root)]
    nodes = {margin.node for each, _ in cases for margin in each if is_difference(formula, margin.node)}
    assert nodes
    with suppress(Stuck):  # It may give up or find a counterexample, but a proof would be wrong.
        assert finish(by_slopes(formula, root, cases, nodes), 15).point is not None


def test_a_bound_on_the_slope_bounds_a_difference():
    text = (
        gate("f", weights(2, [2, 8, 8, 1]), "tanh(s)")
        + "input x[2]: real in [-1, 1]\ninput d: real in [0, 1]\n"
    )
    assert verdict(text + "assert abs(f([x[0] + d, x[1]]) - f(x)) <= 2 d")
