"""`synth`: each network is run by the compiler's own back ends, and compared with a table made here."""

import itertools
import random
import re

import networkx as nx
import numpy as np
import pytest
from command_line import command
from corpus import CORPUS, needs_corpus
from truth_tables import bits_of, rows, size, table

import nndsl
from nndsl.synth.threshold_identification import contradiction


def proved(net):
    return "is proved least" in net.source


def lightest(inputs, largest):
    """By brute force: for each threshold function, the least sum of the sizes of its weights."""
    found = {}
    for weights in itertools.product(range(-largest, largest + 1), repeat=inputs):
        sums, total = rows(inputs) @ weights, sum(map(abs, weights))
        for level in range(sums.min(), sums.max() + 2):
            bits = "".join(map(str, (sums >= level).astype(int)))
            found[bits] = min(total, found.get(bits, total))
    return found


@pytest.mark.parametrize(("inputs", "count"), [(1, 4), (2, 14), (3, 104), (4, 1882)])
def test_threshold_functions_are_those_counted_in_oeis_a000609(inputs, count):
    tables = map("".join, itertools.product("01", repeat=2**inputs))
    found = {bits: answer for bits in tables if (answer := nndsl.threshold_weights(bits))}
    assert len(found) == count
    assert {bits: sum(map(abs, weights)) for bits, (weights, _) in found.items()} == lightest(inputs, 3)
    for bits, (weights, bias) in found.items():
        assert "".join(map(str, (rows(inputs) @ weights + bias >= 0).astype(int))) == bits


def test_known_weights():
    assert nndsl.threshold_weights("0001") == ((1, 1), -2)
    assert nndsl.threshold_weights("11001000") == ((-1, -2, -1), 1)
    assert nndsl.threshold_weights("0-10") == ((1, -1), -1)
    assert nndsl.threshold_weights("----") == ((0, 0), -1)


@pytest.mark.parametrize("largest", [2, 20, 10**6])
def test_twelve_inputs_are_recovered(largest):
    given = np.random.default_rng(largest).integers(-largest, largest + 1, 12)
    wanted = rows(12) @ given >= given.sum() // 2
    weights, bias = nndsl.threshold_weights("".join(map(str, wanted.astype(int))))
    assert ((rows(12) @ weights + bias >= 0) == wanted).all()
    assert sum(map(abs, weights)) <= abs(given).sum()


def test_a_contradiction_that_needs_more_than_two_pairs():
    signals = np.array([[0, 0, 0], [1, 1, 1], [1, 0, 0], [0, 1, 0], [0, 0, 1]], bool).T
    assert contradiction(signals, np.array([1, 1, 0, 0, 0], bool)) == {0: 2, 1: 1, 2: 1, 3: 1, 4: 1}
    assert "w0                >= 0   since x1 = 0, x2 = 0, x3 = 0 gives 1 (taken 2 times)" in (
        nndsl.synthesize(bits="100-0--1").source
    )


@pytest.mark.parametrize("inputs", range(2, 9))
def test_parity(inputs, monkeypatch):
    monkeypatch.setattr("nndsl.synth.search.EFFORT", 100_000)
    monkeypatch.setattr("nndsl.synth.search.WORK_A_STAGE", 300)
    bits = table(lambda *row: sum(row) % 2, inputs)
    net = nndsl.synthesize(bits=bits)
    assert (size(net), bits_of(net)) == (inputs.bit_length(), bits)


def test_least_sizes_agree_with_a_search_through_every_pair_of_neurons():
    ones = lightest(4, 3)
    generator = random.Random(0)
    for bits in ["0110100110010110", *(f"{generator.getrandbits(16):016b}" for _ in range(25))]:
        # A second neuron sees the first as one more input, of which only one value occurs in each row.
        tables = ("".join(f"-{b}" if h == "1" else f"{b}-" for b, h in zip(bits, first)) for first in ones)
        fewest = 1 if bits in ones else 2 if any(map(nndsl.threshold_weights, tables)) else 3
        net = nndsl.synthesize(bits=bits)
        assert (size(net), bits_of(net), proved(net)) == (fewest, bits, True)


def test_the_reason_that_one_neuron_is_not_enough():
    source = nndsl.synthesize(bits="0110").source
    assert re.findall(r"#   (.*?) +(>=|<) 0", source) == [
        ("w0 + w2", ">="),
        ("w0 + w1", ">="),
        ("w0", "<"),
        ("w0 + w1 + w2", "<"),
    ]
    assert "No single neuron" not in nndsl.synthesize(bits="0111").source


