"""Training through time and through convolutions, against PyTorch and JAX: `python -m benchmarks.recurrent`.

Every contender takes as many steps of Adam on the same data, in float32 and on one core, and clips the
gradients of the recurrent network. Times are the processor's. Compiling is what the first epoch takes beyond
the best of the others; for nndsl that starts from the source text.
"""

from benchmarks import machine

machine.prepare()

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import nndsl

HIDDEN, TICKS, RATE = 16, 100, 0.003
ELMAN = f"""input x
param u[{HIDDEN}] = ?
param W[{HIDDEN}, {HIDDEN}] = ?
param b[{HIDDEN}] = ?
param v[{HIDDEN}] = ?
layer h[{HIDDEN}] = tanh(u x + W @ delay(h) + b)
neuron y = v @ h + ?
output y"""
CONVOLUTION = Path(__file__).parent.parent / "examples" / "training" / "conv_digits.nn"
# The network, the sequences or rows, the batch and the epochs.
JOBS = {
    "Elman, 16 units, 100 ticks, batch 1": ("elman", 128, 1, 3),
    "Elman, 16 units, 100 ticks, batch 32": ("elman", 1024, 32, 6),
    "Elman, 16 units, one sequence of 20,000 ticks, window 100": ("elman", 200, 0, 3),
    "Convolutional digits, 16 filters, batch 32": ("convolution", 1792, 32, 6),
}
"""A batch of 0 stands for one sequence, whose windows are as many as the sequences would be."""


def data(network, count):
    """With the examples on the first axis."""
    if network == "convolution":
        from sklearn.datasets import load_digits

        digits = load_digits()
        return (digits.data[:count] / 16).astype("f"), digits.target[:count]
    x = np.random.default_rng(0).normal(size=(count * TICKS, 1))
    y = nndsl.parse("neuron y = tanh(x + 0.5 delay(y))").simulate(x)
    return (values.reshape(count, TICKS, 1).astype("f") for values in (x, y))


def with_nndsl(network, x, y, batch, epochs):
    import nndsl.runtime.native.training_loop  # Imports are left out for every library.

    options = {"batch": batch}
    if network == "elman":
        x, y = (values.swapaxes(0, 1) if batch else values.reshape(-1, 1) for values in (x, y))
        options = options if batch else {"window": TICKS}
    ends, start = [], time.process_time()
    net = nndsl.parse(ELMAN if network == "elman" else CONVOLUTION.read_text())
    net.train(
        x,
        y,
        epochs=epochs,
        rate=RATE,
        report=lambda now: ends.append((time.process_time(), now.loss)),
        **options,
    )
    return [start, *(end for end, _ in ends)], ends[-1][1]


