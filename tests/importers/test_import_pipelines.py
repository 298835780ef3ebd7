"""Searches and column transformers, against scikit-learn's own predictions on raw tables."""

import numpy as np
import pandas as pd
import pytest
from command_line import command
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler

import nndsl

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "age": RNG.choice([4, 22.5, 38, 61, np.nan], 80),
        "port": RNG.choice(np.array(["S", "C", "Q", "Z", np.nan], object), 80, p=[0.5, 0.3, 0.05, 0.05, 0.1]),
        "fare": RNG.uniform(5, 90, 80).round(2),
        "deck": RNG.choice([1, 2, 3, np.nan], 80),
        "cabin": RNG.integers(1, 4, 80),
        "alone": RNG.random(80) < 0.5,
        "ship": "one",
        "empty": np.nan,
    }
)
FATE = RNG.choice(["lost", "saved"], 80)


def numbers(**options):
    return make_pipeline(SimpleImputer(**options), StandardScaler())


def words(strategy="most_frequent", **options):
    return make_pipeline(SimpleImputer(strategy=strategy), OneHotEncoder(**options))


def fitted(*transformers, table=TABLE, **options):
    return make_pipeline(make_column_transformer(*transformers, **options), LogisticRegression()).fit(
        table, FATE
    )


def assert_same(model, net):
    columns = {port.name: TABLE[port.name].to_numpy() for port in net.ir.inputs}
    assert list(net.evaluate(**columns)["y"]) == list(model.predict(TABLE))
    np.testing.assert_allclose(net.forward(TABLE), model.predict_proba(TABLE), atol=1e-12)


@pytest.mark.parametrize(
    "transformers",
    [
        [(numbers(strategy="median"), ["fare", "age"]), (words(handle_unknown="ignore"), ["port"])],
        [(words("constant", drop="first"), ["port", "ship"]), ("passthrough", ["fare"])],
        [(words(min_frequency=10), ["port"]), (words(drop="if_binary"), ["deck"]), (MinMaxScaler(), [2])],
        [(words(min_frequency=10, drop="first"), ["port"]), (SimpleImputer(), slice("fare", "deck"))],
        [(OneHotEncoder(), ["port", "deck", "cabin", "alone", "ship"]), (StandardScaler(), [])],
        [(numbers(), make_column_selector(dtype_include="number")), (MinMaxScaler(), ["fare"])],
        [(numbers(), TABLE.columns.isin(["age", "empty"])), ("drop", ["port"]), ("passthrough", ["alone"])],
    ],
)
def test_a_column_transformer(transformers):
    model = fitted(*transformers)
    assert_same(model, nndsl.from_sklearn(model))


def test_imputers_are_defaults_and_encoders_labels(tmp_path):
    model = fitted((numbers(strategy="median"), ["age", "fare"]), (words(), ["port", "deck"]))
    net = nndsl.from_sklearn(model)
    assert f"input age = {TABLE.age.median():g}\n" in net.source
    assert 'input port: {"C", "Q", "S", "Z"} = "S"\n' in net.source
    assert [port.name for port in net.ir.inputs] == ["age", "port", "fare", "deck"]
    net.save(tmp_path / "a.nn")
    TABLE.to_csv(tmp_path / "a.csv", index=False)
    command(["run", tmp_path / "a.nn", "--data", tmp_path / "a.csv", "-o", tmp_path / "b.csv"])
    assert list(pd.read_csv(tmp_path / "b.csv")["y"]) == list(model.predict(TABLE))


@pytest.mark.parametrize("unknown", ["ignore", "infrequent_if_exist"])
def test_a_gap_that_the_encoder_never_saw(unknown):
    model = fitted(
        (words("constant", handle_unknown=unknown, min_frequency=10), ["port"]),
        table=TABLE.fillna({"port": "S"}),
    )
    assert_same(model, nndsl.from_sklearn(model))


def test_a_remainder_weights_and_a_scaler_after_all():
    table = TABLE[["age", "port", "fare"]]
    steps = [("n", SimpleImputer(), ["age"]), ("w", words(sparse_output=False), ["port"])]
    columns = ColumnTransformer(steps, remainder="passthrough", transformer_weights={"w": 3})
    model = make_pipeline(columns, StandardScaler(with_std=False), LogisticRegression()).fit(table, FATE)
    np.testing.assert_allclose(
        nndsl.from_sklearn(model).forward(table), model.predict_proba(table), atol=1e-12
    )


@pytest.mark.parametrize("search", [GridSearchCV, RandomizedSearchCV])
def test_a_search_is_its_best_model(search):
    pipeline = fitted((numbers(), ["age", "fare"]), (words(handle_unknown="ignore"), ["port"]))
    model = search(pipeline, {"logisticregression__C": [0.01, 1]}, cv=2)
    with pytest.raises(nndsl.Error, match="no fitted model"):
        nndsl.from_sklearn(model)
    assert_same(model.fit(TABLE, FATE), nndsl.from_sklearn(model))


def test_columns_with_no_names():
    X = TABLE[["age", "deck", "fare"]].to_numpy()
    inner = GridSearchCV(MLPRegressor(hidden_layer_sizes=[3], max_iter=5), {"alpha": [0.1]}, cv=2)
    model = make_pipeline(SimpleImputer(), StandardScaler(), inner).fit(X, X[:, 2])
    net = nndsl.from_sklearn(model)
    assert net.inputs == ("x[0]", "x[1]", "x[2]")
    np.testing.assert_allclose(net.forward(X)[:, 0], model.predict(X))
    model = fitted((numbers(), [0]), (words(), [1]), table=X)
    answers = nndsl.from_sklearn(model).evaluate(x0=X[:, 0], x1=X[:, 1], x2=X[:, 2])
    assert list(answers["y"]) == list(model.predict(X))


@pytest.mark.parametrize(
    ("transformers", "message"),
    [
        ([(numbers(add_indicator=True), ["age"])], "indicator"),
        ([(numbers(missing_values=1), ["cabin"])], "imputer of `1`"),
        ([(make_pipeline(StandardScaler(), SimpleImputer()), ["age"])], "before any scaler"),
        ([(FunctionTransformer(np.log), ["fare"])], "`FunctionTransformer`"),
        ([(numbers(), ["age"]), (numbers(strategy="constant"), ["age"])], "two fillings"),
        ([(OneHotEncoder(), ["cabin"]), (StandardScaler(), ["cabin"])], "as a number and as a category"),
    ],
)
def test_what_cannot_be_an_input_is_refused(transformers, message):
    with pytest.raises(nndsl.Error, match=message):
        nndsl.from_sklearn(fitted(*transformers))
