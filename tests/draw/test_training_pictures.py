"""The hidden space, the error surface and the animation, against numbers worked out here."""

import io

import numpy as np
import pytest
from command_line import command
from example_files import EXAMPLES
from pictured import example, overlapping
from PIL import Image

import nndsl
from nndsl.train import error_surface, training_film

LINE = "input x\nparam w = -1\nparam b = 2\nneuron y = w x + b\n"
DELTA = "learn w += 0.1 (target(y) - y) * x\nlearn b += 0.1 (target(y) - y)\n"
X, Y = np.array([0, 1, 2, 3]), np.array([-1, 1.2, 2.9, 5])
ROWS = {"x": X, "y": Y}
# The example of Fausett's book ends at w = [2, 3] and b = -4.
DEAD_ZONE = nndsl.load(EXAMPLES / "training/dead_zone.nn")


def training(name):
    return nndsl.load(EXAMPLES / f"training/{name}.nn")


@pytest.fixture
def surface(monkeypatch):
    """Makes `plot` give the numbers that it would paint."""
    monkeypatch.setattr(error_surface, "surface_picture", lambda found: found)


@pytest.fixture
def frames(monkeypatch):
    """Makes `animate` give its frames."""
    monkeypatch.setattr(training_film, "animation", lambda found, *_: found)


def delta_steps(epochs):
    w, b, path = -1, 2, [(-1, 2)]
    for x, y in [*zip(X, Y)] * epochs:
        miss = 0.1 * (y - w * x - b)
        w, b = w + miss * x, b + miss
        path.append((w, b))
    return np.array(path)


def test_xor_is_separable_over_its_hidden_neurons(painted):
    figure = painted(example("relu_xor").plot(x="h[0]", y="h[1]"))
    axes = figure.axes[0]
    # Figure 6.1 of Goodfellow, Bengio and Courville.
    assert {text.get_text(): text.xy for text in axes.texts} == {
        "(0, 0)": (0, 0),
        "(0, 1)\n(1, 0)": (1, 0),
        "(1, 1)": (2, 1),
    }
    zeros, ones, boundary = axes.collections
    assert (zeros.get_offsets().tolist(), ones.get_offsets().tolist()) == ([[0, 0], [2, 1]], [[1, 0]] * 2)
    assert np.allclose(boundary.get_paths()[0].vertices @ [1, -2], 0.5)
    assert not overlapping(figure.boxes)


def test_with_no_table_the_rows_are_the_truth_table(painted):
    text = "input a, b: bit\nneuron p = a | b\nneuron q = a & b\nneuron y = step(p - q - 0.5)"
    figure = painted(nndsl.parse(text).plot(x="p", y="q"))
    assert {"(0, 0)", "(0, 1)\n(1, 0)", "(1, 1)", "line of y"} <= set(figure.words)


def test_an_output_that_reads_a_third_neuron_has_no_boundary(painted):
    text = "input a, b: bit\nlayer h = tanh([a, b, a - b])\nneuron y = step(sum(h) - 0.5)"
    words = " ".join(painted(nndsl.parse(text).plot(x="h[0]", y="h[1]")).words).replace("\n", " ")
    assert "also reads h[2]" in words and "line of" not in words


@pytest.mark.parametrize(("text", "options"), [(LINE, {"rule": "delta", "rate": 0.1}), (LINE + DELTA, {})])
def test_the_bowl_and_the_steps_of_the_delta_rule(surface, text, options):
    found = nndsl.parse(text).plot(x="w", y="b", data=ROWS, epochs=3, **options)
    w, b = np.meshgrid(*found.ticks)
    assert np.allclose(found.errors, np.mean((w[..., None] * X + b[..., None] - Y) ** 2, axis=2) / 2)
    assert np.allclose(found.path[:-1], delta_steps(3)) and np.allclose(found.path[-1], found.path[-2])


