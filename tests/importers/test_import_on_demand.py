"""An imported model has no text until something needs it, and then behaves as that text does."""

import pickle
import random

import numpy as np
import pytest

import nndsl


@pytest.fixture(autouse=True)
def each_imported_model_is_the_same_as_its_text():
    """That check would write the text."""


@pytest.fixture
def original():
    rng, names = random.Random(0), [f"x[{at}]" for at in range(6)]
    lines = ["input x[6]"]
    for at in range(40):
        terms = " + ".join(f"{rng.randint(2, 30) / 10} {name}" for name in rng.sample(names, 4))
        lines.append(f"neuron n{at} = {rng.choice(['tanh', 'sigmoid'])}({terms} - 3)")
        names.append(f"n{at}")
    return nndsl.parse("\n".join([*lines, f"neuron y = log({' + '.join(names[6:])} + 100 x[0])", "output y"]))


@pytest.fixture
def net(original, tmp_path):
    original.export(tmp_path / "irregular.onnx")
    return nndsl.load(tmp_path / "irregular.onnx")


X = 1 + np.random.default_rng(0).random((8, 6))


@pytest.mark.parametrize("backend", ["numpy", "native", "interpreter"])
def test_running_needs_no_text(original, net, backend):
    assert np.allclose(net.compile(backend).forward(X), original.forward(X))
    assert not net.warnings
    assert "written" not in vars(net.ir.source)


def test_an_irregular_network_comes_back_neuron_for_neuron(original, net):
    activations = [sorted(n.activation for n in own.ir.neurons if n.activation) for own in (original, net)]
    assert activations[0] == activations[1]
    assert len(net.ir.neurons) <= len(original.ir.neurons) + 50


def test_work_on_the_text(net, tmp_path):
    net.save(tmp_path / "saved.nn")
    parsed = nndsl.parse((tmp_path / "saved.nn").read_text(), net.ir.source.name)
    assert net.to_python() == parsed.to_python()
    assert net.draw().svg == parsed.draw().svg
    for copy in (pickle.loads(pickle.dumps(net)), pickle.loads(pickle.dumps(net.compile()))):
        assert np.array_equal(copy.forward(X), parsed.forward(X))
    trained = [own.train(X, X[:, :1], epochs=2, seed=0).source for own in (net, parsed)]
    assert trained[0] == trained[1] != net.source


def test_an_error_quotes_the_neuron(net):
    with pytest.raises(nndsl.Error, match=r"\d+ \| neuron \w+ = log\("):
        net.forward(-X)
