"""Convolutional networks in float32, beside ONNX Runtime on the model that a framework would write."""

import tempfile
from functools import partial
from pathlib import Path

from .. import process
from ..measure import Case, Peer, race
from ..networks.convolutional import Conv, Dense, Pool, generate
from ..peers.common import in_chunks
from ..peers.dense import on_one_thread
from ..results import Result
from .common import native, real_rows

LOAD_SECONDS = 2
FIRST_RESULT = """
import sys, nndsl, numpy
net = nndsl.load(sys.argv[1])
net.compile("native", "float32").forward(numpy.zeros((256, len(net.inputs)), "float32"))
"""


def lenet(activation, pool):
    return partial(
        generate,
        (1, 28, 28),
        Conv(6, (5, 5), pad=2, activation=activation),
        Pool((2, 2), pool),
        Conv(16, (5, 5), activation=activation),
        Pool((2, 2), pool),
        Dense(120, activation),
        Dense(84, activation),
        Dense(10, ""),
    )


def onnx_calls(net, X):
    session = on_one_thread(net.onnx())

    def forward(rows):
        return session.run(None, {"v0": rows})[0]

    images = X.reshape(-1, *net.shape)
    return in_chunks(forward, images, (16, 64, 512)) if len(X) > 1 else [partial(forward, images)]


def forward(make, rows, settings):
    net = make()
    X = real_rows(net, settings.rows(rows), "float32")
    ours = partial(native(net.text(), "float32").forward, X)
    return race(settings, ours, [Peer("ONNX Runtime", partial(onnx_calls, net, X))], len(X), 1)


def first_result(make, settings):
    """In a new process, so that it counts starting Python and importing."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "net.nn")
        source.write_text(make().text())
        seconds = min(process.python(FIRST_RESULT, source).seconds for _ in range(3))
    return Result(unit="s", time=seconds, peers={"the limit": LOAD_SECONDS}, target=1)


SHAPES = [
    ("LeNet", lenet("relu", "max"), False),
    ("LeNet, tanh and mean pools", lenet("tanh", "mean"), False),
    ("8×8 digits", partial(generate, (1, 8, 8), Conv(8, (3, 3), pad=1), Pool((2, 2)), Dense(10, "")), False),
    (
        "1-D, 3×128",
        partial(
            generate, (3, 128), Conv(16, (7,), pad=3), Pool((4,)), Conv(20, (5,)), Pool((2,)), Dense(6, "")
        ),
        True,
    ),
    (
        "3×32×32, strides",
        partial(
            generate,
            (3, 32, 32),
            Conv(8, (5, 5), 2, 2),
            Conv(16, (3, 3), 2, 1),
            Conv(32, (3, 3), 2),
            Dense(10, ""),
        ),
        True,
    ),
    (
        "3×32×32, 16 filters",
        partial(
            generate,
            (3, 32, 32),
            Conv(16, (3, 3), pad=1),
            Pool((2, 2)),
            Conv(32, (3, 3), pad=1),
            Pool((2, 2)),
            Dense(10, ""),
        ),
        True,
    ),
    ("one filter on 40×40", partial(generate, (1, 40, 40), Conv(1, (3, 3), activation="")), True),
]
CONVOLUTION = [
    *(
        Case(f"{name}, {label}", partial(forward, make, rows), held_out, "float32")
        for name, make, held_out in SHAPES
        for rows, label in ((2048, "2,048 rows"), (1, "one row"))
    ),
    Case("LeNet, from the file to a result", partial(first_result, SHAPES[0][1]), dtype="float32"),
]