@pytest.mark.parametrize(
    ("options", "neurons"),
    [
        ({}, 2),
        ({"depth": 2}, 3),
        ({"max_fan_in": 2}, 3),
        ({"gates": "nand"}, 4),
        ({"gates": "nor"}, 5),
        ({"gates": "and,or,not"}, 4),
        ({"gates": ["and", "or", "not"], "depth": 2}, 5),
    ],
)
def test_the_textbook_sizes_of_xor(options, neurons):
    net = nndsl.synthesize(bits="0110", **options)
    assert (size(net), bits_of(net), proved(net)) == (neurons, "0110", True)


def kind_of(net, neuron):
    weights = [weight for *_, weight in net.graph.in_edges(neuron, "weight")]
    fires = (rows(len(weights)) @ weights + net.graph.nodes[neuron]["bias"] >= 0).tolist()
    most = len(fires) - 1
    shapes = {
        "and": [0] * most + [1],
        "or": [0] + [1] * most,
        "nand": [1] * most + [0],
        "nor": [1] + [0] * most,
    }
    return {kind for kind, shape in (shapes | {"not": [1, 0]}).items() if shape == fires}


@pytest.mark.parametrize("seed", range(24))
def test_random_tables_under_random_rules(seed, monkeypatch):
    monkeypatch.setattr("nndsl.synth.search.EFFORT", 300_000)
    monkeypatch.setattr("nndsl.synth.search.WORK_A_STAGE", 1_000)
    generator = random.Random(seed)
    inputs, low = generator.randint(2, 5), generator.choice((0, 0, -1))
    bits = ",".join("".join(generator.choices("00011-", k=2**inputs)) for _ in range(generator.randint(1, 3)))
    options = [
        {},
        {"depth": 2},
        {"depth": 3},
        {"max_fan_in": 2},
        {"max_fan_in": 4},
        {"gates": "nand", "max_fan_in": 2},
        {"gates": "and,or,not", "depth": 2},
        {"gates": "or,not"},
    ][seed % 8]
    low = 0 if "gates" in options else low
    net = nndsl.synthesize(bits=bits, bipolar=low < 0, **options)
    assert re.fullmatch(bits.replace("-", "."), bits_of(net, low))
    assert max(degree for _, degree in net.graph.in_degree) <= options.get("max_fan_in", 99)
    assert nx.dag_longest_path_length(net.graph, weight=None) <= options.get("depth", 99) + (
        "gates" in options
    )
    for neuron in (name for name, degree in net.graph.in_degree if degree):
        if "gates" in options:
            assert kind_of(net, neuron) & set(options["gates"].split(","))
        elif options.get("depth") == 2:
            assert len({source in net.inputs for source in net.graph.pred[neuron]}) == 1


@pytest.mark.parametrize("seed", range(8))
def test_what_is_proved_least_is_no_larger_than_a_planted_circuit(seed):
    generator, signals = random.Random(seed), list(rows(4).T)
    for at in range(6):
        signals.append(1 - signals[-1] * generator.choice(signals[: 3 + at]))
    net = nndsl.synthesize(bits="".join(map(str, signals[-1])), gates="nand", max_fan_in=2)
    assert size(net) <= 6 and proved(net)


def test_bipolar_and_is_the_textbook_one():
    net = nndsl.synthesize("a and b", bipolar=True)
    assert "bipolar_step(-1 + a + b)" in net.source and bits_of(net, -1) == "0001"


def test_no_time_still_gives_a_correct_network():
    bits = "".join(random.Random(0).choices("01", k=128))
    net = nndsl.synthesize(bits=bits, timeout=0)
    assert bits_of(net) == bits and "ran out of time" in net.source and not proved(net)


@pytest.mark.parametrize(
    ("name", "text", "ports", "bits"),
    [
        ("t.nn", "table {\na b | s c\n0 0 | 0 0\n0 1 | 1 0\n1 0 | 1 0\n1 1 | 0 1\n}", "a b s c", "0110,0001"),
        (
            "t.nn",
            "input x[2]: bit\ntable {\nx[1] x[0] | y\n0 0 | 0\n0 1 | 1\n1 1 | 0\n}",
            "x[0] x[1] y",
            "0.10",
        ),
        (
            "t.CSV",
            "\ufeffa,b,s,c\r\n0,0,0,0\r\n0,1,1,-\r\n1,0,1,0\r\n1,1,0,1\r\n\r\n",
            "a b s c",
            "0110,0.01",
        ),
        ("t.csv", "is wet;2nd;go!\nTRUE;0;1\nFALSE;0;0\nTRUE;1;0\n", "is_wet n2nd go", "0.10"),
        ("t.csv", "0,0,1\n0,1,0\n1,0,0\n1,1,1\n", "x1 x2 y", "1001"),
        ("t.pla", ".i 2\n.o 1\n.ilb p q\n.ob r\n01 1\n10 1\n.e\n", "p q r", "0110"),
    ],
)
def test_files(tmp_path, name, text, ports, bits):
    (tmp_path / name).write_bytes(text.encode())
    net = nndsl.synthesize(tmp_path / name)
    assert net.inputs + net.outputs == tuple(ports.split())
    assert re.fullmatch(bits, bits_of(net)) and net.ir.tables and size(net) <= 2


