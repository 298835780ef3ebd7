"""Training a network with delays, by each route that its sequences can come."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import command
from example_files import EXAMPLES

import nndsl

LEAK = "neuron y = ? x + ? delay(y, init=?)"
X = [[8, 0, 0, 1], [1, 1], [0, 2, -4]]
Y = [[18, 9, None, 4.25], [None, 4], [2, 5, -5.5]]
"""Those of `2 x + 0.5 delay(y, init=4)`."""
ELMAN = """input x
param W[8, 8] = ?
param u[8] = ?
param b[8] = ?
param v[8] = ?
layer h[8] = {}(u x + W @ delay(h) + b)
neuron y = {}(v @ h + ?)
output y"""


def assert_is_the_leak(net):
    np.testing.assert_allclose(net.simulate([[0], [1], [0]]).ravel(), [2, 3, 1.5], atol=1e-3)


def frame():
    rows = [(name, x, y) for name, xs, ys in zip("aba", X, Y) for x, y in zip(xs, ys)]
    return pd.DataFrame(rows, columns=["run", "x", "y"])


@pytest.fixture
def folder(in_tmp_path):
    Path("leak.nn").write_text(LEAK)


@pytest.mark.parametrize("llvm", [True, False])
def test_each_table_is_a_sequence(monkeypatch, llvm):
    monkeypatch.setattr("nndsl.train.epochs.has_llvm", lambda: llvm)
    tables = ["".join(f"{x} | {'-' if y is None else y}\n" for x, y in zip(*each)) for each in zip(X, Y)]
    net = nndsl.parse(LEAK + "".join(f"\ntable {{\nx | y\n{rows}}}" for rows in tables)).train()
    assert net.history.missed is None
    assert_is_the_leak(net)


def test_an_array_is_shaped_as_for_simulate():
    x, y = np.zeros((4, 3, 1)), np.full((4, 3), np.nan)
    for row, (xs, ys) in enumerate(zip(X, Y)):
        x[: len(xs), row, 0], y[: len(ys), row] = xs, ys
    net = nndsl.parse(LEAK).train(x, y, test=(x[:, 2], y[:, 2]))
    assert_is_the_leak(net)
    assert (net.history.scores[0].rows, net.history.test_scores[0].rows) == (7, 3)


@pytest.mark.parametrize("gap", [np.nan, pd.NA, "-"])
def test_a_data_frame_has_a_column_that_names_sequences(gap):
    rows = frame().astype({"y": object})
    rows.loc[rows.y.isna(), "y"] = gap
    assert_is_the_leak(nndsl.parse(LEAK).train(rows, sequence="run"))


@pytest.mark.parametrize("gap", ["", "-", "NA"])
def test_a_change_in_a_column_starts_a_sequence(folder, gap):
    frame().to_csv("runs.csv", index=False, na_rep=gap)
    result = command("train leak.nn --data runs.csv --sequence run --test runs.csv")
    assert "on 7 training rows" in result.stderr and "on 7 test rows" in result.stderr
    assert_is_the_leak(nndsl.parse(result.stdout))


@pytest.mark.parametrize(
    ("text", "options", "words"),
    [
        ("run,x,y\na,1,1\na,,2\n", "--sequence run", "line 3, column 2 (`x`): the cell is empty"),
        ("run,x,y\na,1,1\n,1,2\n", "--sequence run", "line 3, column 1 (`run`): the cell is empty"),
        ("run,x,y\n" + "a,1,1\nb,2,2\n" * 3 + "b,1,1\n", "--sequence run", "`run` names are interleaved"),
        ("run,x,y\na,1,1\n", "--sequence rum", "`rum`"),
        ("1,1,1\n1,2,3\n", "--sequence run", "has no header"),
        ("x,y\n1,-\n2,-\n", "", "has no answer to learn"),
    ],
)
def test_a_file_that_is_no_sequence_is_refused(folder, text, options, words):
    Path("runs.csv").write_text(text)
    assert words in command(f"train leak.nn --data runs.csv {options}", 1).stderr


@pytest.mark.parametrize(
    ("text", "arguments", "words"),
    [
        ("neuron y = ? x", {"X": [1], "Y": [1], "window": 2}, "for a network with a `delay`"),
        (LEAK, {"X": [1], "Y": [1], "sequence": "run"}, "column of a data file"),
        (LEAK, {"X": np.ones(50), "Y": np.full(50, 1e9), "optimizer": "sgd", "window": 5}, "clips exploding"),
        (LEAK, {"X": [1], "Y": [1], "window": 0}, "1 or more"),
        (LEAK, {"X": np.ones((3, 2, 1)), "Y": np.ones((2, 1))}, "put NaN where"),
        (LEAK, {"X": [[[1], [2]], [[1]]], "Y": [[1, 2], [1]]}, "pad short sequences"),
        (LEAK, {"X": np.ones((2, 3, 1)), "Y": [[1, 1, np.inf], [1, 1, 1]]}, "at row 2, tick 0"),
        (
            "neuron y = ? log(x + delay(x))",
            {"X": [[[1], [1]], [[1], [-2]]], "Y": np.ones((2, 2))},
            "row 1, tick 1",
        ),
        (ELMAN.format("step", "linear"), {"X": [1], "Y": [1]}, "it jumps"),
        (
            ELMAN.format("tanh", "linear"),
            {"X": np.ones(700_000), "Y": np.ones(700_000), "optimizer": "sgd"},
            "--window",
        ),
    ],
)
def test_refusals_say_what_to_change(text, arguments, words):
    with pytest.raises(nndsl.Error, match=f"(?s){words}"):
        nndsl.parse(text).train(**arguments)


def test_a_trace_shows_the_delta_that_comes_back_through_time():
    text, lines = "param a = 1\nparam w = 0.1\nneuron y = a x + w delay(y)", []
    nndsl.parse(text).train([8, 0, 0], [16, 8, 4], rate=0.001, epochs=1, window=2, trace=lines.append)
    # The first delta is 8 + 0.1 × 7.2. The step is by the mean: 0.001 × 8.72 × 8 / 2 and 0.001 × 7.2 × 8 / 2.
    assert [line.strip() for line in lines if not line.startswith(("epoch", "  loss"))][:4] == [
        "y: sum 8, output 8, target 16, error 8, delta 8.72",
        "y: sum 0.8, output 0.8, target 8, error 7.2, delta 7.2",
        "new weights: a = 1.03488, w = 0.1288",
        "y: sum 0.10304, output 0.10304, target 4, error 3.89696, delta 3.89696",
    ]


def test_delays_of_inputs_start_afresh_under_the_perceptron_rule():
    first = "table {\nx | y\n1 | 1\n1 | 0\n0 | 0\n0 | 0\n1 | 1\n}"
    net = nndsl.parse(
        f"input x: bit\nneuron y = step(? + ? x + ? delay(x))\n{first}\ntable {{\nx | y\n1 | 1\n}}"
    )
    history = net.train().history
    assert history.rule == "perceptron" and history.missed is None


def test_the_elman_example_learns_parity_for_sequences_ten_times_as_long():
    net, x = (
        nndsl.load(EXAMPLES / "sequences" / "elman_parity.nn"),
        np.random.default_rng(0).integers(0, 2, (160, 50, 1)),
    )
    right = [np.array_equal(net.train(seed=seed).simulate(x), x.cumsum(axis=0) % 2) for seed in range(4)]
    assert sum(right) >= 3


def test_a_class_is_learnt_from_an_answer_on_the_last_tick_alone():
    text = ELMAN.format("tanh", "sigmoid") + ': {"no", "yes"}'
    x, y = np.random.default_rng(0).integers(0, 2, (10, 300, 1)), np.full((10, 300), None)
    y[-1] = np.array(["no", "yes"])[x[0, :, 0]]
    history = nndsl.parse(text).train(x[:, :220], y[:, :220], test=(x[:, 220:], y[:, 220:])).history
    assert (history.test_scores[0].rows, history.test_scores[0].accuracy) == (80, 1)


def test_one_long_sequence_is_cut_into_windows_and_its_end_held_back():
    wave = 20 + 5 * np.sin(0.3 * np.arange(2001))
    net = nndsl.parse(ELMAN.format("tanh", "linear")).train(wave[:1000], wave[1:1001])
    assert "window 100" in net.history.method and "ticks, held back," in str(net.history)
    # Repeating the last value would miss by up to 1.5.
    assert np.abs(net.simulate(wave[:-1, None]).ravel() - wave[1:])[20:].max() < 0.1


@pytest.mark.parametrize("seed", range(4))
def test_states_that_can_blow_up_are_learnt(seed):
    x = np.random.default_rng(0).normal(size=(400, 8, 1))
    y = nndsl.parse("neuron y = x + 0.9 delay(y)").simulate(x)
    net = nndsl.parse(ELMAN.format("linear", "linear")).train(x, y, seed=seed, epochs=400)
    assert net.history.scores[0].rmse < 0.1 * y.std()


@pytest.mark.parametrize(("init", "written"), [("5800", "5800"), ("5800", "?"), ("6 x", "6 x")])
def test_an_output_that_is_fed_back_may_have_any_units(init, written):
    x = 1000 + 100 * np.random.default_rng(0).normal(size=(2000, 1))
    y = nndsl.parse(f"neuron y = 0.3 x + 0.95 delay(y, init={init}) - 7").simulate(x)
    net = nndsl.parse(f"param w = ?\nneuron y = ? x + w delay(y, init={written}) + ?").train(x, y)
    assert net.params["w"] == pytest.approx(0.95, abs=1e-3) and net.history.scores[0].rmse < 0.01 * y.std()


@pytest.mark.parametrize(
    "text", ["neuron y = ? tanh(? x + ? delay(x))", "neuron y = ? tanh(? x + ? delay(y))"]
)
def test_held_back_ticks_are_scored_with_the_ticks_before_them(text):
    x = np.random.default_rng(0).normal(size=(10, 40, 1))
    y = nndsl.parse(text.replace("?", "0.8")).simulate(x)
    (score,) = nndsl.parse(text).train(x, y).history.held_out_scores
    assert score.rows == 60 and score.rmse < 0.01


@pytest.mark.parametrize("init", ["{} / x", "log({} x)", "sqrt(x + {0} * {0})"])
def test_an_init_need_be_defined_only_on_the_first_tick(init):
    x = np.array([[2, 1, 0, -9, 3, 0], [1, 0, 0, 2, -5, 1], [4, -7, 0, 1, 1, 2]], float).T[..., None]
    text = "param w = {}\nparam u = {}\nneuron y = u x + 0.5 delay(y, init=" + init.format("w") + ")"
    y = nndsl.parse(text.format(3, 2)).simulate(x)
    assert np.allclose(nndsl.parse(text.format(1, 1)).train(x, y).simulate(x), y, atol=0.01)


def test_a_table_with_an_init_that_is_undefined_later():
    source = "param w = 3\nneuron y = x + 0.5 delay(y, init=w / x)\ntable {\nx | y\n2 | 4\n0 | 2\n}"
    assert nndsl.parse(source).train().params["w"] == 8


def test_the_trace_of_an_init_that_is_undefined_later(capsys):
    net = nndsl.parse("param w = 3\nneuron y = x + 0.5 delay(y, init=w / x)")
    trained = net.train([[2], [0]], [[2], [1]], rate=0.1, epochs=1, trace=True)
    # y is 2 + 0.5 * 3 / 2 and then half of that, and its slopes by w are 1/4 and 1/8.
    shown = "".join(capsys.readouterr())
    assert "output 2.75, target 2" in shown and "output 1.375, target 1" in shown
    assert trained.params["w"] == pytest.approx(3 - 0.1 * (0.75 / 4 + 0.375 / 8) / 2)
