"""Training from Python: the textbooks' numbers, the defaults, the rewritten file, and the refusals."""

import itertools
import re
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from example_files import EXAMPLES

import nndsl
from nndsl.diagnostics import Source
from nndsl.elaborate.compiler import compile_source
from nndsl.train.write_back import Blanks

TEXTBOOK = EXAMPLES / "training"
BITS = [[0, 0], [0, 1], [1, 0], [1, 1]]
HIDDEN = "input x1, x2: bit\nneuron a = {0}(? + ? x1 + ? x2)\nneuron b = {0}(? + ? x1 + ? x2)\n"
PERCEPTRON = "input x1, x2: bit\nneuron y = step(? + ? x1 + ? x2)\n"


def table(answers, head="table"):
    return f"{head} {{\nx1 x2 | y\n" + "".join(f"{a} {b} | {y}\n" for (a, b), y in zip(BITS, answers)) + "}\n"


def textbook(name, **options):
    return nndsl.load(TEXTBOOK / f"{name}.nn").train(**options)


def numbers(net):
    graph = compile_source(net.ir.source, str, trainable=True)
    return graph.param_values


def test_mazur():
    lines = []
    net = textbook("mazur", optimizer="sgd", rate=0.5, epochs=1, trace=lines.append)
    published = [
        0.149780716,
        0.19956143,
        0.24975114,
        0.29950229,
        0.35891648,
        0.408666186,
        0.51130127,
        0.561370121,
    ]
    assert numbers(net) == pytest.approx(published, abs=5e-9)
    assert (*net.history.losses, net.history.loss) == pytest.approx((0.298371109, 0.291027774), abs=1e-9)
    assert "+ 0.35)" in net.source and net.history.missed
    for shown in (
        "sum 0.3775, output 0.593269992",
        "delta -0.138498562",
        "w1 = 0.149780716",
        "loss 0.298371109",
    ):
        assert shown in "\n".join(lines)


def test_a_step_with_biases():
    lines = []
    net = textbook("step_with_biases", optimizer="sgd", rate=0.9, epochs=1, trace=lines.append)
    found = numbers(net)
    assert (*found[6:8], found[10]) == pytest.approx((-0.261, -0.138, 0.218), abs=5e-4)
    assert float(re.search(r"output ([\d.]+)", lines[3])[1]) == pytest.approx(0.474, abs=5e-4)


@pytest.mark.parametrize(
    ("name", "rate", "mistakes", "ends"),
    [("or", 0.5, [2, 2, 1, 0], [Fraction(1, 2)] * 3), ("and", 0.1, [2, 1, 2, 1, 0], [Fraction(1, 10)] * 2)],
)
def test_the_perceptron_rule_is_exact(name, rate, mistakes, ends):
    net = textbook(f"perceptron_{name}", rate=rate)
    assert (net.history.rule, net.history.mistakes, numbers(net)) == ("perceptron", mistakes, ends)


def test_hebb_and_least_squares():
    assert "bipolar_step(2 x1 + 2 x2 - 2)" in textbook("hebb_and", rule="hebb").source
    assert "= 0 x1 + 0 x2 + 0.5\n" in textbook("linear_xor", rule="delta").source


@pytest.mark.parametrize("batch", [1, 3, 50])
def test_the_delta_rule_takes_widrow_and_hoffs_steps(batch):
    x = np.random.default_rng(0).normal(size=(70, 2))
    wanted, w = np.where(x[:, 0] > x[:, 1], 1, -1), np.zeros(3)
    for _, at in itertools.product(range(2), range(0, 70, batch)):
        rows = np.insert(x[at : at + batch], 0, 1, axis=1)
        w += 0.05 * (wanted[at : at + batch] - rows @ w) @ rows / len(rows)
    net = nndsl.parse("param w[3] = ?\nneuron y = bipolar_step(w @ [1, a, b])")
    assert numbers(net.train(x, wanted, rule="delta", rate=0.05, epochs=2, batch=batch)) == pytest.approx(w)


def test_a_perceptron_learns_the_fourteen_tables_that_it_can():
    for answers in itertools.product((0, 1), repeat=4):
        net = nndsl.parse(PERCEPTRON + table(answers))
        if answers in ((0, 1, 1, 0), (1, 0, 0, 1)):
            with pytest.raises(nndsl.Error, match="no single neuron can learn this"):
                net.train()
            history = net.train(epochs=3).history
            assert history.missed and len(history.mistakes) == 3 and "no single neuron" in str(history)
        else:
            assert tuple(net.train().forward(BITS)[:, 0]) == answers


