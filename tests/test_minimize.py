"""`minimize`: each result is run beside its original by the compiler's own back ends."""

import itertools
import os
import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import nndsl
from benchmarks.synthesis import abc_verdict

EXAMPLES = Path(__file__).parent.parent / "examples"
needs_corpus = pytest.mark.skipif("NNDSL_CORPUS" not in os.environ, reason="needs the corpus")


@pytest.fixture(autouse=True)
def brief_proofs(monkeypatch):
    monkeypatch.setattr("nndsl.synth.search.EFFORT", 200_000)
    monkeypatch.setattr("nndsl.synth.checks.PROOF_SECONDS", 0.5)


def minimised(old, **options):
    new = old.minimize(**options)
    assert (new.inputs, new.outputs) == (old.inputs, old.outputs)
    lows = [old.ir.types[node].low for node in old.ir.input_nodes]
    if len(lows) <= 14:
        rows = np.array(list(itertools.product(*((low, 1) for low in lows))))
    else:
        generator = np.random.default_rng(0)
        rows = np.where(generator.random((4000, len(lows))) < generator.random((4000, 1)), 1, lows)
    assert (new.forward(rows) == old.forward(rows)).all()
    assert max(degree for _, degree in new.graph.in_degree) <= options.get("max_fan_in", 999)
    return new


def size(net):
    return len(net.ir.neurons)


def test_the_eight_neuron_xnor_takes_two_and_keeps_its_claims():
    new = minimised(nndsl.load(EXAMPLES / "xnor_eight.nn"))
    assert size(new) == 2 and "is proved least" in new.source
    assert len(new.ir.claims) == len(new.ir.tables) == 1


@pytest.mark.parametrize(
    ("text", "neurons"),
    [
        (
            "input a, b: bit\nneuron p = a & b\nneuron q = b & a\nneuron d = ~a\nneuron y = p | q\noutput y",
            1,
        ),
        ("input a, b: bit\nneuron y = step(0.1 a + 0.7 b - 0.8)", 1),
        ("input a, b: bit\nneuron y = step(1e30 a + b - 1e30 - 1)", 1),
        ("input a, b, c: bit\nneuron s = a + b + c\nneuron y = s == 1", 2),
        ("input a, b: bipolar\nneuron p = a * b\nneuron y = max(p, a)", 1),
        ("input a: bipolar\ninput b: bit\nneuron y = bipolar_step(a + b - 2)\nneuron z = a > b", 2),
        ("input a, b: bit\nneuron y = a & ~a\nneuron z = ~a\nneuron w = ~z\noutput y, z, w, b", 3),
        ("input x[3]: bit\nlayer h = step([[1, 1, 0], [0, 1, 1]] @ x - 2)\noutput h, x[1]", 2),
        ('input a, b: bit\nlayer y = step([a - b - 1, b - a])\noutput y: {"left", "right"}', 2),
        ("input a, b: bit\nlayer c = [a & b, a | b, a ^ b]\noutput c[2]", 3),
        ("input x[40]: bit\nneuron p = AND(x[:20])\nneuron q = OR(x[20:])\nneuron y = p & q", 1),
        ("input x[14]: bit\nneuron y = XOR(x)", 4),
    ],
)
def test_small_programs(text, neurons):
    assert size(minimised(nndsl.parse(text))) <= neurons


@pytest.mark.parametrize("kind", ["bit", "bipolar"])
def test_a_result_stands_on_its_rewrites_when_the_whole_is_undecided(kind, monkeypatch):
    monkeypatch.setattr("nndsl.verify.equivalent", lambda *_: SimpleNamespace(status="undecided"))
    old = nndsl.parse(f"input x[12]: {kind}\nneuron y = XOR(x > 0)\nneuron z = bipolar_step(x[0] - x[1] - y)")
    assert size(minimised(old)) < size(old)
    written = nndsl.synth.text.neuron_lines
    monkeypatch.setattr(
        "nndsl.synth.text.neuron_lines", lambda *args: [n.replace("(", "(2 + ") for n in written(*args)]
    )
    with pytest.raises(nndsl.Error, match="fails its own check"):
        old.minimize()


def test_a_labelled_input():
    old = nndsl.parse('input pet: {"cat", "dog"}\ninput a: bit\nneuron y = (pet == "dog") & a')
    new = old.minimize()
    assert [new.evaluate(pet=pet, a=a)["y"] for pet in ("cat", "dog") for a in (0, 1)] == [0, 0, 0, 1]