def test_adams_surface_is_in_the_files_units(surface):
    found = nndsl.parse(LINE).plot(x="w", values={"b": 7}, ranges={"w": (0, 4)}, data={"x": 100 * X, "y": Y})
    (w,) = found.ticks
    assert (w[0], w[-1]) == (0, 4)
    assert np.allclose(found.errors, np.mean((w[:, None] * 100 * X + 7 - Y) ** 2, axis=1) / 2)
    assert np.allclose(found.path[[0, -1], 0], [-1, np.polyfit(100 * X, Y, 1)[0]], atol=1e-3)


def test_a_perceptrons_surface_counts_mistakes(surface):
    found = training("perceptron_and").plot(x="w1", y="w2", rate=0.1, ranges={"w1": (-0.103, 0.41)})
    w1, w2 = np.meshgrid(*found.ticks)
    mistakes = np.sum([w1 >= 0.2, w2 >= 0.2, w1 + w2 < 0.2], axis=0)
    no_tie = np.abs(w1 + w2 - 0.2) > 1e-12
    assert np.array_equal(4 * found.errors[no_tie], mistakes[no_tie])
    assert found.path[[0, -1]].tolist() == [[0.3, -0.1], [0.1, 0.1]]


def test_a_surface_through_time(surface):
    text = "input x\nparam a = 0\nneuron y = x + a delay(y)\nlearn a += 0.1 (target(y) - y) * delay(y)"
    found = nndsl.parse(text).plot(x="a", data={"x": [1, 0, 0], "y": [1, 0.5, 0.25]})
    (a,) = found.ticks
    assert np.allclose(found.errors, ((a - 0.5) ** 2 + (a * a - 0.25) ** 2) / 6)


@pytest.mark.parametrize("options", [{"y": "K[1,1]"}, {"y": "c"}, {"values": {"c": 2}}])
def test_a_parameter_with_no_rule_is_refused_as_such(options):
    text = LINE + DELTA + "param K = [[1, 2], [3, 4]]\nparam c = 1\nneuron z = y + K[1, 1] + c"
    with pytest.raises(nndsl.Error, match=r"`[Kc]` has no `learn` rule"):
        nndsl.parse(text).plot(x="w", data=ROWS, **options)


def test_a_neuron_as_the_height(surface):
    text = LINE + DELTA + "neuron miss = abs(target(y) - y) + sqrt(w + 1)\noutput y"
    found = nndsl.parse(text).plot(x="w", show="miss", values={"b": 0}, data=ROWS, epochs=2)
    (w,) = found.ticks
    with np.errstate(invalid="ignore"):
        expected = np.abs(Y - w[:, None] * X).mean(axis=1) + np.sqrt(w + 1)
    assert np.isnan(expected).any() and np.allclose(found.errors, expected, equal_nan=True)


def test_too_high_a_rate_shows_how_it_began(painted):
    picture = nndsl.parse(LINE).plot(x="w", y="b", data=ROWS, optimizer="sgd", rate=0.6, batch=4)
    figure = painted(picture)
    assert "training failed" in figure.get_supxlabel() and max(figure.axes[0].get_xlim()) < 1000
    assert not overlapping(figure.boxes)


def test_a_frame_for_each_step(frames):
    found = nndsl.parse(LINE).animate(X, Y, rule="delta", rate=0.1, epochs=2)
    assert [frame.title for frame in found[:2]] == ["before training", "epoch 1, row 1"]
    ends = [nndsl.parse(frame.graph.source.text).forward([[1], [0]])[:, 0] for frame in found[:-1]]
    assert np.allclose([(one - zero, zero) for one, zero in ends], delta_steps(2))
    assert DEAD_ZONE.animate()[-1].caption == "w[0] = 2,  w[1] = 3,  b = −4"