@pytest.mark.parametrize(
    "neuron", ["? a + ? b > ?", "? a + ? b < 1", "~step(? a - ? b + ?)", "sign(-? a + ?(b - 1/3) + ?)"]
)
def test_thresholds_of_every_form(neuron):
    x = np.array([[0.1, 2], [1.5, 0.3], [3, 4], [2.5, 0.1]])
    wanted = np.array([1, 0, 1, 0]) * (1 + ("sign" in neuron)) - ("sign" in neuron)
    assert (nndsl.parse(f"neuron y = {neuron}").train(x, wanted).forward(x)[:, 0] == wanted).all()


def test_a_perceptron_on_raw_columns_still_ends_right():
    x = np.array([[2000.0], [2001], [2002], [2003]])
    assert nndsl.parse("neuron y = ? year + ? >= 0").train(x, [0, 0, 1, 1]).forward(x).T.tolist() == [
        [0, 0, 1, 1]
    ]


def test_xor_from_every_seed():
    net = nndsl.load(TEXTBOOK / "xor.nn")
    for seed in range(25):
        np.testing.assert_allclose(net.train(seed=seed).forward(BITS)[:, 0], [0, 1, 1, 0], atol=0.1)
        from_arrays = net.train(BITS, [0, 1, 1, 0], seed=seed)
        np.testing.assert_allclose(from_arrays.forward(BITS)[:, 0], [0, 1, 1, 0], atol=0.1)
    assert net.train(seed=1).source == net.train(seed=1).source != net.train(seed=2).source


@pytest.mark.parametrize(
    "text",
    [
        HIDDEN.format("sigmoid") + "neuron y = sigmoid(? + ? a + ? b)\n" + table([0, 1, 1, 0]),
        HIDDEN.format("tanh") + "neuron y = tanh(? + ? a + ? b)\n" + table([-1, 1, 1, -1]),
        HIDDEN.format("tanh") + "neuron y = step(? + ? a + ? b)\n" + table([0, 1, 1, 0]),
        HIDDEN.format("relu") + "neuron y = ? + ? a + ? b\n" + table([0, 1, 1, 0]),
        HIDDEN.format("tanh") + "neuron y = ? + ? a + ? b\n" + table([0, 1, 1, 0]),
        "neuron y = ? x1 + ? x2\n" + table([0, "1/3", "1/7", "10/21"]),
        HIDDEN.format("elu") + "neuron y = sigmoid(? + ? a + ? b)\n" + table([0.1, 0.95, "-", 0.123]),
        HIDDEN.format("tanh")
        + 'neuron y = ? + ? a + ? b\noutput y: {"no", "yes"}\n'
        + table(["no", "yes"] * 2),
        "neuron h = sigmoid(? + ? x1 + ? x2)\nneuron y = sigmoid(? + ? x1 + ? x2 + ? h)\n"
        + table([0, 1, 1, 0]),
        "neuron y = ? + ? x1 + ? x2 + ? x1 x2\n" + table([7, 1000, -3.25, 0]),
        'param W[3, 2] = 0\nparam b[3] = 0\nlayer y = W @ [x1, x2] + b\noutput y: {"a", "b", "c"}\n'
        + table("abcb"),
        "param W[2, 2] = 0\nparam b[2] = 0\nparam v[3] = 0\nlayer h = tanh(W @ [x1, x2] + b)\n"
        "neuron y = sigmoid(v @ [h, 1])\n" + table([0, 1, 1, 0], "table within 0.2"),
        (TEXTBOOK / "rbf_xor.nn").read_text(),
    ],
)
def test_a_table_is_met_as_check_judges_it(text):
    net = nndsl.parse(text).train()
    assert net.check().ok and not net.history.missed


def test_a_table_that_is_missed_says_so():
    missed = nndsl.parse("neuron y = sigmoid(? + ? x1 + ? x2)\n" + table([0, 1, 1, 0])).train().history.missed
    assert "misses its table" in str(missed) and "wrong on 4 of 4 rows" in str(missed)


def test_raw_columns_train_as_well_as_scaled_ones():
    net = nndsl.parse(
        "input x[2]\nparam W[6, 2] = ?\nparam b[6] = ?\nparam v[6] = ?\nneuron y = v @ tanh(W @ x + b) + ?"
    )
    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    y = np.sin(2 * x[:, 0]) + x[:, 1] ** 2
    raw = x * [1e4, 1e-3] + [1e6, 5]
    for rows, wanted in ((x, y), (raw, 1e5 * y + 3e6)):
        trained = net.train(rows, wanted)
        rmse = np.sqrt(np.mean((trained.forward(rows)[:, 0] - wanted) ** 2))
        assert rmse < 0.02 * wanted.std() and trained.history.scores[0].rmse == pytest.approx(rmse)
        assert trained.history.loss == pytest.approx(rmse**2 / 2, rel=1e-4)
        assert 0 < len(trained.history.held_back) < len(trained.history.losses)


