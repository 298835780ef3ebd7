"""Windows, cells, loops, draws and batches with random attributes, against ONNX Runtime."""

import random

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx_oracle import save_graph, session
from programs import inputs_for, on_bits, on_reals

import nndsl

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


def saved(graph, opset):
    save_graph(graph, opset)
    return nndsl.load("m.onnx")


def single(op, shape, constants, opset=19, outputs=("y",), inputs=None, **options):
    """A model of one node, whose first input is `x`."""
    node = helper.make_node(op, ["x", *(inputs or constants)], outputs, **options)
    ends = [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs if name]
    stored = [numpy_helper.from_array(values, name) for name, values in constants.items()]
    given = [helper.make_tensor_value_info("x", TensorProto.FLOAT, shape)]
    return saved(helper.make_graph([node], "g", given, ends, stored), opset)


def parsed(text, opset=19, **constants):
    graph = onnx.parser.parse_graph(text)
    graph.initializer.extend(numpy_helper.from_array(np.asarray(v), name) for name, v in constants.items())
    return saved(graph, opset)


def by_runtime(x, **more):
    return session("m.onnx").run(None, {"x": x, **more})


def assert_rows_agree(net, x):
    expected = np.concatenate([y.reshape(len(x), -1) for y in by_runtime(x)], 1)
    np.testing.assert_allclose(net.forward(x.reshape(len(x), -1).astype(float)), expected, 1e-4, 1e-5)


def window(rng, axes):
    size = [rng.randint(1, 3) for _ in range(axes)]
    options = {"kernel_shape": size, "strides": rng.choice([size, [rng.randint(1, 3) for _ in size]])}
    if rng.random() < 0.3:
        options["auto_pad"] = rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"])
        options["strides"] = list(map(min, size, options["strides"]))
    elif rng.random() < 0.7:
        options["pads"] = [rng.randrange(length) for length in size * 2]
        options["dilations"] = [rng.randint(1, 2) for _ in size]
    return [rng.randint(5, 7) for _ in size], options


@pytest.mark.parametrize("seed", range(40))
def test_convolutions(seed):
    rng = random.Random(seed)
    (lengths, options), groups = window(rng, rng.randint(1, 2)), rng.choice([1, 1, 2])
    op, channels, filters = "Conv", rng.randint(1, 2), rng.randint(1, 2)
    kernel = normal(groups * filters, channels, *options["kernel_shape"])
    if seed % 4 == 0 and "auto_pad" not in options:
        op, kernel = "ConvTranspose", normal(groups * channels, filters, *options["kernel_shape"])
        options["output_padding"] = [rng.randrange(stride) for stride in options["strides"]]
    weights = {"K": kernel, "b": normal(groups * filters)} if seed % 3 else {"K": kernel}
    shape = [groups * channels, *lengths]
    net = single(op, ["n", *shape], weights, rng.choice([9, 11, 19]), group=groups, **options)
    assert_rows_agree(net, normal(3, *shape))
    assert "conv(" in net.source


@pytest.mark.parametrize("seed", range(40))
def test_pools(seed):
    rng = random.Random(seed)
    lengths, options = window(rng, rng.randint(1, 2))
    op = rng.choice(["MaxPool", "AveragePool"])
    if op == "AveragePool":
        options["count_include_pad"] = rng.randint(0, 1)
    if "auto_pad" not in options:
        options["ceil_mode"] = rng.randint(0, 1)
    if seed % 8 == 0:
        op, options = f"Global{op}", {}
    shape = [rng.randint(1, 2), *lengths]
    assert_rows_agree(single(op, ["n", *shape], {}, **options), normal(3, *shape))


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
def test_padding_in_each_opset(mode):
    x, pads = normal(2, 2, 4), [0, 1, 2, 0, 0, 1]
    if mode != "wrap":
        assert_rows_agree(single("Pad", ["n", 2, 4], {}, 10, mode=mode, pads=pads, value=1.5), x)
    assert_rows_agree(single("Pad", ["n", 2, 4], {"p": np.array(pads)}, mode=mode), x)
    last_axis = {"p": np.array([-1, 2]), "v": np.array(2, np.float32), "axes": np.array([-1])}
    assert_rows_agree(single("Pad", ["n", 2, 4], last_axis, mode=mode), x)


