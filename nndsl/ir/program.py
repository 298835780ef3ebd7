"""A graph after lowering: safe to compute in one float type, in the order given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from nndsl.ir.graph import Graph, Neuron, Node


class State(NamedTuple):
    """What one `delay` remembers: its value times `scale`, which keeps a sum of bits whole."""

    node: int
    next: int
    scale: int
    delay: int
    """The node in the source graph."""


@dataclass(eq=False)
class Program:
    graph: Graph
    dtype: str
    nodes: list[Node]
    """The inputs come first. `state` leaves stand for the delays, and `floor` joins the operations."""
    outputs: list[int]
    states: list[State]
    start: Program | None
    """Gives the states for the first tick, from that tick's inputs."""
    checks: dict[int, str]
    """The nodes where a NaN would show, each with its neuron. Every other operation passes a NaN on."""
    names: dict[int, Neuron]

    @property
    def roots(self) -> list[int]:
        return [*self.outputs, *(state.next for state in self.states), *self.checks]
