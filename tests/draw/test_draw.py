"""Diagrams say what the source says, and their labels can be read."""

import io
import random
import runpy
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pygraphviz
import pytest
from command_line import command
from corpus import PROGRAMS, needs_corpus
from drawn import Drawn, assert_legible, ends, words
from example_files import ALL, EXAMPLES
from matplotlib.image import imread
from pictured import FILES, ODD, ODD_LABELS, example
from programs import on_bits, on_reals

import nndsl


@pytest.mark.parametrize("path", sorted({*FILES, *ALL}), ids=lambda path: path.stem)
def test_no_label_overlaps_or_is_lost(path):
    drawn = Drawn(nndsl.load(path))
    assert_legible(drawn)
    assert not any("no room" in note for note in words(drawn.root))


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_are_legible(seed):
    for make in (on_bits, on_reals):
        assert_legible(Drawn(make(seed, delays=seed % 2 == 1), expand=seed % 4 == 0))


@pytest.mark.parametrize("seed", range(10))
def test_every_weight_is_on_its_edge(seed):
    rng, names, lines, expected = random.Random(seed), ["a", "b", "c"], ["input a, b, c"], {}
    for at in range(5):
        weights = {source: rng.randint(-30, 30) / 10 for source in rng.sample(names, 3)}
        expected |= {(source, f"n{at}"): weight for source, weight in weights.items() if weight}
        lines.append(f"neuron n{at} = tanh({' + '.join(f'({w}) * {s}' for s, w in weights.items())})")
        names.append(f"n{at}")
    drawn = Drawn("\n".join(lines))
    assert {edge: float(label.replace("−", "-")) for edge, label in drawn.labels.items()} == expected
    assert drawn.edges == {edge: ["excitatory" if w > 0 else "inhibitory"] for edge, w in expected.items()}
    left = {name: float(group[0].get("x")) for name, group in drawn.shapes.items()}
    assert all(left[source] < left[target] for source, target in expected)


def test_a_neuron_shows_its_activation_and_bias():
    drawn = Drawn("neuron y = sigmoid(-1.5 + a + 0 b, slope=5)\nneuron z = a - b >= 2")
    assert drawn["y"] == ["y", "sigmoid", "slope=5", "bias −1.5"]
    assert drawn["z"] == ["z", "Σ ≥ 2"]
    assert ("b", "y") not in drawn.edges


def test_inhibition_is_told_by_shape_even_in_a_formula():
    drawn = Drawn(example("veto"))
    heads = {ends(group)[0]: group[-1].tag.partition("}")[2] for group in drawn.having("edge")}
    assert heads == {"a": "path", "b": "path", "c": "path", "inhibitor": "rect"}
    assert " ".join(drawn["y"]) == "y (a + b + c >= 2) & ~inhibitor"


def test_delays_are_marked():
    drawn = Drawn("input x\nneuron y = 0.5 delay(y) + 3 delay(delay(x))")
    assert drawn.labels == {("y", "y"): "0.5 z⁻¹", ("x", "y"): "3 z⁻²"}


def test_weights_still_to_be_learnt():
    net = nndsl.parse("input a, b\nparam w = ?\nneuron y = sigmoid(? + w a - 2 b)")
    drawn = Drawn(net)
    assert drawn.labels == {("a", "y"): "?", ("b", "y"): "−2"} and drawn["y"][-1] == "bias ?"
    with pytest.raises(nndsl.Error, match="cannot run"):
        net.draw(values={"a": 1, "b": 1})


def test_values_are_those_on_paper():
    assert Drawn(example("xnor"), values={"x1": 1, "x2": 1}).firing == {"x1", "x2", "a2", "a3"}
    assert Drawn("neuron y = step(0.1a + 0.7b - 0.8)", values={"a": 1, "b": 1}).firing == {"y"}
    assert Drawn(example("latch"), values={"set": [1, 0], "reset": 0}).firing == {"q"}
    three_and_five = Drawn(example("adders"), values={"a": [1, 1, 0, 0], "b": [1, 0, 1, 0]})
    assert three_and_five.firing == {"a[0]", "a[1]", "b[0]", "b[2]", "s[3]"}
    assert_legible(three_and_five)


def test_gates_are_boxes_until_expanded():
    text = "input a, b: bit\nneuron y = XOR(a, b)\nneuron z = NAND(a, y)\nassert y == XOR(b, a)"
    closed, opened = Drawn(text), Drawn(text, expand=True)
    assert [words(box) for box in closed.having("gate")] == [["y", "XOR"], ["z", "NAND"]]
    assert set(opened.shapes) == {"a", "b", "y.both", "y", "z"}
    assert opened.labels["y.both", "y"] == "−2"
    assert [words(box) for box in Drawn(example("adders")).having("gate")] == [["half_adder"]] + [
        ["full_adder"]
    ] * 3


