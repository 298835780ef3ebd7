"""Reads the Berkeley Logic Interchange Format, with its subcircuits flattened."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from nndsl import limits
from nndsl.diagnostics import Label, Source, Span, counted, error, listing
from nndsl.importers.netlist import LatchClock, Netlist, NetlistGate, lines
from nndsl.importers.yosys_cells import CONSTANTS, add_cell

# Timing, area and remarks, none of which changes the logic.
ANNOTATIONS = (".area", ".delay", ".wire", ".input_", ".output_", ".default_", ".max_", ".cycle")
ANNOTATIONS_OF_YOSYS = (".attr", ".cname", ".param")
EDGES, LEVELS = ("re", "fe"), ("ah", "al")


class Instance(NamedTuple):
    model: str
    wires: dict[str, str]
    span: Span


@dataclass
class Model:
    netlist: Netlist
    instances: list[Instance] = field(default_factory=list)
    clocks: list[LatchClock] = field(default_factory=list)
    """The type and the control of each latch that has them."""
    unknown: list[str] = field(default_factory=list)
    """The latches with no first value."""
    has_cells: bool = False
    """Whether some of those are Yosys's flip-flop cells, whose first values it does not write."""


def read_blif(source: Source) -> Netlist:
    models = _models(source)
    for model in models.values():
        _expand_cells(model, models)
    top = _flattened(models)
    netlist = top.netlist
    netlist.fold_constants(
        [name for name, gate in netlist.gates.items() if not gate.inputs and name.endswith(CONSTANTS)]
    )
    clocks = [clock._replace(control=_behind_buffers(netlist, clock.control)) for clock in top.clocks]
    made = {clock.control for clock in clocks} & netlist.gates.keys()
    if all(_is_transparent(netlist, clock) for clock in clocks):
        for clock in clocks:
            _make_transparent(netlist, clock)
        clocks = []
    # Yosys leaves its three constants in every model, and a buffer for every other name of a wire.
    netlist.drop_unread()
    if clocks := [clock for clock in clocks if clock.latch in netlist.gates]:
        _check_clocks(clocks, made)
        _drop_clock(netlist, clocks[0])
    if unknown := [latch for latch in top.unknown if latch in netlist.gates]:
        shown = listing([latch.removesuffix(" held") for latch in unknown], 4)
        netlist.notes.append(f"the file gives no first value for {shown}: 0 is taken")
        if top.has_cells:
            passes = "async2sync; techmap; dffunmap"
            netlist.notes[-1] += f"; Yosys keeps first values if you run `{passes}` before `write_blif`"
    return netlist


def _expand_cells(model: Model, models: dict[str, Model]) -> None:
    """A `.subckt` that names no model of the file can only be one of Yosys's own cells."""
    for name, wires, span in model.instances:
        if name not in models and (clock := add_cell(model.netlist, name, wires, span)):
            model.clocks.append(clock)
            model.unknown.append(clock.latch)
            model.has_cells = True
    model.instances = [instance for instance in model.instances if instance.model in models]


def _behind_buffers(netlist: Netlist, signal: str) -> str:
    seen = set()
    while signal not in seen and (gate := netlist.gates.get(signal)):
        seen.add(signal)
        if (gate.kind, list(gate.cubes), gate.value) == ("cover", ["1"], 1):
            signal = gate.inputs[0]
    return signal


def _models(source: Source) -> dict[str, Model]:
    models: dict[str, Model] = {}
    model, cover, skipping = None, "", False
    cubes: list[str] = []
    for text, span in lines(source):
        word, *rest = text.split()
        command = word.lower()
        if command == ".end":
            model, cover, skipping = None, "", False
            continue
        if command == ".model" or model is None:
            name = " ".join(rest) if command == ".model" else ""
            if name in models or (models and not name):
                raise error("a model needs a name of its own", span, hint="start it with `.model NAME`")
            model, skipping = models.setdefault(name, Model(Netlist(source))), False
        if skipping:
            continue
        if not word.startswith("."):
            if not cover:
                raise error("this line belongs to no `.names`", span, hint="a command starts with a dot")
            _add_row(model.netlist.gates, cover, cubes, [word, *rest], span)
            continue
        cover = ""
        if command == ".names" and rest:
            cover, cubes = rest[-1], []
            model.netlist.add_gate(cover, NetlistGate("cover", rest[:-1], span, cubes))
        elif command == ".exdc":
            skipping = True
            model.netlist.notes.append("the don't-cares of `.exdc` take the values that the main logic gives")
        else:
            _command(model, command, rest, span)
    return models or {"": Model(Netlist(source))}


