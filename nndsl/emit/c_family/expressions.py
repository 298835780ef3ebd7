"""Nodes as expressions and loops. Like nodes are written once, in a loop over their array."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from nndsl.emit.c_family.language import Language
from nndsl.emit.c_family.loop_nest import LoopNest, without_repeats
from nndsl.ir.graph import Node
from nndsl.ir.numbers import Array, Number, floats, to_float
from nndsl.ir.ops import DRAWS
from nndsl.passes.lowered_program import Program

SUM, PRODUCT, ATOM = range(3)


class Code(NamedTuple):
    text: str
    binding: int = ATOM

    @property
    def atom(self) -> str:
        return self.within(ATOM)

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Place(NamedTuple):
    variable: str
    position: int | None
    """None for a scalar."""


class Writer(ABC):
    """Writes the statements of one function.

    A *column* is a list of nodes, one for each turn of a loop. What cannot be one expression in that loop,
    such as a matrix product or a value that is used again, is first computed into a variable of its own.
    """

    def __init__(self, program: Program, language: Language) -> None:
        self.program, self.nodes, self.language = program, program.nodes, language
        self.names = language.local_names()
        self.lines: list[str] = []
        self.places: dict[int, Place] = {}
        self.aliases: dict[int, Place] = {}
        """The user's name for an input or a state, which also has its place in a longer array."""
        self.read: set[str] = set()
        self.owner = ""
        """The neuron being defined, after which its temporaries and tables are named."""
        self.uses = Counter([*program.outputs, *(state.next for state in program.states)])
        for node in self.nodes:
            self.uses.update(node.args)
        self.spare: tuple[Place, int] | None = None
        """The part of an array that the current loop fills, which can hold one of its operands till then."""

    @abstractmethod
    def is_reduction(self, column: Sequence[int]) -> bool:
        """Whether each of these needs a loop over its arguments."""

    @abstractmethod
    def reduce(self, target: Place, column: Sequence[int]) -> None: ...

    def bits(self, nodes: Sequence[int]) -> int:
        """How many their results need, where there is a choice."""
        return 0

    def define(self, wanted: str, nodes: Sequence[int], array: bool) -> str:
        """Computes the nodes into a new variable, and gives its name."""
        name, spare, self.spare = self.names.new(wanted), self.spare, None
        if array:
            self.lines += self.language.array(name, len(nodes), self.bits(nodes))
            self.fill(name, nodes)
        elif nodes[0] not in self.places and self.is_reduction(nodes):
            self.reduce(Place(name, None), nodes)
        else:
            value = self._computed(nodes, self.nest(1)).text
            self.lines.append(self.language.scalar(name, value, bits=self.bits(nodes)))
        self.spare = spare
        self._place(Place(name, 0 if array else None), nodes)
        return name

    def _place(self, first: Place, nodes: Sequence[int]) -> None:
        for at, node in enumerate(nodes):
            self.places[node] = (
                first if first.position is None else Place(first.variable, first.position + at)
            )
            self.aliases.pop(node, None)

    def fill(self, name: str, nodes: Sequence[int], scratch: bool = True) -> None:
        """Assigns to an array, with a loop for each run of like nodes. `scratch` lets it hold operands."""
        at = 0
        for run in self._runs(nodes):
            if self._is_new(run) and self.is_reduction(run) and scratch:
                self.reduce(Place(name, at), run)
            else:
                nest, self.spare = self.nest(len(run)), (Place(name, at), len(run)) if scratch else None
                value = self._computed(run, nest) if scratch else self.value(run, nest)
                line = f"{name}[{nest.index(np.arange(at, at + len(run)))}] = {value.text};"
                self.spare = None
                self.loop(nest, [line])
            at += len(run)

    def loop(self, nest: LoopNest, lines: list[str]) -> None:
        outer, inner, body = nest.close(lines)
        self.lines += self.language.loops([*outer, *inner], body, nest.count * nest.terms + len(self.nodes))

    def _runs(self, nodes: Sequence[int]) -> list[list[int]]:
        if self._shifted(nodes):
            return [list(nodes)]
        runs = [list(run) for _, run in groupby(nodes, self._likeness)]
        if len(runs) == 1:
            return runs
        return [part for run in runs for part in ([run] if len(run) > 2 else [[node] for node in run])]

    def _likeness(self, index: int) -> object:
        if index in self.places:
            return self.places[index].variable
        node = self.nodes[index]
        if node.op == "decimal_sum":
            return node.op, node.layer or node.args
        return node.op, 0 if node.op == "sum" and len(node.args) > 1 else len(node.args)

    def alike(self, nodes: Sequence[int]) -> bool:
        return len(set(map(self._likeness, nodes))) == 1

    def _is_new(self, nodes: Sequence[int]) -> bool:
        return self.places.keys().isdisjoint(nodes)

    def _shifted(self, nodes: Sequence[int]) -> list[Node] | None:
        """`v + b` has no node where an element of `b` is 0. This gives a sum for every element."""
        if self.alike(nodes):
            return None
        sums = [
            node
            if node.op == "sum" and len(node.args) == 1 and index not in self.places
            else Node("sum", (index,), (1,))
            for index, node in zip(nodes, map(self.nodes.__getitem__, nodes))
        ]
        return sums if self.alike([node.args[0] for node in sums]) else None

    def nest(self, count: int, terms: int = 1) -> LoopNest:
        return LoopNest(count, terms, lambda values: self.language.table(values, f"{self.owner}_sources"))

    def value(self, nodes: Sequence[int], nest: LoopNest) -> Code:
        """An expression for a column."""
        distinct = list(dict.fromkeys(nodes))
        if len(distinct) == 1:
            nodes = distinct
        if all(self.nodes[node].op == "const" for node in distinct) and self._is_new(distinct):
            return self.numbers(floats([self.nodes[node].value for node in nodes]), "constants", nest)
        if distinct[0] in self.places and self.alike(distinct):
            return self.reference(nodes, nest)
        regular = self.alike(distinct) or self._shifted(distinct)
        if regular and self._inline(distinct, nodes):
            if not self.is_reduction(nodes):
                return self._computed(nodes, nest)
            if self.spare and self.spare[1] == len(nodes) > 1 and self.bits(nodes) <= 16:
                place, self.spare = self.spare[0], None
                self.reduce(place, nodes)
                return Code(f"{place.variable}[{nest.index((place.position or 0) + np.arange(len(nodes)))}]")
        return self._hoisted(nodes, nest)

    def _inline(self, distinct: Sequence[int], nodes: Sequence[int]) -> bool:
        return len(distinct) == len(nodes) and all(self.uses[n] <= 1 or n in self.places for n in nodes)

    def _hoisted(self, nodes: Sequence[int], nest: LoopNest) -> Code:
        distinct = (
            list(nodes) if len(set(nodes)) == len(nodes) and not self.alike(nodes) else sorted(set(nodes))
        )
        self.define(
            f"{self.owner}_{self.nodes[distinct[-1]].op.partition(':')[0]}", distinct, len(distinct) > 1
        )
        return self.reference(nodes, nest)

    def stored(self, nodes: Sequence[int]) -> str:
        """The name of an array that starts with these nodes, in this order."""
        for places in (self.aliases, self.places):
            first = places.get(nodes[0])
            if first and all(places.get(n) == (first.variable, at) for at, n in enumerate(nodes)):
                self.read.add(first.variable)
                return first.variable
        self.read.add(name := self.define(f"{self.owner}_terms", nodes, True))
        return name

    def reference(self, nodes: Sequence[int], nest: LoopNest) -> Code:
        named = {self.aliases[node].variable if node in self.aliases else "" for node in set(nodes)}
        places = self.aliases if len(named) == 1 and "" not in named else self.places
        name, position = places[nodes[0]]
        self.read.add(name)
        if position is None:
            return Code(name)
        if len(nodes) == 1:
            return Code(f"{name}[{position}]")
        return Code(f"{name}[{nest.index(np.array([places[node].position for node in nodes]))}]")

    def numbers(self, values: Array, role: str, nest: LoopNest, part: slice = slice(None)) -> Code:
        """One number if they are all the same, else an element of a table. The loop may cover only a part."""
        table, which = without_repeats(values)
        if len(table) == 1:
            text = self.language.number(float(table[0]))
            return Code(text, SUM if text[0] == "-" else ATOM)
        return Code(f"{self.language.table(table, self.array_named(table, role))}[{nest.index(which[part])}]")

    def array_named(self, values: Array, role: str) -> str:
        """A vector of biases or factors is spread over many nodes, so only its numbers can identify it."""
        for name, array in self.program.graph.arrays.items():
            if values.size == np.prod(array.shape) and np.array_equal(array.floats.ravel(), values.ravel()):
                return name
        return f"{self.owner}_{role}"

    def _computed(self, nodes: Sequence[int], nest: LoopNest) -> Code:
        """As `value`, for a column that is computed here however often it is used."""
        if sums := self._shifted(nodes):
            own = [index for index, node in zip(nodes, sums) if node.args != (index,)]
            return self.finished(own, self._sum(own, sums, nest))
        if nodes[0] in self.places or self.nodes[nodes[0]].op == "const" or len(set(nodes)) < len(nodes):
            return self.value(nodes, nest)
        return self.finished(nodes, self._operation(nodes, nest))

    def finished(self, nodes: Sequence[int], code: Code) -> Code:
        """The result of their arithmetic, with a check for NaN if any of them needs one."""
        checks = self.program.checks
        neurons = list(dict.fromkeys(checks[node] for node in nodes if node in checks))
        if not neurons:
            return code
        return Code(self.language.defined(code.text, neurons[0] if len(neurons) == 1 else self.owner))

    def _operation(self, column: Sequence[int], nest: LoopNest) -> Code:
        nodes = [self.nodes[index] for index in column]
        op, language = nodes[0].op, self.language
        if op == "sum":
            return self._sum(column, nodes, nest)
        if op == "decimal_sum":
            return self._decimal_sum(nodes, nest)
        if op == "decimal_scale":
            return self._decimal_scale(nodes[0])
        if op in DRAWS:
            stream = language.stream(int(nodes[0].value))
            if len(nodes) > 1:
                streams = np.array([node.value for node in nodes], np.uint64)
                stream = (
                    f"{language.table(streams, f'{self.owner}_streams')}[{nest.index(np.arange(len(nodes)))}]"
                )
            return Code(f"{language.functions[op]}({stream}, clock)")
        first, *others = [self.value(args, nest) for args in zip(*(node.args for node in nodes))]
        if op == "mul":
            return Code(self.product(column, first.within(PRODUCT), others[0]), PRODUCT)
        texts = [first.text, *(other.text for other in others)]
        while len(texts) > 2 and op in ("min", "max"):
            texts[:2] = [f"{language.functions[op]}({texts[0]}, {texts[1]})"]
        return Code(f"{language.functions[op]}({', '.join(texts)})")

    def _sum(self, column: Sequence[int], nodes: list[Node], nest: LoopNest) -> Code:
        terms = []
        weights = np.array([floats(node.weights) for node in nodes])
        for args, factors in zip(zip(*(node.args for node in nodes)), weights.T):
            terms.append(self.term(column, self.value(args, nest), factors, nest))
        biases = floats([node.value for node in nodes])
        if biases.any():
            terms.insert(0 if nodes[0].bias_first else len(terms), self.numbers(biases, "bias", nest).text)
        rest = "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])
        return Code(terms[0] + rest, SUM if rest or terms[0][0] == "-" else PRODUCT)

    def term(self, column: Sequence[int], value: Code, factors: Array, nest: LoopNest) -> str:
        """A product, which may start with a minus sign."""
        if (factors == 1).all() or (factors == -1).all():
            return f"{'-' if factors[0] < 0 else ''}{value.within(PRODUCT)}"
        return self.product(column, self.numbers(factors, "weights", nest).text, value)

    def product(self, column: Sequence[int], factor: str, value: Code) -> str:
        return f"{factor} * {value.atom}"

    def _decimal_scale(self, node: Node) -> Code:
        # Later statements go on reading the leaves by their own names, and not from a copy.
        places, aliases = dict(self.places), dict(self.aliases)
        leaves, most = self.stored(node.args), self.language.number(to_float(node.value))
        self.places, self.aliases = places, aliases
        return Code(f"decimal_scale({leaves}, {len(node.args)}, {most})")

    def _decimal_sum(self, nodes: list[Node], nest: LoopNest) -> Code:
        rows, unit = whole_rows([[*node.weights, node.value] for node in nodes])
        terms, count = self.stored(nodes[0].args), len(nodes[0].args)
        table = self.language.table(rows, f"{self.owner}_whole")
        start = nest.index(np.arange(len(nodes)) * (count + 1)) if len(nodes) > 1 else 0
        return Code(f"on_paper({table}, {start}, {terms}, {count}, {self.language.number(unit)})")


def whole_rows(rows: Sequence[Sequence[Number]]) -> tuple[Array, float]:
    """The whole weights of decimal sums, and what stands for 1 among them once the large are scaled down."""
    shift = max(0, max(abs(int(number)) for row in rows for number in row).bit_length() - 20)
    scaled = [[int(number) / (1 << shift) for number in row] for row in rows]
    return np.array(scaled), to_float(1 / (1 << shift))
