"""The networks whose pictures must be fit for a slide."""

from itertools import combinations

from corpus import PROGRAMS
from example_files import FINISHED, example_path

import nndsl

FILES = [*FINISHED, *sorted(PROGRAMS.glob("*.nn"))]
ODD_LABELS = ["</svg><script>&amp;", '$a^$ "q" \\', "_it's"]
ODD = r"""
input kind: {"<b>&", "$\\frac$"}
input u, v
layer c = softmax([u + kind[0], v - 2 kind[1], 0.3])
output c: {"</svg><script>&amp;", "$a^$ \"q\" \\", "_it's"}
"""


def example(name):
    return nndsl.load(example_path(name))


def overlapping(boxes):
    """Each box is (words, left, top, right, bottom)."""
    return [
        (a[0], b[0])
        for a, b in combinations(boxes, 2)
        if min(a[3], b[3]) > max(a[1], b[1]) and min(a[4], b[4]) > max(a[2], b[2])
    ]
