"""`.bench`, BLIF and PLA files, against truth tables worked by hand and against ABC."""

import itertools
import random
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from abc_oracle import abc, needs_abc
from corpus import CORPUS

import nndsl
from nndsl.emit.nn_source import notes
from nndsl.importers.pla import read_pla
from nndsl.importers.registry import import_file
from nndsl.ir.connections import declared
from nndsl.syntax.formatter.format_file import format_source

pytestmark = pytest.mark.usefixtures("in_tmp_path")

CIRCUITS = sorted(p for p in CORPUS.glob("circuits/**/*") if p.suffix in (".bench", ".blif", ".pla"))


def load(name, text):
    Path(name).write_bytes(text.encode())
    return nndsl.load(name)


def columns(net):
    rows = np.array(list(itertools.product((0, 1), repeat=len(net.inputs))))
    return ["".join(map(str, column)) for column in net.compile("numpy").forward(rows).T]


BENCH = """# every gate
INPUT(1)
INPUT(b)
{}
and = AND(1, b)
nand = NAND(1,b)
or = or(1, b)
nor = NOR(1, b)
xor = XOR(1, b)
xnor = XNOR(1, b, b)
not = NOT(1)
buff = BUFF(b)
twice = AND(b, b)
lut = LUT 0x2 ( 1, b )
one = vdd
"""
GATES = {"and": "0001", "nand": "1110", "or": "0111", "nor": "1000", "xor": "0110", "xnor": "1100"}
GATES |= {"not": "1100", "buff": "0101", "twice": "0101", "lut": "0010", "one": "1111", "1": "0011"}


@pytest.mark.parametrize(
    "saved",
    [str, lambda text: text.replace("\n", "\r"), lambda text: "\ufeff" + text.replace("\n", " \r\n\r\n")],
)
def test_every_bench_gate(saved):
    text = BENCH.format("\n".join(f"OUTPUT({name})" for name in [*GATES, "or"]))
    assert columns(load("all.BENCH", saved(text))) == [*GATES.values(), "0111"]


def test_blif_covers_constants_and_names():
    net = load(
        "a.blif",
        ".model m\n.inputs a[0] \\\n a[1] # two\n.outputs y[1] y[0] 7 zero one a[1] n7\n"
        ".names a[0] a[1] y[0]\n00 0\n11 0\n.names a[0] a[1] y[1]\n1- 1\n-0 1\n"
        ".names a[0] a[1] 7\n10 0\n.names zero\n.names one\n 1\n.names a[0] a[0] n7\n10 1\n.end\n",
    )
    assert net.inputs == ("a[0]", "a[1]")
    assert net.outputs == ("y[1]", "y[0]", "n7_2", "zero", "one", "a[1]", "n7")
    assert columns(net) == ["1011", "0110", "1101", "0000", "1111", "0101", "0000"]


def test_subcircuits_are_flattened():
    net = load(
        "a.blif",
        ".model top\n.inputs a b c\n.outputs y\n.subckt three p=a q=b r=c s=y\n.end\n"
        ".model three\n.inputs p q r\n.outputs s\n.subckt two i=p j=q o=k\n.subckt two i=k j=r o=s\n.end\n"
        ".model two\n.inputs i j\n.outputs o\n.names i j k\n01 1\n10 1\n.names k o\n1 1\n.end\n",
    )
    assert columns(net) == ["01101001"]


AND_MODEL = ".model both\n.inputs a b\n.outputs y\n.names a b y\n11 1\n.end\n"
NAND_MODEL = ".model middle\n.inputs a b\n.outputs y\n.subckt both a=a b=b y=t\n.names t y\n0 1\n.end\n"
TOP_MODEL = ".model top\n.inputs a b c\n.outputs y\n.subckt middle a=a b=b y=t\n.names t c y\n11 1\n.end\n"
SPARE_MODEL = ".model spare\n.inputs a\n.outputs y\n.names a y\n0 1\n.end\n"


@pytest.mark.parametrize("order", list(itertools.permutations([AND_MODEL, NAND_MODEL, TOP_MODEL])))
def test_the_top_model_may_stand_anywhere(order):
    net = load("a.blif", "".join(order))
    assert (columns(net), notes(net.source)) == (["01010100"], [])


def test_of_two_unused_models_only_the_first_in_the_file_can_be_the_top():
    net = load("a.blif", NAND_MODEL + SPARE_MODEL + AND_MODEL)
    assert columns(net) == ["1110"]
    assert notes(net.source) == ["the first model is taken, and it does not use `spare`"]
    with pytest.raises(nndsl.Error, match="no single top model: `middle` or `spare`"):
        load("a.blif", AND_MODEL + NAND_MODEL + SPARE_MODEL)


