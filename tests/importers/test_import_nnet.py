"""`.nnet` files, against the format's definition in numpy, and the formats that are refused by name."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import nndsl
from nndsl.playground.folder import OpenFile

pytestmark = pytest.mark.usefixtures("in_tmp_path")

RNG = np.random.default_rng(0)
LAYERS = [
    (RNG.normal(size=size).round(4), RNG.normal(size=size[0]).round(4)) for size in [(4, 3), (1, 4), (2, 1)]
]
X = RNG.normal(0, 3, (50, 3))
SCALING = "-1,-2,-inf,\n1,2,3,\n0.5,0,-1,7,\n2,4,0.5,10,\n"


def text(scaling=SCALING):
    rows = [row for weights, bias in LAYERS for row in (*weights, *bias[:, None])]
    body = "".join("".join(f"{value:.5e}," for value in row) + "\n" for row in rows)
    return f"// A comment\n// and another\n3,3,2,4,\n3,4,1,2,\n0,\n{scaling}{body}"


def load(content):
    Path("a.nnet").write_bytes(content.encode())
    return nndsl.load("a.nnet")


def layers(x):
    for weights, bias in LAYERS[:-1]:
        x = np.maximum(x @ weights.T + bias, 0)
    return x @ LAYERS[-1][0].T + LAYERS[-1][1]


@pytest.mark.parametrize("saved", [str, lambda t: "\ufeff" + t.replace(",\n", " \r\n") + "\r\n"])
def test_inputs_are_clipped_and_scaled_and_outputs_scaled_back(saved):
    scaled = (np.clip(X, [-1, -2, -np.inf], [1, 2, 3]) - [0.5, 0, -1]) / [2, 4, 0.5]
    np.testing.assert_allclose(load(saved(text())).forward(X), layers(scaled) * 10 + 7)


@pytest.mark.parametrize(
    "scaling", ["0\n0\n0\n0\n", "-3.4028235e38,-inf,-inf\ninf,inf,inf\n0,0,0,0\n1,1,1,1\n"]
)
def test_a_file_may_ask_for_no_scaling(scaling):
    net = load(text(scaling))
    np.testing.assert_allclose(net.forward(X), layers(X))
    assert "layer h1 = relu(W1 @ x + b1)" in net.source


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "ends before the numbers of layers"),
        (text()[:-14], "ends before the bias of a neuron of layer 3"),
        (text() + "1,\n", "after the last layer"),
        (text().replace("3,4,1,2,", "3,5,1,2,"), "(?s)weights of a neuron of layer 1.*a.nnet:14"),
        (text().replace("3,4,1,2,", "2,4,1,2,"), "do not fit"),
        (text().replace("3,4,1,2,", "3,1e9,1e9,2,"), "too many weights"),
        (text().replace("2,4,0.5", "2,0,0.5"), "range is 0"),
        (text().replace("0.5,0,-1", "0.5,nan,-1"), "must be finite"),
        (text().replace("1,2,3,", "1,-5,3,"), "below its least"),
        ("neuron y = x", "holds numbers and commas"),
    ],
)
def test_a_faulty_file_is_refused(content, words):
    with pytest.raises(nndsl.Error, match=words):
        load(content)


class Touches:
    def __reduce__(self):
        return open, ("opened", "w")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("m.pt", "PyTorch.*torch.onnx.export"),
        ("m.PKL", "pickle.*from_sklearn"),
        ("m.h5", "HDF5.*model.export"),
        ("m.keras", "Keras.*model.export"),
        ("m.pb", "TensorFlow.*tf2onnx"),
        ("m.tflite", "TensorFlow Lite.*--tflite"),
        ("m.safetensors", "safetensors"),
        ("m.v", "Verilog.*write_blif"),
        ("m.aig", "AIGER.*read_aiger"),
        ("m.tar.gz", "unpack"),
    ],
)
def test_another_format_is_refused_by_its_name_and_never_opened(name, words):
    Path(name).write_bytes(pickle.dumps(Touches()))
    with pytest.raises(nndsl.Error, match=f"(?s){words}"):
        nndsl.load(name)
    assert not Path("opened").exists()


def test_another_tools_json_is_refused_by_its_name():
    Path("m.json").write_text('{"class_name": "Sequential", "config": {}}')
    with pytest.raises(nndsl.Error, match="Keras configuration"):
        nndsl.load("m.json")


@pytest.mark.parametrize(("name", "words"), [("m.pt", "PyTorch"), ("m.blif", "nndsl import m.blif")])
def test_the_playground_opens_only_source(name, words):
    Path(name).write_text(".inputs a\n")
    with pytest.raises(nndsl.Error, match=words):
        OpenFile(name)
