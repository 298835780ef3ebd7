"""Arrays with several axes, against numpy and scipy."""

import math
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from command_line import command
from programs import module_of
from scipy.signal import correlate

import nndsl
from nndsl.elaborate.builtins import OF_ARRAYS
from nndsl.ir.graph import element_names, layers
from nndsl.ir.weights import Row
from nndsl.match_columns import match_columns


def sized(name, shape):
    return f"{name}[{', '.join(map(str, shape))}]"


def computed(expression, constants=(), **arrays):
    """The value of the expression, where each array is an input unless it is among the constants."""
    inputs = {name: array for name, array in arrays.items() if name not in constants}
    lines = [f"const {name} = {arrays[name].tolist()}" for name in constants]
    lines += [f"input {sized(name, array.shape)}" for name, array in inputs.items()]
    net = nndsl.parse("\n".join([*lines, "input unused", f"layer y = [{expression}]", "output y"]))
    row = np.concatenate([*(array.ravel() for array in inputs.values()), [0]])
    return net.forward(row[None]).astype(float).reshape(net.ir.outputs[0].shape)


def agrees(expression, expected, constants=(), **arrays):
    found = computed(expression, constants, **arrays)
    np.testing.assert_allclose(found, np.atleast_1d(expected).astype(float), atol=1e-9, strict=True)


def convolved(x, kernel, strides, pads):
    def one(channels, weights, margins, steps):
        full = correlate(np.pad(channels, [(n, n) for n in margins]), weights, "valid", "direct")
        return full[tuple(slice(None, None, step) for step in steps)]

    if kernel.ndim == x.ndim:
        return one(x, kernel, pads, strides)
    return np.array([one(x, weights, [0, *pads], [1, *strides])[0] for weights in kernel])


@pytest.mark.parametrize("seed", range(48))
def test_conv_is_scipys_correlation(seed):
    rng = np.random.default_rng(seed)
    axes = rng.integers(1, 3)
    size, window = rng.integers(3, 6, axes), rng.integers(1, 4, axes)
    strides, pads = rng.integers(1, 3, axes).tolist(), rng.integers(0, 3, axes).tolist()
    if seed % 3:
        channels = rng.integers(1, 3)
        size, window = (channels, *size), (rng.integers(1, 4), channels, *window)
    x, K = rng.integers(-9, 10, size), rng.integers(-9, 10, window) / 4
    constants = [(), ["K"], ["x"], ["x", "K"]][seed % 4]
    agrees(f"conv(x, K, stride={strides}, pad={pads})", convolved(x, K, strides, pads), constants, x=x, K=K)


def test_pools_leave_out_what_fills_no_window():
    x = np.random.default_rng(0).integers(-9, 10, (2, 5, 7))
    blocks = x[:, :4, :6].reshape(2, 2, 2, 2, 3)
    for constants in ((), ["x"]):
        agrees("max_pool(x, [2, 3])", blocks.max((2, 4)), constants, x=x)
        agrees("mean_pool(x, [2, 3])", blocks.mean((2, 4)), constants, x=x)
        agrees("max_pool(x, 2)", x[..., :6].reshape(2, 5, 3, 2).max(3), constants, x=x)


@pytest.mark.parametrize(
    "kernel", ["const K = " + str(np.arange(36).reshape(2, 2, 3, 3).tolist()), "param K[2, 2, 3, 3] = ?"]
)
def test_each_position_is_a_layer_with_the_same_rows(kernel):
    graph = nndsl.parse(f"input x[2, 4, 4]\n{kernel}\nlayer y = relu(conv(x, K, pad=1) + 1)").ir
    positions = layers(graph.nodes).values()
    assert len(positions) == 16
    assert all(later == earlier + 1 for rows in positions for earlier, later in pairwise(rows))
    weights = [graph.nodes[row].weights for rows in positions for row in rows]
    places = {row.positions if isinstance(row, Row) else row.params for row in weights}
    assert places == {range(18), range(18, 36)}
    assert len({id(row if isinstance(row, Row) else row.params) for row in weights}) == 2


def test_ports_and_neurons_know_their_shapes():
    graph = nndsl.parse("input x[2, 12]\nlayer y = 2 x").ir
    assert [port.shape for port in (*graph.inputs, *graph.outputs)] == [(2, 12), (2, 12)]
    assert graph.input_names[11:13] == ["x[0,11]", "x[1,0]"]
    last = graph.neurons[-1]
    assert (last.name, last.indices, last.position, last.shape) == ("y[1,11]", (1, 11), 23, (2, 12))


