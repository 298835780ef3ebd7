"""Every row of `OPS` through every part of nndsl that reads one, against mpmath.

A new operation is tested here with no change, if mpmath has a function of the same name.
"""

import itertools
import math
from fractions import Fraction
from unittest import mock

import mpmath
import numpy as np
import onnx
import onnxruntime
import pytest
from agreement import agree_everywhere
from command_line import command
from maths_oracle import PRECISE
from programs import module_of

import nndsl
from nndsl.editor.words import functions
from nndsl.emit import onnx_model, statement_order
from nndsl.emit.numpy import numpy_expressions
from nndsl.ir.builder import Builder
from nndsl.ir.graph import Node
from nndsl.ir.numbers import Rounded
from nndsl.ir.ops import JUMPS, OPS, apply
from nndsl.passes.error_bounds import ONE, ErrorBounds
from nndsl.runtime.native import jit, vector_maths
from nndsl.verify.bounding.relaxations import planes, value_range

# How a program writes the operation on `a`, and the oracle for that, where they are not its own name.
WRITTEN = {
    "step": ("({} >= 0)", lambda a: int(a >= 0)),
    "positive": ("({} > 0)", lambda a: int(a > 0)),
    "zero": ("({} == 0)", lambda a: int(a == 0)),
    "argmax": ("argmax([0.3, {0}, 2 * {0} - 1])", lambda a: int(np.argmax([0.3, a, 2 * a - 1]))),
    "min": ("min({0}, 0.3, 1 - {0})", lambda a: min(a, 0.3, 1 - a)),
    "max": ("max({0}, 0.3, 1 - {0})", lambda a: max(a, 0.3, 1 - a)),
    "mul": ("({0} * ({0} + 1))", lambda a: a * (a + 1)),
    "div": ("(({0} + 1) / {0})", lambda a: (a + 1) / a),
    "pow": ("({}**1.5)", lambda a: a**1.5),
    "square": ("square({})", lambda a: a * a),
}
POINTS = [-3.25, -1, -0.375, 0, 0.125, 0.75, 1, 2.5]
UNARY = [name for name, op in OPS.items() if op.arity == 1]
every = pytest.mark.parametrize("name", OPS)


def having(fact, names=UNARY):
    return pytest.mark.parametrize("name", [name for name in names if getattr(OPS[name], fact)])


@pytest.fixture(autouse=True)
def many_digits():
    with mpmath.workdps(60):
        yield


def call(name, argument="x"):
    return (WRITTEN[name][0] if name in WRITTEN else name + "({})").format(argument)


def oracle(name, x):
    return mpmath.mpf(
        (WRITTEN[name][1] if name in WRITTEN else PRECISE.get(name) or getattr(mpmath, name))(mpmath.mpf(x))
    )


def inside(name, points=POINTS):
    return [x for x in points if x > 0 or OPS[name].edge is None]


def network(name):
    return nndsl.parse(f"input x\nneuron y = {call(name)}")


def value_of(nodes, index, x):
    """A node of a graph with one input, evaluated with no pass in between."""
    values = []
    for op, args, weights, value, *_ in nodes[: index + 1]:
        given = [values[arg] for arg in args]
        if op in ("input", "const", "sum"):
            values.append(x if op == "input" else value + sum(w * v for w, v in zip(weights, given)))
        else:
            values.append(apply(op, *given))
    return values[index]


@every
def test_parsing(name):
    (node,) = [node for node in network(name).ir.nodes if node.op == name]
    assert len(node.args) == (OPS[name].arity or 3)


@every
def test_folding(name):
    for x in inside(name):
        graph = nndsl.parse(f"neuron y = {call(name, f'({x})')}").ir
        assert {node.op for node in graph.nodes} <= {"const", "sum"}
        assert float(graph.nodes[graph.output_nodes[0]].value) == pytest.approx(float(oracle(name, x)), 1e-14)


@having("exact_point")
def test_the_exact_point(name):
    x, y = OPS[name].exact_point
    (value,) = {node.value for node in nndsl.parse(f"neuron y = {call(name, x)}").ir.nodes}
    assert value == y and float(y) == oracle(name, x) and not isinstance(value, Rounded)


