"""Models made by scikit-learn and neat-python, against their own `predict` and `activate`."""

import json
import random
from types import SimpleNamespace

import neat
import numpy as np
import pandas as pd
import pytest
from corpus import CORPUS, PROGRAMS, needs_corpus
from neat.export import export_network_json
from sklearn import preprocessing
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Perceptron
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

import nndsl

pytestmark = pytest.mark.filterwarnings(
    "ignore::sklearn.exceptions.ConvergenceWarning", "ignore:.*utcnow:DeprecationWarning"
)
X = np.random.default_rng(0).normal(2, 3, (60, 4))
NEW = np.random.default_rng(1).normal(2, 6, (60, 4))
SMALL = {"max_iter": 15, "random_state": 0, "learning_rate_init": 0.05}


def classes(count):
    return np.array(["cat", 'a "dog"', "émeu"])[X[:, :count].argmax(axis=1)]


def check_classifier(model, count):
    net = nndsl.from_sklearn(model.fit(X, classes(count)))
    assert list(net.evaluate(x=NEW)["y"]) == list(model.predict(NEW))
    if hasattr(model, "predict_proba"):
        np.testing.assert_allclose(net.forward(NEW), model.predict_proba(NEW), atol=1e-12)


@pytest.mark.parametrize("activation", ["identity", "logistic", "tanh", "relu"])
@pytest.mark.parametrize("hidden", [(5, 3), (1,), ()])
def test_multilayer_perceptrons(activation, hidden):
    for count in (2, 3):
        check_classifier(MLPClassifier(hidden, activation, **SMALL), count)
    for Y in (X[:, 0], X[:, :2]):
        model = MLPRegressor(hidden_layer_sizes=hidden, activation=activation, **SMALL).fit(X, Y)
        np.testing.assert_allclose(nndsl.from_sklearn(model).forward(NEW).squeeze(), model.predict(NEW))


def test_several_labels_and_counts():
    several = MLPClassifier((4,), **SMALL).fit(X, X[:, :3] > 2)
    assert (nndsl.from_sklearn(several).forward(NEW) == several.predict(NEW)).all()
    counts = MLPRegressor(loss="poisson", hidden_layer_sizes=(3,), **SMALL).fit(X, np.abs(X[:, 0]))
    np.testing.assert_allclose(nndsl.from_sklearn(counts).forward(NEW)[:, 0], counts.predict(NEW))


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("last", [LogisticRegression, Perceptron])
@pytest.mark.parametrize(
    "scalers",
    [
        ["passthrough"],
        [preprocessing.StandardScaler()],
        [preprocessing.StandardScaler(with_mean=False), preprocessing.MinMaxScaler((-1, 2), clip=True)],
        [make_pipeline(preprocessing.RobustScaler(), preprocessing.MaxAbsScaler())],
    ],
)
def test_linear_models_after_scalers(scalers, last, count):
    check_classifier(make_pipeline(*scalers, last()), count)


@pytest.mark.parametrize("kind", [LogisticRegression, Perceptron])
def test_a_tie_goes_to_the_first_class(kind):
    model = kind(fit_intercept=False).fit([[-1], [1]], ["no", "yes"])
    assert nndsl.from_sklearn(model).evaluate(x=0)["y"] == model.predict([[0]])[0] == "no"


def test_feature_names_are_kept():
    frame = pd.DataFrame(X * 1e5, columns=["length (cm)", "e", "y", "W1"])
    model = LogisticRegression().fit(frame, classes(3))
    net = nndsl.from_sklearn(model)
    assert net.inputs == ("length_cm", "e", "y", "W1")
    np.testing.assert_allclose(net.forward(frame.iloc[:, ::-1]), model.predict_proba(frame), atol=1e-12)


def test_what_scikit_learn_cannot_give():
    for model, words in [
        (make_pipeline(PCA(2), Perceptron()).fit(X, classes(2)), "`PCA`"),
        (MLPClassifier(), "not fitted"),
        ("model.pkl", "`str`"),
    ]:
        with pytest.raises(nndsl.Error, match=words):
            nndsl.from_sklearn(model)


ACTIVATIONS, AGGREGATIONS = (
    neat.activations.ActivationFunctionSet(),
    neat.aggregations.AggregationFunctionSet(),
)
KINDS = [neat.nn.FeedForwardNetwork, neat.nn.RecurrentNetwork]


def grown(kind, nodes, links, outputs=(0,)):
    """The network that neat-python makes of these genes."""
    genome = neat.DefaultGenome(0)
    for key, (activation, aggregation, bias, response) in nodes.items():
        genome.nodes[key] = gene = neat.genes.DefaultNodeGene(key)
        gene.activation, gene.aggregation, gene.bias, gene.response = activation, aggregation, bias, response
    for at, (key, weight) in enumerate(links.items()):
        genome.connections[key] = gene = neat.genes.DefaultConnectionGene(key, at)
        gene.weight, gene.enabled = weight, True
    settings = SimpleNamespace(
        input_keys=[-1, -2, -3, -4],
        output_keys=list(outputs),
        activation_defs=ACTIVATIONS,
        aggregation_function_defs=AGGREGATIONS,
    )
    return kind.create(genome, SimpleNamespace(genome_config=settings))


