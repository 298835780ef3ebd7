"""Reads a diagram back from its SVG, and checks that its labels can be read."""

from functools import cache
from xml.etree import ElementTree

from matplotlib.font_manager import FontProperties
from matplotlib.textpath import TextToPath
from pictured import overlapping

import nndsl


class Drawn:
    def __init__(self, net, **options):
        net = nndsl.parse(net) if isinstance(net, str) else net
        self.root = ElementTree.fromstring(net.draw(**options).svg)
        self.shapes = {
            name: group
            for group in self.root
            for kind in ("input", "neuron", "block")
            if (name := group.get(f"data-{kind}"))
        }
        self.labels = {ends(group): words(group)[0] for group in self.having("edge-label")}
        self.edges = {ends(group): group.get("class").split()[1:] for group in self.having("edge")}

    def having(self, name):
        return [element for element in self.root if name in element.get("class", "").split()]

    def __getitem__(self, name):
        return words(self.shapes[name])

    @property
    def firing(self):
        return {name for name, group in self.shapes.items() if group in self.having("fires")}


def ends(group):
    return group.get("data-from"), group.get("data-to")


def words(element):
    return [text.text for text in element.iterfind(".//{*}text")]


@cache
def measured(text, size, weight):
    font = FontProperties(family="DejaVu Sans", weight=weight, size=0.9 * size)
    return TextToPath().get_text_width_height_descent(text, font, False)[0]


def text_box(text):
    x, y, size = (float(text.get(name)) for name in ("x", "y", "font-size"))
    half = measured(text.text, size, text.get("font-weight", "normal")) / 2
    return text.text, x - half, y - 0.75 * size, x + half, y + 0.2 * size


def assert_legible(drawn):
    boxes = list(map(text_box, drawn.root.iterfind(".//{*}text")))
    assert not overlapping(boxes)
    left, top, width, height = map(float, drawn.root.get("viewBox").split())
    assert all(left < a and top < b and c < left + width and d < top + height for _, a, b, c, d in boxes)
    bodies = []
    for name, group in drawn.shapes.items():
        body = group.findall("{*}rect[@class='body']")[-1]
        x, y, w, h = (float(body.get(key)) for key in ("x", "y", "width", "height"))
        bodies.append((name, x, y, x + w, y + h))
        inside = [text_box(text) for text in group.iterfind("{*}text") if text.get("class") != "value"]
        assert all(x < a and y < b and c < x + w and d < y + h for _, a, b, c, d in inside), name
    assert not overlapping(bodies + [text_box(group[-1]) for group in drawn.having("edge-label")])
