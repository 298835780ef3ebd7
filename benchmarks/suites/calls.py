"""Other ways to call native code: a row at a time, a tick at a time, and on two threads."""

from dataclasses import replace
from functools import partial

import numpy as np

import nndsl

from .. import machine
from ..measure import Case, Peer, race
from ..networks import corpus, dense, irregular
from ..peers.dense import onnx_one_row_calls
from ..peers.irregular import neat_calls, numba_unrolled
from ..results import NotRun
from .common import ACAS_SHAPE, native, real_rows


def one_row(settings, net, text, peer, build, target):
    X = real_rows(net, 200, settings.dtype)
    rows, forward = list(X), native(text, settings.dtype).forward
    peers = [Peer(peer, partial(build, net, X))]
    return race(settings, lambda: [forward(row) for row in rows], peers, len(X), target, "ns/call")


def run_dense_row(sizes, activation, target, settings):
    net = dense.generate(sizes, activation)
    return one_row(settings, net, net.text(), "ONNX Runtime", onnx_one_row_calls, target)


def run_grown_row(settings):
    return one_row(settings, corpus.grown(), corpus.program("grown"), "neat-python", neat_calls, 20)


def simulate_case(size, delays, held_out=False, **shape):
    def run(settings):
        net = irregular.generate(size, delays=delays, seed=size, **shape)
        X = real_rows(net, settings.rows(1_000_000), settings.dtype)
        peer = Peer("numba", lambda: [partial(numba_unrolled(net, X.dtype), X)])
        ours = partial(native(net.text(), settings.dtype).simulate, X)
        return race(settings, ours, [peer], len(X), 1, "ns/tick")

    kinds = "/".join(shape.get("activations", ["mixed"]))
    return Case(f"{size} {kinds} neurons, {delays} delays", run, held_out)


def run_step(backend, settings):
    """ONNX Runtime gets the network of one tick, and its caller feeds the state back in."""
    net, state = dense.generate((12, 16, 8), "tanh"), 8
    X = real_rows(net, 200, settings.dtype)[:, :-state].copy()
    text = net.text().replace("input h0[12]", "input x[4]\nlayer h0[12] = [x, 0.1 * delay(h2)]")
    run, rows = nndsl.parse(text).compile(backend, settings.dtype, 1).start(), list(X)
    for row in rows * 20:  # Long enough for `auto` to have moved to native code.
        run.step(row)

    def ours():
        run.reset()
        return [run.step(row) for row in rows]

    def peer():
        # Each tick's whole input is prepared beforehand, so that only the peer's own call is timed.
        fed_back = 0.1 * np.array([np.zeros(state, settings.dtype), *ours()[:-1]])
        return onnx_one_row_calls(net, np.hstack([X, fed_back]))

    return race(settings, ours, [Peer("ONNX Runtime", peer)], len(X), 2, "ns/call")


def run_with_params(settings):
    net = dense.generate((64, 32, 10))
    X, ours = real_rows(net, 1000, "float64"), nndsl.parse(net.text())
    params, warm = ours.params, partial(native(net.text(), "float64").forward, X)
    # The peer is nndsl itself, so it runs even under --no-peers.
    peers = [Peer("a warm forward", lambda: [warm])]
    return race(
        replace(settings, peers=True), lambda: ours.with_params(**params).forward(X), peers, len(X), 0.5
    )


def run_threads(make, rows, settings):
    if len(machine.CORES) < 2:
        raise NotRun("only one core")
    net = make()
    X = real_rows(net, settings.rows(rows), settings.dtype)
    with machine.all_cores():
        one, two = (partial(native(net.text(), settings.dtype, threads).forward, X) for threads in (1, 2))
        # The peer is nndsl itself, so it runs even under --no-peers.
        return race(replace(settings, peers=True), two, [Peer("one thread", lambda: [one])], len(X), 1.8)


ONE_ROW = [
    Case("8-16-16-4 relu", partial(run_dense_row, (8, 16, 16, 4), "relu", 2)),
    Case("5-50×6-5 relu", partial(run_dense_row, ACAS_SHAPE, "relu", 2)),
    Case("13-27-9-3 tanh", partial(run_dense_row, (13, 27, 9, 3), "tanh", 2)),
    Case("784-256-10 relu", partial(run_dense_row, (784, 256, 10), "relu", 1)),
    Case("grown.nn", run_grown_row),
    Case("7-33-61-2 sigmoid", partial(run_dense_row, (7, 33, 61, 2), "sigmoid", 2), held_out=True),
    Case("200-500-100-10 relu", partial(run_dense_row, (200, 500, 100, 10), "relu", 1), held_out=True),
]
SIMULATE = [
    simulate_case(3, 2, inputs=1, outputs=1, activations=("tanh",)),
    simulate_case(12, 4, inputs=2, outputs=2, activations=("relu",)),
    simulate_case(16, 6, inputs=3, outputs=2),
    simulate_case(8, 4, inputs=2, outputs=2, activations=("sigmoid",)),
    simulate_case(20, 8, held_out=True, inputs=3, outputs=1, activations=("sigmoid",)),
    simulate_case(9, 5, held_out=True, inputs=2, outputs=3, activations=("sigmoid", "tanh")),
]
STEP = [Case(f"12-16-8 tanh, {backend}", partial(run_step, backend)) for backend in ("native", "auto")]
WITH_PARAMS = [Case("64-32-10 relu, 1,000 rows", run_with_params, dtype="float64")]
THREADS = [
    Case("5-50×6-5 relu", partial(run_threads, partial(dense.generate, ACAS_SHAPE), 131072)),
    Case("300 neurons", partial(run_threads, partial(irregular.generate, 300, seed=300), 131072)),
    Case("20-64-64-1 relu", partial(run_threads, partial(dense.generate, (20, 64, 64, 1)), 262144), True),
]
