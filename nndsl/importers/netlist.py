"""Signals and gates, as `.bench`, BLIF and PLA files hold them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from nndsl import limits
from nndsl.diagnostics import Label, Source, Span, error


class NetlistGate(NamedTuple):
    kind: Literal["cover", "parity", "delay"]
    inputs: Sequence[str]
    span: Span
    cubes: Sequence[str] = ()
    """For a cover: rows of 0, 1 and -, with a column for each input."""
    value: int = 1
    """What a cover gives on its cubes, a parity on an odd count, and a delay on the first tick."""


def lines(source: Source) -> Iterator[tuple[str, Span]]:
    """Each line that holds more than a comment. A backslash at its end joins it to the next."""
    parts: list[str] = []
    start = end = 0
    for found in re.finditer(r"(?m)^[^\S\n]*([^#\n]*)", source.text):
        text = found[1].rstrip()
        if not parts:
            start, end = found.start(1), found.start(1) + len(text)
        parts.append(text.removesuffix("\\"))
        if not text.endswith("\\"):
            if whole := " ".join(parts).strip():
                yield whole, Span(source, start, end)
            parts = []
    if whole := " ".join(parts).strip():
        yield whole, Span(source, start, end)


class Netlist:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.inputs: dict[str, Span] = {}
        self.outputs: list[tuple[str, Span]] = []
        self.gates: dict[str, NetlistGate] = {}
        self.notes: list[str] = []

    def add_input(self, signal: str, span: Span) -> None:
        self._check_new(signal, span)
        self.inputs[signal] = span

    def add_gate(self, signal: str, gate: NetlistGate) -> None:
        self._check_new(signal, gate.span)
        self.gates[signal] = gate

    def _check_new(self, signal: str, span: Span) -> None:
        first = self.gates[signal].span if signal in self.gates else self.inputs.get(signal)
        if first:
            also = [Label(first, "first here")]
            raise error(f"`{signal}` is driven twice", span, also=also, hint="rename or remove one")
        limits.check(len(self.gates), limits.IMPORTED_GATES, "gates", span)

    def check(self) -> None:
        """Refuses a netlist with no outputs, a signal that nothing drives, or a combinational loop."""
        if not self.outputs:
            raise error(f"`{self.source.name}` names no outputs")
        uses = ((signal, gate.span) for gate in self.gates.values() for signal in gate.inputs)
        for signal, span in (*self.outputs, *uses):
            if signal not in self.gates and signal not in self.inputs:
                raise error(f"nothing drives `{signal}`", span, hint="make it an input, or give it a gate")
        needs = {signal: gate.inputs for signal, gate in self.gates.items() if gate.kind != "delay"}
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as fault:
            cycle = fault.args[1]
            shown = " -> ".join(cycle if len(cycle) < 12 else [*cycle[:10], "...", cycle[-1]])
            title = f"these gates form a loop with no flip-flop in it: {shown}"
            raise error(title, self.gates[cycle[0]].span, hint="only a delay can close a cycle") from None
