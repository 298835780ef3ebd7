"""The Python interface."""

import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import nndsl

BACKENDS = ["auto", "interpreter", "numpy", "native"]
VETO = "input a, b: bit\nneuron y = step(a - b - 1)"
LINE = "input a, b\nneuron y = 2a - b"
PETS = 'input kind: {"cat", "dog"}\ninput x[2]\nlayer say = x + kind\noutput say: {"mew", "woof"}'
TOTAL = "input a, b\nneuron y = delay(y) + 2a - b"
BITS = np.random.default_rng(0).integers(0, 2, (70, 2))


@pytest.fixture(params=BACKENDS)
def build(request):
    return lambda text, **options: nndsl.parse(text).compile(request.param, **options)


def disguises(x):
    """The same numbers, laid out in every way."""
    x = x.astype(float)
    frozen = x.copy()
    frozen.flags.writeable = False
    unaligned = np.zeros(x.nbytes + 1, np.uint8)[1:].view(float).reshape(x.shape)
    unaligned[...] = x
    yield from (x, frozen, unaligned, np.asfortranarray(x), x.tolist(), np.ma.array(x))
    yield from (np.flip(np.flip(x).copy()), x.repeat(2, -1)[..., ::2], x.repeat(2, 0)[::2])
    yield from (
        x.astype(kind) for kind in (">f8", ">f4", ">i4", "f2", "f4", "?", "i1", "u1", "i8", "u8", "O")
    )


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_any_array(build, dtype):
    a, b = BITS.T
    for text, expected, kind in ((VETO, a > b, "int8"), (LINE, 2 * a - b, dtype)):
        net = build(text, dtype=dtype)
        for part in (slice(None), slice(3), slice(1), slice(0), 5):
            for x in disguises(BITS[part]):
                out = net.forward(x)
                assert out.dtype == kind and out.shape == expected[:, None][part].shape
                assert (out == expected[:, None][part]).all()


def test_simulate_takes_any_array(build):
    net = build(TOTAL)
    for given in (BITS, BITS.reshape(7, 10, 2), BITS[:0]):
        expected = np.cumsum(given @ [[2], [-1]], axis=0)
        for x in disguises(given):
            np.testing.assert_array_equal(net.simulate(x), expected)


def test_evaluate(build):
    assert build(VETO).evaluate(a=1, b=0) == {"y": 1}
    assert build(LINE).evaluate(a=[[1], [2]], b=[0, 1])["y"].tolist() == [[2, 1], [4, 3]]
    assert build(PETS).evaluate(kind="dog", x=[2, 0]) == {"say": "mew"}
    assert build(PETS).evaluate(kind=["cat", "dog"], x=[0, 0])["say"].tolist() == ["mew", "woof"]
    assert build("neuron y = 1/4").evaluate() == {"y": 0.25}
    assert build("neuron y = 2 seed").evaluate(seed=4) == {"y": 8}


def test_fractions_are_exact(build):
    net, third = build("neuron y = a + b >= 1\nneuron z = a / 2", dtype="float32"), Fraction(1, 3)
    assert net.evaluate(a=third, b=2 * third) == {"y": 1, "z": Fraction(1, 6)}
    assert net.evaluate(a=[third, third - Fraction(1, 10**40)], b=2 * third)["y"].tolist() == [1, 0]
    assert net.evaluate(a=Decimal("0.1"), b=0.9) == {"y": 1, "z": Fraction(1, 20)}
    assert build(PETS).evaluate(kind="cat", x=[third, 1 + third]) == {"say": "mew"}
    with pytest.raises(nndsl.Error, match="`a` cannot be"):
        build(VETO).evaluate(a=1 + Fraction(1, 10**40), b=0)


