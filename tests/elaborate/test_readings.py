"""Text with two readings is refused, each reading in the hint works, and plain programs still run."""

import math
import re

import numpy as np
import pytest

import nndsl

W = "const W = [[1, 2, 3], [4, 5, 6]] ; "
HOPFIELD = "input x[4]: bipolar ; const s = [1, 1, 1, -1] ; "
S = np.array([1, 1, 1, -1])


def lines(text):
    return text.replace(" ; ", "\n")


def run(text, *row):
    return nndsl.parse(lines(text)).compile("interpreter").forward(row).tolist()


def findings(text):
    with pytest.raises(nndsl.Error) as caught:
        nndsl.parse(text)
    return caught.value.diagnostics


def declared(hint):
    return "".join(f"{line}\n" for line in re.findall("`(input [^`]*)`", hint))


def with_first_reading(text):
    """Puts what each hint says to write in place of the text that it marks."""
    found = findings(text)
    for fault in reversed(found):
        span = fault.labels[0].span
        text = text[: span.start] + re.search("write `([^`]*)`", fault.hint)[1] + text[span.end :]
    return declared(found[0].hint.partition(";")[0]) + text


TWO_READINGS = [
    ("const w1 = 5 ; const w2 = -5 ; neuron y = w1x1 + w2x2 - 1.5", [1, 2], [-6.5]),
    ("const w₁ = 5 ; neuron y = w₁x₁", [2], [10]),
    ("param w_1 = 5 ; neuron y = 2w_1x_1", [2], [20]),
    ("const w = 2 ; neuron y = wx + b", [1, 3], [7]),
    ("const w = 2 ; neuron y = xw", [3], [6]),
    ("const w1 = 2 ; const w2 = 3 ; neuron y = w1x1w2", [5], [30]),
    ("const w = 2 ; neuron y = wx1x2", [3, 5], [30]),
    ("const w1 = 2 ; neuron y = w1rain", [3], [6]),
    ("const alpha = 2 ; neuron y = 1/alphax", [4], [0.125]),
    ("const w = 2 ; layer y = [wx, 1 + x]", [4], [8, 5]),
    ("const v = 2 ; neuron h = x + 1 ; neuron y = vh", [4], [10]),
    ("const w = 2 ; gate f(w) = w + 1 ; neuron y = f(wx)", [4], [9]),
    ("for i in range(2) { ; const w = i + 1 ; neuron y[i] = wx ; }", [4], [4, 8]),
    ("const w = [1, 2] ; neuron y = wᵀx + b", [1, 2, 3], [9]),
    ("const w = [1, 2] ; neuron y = wTx", [2, 3], [8]),
    ("const w = [1, 2] ; layer y = wx", [3], [3, 6]),
    (W + "layer y = Wx", [1, 0, 1], [4, 10]),
    (W + "layer y = Wᵀx", [1, 1], [5, 7, 9]),
    ("neuron y = sin(2πx)", [0.25], [1]),
    ("neuron y = e^x", [2], [math.exp(2)]),
    ("neuron y = 𝑒^𝑥", [2], [math.exp(2)]),
    ("neuron y = eˣ", [2], [math.exp(2)]),
    ("neuron y = 1 / (1 + e−x)", [2], [1 / (1 + math.exp(-2))]),
    ("neuron y = 1 / (1 + e - x)", [0], [0.5]),
    ("neuron y = c / (1 + e−x) + d", [4, 1, 0], [3]),
    ("neuron y = 3e−x", [1], [3 / math.e]),
    ("neuron y = e−2x", [1], [math.exp(-2)]),
    ("neuron y = log(1 + ex)", [0], [math.log(2)]),
]
ONE_WAY_TO_MEND = [
    ("neuron y = e^-x", [2], [math.exp(-2)]),
    ("neuron y = 1/(1 + e^(-x))", [0], [0.5]),
    ("neuron y = 2e^2x - 1", [1], [2 * math.exp(2) - 1]),
    ("neuron y = a e^(b x) + c + d", [1, 1, 1, 1, 0], [3]),
    ("const w = [1, 2] ; neuron y = w^T x", [2, 3], [8]),
    ("const w = [1, 2] ; neuron y = wᵀ·x", [2, 3], [8]),
    ("input x1 ; const w1 = 5 ; neuron y = w1x1", [2], [10]),
    ("input x[2] ; const w = [1, 2] ; neuron y = w^Tx", [2, 3], [8]),
    (W + "input x[2] ; layer y = Wᵀ @ x", [1, 1], [5, 7, 9]),
    *(
        (HOPFIELD + text, [1, 1, 1, 1], [2, 2, 2, -2])
        for text in (
            "const W = transpose(s) @ s ; layer y = W @ x",
            "const W = ssᵀ ; layer y = W @ x",
            "layer y = s @ transpose(s) @ x",
            "const W[4, 4] = transpose(s) @ s ; layer y = W @ x",
            "const W = 2 (transpose(s) @ s) - outer(s, s) ; layer y = W @ x",
            "const W = transpose(s) @ s ; const V = 2W ; layer y = V[0]",
            "gate hebb(p) = transpose(p) @ p ; const W = hebb(s) ; layer y = x @ W",
            "gate recall(M, v) = M @ v ; const W = transpose(s) @ s ; layer y = recall(W, x)",
            "const W = transpose(s) @ [1, 1] ; layer y = W @ x[0:2]",
        )
    ),
]