def _add_row(
    gates: dict[str, NetlistGate], signal: str, cubes: list[str], words: list[str], span: Span
) -> None:
    gate, cube, value = gates[signal], "".join(words[:-1]), words[-1]
    if len(cube) != len(gate.inputs) or cube.strip("01-") or value not in ("0", "1"):
        hint = f"it takes {counted(len(gate.inputs), 'character')} of `0`, `1` or `-`, then `0` or `1`"
        raise error(f"this is not a row of the cover of `{signal}`", span, hint=hint)
    if int(value) != gate.value:
        if cubes:
            hint = "list the rows where it is 1, or those where it is 0"
            raise error(f"the cover of `{signal}` mixes 1 and 0", span, hint=hint)
        gates[signal] = gate._replace(value=0)
    cubes.append(cube)


def _command(model: Model, command: str, words: list[str], span: Span) -> None:
    netlist = model.netlist
    if command in (".inputs", ".input"):
        for signal in words:
            netlist.add_input(signal, span)
    elif command in (".outputs", ".output"):
        netlist.outputs += [(signal, span) for signal in words]
    elif command == ".conn" and len(words) == 2:
        netlist.add_gate(words[1], NetlistGate("cover", words[:1], span, ["1"]))
    elif command == ".latch":
        first = words.pop() if len(words) % 2 else "3"
        if len(words) not in (2, 4) or first not in ("0", "1", "2", "3"):
            raise error("this is not a latch", span, hint="write `.latch IN OUT [TYPE CONTROL] [0|1|2|3]`")
        netlist.add_gate(words[1], NetlistGate("delay", words[:1], span, value=int(first == "1")))
        if words[2:]:
            model.clocks.append(LatchClock(words[2].lower(), words[3], words[1], span))
        if first in "23":
            model.unknown.append(words[1])
    elif command == ".subckt" and words and all("=" in word for word in words[1:]):
        wires = {formal: actual for formal, _, actual in (word.partition("=") for word in words[1:])}
        if len(wires) < len(words) - 1:
            raise error(f"a port of `{words[0]}` is connected twice", span)
        model.instances.append(Instance(words[0], wires, span))
    elif command in (".gate", ".mlatch"):
        hint = "a library cell has no logic in BLIF: write the design unmapped, as after ABC's `unmap`"
        raise error(f"this `{command}` cannot be imported", span, hint=hint)
    elif command not in (".model", ".clock") and not command.startswith(ANNOTATIONS + ANNOTATIONS_OF_YOSYS):
        hint = "logic is read from `.names OUT`, `.latch IN OUT` and `.subckt MODEL PORT=SIGNAL`"
        raise error(f"this `{command}` cannot be imported", span, hint=hint)


def _flattened(models: dict[str, Model]) -> Model:
    """The top model, with a copy of another for each `.subckt`."""
    _check_hierarchy(models)
    top, copies = _top(models), Counter[str]()
    waiting = list(top.instances)
    for name, wires, _ in waiting:
        inner = models[name]
        copies[name] += 1
        # No name in the file holds a space.
        prefix = f"{name} {copies[name]} "
        for signal, gate in inner.netlist.gates.items():
            inputs = [wires.get(source, prefix + source) for source in gate.inputs]
            top.netlist.add_gate(wires.get(signal, prefix + signal), gate._replace(inputs=inputs))
        for kind, control, latch, span in inner.clocks:
            outer = control if control == "NIL" else wires.get(control, prefix + control)
            top.clocks.append(LatchClock(kind, outer, wires.get(latch, prefix + latch), span))
        top.unknown += [wires.get(signal, prefix + signal) for signal in inner.unknown]
        if copies[name] == 1:
            top.has_cells |= inner.has_cells
            top.netlist.notes += inner.netlist.notes
        for instance in inner.instances:
            joined = {port: wires.get(signal, prefix + signal) for port, signal in instance.wires.items()}
            waiting.append(instance._replace(wires=joined))
    return top


