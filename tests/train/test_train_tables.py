"""A network that is written for a table does well on new rows, and its report says how well."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from command_line import command
from scipy import stats
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import nndsl
from nndsl.train import Design, column_relevance, train_on_file
from nndsl.train.dense_model import Target
from nndsl.train.folds import folds_of
from nndsl.train.linear_models import fit_linear

pytestmark = pytest.mark.usefixtures("in_tmp_path")


@pytest.fixture
def random():
    return np.random.default_rng(0)


def table(x, y):
    return pd.DataFrame(x.round(3)).add_prefix("c").assign(y=y)


def trained(frame, hidden=None, **options):
    frame.to_csv("rows.csv", index=False)
    text, history = train_on_file("rows.csv", Design(hidden), **options)
    return nndsl.parse(text), history


def rmse(net, frame):
    return np.sqrt(np.mean((net.forward(frame)[:, 0] - frame.y) ** 2))


@pytest.mark.parametrize("shape", [(80, 5), (30, 60)])
def test_linear_fits_are_scikit_learns(random, shape):
    x = StandardScaler().fit_transform(random.normal(size=shape))
    numbers = 5 + x[:, 0] + random.normal(size=len(x))
    classes, ones = np.digitize(numbers, [4.5, 5.5]), np.ones(len(x))
    folds = folds_of(x, classes, random)
    ridge, logistic = fit_linear(x, [Target(numbers, 0, ones, 4, 2), Target(classes, 3, ones)], folds)
    theirs = Ridge(ridge.decay * len(x))
    assert ridge.layer.sums(x)[:, 0] == pytest.approx(theirs.fit(x, numbers).predict(x))
    guesses = [theirs.fit(x[rest := folds.rest(held)], numbers[rest]).predict(x[held]) for held in folds.held]
    assert ridge.sums[:, 0] == pytest.approx(np.concatenate(guesses))
    theirs = LogisticRegression(C=1 / logistic.decay / len(x), tol=1e-8).fit(x, classes)
    assert logistic.layer.weights == pytest.approx(theirs.coef_, abs=0.01)


def test_the_f_test_agrees_with_scipy():
    for top, bottom in ((1, 30), (3, 60), (100, 2000)):
        score = column_relevance._normal_score(stats.f.isf(0.003, top, bottom), top, bottom)
        assert score == pytest.approx(stats.norm.isf(0.003), abs=0.06)


def test_noise_is_reported_as_noise(random):
    frame = table(random.normal(size=(300, 40)), random.choice(["no", "yes"], 300))
    net, history = trained(frame)
    first = str(history).splitlines()[0]
    assert f"of 300 cross-validated rows); always guessing `{frame.y.mode()[0]}` gives" in first
    assert history.held_out_scores[0].baseline == frame.y.value_counts().max() / 300
    assert history.held_out_scores[0].accuracy < 0.6
    new = table(random.normal(size=(2000, 40)), random.choice(["no", "yes"], 2000))
    assert log_loss(new.y, net.forward(new)) < 0.71


def test_copies_of_a_row_do_not_flatter_the_score(random):
    frame = table(random.normal(size=(60, 12)), random.choice(["no", "yes"], 60))
    _, history = trained(pd.concat([frame] * 5))
    assert history.held_out_scores[0].accuracy < 0.7 and "240 rows with the inputs" in str(history)
    assert folds_of(random.integers(3, size=(300, 3)) * 1.0, None, random).copies == 0


def test_a_line_gets_no_hidden_layer_and_a_curve_gets_one(random):
    x, noise = random.normal(size=(2500, 4)), random.normal(0, 0.2, 2500)
    for y, hidden in ((x @ [1, -2, 0, 3], False), (x[:, 0] * x[:, 1], True)):
        frame = table(x, y + noise)
        net, history = trained(frame[:500].sort_values("y"))
        assert ("layer hidden" in net.source) == hidden and rmse(net, frame[500:]) < (0.3 if hidden else 0.21)
        (score,) = history.held_out_scores
        assert score.rmse == pytest.approx(rmse(net, frame[500:]), rel=0.25)
        assert score.baseline == pytest.approx(frame.y[:500].std(ddof=0))


def test_breast_cancer_is_as_good_as_logistic_regression():
    frame = load_breast_cancer(as_frame=True).frame.sample(frac=1, random_state=0)
    x, y = frame.drop(columns="target"), frame.target
    theirs = make_pipeline(StandardScaler(), LogisticRegression()).fit(x[:350], y[:350])
    ours = trained(frame[:350])[0].forward(x[350:])
    assert log_loss(y[350:], ours) < 1.1 * log_loss(y[350:], theirs.predict_proba(x[350:]))


@pytest.mark.parametrize("hidden", [None, [4]])
def test_balance_finds_the_rare_class(random, hidden):
    y = random.random(6000) < 0.05
    frame = table(random.normal(size=(6000, 2)) + y[:, None], np.where(y, "rare", "usual"))
    frame[2000:].to_csv("new.csv", index=False)
    x = frame[["c0", "c1"]]
    for balance in (False, True):
        theirs = LogisticRegression(class_weight="balanced" if balance else None).fit(x[:2000], y[:2000])
        net, history = trained(frame[:2000], hidden, balance=balance, test="new.csv")
        recall = recall_score(frame.y[2000:], net.evaluate(**x[2000:])["y"], pos_label="rare")
        assert recall == pytest.approx(recall_score(y[2000:], theirs.predict(x[2000:])), abs=0.1)
        assert history.test_scores[0].recall["rare"] == recall
        assert f"{recall:.1%}" in str(history) and ("`--balance`" in str(history)) != balance


def test_a_network_of_ones_own(random):
    y = (random.random(600) < 0.1) * 1
    x = random.normal(size=(600, 2)) + y[:, None]
    table(x, y).to_csv("rows.csv", index=False)
    single = nndsl.parse("neuron y = sigmoid(? + ? c0 + ? c1)")
    deep = nndsl.parse("param W[3, 2] = ?\nparam v[3] = ?\nneuron y = sigmoid(? + v @ tanh(W @ [c0, c1]))")
    assert "of 600 cross-validated rows" in str(single.train("rows.csv").history).splitlines()[0]
    assert "of 90 held-back rows" in str(deep.train("rows.csv").history).splitlines()[0]
    theirs = LogisticRegression(class_weight="balanced").fit(x, y).predict_proba(x)[:, 1]
    assert single.train(x, y, balance=True).forward(x)[:, 0] == pytest.approx(theirs, abs=0.05)
    with pytest.raises(nndsl.Error, match="only classes can be balanced"):
        single.train(x, x[:, 0], balance=True)


def test_several_targets(random):
    x = random.normal(size=(300, 2))
    frame = table(x, 1000 * x[:, 0]).assign(
        sign=np.where(x[:, 1] > 0, "up", "down"), small=x[:, 1] ** 2 / 1000
    )
    frame.to_csv("rows.csv", index=False)
    result = command("train --data rows.csv --target sign,y --target small")
    given = nndsl.parse(result.stdout).evaluate(c0=0.5, c1=-1)
    assert given == {"sign": "down", "y": pytest.approx(500, abs=50), "small": pytest.approx(0.001, abs=2e-4)}
    assert result.stderr.count("always guessing") == 3
    net = nndsl.parse("neuron p = ? c0\nneuron q = ? c0").train(frame, target=["y", "c0"])
    assert net.evaluate(c0=1) == pytest.approx({"p": 1000, "q": 1}, rel=1e-3)


def test_no_row_is_lost_to_a_gap_and_run_takes_the_file(random):
    frame = table(random.normal(size=(201, 12)), 0).assign(few=random.choice(list("aab"), 201), many="p")
    frame["y"] = np.where(frame.c0 > 0, "high", "low")
    frame.iloc[:, 1:12] = frame.iloc[:, 1:12].mask(random.random((201, 11)) < 0.2)
    frame.loc[:4, "few"], frame.loc[:59, "many"], frame.loc[60:99, "many"] = None, None, "q"
    Path("rows.csv.gz").write_bytes(gzip.compress(frame.to_csv(index=False, na_rep="?").encode()))
    result = command("train --data rows.csv.gz --target y")
    assert f"filled in {frame.isna().sum().sum()} missing cells" in result.stderr
    assert "of 201 training rows" in result.stderr
    lines = ["input c0\n", f"c1: real = {frame.c1.quantile(0.5, 'lower')}\n", '"b"} = "a"', '} = "(missing)"']
    assert all(line in result.stdout for line in lines)
    Path("net.nn").write_text(result.stdout)
    given = command("run net.nn --data rows.csv.gz --format csv").stdout.split()[1:]
    assert f"({(frame.y == given).sum()} of 201 training rows)" in result.stderr


@pytest.mark.parametrize("options", ["", "--epochs 2", "own.nn"])
@pytest.mark.parametrize(
    ("test", "words"),
    [
        ("c,x,y\nz,1,1\nw,1,1\nz,1,1\n", "`z` (2 rows), `w` (1 row)"),
        ("c,y\na,1\n", "no column `x`"),
        (None, "cannot read"),
    ],
)
def test_a_bad_test_file_does_not_cost_the_model(options, test, words):
    Path("rows.csv").write_text("c,x,y\n" + "".join(f"{'ab'[n % 2]},{n * n % 13},{n}.5\n" for n in range(12)))
    Path("own.nn").write_text('input c: {"a", "b"}\ninput x\nneuron y = ? x + ? c[0]')
    if test:
        Path("test.csv").write_text(test)
    assert words in command(f"train {options} --data rows.csv --test test.csv -o net.nn", 1).stderr
    assert Path("net.nn").read_text() == command(f"train {options} --data rows.csv").stdout


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%m/%d/%y", "%d.%m.%Y", "%Y-%m-%dT%H:%M:%SZ", "%d %b %Y", "%B %d, %Y", "%b-%y", "%Y-%m"],
)
def test_dates_are_left_out_as_dates(random, form):
    days = pd.date_range("2023-01-05", periods=4, freq="40D").strftime(form)
    frame = table(random.normal(size=(20, 1)), random.normal(size=20)).assign(day=random.choice(days, 20))
    assert "left out: `day` (dates)" in str(trained(frame, [], target="y")[1])


def test_doubtful_columns_stay_only_if_they_help(random):
    town, shop, rare = (
        random.integers(80, size=1500),
        random.integers(80, size=1500),
        random.random(1500) < 0.3,
    )
    x = random.normal(size=(1500, 3))
    frame = table(x, random.normal(size=80)[town] + x[:, 0] + x[:, 1] * rare + random.normal(0, 0.1, 1500))
    frame = frame.assign(town=[f"t{n}" for n in town], shop=[f"s{n}" for n in shop])
    frame.loc[~rare, ["c1", "c2"]] = None
    net, history = trained(frame, [], target="y")
    assert [port.name for port in net.ir.inputs] == ["c0", "c1", "town"] and rmse(net, frame) < 0.12
    assert "`c2` (mostly missing), `shop` (80 labels, which do not help)" in str(history)


def test_a_level_among_small_numbers_is_a_label(random):
    frame = table(random.normal(size=(60, 1)), random.normal(size=60))
    net, _ = trained(frame.assign(children=["0", "1", "2"] * 19 + ["3+"] * 3), [], target="y")
    assert net.ir.inputs[1].labels == ("0", "1", "2", "3+")


@pytest.mark.parametrize(
    ("text", "flag"),
    [
        ("colour,stay\n" + "red,stay\nblue,leave\n" * 6, "--no-header"),
        ("2021,2022,2023\n" + "".join(f"{n * n % 7}.5,{n % 4}.5,{n}.25\n" for n in range(12)), "--header"),
    ],
)
def test_run_needs_no_flag_for_a_header_that_train_was_told_of(text, flag):
    Path("rows.csv").write_text(text)
    command(f"train --data rows.csv {flag} -o net.nn")
    assert (
        command("run net.nn --data rows.csv").stdout == command(f"run net.nn --data rows.csv {flag}").stdout
    )


@pytest.mark.parametrize("hidden", [None, [4]])
def test_stopping_keeps_a_network_that_runs(random, hidden):
    frame = table(x := random.normal(size=(100, 2)), x[:, 0] + random.normal(0, 0.1, 100))
    net, history = trained(frame, hidden, report=lambda now: "param" in now.source())
    assert history.stopped and rmse(net, frame) < 0.5


def test_labels_that_a_program_cannot_spell_are_found_again():
    towns = ["New\u00a0York", "two\nlines", "bell\x07", "New York"] * 5
    pd.DataFrame({"town": towns, "y": [1.5, 2.5, 3.5, 1.5] * 5}).to_csv("rows.csv", index=False)
    command("train --data rows.csv -o net.nn")
    given = command("run net.nn --data rows.csv").stdout.split()[1:5]
    assert list(map(float, given)) == pytest.approx([1.5, 2.5, 3.5, 1.5], abs=1e-3)


def test_wild_values_are_clipped_unless_they_count(random):
    x = random.normal(size=(200, 2))
    frame = table(x, x.sum(axis=1) + random.normal(0, 0.1, 200))
    frame.loc[:2, "c0"] = 999_999
    frame.loc[5, ["c1", "y"]] += 1000
    net, history = trained(frame)
    assert "clip(c0" in net.source and "clip(c1" not in net.source and "`c0` has values far" in str(history)
    assert net.evaluate(c0=2, c1=500)["y"] - net.evaluate(c0=-2, c1=0)["y"] == pytest.approx(504, abs=5)
    assert "clip(c0" in trained(frame.assign(y=x[:, 0] > 0))[0].source


def test_a_few_rows_of_exclusive_or():
    rows = np.array([[0, 0], [0, 1], [1, 0], [1, 1]] * 3)
    assert trained(table(rows, rows[:, 0] ^ rows[:, 1]))[1].scores[0].accuracy == 1


def test_case_counts_where_it_is_all_that_varies(random):
    genes, answers = random.choice(["AA", "Aa", "aa"], 90), ["yes"] * 60 + ["Yes"] * 10 + ["no"] * 20
    frame = pd.DataFrame({"gene": genes, "smokes": answers, "y": np.where(genes == "aa", "short", "tall")})
    net, history = trained(frame, epochs=200)
    assert [net.evaluate(gene=gene, smokes="no")["y"] for gene in ("Aa", "aa")] == ["tall", "short"]
    assert "in `smokes`, `Yes` is read as `yes`" in history.setting
