"""Training writes numbers, and keeps every comment wherever it stands."""

import random
import re

import numpy as np
import pytest

import nndsl
from nndsl.diagnostics import Source
from nndsl.elaborate.compiler import compile_source
from nndsl.train.write_back import Blanks

# A comment may stand at each `~`.
SCALARS = ["?", "0.5", "- ~ 2", "1 / ~ 3", "sqrt( ~ 2 ~ )", "( ~ 1 + ~ k ~ )"]
VECTORS = [
    "[ ~ S ~ , ~ S ~ ]",
    "[ ~ S, ~ S, ~ ]",
    "2 * ~ [ ~ 1, ~ k ~ ]",
    "( ~ [1, ~ 2] ~ / ~ 3)",
    "tanh( ~ [1, ~ 2])",
    "[ ~ v ~ ]",
]
MATRICES = [
    "[ ~ [ ~ S, ~ S], ~ [S, ~ S ~ ] ~ ]",
    "-0.1 * ~ [ ~ [1, 2], ~ [k, ~ 4], ~ ]",
    "outer( ~ v, ~ [1, ~ 2])",
    "[[1, 2], ~ [3, 4]] @ ~ [[1, 0], ~ [0, 1]]",
    "?",
]


def program(rng):
    text = f"""const k = 3 ~
const v = [1, 2] ~
input x[2] ~
param b = ~ {rng.choice(SCALARS)} ~
param w[2] = ~ {rng.choice(VECTORS)} ~
param W[2, 2] = ~ {rng.choice(MATRICES)} ~
neuron y = w @ (W @ x) + ~ b + ~ ? ~ - ~ (? ~ x[0]) ~
"""
    text = re.sub(r"\bS\b", lambda _: rng.choice(SCALARS), text)
    words = ["a [1, 2]", "? - 3", 'param "q', "] ) }", "1/2 # again", "é"]
    text = re.sub("~", lambda at: f"# {at.start()} {rng.choice(words)}\n" if rng.random() < 0.6 else "", text)
    return text.replace("\n", rng.choice(["\n", "\r\n", "\r"]))


def comments(text):
    return re.findall(r"#[^\r\n]*", text)


def trainable(text):
    return compile_source(Source("net.nn", text), None, trainable=True)


@pytest.mark.parametrize("seed", range(150))
def test_every_comment_stays_and_every_number_arrives(seed):
    rng = random.Random(seed)
    graph = trainable(text := program(rng))
    values = [old if old and rng.random() < 0.3 else rng.randint(-99, 99) / 8 for old in graph.param_values]
    filled = Blanks(graph).fill(values)
    assert comments(filled) == comments(text)
    assert set(re.findall(r"\r\n?|\n", filled)) == set(re.findall(r"\r\n?|\n", text))

    named = {array.element_name(at): float(values[at]) for array in graph.params for at in array.numbers}
    bias, slope = (values[array.first] for array in graph.params if not array.name)
    w = np.array([named["w[0]"], named["w[1]"]])
    W = np.array([[named[f"W[{i}, {j}]"] for j in (0, 1)] for i in (0, 1)])
    x = np.array([0.3, -1.7])
    assert nndsl.parse(filled).forward(x) == pytest.approx(w @ W @ x + named["b"] + bias - slope * x[0])


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_a_comment_stays_beside_its_weight(end):
    text = "param w = 0.5 * [\n  1/sqrt(2),  # of a\n  1,  # of b\n]\nneuron y = w @ [a, b]\n"
    trained = nndsl.parse(text.replace("\n", end)).train([[1, 0], [0, 1]], [2, 3])
    assert trained.source.replace(end, "\n") == (
        "param w = [\n  2,  # of a\n  3,  # of b\n]\nneuron y = w @ [a, b]\n"
    )


def test_a_matrix_too_wide_for_its_line_keeps_its_comments():
    graph = trainable("input x[9]\nparam W = outer(range(9),  # rows\n  range(9))  # all\nlayer y = W @ x\n")
    filled = Blanks(graph).fill([0.125] * 81)
    assert comments(filled) == ["# rows", "# all"]
    assert nndsl.parse(filled).forward([1] * 9).tolist() == [1.125] * 9
