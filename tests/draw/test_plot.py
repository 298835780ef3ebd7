"""Plots show the right values in the right places."""

import sys

import numpy as np
import pytest
from command_line import command
from example_files import EXAMPLES
from pictured import FILES, ODD, ODD_LABELS, example, overlapping

import nndsl
from nndsl.draw import learning_curve


def shade(axes, x, y):
    image = axes.images[0]
    left, right, bottom, top = image.get_extent()
    cells = image.get_array()
    return cells[
        int((y - bottom) / (top - bottom) * len(cells)), int((x - left) / (right - left) * len(cells))
    ]


def marked(axes):
    return [dots.get_offsets().tolist() for dots in axes.collections]


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_no_label_overlaps_or_is_cut_off(path, painted):
    figure = painted(nndsl.load(path).plot(seed=0))
    assert figure.boxes and not overlapping(figure.boxes)
    assert all(figure.frame.contains(*box[1:3]) and figure.frame.contains(*box[3:]) for box in figure.boxes)


def test_one_input_gives_the_curve(painted):
    x, y = (
        painted(nndsl.parse("input s: real in [-3, 4]\nneuron y = tanh(2s)").plot())
        .axes[0]
        .lines[0]
        .get_data()
    )
    assert (x[0], x[-1]) == (-3, 4) and y == pytest.approx(np.tanh(2 * x))


def test_a_curve_has_a_gap_where_it_is_undefined(painted):
    x, y = painted(nndsl.parse("neuron y = sqrt(x)").plot()).axes[0].lines[0].get_data()
    assert np.isnan(y[x < 0]).all() and y[x >= 0] == pytest.approx(np.sqrt(x[x >= 0]))


def test_many_curves_without_points_are_laid_out(painted):
    figure = painted(nndsl.parse("input x\nlayer y = tanh(x + range(7))").plot())
    assert len(figure.axes) == 7 and not overlapping(figure.boxes)


def test_a_random_neuron_gives_its_chance_of_firing(painted):
    x, y = painted(example("stochastic").plot(show="warm", seed=1)).axes[0].lines[0].get_data()
    assert y == pytest.approx(1 / (1 + np.exp(-x)), abs=0.03)


def test_two_inputs_give_regions_lines_and_points(painted):
    axes = painted(example("xnor").plot()).axes[0]
    assert [line.get_xydata().sum(axis=1).tolist() for line in axes.lines] == [[0.5, 0.5], [1.5, 1.5]]
    assert marked(axes) == [[[0, 1], [1, 0]], [[0, 0], [1, 1]]]
    low, middle, high = (tuple(shade(axes, at, at)) for at in (0.2, 0.5, 0.8))
    assert low == high != middle


def test_a_point_on_a_tie_is_marked_as_on_paper(painted):
    net = nndsl.parse("input a, b: bit\nneuron y = step(0.1a + 0.7b - 0.8)")
    assert marked(painted(net.plot()).axes[0])[1] == [[1, 1]]


def test_a_slice_holds_the_other_inputs(painted):
    net = nndsl.parse("neuron y = a + 10 b + 100 c")
    figure = painted(net.plot(x="c", y="a", values={"b": 2}, ranges={"c": (0, 1), "a": (0, 50)}))
    assert shade(figure.axes[0], 0.25, 40) == pytest.approx(85, abs=0.5) and "b = 2" in figure.words


def test_the_default_slice_is_through_inputs_that_matter(painted):
    axes = painted(nndsl.parse("input x[4]\nneuron y = tanh(x[1] + 0.01 x[2] - x[3])").plot()).axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x[1]", "x[3]")


def test_data_is_marked_by_its_own_answers(painted, tmp_path):
    net = nndsl.parse('neuron pet = a > b\noutput pet: {"cat", "dog"}')
    (tmp_path / "rows.csv").write_bytes(b"\xef\xbb\xbfPet,B,a\r\ndog,5,1\r\ncat,2,3\r\n")
    for data in (tmp_path / "rows.csv", {"a": [1, 3], "b": [5, 2], "pet": ["dog", "cat"]}):
        assert marked(painted(net.plot(data=data)).axes[0]) == [[[3, 2]], [[1, 5]]]


