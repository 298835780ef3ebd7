"""`--dtype int16`, under the sanitiser: the proved bound holds against the interpreter, and is close."""

import math
import random
import re
import shutil
from unittest import mock

import numpy as np
import programs
import pytest
from command_line import command
from example_files import EXAMPLES
from generated_code import GCC, STRICT, Int16C, hard_inputs, run, write_c

import nndsl
from benchmarks.largest_error import largest_error
from nndsl.emit import statement_order

pytestmark = pytest.mark.skipif(not GCC, reason="needs gcc")

RANGES = ["[-1, 1]", "[0, 1]", "[-3, 5]", "[0.5, 2]", "[0, 255]", "[-0.01, 0.02]"]
X = "input x: real in [-1, 1]\n"
DIGITS = (EXAMPLES / "images/digits.nn").read_text("utf-8")
DIGITS_WITH_RANGE = DIGITS.replace("input pixel[64]", "input pixel[64]: real in [0, 16]")


def weights(*shape, digits=3, spread=1.0):
    return np.random.default_rng(0).normal(0, spread, shape).round(digits).tolist()


def errors(net, code, ticks=20, rows=40):
    """The largest for each output. They are checked against the header's bounds."""
    x = hard_inputs(net.ir, (ticks, 3) if net.ir.delays else (rows,))
    interpreter = net.compile("interpreter")
    wanted = (interpreter.simulate if net.ir.delays else interpreter.forward)(x)
    found = np.abs(code.outputs(x) - wanted).reshape(-1, len(net.outputs)).max(axis=0)
    # The comparison is made in floats, which cannot hold a tenth.
    assert (found <= code.bounds + 1e-14 * np.abs(wanted).max()).all()
    return found


def with_ranges(text, rng):
    return re.sub(r"(?m)^(input [^:\n]*?)(: real)?$", lambda m: f"{m[1]}: real in {rng.choice(RANGES)}", text)


@pytest.mark.parametrize("kind", ["on_reals", "on_reals with delays", "anything", "with_ties"])
def test_the_bound_holds_on_random_programs(kind, tmp_path):
    compiled = 0
    for seed in range(9):
        rng = random.Random(seed)
        text = programs.on_reals(seed, "delays" in kind) if "reals" in kind else getattr(programs, kind)(rng)
        try:
            net = nndsl.parse(with_ranges(text, rng))
            with mock.patch.object(statement_order, "MOST_LINES", 400 if seed % 3 else 0):
                code = Int16C(net, tmp_path)
        except nndsl.Error:
            continue
        errors(net, code, ticks=6, rows=20)
        compiled += 1
    assert compiled >= 3


EXACT = [
    *(programs.on_bits(seed, delays=seed > 1) for seed in range(4)),
    programs.on_grids(0),
    "input up, down: bit\nneuron count = clip(delay(count) + up - down, 0, 1000)\nneuron y = count >= 3",
    "input a, b: bit\nneuron y = sigmoid(0.3 a + 0.6 b) > 0.7",
    f"input v[8]: bit\nlayer s = {weights(3, 8, digits=7)} @ v\nneuron y = argmax(s)",
    f"input v[8]: bipolar\nlayer y = sign({weights(3, 8, digits=12)} @ v)",
    "input a, b, c: bit\nneuron y = 0.100000000001 a + 0.2 b == 0.300000000001 c",
]


@pytest.mark.parametrize("text", EXACT, ids=range(len(EXACT)))
def test_bits_and_grids_are_exact(text, tmp_path):
    code = Int16C(net := nndsl.parse(text), tmp_path)
    assert not code.bounds.any() and "flip" not in code.header
    errors(net, code)