def test_a_claim_about_a_hidden_neuron_is_left_out():
    text = "input a, b: bit\nneuron h1 = a & b\nneuron y = a ^ b\noutput y\nassert h1 <= a\nassert y <= a + b"
    assert [claim.span.text for claim in nndsl.parse(text).minimize().ir.claims] == ["assert y <= a + b"]


@pytest.mark.parametrize("name", ["serial_adder", "latch"])
def test_delays(name):
    old = nndsl.load(EXAMPLES / f"{name}.nn")
    ticks = np.random.default_rng(0).integers(0, 2, (30, 50, len(old.inputs)))
    assert (old.minimize().simulate(ticks) == old.simulate(ticks)).all()


@pytest.mark.parametrize("seed", range(16))
def test_random_networks(seed):
    generator = random.Random(seed)
    kind, step = generator.choice([("bit", "step"), ("bipolar", "bipolar_step")])
    names = [f"x{at}" for at in range(generator.choice((4, 12, 14)))]
    lines = [f"input {', '.join(names)}: {kind}"]
    for at in range(25):
        terms = [
            f"{generator.randint(-3, 3)} {name}" for name in generator.sample(names, generator.randint(1, 4))
        ]
        lines.append(f"neuron n{at} = {step}({' + '.join(terms)} + {generator.randint(-3, 2) / 2})")
        names.append(f"n{at}")
    old = nndsl.parse("\n".join([*lines, f"output {', '.join(names[-6:])}"]))
    options = {"max_fan_in": generator.randint(2, 5)} if seed % 2 else {}
    assert size(minimised(old, **options)) <= 25 or options["max_fan_in"] < 4


def test_a_deep_chain():
    lines = [
        "input x[1100]: bit",
        "neuron c[0] = x[0]",
        "for i in range(1099) {",
        "neuron c[i + 1] = c[i] ^ x[i + 1]",
    ]
    new = minimised(nndsl.parse("\n".join([*lines, "}", "neuron y = c[1099]"])), timeout=0)
    assert "ran out of time" in new.source


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("neuron y = step(x - 1)", "`x` is a real input"),
        ("input a: bit\nneuron h = sigmoid(a)\nneuron y = step(h - 0.6)", "`h` is not a threshold neuron"),
        ("input a, b: bit\nneuron y = a + b", "neither a bit nor bipolar"),
        ("input a: bit\nneuron y = stochastic(a)", "not a threshold neuron"),
        ("input a: bit\nneuron y = step(? a)", "train"),
        ("table {\na | y\n0 | 1\n}", "no neuron"),
    ],
)
def test_refusals(text, message):
    with pytest.raises(nndsl.Error, match=message):
        nndsl.parse(text).minimize()


@needs_corpus
@pytest.mark.parametrize(("name", "most"), [("c6288", 736), ("c7552", 600)])
def test_published_circuits(name, most, monkeypatch):
    # The cheap passes alone meet these sizes.
    monkeypatch.setattr("nndsl.synth.shrink.IDLE_ROUNDS", 0)
    monkeypatch.setattr("nndsl.synth.minimizing.WORK_A_NEURON", 8)
    old = nndsl.load(Path(os.environ["NNDSL_CORPUS"], f"corpus/circuits/iscas85/{name}.bench"))
    assert size(minimised(old, max_fan_in=14, timeout=1e6)) <= most


@needs_corpus
def test_abc_agrees():
    path = Path(os.environ["NNDSL_CORPUS"], "corpus/circuits/iscas85/c432.bench")
    verdict = abc_verdict(path, nndsl.load(path).minimize(max_fan_in=8))
    if verdict == "not installed":
        pytest.skip("needs ABC")
    assert verdict == "equivalent"


def test_the_text_is_read_again_when_the_proof_is_undecided(monkeypatch):
    old = nndsl.load(EXAMPLES / "serial_adder.nn")
    monkeypatch.setattr("nndsl.verify.equivalent", lambda *_: SimpleNamespace(status="undecided"))
    x = np.random.default_rng(0).integers(0, 2, (50, 2))
    np.testing.assert_array_equal(old.minimize().simulate(x), old.simulate(x))
    spell = nndsl.synth.text.neuron_lines
    monkeypatch.setattr(
        "nndsl.synth.text.neuron_lines", lambda *args: [s.replace("step(", "step(1 + ") for s in spell(*args)]
    )
    with pytest.raises(nndsl.Error, match="fails its own check"):
        old.minimize()
