"""The pass from a graph to fixed point.

Every value becomes an integer times a unit. The unit comes from a proved range of what is *computed*, so
nothing overflows whatever the error. Beside the range goes the error against the network on paper, as an
affine form. With delays, the ranges and then the errors of the states are proved by induction over the ticks.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from nndsl import gc_pause
from nndsl.diagnostics import Error, error
from nndsl.ir.builder import Builder
from nndsl.ir.graph import Graph, Port, cone
from nndsl.ir.numbers import Array, show, to_float
from nndsl.passes.fixed_point import affine_forms as affine
from nndsl.passes.fixed_point.integer_program import SHORT, FixedPoint, InputColumn, IntegerProgram
from nndsl.passes.fixed_point.invariants import invariant, through_feedback
from nndsl.passes.fixed_point.one_tick import Memory, Tick, TickGroups
from nndsl.passes.fixed_point.real_program import RealProgram
from nndsl.passes.fixed_point.values import LARGEST, Unbounded, Value, unit_for
from nndsl.passes.lowered_program import State

USELESS = 1 / 8
"""A bound on a state's error is refused as useless if it exceeds this fraction of the largest state."""


@gc_pause.paused()
def quantise(graph: Graph, roots: Sequence[int]) -> FixedPoint:
    inputs = _input_columns(graph)
    run = _Run(RealProgram(graph, roots), inputs)
    memories = run.ranges()
    calm = run.errors(memories, flipping=False)
    ticks = run.ticks(calm, flipping=False)
    flips = [flip for tick in ticks for flip in tick.flips]
    outputs = run.outputs(ticks[0])
    errors = without_flips = list(map(_largest_error, outputs))
    if flips:
        worst = run.ticks(run.errors(memories, flipping=True), flipping=True)[0]
        errors = list(map(_largest_error, run.outputs(worst)))
    program = run.program(ticks, outputs, calm)
    scales, sizes = [1 / value.unit for value in outputs], _outwards(outputs).max(axis=0).tolist()
    return FixedPoint(program, inputs, scales, errors, sizes, flips, without_flips)


def _input_columns(graph: Graph) -> list[InputColumn]:
    if lacking := [port for port in graph.inputs if not graph.types[port.nodes[0]].magnitude <= LARGEST]:
        raise _no_range(graph, lacking)
    columns = []
    for port in graph.inputs:
        low, high, grid = graph.types[port.nodes[0]]
        scale = 1 / unit_for(to_float(max(-low, high))) if grid is None else Fraction(1)
        # An end that lies half way may be rounded in either direction.
        ends = math.ceil(to_float(low) * scale - 0.5), math.floor(to_float(high) * scale + 0.5)
        columns += [InputColumn(scale, *ends)] * len(port.nodes)
    return columns


def _no_range(graph: Graph, ports: list[Port]) -> Error:
    """Its hint has the lines to write, with any default in place."""
    lines = []
    for port in ports[:5]:
        shape = f"[{', '.join(map(str, port.shape))}]" if port.shape else ""
        numbers = [show(value, 15) for value in port.default]
        default = numbers[0] if len(set(numbers)) == 1 else "..."
        lines.append(f"`input {port.name}{shape}: real in [LOW, HIGH]{f' = {default}' if numbers else ''}`")
    names = ", ".join(f"`{port.name}`" for port in ports[:5])
    names += f" and {len(ports) - 5} more" if len(ports) > 5 else ""
    each = ", each on a line of its own" if len(ports) > 1 else ""
    first = "" if graph.source.name.endswith((".nn", ">")) else "in the text that `nndsl import` gives, "
    return error(
        f"int16 needs a range for every input, and {names} {'have' if len(ports) > 1 else 'has'} none",
        ports[0].span,
        hint=f"{first}write {', '.join(lines)}{each}, with the least and the greatest value that can occur",
    )


def _outwards(values: list[Value]) -> Array:
    """A row for how far below 0 each can be, and a row for how far above."""
    return np.asarray(np.maximum(np.array([value.ends for value in values]).T * [[-1], [1]], 0))


