"""Whether two networks are the same: both are put in one graph, with the claim that their outputs agree."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from nndsl.backends.interpreter import Values
from nndsl.diagnostics import Error, counted, error, listing
from nndsl.ir.graph import Claim, Graph, Node, Port
from nndsl.ir.types import BIT, REAL, Type
from nndsl.verify.claims import decide, within
from nndsl.verify.question import Question
from nndsl.verify.replay import MOST_ELEMENTS, Failure, command, inputs_text, value_text
from nndsl.verify.verdicts import Counterexample, Verdict


def _unlike(a: Graph, b: Graph, why: str, hint: str) -> Error:
    return error(f"`{a.source.name}` and `{b.source.name}` cannot be compared: {why}", hint=hint)


def _match(a: Graph, b: Graph, ours: list[str], theirs: list[str], noun: str) -> tuple[list[int], str]:
    """For each of our columns, the position of theirs; and how they were matched."""
    if len(ours) != len(theirs):
        hint = f"the first has {listing(ours) or 'none'}; the second has {listing(theirs) or 'none'}"
        raise _unlike(a, b, f"one has {counted(len(ours), noun)} and the other {len(theirs):,}", hint)
    places = {name: at for at, name in enumerate(theirs)}
    if set(ours) == places.keys() and len(places) == len(ours):
        return [places[name] for name in ours], "name"
    return list(range(len(ours))), "position"


def _inside(narrow: Type, wide: Type) -> bool:
    return narrow == wide or (wide.grid is None and wide.low <= narrow.low and narrow.high <= wide.high)


class _Pair:
    def __init__(self, a: Graph, b: Graph) -> None:
        self.a, self.b = a, b
        places, by_inputs = _match(a, b, a.input_names, b.input_names, "input")
        self.moved = {b.input_nodes[place]: node for node, place in zip(a.input_nodes, places)}
        """Where each node of `b` is in the joint graph."""
        self.nodes, self.types = list(a.nodes), list(a.types)
        inputs, narrowed = self._inputs()
        for index, node in enumerate(b.nodes):
            if node.op == "param":
                node = Node("const", value=b.params[int(node.value)].value or 0)
            if index not in self.moved:
                moved = node._replace(args=tuple(self.moved[arg] for arg in node.args))
                self.moved[index] = self._add(moved, b.types[index])
        self.compared: list[tuple[Port, int, Port, int, int]] = []
        """Each output of `a` with its node, the same for `b`, and the bit that says they agree."""
        by_outputs = self._outputs()
        self.matching = f"inputs matched by {by_inputs}, outputs by {by_outputs}"
        self.matching += f"; only values of {listing(narrowed)} that both take" * bool(narrowed)
        classes = any(one.labels for one, *_ in self.compared)
        self.matching += "; classes are compared, not their scores" * classes
        delays = a.delays | {self.moved[delay]: self.moved[source] for delay, source in b.delays.items()}
        neurons = a.neurons + [neuron._replace(node=self.moved[neuron.node]) for neuron in b.neurons]
        self.graph = Graph(a.source, self.nodes, self.types, inputs, a.outputs, neurons, delays, a.params)

    def _add(self, node: Node, kind: Type) -> int:
        self.nodes.append(node)
        self.types.append(kind)
        return len(self.nodes) - 1

    def _inputs(self) -> tuple[list[Port], list[str]]:
        """Where one network takes more values than the other, they are compared on the fewer."""
        a, b, narrowed = self.a, self.b, []
        for theirs, ours in self.moved.items():
            one, other = a.types[ours], b.types[theirs]
            if not (_inside(one, other) or _inside(other, one)):
                why = f"`{a.names[ours]}` is {one} in one, and `{b.names[theirs]}` is {other} in the other"
                raise _unlike(a, b, why, "give them the same type")
            self.types[ours] = one if _inside(one, other) else other
            narrowed += [a.names[ours]] * (one != other)
        moved = [port._replace(nodes=tuple(self.moved[node] for node in port.nodes)) for port in b.inputs]
        classes = {frozenset(port.nodes): port for port in (*moved, *a.inputs) if port.labels}
        taken = {node for nodes in classes for node in nodes}
        if len(taken) < sum(map(len, classes)):
            raise _unlike(a, b, "their inputs have different labels", "give them the same labels")
        plain = [field for port in a.inputs if not port.labels for field in port.fields]
        narrowed += [field.name for field in plain if field.nodes[0] in taken]
        inputs = [*classes.values(), *(field for field in plain if field.nodes[0] not in taken)]
        return sorted(inputs, key=lambda port: port.nodes), list(dict.fromkeys(narrowed))

    def _outputs(self) -> str:
        """Classes are compared by their labels if both networks have them, and else by their scores."""
        classes = all(any(port.labels for port in graph.outputs) for graph in (self.a, self.b))
        ours, theirs = (
            [field for port in graph.outputs for field in (port.fields if classes else _scores(port))]
            for graph in (self.a, self.b)
        )
        places, how = _match(self.a, self.b, [p.name for p in ours], [p.name for p in theirs], "output")
        for one, other in zip(ours, (theirs[place] for place in places)):
            left, right = (port.nodes[0] if port.choice is None else port.choice for port in (one, other))
            right = renamed = self.moved[right]
            if one.labels != other.labels and set(one.labels) == set(other.labels):
                picks = tuple(
                    self._is_zero(Node("sum", (right,), (1,), -at)) for at in range(len(one.labels))
                )
                renamed = self._add(Node("sum", picks, [*map(one.labels.index, other.labels)]), REAL)
            self.compared.append(
                (one, left, other, right, self._is_zero(Node("sum", (left, renamed), (1, -1))))
            )
        return how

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
        theirs = [{node: row[self.moved[node]] for node in b.input_nodes} for row in rows]
        commands = command(a, rows, seed), command(b, theirs, seed)
        notes = (failure.undefined,) if failure.undefined else ()
        return Counterexample(inputs_text(a, rows), tuple(sides[:MOST_ELEMENTS]), {}, commands, notes)


def _scores(port: Port) -> list[Port]:
    return [Port(name, (node,), False, port.span) for name, node in zip(port.columns, port.nodes)]


def decide_equal(a: Graph, b: Graph, timeout: float) -> Verdict:
    pair = _Pair(a, b)
    claim = Claim(tuple(same for *_, same in pair.compared), (), (), a.outputs[0].span)
    blank = Verdict("undecided", "", f"{a.source.name} equals {b.source.name}")
    found = within(timeout, decide(Question(pair.graph, [claim]), blank, pair.wording), blank)
    return replace(found, how="; ".join(filter(None, [found.how, pair.matching])))
