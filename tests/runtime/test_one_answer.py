"""Ties, saturation and long runs by every route. Expected values come from fractions and from mpmath."""

import operator
import random
from fractions import Fraction
from itertools import product
from unittest import mock

import mpmath
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from command_line import command
from maths_oracle import PRECISE
from programs import module_of, runners

import nndsl
from nndsl.data import run_rows
from nndsl.emit.export import export_bytes
from nndsl.emit.numpy.module_helpers import widened
from nndsl.runtime import input_history
from nndsl.runtime.interpreter import Interpreter
from nndsl.runtime.native import native_runner, straight_line

LIBRARY = ("auto", "interpreter", "numpy", "native")
RELATIONS = {">=": operator.ge, ">": operator.gt, "==": operator.eq, "<=": operator.le, "<": operator.lt}


def onnx(net, x, output="output"):
    session = onnxruntime.InferenceSession(export_bytes(net.ir, "net.onnx", "float64"))
    return session.run([output], {"input": np.asarray(x, float)})[0]


@pytest.fixture
def interpreted(monkeypatch):
    """Counts the rows and ticks that reach the interpreter."""
    calls, tick = [], Interpreter.tick
    monkeypatch.setattr(Interpreter, "tick", lambda *args: calls.append(1) or tick(*args))
    return calls


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.float16])
@pytest.mark.parametrize("relation", RELATIONS)
def test_a_float_input_is_its_shortest_decimal(relation, dtype):
    tenths = list(product(range(-4, 12), repeat=2))
    expected = [RELATIONS[relation](a + b, 8) for a, b in tenths]
    x = (np.array(tenths) / 10).astype(dtype)
    for name, runner in runners(f"input a, b\nneuron y = a + b {relation} 0.8").items():
        assert runner.forward(x)[:, 0].tolist() == expected, name
        assert [runner.forward(row)[0] for row in x] == expected, name
        assert runner.evaluate(a=x[:, 0], b=np.array(tenths)[:, 1] / 10)["y"].tolist() == expected, name


def test_a_float32_meets_a_threshold_of_its_own_digits():
    x = np.float32([[0.1], [0.7], [0.29]] * 40)
    for name, runner in runners("input x\nlayer y = [x > 0.1, x >= 0.7, x == 0.29]").items():
        assert runner.forward(x).tolist() == [[0, 0, 0], [1, 1, 0], [1, 0, 1]] * 40, name
        assert runner.forward(x[0]).tolist() == runner.forward([x[0, 0]]).tolist() == [0, 0, 0], name


def test_short_floats_keep_their_digits():
    rng = np.random.default_rng(0)
    anything = rng.integers(0, 2**32, 20_000, np.uint32).view(np.float32)
    usual = (rng.normal(size=40_000) * 10.0 ** rng.integers(-14, 5, 40_000)).astype(np.float32)
    powers = np.float32([*(10.0**k for k in range(-14, 9)), *(2.0**k for k in range(-45, 12))])
    edges = np.concatenate([powers, np.nextafter(powers, 0), np.nextafter(powers, np.inf)])
    for x in (anything, usual, edges, np.arange(2**16, dtype=np.uint16).view(np.float16)):
        x = x[np.isfinite(x)]
        assert widened(x).tolist() == [float(str(value)) for value in x]


def test_a_float32_may_lie_at_the_end_of_its_range():
    for name, runner in runners("input x: real in [0, 0.1]\nneuron y = 2x").items():
        assert runner.forward(np.float32([[0.1]])).tolist() == [[pytest.approx(0.2)]], name


def test_whole_numbers_beyond_floats_stay_whole():
    net = nndsl.parse("input a, b\nneuron y = a > b")
    for backend in LIBRARY:
        assert net.compile(backend).forward(np.array([[2**53 + 1, 2**53]] * 9)).tolist() == [[1]] * 9
        assert net.compile(backend).evaluate(a=2**53 + 1, b=2.0**53) == {"y": 1}


def test_the_answer_outlasts_the_change_of_back_end():
    net = nndsl.parse("input a, b, c\nneuron y = step(0.3a + 0.7b - 0.2c - 0.5)")
    assert {int(net.forward([-1.8, 1.2, -1.0])[0]) for _ in range(3000)} == {1}


