"""Two-level logic: a Boolean function as an OR of cubes, each of which is an AND of literals.

A set of rows of a truth table is an integer, with row k in bit k. An input's column is where it is 1.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from itertools import product

Cube = list[int]
"""Literals in the order of their inputs: an input's position if it must be 1, and `~` of that if 0."""


@cache
def columns(width: int) -> list[int]:
    """The columns of a whole truth table that counts up, with the last input changing fastest."""
    if not width:
        return []
    half = 1 << width - 1
    return [((1 << half) - 1) << half, *(column | column << half for column in columns(width - 1))]


def table_cover(table: int, width: int) -> list[Cube]:
    """A cover of a gate's truth table, in which the first input is the lowest bit of a row's number."""
    cubes = prime_cover(columns(width)[::-1], table, 1 << width)
    assert cubes is not None
    return cubes


def prime_cover(
    inputs: Sequence[int], ones: int, rows: int, most: float = math.inf, *, for_reading: bool = False
) -> list[Cube] | None:
    """Cubes that cover just the rows `ones`, with no literal or cube to spare. None if it takes over `most`.

    As in Espresso, an uncovered row is expanded to a prime implicant, and redundant cubes are then dropped.
    `for_reading` starts from the last row and favours the first inputs, so that `a & b` comes before `a & c`.
    """
    everything = (1 << rows) - 1
    ones &= everything
    masks = _literal_rows(inputs, everything)
    found: list[tuple[Cube, int]] = []
    left = ones
    while left:
        if len(found) >= most:
            return None
        row = (left if for_reading else left & -left).bit_length() - 1
        literals = [at if column >> row & 1 else ~at for at, column in enumerate(inputs)]
        if for_reading:
            literals.reverse()
        else:
            # The literal that excludes the most uncovered rows is the best one to lose.
            literals.sort(key=lambda literal: (masks[literal] & left).bit_count())
        cube, covered = _expanded(literals, masks, ones, everything)
        found.append((cube, covered))
        left &= ~covered
    return _irredundant(found)


def prime_implicants(table: int, width: int) -> list[Cube]:
    """All of them, shortest first, for a table as in `table_cover`. It tries 3**width cubes."""
    everything = (1 << (1 << width)) - 1
    masks = _literal_rows(columns(width)[::-1], everything)
    choices = product(*((None, ~at, at) for at in range(width)))
    primes: list[Cube] = []
    for cube in sorted(([literal for literal in row if literal is not None] for row in choices), key=len):
        covered = everything
        for literal in cube:
            covered &= masks[literal]
        if not covered & ~table and not any(set(prime) <= set(cube) for prime in primes):
            primes.append(cube)
    return primes


def _literal_rows(inputs: Sequence[int], everything: int) -> dict[int, int]:
    masks = dict(enumerate(inputs))
    return masks | {~at: everything ^ column for at, column in masks.items()}


def _expanded(literals: list[int], masks: dict[int, int], ones: int, everything: int) -> tuple[Cube, int]:
    """Drops each literal in turn unless that covers a row outside `ones`. Gives the cube and its rows."""
    suffixes = [everything]
    for literal in reversed(literals):
        suffixes.append(suffixes[-1] & masks[literal])
    kept, covered = [], everything
    for literal, later in zip(literals, suffixes[-2::-1]):
        if covered & later & ~ones:
            kept.append(literal)
            covered &= masks[literal]
    return sorted(kept, key=lambda literal: max(literal, ~literal)), covered


def _irredundant(found: list[tuple[Cube, int]]) -> list[Cube]:
    """Without the cubes whose rows the others cover, dropping the last first."""
    prefixes = [0]
    for _, covered in found:
        prefixes.append(prefixes[-1] | covered)
    needed, later = [], 0
    for (cube, covered), earlier in zip(reversed(found), prefixes[-2::-1]):
        if covered & ~(earlier | later):
            needed.append(cube)
            later |= covered
    return needed[::-1]
