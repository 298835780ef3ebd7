"""The syntax tree. Every node carries the span of its text."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, TypeAlias

from nndsl.diagnostics import Source, Span
from nndsl.ir.numbers import Literals, Number


class Literal(NamedTuple):
    span: Span
    value: Number


class Row(NamedTuple):
    """Plain numbers in brackets."""

    span: Span
    values: Literals


class Text(NamedTuple):
    span: Span
    value: str


class Hole(NamedTuple):
    span: Span


class Name(NamedTuple):
    span: Span
    name: str


class Group(NamedTuple):
    span: Span
    inner: Expr


class Items(NamedTuple):
    span: Span
    items: tuple[Expr, ...]


class Slice(NamedTuple):
    start: Expr | None
    stop: Expr | None
    step: Expr | None


class Subscript(NamedTuple):
    span: Span
    selectors: tuple[Expr | Slice, ...]


class Index(NamedTuple):
    span: Span
    base: Expr
    subscript: Subscript


class Option(NamedTuple):
    name: Name
    value: Expr


class Call(NamedTuple):
    span: Span
    function: Name
    args: tuple[Expr, ...]
    options: tuple[Option, ...]


class Unary(NamedTuple):
    span: Span
    op: str
    operand: Expr


class Power(NamedTuple):
    span: Span
    base: Expr
    exponent: Expr


class Chain(NamedTuple):
    """Operands of one precedence in a flat list, so that nothing recurses along a long sum."""

    span: Span
    kind: str
    """`sum`, `product`, `logic` or `compare`."""
    operands: tuple[Expr, ...]
    ops: tuple[str, ...]
    """Between the operands: in ASCII, but for `·`; empty for juxtaposition."""


Expr: TypeAlias = Literal | Row | Text | Hole | Name | Group | Items | Index | Call | Unary | Power | Chain


class Target(NamedTuple):
    """A name being defined or listed, with its size or index."""

    span: Span
    name: Name
    subscript: Subscript | None


class Inputs(NamedTuple):
    span: Span
    uses: tuple[Name, ...]
    """Every name of a value in the statement, so that what it needs can be worked out first."""
    targets: tuple[Target, ...]
    kind: Name | None
    bounds: tuple[Expr, ...]
    labels: tuple[Text, ...]


class Outputs(NamedTuple):
    span: Span
    uses: tuple[Name, ...]
    targets: tuple[Target, ...]
    labels: tuple[Text, ...]


class Define(NamedTuple):
    span: Span
    uses: tuple[Name, ...]
    kind: str
    """`neuron`, `layer`, `const` or `param`."""
    targets: tuple[Target, ...]
    value: Expr


class Parameter(NamedTuple):
    name: Name
    default: Expr | None


class Gate(NamedTuple):
    span: Span
    uses: tuple[Name, ...]
    name: Name
    parameters: tuple[Parameter, ...]
    formula: Expr | None
    results: tuple[Target, ...]
    body: list[Statement]


class Loop(NamedTuple):
    span: Span
    uses: tuple[Name, ...]
    variable: Name
    over: Expr
    body: list[Statement]


class Use(NamedTuple):
    span: Span
    uses: tuple[Name, ...]
    path: Text


class Assert(NamedTuple):
    span: Span
    uses: tuple[Name, ...]
    claim: Expr
    when: tuple[Expr, ...]


class TableLine(NamedTuple):
    span: Span
    left: tuple[Span, ...]
    right: tuple[Span, ...]


class Table(NamedTuple):
    span: Span
    uses: tuple[Name, ...]
    within: Number | None
    header: TableLine
    rows: tuple[TableLine, ...]


class Broken(NamedTuple):
    """A line with a syntax error, and the names it seems to define, which are not reported as unknown."""

    span: Span
    uses: tuple[Name, ...]
    kind: str
    names: tuple[Name, ...]
    body: list[Statement]


Statement: TypeAlias = Inputs | Outputs | Define | Gate | Loop | Use | Assert | Table | Broken


class File(NamedTuple):
    source: Source
    statements: list[Statement]
    comments: list[Span]
    exponents: list[Span]
    """Literals such as `2e1`, which read as a product if the file has a name `e1`."""


def walk(tree: object) -> Iterator[object]:
    """Every part of an expression or a statement, from the outside in. The body of a block is left out."""
    waiting = [tree]
    while waiting:
        node = waiting.pop()
        yield node
        if isinstance(node, tuple) and not isinstance(node, Name | Literal | Row | Span):
            waiting += node


def bare(expr: Expr) -> Expr:
    """Without its brackets."""
    return bare(expr.inner) if isinstance(expr, Group) else expr
