"""Constants that a run rounds are taken as they are on paper. The oracle is mpmath, at 400 digits."""

import itertools
import operator
import pickle
import random

import mpmath
import pytest
from maths_oracle import PRECISE

import nndsl
from nndsl.ir.constant_folding import enclosure
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.claim_formula import Question
from nndsl.verify.formula import Formula
from nndsl.verify.interval_thresholds import loosened

X = "input x: real in [1, 2]\n"
BITS = "input a, b: bit\n"
ANGLE = "input x: real in [0, pi]\n"
SQUARES = "const c0 = 0.9\n" + "".join(f"const c{n + 1} = c{n} * c{n}\n" for n in range(40))


def status(text, timeout=60):
    (found,) = nndsl.parse(text).check(timeout).verdicts
    return found.status


@pytest.mark.parametrize(
    ("network", "claim"),
    [
        (X, "0.9**8000 * x > 0"),
        (X, "0.9**8000 > 0"),
        (X, "x + 0.9**8000 > x"),
        (X, "x - 0.9**8000 + 1 < x + 1"),
        (X, "sigmoid(100) x < x"),
        (X, "sigmoid(100) x + x - 2x < 0"),
        (X, "relu(-exp(-800)) == 0"),
        (X, "max(1, sigmoid(100)) > min(1, sigmoid(100))"),
        (X, "argmax([sigmoid(100), sigmoid(101)]) == 1"),
        (X, "sqrt(2)**2 == 2"),
        (X, "x / 2**0.5 == sqrt(2) x / 2"),
        (X, "2pi x == pi x + x pi"),
        (X, "8**(1/3) + exp(0) == 3"),
        (X, "(2pi) % pi == 0"),
        (X, "0.716 < 7 % pi < 0.717"),
        (X, "1.0001**8000 * x > 2.2"),
        (X, "sum(sqrt(range(1500))) x > 38000"),
        (X + SQUARES, "0 < c40 x < 1"),
        (X + SQUARES, "c14 - 1 < 0"),
        (ANGLE, "x <= pi"),
        (ANGLE, "delay(x) <= pi"),
        (ANGLE, "sin(x) > -0.001"),
        (BITS, "step(sigmoid(100) a - 1) == 0"),
        (BITS, "step(pi a + sqrt(2) b - 4) == a & b"),
        (BITS + "neuron h = exp(-1) delay(h) + a\n", "h < 1.6"),
        ("input v[40]: bit\n", "step(sqrt(2) sum(v) - 20) == (sum(v) >= 15)"),
        ("input v[30]: bipolar\n", "(pi sum(v) == 0) == (sum(v) == 0)"),
    ],
)
def test_true_on_paper(network, claim):
    assert status(f"{network}assert {claim}") == "proved"


@pytest.mark.parametrize(
    ("network", "claim"),
    [
        (X, "0.9**8000 * x == 0"),
        (X, "0.9**8000 == 0"),
        (X, "step(-(0.9**8000))"),
        (X, "x + 0.9**8000 == x"),
        (X, "sigmoid(100) x == x"),
        (X, "pi + 1e-30 == pi"),
        (X, "pi <= 3.141592653589793115997963468544185161590576171875"),
        (X, "sin(pi) > 0"),
        (X, "1 / sin(pi) > 0"),
        (X, "0 * log(sin(pi)) == 0"),
        (X, "x ** (1/2 + 0.9**8000) == sqrt(x)"),
        (X, "1.0001**8000 + 1e-20 == 1.0001**8000"),
        (ANGLE, "x <= 3.1415926535897932"),
        ("input x: real in [0, 0.9**8000]\n", "x == 0"),
        (BITS, "sigmoid(100) a when a"),
        (BITS, "step(sigmoid(100) a - 1) == a"),
        (BITS + "neuron h = sigmoid(100) a\n", "delay(h) == delay(a)"),
        ("input v[20]: bit\n", "step(sigmoid(100) sum(v) - 20) == AND(v)"),
    ],
)
def test_what_only_rounding_makes_true_is_not_proved(network, claim):
    assert status(f"{network}assert {claim}", timeout=3) == "undecided"


