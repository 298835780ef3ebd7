"""No line passes behind a shape, and a recurrent network's diagram shows all that it reads."""

import random
import re
from itertools import pairwise

import numpy as np
import pytest
from drawn import Drawn, assert_legible, ends, words
from example_files import ALL, EXAMPLES
from pictured import overlapping
from programs import on_bits, on_reals

import nndsl

HOPFIELD = "input x[{0}]: bipolar\nconst s = {1}\nconst W = outer(s, s) - eye({0})\nlayer y = {2}"
FORMS = ["sign(W @ delay(y, init=x))", "delay(sign(W @ y), init=x)", "sign(x + W @ delay(y))"]


def hopfield(units, form):
    return HOPFIELD.format(units, [(1, 1, -1)[at % 3] for at in range(units)], form)


def along(edge):
    """Points a pixel apart on the line as the SVG has it."""
    corners = np.array(re.findall(r"([-\d.]+) ([-\d.]+)", edge[0].get("d")), float)
    return np.vstack([np.linspace(a, b, 2 + int(np.hypot(*(b - a)))) for a, b in pairwise(corners)])


def covers(rect, points):
    x, y, w, h, r = (float(rect.get(key)) for key in ("x", "y", "width", "height", "rx"))
    return (np.hypot(*(points - points.clip((x + r, y + r), (x + w - r, y + h - r))).T) < r + 1).any()


def hidden_lines(drawn):
    return [
        (*ends(edge), name)
        for edge in drawn.having("edge")
        for points in [along(edge)]
        for name, shape in drawn.shapes.items()
        if name not in ends(edge)
        and any(covers(rect, points) for rect in shape if rect.get("class") in ("body", "badge"))
    ]


def tangle(seed):
    """Units that read each other at random, now and through delays, and start from inputs."""
    rng = random.Random(seed)
    names = [f"u[{at}]" if seed % 2 else f"u{at}" for at in range(rng.randint(2, 9))]
    lines = ["input a, b"]
    for at, name in enumerate(names):
        terms = rng.sample(["a", "b", *names[:at]], rng.randint(0, 2))
        for source in rng.choices(names, k=rng.randint(1, 3)):
            terms.append(rng.choice(["delay({})", "delay({}, init=a)", "delay(delay({}))"]).format(source))
        total = " + ".join(f"{rng.choice([-2, 0.5, 3])} {term}" for term in terms)
        lines.append(f"neuron {name} = " + rng.choice(["tanh({})", "tanh({}) * sin(b + 1)"]).format(total))
    return "\n".join([*lines, f"output {names[-1]}"])


@pytest.mark.parametrize("path", ALL, ids=lambda path: path.stem)
def test_no_line_of_an_example_is_behind_a_shape(path):
    assert not hidden_lines(Drawn(nndsl.load(path)))


@pytest.mark.parametrize("seed", range(16))
def test_no_line_of_a_random_network_is_behind_a_shape(seed):
    assert not hidden_lines(Drawn(tangle(seed), values={"a": 0.3, "b": -1} if seed % 3 == 0 else None))
    assert not hidden_lines(Drawn((on_bits, on_reals)[seed % 2](seed, delays=True)))


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("units", [3, 4, 7])
def test_a_hopfield_network_shows_every_weight_and_input(units, form):
    drawn, s = Drawn(hopfield(units, form)), [(1, 1, -1)[at % 3] for at in range(units)]
    pairs = [(i, j) for i in range(units) for j in range(units) if i != j]
    expected = {(f"y[{i}]", f"y[{j}]"): s[i] * s[j] for i, j in pairs}
    weights = {
        ends(edge): float(edge.get("data-weight"))
        for edge in drawn.having("delayed")
        if edge in drawn.having("edge")
    }
    assert weights == expected
    assert set(drawn.edges) - set(expected) == {(f"x[{at}]", f"y[{at}]") for at in range(units)}
    assert len(drawn.labels) == len(pairs) // 2 + units
    assert not hidden_lines(drawn)
    assert_legible(drawn)