def test_much_data_is_sampled_evenly(painted, tmp_path):
    (tmp_path / "rows.csv").write_text("a,b\n" + "".join(f"{at},0\n" for at in range(12_000)))
    figure = painted(nndsl.parse("neuron y = a * b").plot(data=tmp_path / "rows.csv"))
    assert figure.axes[0].lines[0].get_xdata().tolist() == list(range(0, 12_000, 4))
    assert "3,000 of 12,000 rows" in figure.words


def test_delays_give_a_timing_diagram(painted):
    figure = painted(example("serial_adder").plot(values={"a": [1, 1, 0, 0], "b": [1, 0, 1, 0]}))
    lanes = {axes.get_ylabel(): axes.patches[0].get_data().values.tolist() for axes in figure.axes}
    assert lanes["s"] == [0, 0, 0, 1] and lanes["carry"] == [1, 1, 1, 0]


def test_learning_curve(painted):
    figure = painted(learning_curve([1, 0.1, 0.001], [2, 0.5, float("inf")]))
    training, held_back = figure.axes[0].lines
    assert training.get_xydata().tolist() == [[1, 1], [2, 0.1], [3, 0.001]] and np.isnan(
        held_back.get_ydata()[2]
    )
    assert figure.axes[0].get_yscale() == "log" and not overlapping(figure.boxes)
    assert painted(learning_curve([2, 0])).axes[0].get_yscale() == "linear"


def test_labels_stay_text(painted):
    picture = nndsl.parse(ODD).plot(values={"kind": "$\\frac$"})
    assert {*ODD_LABELS, "kind = $\\frac$"} <= set(painted(picture).words)
    assert "<script" not in picture.svg


def test_a_plot_repeats_and_leaves_matplotlib_alone():
    import matplotlib

    with matplotlib.rc_context({"font.size": 30}):
        pyplot_before, first = "matplotlib.pyplot" in sys.modules, example("latch").plot().svg
        assert matplotlib.rcParams["font.size"] == 30
    assert first == example("latch").plot().svg and ("matplotlib.pyplot" in sys.modules) == pyplot_before


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("xnor.nn --x x3", 1, "`x3` is not an input"),
        ("xnor.nn --x x1 --y x1", 1, "both axes"),
        ("xnor.nn --x x1 x1=1", 1, "on an axis"),
        ("xnor.nn x1=1 x2=1", 1, "no input that takes a number"),
        ("xnor.nn --range x1=2,1", 1, "the lower first"),
        ("xnor.nn --range x1", 2, "two numbers"),
        ("xnor.nn --show a9", 1, "not a neuron"),
        ("xnor.nn --ticks 3", 1, "no `delay`"),
        ("xnor.nn --format dot", 2, "--format"),
        ("sequences/latch.nn --x set", 1, "runs over time"),
        ("sequences/latch.nn set=1,0", 1, "no value is given for `reset`"),
        ("sequences/latch.nn --ticks 999999", 1, "too many ticks"),
        ("xnor.nn --data xnor.csv --show a1,a2", 0, "<svg"),
    ],
)
def test_command(arguments, status, said, monkeypatch):
    monkeypatch.chdir(EXAMPLES)
    assert said in command(f"plot {arguments}", status).output


def test_a_decimal_tie_and_saturated_scores_are_plotted_as_on_paper(painted):
    tie = nndsl.parse("input a, b, c\nneuron y = step(a + b - 0.8 + 0 * c)")
    curve = painted(tie.plot(x="c", values={"a": 0.1, "b": 0.7})).axes[0].lines[0]
    assert set(curve.get_ydata()) == {1}
    classes = nndsl.parse(
        'input a, b: real in [40, 50]\nlayer c = sigmoid([b, a])\noutput c: {"low", "high"}'
    )
    x, chosen = painted(classes.plot(values={"b": 45})).axes[0].lines[0].get_data()
    assert chosen.tolist() == (x > 45).tolist()


def test_the_values_printed_at_the_corners_are_exact(painted):
    figure = painted(nndsl.parse("input a, b: bit\nneuron y = 0.1 a + 0.2 b - 0.3").plot())
    assert [text.get_text() for text in figure.axes[0].texts if text.get_text()] == [
        "−0.3",
        "−0.1",
        "−0.2",
        "0",
    ]