def test_the_unused_constants_of_yosys_give_no_warning():
    net = load("a.blif", ".inputs a\n.outputs y\n.names $false\n.names $true\n1\n.names a $true y\n11 1\n")
    assert (columns(net), net.ir.warnings) == (["01"], [])


def test_a_level_latch_follows_its_input_while_it_is_open():
    net = load(
        "a.blif",
        ".model top\n.inputs e d\n.outputs high low\n.latch d low al e 0\n.subckt one g=e i=d o=high\n.end\n"
        ".model one\n.inputs g i\n.outputs o\n.latch i o ah g 1\n.end\n",
    )
    rows = [[0, 0], [1, 0], [0, 1], [1, 0], [1, 1], [0, 0]]
    assert net.simulate(rows).T.tolist() == [[1, 0, 0, 0, 1, 1], [0, 0, 1, 1, 1, 0]]


def test_latches_are_delays_and_what_was_chosen_is_noted():
    net = load("a.blif", ".inputs d clk\n.outputs p q\n.latch d p re clk 1\n.latch p q re clk\n")
    assert net.simulate([[0], [1], [0]]).tolist() == [[1, 0], [0, 1], [1, 0]]
    assert "# A tick is one edge of the clock `clk`." in net.source
    assert notes(net.source) == ["the file gives no first value for `q`: 0 is taken"]


@pytest.mark.parametrize(
    ("kind", "tables"),
    [("f", "0011"), ("fd", "0-1-"), ("fr", "0-11"), ("fdr", "0-1-"), ("r", "0111"), ("dr", "0-1-")],
)
def test_pla_types(kind, tables):
    text = f".i 2\n.o 1\n.type {kind}\n1- 4\n00|0\n21\n2\n"
    assert read_pla(text, "a").truth_tables() == [tables]
    assert re.fullmatch(tables.replace("-", "."), columns(load("a.pla", text))[0])


@pytest.mark.parametrize(
    ("head", "tables", "note"),
    [
        ("#.phase 01", ["1-10", "0001"], "complement of `y0`"),
        (".type f\n #.phase 0 0 # by hand", ["1110", "1110"], "complement of `y0` and `y1`"),
        (".type r\n#.phase 10", ["0111", "1000"], "complement of `y1`"),
        (".type fr\n#.phase 10", ["0--1", "1--0"], "complement of `y1`"),
        (".phase 01", ["0-01", "0001"], "no output is inverted"),
        ("# .phase 00 was tried", ["0-01", "0001"], "does not care"),
    ],
)
def test_pla_phases(head, tables, note):
    text = f".i 2\n.o 2\n{head}\n11 11\n01 -~\n00 00\n"
    assert read_pla(text, "a").truth_tables() == tables
    net = load("a.pla", text.replace("\n", "\r\n"))
    assert re.fullmatch("".join(tables).replace("-", "."), "".join(columns(net)))
    assert note in " ".join(notes(net.source))


@needs_abc
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    "script",
    [
        "write_blif a.blif",
        "strash; dc2; if -K 5; write_blif a.blif",
        "strash; write_bench -l a.bench",
        "strash; if -K 4; write_bench a.bench",
        "collapse; write_pla a.pla",
    ],
)
def test_what_abc_writes(script, seed):
    rng = random.Random(seed)
    tables = ["".join(rng.choices("01", k=32)) for _ in range(3)] + ["0" * 32, "1" * 32, "01" * 16]
    rows = "".join(f"{row:05b} {''.join(table[row] for table in tables)}\n" for row in range(32))
    Path("given.pla").write_text(f".i 5\n.o 6\n{rows}.e\n")
    abc(f"read given.pla; {script}")
    assert columns(nndsl.load(script.split()[-1])) == tables


@pytest.mark.parametrize("seed", range(20))
def test_a_random_cover_means_its_rows(seed):
    rng = random.Random(seed)
    cubes, value = ["".join(rng.choices("01--", k=4)) for _ in range(rng.randint(1, 5))], rng.randint(0, 1)
    net = load(
        "a.blif", ".inputs a b c d\n.outputs y\n.names a b c d y\n" + "".join(f"{c} {value}\n" for c in cubes)
    )
    hits = [any(re.fullmatch(cube.replace("-", "."), f"{row:04b}") for cube in cubes) for row in range(16)]
    assert columns(net) == ["".join(str(value if hit else 1 - value) for hit in hits)]