def test_a_bipolar_table_with_its_output_first(tmp_path):
    (tmp_path / "t.csv").write_text("y,a,b\n-1,-1,-1\n1,-1,1\n1,1,-1\n1,1,1\n")
    assert bits_of(nndsl.synthesize(tmp_path / "t.csv", outputs="y"), -1) == "0111"


@needs_corpus
@pytest.mark.parametrize(("name", "neurons"), [("rd53", 3), ("9sym", 2)])
def test_published_plas(name, neurons):
    path = CORPUS / f"circuits/pla/{name}.pla"
    net = nndsl.synthesize(path)
    assert (size(net), proved(net), bits_of(net)) == (neurons, True, bits_of(nndsl.load(path)))


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("A +", {}, "missing at the end"),
        ("A + * B", {}, r"missing before `\*`\n --> <formula>:1:5"),
        ("(A + B", {}, "never closed"),
        ("(A + B]", {}, "closes nothing"),
        ("A $ B", {}, "no meaning"),
        ("a nand b nand c", {}, "add brackets"),
        ("0110", {}, "--bits"),
        ("Σm(1, 5)", {}, r"as in `F\(A, B, C\) = Σm\(1, 5\)`"),
        ("F(A, B) = m1 + m4", {}, "no row 4 with 2 inputs"),
        ("F(A, B) = Σm(2-1)", {}, "not a row's number"),
        ("F(A, B) = Σm 1, 2", {}, "not a list of rows"),
        ("F(A, B) = Σm(1, 2) + d(2)", {}, "row 2 is among"),
        ("F(A, B) = d(3) + m1", {}, "write them last"),
        ("F(A, B) = Σm(1); d(A, B) = Σm(2)", {}, "don't cares or a second output"),
        ("F(a, b, ab, c) = abc", {}, "write `ab c` or `a b c`"),
        ("1", {}, "needs an input"),
        (" ", {}, "empty"),
        ("A = A + B", {}, "names two things"),
        ("(" * 99 + "A" + ")" * 99, {}, "nesting"),
        (None, {}, "only one"),
        ("A", {"bits": "01"}, "only one"),
        (None, {"bits": "011"}, "has 3 bits"),
        (None, {"bits": "0120"}, "`2` is not a bit"),
        (None, {"bits": "01,0110"}, "differ in length"),
        (None, {"bits": 110}, "is text"),
        ("A", {"gates": "and,or"}, "not every function"),
        ("A", {"gates": "xor"}, "unknown gate"),
        ("A", {"max_fan_in": 1}, "2 or more"),
        ("A", {"max_fanin": 3}, "did you mean `max_fan_in`"),
        ("A", {"timeout": float("nan")}, "seconds"),
        ("A ^ B", {"depth": 1}, "no single neuron"),
        ("ABC", {"depth": 1, "max_fan_in": 2}, "no network"),
        ("absent.pla", {}, "absent.pla"),
    ],
)
def test_refusals(formula, options, message):
    with pytest.raises(nndsl.Error, match=message):
        nndsl.synthesize(formula, **options)


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("t.csv", "a,y\n0,0\n1,1\n0,1\n", "line 4: an earlier row"),
        ("t.csv", "a,y\n0,0\n0.5,1\n", "line 3"),
        ("t.csv", "a,y\n0,0\n-,1\n1,1\n", "an earlier row has the same inputs"),
        ("t.csv", "a,y\n0,0\n1,-1\n", "both 0 and -1"),
        ("t.csv", "a,y\n", "no rows"),
        ("t.nn", "neuron y = step(x)", "no table"),
        ("t.nn", "table {\na | y\n2 | 1\n}", "not made of bits"),
        ("t.bench", "INPUT(a)", "minimize"),
    ],
)
def test_bad_files(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(nndsl.Error, match=message):
        nndsl.synthesize(tmp_path / name)


def test_the_command_keeps_an_existing_file(in_tmp_path):
    first = command("synth --bits -110 -o y.nn")
    assert first.stdout == "" and "1 neuron" in first.stderr
    assert "--force" in command("synth A -o y.nn", 1).stderr
    command("synth -o y.nn", 2)
    assert bits_of(nndsl.load("y.nn"))[1:] == "110"
