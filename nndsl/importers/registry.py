"""Chooses the importer for another tool's file, by the ending of its name."""

from __future__ import annotations

import os
import re

from nndsl import files, gc_pause, limits
from nndsl.diagnostics import Source, error, listing
from nndsl.elaborate.compiler import compile_source
from nndsl.emit.export import need_onnx
from nndsl.emit.nn_source import GeneratedSource
from nndsl.importers import neat_network
from nndsl.importers.bench import read_bench
from nndsl.importers.blif import read_blif
from nndsl.importers.neat_graph import neat_graph
from nndsl.importers.netlist_graph import netlist_graph
from nndsl.importers.nnet import nnet_graph
from nndsl.importers.other_formats import refuse_other_format
from nndsl.importers.pla import read_pla
from nndsl.ir.graph import Graph

CIRCUITS = {".bench": "=", ".blif": ".names", ".pla": "\n"}
"""Each format, and the text that it has once for each gate, by which gates are counted before parsing."""
ONNX = (".onnx", ".onnx.gz")
IMPORTS = (*ONNX, ".nnet", ".json", *CIRCUITS)


def import_file(path: str) -> str:
    """The `.nn` text for a file."""
    if files.ending(path) in ONNX:
        need_onnx()
        from nndsl.importers.onnx.read_model import onnx_source

        with gc_pause.paused():
            return onnx_source(path)
    return read_file(path).source.text


def loadable_text(path: str) -> str:
    """As `import_file`, with an error if the text would be past the limits of a program."""
    graph = read_file(path)
    text = graph.source.text
    if files.ending(path) in CIRCUITS:  # A circuit has been checked gate by gate.
        return text
    limits.check(len(text), limits.FILE_BYTES, f"characters in `{path}`")
    # Compiling the text takes as long again, which is wasted on a network that is far within the limits.
    size = sum(1 + len(node.args) for node in graph.nodes)
    if size > limits.OPERATIONS / 4 and isinstance(graph.source, GeneratedSource):
        compile_source(Source(path, text), files.read_text)
    return text


@gc_pause.paused()
def read_file(path: str) -> Graph:
    """The network in a file, whose ending gives its format."""
    kind = files.ending(path)
    if kind not in IMPORTS:
        refuse_other_format(path)
        hint = f"the name must end in {listing(IMPORTS, last='or')}"
        raise error(f"`{path}` is not in a format that can be imported", hint=hint)
    if kind in ONNX:
        need_onnx()
        from nndsl.importers.onnx.read_model import onnx_graph

        return onnx_graph(path)
    source = Source(path, re.sub("\r\n?", "\n", files.read_text(path)))
    if kind == ".nnet":
        return nnet_graph(source)
    if kind == ".json":
        return neat_graph(neat_network.from_json(source), path, os.path.basename(path))
    limits.check(source.text.count(CIRCUITS[kind]), limits.IMPORTED_GATES, f"gates in `{path}`")
    if kind == ".pla":
        netlist = read_pla(source.text, path).netlist()
    else:
        netlist = read_bench(source) if kind == ".bench" else read_blif(source)
    return netlist_graph(netlist)
