"""A graph after lowering: safe to compute in one float type, in the order given."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

from nndsl.ir.graph import Graph, Neuron, Node
from nndsl.ir.numbers import Number
from nndsl.ir.ops import DRAWS


class Ties(Enum):
    """What a program does about a jump that is not on a grid, where rounding could decide it."""

    ROUNDED = "leaves it to floats"
    DECIMAL = "decides thresholds on inputs by `decimal_sum`, and leaves the others"
    FLAGGED = "flags the row, by bounds that cost little"
    FLAGGED_FLOAT32 = "the same, for inputs that were float32 and stand for its shortest decimals"
    FLAGGED_SHARPLY = "flags the row, by bounds that flag few"

    @property
    def flagged(self) -> bool:
        return self not in (Ties.ROUNDED, Ties.DECIMAL)


class State(NamedTuple):
    """One float that is carried from tick to tick."""

    node: int
    next: int
    delay: int
    """The node in the source graph."""
    unit: Number = 1
    """The delay's value is the sum of its states, each times its unit. An error bound has the unit 0."""
    rounds: bool = False


@dataclass(eq=False)
class Program:
    graph: Graph
    dtype: str
    nodes: list[Node]
    """The inputs come first. `state` leaves stand for the delays.

    The operations `floor`, `decimal_sum`, `decimal_scale` and `snap` are new.
    """
    outputs: list[int]
    states: list[State]
    """Those of one delay stand together, the largest unit first."""
    start: Program | None
    """Gives the states for the first tick, from that tick's inputs."""
    checks: dict[int, str]
    """The nodes where a NaN would show, each with its neuron. Every other operation passes a NaN on."""
    names: dict[int, Neuron]
    filtered: bool = False
    """Whether it has one more output, last: 1 where rounding may have decided a jump, and otherwise 0."""
    compares_reals: bool = False
    """Whether it is to be exact on a jump that the last digits of a real input can decide."""

    @cached_property
    def random(self) -> bool:
        """Whether it draws, on the first tick or any other."""
        return any(node.op in DRAWS for node in self.nodes) or bool(self.start and self.start.random)

    @property
    def roots(self) -> list[int]:
        return [*self.outputs, *(state.next for state in self.states), *self.checks]
