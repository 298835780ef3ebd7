"""A function of one value that is made of several operations, compiled as if it were one activation."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from nndsl.ir.graph import Graph, Node
from nndsl.ir.numbers import floats, to_float
from nndsl.runtime.native.llvm_text import Function, Value, constant
from nndsl.runtime.native.vector_maths import SPELLINGS


@dataclass(frozen=True, eq=False)
class Fused:
    """The first node is the argument, and the last one the result. Its kernels are compiled once for it."""

    nodes: tuple[Node, ...]

    @classmethod
    def of(cls, graph: Graph) -> Fused:
        """From a graph with one input, one output and no delay."""
        live = sorted({0, *graph.cone(graph.output_nodes)})
        nodes = (graph.nodes[index] for index in live)
        return cls(
            tuple(
                Node(
                    n.op, tuple(map(live.index, n.args)), tuple(floats(n.weights).tolist()), to_float(n.value)
                )
                for n in nodes
            )
        )

    def __call__(self, f: Function, x: Value) -> Value:
        values = [x]
        for node in self.nodes[1:]:
            args = [values[arg] for arg in node.args]
            if node.op in ("sum", "const"):
                total = constant(x.type, to_float(node.value))
                for arg, weight in zip(args, node.weights):
                    total = f.fma(arg, to_float(weight), total)
                values.append(total)
            else:
                values.append(SPELLINGS[node.op](f, *args))
        return values[-1]


Activation = str | Fused


def spelling(op: Activation) -> Callable[..., Value]:
    return SPELLINGS[op] if isinstance(op, str) else op
