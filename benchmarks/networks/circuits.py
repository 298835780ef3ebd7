"""Logic circuits, written for nndsl as one threshold neuron a gate."""

import graphlib
import re
from dataclasses import dataclass
from typing import NamedTuple


class Gate(NamedTuple):
    kind: str
    sources: tuple[int, ...]


@dataclass(frozen=True)
class Circuit:
    """Values are numbered inputs first, then gates, each after its sources."""

    inputs: int
    gates: tuple[Gate, ...]
    outputs: tuple[int, ...]

    def numbered(self):
        return enumerate(self.gates, self.inputs)

    def text(self):
        lines = ["input " + ", ".join(f"v{i}" for i in range(self.inputs)) + ": bit"]
        lines += [f"neuron v{i} = {_neuron(gate)}" for i, gate in self.numbered()]
        return "\n".join([*lines, "output " + ", ".join(f"v{i}" for i in self.outputs), ""])


def _neuron(gate):
    names = [f"v{source}" for source in gate.sources]
    if gate.kind == "XOR":  # no single threshold computes it
        return f"XOR({', '.join(names)})"
    threshold = {"AND": len(names), "NAND": len(names), "MAJORITY": 2}.get(gate.kind, 1) - 0.5
    if gate.kind in ("NAND", "NOR", "NOT"):
        return f"step({threshold} - {' - '.join(names)})"
    return f"step(-{threshold} + {' + '.join(names)})"


def adder(bits):
    """A ripple-carry adder of two numbers and a carry."""
    inputs = 2 * bits + 1
    gates, sums, carry = [], [], 2 * bits
    for i in range(bits):
        sums.append(inputs + len(gates))
        gates += [Gate(kind, (i, bits + i, carry)) for kind in ("XOR", "MAJORITY")]
        carry = sums[-1] + 1
    return Circuit(inputs, tuple(gates), (*sums, carry))


def from_bench(text):
    """Reads the ISCAS .bench format."""
    inputs, outputs = (re.findall(rf"^{word}\((\w+)\)", text, re.M) for word in ("INPUT", "OUTPUT"))
    lines = re.findall(r"^(\w+) *= *(\w+)\((.*)\)", text, re.M)
    kinds = {name: kind for name, kind, _ in lines}
    sources = {name: re.findall(r"\w+", arguments) for name, _, arguments in lines}
    order = [name for name in graphlib.TopologicalSorter(sources).static_order() if name in kinds]
    number = {name: i for i, name in enumerate(inputs + order)}
    gates = tuple(Gate(kinds[name], tuple(number[source] for source in sources[name])) for name in order)
    return Circuit(len(inputs), gates, tuple(number[name] for name in outputs))
