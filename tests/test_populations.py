"""Populations against neat-python's own `activate`, and against each network alone."""

import copy
import math
import pickle
import random
import runpy
from pathlib import Path
from types import SimpleNamespace

import neat
import numpy as np
import pandas as pd
import pytest

import nndsl
from nndsl import populations

ACTIVATIONS = dict(neat.activations.ActivationFunctionSet().functions)
AGGREGATIONS = dict(neat.aggregations.AggregationFunctionSet().functions)
BOUNDED = ["sigmoid", "tanh", "gauss", "clamped", "hat", "sin"]
INPUTS, OUTPUTS = [-1, -2, -3], [0, 1]


def network(rng, recurrent=False, activations=BOUNDED):
    """With nodes that nothing feeds, outputs that are never evaluated, and links that stand twice."""
    keys = [*range(2, rng.randint(2, 8)), *rng.sample(OUTPUTS, rng.randint(0, 2))]
    nodes = []
    for at, key in enumerate(keys):
        earlier = INPUTS + ([*keys, *OUTPUTS, 99] if recurrent else keys[:at])
        sources = rng.choices(earlier, k=rng.randint(0, 5))
        links = [(source, rng.gauss(0, 0.2 if source >= 0 else 1)) for source in sources]
        functions = ACTIVATIONS[rng.choice(activations)], rng.choice(list(AGGREGATIONS.values()))
        nodes.append((key, *functions, rng.gauss(0, 1), rng.uniform(0.2, 1), links))
    return (neat.nn.RecurrentNetwork if recurrent else neat.nn.FeedForwardNetwork)(INPUTS, OUTPUTS, nodes)


def one_node(activation="sigmoid", links=((-1, 1.0),), bias=0.0, aggregation="sum"):
    node = 0, ACTIVATIONS.get(activation, activation), AGGREGATIONS[aggregation], bias, 1.0, list(links)
    return neat.nn.FeedForwardNetwork([-1], [0], [node])


def test_every_activation(processor):
    nets = [one_node(name) for name in ACTIVATIONS]
    X = np.array([0, 1e-9, 1, -1, 3.4, -3.5, 12, -13, 61, -70, *np.linspace(-2, 2, 41)])[:, None]
    expected = [[net.activate(row) for row in X.tolist()] for net in nets]
    pop = nndsl.population(nets)
    np.testing.assert_allclose(pop.forward(X), expected, rtol=1e-12, atol=1e-14)
    steps = [pop.start().step(np.tile(row, (len(nets), 1))) for row in X]
    np.testing.assert_array_equal(np.swapaxes(steps, 0, 1), pop.forward(X))


@pytest.mark.parametrize("rows", [1, 4, 33, 700])
@pytest.mark.parametrize("threads", [1, 2])
def test_forward_gives_each_networks_own_answers(rows, threads, monkeypatch):
    monkeypatch.setattr(populations, "TABLE_VALUES", 300)
    monkeypatch.setattr(populations, "THREAD_WORK", 1000)
    rng = random.Random(rows)
    nets, X = [network(rng) for _ in range(40)], np.random.default_rng(rows).normal(size=(rows, 3))
    expected = [[net.activate(row) for row in X.tolist()] for net in nets]
    np.testing.assert_allclose(nndsl.population(nets, threads).forward(X), expected, atol=1e-11)


@pytest.mark.parametrize("seed", range(4))
def test_each_network_steps_on_its_own_row_with_its_own_state(seed, monkeypatch):
    monkeypatch.setattr(populations, "TABLE_VALUES", 300)
    monkeypatch.setattr(populations, "THREAD_WORK", 1000)
    rng = random.Random(seed)
    nets = [network(rng, recurrent=rng.random() < 0.7) for _ in range(40)]
    given = [nndsl.from_neat(net) if rng.random() < 0.2 else net for net in nets]
    X = np.random.default_rng(seed).normal(size=(8, 40, 3))
    expected = [[net.activate(row) for net, row in zip(nets, rows)] for rows in X.tolist()]
    pop = nndsl.population(given)
    for run in (pop.start(), pickle.loads(pickle.dumps(pop)).start()):
        for _ in range(2):
            np.testing.assert_allclose([run.step(rows) for rows in X], expected, atol=1e-10)
            run.reset()


def test_nndsls_networks_keep_their_exactness_draws_and_errors():
    sources = ["step(a + b - 0.8)", "a + b + noise()", "sqrt(a) + b"]
    nets = [nndsl.parse(f"input a, b\nneuron y = {source}") for source in sources]
    pop, X = nndsl.population(nets), [[0.1, 0.7], [4, 0]]
    got = pop.forward(X, seed=1)
    assert got[[0, 2], :, 0].tolist() == [[1, 1], [pytest.approx(math.sqrt(0.1) + 0.7), 2]]
    np.testing.assert_allclose(got[1], nets[1].forward(X, seed=1))
    np.testing.assert_array_equal(pop.forward(pd.DataFrame(X, columns=["a", "b"])[["b", "a"]], seed=1), got)
    np.testing.assert_array_equal(pop.forward(X[0], seed=1), got[:, 0])
    assert pop.forward(np.empty((0, 2))).shape == (3, 0, 1)
    with pytest.raises(nndsl.Error, match="network 2: `y` is undefined, at row 1"):
        pop.forward([[1, 1], [-1, 1]])
    with pytest.raises(nndsl.Error, match="network 2: `y` is undefined"):
        pop.start().step([[1, 1], [1, 1], [-1, 1]])


