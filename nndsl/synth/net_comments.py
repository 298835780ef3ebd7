"""The comments and the truth table that explain a `Net` to the reader of its file."""

from __future__ import annotations

import textwrap
from collections.abc import Collection, Mapping, Sequence

from nndsl.diagnostics import counted
from nndsl.emit import nn_spelling
from nndsl.logic.threshold_builder import SignalName
from nndsl.synth.goal import Goal
from nndsl.synth.threshold_identification import Bits
from nndsl.synth.threshold_net import Net, ThresholdGate

WIDTH = 100
WIDEST_DESCRIBED = 4


def wrapped(*paragraphs: str) -> list[str]:
    return [line for words in paragraphs for line in textwrap.wrap(words, WIDTH)]


def comments(*paragraphs: str) -> list[str]:
    return [nn_spelling.comment(line) for line in wrapped(*paragraphs)]


def size_of(net: Net, levels: int) -> str:
    order = net.order()
    widest = max((len(net.units[node].sources) for node in order), default=0)
    return f"{counted(len(order), 'neuron')} in {counted(levels, 'level')}, with fan-in up to {widest}"


def descriptions(net: Net, names: Mapping[int, SignalName], gates: Collection[str] = ()) -> dict[str, str]:
    """By name, what each neuron does in words, where few are enough."""
    return {str(names[node]): _described(net.units[node], names, gates) for node in net.order()}


def _described(unit: ThresholdGate, names: Mapping[int, SignalName], gates: Collection[str]) -> str:
    plain = [str(names[source]) for source in unit.sources]
    if not plain:
        return "always on" if unit.bias >= 0 else "always off"
    if len(plain) > WIDEST_DESCRIBED and not gates:
        return ""
    if max(unit.weights) < 0 and (unit.is_and or unit.opposite.is_and):
        if len(plain) > 1:
            return f"{'NOR' if unit.is_and else 'NAND'} of {', '.join(plain)}"
        if gates and "not" not in gates:
            return f"{'NAND' if 'nand' in gates else 'NOR'} of {plain[0]} alone"
    parts = [name if weight > 0 else f"NOT {name}" for name, weight in zip(plain, unit.weights)]
    if unit.is_and or unit.opposite.is_and:
        return (" AND " if unit.is_and else " OR ").join(parts)
    alike = set(map(abs, unit.weights)) == {1}
    return f"at least {len(parts) - unit.slack} of {', '.join(parts)}" if alike else ""


def table_lines(goal: Goal, inputs: Sequence[str], outputs: Sequence[str], bipolar: bool) -> list[str]:
    marks = ("-1" if bipolar else "0", "1")
    lines = ["table {", f"  {' '.join(inputs)} | {' '.join(outputs)}"]
    for row, wanted, cares in zip(*(part.T.tolist() for part in goal)):
        right = (marks[value] if matters else "-" for value, matters in zip(wanted, cares))
        lines.append(f"  {' '.join(marks[value] for value in row)} | {' '.join(right)}")
    return [*lines, "}"]


def why_not_one(
    rows: Bits, wanted: Bits, times: Mapping[int, int], inputs: Sequence[str], output: str, bipolar: bool
) -> list[str]:
    """The inequalities that contradict each other, as a student would set them out, for a comment."""
    low = -1 if bipolar else 0
    weights = [f"w{at + 1}" for at in range(len(inputs))]

    def total(*rows_times: tuple[int, int]) -> str:
        sums = [sum(n * (1 if values[row] else low) for row, n in rows_times) for values in rows]
        return nn_spelling.weighted_sum([(sum(n for _, n in rows_times), "w0"), *zip(sums, weights)])

    neuron = " + ".join(["w0", *map("{} {}".format, weights, inputs)])
    lines = wrapped(f"No single neuron can compute {output}. If it fired when {neuron} >= 0, it would need:")
    width = max(len(total((row, 1))) for row in times)
    for row in sorted(times, key=lambda row: not wanted[row]):
        given = ", ".join(f"{name} = {1 if value else low}" for name, value in zip(inputs, rows[:, row]))
        need = f"{total((row, 1)):{width}} {'>= 0' if wanted[row] else ' < 0'}"
        often = f" (taken {times[row]} times)" if times[row] > 1 else ""
        lines.append(f"  {need}   since {given} gives {1 if wanted[row] else low}{often}")
    on = [(row, n) for row, n in times.items() if wanted[row]]
    both = total(*on)
    return lines + wrapped(
        f"Adding the first {len(on)} gives {both} >= 0,",
        f"but adding the other {len(times) - len(on)} gives {both} < 0.",
    )
