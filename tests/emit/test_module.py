"""The generated module as a product: how it reads, and that nothing a user writes can break it."""

import ast
import inspect
import itertools
import os
import random
import subprocess
import sys

import numpy as np
import pandas as pd
import pyarrow
import pytest
from command_line import NNDSL
from example_files import ALL, EXAMPLES
from programs import module_of, on_bits, on_reals, with_ties

import nndsl
from nndsl.emit import statement_order

LAYERS = """
input x[3]
# The hidden layer.
layer h = tanh(W @ x + b)
layer kind = softmax(V @ h)  # scores
output kind: {"a", "b"}
const W = [[1, 2, 3], [4, 5, 6]]
const b = [0.5, -0.5]
const V = [[1, -1], [-2, 2]]
"""


def test_it_reads_like_the_source():
    text = nndsl.load(EXAMPLES / "xnor.nn").to_python()
    assert "    a1 = step(0.5 - x1 - x2)  # NOR\n    a2 = step(-1.5 + x1 + x2)  # AND\n" in text
    assert "    # The hidden layer.\n    h = np.tanh(W @ x + b)\n" in nndsl.parse(LAYERS).to_python()


def test_its_interface():
    module = module_of(LAYERS)
    assert (module.INPUTS, module.OUTPUTS) == (("x[0]", "x[1]", "x[2]"), ("kind[a]", "kind[b]"))
    assert module.evaluate(x=[0, 0, 0]) == {"kind": "a"}
    assert module.evaluate(x=[[0, 0, 0], [-3, 0, 2]])["kind"].tolist() == ["a", "a"]
    assert module.forward(np.empty((0, 3))).shape == (0, 2)
    with pytest.raises(ValueError, match="shape"):
        module.forward(np.zeros((2, 4)))


ODD = {
    "names": 'input lambda, np, l, ϕ, out, column_a_plus_sign\ninput class: {"\\"", "漢字"} = "漢字"\n'
    "neuron 和 = 1e20 lambda / np + 1 / l + ϕ + out + column_a_plus_sign + class[0]  # " + "漢" * 30,
    "defaults": 'input a = 2\ninput v[2] = [1, 2]\ninput c: {"x", "y"} = "y"\nlayer y = v * a + c',
    "no_inputs": "neuron y = noise()\nneuron z = 2",
    "grid": "input x[2, 3]: bipolar\nlayer y = -x\nneuron z = sum(x)",
    "windows": "input x[1, 6, 7]\nconst K = [[[[1, 2], [3, 4.5]]], [[[0, 1], [1, 0]]]]\n"
    "layer y = max_pool(conv(x, K, pad=1) + [[[1]], [[2]]], [2, 2])\nlayer z = step(conv(x[0], [[0.1, 2]]))",
    "unread_state": "neuron y = x + 0 delay(y)",
    "layers": LAYERS,
}


def test_it_passes_ruff_and_mypy(tmp_path, monkeypatch):
    nets = {path.stem: nndsl.load(path) for path in ALL}
    nets |= {name: nndsl.parse(source) for name, source in ODD.items()}
    for make, seed in itertools.product((on_reals, on_bits), range(12)):
        nets[f"{make.__name__}_{seed}"] = nndsl.parse(make(seed, seed % 2, seed % 3))
    nets |= {f"ties_{seed}": nndsl.parse(with_ties(random.Random(seed))) for seed in range(36, 44)}
    for at, (name, net) in enumerate(nets.items()):
        if not net.ir.untrained and net.outputs:
            (tmp_path / f"net_{name}.py").write_text(
                net.to_python(("float64", "float32")[at % 5 == 4]), "utf-8"
            )
    monkeypatch.setattr(statement_order, "MOST_LINES", 0)
    for at, source in enumerate([on_reals(1, True, True), on_reals(2, False, False), LAYERS]):
        (tmp_path / f"tables_{at}.py").write_text(nndsl.parse(source).to_python())
    for command in [
        "ruff check --isolated --extend-select=E4,E7,F,W,I,B,UP .",
        "ruff format --isolated --diff .",
        "mypy --strict --config-file= .",
    ]:
        done = subprocess.run(
            [sys.executable, "-m", *command.split()], capture_output=True, text=True, cwd=tmp_path
        )
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    "source",
    [
        "input a, b: bit\nneuron y = step(a + b - 1.5)",
        "input x[3]: bit\nneuron y = MAJORITY(x)",
        "input a, b: bipolar\nneuron y = bipolar_step(a + b - 1)",
        (EXAMPLES / "xnor.nn").read_text(),
    ],
)
def test_a_gate_is_short(source):
    text = nndsl.parse(source).to_python()
    assert len(text.splitlines()) <= 70
    assert "secrets" not in text


def test_evaluate_names_its_inputs():
    evaluate = module_of(ODD["defaults"]).evaluate
    parameters = inspect.signature(evaluate).parameters
    assert {name: p.default for name, p in parameters.items()} == {"a": 2, "v": None, "c": "y"}
    assert evaluate()["y"].tolist() == [2, 5]
    assert evaluate(a=[None, 3], v=[np.nan, 1], c=["x", None])["y"].tolist() == [[3, 2], [3, 4]]
    with pytest.raises(TypeError, match="b"):
        evaluate(b=1)
    with pytest.raises(TypeError, match="lambda"):
        module_of("neuron y = lambda + 1").evaluate(lamda=1)
    found = module_of(ODD["grid"]).evaluate(x=[[1, 1, -1], [1, 1, 1]])
    assert (found["y"].tolist(), found["z"]) == ([[-1, -1, 1], [-1, -1, -1]], 4)


