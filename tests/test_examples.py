"""Every example carries its own answer, as a table or a claim."""

import itertools
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import nndsl
from nndsl.backends.interpreter import Interpreter

EXAMPLES = sorted((Path(__file__).parent.parent / "examples").glob("*.nn"))
pytestmark = pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)


def run(graph, roots, rows):
    """The values on each row. Rows are ticks where there are delays."""
    interpreter, memory = Interpreter(graph, roots), None
    for tick, row in enumerate(rows):
        values = interpreter.tick(row, memory, tick=tick)
        memory = interpreter.remember(values)
        yield values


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


def test_has_an_answer_and_no_warning(path):
    net = nndsl.load(path)
    assert net.ir.tables or net.ir.claims
    assert not net.warnings


def test_claims_hold(path):
    graph = nndsl.load(path).ir
    for claim, rows in itertools.product(graph.claims, sequences(graph)):
        for row, values in zip(rows, run(graph, [*claim.holds, *claim.when], rows)):
            if all(values[node] for node in claim.when):
                assert all(values[node] for node in claim.holds), (claim.span.text, row)


def test_tables_hold(path):
    graph = nndsl.load(path).ir
    for table in graph.tables:
        roots = [node for port in table.columns for node in (*port.nodes, port.choice) if node is not None]
        for row, values in zip(table.rows, run(graph, roots, [row.inputs for row in table.rows])):
            for port, cell in zip(table.columns, row.expected):
                if cell.value is not None:
                    found = values[port.choice if cell.label else port.nodes[0]]
                    assert abs(found - cell.value) <= cell.tolerance + 1e-12, (port.name, row.span.text)


@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_back_ends_match_the_interpreter(path, backend):
    net = nndsl.load(path)
    rows = [row.inputs for table in net.ir.tables for row in table.rows] or sequences(net.ir)[0]
    method = "simulate" if net.ir.delays else "forward"
    found, wanted = (
        getattr(net.compile(name), method)(np.array(rows, float), seed=1) for name in (backend, "interpreter")
    )
    np.testing.assert_allclose(found, wanted, rtol=1e-9, atol=1e-12)
