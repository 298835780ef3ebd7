"""Imports run one way, and the wheel has every package."""

import ast
import tomllib
from pathlib import Path

import networkx as nx

PACKAGE = Path(__file__).parent.parent / "nndsl"
LAYERS = [
    "__init__ __main__",
    "cli",
    "playground",
    "editor notebook",
    "populations",
    "neat_tables",
    "api",
    "parameters plot_choice",
    "train",
    "synth",
    "draw",
    "verify",
    "data",
    "importers",
    "runtime",
    "emit",
    "logic elaborate",
    "syntax passes",
    "ir",
    "files match_columns gc_pause training_method",
    "limits",
    "diagnostics",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for package, _, rest in ((prefix + alias.name).partition(".") for alias in node.names):
                if package == "nndsl":
                    yield rest.partition(".")[0]


def test_no_import_goes_up_or_sideways():
    wrong = []
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        wrong += [
            (path.name, part) for part in imported(path) if part != own and DEPTH.get(part, 0) <= DEPTH[own]
        ]
    assert not wrong


def test_no_modules_import_each_other():
    paths = {".".join(p.relative_to(PACKAGE.parent).with_suffix("").parts): p for p in PACKAGE.rglob("*.py")}
    graph = nx.DiGraph()
    for name, path in paths.items():
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.ImportFrom):
                targets = {node.module, *(f"{node.module}.{alias.name}" for alias in node.names)}
                graph.add_edges_from((name, target) for target in targets & paths.keys())
    assert len(graph) > 100
    assert not list(nx.simple_cycles(graph))


def test_every_package_is_shipped():
    project = tomllib.loads((PACKAGE.parent / "pyproject.toml").read_text("utf-8"))
    found = {".".join(path.parent.relative_to(PACKAGE.parent).parts) for path in PACKAGE.rglob("__init__.py")}
    assert found <= set(project["tool"]["setuptools"]["packages"])
