"""The language as a user meets it. Expected values are worked by hand, or come from `math` and numpy."""

import math
import random
import re

import numpy as np
import pytest
from example_files import ALL, FAULTY

import nndsl
from nndsl import limits
from nndsl.diagnostics import Source
from nndsl.elaborate.compiler import compile_source


def parse(text):
    """` ; ` stands for a line break."""
    return nndsl.parse(text.replace(" ; ", "\n"))


def run(text, *row):
    return parse(text).compile("interpreter").forward(row).tolist()


def errors(text):
    with pytest.raises(nndsl.Error) as caught:
        parse(text)
    return [found.title for found in caught.value.diagnostics]


def logistic(s):
    return 1 / (1 + math.exp(-s))


SETTING = "input x, v[3] ; const W = [[1, 2, 3], [4, 5, 6]] ; layer y = [({}) + 0] ; output y"
V, W = np.array([1, -2, 4]), np.array([[1, 2, 3], [4, 5, 6]])
EXPRESSIONS = {
    "2x + 2 x + 0.5(x + 1) + 1/3 x + x x": 24,
    "-x**2 + 2**3**2 + 2**-1": 503.5,
    "2**x + e**x + pi": 8 + math.exp(3) + math.pi,
    "x**0.5 + x**-2 + x**1.5": 3**0.5 + 1 / 9 + 3**1.5,
    "7 % 4 + -7 % 4 + 12 / 2 / x": 6,
    "[0 <= x <= 3, 0 <= x < 3, x != 3, x == 3]": [1, 0, 0, 1],
    "[1 | 1 ^ 1, 1 ^ 1 & 0, ~0 & 0, 0 == 1 & 0]": [1, 1, 0, 1],
    "x² − 2 × x – 1 + 2·x\xa0+ x⁻¹": 8 + 1 / 3,
    "[x ≥ 3, x ≤ 2, x ≠ 3, ¬1, 1 ∧ 0, 1 ∨ 0, 1 ⊕ 1]": [1, 0, 0, 0, 0, 1, 0],
    "[v[-1], v[0:2], v[::-1], W[1, 0], W[:, 1], W[0]]": [4, 1, -2, 4, -2, 1, 4, 2, 5, 1, 2, 3],
    "W @ v": W @ V,
    "[1, x] @ W": np.array([1, 3]) @ W,
    "(W * v + 1) @ v": (W * V + 1) @ V,
    "transpose(W) @ W @ v": W.T @ W @ V,
    "[step(0), bipolar_step(0), bipolar_step(-x), sign(v), sign(0)]": [1, 1, -1, 1, -1, 1, 0],
    "[leaky_relu(v), satlin(v / 2), clip(v, -1, 2)]": [1, -0.02, 4, 0.5, 0, 1, 1, -1, 2],
    "[sigmoid(x, slope=2), bipolar_sigmoid(x, slope=2)]": [logistic(6), 2 * logistic(6) - 1],
    "modified_tanh(v, a=1, b=2, c=3, d=4)": (np.exp(V) - np.exp(-2 * V)) / (np.exp(3 * V) + np.exp(-4 * V)),
    "gaussian(x, width=2, shift=1)": math.exp(-0.5),
    "[distance(v, W[0]), distance(v, W, p=1), distance(v, W, p=inf)]": [17**0.5, 5, 12, 4, 7],
    "[sum(v), prod(v), mean(v), max(v), min(v), argmax(v), len(v)]": [3, -8, 1, 4, -2, 2, 3],
    "[sum(v, x), prod(v, 2), mean(v, 0), max(v, 0)]": [4, 1, 7, 2, -4, 8, 0.5, -1, 2, 1, 0, 4],
    "[linear(v, slope=v), leaky_relu(v, slope=v), stochastic(v, temperature=0v)]": [*V**2, 1, 4, 4, 1, 0, 1],
    "[sigmoid(v, slope=v), noise(sd=0v)]": [*map(logistic, V**2), 0, 0, 0],
    "bipolar_sigmoid(v, slope=2 + 0v) + modified_tanh(v, a=1 + 0v, c=1 + 0v)": 2 * np.tanh(V),
    "softmax(v)": np.exp(V) / np.exp(V).sum(),
    "[number(v > 0), range(1, 6, 2), argmax([x, x])]": [5, 1, 3, 5, 0],
    "[AND(v > 0), OR(v > 0), NAND(v > 0), NOR(v > 0), XOR(v > 0), MAJORITY(v > 0)]": [0, 1, 1, 0, 0, 1],
    "[XOR(v > 0, 1), XNOR(v > 0, 1), NOT(v > 0), MAJORITY(x > 0, 0)]": [0, 1, 0, 1, 0, 1, 0, 1, 0, 0],
}


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_expression(expression):
    np.testing.assert_allclose(run(SETTING.format(expression), 3, *V), EXPRESSIONS[expression], rtol=1e-12)


