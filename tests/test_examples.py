"""Every example carries its own answer, as a table or a claim."""

import itertools
import random
import re
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest
from example_files import FINISHED

import nndsl
from nndsl.verify import each_verdict
from nndsl.verify.claims import Effort

MOST_MUTANTS = 100


def for_each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


def sample(graph, rng):
    row = []
    for port in graph.inputs:
        chosen = rng.choice(port.nodes)
        for node in port.nodes:
            low, high, grid = graph.types[node]
            low, high = max(low, -10), min(high, 10)
            part = rng.randint(0, 1) if grid else Fraction(rng.randint(0, 100), 100)
            row.append(int(node == chosen) if port.labels else low + (high - low) * part)
    return row


def sequences(graph):
    rng = random.Random(0)
    kinds = [graph.types[node] for node in graph.input_nodes]
    few_bits = len(kinds) <= 10 and all(kind.grid for kind in kinds)
    if few_bits and not graph.delays and not any(port.labels for port in graph.inputs):
        return [list(itertools.product(*((kind.low, kind.high) for kind in kinds)))]
    return [[sample(graph, rng) for _ in range(20)] for _ in range(10)]


@for_each(FINISHED)
def test_has_an_answer_and_no_warning(path):
    net = nndsl.load(path)
    assert net.ir.tables or net.ir.claims
    assert not net.warnings


@for_each(FINISHED)
def test_is_proved(path):
    report = nndsl.load(path).check()
    assert report.ok, str(report)


def mutants(text):
    """The text with one weight changed: a number raised by 1 or made 0, or a term negated or doubled."""
    code = re.sub(r"#.*|^table.*\n(.*\n)*?}|^(assert|input).*", lambda m: " " * len(m[0]), text, flags=re.M)
    numbers = re.finditer(r"(?<![\w.=])\d+(\.\d+)?", code)
    changes = [(m, new) for m in numbers for new in (str(Decimal(m[0]) + 1), "0")]
    for term in re.finditer(r" ([-+–]) (?=[a-z])", code):
        changes += [(term, " - " if term[1] == "+" else " + "), (term, f"{term[0]}2 ")]
    changes = random.Random(0).sample(changes, min(len(changes), MOST_MUTANTS))
    return [text[: place.start()] + new + text[place.end() :] for place, new in changes]


def behaviour(net, runs):
    interpreter = net.compile("interpreter")
    method = interpreter.simulate if net.ir.delays else interpreter.forward
    return np.array([method(np.array(rows, float), seed=1) for rows in runs], float)


def has_written_weights(path):
    """Learnt weights answer to a sample of rows, not to a whole function."""
    text = path.read_text("utf-8")
    return bool(mutants(text)) and not re.search("^param ", text, re.M)


@for_each(list(filter(has_written_weights, FINISHED)))
def test_a_changed_weight_is_caught_if_it_changes_the_function(path):
    net = nndsl.load(path)
    runs = sequences(net.ir)[:3]
    before, caught, missed = behaviour(net, runs), 0, []
    for text in mutants(net.source):
        try:
            mutant = nndsl.parse(text, str(path))
            if (mutant.inputs, mutant.outputs) != (net.inputs, net.outputs):
                continue  # The number was a size.
        except nndsl.Error:
            continue
        with suppress(nndsl.Error):  # A mutant that is undefined on some row has changed too.
            if np.allclose(behaviour(mutant, runs), before, rtol=0, atol=1e-6):
                continue
        if any(verdict.status == "false" for verdict in each_verdict(mutant.ir, Effort())):
            caught += 1
        else:
            missed += set(text.splitlines()) - set(net.source.splitlines())
    assert caught and not missed


@pytest.mark.parametrize("backend", ["numpy", "native"])
@for_each(FINISHED)
def test_back_ends_match_the_interpreter(path, backend):
    net = nndsl.load(path)
    rows = [row.inputs for table in net.ir.tables for row in table.rows] or sequences(net.ir)[0]
    method = "simulate" if net.ir.delays else "forward"
    found, wanted = (
        getattr(net.compile(name), method)(np.array(rows, float), seed=1) for name in (backend, "interpreter")
    )
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)