BLIF = ".inputs a c\n.outputs y\n"


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.bench", "INPUT(a)\nOUTPUT(y)\ny = AND(a, b)", "nothing drives `b`.*a.bench:3"),
        ("a.bench", "OUTPUT(y)\ny = NOT(z)\nz = NOT(y)", "loop.*y -> z -> y"),
        ("a.bench", "INPUT(a)\nOUTPUT(a)\na = NOT(a)", "driven twice.*:3"),
        ("a.bench", "INPUT(a)\ny = FOO(a)", "unknown gate `FOO`.*:2"),
        ("a.bench", "y = NOT(a, b)", "takes 1 input, not 2"),
        ("a.bench", "y = LUT 0xff (a)", "does not fit"),
        ("a.bench", "hello", "not a line"),
        ("a.bench", "", "no outputs"),
        ("a.blif", BLIF + ".names a y\n1 1\n0 0", "mixes 1 and 0.*:5"),
        ("a.blif", BLIF + ".names a y\n11 1", "not a row.*:4"),
        ("a.blif", BLIF + "1 1", "belongs to no"),
        ("a.blif", BLIF + ".gate inv A=a O=y", "`.gate` cannot.*:3"),
        ("a.blif", BLIF + ".latch a y as c 0", "type `as`"),
        ("a.blif", BLIF + ".latch a z re c 0\n.latch z y fe c 0", "second clock.*:4"),
        ("a.blif", BLIF + ".latch a y re k 0\n.names c k\n0 1", "made by logic"),
        ("a.blif", BLIF + ".subckt other a=a", "`other` is not in this file"),
        ("a.blif", ".model m\n" + BLIF + ".subckt m a=a", "contains itself.*:4"),
        ("a.blif", BLIF + ".subckt m a=a a=c", "connected twice.*:3"),
        ("a.pla", ".i 2\n.o 1\n#.phase 01\n11 1", "`#.phase` needs.*:3"),
        ("a.pla", ".i 2\n.o 1\n#.phase 0\n#.phase 1\n11 1", "given twice.*:4"),
        ("a.pla", ".i 2\n.o 1\n1x 1", "no meaning.*:3"),
        ("a.pla", ".i 2\n.o 1\n111 1", "not 2 inputs and 1 output.*:3"),
        ("a.pla", ".i 2\n.o 1\n.p 2\n11 1", "promises 2 terms"),
        ("a.pla", ".i 2\n.o 1\n.type fr\n1- 1\n-1 0", "both 1 and 0.*:4"),
        ("a.pla", ".i 2\n.o 1\n.ilb a a", "two columns"),
        ("a.pla", ".mv 3 1 2 2", "`.mv` cannot"),
        ("a.pla", "11 1", "no `.i` line"),
        ("a.pkl", "", "pickle can run code"),
    ],
)
def test_refusals(name, text, words):
    Path(name).write_text(text)
    with pytest.raises(nndsl.Error, match=f"(?s){words}"):
        import_file(name)


def test_a_hierarchy_that_doubles_is_refused_before_it_is_built():
    models = "".join(f".model m{at}\n" + f".subckt m{at + 1}\n" * 2 + ".end\n" for at in range(60))
    with pytest.raises(nndsl.Error, match="too many gates"):
        load("a.blif", models + ".model m60\n.end")


def round_trip(path):
    """Whether ABC finds the exported circuit equal to the file; for a PLA, on its care set."""
    net = nndsl.load(path)
    net.export("out.blif")
    shutil.copy(path, original := f"in{path.suffix}")
    if path.suffix == ".pla":
        return _between_on_and_dont_care(path.read_text())
    # ABC leaves the flip-flops of a `.bench` file unset.
    check = "dsec" if net.ir.delays else "cec"
    return "Networks are equivalent" in abc(
        f"read {original}; zero; write first.blif; {check} -n first.blif out.blif"
    )


def _between_on_and_dont_care(text):
    """ABC gives `out | dc` and `on | dc` when it reads each with its don't-cares as ones."""
    head = "".join(re.findall(r"(?m)^\.[io] .*\n", text))
    rows = re.findall(r"(?m)^([-012]+)[ |]+([-012~]+)\s*$", text)
    spare = "".join(f"{cube} {marks.translate(str.maketrans('-21~', '1100'))}\n" for cube, marks in rows)
    ones = "".join(f"{cube} {marks.translate(str.maketrans('-2~', '000'))}\n" for cube, marks in rows)
    abc("read out.blif; collapse; write_pla out.pla")
    found = "".join(re.findall(r"(?m)^[-01]+ [01]+\n", Path("out.pla").read_text()))
    Path("a.pla").write_text(f"{head}{ones}{spare}.e\n")
    Path("b.pla").write_text(f"{head}{found}{spare}.e\n")
    return "Networks are equivalent" in abc("cec -n a.pla b.pla")