@pytest.mark.parametrize(
    ("network", "claim"),
    [
        (X, "sqrt(2) x < 2.82"),
        (X, "(x - 1.5)**pi >= 0"),
        (ANGLE, "x < 3.1415926"),
        ("input v[40]: bit\n", "step(sqrt(2) sum(v) - 56) == 0"),
    ],
)
def test_false_on_paper_and_in_a_run(network, claim):
    assert status(f"{network}assert {claim}") == "false"


@pytest.mark.parametrize(
    ("neuron", "cell", "wanted"),
    [
        ("sqrt(2) * sqrt(2) * x", 2, "proved"),
        ("sqrt(2) * sqrt(2) * x", 3, "false"),
        ("pi x > 3", 1, "proved"),
        ("pi delay(x, init=1) > 3", 0, "false"),
        ("0.9**8000 * x > 0", 0, "undecided"),
        ("0.9**8000 * x > 0", 1, "undecided"),
        ("sigmoid(100x) + sigmoid(99x) >= 2", 1, "undecided"),
        ("tanh(x) - tanh(2x - 1) >= 0", 1, "proved"),
    ],
)
def test_a_table_is_not_met_by_rounding(neuron, cell, wanted):
    assert status(f"{X}neuron y = {neuron}\ntable {{\nx | y\n1 | {cell}\n1 | {cell}\n}}") == wanted


def test_networks_that_differ_below_rounding_are_not_proved_equal():
    tiny, none, same = (nndsl.parse(f"{X}neuron y = {w} * x") for w in ("0.9**8000", "0", "0.9**8000"))
    assert (tiny.equals(none, 3).status, tiny.equals(same).status) == ("undecided", "proved")


def test_a_clear_comparison_of_rounded_constants_is_still_a_size():
    net = nndsl.parse("input v[1 + (pi > 3) + argmax([1, sqrt(5), 2])]\nneuron y = sum(v)")
    assert len(net.inputs) == 3


@pytest.mark.parametrize(
    ("line", "why"), [("sigmoid(100) & a", "only after rounding"), ("exp(99) % 2", "lost in rounding")]
)
def test_what_rounding_would_decide_is_refused(line, why):
    with pytest.raises(nndsl.Error, match=why):
        nndsl.parse(f"{BITS}neuron y = {line}")


def test_a_warning_blames_the_weight_that_vanished():
    (warning,) = nndsl.parse(f"{X}neuron y = 0.9**8000 * x").warnings
    assert warning.title == "`y` is always 0 in a run" and "rounds to 0" in warning.hint


def test_a_long_chain_of_constants_can_be_pickled():
    compiled = nndsl.parse("neuron y = sum(sqrt(range(3000))) x").compile("numpy")
    assert pickle.loads(pickle.dumps(compiled)).forward([2]) == compiled.forward([2])


FUNCTIONS = {
    name: PRECISE[name]
    for name in ("sigmoid", "softplus", "elu", "relu", "abs", "tanh", "exp", "log", "sqrt", "sin", "cos")
}
OPERATORS = {"+": mpmath.fadd, "-": mpmath.fsub, "*": mpmath.fmul, "/": mpmath.fdiv}


def constant(rng, depth):
    """The text of a random constant, and its value."""
    if not depth:
        text = rng.choice(["1", "2", "0.1", "-0.7", "3", "40", "-300", "1e-20", "1e15", "pi", "0.9**8000"])
        named = {"pi": +mpmath.pi, "0.9**8000": mpmath.mpf("0.9") ** 8000}
        return f"({text})", named.get(text) or mpmath.mpf(text)
    (text, value), (other, second) = constant(rng, depth - 1), constant(rng, rng.randrange(depth))
    op = rng.choice([*FUNCTIONS, *OPERATORS, *OPERATORS, "**", "max", "min"])
    if op in FUNCTIONS and abs(value) < 1e4 and (value > 0 or op not in ("log", "sqrt")):
        return f"{op}({text})", FUNCTIONS[op](value)
    if op == "**" and value:
        power = rng.choice([2, 3, -1, -2, 11, *([0.25, -1.5] if value > 0 else [])])
        return f"({text}**({power}))", value**power
    if op in OPERATORS and (second or op != "/"):
        return f"({text} {op} {other})", OPERATORS[op](value, second)
    return (f"min({text}, {other})", min(value, second)) if op == "min" else (text, value)


