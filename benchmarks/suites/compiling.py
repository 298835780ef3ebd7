"""The time to compile: to a first result, and as networks grow."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np

from .. import process
from ..measure import Case, disagreements, timed
from ..networks import dense, irregular
from ..peers import dense as dense_peers
from ..peers import irregular as peers
from ..results import Result
from .common import native, real_rows

# Linear growth gives a ratio of 1; this leaves room for caches that the larger network outgrows.
NEARLY_LINEAR = 1 / 1.5

# The first result is timed too, so that work put off until the first call counts.
LOAD_AND_COMPILE = """
import sys, time, numpy, nndsl
source, rows, dtype = sys.argv[1:]
X = numpy.load(rows)
nndsl.parse("neuron y = tanh(x)").compile("native", dtype=dtype, threads=1).forward(X[:, :1])
start = time.perf_counter()
Y = nndsl.load(source).compile("native", dtype=dtype, threads=1).forward(X)
print(time.perf_counter() - start)
numpy.save(rows, Y)
"""


def first_result(make, net, X):
    """Seconds and answer. A small network goes first, so that no one is timed on imports and start-up."""
    make(irregular.generate(5, inputs=net.inputs, outputs=1), X)
    return timed(lambda: np.asarray(make(net, X)))


def run_first_result(settings):
    size = 30 if settings.quick else 300
    net = irregular.generate(size, seed=size)
    X = real_rows(net, 64, settings.dtype)

    def ours(net, X):
        return native(net.text(), settings.dtype).forward(X)

    seconds, answer = first_result(ours, net, X)
    # Each try is another network, so that a cache of compiled code cannot help.
    others = [timed(partial(ours, irregular.generate(size, seed=seed), X))[0] for seed in (1, 2)]
    result = Result(min(seconds, *others) * 1e3, "ms", 20)
    contenders = [
        ("JAX", result.peers, lambda net, X: peers.jax_unrolled(net)(X)),
        ("numba", result.peers, lambda net, X: peers.numba_unrolled(net, X.dtype)(X)),
        # These compile an interpreter of tables rather than the network.
        ("JAX on tables", result.for_scale, lambda net, X: peers.jax_tables(net, X.dtype)(X)),
        ("numba on tables", result.for_scale, lambda n, X: peers.numba_tables(n, X, peers.table_kernel())()),
    ]
    for name, times, make in contenders if settings.peers else []:
        try:
            seconds, theirs = first_result(make, net, X)
        except ModuleNotFoundError as reason:
            result.notes.append(f"{name} not run: {reason}")
        else:
            times[name] = seconds * 1e3
            result.problems += disagreements(name, theirs, answer)
    return result


def many_neurons(size, dtype):
    net = irregular.generate(size, fan_in=4)
    return net, size, partial(evaluate, net)


def evaluate(net, X):
    """Neuron by neuron: Python takes longer to compile the written-out form than to run this."""
    activations = peers.activations_in(np)
    values = list(X.T)
    for activation, bias, links in net.neurons:
        s = sum((w * values[source] for source, w in links), bias)
        values.append(activations[activation](s))
    return np.stack([values[i] for i in net.outputs], axis=1)


def many_weights(size, dtype):
    width = round((size / 4) ** 0.5)
    net = dense.generate([width] * 5)
    return net, net.weights, dense_peers.obvious_numpy(net, dtype)


def run_scaling(make, size, item, megabytes, settings):
    result = Result(unit=f"ns/{item}", target=NEARLY_LINEAR)
    size, times = settings.rows(size), []
    for net, count, reference in (make(n, settings.dtype) for n in (size // 10, size)):
        X = real_rows(net, 4, settings.dtype)
        with tempfile.TemporaryDirectory() as folder:
            source, rows = Path(folder, "net.nn"), Path(folder, "rows.npy")
            source.write_text(net.text())
            np.save(rows, X)
            done = process.python(LOAD_AND_COMPILE, source, rows, settings.dtype)
            result.problems += disagreements("numpy", reference(X), np.load(rows))
        times.append(float(done.output) * 1e9 / count)
        result.notes.append(f"{count:,} {item}s: {float(done.output):.2f} s, {done.megabytes:.0f} MB")
    result.peers["a tenth the size"], result.time = times
    if megabytes:
        result.memory_ok = done.megabytes < megabytes
        result.notes.append(f"memory must stay under {megabytes} MB")
    return result


FIRST_RESULT = [Case("300 neurons", run_first_result)]
SCALING = [
    Case("100,000 neurons", partial(run_scaling, many_neurons, 100_000, "neuron", None), dtype="float32"),
    Case("1,000,000 weights", partial(run_scaling, many_weights, 1_000_000, "weight", 500), dtype="float32"),
]
