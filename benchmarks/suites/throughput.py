"""Large batches through the native back end."""

import contextlib
from functools import partial

from ..measure import Case, Peer, race
from ..networks import circuits, corpus, dense, irregular
from ..peers import circuits as circuit_peers
from ..peers import dense as dense_peers
from ..peers import gcc
from ..peers import irregular as irregular_peers
from ..results import NotRun
from .common import ACAS_SHAPE, bit_rows, native, packed_rows, real_rows

MILLION = 1_000_000


def forward(settings, net, text, rows, peers, target):
    X = real_rows(net, settings.rows(rows), settings.dtype)
    return race(settings, partial(native(text, settings.dtype).forward, X), peers(net, X), len(X), target)


def forward_packed(settings, circuit, text, name, build, target, rows):
    words = packed_rows(circuit, rows)
    ours = partial(native(text, settings.dtype).forward_packed, words)
    return race(settings, ours, [Peer(name, partial(build, circuit, words))], 64 * words.shape[1], target)


def irregular_case(size, rows, held_out=False, **shape):
    def run(settings):
        net = irregular.generate(size, seed=size, **shape)
        return forward(settings, net, net.text(), rows, irregular_peers.batch_peers, 5)

    return Case(f"{size:,} neurons" + (", deep" if "reach" in shape else ""), run, held_out)


def dense_case(sizes, activation, rows, held_out=False):
    narrow = max(sizes) <= 64

    def run(settings):
        net = dense.generate(sizes, activation)
        result = forward(settings, net, net.text(), rows, dense_peers.batch_peers, 2 if narrow else 1)
        if narrow:
            with contextlib.suppress(NotRun):
                peak = gcc.peak_rate(settings.dtype)
                result.peak_share, result.peak_target = net.weights / result.time / peak, 0.85
                result.notes.append(f"{result.peak_share:.0%} of the core's {2 * peak:.0f} GFLOP/s")
        return result

    shape = "5-50×6-5" if sizes == ACAS_SHAPE else "-".join(map(str, sizes))
    return Case(f"{shape} {activation}", run, held_out)


def run_packed(make, words, settings):
    circuit, count = make(), settings.rows(words) if words > 5000 else words
    target = None if words == 8 else 1 if words < 4000 else 1.5 if len(circuit.gates) <= 1500 else 2
    peer = "C (gcc -O3)", circuit_peers.c_calls
    result = forward_packed(settings, circuit, circuit.text(), *peer, target, 64 * count)
    if words == 8:
        result.notes.append(f"{result.time * 64 * words / 1000:.1f} µs a call, against a target of 5")
    return result


def run_bytes(make, settings):
    circuit = make()
    X = bit_rows(circuit, settings.rows(128_000))
    peer = Peer("numpy", partial(circuit_peers.numpy_bool_calls, circuit, X))
    return race(settings, partial(native(circuit.text(), settings.dtype).forward, X), [peer], len(X), 10)


def run_program(name, peer, build, target, settings):
    def peers(net, X):
        return [Peer(peer, partial(build, net, X))]

    return forward(settings, getattr(corpus, name)(), corpus.program(name), MILLION, peers, target)


def run_c6288(settings):
    build, rows = circuit_peers.numpy_packed_calls, settings.rows(MILLION)
    return forward_packed(settings, corpus.c6288(), corpus.program("c6288"), "numpy", build, 30, rows)


IRREGULAR = [
    irregular_case(30, 65536, inputs=6, outputs=2),
    irregular_case(300, 32768),
    irregular_case(1000, 16384, inputs=17, outputs=5),
    irregular_case(10_000, 4096, inputs=32, outputs=8),
    irregular_case(77, 65536, held_out=True, inputs=9, outputs=3, fan_in=5),
    irregular_case(2500, 8192, held_out=True, inputs=21, outputs=7, reach=200),
]
NARROW = [
    dense_case((8, 16, 16, 4), "relu", 65536),
    dense_case(ACAS_SHAPE, "relu", 32768),
    dense_case((64, 32, 10), "relu", 65536),
    dense_case((13, 27, 9, 3), "tanh", 65536),
    dense_case((7, 33, 61, 2), "sigmoid", 32768, held_out=True),
    dense_case((20, 64, 64, 1), "relu", 32768, held_out=True),
]
WIDE = [
    dense_case((784, 256, 10), "relu", 4096),
    dense_case((301, 129, 7), "tanh", 8192),
    dense_case((200, 500, 100, 10), "relu", 4096, held_out=True),
]
CIRCUITS = [
    ("c6288", corpus.c6288, False),
    ("c880", partial(corpus.iscas, "c880"), False),
    ("c7552", partial(corpus.iscas, "c7552"), False),
    ("32-bit adder", partial(circuits.adder, 32), False),
    ("c1355", partial(corpus.iscas, "c1355"), True),
    ("13-bit adder", partial(circuits.adder, 13), True),
]
PACKED = [
    Case(f"{name}, {words:,} words", partial(run_packed, make, words), held_out, "bits")
    for name, make, held_out in [*CIRCUITS, ("c2670", partial(corpus.iscas, "c2670"), True)]
    for words in (8, 520, 4104, 65544)
]
BYTES = [Case(name, partial(run_bytes, make), held_out, "bits") for name, make, held_out in CIRCUITS]
PROGRAMS = [
    Case("grown.nn", partial(run_program, "grown", "numpy", irregular_peers.numpy_calls, 5), dtype="float32"),
    Case(
        "acasxu.nn",
        partial(run_program, "acasxu", "ONNX Runtime", dense_peers.onnx_calls, 1.5),
        dtype="float32",
    ),
    Case("c6288.nn", run_c6288, dtype="bits"),
]