@pytest.mark.parametrize("backend", LIBRARY)
def test_typed_values_need_not_be_floats(backend):
    assert command(f"run - x=1/3 --backend {backend}", stdin="neuron y = 3x >= 1").stdout == "y = 1\n"


FUNCTIONS = {name: PRECISE[name] for name in ("sigmoid", "tanh", "exp", "softplus", "elu", "relu")}
FUNCTIONS["satlin"] = lambda s: min(max(s, 0), 1)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_comparison_looks_through_a_rising_function(name):
    xs = [-900, -40, -1, -1e-30, 0, 1e-30, 0.5, 1, 2, 40, 41, 900]
    levels = ["-1", "0", "0.5", "1", "0.99999999999999999", "2", "1e-20"]
    cases = list(product(RELATIONS, levels, [1, -2]))
    lines = [f"{weight} {name}(x) {relation} {weight} * {level}" for relation, level, weight in cases]
    source = f"input x\nlayer y = [{', '.join(lines)}]"
    with mpmath.workdps(900):
        values = [FUNCTIONS[name](mpmath.mpf(repr(x))) for x in xs]
        expected = [[RELATIONS[r](w * value, w * mpmath.mpf(c)) for r, c, w in cases] for value in values]
    for back_end, runner in runners(source).items():
        assert runner.forward(np.array(xs)[:, None]).tolist() == expected, back_end


SATURATING = ["sigmoid({})", "tanh({})", "softmax(-softplus(-{}))", "1 - sigmoid(-{})", "log(softmax({}))"]
WRITTEN_OUT = ["1 / (1 + exp(-{}))", "2 / (1 + e**(-2 {})) - 1", "-3 / (1 + exp({}))"]


@pytest.mark.parametrize("function", WRITTEN_OUT)
def test_functions_that_are_written_out_compare_before_saturation(function):
    rows = np.array([[40, 41], [41, 40], [40, 40], [-900, -901], [800, 801]])
    for name, runner in runners(f"neuron y = {function.format('a')} < {function.format('b')}").items():
        assert runner.forward(rows).ravel().tolist() == [1, 0, 0, 0, 1], name


@pytest.mark.parametrize("scores", SATURATING + WRITTEN_OUT)
def test_a_class_is_chosen_before_saturation(scores):
    source = f'input x[3]\nlayer y = {scores.format("x")}\noutput y: {{"a", "b", "c"}}'
    x, labels = np.array([[40, 50, 0], [900, 800, 901], [50, 50, 40], [-50, -45, -60]]), list("bcab")
    for name, runner in runners(source).items():
        assert runner.evaluate(x=x)["y"].tolist() == labels, name
    assert onnx(nndsl.parse(source), x, "y.label").tolist() == labels
    for name, runner in runners(f"input x[3]\nlayer p = {scores.format('x')}\nlayer y = p >= max(p)").items():
        assert runner.forward(x).tolist() == (x == x.max(axis=1, keepdims=True)).tolist(), name


@pytest.mark.parametrize("function", ["sigmoid", "tanh", "exp", "softplus"])
def test_a_constant_does_not_saturate_either(function):
    source = f"""input x
    layer c = {function}([45, x, 0])
    layer y = [{function}(x) >= {function}(45), {function}(45) > {function}(x), argmax(c), c >= max(c)]"""
    expected = [[0, 1, 0, 1, 0, 0], [1, 0, 0, 1, 1, 0], [1, 0, 1, 0, 1, 0]]
    for name, runner in runners(source).items():
        assert runner.forward([[44], [45], [50]]).tolist() == expected, name


def test_a_rounded_constant_still_ties_with_itself():
    for name, runner in runners("input x\nneuron y = sigmoid(x) >= sigmoid(2)").items():
        assert runner.forward([[2], [1.9]]).tolist() == [[1], [0]], name


