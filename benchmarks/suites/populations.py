"""A generation of an evolution: fresh networks, with all their set-up counted."""

from functools import partial

import numpy as np

import nndsl

from ..measure import Case, Peer, best_times, race
from ..results import Result

NUMPY_ACTIVATIONS = {
    "sigmoid_activation": lambda z: 1 / (1 + np.exp(-np.clip(5 * z, -60, 60))),
    "tanh_activation": lambda z: np.tanh(2.5 * z),
    "relu_activation": lambda z: np.maximum(z, 0),
}


def genomes(count, **options):
    from ..networks import genomes  # Needs neat-python, which the other suites can do without.

    return genomes.generate(count, **options)


def by_hand(net, columns):
    values = dict(zip(net.input_nodes, columns))
    for key, activation, _, bias, response, links in net.node_evals:
        total = sum(weight * values[source] for source, weight in links)
        values[key] = NUMPY_ACTIVATIONS[activation.__name__](bias + response * total)
    return np.stack([values[key] for key in net.output_nodes], axis=1)


def run_rows(peer, target, shape, settings):
    nets = genomes(settings.rows(150), **shape)
    X = np.random.default_rng(1).uniform(-1, 1, (1000, len(nets[0].input_nodes)))
    rows, columns = X.tolist(), X.T.copy()
    calls = {
        "neat-python": lambda: np.array([[net.activate(row) for row in rows] for net in nets]),
        "numpy by hand": lambda: np.array([by_hand(net, columns) for net in nets]),
    }
    peers = [Peer(peer, lambda: [calls[peer]])]
    return race(
        settings, lambda: nndsl.population(nets, 1).forward(X), peers, len(nets), target, "ns/network"
    )


def run_ticks(shape, settings):
    nets = genomes(settings.rows(150), **shape)
    X = np.random.default_rng(1).uniform(-1, 1, (200, len(nets), len(nets[0].input_nodes)))
    lists = X.tolist()

    def ours():
        step = nndsl.population(nets, 1).start().step
        return np.array([step(rows) for rows in X])

    def theirs():
        for net in nets if shape.get("recurrent") else ():
            net.reset()
        return np.array([[net.activate(row) for net, row in zip(nets, rows)] for rows in lists])

    return race(settings, ours, [Peer("neat-python", lambda: [theirs])], len(nets), 10, "ns/network")


def run_scaling(settings):
    nets, X = genomes(settings.rows(10_000)), np.random.default_rng(1).uniform(-1, 1, (100, 4))
    tenth = nets[: len(nets) // 10]
    calls = [lambda own=own: nndsl.population(own, 1).forward(X) for own in (nets, tenth)]
    whole, part = best_times(calls, settings.budget)
    peers = {"a tenth the size": part * 1e9 / len(tenth)}
    return Result(whole * 1e9 / len(nets), "ns/network", 2 / 3, peers)


MIXED = {
    "inputs": 7,
    "outputs": 3,
    "activations": ("sigmoid", "gauss", "sin", "hat", "softplus", "clamped", "selu"),
    "aggregations": ("sum", "sum", "sum", "mean", "max", "product"),
    "seed": 1,
}
POPULATIONS = [
    Case(name, run, held_out, "float64")
    for name, run, held_out in [
        ("150 networks, 1,000 rows", partial(run_rows, "neat-python", 100, {}), False),
        ("the same, beside numpy", partial(run_rows, "numpy by hand", 2, {}), False),
        ("150 networks, 200 ticks", partial(run_ticks, {}), False),
        ("150 recurrent networks, 200 ticks", partial(run_ticks, {"recurrent": True}), False),
        ("10,000 networks", run_scaling, False),
        ("mixed functions, 1,000 rows", partial(run_rows, "neat-python", 100, MIXED), True),
        ("mixed functions, 200 ticks", partial(run_ticks, MIXED), True),
    ]
]
