"""A `Net` as `.nn` text, and the comments that explain it."""

from __future__ import annotations

import math
import re
import textwrap
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from itertools import count, groupby

from nndsl.diagnostics import counted
from nndsl.emit import nn_spelling
from nndsl.ir.graph import Port
from nndsl.synth.goal import Goal
from nndsl.synth.threshold_identification import Bits
from nndsl.synth.threshold_net import Net, Unit

WIDTH = 100
WIDEST_DESCRIBED = 4


def base_of(column: str) -> str:
    return column.partition("[")[0]


def references(ports: Iterable[Port]) -> list[str]:
    """The name of each neuron of the ports, by its position and not by its label."""
    return [column for port in ports for column in port._replace(labels=()).columns]


def comments(*paragraphs: str) -> list[str]:
    return [nn_spelling.comment(line) for words in paragraphs for line in textwrap.wrap(words, WIDTH)]


def declared(columns: Iterable[str], sized: bool) -> str:
    """Names for an `input` or `output` line, with the elements of each vector as one."""
    groups = [(base, list(group)) for base, group in groupby(columns, base_of)]
    return ", ".join(f"{base}[{len(own)}]" if sized and own != [base] else base for base, own in groups)


def fresh_names(letter: str, taken: Iterable[str]) -> Iterator[str]:
    bases = set(map(base_of, taken))
    return (name for at in count(1) if (name := f"{letter}{at}") not in bases)


def size_of(net: Net, levels: int) -> str:
    order = net.order()
    widest = max((len(net.units[node].sources) for node in order), default=0)
    return f"{counted(len(order), 'neuron')} in {counted(levels, 'level')}, with fan-in up to {widest}"


def neuron_lines(
    net: Net, names: Mapping[int, str], bipolar: Collection[int], gates: Collection[str] = ()
) -> list[str]:
    lines = []
    for node in net.order():
        unit = net.units[node]
        terms, bias = unit.terms, unit.bias
        if any(source in bipolar for source in unit.sources):
            # With x = 2 b - 1 for a bit b, this is 2 s + 1 for the old sum s, so there are no ties.
            bias = 2 * bias + 1 + sum(weight for source, weight in terms if source in bipolar)
            terms = [(source, weight * (1 if source in bipolar else 2)) for source, weight in terms]
        common = math.gcd(bias, *(weight for _, weight in terms)) or 1
        total = nn_spelling.weighted_sum(
            [(weight // common, names[s]) for s, weight in terms], bias // common
        )
        line = f"neuron {names[node]} = {'bipolar_step' if node in bipolar else 'step'}({total})"
        lines.append(f"{line}  # {words}" if (words := _described(unit, names, gates)) else line)
    return lines


def _described(unit: Unit, names: Mapping[int, str], gates: Collection[str]) -> str:
    """What a neuron does in words, where few are enough."""
    plain = [names[source] for source in unit.sources]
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
    """The inequalities that contradict each other, as a student would set them out."""
    low = -1 if bipolar else 0
    weights = [f"w{at + 1}" for at in range(len(inputs))]

    def total(*rows_times: tuple[int, int]) -> str:
        sums = [sum(n * (1 if values[row] else low) for row, n in rows_times) for values in rows]
        return nn_spelling.weighted_sum([(sum(n for _, n in rows_times), "w0"), *zip(sums, weights)])

    neuron = " + ".join(["w0", *map("{} {}".format, weights, inputs)])
    lines = comments(f"No single neuron can compute {output}. If it fired when {neuron} >= 0, it would need:")
    width = max(len(total((row, 1))) for row in times)
    for row in sorted(times, key=lambda row: not wanted[row]):
        given = ", ".join(f"{name} = {1 if value else low}" for name, value in zip(inputs, rows[:, row]))
        need = f"{total((row, 1)):{width}} {'>= 0' if wanted[row] else ' < 0'}"
        often = f" (taken {times[row]} times)" if times[row] > 1 else ""
        lines.append(f"#   {need}   since {given} gives {1 if wanted[row] else low}{often}")
    on = [(row, n) for row, n in times.items() if wanted[row]]
    both = total(*on)
    return lines + comments(
        f"Adding the first {len(on)} gives {both} >= 0,",
        f"but adding the other {len(times) - len(on)} gives {both} < 0.",
    )


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d]\w*", text))
