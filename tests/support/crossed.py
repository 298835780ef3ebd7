"""Random programs that have any mixture of the language's features, each with its meaning in plain numpy."""

import random
from pathlib import Path

import numpy as np
from maths_oracle import slope

FEATURES = ("axes", "conv", "derivative", "rule", "part", "default", "label", "draw", "delay", "bits")
RATE = 0.125


class Crossed:
    """Weights are quarters, so that with `bits` the floats of the oracle are exact.

    The draws are too small for the oracle to see unless `sd` is raised.
    """

    def __init__(self, features, seed=0, sd=1e-11):
        self.has, self.sd, rng = set(features), sd, random.Random(seed)
        has = self.has

        def quarters(*shape):
            return np.reshape([rng.choice([-3, -2, -1, 1, 2, 3]) / 4 for _ in range(np.prod(shape))], shape)

        self.shape = (2, 2) if "axes" in has else (4,)
        self.window = (2,) * len(self.shape)
        self.pool = "mean" if {"bits", "derivative"} <= has else rng.choice(["max", "mean"])
        self.params = {"K": quarters(*self.window) if "conv" in has else quarters(self.shape[-1])}
        self.hidden = {(2, 2): (3, 1), (4,): (2,)}[self.shape] if "conv" in has else self.shape
        self.params["w"] = quarters(*self.hidden)
        self.x_default = (quarters(*self.shape) > 0).astype(int)
        self.part = Crossed(has - {"part"}, seed + 1, sd) if "part" in has else None
        self.labelled = "label" in has

    def lines(self):
        has, bits = self.has, "bits" in self.has
        kind, act = ("bit", "step") if bits else ("real in [-1, 1]", "tanh")

        def default(text):
            return f" = {text}" if "default" in has else ""

        if self.part:
            yield 'use "part.nn" as p'
        yield f"input x{list(self.shape)}: {kind}{default(self.x_default.tolist())}"
        yield f"input a: {kind}{default(1)}"
        if self.labelled:
            yield 'input k: {"u", "v v"}' + default('"v v"')
        yield from (f"param {name} = {values.tolist()}" for name, values in self.params.items())
        yield f"layer c = {self.pool}_pool(conv(x, K, pad=1), 2)" if "conv" in has else "layer c = x * K"
        total = ["c", "0.5 a", "-0.3125"]
        if self.labelled:
            total.append('0.25 (k == "u")')
        if self.part:
            results = [
                "ps",
                "ph",
                *(["pg"] if "derivative" in has else []),
                *(["py"] if self.labelled else []),
            ]
            given = ["x[::-1]", *([] if "default" in has else ["a"]), *(["k=k"] if self.labelled else [])]
            yield f"neuron {', '.join(results)} = p({', '.join(given)})"
            total.append("0.25 ph + 0.5 ps")
        if "delay" in has:
            total.append("-0.5 * delay(h, init=a)")
        if "draw" in has:
            total.append(f"noise(sd={self.sd})")
        yield f"layer h = {act}({' + '.join(total)})"
        yield f"neuron s = {'step(sum(w * h) - 0.125)' if bits else 'sum(w * h)'}"
        yield "output s, h"
        if "derivative" in has:
            yield "layer g = derivative(sum(w * c), x) > 0" if bits else "layer g = derivative(s, x)"
            yield "output g"
        if self.labelled:
            yield "layer y = [s, flatten(h)[0]]"
            yield 'output y: {"no", "yes"}'
        if "rule" in has:
            yield f"learn w += {RATE} (target(s) - s) * h"
            if "derivative" in has and not bits:
                yield "neuron loss = (target(s) - s)**2 / 2"
                yield f"learn K -= {RATE} derivative(loss, K)"

    @property
    def text(self):
        return "\n".join(self.lines()) + "\n"

    def write(self, folder):
        if self.part:
            Path(folder, "part.nn").write_text(self.part.text)
        Path(folder, "net.nn").write_text(self.text)
        return Path(folder, "net.nn")

    def rows(self, count, seed=0):
        """As `forward` takes them."""
        rng = np.random.default_rng(seed)
        rows = (
            rng.integers(0, 2, (count, 5)) if "bits" in self.has else rng.uniform(-1, 1, (count, 5)).round(4)
        )
        return np.c_[rows, np.eye(2)[rng.integers(0, 2, count)]] if self.labelled else rows.astype(float)

    def default_row(self):
        return np.r_[self.x_default.ravel(), 1.0, [0, 1] if self.labelled else []]

    def _features(self, x, K):
        if "conv" not in self.has:
            return x * K
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, 1), self.window)
        maps = np.tensordot(windows, K, K.ndim)
        pairs = maps[..., : maps.shape[-1] // 2 * 2].reshape(*self.hidden, 2)
        return getattr(pairs, self.pool)(axis=-1)

    def _values(self, x, a, k, state, K, w):
        """`s`, `h` and the next state."""
        past, inner = state or (a, None)
        total = self._features(x, K) + 0.5 * a - 0.3125 + (0.25 * k[0] if self.labelled else 0)
        if part := self.part:
            ps, ph, inner = part._values(x[::-1], 1 if "default" in self.has else a, k, inner, **part.params)
            total = total + 0.25 * ph + 0.5 * ps
        total = total - (0.5 * past if "delay" in self.has else 0)
        h = 1.0 * (total >= 0) if "bits" in self.has else np.tanh(total)
        s = float((w * h).sum() >= 0.125) if "bits" in self.has else (w * h).sum()
        return s, h, (h, inner)

    def _split(self, row):
        return row[:4].reshape(self.shape), row[4], row[5:]

    def outputs(self, rows, **params):
        """With delays, the rows are ticks."""
        params, state, found = self.params | params, None, []
        for x, a, k in map(self._split, rows):
            s, h, later = self._values(x, a, k, state, **params)
            g = []
            if {"derivative", "bits"} <= self.has:
                g = slope(lambda x: (params["w"] * self._features(x, params["K"])).sum(), x) > 1e-6
            elif "derivative" in self.has:
                g = slope(lambda x, rest=(a, k, state): self._values(x, *rest, **params)[0], x)
            found.append(np.r_[s, h.ravel(), np.ravel(g), [s, h.flat[0]] if self.labelled else []])
            state = later if "delay" in self.has else None
        return np.array(found)

    def learnt(self, rows, targets):
        """The parameters after one epoch of the rules."""
        K, w, state = self.params["K"], self.params["w"], None
        for row, target in zip(rows, targets):
            given = *self._split(row), state
            s, h, later = self._values(*given, K, w)
            if "derivative" in self.has and "bits" not in self.has:
                K = K + RATE * (target - s) * slope(lambda K, at=given, w=w: self._values(*at, K, w)[0], K)
            w = w + RATE * (target - s) * h
            state = later if "delay" in self.has else None
        return {"K": K, "w": w}
