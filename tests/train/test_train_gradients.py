"""Gradients against finite differences, on the interpreter and in both loops."""

import numpy as np
import pytest
from maths_oracle import slope

import nndsl
from nndsl.diagnostics import Source
from nndsl.elaborate.compiler import compile_source
from nndsl.ir.builder import Builder
from nndsl.ir.graph import Node
from nndsl.ir.ops import OPS, apply
from nndsl.ir.weights import TrainableWeights
from nndsl.passes.autodiff import gradient, parameter_dependents, parameter_gradient
from nndsl.passes.bind_parameters import bind_parameters
from nndsl.runtime.interpreter import Interpreter
from nndsl.runtime.native.training_loop import NativeLoop
from nndsl.runtime.numpy_training_loop import NumpyLoop
from nndsl.runtime.training_loop import Optimizer
from nndsl.train.objective import Problem
from nndsl.train.trainability import TrainableNetwork
from nndsl.train.training_rows import given
from nndsl.train.write_back import Blanks

ARGUMENTS = {"min": 3, "max": 3, "argmax": 3, "mul": 2, "div": 2, "pow": 2}
LAYERS = "input x[21]\nparam W[7, 21] = ?\nparam b[7] = ?\nparam V[5, 7] = ?\nlayer h = tanh(W @ x + b)\n"
CLASSES = '\noutput y: {"a", "b", "c", "d", "e"}'
NETWORKS = [
    LAYERS + "layer y = softmax(V @ h)" + CLASSES,
    LAYERS + "layer y = sigmoid(V @ relu(W @ x - b) + V @ h)" + CLASSES,
    LAYERS + "neuron y = sum(softmax(V @ h)[:2]) + mean(transpose(W) @ h) + min(h)",
    "input x[3]\nparam c[4, 3] = ?\nparam w = ?\nneuron y = sum(gaussian(distance(x, c), width=w)) - ? x[0]",
    "param w = ?\nneuron a = elu(w p - ? q)\nneuron b = sin(w w a) + cos(? + a)\n"
    "neuron c = softplus(? a b) + 1\n"
    "neuron y = bipolar_sigmoid(log(c) / c + c**1.5 - 2**a + abs(b) + leaky_relu(w - p) + ? (p > q))",
    # One row that slides over the inputs, as a filter does.
    "input x[14]\nparam k[9] = ?\nfor i in range(6) {\nneuron h[i] = tanh(k @ x[i:i + 9])\n}\n"
    "neuron y = sum(h)",
    LAYERS + "neuron y = sum(tanh(W[::-1, 2::2] @ [1, x[:9]] + 2 b + x[:7] + 1)) + sum(V[1:] @ h)",
    LAYERS + "const F = outer(range(8), range(7)) / 20 - 1\nneuron y = sum(relu(F @ h)) + sum(F @ b)",
    "input x[9]\nparam W[4, 9] = ?\nneuron y = sum(tanh(W @ [x[:8], x[0]])) + ? x[0] + ? x[0] + ? + ?",
    "input x[5, 5]\nparam K[5, 1, 3, 3] = ?\nparam b[5, 1, 1] = ?\nparam L[3, 5, 2, 2] = ?\n"
    "layer h = tanh(conv(reshape(x, 1, 5, 5), K, pad=1) + b)\n"
    "neuron y = mean(max_pool(tanh(conv(h, L)), [2, 2]))",
    "input x[6, 6]\nparam k[2, 2] = ?\nparam v[4] = ?\n"
    "neuron y = v @ flatten(mean_pool(conv(x, k, pad=1, stride=2), [2, 2])) + sum(conv(tanh(conv(x, k)), k))",
    "input x[2, 9]\nparam K[3, 2, 2] = ?\nneuron y = sum(mean_pool(relu(conv(x, K) + K[0, 0, 0]), 2))",
]


@pytest.mark.parametrize("op", OPS)
def test_every_operation(op):
    count, random = ARGUMENTS.get(op, 1), np.random.default_rng(0)
    graph = compile_source(Source("", "neuron y = ? + ? + ?"), str)
    lone = [Node("trainable_sum", (), TrainableWeights(biases=((at, 1),))) for at in range(count)]
    builder = Builder([*lone, Node(op, tuple(range(count)))])
    by_node = gradient(builder, [(count, builder.const(1))], parameter_dependents(builder.nodes))
    slopes = parameter_gradient(builder, by_node)
    for values in random.uniform(0.1 if op in ("log", "sqrt", "pow") else -3, 3, (20, count)):
        found = Interpreter(bind_parameters(graph, builder.nodes, values.tolist()), slopes.values()).tick([])
        wanted = slope(lambda at: apply(op, *at.tolist()), values)
        assert [found[slopes[at]] if at in slopes else 0 for at in range(count)] == pytest.approx(
            wanted, 1e-6, 1e-8
        )


