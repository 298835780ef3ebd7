"""`params` and `with_params`, against numpy and against the text that they write."""

import pickle
from fractions import Fraction

import dask.array as da
import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import nndsl

LAYERS = """input x[3]
param W[9, 3] = 0.5  # the hidden layer
param b[9] = 0
param V = [[1, 0, 0, 0, 0, 0, 0, 0, 0], [0, 1, 0, 0, 0, 0, 0, 0, 1/3]]
layer h = tanh(W @ x + b)
layer y = V @ h
"""


def drawn(net, seed):
    rng = np.random.default_rng(seed)
    return {name: rng.normal(size=value.shape) for name, value in net.params.items()}


@pytest.mark.parametrize("rows", [1, 3, 100])
def test_a_copy_computes_with_its_own_weights(rows):
    net, X = nndsl.parse(LAYERS), np.random.default_rng(0).normal(size=(rows, 3))
    before, given = net.forward(X), [drawn(net, seed) for seed in range(3)]
    copies = [net.with_params(**params) for params in given]
    for copy, p in zip(copies, given):
        expected = np.tanh(X @ p["W"].T + p["b"]) @ p["V"].T
        for same in (copy, nndsl.parse(copy.source), pickle.loads(pickle.dumps(copy)), copy.compile("numpy")):
            np.testing.assert_allclose(same.forward(X), expected, atol=1e-13)
        np.testing.assert_allclose(copy.forward(da.from_array(X)).compute(), expected, atol=1e-13)
        np.testing.assert_allclose(copy.evaluate(x=X)["y"], expected, atol=1e-13)
        assert all((nndsl.parse(copy.source).params[name] == p[name]).all() for name in p)
    np.testing.assert_array_equal(net.forward(X), before)


def test_running_a_copy_compiles_nothing(monkeypatch):
    net = nndsl.parse(LAYERS)
    net.with_params().forward(np.ones((50, 3)))
    monkeypatch.setattr("nndsl.api.compile_source", None)
    monkeypatch.setattr("nndsl.passes.lower.lower", None)
    assert net.with_params(W=np.zeros((9, 3))).forward(np.ones((50, 3))).tolist() == [[0, 0]] * 50


FORMS = [
    "tanh(a x[0] - b x[1] + c)",
    "a * x[0] + a * x[0] - 2 b + c - a + 0.25",
    "a b x[0] + c**2",
    "sigmoid(2 (a x[1]) + 1, slope=b)",
    "gaussian(x[0] - a, width=1 + b**2)",
    "sum(softmax(W @ x) * [1, 2])",
    "sum(transpose(W) @ tanh(W @ x + [a, b]))",
    "W[0, 1] x[2] + W[1] @ x",
    "step(a x[0] - b) + argmax(W @ x)",
    "step(x[0]) * a",
    "sqrt(abs(a x[0])) + x[1] / (2 + b**2)",
    "tanh(a x[0] + 0.3 b delay(y, init=c x[1]))",
    "a + b noise()",
    "c",
    "x[0] + x[1]",
]


@pytest.mark.parametrize("form", FORMS)
def test_a_copy_is_the_network_that_its_source_says(form):
    head = "input x[3]\nparam a = 1\nparam b = 0\nparam c = -1\nparam W[2, 3] = 0\n"
    net, X = nndsl.parse(f"{head}neuron y = {form}"), np.random.default_rng(1).normal(size=(300, 40, 3))
    for seed in range(3):
        copy = net.with_params(**drawn(net, seed))
        oracle = nndsl.parse(copy.source).compile("interpreter")
        for x in (X[:2], X[:, 0], X[:3, :2]):
            np.testing.assert_allclose(copy.simulate(x, seed=1), oracle.simulate(x, seed=1), atol=1e-12)
        run = copy.start(seed=1)
        np.testing.assert_allclose([run.step(x) for x in X[:5, 0]], oracle.simulate(X[:5, 0], 1), atol=1e-12)


def test_only_what_is_given_changes_in_the_text():
    copy = nndsl.parse(LAYERS).with_params(b=np.arange(9) / 10).with_params(W=np.full((9, 3), 0.5))
    assert copy.source == LAYERS.replace("= 0\n", "= [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8]\n")
    assert copy.params["V"][1, -1] == 1 / 3