def test_a_long_run_has_few_frames_and_ends_as_trained(frames):
    net = training("xor")
    found = net.animate(seed=3)
    assert 20 < len(found) <= 60 and found[-1].graph.source.text == net.train(seed=3).source


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("perceptron_or", {}),
        ("hebb_and", {"rule": "delta", "rate": 0.1, "epochs": 9}),
        ("oja", {"epochs": 40}),
    ],
)
def test_recording_changes_neither_the_result_nor_the_trace(name, options):
    plain, recorded, net = [], [], training(name)
    filmed = net.train(trace=recorded.append, recorder=training_film.TrainingFilm(), **options)
    assert filmed.source == net.train(trace=plain.append, **options).source and plain == recorded


def test_a_kohonen_map_is_a_grid_of_points(frames):
    net = nndsl.load(EXAMPLES / "competition/kohonen_map.nn")
    assert np.allclose(net.animate(epochs=1)[-1].weights, net.train(epochs=1).params["W"])


def test_the_gif_shows_the_regions_and_a_bias_input_is_no_axis():
    text = "input one, a, b: bipolar\nneuron y = bipolar_step(? one + ? a + ? b)"
    picture = nndsl.parse(text).animate([[1, 1, 1], [1, -1, -1]], [1, -1], rule="hebb")
    gif = Image.open(io.BytesIO(picture.render("gif")))
    assert gif.n_frames == 4 and 'src="data:image/gif' in picture._repr_html_()

    def orange(frame, place):
        gif.seek(frame)
        red, _, blue = gif.convert("RGB").getpixel(place)
        return red > blue

    low_left, high_right = (130, 490), (480, 140)
    assert [orange(0, low_left), orange(3, low_left), orange(3, high_right)] == [True, False, True]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("train training/lvq.nn --plot o.gif", "one or two inputs that vary, and there are 4"),
        ("train training/lms_filter.nn --plot o.gif", "has no boundary"),
        ("train training/xor.nn --plot o.mp4", "`.gif`"),
        ("plot xnor.nn --x a1 --y a1", "both axes"),
        ("plot xnor.nn --x a1 --y a22", "did you mean `a2`"),
        ("plot xnor.nn --x a1", "`a2` must be known too"),
        ("plot xnor.nn --x a1 --y a2 x1=1", "holds no input"),
        ("plot activations/relu_xor.nn --x h", "choose `h[0]` or `h[1]`"),
        ("plot activations/relu_xor.nn --x w[0]", "make it a `param`"),
        ("plot xnor.nn --rate 0.1", "does not train"),
        ("plot training/dead_zone.nn --x w", "choose `w[0]` or `w[1]`"),
        ("plot training/dead_zone.nn --x b --y x1", "cannot share"),
        ("plot training/dead_zone.nn --x b b=1", "on an axis"),
        ("plot training/dead_zone.nn --x b w[0]=nan", "cannot be held"),
        ("plot training/dead_zone.nn --x b --rate 1", "not for a file with rules"),
        ("plot training/oja.nn --x w[0] --y w[1]", "no error to plot"),
    ],
)
def test_refusals(line, said, tmp_path, in_tmp_path):
    verb, file, *rest = line.split()
    arguments = [verb, EXAMPLES / file, *rest, "-o", "o.nn" if verb == "train" else "o.svg"]
    assert said in command(arguments, 1).output and not list(tmp_path.iterdir())


@pytest.mark.parametrize(("power", "has_hidden_layer"), [(2, True), (1, False)])
def test_a_gif_does_not_change_the_network_that_is_chosen(tmp_path, monkeypatch, power, has_hidden_layer):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(training_film, "MOST_FRAMES", 3)
    (tmp_path / "rows.csv").write_text("x,y\n" + "".join(f"{x},{x**power}\n" for x in range(-30, 31)))
    plain, filmed = (command(f"train --data rows.csv {plot}") for plot in ("", "--plot steps.gif"))
    assert filmed.stdout == plain.stdout
    assert ("chose no hidden layer" not in filmed.stderr) == has_hidden_layer
    with Image.open("steps.gif") as gif:
        assert gif.n_frames == (3 if has_hidden_layer else 1)
