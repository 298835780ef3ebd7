"""What a diagram shows: shapes and arrows, with their text, before layout gives them coordinates."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(eq=False)
class DrawnShape:
    name: str
    kind: str
    """`input`, `neuron`, `gate` or `block`."""
    lines: list[str]
    """The first is its title."""
    output: bool = False
    source: bool = False
    """It stands for inputs, and so belongs on the far left."""
    vector: str = ""
    """The vector that it is an element of, whose elements are kept in order."""
    value: str = ""
    fires: bool = False
    focus: bool = False


@dataclass(eq=False)
class Arrow:
    source: DrawnShape
    target: DrawnShape
    label: str = ""
    sign: int = 0
    weight: float | None = None
    delay: int = 0
    bundle: bool = False
    """It stands for many weights, to or from a block."""
    idle: bool = False
    """Its source is at 0, so it carries nothing."""


@dataclass
class Scene:
    title: str
    shapes: list[DrawnShape]
    arrows: list[Arrow]
    notes: list[str] = field(default_factory=list)