def test_a_layer_of_delays_keeps_to_one_column():
    drawn = Drawn(hopfield(4, "sign(W @ old)\nlayer old = delay(y, init=x)"))
    columns = {(name.partition("[")[0], shape[0].get("x")) for name, shape in drawn.shapes.items()}
    assert len(columns) == 3 and not hidden_lines(drawn)


def test_unequal_weights_keep_their_own_lines():
    drawn = Drawn("const W = [[0, 1, 2], [1, 0, 3], [2, 4, 0]]\nlayer s = tanh(W @ delay(s, init=1))")
    assert (drawn.labels["s[1]", "s[2]"], drawn.labels["s[2]", "s[1]"]) == ("4 z⁻¹", "3 z⁻¹")
    assert len(drawn.labels) == 4 and len(drawn.edges) == 6


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("input a, b\nneuron y = 0.5 delay(y, init=a - 2 b)", {("a", "y"), ("b", "y")}),
        ("input a, b\nneuron h = relu(b)\nneuron y = tanh(delay(h, init=a))", {("a", "y")}),
        ("input a, b\nneuron y = b + delay(delay(y, init=a))", {("a", "y")}),
        ("input x[12]\nlayer y = tanh(delay(y, init=x))", {("x", "y")}),
        ("input x[4, 4]\nlayer y = tanh(delay(y, init=x))", {("x", "y")}),
    ],
)
def test_what_init_reads_has_a_line(text, lines):
    drawn = Drawn(text)
    assert set(map(ends, drawn.having("initial"))) == lines
    assert "the value to start from" in words(drawn.root)


def test_a_gated_memory_has_its_loop():
    assert Drawn(nndsl.load(EXAMPLES / "sequences/lstm_cell.nn")).labels["c", "c"] == "z⁻¹"


@pytest.mark.parametrize("seed", range(2, 5))
def test_lines_back_across_full_columns_go_round_the_shapes(seed):
    rng, lines = random.Random(seed), ["input x[5]"]
    for depth in range(4):
        for at in range(5):
            before = f"n{depth - 1}_{at}" if depth else f"x[{at}]"
            back = f"delay(n{rng.randint(depth, 3)}_{rng.randrange(5)})"
            lines.append(f"neuron n{depth}_{at} = tanh({before} + {back}) * sigmoid({before} + 0.123)")
    assert not hidden_lines(Drawn("\n".join(lines)))


def test_a_fully_recurrent_hidden_layer_folds():
    assert (
        Drawn(nndsl.load(EXAMPLES / "sequences/elman_parity.nn")).labels["hidden", "hidden"]
        == "64 weights z⁻¹"
    )


def test_a_weight_that_a_rule_learns_has_a_line_at_zero():
    assert Drawn(nndsl.load(EXAMPLES / "training/dead_zone.nn")).labels.items() >= {
        (("x1", "s"), "0"),
        (("x2", "s"), "0"),
    }


def test_many_bits_are_a_grid():
    bits = [int(at % 3 == 0) for at in range(25)]
    drawn = Drawn("input x[25]: bit\nlayer h = step(0.5 - x)\nlayer y = step(h - 0.5)", values={"x": bits})
    cells = [rect for rect in drawn.shapes["h"] if "bit" in rect.get("class").split()]
    cells.sort(key=lambda rect: (float(rect.get("y")), float(rect.get("x"))))
    assert [int(rect.get("class") == "bit") for rect in cells] == bits
    assert len({rect.get("x") for rect in cells}) == 5
    assert_legible(drawn)


def test_wide_badges_stay_apart():
    drawn = Drawn("input x[25]\nlayer h = x / 7\nlayer y = -h / 3", values={"x": np.arange(-12, 13) / 7000})
    badges = [shape.find("{*}rect[@class='badge']") for shape in drawn.shapes.values()]
    boxes = [[float(rect.get(key)) for key in ("x", "y", "width", "height")] for rect in badges]
    assert len(boxes) == 3 and not overlapping([("", x, y, x + w, y + h) for x, y, w, h in boxes])
