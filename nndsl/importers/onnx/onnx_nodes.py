"""The nodes of an ONNX graph, and which of them an output needs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import onnx

from nndsl import limits
from nndsl.diagnostics import brief, error
from nndsl.emit.onnx_ties import SNAP

BRANCHING = ("Scan", "Loop", "If")
"""The operators that hold graphs of their own."""


class OnnxNode(NamedTuple):
    """A node, with the fields that are read most often, since each read of a protobuf field is slow."""

    node: onnx.NodeProto
    position: int
    op: str
    inputs: list[str]
    outputs: list[str]
    captured: list[str]
    """What its inner graphs read from the graph around it."""

    @property
    def description(self) -> str:
        if self.node.name:
            return f"the `{self.op}` node `{self.node.name}`"
        return f"the `{self.op}` node number {self.position}, which gives `{self.outputs[0]}`,"


def needed(graph: onnx.GraphProto, outputs: Iterable[str]) -> tuple[list[OnnxNode], dict[str, list[str]]]:
    """The nodes that the outputs depend on, in order, and the operators that use each tensor."""
    users: dict[str, list[str]] = {}
    for name in outputs:
        users.setdefault(name, []).append("output")
    steps = []
    for position, node in reversed(list(enumerate(graph.node, 1))):
        results, op = node.output[:], node.op_type
        if not users.keys().isdisjoint(filter(None, results)):
            inner = (
                [name for option in node.attribute for name in captured(option.g)] if op in BRANCHING else []
            )
            inputs = node.input[:]
            if op == "Where" and node.doc_string == SNAP:
                op, inputs = "Identity", inputs[-1:]
            steps.append(step := OnnxNode(node, position, op, inputs, results, inner))
            for name in step.inputs + inner:
                users.setdefault(name, []).append(op)
    return steps[::-1], users


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """With each call of one of the model's own functions written out."""
    from onnx.inliner import inline_local_functions

    def calls(nodes: Iterable[onnx.NodeProto]) -> Iterator[tuple[str, str]]:
        for node in nodes:
            yield node.domain, node.op_type
            for option in node.attribute:
                yield from calls(option.g.node)

    uses: dict[tuple[str, str], list[tuple[str, str]]] = {}
    for function in model.functions:
        uses.setdefault((function.domain, function.name), []).extend(calls(function.node))
    sizes: dict[tuple[str, str], int] = {}
    try:
        for name in TopologicalSorter(uses).static_order():
            sizes[name] = 1 + sum(sizes[used] for used in uses.get(name, ()))
        count = sum(sizes.get(name, 1) for name in calls(model.graph.node))
        limits.check(count, limits.IMPORTED_GATES, "nodes, once the model's functions are written out")
        return inline_local_functions(model)
    except CycleError:
        raise error("a function of the model calls itself") from None
    except (RuntimeError, onnx.checker.ValidationError) as fault:
        raise error(f"a function of the model is malformed ({brief(str(fault))})") from None


def captured(graph: onnx.GraphProto) -> list[str]:
    own = {value.name for value in (*graph.input, *graph.initializer)}
    own |= {name for node in graph.node for name in node.output}
    return [
        name for name in needed(graph, [value.name for value in graph.output])[1] if name and name not in own
    ]