USEFUL = {
    "leaky": X + "neuron y = 0.95 delay(y) + 0.05 x",
    "ringing": X + "neuron y = 0.1 x + 1.2 delay(y) - 0.5 delay(delay(y))",
    "Elman": X + f"layer h[6] = tanh({weights(6, 6, spread=0.12)} @ delay(h, init=x) + {weights(6)} * x)",
    "unlike inputs": 'input a: bit\ninput p: real in [900, 1100]\ninput k: {"a", "b"}\n'
    "input t: real in [0, 0.001]\nneuron y = tanh(0.3 a + 0.01 (p - 1000) + 700 t - k[0])",
    "unlike outputs": X + "layer y = [x, x] * [0.0001, 1] / 3",
    "functions": X
    + "layer y = [sqrt(x + 3), log(x + 2), exp(x), 1 / (x - 2), x**3, 2**x, sin(3 x), gelu(x)]",
    "steep": "input a, b: bit\nneuron y = sigmoid(-10 + 20 sigmoid(-30 + 20 a + 20 b))",
    "convolution": f"input x[2, 5, 5]: real in [0, 1]\nconst K = {weights(2, 2, 3, 3, spread=0.3)}\n"
    "layer y = max_pool(relu(conv(x, K, pad=1)), [2, 2])",
}


@pytest.mark.parametrize("name", USEFUL)
def test_the_bound_is_small(name, tmp_path):
    code = Int16C(net := nndsl.parse(USEFUL[name]), tmp_path)
    assert errors(net, code, ticks=60).max() > 0
    assert code.bounds.max() < 0.004 and "_sources" not in code.source
    assert name != "unlike outputs" or code.bounds[0] < 1e-7


def test_the_bound_on_the_digits_is_within_20_times_an_error_that_occurs(tmp_path):
    code = Int16C(net := nndsl.parse(DIGITS_WITH_RANGE), tmp_path, sanitise=False)
    scales = code.table("input_scales")
    _, found = largest_error(code.outputs, nndsl.parse(DIGITS).forward, 0, 16, scales, rounds=6)
    assert found <= code.bounds.max() == float(re.search("NET_MAX_ERROR (.*)", code.header)[1]) < 20 * found
    rows = np.array([row.inputs for row in net.ir.tables[0].rows], float)
    assert code.rows(rows)[:, -1].tolist() == net.forward(rows).argmax(axis=1).tolist()
    assert "net_W1[32 * 64]" in code.source
    assert not re.search(r"float|double|math\.h|int64|long long", re.sub(r"/\*.*", "", code.source))


@pytest.mark.parametrize("choice", ["step(s - 0.3)", "argmax([s, 0.3])"])
def test_a_flip_needs_a_tie_within_the_stated_margin(choice, tmp_path):
    text = f"input a, b: real in [-1, 1]\nneuron s = 0.7 tanh(a) - 0.9 b\nneuron y = {choice}\noutput s, y"
    code = Int16C(net := nndsl.parse(text), tmp_path)
    header = " ".join(code.header.replace("/*", "").replace("*/", "").split())
    margin = float(re.search(r"`y` can flip only where \D*([\d.e-]*\d)", header)[1])
    rng = np.random.default_rng(0)
    a = rng.uniform(-0.5, 1, 4000)
    x = np.c_[a, (0.7 * np.tanh(a) - 0.3 + rng.normal(0, margin, len(a))) / 0.9]
    s, y = net.forward(x).T
    flipped = code.outputs(x)[:, 1] != y
    assert flipped.any() and margin / 20 < np.abs(s[flipped] - 0.3).max() <= margin
    assert code.bounds[1] == 1


def test_defaults_and_bad_inputs(tmp_path):
    text = 'input age: real in [0, 100] = 29.7\ninput port: {"C", "S"} = "S"\ninput on: bipolar\n'
    code = Int16C(nndsl.parse(text + "neuron y = age / 10 + port[1] + on"), tmp_path)
    assert code.outputs([[math.nan] * 3 + [1]])[0, 0] == pytest.approx(4.97, abs=code.bounds[0])
    bad = [
        [100.001, 1, 0, 1],
        [-1e-9, 1, 0, 1],
        [1, 1, 1, 1],
        [1, 0.6, 0, 1],
        [1, 1, 0, 0],
        [1, 1, 0, math.nan],
    ]
    assert code.rows([*bad, [math.inf, 1, 0, 1]])[:, -2].tolist() == [1] * 7


