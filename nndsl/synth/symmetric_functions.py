"""Networks for symmetric functions, which depend only on how many of their inputs are on."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise

from nndsl.synth.threshold_identification import Bits
from nndsl.synth.threshold_net import Literal, Net, ThresholdGate


def count_digits(net: Net, literals: Sequence[Literal]) -> list[int]:
    """Adds the binary digits of the count, highest first. Each is one neuron, given those above it."""
    terms = [(literal, 1) for literal in literals]
    digits = []
    for place in reversed(range(len(literals).bit_length())):
        digits.append(net.add(ThresholdGate.of(terms, -(1 << place))))
        terms.append((digits[-1], -(1 << place)))
    return digits


def count_steps(rows: Bits, wanted: Bits) -> tuple[tuple[int, ...], list[int]] | None:
    """For a symmetric function, the inputs that are counted and the counts at which it changes."""
    for inputs in (list(range(len(rows))), _support(rows, wanted)):
        counts = rows[inputs].sum(axis=0)
        on, off = set(counts[wanted].tolist()), set(counts[~wanted].tolist())
        if on and off and not on & off:
            seen = sorted(on | off)
            return tuple(inputs), [now for last, now in pairwise(seen) if (last in on) != (now in on)]
    return None


def _support(rows: Bits, wanted: Bits) -> list[int]:
    """The inputs for which flipping that input alone changes the value in some row."""
    codes = rows.T.astype(object) @ [1 << at for at in range(len(rows))]
    on, off = codes[wanted].tolist(), set(codes[~wanted].tolist())
    return [at for at in range(len(rows)) if any(code ^ 1 << at in off for code in on)]
