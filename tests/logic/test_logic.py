"""Cube covers, BDDs and threshold forms, each against plain enumeration."""

import random
from fractions import Fraction
from itertools import product

import pytest

import nndsl
from nndsl.logic.bdd import Bdd, BddTooLarge, ThresholdBdd
from nndsl.logic.cube_cover import columns, prime_cover, prime_implicants, table_cover
from nndsl.logic.threshold_form import NotThreshold, threshold_form


def rows_of(cube, width):
    return {r for r in range(1 << width) if all(r >> at & 1 if at >= 0 else not r >> ~at & 1 for at in cube)}


def is_prime(cube, ones, width):
    shorter = ([other for other in cube if other != literal] for literal in cube)
    return rows_of(cube, width) <= ones and not any(rows_of(each, width) <= ones for each in shorter)


@pytest.mark.parametrize("width", range(6))
def test_a_cover_is_exact_prime_and_irredundant(width):
    rng = random.Random(width)
    for _ in range(40):
        table = rng.getrandbits(1 << width)
        ones = {row for row in range(1 << width) if table >> row & 1}
        readable = prime_cover(columns(width)[::-1], table, 1 << width, for_reading=True)
        for cubes in (table_cover(table, width), readable):
            covered = [rows_of(cube, width) for cube in cubes]
            assert set().union(*covered) == ones
            assert all(is_prime(cube, ones, width) for cube in cubes)
            assert all(set().union(*covered[:at], *covered[at + 1 :]) != ones for at in range(len(cubes)))


def test_a_cover_gives_up_past_its_limit():
    parity = 0b10010110
    assert prime_cover(columns(3), parity, 8, 3) is None
    assert len(prime_cover(columns(3), parity, 8, 4)) == 4


def test_the_prime_implicants_of_a_multiplexer_include_the_consensus():
    table = sum(1 << row for row in range(8) if (row >> 1 if row & 1 else row >> 2) & 1)
    assert sorted(prime_implicants(table, 3)) == [[~0, 2], [0, 1], [1, 2]]


def test_the_bdd_of_a_threshold_is_the_bdd_of_its_table():
    rng = random.Random(0)
    for _ in range(100):
        weights = [rng.randint(1, 9) for _ in range(rng.randint(1, 6))]
        needed, width = rng.randint(1, sum(weights)), len(weights)
        totals = [sum(w for at, w in enumerate(weights) if row >> at & 1) for row in range(1 << width)]
        bdd = Bdd(width, 10_000)
        inputs = [bdd.node(level, 0, 1) for level in range(width)]
        diagram = ThresholdBdd(weights, needed, 1000)
        root = diagram.build(inputs, 0, 1, lambda test, yes, no, bdd=bdd: bdd.choose(test, no, yes))
        assert root == bdd.lookup(sum(1 << row for row, t in enumerate(totals) if t >= needed), inputs)
        for value in (0, 1):
            total = sum(weights[at] * bit for at, bit in bdd.assignment(root, value).items())
            assert (total >= needed) == value
    with pytest.raises(BddTooLarge):
        ThresholdBdd([1] * 20, 10, 50)


def test_a_threshold_form_is_the_sum_in_whole_numbers():
    graph = nndsl.parse("input a: bit\ninput b: bipolar\nneuron s = a / 3 - b\nneuron y = 0.5 s + a + 0.1").ir
    form = threshold_form(graph, graph.output_nodes[0], Fraction(1, 4))
    for bits in product((0, 1), repeat=2):
        a, b = bits[0], 2 * bits[1] - 1
        total = form.bias + sum(weight * bits[source] for source, weight in zip(form.sources, form.weights))
        assert Fraction(total, form.scale) == (Fraction(a, 3) - b) / 2 + a + Fraction(1, 10) - Fraction(1, 4)


def test_a_real_source_has_no_threshold_form():
    graph = nndsl.parse("input a: bit\ninput x\nneuron y = a + x").ir
    with pytest.raises(NotThreshold) as caught:
        threshold_form(graph, graph.output_nodes[0])
    assert graph.names[caught.value.node] == "x"


def test_a_wide_min_or_max_of_bits_is_one_threshold():
    net = nndsl.parse("input x[12]: bit\nneuron y = max(x)\nneuron z = min(x)\noutput y, z")
    rows = list(product((0, 1), repeat=12))
    wanted = [[any(row), all(row)] for row in rows]
    assert net.compile("native").forward(rows).tolist() == wanted
    assert net.minimize().forward(rows).tolist() == wanted
