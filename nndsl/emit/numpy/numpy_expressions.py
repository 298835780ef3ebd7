"""Nodes as numpy expressions. Nodes of the same shape are written once, for the whole vector.

A neuron is an array with one value for each row, and a vector of them has one line for each neuron, so
`W @ x + b` reads as it does in the source.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from nndsl.emit.numpy import module_operations, python_spelling, window_expressions
from nndsl.emit.numpy.module_arrays import Arrays
from nndsl.ir.graph import Node
from nndsl.ir.numbers import Array, floats
from nndsl.ir.ops import DRAWS, OPS, Spellings
from nndsl.ir.weights import array_name
from nndsl.passes.lowered_program import Program
from nndsl.passes.sliding_windows import Windows, sliding_windows

SUM, PRODUCT, ATOM = range(3)
LONG_SUM = 64
FEW = 4
SPELLINGS = Spellings(
    "numpy",
    {
        # An operation that numpy lacks is a function of the same name in `module_operations.py`.
        **{op: op for op in (*OPS, *DRAWS) if hasattr(module_operations, op)},
        "snap": "snap",
        "div": "divide",
        "abs": "np.abs",
        "floor": "np.floor",
        "min": "np.minimum",
        "max": "np.maximum",
        "mul": "np.multiply",
        "square": "np.square",
        "pow": "np.power",
        "exp": "np.exp",
        "log": "np.log",
        "sqrt": "np.sqrt",
        "tanh": "np.tanh",
        "sin": "np.sin",
        "cos": "np.cos",
    },
)


def array_function(op: str) -> Callable[..., Array]:
    """The function that a generated module calls for an operation."""
    function: Callable[..., Array] = attrgetter(SPELLINGS[op])(module_operations)
    return function


class Code(NamedTuple):
    text: str
    binding: int = ATOM
    tall: bool = False
    """It has a line for each of several nodes. Otherwise it is one value, which stands for them all."""

    def within(self, binding: int) -> str:
        return self.text if self.binding >= binding else f"({self.text})"


class Writer:
    """Writes the statements of one function."""

    def __init__(self, program: Program, names: python_spelling.Names, arrays: Arrays) -> None:
        self.program, self.nodes, self.names, self.arrays = program, program.nodes, names, arrays
        self.lines: list[str] = []
        self.places: dict[int, tuple[str, int | None]] = {}
        self.sizes: dict[str, int] = {}
        self.owner = ""
        """The variable being defined, after which its temporaries and arrays are named."""
        self.uses = Counter(program.outputs + [state.next for state in program.states])
        # The rows of a matrix product are together one use of its vector.
        seen = set()
        for node in self.nodes:
            if node.layer not in seen:
                self.uses.update(node.args)
            if node.layer:
                seen.add(node.layer)
        self.windows = {
            node: own for own in sliding_windows(program) for node in own.targets.ravel().tolist()
        }
        """The convolution or pool that each node is part of."""
        self.written: set[int] = set()
        self.covered: set[int] = set()
        """Nodes whose check for NaN an enclosing expression makes."""

    def place(self, name: str, nodes: Sequence[int], vector: bool) -> None:
        self.sizes[name] = len(nodes)
        for at, node in enumerate(nodes):
            self.places[node] = name, at if vector else None

    def define(self, name: str, nodes: Sequence[int], vector: bool, note: str = "") -> None:
        self.owner = name
        value = self.vector(nodes, named=True) if vector else self.value(nodes, named=True).text
        self.lines += python_spelling.assignment(name, value, note)
        self.place(name, nodes, vector)

    def parts(self, nodes: Sequence[int]) -> list[str]:
        """Expressions, each a neuron or a vector, that come to the nodes when put one after another."""
        found = []
        for _, group in groupby(enumerate(nodes), lambda pair: self._likeness(*pair)):
            run = [node for _, node in group]
            found += [self.value(run).text] * (len(run) if len(set(run)) == 1 else 1)
        return found

    def vector(self, nodes: Sequence[int], named: bool = False) -> str:
        """An expression with a line for each node, even where they are one or all the same."""
        if len(set(nodes)) > 1:
            return self.value(nodes, named).within(SUM if named else ATOM)
        if nodes[0] in self.places and self.places[nodes[0]][1] is not None and len(nodes) == 1:
            name = self.places[nodes[0]][0]
            if self.sizes[name] == 1:
                return name
        return f"join({', '.join(self.parts(nodes))})"

    def _argument(self, nodes: Sequence[int]) -> str:
        """As `vector`, without the brackets that an operand would need."""
        return self.value(nodes).text if len(set(nodes)) > 1 else self.vector(nodes)

    def value(self, nodes: Sequence[int], named: bool = False) -> Code:
        """An expression with a line for each node, or one value if they are all the same node."""
        tall = len(set(nodes)) > 1
        return self._written(nodes if tall else nodes[:1], named)._replace(tall=tall)

    def _slid(self, windows: Windows) -> Code:
        if windows.geometry:
            nodes = windows.geometry.source.ravel().tolist()
        else:
            # In the order of the variables that hold them, so that each is taken whole if it can be.
            nodes = np.unique(windows.sources).tolist()
            nodes.sort(key=lambda node: self.places.get(node, ("", node)))
        vector = self._argument(nodes) if windows.geometry else self.vector(nodes)
        text = window_expressions.expression(windows, vector, nodes, self.nodes, self.arrays, self.owner)
        return Code(text, tall=True)

    def _written(self, nodes: Sequence[int], named: bool) -> Code:
        if self.windows:
            for node in nodes:
                if (windows := self.windows.get(node)) and node not in self.places:
                    targets, code = windows.targets.ravel().tolist(), self._slid(windows)
                    if list(nodes) == targets:
                        return self._finished(nodes, code, named)
                    name = self.names.new(f"{self.owner}_{'conv' if windows.rows else 'pool'}")
                    self.lines += python_spelling.assignment(name, self._finished(targets, code, True).text)
                    self.place(name, targets, True)
        places = [self.places[node] for node in nodes if node in self.places]
        if len(places) == len(nodes) and len({name for name, _ in places}) == 1:
            return Code(self._reference(places[0][0], [at for _, at in places if at is not None]))
        members = [self.nodes[node] for node in nodes]
        if not self._alike(nodes):
            # `v + b` has no node of its own where an element of `b` is 0.
            shifted = [
                m.op == "sum" and len(m.args) == 1 and n not in self.places for n, m in zip(nodes, members)
            ]
            members = [m if own else Node("sum", (n,), (1,)) for n, m, own in zip(nodes, members, shifted)]
            bases = [member.args[0] for member in members]
            if not any(shifted) or not (len(set(bases)) == 1 or self._alike(bases)):
                return Code(f"join({', '.join(self.parts(nodes))})")
            outer, self.covered = self.covered, self.covered | set(nodes)
            code = self._sum(members)
            self.covered = outer
            return self._finished(nodes, code, named or len(set(bases)) == 1)
        return self._finished(nodes, self._operation(members), named)

    def _finished(self, nodes: Sequence[int], code: Code, named: bool) -> Code:
        """Adds any check for NaN, and gives a name to what is used again."""
        if nodes[1:] and not code.tall:
            code = Code(f"join(*[{code.text}] * {len(nodes)})")
        self.written.update(nodes)
        checks = self.program.checks
        if checked := [checks[node] for node in nodes if node in checks and node not in self.covered]:
            name, base = checked[0], checked[0].rpartition("[")[0]
            if len(set(checked)) > 1 or len(checked) < len(nodes):
                name = (
                    f"{base}[]" if checked == [f"{base}[{at}]" for at in range(len(nodes))] else base or name
                )
            code = Code(f"defined({code.text}, {python_spelling.string(name)})")
        if named or self.nodes[nodes[0]].op == "const" or all(self.uses[node] <= 1 for node in nodes):
            return code
        name = self.names.new(f"{self.owner}_{self.nodes[nodes[0]].op}")
        self.lines += python_spelling.assignment(name, code.text)
        self.place(name, nodes, len(nodes) > 1)
        return Code(name)

    def _alike(self, nodes: Sequence[int]) -> bool:
        return len({self._likeness(*pair) for pair in enumerate(nodes)}) == 1

    def _likeness(self, at: int, index: int) -> object:
        """Equal for neighbours that one expression can give."""
        if index in self.places:
            name, position = self.places[index]
            return name, position if position is None else position - at
        node = self.nodes[index]
        if index in self.windows:
            return self.windows[index]
        if node.op == "decimal_sum":
            return node.op, node.layer or node.args
        wide = len(node.args) > (8 if node.op == "sum" else FEW) or node.op == "argmax"
        return node.op, len(node.args), (node.layer or -index) if wide else None

    def _reference(self, name: str, positions: list[int]) -> str:
        if len(positions) < 2:
            return name + "".join(f"[{at}]" for at in positions)
        first, stop = positions[0], positions[-1] + 1
        if positions != list(range(first, stop)):
            return f"{name}[{positions}]"
        return name if len(positions) == self.sizes[name] else f"{name}[{first}:{stop}]"

    def _numbers(self, values: Array, role: str) -> Code:
        """One number if they are all the same, else a column."""
        if (values == values[0]).all():
            return Code(python_spelling.number(float(values[0])))
        return Code(self.arrays.column(values, f"{self.owner}_{role}"), tall=True)

    def _operation(self, nodes: list[Node]) -> Code:
        op, args = nodes[0].op, nodes[0].args
        if op == "const":
            values = floats([node.value for node in nodes])
            if len(nodes) > 1:
                return Code(self.arrays.column(values, f"{self.owner}_constants"), tall=True)
            return Code(f"constant({python_spelling.number(float(values[0]))})")
        if op == "sum":
            return self._sum(nodes)
        if op in DRAWS:
            streams = np.array([node.value for node in nodes], np.uint64)
            stream = self.arrays.name(streams, f"{self.owner}_streams") if nodes[1:] else f"0x{streams[0]:X}"
            return Code(f"{op}({stream}, clock).astype(DTYPE)", tall=True)
        if op == "decimal_sum":
            rows = np.array([[*node.weights, node.value] for node in nodes], object)
            call = f"{self.arrays.name(rows, f'{self.owner}_sums')}({', '.join(self.parts(args))})"
            return Code(call, tall=True) if nodes[1:] else Code(f"{call}[0]")
        if op == "decimal_scale":
            return Code(f"decimal_scale({self._argument(args)}, {python_spelling.brief(nodes[0].value)})")
        if op == "argmax":
            return Code(f"argmax({self._argument(args)})")
        if len(args) > FEW:
            return Code(f"{self.vector(args)}.{op}(axis=0)")
        columns = list(zip(*(node.args for node in nodes)))
        fixed = [all(self.nodes[arg].op == "const" and arg not in self.places for arg in c) for c in columns]
        operands = [
            self._numbers(floats([self.nodes[arg].value for arg in column]), "constants")
            if is_fixed and not all(fixed[:2])
            else self.value(column)
            for column, is_fixed in zip(columns, fixed)
        ]
        tall = any(operand.tall for operand in operands)
        if op == "mul":
            return Code(f"{operands[0].within(PRODUCT)} * {operands[1].within(ATOM)}", PRODUCT, tall)
        first, *others = (operand.text for operand in operands)
        for other in others[:-1]:
            first = f"{SPELLINGS[op]}({first}, {other})"
        return Code(f"{SPELLINGS[op]}({', '.join([first, *others[-1:]])})", tall=tall)

    def _sum(self, nodes: list[Node]) -> Code:
        args = nodes[0].args
        weights = np.array([floats(node.weights) for node in nodes])
        homes = {self.places.get(arg, (self.nodes[arg].op,))[0] for arg in args}
        whole = len(args) > LONG_SUM or (len(args) > 3 and len(homes) == 1)
        terms: list[str] = []
        tall = False
        if len(args) > 1 and all(node.layer == nodes[0].layer for node in nodes) and (nodes[1:] or whole):
            vector, tall = self.vector(args), True
            if not nodes[1:] and (weights == 1).all():
                terms.append(f"{vector}.sum(axis=0)")
            else:
                name = array_name([node.weights for node in nodes]) or f"{self.owner}_weights"
                matrix = self.arrays.name(weights if nodes[1:] else weights[0], name)
                terms.append(f"{matrix} @ {vector}")
        else:
            for column, factors in zip(zip(*(node.args for node in nodes)), weights.T):
                (factor, _, varied), value = self._numbers(factors, "weights"), self.value(column)
                tall = tall or varied or value.tall
                if factor == "1" and (not terms or value.binding > SUM) and not nodes[0].bias_first:
                    terms.append(value.text)
                elif factor in ("1", "-1"):
                    terms.append(factor[:-1] + value.within(PRODUCT))
                else:
                    terms.append(f"{factor} * {value.within(ATOM)}")
        bias = self._numbers(floats([node.value for node in nodes]), "bias")
        if bias.text != "0":
            terms.insert(0 if nodes[0].bias_first else len(terms), bias.text)
        rest = "".join(f" - {term[1:]}" if term[0] == "-" else f" + {term}" for term in terms[1:])
        product = len(terms) == 1 and terms[0][0] != "-" and (len(args) > 1 or (weights != 1).any())
        return Code(terms[0] + rest, PRODUCT if product else SUM, tall or bias.tall)