@pytest.mark.parametrize("seed", range(40))
def test_broadcasting_and_indexing_are_numpys(seed):
    rng = np.random.default_rng(seed)
    size = rng.integers(1, 5, rng.integers(1, 5))
    a, b = (
        rng.integers(-9, 10, np.where(rng.random(len(size)) < 0.3, 1, size)[rng.integers(len(size)) :])
        for _ in range(2)
    )
    whole = a * b - a
    picks = []
    for length in whole.shape[: rng.integers(1, whole.ndim + 1)]:
        at = rng.integers(length)
        picks.append(rng.choice([f"{at}", f"-{at + 1}", ":", f"{at}:", f":{at + 1}", "::2", f"{at}::-1"]))
    expression = f"(a * b - a)[{', '.join(picks)}]"
    agrees(expression, eval(expression), [(), ["a"], ["a", "b"]][seed % 3], a=a, b=b)


@pytest.mark.parametrize("constants", [(), ["a"]])
def test_rearranging_and_reducing_are_numpys(constants):
    a = np.random.default_rng(1).integers(1, 4, (2, 3, 4)) / 2
    for expression, expected in {
        "reshape(a, 4, -1)": a.reshape(4, -1),
        "reshape(a, [2, 2, 3, 2])": a.reshape(2, 2, 3, 2),
        "flatten(a[:, 1:])": a[:, 1:].ravel(),
        "transpose(a)": a.T,
        "a[0] @ (eye(4) + 1)": a[0] @ (np.eye(4) + 1),
        "[a[0], a[1, 1:]]": np.concatenate([a[0], a[1, 1:]]),
        "1 * [[a], [2a]]": np.stack([a, 2 * a]),
        "sum(a), prod(a), mean(a), max(a), min(a), len(a)": [
            a.sum(),
            math.prod(a.flat),
            a.mean(),
            1.5,
            0.5,
            2,
        ],
        "max(a[0], a[1])": np.maximum(*a),
        "argmin(flatten(a)), argmin(a[1, 2])": [a.argmin(), a[1, 2].argmin()],
        "distance(a[0, 0], a)": np.linalg.norm(a - a[0, 0], axis=2),
        "distance(a[0], a, p=1)": np.abs(a - a[0]).sum((1, 2)),
    }.items():
        agrees(expression if expression[0] != "[" else f"1 * {expression}", expected, constants, a=a)


def test_a_layer_with_axes_can_feed_itself():
    life = "input seed[5, 5]: bit\nconst K = [[2, 2, 2], [2, 1, 2], [2, 2, 2]]\n"
    life += "layer cell = delay(5 <= conv(cell, K, pad=1) <= 7, init=seed)"
    blinker = np.zeros((5, 5), int)
    blinker[2, 1:4] = 1
    ticks = nndsl.parse(life).simulate([blinker.ravel()] * 3).reshape(3, 5, 5)
    assert (ticks == [blinker, blinker.T, blinker]).all()


def test_loops_define_and_walk_arrays():
    text = """
    input x[2, 3, 2]
    for j in range(3) {
      for i in range(2) {
        neuron t[j, i] = x[i, j, 0] - x[i, j, -1]
      }
    }
    for plane in x {
      assert len(plane) == 3
    }
    layer y = t[1:] + 1
    output t, y[1]
    """
    net, x = nndsl.parse(text), np.arange(12).reshape(2, 3, 2) ** 2
    t = (x[..., 0] - x[..., 1]).T
    assert net.outputs[4:] == ("t[2,0]", "t[2,1]", "y[1,0]", "y[1,1]")
    assert net.forward(x.ravel()).tolist() == [*t.flat, *(t[2] + 1)]
    assert {neuron.name: neuron.position for neuron in net.ir.neurons}["t[1,1]"] == 3
    assert len(net.ir.claims) == 2


def constant(expression):
    array = nndsl.parse(f"const A = {expression}").ir.arrays["A"]
    return np.array([list(run) for run in array.values], object).reshape(array.shape)


@pytest.mark.parametrize("seed", range(30))
def test_pinv_meets_penroses_conditions_exactly(seed):
    rng = np.random.default_rng(seed)
    height, width, rank = rng.integers(1, 6, 3)
    whole = rng.integers(-2, 3, (height, rank)) @ rng.integers(-2, 3, (rank, width))
    A, P = constant(f"{whole.tolist()} / 3"), constant(f"pinv({whole.tolist()} / 3)")
    assert (A @ P @ A == A).all() and (P @ A @ P == P).all()
    assert ((A @ P).T == A @ P).all() and ((P @ A).T == P @ A).all()
    np.testing.assert_allclose(P.astype(float), np.linalg.pinv(whole / 3, 1e-12), atol=1e-9)


