"""The one pass between the graph and every float back end: exact grids, states, and checks for NaN."""

from __future__ import annotations

import math
from collections.abc import Sequence
from enum import Enum
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np

from nndsl import gc_pause
from nndsl.ir.builder import Builder
from nndsl.ir.graph import Graph, Node, cone
from nndsl.ir.infer_types import infer_with_counters
from nndsl.ir.numbers import Literals, ratio, to_float
from nndsl.ir.ops import JUMPS, OPS
from nndsl.ir.types import Type
from nndsl.passes.exact_grids import Exact
from nndsl.passes.filtered_predicate import Jumps, add_filter
from nndsl.passes.lowered_program import Program, State
from nndsl.passes.monotone_comparisons import SHORT_SUM, Comparison, Contest, restated
from nndsl.passes.real_thresholds import RealThresholds

UPSET_BY_INFINITY = {"sum", *(name for name, op in OPS.items() if op.nan_from_infinity)}
EDGES = {name: op.edge for name, op in OPS.items() if op.edge is not None}
ALWAYS_POSITIVE = {name for name, op in OPS.items() if op.range.low >= 0 and op.above_range_low}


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


class _Setting(NamedTuple):
    graph: Graph
    dtype: str
    ties: Ties
    types: Sequence[Type]
    """Those of the graph, or narrower ones that hold on the rows that the program is for."""
    counters: dict[int, int]
    layouts: dict[int, int | None]
    """For a delay that one float does not hold exactly: the scale of its digits, or None if it rounds."""
    outputs: Sequence[int]


@gc_pause.paused()
def lower(
    graph: Graph, roots: Sequence[int], dtype: str, ties: Ties, inputs: Sequence[Type] | None = None
) -> Program:
    """The program that computes the roots. It may count on the inputs' being of the types `inputs`."""
    types, counters = graph.types, dict[int, int]()
    if inputs or any(types[delay].grid is None for delay in graph.delays):
        kinds = inputs or types[: len(graph.input_nodes)]
        types, counters = infer_with_counters(graph.nodes, kinds, graph.delays, partial(_room, dtype, ties))
    setting = _Setting(graph, dtype, ties, types, counters, {}, roots)
    live = cone(graph.nodes, roots, graph.delays, inits=False)
    delays = [index for index in live if index in graph.delays]
    inits = [graph.nodes[delay].args[0] for delay in delays]
    needs = _Needs(setting, graph.cone(roots) if delays else live)
    while True:
        ticks = _Lowering(setting, needs, live, first_tick=False)
        if not delays:
            return ticks.program([ticks.checked(root) for root in roots], [], None)
        first = _Lowering(setting, needs, cone(graph.nodes, inits, {}), first_tick=True)
        # A delay's layout is chosen before its next value is seen, so a wrong choice means another pass.
        fitted = [ticks.fit(d, graph.delays[d]) and first.fit(d, init) for d, init in zip(delays, inits)]
        if all(fitted):
            break
    nexts = [node for delay in delays for node in ticks.remembered(delay, graph.delays[delay])]
    starts = [node for delay, init in zip(delays, inits) for node in first.remembered(delay, init)]
    states = [state._replace(next=node) for state, node in zip(ticks.states, nexts, strict=True)]
    return ticks.program([ticks.checked(root) for root in roots], states, (first, starts))


def _room(dtype: str, ties: Ties, seen: Type) -> int:
    """The bound for a counter that has been seen to reach this far. It leaves room for a long run."""
    bits, reach = np.finfo(dtype).nmant + 1, math.ceil(seen.magnitude) or 1
    in_one_float, doublings = (1 << bits - 6) // seen.scale, 3 * bits // 5
    # Less room will do where the interpreter takes over at the bound, or where speed was asked for.
    least = doublings // 3 if ties.flagged or dtype == "float32" else doublings
    if reach << least <= in_one_float:
        return min(in_one_float, reach << doublings)
    # A counter that follows another has its room already.
    return reach if reach <= in_one_float and reach >> doublings else reach << doublings


