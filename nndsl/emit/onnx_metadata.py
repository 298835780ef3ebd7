"""What an exported model says of its columns, for its users and for importing it again."""

from __future__ import annotations

import json

from nndsl.emit.nn_source import port_lines
from nndsl.ir.activations import cut_off
from nndsl.ir.graph import Graph, Port

INPUT_LINES, OUTPUT_PORTS = "nndsl.input_lines", "nndsl.output_ports"


def metadata(graph: Graph) -> dict[str, str]:
    lists = {
        "inputs": graph.input_names,
        "outputs": graph.output_names,
        OUTPUT_PORTS: [
            [port.name, port.shape, port.labels, two_label_cut(graph, port)] for port in graph.outputs
        ],
    }
    entries = {key: json.dumps(items, ensure_ascii=False) for key, items in lists.items()}
    return entries | {INPUT_LINES: "\n".join(port_lines(graph, "input", graph.inputs))}


def two_label_cut(graph: Graph, port: Port) -> float | None:
    """For one neuron with two labels, the value from which the second wins."""
    return float(cut_off(graph, port.nodes[0]) or 0) if port.labels and not port.vector else None