@pytest.mark.parametrize("make", [pd.DataFrame, pyarrow.table])
@pytest.mark.parametrize(
    "inputs, columns",
    [
        ("a, b", {"id": ["p", "q"], "B": [1, 2], " a ": [3, 4]}),
        ("a, b", {"A": [9, 9], "b": [1, 2], "a": [3, 4]}),
        ("a, b", {"A": [9, 9], "b": [1, 2], "a_": [3, 4]}),
        ("a, b", {"a": [1, 2]}),
        ("a, A", {"A": [1, 2], "a": [3, 4]}),
        ("a, A", {"A": [1, 2], "c": [3, 4]}),
        ("x[2]", {"x_1": [1, 2], "X0": [3, 4]}),
        ("größe, b", {"GRÖSSE": [1, 2], "b": [3, 4]}),
        ("column_a_plus_sign, a", {"a": [1, 2], "a+": [3, 4]}),
        ('a\ninput c: {"u", "v"}', {"C": ["v", "u"], "a": [3, 4]}),
        ('a\ninput c: {"u", "v"}', {"c[v]": [1, 0], "c[u]": [0, 1], "a": [3, 4]}),
        ('a\ninput c: {"u", "v"}', {"c": ["w", "u"], "a": [3, 4]}),
        ('a = 7\ninput c: {"u", "v"} = "v"', {"c": [None, "u"], "a": [3, None]}),
    ],
)
def test_it_takes_the_frames_that_the_library_takes(inputs, columns, make):
    names = nndsl.parse(f"input {inputs}\nneuron y = 0").inputs
    terms = (name.replace("[u]", "[0]").replace("[v]", "[1]") for name in names)
    net = nndsl.parse(
        f"input {inputs}\nneuron y = " + " + ".join(f"{10**at} {t}" for at, t in enumerate(terms))
    )
    try:
        expected = net.forward(make(columns))
    except nndsl.Error:
        with pytest.raises(ValueError, match=r"data frame|label"):
            module_of(net).forward(make(columns))
    else:
        assert module_of(net).forward(make(columns)).tolist() == expected.tolist()


def test_it_is_the_same_on_every_run(tmp_path):
    (tmp_path / "net.nn").write_text(on_reals(8, True, True))
    command = [*NNDSL, "compile", tmp_path / "net.nn"]
    first, second = (
        subprocess.run(
            command, capture_output=True, check=True, env=os.environ | {"PYTHONHASHSEED": seed}
        ).stdout
        for seed in "12"
    )
    assert first == second


def test_any_legal_name_works():
    names = [
        "lambda",
        "np",
        "step",
        "inputs",
        "ϕ",
        "φ",
        "None",
        "forward",
        "DTYPE",
        "l",
        "_",
        "seed",
        "join",
        "len",
    ]
    source = f"input {', '.join(names)}\nneuron network = " + " + ".join(
        f"{2**at} {n}" for at, n in enumerate(names)
    )
    source += "\nneuron class = step(network - 1)\nneuron Array = relu(network)\noutput class, Array"
    for runner in (module_of(source), nndsl.parse(source)):
        for at, name in enumerate(names):
            assert runner.evaluate(**dict.fromkeys(names, 0) | {name: 1}) == {"class": 1, "Array": 2**at}


def test_a_users_text_stays_text():
    awkward = '"""\\N{x} \\u1 \x0b boom() \x0c \u2028 # noqa \\'
    source = f"# {awkward}\n\n# {awkward}\nneuron y = step(x) # {awkward}"
    source += '\noutput y: {"\\"\'\\\\", "{x}\u2028"}'
    net = nndsl.parse(source, 'odd """ \\name\n.nn')
    assert not any(
        isinstance(node, ast.Name) and node.id == "boom" for node in ast.walk(ast.parse(net.to_python()))
    )
    assert module_of(net).evaluate(x=[-1, 1])["y"].tolist() == ["\"'\\", "{x}\u2028"]


@pytest.mark.parametrize("most_lines", [0, 400])
def test_every_number_reads_back_the_same(most_lines, monkeypatch):
    monkeypatch.setattr(statement_order, "MOST_LINES", most_lines)
    weights = np.random.default_rng(0).normal(size=(3, 3)) * [1e-200, 1, 1e200]
    source = f"input x[3]\nlayer y = {weights.tolist()} @ x\nneuron z = {weights[0, 1]} x[0]"
    assert module_of(source).forward(np.eye(3)).T.tolist() == [*weights.tolist(), [weights[0, 1], 0, 0]]


def test_small_integers_are_widened_before_they_are_added():
    module = module_of("input x[300]: bit\nneuron y = sum(x) >= 300")
    assert module.forward(np.ones((2, 300), np.int8)).tolist() == [[1], [1]]


@pytest.mark.parametrize("kind, line", [("real", "step(h_sums(x))"), ("bit", "h_weights @ x + h_bias")])
def test_zeros_do_not_break_up_a_layer(kind, line):
    source = f"input x[3]: {kind}\nlayer h = step([[1, 0, 2], [0.1, 0.3, 0.5], [0, 0, 1]] @ x + [0, 1, -0.5])"
    assert line in nndsl.parse(source).to_python()
    assert module_of(source).forward([[0, 1, 0], [1, 0, 1]]).tolist() == [[1, 1, 0], [1, 1, 1]]
