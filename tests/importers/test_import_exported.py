"""Models that PyTorch's two exporters and Keras wrote, against their own answers and ONNX Runtime's."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import nndsl
from nndsl.importers.registry import import_file
from nndsl.ir.graph import layers
from nndsl.syntax.formatter.format_file import format_source

FOLDER = Path(__file__).parent / "exported"
MODELS = sorted(path.stem for path in FOLDER.glob("*.onnx"))


def load(name):
    return nndsl.load(FOLDER / f"{name}.onnx")


def answers(net, x, like):
    if not net.ir.delays:
        return net.forward(x.reshape(len(x), -1)).reshape(like.shape)
    ticks = net.simulate(x.swapaxes(0, 1))
    return ticks.swapaxes(0, 1) if like.ndim == 3 else ticks[-1]


@pytest.mark.parametrize("name", MODELS)
def test_a_model_gives_its_tools_answers(name):
    path, net = str(FOLDER / f"{name}.onnx"), load(name)
    x, y = (np.array(json.loads(entry.value)) for entry in onnx.load(path).metadata_props)
    np.testing.assert_allclose(answers(net, x, y), y, atol=2e-6)
    # PyTorch's newer exporter writes an `RNN` out step by step.
    assert bool(net.ir.delays) == (name.endswith(("lstm", "gru", "rnn")) and name != "dynamo_rnn")
    assert ["unrolled" in warning.title for warning in net.warnings] == (
        [True] if "both_ways" in name else []
    )
    assert import_file(path) == net.source == format_source(net.source)
    # ONNX Runtime does not know the `Erfc` that tf2onnx writes.
    if name != "keras_gelu":
        x = np.random.default_rng(1).normal(size=x.shape).astype(np.float32)
        runtime = onnxruntime.InferenceSession(path)
        (y,) = runtime.run(None, {runtime.get_inputs()[0].name: x})
        np.testing.assert_allclose(answers(net, x.astype(float), y), y, atol=1e-5)


@pytest.mark.parametrize("name", ["script_image", "dynamo_image"])
def test_a_convolution_is_written_as_one_and_shares_its_filters(name):
    net = load(name)
    assert (
        "input x[1, 8, 8]\n\nlayer h1 = relu(conv(x, K1, pad=1) + b1)\nlayer h2 = max_pool(h1, [2, 2])\n"
        in net.source
    )
    assert (net.params["K1"].shape, net.params["b1"].shape) == ((2, 1, 3, 3), (2, 1, 1))
    first_layer = [rows for rows in layers(net.ir.nodes).values() if len(net.ir.nodes[rows[0]].args) == 9]
    assert len(first_layer) == 64
    assert len({net.ir.nodes[rows[0]].weights.positions for rows in first_layer}) == 1


def test_a_cell_is_written_gate_by_gate():
    source = load("dynamo_lstm").source
    assert "layer lstm_forget = sigmoid(Wf @ x + Uf @ lstm_hidden_before + bf)\n" in source
    assert "layer lstm_cell = lstm_forget * lstm_cell_before + lstm_input * lstm_candidate\n" in source
    assert "# On each tick, `y` is what the model gives for the sequence so far.\n" in source


def test_an_unrolled_model_has_one_copy_of_its_weights():
    assert sum(values.size for values in load("script_both_ways").params.values()) == 2 * 4 * (6 + 4 + 2) + 10