@every
def test_types(name):
    for low, high in itertools.combinations(inside(name), 2):
        graph = nndsl.parse(f"input x: real in [{low}, {high}]\nneuron y = {call(name)}").ir
        for kind in (graph.types[graph.output_nodes[0]], OPS[name].range):
            assert all(
                float(kind.low) <= oracle(name, x) <= float(kind.high) for x in np.linspace(low, high, 9)
            )


@pytest.mark.parametrize("name", UNARY)
def test_the_shape_that_the_row_claims(name):
    op, xs = OPS[name], inside(name, np.linspace(-6, 6, 241).tolist())
    ys = [oracle(name, x) for x in xs]
    assert op.rises == (ys == sorted(ys))
    assert bool(op.inverse) == all(a < b for a, b in itertools.pairwise(ys))
    assert op.odd == (op.edge is None and len({round(a + b, 9) for a, b in zip(ys, ys[::-1])}) == 1)
    assert all(abs(b - a) <= op.steepest * 0.0500001 for a, b in itertools.pairwise(ys))
    for at in range(1, len(xs) - 1) if op.curvature else ():
        down, up = op.curvature(np.array(xs[at - 1]), np.array(xs[at + 1]))
        assert -down - 1e-9 <= (ys[at - 1] - 2 * ys[at] + ys[at + 1]) / 0.05**2 <= up + 1e-9


@every
@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_every_way_to_run(name, dtype):
    net, x = network(name), np.array(inside(name), dtype)[:, None]
    model = onnx_model.onnx_bytes(net.ir, name, dtype)
    onnx.checker.check_model(model, full_check=True)
    found = {
        "interpreter": net.compile("interpreter").forward(x),
        "numpy": net.compile("numpy", dtype).forward(x),
        "native": net.compile("native", dtype).forward(x),
        "native, one row": np.array([net.compile("native", dtype).forward(row) for row in x]),
        "module": module_of(net, dtype).forward(x),
        "ONNX": onnxruntime.InferenceSession(model).run(None, {"input": x})[0],
    }
    with mock.patch.object(statement_order, "MOST_LINES", 0):
        found["module of tables"] = module_of(net, dtype).forward(x)
    wanted, unit = [float(oracle(name, value)) for value in inside(name)], np.finfo(dtype).eps
    for way, values in found.items():
        np.testing.assert_allclose(values[:, 0], wanted, 8 * unit, 2 * unit, err_msg=way)


@every
def test_ties_extremes_and_undefined_values(name):
    value = call(name, "s")
    source = (
        f"input a, b\nneuron s = a + b - 0.3\nneuron v = {value}\nneuron y = step(v + a - 0.1)\noutput v, y"
    )
    assert agree_everywhere(nndsl.parse(source))


@pytest.mark.parametrize("sharp", [False, True])
@pytest.mark.parametrize("name", [name for name in OPS if name not in JUMPS])
def test_error_bounds(name, sharp):
    graph = network(name).ir
    builder, (y,) = Builder(graph.nodes), graph.output_nodes
    for error in (1e-12, 1e-3):
        bounds = ErrorBounds(builder, set(), {0: {ONE: error}}, sharp)
        bounds.analyse([y])
        bound = bounds.node(bounds.errors[y])
        for x, side in itertools.product(inside(name), (-1, 1)):
            moved = abs(value_of(builder.nodes, y, x) - oracle(name, mpmath.mpf(x) + side * error))
            assert moved <= value_of(builder.nodes, bound, x) < 1000 * error


@having("inverse")
def test_monotone_comparisons(name):
    """The level is the function's value cut to 12 digits, so the answer turns within 1e-11 or so of `x`."""
    for x in inside(name, [*POINTS, -1e-11, 1e-11, 1 + 1e-11, 5, 10]):
        level = mpmath.nstr(oracle(name, x), 12)
        gap = oracle(name, str(x)) - mpmath.mpf(level)
        wanted = [gap > 1e-55, abs(gap) <= 1e-55]
        net = nndsl.parse(f"input x\nlayer y = [{call(name)} > {level}, {call(name)} == {level}]")
        for backend in ("interpreter", "numpy", "native"):
            assert net.compile(backend).forward([x]).tolist() == wanted, (x, backend)
    far = nndsl.parse(f"input a, b\nneuron y = argmax([{call(name, 'a')}, {call(name, 'b')}])")
    assert far.forward([800, 801]) == 1