@pytest.mark.parametrize(
    ("text", "row", "wanted"),
    [
        ("output y ; neuron y = 2h ; neuron h = k x ; const k = j + 1 ; const j = 2 ; input x", [1], [6]),
        ("input a, b: bit ; neuron y = step(0.1a + 0.7b - 0.8)", [1, 1], [1]),
        ("neuron y = a + ; b ; - (c ; )", [1, 2, 4], [-1]),
        ("\ufeffinput\tx₁ # note\r\n\r\nneuron θ =\t2x1 +\r\n  1\r\noutput θ\r\n", [3], [7]),
        ("input lambda, np ; gate xor(a, b) = a - b ; neuron output = xor(lambda, np)", [5, 2], [3]),
        ("neuron sum = sum(a, b) ; const pi = 3 ; const e = 2 ; neuron y = pi + e**sum", [1, 2], [11]),
        ("gate step(s) = 7s ; neuron y = step(a) + AND(a, 1)", [1], [8]),
        ("gate f(s, k=K) = k s ; const K = 2 ; neuron y = f(x) + f(x, k=5)", [1], [7]),
        ("input x[3] ; layer c = [0, c[0:3] + x] ; output c", [1, 2, 3], [0, 1, 3, 6]),
        ("for i in range(3) { ; neuron c[i + 1] = t ; neuron t = 2 c[i] ; } ; neuron c[0] = x", [1], [8]),
        ("input x[2] ; gate f(v) -> s, t { ; layer s = 2v ; neuron t = sum(s) ; } ; neuron a, b = f(x)",
         [1, 2], [2, 4, 6]),
        ("param W[1, 2] = [[2, 3]] ; param b = 1 ; layer y = W @ [p, q] + b", [1, 2], [9]),
    ],
)  # fmt: skip
def test_program(text, row, wanted):
    assert run(text, *row) == wanted


@pytest.mark.parametrize(
    ("text", "third_tick"),
    [
        ("layer h = x + delay(h)", [3, 6]),
        ("layer h = [[0, 1], [1, 0]] @ delay(h) + x[0]", [3, 3]),
        ("layer h = [x[1], delay(h[0:3])]", [2, 2, 2, 0]),
        ("layer h = x + [0, delay(h[:-1])]", [1, 3]),
        ("layer h = x + delay(h[::-1])", [4, 5]),
        ("layer a = delay(h) ; layer h = a + x", [3, 6]),
        ("layer h = delay(2h, init=x)", [4, 8]),
        ("gate total(v) -> s { ; layer s = v + delay(s) ; } ; layer h = total(x)", [3, 6]),
        ("gate twice(v) -> s { ; layer s = 2v ; } ; layer h = twice(x + delay(h))", [14, 28]),
    ],
)
def test_sizes_are_inferred_through_delays(text, third_tick):
    net = parse(f"input x[2] ; {text} ; output h").compile("interpreter")
    assert net.simulate([[1, 2]] * 3)[2].tolist() == third_tick


def test_short_program():
    net = parse("neuron h = x10 & x2 ; neuron z = h + x1 ; neuron y = e**h")
    assert (net.inputs, net.outputs) == (("x1", "x2", "x10"), ("z", "y"))
    assert [str(net.ir.types[node]) for node in net.ir.input_nodes] == ["real", "bit", "bit"]


