"""Signals and gates, as `.bench`, BLIF and PLA files hold them, written as threshold neurons."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from nndsl import limits
from nndsl.diagnostics import Label, Source, Span, error
from nndsl.emit.nn_spelling import Names, weighted_sum

ELEMENT = re.compile(r"(.+)\[(0|[1-9][0-9]{0,8})\]")


class Gate(NamedTuple):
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
        self.gates: dict[str, Gate] = {}
        self.notes: list[str] = []

    def add_input(self, signal: str, span: Span) -> None:
        self._claim(signal, span)
        self.inputs[signal] = span

    def add_gate(self, signal: str, gate: Gate) -> None:
        self._claim(signal, gate.span)
        self.gates[signal] = gate

    def _claim(self, signal: str, span: Span) -> None:
        first = self.gates[signal].span if signal in self.gates else self.inputs.get(signal)
        if first:
            also = [Label(first, "first here")]
            raise error(f"`{signal}` is driven twice", span, also=also, hint="rename or remove one")
        limits.check(len(self.gates), limits.IMPORTED_GATES, "gates", span)

    def _check(self) -> None:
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

    def program(self) -> str:
        self._check()
        outputs, names = [signal for signal, _ in self.outputs], Names()
        called: dict[str, str] = {}
        declared = []
        for base, run in _runs(self.inputs):
            name = names.new(base or run[0])
            called |= {signal: f"{name}[{at}]" if base else name for at, signal in enumerate(run)}
            declared.append(f"{name}[{len(run)}]" if base else name)
        vectors = {}
        for base, members in _buses(signal for signal in outputs if signal in self.gates).items():
            name = names.new(base)
            vectors[tuple(members)] = name
            called |= {signal: f"{name}[{at}]" for at, signal in enumerate(members)}
        # A name that is legal as it stands has first claim on itself.
        for signal in sorted(dict.fromkeys([*outputs, *self.gates]), key=lambda s: not s.isidentifier()):
            if signal not in called:
                called[signal] = names.new(signal)
        body: list[str] = []
        for signal, gate in self.gates.items():
            body += _neurons(called[signal], gate, [called[source] for source in gate.inputs], names)
        shown, seen = [], set[str]()
        for _, run in _runs(outputs):
            whole = vectors.get(tuple(run)) if seen.isdisjoint(run) else None
            for signal in () if whole else run:
                shown.append(names.new(signal) if signal in seen else called[signal])
                if signal in seen:
                    body.append(f"neuron {shown[-1]} = {called[signal]}")
            shown += [whole] if whole else []
            seen.update(run)
        return "\n".join([*listed("input", declared, ": bit"), "", *body, "", *listed("output", shown)])


def listed(word: str, items: Iterable[str], ending: str = "") -> list[str]:
    """`input` or `output` lines of a length that can be read."""
    rows: list[str] = []
    for item in items:
        if rows and len(rows[-1]) + len(item) < 90:
            rows[-1] += f", {item}"
        else:
            rows.append(f"{word} {item}")
    return [row + ending for row in rows]


def _runs(signals: Iterable[str]) -> list[tuple[str, list[str]]]:
    """`a[0] a[1] ...` together under the name `a`, and any other signal alone under none."""
    runs: list[tuple[str, list[str]]] = []
    for signal in signals:
        if runs and runs[-1][0] and signal == f"{runs[-1][0]}[{len(runs[-1][1])}]":
            runs[-1][1].append(signal)
        else:
            runs.append((signal[:-3] if signal.endswith("[0]") else "", [signal]))
    return runs


def _buses(signals: Iterable[str]) -> dict[str, list[str]]:
    """The families `a[i]` that run from 0 with no gap, in whatever order they are given."""
    found: dict[str, dict[int, str]] = defaultdict(dict)
    for signal in signals:
        if element := ELEMENT.fullmatch(signal):
            found[element[1]][int(element[2])] = signal
    return {base: [bus[at] for at in sorted(bus)] for base, bus in found.items() if max(bus) < len(bus)}


def _neurons(name: str, gate: Gate, inputs: list[str], names: Names) -> Iterator[str]:
    if gate.kind == "delay":
        yield f"neuron {name} = delay({inputs[0]}{', init=1' * gate.value})"
        return
    if gate.kind == "parity":
        odd = f"XOR({', '.join(inputs)})"
        even = f"XNOR({', '.join(inputs)})" if len(inputs) == 2 else f"NOT({odd})"
        yield f"neuron {name} = {odd if gate.value else even}"
        return
    cubes = [[(s, c == "1") for s, c in zip(inputs, cube) if c != "-"] for cube in dict.fromkeys(gate.cubes)]
    if not cubes or not all(cubes):
        yield f"neuron {name} = {gate.value if cubes else 1 - gate.value}"
    elif len(cubes) == 1:
        yield f"neuron {name} = {_at_least(len(cubes[0]), cubes[0], gate.value)}"
    else:
        terms = []
        for at, cube in enumerate(cubes, 1):
            terms.append(cube[0] if len(cube) == 1 else (names.new(f"{name} t{at}"), True))
            if len(cube) > 1:
                yield f"neuron {terms[-1][0]} = {_at_least(len(cube), cube, 1)}"
        yield f"neuron {name} = {_at_least(1, terms, gate.value)}"


def _at_least(needed: int, literals: list[tuple[str, bool]], value: int) -> str:
    """A neuron that gives `value` when that many of the signals are as the literals want them."""
    sign, weights = 2 * value - 1, Counter[str]()
    for signal, high in literals:
        weights[signal] += sign if high else -sign
    bias = sign * (0.5 - needed + sum(not high for _, high in literals))
    return f"step({weighted_sum(((weight, signal) for signal, weight in weights.items()), bias)})"
