"""The back ends against the interpreter, and against the faults reported in similar tools."""

import math
import os
import random

import numpy as np
import pytest
from agreement import agree_everywhere
from programs import anything, inputs_for, module_of, on_bits, on_reals, runners, with_ties

import nndsl
from nndsl.emit import statement_order
from nndsl.runtime.native import native_runner

DTYPES = ["float32", "float64"]
SEEDS = range(int(os.environ.get("NNDSL_SEEDS", 24)))


def agree(source, dtype, x, method, seed=None):
    """Checks some rows of a batch, and one row alone, on everything."""
    net = nndsl.parse(source)
    x = inputs_for(net, x)
    oracle, *others = runners(net, dtype).items()
    some = (..., slice(6), slice(None))
    expected = getattr(oracle[1], method)(x[some], seed)
    last = getattr(oracle[1], method)(x[..., -1:, :], seed, x.shape[-2] - 1)
    tolerance = (3e-4 if dtype == "float32" else 1e-11) * max(1, abs(expected).max(), abs(last).max())
    for name, runner in others:
        batch, alone = getattr(runner, method)(x, seed), getattr(runner, method)(x[..., 0, :], seed)
        assert batch.dtype == alone.dtype == expected.dtype
        for found, wanted in (
            (batch[some], expected),
            (batch[..., -1:, :], last),
            (alone, expected[..., 0, :]),
        ):
            np.testing.assert_allclose(found, wanted, rtol=0, atol=tolerance, err_msg=f"{name}\n{source}")


