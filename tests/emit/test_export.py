"""Exports against the interpreter: ONNX as ONNX Runtime runs it, and BLIF by a simulator and by ABC."""

import os
import random
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from abc_oracle import abc, needs_abc
from blif_oracle import simulate_blif
from command_line import command
from example_files import FINISHED
from onnx_oracle import session
from programs import inputs_for, on_bits, on_reals

import nndsl

pytestmark = pytest.mark.usefixtures("in_tmp_path")


def exported(net, X, dtype="float64"):
    net.export("out.onnx", dtype)
    onnx.checker.check_model("out.onnx", full_check=True)
    return session("out.onnx").run(None, {"input": np.asarray(X, dtype)})


def check_onnx(net, dtype, tolerance):
    shape = (5, 6) if net.ir.delays else (20,)
    X = inputs_for(net, shape) if net.inputs else np.zeros((*shape, 0))
    for at, node in enumerate(net.ir.input_nodes):
        X[..., at] = X[..., at].clip(*map(float, net.ir.types[node][:2]))
    expected = net.compile("interpreter").simulate(X)
    np.testing.assert_allclose(exported(net, X, dtype)[0], expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize("path", FINISHED, ids=lambda path: path.name)
def test_examples(path):
    net = nndsl.load(path)
    if path.stem == "stochastic":
        with pytest.raises(nndsl.Error, match="random"):
            net.export("out.onnx")
    else:
        check_onnx(net, "float64", 1e-12)
        check_onnx(net, "float32", 1e-4)


@pytest.mark.parametrize("seed", range(30))
def test_random_programs(seed):
    check_onnx(nndsl.parse(on_reals(seed, delays=seed % 2)), "float64", 1e-9)
    check_onnx(nndsl.parse(on_bits(seed, delays=seed % 2)), "float32" if seed % 3 else "float64", 1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("small", ["0.1", "0.1000000000000000000000000000001"])
def test_thresholds_stay_exact(dtype, small):
    net = nndsl.parse(f"input a, b: bit\nneuron y = step({small} a + 0.7b - 0.7 - {small})")
    assert exported(net, [[0, 0], [0, 1], [1, 0], [1, 1]], dtype)[0].ravel().tolist() == [0, 0, 0, 1]


def test_labels():
    net = nndsl.parse('input x[3]\nlayer y = softmax(x)\noutput y: {"a", "b", "c"}')
    X = np.array([[0, 2, 1], [1, 1, 1], [0, 0, 5]])
    assert exported(net, X)[1].tolist() == ["b", "a", "c"]


def test_an_undefined_row_has_no_label():
    net = nndsl.parse('input x\nneuron y = log(x) > 0\noutput y: {"small", "large"}')
    assert exported(net, [[0.5], [2], [-1]])[1].tolist() == ["small", "large", ""]


@pytest.mark.parametrize("inner", ["log(x)", "exp(x**2) - exp(x**2 - 1)"])
def test_a_nan_does_not_become_a_bit(inner):
    found = exported(nndsl.parse(f"input x\nneuron y = step({inner})"), [[2], [-100]])[0]
    np.testing.assert_array_equal(found, [[1], [np.nan]])


def check_blif(net):
    net.export("out.blif")
    X = inputs_for(net, (6, 20))
    expected = net.compile("interpreter").simulate(X) > 0
    for run in range(X.shape[1]):
        found = simulate_blif(Path("out.blif").read_text(), (X[:, run] > 0).tolist())
        assert found == expected[:, run].tolist()
    assert (nndsl.load("out.blif").compile("numpy").simulate(X > 0) == expected).all()


def test_the_simulator_on_a_counter_worked_by_hand():
    text = ".inputs up\n.outputs q n\n.latch d q 1\n.names up q d\n00 0\n11 0\n.names q n\n0 1\n"
    assert simulate_blif(text, [[1], [0], [1], [1]]) == [[1, 0], [0, 1], [0, 1], [1, 0]]


@pytest.mark.parametrize(("first", "ticks"), [("0", [1, 1, 0, 1]), ("1", [0, 1, 0, 1]), ("~x", [0, 1, 0, 1])])
def test_an_inverted_latch(first, ticks):
    nndsl.parse(f"input x: bit\nneuron y = NOT(delay(x, init={first}))").export("out.blif")
    assert simulate_blif(Path("out.blif").read_text(), [[0], [1], [0], [0]]) == [[bit] for bit in ticks]


def sequential(seed):
    """Delays in any place: nested, inverted, as outputs, on bipolar values, and started from signals."""
    rng = random.Random(seed)
    count = rng.randint(1, 6)
    bipolar = {name: rng.random() < 0.4 for name in ["a", "b", *(f"n{at}" for at in range(count))]}

    def signal(known, as_bipolar, depth):
        def bit():
            return signal(known, False, depth - 1)

        choice = rng.random() if depth else 0
        if choice < 0.3:
            name = rng.choice(known)
            if bipolar[name] == as_bipolar:
                return rng.choice([name, f"(-{name})" if as_bipolar else f"(1 - {name})"])
            return f"(2 * {name} - 1)" if as_bipolar else f"({name} > 0)"
        if choice < 0.65:
            first = rng.choice(["1", "-1" if as_bipolar else "0", signal(known, as_bipolar, depth - 1)])
            return f"delay({signal(list(bipolar), as_bipolar, depth - 1)}, init={first})"
        if choice < 0.8:
            total = " + ".join(
                f"{rng.randint(-3, 3) / 2} * {signal(known, rng.random() < 0.5, depth - 1)}" for _ in range(3)
            )
            return f"bipolar_step({total})" if as_bipolar else f"step({total})"
        if as_bipolar:
            left, right = signal(known, True, depth - 1), signal(known, True, depth - 1)
            return rng.choice([f"(-{left})", f"({left} * {right})", f"min({left}, {right})"])
        return rng.choice([f"NOT({bit()})", f"XOR({bit()}, {bit()})", f"max({bit()}, {bit()})"])

    names = list(bipolar)
    lines = [f"input {name}: {'bipolar' if bipolar[name] else 'bit'}" for name in names[:2]]
    lines += [f"neuron {n} = {signal(names[:at], bipolar[n], 3)}" for at, n in enumerate(names) if at >= 2]
    return "\n".join([*lines, f"output {', '.join(rng.sample(names[2:], rng.randint(1, count)))}"])


@pytest.mark.parametrize("seed", range(60))
def test_random_circuits_with_delays(seed):
    check_blif(nndsl.parse(sequential(seed)))


@pytest.mark.parametrize("seed", range(30))
def test_random_circuits(seed):
    # A bit times a bipolar value would have three values.
    text = on_bits(seed, delays=seed % 2, pure=True)
    check_blif(nndsl.parse(text.replace(") * v[", ") + 0 v[") if "bipolar" in text else text))


def test_first_values_constants_and_copies():
    check_blif(
        nndsl.parse(
            "input a, b, c, d: bit\nneuron p = delay(p ^ a, init=~b)\nneuron q = delay(a, init=p & c)\n"
            "neuron r = delay(1, init=0)\nneuron one = 1\nneuron same = a\nneuron any = max(a, b, c, d)\n"
            "neuron none = ~any\nneuron cold = stochastic(a - b, temperature=0)\n"
            "output cold, q, r, one, same, a, any, none"
        )
    )


def test_a_wide_neuron_stays_small():
    rng = random.Random(0)
    weights = [rng.randint(-(10**9), 10**9) for _ in range(1000)]
    nndsl.parse(f"input x[1000]: bit\nneuron y = step({weights} @ x)").export("out.blif")
    assert Path("out.blif").read_text().count(".names") < 2 * 30 * 1000
    check_blif(nndsl.parse(f"input x[30]: bit\nneuron y = step({weights[:30]} @ x)"))


@needs_abc
def test_abc_reads_a_serial_adder():
    Path("adder.bench").write_text(
        "INPUT(a)\nINPUT(b)\nOUTPUT(s)\nc = DFF(n)\nh = XOR(a, b)\ns = XOR(h, c)\n"
        "g = AND(a, b)\np = AND(h, c)\nn = OR(g, p)\n"
    )
    text = "input a, b: bit\nneuron c = delay(a + b + c >= 2, init={})\nneuron s = a ^ b ^ c\noutput s"
    for first, verdict in ((0, "are equivalent"), (1, "NOT EQUIVALENT")):
        nndsl.parse(text.format(first)).export("out.blif")
        assert verdict in abc("read adder.bench; zero; write in.blif; dsec in.blif out.blif")


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.blif", "input x\nneuron y = step(x)", "input `x` is not a bit"),
        ("a.blif", "input x: bit\nneuron y = sigmoid(x)", "output `y` is not a bit"),
        ("a.blif", "input x: bit\nneuron h = tanh(x)\nneuron y = h > 0.5", "`h` cannot"),
        ("a.blif", "input x: bit\nneuron h = delay(2x)\nneuron y = h > 0.5", "`h` cannot.*delay"),
        ("a.blif", "input x: bipolar\nneuron y = delay(x) > 0", "`y` cannot.*`init=-1`"),
        ("a.blif", "input x: bit\nneuron y = stochastic(x)", "`y` is random"),
        ("a.onnx", "input x\nneuron y = x + noise()", "`y` is random"),
        ("a.onnx", "input x\nneuron y = tanh(1e60 x)", "`y` is too large for float32"),
        ("a.txt", "input x\nneuron y = x", "`.onnx`, `.blif` or `.tex`"),
    ],
)
def test_refusals(name, text, words):
    with pytest.raises(nndsl.Error, match=words):
        nndsl.parse(text).export(name, "float32")
    assert not os.path.exists(name)


def test_the_commands():
    Path("a.pla").write_text(".i 2\n.o 1\n11 1\n10 -\n")
    done = command("import a.pla")
    assert "neuron term_1 = step(-1.5 + x0 + x1)" in done.stdout and "warning: where the file" in done.stderr
    Path("mine.blif").write_text("mine")
    assert "--force" in command("export a.pla -o mine.blif", 1).stderr
    assert Path("mine.blif").read_text() == "mine"


def test_without_onnx_the_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "onnx", None)
    with pytest.raises(nndsl.Error, match="pip install onnx"):
        nndsl.load("a.onnx")
