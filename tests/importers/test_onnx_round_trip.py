"""A network that is exported as ONNX, and imported again, has the same ports and gives the same answers."""

import numpy as np
import onnx
import pytest
from programs import inputs_for

import nndsl

pytestmark = pytest.mark.usefixtures("in_tmp_path")

PROGRAMS = {
    "defaults and classes": """
        input age: real in [1/3, 100] = 29.7
        input port: {"C", "Q", "S"} = "S"
        input b: bit
        neuron pays = sigmoid(0.1 age - 2 - port[2])
        layer k = softmax([age / 50, b, sqrt(age) / 8])
        neuron t = tanh(age / 40 - 3b)
        output pays: {"half", "full"}
        output k: {"p", "q", "r"}
        output t: {"low", "high"}
        output b, port""",
    "a layer": 'input x[3] = [1, 2, 3]\ninput s: bipolar\nlayer y = relu(x) s\noutput y: {"a", "b", "c"}',
    "cut-offs": """
        input a, b: bit
        neuron total = 0.25 a - 0.125 b
        neuron both = a & b
        neuron side = 2 step(a - b) - 1
        output total: {"-", "+"}
        output both: {"no", "yes"}
        output side: {"left", "right"}""",
    "axes": """
        input x[2, 3] = 0.5
        input one[1]
        layer y = transpose(x) one[0]
        layer z = [sum(x)]
        output y, z, x, one""",
    "convolution": "input x[1, 4, 4]\nlayer y = relu(conv(x, [[[[1, 2], [3, -4]]]]))",
    "delays": 'input x = 1\nneuron y = x + 0.5 delay(y)\noutput y: {"down", "up"}',
    "names of the importer's own": "input W1, h1, b1\nneuron h2 = tanh(2 W1 + relu(h1 - b1))",
}


def ports(net):
    graph = net.ir
    inputs = [(p.name, p.shape, p.labels, p.default, graph.types[p.nodes[0]]) for p in graph.inputs]
    return inputs, [(p.name, p.shape, p.labels) for p in graph.outputs]


def labels(net, X):
    answers = net.evaluate(**{port.name: given(port, X) for port in net.ir.inputs})
    return [list(answers[port.name]) for port in net.ir.outputs if port.labels]


def given(port, X):
    columns = X[:, port.nodes]
    return np.array(port.labels)[columns.argmax(1)] if port.labels else columns.reshape(-1, *port.shape)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", PROGRAMS)
def test_ports_and_answers_come_back(name, dtype):
    net = nndsl.parse(PROGRAMS[name])
    net.export("m.onnx", dtype)
    X = inputs_for(net, (4, 9))
    for at, node in enumerate(net.ir.input_nodes):
        X[..., at] = X[..., at].clip(*map(float, net.ir.types[node][:2]))
    if "port" in PROGRAMS[name]:
        X[..., 0] = np.linspace(1, 100, 36).reshape(4, 9)
    for port in (port for port in net.ir.inputs if port.default):
        X[0, 0, port.nodes] = np.nan
    loaded = nndsl.load("m.onnx")
    for back in (loaded, nndsl.parse(loaded.source)):
        assert ports(back) == ports(net)
        np.testing.assert_allclose(back.simulate(X), net.simulate(X), atol=1e-5)
        assert net.ir.delays or labels(back, X[1]) == labels(net, X[1])


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("nndsl.input_lines", "input a"),
        ("nndsl.input_lines", 'use "m.onnx" as m'),
        ("nndsl.output_ports", '[["y", [2], [], null]]'),
        ("nndsl.output_ports", '[["a", [], [], null]]'),
        ("nndsl.output_ports", '[[1, "x", 3, 4]]'),
        ("nndsl.output_ports", "{"),
    ],
)
def test_metadata_that_does_not_fit_is_left_aside(key, value):
    nndsl.parse("neuron y = a + 2 b").export("m.onnx")
    model = onnx.load("m.onnx")
    next(entry for entry in model.metadata_props if entry.key == key).value = value
    onnx.save(model, "m.onnx")
    back = nndsl.load("m.onnx")
    assert "metadata do not fit" in back.source
    assert back.evaluate(input=[1, 10]) == {"output": 21}