@pytest.mark.parametrize(
    "body",
    [
        "c = Conv(x, K) t = Transpose<perm = [0, 2, 3, 1]>(c) y = Add(t, b)",
        "c = Conv(x, K) g = GlobalAveragePool(c) s = Sigmoid(g) y = Mul(c, s)",
        "c = Conv(x, K) r = Relu(c) j = Concat<axis = 1>(c, r) y = MaxPool<kernel_shape = [2, 2]>(j)",
        "c = Conv(x, K) t = Transpose<perm = [0, 1, 3, 2]>(c) y = Sub(c, t)",
        "c = Conv(x, K) t = Transpose<perm = [0, 2, 3, 1]>(c) y = ReduceMax<axes = [1, 2], keepdims = 0>(t)",
        "c = Conv(x, K) y = ReduceMean<axes = [1, 3]>(c)",
        "c = Conv(x, K) y = Softmax<axis = 1>(c)",
        "c = Conv(x, K) y = InstanceNormalization(c, b, b)",
        "c = Conv(x, K) y = PRelu(c, b)",
        "c = Conv(x, K) y = Resize(c, , twice)",
        "t = Reshape(x, apart) c = Conv(t, L) y = Reshape(c, together)",
    ],
)
def test_what_follows_a_convolution(body):
    constants = {
        "K": normal(3, 2, 2, 2),
        "L": normal(2, 1, 2, 2),
        "b": normal(3),
        "twice": np.float32([1, 1, 2, 2]),
    }
    net = parsed(
        f"g (float[n,2,4,4] x) => (y) {{ {body} }}", 17, **constants, apart=[-1, 1, 4, 4], together=[-1, 36]
    )
    assert_rows_agree(net, normal(3, 2, 4, 4))


