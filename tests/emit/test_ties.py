"""Generated code at ties on short decimals, against the same formulas in Python's fractions."""

import random
from fractions import Fraction
from itertools import product
from unittest import mock

import numpy as np
import pytest
from agreement import onnx_session
from generated_code import CompiledC, InNode
from programs import module_of

import nndsl
from nndsl.emit import statement_order

TENTHS = [Fraction(top, 10) for top in (-7, -1, 0, 1, 2, 3, 6, 7, 11)]
FUNCTIONS = {"relu": lambda s: max(s, 0), "argmax": lambda v: v.index(max(v)), "F": Fraction}


def targets(source, float32=False):
    net = nndsl.parse(source)
    for dtype in ("float64", "float32") if float32 else ("float64",):
        yield f"{dtype} ONNX", onnx_session(net, dtype)
    for name, most_lines in (("statements", statement_order.MOST_LINES), ("tables", 0)):
        with mock.patch.object(statement_order, "MOST_LINES", most_lines):
            made = {"Python": module_of(net), "C": CompiledC.of(net), "JavaScript": InNode.of(net)}
            if float32:
                made["float32 C"] = CompiledC.of(net, "float32")
        yield from ((f"{language} {name}", runner) for language, runner in made.items() if runner)


def on_paper(formula, row):
    """Constants are written as F('0.1'), which the source drops."""
    return eval(formula, FUNCTIONS | dict(zip("abc", row)))


def check(formulas, rows, float32=False):
    lines = [f"neuron y{at} = {formula}" for at, formula in enumerate(formulas)]
    source = "\n".join(["input a, b, c", *lines]).replace("F('", "(").replace("')", ")")
    wanted = np.array([[int(on_paper(formula, row)) for formula in formulas] for row in rows])
    for name, runner in targets(source, float32):
        wrong = np.argwhere(runner.forward(np.array(rows, float)) != wanted)
        assert not len(wrong), f"{name}: {formulas[wrong[0, 1]]} at {rows[wrong[0, 0]]}"


def test_textbook_ties():
    formulas = [
        "a + b >= F('0.8')",
        "a * b >= F('0.07')",
        "a * b == c - F('0.03')",
        "argmax([a + b, F('0.8'), c])",
        "relu(a + b) - relu(c) > F('0.1')",
        "abs(a - b) <= F('0.4')",
        "max(a + b, c) < F('0.8')",
        "a * a + b * b <= F('0.5')",
        "argmax([-(a - F('0.1')) ** 2, -(a - F('0.3')) ** 2, -(b - c) ** 2])",
    ]
    check(formulas, list(product(TENTHS, repeat=3)), float32=True)


def test_quotients():
    formulas = ["a / b >= 3", "a / b == c", "a / b + c / (b + 1) > 1", "argmax([a / b, 3, c / b])"]
    check(formulas, [row for row in product(TENTHS, repeat=3) if row[1]])


def polynomial(rng, depth):
    if not depth:
        return rng.choice(["a", "b", "c", "a", "b", "c", f"F('{rng.randint(1, 9) / 10}')"])
    left, right = polynomial(rng, depth - 1), polynomial(rng, rng.randrange(depth))
    forms = ["({} + {})", "({} - {})", "({} * {})", "max({}, {})", "min({}, {})", "relu({} - {})"]
    return rng.choice([*forms, "(({} >= c) * {})"]).format(left, right)


@pytest.mark.parametrize("seed", range(3))
def test_random_polynomials_at_levels_that_they_reach(seed):
    rng, rows = random.Random(seed), list(product(TENTHS[1:-2], repeat=3))
    formulas = []
    for _ in range(12):
        value = polynomial(rng, 2)
        level = f"F('{float(on_paper(value, rng.choice(rows)))}')"
        formulas.append(f"{value} {rng.choice(['>=', '>', '==', '<'])} {level}")
        formulas.append(f"argmax([{value}, {level}, {polynomial(rng, 1)}])")
    check(formulas, rows)


def test_a_near_miss_is_no_tie():
    near = ["0.7000001", "0.6999999", "0.70000000000001", "0.69999999999999", "1e-20", "7e20", "0.7"]
    rows = [(Fraction("0.1"), Fraction(b), Fraction("1e-30") * c) for b in near for c in (0, 1)]
    check(["a * b > F('0.07')", "a * b < F('0.07')", "a * c > 0", "argmax([0, b * c])"], rows[:-1])


@pytest.mark.parametrize("leak", ["1", "0.5"])
def test_integrate_and_fire(leak):
    source = f"""
    input x
    neuron v = {leak} delay(v * (1 - spike), init=x + 0.2) + x
    neuron spike = step(v - 1)
    output spike"""
    rng = random.Random(0)
    currents = ["0.1", "0.2", "0.3", "0.7"] if leak == "1" else ["0.7", "0.8", "0.6", "0.65"]
    x = [[Fraction(rng.choice(currents)) for _ in range(8)] for _ in range(200)]
    wanted, kept = [], [current + Fraction("0.2") for current in x[0]]
    for tick in x:
        v = [Fraction(leak) * before + current for before, current in zip(kept, tick)]
        wanted.append([[int(each >= 1)] for each in v])
        kept = [each if each < 1 else 0 for each in v]
    for name, runner in targets(source, float32=True):
        assert runner.simulate(np.array(x, float)[..., None]).tolist() == wanted, name


@pytest.mark.parametrize("total", ["delay(v + x)", "delay(delay(v + x + x))", "delay(max(v + x, 0))"])
def test_a_total_that_is_compared_as_it_is_stored(total):
    source = f"input x\nneuron v = {total}\nneuron full = v == 0.8\noutput full"
    for name, runner in targets(source, float32=True):
        full = runner.simulate(np.full((12, 1, 1), 0.1)).ravel()
        assert full.argmax() == 8, name


@pytest.mark.parametrize(
    "formula", ["a + b >= 0.8", "a * b + a * a >= 0.08", "a / b >= 3", "delay(a + b) + a > 0.9"]
)
def test_an_export_is_imported_without_its_snapping(formula, tmp_path):
    net = nndsl.parse(f"input a, b\nneuron y = {formula}")
    net.export(tmp_path / "net.onnx")
    again = nndsl.load(tmp_path / "net.onnx")
    x = np.array([row for row in product(TENTHS, repeat=2) if row[1]], float)
    assert again.simulate(x).tolist() == net.simulate(x).tolist()
    assert len(again.ir.nodes) < 2 * len(net.ir.nodes)


def test_a_total_of_bits_and_reals():
    source = "input p, q: bit\ninput x\nneuron u = 0.1 p + 0.2 q\nneuron v = delay(v) + u + x\noutput full"
    for name, runner in targets(source + "\nneuron full = v == 3.2"):
        assert runner.simulate(np.tile([1, 1, 0.1], (12, 1, 1))).argmax() == 7, name


def test_only_a_class_pays_for_its_ties():
    module = module_of('layer s = [a + b, 0.8, 0]\noutput s: {"sum", "level", "none"}')
    assert module.evaluate(a=0.1, b=0.7) == {"s": "sum"}
    with mock.patch.object(module, "decimal_scale", side_effect=AssertionError):
        assert module.forward([1, 2]).tolist() == [3, 0.8, 0]


def test_trained_weights_are_left_alone():
    source = "input x[2]\nneuron y = step([0.8123, -0.3377] @ relu([[0.5291, 1.07], [2.1, -0.9]] @ x) - 0.2)"
    assert "snap" not in nndsl.parse(source).to_python()
    assert "snap" in nndsl.parse(source.replace("0.8123, -0.3377", "0.8, -0.3")).to_python()