def test_names_of_inner_neurons():
    text = "gate f(a) -> s { ; neuron n = 2a ; neuron s = n + 1 ; } ; neuron y = f(x)"
    text += " ; for i in range(3, 4) { ; neuron t = y ; neuron z[i - 3] = t ; }"
    assert {neuron.name for neuron in parse(text).ir.neurons} == {"y.n", "y", "t@3", "z[0]"}


@pytest.mark.parametrize(
    ("definition", "below", "at"),
    [
        ("neuron y = step(x)", -0.1, 0),
        ("neuron y = sigmoid(x)", -0.1, 0),
        ("neuron y = bipolar_sigmoid(x)", -0.1, 0),
        ("neuron y = bipolar_step(x)", -0.1, 0),
        ("neuron y = x - 2", 1.9, 2),
        ("layer y = [1, x]", 1, 1.1),
    ],
)
def test_classes(definition, below, at):
    text = f'input x ; {definition} ; output y: {{"no", "yes"}} ; neuron z = y != "no" ; output z'
    net = parse(text).compile("interpreter")
    assert (net.evaluate(x=below), net.evaluate(x=at)) == ({"y": "no", "z": 0}, {"y": "yes", "z": 1})


def test_input_with_labels():
    net = parse('input k: {"a", "b"} ; neuron y = [3, 5] @ k + ((k) == "b")')
    assert [net.evaluate(k=label)["y"] for label in "ab"] == [3, 6]


def test_use(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/a.nn").write_text('use "b.nn"\nconst K = 3\ninput z\ngate f(x) = K g(x)')
    (tmp_path / "lib/b.nn").write_text('use "a.nn"\ngate g(x) = x + 1')
    (tmp_path / "main.nn").write_text('use "lib/a.nn"\nconst K = 100\nneuron y = f(x)')
    assert nndsl.load(tmp_path / "main.nn").evaluate(x=1) == {"y": 6}
    (tmp_path / "lib/b.nn").write_text("gate g(x) = x + 1\ngate idle(x) = lost")
    with pytest.raises(nndsl.Error, match="unknown name `lost`"):
        nndsl.load(tmp_path / "main.nn")


def test_parameters():
    source = Source("p.nn", "param w = [1, 2]\nparam b[2] = ?\nconst k = 2w\nlayer y = k x + b + [?, 0]")
    found = {on: compile_source(source, str, trainable=on).params for on in (False, True)}
    assert [(array.name, array.shape) for array in found[False]] == [("b", (2,)), ("", ())]
    assert [(array.name, list(array.numbers), list(array.values[0])) for array in found[True]] == [
        ("w", [0, 1], [1, 2]),
        ("b", [2, 3], [None, None]),
        ("", [4], [None]),
    ]


def test_table_cells():
    text = "neuron y = x ; table { ; x | y ; 1/4 | 0.25 ; 1 | 1 ; 2 | - ; }"
    text += " ; table within 0.1 { ; x | y ; 1 | 1 ; }"
    cells = [row.expected[0] for table in parse(text).ir.tables for row in table.rows]
    assert [(c.value, float(c.tolerance)) for c in cells] == [(0.25, 0.005), (1, 0), (None, 0), (1, 0.1)]
    assert parse("table { ; a b | y ; 0 1 | 1 ; }").inputs == ("a", "b")


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("gate f(a) = b", "unknown name `b`"),
        ("gate f(a) = g(a)", "unknown function `g`"),
        ("gate f(a) -> y { ; for i in range(n) { ; neuron y[i] = a ; } ; }", "unknown name `n`"),
        ("gate f(a) -> y { ; for i in range(2) { ; neuron t = a ; } ; neuron y = t ; }", "unknown name `t`"),
        ("input x ; for i in range(0) { ; neuron y[i] = lost ; }", "unknown name `lost`"),
        ("input x ; for i in range(2) { ; neuron t = ( ; neuron y[i] = t ; }", "this `(` is never closed"),
        (
            "input x ; layer r = [x, delay(r[:-1])] ; output r[0]",
            "the size of `r` cannot be worked out, since it feeds itself",
        ),
        ("input x[2] ; layer h = f(x + delay(h)) ; output h[0]", "unknown function `f`"),
        ("input x[2] ; layer g = delay(h) ; layer h = f(x + g) ; output h[0]", "unknown function `f`"),
        ("gate relu(s) = relu(s) ; neuron y = relu(x)", "`relu` uses itself"),
        (
            "gate f(a) -> y { ; neuron y = a + y ; } ; neuron z = f(x)",
            "these neurons form a cycle: z.y -> z.y",
        ),
        ("gate f(a) -> y { ; neuron y = a ; } ; neuron z = f(z)", "these neurons form a cycle: z -> z"),
        ("gate f(a) -> y { ; param q = 1 ; neuron y = q ; }", "`param` cannot stand inside a block"),
        ("for i in range(2) { ; input q ; neuron y[i] = q ; }", "`input` cannot stand inside a block"),
        ("const W = [[1, 2]] ; const V = transpose(W[:, 0:0])", "this slice of a matrix is empty"),
        ("neuron y = 1_000 x", "this could be a number or a product"),
        ("input when", "`when` cannot stand here"),
    ],
)
def test_one_error(text, title):
    assert errors(text) == [title]