def cell(op, shape, rng, directions=1, **options):
    size, gates = rng.choice([1, 3]), {"RNN": 1, "GRU": 3, "LSTM": 4}[op]
    weights = {
        "W": normal(directions, gates * size, shape[-1]),
        "R": normal(directions, gates * size, size) / 2,
    }
    optional = {
        "B": normal(directions, 2 * gates * size),
        "lengths": None,
        "h": normal(directions, 1, size).repeat(2, 1),
    }
    if op == "LSTM":
        optional |= {
            "c": normal(1, directions, size).swapaxes(0, 1).repeat(2, 1),
            "P": normal(directions, 3 * size),
        }
    if op == "GRU":
        options["linear_before_reset"] = rng.randint(0, 1)
    weights |= {
        name: values for name, values in optional.items() if values is not None and rng.random() < 0.6
    }
    inputs = ["W", "R", *(name if name in weights else "" for name in optional)]
    outputs = ["y", "last", "cell"][: 3 if op == "LSTM" else 2]
    return single(op, shape, weights, rng.choice([7, 14]), outputs, inputs, hidden_size=size, **options)


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_a_cell_becomes_delays(op, seed):
    rng, options = random.Random(seed), {}
    if seed % 4 == 1:
        activations = ["HardSigmoid", "LeakyRelu", "Softsign"][: {"RNN": 1, "GRU": 2, "LSTM": 3}[op]]
        options = {"activations": activations, "activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    if seed % 4 == 2:
        options = {"clip": 0.5}
    x = normal(6, 2, rng.choice([1, 2]))
    net = cell(op, [rng.choice(["t", 6]), 2, x.shape[2]], rng, **options)
    every, *last = by_runtime(x)
    ticks, size = net.simulate(x.astype(float)), every.shape[-1]
    np.testing.assert_allclose(ticks[..., :size], every[:, 0], atol=1e-5)
    np.testing.assert_allclose(ticks[-1, :, size:], np.concatenate(last, -1)[0], atol=1e-5)


@pytest.mark.parametrize("direction", ["reverse", "bidirectional"])
@pytest.mark.parametrize("op", ["RNN", "GRU", "LSTM"])
def test_a_cell_that_runs_backwards_is_unrolled(op, direction):
    x, directions = normal(4, 2, 3), 1 + (direction == "bidirectional")
    net = cell(op, x.shape, random.Random(1), directions, direction=direction)
    expected = np.concatenate([np.moveaxis(y, -2, 0).reshape(2, -1) for y in by_runtime(x)], 1)
    np.testing.assert_allclose(
        net.forward(x.swapaxes(0, 1).reshape(2, -1).astype(float)), expected, atol=1e-5
    )
    with pytest.raises(nndsl.Error, match=r"(?s)mixes the steps of a sequence.*of one length"):
        cell(op, ["t", 2, 3], random.Random(1), directions, direction=direction)


RNN = {"W": normal(1, 2, 3), "R": normal(1, 2, 2)}


def test_a_cell_may_take_its_batch_first():
    x = normal(2, 4, 3)
    single("RNN", [4, 2, 3], RNN, hidden_size=2)
    (expected,) = by_runtime(x.swapaxes(0, 1))
    net = single("RNN", ["n", "t", 3], RNN, hidden_size=2, layout=1)
    np.testing.assert_allclose(net.simulate(x.swapaxes(0, 1).astype(float)), expected[:, 0], atol=1e-5)


def test_a_first_state_that_is_an_input_is_read_on_the_first_tick():
    net = parsed(
        "g (float[t,n,3] x, float[1,n,2] h) => (y) { y = RNN<hidden_size = 2>(x, W, R, , , h) }", **RNN
    )
    x, h = normal(5, 4, 3), normal(5, 4, 2)
    ticks = net.simulate(np.concatenate([x, h], -1).astype(float))
    np.testing.assert_allclose(ticks, by_runtime(x, h=h[:1])[0][:, 0], atol=1e-5)


@pytest.mark.parametrize(
    "ending",
    [
        "y = Gather(r, two)",
        "y = Gather(r, zero)",
        "y = ReduceMean<axes = [0]>(r)",
        "l = Gather(r, last) y = Sub(r, l)",
    ],
)
def test_what_is_not_the_same_on_every_tick_gets_no_delays(ending):
    text = f"g (float[T,1,3] x) => (y) {{ r = RNN<hidden_size = 2>(x, W, R) {ending} }}"
    with pytest.raises(nndsl.Error, match=r"steps of a sequence|length of a sequence"):
        parsed(text, 13, **RNN, two=2, zero=0, last=-1)
    net, x = parsed(text.replace("T", "4", 1), 13, **RNN, two=2, zero=0, last=-1), normal(4, 1, 3)
    np.testing.assert_allclose(net.forward(x.ravel().astype(float)), by_runtime(x)[0].ravel(), atol=1e-5)


SCAN = """g (float[n,4,2] x) => (total, y) {
  start = ReduceMax<axes = [1], keepdims = 0>(first)
  total, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_output_axes = [1],
    scan_input_directions = [%d], body = b (float[n,2] s, float[n,2] v) => (float[n,2] t, float[n,2] u)
    { h = Mul(s, half) t = Add(h, v) u = Tanh(t) }
  >(start, x)
}"""


@pytest.mark.parametrize("backwards", [0, 1])
def test_a_scan(backwards):
    text = (SCAN % backwards).replace("start =", "first = Slice(x, zero, one, one) start =")
    net, x = parsed(text, 13, zero=[0], one=[1], half=np.float32(0.5)), normal(3, 4, 2)
    if backwards:
        return assert_rows_agree(net, x)
    (total, y), ticks = by_runtime(x), net.simulate(x.swapaxes(0, 1).astype(float))
    np.testing.assert_allclose(ticks[-1, :, :2], total, atol=1e-5)
    np.testing.assert_allclose(ticks[..., 2:], y.swapaxes(0, 1), atol=1e-5)


@pytest.mark.parametrize(
    ("step", "ticks"),
    [
        ("v = Gather<axis = 1>(x, i)", True),
        ("v = Gather<axis = 1>(x, last)", False),
        ("g = Gather<axis = 1>(x, i) f = Cast<to = 1>(i) v = Mul(g, f)", False),
        ("j = Sub(last, i) v = Gather<axis = 1>(x, j)", False),
    ],
)
def test_a_loop_becomes_delays_only_if_each_step_is_alike(step, ticks):
    nodes = f"on = Identity(go) {step} h = Tanh(s) t = Add(h, v)"
    body = f"b (int64 i, bool go, float[1,2] s) => (bool on, float[1,2] t) {{ {nodes} }}"
    text = f"g (float[1,4,2] x) => (y) {{ y = Loop<body = {body}>(four, yes, start) }}"
    net, x = parsed(text, four=4, last=3, yes=True, start=normal(1, 2)), normal(1, 4, 2)
    got = net.simulate(x[0].astype(float))[-1] if ticks else net.forward(x.ravel().astype(float))
    np.testing.assert_allclose(got, by_runtime(x)[0][0], atol=1e-5)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("make", [on_reals, on_bits])
def test_what_nndsl_exports_comes_back(make, seed):
    net = nndsl.parse(make(seed, delays=True))
    net.export("m.onnx")
    X, back = inputs_for(net, (12, 2)), nndsl.load("m.onnx")
    np.testing.assert_allclose(back.simulate(X)[..., : len(net.outputs)], net.simulate(X), atol=1e-9)


@pytest.mark.parametrize(
    ("body", "mean", "variance"),
    [
        ("e = RandomNormalLike<mean = 1.0, scale = 2.0>(x) y = Add(x, e)", [1.2, 1.7], [4, 4]),
        ("e = RandomNormal<shape = [1, 2]>() d = Add(e, e) y = Add(x, d)", [0.2, 0.7], [4, 4]),
        ("y = RandomUniformLike<low = -1.0, high = 5.0>(x)", [2, 2], [3, 3]),
        ("y = Bernoulli(x)", [0.2, 0.7], [0.16, 0.21]),
        ("l = Log(x) y = Multinomial(l)", [7 / 9], [14 / 81]),
    ],
)
def test_draws_have_their_distributions(body, mean, variance):
    net = parsed(f"g (float[n,2] x) => (y) {{ {body} }}")
    drawn = net.forward(np.tile([0.2, 0.7], (20000, 1)), seed=0)
    np.testing.assert_allclose(drawn.mean(0), mean, atol=0.04)
    np.testing.assert_allclose(np.atleast_2d(np.cov(drawn.T)), np.diag(variance), atol=0.04 * max(variance))


@pytest.mark.parametrize("batch", [3, 32, 5_000_000])
@pytest.mark.parametrize("wanted", [[1, -1], [1, 32], [-1, 32]])
def test_a_fixed_batch_of_any_size_is_a_batch(batch, wanted):
    nodes = "h = MatMul(x, W) r = Relu(h) f = Reshape(r, s) y = MatMul(f, V)"
    text = f"g (float[{batch},4,2] x) => (y) {{ {nodes} }}"
    W, V, x = normal(2, 8), normal(32, 2), normal(5, 4, 2).astype(float)
    net = parsed(text, W=W, V=V, s=[batch if size == 1 else size for size in wanted])
    np.testing.assert_allclose(
        net.forward(x.reshape(5, 8)), np.maximum(x @ W, 0).reshape(5, 32) @ V, atol=1e-5
    )


def test_a_model_that_computes_with_its_fixed_batch_has_the_real_size():
    text = "g (float[50,2] x) => (y) { s = Shape(x) n = Gather(s, zero) f = Cast<to = 1>(n) y = Mul(x, f) }"
    assert parsed(text, zero=0).forward([1, 2]).tolist() == [50, 100]


def test_an_open_batch_that_can_hold_only_one_row():
    net = parsed("g (float[n,2] x) => (y) { f = Flatten<axis = 0>(x) y = Gemm(f, W) }", 11, W=normal(2, 3))
    assert_rows_agree(net, normal(1, 2))


@pytest.mark.parametrize(
    ("shape", "body", "words"),
    [
        ("n,1,h,w", "y = Conv(x, K)", "has no fixed size"),
        ("n,2,4,4", "y = Conv(x, K)", "do not fit its input"),
        ("n,1,1,1", "y = Conv(x, K)", "does not fit in an axis of 1"),
        ("n,1,4,4", "y = Conv<pads = [9999, 9999, 9999, 9999]>(x, K)", "too many"),
        ("n,1,4,4,4", "y = MaxPool<kernel_shape = [2, 2, 2]>(x)", "moves along 3 axes"),
        ("n,1,4,4", "z, y = MaxPool<kernel_shape = [2, 2]>(x)", "gives `y`"),
        ("n,1,4,4", 'y = Resize<mode = "linear">(x, , K)', "mode=linear"),
        ("n,2", "y = Loop<body = b (i, go, s) => (go, t) { t = Tanh(s) }>(many, , x)", "too many nodes"),
    ],
)
def test_refusals(shape, body, words):
    with pytest.raises(nndsl.Error, match=words):
        parsed(f"g (float[{shape}] x) => (y) {{ {body} }}", K=normal(1, 1, 2, 2), many=10**9)


def with_functions(*bodies):
    head = '<ir_version: 9, opset_import: ["" : 18, "own" : 1]> g (float[n,2] x) => (y) { y = own.f0(x) }'
    start = '<domain: "own", opset_import: ["" : 18, "own" : 1]>'
    functions = [f"{start} f{at} (a) => (b) {{ {body} }}" for at, body in enumerate(bodies)]
    onnx.save(onnx.parser.parse_model("\n".join([head, *functions])), "m.onnx")
    return nndsl.load("m.onnx")


def test_a_models_own_functions_are_written_out():
    assert_rows_agree(
        with_functions("t = own.f1(a) b = own.f1(t)", "t = Tanh(a) b = Add(a, t)"), normal(3, 2)
    )
    with pytest.raises(nndsl.Error, match="calls itself"):
        with_functions("b = own.f0(a)")
    with pytest.raises(nndsl.Error, match="too many nodes"):
        with_functions(*(f"t = own.f{at}(a) b = own.f{at}(t)" for at in range(1, 40)), "b = Relu(a)")


def test_training_leaves_the_gaps_of_a_dilated_filter():
    graph = "g (float[N, 1, 5] x) => (float[N, 1, 1] y) <float[1, 1, 3] k = {1, 2, 3}>"
    body = "{ y = Conv<dilations = [2]>(x, k) }"
    onnx.save(onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {graph} {body}'), "m.onnx")
    X = np.random.default_rng(0).normal(size=(40, 5))
    trained = nndsl.load("m.onnx").train(X, X.sum(1), epochs=20)
    weights = trained.forward(np.eye(5)).ravel()
    assert weights[1] == weights[3] == 0 and weights[4] != 3