def with_torch(network, x, y, batch, epochs):
    import torch
    from torch import nn

    torch.optim.Adam([torch.zeros(1)])  # The first optimizer imports much of the library.
    x, y, times = torch.tensor(x), torch.tensor(y), [time.process_time()]
    layers = [nn.RNN(1, HIDDEN, batch_first=True), nn.Linear(HIDDEN, 1)]
    if network == "convolution":
        layers = [
            nn.Conv2d(1, 16, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Flatten(),
            nn.Linear(256, 10),
        ]
    model = nn.Sequential(*layers)
    weights = list(model.parameters())
    optimizer = torch.optim.Adam(weights, RATE, fused=True)
    for _ in range(epochs):
        state, losses = None, []
        for rows in torch.randperm(len(x)).split(batch) if batch else torch.arange(len(x)).split(1):
            optimizer.zero_grad()
            if network == "convolution":
                loss = nn.functional.cross_entropy(model(x[rows].view(-1, 1, 8, 8)), y[rows])
                loss.backward()
            else:
                hidden, last = layers[0](x[rows], state)
                state, loss = (
                    None if batch else last.detach(),
                    nn.functional.mse_loss(layers[1](hidden), y[rows]) / 2,
                )
                loss.backward()
                nn.utils.clip_grad_norm_(weights, 1)
            optimizer.step()
            losses.append(loss.item())
        times.append(time.process_time())
    return times, float(np.mean(losses))


def with_jax(network, x, y, batch, epochs):
    import jax
    import jax.numpy as jnp
    from jax import lax

    jax.config.update("jax_enable_x64", False)
    x, y, random = jnp.asarray(x), jnp.asarray(y), np.random.default_rng(0)

    def elman(p, state, rows):
        def tick(h, given):
            h = jnp.tanh(given + h @ p[1])
            return h, h

        last, hidden = lax.scan(tick, state, x[rows].swapaxes(0, 1) * p[0] + p[2])
        return jnp.square(hidden @ p[3] + p[4] - y[rows].swapaxes(0, 1)).mean() / 2, state if batch else last

    def convolution(p, state, rows):
        pictures, axes = x[rows].reshape(-1, 8, 8, 1), ("NHWC", "HWIO", "NHWC")
        features = jax.nn.relu(
            lax.conv_general_dilated(pictures, p[0], (1, 1), "SAME", None, None, axes) + p[1]
        )
        pooled = features.reshape(-1, 4, 2, 4, 2, 16).max(axis=(2, 4)).reshape(-1, 256)
        return -jnp.take_along_axis(jax.nn.log_softmax(pooled @ p[2] + p[3]), y[rows, None], 1).mean(), state

    def step(carried, rows):
        p, m, v, t, state = carried
        (loss, state), g = jax.value_and_grad(elman if network == "elman" else convolution, has_aux=True)(
            p, state, rows
        )
        if network == "elman":
            norm = jnp.sqrt(sum(jnp.square(each).sum() for each in g))
            g = [each / jnp.maximum(norm, 1) for each in g]
        m = [0.9 * a + 0.1 * b for a, b in zip(m, g)]
        v = [0.999 * a + 0.001 * b * b for a, b in zip(v, g)]
        rate = RATE * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return ([w - rate * a / (jnp.sqrt(b) + 1e-8) for w, a, b in zip(p, m, v)], m, v, t + 1, state), loss

    @jax.jit
    def epoch(optimizer, batches):
        carried, losses = lax.scan(step, (*optimizer, jnp.zeros((batch or 1, HIDDEN))), batches)
        return carried[:-1], losses.mean()

    sizes = [HIDDEN, (HIDDEN, HIDDEN), HIDDEN, (HIDDEN, 1), 1]
    if network == "convolution":
        sizes = [(3, 3, 1, 16), 16, (256, 10), 10]
    p = [random.normal(0, 0.15, size).astype("f") for size in sizes]
    zeros = [np.zeros_like(w) for w in p]
    optimizer, times = jax.device_put((p, zeros, zeros, np.float32(1))), [time.process_time()]
    for _ in range(epochs):
        order = random.permutation(len(x)) if batch else np.arange(len(x))
        optimizer, loss = epoch(optimizer, order.reshape(-1, batch or 1))
        loss = float(loss)
        times.append(time.process_time())
    return times, loss


def timed(library, job):
    """In a process of its own: the seconds of a step, those spent compiling, and the last epoch's loss."""
    network, count, batch, epochs = JOBS[job]
    times, loss = globals()[f"with_{library}"](network, *data(network, count), batch, epochs)
    first, *later = np.diff(times)
    print(json.dumps([min(later) / (count // (batch or 1)), max(0, first - min(later)), loss]))


def main():
    print(machine.describe(), end="\n\n")
    print("| Job | A step | Against PyTorch | Against warm JAX | Compiling (and JAX) | Loss (and theirs) |")
    print("|---|--:|--:|--:|--:|--:|")
    for job in JOBS:
        command = [sys.executable, "-m", "benchmarks.recurrent", job]
        found = [json.loads(subprocess.check_output([*command, name])) for name in ("nndsl", "torch", "jax")]
        (ours, torch, jax), compiling, (loss, torch_loss, jax_loss) = zip(*found)
        print(
            f"| {job} | {ours * 1e6:,.0f} µs | {torch / ours:.1f}x | {jax / ours:.1f}x | "
            f"{compiling[0]:.2f} s ({compiling[2]:.2f} s) | {loss:.2g} ({torch_loss:.2g}, {jax_loss:.2g}) |",
            flush=True,
        )


if __name__ == "__main__":
    if sys.argv[1:]:
        timed(sys.argv[2], sys.argv[1])
    else:
        main()
