"""The features all together, by every route. `support/routes.py` also tries them alone and in pairs."""

import random

import pytest
from agreement import agree_everywhere
from crossed import FEATURES, Crossed
from crossed_case import Case
from freely_nested import anything_goes
from routes import ROUTES, Refused

import nndsl

pytestmark = pytest.mark.usefixtures("in_tmp_path")

LEFT_OUT = {
    "graph": "conv derivative part draw delay",
    **dict.fromkeys(("evaluate", "dask", "table"), "delay"),
    **dict.fromkeys(("until_stable", "onnx"), "draw"),
    **dict.fromkeys(("check", "bounds", "equals"), "draw delay"),
}
"""What a route refuses, or is slow with."""
ON_BITS = {"blif": "draw delay label", "minimize": "draw delay", "synth": "draw delay label"}


def all_but(words):
    return set(FEATURES) - set(words.split())


@pytest.mark.parametrize("name", ROUTES)
def test_all_together(name):
    ROUTES[name](Case(all_but(ON_BITS.get(name, f"bits {LEFT_OUT.get(name, '')}"))))


def test_back_propagation_through_them_all():
    ROUTES["train"](Case(all_but("bits rule")))


@pytest.mark.parametrize(
    ("name", "feature", "words"),
    [
        ("graph", "conv", "which a graph does not hold"),
        ("dask", "delay", "runs over time"),
        ("onnx", "draw", "is random"),
        ("synth", "label", "has labels"),
        ("minimize", "draw", "not a threshold neuron"),
    ],
)
def test_refusals(name, feature, words):
    with pytest.raises((nndsl.Error, Refused), match=words):
        ROUTES[name](Case({"bits", "part", feature}))


@pytest.mark.parametrize("left_out", ["bits", "delay"])
def test_large_draws_are_the_same_on_every_back_end(left_out):
    assert agree_everywhere(nndsl.load(Crossed(all_but(left_out), sd=0.5).write(".")))


@pytest.mark.parametrize("seed", [0, 9])
def test_freely_nested(seed):
    anything_goes(random.Random(seed))


def test_hints_where_features_meet(tmp_path):
    with pytest.raises(nndsl.Error, match=r'write `pixels\("#. .#", off=-1\)`'):
        nndsl.parse('input x[2, 2]: bipolar = "#. .#"\nlayer y = x')
    Crossed([]).write(tmp_path)
    with pytest.raises(nndsl.Error, match=r"write `neuron s, h = \.\.\.`"):
        nndsl.parse('use "net.nn" as p\ninput x[4]\nlayer s, h = p(x, 0)')


def test_a_recurrent_network_with_a_part_equals_itself():
    features = {"axes", "conv", "default", "delay", "derivative", "label", "part", "rule"}
    Case(features, 59)
    assert nndsl.load("net.nn").equals(nndsl.load("net.nn"), timeout=30).status == "proved"
