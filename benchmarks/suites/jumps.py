"""What it costs to decide a threshold or a class exactly, beside leaving the last step to numpy's floats."""

from dataclasses import replace
from functools import partial

from ..measure import Case, Peer, race
from ..networks import dense, irregular
from .common import ACAS_SHAPE, native, real_rows


def beside_floats(settings, exact, rounded, rows, unit="ns/row"):
    # The peer is nndsl itself, so it runs even under --no-peers.
    peers = [Peer("the same without the check", lambda: [rounded])]
    return race(replace(settings, peers=True), exact, peers, rows, None, unit)


def run_class(sizes, settings):
    net = dense.generate(sizes)
    X, text = real_rows(net, settings.rows(50_000), "float64"), net.text()
    scores = native(text, "float64").forward
    body = text[: text.rindex("output")]
    label = native(f"{body}neuron best = argmax(h{len(sizes) - 1})\noutput best", "float64").forward
    return beside_floats(settings, partial(label, X), lambda: scores(X).argmax(axis=1)[:, None], len(X))


def run_threshold(size, delays, rows, settings):
    net = irregular.generate(size, delays=delays, inputs=3, outputs=1, seed=size)
    X, text = real_rows(net, settings.rows(rows), "float64"), net.text()
    body, call = text[: text.rindex("output")], "simulate" if delays else "forward"
    value = getattr(native(text, "float64"), call)
    fires = getattr(native(f"{body}neuron z = v{net.outputs[0]} > 0.3\noutput z", "float64"), call)
    unit = "ns/tick" if delays else "ns/row"
    return beside_floats(settings, partial(fires, X), lambda: (value(X) > 0.3).astype("int8"), len(X), unit)


JUMPS = [
    Case("64-32-10 relu, argmax", partial(run_class, (64, 32, 10)), dtype="float64"),
    Case("5-50×6-5 relu, argmax", partial(run_class, ACAS_SHAPE), dtype="float64"),
    Case("300 neurons, threshold", partial(run_threshold, 300, 0, 50_000), dtype="float64"),
    Case("16 neurons, 6 delays, threshold", partial(run_threshold, 16, 6, 200_000), dtype="float64"),
]
