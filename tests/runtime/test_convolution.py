"""Convolutions and pools, which the back ends take whole, against scipy and against the interpreter."""

import random

import numpy as np
import onnx
import pytest
from agreement import agree_everywhere
from onnx_oracle import session
from programs import module_of
from scipy.signal import correlate

import nndsl
from nndsl.emit.export import export_bytes
from nndsl.passes.lower import lower
from nndsl.passes.lowered_program import Ties
from nndsl.passes.sliding_windows import sliding_windows

ACTIVATIONS = {"": lambda s: s, "relu": lambda s: np.maximum(s, 0), "tanh": np.tanh}


def found_in(source):
    graph = nndsl.parse(source).ir
    return sliding_windows(lower(graph, graph.output_nodes, "float64", Ties.ROUNDED))


def convolved(x, filters, stride, pad):
    padded = np.pad(x, [(0, 0), *[(pad, pad)] * (x.ndim - 1)])
    maps = np.array([correlate(padded, own, "valid", "direct")[0] for own in filters])
    return maps[(slice(None), *[slice(None, None, stride)] * (x.ndim - 1))]


def pooled(x, kind):
    counts = [size // 2 for size in x.shape[1:]]
    whole = x[(slice(None), *(slice(2 * count) for count in counts))]
    windows = whole.reshape(len(x), *(n for count in counts for n in (count, 2)))
    return getattr(windows, kind)(axis=tuple(range(2, windows.ndim, 2)))


def random_network(seed):
    """Its text, the shape of its input, and a function that computes it for one row with scipy."""
    choose, rng = random.Random(seed), np.random.default_rng(seed)
    axes = 1 + seed % 2
    shape = (choose.choice([1, 3]), *(choose.randint(9, 12) * (4, 1)[axes - 1] for _ in range(axes)))
    lines, value, steps, now = (
        [f"input x[{np.prod(shape)}]"],
        f"reshape(x, {str(shape)[1:-1]})",
        [],
        np.zeros(shape),
    )
    for at in range(2):
        count = choose.choice([1, 2, 7, 17, 35] if at else [1, 2, 7])
        window = [choose.randint(1 + (len(now) == 1), min(3, size)) for size in now.shape[1:]]
        filters, biases = (
            rng.normal(size=(count, len(now), *window)).round(2),
            rng.normal(size=count).round(1),
        )
        biases = biases.reshape(count, *[1] * axes) * choose.randrange(2)
        stride, pad, activation = (
            min(choose.choice([1, 1, 2]), *window),
            choose.randrange(min(window)),
            choose.choice([*ACTIVATIONS]),
        )
        lines += [f"const K{at} = {filters.tolist()}", f"const b{at} = {biases.tolist()}"]
        value = f"{activation}(conv({value}, K{at}, stride={stride}, pad={pad}) + b{at})"
        steps.append(
            lambda x, a=activation, own=(filters, stride, pad), b=biases: ACTIVATIONS[a](
                convolved(x, *own) + b
            )
        )
        now = steps[-1](now)
        if min(now.shape[1:]) > 5 and (kind := choose.choice(["max", "max", "mean", ""])):
            value = f"{kind}_pool({value}, {[2] * axes})"
            steps.append(lambda x, kind=kind: pooled(x, kind))
            now = steps[-1](now)
        if at or choose.randrange(2):
            lines.append(f"layer h{at} = {value}")
            value = f"h{at}"

    def forward(row):
        row = row.reshape(shape)
        for step in steps:
            row = step(row)
        return row.ravel()

    return "\n".join([*lines, "output h1"]), shape, forward


def onnx_forward(net, x):
    return session(export_bytes(net.ir, "net.onnx", x.dtype.name)).run(["output"], {"input": x})[0]


@pytest.mark.parametrize("seed", range(16))
def test_every_target_agrees_with_scipy(seed):
    source, shape, forward = random_network(seed)
    net, dtype = nndsl.parse(source), ("float32", "float64")[seed % 4 // 2]
    x = np.random.default_rng(seed).normal(size=(70, np.prod(shape))).astype(dtype)
    expected = np.array([forward(row.astype(float)) for row in x[-3:]])
    native = net.compile("native", dtype)
    for found in (native.forward(x), module_of(net, dtype).forward(x), onnx_forward(net, x)):
        np.testing.assert_allclose(found[-3:], expected, atol=2e-4 if dtype == "float32" else 1e-11)
    assert native.forward(x[-1]).tobytes() == native.forward(x)[-1].tobytes()
    recognised = found_in(source)
    assert recognised and all(windows.geometry for windows in recognised)


K = "const K = [[[[1, -2], [0.5, 3]]], [[[0, 1], [-1, 0.25]]]]\n"
ODD = [
    "input x[4, 4]: bit\nlayer y = step(conv(x, [[0.1, 0], [0.7, -0.3]], pad=1) - 0.8)",
    "input x[1, 4, 4]\n" + K + "layer y = step(conv(x, K) - [[[0.3]], [[0]]])",
    "input x[1, 4, 4]: bipolar\n" + K + "layer y = max_pool(sign(conv(x, K, pad=1)), [2, 2])",
    "input x[1, 4, 4]\n" + K + 'layer y = flatten(mean_pool(conv(x, K), [3, 3]))\noutput y: {"a", "b"}',
    "input x[1, 4, 4]\n" + K + "layer c = conv(x, K)\nlayer y = relu(c[0])\nlayer z = c[1] * c[0]",
    "input x[3, 3]\nlayer y = relu(conv(x, [[1, 2], [3, 4]]) + [[1, 0], [-1, 2]])",
    "input x[4, 4]\nlayer y = relu(x + conv(x, [[1, 2, 0], [3, 4, 1], [0, 0, -1]], pad=1))",
    "input a[6]\ninput b[6]\nconst k = [1, -2]\nlayer y = conv(a, k) - conv(b, k)",
    "input x[8]\nconst k = [0.5, -1, 2]\nlayer y = conv(tanh(conv(x, k, pad=1)), k, pad=1)",
    "input x[8]\nlayer y = conv(sqrt(x), [1, 1, 2], stride=1)\nlayer z = max_pool(1 / x, 2)",
    "input x[12]\nlayer s = 2x + 1\nlayer y = conv(s, [1, 3], stride=3)\nneuron z = relu(s[2])",
    "input x[6]\nlayer h = tanh(x + conv(delay(h), [0.5, -0.25, 0.125], pad=1))",
    "input x[2, 2]\nlayer y = conv(x, [[1, 2, 3], [4, 5, 6], [7, 8, 9]], pad=1)",
    "input x[4]\nlayer y = conv(x, [2, 3], pad=3)",
    "input x[2, 4, 4]\nlayer y = conv(x, [[[1, 2], [3, 4]]])\nlayer z = conv(x[1], [[1, 2], [3, 5]])",
    "input x[9, 9]\nlayer y = conv(transpose(x)[1:9], [[1, 2], [3, 4]])",
    "input x[17, 17]\nlayer y = max_pool(transpose(x)[1:17], [2, 2])",
]


@pytest.mark.parametrize("source", ODD)
def test_every_target_agrees_with_the_interpreter(source):
    agree_everywhere(nndsl.parse(source))


def test_the_geometry_is_recovered_from_a_flat_input():
    filters = np.arange(1, 37).reshape(2, 3, 2, 3).tolist()
    source = f"input x[105]\nconst K = {filters}\n"
    source += "layer y = max_pool(relu(conv(reshape(x / 16, 3, 5, 7), K, stride=[1, 2], pad=1)), [2, 2])"
    convolution, pool = found_in(source)
    assert convolution.geometry.source.shape == (3, 5, 7)
    assert convolution.geometry[1:] == ((3, 2, 3), (1, 1, 2), (0, 1, 1), (1, 6, 4))
    assert (convolution.array.name, convolution.shape) == ("K", (2, 6, 4))
    assert (pool.op, pool.geometry.window, pool.shape) == ("max", (1, 2, 2), (2, 3, 2))


def test_rows_that_differ_only_past_a_floats_digits_are_not_one_filter():
    def source(last_digit):
        rows = [
            f"neuron y[{at}] = x[{2 * at}] + 0.1{'0' * 20}{last_digit(at)} x[{2 * at + 1}]" for at in range(6)
        ]
        return "\n".join(["input x[12]", *rows])

    assert not found_in(source(lambda at: at))
    assert len(found_in(source(lambda _: 1))) == 1


@pytest.mark.parametrize(
    "value",
    [
        "x[0:99] + 0.1 x[1:100]",
        "x + 2 z - x * z + tanh(z)",
        "max(x[0:50], x[50:100])",
        "distance(x[0:20], eye(20))",
    ],
)
def test_arithmetic_on_vectors_is_no_convolution(value):
    assert not found_in(f"input x[100]\ninput z[100]\nlayer y = {value}")


SMALL = "input x[1, 6, 6]\n" + K + "const b = [[[1]], [[2]]]\nlayer c = relu(conv(x, K, pad=1) + b)\n"


def test_a_module_has_a_line_for_each_layer():
    text = nndsl.parse(SMALL + "layer p = max_pool(c, [7, 2])\noutput c, p").to_python()
    assert "relu(conv(K, windows(x, (1, 6, 6), (1, 2, 2), pad=(0, 1, 1)), b))" in text
    assert "windows(c, (2, 7, 7), (1, 7, 2), stride=(1, 1, 2)).max(axis=0)" in text


@pytest.mark.parametrize("kind, operator", [("max", "MaxPool"), ("mean", "AveragePool")])
def test_onnx_has_the_usual_operators_and_keeps_a_nan(kind, operator):
    net = nndsl.parse(SMALL + f"layer p = {kind}_pool(c, [2, 2])")
    model = onnx.load_from_string(export_bytes(net.ir, "net.onnx", "float32"))
    onnx.checker.check_model(model, full_check=True)
    assert {"Conv", operator} <= {node.op_type for node in model.graph.node}
    for dtype in ("float32", "float64"):
        x = np.ones((2, 36), dtype)
        x[1, 14] = np.nan
        assert np.isnan(onnx_forward(net, x)).any(axis=1).tolist() == [False, True]


def test_layers_with_one_matrix_keep_their_own_lines():
    layers = [f"layer h{at} = tanh(W @ x[{2 * at}:{2 * at + 2}])" for at in range(4)]
    text = nndsl.parse("\n".join(["input x[8]\nconst W = [[1, 2], [3, 4]]", *layers])).to_python()
    assert "np.tanh(W @ x[6:8])" in text


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_any_number_of_filters_on_any_processor(processor, dtype):
    rng = np.random.default_rng(0)
    x = rng.integers(-3, 4, (70, 2, 12))
    for count in (3, 19, 37):
        filters = rng.integers(-3, 4, (count, 2, 3))
        source = f"input x[2, 12]\nconst K = {filters.tolist()}\nlayer y = max_pool(conv(x, K), 2)"
        native, expected = (
            nndsl.parse(source).compile("native", dtype),
            pooled(convolved(x[-1], filters, 1, 0), "max"),
        )
        assert (
            native.forward(x)[-1].tolist()
            == native.forward(x[-1].ravel()).tolist()
            == expected.ravel().tolist()
        )
