"""The tutorial and the cell magic, in a real kernel, and truth tables as values."""

from fractions import Fraction
from itertools import product
from xml.etree import ElementTree

import nbformat
import pytest
from example_files import EXAMPLES
from nbclient import NotebookClient
from pictured import ODD, example

import nndsl

MISTAKES = [
    "%%nn kept\ninput x\nneuron y = stpe(x)",
    "%%nn two words\nneuron y = x",
    "%%nn\ninput a, unused\nneuron y = 2a",
    "net.evaluate(a=2, unused=0), 'kept' in globals()",
]
LEARNING = [
    """%%nn hebb
input x[2, 2]: bipolar
param W[2, 2] = 0
neuron y = sign(sum(W * x))
learn W += target(y) * x
table {
  x       | y
  "#. .#" | 1
}""",
    "from nndsl.train import StepTable\nsteps = StepTable()\nhebb.train(epochs=2, steps=steps).history",
    "steps",
]


@pytest.fixture(scope="module")
def outputs(tmp_path_factory):
    """By the text of the cell. Only the mistakes are allowed to fail."""
    notebook, folder = nbformat.read(EXAMPLES / "tutorial.ipynb", 4), str(tmp_path_factory.mktemp("kernel"))
    assert not any(cell.get("outputs") for cell in notebook.cells)
    notebook.cells += [
        nbformat.v4.new_code_cell(text, metadata={"tags": ["raises-exception"]}) for text in MISTAKES
    ]
    notebook.cells += map(nbformat.v4.new_code_cell, LEARNING)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("IPYTHONDIR", folder)
        patch.setenv("JUPYTER_DATA_DIR", folder)
        NotebookClient(notebook, timeout=600, startup_timeout=300).execute(cwd=folder)
    return {cell.source: cell.outputs for cell in notebook.cells if cell.cell_type == "code"}


def test_the_tutorial_shows_pictures_and_tables(outputs):
    calls = ("%%nn", ".plot(", ".draw(", "_curve(")
    drawing = [source for source in outputs if source not in MISTAKES and any(c in source for c in calls)]
    assert all(any(call in source for source in drawing) for call in calls)
    for source in drawing:
        picture, *equations = outputs[source]
        assert [list(one.data) for one in equations] == ([["text/latex"]] if "%%nn" in source else [])
        assert ElementTree.fromstring(picture.data["image/svg+xml"]).tag.endswith("svg")
    table = ElementTree.fromstring(outputs["both.table()"][0].data["text/html"])
    assert ["".join(row.itertext()) for row in table.iter("tr")] == ["x1x2y", "000", "010", "100", "111"]
    assert "proved" in outputs["print(xnor.check())"][0].text
    assert "?" not in outputs["print(xor.source)"][0].text


def test_equations_a_history_and_steps_are_shown(outputs):
    network, history, steps = (outputs[text][-1].data for text in LEARNING)
    assert r"\Delta \mathbf{W} &= t_{y}\,\mathbf{x}" in network["text/latex"]
    assert "<svg" in history["text/html"] and "2 epochs" in history["text/html"].partition("<pre>")[2]
    assert history["text/plain"].startswith("learn (1 rule, exact): 2 epochs")
    assert steps["text/markdown"].splitlines()[-2].endswith("| 2 | -2 | -2 | 2 |")


def test_a_mistake_is_shown_in_place_with_no_traceback(outputs):
    slip, name, warned, after = (outputs[text][0] for text in MISTAKES)
    assert slip.traceback[0].startswith("error:") and "3 | neuron y = stpe(x)" in slip.traceback
    assert "cannot be the name" in name.traceback[0]
    assert warned.name == "stderr" and "`unused`" in warned.text
    assert after.data["text/plain"] == "({'y': 4.0}, False)"


def test_a_table_is_exact_and_can_show_hidden_neurons():
    assert list(nndsl.parse("input a: bit\nneuron y = a/3").table()) == [(0, 0), (1, Fraction(1, 3))]
    assert str(example("xnor").table(hidden=True)).splitlines()[:2] == [
        "x1 x2 | a1 a2 | a3",
        "0  0  | 1  0  | 1",
    ]


def test_a_long_table_is_whole_but_shown_in_part():
    table = nndsl.parse("input x[14]: bit\nneuron y = sum(x) >= 7").table()
    assert table.text("csv").split()[1:] == [
        ",".join(map(str, (*row, int(sum(row) >= 7)))) for row in product((0, 1), repeat=14)
    ]
    assert repr(table).endswith("16,128 more rows") and table._repr_html_().count("<tr>") == 257


def test_labels_stay_text_in_a_table():
    table = nndsl.parse(ODD).table()
    cells = {"".join(cell.itertext()) for cell in ElementTree.fromstring(table._repr_html_()).iter("td")}
    assert {"<b>&", "$\\frac$", "</svg><script>&amp;"} <= cells


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("input x[40]: bit\nneuron y = sum(x)", "too many rows"),
        ("neuron y = log(x - 1)", "undefined, at x=0"),
        ("neuron y = delay(x)", "runs over time"),
    ],
)
def test_tables_that_cannot_be_made(text, said):
    with pytest.raises(nndsl.Error, match=said):
        nndsl.parse(text).table()