@pytest.mark.parametrize(
    "line, expected",
    [
        ("step(tanh(0.1a + 0.7b - 0.8))", 1),
        ("sin(0.1a + 0.7b - 0.8) == 0", 1),
        ("sqrt(0.3 - 0.1a - 0.2b)", 0),
        ("sqrt(1e-17 a + 0.3 - 0.1a - 0.2b) > 0", 1),
        ("(0.1a + 0.2b) / (1 + 2a) > 0.1", 0),
        ("distance([0.1a + 0.2b, 0.4a], [0, 0]) <= 0.5", 1),
        ("relu(a + 1e-30 b) * abs(b - 1e-30 a) < 1", 1),
        ("max(a, b + 1e-40 a, 0.5) > 1", 1),
    ],
)
@pytest.mark.parametrize("kind", ["bit", "real"])
def test_ties_behind_other_operations(line, expected, kind):
    net = nndsl.parse(f"input a, b: {kind}\nneuron y = {line}")
    for name, runner in runners(net).items():
        if kind == "bit" or name != "module":
            assert runner.forward([[1, 1]] * 80).tolist() == [[expected]] * 80, name
    assert kind == "real" or onnx(net, [[1, 1]]).tolist() == [[expected]]


def test_what_is_undefined_on_paper_is_undefined_everywhere():
    net = nndsl.parse("input a, b\nneuron y = 1 / (a + b - 0.3)")
    for backend in LIBRARY:
        with pytest.raises(nndsl.Error, match="`y` is undefined, at row 70"):
            net.compile(backend).forward([[1, 1]] * 70 + [[0.1, 0.2]] * 70)


def test_large_inputs_do_not_overflow_scaled_weights():
    net = nndsl.parse("input a, b: real in [0, 1e300]\nneuron y = step(0.123456789012345 a - 0.1 b)")
    for name, runner in runners(net).items():
        assert runner.forward([[1e300, 1e300], [1e299, 1e300]]).tolist() == [[1], [0]], name
    assert onnx(net, [[1e300, 1e300], [1e299, 1e300]]).tolist() == [[1], [0]]


def fired(steps, ticks):
    """Integrate and fire, in fractions."""
    level, spikes = 0, []
    for tick in range(ticks):
        level += steps[tick % len(steps)]
        spikes.append(int(level >= 1))
        level -= spikes[-1]
    return spikes


@pytest.mark.parametrize("weight, ticks", [("0.3", 20_000), ("0.09999999999999999999", 2_000)])
def test_a_state_on_a_grid_stays_exact(weight, ticks):
    net = nndsl.parse(f"input x: bit\nneuron v = delay(v - y) + {weight} x\nneuron y = step(v - 1)\noutput y")
    x, expected = np.ones((ticks, 1)), fired([Fraction(weight)], ticks)
    for dtype in ("float64", "float32"):
        for name, runner in runners(net, dtype).items():
            assert runner.simulate(x)[:, 0].tolist() == expected, (name, dtype)
    assert onnx(net, x[:, None]).ravel().tolist() == expected


def test_a_delayed_sum_keeps_its_last_digit():
    net = nndsl.parse("input v, b: bit\nneuron y = delay(1e-17 v + (b != 1)) > 0")
    for dtype in ("float64", "float32"):
        for name, runner in runners(net, dtype).items():
            assert runner.simulate([[1, 1], [0, 1], [0, 0]]).tolist() == [[0], [1], [0]], name


def test_a_counter_may_outgrow_floats():
    net = nndsl.parse("input x: bit\nneuron v = 3 delay(v) + x\nneuron y = 2v + 1 == 3**60\noutput y")
    for backend in LIBRARY:
        assert np.flatnonzero(net.compile(backend).simulate(np.ones((70, 1)))).tolist() == [59]