def test_a_line_is_least_squares_and_absolute_loss_ignores_an_outlier():
    net, x = nndsl.parse("neuron y = ? x + ?"), np.arange(1950.0, 2020)[:, None]
    assert "= 2.5 x - 40" in net.train(x[:, 0], 2.5 * x - 40).source
    y = 3 * x[:, 0] + np.random.default_rng(0).normal(0, 5, 70)
    best = np.polyval(np.polyfit(x[:, 0], y, 1), x[:, 0])
    np.testing.assert_allclose(net.train(x, y).forward(x)[:, 0], best, atol=0.4)
    y[69] = 9000
    np.testing.assert_allclose(net.train(x, y, loss="absolute").forward(x)[:, 0], best, atol=6)


def test_radial_neurons_find_their_clusters():
    random = np.random.default_rng(1)
    kind = np.arange(120) % 4
    x = np.array(BITS)[kind] * 500 + 3000 + random.normal(0, 40, (120, 2))
    for radial in ("gaussian(distance(x, c), width=g)", "exp(-g * distance(x, c)**2)"):
        text = "input x[2]\nparam c[4, 2] = ?\nparam g = ?\nparam w[4] = ?\n"
        text += f"neuron y = sigmoid(w @ {radial} + ?)"
        assert nndsl.parse(text).train(x, np.isin(kind, (1, 2))).history.scores[0].accuracy == 1


def test_a_softmax_without_labels_takes_cross_entropy():
    net = nndsl.parse("param W[2, 2] = ?\nlayer y = softmax(W @ [x, 1])")
    wanted = [[0.8, 0.2], [0.3, 0.7]]
    trained = net.train([[0], [1]], wanted)
    assert "cross-entropy" in trained.history.method
    np.testing.assert_allclose(trained.forward([[0], [1]]), wanted, atol=0.01)


def test_noise_is_drawn_afresh_and_repeats_with_the_seed():
    net, x = nndsl.parse("neuron y = ? (x + noise())"), np.tile([[-1.0], [1]], (50, 1))
    text = net.train(x, x, epochs=200).source
    assert text == net.train(x, x, epochs=200).source
    assert float(text.split()[3]) == pytest.approx(0.5, abs=0.03)  # Signal over signal and noise.


def test_labels_frames_and_a_test_set(tmp_path):
    text = 'input size\ninput coat: {"fur", "scales"}\nparam W[3, 3] = ?\nparam b[3] = ?\n'
    net = nndsl.parse(text + 'layer kind = softmax(W @ [size, coat] + b)\noutput kind: {"cat", "cow", "eel"}')
    frame = pd.DataFrame(
        {
            "kind": ["cat", "cow", "eel"] * 2,
            "coat": ["fur", "fur", "scales"] * 2,
            "Size": [4, 600, 2, 5, 500, 9],
        }
    )
    trained = net.train(frame, test=(frame[:2], ["cat", "eel"]))
    assert trained.evaluate(size=550, coat="fur") == {"kind": "cow"}
    assert trained.history.test_scores[0].confusion.tolist() == [[1, 0, 0], [0, 0, 0], [0, 1, 0]]
    frame.to_csv(tmp_path / "pets.csv")
    frame.to_parquet(tmp_path / "pets.parquet")
    answers = [frame["kind"], [0, 1, 2] * 2, np.tile(np.eye(3), (2, 1))]
    for data in [*((frame, y) for y in answers), *((path,) for path in tmp_path.iterdir())]:
        assert net.train(*data).source == trained.source