def _largest_error(value: Value) -> float:
    """Two values on one grid differ by a whole number of its steps."""
    error = affine.magnitude(value.error)
    if value.paper.grid is None or not value.on_grid:
        return error
    steps = math.lcm(value.paper.scale, value.unit.denominator)
    return float(Fraction(math.floor(Fraction(error) * steps), steps))


class _Run:
    """The first tick's delays and a later tick, for any assumptions about the states."""

    def __init__(self, real: RealProgram, inputs: list[InputColumn]) -> None:
        self.real, self.inputs = real, inputs
        live = cone(real.nodes, real.roots, real.delays, inits=False)
        self.delays = [index for index in live if index in real.delays]
        self.inits = [real.nodes[delay].args[0] for delay in self.delays]
        self.later = TickGroups(real, live)
        self.first = TickGroups(real, cone(real.nodes, self.inits, {}))

    def ticks(self, memories: dict[int, Memory], flipping: bool) -> list[Tick]:
        later = Tick(self.later, self.inputs, memories, flipping)
        return [later, Tick(self.first, self.inputs, None, flipping)] if self.delays else [later]

    def outputs(self, tick: Tick) -> list[Value]:
        return [tick.sums.short(tick.values[root]) for root in self.real.roots]

    def _stored(self, tick: Tick, memories: dict[int, Memory]) -> list[Value]:
        """What each delay takes from this tick, in its own unit."""
        sources = self.inits if tick.memories is None else [self.real.delays[delay] for delay in self.delays]
        values = []
        for delay, source in zip(self.delays, sources):
            try:
                values.append(tick.sums.rescaled(tick.values[source], memories[delay].unit))
            except Unbounded as why:
                raise self.real.refusal(delay, *why.args) from None
        return values

    def _memories(self, bounds: Array) -> dict[int, Memory]:
        """`bounds` has how far below 0 each delay can be, and then how far above."""
        memories = {}
        for delay, below, above in zip(self.delays, *bounds.reshape(2, -1).tolist()):
            kind, size = self.real.grids[delay], max(below, above)
            if not size <= LARGEST:
                raise self._unbounded(delay)
            on_grid = kind.grid is not None and Fraction(size) * kind.scale <= SHORT
            unit = Fraction(1, kind.scale) if on_grid else unit_for(size)
            low, high = (min(math.floor(end / unit * (1 + affine.SLACK)), SHORT) for end in (below, above))
            memories[delay] = Memory(unit, -low, high, 0, on_grid)
        return memories

    def _unbounded(self, delay: int) -> Error:
        return self.real.refusal(
            delay,
            "what it remembers cannot be shown to stay within any range",
            "limit what is delayed, as in `delay(clip(value, -100, 100))`, or use `--dtype float32`",
        )

    def _extents(self, tick: Tick, nexts: list[Value], starts: Array, spare: Array | float = 0) -> Array:
        """How far below and above 0 the delays can be after this tick. `spare` is added for each."""
        states, ends = [tick.values[delay].form for delay in self.delays], _outwards(nexts)
        forms = [affine.plus(value.form, 0, own) for value, own in zip(nexts, np.zeros(len(nexts)) + spare)]
        sizes = through_feedback(states, forms, starts.max(axis=0))
        return np.asarray(np.maximum(np.minimum(ends + (ends > 0) * spare, sizes), starts))

    def ranges(self) -> dict[int, Memory]:
        if not self.delays:
            return {}
        first = Tick(self.first, self.inputs, None, flipping=False)
        inits = [first.values[init] for init in self.inits]

        def step(bounds: Array) -> Array:
            memories = self._memories(bounds)
            later = Tick(self.later, self.inputs, memories, flipping=False)
            nexts = [later.values[self.real.delays[delay]] for delay in self.delays]
            # A value that is no multiple of the delay's unit is rounded as it is stored.
            sizes, units = bounds.reshape(2, -1).max(axis=0), [own.unit for own in memories.values()]
            spare, early = (
                np.where([value.unit % unit != 0 for value, unit in zip(values, units)], sizes / 2**13, 0)
                for values in (nexts, inits)
            )
            starts = _outwards(inits)
            return self._extents(later, nexts, starts + (starts > 0) * early, spare).ravel()

        bounds, growing = invariant(step, 2 * len(self.delays))
        if growing.any():
            raise self._unbounded(self.delays[int(growing.argmax()) % len(self.delays)])
        return self._memories(bounds)

    def errors(self, memories: dict[int, Memory], flipping: bool) -> dict[int, Memory]:
        if not self.delays:
            return {}

        def assumed(errors: Array) -> dict[int, Memory]:
            return {d: memories[d]._replace(error=own) for d, own in zip(self.delays, errors.tolist())}

        first = self._stored(Tick(self.first, self.inputs, None, flipping), memories)
        starts = np.array([affine.magnitude(value.error) for value in first])

        def step(errors: Array) -> Array:
            later = Tick(self.later, self.inputs, assumed(errors), flipping)
            nexts = [value.error for value in self._stored(later, memories)]
            fed_back = through_feedback([later.values[delay].error for delay in self.delays], nexts, starts)
            return np.asarray(np.minimum(np.maximum(starts, list(map(affine.magnitude, nexts))), fed_back))

        errors, growing = invariant(step, len(self.delays))
        sizes = np.array([float(max(-own.low, own.high) * own.unit) for own in memories.values()])
        growing |= (errors > USELESS * sizes.max()) & (not flipping)
        if growing.any():
            raise self.real.refusal(
                self.delays[int(growing.argmax())],
                "its rounding errors cannot be shown to die away from tick to tick",
                "weaken the feedback, as in `0.99 delay(total)`, or use `--dtype float32`",
            )
        return assumed(errors)

    def program(self, ticks: list[Tick], outputs: list[Value], memories: dict[int, Memory]) -> IntegerProgram:
        stored = [self._stored(tick, memories) for tick in ticks]
        start = None
        if self.delays:
            # The search for the ranges only estimated the rounding of what is stored. This is the proof.
            extents = self._extents(ticks[0], stored[0], _outwards(stored[1]))
            for delay, below, above in zip(self.delays, *extents.tolist()):
                unit, low, high, _, _ = memories[delay]
                if below >= (0.999999 - low) * unit or above >= (high + 0.999999) * unit:
                    raise self._unbounded(delay)
            start = self._tidied(ticks[1], stored[1], [], None)
        return self._tidied(ticks[0], outputs, stored[0], start)

    def _tidied(
        self, tick: Tick, outputs: list[Value], nexts: list[Value], start: IntegerProgram | None
    ) -> IntegerProgram:
        """Without the nodes that nothing reads."""
        real, out, kept = self.real, tick.out, Builder()
        states = [tick.values[delay] for delay in self.delays] if start else []
        roots = [*range(len(self.inputs)), *(value.node for value in (*outputs, *states, *nexts))]
        live = cone(out.builder.nodes, roots, {})
        new = {old: at for at, old in enumerate(live)}
        for index in live:
            kept.copy(out.builder.nodes[index], new)
        names = {
            new[value.node]: neuron
            for neuron in reversed(real.graph.neurons)
            if (value := tick.values.get(real.new.get(neuron.node, -1)))
            and value.node in new
            and kept.nodes[new[value.node]].op not in ("const", "input")
        }
        ops = {node.op for node in kept.nodes}
        return IntegerProgram(
            real.graph,
            "int16",
            kept.nodes,
            [new[value.node] for value in outputs],
            [
                State(new[state.node], new[value.node], real.origins[delay], state.unit)
                for delay, state, value in zip(self.delays, states, nexts)
            ],
            start,
            {},
            names,
            scalings={new[node]: scaling for node, scaling in out.scalings.items() if node in new},
            bits=[out.bits[index] for index in live],
            real_weights={new[node]: weights for node, weights in out.real_weights.items() if node in new},
            lookups={name: table for table, name in out.lookups.items() if name in ops},
        )