def test_pinv_of_rounded_constants_is_numpys():
    points = np.array([[0, 1, 2], [2, 0, 30]])
    found = constant(f"pinv(exp(-{points.tolist()}))").astype(float)
    np.testing.assert_allclose(found, np.linalg.pinv(np.exp(-points)), rtol=1e-12)


def test_pixels():
    assert constant('pixels("#.# .#.")').tolist() == [[1, 0, 1], [0, 1, 0]]
    assert constant('[[pixels("#.", off=-1)], [pixels(picture=".#")]]').tolist() == [[[1, -1]], [[0, 1]]]


@pytest.mark.parametrize("name", OF_ARRAYS)
def test_an_array_function_takes_no_name_away(name):
    assert nndsl.parse(f"neuron y = 2 {name}").evaluate(**{name: 3}) == {"y": 6}
    assert nndsl.parse(f"gate {name}(a) = 3a\nneuron y = {name}(x)").evaluate(x=2) == {"y": 6}
    assert nndsl.parse(f"const {name} = 4\nneuron y = {name} x").evaluate(x=2) == {"y": 8}


TABLED = """
input x[2, 2]: bipolar
input b: bit
layer h = x > 0
layer y = sign(transpose(x))
output y
table {
  x          b | y       h
  1 -1 1 1   0 | "## .#" 1 0 1 1
  "#. ##"    0 | 1 1 -1 1 "#. ##"
  ".. .#"    1 | -       0 - - 1
}
table {
  x[1, 1] x[1,0] x[0,1] x[0,0] b | y[0, 1]
  1       -1     1      1      0 | -1
}
"""


def test_a_table_names_an_array_once():
    net = nndsl.parse(TABLED)
    first, second = net.ir.tables
    assert [row.inputs for row in first.rows] == [(1, -1, 1, 1, 0), (1, -1, 1, 1, 0), (-1, -1, -1, 1, 1)]
    wanted = [[1, 1, -1, 1, 1, 0, 1, 1]] * 2 + [[None] * 4 + [0, None, None, 1]]
    assert [[cell.value for cell in row.expected] for row in first.rows] == wanted
    assert second.rows[0].inputs == (1, 1, -1, 1, 0)
    assert net.check()
    assert not nndsl.parse(TABLED.replace('"## .#"', '"#. ##"')).check()


@pytest.mark.parametrize("spelling", ["x_{}_{}", "X[{}, {}]", "x{:02}-{:02}", "x {} {}", "x[{}][{}]"])
def test_columns_match_number_by_number(spelling):
    wanted = element_names("x", (12, 12))
    found = ["x111", *(spelling.format(*divmod(at, 12)) for at in reversed(range(144)))]
    assert match_columns(wanted, found, "it") == list(range(144, 0, -1))


@pytest.mark.parametrize(
    ("name", "column"), [("x[1,11]", "x_11_1"), ("x[1,11]", "x[111]"), ("x[11]", "x_1_1")]
)
def test_other_numbers_do_not_match(name, column):
    with pytest.raises(nndsl.Error, match="has no column"):
        match_columns([name], [column], "it")


def test_a_module_does_not_match_other_numbers_either():
    frame = pd.DataFrame([range(12)], columns=[f"x_{at}" for at in range(12)])
    module = module_of("input x[12]\nneuron y = x[11]")
    assert module.forward(frame).tolist() == [[11]]
    with pytest.raises(ValueError, match="0 columns like"):
        module.forward(frame.rename(columns={"x_11": "x_1_1"}))


@pytest.mark.parametrize("comma", [",", ", "])
@pytest.mark.parametrize("separator", [",", " ", ";"])
def test_a_header_needs_no_quotes_around_indices(tmp_path, separator, comma):
    (tmp_path / "n.nn").write_text("input x[1, 2, 2]\nneuron y = x[0, 0, 1] - x[0, 1, 0]")
    names = [f"x[{comma.join(indices)}]" for indices in ("011", "010", "001", "000")]
    (tmp_path / "d.csv").write_text(f"{separator.join(names)}\n{separator.join('1259')}\n")
    command(["run", tmp_path / "n.nn", "--data", tmp_path / "d.csv", "-o", tmp_path / "y.csv"])
    assert (tmp_path / "y.csv").read_text().split() == ["y", "3"]


def test_a_delay_line_of_rows_finds_its_shape():
    net = nndsl.parse("input x[2]\nlayer line = [[[x]], delay(line[0:2])]\nneuron y = conv(line, 1 + 0 line)")
    assert net.simulate([[1, 2], [3, 4], [5, 6], [7, 8]]).ravel().tolist() == [3, 10, 21, 33]