@having("inverse")
def test_the_inverse(name):
    for x in inside(name, [*POINTS, 1e-7, -1e-5, 1e-12, 5.5, -9]):
        y = Fraction(mpmath.nstr(oracle(name, x), 60))
        assert float(OPS[name].inverse(y)) == pytest.approx(
            x, rel=2e-15, abs=3e-16 if name == "softplus" else 0
        )


@having("derivative", OPS)
def test_the_derivative_against_finite_differences(name):
    op, step = OPS[name], 1e-6
    count = op.arity or 3
    for point in np.random.default_rng(0).uniform(-3 if op.edge is None else 0.1, 3, (10, count)).tolist():
        builder = Builder([*(Node("const", value=value) for value in point), Node(name, tuple(range(count)))])
        for at, node in enumerate(op.derivative(builder, count, *range(count))):
            up, down = (apply(name, *(point + side * step * np.eye(count)[at]).tolist()) for side in (1, -1))
            assert value_of(builder.nodes, node, 0) == pytest.approx((up - down) / (2 * step), 1e-6, 1e-8)


@having("curvature")
def test_relaxations(name):
    low, high = np.array(list(itertools.combinations(inside(name), 2)), float).T
    least, most = value_range(name, [(low, high)], np.zeros(1))
    below, above = planes(name, [(low, high)], (least, most))
    for x in np.linspace(low, high, 15):
        y = np.array([float(oracle(name, value)) for value in x])
        assert (least <= y).all() and (y <= most).all()
        assert (below.slopes[0] * x + below.offset - 1e-12 <= y).all()
        assert (above.slopes[0] * x + above.offset + 1e-12 >= y).all()


@every
def test_check(name):
    top = float(max(oracle(name, x) for x in np.linspace(0.5, 2, 301)))
    claims = f"assert y < {top + 0.01:.4f}\nassert y < {top - 0.01:.4f}"
    report = nndsl.parse(f"input x: real in [0.5, 2]\nneuron y = {call(name)}\n{claims}").check()
    assert [verdict.status for verdict in report.verdicts] == ["proved", "false"]


@having("inverse")
def test_check_knows_that_it_rises_everywhere(name):
    claim = f"assert {call(name, 'a')} < {call(name, 'b')} when 0 < a < b"
    assert nndsl.parse(f"input a, b\nneuron y = a + b\n{claim}").check().verdicts[0].status == "proved"


@having("derivative", OPS)
@pytest.mark.parametrize("llvm", [True, False])
def test_training(name, llvm, monkeypatch):
    monkeypatch.setattr("nndsl.train.epochs.has_llvm", lambda: llvm)
    x = np.linspace(0.5, 1.5, 12)
    y = [float(oracle(name, 0.8 * value)) for value in x]
    source = f"input x\nparam w = 0.9\nneuron s = w x\nneuron y = {call(name, 's')}"
    assert nndsl.parse(source).train(x[:, None], y).forward(x[:, None])[:, 0] == pytest.approx(y, abs=0.01)


@every
def test_diagrams_and_traces(name, tmp_path):
    net, path = network(name), tmp_path / "net.nn"
    path.write_text(net.source)
    trace, diagram = command(["run", path, "x=0.75", "--trace"]).stdout, net.draw().svg
    assert f"{float(oracle(name, 0.75)):.6g}"[:6] in trace and ">y<" in diagram
    if call(name) == f"{name}(x)":
        assert f"{name}(" in trace and name in diagram


@pytest.mark.parametrize("name", [name for name in OPS if call(name).startswith(name)])
def test_the_editor(name):
    function = functions()[name]
    assert function.signature.startswith(f"{name}(")
    assert function.span or function.formula.startswith(OPS[name].description)


@pytest.mark.parametrize(
    ("target", "table", "use"),
    [
        ("numpy", numpy_expressions.SPELLINGS, lambda net, _: net.to_python()),
        ("LLVM", vector_maths.SPELLINGS, lambda net, _: net.compile("native").forward([math.e])),
        ("ONNX", onnx_model.SPELLINGS, lambda net, folder: net.export(folder / "net.onnx")),
    ],
)
def test_a_missing_spelling_is_an_error_that_says_so(target, table, use, tmp_path, monkeypatch):
    monkeypatch.delitem(table, "tanh")
    monkeypatch.setattr(jit, "_kept", {})
    with pytest.raises(nndsl.Error, match=f"`tanh` has no spelling in {target}"):
        use(network("tanh"), tmp_path)
    assert not list(tmp_path.iterdir())
