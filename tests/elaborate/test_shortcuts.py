"""Flat sums, templates and the sorting of blocks give the graph that the general code gives."""

import random
import subprocess
import sys

import networkx as nx
import pytest
from example_files import EXAMPLES

import nndsl
from nndsl.elaborate import link, templates
from nndsl.elaborate.expressions import Evaluator

NUMBERS = ["1", "2", "0", "0.5", "1.0", "0.1", "1e-3", "2.5E2", "0.12345678901234567891"]
ONE_ARGUMENT = "step sign bipolar_step relu sigmoid gaussian leaky_relu satlin linear stochastic delay gate_"
FRAMES = [
    *(f"{name}({{}})" for name in ONE_ARGUMENT.split()),
    "{}",
    "{} >= 1",
    "sigmoid({}, slope=c)",
    "sigmoid({}, slope=0.5)",
    "linear(relu({}))",
    "(bipolar_step({}) + 1) / 2",
    "tanh(? a) + {}",
]
SHARED = [
    "input a, b: bit",
    "input x, v[2]",
    "const c = 2",
    "gate gate_(s) -> y {\n  neuron y = tanh(2 s - 1)\n}",
]


def random_program(seed):
    rng = random.Random(seed)
    names, lines = ["a", "b", "x", "v[0]", "v[1]", "c"], list(SHARED)
    for at in range(rng.randint(1, 12)):
        chosen = rng.choices(names, k=rng.choice([1, 2, 3, 10]))
        terms = [
            rng.choice(["{1}", "{0} {1}", "{1} * {0}"]).format(rng.choice(NUMBERS), name) for name in chosen
        ]
        terms.insert(rng.choice([0, len(terms)]), rng.choice(NUMBERS))
        total = terms[0] + "".join(rng.choice([" + ", " - ", " + -"]) + term for term in terms[1:])
        value = rng.choice(names) if rng.random() < 0.15 else rng.choice(FRAMES).format(total)
        lines.append(f"neuron n{at} = {value}")
        names.append(f"n{at}")
    if seed % 2:
        rng.shuffle(lines)
    return "\n".join(lines)


def graphs():
    found = []
    for seed in range(150):
        graph = nndsl.parse(random_program(seed)).ir
        nodes = [(*node[:2], *node[3:]) for node in graph.nodes]
        weights = [tuple(node.weights) for node in graph.nodes if node.op == "sum"]
        neurons = [neuron._replace(span=None) for neuron in graph.neurons]
        found.append((nodes, weights, graph.types, neurons, list(map(str, graph.warnings))))
    return found


@pytest.fixture(scope="module")
def with_shortcuts():
    return graphs()


def test_a_flat_sum_is_evaluated_as_its_tree_is(with_shortcuts, monkeypatch):
    monkeypatch.setattr(Evaluator, "_plain_sum", lambda self, total, scope: self.value(total.chain, scope))
    assert graphs() == with_shortcuts


def test_a_template_makes_the_nodes_that_its_gate_does(with_shortcuts, monkeypatch):
    monkeypatch.setattr(templates, "record", lambda draft, argument, evaluate: (evaluate(), None))
    assert graphs() == with_shortcuts


def test_blocks_are_sorted_as_single_nodes_would_be(monkeypatch):
    node_order, orders = link.node_order, []

    def compared(draft):
        order = node_order(draft)
        whole = nx.DiGraph([(arg, index) for index in order for arg in draft.nodes[index].args])
        whole.add_nodes_from(order)
        orders.append((order, list(nx.lexicographical_topological_sort(whole))))
        return order

    monkeypatch.setattr(link, "node_order", compared)
    graphs()
    assert len(orders) == 150
    for order, wanted in orders:
        assert order == wanted


def test_a_small_run_imports_neither_networkx_nor_a_back_end():
    example = EXAMPLES / "xnor.nn"
    command = [sys.executable, "-X", "importtime", "-m", "nndsl", "run", str(example), "x1=1", "x2=1"]
    imported = subprocess.run(command, check=True, capture_output=True, text=True).stderr.split()
    assert "nndsl.api" in imported
    assert not {"networkx", "llvmlite", "nndsl.passes.lower"} & set(imported)
