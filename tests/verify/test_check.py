"""Verdicts whose answers are known on paper, and the published problems."""

import itertools
from types import SimpleNamespace

import pytest
from corpus import CORPUS, needs_corpus
from example_files import EXAMPLES

import nndsl
from benchmarks import proofs
from nndsl import verify

SIGMOID = "input x: real in [-3, 3]\nneuron y = sigmoid(x)"
LOG = "input x\nneuron y = log(x)"
SOFTMAX = "input x[3]: real in [-1, 1]\nlayer p = softmax(x)"
COUNTER = "input a: bit\nneuron n = delay(n) + a"
LEAKY = "input x: real in [0, 1]\nneuron h = 0.5 delay(h) + x"
RECURRENT = "input x: real in [-1, 1]\nneuron h = tanh(0.5 delay(h) + x)"
RANDOM = "input s: bit\nneuron y = stochastic(s)\nneuron z = s + noise()"
LABELS = """input k: {"a b", "c", "d"}\ninput t: bipolar
layer o = [k[0] + t, k[1], 0.5]\noutput o: {"p", "q", "r"}"""
WIDE = "input x[30]: bit\nlayer d = delay(x)\nlayer e = delay(d)\noutput e"


def verdict(text, timeout=600):
    (found,) = nndsl.parse(text).check(timeout).verdicts
    return found


@pytest.mark.parametrize(
    ("network", "claim"),
    [
        (SIGMOID, "y >= 0.5 when x >= 0"),
        (SIGMOID, "y < 0.95258"),  # sigmoid(3) is 0.952574...
        (SIGMOID, "y == 1 - sigmoid(-x)"),
        (SIGMOID, "y <= 0.5001 + x/4 when x >= 0"),
        (LOG, "y < x when x > 0"),
        (LOG, "y < 1 when y < 0.5, x > 0"),
        (LOG, "sigmoid(x) < 1"),
        (LOG, "abs(x) == max(x, -x)"),
        (LOG, "0.1 x + 0.2 x == 0.3 x"),
        (SOFTMAX, "p < 0.787"),  # e / (e + 2 / e) is 0.786986...
        (COUNTER, "n >= a"),
        (LEAKY, "h < 2"),
        (RECURRENT, "h < 0.9"),
        (RANDOM, "y <= 1"),
        (RANDOM, "abs(z) >= z"),
        (LABELS, "sum(k) == 1"),
        (LABELS, 'o == "p" when k == "a b", t == 1'),
        (WIDE, "sum(e) == delay(sum(d))"),
        (WIDE, "relu(sum(x) - 29.5) <= 0.5"),
    ],
)
def test_proved(network, claim):
    assert verdict(f"{network}\nassert {claim}").status == "proved"


@pytest.mark.parametrize(
    ("network", "claim", "ticks", "shown"),
    [
        (SIGMOID, "y < 0.95257", 1, "y is 0.95257"),
        (SIGMOID, "y > 0.5 when x >= 0", 1, "at x = 0\n"),
        (SIGMOID, "(x - 1.2345)**2 > 1e-12", 1, "at x = 1.234"),
        (LOG, "y - y == 0", 1, "`y` is undefined"),
        (LOG, "x < 5 when y < 1", 1, "`y` is undefined"),
        (LOG, "1 / x != 0", 1, "1 / 0"),
        (LOG, "3x != 1", 1, "x=1/3"),
        (LOG, "x + 1e-40 <= x", 1, "repeat"),
        (SOFTMAX, "p[0] < 0.7869", 1, "p[0] is 0.7869"),
        (COUNTER, "n < 40", 40, "a=1 --ticks 40"),
        (COUNTER, "log(1.5 - delay(n)) < 9", 3, "undefined"),
        (LEAKY, "h <= 1.9", 5, "on tick 4"),  # 1, 1.5, 1.75, 1.875, 1.9375
        (RECURRENT, "h < 0.85", 2, "on tick 1"),
        (RANDOM, "y == s", 1, "--seed"),
        (RANDOM, "z < 10", 1, "rare draws"),
        (LABELS, 'o != "q"', 1, "at k = c, t = -1\n  o is q"),
        (WIDE, "sum(e) < 30", 3, "sum(e) is 30"),
    ],
)
def test_false(network, claim, ticks, shown):
    found = verdict(f"{network}\nassert {claim}")
    assert (found.status, len(found.counterexample.inputs)) == ("false", ticks)
    assert shown in str(found)


