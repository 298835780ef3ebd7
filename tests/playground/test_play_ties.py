"""The playground gives the answer on paper where floats would round to a tie or away from one."""

import base64
from fractions import Fraction
from xml.etree import ElementTree

import numpy as np
import pytest

from nndsl.playground.jobs import PageRequest

# In floats 0.1 + 0.7 is below 0.8, and both sigmoids are 1.
TIE = "input a: real in [0.1, 0.7]\ninput b: real in [0.1, 0.7]\nneuron y = step(a + b - 0.8)\n"
SATURATED = """input a, b: real in [40, 50]
layer c = sigmoid([a, b])
neuron larger = c[1] > c[0]
output larger
output c: {"left", "right"}
"""


def view(text, **inputs):
    answer = PageRequest(".", {"text": text, "ticks": [inputs]}, print).view()
    assert not [problem for problem in answer["problems"] if problem["severity"] == "error"]
    return answer


def column(answer, name):
    table = answer["table"]
    at = [*table["inputs"], *table["neurons"]].index(name)
    return [row["cells"][at] for row in table["rows"]]


def heat_map(answer, name):
    packed = next(found["large"] for found in answer["maps"]["maps"] if found["name"] == name)
    shades = np.frombuffer(base64.b64decode(packed), np.uint8)
    side = round(len(shades) ** 0.5)
    axes = [[Fraction(str(x)) for x in np.linspace(*ends, side)] for ends in answer["maps"]["ranges"]]
    return shades.reshape(side, side).tolist(), *axes


def firing(answer):
    groups = ElementTree.fromstring(answer["svg"]).iterfind(".//*[@data-neuron]")
    return {group.get("data-neuron") for group in groups if "fires" in group.get("class").split()}


@pytest.mark.parametrize("a, b", [(0.1, 0.7), (0.7, 0.1)])
def test_a_decimal_tie_fires_in_the_table_and_the_diagram(a, b):
    answer = view(TIE, a=a, b=b)
    assert column(answer, "y") == ["0", "1", "1", "1"]
    assert firing(answer) == {"y"}


def test_every_pixel_along_a_decimal_tie_is_right():
    shades, across, up = heat_map(view(TIE), "y")
    assert shades == [[255 if a + b >= Fraction("0.8") else 0 for a in across] for b in up]


def test_saturated_scores_still_choose_the_larger():
    answer = view(SATURATED, a=40, b=50)
    assert column(answer, "c") == ["left", "right", "left", "left"]
    assert firing(answer) == {"c[1]", "larger"}
    shades, across, up = heat_map(
        PageRequest(".", {"text": SATURATED, "chosen": "larger"}, print).view(), "larger"
    )
    assert shades == [[255 if b > a else 0 for a in across] for b in up]


def test_a_class_input_is_one_hot_in_the_table_and_the_map():
    text = 'input kind: {"cat", "dog"}\ninput x: bit\nneuron y = 0.1 kind[0] + 0.7 kind[1] + x\n'
    answer = view(text, kind=1)
    assert column(answer, "y") == ["0.1", "1.1", "0.7", "1.7"]
    assert answer["maps"]["maps"][0]["scale"] == pytest.approx((0.2, 2.2))
