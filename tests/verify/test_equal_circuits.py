"""Circuits that are equal in ways that a SAT solver, or induction on equal delays, cannot see alone."""

import random
from itertools import product

import pytest

import nndsl
from nndsl.logic.circuit import AND_OR, MAJORITY, PARITY, Circuit, read, simulate
from nndsl.logic.cube_cover import columns
from nndsl.verify import cut_points, sat_sweeping
from nndsl.verify.claim_formula import Question
from nndsl.verify.invariants import ZERO, Invariants
from nndsl.verify.portfolio import finish


def leaves(width):
    graph = nndsl.parse(f"input x[{width}]: bit\nneuron y = x[0] & x[1]").ir
    return Circuit(graph, []), [2 * at for at in range(1, width + 1)]


@pytest.mark.parametrize("needed", [20, 21])
def test_sweeping_compares_adders_in_two_orders_over_logic(needed):
    rng, (circuit, inputs) = random.Random(0), leaves(60)
    terms = [(1, circuit.gate(MAJORITY, *rng.sample(inputs, 3))) for _ in range(40)]
    one = circuit._adder_tree(terms, 20, 40)
    other = circuit._adder_tree(rng.sample(terms, 40), needed, 40)
    circuit.outputs = [circuit.gate(PARITY, one, other, 0)]
    assert (finish(sat_sweeping.sweep(circuit), 120).point is None) == (needed == 20)


@pytest.mark.parametrize("tabulated", [0, 16])
def test_signals_that_are_equal_over_a_cut_are_equal(tabulated, monkeypatch):
    monkeypatch.setattr(cut_points, "MOST_TABULATED", tabulated)
    rng, (circuit, signals), proved = random.Random(1), leaves(3), 0
    for _ in range(25):
        sources = [signal ^ rng.getrandbits(1) for signal in rng.sample(signals, 3)]
        signals.append(circuit.gate(rng.choice([AND_OR, MAJORITY]), *sources))
    values, cuts = simulate(circuit, columns(3)), cut_points.CutPoints(circuit.gates, 10**9)
    for a, b in product(range(8, 2 * len(values)), range(2 * len(values))):
        if b >> 1 < a >> 1 and ((shared := cuts.equal_above_shared(a, b)) or cuts.equal_nearby(a, b)):
            proved += shared
            assert read(values, a, 8) == read(values, b, 8)
    assert proved > 5


def test_invariants_pair_opposite_bipolar_and_constant_delays():
    graph = nndsl.parse("""
        input x, z: bit
        neuron a = delay(x)
        neuron opposite = delay(NOT(x), init=1)
        neuron bipolar = delay(2 x - 1, init=-1)
        neuron other = delay(z)
        neuron never = delay(a & opposite)
        neuron always = delay(a | opposite)
        assert bipolar + other + never + always < 4
    """).ir
    invariants = Invariants(Question(graph, graph.claims))
    finish(invariants.prove(), 120)
    names = {**graph.names, ZERO: "0"}
    assert {frozenset(map(names.get, group)) for group in invariants.groups} == {
        frozenset(["a", "opposite", "bipolar"]),
        frozenset(["0", "never", "always"]),
        frozenset(["other"]),
    }


def test_a_register_equals_one_that_holds_the_opposite():
    """It can hold its state unread for ever, so induction needs to know that the cells are opposite."""
    text = """input x[20]: bit
        layer held[19] = delay((x[1] & {}) | (~x[1] & held), init={})
        neuron y = x[0] & {}"""
    plain = nndsl.parse(text.format("(x[1:] ^ x[:19])", 0, "(sum(held) >= 19)") + "\noutput y")
    for least, status in ((0, "proved"), (1, "false")):
        other = text.format("~(x[1:] ^ x[:19])", 1, f"(sum(held) <= {least})") + "\noutput y"
        assert plain.equals(nndsl.parse(other)).status == status