def test_every_integer_is_refused_or_safe(tmp_path):
    net = nndsl.parse("input a: real in [-3, 2.5]\nlayer y = softmax([1000 * a, a * a, tanh(50 a)])")
    loop = "for (long a = -32768; a < 32768; a++) { in[0] = (int16_t)a; good += !net_forward(in, out); }"
    main = f'int main(void) {{ int16_t in[1], out[3]; long good = 0; {loop} printf("%ld", good); }}'
    (tmp_path / "main.c").write_text(f'#include <stdio.h>\n#include "net.h"\n{main}\n')
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    run(GCC, *checks, write_c(net, tmp_path, "int16"), tmp_path / "main.c", "-o", tmp_path / "a")
    assert int(run(tmp_path / "a")) == 5.5 * 8192 + 1


def test_it_is_clean_under_more_warnings_and_as_cpp(tmp_path):
    names = "input saturated, whole, tanh_table, INT16_MAX, int32_t, uint_fast8_t: real in [0, 1]\n"
    names += "neuron product = tanh(9 saturated * whole) + tanh_table + INT16_MAX + int32_t + uint_fast8_t"
    texts = [DIGITS_WITH_RANGE, USEFUL["Elman"], USEFUL["functions"], names, "neuron y = 1 - delay(y)"]
    sources = [write_c(nndsl.parse(text), tmp_path, "int16", f"n{at}") for at, text in enumerate(texts)]
    run(GCC, "-std=c99", *STRICT, "-Wconversion", "-Wshadow", "-fsyntax-only", *sources)
    if cpp := shutil.which("g++"):
        run(cpp, "-x", "c++", "-std=c++11", *STRICT, "-fsyntax-only", *sources)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("input a, v[2, 3]\nneuron y = a + sum(v)", r"`input v\[2, 3\]: real in \[LOW, HIGH\]`"),
        ("input age: real = 29.7\nneuron y = age", r"`input age: real in \[LOW, HIGH\] = 29.7`"),
        ("neuron y = tanh(undeclared)", r"`input undeclared: real in \[LOW, HIGH\]`"),
        (X + "neuron y = stochastic(x)", "`y`.*random"),
        (X + "neuron y = 1 / x", "divisor can be 0"),
        (X + "neuron y = log(x + 1)", "`log` can be 0"),
        (X + "neuron y = exp(1000 x)", "stay below"),
        ("input a: bit\nneuron y = delay(y) + a", "(?s)any range.*clip"),
        (X + "neuron y = clip(delay(y) + x, -9, 9)", "(?s)die away.*float32"),
        (X + "neuron y = tanh(3 delay(y) + x)", "die away"),
    ],
)
def test_what_cannot_be_proved_is_refused(text, words):
    with pytest.raises(nndsl.Error, match=words):
        nndsl.parse(text).to_c("net", "int16")


def test_the_command_writes_both_files_or_neither(tmp_path):
    (good := tmp_path / "good.nn").write_text(USEFUL["leaky"])
    for source, name in (
        (EXAMPLES / "images/digits.nn", "n.c"),
        (good, "n.py"),
        (good, "n.mjs"),
        (good, "stdint.c"),
    ):
        command(["compile", source, "-o", tmp_path / name, "--dtype", "int16"], 1)
    assert list(tmp_path.iterdir()) == [good]
    command(["compile", good, "-o", tmp_path / "n.c", "--dtype", "int16"])
    assert [(tmp_path / name).read_text() for name in ("n.h", "n.c")] == list(
        nndsl.load(good).to_c("n", np.int16)
    )


@pytest.mark.parametrize(("value", "warned"), [("tanh(x)", False), ("sin(10000 x)", True)])
def test_the_command_warns_of_a_bound_that_is_large_beside_the_outputs(value, warned, tmp_path):
    # Inputs are rounded by up to 2**-15, which can move the fast sine by 0.3.
    (source := tmp_path / "net.nn").write_text(f"{X}neuron y = {value}")
    done = command(["compile", source, "-o", tmp_path / "n.c", "--dtype", "int16"])
    assert "proved: nothing overflows" in done.output
    assert ("warning: that is large" in done.output) == warned