def test_wide_layers_fold():
    weights = np.arange(1200).reshape(12, 100) % 3
    drawn = Drawn(f"input x[100]\nconst W = {weights.tolist()}\nlayer h = relu(W @ x)")
    assert drawn["h"] == ["h", "12 neurons", "relu"]
    assert drawn.labels == {("x", "h"): "800 weights"}


def test_a_deep_chain_has_a_summary_and_a_focus():
    net = nndsl.parse("input x\nneuron c[0] = x\nfor i in range(3000) {\nneuron c[i + 1] = tanh(c[i])\n}")
    assert "A summary of 3,001 neurons and 3,001 weights, 3,001 deep." in words(Drawn(net).root)
    assert set(Drawn(net, focus="c[70]").shapes) == {f"c[{at}]" for at in range(68, 73)}


@needs_corpus
@pytest.mark.parametrize(("name", "focus"), [("c6288", "n5602"), ("acasxu", "h3[4]"), ("grown", "n27")])
def test_focus_in_real_networks(name, focus):
    drawn = Drawn(nndsl.load(PROGRAMS / f"{name}.nn"), focus=focus)
    assert drawn.having("focus") == [drawn.shapes[focus]]
    assert_legible(drawn)


def test_labels_stay_text():
    net = nndsl.parse(ODD, "<a>&\x00.nn")
    drawn = Drawn(net, values={"kind": "<b>&", "u": 1, "v": 0})
    assert {*ODD_LABELS, "kind[<b>&]"} <= set(words(drawn.root))
    assert {element.tag.partition("}")[2] for element in drawn.root.iter()} == {
        "svg",
        "title",
        "g",
        "rect",
        "path",
        "text",
    }
    assert net.draw().render("pdf").startswith(b"%PDF")
    by_graphviz = pygraphviz.AGraph(string=net.draw().render("dot").decode()).draw(format="svg", prog="dot")
    assert set(ODD_LABELS[1:]) <= set(words(ElementTree.fromstring(by_graphviz)))


def test_png_shows_the_same_picture():
    picture = example("xnor").draw(values={"x1": 1, "x2": 0})
    pixels, drawn = (
        imread(io.BytesIO(picture.render("png"))),
        Drawn(example("xnor"), values={"x1": 1, "x2": 0}),
    )
    left, top, width, _ = map(float, drawn.root.get("viewBox").split())
    for name, amber in (("x1", True), ("x2", False)):
        body, scale = drawn.shapes[name][0], pixels.shape[1] / width
        x, y = float(body.get("x")) + 5 - left, float(body.get("y")) + 19 - top
        assert (pixels[int(y * scale), int(x * scale), 2] < 0.5) == amber


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("x1=1", 1, "no value is given for `x2`"),
        ("x1=2 x2=0", 1, "`x1`"),
        ("x1=0,1 x2=0", 1, "one value for each input"),
        ("--focus a33", 1, "did you mean `a3`"),
        ("-o net.jpg", 1, "cannot be saved as `.jpg`"),
        ("-o mine.svg", 1, "already exists"),
        ("--format dot", 0, '"a1" -> "a3"'),
        ("x1=1 x2=0", 0, 'class="input fires" data-input="x1"'),
    ],
)
def test_command(arguments, status, said, tmp_path, in_tmp_path):
    (tmp_path / "mine.svg").write_text("mine")
    assert said in command(["draw", EXAMPLES / "xnor.nn", *arguments.split()], status).output
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_diagram_needs_neither_matplotlib_nor_graphviz():
    code = "import sys, nndsl; nndsl.parse('neuron y = x').draw().svg; "
    code += "print('matplotlib' in sys.modules or 'pygraphviz' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env={"PATH": ""})
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_the_readme_diagram_is_up_to_date():
    images = EXAMPLES.parent / "docs" / "images"
    pictures = runpy.run_path(str(images / "regenerate.py"))["pictures"]()
    assert pictures["xnor.svg"].svg == (images / "xnor.svg").read_text("utf-8")


def test_a_wire_from_a_block_keeps_a_label_that_has_a_dot():
    labels = ", ".join(f'"v1.{n}"' for n in range(12))
    net = nndsl.parse(f"input kind: {{{labels}}}\nneuron y = step(2 kind[3] - 1)")
    assert "kind[v1.3]" in net.draw().svg