def constants(seed, depth):
    """Those that compile, each with the number that a run uses."""
    rng = random.Random(seed)
    while True:
        text, value = constant(rng, rng.randint(1, depth))
        try:
            yield text, value, nndsl.parse(f"neuron y = {text}").ir.nodes[-1].value
        except nndsl.Error as fault:
            assert any(why in str(fault) for why in ("too large", "undefined", "rounds to 0", "comes to 0"))


@pytest.mark.parametrize("seed", range(5))
def test_an_enclosure_holds_the_true_value(seed):
    checked = 0
    with mpmath.workdps(400):
        for text, value, run in itertools.islice(constants(seed, 4), 100):
            if isinstance(run, float) and (found := enclosure(run)):
                assert found.low <= value <= found.high and found.low <= run <= found.high, text
                checked += 1
    assert checked > 50


@pytest.mark.parametrize("seed", range(5))
def test_a_constant_is_never_put_on_the_wrong_side_of_its_float(seed):
    checked = 0
    with mpmath.workdps(400):
        for text, value, run in itertools.islice(constants(seed, 3), 6):
            top, bottom = run.as_integer_ratio()
            gap = value - mpmath.fdiv(top, bottom)
            if abs(gap) > abs(value) * mpmath.mpf(10) ** -300 and isinstance(run, float):
                true, false = ("<", ">=") if gap < 0 else (">", "<=")
                for left in (text, f"({text} * a)", f"({text} + a - 1)"):
                    claim = f"{BITS}assert {left} {{}} {top}/{bottom} when a"
                    assert status(claim.format(true), 3) != "false", claim
                    assert status(claim.format(false), 3) != "proved", claim
                checked += 1
    assert checked


@pytest.mark.parametrize("seed", range(30))
def test_a_circuit_with_intervals_for_weights_can_do_all_that_the_network_can(seed):
    rng = random.Random(seed)
    with mpmath.workdps(400):
        known = {"sqrt(2)": mpmath.sqrt(2), "1": 1, "pi": +mpmath.pi, "tanh(40)": mpmath.tanh(40)}
        terms = [(rng.choice([-1, 1]), rng.choice(list(known))) for _ in range(5)]
        sign, test = rng.choice([(">=", operator.ge), (">", operator.gt), ("==", operator.eq)])
        total = " + ".join(f"({s}) * {w} * {x}" for (s, w), x in zip(terms, ["a", "b", "p", "q", "1"]))
        graph = nndsl.parse(f"{BITS}input p, q: bipolar\nassert {total} {sign} 0").ir
        formula = Formula()
        tick = Question(graph, graph.claims).tick(formula, None)
        loose, found = loosened(formula, tick.broken)
        given = formula.variables(*tick.leaves.values())
        kept = {found[index]: at for at, index in enumerate(given)}
        free = [index for index in loose.variables(found[tick.broken]) if index not in kept]
        for bits in itertools.product((0, 1), repeat=4):
            row = [*bits[:2], 2 * bits[2] - 1, 2 * bits[3] - 1, 1]
            value = mpmath.fsum(s * known[w] * x for (s, w), x in zip(terms, row))
            point = {index: bits[at] for index, at in kept.items()}
            possible = {
                settle(loose, found[tick.broken], point | dict(zip(free, chosen)))
                for chosen in itertools.product((0, 1), repeat=len(free))
            }
            assert (not test(value, 0)) in possible
            assert len(possible) == 1 or abs(value) < 1e-12
