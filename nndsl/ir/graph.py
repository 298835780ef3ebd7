"""A network as one flat graph of scalar operations, with an implicit axis of rows.

A node is its position in `Graph.nodes`, and comes after its arguments. The sums of a layer share one tuple of
arguments and keep their weights in arrays, so a matrix costs no object for each weight.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate, product
from typing import NamedTuple

from nndsl.diagnostics import Diagnostic, Source, Span
from nndsl.ir.numbers import Literals, Number
from nndsl.ir.ops import DRAWS
from nndsl.ir.types import Type
from nndsl.ir.weights import ConstantArray, ParameterArray, TrainableWeights

ROWS = ("sum", "trainable_sum", "decimal_sum")
"""The operations that can be the rows of a matrix."""


class Node(NamedTuple):
    op: str
    """A key of `ops.OPS`, or `sum`, `trainable_sum`, `delay`, `input`, `const`, `normal` or `logistic`."""
    args: tuple[int, ...] = ()
    """For a `delay`, its value on the first tick; `Graph.delays` has what it delays."""
    weights: Sequence[Number] = ()
    """One for each argument of a sum. They may be a `weights.Row` of a named array."""
    value: Number = 0
    """A sum's bias, a constant, an input's column, or a draw's stream."""
    bias_first: bool = False
    """Where the bias was written, so that what is printed reads like the source."""
    layer: int = 0
    """Sums with the same number here, other than 0, have the same arguments. The builder sets it."""

    @property
    def trainable(self) -> TrainableWeights:
        """The weights of a `trainable_sum`."""
        assert isinstance(self.weights, TrainableWeights)
        return self.weights


def element_name(base: str, indices: Iterable[int]) -> str:
    """As `x[1,11]`."""
    return f"{base}[{','.join(map(str, indices))}]"


def element_names(base: str, shape: Sequence[int]) -> list[str]:
    """With the last axis fastest."""
    if len(shape) == 1:
        return [f"{base}[{at}]" for at in range(shape[0])]
    return [element_name(base, indices) for indices in product(*map(range, shape))]


def unravel(position: int, shape: Sequence[int]) -> tuple[int, ...]:
    """The index on each axis of the element at this position, counted with the last axis fastest."""
    indices: tuple[int, ...] = ()
    for size in shape[:0:-1]:
        position, at = divmod(position, size)
        indices = (at, *indices)
    return (position, *indices)


class Port(NamedTuple):
    """One name on an `input` or `output` line."""

    name: str
    nodes: tuple[int, ...]
    """With the last axis fastest."""
    shape: tuple[int, ...]
    """Empty for a single value."""
    span: Span | None = None
    labels: tuple[str, ...] = ()
    choice: int | None = None
    """For an output with labels, the node that holds the position of the winning one."""
    element_of: str = ""
    """For one element such as `x[2]`, the name of its array."""
    default: tuple[Number, ...] = ()
    """For an input that may be missing, what then stands in for each node. A label is one-hot."""

    @property
    def vector(self) -> bool:
        """Whether it has any axis."""
        return bool(self.shape)

    @property
    def base(self) -> str:
        """The name without any index."""
        return self.element_of or self.name

    @property
    def place(self) -> Span:
        """The span, in a graph that was compiled from text."""
        assert self.span
        return self.span

    @property
    def columns(self) -> list[str]:
        if self.labels and self.vector:
            return [f"{self.name}[{label}]" for label in self.labels]
        return element_names(self.name, self.shape) if self.shape else [self.name]

    @property
    def elements(self) -> list[Port]:
        """One port without labels for each node. For a class, these are its scores or its one-hot bits."""
        vector = self.name if self.vector else self.element_of
        return [
            Port(name, (node,), (), self.span, element_of=vector, default=self.default[at : at + 1])
            for at, (name, node) in enumerate(zip(self.columns, self.nodes))
        ]

    @property
    def default_cell(self) -> Number | None:
        """The default of a field as its column holds it: for a class, the position of the label."""
        if not self.default:
            return None
        return self.default.index(1) if self.labels else self.default[0]

    @property
    def fields(self) -> list[Port]:
        """As people read and write it: a class is one column, and any other array one for each element."""
        if self.labels or not self.vector:
            return [self]
        return self.elements


def fields(ports: Sequence[Port]) -> list[Port]:
    return [field for port in ports for field in port.fields]