class _Needs:
    """Which values on a grid have to be exact, since a jump or an edge depends on them."""

    def __init__(self, setting: _Setting, live: list[int]) -> None:
        graph, types = setting.graph, setting.types
        self.edges: dict[int, int] = {}
        """For each operation that may be near its edge, the argument that would be."""
        positive: set[int] = set()
        roots: list[int] = []
        for index in live:
            node = graph.nodes[index]
            if node.op in JUMPS:
                roots += node.args
            elif node.op in EDGES:
                arg = node.args[EDGES[node.op]]
                low, high, _ = graph.types[arg]
                if arg not in positive and (low <= 0 <= high or types[arg].grid is not None):
                    self.edges[index] = arg
            elif node.op in ALWAYS_POSITIVE or (
                node.op == "sum"
                and positive.issuperset(node.args)
                and all(number >= 0 for number in chain([node.value], node.weights))
            ):
                positive.add(index)
        self.exact = set(cone(graph.nodes, [*roots, *self.edges.values()], graph.delays))
        self.nearest: set[int] = set()
        """Those that a function reads as floats, and that should then be as near as floats can be."""
        waiting = [*(root for root in roots if types[root].grid is None), *self.edges.values()]
        while waiting:
            if (index := waiting.pop()) not in self.nearest:
                self.nearest.add(index)
                # Behind a wide layer of reals, a tie on paper is too unlikely to change how it is written.
                if types[index].grid is None and len(graph.nodes[index].args) <= SHORT_SUM:
                    waiting += (*graph.nodes[index].args, graph.delays.get(index, index))
        self.nearest.update(setting.outputs)


