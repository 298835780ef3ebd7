"""Irregular networks in numpy, JAX, numba, SymEngine and neat-python."""

from functools import cache, partial

import numpy as np

from ..measure import Peer
from ..networks.corpus import NEAT_GAIN
from ..results import NotRun
from .common import define, in_chunks, slots

# Above these sizes, code written out neuron by neuron takes from many seconds to hours to compile.
UNROLL_LIMIT = 100  # JAX and numba; at 300 neurons their loops over tables also run faster
SYMENGINE_LIMIT = 1000
NEAT_WORK = 20_000  # neurons times rows

FORMULAS = {
    "sigmoid": "{one} / ({one} + np.exp(-s))",
    "tanh": "np.tanh(s)",
    "relu": "np.maximum(s, {zero})",
    "sin": "np.sin(s)",
    "gaussian": "np.exp({minus_half} * s * s)",
}


def activations_in(library):
    formulas = {name: text.format(one=1, zero=0, minus_half=-0.5) for name, text in FORMULAS.items()}
    return {name: eval(f"lambda s: {formula}", {"np": library}) for name, formula in formulas.items()}


def statements(net, number=repr, places=None):
    """Two lines a neuron. `number` spells a constant."""
    places = places or range(net.first + len(net.neurons))
    constants = {"one": number(1.0), "zero": number(0.0), "minus_half": number(-0.5)}
    for i, (activation, bias, links) in net.numbered():
        yield "s = " + " + ".join([number(bias), *(f"{number(w)} * v{places[s]}" for s, w in links)])
        yield f"v{places[i]} = " + FORMULAS[activation].format(**constants)


def places_of(net):
    return slots(net.first, [[source for source, _ in neuron.links] for neuron in net.neurons], net.outputs)


def on_columns(net, library, columns, places=None):
    body = [f"{''.join(f'v{i}, ' for i in range(net.inputs))}= {columns}", *statements(net, places=places)]
    outputs = ", ".join(f"v{places[i] if places else i}" for i in net.outputs)
    return define([*body, f"return np.stack([{outputs}], axis=1)"], np=library)


def obvious_numpy(net):
    return on_columns(net, np, "X.T")


def numpy_calls(net, X):
    return in_chunks(on_columns(net, np, "X.T.copy()", places_of(net)), X, (4096, 16384, 65536))


def load_jax():
    import jax

    # On one core, handing each call to another thread only costs time.
    jax.config.update("jax_cpu_enable_async_dispatch", False)
    return jax


def jax_unrolled(net):
    jax = load_jax()
    return jax.jit(on_columns(net, jax.numpy, "X.T"))


def jax_tables(net, dtype):
    """A scan over tables, which compiles in the same time for any network."""
    jax = load_jax()
    places = np.array(places_of(net))
    counts = np.array([len(neuron.links) for neuron in net.neurons])
    links = np.array(
        [[*neuron.links, *[(0, 0)] * (counts.max() - len(neuron.links))] for neuron in net.neurons]
    )
    kinds = np.array([list(FORMULAS).index(neuron.activation) for neuron in net.neurons])
    biases = np.array([neuron.bias for neuron in net.neurons], dtype)
    tables = (
        places[net.first :],
        kinds,
        counts,
        biases,
        places[links[..., 0].astype(int)],
        links[..., 1].astype(dtype),
    )
    activations = list(activations_in(jax.numpy).values())

    def weighted_sum(count, values, bias, sources, weights):
        rows = (jax.lax.dynamic_index_in_dim(values, sources[i], keepdims=False) for i in range(count))
        return sum((weights[i] * row for i, row in enumerate(rows)), jax.numpy.full_like(values[0], bias))

    # A branch for each number of links, so that no time goes on the tables' padding.
    sums = [partial(weighted_sum, count) for count in range(counts.max() + 1)]

    def step(values, neuron):
        target, kind, count, *terms = neuron
        s = jax.lax.switch(count, sums, values, *terms)
        return values.at[target].set(jax.lax.switch(kind, activations, s)), None

    def forward(X):
        values = jax.numpy.zeros((places.max() + 1, len(X)), dtype).at[: net.inputs].set(X.T)
        return jax.lax.scan(step, values, tables)[0][places[list(net.outputs)]].T

    return jax.jit(forward)


def jax_calls(net, X):
    calls = in_chunks(jax_tables(net, X.dtype), X, (1024, 4096))
    if len(net.neurons) <= UNROLL_LIMIT:
        calls += in_chunks(jax_unrolled(net), X, (4096,))
    return calls


