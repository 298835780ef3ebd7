"""`minimize`: each result is run beside its original by the compiler's own back ends."""

import itertools
import random
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from abc_oracle import needs_abc
from command_line import command
from corpus import CORPUS, needs_corpus
from example_files import EXAMPLES, example_path
from truth_tables import size

import nndsl
from benchmarks.synthesis import abc_verdict


@pytest.fixture(autouse=True)
def brief_proofs(monkeypatch):
    monkeypatch.setattr("nndsl.synth.search.EFFORT", 200_000)
    monkeypatch.setattr("nndsl.synth.result_checks.PROOF_SECONDS", 0.5)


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


def test_the_eight_neuron_xnor_takes_two_and_keeps_its_claims():
    new = minimised(nndsl.load(EXAMPLES / "logic/xnor_eight.nn"))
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
    written = nndsl.emit.nn_source.neuron_lines
    monkeypatch.setattr(
        "nndsl.emit.nn_source.neuron_lines", lambda *args: [n.replace("(", "(2 + ") for n in written(*args)]
    )
    with pytest.raises(nndsl.Error, match="fails its own check"):
        old.minimize()


def test_a_labelled_input():
    old = nndsl.parse('input pet: {"cat", "dog"}\ninput a: bit\nneuron y = (pet == "dog") & a')
    new = old.minimize()
    assert [new.evaluate(pet=pet, a=a)["y"] for pet in ("cat", "dog") for a in (0, 1)] == [0, 0, 0, 1]


XOR = "input a, b: bit\nneuron h1 = a & b\nneuron y = (a | b) & ~h1\noutput y\n"
PART = "input a, b: bit\nlayer c = [a & b, a | b, a ^ b, 1, ~a]\noutput c[1:3]\n"


def verdicts(net):
    return [(" ".join(verdict.span.text.split()), verdict.status) for verdict in net.check().verdicts]


def dropped(net):
    return [warning.labels[0].span.text for warning in net.warnings if "dropped" in warning.title]


@pytest.mark.parametrize(
    "text",
    [
        f"# a table for y, const a, gate b\n{XOR}assert y == (a != b)\nassert y == a",
        f"{XOR}assert y <= (a +  # not h1\n b)",
        f"const one = 1\nconst two = 2 one\nparam k = 3\n{XOR}assert y + a + b <= two when a < k",
        f"const n = 2\ngate t(h1, by=n) = by h1\ngate u(p) = t(p) + 1\n{XOR}assert u(y) == t(y, by=2) + 1",
        f"gate AND(p, q) = p | q\n{XOR}assert y <= AND(a, b)",
        f"const e = 1\n{XOR}assert e**2 >= y",
        f"{XOR}gate g(p, q) -> r {{\nneuron h1 = p & q\nneuron r = p + q - 2 h1\nassert r <= 1\n}}\n"
        "assert y == g(a, b)",
        f"{XOR}for h1 in range(3) {{\nconst k = h1 + 1\nfor j in [1, 2] {{ assert y <= j k }}\n}}",
        "input x[3]: bit\nfor i in range(len(x)) {\nneuron t = ~x[i]\nneuron y[i] = t\n"
        "assert y[i] != x[i]\n}\noutput y",
        'input a, b: bit\nlayer y = [a > b, b >= a]\noutput y: {"a", "h"}\nassert y == "a" when a > b',
        f"{PART}assert c[2] <= c[1]\nfor i in [1, 2] {{ assert c[i] <= a + b }}\nassert sum(c[1:3]) < 2",
        "neuron y = a ^ b\nassert y == (a != b)",
    ],
)
def test_claims_are_carried_with_what_they_need(text):
    old = nndsl.parse(text)
    new = minimised(old)
    squeezed = [[("".join(claim.split()), status) for claim, status in verdicts(net)] for net in (old, new)]
    assert squeezed[0] == squeezed[1] != [] and not dropped(new)


@pytest.mark.parametrize(
    ("text", "claim"),
    [
        (XOR + "{}", "assert h1 <= a"),
        (XOR + "{}", "assert y == 0 when h1"),
        (XOR + "layer v = [a, b]\nconst n = len(v)\n{}", "assert y < n"),
        (XOR + "for i in range(2) {{\nneuron y = a & i\n{}\n}}", "assert y <= a"),
        (XOR + "gate g(p) -> q {{\nneuron q = ~p\n{}\n}}\nneuron z = g(a)", "assert q != p"),
        (XOR + "gate step(p) = p > 5\n{}", "assert step(y) == 0"),
        (PART + "{}", "assert c[0] <= a"),
        (PART + "{}", "assert c[3] == 1"),
        (PART + "{}", "assert c[-3] == (a ^ b)"),
        (PART + "{}", "assert len(c) == 5"),
        (XOR + "{}", "table {\na b | h1\n1 1 | 1\n}"),
    ],
)
def test_a_claim_that_cannot_be_carried_is_named(text, claim):
    new = minimised(nndsl.parse(text.format(claim) + "\nassert a + b <= 2"))
    assert verdicts(new) == [("assert a + b <= 2", "proved")] and dropped(new) == [claim]
    assert "".join(f"#   {line}\n" for line in claim.split("\n")) in new.source