class _Lowering:
    def __init__(self, setting: _Setting, needs: _Needs, live: list[int], *, first_tick: bool) -> None:
        self.setting, self.needs, self.graph = setting, needs, setting.graph
        self.builder = Builder(self.graph.nodes[: len(self.graph.input_nodes)])
        self.nodes, self.add = self.builder.nodes, self.builder.add
        self.plain: dict[int, int] = {}
        self.exact = Exact(self.graph, setting.types, setting.dtype, self.plain, self.add)
        self.reals = RealThresholds(self.exact, setting.dtype, self.add)
        self.jumps = Jumps()
        self.compares_reals = False
        self.states: list[State] = []
        self.checks: dict[int, str] = {}
        self.doubtful: set[int] = set()
        """The nodes that may hold a NaN that no check has seen."""
        self.huge: set[int] = set()
        self.largest = float(np.finfo(setting.dtype).max) / 2**20
        self._added_once: dict[Node, int] = {}
        for index in sorted({*self.graph.input_nodes, *live}):
            node = self.graph.nodes[index]
            if node.op == "delay" and first_tick:
                node = Node("sum", node.args, (1,))
            self._translate(index, node)

    def _long(self, index: int) -> bool:
        """A filter is cheaper than long arithmetic, where there is one."""
        return not self.setting.ties.flagged and index in self.needs.exact

    def _translate(self, index: int, node: Node) -> None:
        plain, exact, types = self.plain, self.exact, self.setting.types
        if types[index].magnitude > self.largest:
            self.huge.add(index)
        if node.op == "delay":
            return self._state(index)
        if node.op in JUMPS:
            plain[index] = self._jump(index, node)
            return exact.note(index, node)
        plain[index] = index if node.op == "input" else self.builder.copy(self._safe(node), plain)
        if index in self.needs.edges:
            self._edge(index, node)
        if node.op in OPS and OPS[node.op].partial(*(self.graph.types[arg] for arg in node.args)):
            self._check(plain[index], index)
        elif not self.doubtful.isdisjoint(node.args) or self._may_overflow(index, node):
            self.doubtful.add(index)
        if types[index].grid is None:
            return None
        exact.note(index, node)
        if self._long(index):
            exact.note_long(index, node)
        if index in self.needs.nearest and (nearest := exact.rounded(index, self._long(index))) is not None:
            plain[index] = nearest
        return None

    def _edge(self, index: int, node: Node) -> None:
        arg = self.needs.edges[index]
        if not self.exact.known(arg):
            self._check(self.plain[index], index)
            # The root of a value that cannot be negative does not jump.
            if node.op != "sqrt" or self.graph.types[arg].low < 0:
                self.compares_reals |= self.setting.ties.flagged
                if self.graph.nodes[arg].op != "input":
                    self.jumps.thresholds.append(self.plain[arg])

    def _jump(self, index: int, node: Node) -> int:
        question = restated(self.graph, index)
        written = Contest(node.args) if node.op == "argmax" else Comparison(node.op, {node.args[0]: 1})
        asked = question or written
        result = self._contest(asked) if isinstance(asked, Contest) else self._comparison(asked)
        if not self.doubtful.isdisjoint(node.args):
            originals = [self.plain[arg] for arg in node.args if arg in self.doubtful] if question else []
            for arg in (*self.nodes[result].args, *originals):
                if self.nodes[arg].op != "decimal_sum":
                    self._check(arg, index)
        return result

    def _comparison(self, comparison: Comparison) -> int:
        op, terms, bias = comparison
        if not terms:
            return self.add(Node("const", value=OPS[op].meaning(bias)))
        if (result := self.exact.compare(op, terms, bias)) is not None:
            return result
        if self.setting.ties is not Ties.FLAGGED_FLOAT32:
            result = self.reals.on_one_input(comparison)
        if result is None and self.setting.ties is Ties.DECIMAL:
            result = self.reals.on_decimals(comparison)
        self.compares_reals |= self.setting.ties.flagged or result is not None
        if result is None and not self.setting.ties.flagged:
            result = self.reals.with_whole_weights(comparison)
        if result is not None:
            return result
        args = tuple(self.plain[arg] for arg in terms)
        alone = list(terms.values()) == [1] and not bias
        total = args[0] if alone else self.add(Node("sum", args, tuple(terms.values()), bias))
        self.jumps.thresholds.append(total)
        return self.add(Node(op, (total,)))

    def _contest(self, contest: Contest) -> int:
        args, sign, entrant, negated = contest
        if len(set(args)) == 1:
            return self.add(Node("const", value=int(entrant is not None and not negated)))
        scores = self.exact.leaders(args, sign, not self.setting.ties.flagged)
        if scores is None:
            self.compares_reals |= self.setting.ties.flagged
            scores = [self.plain[arg] for arg in args]
            if sign < 0:
                scores = [self._once(Node("sum", (score,), (-1,))) for score in scores]
            if not all(self.graph.nodes[arg].op == "input" for arg in args):
                self.jumps.contests.append(tuple(scores))
        if entrant is None:
            return self.add(Node("argmax", tuple(scores)))
        gap = (scores[entrant], self._once(Node("max", tuple(scores))))
        total = self.add(Node("sum", gap, (-1, 1) if negated else (1, -1)))
        return self.add(Node("positive" if negated else "step", (total,)))

    def _once(self, node: Node) -> int:
        if node not in self._added_once:
            self._added_once[node] = self.add(node)
        return self._added_once[node]

    def _may_overflow(self, index: int, node: Node) -> bool:
        if node.op not in UPSET_BY_INFINITY or (index not in self.huge and self.huge.isdisjoint(node.args)):
            return False
        # An input is finite, however large, and by itself has nothing to cancel against.
        lone_input = len(node.args) == 1 and self.graph.nodes[node.args[0]].op == "input"
        return not lone_input or any(
            max(number, -number) > self.largest for number in (*node.weights, node.value)
        )

    def _safe(self, node: Node) -> Node:
        if node.op == "sum" and not isinstance(node.weights, Literals) and not all(node.weights):
            # A row of a small matrix keeps its zeros, unless they could meet an infinity.
            kept = [(a, w) for a, w in zip(node.args, node.weights) if w or a not in self.huge]
            if not kept:
                return Node("const", value=node.value)
            if len(kept) < len(node.args):
                return node._replace(
                    args=tuple(a for a, _ in kept), weights=tuple(w for _, w in kept), layer=0
                )
        return node

    def _layout(self, delay: int) -> str:
        """`float`, `digits` or `rounded`."""
        layouts, exact = self.setting.layouts, self.exact
        if delay not in layouts:
            if self.setting.types[delay].grid is None:
                return "rounded"
            if max(exact.size(delay), exact.scale(delay)) <= exact.limit:
                return "float"
            self._lengthen(delay, 1)
        return "digits" if layouts[delay] else "rounded"

    def _lengthen(self, delay: int, scale: int) -> None:
        scale = math.lcm(scale, self.setting.layouts.get(delay) or self.exact.scale(delay))
        affordable = self.exact.affordable(scale, self.setting.types[delay].magnitude)
        self.setting.layouts[delay] = scale if self._long(delay) and affordable else None

    def fit(self, delay: int, value: int) -> bool:
        """Whether the delay's layout can take this value exactly. If not, it is given another."""
        layout, scale = self._layout(delay), self.setting.layouts.get(delay)
        if layout == "rounded" or (layout == "float" and self.exact.known(value)):
            return True
        form = self.exact.form({value: 1}) if self._long(delay) else None
        if form is None:
            self.setting.layouts[delay] = None
        elif scale and not scale % form.scale:
            return True
        else:
            self._lengthen(delay, form.scale)
        return False

    def _state(self, index: int) -> None:
        exact, layout = self.exact, self._layout(index)

        def leaf(unit: int, scale: int) -> int:
            node = self.add(Node("state"))
            self.states.append(State(node, node, index, ratio(unit, scale)))
            return node

        if layout == "digits":
            scale, long = self.setting.layouts[index] or 1, exact.long
            count = long.count(self.setting.types[index].magnitude * scale)
            digits = [leaf(1 << long.width * at, scale) for at in reversed(range(count))][::-1]
            exact.forms[index] = long.joined([long.sized(node, 2 << long.width) for node in digits], scale)
            self.plain[index] = long.as_float(digits, scale)
            return
        scale = exact.scale(index) if layout == "float" else 1
        node = self.plain[index] = leaf(1, scale)
        if layout == "float":
            exact.made.add(node)
        if scale > 1:
            exact.twins[index] = node
            self.plain[index] = self.add(Node("div", (node, self.add(Node("const", value=scale)))))
        elif layout == "float":
            exact.unrounded.add(index)

    def _check(self, node: int, index: int) -> None:
        owner = self.graph.owners.get(index)
        self.checks.setdefault(node, owner.name if owner else "")

    def checked(self, index: int) -> int:
        if index in self.doubtful:
            self._check(self.plain[index], index)
        return self.plain[index]

    def remembered(self, delay: int, index: int) -> list[int]:
        """The delay's states, when its value is that of this node."""
        exact, layout = self.exact, self._layout(delay)
        if delay in self.setting.counters:
            self.jumps.counters[self.plain[index]] = to_float(self.setting.counters[delay])
        if layout != "digits":
            return [self.checked(index) if layout == "rounded" else exact.scaled(index, exact.scale(delay))]
        form, scale = exact.form({index: 1}), self.setting.layouts[delay]
        assert form and scale
        return exact.long.digits(form, scale, self.setting.types[delay].magnitude * scale)[::-1]

    def program(
        self,
        outputs: list[int],
        states: list[State],
        first: tuple[_Lowering, list[int]] | None,
        errors_of: Sequence[int] = (),
        filtered: bool = False,
    ) -> Program:
        """`first` gives the states for the first tick. The errors that are asked for become outputs."""
        setting, start = self.setting, None
        filtered = setting.ties.flagged and (filtered or bool(self.jumps) or bool(first and first[0].jumps))
        starts = dict(zip((state.delay for state in states), first[1])) if first else {}
        wanted: list[int] = []
        if filtered:
            exact = self.exact.made | {self.plain[index] for index in self.exact.unrounded}
            rounded = [state for state in states if state.node not in exact]
            self.jumps.contests = list(dict.fromkeys(self.jumps.contests))
            sharp = setting.ties is Ties.FLAGGED_SHARPLY
            short = setting.ties is Ties.FLAGGED_FLOAT32
            if first:
                # The first tick's flag is handed over as one more state, after the error bounds.
                self.jumps.flags.append(self.add(Node("state")))
            added = add_filter(self.graph, self.builder, exact, self.jumps, rounded, sharp, short, errors_of)
            outputs, states = [*outputs, *added.errors, added.flag], [*states, *added.states]
            states += [State(flag, added.flag, states[0].delay, 0) for flag in self.jumps.flags]
            wanted = [starts[state.delay] for state in added.states]
            self.checks = dict.fromkeys(added.watched, "") | self.checks
        if first:
            start = first[0].program(first[1], [], None, wanted, filtered)
        compares_reals = self.compares_reals or bool(start and start.compares_reals)
        return self._without_dead_code(outputs, states, start, filtered, compares_reals)

    def _without_dead_code(
        self, outputs: list[int], states: list[State], start: Program | None, *facts: bool
    ) -> Program:
        count = len(self.graph.input_nodes)
        ends = [node for state in states for node in (state.node, state.next)]
        live = cone(self.nodes, [*range(count), *outputs, *ends, *self.checks], {})
        new = {old: at for at, old in enumerate(live)}
        kept = Builder()
        for index in live:
            kept.copy(self.nodes[index], new)
        names = {self.plain.get(neuron.node, -1): neuron for neuron in reversed(self.graph.neurons)}
        return Program(
            self.graph,
            self.setting.dtype,
            kept.nodes,
            [new[node] for node in outputs],
            [state._replace(node=new[state.node], next=new[state.next]) for state in states],
            start,
            {new[node]: name for node, name in self.checks.items()},
            {new[node]: neuron for node, neuron in names.items() if node in new},
            *facts,
        )