@pytest.mark.parametrize("name", ["xor", "perceptron_and"])
def test_stopping_keeps_the_best_weights_so_far(name):
    seen = []

    def interrupt(now):
        if now.epoch == 2:
            raise KeyboardInterrupt

    asked = textbook(name, report=lambda now: seen.append(now.source()) or now.epoch == 2)
    broken = textbook(name, report=interrupt)
    assert asked.history.stopped and broken.history.stopped and len(asked.history.losses) == len(seen) == 2
    assert asked.source == broken.source and nndsl.parse(seen[0]).forward([1, 1]).shape == (1,)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("neuron y = ? + ? a - ? b  # is it ?", "neuron y = -0.5 - 0.5 a + 0.5 b  # is it ?"),
        ("neuron y = -? e1 * ?", "neuron y = 0.5 e1 * -0.5"),
        ("neuron y = ?e1 + ?**2 − ?²", "neuron y = -0.5 e1 + (-0.5)**2 − (-0.5)²"),
        ("neuron y = a +  # on\r\n  ? b\r\n", "neuron y = a -  # on\r\n  0.5 b\r\n"),
        ("param w = [1,  # 2 ?\n  ?, 1/3]\nneuron y = sum(w) a", "param w = [-0.5,  # 2 ?\n  -0.5, -0.5]\n"),
        ("param W[1, 2] = ?\nlayer y = W @ [a, b]", "param W[1, 2] = [[-0.5, -0.5]]\n"),
        ("param w[1] = 0\nparam v = 2 pi\nneuron y = w[0] a + v", "param w[1] = [-0.5]\nparam v = -0.5\n"),
    ],
)
def test_only_the_numbers_change(before, after):
    graph = compile_source(Source("", before), str, trainable=True)
    assert Blanks(graph).fill([-0.5] * graph.param_count).startswith(after)


@pytest.mark.parametrize("value", [Fraction(-1, 3), Fraction(2, 3), -2, 0.25])
def test_a_written_number_means_what_it_did(value):
    text = "neuron y = ? a - ?b + a / ? + ?**2 - ?(a + b) + 2**? + b * -? + max(?, -?) + ? / 3"
    graph = compile_source(Source("", text), str, trainable=True)
    filled, plain = Blanks(graph).fill([value] * graph.param_count), text.replace("?", f"({value})")
    assert nndsl.parse(filled).forward([3, 7]) == pytest.approx(nndsl.parse(plain).forward([3, 7]))


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (HIDDEN.format("step") + "neuron y = step(? a + ? b + ?)", {}, "behind `a`.*write `sigmoid`"),
        ("neuron y = step(? x1 + ? x2 + ? delay(y))", {}, "behind `y`: it jumps"),
        ("neuron y = x1 + x2", {}, "nothing to train"),
        (HIDDEN.format("tanh") + "neuron y = step(? a + ? b)", {"rule": "hebb"}, "trains one layer"),
        ("neuron y = ? x1 + x2", {"rule": "perceptron"}, "needs a threshold"),
        ("neuron y = ? x1 + x2", {"loss": "cross-entropy"}, "probabilities"),
        ("neuron y = bipolar_step(? x1 + x2)", {}, "gives -1 or 1, but row 0 asks for 0"),
        ("neuron y = ? x1 + ? x2", {"optimizer": "sgd", "rate": 50}, "no longer a number.*lower `--rate`"),
        ("neuron y = log(-1 - square(? x1 + x2))", {}, "no longer a number"),
        ("neuron y = stochastic(? x1 + ? x2)", {"rule": "perceptron"}, "`y` is random"),
        (PERCEPTRON, {"epoch": 3}, "did you mean `epochs`"),
        (PERCEPTRON, {"rate": 0}, "`rate` cannot be 0"),
        (PERCEPTRON, {"batch": 1.5}, "whole number"),
        (PERCEPTRON, {"rule": "hebb", "batch": 2}, "no choice of batch"),
        (PERCEPTRON, {"Y": [0, 1]}, r"`Y` has shape \(2,\)"),
        (PERCEPTRON, {"Y": [0, 1, np.nan, 1]}, "at row 2"),
        (PERCEPTRON, {"X": [[0, 2]] * 4}, "`x2`.*row 0"),
        (PERCEPTRON, {"X": None, "Y": None}, "nothing to learn from"),
    ],
)
def test_refusals_say_what_to_change(text, options, message):
    with pytest.raises(nndsl.Error, match=f"(?s){message}"):
        nndsl.parse(text).train(**{"X": BITS, "Y": [0, 1, 1, 1], **options})


def nearly(value, dtype, count=30):
    """The value and its neighbours among floats of this type."""
    value = dtype(value)
    return np.resize([value, np.nextafter(value, dtype(np.inf)), np.nextafter(value, dtype(0))], count)


CONSTANT_COLUMNS = [
    *(np.full(30, value) for value in (0.1, -7e-200, 1e200, 0)),
    *(nearly(value, np.float64) for value in (0.3, -1e-30, 1e250)),
    *(nearly(value, np.float32) for value in (0.1, 1e-20, 3e10)),
    np.array([float(str(value)) for value in nearly(0.1, np.float32)]),
    np.linspace(1, 900, 30) + 0.1 - np.linspace(1, 900, 30),
    np.resize([0, 0.1 + 0.2 - 0.3, 0.3 - 0.1 - 0.2], 30),
]


