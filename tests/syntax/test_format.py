"""The printer and `nndsl fmt`."""

import random
import re

import programs
import pytest
from command_line import command
from corpus import PROGRAMS, needs_corpus
from example_files import ALL

import nndsl
from nndsl.syntax.formatter.format_file import format_source
from nndsl.syntax.parser import tokens

TRICKY = """
input a, b, layer: bit
input v[4]: real in [-1, 1/2]
input kind: {"a − b", "#, }"}
const W = [[1, -2.50, 3, 4], [1/3, 4e-2, -(2), 2**-1]]
gate f(s, k=-1) -> y, z { neuron y = k s
  neuron z = - -s }
neuron p, q = f(1/3 a, k=2)
layer h = W @ v + [2a, 1 - 2 b]
neuron r = sum([a, layer, b]) + v[1:3] @ v[::2] + v[-1]² − 2 × a + (a
  (b + 1))
neuron s = kind == "a − b"
for i in range(2) { neuron t[i] = 2(h[i] >= 0) }
assert (a | ~a) when (b), a
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("neuron  y=step( -1.50+a*b )", "neuron y = step(-1.50 + a * b)"),
        ("neuron y = 1 / 3 x+2x - x ** 2/4", "neuron y = 1/3 x + 2x - x**2 / 4"),
        ("input x [ 2 ] :real in[ - 1,1 ]", "input x[2]: real in [-1, 1]"),
        ("layer y = sigmoid (x[1 : 3],slope = 5)", "layer y = sigmoid(x[1:3], slope=5)"),
        ("assert(a)when(b)", "assert (a) when (b)"),
        ("neuron y = a +\n        b", "neuron y = a\n  + b"),
        ("neuron y = x₁−x₂", "neuron y = x₁ − x₂"),
        (
            "\n\n# a\n\n\n\nconst a = 1 # b\nconst 長 = 22#c\n\n",
            "# a\n\nconst a = 1    # b\nconst 長 = 22  #c",
        ),
        ("gate f(a)->y\n{\n\n# in\nneuron y=a\n\n}", "gate f(a) -> y {\n  # in\n  neuron y = a\n}"),
        ("const K=[[[1,2,3]],[[4,5,6]]]*x[0,1,2]", "const K = [[[1, 2, 3]], [[4, 5, 6]]] * x[0, 1, 2]"),
        (
            "const K=[[[1,2,3],\n[4,5,-6]], # a\n[[7,8,9],[0,1,2]]]",
            "const K = [\n  [\n    [1, 2,  3],\n    [4, 5, -6],\n  ],  # a\n  [[7, 8, 9], [0, 1, 2]],\n]",
        ),
        (
            'input x[2, 2], b\ntable {\nx b|y\n1 -1 1 1 0|1 0\n"#. .#" 1|- -\n-1 1 1 1 1|10 0\n}',
            'input x[2, 2], b\ntable {\n  x         b | y\n  1  -1 1 1 0 | 1  0\n  "#. .#"   1 | -  -\n'
            "  -1 1  1 1 1 | 10 0\n}",
        ),
        ("table {\nx[1, 2] v\n1 2  3\n}", "table {\n  x[1, 2] v\n  1 2 3\n}"),
        ("const W=[[1,2],[3,4],]", "const W = [[1, 2], [3, 4]]"),
        (
            "const W=[[1,-2.5,3], # a\n# b\n[10,1/3,+.5]]",
            "const W = [\n  [ 1, -2.5,   3],  # a\n  # b\n  [10,  1/3, +.5],\n]",
        ),
        (
            " table  within 0.1{ # a\nx1 b|y\n---\n1, 0.5|- # c\n\n}# d",
            "table within 0.1 {  # a\n  x1 b   | y\n  -------+--\n  1  0.5 | -  # c\n}             # d",
        ),
    ],
)
def test_style(before, after):
    assert format_source(before) == after + "\n"
    assert format_source(after) == after + "\n"


def test_long_lines_break_before_an_outer_operator():
    terms = " + ".join(f"0.125 x[i + {k}]" for k in range(40))
    lines = format_source(f"neuron y = step({terms})").splitlines()
    assert max(map(len, lines)) <= 100 and all(line.startswith("  + 0.125") for line in lines[1:])
    assert max(map(len, format_source(f"const b = {list(range(200))}").splitlines())) <= 100
    assert len(format_source(f"const W = {[list(range(50))] * 3}").splitlines()) == 5


def test_line_ends_are_kept():
    assert format_source("\ufeffconst a=1 # b\r\ntable {\r\na|y\r\n1|1\r\n}") == (
        "const a = 1  # b\r\ntable {\r\n  a | y\r\n  1 | 1\r\n}\r\n"
    )


def scrambled(text, rng):
    """The text with spaces, line breaks and comments strewn in, wherever it still compiles."""
    for count in range(25):
        gaps = [found.end() for found in re.finditer(r"[ ,(\[+*@=\n]", text)]
        at = rng.choice(gaps)
        noise = rng.choice([" ", "\t ", "\n", "\n\n\n", f" # c{count}\n", f"\n# c{count}\n", " " * 90])
        try:
            nndsl.parse(text[:at] + noise + text[at:])
        except nndsl.Error:
            continue
        text = text[:at] + noise + text[at:]
    return text


def meaning(text):
    graph = nndsl.parse(text).ir
    return (
        [node._replace(weights=list(node.weights)) for node in graph.nodes],
        graph.names,
        [(port.name, port.nodes, port.labels) for port in graph.inputs + graph.outputs],
        [(claim.holds, claim.when) for claim in graph.claims],
        [(row.inputs, [cell[:2] for cell in row.expected]) for table in graph.tables for row in table.rows],
    )


def holds_for(text):
    tidy = format_source(text)
    assert meaning(tidy) == meaning(text)
    assert format_source(tidy) == tidy
    comments = [[t.rstrip() for t in tokens(each) if t.type == "COMMENT"] for each in (text, tidy)]
    assert comments[0] == comments[1]
    assert re.sub(r"[\s,]", "", tidy) == re.sub(r"[\s,]", "", text)


@pytest.mark.parametrize("seed", range(8))
def test_formatting_changes_nothing_but_space_and_only_once(seed):
    rng = random.Random(seed)
    example = rng.choice(ALL).read_text("utf-8")
    for text in (TRICKY, example, programs.on_reals(seed, delays=True), programs.on_bits(seed)):
        holds_for(scrambled(text, rng))


@needs_corpus
@pytest.mark.parametrize("name", ["acasxu", "digits", "grown"])
def test_real_networks(name):
    holds_for((PROGRAMS / f"{name}.nn").read_text("utf-8"))


def test_the_command(tmp_path, in_tmp_path):
    (tmp_path / "a.nn").write_text("neuron y=x")
    (tmp_path / "bad.nn").write_text("neuron  y=[1 -2]\n")
    (tmp_path / "c.nn").write_text("neuron y = x\n")
    done = command("fmt --check a.nn c.nn", 1)
    assert (done.stdout, done.stderr) == ("", "would format a.nn\n")
    done = command("fmt --diff a.nn", 1)
    assert done.stdout.endswith("-neuron y=x\n\\ No newline at end of file\n+neuron y = x\n")
    assert (tmp_path / "a.nn").read_text() == "neuron y=x"

    done = command("fmt missing.nn .", 1)
    assert "bad.nn:1:" in done.stderr and "cannot read `missing.nn`" in done.stderr
    assert (tmp_path / "a.nn").read_text() == "neuron y = x\n"
    assert (tmp_path / "bad.nn").read_text() == "neuron  y=[1 -2]\n"
    command("fmt --check a.nn")
    assert command("fmt -", stdin="const a=1").stdout == "const a = 1\n"


def test_lone_carriage_returns_are_line_ends():
    source = "neuron y = a & b  # AND\ntable {\n  a b | y\n  1 1 | 1\n}\n"
    assert format_source(source.replace("\n", "\r")) == source.replace("\n", "\r")
