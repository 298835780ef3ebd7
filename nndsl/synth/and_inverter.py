"""And-inverter graphs: a first network for any function, and their mapping to named gates."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

import numpy as np

from nndsl import limits
from nndsl.logic.bdd import BddTooLarge, ThresholdBdd
from nndsl.logic.cube_cover import prime_cover
from nndsl.synth.boolean_formula import BooleanFormula
from nndsl.synth.threshold_identification import Bits
from nndsl.synth.threshold_net import Literal, Net, ThresholdGate, node_of, renumbered

MOST_GATES = 200_000
# For each gate, whether it is an AND with the inputs inverted, and with the output inverted.
GATES = {"and": (False, False), "or": (True, True), "nand": (False, True), "nor": (True, False)}


def gate(kind: str, sources: Sequence[int]) -> ThresholdGate:
    before, after = GATES["nor" if kind == "not" else kind]
    unit = ThresholdGate.of([(~source if before else source, 1) for source in sources], -len(sources))
    return unit.opposite if after else unit


class AndInverterGraph:
    def __init__(self, net: Net, fan_in: int) -> None:
        self.net, self.fan_in = net, fan_in

    def all_of(self, literals: Sequence[Literal]) -> Literal:
        limits.check(len(self.net.units), MOST_GATES, "gates in the network")
        literals = list(dict.fromkeys(literals))
        while len(literals) > self.fan_in:
            groups = [literals[at : at + self.fan_in] for at in range(0, len(literals), self.fan_in)]
            literals = [self.all_of(group) for group in groups]
        return self.net.share([(literal, 1) for literal in literals], -len(literals))

    def any_of(self, literals: Sequence[Literal]) -> Literal:
        return ~self.all_of([~literal for literal in literals])

    def choice(self, test: Literal, yes: Literal, no: Literal) -> Literal:
        return yes if yes == no else self.any_of([self.all_of([test, yes]), self.all_of([~test, no])])

    def formula(self, formula: BooleanFormula, inputs: Mapping[str, int]) -> Literal:
        parts = [self.formula(part, inputs) for part in formula.parts]
        if formula.op in inputs or formula.op == "~":
            return ~parts[0] if parts else inputs[formula.op]
        if formula.op != "^":
            return self.all_of(parts) if formula.op in "&1" else self.any_of(parts)
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2])
            parts = [self.choice(a, ~b, b) for a, b in pairs] + parts[len(parts) // 2 * 2 :]
        return parts[0]

    def diagram(self, rows: Bits, wanted: Bits) -> Literal:
        """The BDD of a truth table, with a multiplexer for each node."""
        table = np.zeros(1 << len(rows), int)
        table[(1 << np.arange(len(rows))[::-1]) @ rows] = wanted
        literals = [~self.all_of([]), self.all_of([])]
        for test in reversed(range(len(rows))):
            pairs, table = np.unique(table.reshape(-1, 2), axis=0, return_inverse=True)
            literals = [self.choice(test, literals[yes], literals[no]) for no, yes in pairs.tolist()]
        return literals[0]

    def threshold(self, terms: Sequence[tuple[Literal, int]], needed: int) -> Literal:
        """Whether positive weights add up to `needed`, heaviest first, from gates within the fan-in."""
        terms = sorted(terms, key=lambda term: -term[1])
        try:
            diagram = ThresholdBdd([weight for _, weight in terms], needed, MOST_GATES)
        except BddTooLarge as fault:
            limits.check(fault.args[0], MOST_GATES, "gates needed to bring a neuron within the fan-in")
            raise
        true = self.all_of([])
        return diagram.build([literal for literal, _ in terms], ~true, true, self._and_or)

    def _and_or(self, a: Literal, b: Literal, c: Literal) -> Literal:
        return self.any_of([self.all_of([a, b]), c])


def narrowed(net: Net, fan_in: int) -> Net:
    """An equal network with no neuron wider than `fan_in`."""
    logic = AndInverterGraph(Net(net.inputs), fan_in)
    new = {node: node for node in range(net.inputs)}
    for node in net.order():
        unit = ThresholdGate.of(
            [(new[source], weight) for source, weight in net.units[node].terms], net.units[node].bias
        )
        if len(unit.sources) <= fan_in:
            new[node] = logic.net.share(unit.terms, unit.bias)
        elif unit.is_and or unit.opposite.is_and:
            new[node] = logic.all_of(unit.literals) if unit.is_and else logic.any_of(unit.literals)
        else:
            sizes = [abs(weight) for weight in unit.weights]
            new[node] = logic.threshold(list(zip(unit.literals, sizes)), sum(sizes) - unit.slack)
    logic.net.outputs = [renumbered(literal, new) for literal in net.outputs]
    return logic.net


def products(rows: Bits, wanted: Bits, most: int) -> list[list[Literal]] | None:
    """Products of inputs that together cover just the wanted rows, or None if it takes more than `most`."""
    return prime_cover([_packed(column) for column in rows], _packed(wanted), len(wanted), most)


def _packed(bits: Bits) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def in_gates(ands: Net, kinds: Collection[str]) -> Net:
    """A network of ANDs in the given gates alone, by De Morgan's laws. Each output is a gate of its own."""
    net = Net(ands.inputs)
    made = {node: node for node in range(ands.inputs)}
    waiting = ands.outputs[::-1]
    while waiting:
        literal = waiting.pop()
        if literal in made:
            continue
        unit = ands.units.get(node_of(literal))
        if unit and not unit.sources:
            made[literal] = net.add(unit if literal >= 0 else unit.opposite)
            continue
        ways = [
            (kind, [~source if before else source for source in unit.literals])
            for kind, (before, after) in GATES.items()
            if unit and kind in kinds and after == (literal < 0)
        ]
        kind, sources = min(
            ways, key=lambda way: sum(s not in made for s in way[1]), default=("not", [~literal])
        )
        if needs := [source for source in sources if source not in made]:
            waiting += [literal, *needs[::-1]]
        else:
            made[literal] = net.add(gate(kind, [made[source] for source in sources]))
    for literal in ands.outputs:
        node = made[literal]
        if node < net.inputs:
            plain = "and" in kinds or "or" in kinds
            node = net.add(gate("and", [node]) if plain else gate("not", [net.add(gate("not", [node]))]))
        net.outputs.append(net.add(net.units[node]) if node in net.outputs else node)
    return net