def test_data_frames_go_by_name(build):
    frame = pd.DataFrame({"note": ["p", "q"], "X 1": [1, 2], "kind": ["dog", "cat"], "x0": [10, 20]})
    assert build(PETS).forward(frame).tolist() == [[10, 2], [21, 2]]
    assert build(PETS).forward(frame.iloc[1]).tolist() == [21, 2]
    one_hot = pd.DataFrame([[0, 1, 10, 1]], columns=nndsl.parse(PETS).inputs)
    assert build(PETS).forward(one_hot).tolist() == [[10, 2]]


def test_packed(build):
    net, words = build(VETO), np.random.default_rng(1).integers(0, 2**64, (2, 6), np.uint64)
    for x in (words, words[:, ::-2], words.astype(">u8"), np.asfortranarray(words), words[:, :0]):
        np.testing.assert_array_equal(net.forward_packed(x), [x[0] & ~x[1]])
    assert net.forward_packed([[2**63 + 1], [1]]).tolist() == [[2**63]]


REFUSALS = [
    (VETO, lambda n: n.forward([[1, 0], [1, 2]]), "`b` cannot be 2, at row 1"),
    (VETO, lambda n: n.forward([1, 257]), "`b` cannot be 257"),
    (LINE, lambda n: n.forward([[1, 0], [np.nan, 0]], first_row=5), "`a` cannot be nan, at row 6"),
    (LINE, lambda n: n.forward([[1, 0], [1, "2"]]), "`b` cannot be '2', at row 1"),
    (LINE, lambda n: n.forward([[1, None]]), "`b` cannot be None, at row 0"),
    (LINE, lambda n: n.forward([[1, 10**400]]), "`b` cannot be inf"),
    (LINE, lambda n: n.forward(np.ma.array([[1, 2]], mask=[[0, 1]])), "`b` cannot be"),
    (LINE, lambda n: n.forward(pd.DataFrame({"a": [1, "x"], "b": 1})), "`a` cannot be 'x', at row 1"),
    (LINE, lambda n: n.forward(pd.DataFrame({"a": [1]})), "no column `b`"),
    (LINE, lambda n: n.forward([[1, 2], [3]]), "one length"),
    (LINE, lambda n: n.forward([[1, 2, 3]]), "shape"),
    (LINE, lambda n: n.forward([1, 2], seed=0.5), "`seed`"),
    (LINE, lambda n: n.forward([[1, 2]] * 2, first_row=-1), "`first_row`"),
    (LINE, lambda n: n.evaluate(a=[1, 2], b=[1, 2, 3]), "`a` has shape"),
    (LINE, lambda n: n.evaluate(a=1), "`b` has no value"),
    (LINE, lambda n: n.evaluate({"a": 1, "b": 1}), "by name"),
    (LINE, lambda n: n.forward_packed([[1], [1]]), "needs bits"),
    (VETO, lambda n: n.forward_packed(np.ones((2, 1))), "uint64"),
    (PETS, lambda n: n.evaluate(kind=["cat", "cow"], x=[1, 2]), "`cow` is not a label of `kind`, at row 1"),
    (PETS, lambda n: n.forward([[1, 1, 0, 0]]), "`kind` is not one-hot, at row 0"),
    (TOTAL, lambda n: n.forward([1, 2]), "simulate"),
    (TOTAL, lambda n: n.simulate([[1, 2], [np.inf, 2]]), "`a` cannot be inf, at tick 1"),
    (TOTAL, lambda n: n.simulate([[1, 2], [1, None]]), "`b` cannot be None, at tick 1"),
    ("neuron y = log(x) > 0", lambda n: n.forward([[1], [-1]]), "`y` is undefined, at row 1"),
]


