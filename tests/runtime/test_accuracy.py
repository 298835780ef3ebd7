"""Functions against mpmath, in units in the last place, over the whole range of floats."""

from functools import cache

import mpmath
import numpy as np
import onnxruntime
import pytest
from llvmlite import binding
from maths_oracle import PRECISE
from programs import module_of, on_bits, on_reals

import nndsl
from nndsl.emit.onnx_model import onnx_bytes
from nndsl.runtime.native import jit

MOST_ULPS = 4
FUNCTIONS = {name: function for name, function in PRECISE.items() if name not in ("relu", "abs")}


@cache
def cases(name, dtype):
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    edge = np.log(float(info.max))
    sizes = [
        2.0 ** rng.uniform(np.log2(float(info.smallest_subnormal)), info.maxexp - 1e-3, 300),
        rng.uniform(0, 2, 400),
        rng.uniform(0, 20, 300),
        rng.uniform(0, edge * 1.2, 300),
        1 + rng.normal(size=50) * 1e-4,
        np.pi / 2 * rng.integers(1, 2500, 150),
        [info.max, info.tiny, info.smallest_subnormal, 1, edge - 1e-3],
    ]
    x = np.concatenate(sizes).astype(dtype)
    x = x if name in ("log", "sqrt") else np.concatenate([x, -x, [0]]).astype(dtype)
    with mpmath.workprec(120):
        reach = 1e4 if name in ("exp", "sigmoid", "tanh", "erf") else np.inf
        low = -1e4 if name in ("softplus", "elu") else -reach
        return x, [FUNCTIONS[name](mpmath.mpf(min(max(value, low), reach))) for value in x.tolist()]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("name", FUNCTIONS)
def test_within_a_few_ulps(name, dtype, processor):
    x, exact = cases(name, dtype)
    fast = nndsl.parse(f"input x\nneuron y = {name}(x)").compile("native", dtype)
    found, info = fast.forward(x[:, None])[:, 0].tolist(), np.finfo(dtype)
    for argument, value, truth in zip(x, found, exact):
        if abs(truth) > float(info.max):
            assert value == np.inf
        else:
            ulp = max(
                mpmath.ldexp(1, mpmath.frexp(truth)[1] - info.nmant - 1), float(info.smallest_subnormal)
            )
            assert abs(value - truth) <= MOST_ULPS * ulp * (truth != 0), (argument, value, truth)
    assert [fast.forward(x[at : at + 1])[0] for at in range(0, len(x), 97)] == found[::97]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_erf_on_the_other_targets(dtype):
    x, exact = cases("erf", dtype)
    net, truth = nndsl.parse("neuron y = erf(x)"), np.array(exact, np.float64)
    session = onnxruntime.InferenceSession(onnx_bytes(net.ir, "erf", dtype))
    for run in (
        net.compile("interpreter").forward,
        net.compile("numpy", dtype).forward,
        module_of(net, dtype).forward,
        lambda rows: session.run(None, {"input": rows})[0],
    ):
        found = run(x[:, None])[:, 0]
        assert (np.abs(found - truth) <= MOST_ULPS * np.spacing(np.abs(truth).astype(dtype))).all()


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("backend", ["numpy", "native"])
def test_gelu_and_silu(backend, dtype):
    net, info = nndsl.parse("layer y = [gelu(x), silu(x)]").compile(backend, dtype), np.finfo(dtype)
    x = np.arange(-12, 12, 0.125)
    truth = [[float(s * mpmath.ncdf(s)), float(s / (1 + mpmath.exp(-s)))] for s in x]
    np.testing.assert_allclose(net.forward(x[:, None]), truth, 8 * info.eps, 8 * info.eps)
    assert net.forward(np.array([[info.max], [-info.max]])).tolist() == [[info.max] * 2, [0, 0]]


@pytest.mark.parametrize("name", ["erf", "gelu", "silu"])
def test_a_files_own_name_wins(name):
    for source in (
        f"gate {name}(s) = 3 s\nneuron y = {name}(x)",
        f"const {name} = 3\nneuron y = {name} * x",
        f"neuron {name} = 3 x",
        f"neuron y = 3 {name}",
    ):
        assert nndsl.parse(source).forward([2]).tolist() == [6], source


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_landmarks_are_exact(dtype, processor):
    net = nndsl.parse("input x\nlayer y = [sigmoid(x), tanh(x), exp(x), cos(x), sin(x), elu(x), log(x + 1)]")
    assert net.compile("native", dtype).forward(np.zeros((9, 1)))[0].tolist() == [0.5, 0, 1, 1, 0, 0, 0]


def test_it_builds_for_aarch64(monkeypatch):
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()
    arm, host, listings = jit.Processor("aarch64-unknown-linux-gnu", "generic", "+neon"), jit.host(), []

    class Listed:
        """Stands in for machine code, which this machine could not run."""

        def __init__(self, target, kernels):
            listings.append(jit.machine(target).emit_assembly(jit.module(target, kernels)))
            self.addresses = [1] * len(kernels)

    assert host != arm
    monkeypatch.setattr(jit, "host", lambda: arm)
    monkeypatch.setattr(jit, "MachineCode", Listed)
    monkeypatch.setattr(jit, "_kept", {})
    every = "input x\nlayer y = [" + ", ".join(f"{name}(x)" for name in FUNCTIONS) + ", x**0.3, delay(x)]"
    for source in (every, on_reals(3, True, True), on_bits(4, True, True)):
        net = nndsl.parse(source)
        for dtype in ("float32", "float64"):
            engine = net.compile("native", dtype).engine(net.ir.output_nodes).runner
            assert engine.blocks.block > engine.rows.block == engine.sequential()[0].block
    assert "fmla\tv" in "".join(listings) and "eor\tv" in "".join(listings)
