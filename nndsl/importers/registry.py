"""Other tools' networks in as `.nn` text, and graphs out as ONNX or BLIF."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from importlib.util import find_spec
from itertools import compress
from typing import Any

from nndsl import files, gc_pause, limits
from nndsl.diagnostics import Source, error, listing
from nndsl.emit.nn_spelling import comment
from nndsl.importers import neat_network
from nndsl.importers.bench import read_bench
from nndsl.importers.blif import read_blif
from nndsl.importers.netlist_graph import netlist_graph
from nndsl.importers.pla import read_pla
from nndsl.importers.sklearn_model import sklearn_program
from nndsl.ir.graph import Graph
from nndsl.ir.ops import DRAWS
from nndsl.syntax.formatter.format_file import format_source

CIRCUITS = {".bench": "=", ".blif": ".names", ".pla": "\n"}
"""With what each has once for a gate."""
IMPORTS = (".onnx", ".json", *CIRCUITS)
EXPORTS = (".onnx", ".blif")
PICKLES = (".pkl", ".pickle", ".joblib", ".pt", ".pth")
NOTE = "# Note: "


def import_file(path: str) -> str:
    """The `.nn` text for a file."""
    imported = read_file(path)
    return imported.source.text if isinstance(imported, Graph) else imported


@gc_pause.paused()
def read_file(path: str) -> Graph | str:
    """The network in a file, whose ending gives its format."""
    kind, origin = files.ending(path), os.path.basename(path)
    if kind not in IMPORTS:
        hint = f"the name must end in {listing(IMPORTS, last='or')}"
        if kind in PICKLES:
            hint = (
                "opening a pickle can run code; export ONNX, or use `nndsl.from_sklearn` or `nndsl.from_neat`"
            )
        raise error(f"`{path}` is not in a format that can be imported", hint=hint)
    if kind == ".onnx":
        _need_onnx()
        from nndsl.importers.onnx.read_model import onnx_program

        return _finished(origin, onnx_program(path))
    source = Source(path, re.sub("\r\n?", "\n", files.read_text(path)))
    if kind == ".json":
        return _finished(origin, neat_network.neat_program(neat_network.from_json(source)))
    limits.check(source.text.count(CIRCUITS[kind]), limits.IMPORTED_GATES, f"gates in `{path}`")
    if kind == ".pla":
        netlist = read_pla(source.text, path).netlist()
    else:
        netlist = read_bench(source) if kind == ".bench" else read_blif(source)
    return netlist_graph(netlist)


def sklearn_source(model: Any) -> str:
    return _finished("scikit-learn", sklearn_program(model))


def neat_source(net: Any) -> str:
    return _finished("neat-python", neat_network.neat_program(neat_network.from_object(net)))


def notes(text: str) -> list[str]:
    """What an import had to choose, as the head of its text records."""
    head = text.partition("\n\n")[0]
    return [line.removeprefix(NOTE) for line in head.split("\n") if line.startswith(NOTE)]


@gc_pause.paused()
def export_bytes(graph: Graph, name: str, dtype: str) -> bytes:
    """The contents for a file of this name, whose ending gives the format."""
    if files.ending(name) not in EXPORTS:
        hint = f"end the name with {listing(EXPORTS, last='or')}"
        raise error(f"`{name}` is not in a format that can be exported", hint=hint)
    _refuse_draws(graph)
    title = os.path.splitext(os.path.basename(name))[0]
    if files.ending(name) == ".blif":
        from nndsl.emit.blif_model import blif_text

        return blif_text(graph, title).encode()
    _need_onnx()
    from nndsl.emit.onnx_model import onnx_bytes

    return onnx_bytes(graph, title.encode(errors="replace").decode(), dtype)


def _refuse_draws(graph: Graph) -> None:
    """`stochastic` at temperature 0 has a draw with a weight of 0, and is not random."""
    live = graph.cone(graph.output_nodes)
    if not (draws := {index for index in live if graph.nodes[index].op in DRAWS}):
        return
    felt = {*graph.output_nodes, *(graph.delays[index] for index in live if index in graph.delays)}
    for node in map(graph.nodes.__getitem__, live):
        felt.update(compress(node.args, node.weights) if node.op == "sum" else node.args)
    if draws & felt:
        neuron = graph.owners[min(draws & felt)]
        hint = "no other tool would repeat its draws; make the noise an input"
        raise error(f"`{neuron.name}` is random, so it cannot be exported", neuron.span, hint=hint)


def _need_onnx() -> None:
    if not find_spec("onnx"):
        raise error("ONNX files need the package `onnx`", hint='install it with `pip install ".[onnx]"`')


def _finished(origin: str, program: str, remarks: Iterable[str] = ()) -> str:
    head = [comment(f"Imported from {origin}."), *(comment(f"{NOTE[2:]}{remark}") for remark in remarks)]
    return format_source("\n".join([*head, "", program, ""]), check=False)
