"""The generated numpy module, beside the numpy that a person would write first."""

import runpy
import tempfile
from functools import cache, partial
from pathlib import Path

from .. import process
from ..measure import Case, Peer, race
from ..networks import dense, irregular
from ..peers import dense as dense_peers
from ..peers import irregular as irregular_peers
from .common import ACAS_SHAPE, real_rows


@cache
def generated(text, dtype):
    with tempfile.TemporaryDirectory() as folder:
        source, module = Path(folder, "net.nn"), Path(folder, "net.py")
        source.write_text(text)
        options = ["--dtype", dtype] if dtype == "float32" else []
        process.run(process.NNDSL, "compile", source, "-o", module, *options)
        return runpy.run_path(str(module))["forward"]


def run(make, rows, settings):
    net = make()
    X = real_rows(net, settings.rows(rows) if rows > 1000 else rows, settings.dtype)
    if isinstance(net, dense.Dense):
        obvious = dense_peers.obvious_numpy(net, settings.dtype)
    else:
        obvious = irregular_peers.obvious_numpy(net)
    ours = partial(generated(net.text(), settings.dtype), X)
    return race(settings, ours, [Peer("plain numpy", lambda: [partial(obvious, X)])], len(X), 1)


SHAPES = [
    ("8-16-16-4 relu", partial(dense.generate, (8, 16, 16, 4)), 1_000_000, False),
    ("5-50×6-5 relu", partial(dense.generate, ACAS_SHAPE), 200_000, False),
    ("30 neurons", partial(irregular.generate, 30, inputs=6, outputs=2, seed=30), 1_000_000, False),
    ("300 neurons", partial(irregular.generate, 300, seed=300), 200_000, False),
    ("7-33-61-2 sigmoid", partial(dense.generate, (7, 33, 61, 2), "sigmoid"), 200_000, True),
]
MODULE = [
    Case(f"{name}, {rows:,} rows", partial(run, make, rows), held_out)
    for name, make, large, held_out in SHAPES
    for rows in (1000, large)
]
