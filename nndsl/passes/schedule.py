"""Sorts a program's nodes into groups that one loop over a table can compute."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from nndsl import gc_pause
from nndsl.ir.graph import Node, depths
from nndsl.ir.numbers import Number, floats, to_float
from nndsl.ir.ops import COMPARISONS, DRAWS
from nndsl.ir.weights import TrainableWeights
from nndsl.passes.lowered_program import Program
from nndsl.passes.sliding_windows import Windows

# The rows of a layer are worth a matrix product from this many weights, if this share are not zero.
LAYER_WEIGHTS = 8
LAYER_DENSITY = 0.25


class Unit(NamedTuple):
    """`target = op(scale * (bias + weights @ sources) + offset)`, or its kind's share of that."""

    target: int
    sources: tuple[int, ...] = ()
    weights: Sequence[Number] = ()
    bias: Number = 0
    scale: float = 1.0
    offset: float = 0.0
    layer: int = 0
    """For a row of a matrix, which has the same sources as the others."""

    @property
    def trainable(self) -> TrainableWeights:
        assert isinstance(self.weights, TrainableWeights)
        return self.weights


class UnitGroup(NamedTuple):
    kind: str
    """`dense` (shared sources, no scale), `sparse`, `map` (one source), `pair`, `draw` or `decimal`; or
    `trainable`, whose units have no scale or operation, and share their sources if they have a layer; or
    `windows`, whose units go position by position and are only targets, but for the last: it has all the
    sources, sorted."""
    op: str
    """Empty for none."""
    units: list[Unit]


@dataclass
class Schedule:
    program: Program
    constants: dict[int, float]
    groups: list[UnitGroup]
    """No unit needs another of its own group."""
    checks: list[int]
    """The program's checks, less the sums that feed straight into a comparison's unit: that checks them."""
    windows: dict[int, Windows] = field(default_factory=dict)
    """What each group of that kind computes before its operation, by its first target."""

    @property
    def decimal_scales(self) -> dict[int, Node]:
        """These read only inputs and states, and are computed before any group."""
        return {index: node for index, node in enumerate(self.program.nodes) if node.op == "decimal_scale"}


@gc_pause.paused()
def schedule(program: Program, whole: Sequence[Windows] = ()) -> Schedule:
    """A back end that can compute convolutions and pools `whole` passes those that it is to get as groups."""
    nodes = list(program.nodes)
    whole = [windows for windows in whole if windows.biases.shape[1] == 1]
    sliding = {node for windows in whole for node in windows.targets.ravel().tolist()}
    indices: Sequence[int] = range(len(nodes))
    if whole:
        # In this order, all the sources of a convolution come before any of its readers.
        indices = sorted(indices, key=depths(nodes).__getitem__)
    order = [part for index in indices for part in ([index] if index in sliding else _split(nodes, index))]
    uses = Counter([*program.outputs, *(state.next for state in program.states)])
    dense_rows: Counter[tuple[str, int]] = Counter()
    for index in order:
        node = nodes[index]
        if index in sliding:
            continue
        uses.update(node.args)
        if node.layer and _dense_enough(node):
            dense_rows[node.op, node.layer] += 1
    for windows in whole:
        uses.update(2 * windows.needs)
    checks = dict.fromkeys(program.checks)

    def in_layer(node: Node) -> bool:
        count = dense_rows[node.op, node.layer]
        return count > 1 and count * len(node.args) >= LAYER_WEIGHTS

    absorbed = set(sliding)

    def own_sum(index: int) -> bool:
        return nodes[index].op == "sum" and uses[index] == 1 and index not in checks and index not in sliding

    found: list[tuple[str, str, Unit]] = []
    relus = {nodes[index].args[0]: index for index in order if nodes[index].op == "relu"} if whole else {}
    slides: dict[int, UnitGroup] = {}
    for windows in whole:
        targets, op = windows.targets.T.ravel().tolist(), ""
        if windows.op == "sum" and all(at in relus and uses[at] == 1 and at not in checks for at in targets):
            targets, op = [relus[at] for at in targets], "relu"
            absorbed.update(targets)
        units = [*map(Unit, targets[:-1]), Unit(targets[-1], tuple(windows.needs))]
        slides[targets[0]] = UnitGroup("windows", op, units)
    # Backwards, so that an activation can take in the sums before it.
    for index in reversed(order):
        node = nodes[index]
        if index in slides:
            found.append(("windows", "", Unit(index)))
        if index in absorbed or node.op in ("input", "state", "const", "decimal_scale"):
            continue
        if node.op in DRAWS:
            found.append(("draw", node.op, Unit(index, bias=node.value)))
            continue
        if node.op == "decimal_sum":
            found.append(("decimal", "", Unit(index, node.args, node.weights, node.value, layer=node.layer)))
            continue
        if node.op == "trainable_sum":
            unit = Unit(index, node.args, node.weights, node.value, layer=node.layer if in_layer(node) else 0)
            found.append(("trainable", "", unit))
            continue
        if node.op != "sum" and len(node.args) == 2:
            found.append(("pair", node.op, Unit(index, node.args)))
            continue
        op, at = ("", index) if node.op == "sum" else (node.op, node.args[0])
        if op in COMPARISONS and uses[at] == 1:
            checks.pop(at, None)
        free, scale, offset = not op or own_sum(at), 1.0, 0.0
        if free and len(nodes[at].args) == 1:
            absorbed.add(at)
            scale, offset = to_float(nodes[at].weights[0]), to_float(nodes[at].value)
            at = nodes[at].args[0]
            free = own_sum(at)
        total = nodes[at]
        layer = in_layer(total)
        if free and (not layer or (op in ("", "relu") and (scale, offset) == (1, 0))):
            absorbed.add(at)
            unit = Unit(
                index, total.args, total.weights, total.value, scale, offset, total.layer if layer else 0
            )
            found.append(("dense", op, unit) if layer else ("sparse", op, _without_zeros(unit)))
        else:
            found.append(("map", op, Unit(index, (at,), scale=scale, offset=offset)))

    constants = {index: to_float(nodes[index].value) for index in order if nodes[index].op == "const"}
    if whole:
        # Each cell of padding was a constant of its own.
        constants = {index: value for index, value in constants.items() if uses[index] or index in checks}
    return Schedule(program, constants, _groups(found[::-1], slides), list(checks), dict(zip(slides, whole)))