@pytest.mark.parametrize(
    "text",
    [
        "input x[1000000]",
        "for i in range(10**12) { ; }",
        "neuron y = 1e9999",
        "neuron y = " + "(" * 999 + "x" + ")" * 999,
        "neuron y = " + "-" * 999 + "x",
        "for i in range(1) { ; " * 99,
        "param W[100000, 100000] = ?",
        "const W[100000, 100000] = 1 ; layer y = W[0] x",
        "for i in range(2000) { ; for j in range(2000) { ; } ; }",
        " ; ".join(f"gate g{i}(a) = g{i + 1}(a)" for i in range(99))
        + " ; gate g99(a) = a ; neuron y = g0(x)",
    ],
    ids=lambda text: text[:24],
)
def test_limits(text, monkeypatch):
    monkeypatch.setattr(limits, "LOOP_TURNS", 5000)
    assert errors(text)[0].startswith("too many")


def test_long_sums_and_chains():
    assert run("neuron y = " + " + ".join(["x"] * 5000), 1) == [5000]
    chain = " ; ".join(f"layer h{i} = h{i + 1} + 1" for i in range(2000))
    assert run(f"input h2000[1] ; {chain}", 0) == [2000]


def damaged(count, seed):
    rng = random.Random(seed)
    paths = [*ALL, *FAULTY]
    texts = [re.sub("#.*", "", path.read_text("utf-8")) for path in paths]
    programs = [re.findall(r"\w+|\s+|.", text) for text in texts if len(text) < 1000]
    pieces = [piece for program in programs for piece in program if piece.strip(" ")]
    for _ in range(count):
        program = list(rng.choice(programs))
        for _ in range(rng.randint(1, 2)):
            at = rng.randrange(len(program))
            kin = [piece for piece in program if piece.isalnum() == program[at].isalnum()]
            program[at] = rng.choice(
                ["", rng.choice(kin), rng.choice(pieces), program[at] + rng.choice(pieces)]
            )
        yield "".join(program)


def test_damaged_programs_give_only_errors():
    for text in damaged(600, seed=0):
        try:
            nndsl.parse(text)
        except nndsl.Error as fault:
            assert str(fault) and all(found.labels and found.hint for found in fault.diagnostics), text


def test_a_carriage_return_alone_ends_a_line():
    source = "neuron y = a & b # AND\rneuron z = ~y\rtable {\ra b | z # names\r1 1 | 0\r}\r"
    net = nndsl.parse(source)
    assert net.evaluate(a=1, b=1) == {"z": 0} and len(net.ir.tables[0].rows) == 1
    with pytest.raises(nndsl.Error, match=r"2 \| neuron z = ~\n"):
        nndsl.parse("neuron y = a # AND\rneuron z = ~\r")
