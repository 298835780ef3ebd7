"""The vector loop for one long sequence, held to the interpreter."""

import random

import numpy as np
import pytest
from programs import inputs_for, on_reals

import nndsl
from nndsl.passes.lower import lower
from nndsl.passes.lowered_program import Ties
from nndsl.runtime.engine import Clock
from nndsl.runtime.float_runner import Suspect
from nndsl.runtime.interpreter import Interpreter
from nndsl.runtime.native import jit
from nndsl.runtime.native.superword_loop import SuperwordLoop

TICKS = 12


def weights_as_states(seed):
    """Rows of weights that change by rules like the textbooks', in sizes that do not fill whole vectors."""
    rng = random.Random(seed)
    rows, width = rng.choice([1, 2, 3, 9, 17, 70]), rng.choice([1, 2, 5, 8, 13, 33])
    rows = min(rows, 300 // width)
    matrix = f"[{', '.join(f'[W{j}]' for j in range(rows))}]"
    score = rng.choice(["W @ x", "-distance(x, W)", "-distance(x, W, p=inf)", "tanh(W @ x) + noise(sd=0.1)"])
    change = rng.choice(
        [
            "0.1 y[{j}] * (x - y[{j}] W{j})",
            "0.3 (win == {j}) * (x - W{j})",
            "0.5 gaussian({j} - win, width=1 + t**2) * (x - W{j})",
            "0.1 (W{k} - W{j}) + 0.1 u x",
            "0.01 (x - y @ W) * min(y)",
        ]
    )
    lines = [f"input t\ninput x[{width}]\ninput u", f"layer y[{rows}] = {score}".replace("W", matrix)]
    lines.append("neuron win = argmax(y)")
    for j in range(rows):
        own = change.replace("@ W", f"@ {matrix}").format(j=j, k=(j + rng.choice([1, -1])) % rows)
        first = [rng.randint(-99, 99) / 300 for _ in range(width)]
        lines.append(f"layer W{j}[{width}] = delay(W{j} + {own}, init={first})")
    return "\n".join([*lines, f"output y, win, W0, W{rows - 1}" if rows > 1 else "output y, win, W0"])


def by_loop(net, x, pieces=1, optimised=True):
    program = lower(net.ir, net.ir.output_nodes, "float64", Ties.ROUNDED)
    first = Interpreter(net.ir, list(net.ir.delays)).tick(x[0].tolist())
    state = np.array([float(first[state.delay] / state.unit) for state in program.states])
    loop, out = SuperwordLoop(program, jit.host(), optimised), np.empty((len(x), len(program.outputs)))
    for at in range(0, len(x), step := len(x) // pieces):
        state = loop.run(x[at : at + step], out[at : at + step], state, Clock(0, 0, at))
    return out


@pytest.mark.parametrize("seed", range(16))
def test_rules_on_arrays(seed, processor):
    net = nndsl.parse(weights_as_states(seed))
    x = np.random.default_rng(seed).uniform(-0.3, 0.3, (4, len(net.inputs)))
    wanted = net.compile("interpreter").simulate(x, seed=0)
    found = by_loop(net, x, pieces=2)
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)
    np.testing.assert_array_equal(by_loop(net, x, optimised=False), found)


@pytest.mark.parametrize("seed", range(30))
def test_irregular_programs(seed):
    net = nndsl.parse(on_reals(seed, delays=True) + "\nneuron clock = delay(clock + 1)\noutput clock")
    x = inputs_for(net, (TICKS,), seed)
    wanted = net.compile("interpreter").simulate(x, seed=0)
    np.testing.assert_allclose(found := by_loop(net, x), wanted, rtol=1e-9, atol=1e-9)
    np.testing.assert_array_equal(by_loop(net, x, optimised=False), found)


@pytest.mark.parametrize("rows", [3, 11, 70])
def test_the_first_of_equal_rows_wins(rows):
    lines = [f"layer W{j}[13] = delay(W{j} + 0.1 (x - W{j}), init=0.3)" for j in range(rows)]
    matrix = ", ".join(f"[W{j}]" for j in range(rows))
    net = nndsl.parse("\n".join(["input x[13]", *lines, f"neuron win = argmax([{matrix}] @ x)\noutput win"]))
    assert not by_loop(net, np.random.default_rng(0).normal(size=(50, 13))).any()


@pytest.mark.parametrize("rule", ["w + log(x)", "log(x) + 0.5 w", "w + (sqrt(x) > 1)"])
def test_an_undefined_value_is_noticed(rule):
    net = nndsl.parse(f"input x[11]\nlayer w[11] = delay({rule})\nneuron y = sum(w) > 0\noutput y")
    x = np.ones((5, 11))
    assert by_loop(net, x).shape == (5, 1)
    x[4, 10] = -1
    with pytest.raises(Suspect):
        by_loop(net, x)