@pytest.mark.parametrize(("text", "row", "wanted"), TWO_READINGS + ONE_WAY_TO_MEND)
def test_the_reading_on_paper_works(text, row, wanted):
    assert run(with_first_reading(lines(text)), *row) == pytest.approx(wanted)


@pytest.mark.parametrize("text", [text for text, _, _ in TWO_READINGS if "layer" not in text])
def test_declaring_the_inputs_gives_the_other_reading(text):
    found = findings(lines(text))[0]
    name = re.search(r"[^\W\d]\w*", found.title)[0].replace("𝑒", "e")
    assert name in nndsl.parse(declared(found.hint.partition(";")[2]) + lines(text)).inputs


def test_a_pasted_tanh_is_mended_throughout():
    text = with_first_reading(with_first_reading("neuron y = (ex − e−x) / (ex + e−x)"))
    assert run(text, 0.5) == pytest.approx([math.tanh(0.5)])


@pytest.mark.parametrize(
    ("text", "at_3"), [("neuron y = a² + b² + c² + d² + e²", 9), ("neuron y = e**2 + e", 12)]
)
def test_a_power_of_e_beside_inputs_that_suggest_one_of_that_name(text, at_3):
    [found] = findings(text)
    assert "write `exp(2)`" in found.hint
    net = nndsl.parse(declared(found.hint) + text)
    assert net.forward([0] * (len(net.inputs) - 1) + [3]).tolist() == [at_3]


@pytest.mark.parametrize(
    ("text", "inputs"),
    [
        ("neuron y = a^b^c^d^e", "a b c d e"),
        ("neuron y = a+b+c+d+e-f", "a b c d e f"),
        ("neuron y = a & b | c & d ; neuron z = e^a", "a b c d e"),
        ("neuron y = e ^ x ; neuron carry = e & x", "e x"),
        ("neuron y = (e ^ x) & z", "e x z"),
        ("neuron y = e ⊕ x", "e x"),
        ("neuron y = step(e-i)", "e i"),
        ("neuron y = e - r + 0.5 de", "de e r"),
        ("neuron y = ex + ey", "ex ey"),
        ("neuron y = a e**(b x) + c + d", "a b c d x"),
        ("neuron y = q^T", "T q"),
        ("const w = 2 ; neuron y = weight + w1 + w_in", "w1 w_in weight"),
        ("const a = 2 ; neuron y = cat + bar1", "bar1 cat"),
        ("const в = 2 ; neuron y = вода + ύπνος", "ύπνος вода"),
        ("const w = 2 ; neuron y = w wx", "wx"),
        ("const w = 2 ; gate f(a) = w a ; neuron y = f(wx)", "wx"),
        ("neuron y = outer - inner", "inner outer"),
        ("const outer = 2 ; neuron y = outer x", "x"),
        ("gate outer(a) = 2a ; neuron y = outer(x)", "x"),
    ],
)
def test_names_with_one_reading_are_inputs(text, inputs):
    assert nndsl.parse(lines(text)).inputs == tuple(inputs.split())


@pytest.mark.parametrize("text", ["neuron y = 1_000 + x", "neuron y = x + 1_000", "neuron y = step(1 + 2_5)"])
def test_digits_with_an_underscore_are_no_product(text):
    assert [found.title for found in findings(text)] == ["this could be a number or a product"]


def test_a_transposed_vector_still_gives_a_dot_product():
    assert run(HOPFIELD + "layer y = (transpose(s) @ x) * s ; output y", 1, 1, 1, 1) == (2 * S).tolist()


@pytest.mark.parametrize("u", ["x", "x + 1", "x[0]", "[2, 3, 5]", "[[1, 2], [3, 4]]"])
@pytest.mark.parametrize("v", ["x", "x[1:]", "[7, 8]", "3"])
def test_outer_is_numpys(u, v):
    x = np.array([1, -2, 4])
    wanted = np.outer(*(eval(side, {"x": x}) for side in (u, v)))
    rows = ", ".join(f"outer({u}, {v})[{at}]" for at in range(len(wanted)))
    assert run(f"input x[3] ; layer y = [{rows}]", *x) == wanted.ravel().tolist()
