"""A graph as a file for another tool: ONNX or BLIF."""

from __future__ import annotations

import os
from importlib.util import find_spec
from itertools import compress

from nndsl import files, gc_pause
from nndsl.diagnostics import error
from nndsl.ir.graph import Graph
from nndsl.ir.ops import DRAWS


@gc_pause.paused()
def export_bytes(graph: Graph, name: str, dtype: str) -> bytes:
    """The contents for a file of this name, which ends in `.blif` or else stands for ONNX."""
    _refuse_draws(graph)
    title = os.path.splitext(os.path.basename(name))[0]
    if files.ending(name) == ".blif":
        from nndsl.emit.blif_model import blif_text

        return blif_text(graph, title).encode()
    need_onnx()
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


def need_onnx() -> None:
    if not find_spec("onnx"):
        raise error("ONNX files need the package `onnx`", hint="run `pip install onnx`")
