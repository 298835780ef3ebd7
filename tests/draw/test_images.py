"""Arrays as images, read back from the SVG, and networks of arrays as blocks."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from command_line import command
from matplotlib.image import imread

import nndsl

SVG, LINK = "{http://www.w3.org/2000/svg}", "{http://www.w3.org/1999/xlink}href"
BLINKER = """
input first[3, 3]: bit
layer cells = delay((near == 3) | (cells & (near == 2)), init=first)
layer near = conv(cells, [[1, 1, 1], [1, 0, 1], [1, 1, 1]], pad=1)
output cells
"""
FILTERS = "input x[1, 4, 4]\nconst K = [[[[1, -1], [0, 1]]], [[[-1, 0], [0, 0.5]]]]\nlayer y = conv(x, K)"


def tiles(picture):
    """Each image but the colour bars, with 1 for black or blue, -1 for red and 0 for white."""
    found = []
    for image in ElementTree.fromstring(picture.svg).iter(f"{SVG}image"):
        pixels = imread(io.BytesIO(base64.b64decode(image.get(LINK).partition(",")[2])))
        red, _, blue = pixels[..., :3].transpose(2, 0, 1)
        if len(pixels) < 50:
            found.append(np.where(np.minimum(red, blue) > 0.97, 0, np.sign(blue - red)).astype(int).tolist())
    return found


def test_a_frame_for_each_tick():
    across, up = [[0, 0, 0], [1, 1, 1], [0, 0, 0]], [[0, 1, 0]] * 3
    net = nndsl.parse(BLINKER)
    assert tiles(net.plot(values={"first": across}, ticks=3)) == [across, up, across]
    assert "it is still changing" in net.plot(values={"first": across}).svg


def test_frames_stop_at_the_last_change():
    corner, block = [[1, 1, 0], [1, 0, 0], [0, 0, 0]], [[1, 1, 0], [1, 1, 0], [0, 0, 0]]
    assert tiles(nndsl.parse(BLINKER).plot(values={"first": corner})) == [corner, block]


def test_filters_need_no_input_and_feature_maps_do():
    net = nndsl.parse(FILTERS)
    assert tiles(net.plot(show="K")) == tiles(net.plot()) == [[[1, -1], [0, 1]], [[-1, 0], [0, 1]]]
    dot = np.zeros((1, 4, 4))
    dot[0, 1, 1] = 1
    assert tiles(net.plot(values={"x": dot}, show="y[0]")) == [[[1, 0, 0], [-1, 1, 0], [0, 0, 0]]]
    with pytest.raises(nndsl.Error, match="`y` cannot be drawn without inputs"):
        net.plot(show="y")


@pytest.mark.parametrize(
    "inputs, weights, options",
    [
        ("x[2, 3]", [[1, 0, 0, 0, 1, -1], [0, 0, 1, 1, 0, 0]], {}),
        ("x[6]", [[1, 0, 0, 0, 1, -1], [0, 0, 1, 1, 0, 0]], {"shape": (2, 3)}),
        ("x[2]", [[1, 0], [0, 0], [0, 1], [0, 1], [1, 0], [-1, 0]], {"shape": (2, 3)}),
        ("x[2]", [[[1, 0], [0, 0], [0, 1]], [[0, 1], [1, 0], [-1, 0]]], {}),
    ],
)
def test_a_maps_weights(inputs, weights, options):
    net = nndsl.parse(f"input {inputs}\nparam W = {weights}\nneuron y = sum(x) * sum(W)")
    assert tiles(net.plot(show="W", **options)) == [[[1, 0, 0], [0, 1, -1]], [[0, 0, 1], [1, 0, 0]]]


@pytest.mark.parametrize(
    "options, words",
    [
        ({"show": "K", "shape": (5, 5)}, "25 values"),
        ({"shape": (0, 2)}, "`shape` cannot be"),
        ({"shape": 4}, "`shape` cannot be"),
        ({"show": "K[2]"}, "no part"),
        ({"show": "K", "x": "x[0,0,0]"}, "does not change"),
        ({"show": "KK"}, "`K`"),
    ],
)
def test_refusals(options, words):
    with pytest.raises(nndsl.Error, match=words):
        nndsl.parse(FILTERS).plot(**options)


def test_the_command_takes_rows_from_a_file(tmp_path):
    source, data, out = (tmp_path / name for name in ("net.nn", "rows.csv", "out.svg"))
    source.write_text("input x[4]: bit\nlayer y = 1 - x")
    data.write_text("1,0,0,0\n" * 9)
    command(["plot", source, "--data", data, "--show", "y", "--shape", "2,2", "-o", out])
    picture = nndsl.draw.Picture("", lambda _: out.read_bytes())
    assert tiles(picture) == [[[0, 1], [1, 1]]] * 8
    assert "the first 8 of 9 rows" in picture.svg


@pytest.mark.parametrize("weights", ["?", "1"])
def test_a_convolutional_network_is_drawn_as_blocks(weights):
    net = nndsl.parse(
        f"input x[1, 12, 12]\nparam K[4, 1, 3, 3] = {weights}\nparam W[3, 100] = {weights}\n"
        "layer c = relu(conv(x, K))\nlayer p = max_pool(c, [2, 2])\nlayer y = W @ flatten(p)"
    )
    groups = list(ElementTree.fromstring(net.draw().svg).iter(f"{SVG}g"))
    sizes = {g.get("data-block"): g.findall(f"{SVG}text")[1].text for g in groups if g.get("data-block")}
    assert sizes == {"x": "1×12×12", "c": "4×10×10", "p": "4×5×5", "y": "3 neurons"}
    edges = [(g.get("data-from"), g.get("data-to")) for g in groups if "edge" in g.get("class", "").split()]
    assert sorted(edges) == [("c", "p"), ("p", "y"), ("x", "c")]
    assert "K: 4×1×3×3" in net.draw().svg


def test_a_class_is_named_beside_its_scores():
    net = nndsl.parse('input x[2, 2]\nlayer y = [x[0, 0], x[1, 1]]\noutput y: {"up", "down"}')
    picture = net.plot(values={"x": [[[1, 0], [0, 0]], [[0, 0], [0, 1]]]})
    assert "row 0 → up" in picture.svg and "row 1 → down" in picture.svg


def test_with_no_rows_the_inputs_are_their_defaults():
    text = 'input x[2, 2]: bit = [[1, 0], [1, 1]]\ninput k: {"p", "q"} = "q"\nlayer y = x * k[1]\n'
    assert tiles(nndsl.parse(text).plot(show="y")) == [[[1, 0], [1, 1]]]
    held = nndsl.parse(text + "layer z = delay(y)").plot(show="z")
    assert tiles(held) == [[[0, 0], [0, 0]], [[1, 0], [1, 1]]]
    with pytest.raises(nndsl.Error, match=r"give `gain=\.\.\.`"):
        nndsl.parse(text + "input gain\nlayer z = gain * y").plot(show="z")
