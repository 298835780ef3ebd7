"""Back-propagation through time, against finite differences of the interpreter."""

import numpy as np
import pytest
from maths_oracle import slope

from nndsl.diagnostics import Source
from nndsl.elaborate.compiler import compile_source
from nndsl.ir.graph import fields
from nndsl.passes.bind_parameters import bind_parameters
from nndsl.runtime.interpreter import Interpreter
from nndsl.runtime.native.training_loop import NativeTimeLoop
from nndsl.runtime.numpy_training_loop import NumpyTimeLoop
from nndsl.runtime.training_loop import Optimizer
from nndsl.runtime.training_windows import Windows
from nndsl.train.objective import Problem
from nndsl.train.trainability import TrainableNetwork
from nndsl.train.training_rows import Examples

LOOPS = [NativeTimeLoop, NumpyTimeLoop]
ELMAN = """input x[2]
param W[5, 5] = ?
param U[5, 2] = ?
param b[5] = ?
param v[5] = ?
param start[5] = ?
layer h[5] = tanh(U @ x + W @ delay(h, init=start) + b)
neuron y = v @ h + ?
output y"""
GRU = """input x
param W[3, 3] = ?
param R[3, 3] = ?
param u[3] = ?
layer z[3] = sigmoid(W @ delay(h) + u x)
layer h[3] = (1 - z) * delay(h) + z * tanh(R @ (z * delay(h)) - u x)
neuron y = sum(h)
output y"""
NETWORKS = [
    ELMAN,
    GRU,
    "neuron y = ? x + ? delay(y, init=0.5) + ? delay(delay(y)) + ? delay(x)",
    "neuron y = delay(x, init=?) + delay(? x, init=? x) + delay(2, init=?)",
    "neuron a = sin(? delay(b, init=x) + x)\nneuron b = ? delay(a, init=a0)\nneuron a0 = ? delay(x, init=1)\n"
    "neuron y = a b\noutput y",
    "param w = ?\nneuron a = delay(b, init=w)\nneuron b = delay(a, init=1)\nneuron y = w a\noutput y",
    "param a = ?\nparam b = ?\nneuron y = sqrt(delay(y, init=1) + a a + x x) + b b",
]


def job(text, lengths):
    graph, random = compile_source(Source("", text), str, trainable=True), np.random.default_rng(0)
    count, starts = sum(lengths), np.cumsum([0, *lengths[:-1]])
    x, y = random.normal(size=(count, len(graph.input_nodes))), random.normal(size=(count, 1))
    y[1::3] = np.nan
    examples = Examples(x, fields(graph.outputs), y, starts=starts)
    problem = Problem(TrainableNetwork(graph, examples.targets), examples, "squared", False, 0)
    return problem, random.normal(0, 0.5, graph.param_count)


def loop_for(kind, problem, batch, window=None, optimizer=None, dtype="float64"):
    windows = Windows(problem.examples.starts, problem.examples.answered, window)
    loop = kind(problem.objective, problem.data(), batch, optimizer or Optimizer(False), dtype, windows)
    return loop, np.arange(len(windows))


def interpreted(problem, weights, rows, memory=None):
    """Half the summed square of the misses on these ticks, and the state after them."""
    graph = bind_parameters(problem.network.graph, problem.network.nodes, weights.tolist())
    interpreter, examples = Interpreter(graph, graph.output_nodes), problem.examples
    ticks = list(interpreter.run(examples.x[rows].tolist(), over_time=True, memory=memory))
    misses = [float(tick[graph.output_nodes[0]]) for tick in ticks] - examples.wanted[rows, 0]
    return np.nansum(misses**2) / 2, interpreter.remember(ticks[-1])


@pytest.mark.parametrize("text", NETWORKS)
def test_one_step_follows_the_slope_of_the_interpreters_loss(text):
    problem, weights = job(text, [6, 1, 4])
    sequences = np.split(np.arange(11), [6, 7])

    def loss(values):
        return sum(interpreted(problem, values, rows)[0] for rows in sequences) / problem.count

    wanted = slope(loss, weights)
    for kind in LOOPS:
        loop, windows = loop_for(kind, problem, 3)
        loop.start(weights)
        assert loop.loss(windows) == pytest.approx(loss(weights), 1e-10)
        assert loop.learn(windows, 1) == pytest.approx(loss(weights), 1e-10)
        np.testing.assert_allclose(weights - loop.weights, wanted, atol=1e-6)


@pytest.mark.parametrize("text", NETWORKS[1:4])
def test_a_window_takes_a_step_and_hands_on_only_its_state(text):
    problem, first = job(text, [7, 3])
    weights = first
    for sequence in ([range(3), range(3, 6), range(6, 7)], [range(7, 10)]):
        memory = None
        for rows in sequence:
            found = slope(lambda values: interpreted(problem, values, rows, memory)[0], weights)  # noqa: B023
            memory = interpreted(problem, weights, rows, memory)[1]
            weights = weights - 0.1 * found / problem.examples.answered[rows].sum()
    for kind in LOOPS:
        loop, windows = loop_for(kind, problem, 1, window=3)
        loop.start(first)
        loop.learn(windows, 0.1)
        np.testing.assert_allclose(loop.weights, weights, atol=1e-6)


@pytest.mark.parametrize(("batch", "window"), [(1, None), (5, 1), (40, 4), (70, None)])
def test_both_loops_take_the_same_steps(processor, batch, window):
    random = np.random.default_rng(1)
    problem, weights = job(ELMAN, random.integers(1, 9, 70).tolist())
    loops = [loop_for(kind, problem, batch, window, Optimizer(True, clipping=True)) for kind in LOOPS]
    learnt, held = np.array_split(random.permutation(loops[0][1]), [len(loops[0][1]) * 3 // 4])
    losses = []
    for loop, _ in loops:
        loop.start(weights)
        losses.append([loop.learn(learnt, 0.01), loop.loss(held)])
    assert losses[0] == pytest.approx(losses[1], 1e-7)
    np.testing.assert_allclose(loops[0][0].weights, loops[1][0].weights, atol=1e-7)


@pytest.mark.parametrize("kind", LOOPS)
def test_a_gradient_that_would_overflow_gives_an_ordinary_step(kind):
    # The state stays at 0, where each tick multiplies the gradient by 30.
    problem, _ = job("neuron y = tanh(? delay(y) + ?)", [60])
    loop, windows = loop_for(kind, problem, 1, optimizer=Optimizer(True, clipping=True), dtype="float32")
    loop.start(np.array([30, 0]))
    loop.learn(windows, 0.01)
    assert np.abs(loop.weights - [30, 0]) == pytest.approx([0, 0.01], abs=1e-5)


@pytest.mark.parametrize("kind", LOOPS)
def test_a_sequence_that_has_ended_leaves_no_functions_domain(kind):
    # Run on past its end, the short sequence would take the root of a negative number.
    problem, _ = job("neuron left = delay(left, init=3) + ? x\nneuron y = sqrt(left)\noutput y", [1, 30])
    problem.examples.x[:] = 0.01
    problem.examples.x[0] = -1
    loop, windows = loop_for(kind, problem, 2)
    loop.start(np.ones(1))
    assert np.isfinite([loop.learn(windows, 0.1), *loop.weights]).all()