class Neuron(NamedTuple):
    base: str
    """The name without any index; `s.n1` inside an instance of a gate."""
    position: int | None
    """Its place in its array, counted with the last axis fastest."""
    node: int
    span: Span | None = None
    """The statement that defines it, unless the graph was not made from text."""
    sum: int | None = None
    """What the activation is applied to."""
    activation: str = ""
    """A function's name, or a comparison's sign."""
    options: str = ""
    """The rest of the call as written, as `slope=5`; for a comparison, its right side."""
    threshold: Number | None = None
    """The sum at which a threshold neuron is on a tie."""
    layer: bool = False
    instance: str = ""
    """The instance of a gate that it belongs to, a key of `Graph.instances`."""
    builtin: bool = False
    """Inside a built-in gate, and so shown only on request."""
    prefix: str = ""
    """The start of `base` that names the gate instance, as `s.`. It is empty at the top level of a file."""
    identifier: str = ""
    """The name as its statement spells it, with no prefix, loop suffix or index."""
    shape: tuple[int, ...] = ()
    """That of its array. It may be left empty for a vector."""

    @property
    def indices(self) -> tuple[int, ...]:
        """Its index on each axis of its array."""
        return () if self.position is None else unravel(self.position, self.shape)

    @property
    def place(self) -> Span:
        """The span, in a graph that was compiled from text."""
        assert self.span
        return self.span

    @property
    def name(self) -> str:
        if len(self.shape) > 1:
            return element_name(self.base, self.indices)
        return self.base if self.position is None else f"{self.base}[{self.position}]"

    @property
    def port(self) -> Port:
        """As a column of a table."""
        vector = "" if self.position is None else self.base
        return Port(self.name, (self.node,), (), self.span, element_of=vector)

    @property
    def local_name(self) -> str:
        """Its name within its gate instance: `n1` for `s.n1`."""
        return self.name.removeprefix(self.prefix)

    @property
    def instance_path(self) -> list[str]:
        """The qualified names that lead to its instance, outermost first: `s` and `s.t` for `s.t`."""
        return list(accumulate(self.instance.split("."), "{}.{}".format))


class Claim(NamedTuple):
    """An `assert`: wherever every `when` node is 1, so is every `holds` node."""

    holds: tuple[int, ...]
    when: tuple[int, ...]
    sides: tuple[tuple[Span, tuple[int, ...]], ...]
    """The operands of the outermost comparison, to show beside a counterexample."""
    span: Span
    instance: str = ""
    shape: tuple[int, ...] = ()
    """That of `holds`. It may be left empty for a vector."""


class Rule(NamedTuple):
    """A `learn`: on a row where every `when` node is 1, each parameter gains `sign` times its change."""

    params: Sequence[int]
    changes: Sequence[int]
    sign: int
    when: tuple[int, ...]
    span: Span | None = None
    name: str = ""
    """That of the `param`."""


class Learning(NamedTuple):
    """A file as training sees it: with its rules, and the neurons that exist only for them."""

    graph: Graph
    """It has further `input` nodes after those of its ports, for the next three fields."""
    targets: dict[int, int]
    """For the node of each `target(y)`, that of `y`."""
    changes: dict[int, int]
    """For the node of each `change(w)`, the number of `w`."""
    epoch: int | None
    learnt: frozenset[str]
    """The names of the parameters that have rules."""


class Cell(NamedTuple):
    value: Number | None
    """None for "don't care"."""
    tolerance: Number
    span: Span
    label: bool = False
    """The value is the position of a label, to be compared with the column's `choice`."""


class TableRow(NamedTuple):
    inputs: tuple[Number, ...]
    """In the order of `Graph.inputs`, labels one-hot."""
    expected: tuple[Cell, ...]
    span: Span


class Table(NamedTuple):
    columns: tuple[Port, ...]
    """Right of the bar. They have no nodes in a file that holds only the table."""
    rows: tuple[TableRow, ...]
    span: Span