@pytest.mark.parametrize("seed", SEEDS)
def test_reals(seed):
    agree(on_reals(seed, draws=seed % 3 == 0), DTYPES[seed % 2], (300,), "forward", seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_reals_over_ticks(seed):
    agree(on_reals(seed, delays=True, draws=seed % 3 == 0), DTYPES[seed % 2], (5, 140), "simulate", seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_bits(seed):
    agree(on_bits(seed, pure=seed % 3 > 0), DTYPES[seed % 2], (700,), "forward")


@pytest.mark.parametrize("seed", SEEDS)
def test_bits_over_ticks(seed):
    agree(on_bits(seed, delays=True, pure=seed % 3 > 0), DTYPES[seed % 2], (5, 30), "simulate")


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_anything(seed):
    compared = 0
    for rng in map(random.Random, range(10 * seed, 10 * seed + 10)):
        try:
            net = nndsl.parse(anything(rng))
        except nndsl.Error:  # As for `log(-1)` among its constants.
            continue
        compared += agree_everywhere(net)
    assert compared > 20


@pytest.mark.parametrize("seed", SEEDS[::3])
def test_ties(seed):
    compared = 0
    for at in range(10 * seed, 10 * seed + 10):
        compared += agree_everywhere(nndsl.parse(with_ties(random.Random(at))), at)
    assert compared > 20


@pytest.mark.parametrize(
    "layer",
    [
        "clip([a, a, a], -1, 2)",
        "relu([max(a, 1), max(a, 1), a])",
        "[a, 0 + 1 * a, a + 1e-999]",
        "2**[a, a, a]",
    ],
)
def test_elements_that_are_written_alike_keep_their_places(layer):
    assert agree_everywhere(nndsl.parse(f"layer y = {layer}\nneuron z = a - 1\noutput y, z")) > 0


@pytest.mark.parametrize("kind", ["bit", "bipolar", "real"])
@pytest.mark.parametrize("form", ["{}", "step({} - 0.6)", "({} == 0.9)", "relu({}) > 0.5", "argmax({})"])
def test_a_matrix_may_meet_one_value_twice(form, kind):
    product = "[[0.5, 0.3, 0.1], [1.5, 0.5, 1], [0.4, 0, 0.2]] @ [a, a, b]"
    word = "neuron" if form.startswith("argmax") else "layer"
    assert agree_everywhere(nndsl.parse(f"input a, b: {kind}\n{word} y = {form.format(product)}")) > 0


def test_a_wide_matrix_may_meet_one_value_twice():
    matrix, vector = [[0.1] * 40, [0.3] * 40], ", ".join("ab" * 20)
    source = f"input a, b: bit\nlayer y = {matrix} @ [{vector}] == 2"
    for name, runner in runners(source).items():
        assert runner.forward([[0, 0], [0, 1], [1, 1]]).tolist() == [[0, 0], [1, 0], [0, 0]], name


def test_a_delay_that_no_output_needs_still_makes_ticks():
    assert agree_everywhere(nndsl.parse("neuron y = 2x\nneuron z = delay(x)\noutput y")) > 0


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_modules_of_tables(seed, monkeypatch):
    monkeypatch.setattr(statement_order, "MOST_LINES", 0)
    agree(on_reals(seed, delays=True, draws=True), "float64", (3, 9), "simulate", seed)
    agree(on_bits(seed), "float32", (9,), "forward")


@pytest.mark.parametrize("seed", range(4))
def test_other_processors(seed, processor):
    agree(on_reals(100 + seed, delays=True, draws=True), DTYPES[seed % 2], (3, 140), "simulate", seed)
    agree(on_bits(100 + seed, pure=True), "float32", (700,), "forward")


@pytest.mark.parametrize("seed", SEEDS)
def test_one_long_sequence(seed):
    make = [on_reals(seed, delays=True, draws=seed % 2), on_bits(seed, True), on_bits(seed, True, True)]
    net = nndsl.parse(make[seed % 3])
    x = inputs_for(net, (300,))
    expected = net.compile("numpy").simulate(x, seed)
    np.testing.assert_allclose(net.compile("native").simulate(x, seed), expected, rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize("seed", range(8))
def test_packed_bits(seed, processor):
    net = nndsl.parse(on_bits(seed, pure=True).replace("bipolar_step", "step").replace("bipolar", "bit"))
    x = inputs_for(net, (64 * (3 + 33 * seed if seed % 4 else 128),))

    def packed(bits):
        return np.ascontiguousarray(np.packbits(bits.T, axis=1, bitorder="little")).view("<u8")

    expected = packed(net.compile("numpy").forward(x))
    for backend in ("native", "numpy"):
        np.testing.assert_array_equal(net.compile(backend).forward_packed(packed(x)), expected)


@pytest.mark.parametrize("kind", ["real", "bit", "bipolar"])
def test_every_width_of_row(kind, processor):
    for width in (1, 2, 3, 4, 6, 8, 9, 15, 16, 21, 33):
        net = nndsl.parse(f"input x[{width}]: {kind}\nlayer y = x[::-1]")
        x = inputs_for(net, (600,))
        np.testing.assert_array_equal(net.compile("native", DTYPES[width % 2]).forward(x), x[:, ::-1])


@pytest.mark.parametrize("make", [on_reals, on_bits])
def test_splitting_the_work_changes_no_bit(make, monkeypatch):
    net = nndsl.parse(make(5, True, True))
    x = inputs_for(net, (7, 2100))
    whole = net.compile("native", threads=1).simulate(x, seed=1)
    np.testing.assert_array_equal(net.compile("native").simulate(x[:, 77], 1, 77), whole[:, 77])
    monkeypatch.setattr(native_runner, "CALL_WORK", 2000)
    monkeypatch.setattr(native_runner, "THREAD_WORK", 1)
    np.testing.assert_array_equal(net.compile("native", threads=3).simulate(x, seed=1), whole)


def test_a_circuit_in_several_functions(monkeypatch):
    monkeypatch.setattr("nndsl.runtime.native.bit_sliced.GATES_IN_FUNCTION", 5)
    net = nndsl.parse("input a[9], b[9]: bit\nneuron y = number(a) > number(b)\nneuron z = XOR([a, b])")
    x, weights = inputs_for(net, (1000,)), 2 ** np.arange(9)
    fast = net.compile("native")
    expected = np.column_stack([x[:, :9] @ weights > x[:, 9:] @ weights, x.sum(axis=1) % 2])
    np.testing.assert_array_equal(fast.forward(x), expected)
    assert len(fast.engine(net.ir.output_nodes).runner.bitwise.gates) > 10


@pytest.mark.parametrize("dtype", DTYPES)
def test_no_finite_input_upsets_an_activation(dtype):
    calls = (
        "sigmoid(x, slope=9), bipolar_sigmoid(x), tanh(x), modified_tanh(x, a=2, c=2), gaussian(x), satlin(x)"
    )
    big = float(np.finfo(dtype).max)
    expected = [[1, 1, 1, 1, 0, 1, big, big, 1, 0], [0, -1, -1, -1, 0, 0, 0, -1, 0, 1]]
    source = f"input x\nlayer y = [{calls}, softplus(x), elu(x), softmax([x, -x])]"
    for runner in runners(source, dtype).values():
        np.testing.assert_allclose(runner.forward(np.array([[big], [-big]] * 5)), expected * 5, atol=1e-7)


@pytest.mark.parametrize("rows", [3, 1000])
@pytest.mark.parametrize("inner", ["log(x)", "sqrt(x)", "1 / (x + 1)", "x**1.5", "exp(-999 x) - exp(-998 x)"])
@pytest.mark.parametrize(
    "outer", ["step(n)", "relu(n)", "max(n, 0)", "min(1, n)", "sigmoid(n) > 0.5", "argmax([n, 1])"]
)
def test_a_nan_is_an_error_with_its_row(rows, inner, outer):
    x = np.ones((rows, 1))
    x[-2] = -1
    for name, runner in runners(f"input x\nneuron n = {inner}\nneuron y = {outer}").items():
        # A module cannot replay the row, so it reports an overflow where that shows.
        neuron = "[ny]" if name == "module" and "exp" in inner else "n"
        with pytest.raises((nndsl.Error, ValueError), match=f"`{neuron}` is undefined, at row {rows - 2}"):
            runner.forward(x[-3:] if name == "interpreter" else x, 0, (rows - 3) * (name == "interpreter"))


def test_a_nan_names_its_tick():
    x = np.ones((400, 1))
    x[333] = -500
    for runner in runners("input x\nneuron total = x + delay(total)\nneuron y = step(log(total))").values():
        with pytest.raises((nndsl.Error, ValueError), match="`y` is undefined, at tick 333"):
            runner.simulate(x)


def test_an_init_is_worked_out_on_the_first_tick_only():
    for runner in runners("input x\nneuron y = delay(x, init=sqrt(x))").values():
        assert runner.simulate([[4], [-1], [2]]).tolist() == [[2], [4], [-1]]


@pytest.mark.parametrize(
    "kind, bad",
    [
        ("real", math.nan),
        ("real", math.inf),
        ("real in [0, 1]", 1.5),
        ("bit", 0.5),
        ("bit", 2),
        ("bit", -1),
        ("bit", 257),
        ("bipolar", 0),
    ],
)
def test_an_input_outside_its_type(kind, bad):
    x = np.ones((900, 2))
    x[700, 1] = bad
    for runner in runners(f"input a, b: {kind}\nneuron y = a + b >= 1").values():
        with pytest.raises((nndsl.Error, ValueError), match=r"`b`.* row 700"):
            runner.forward(x)
        with pytest.raises((nndsl.Error, ValueError), match="`b`"):
            runner.forward(x[700])


def test_overflow_on_the_way_does_not_change_a_threshold():
    net = nndsl.parse("input a, b\nneuron y = 0.7a - 0.3b >= 0")
    for backend in ("numpy", "native"):
        assert net.compile(backend).forward([[1e308, 1e308], [-1e308, -1e308]] * 4).tolist() == [[1], [0]] * 4


def test_constant_neurons_have_a_value_in_each_row():
    for runner in runners("input x\nneuron k = sigmoid(0)\nneuron y = step(k - 1)\noutput k, y, x").values():
        assert runner.forward(np.full((9, 1), 3)).tolist() == [[0.5, 0, 3]] * 9


def test_the_step_at_zero():
    for runner in runners("input x\nlayer y = [step(x), bipolar_step(x), sign(x), x > 0]").values():
        assert runner.forward([[0.0], [-0.0]] * 4).tolist() == [[1, 1, 0, 0]] * 8


def test_draws_follow_their_distributions():
    net = nndsl.parse(
        "input s\nlayer y = [stochastic(s, temperature=2), noise(sd=3), noise(sd=3),"
        "stochastic(s - 1, temperature=0)]"
    )
    y = net.compile("native").forward(np.ones((200_000, 1)), seed=7)
    np.testing.assert_allclose(y.mean(axis=0), [1 / (1 + math.exp(-0.5)), 0, 0, 1], atol=0.02)
    assert y[:, 1].std() == pytest.approx(3, abs=0.02)
    assert np.mean(abs(y[:, 1]) > 6) == pytest.approx(math.erfc(math.sqrt(2)), abs=0.002)
    assert abs(np.corrcoef([y[1:, 1], y[1:, 2], y[:-1, 1]]) - np.eye(3)).max() < 0.01
    assert not np.array_equal(net.forward([1]), net.forward([1]))


def test_a_chain_of_100_000_neurons():
    links = (f"neuron n{at + 1} = relu(n{at} + 1)" for at in reversed(range(100_000)))
    for runner in runners("input n0\n" + "\n".join(links)).values():
        assert runner.forward([[2]]).tolist() == [[100_002]]


def test_a_sum_of_100_000_terms():
    source = "input x[100000]: bit\nneuron y = " + " + ".join(f"{at % 7} x[{at}]" for at in range(100_000))
    for runner in runners(source).values():
        assert runner.forward(np.ones((1, 100_000))).tolist() == [[sum(at % 7 for at in range(100_000))]]


def test_a_deep_expression():
    module = module_of(
        "input x[3000]: bit\nneuron y = prod(x)\nneuron z = " + " ^ ".join(f"x[{at}]" for at in range(301))
    )
    assert module.forward(np.ones(3000)).tolist() == [1, 1]


def test_auto_compiles_a_circuit_only_once_it_pays(monkeypatch):
    monkeypatch.setattr("nndsl.runtime.choose_backend.LLVM_START", 0)
    monkeypatch.setattr("nndsl.runtime.choose_backend.LLVM_STARTED", 0)
    monkeypatch.setattr("nndsl.runtime.choose_backend.SMALL_CIRCUIT_TERMS", 0)
    monkeypatch.setattr("nndsl.runtime.choose_backend.CIRCUIT_ROWS", 1000)
    net = nndsl.parse("input x[9]: bit\nneuron y = XOR(x)")
    fast, x = net.compile(), inputs_for(net, (600,))
    for as_circuit in (False, True):
        np.testing.assert_array_equal(fast.forward(x)[:, 0], x.sum(axis=1) % 2)
        assert bool(fast.engine(net.ir.output_nodes).runner.chosen.bitwise) == as_circuit