def _top(models: dict[str, Model]) -> Model:
    """The format puts the top model first, but Yosys may not. So it is one that no other uses."""
    used = {instance.model for model in models.values() for instance in model.instances}
    name, *others = roots = [name for name in models if name not in used]
    top = models[name]
    if others:
        if name != next(iter(models)):
            title = f"`{top.netlist.source.name}` has no single top model: {listing(roots, 4, last='or')}"
            raise error(title, hint="put the top model first; in Yosys, choose it with `hierarchy -top NAME`")
        top.netlist.notes.append(f"the first model is taken, and it does not use {listing(others, 4)}")
    return top


def _check_hierarchy(models: dict[str, Model]) -> None:
    ports = {name: {*m.netlist.inputs, *dict(m.netlist.outputs)} for name, m in models.items()}
    for name, wires, span in (instance for model in models.values() for instance in model.instances):
        if strange := sorted(wires.keys() - ports[name]):
            raise error(f"`{name}` has no port `{strange[0]}`", span)
    sizes: dict[str, int] = {}
    uses = {name: [instance.model for instance in model.instances] for name, model in models.items()}
    try:
        for name in TopologicalSorter(uses).static_order():
            sizes[name] = 1 + len(models[name].netlist.gates) + sum(sizes[used] for used in uses[name])
            limits.check(sizes[name], limits.IMPORTED_GATES, f"gates in the model `{name}`")
    except CycleError as fault:
        inner, outer = fault.args[1][:2]
        span = models[outer].instances[uses[outer].index(inner)].span
        raise error(f"the model `{outer}` contains itself", span) from None


def _is_transparent(netlist: Netlist, clock: LatchClock) -> bool:
    """Whether a signal of the circuit holds the latch open, as opposed to a clock from outside it."""
    return clock.kind in LEVELS and (clock.control in netlist.inputs or clock.control in netlist.gates)


def _make_transparent(netlist: Netlist, clock: LatchClock) -> None:
    """The latch follows its input while it is open, and otherwise keeps its value from the last tick."""
    latch, held = netlist.gates[clock.latch], f"{clock.latch} held"
    cubes = ["11-", "0-1"] if clock.kind == "ah" else ["01-", "1-1"]
    netlist.gates[clock.latch] = NetlistGate("cover", [clock.control, *latch.inputs, held], latch.span, cubes)
    netlist.add_gate(held, latch._replace(inputs=[clock.latch]))


def _check_clocks(clocks: list[LatchClock], made: set[str]) -> None:
    """A tick is one beat of one clock, which is none of the signals that are `made` by gates."""
    for kind, control, _, span in clocks:
        if kind not in EDGES + LEVELS:
            hint = f"a `delay` stands for a clocked latch: {listing(EDGES + LEVELS, last='or')}"
            raise error(f"a latch of type `{kind}` cannot be imported", span, hint=hint)
        if control in made:
            hint = "every `delay` moves on every tick; put the condition into the latch's input"
            raise error(f"the clock `{control}` is made by logic", span, hint=hint)
        if (kind, control) != clocks[0][:2]:
            also = [Label(clocks[0].span, "the first clock")]
            raise error("this latch has a second clock", span, also=also, hint="all delays tick together")


def _drop_clock(netlist: Netlist, clock: LatchClock) -> None:
    """Ticks stand for the clock, so it stays an input only if the logic reads it too."""
    name = clock.control
    if clock.kind in LEVELS:
        netlist.notes.append(f"a tick is one pulse, with no latch transparent, of the clock `{name}`")
    else:
        netlist.remarks.append(f"A tick is one edge of the clock `{name}`.")
    if name in dict(netlist.outputs) or any(name in gate.inputs for gate in netlist.gates.values()):
        netlist.notes.append(f"the logic reads the clock `{name}`, so it stays an input")
    else:
        netlist.inputs.pop(name, None)
