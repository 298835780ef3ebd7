"""The order of a diagram's columns, against a search of every order."""

import random
from itertools import combinations, pairwise, permutations, product

import pytest

from nndsl.draw.crossings import minimize_crossings


def crossings(columns, lines):
    place = {
        node: (at, position) for at, column in enumerate(columns) for position, node in enumerate(column)
    }
    return sum(
        place[a][0] == place[c][0] and (place[a][1] - place[c][1]) * (place[b][1] - place[d][1]) < 0
        for (a, b), (c, d) in combinations(lines, 2)
    )


@pytest.mark.parametrize("seed", range(20))
def test_a_small_drawing_crosses_least_and_keeps_its_runs(seed):
    rng, columns = random.Random(seed), [[0, 1, 2], [3, 4, 5, 6], [7, 8, 9, 10]]
    lines = [line for pair in pairwise(columns) for line in product(*pair) if rng.random() < 0.4]
    found = minimize_crossings(columns, lines, [[0, 1, 2], [7, 9]])
    assert [sorted(column) for column in found] == columns
    assert found[0] == [0, 1, 2] and found[2].index(7) < found[2].index(9)
    orders = product(columns[:1], permutations(columns[1]), permutations(columns[2]))
    least = min(crossings(order, lines) for order in orders if order[2].index(7) < order[2].index(9))
    assert crossings(found, lines) == least


def test_a_shuffled_tree_has_no_crossing():
    rng = random.Random(0)
    columns = [rng.sample(range(2**depth - 1, 2 ** (depth + 1) - 1), 2**depth) for depth in range(6)]
    lines = [((node - 1) // 2, node) for node in range(1, 63)]
    assert crossings(minimize_crossings(columns, lines, []), lines) == 0


def test_the_written_order_wins_a_tie():
    columns = [[0, 1], [2, 3, 4, 5], [6, 7]]
    lines = [(0, 2), (0, 3), (1, 4), (1, 5), (2, 6), (4, 6), (3, 7), (5, 7)]
    assert minimize_crossings(columns, lines, []) == columns