@pytest.mark.parametrize(("text", "call", "message"), REFUSALS, ids=[case[2] for case in REFUSALS])
def test_refusals(build, text, call, message):
    with pytest.raises(nndsl.Error, match=message) as caught:
        call(build(text))
    assert caught.value.__context__ is None or caught.value.__suppress_context__
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_bad_arguments():
    net = nndsl.parse(LINE)
    for call, words in [
        (lambda: net.compile(backend="gpu"), "no back end `gpu`"),
        (lambda: net.compile(dtype="int8"), "do not compute in `int8`"),
        (lambda: net.compile(dtype="fast"), "fast"),
        (lambda: net.compile(threads=0), "`threads` cannot be 0"),
        (lambda: nndsl.load(3), "takes a path, not int"),
        (lambda: nndsl.parse(3), "takes text, not int"),
    ]:
        with pytest.raises(nndsl.Error, match=words):
            call()


def test_graph():
    graph = nndsl.parse("input a, b\nneuron h = relu(1 + 2a - b)\nneuron y = h * b + 0.5 delay(y)").graph
    assert {(u, v): (edge["weight"], edge["delay"]) for u, v, edge in graph.edges(data=True)} == {
        ("a", "h"): (2, 0),
        ("b", "h"): (-1, 0),
        ("h", "y"): (None, 0),
        ("b", "y"): (None, 0),
        ("y", "y"): (0.5, 1),
    }
    assert (graph.nodes["h"]["bias"], graph.nodes["h"]["activation"]) == (1, "relu")


def test_threads_share_a_network_from_its_first_call(build):
    net = build(LINE)
    jobs = [np.random.default_rng(at).integers(-99, 99, (1 + at % 4 * 50, 2)) for at in range(40)]
    with ThreadPoolExecutor(8) as pool:
        for x, out in zip(jobs, pool.map(net.forward, jobs)):
            np.testing.assert_array_equal(out, x @ [[2], [-1]])


def test_pickles_work_in_another_process_without_their_files(tmp_path):
    (tmp_path / "lib").mkdir()
    files = {"lib/gates.nn": "gate twice(s) = 2s", "net.nn": 'use "lib/gates.nn"\nneuron y = twice(x)'}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    net = nndsl.load(tmp_path / "net.nn")
    nets = [net, *(net.compile(backend, "float32") for backend in BACKENDS)]
    assert all(each.forward([1]) == 2 for each in nets)
    for name in files:
        (tmp_path / name).unlink()
    script = "import pickle, sys; print(*(repr(n.forward([3])[0]) for n in pickle.load(sys.stdin.buffer)))"
    out = subprocess.check_output(
        [sys.executable, "-c", script], input=pickle.dumps(nets), cwd=tmp_path / "lib"
    )
    assert out.split() == [b"np.float64(6.0)"] + [b"np.float32(6.0)"] * 4


def test_a_process_compiles_a_pickle_once(build):
    for net in (build(LINE), nndsl.parse(LINE)):
        assert pickle.loads(pickle.dumps(net)) is pickle.loads(pickle.dumps(net))


def test_what_an_import_had_to_choose_is_a_warning(tmp_path):
    path = tmp_path / "latch.blif"
    path.write_text(".model m\n.inputs a\n.outputs y\n.latch a y\n.end\n")
    net = nndsl.load(path)
    for each in (net, pickle.loads(pickle.dumps(net))):
        assert [str(warning) for warning in each.warnings] == [
            "warning: the file gives no first value for `y`: 0 is taken"
        ]


def test_equals_takes_a_network():
    with pytest.raises(nndsl.Error, match="not str"):
        nndsl.parse("neuron y = x").equals("other.nn")


@pytest.mark.parametrize("call", ["draw", "plot", "train", "minimize"])
def test_an_unknown_option_is_an_error_like_any_other(call):
    with pytest.raises(nndsl.Error, match=f"`colour` is not an option of `{call}`"):
        getattr(nndsl.parse("neuron y = a & b"), call)(colour="red")


@pytest.mark.parametrize(("call", "wanted"), [("save", "a path"), ("export", "a path"), ("to_c", "a name")])
def test_a_path_or_a_name_must_be_text(call, wanted):
    with pytest.raises(nndsl.Error, match=f"`{call}` takes {wanted}, not NoneType"):
        getattr(nndsl.parse("neuron y = x"), call)(None)