@dataclass(eq=False)
class Graph:
    source: Source
    nodes: list[Node]
    types: list[Type]
    inputs: list[Port]
    outputs: list[Port]
    neurons: list[Neuron]
    """In the order of their nodes, each of which has one name."""
    delays: dict[int, int]
    """For each `delay` node, the node whose value it takes on the next tick."""
    params: list[ParameterArray] = field(default_factory=list)
    """In the order of their numbers. Only a `trainable_sum` reads them."""
    claims: list[Claim] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    instances: dict[str, str] = field(default_factory=dict)
    """The gate that each instance was made from."""
    arrays: dict[str, ConstantArray] = field(default_factory=dict)
    """The file's constant arrays, by name."""
    numbers: dict[str, Number] = field(default_factory=dict)
    """The file's constants that are single numbers, by name."""
    folded_params: bool = False
    """Whether a `param` that has numbers was compiled as a constant, and so is not among `params`."""
    derivatives: dict[int, tuple[int, ...]] = field(default_factory=dict)
    """For each `derivative(y, x)`, the nodes of `y` and `x`, which count as used by it."""
    rules: list[Rule] = field(default_factory=list)
    """Only the graph of a `Learning` has any."""
    learning: Learning | None = None
    """For a file with rules."""
    parts: dict[str, str] = field(default_factory=dict)
    """How each network that the file uses as a part is called, as `ctl(x[2]) -> y`."""
    logic_operands: list[int] = field(default_factory=list)
    """The nodes that had to be bits, but for those in claims."""
    comments: list[Span] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)

    @cached_property
    def input_nodes(self) -> list[int]:
        return [node for port in self.inputs for node in port.nodes]

    @cached_property
    def defaults(self) -> dict[int, Number]:
        """For each column of the inputs that has one, what stands in for a missing value."""
        return {node: value for port in self.inputs for node, value in zip(port.nodes, port.default)}

    @cached_property
    def output_nodes(self) -> list[int]:
        return [node for port in self.outputs for node in port.nodes]

    @cached_property
    def input_names(self) -> list[str]:
        return [column for port in self.inputs for column in port.columns]

    @cached_property
    def output_names(self) -> list[str]:
        return [column for port in self.outputs for column in port.columns]

    @cached_property
    def random(self) -> bool:
        """Whether any node is a random draw."""
        return any(node.op in DRAWS for node in self.nodes)

    @property
    def untrained(self) -> bool:
        """Whether it still has a `?`."""
        return any(array.unknown for array in self.params)

    @cached_property
    def param_values(self) -> list[Number | None]:
        """By the parameter's number, with None for a `?`."""
        return [value for array in self.params for run in array.values for value in run]

    @property
    def param_count(self) -> int:
        return self.params[-1].numbers.stop if self.params else 0

    @cached_property
    def named(self) -> dict[int, Neuron]:
        return {neuron.node: neuron for neuron in self.neurons}

    @cached_property
    def arrays_of_neurons(self) -> dict[str, Port]:
        """Each layer, and each array that is defined an element at a time, by its name."""
        members = defaultdict(list)
        for neuron in self.neurons:
            if neuron.position is not None:
                members[neuron.base].append(neuron)
        ports = {}
        for name, own in members.items():
            own.sort(key=lambda neuron: neuron.position or 0)
            shape = own[0].shape or (len(own),)
            if len(own) == math.prod(shape) and own[-1].position == len(own) - 1:
                ports[name] = Port(name, tuple(neuron.node for neuron in own), shape, own[0].span)
        return ports

    @cached_property
    def names(self) -> dict[int, str]:
        """The name of every node that is an input or a neuron."""
        names = dict(zip(self.input_nodes, self.input_names))
        return names | {neuron.node: neuron.name for neuron in self.neurons}

    @cached_property
    def owners(self) -> dict[int, Neuron]:
        """For each node, the first neuron in whose expression it stands."""
        owners = dict(self.named)
        for neuron in self.neurons:
            waiting = [neuron.node]
            while waiting:
                node = waiting.pop()
                for arg in (*self.nodes[node].args, self.delays.get(node, node)):
                    if arg not in owners and self.nodes[arg].op != "input":
                        owners[arg] = neuron
                        waiting.append(arg)
        return owners

    @cached_property
    def value_numbers(self) -> list[int]:
        return value_numbers(self.nodes)

    def mentioned(self, node: int) -> tuple[int, ...]:
        """The nodes that a node's expression speaks of."""
        return self.nodes[node].args + self.derivatives.get(node, ())

    def cone(self, roots: Iterable[int]) -> list[int]:
        """The nodes that the roots depend on, on any tick, in order."""
        return cone(self.nodes, roots, self.delays)


def layers(nodes: Sequence[Node], among: Iterable[int] | None = None) -> dict[int, list[int]]:
    """The rows of each layer that has more than one."""
    rows = defaultdict(list)
    for index in range(len(nodes)) if among is None else among:
        if nodes[index].layer:
            rows[nodes[index].layer].append(index)
    return {layer: own for layer, own in rows.items() if len(own) > 1}


def value_numbers(nodes: Sequence[Node]) -> list[int]:
    """For each node, the first that is the same operation on the same values."""
    numbers: list[int] = []
    first: dict[object, int] = {}
    for index, node in enumerate(nodes):
        weights = node.weights if isinstance(node.weights, tuple) else _weights_key(node)
        key = node.op, tuple(map(numbers.__getitem__, node.args)), weights, node.value
        numbers.append(index if node.op in ("delay", "state") else first.setdefault(key, index))
    return numbers


def _weights_key(node: Node) -> object:
    if node.op == "trainable_sum":
        return node.trainable
    return node.weights.texts.tobytes() if isinstance(node.weights, Literals) else tuple(node.weights)


def depths(nodes: Sequence[Node]) -> list[int]:
    """For each node, the length of the longest chain of operations that leads to it."""
    found: list[int] = []
    layers: dict[int, int] = {}
    for node in nodes:
        depth = layers.get(node.layer) or 1 + max(map(found.__getitem__, node.args), default=-1)
        if node.layer:
            layers[node.layer] = depth
        found.append(depth)
    return found


def work(nodes: Iterable[Node]) -> int:
    """Roughly what one row costs."""
    return sum(1 + len(node.args) for node in nodes)


def cone(
    nodes: Sequence[Node], roots: Iterable[int], delays: Mapping[int, int], *, inits: bool = True
) -> list[int]:
    """The roots and all that they depend on, in order. `inits=False` leaves out the first tick's needs."""
    seen = set(roots)
    waiting = list(seen)
    for index in waiting:
        args = nodes[index].args
        if index in delays:
            args = (delays[index], *args) if inits else (delays[index],)
        if not seen.issuperset(args):
            for arg in args:
                if arg not in seen:
                    seen.add(arg)
                    waiting.append(arg)
    return sorted(seen)