@pytest.mark.parametrize("tenth", [0.1, np.float32(0.1), np.array(0.1), Fraction(1, 10)])
def test_a_float_is_its_shortest_decimal(tenth):
    net = nndsl.parse("input a, b: bit\nparam w = 0\nneuron y = w a + 0.7 b == 0.8")
    assert net.with_params(w=tenth).evaluate(a=1, b=1) == {"y": 1}
    assert "param w = 1/3" in net.with_params(w=Fraction(1, 3)).source


def test_unknown_weights_can_be_filled_in_turn():
    net = nndsl.parse("input x[2]\nparam w[2] = ?\nparam b = ?\nneuron y = w @ x + b")
    half = net.with_params(w=[1, 2])
    assert np.isnan(half.params["b"]) and "param b = ?" in half.source
    with pytest.raises(nndsl.Error, match="still has a `\\?`"):
        half.forward([1, 1])
    assert half.with_params(b=-0.5).forward([1, 1]).tolist() == [2.5]


def test_arrays_are_copied_both_ways():
    net, w = nndsl.parse("input x[2]\nparam w = [1, 2]\nneuron y = w @ x"), np.array([3.0, 4.0])
    copy = net.with_params(w=w)
    w[:] = net.params["w"][:] = copy.params["w"][:] = 0
    assert (net.forward([1, 1]).item(), copy.forward([1, 1]).item()) == (3, 7)


def test_errors_speak_of_the_copys_own_weights():
    copy = nndsl.parse("input x\nparam w = 1\nneuron y = sin(exp(w x))").with_params(w=1000)
    assert copy.forward([0]).item() == pytest.approx(np.sin(1))
    with pytest.raises(nndsl.Error, match="`y` is undefined, at row 1"):
        copy.forward([[0], [1]])


def test_an_imported_network_has_its_params():
    model = LogisticRegression().fit([[0, 1], [1, 0], [2, 2], [3, 1]], [0, 0, 1, 1])
    net = nndsl.from_sklearn(model)
    doubled = net.with_params(**{name: 2 * value for name, value in net.params.items()})
    score = 2 * model.decision_function([[1, 2]])[0]
    assert doubled.forward([1, 2])[-1] == pytest.approx(1 / (1 + np.exp(-score)))


@pytest.mark.parametrize(
    "given, words",
    [
        ({"w": 1}, "`w` is not a `param`\nhint: did you mean `W`"),
        ({"b": [1, 2]}, r"`b` has shape \(9,\), but is given \(2,\)"),
        ({"b": [1] * 8 + [np.nan]}, r"`b\[8\]` cannot be nan"),
        ({"b": [Fraction(1)] * 8 + [np.inf]}, r"`b\[8\]` cannot be inf"),
        ({"b": np.ma.masked_array(np.ones(9), np.arange(9) == 2)}, r"`b\[2\]` cannot be nan"),
        ({"b": ["1"] * 9}, "real numbers"),
        ({"b": [None] * 9}, "real numbers"),
        ({"b": np.ones(9) * 1j}, "real numbers"),
        ({"W": [[1], [1, 2]]}, "array of numbers"),
    ],
)
def test_refusals(given, words):
    with pytest.raises(nndsl.Error, match=words):
        nndsl.parse(LAYERS).with_params(**given)


def test_the_params_of_a_network_that_rules_trained(tmp_path):
    (path := tmp_path / "rule.nn").write_text(
        "input x[2]\nparam w = [1, 2]\nparam rate = 0.5\nneuron y = w @ x\n"
        "neuron miss = target(y) - y\nfor j in range(2) { learn w[j] += rate * miss * x[j] }\n"
    )
    trained = nndsl.load(path).train([[1, 1]], [5], epochs=1)
    assert {name: value.tolist() for name, value in trained.params.items()} == {"w": [2, 3], "rate": 0.5}
    assert trained.with_params(rate=0.25).train([[1, 0]], [6], epochs=1).params["w"].tolist() == [3, 3]
    assert trained.evaluate(x=[1, 10]) == {"y": 32}
    trained.save(path)
    assert "param w = [2, 3]" in path.read_text()