@pytest.mark.parametrize("column", CONSTANT_COLUMNS)
@pytest.mark.parametrize("text", ["? x + ? c + ?", "? tanh(? x + ? c + ?) + ?"])
def test_a_column_that_is_constant_up_to_rounding_gets_no_weight(text, column):
    net, x = nndsl.parse(f"input x, c\nneuron y = {text}"), np.linspace(0, 1, 30)
    trained = net.train(np.c_[x, column], 3 * x + 1)
    assert " 0 c " in trained.source
    assert trained.source == net.train(np.c_[x, np.ones(30)], 3 * x + 1).source
    assert trained.forward(np.c_[x, -x])[:, 0] == pytest.approx(3 * x + 1, abs=0.1)


@pytest.mark.parametrize("column", CONSTANT_COLUMNS)
def test_answers_that_are_constant_up_to_rounding(column):
    x = np.linspace(0, 1, 30)
    trained = nndsl.parse("neuron y = ? tanh(? x + ?) + ?").train(x, column)
    low, high = trained.forward([[-50], [50]])[:, 0]
    assert low == high == pytest.approx(float(column[0]), rel=1e-6, abs=1e-16 if column[0] == 0 else 0)


@pytest.mark.parametrize(
    ("start", "step"), [(1.7e9, 1), (1e7, 1), (45.123456, 1e-6), (45.12345, 1e-5), (0, 1.6e-19), (1e12, 1)]
)
@pytest.mark.parametrize("levels", [2, 30])
def test_a_column_that_varies_a_little_is_learnt(start, step, levels):
    counts = np.arange(30) % levels
    x = [float(f"{start + step * count:.15g}") for count in counts]
    assert nndsl.parse("neuron y = ? x + ?").train(x, counts).history.scores[0].rmse < 0.01


def test_a_constant_column_can_be_the_bias_and_a_given_weight_stays():
    x = np.linspace(0, 1, 30)
    X = np.c_[x, nearly(0.1, np.float64)]
    assert "3 x + 10 c" in nndsl.parse("input x, c\nneuron y = ? x + ? c").train(X, 3 * x + 1).source
    trained = nndsl.parse("input x, c\nparam w = 5\nneuron y = ? x + w c + ?").train(X, 3 * x + 1)
    assert "w = 5\nneuron y = 3 x + w c + 0.5" in trained.source


def test_a_constant_column_does_not_hide_a_radial_neuron():
    x = np.linspace(-3, 3, 60)
    net = nndsl.parse("input x, c\nneuron y = ? exp(-? * ((x - ?)**2 + (c - ?)**2)) + ?")
    assert net.train(np.c_[x, np.full(60, 1e6 + 0.1)], np.exp(-((x - 1) ** 2))).history.scores[0].rmse < 0.02


WIDE = "input x[40]\nparam W[16, 40] = ?\nparam b[16] = ?\nparam v[16] = ?\nlayer h = tanh(W @ x + b)\n"


@pytest.mark.parametrize("unit", [1e-200, 1e-25, 1, 1e25, 1e200])
def test_noise_is_not_learnt_whatever_the_unit_of_the_answers(unit):
    from sklearn.linear_model import LinearRegression

    random = np.random.default_rng(0)
    X = random.normal(size=(3000, 40))
    y = X[:, 0] + random.normal(size=3000)
    trained = nndsl.parse(WIDE + "neuron y = v @ h + ?").train(X[:700], unit * y[:700])
    theirs = LinearRegression().fit(X[:700], y[:700]).predict(X[700:])
    assert np.std(trained.forward(X[700:])[:, 0] / unit - y[700:]) < 1.07 * np.std(theirs - y[700:])


@pytest.mark.parametrize("rows", [80, 150, 250, 700])
@pytest.mark.parametrize("seed", range(2))
def test_classes_are_as_right_on_new_rows_as_a_logistic_regression(rows, seed):
    from sklearn.linear_model import LogisticRegression
    from sklearn.metrics import log_loss

    random = np.random.default_rng(seed)
    X = random.normal(size=(3000, 40))
    y = (random.random(3000) < 1 / (1 + np.exp(-X[:, 0]))).astype(int)
    trained = nndsl.parse(WIDE + "neuron y = sigmoid(v @ h + ?)").train(X[:rows], y[:rows])
    theirs = LogisticRegression(C=0.03).fit(X[:rows], y[:rows]).predict_proba(X[rows:])
    assert log_loss(y[rows:], trained.forward(X[rows:])[:, 0]) < log_loss(y[rows:], theirs) + 0.1
