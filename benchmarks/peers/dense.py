"""Dense networks in ONNX Runtime, JAX, PyTorch and numpy."""

from functools import partial

import numpy as np

from ..measure import Peer
from .common import in_chunks
from .irregular import load_jax

CHUNKS = (512, 4096, 65536)
ACTIVATIONS = {
    None: lambda s: s,
    "relu": lambda s: np.maximum(s, 0),
    "tanh": np.tanh,
    "sigmoid": lambda s: 1 / (1 + np.exp(-s)),
}
IN_PLACE = ACTIVATIONS | {"relu": lambda s: np.maximum(s, 0, out=s), "tanh": lambda s: np.tanh(s, out=s)}


def obvious_numpy(net, dtype):
    layers = net.cast(dtype)

    def forward(h):
        for weights, bias, activation in layers:
            h = ACTIVATIONS[activation](h @ weights.T + bias)
        return h

    return forward


def numpy_calls(net, X):
    layers = [(w, w.T.copy(), b, IN_PLACE[activation]) for w, b, activation in net.cast(X.dtype)]

    def by_rows(h):
        for _, transposed, bias, activate in layers:
            h = h @ transposed
            h += bias
            h = activate(h)
        return h

    def by_columns(rows):
        h = rows.T
        for weights, _, bias, activate in layers:
            h = weights @ h
            h += bias[:, None]
            h = activate(h)
        return h.T

    return in_chunks(by_rows, X, CHUNKS) + in_chunks(by_columns, X, CHUNKS[:2])


def on_one_thread(model):
    """An ONNX Runtime session for a model's bytes."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


def onnx_session(net, dtype, rows="rows"):
    from onnx import helper, numpy_helper

    nodes, arrays, value = [], [], "x"
    for i, (weights, bias, activation) in enumerate(net.cast(dtype)):
        arrays += [numpy_helper.from_array(weights.T.copy(), f"W{i}"), numpy_helper.from_array(bias, f"b{i}")]
        nodes.append(helper.make_node("Gemm", [value, f"W{i}", f"b{i}"], [f"s{i}"]))
        if activation:
            nodes.append(helper.make_node(activation.capitalize(), [f"s{i}"], [f"h{i}"]))
        value = nodes[-1].output[0]
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
    x = helper.make_tensor_value_info("x", kind, [rows, net.inputs])
    y = helper.make_tensor_value_info(value, kind, [rows, len(net.layers[-1].bias)])
    graph = helper.make_graph(nodes, "dense", [x], [y], arrays)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    return on_one_thread(model.SerializeToString()), [value]


def onnx_calls(net, X):
    session, outputs = onnx_session(net, X.dtype)
    return in_chunks(lambda rows: session.run(outputs, {"x": rows})[0], X, CHUNKS)


def onnx_one_row_calls(net, X):
    session, outputs = onnx_session(net, X.dtype, rows=1)
    rows, run = list(X[:, None]), session.run
    return [lambda: [run(outputs, {"x": row})[0] for row in rows]]


def jax_calls(net, X):
    jax = load_jax()
    layers = net.cast(X.dtype)

    def activate(activation, s):
        return getattr(jax.nn, activation)(s) if activation else s

    def by_rows(h):
        for weights, bias, activation in layers:
            h = activate(activation, h @ weights.T + bias)
        return h

    def by_columns(rows):
        h = rows.T
        for weights, bias, activation in layers:
            h = activate(activation, weights @ h + bias[:, None])
        return h.T

    return in_chunks(jax.jit(by_rows), X, (2048, 65536)) + in_chunks(jax.jit(by_columns), X, (2048,))


def torch_calls(net, X):
    import torch

    torch.set_num_threads(1)
    layers = [(torch.from_numpy(w), torch.from_numpy(b), name) for w, b, name in net.cast(X.dtype)]

    @torch.inference_mode()
    def forward(rows):
        h = torch.from_numpy(rows)
        for weights, bias, activation in layers:
            h = torch.nn.functional.linear(h, weights, bias)
            if activation:
                getattr(h, activation + "_")()
        return h.numpy()

    return in_chunks(forward, X, CHUNKS)


def batch_peers(net, X):
    builders = {"ONNX Runtime": onnx_calls, "JAX": jax_calls, "PyTorch": torch_calls, "numpy": numpy_calls}
    return [Peer(name, partial(build, net, X)) for name, build in builders.items()]
