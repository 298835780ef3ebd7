"""An input's default stands in for a missing value, by every route."""

from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from programs import module_of

import nndsl
from nndsl.playground.controls import Inputs

SOURCE = """\
input age: real = 29.7
input port: {"C", "NA", "S"} = "S"
input fare
neuron y = age + 100 port[1] + 1000 port[2] + fare
"""
NAN = float("nan")
ROWS = [[NAN, 1, 0, 0, 1], [2, NAN, NAN, NAN, 1], [2, 0, 1, 0, 1]]
ANSWERS = [[30.7], [1003], [103]]
BACKENDS = ["interpreter", "numpy", "native"]


@pytest.fixture(params=[*BACKENDS, "module"])
def runner(request):
    def make(source):
        net = nndsl.parse(source)
        return module_of(net) if request.param == "module" else net.compile(request.param)

    return make


def test_nan_none_and_masks_take_the_default(runner):
    net, given = runner(SOURCE), np.array(ROWS)
    with_none = [[None if cell != cell else cell for cell in row] for row in ROWS]
    masked = np.ma.masked_equal(np.nan_to_num(given, nan=-9), -9)
    for rows in (given, given.astype("float32"), with_none, masked):
        assert net.forward(rows).tolist() == ANSWERS
    assert np.isnan(given[0, 0])
    run = net.start()
    assert [run.step(row).tolist() for row in [*given, *given]] == ANSWERS * 2
    assert [net.forward(row).tolist() for row in [*given, *given]] == ANSWERS * 2
    with pytest.raises((nndsl.Error, ValueError), match="fare"):
        net.forward([[NAN, 1, 0, 0, NAN]])


def test_evaluate_fills_what_is_not_passed(runner):
    net = runner(SOURCE)
    assert net.evaluate(fare=1) == net.evaluate(fare=1, age=None, port=None) == {"y": 1030.7}
    assert net.evaluate(fare=1, age=[NAN, 2, 2], port=["C", NAN, "NA"])["y"].tolist() == [30.7, 1003, 103]
    for bad in ({"age": 1}, {"fare": None}, {"fare": 1, "port": "Q"}):
        with pytest.raises((nndsl.Error, ValueError, TypeError), match=r"fare|`Q`"):
            net.evaluate(**bad)
    vector = runner("input x[2] = [3, 4]\nneuron y = sum(x)")
    assert [vector.evaluate(**given)["y"] for given in ({}, {"x": None}, {"x": [None, 1]})] == [7, 7, 4]


def test_a_default_on_a_threshold_is_exact(runner):
    net = runner("input a = 0.1\ninput b\nneuron y = step(a + b - 0.8)\nneuron z = step(0.8 - a - b)")
    for dtype in ("float64", "float32"):
        assert net.forward(np.array([[NAN, 0.7]], dtype)).tolist() == [[1, 1]]


def test_ticks_with_gaps(runner):
    net = runner("input x = 2\nneuron total = x + delay(total)")
    assert net.simulate([[1], [NAN], [None], [5]]).ravel().tolist() == [1, 3, 5, 10]
    run = net.start()
    assert [run.step(np.array([x]))[0] for x in (1.0, 1.0, NAN, 1.0, NAN)] == [1, 2, 4, 5, 7]


def test_fractions_stay_exact_beside_a_default():
    assert nndsl.parse(SOURCE).evaluate(fare=Fraction(1, 3)) == {"y": Fraction(10297, 10) + Fraction(1, 3)}


@pytest.mark.parametrize("nullable", [False, True])
def test_data_frames(nullable):
    frame = pd.DataFrame({"fare": 1, "age": [None, 2, 2], "port": ["C", None, "NA"]})
    frame = frame.convert_dtypes() if nullable else frame
    net = nndsl.parse(SOURCE)
    assert net.forward(frame).tolist() == ANSWERS
    dd = pytest.importorskip("dask.dataframe")
    assert net.forward(dd.from_pandas(frame, 2)).compute(scheduler="sync").to_numpy().tolist() == ANSWERS
    with pytest.raises(nndsl.Error, match="no column `age`"):
        net.forward(frame.drop(columns="age"))


def test_a_gap_among_numbered_labels():
    net = nndsl.parse('input deck: {"1", "2"} = "2"\nneuron y = deck @ [10, 20]')
    assert net.forward(pd.DataFrame({"deck": [1, None, 2]})).ravel().tolist() == [10, 20, 20]


def test_each_member_of_a_population_has_its_own_default():
    pop = nndsl.population([nndsl.parse(f"input x = {value}\nneuron y = 2 x") for value in (1, 3)])
    assert pop.forward([[None], [5]]).tolist() == [[[2], [10]], [[6], [10]]]
    assert pop.start().step([[NAN], [None]]).tolist() == [[2], [6]]


def test_onnx_fills_in(tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    nndsl.parse(SOURCE).export(tmp_path / "net.onnx", dtype="float64")
    (out,) = runtime.InferenceSession(tmp_path / "net.onnx").run(None, {"input": np.array(ROWS)})
    assert out.tolist() == ANSWERS


def test_claims_ignore_defaults_and_minimize_keeps_them():
    net = nndsl.parse("input a: bit = 1\ninput b: bit\nneuron y = AND(a, b)\nassert y == b")
    assert not net.check()
    assert net.minimize().evaluate(b=1) == {"y": 1}
    source = 'input g[2, 2]: bit = [[1, 0], [1, 1]]\ninput k: {"a", "b"} = "b"\n'
    assert source in nndsl.parse(source + "neuron y = step(sum(g) - 3 - k[0])").minimize().source


def test_training_fills_in():
    net = nndsl.parse("input x = 3\nneuron y = ? x").train([[1], [NAN], [2]], [2, 6, 4])
    assert net.evaluate()["y"] == pytest.approx(6, abs=1e-3)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("input x: bit = 2", "cannot be 2"),
        ("input x: real in [0, 1] = -1", "cannot be -1"),
        ('input x = "a"', "has no labels"),
        ('input x: {"a", "b"} = "c"', "`c` is not a label"),
        ('input x: {"a", "b"} = b', '= "b"'),
        ("input x[2] = [1, 2, 3]", "a vector of 3"),
        ("input z\ninput x = z", "must be a constant"),
        ("input x = ?", "must be a constant"),
        ("input x = 1/3", "would be rounded"),
    ],
)
def test_bad_defaults(line, words):
    with pytest.raises(nndsl.Error, match=words):
        nndsl.parse(f"{line}\nneuron y = step(3 sum(x) - 1)")


def test_a_default_may_be_rounded_where_nothing_jumps():
    net = nndsl.parse("const n = 3\ninput x = 1 / n\nneuron y = x")
    assert net.evaluate()["y"] == net.forward([NAN])[0] == 1 / 3


def test_the_playground_starts_each_control_at_its_default():
    controls = Inputs(nndsl.parse(SOURCE).ir, [], []).controls()
    assert [control["value"] for control in controls] == [29.7, 2, 0]
    assert controls[0]["range"][0] < 29.7 < controls[0]["range"][1]