def _groups(units: list[tuple[str, str, Unit]], slides: dict[int, UnitGroup]) -> list[UnitGroup]:
    levels: dict[int, int] = defaultdict(int)
    layer_levels: dict[int, int] = {}
    groups: dict[tuple[int, str, str, int], list[Unit]] = defaultdict(list)
    for kind, op, unit in units:
        if kind == "windows":
            _, op, members = slides[unit.target]
            level = 1 + max(map(levels.__getitem__, members[-1].sources))
            levels |= {member.target: level for member in members}
            groups[level, kind, op, unit.target] = members
            continue
        level = layer_levels.get(unit.layer) or 1 + max(map(levels.__getitem__, unit.sources), default=0)
        if unit.layer:
            layer_levels[unit.layer] = level
        levels[unit.target] = level
        # A decimal sum of one term is in no layer, and shares its group with no other.
        groups[level, kind, op, unit.layer or (-unit.target if kind == "decimal" else 0)].append(unit)
    return [
        UnitGroup(kind, op, sorted(members, key=lambda unit: len(unit.sources)))
        for (_, kind, op, _), members in sorted(groups.items(), key=lambda item: item[0][:3])
    ]


def _split(nodes: list[Node], index: int) -> list[int]:
    """Rewrites an operation of many arguments as pairs, and gives the nodes that compute it, in order."""
    node, first = nodes[index], len(nodes)
    if node.op != "argmax" and (node.op not in ("min", "max") or len(node.args) == 2):
        return [index]

    def add(new: Node) -> int:
        nodes.append(new)
        return len(nodes) - 1

    def tree(op: str, args: Sequence[int]) -> int:
        half = len(args) // 2
        return add(Node(op, (tree(op, args[:half]), tree(op, args[half:])))) if half else args[0]

    if node.op == "argmax":
        # Each loser's position is pushed past the end, and the least of them all is the first winner.
        top, count = tree("max", node.args), len(node.args)
        losers = [add(Node("positive", (add(Node("sum", (top, arg), (1, -1))),))) for arg in node.args]
        tree("min", [add(Node("sum", (loser,), (count,), at)) for at, loser in enumerate(losers)])
    else:
        tree(node.op, node.args)
    nodes[index] = nodes.pop()
    return [*range(first, len(nodes)), index]


def _dense_enough(node: Node) -> bool:
    if len(node.args) < 16 or node.op == "trainable_sum":
        return True
    return int(np.count_nonzero(floats(node.weights))) >= LAYER_DENSITY * len(node.args)


def _without_zeros(unit: Unit) -> Unit:
    if len(unit.sources) < 16:
        return unit
    weights = floats(unit.weights)
    kept = np.flatnonzero(weights).tolist() or [0]
    return unit._replace(sources=tuple(unit.sources[at] for at in kept), weights=weights[kept].tolist())
