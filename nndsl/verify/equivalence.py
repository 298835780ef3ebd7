"""Whether two networks are the same: both are put in one graph, with the claim that their outputs agree."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace

from nndsl import gc_pause
from nndsl.diagnostics import Span, brief, error, listing
from nndsl.ir.builder import Builder
from nndsl.ir.graph import Claim, Graph, Node, Port
from nndsl.ir.numbers import Number
from nndsl.ir.types import BIT, REAL, Type, constant
from nndsl.runtime.interpreter import Values
from nndsl.verify.bounding.point_values import settle
from nndsl.verify.claim_formula import Question
from nndsl.verify.claims import Effort, decide
from nndsl.verify.counterexamples import MOST_ELEMENTS, command, exact_text, inputs_text, value_text
from nndsl.verify.formula import Formula
from nndsl.verify.port_pairing import LABELS, Unlike, pair, same_names
from nndsl.verify.portfolio import Stuck
from nndsl.verify.replay import Failure
from nndsl.verify.verdicts import Counterexample, Narrowed, Verdict


def _at_most(low: Number, high: Number) -> bool:
    """Whether `low <= high` is certain over the reals, where either may be a rounded constant such as pi."""
    if math.inf in (abs(low), abs(high)) or not (isinstance(low, float) or isinstance(high, float)):
        return low <= high
    f = Formula()
    try:
        return bool(settle(f, f.at_least(f.const(high), f.const(low)), {}))
    except Stuck:
        return False


def _inside(narrow: Type, wide: Type) -> bool:
    if wide.grid is not None:
        return narrow == wide
    return _at_most(wide.low, narrow.low) and _at_most(narrow.high, wide.high)


def _labels_text(port: Port) -> str:
    return "{" + ", ".join(f'"{label}"' for label in port.labels) + "}"


def _scores(one: Port, other: Port) -> list[tuple[Port, Port]]:
    """Two outputs as pairs of numbers. Those of a class are paired by their labels."""
    if not one.labels:
        return [(one, other)]
    places = same_names(one.labels, other.labels, LABELS)
    crossed = len(one.nodes) == 1 and places.get(0) != 0
    if (
        crossed
        or len(one.nodes) != len(other.nodes)
        or not len(places) == len(one.labels) == len(other.labels)
    ):
        raise Unlike(f"`{one.name}` and `{other.name}` score different labels", "give them the same labels")
    return [(score, other.elements[places[at]]) for at, score in enumerate(one.elements)]


class _Miter:
    """Two networks in one graph, with shared inputs and a bit for each output that says they agree."""

    @gc_pause.paused()
    def __init__(self, a: Graph, b: Graph, within: Number | None) -> None:
        self.a, self.b, self.within = a, b, within
        self.builder, self.types = Builder(a.nodes), list(a.types)
        self.moved: dict[int, int] = {}
        """Where each node of `b` is in the joint graph."""
        self.narrowed: list[Narrowed] = []
        inputs, by_inputs = self._inputs()
        for index, node in enumerate(b.nodes):
            if index not in self.moved:
                self.moved[index] = self.builder.copy(node, self.moved)
                self.types.append(b.types[index])
        outputs, by_outputs = pair(a.outputs, b.outputs, "output")
        if within is not None:
            outputs = [both for one, other in outputs for both in _scores(one, other)]
        self.compared = [self._compare(one, other) for one, other in outputs]
        notes = [f"inputs matched by {by_inputs}, outputs by {by_outputs}"]
        if self.narrowed:
            notes.append(f"only values of {listing(each.input for each in self.narrowed)} that both take")
        if within is not None:
            notes += ["scores are compared"] if any(port.labels for port in (*a.outputs, *b.outputs)) else []
        elif any(one.labels for one, _ in outputs):
            notes.append("classes are compared, not their scores")
        elif any(port.labels for port in (*a.outputs, *b.outputs)):
            notes.append("scores are compared, since only one has labels")
        self.matching = "; ".join(notes)
        delays = a.delays | {self.moved[delay]: self.moved[source] for delay, source in b.delays.items()}
        neurons = a.neurons + [neuron._replace(node=self.moved[neuron.node]) for neuron in b.neurons]
        self.graph = Graph(
            a.source, self.builder.nodes, self.types, inputs, a.outputs, neurons, delays, a.params
        )

    def _add(self, node: Node, kind: Type) -> int:
        self.types.append(kind)
        return self.builder.add(node)

    def _inputs(self) -> tuple[list[Port], str]:
        """Where one network takes more values than the other, they are compared on the fewer."""
        pairs, how = pair(self.a.inputs, self.b.inputs, "input")
        classes = [self._class(one, other) for one, other in pairs if one.labels]
        singles = [(one, other) for one, other in pairs if not one.labels]
        self.moved |= {other.nodes[0]: one.nodes[0] for one, other in singles}
        # A class may also meet plain inputs, which then take only its one-hot bits.
        plain = {one.nodes[0] for one, _ in singles}
        moved = (
            port._replace(nodes=tuple(self.moved.get(node, -1) for node in port.nodes))
            for port in self.b.inputs
        )
        owners: dict[int, tuple[int, Port]] = {}
        for side, ports in enumerate((self.a.inputs, moved)):
            for port in ports:
                if port.labels and port.nodes[0] in plain:
                    if not owners.keys().isdisjoint(port.nodes):
                        raise Unlike("their inputs have different labels", "give them the same labels")
                    owners |= dict.fromkeys(port.nodes, (side, port))
                    classes.append(port)
        for one, other in singles:
            self._single(one, other, owners.get(one.nodes[0]))
        inputs = [*classes, *(one for one, _ in singles if one.nodes[0] not in owners)]
        return sorted(inputs, key=lambda port: port.nodes), how

    def _single(self, one: Port, other: Port, owner: tuple[int, Port] | None) -> None:
        """Gives two plain inputs the narrower of their types.

        If one of them is a one-hot bit, `owner` has its side (0 for `a`, 1 for `b`) and its class.
        """
        ours, theirs = self.a.types[one.nodes[0]], self.b.types[other.nodes[0]]
        fewer = [not _inside(theirs, ours), not _inside(ours, theirs)]
        if all(fewer):
            why = f"`{one.name}` is {ours} in one, and `{other.name}` is {theirs} in the other"
            raise Unlike(why, "give them the same type")
        self.types[one.nodes[0]] = theirs if fewer[1] else ours
        texts = [str(ours), str(theirs)]
        if owner:
            side, port = owner
            if fewer[1 - side]:
                why = f"a label of `{port.name}` meets an input that is {texts[1 - side]}"
                raise Unlike(why, "give them the same type")
            fewer[side], texts[side] = True, f"a bit of {_labels_text(port)}"
        if any(fewer):
            compared = texts[1] if fewer[1] else texts[0]
            self.narrowed.append(Narrowed(one.name, texts[0], texts[1], compared, fewer[0]))

    def _class(self, one: Port, other: Port) -> Port:
        """The input with the labels that both have."""
        places = same_names(one.labels, other.labels, LABELS)
        texts = _labels_text(one), _labels_text(other)
        if len(places) < min(len(one.labels), len(other.labels)):
            odd = next(label for at, label in enumerate(one.labels) if at not in places)
            why = f'`{one.name}` can be "{brief(odd)}" in one, and `{other.name}` cannot in the other'
            raise Unlike(why, "give them the same labels")
        self.moved |= {other.nodes[place]: one.nodes[at] for at, place in places.items()}
        for at, node in enumerate(one.nodes):
            if at not in places:
                self.builder.nodes[node], self.types[node] = Node("const"), constant(0)
        for node in other.nodes:
            if node not in self.moved:
                self.moved[node] = self._add(Node("const"), constant(0))
        if len(one.labels) != len(other.labels):
            fewer = len(one.labels) < len(other.labels)
            self.narrowed.append(Narrowed(one.name, *texts, texts[0] if fewer else texts[1], fewer))
        kept = sorted(places)
        return one._replace(
            nodes=tuple(one.nodes[at] for at in kept), labels=tuple(one.labels[at] for at in kept)
        )

    def _compare(self, one: Port, other: Port) -> tuple[Port, int, Port, int, int]:
        """An output of `a` with its node, the same for `b`, and the bit that says they agree."""
        left, right = (port.nodes[0] if port.choice is None else port.choice for port in (one, other))
        right = renamed = self.moved[right]
        if self.within is not None:
            gaps = [Node("sum", (left, right), (sign, -sign), self.within) for sign in (1, -1)]
            near = tuple(self._add(Node("step", (self._add(gap, REAL),)), BIT) for gap in gaps)
            both = self._add(Node("sum", near, (1, 1), -2), Type(-2, 0, 1))
            return one, left, other, right, self._add(Node("step", (both,)), BIT)
        if one.labels != other.labels:
            # The position of each of their labels among ours, or -1 for a label that we lack.
            places, own = same_names(other.labels, one.labels, LABELS), range(len(other.labels))
            picks = tuple(self._is_zero(Node("sum", (right,), (1,), -at)) for at in own)
            renamed = self._add(Node("sum", picks, [places.get(at, -1) for at in own]), REAL)
        return one, left, other, right, self._is_zero(Node("sum", (left, renamed), (1, -1)))

    def _is_zero(self, total: Node) -> int:
        return self._add(Node("zero", (self._add(total, REAL),)), BIT)

    def wording(self, rows: Sequence[Values], failure: Failure, seed: int | None) -> Counterexample:
        a, b, values = self.a, self.b, failure.values
        sides = []
        for one, left, other, right, same in self.compared:
            if values and not values[same]:
                digits = 17 if value_text(values[left]) == value_text(values[right]) else 6
                for graph, port, value in ((a, one, values[left]), (b, other, values[right])):
                    text = port.labels[int(value)] if port.labels else value_text(value, digits)
                    sides.append((f"{port.name} of {graph.source.name}", text))
                if self.within is not None:
                    sides.append(
                        ("the difference", value_text(max(gap := values[left] - values[right], -gap)))
                    )
        ours = [{node: row.get(node, 0) for node in a.input_nodes} for row in rows]
        theirs = [{node: row.get(self.moved[node], 0) for node in b.input_nodes} for row in rows]
        commands = command(a, ours, seed), command(b, theirs, seed)
        notes = (failure.undefined,) if failure.undefined else ()
        return Counterexample(inputs_text(a, ours), tuple(sides[:MOST_ELEMENTS]), {}, commands, notes)


def decide_equal(a: Graph, b: Graph, effort: Effort, whole: bool, within: Number | None) -> Verdict:
    try:
        both = _Miter(a, b, within)
    except Unlike as unlike:
        why, hint = unlike.args
        raise error(f"`{a.source.name}` and `{b.source.name}` cannot be compared: {why}", hint=hint) from None
    claim = Claim(
        tuple(same for *_, same in both.compared), (), (), a.outputs[0].span or Span(a.source, 0, 0)
    )
    text = f"{a.source.name} equals {b.source.name}"
    question = Question(both.graph, [claim])
    if within is not None:
        text += f" within {exact_text(within)}"
        if all(
            both.types[node].grid is None for _, left, _, right, _ in both.compared for node in (left, right)
        ):
            question.subject = "the difference", 1, within
    found = decide(
        question, Verdict("undecided", "", text, narrowed=tuple(both.narrowed)), both.wording, effort
    )
    lacking = next((each for each in both.narrowed if each.first_takes_fewer), None)
    if whole and lacking and found.status != "false":
        how = "they agree on the inputs that both take, but " if found else ""
        how += f"it takes fewer values of `{lacking.input}`: {lacking.first}, and not {lacking.second}"
        return replace(found, status="false", how=how)
    return replace(found, how="; ".join(filter(None, [found.how, both.matching])))