@pytest.mark.parametrize(
    ("text", "timeout", "why"),
    [
        # Floating point gives exactly 1 here, and paper does not.
        ("input x: bit\nneuron y = sigmoid(100 x)\nassert y == 1 when x", 600, "too close"),
        (f"{LOG}\nassert x * x != 2", 600, "too close"),
        (f"{LOG}\nassert y <= 0 when 0 <= x <= 1", 600, "on paper at x = 0"),
        (f"{LOG}\nassert sin(x)**2 + cos(x)**2 < 1.1", 0.3, "in 0.3 s"),
    ],
)
def test_undecided(text, timeout, why):
    found = verdict(text, timeout)
    assert found.status == "undecided" and why in found.how and not found


@pytest.mark.parametrize(
    "text",
    [
        f"{SIGMOID}\nassert y > 0 when x > 4",
        f"{SIGMOID}\nassert y > 0 when y > 0.96",
        f"{COUNTER}\nassert n == 5 when n < 0",
        f"{LABELS}\nassert t == 0 when k[0], k[1]",
    ],
)
def test_a_when_that_nothing_meets_is_no_pass(text):
    found = verdict(text)
    assert found.status == "false" and "nothing meets its `when`" in found.how


def test_no_command_is_offered_that_would_be_refused():
    found = verdict("input x\nneuron y = x\nassert y != 1e-900 * 1e-900").counterexample
    assert not found.commands and "too many digits" in found.notes[0]


def test_a_counterexample_moves_away_from_the_edge_to_be_short():
    claim = "input x\nconst c = 1e-900**2\nneuron y = x\nassert y >= 7 - c when y > 7 - 1e-12 - c"
    assert verdict(claim).counterexample.inputs == ({"x": "6.999999999999"},)


def test_a_claim_in_a_gate_is_one_verdict_and_names_the_instance():
    gate = "input a, b: bit\ngate g(p, q) -> y {{\nneuron y = p & q\nassert {}\n}}\n"
    uses = "neuron u = g(a, 0)\nneuron v = g(a, b)"
    assert "in 2 places" in verdict(gate.format("y == p when q") + uses).how
    assert "in `v`" in str(verdict(gate.format("y == 0") + uses))


def test_only_the_neurons_that_matter_are_shown():
    text = "input a, b, c: bit\nneuron p = a & b\nneuron q = c & ~a\nneuron y = p | q\nassert y == 0 when a"
    assert verdict(text).counterexample.neurons == {"p": "1"}


@pytest.mark.parametrize(
    ("neuron", "header", "cell", "status"),
    [
        ("sigmoid(x)", "", "0.7311", "proved"),
        ("sigmoid(x)", "", "0.7310", "false"),
        ("sigmoid(x)", "within 0.3", "1", "proved"),
        ("sigmoid(x)", "", "-", "proved"),
        ("sqrt(2x)**2", "", "2", "proved"),
        ("x + 1e-30", "", "1", "false"),
        ("log(-x)", "", "0", "false"),
        ("stochastic(x)", "", "1", "false"),
        ("stochastic(x, temperature=0)", "", "1", "proved"),
    ],
)
def test_tables(neuron, header, cell, status):
    assert verdict(f"input x\nneuron y = {neuron}\ntable {header} {{\nx | y\n1 | {cell}\n}}").status == status


def equal(one, other):
    return nndsl.parse(one).equals(nndsl.parse(other))


def test_the_two_designs_of_xnor_are_equal():
    found = nndsl.load(EXAMPLES / "xnor.nn").equals(nndsl.load(EXAMPLES / "logic/xnor_eight.nn"))
    assert found.status == "proved" and "inputs matched by name, outputs by position" in found.how


def test_names_are_matched_before_positions():
    one = "input a, b: bit\nneuron y = a & ~b"
    assert equal(one, "input b, a: bit\nneuron y = a > b").status == "proved"
    assert equal(one, "input p, q: bit\nneuron y = p > q").status == "proved"
    assert equal(one, "input q, p: bit\nneuron y = p > q").status == "false"


def test_equality_of_reals_classes_and_delays():
    assert equal("neuron y = abs(x)", "neuron y = 2 relu(x) - x")
    assert equal("neuron y = tanh(0.1 a + b)", "neuron h = a / 10\nneuron y = tanh(b + h)")
    assert equal("neuron y = x >= 0", "neuron y = x > 0").counterexample.inputs == ({"x": "0"},)
    classes = 'input x: bipolar\nlayer o = [x, -x]\noutput o: {{"{}", "{}"}}'
    assert equal(classes.format("p", "q"), classes.format("q", "p").replace("[x, -x]", "[-2x, x]"))
    assert equal(classes.format("p", "q"), classes.format("q", "p")).status == "false"
    assert equal(WIDE, "input x[30]: bit\nlayer e = 1 - delay(delay(1 - x, init=1), init=1)")
    late = equal("input a: bit\nneuron y = delay(y) ^ a", "input a: bit\nneuron y = delay(a) ^ a")
    assert len(late.counterexample.inputs) == 3