def loop_for(text, loss, dtype="float64", adam=False, kind=NativeLoop, batch=45):
    graph, random = compile_source(Source("", text), str, trainable=True), np.random.default_rng(0)
    x = random.normal(size=(45, len(graph.input_nodes)))
    y = random.integers(0, 5, 45) if graph.outputs[0].labels else random.uniform(0, 1, 45)
    problem = Problem(TrainableNetwork(graph, graph.outputs), given(graph, x, y, None), loss, False, 0)
    return kind(problem.objective, problem.data(), batch, Optimizer(adam), dtype), random.normal(
        0, 0.5, graph.param_count
    )


@pytest.mark.parametrize("text", NETWORKS)
@pytest.mark.parametrize("batch", [1, 45])
def test_the_loops_compute_the_network_that_is_written_back(text, batch):
    graph, random = compile_source(Source("", text), str, trainable=True), np.random.default_rng(1)
    x, weights = random.normal(size=(45, len(graph.input_nodes))), random.normal(0, 0.5, graph.param_count)
    outputs = nndsl.parse(Blanks(graph).fill(weights.tolist())).forward(x)
    y = random.uniform(0, 1, outputs.shape)
    problem = Problem(TrainableNetwork(graph, graph.outputs), given(graph, x, y, None), "squared", False, 0)
    for kind in (NativeLoop, NumpyLoop):
        loop = kind(problem.objective, problem.data(), batch, Optimizer(False), "float64")
        loop.start(weights)
        assert loop.loss(np.arange(45)) == pytest.approx(np.square(outputs - y).sum() / 90, 1e-10)


def test_no_weight_has_a_node():
    def size(text):
        graph = compile_source(Source("", text), str, trainable=True)
        x, y = np.ones((2, len(graph.input_nodes))), np.ones(2)
        problem = Problem(TrainableNetwork(graph, graph.outputs), given(graph, x, y, None), None, True, 0)
        return len(problem.objective.nodes) - len(graph.input_nodes)

    def matrix(width):
        return f"input x[{width}]\nparam W[3, {width}] = ?\nneuron y = sum(tanh(W @ x))"

    def holes(width):
        return f"input x[{width}]\nneuron y = sigmoid(? + {' + '.join(f'? x[{i}]' for i in range(width))})"

    assert (size(matrix(200)), size(holes(200))) == (size(matrix(2)), size(holes(2)))


def step_of(loop, weights):
    loop.start(weights)
    loop.learn(np.arange(45), 1)
    return weights - loop.weights


@pytest.mark.parametrize("kind", [NativeLoop, NumpyLoop])
@pytest.mark.parametrize("loss", [None, "squared", "absolute"])
@pytest.mark.parametrize("text", NETWORKS)
def test_the_loop_follows_the_slope_of_its_loss(text, loss, kind):
    loop, weights = loop_for(text, loss, kind=kind)

    def loss_at(values):
        loop.start(values)
        return loop.loss(np.arange(45))

    np.testing.assert_allclose(step_of(loop, weights), slope(loss_at, weights), atol=1e-7)


@pytest.mark.parametrize("text", NETWORKS)
@pytest.mark.parametrize("batch", [1, 7, 20])
def test_both_loops_take_the_same_steps(processor, text, batch):
    loops = [loop_for(text, None, kind=kind, batch=batch) for kind in (NativeLoop, NumpyLoop)]
    for loop, weights in loops:
        loop.start(weights)
        loop.learn(np.arange(45), 1e-4)
    (native, first), (fallback, _) = loops
    np.testing.assert_allclose(native.weights - first, fallback.weights - first, 1e-7, 1e-13)


@pytest.mark.parametrize("kind", [NativeLoop, NumpyLoop])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_adam_on_each_processor(processor, dtype, kind):
    plain, weights = loop_for(NETWORKS[0], None)
    adam = loop_for(NETWORKS[0], None, dtype, adam=True, kind=kind)[0]
    adam.start(weights)
    first = second = 0
    for step in range(1, 6):
        found = step_of(plain, weights)
        first, second = 0.9 * first + 0.1 * found, 0.999 * second + 0.001 * found**2
        weights = weights - 0.01 * np.sqrt(1 - 0.999**step) / (1 - 0.9**step) * first / (
            np.sqrt(second) + 1e-8
        )
        adam.learn(np.arange(45), 0.01)
    np.testing.assert_allclose(adam.weights, weights, atol=1e-4 if dtype == "float32" else 1e-9)