INTEGRATE_AND_FIRE = "input x\nneuron v = delay(v - y) + x\nneuron y = step(v - 1)\noutput y"


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_short_decimals_are_integrated_without_the_interpreter(backend, interpreted):
    got = nndsl.parse(INTEGRATE_AND_FIRE).compile(backend).simulate(np.full((5000, 1), 0.1))
    assert np.flatnonzero(got).tolist() == list(range(9, 5000, 10))
    assert not interpreted


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_a_stream_is_replayed_across_batches(backend, tmp_path, monkeypatch):
    monkeypatch.setattr(run_rows, "BATCH_CELLS", 0)
    monkeypatch.setattr(input_history, "BYTES_IN_MEMORY", 600)
    # The grid grows finer from batch to batch, and at last there is none.
    steps = ["1"] * 70 + ["0.1"] * 70 + ["0.005"] * 70 + ["0.300000000000001", "0.699999999999999"] * 150
    (tmp_path / "net.nn").write_text(INTEGRATE_AND_FIRE)
    (tmp_path / "in.csv").write_text("\n".join(["x", *steps, *["0.05"] * 200]))
    words = "--data", tmp_path / "in.csv", "-o", tmp_path / "out.csv", "--backend", backend
    command(["simulate", tmp_path / "net.nn", *words])
    expected = fired([*map(Fraction, steps), *[Fraction(1, 20)] * 200], len(steps) + 200)
    assert pd.read_csv(tmp_path / "out.csv")["y"].tolist() == expected


@pytest.mark.parametrize(
    "source",
    [
        "layer y = x >= max(x)",
        "layer s = [[0.3, 0.7, 0.1], [0.9, -0.1, 0.2]] @ x\nlayer y = softmax(s) >= max(softmax(s))",
        "neuron y = relu(0.3 x[0] + x[1]) - relu(0.7 x[1] - x[2]) >= 0",
        "neuron y = argmax(relu([x[0] + x[1], x[1] - x[2], 0.3 * x[2]]))",
        "neuron y = satlin(0.3 x[0] + x[1]) >= 1",
        "neuron y = x[0] + x[1] + x[2] >= 0.8",
        "neuron y = sqrt(sum(square(x)))",
    ],
)
def test_everyday_ties_do_not_need_the_interpreter(source, interpreted):
    net, x = nndsl.parse(f"input x[3]\n{source}"), np.random.default_rng(0).normal(size=(2000, 3))
    for rows in (x, x.round(1), x.round()):
        net.compile("native").forward(rows)
    assert len(interpreted) < 100


def test_stable_feedback_does_not_need_the_interpreter(interpreted):
    # The sum of the weights' sizes is above 1, so a bound that only added errors up would overflow.
    source = "input x\nneuron v = x + 1.5 delay(v) - 0.7 delay(delay(v))\nneuron y = v > 0\noutput y"
    nndsl.parse(source).compile("native").simulate(np.random.default_rng(0).normal(size=(20_000, 1)))
    assert not interpreted


def test_a_classifier_on_bits_grows_with_its_weights():
    rng = random.Random(0)
    weights = [[Fraction(rng.randint(-(10**17), 10**17), 10**17) for _ in range(64)] for _ in range(80)]
    weights[7] = [*weights[3][:-1], weights[3][-1] + Fraction(1, 10**17)]
    rows = ", ".join(f"[{', '.join(f'{int(w * 10**17)}e-17' for w in row)}]" for row in weights)
    labels = ", ".join(f'"c{at}"' for at in range(80))
    net = nndsl.parse(f"input x[64]: bit\nlayer y = [{rows}] @ x\noutput y: {{{labels}}}")
    x = [[rng.randrange(2) for _ in range(64)] for _ in range(20)]
    x += [[*(int(w > 0) for w in weights[3][:-1]), last] for last in (0, 1)]
    scores = [[sum(map(operator.mul, row, bits)) for row in weights] for bits in x]
    expected = [f"c{own.index(max(own))}" for own in scores]
    assert expected[-2:] == ["c3", "c7"]
    assert len(net.to_python()) < 4 * len(net.source)
    for name, runner in runners(net).items():
        assert runner.evaluate(x=x)["y"].tolist() == expected, name
    assert onnx(net, x, "y.label").tolist() == expected


def test_a_module_reads_names_and_masks():
    module, frame = module_of("input a, b\nneuron y = a - b"), pd.DataFrame({"b": [1.0], "a": [5.0]})
    assert module.forward(frame).tolist() == [[4]]
    assert module.forward(frame.iloc[0]).tolist() == [4]
    assert module.forward(pd.Series([5.0, 1.0])).tolist() == [4]
    masked = np.ma.masked_array([[5.0, 1.0]], [[False, True]])
    with pytest.raises(ValueError, match="masked"):
        module.forward(masked)
    with pytest.raises(ValueError, match="masked"):
        module.evaluate(a=1, b=masked[0])