def test_nodes_out_of_order_are_sorted_as_the_importer_does():
    identity, total = ACTIVATIONS["identity"], AGGREGATIONS["sum"]
    nodes = [(0, identity, total, 0.0, 1.0, [(5, 2.0)]), (5, identity, total, 1.0, 1.0, [(-1, 1.0)])]
    pop = nndsl.population([one_node("identity"), neat.nn.FeedForwardNetwork([-1], [0], nodes)])
    assert pop.forward([[3]]).ravel().tolist() == [3, 8]


@pytest.mark.parametrize(
    "odd, words",
    [
        (network(random.Random(0)), "network 1 has 3 inputs and 2 outputs, but network 0 has 1 input and 1"),
        (neat.DefaultGenome(1), "network 1 is a `DefaultGenome`"),
        (one_node(lambda z: z), "network 1: node 0 uses .*custom"),
        (one_node(links=[(-1, math.inf)]), "network 1: node 0 has `inf`"),
        (one_node(bias="1"), "network 1: node 0 has"),
        (one_node(links=[(7, 1.0)]), "network 1: node 0 takes a value from 7"),
        (nndsl.parse("neuron y = ? x"), "network 1: this network still has a `\\?`"),
    ],
)
def test_a_network_that_does_not_fit_is_named(odd, words):
    with pytest.raises(nndsl.Error, match=words):
        nndsl.population([one_node(), odd, one_node()])


def test_refusals():
    pop = nndsl.population([one_node(), one_node()])
    recurrent = nndsl.population([one_node(), nndsl.parse("neuron y = delay(x)")])
    for call, words in [
        (lambda: nndsl.population([]), "at least one"),
        (lambda: nndsl.population(one_node()), "a list of networks"),
        (lambda: nndsl.population([one_node()], threads=0), "`threads`"),
        (lambda: pop.forward([[1, 2]]), "shape"),
        (lambda: pop.forward(np.array([[1], [np.nan]])), "input 0 cannot be nan, at row 1"),
        (lambda: pop.start().step([[1]]), r"shape \(2, 1\)"),
        (lambda: pop.start().step([[1], [np.inf]]), "cannot be inf, at the row of network 1"),
        (lambda: recurrent.forward([[1]]), "network 1 is recurrent"),
    ]:
        with pytest.raises(nndsl.Error, match=words):
            call()


def test_without_llvm_the_answers_are_the_same(monkeypatch):
    monkeypatch.setattr(populations, "has_llvm", lambda: False)
    monkeypatch.setattr("nndsl.runtime.choose_backend.has_llvm", lambda: False)
    nets = [network(random.Random(seed)) for seed in range(5)]
    expected = [net.activate([1, 2, 3]) for net in nets]
    np.testing.assert_allclose(nndsl.population(nets).forward([1, 2, 3]), expected, atol=1e-11)


@pytest.fixture(scope="module")
def example():
    return SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[1] / "examples/evolution/evolve.py")))


def test_the_example_evolves_xor(example):
    winner = example.evolve("xor")
    assert [round(winner.activate([a, b])[0]) for a in (0, 1) for b in (0, 1)] == [0, 1, 1, 0]


def test_the_example_evolves_a_controller(example):
    winner = example.evolve("cart-pole")
    for start in example.STARTS:
        cart = np.array([start], float)
        for _ in range(example.TICKS):
            cart = example.moved(cart, 10 if winner.activate(cart[0].tolist())[0] >= 0.5 else -10)
            assert abs(cart[0, 0]) < 2.4 and abs(cart[0, 2]) < math.radians(12)


@pytest.mark.parametrize("branch", [copy.copy, copy.deepcopy])
def test_a_copy_of_a_run_has_states_of_its_own(branch):
    node = 0, ACTIVATIONS["identity"], AGGREGATIONS["sum"], 0.0, 1.0, [(-1, 1.0), (0, 1.0)]
    totals = [neat.nn.RecurrentNetwork([-1], [0], [node]), nndsl.parse("neuron y = delay(y) + x")]
    run = nndsl.population(totals).start()
    run.step([[1], [1]])
    other = branch(run)
    assert other.step([[10], [10]]).tolist() == [[11], [11]]
    assert run.step([[2], [2]]).tolist() == [[3], [3]]


def test_a_run_does_not_go_on_with_its_networks_on_different_ticks():
    total, logarithm = nndsl.parse("neuron y = delay(y) + x"), nndsl.parse("neuron y = log(x)")
    run = nndsl.population([total, logarithm]).start()
    with pytest.raises(nndsl.Error, match="network 1: `y` is undefined"):
        run.step([[1], [-1]])
    with pytest.raises(nndsl.Error, match="on different ticks"):
        run.step([[1], [1]])
    run.reset()
    assert run.step([[1], [1]]).tolist() == [[1], [0]]
