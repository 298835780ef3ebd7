"""What training needs to know of a network's form: what moves, and how each output is made."""

from __future__ import annotations

from typing import NamedTuple

from nndsl.diagnostics import Error, error
from nndsl.ir.graph import Graph, Port
from nndsl.ir.linear_forms import open_sums
from nndsl.ir.numbers import Number, show
from nndsl.ir.ops import DRAWS, OPS, apply
from nndsl.passes.autodiff import moving

THRESHOLDS = ("step", "positive", "sign")


class Head(NamedTuple):
    """An output neuron as `offset + scale * activation(sum)`."""

    node: int
    activation: str
    """One of `THRESHOLDS`, `sigmoid` or `tanh`; or empty, and then all the rest is in `sum`."""
    sum: int
    scale: Number
    offset: Number

    @property
    def fires(self) -> bool:
        return self.activation in THRESHOLDS

    @property
    def levels(self) -> tuple[Number, Number]:
        """What it gives for a very low sum and a very high one."""
        return self.offset - self.scale * (self.activation in ("tanh", "sign")), self.offset + self.scale


class Term(NamedTuple):
    """`weight`, times a parameter if there is one, times nodes that depend on none."""

    param: int | None
    weight: Number
    factors: tuple[int, ...]


class Shape:
    def __init__(self, graph: Graph, targets: list[Port]) -> None:
        self.graph, self.nodes = graph, graph.nodes
        roots = [node for port in targets for node in port.nodes]
        self.cone = graph.cone(roots)
        for delay in graph.delays.keys() & self.cone:
            hint = "training takes each row on its own: make the earlier value an input, with its own column"
            raise self.refusal("a network with a `delay` cannot be trained", delay, hint)
        self.moving = moving(graph.nodes).intersection(self.cone)
        if not self.moving:
            hint = "write `?` for each weight to find, as in `sigmoid(? + ? x1 + ? x2)`, or use a `param`"
            title = "has no `?` or `param`" + " that its targets depend on" * bool(graph.params)
            raise error(f"`{graph.source.name}` {title}, so there is nothing to train", hint=hint)
        self.draws = [index for index in self.cone if graph.nodes[index].op in DRAWS]
        self.heads = [self.head(node) for node in roots]
        self._refuse_jumps()

    def refusal(self, title: str, node: int, hint: str) -> Error:
        neuron = self.graph.owners.get(node)
        return error(title, neuron.span if neuron else None, hint=hint)

    def cannot_give(self, head: Head, wanted: float, place: str) -> Error:
        low, high = sorted(head.levels)
        title = f"`{self.name(head.node)}` gives {show(low)} or {show(high)}, but {place} asks for {wanted:g}"
        hint = "`step` gives 0 or 1, `bipolar_step` -1 or 1, and a plain sum any number"
        return self.refusal(title, head.node, hint)

    def name(self, node: int) -> str:
        return self.graph.owners[node].name if node in self.graph.owners else self.graph.names[node]

    def head(self, index: int) -> Head:
        at, node = index, self.nodes[index]
        scale: Number = 1
        offset: Number = 0
        while node.op == "sum" and len(node.args) == 1 and node.weights[0]:
            scale, offset = apply("mul", scale, node.weights[0]), offset + scale * node.value
            at, node = node.args[0], self.nodes[node.args[0]]
        if node.op in ("step", "positive", "sigmoid", "tanh"):
            return Head(index, node.op, node.args[0], scale, offset)
        if node.op == "sum" and [self.nodes[arg].op for arg in node.args] == ["positive"] * 2:
            up, down = (self.nodes[arg].args[0] for arg in node.args)
            opposite = open_sums(self.graph, {up: 1}) == open_sums(self.graph, {down: -1})
            if opposite and (*node.weights, node.value) == (1, -1, 0):
                return Head(index, "sign", up, scale, offset)
        return Head(index, "", at, scale, offset)

    def _refuse_jumps(self) -> None:
        for index in self.graph.cone(head.sum for head in self.heads):
            op = self.nodes[index].op
            if index in self.moving and op in OPS and OPS[op].derivative is None:
                title = (
                    f"no rule can train the weights behind `{self.name(index)}`: it jumps, and has no slope"
                )
                hint = (
                    "use `softmax`, or give the output labels and leave out `argmax`"
                    if op == "argmax"
                    else "write `sigmoid` or `tanh` for its threshold, or give it fixed numbers for weights; "
                    "`nndsl synth` builds a network of steps for a table"
                )
                raise self.refusal(title, index, hint)

    def softmax_of(self, nodes: tuple[int, ...]) -> list[int] | None:
        """The scores, if these nodes are their softmax."""
        quotients = [self.nodes[self.head(node).sum] for node in nodes]
        if any(node.op != "div" or node.args[1] != quotients[0].args[1] for node in quotients):
            return None
        tops = [node.args[0] for node in quotients]
        if open_sums(self.graph, {quotients[0].args[1]: 1}) != (dict.fromkeys(tops, 1), 0):
            return None
        if any(self.nodes[top].op != "exp" for top in tops):
            return None
        scores = [self.nodes[top].args[0] for top in tops]
        # The largest score is taken from each only against overflow, and changes no slope.
        parts = [self.nodes[score] for score in scores]
        if all((p.op, *p.weights, p.value) == ("sum", 1, -1, 0) for p in parts):
            return [p.args[0] for p in parts] if len({p.args[1] for p in parts}) == 1 else scores
        return scores

    def linear(self, index: int) -> list[Term] | None:
        """The node as a sum of terms, if it is linear in the parameters."""
        found = []
        waiting: list[tuple[int, Number, tuple[int, ...]]] = [(index, 1, ())]
        while waiting:
            index, weight, factors = waiting.pop()
            node = self.nodes[index]
            if index not in self.moving:
                found.append(Term(None, weight, (*factors, index)))
            elif node.op == "param":
                found.append(Term(int(node.value), weight, factors))
            elif node.op == "sum":
                terms, bias = open_sums(self.graph, {index: weight}, self.moving.__contains__)
                found.append(Term(None, bias, factors))
                waiting += [(arg, share, factors) for arg, share in terms.items()]
            elif node.op == "mul" and not self.moving.issuperset(node.args):
                fixed, free = sorted(node.args, key=self.moving.__contains__)
                waiting.append((free, weight, (*factors, fixed)))
            else:
                return None
        return found

    def hidden_behind(self) -> Head | None:
        """An output that has trained neurons before it, if there is one."""
        return next((head for head in self.heads if self.linear(head.sum) is None), None)