def test_networks_are_compared_on_the_inputs_that_both_take():
    found = equal("neuron y = step(-1.5 + a + b)", "input a, b: bit\nneuron y = a * b")
    assert found.status == "proved" and "that both take" in found.how


@pytest.mark.parametrize(
    ("other", "why"),
    [("input a, b: bit\nneuron y = a & b", "one has 1 input"), ("input a: bipolar\nneuron y = a", "bipolar")],
)
def test_unlike_networks_are_refused(other, why):
    with pytest.raises(nndsl.Error, match=why):
        equal("input a: bit\nneuron y = a", other)


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("step(0.5 - a - b)", "NOR(a, b)"),
        ("step(3 - 2a - 2b)", "NAND(a, b)"),
        ("step(1 - 2a)", "NOT(a)"),
        ("a + b + c >= 2", "MAJORITY(a, b, c)"),
        ("a + b + c < 2", "at most 1 of a, b, c"),
        ("a + b + c == 2", "exactly 2 of a, b, c"),
        ("a + b != 1", "XNOR(a, b)"),
        ("XOR(a, b, c)", "XOR(a, b, c)"),
        ("a > b", "a & ~b"),
        ("6a + 2b + 2c > 3", "a | (b & c)"),
        ("6a + 2b + 2c > 5", "a"),
        ("step(a + b)", "always 1"),
        ("bipolar_step(s + t - 1)", "AND(s, t)"),
        ("step(a + delay(y) - 0.5)", "OR(a, delay(y))"),
        ("sum(v) >= 5", "at least 5 of v[0], v[1], v[2], ..., v[19]"),
        ("sum(v) < 1", "NOR(v[0], v[1], v[2], ..., v[19])"),
        ("sigmoid(a)", None),
        ("step(x)", None),
    ],
)
def test_describe(expression, said):
    graph = nndsl.parse(
        f"input a, b, c, v[20]: bit\ninput s, t: bipolar\ninput x\nneuron y = {expression}"
    ).ir
    assert verify.describe(graph, next(neuron for neuron in graph.neurons if neuron.name == "y")) == said


def test_a_wide_adder_adds_and_its_one_fault_is_found():
    assert "2^128" in verdict(proofs.adder()).how
    (inputs,) = verdict(proofs.adder(faulty=True)).counterexample.inputs
    assert tuple(int(inputs[name].replace(",", "")[::-1], 2) for name in "ab") == proofs.FAULT


@needs_corpus
def test_the_multiplier_with_ten_inputs_fixed():
    """All 2**32 rows are left to the benchmark."""
    text = proofs.multiplier().rstrip()
    narrow = text.replace("input a[16], b[16]: bit", "input u[11], v[11]: bit")
    assert verdict(f"{narrow}\nlayer a = [u, 1, 0, 1, 1, 0]\nlayer b = [0, 1, 1, 0, 1, v]").status == "proved"


@needs_corpus
def test_acas_xu_meets_property_3():
    assert verdict(proofs.property_3(proofs.corpus.program("acasxu"))).status == "proved"


@needs_corpus
def test_acas_xu_1_9_violates_property_3():
    pytest.importorskip("onnx")
    net = nndsl.parse(proofs.property_3(proofs.acasxu_1_9()))
    (inputs,) = net.check().verdicts[0].counterexample.inputs
    assert net.forward([float(cell) for cell in ",".join(inputs.values()).split(",")]).argmin() == 0


@needs_corpus
def test_two_published_designs_of_an_adder_are_equal():
    folder = CORPUS / "circuits/epfl"
    assert nndsl.load(folder / "adder.blif").equals(nndsl.load(folder / "lut6/adder_depth_2023.blif"))


CHAIN = "input n0: real in [-1, 1]\n" + "".join(f"neuron n{n + 1} = tanh(1.1 n{n})\n" for n in range(150))


def test_a_claim_on_the_last_activation_needs_no_more():
    proved, false = nndsl.parse(f"{CHAIN}assert n150 < 1\nassert n150 < 0.5").check().verdicts
    assert (proved.status, false.status) == ("proved", "false")
    assert "last few neurons" in proved.how


def test_time_runs_out_in_the_middle_of_a_step(monkeypatch):
    """The clock moves on a second each time it is read, and copying the network is one step."""
    clock = itertools.count()
    monkeypatch.setattr("nndsl.verify.portfolio.time", SimpleNamespace(monotonic=lambda: next(clock)))
    monkeypatch.setattr(
        "nndsl.verify.model_checking.solve", lambda *_: pytest.fail("the step ran to its end")
    )
    (verdict,) = nndsl.parse(f"{CHAIN}assert n150 < 1").check(timeout=20).verdicts
    assert verdict.status == "undecided"