def check_neat(net, rows, folder):
    export_network_json(net, str(folder / "net.json"))
    expected = [net.activate(row) for row in rows.tolist()]
    for imported in (nndsl.from_neat(net), nndsl.load(folder / "net.json")):
        np.testing.assert_allclose(imported.simulate(rows), expected, rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("activation", ACTIVATIONS.functions)
def test_every_activation(activation, tmp_path):
    net = grown(KINDS[0], {0: (activation, "sum", 0.0, 1.0)}, {(-1, 0): 1.0})
    z = np.array([0, 1e-9, 0.1, 0.9, 3, 3.5, 11, 13, 59, 70])
    check_neat(net, np.outer([*z, *-z], np.ones(4)), tmp_path)


@pytest.mark.parametrize("aggregation", AGGREGATIONS.functions)
@pytest.mark.parametrize("count", range(5))
@pytest.mark.parametrize("kind", KINDS)
def test_every_aggregation(aggregation, count, kind, tmp_path):
    links = {(-1 - at, 1): weight for at, weight in enumerate([1.0, -1.0, 2.0, 0.5][:count])}
    nodes = {0: ("identity", "sum", 0.0, 1.0), 1: ("identity", aggregation, 0.25, -1.5)}
    rows = np.random.default_rng(count).integers(-2, 3, (30, 4)).astype(float)
    check_neat(grown(kind, nodes, links | {(1, 0): 1.0}), rows, tmp_path)


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", KINDS)
def test_random_genomes(seed, kind, tmp_path):
    rng = random.Random(seed)
    bounded = ["sigmoid", "tanh", "gauss", "clamped", "hat"]
    nodes = {
        key: (rng.choice(bounded), rng.choice([*AGGREGATIONS.functions]), rng.gauss(), rng.gauss())
        for key in range(9)
    }
    pairs = [(rng.randrange(-4, 9), rng.randrange(9)) for _ in range(30)]
    links = {(a, b): rng.gauss() for a, b in pairs if kind is KINDS[1] or a < 0 or a > b}
    check_neat(grown(kind, nodes, links, (0, 1, 2)), NEW[:8] / 6, tmp_path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda data: data.update(network_type="ctrnn"), "`ctrnn`"),
        (lambda data: data.pop("nodes"), "'nodes' is missing"),
        (lambda data: data["nodes"][0]["activation"].update(custom=True), "node 0 uses `relu .custom.`"),
        (lambda data: data["connections"][0].update(weight=float("nan")), "node 0 has `nan`"),
        (lambda data: data["connections"][0].update({"from": 0}), "loop through node 0"),
        (lambda data: data["connections"][0].update({"from": 9}), "from 9"),
        (lambda data: data["connections"][0].update(to=9), "leads to 9"),
    ],
)
def test_what_neat_python_cannot_give(change, words, tmp_path):
    data = json.loads(export_network_json(grown(KINDS[0], {0: ("relu", "sum", 0.0, 1.0)}, {(-1, 0): 1.0})))
    change(data)
    (tmp_path / "net.json").write_text(json.dumps(data))
    with pytest.raises(nndsl.Error, match=words):
        nndsl.load(tmp_path / "net.json")


@needs_corpus
def test_the_corpus():
    folder = CORPUS / "networks/neat"
    xor = nndsl.load(folder / "xor_winner.json").forward([[0, 0], [0, 1], [1, 0], [1, 1]])[:, 0]
    # The file records its fitness: 4 less the squared error.
    assert 4 - ((xor - [0, 1, 1, 0]) ** 2).sum() == pytest.approx(3.9061692974679936)
    rows, expected = (pd.read_csv(PROGRAMS / f"grown.{part}.csv").values for part in ("inputs", "expected"))
    np.testing.assert_allclose(nndsl.load(folder / "grown.json").forward(rows), expected, atol=1e-9)


def test_further_fitting_leaves_an_imported_network_alone():
    X = np.random.default_rng(0).random((20, 3))
    model = MLPRegressor(hidden_layer_sizes=[4], random_state=0).partial_fit(X, X[:, 0])
    net, expected = nndsl.from_sklearn(model), model.predict(X)
    model.partial_fit(X, X[:, 1])
    assert not np.allclose(model.predict(X), expected)
    assert np.allclose(net.forward(X)[:, 0], expected)


def test_nodes_may_be_listed_in_any_order(tmp_path):
    parts = neat.activations.tanh_activation, neat.aggregations.sum_aggregation, 0.25, 1.0
    nodes = [(5, *parts, [(-1, 0.5), (-1, 0.25)]), (0, *parts, [(5, -0.5), (-2, 1.0)])]
    ordered, backwards = (neat.nn.FeedForwardNetwork([-1, -2], [0], own) for own in (nodes, nodes[::-1]))
    assert np.allclose(nndsl.from_neat(backwards).forward([0.5, -0.25]), ordered.activate([0.5, -0.25]))