def test_elements_that_share_a_value_are_all_outputs():
    net = nndsl.parse("input x[2]\nlayer y = sum(x) * [1, 1, -1]\nlayer z = tanh(x[0]) + [0, 1]")
    assert net.outputs == ("y[0]", "y[1]", "y[2]", "z[0]", "z[1]")


@pytest.mark.parametrize(
    ("bit", "a", "b", "wanted"),
    [
        # The inverse at the level lies nearer to a short decimal than a float can show.
        ("log(a) >= 1e-20", 1, 0, 0),
        ("softplus(a) > 40", 40, 0, 1),
        ("softplus(a) >= 40.1", 40.1, 0, 1),
        ("softplus(a) == 800", 800, 0, 0),
        ("tanh(a) >= 1e-10", 1e-10, 0, 0),
        ("elu(a) > -1e-20", -1e-20, 0, 1),
        # A factor that is positive on paper has rounded to 0.
        ("gelu(a) < 0", -10, 0, 1),
        ("silu(a + b) == 0", -400, -400, 0),
        ("gelu(a + b - 0.3) == 0", 0.1, 0.2, 1),
        # An infinity takes a function to its limit.
        ("exp(2 log(a)) > 0", 0, 0, 0),
        ("b * sigmoid(log(a)) > 0", 0, 1, 0),
        ("tanh(a**-0.5) < 1", 0, 0, 0),
        ("sigmoid(log(a)) < 1", 1e30, 0, 1),
        # A weight is too small for a float.
        ("1e-400 * a + b >= 0", 1e300, -1e-101, 1),
        ("1.2e-323 * a + b >= 0", 1e300, -1.1e-23, 1),
    ],
)
def test_bits_at_the_ends_of_what_floats_hold(bit, a, b, wanted):
    net = nndsl.parse(f"input a, b\nneuron y = {bit}")
    for backend in LIBRARY:
        assert net.compile(backend).forward([[a, b]] * 3).tolist() == [[wanted]] * 3, backend


@pytest.mark.parametrize(("dtype", "tiny"), [("float32", "1e-50"), ("float64", "1e-400")])
def test_a_zero_among_values_on_a_very_fine_grid(dtype, tiny):
    source = f"input a, b: bit\nlayer y = [max({tiny} * a, 0, {tiny} * b) >= {tiny}, argmax([0, {tiny} * a])]"
    for name, runner in runners(source, dtype).items():
        assert runner.forward(np.array([[0, 0], [0, 1], [1, 0]])).tolist() == [[0, 0], [1, 0], [1, 1]], name


@pytest.mark.parametrize("seed", range(3))
def test_a_long_run_goes_on_as_it_began_when_it_is_compiled_again(seed, monkeypatch):
    rng, lines = random.Random(seed), ["input n0"]
    for at in range(1, 17):
        terms = [f"{rng.uniform(-1, 1):.3f} n{source}" for source in (at - 1, rng.randrange(at))]
        terms.append(f"0.3 delay(n{rng.randint(1, 16)})")
        lines.append(f"neuron n{at} = {rng.choice(['tanh', 'relu', 'sigmoid'])}({' + '.join(terms)})")
    net = nndsl.parse("\n".join([*lines, "neuron z = n16 > 0.3", "output z, n16"]))
    x = np.random.default_rng(seed).normal(size=(300, 1))
    monkeypatch.setattr(native_runner, "LONG_RUN", 500)
    with mock.patch.object(straight_line, "on_floats", wraps=straight_line.on_floats) as written:
        compiled = net.compile("native")
        first = compiled.simulate(x)
        assert not written.called
        assert np.array_equal(compiled.simulate(x), first)
        assert written.called
    assert np.allclose(first, net.compile("interpreter").simulate(x), rtol=0, atol=1e-12)


def test_a_module_compares_an_input_with_a_state_of_many_digits():
    net = nndsl.parse("input a\ninput b: bit\nneuron y = delay(0.2 + 1e-17 b) + 0.2 a > 0")
    assert module_of(net).simulate([[0, 1], [-1, 0], [-1, 0]]).ravel().tolist() == [0, 1, 0]
