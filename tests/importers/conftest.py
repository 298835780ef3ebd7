import pytest
from same_network import assert_same_as_its_text

from nndsl.importers.formula_compiler import FormulaCompiler


@pytest.fixture(autouse=True)
def each_imported_model_is_the_same_as_its_text(monkeypatch):
    """Whatever a test here imports from ONNX, scikit-learn or neat-python is also compiled from its text."""
    finish = FormulaCompiler.graph

    def checked(*args):
        graph = finish(*args)
        assert_same_as_its_text(graph)
        return graph

    monkeypatch.setattr(FormulaCompiler, "graph", checked)