@needs_abc
@pytest.mark.parametrize("path", CIRCUITS, ids=lambda path: path.name)
def test_the_corpus_goes_in_and_out(path):
    assert round_trip(path)


@pytest.mark.parametrize("path", [path for path in CIRCUITS if path.suffix == ".pla"], ids=lambda p: p.name)
def test_truth_tables_of_the_corpus(path):
    tables = read_pla(path.read_text(), path.name).truth_tables()
    for table, column in zip(tables, columns(nndsl.load(path)), strict=True):
        assert re.fullmatch(table.replace("-", "."), column)


def described(net):
    """All that a user can see of a graph, by name, so that the numbers of its nodes do not count."""
    graph = net.ir

    def expression(index, top=False):
        if index in graph.names and not top:
            return graph.names[index]
        op, args, weights, value = graph.nodes[index][:4]
        later = expression(graph.delays[index]) if index in graph.delays else None
        return op, [expression(arg) for arg in args], list(weights), value, later

    def port(one):
        return one._replace(nodes=[graph.names[node] for node in one.nodes], span=one.span.text)

    neurons = {
        n.name: (
            n._replace(node=expression(n.node, top=True), sum=n.sum is None, span=None),
            graph.types[n.node],
            n.builtin or n.span.text,
        )
        for n in graph.neurons
    }
    ports = [port(one) for one in (*graph.inputs, *graph.outputs)]
    return neurons, ports, graph.instances, [str(warning) for warning in net.warnings]


def check_graph_against_text(path):
    net = nndsl.load(path)
    assert "written" not in vars(net.ir.source)
    parsed = nndsl.parse(net.source, str(path))
    assert described(net) == described(parsed)
    assert net.source == format_source(net.source)
    x = np.random.default_rng(0).integers(0, 2, (6, 20, len(net.inputs)))
    np.testing.assert_array_equal(net.compile("numpy").simulate(x), parsed.compile("numpy").simulate(x))
    return net, parsed


SIGNALS = [
    "7",
    "n7",
    "e",
    "e1",
    "pi",
    "step",
    "XOR",
    "delay",
    "neuron",
    "input",
    "when",
    "and",
    "y[0]",
    "y[1]",
    "y[2]",
    "y",
    "z[1]",
    "a.b",
    "é",
    "both",
    "x",
    "y_t1",
]


@pytest.mark.parametrize("seed", range(60))
def test_a_random_circuit_and_its_text_are_one_network(seed):
    rng = random.Random(seed)
    signals = rng.sample(SIGNALS, len(SIGNALS))
    known = [*signals[:2], "x[0]", "x[1]"]
    lines = [f"INPUT({signal})" for signal in known]
    gates = []
    for signal in signals[2:]:
        kind = rng.choice(["AND", "NAND", "OR", "NOR", "XOR", "XNOR", "NOT", "BUFF", "DFF", "LUT", "gnd"])
        count = {"NOT": 1, "BUFF": 1, "DFF": 1, "gnd": 0}.get(kind, rng.randint(1, 4))
        sources = rng.choices(signals if kind == "DFF" else known, k=count)
        table = f" 0x{rng.getrandbits(1 << count):x}" if kind == "LUT" else ""
        gates.append(f"{signal} = {kind}{table}({', '.join(sources)})")
        known.append(signal)
    if seed % 2:
        rng.shuffle(gates)
    lines += [f"OUTPUT({signal})" for signal in ["y[0]", "y[1]", *rng.choices(known, k=8)][seed % 3 :]]
    Path("random.bench").write_text("\n".join([*lines, *gates]), "utf-8")
    check_graph_against_text("random.bench")


@pytest.mark.parametrize("path", [p for p in CIRCUITS if p.stat().st_size < 20_000], ids=lambda p: p.name)
def test_a_published_circuit_and_its_text_are_one_network(path):
    net, parsed = check_graph_against_text(path)
    assert [n.name for n in declared(net.ir)] == [n.name for n in declared(parsed.ir)]


def test_gates_are_written_in_the_order_of_the_file():
    net = load("late.bench", "INPUT(a)\nOUTPUT(y)\ny = NOT(h)\nh = XOR(a, s)\ns = DFF(y)\n")
    assert "neuron y = step(0.5 - h)\nneuron h = XOR(a, s)\nneuron s = delay(y)\n" in net.source


def test_a_cover_counts_towards_the_limits_of_a_program(monkeypatch):
    monkeypatch.setattr("nndsl.limits.OPERATIONS", 12)
    with pytest.raises(nndsl.Error, match="operations"):
        load("wide.bench", "INPUT(a)\nINPUT(b)\nINPUT(c)\nOUTPUT(y)\ny = LUT 0x97 (a, b, c)\n")