def test_a_table_loses_only_its_hidden_columns():
    new = minimised(nndsl.parse(f"{XOR}table {{\na b | h1, y\n----+----\n1 1 | 1, 0 # both\n0 1 | 0, 1\n}}"))
    (table,) = new.ir.tables
    assert [[cell.value for cell in row.expected] for row in table.rows] == [[0], [1]]
    assert "# both" in table.span.text and "`h1`" in new.warnings[0].title and new.check().ok


def test_the_command_names_what_it_drops_and_follows_a_used_file(in_tmp_path):
    for name in ("src", "out"):
        Path(name).mkdir()
    Path("src/lib.nn").write_text("gate same(a, b) = a == b")
    Path("src/x.nn").write_text(f'use "lib.nn"\n{XOR}assert y != same(a, b)\nassert h1 <= a')
    for option in ("", "-o out/x.nn"):
        done = command(f"minimize src/x.nn {option}")
        assert "src/x.nn:7:1" in done.stderr and "assert h1 <= a" in done.stderr
    assert verdicts(nndsl.load("out/x.nn")) == [("assert y != same(a, b)", "proved")]


COMMENTED = """const n = 2
input a,
  b: bit
input k: {"p",
  "q"}
neuron h = (a &
  b)
neuron y = h | k[0]
output y
gate g(p) -> q {
neuron q = p + n
}
for i in range(n) {
neuron t = a
assert g(y) >=
  i
assert t == a
}
table {
a b k | y h
1 1 p | 1 1
}
"""


@pytest.mark.parametrize("seed", range(12))
def test_each_comment_is_kept_or_counted(seed):
    generator, lines = random.Random(seed), []
    for line in COMMENTED.split("\n"):
        if generator.random() < 0.2:
            lines.append(f"# c{len(lines) + 1}.")
        lines.append(f"{line} # c{len(lines) + 1}." if generator.random() < 0.5 else line)
    text = generator.choice(["\n", "\r\n"]).join(lines)
    new = nndsl.parse(text).minimize()
    lost = [number for number in re.findall(r"# c(\d+)", text) if f"# c{number}." not in new.source]
    named = re.search(r"\(lines? ([\d, ]+)\)", new.source)
    assert lost == (named[1].split(", ") if named else [])
    assert all(re.match(r"neuron [hyt]|  b\)|#", lines[int(number) - 1]) for number in lost)
    assert len(new.ir.claims) == 2 and new.check().ok


@pytest.mark.parametrize("name", ["serial_adder", "latch"])
def test_delays(name):
    old = nndsl.load(example_path(name))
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
    monkeypatch.setattr("nndsl.synth.resubstitution.IDLE_ROUNDS", 0)
    monkeypatch.setattr("nndsl.synth.minimizing.WORK_A_NEURON", 8)
    old = nndsl.load(CORPUS / f"circuits/iscas85/{name}.bench")
    assert size(minimised(old, max_fan_in=14, timeout=1e6)) <= most


@needs_corpus
@needs_abc
def test_abc_agrees():
    path = CORPUS / "circuits/iscas85/c432.bench"
    assert abc_verdict(path, nndsl.load(path).minimize(max_fan_in=8)) == "equivalent"


def test_the_text_is_read_again_when_the_proof_is_undecided(monkeypatch):
    old = nndsl.load(EXAMPLES / "sequences/serial_adder.nn")
    monkeypatch.setattr("nndsl.verify.equivalent", lambda *_: SimpleNamespace(status="undecided"))
    x = np.random.default_rng(0).integers(0, 2, (50, 2))
    np.testing.assert_array_equal(old.minimize().simulate(x), old.simulate(x))
    spell = nndsl.emit.nn_source.neuron_lines
    monkeypatch.setattr(
        "nndsl.emit.nn_source.neuron_lines",
        lambda *args: [s.replace("step(", "step(1 + ") for s in spell(*args)],
    )
    with pytest.raises(nndsl.Error, match="fails its own check"):
        old.minimize()