def numba_unrolled(net, dtype):
    """A loop over rows, which are ticks if the network has delays."""
    import numba

    delays = list(enumerate(net.delays, net.inputs))
    # A bare constant would make numba compute in float64.
    row = [f"v{i} = X[r, {i}]" for i in range(net.inputs)] + [f"v{i} = held{i}" for i, _ in delays]
    row += statements(net, number=lambda value: f"real({value!r})")
    row += [f"Y[r, {column}] = v{i}" for column, i in enumerate(net.outputs)]
    row += [f"held{i} = v{source}" for i, source in delays]
    body = [f"Y = np.empty((len(X), {len(net.outputs)}), X.dtype)"]
    body += [f"held{i} = real(0)" for i, _ in delays]
    body += ["for r in range(len(X)):", *(f"    {line}" for line in row), "return Y"]
    return numba.njit(define(body, np=np, real=np.dtype(dtype).type), fastmath=True, error_model="numpy")


def _walk_tables(X, block, size, kinds, targets, biases, starts, sources, weights, outputs):
    real = X.dtype.type
    Y = np.empty((len(X), len(outputs)), X.dtype)
    values, s = np.empty((size, block), X.dtype), np.empty(block, X.dtype)
    for first in range(0, len(X), block):
        rows = min(block, len(X) - first)
        for r in range(rows):
            for i in range(X.shape[1]):
                values[i, r] = X[first + r, i]
        for i in range(len(kinds)):
            s[:] = biases[i]
            for link in range(starts[i], starts[i + 1]):
                weight, source = weights[link], values[sources[link]]
                for r in range(rows):
                    s[r] += weight * source[r]
            kind, out = kinds[i], values[targets[i]]  # kinds are positions in FORMULAS
            if kind == 0:
                for r in range(rows):
                    out[r] = real(1) / (real(1) + np.exp(-s[r]))
            elif kind == 1:
                for r in range(rows):
                    out[r] = np.tanh(s[r])
            elif kind == 2:
                for r in range(rows):
                    out[r] = max(s[r], real(0))
            elif kind == 3:
                for r in range(rows):
                    out[r] = np.sin(s[r])
            else:
                for r in range(rows):
                    out[r] = np.exp(real(-0.5) * s[r] * s[r])
        for r in range(rows):
            for i in range(len(outputs)):
                Y[first + r, i] = values[outputs[i], r]
    return Y


def table_kernel():
    import numba

    return numba.njit(_walk_tables, fastmath=True, error_model="numpy")


_shared_table_kernel = cache(table_kernel)


def numba_tables(net, X, kernel):
    """One loop over tables with rows innermost, which compiles in the same time for any network."""
    places = np.array(places_of(net))
    sources, weights = zip(*(link for neuron in net.neurons for link in neuron.links))
    tables = (
        np.array([list(FORMULAS).index(neuron.activation) for neuron in net.neurons]),
        places[net.first :],
        np.array([neuron.bias for neuron in net.neurons], X.dtype),
        np.cumsum([0, *(len(neuron.links) for neuron in net.neurons)]),
        places[list(sources)],
        np.array(weights, X.dtype),
        places[list(net.outputs)],
    )
    return partial(kernel, X, 128, places.max() + 1, *tables)


def numba_calls(net, X):
    calls = [numba_tables(net, X, _shared_table_kernel())]
    if len(net.neurons) <= UNROLL_LIMIT:
        calls.append(partial(numba_unrolled(net, X.dtype), X))
    return calls


def symengine_calls(net, X):
    import symengine as se

    if len(net.neurons) > SYMENGINE_LIMIT:
        raise NotRun(f"too slow to compile above {SYMENGINE_LIMIT:,} neurons")
    functions = {
        "sigmoid": lambda s: 1 / (1 + se.exp(-s)),
        "tanh": se.tanh,
        "relu": lambda s: se.Max(s, 0),
        "sin": se.sin,
        "gaussian": lambda s: se.exp(-0.5 * s**2),
    }
    values = [se.Symbol(f"v{i}") for i in range(net.inputs)]
    for activation, bias, links in net.neurons:
        values.append(functions[activation](se.Add(bias, *(w * values[source] for source, w in links))))
    outputs = [values[i] for i in net.outputs]
    forward = se.Lambdify(values[: net.inputs], outputs, backend="llvm", cse=True, dtype=X.dtype.type)
    return [partial(forward, X)]


def neat_calls(net, X):
    import neat

    nodes = []
    for i, (activation, bias, links) in net.numbered():
        function = getattr(neat.activations, activation.replace("gaussian", "gauss") + "_activation")
        gain = NEAT_GAIN[activation]
        nodes.append((i, function, neat.aggregations.sum_aggregation, bias / gain, 1 / gain, links))
    activate = neat.nn.FeedForwardNetwork(list(range(net.inputs)), list(net.outputs), nodes).activate
    rows = X.tolist()
    return [lambda: [activate(row) for row in rows]]


def batch_peers(net, X):
    few = max(2, NEAT_WORK // len(net.neurons))
    return [
        Peer("numpy", partial(numpy_calls, net, X)),
        Peer("JAX", partial(jax_calls, net, X)),
        Peer("numba", partial(numba_calls, net, X)),
        Peer("SymEngine", partial(symengine_calls, net, X)),
        Peer("neat-python", partial(neat_calls, net, X[:few]), for_scale=True, rows=few),
    ]
