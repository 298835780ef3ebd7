"""Each method of proof against brute force, on random networks."""

import itertools
import random
import re
from fractions import Fraction

import mpmath
import numpy as np
import programs
import pytest
from formula_oracle import precisely

import nndsl
from nndsl.runtime.interpreter import Interpreter
from nndsl.verify import model_checking, sat_sweeping
from nndsl.verify.bdd_search import decide_by_diagram
from nndsl.verify.bounding.branch_and_bound import BranchAndBound
from nndsl.verify.bounding.layers import Layers
from nndsl.verify.bounding.linear_bounds import LinearBounds
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.claim_formula import Question
from nndsl.verify.formula import Formula
from nndsl.verify.portfolio import finish
from nndsl.verify.smt import solve_exactly
from nndsl.verify.solve import circuit_of

SEEDS = range(40)


def small(seed, most, **options):
    """A random program on at most `most` bits, with a claim that is often nearly true."""
    texts = (programs.on_bits(1000 * seed + at, **options) for at in itertools.count())
    text = next(text for text in texts if int(re.search(r"v\[(\d+)\]", text)[1]) <= most)
    rng, names = random.Random(seed), re.findall(r"neuron (n\d+)", text)
    a, b, c = (rng.choice(names) for _ in range(3))
    claim = rng.choice([f"{a} + {b} + {c} < 3", f"{a} >= {b}", f"{a} * {b} <= max({c}, 0.5)", f"{a} != 0"])
    return nndsl.parse(f"{text}\nassert {claim}{rng.choice(['', f' when {c} <= 0', ' when v[0] > 0'])}")


def all_rows(graph):
    return list(itertools.product(*(graph.types[node][:2] for node in graph.input_nodes)))


def brute_force(graph):
    """How many ticks the shortest failure takes, or None; and whether the `when` is ever met."""
    (claim,) = graph.claims
    interpreter = Interpreter(graph, [*claim.holds, *claim.when])
    seen, level, met = set(), [None], False
    for length in itertools.count(1):
        following = []
        for memory, row in itertools.product(level, all_rows(graph)):
            values = interpreter.tick(row, memory)
            if all(values[node] for node in claim.when):
                met = True
                if not all(values[node] for node in claim.holds):
                    return length, True
            after = interpreter.remember(values)
            if after and tuple(after.values()) not in seen:
                seen.add(tuple(after.values()))
                following.append(after)
        if not (level := following):
            return None, met


def agrees(net):
    length, met = brute_force(net.ir)
    (verdict,) = net.check().verdicts
    assert verdict.status == ("proved" if met and not length else "false")
    assert length == (verdict.counterexample and len(verdict.counterexample.inputs))
    return length


def test_the_seeds_reach_the_methods_that_need_a_circuit_or_delays():
    """The two tests below leave a method out where it does not apply."""
    circuits = 0
    for seed in SEEDS:
        graph, formula = small(seed, 8, pure=seed % 2 == 0).ir, Formula()
        root = Question(graph, graph.claims).tick(formula, None).broken
        circuits += bool((variables := formula.variables(root)) and circuit_of(formula, variables, [root]))
    graphs = [small(seed, 2, delays=True, pure=seed % 2 == 0).ir for seed in SEEDS[:20]]
    assert circuits >= 10 and sum(bool(Question(graph, graph.claims).delays) for graph in graphs) >= 10


@pytest.mark.parametrize("seed", SEEDS)
def test_every_method_agrees_with_brute_force(seed):
    net = small(seed, 8, pure=seed % 2 == 0)
    broken = agrees(net) is not None
    formula = Formula()
    root = Question(net.ir, net.ir.claims).tick(formula, None).broken
    searches = [solve_exactly(formula, root), BranchAndBound(formula, root).search()]
    variables = formula.variables(root)
    if variables and (circuit := circuit_of(formula, variables, [root])):
        searches += [
            sat_sweeping.sweep(circuit),
            sat_sweeping.enumerate_native(circuit.graph),
            decide_by_diagram(circuit),
        ]
    for search in searches:
        point, how = finish(search, 600)
        assert (point is not None) == broken, how
        assert point is None or settle(formula, root, point), how


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_search_and_induction_find_the_shortest_run(seed):
    net = small(seed, 2, delays=True, pure=seed % 2 == 0)
    length, question = agrees(net), Question(net.ir, net.ir.claims)
    for method in (model_checking.explore, model_checking.induct) if question.delays else ():
        rows, how, _ = finish(method(question, lambda tick: tick.broken), 600)
        assert (rows and len(rows)) == length, how


@pytest.mark.parametrize("seed", SEEDS)
def test_sweeping_tells_apart_what_few_patterns_cannot(seed, monkeypatch):
    monkeypatch.setattr(sat_sweeping, "PATTERNS", 2)
    net = small(seed, 16, pure=True)
    text = net.source.rpartition("\nassert")[0]
    number = random.Random(seed).choice(list(re.finditer(r"\d+\.\d+", text)))
    other = nndsl.parse(f"{text[: number.start()]}{float(number[0]) + 0.1:.1f}{text[number.end() :]}")
    rows = np.array(all_rows(net.ir))
    same = np.array_equal(*(each.compile("numpy").forward(rows) for each in (net, other)))
    monkeypatch.setattr("nndsl.verify.solve.SMALL_WORK", 0)
    monkeypatch.setattr("nndsl.verify.solve.NATIVE_WORK", 0)
    assert net.equals(other).status == ("proved" if same else "false")


@pytest.mark.parametrize("seed", SEEDS[: len(SEEDS) // 2])
def test_rectifiers_are_bounded_exactly_at_their_peak(seed):
    """With one real input, the highest value is at an end or a kink, so it can be found by trying those."""
    rng = random.Random(seed)
    units = [[Fraction(rng.randint(-9, 9) or 1, 10) for _ in range(3)] for _ in range(5)]
    total = " + ".join(f"({out}) * relu(({w}) * x + ({b}))" for w, b, out in units)
    places = [-2, 2, *(-b / w for w, b, _ in units if abs(b / w) <= 2)]
    peak = max(sum(out * max(w * x + b, 0) for w, b, out in units) for x in places)
    text = f"input x: real in [-2, 2]\nneuron y = {total}\nassert y <= {peak}\nassert y < {peak}"
    assert [verdict.status for verdict in nndsl.parse(text).check().verdicts] == ["proved", "false"]


@pytest.mark.parametrize("seed", SEEDS)
def test_bounds_hold_every_true_value(seed):
    text = programs.on_reals(seed)
    graph = nndsl.parse(f"{text}\nassert {re.search(r'output (.*)', text)[1].split(',')[0]} < 0.3").ir
    formula = Formula()
    root = Question(graph, graph.claims).tick(formula, None).broken
    bounds, rng = Layers(formula, [root]), np.random.default_rng(seed)
    low = rng.uniform(-2, 1, (5, len(bounds.variables)))
    high = low + rng.random(low.shape) * [[0], [1e-9], [0.02], [0.3], [3]]
    sweep = LinearBounds(bounds, bounds.ranges(low, high), tight=True)
    for box, part in itertools.product(
        range(len(low)), (rng.random(low.shape[1]), rng.random(low.shape[1]).round())
    ):
        point = np.clip(low[box] + part * (high - low)[box], low[box], high[box])
        with mpmath.workdps(60):
            values = precisely(formula, root, dict(zip(bounds.variables, map(mpmath.mpf, point))))
            for index, (layer, at) in bounds.places.items():
                least, most = (float(end[box, at]) for end in sweep.values[layer])
                assert least <= values[index] <= most, formula.nodes[index].op
