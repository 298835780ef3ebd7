"""Writes a network as C on 16-bit integers. Its header gives the scales, and the proved error."""

from __future__ import annotations

from collections.abc import Sequence
from decimal import ROUND_CEILING, Context, Decimal
from fractions import Fraction
from itertools import groupby

from nndsl import gc_pause
from nndsl.emit.c_family.c_source import CFiles, FileWriter, run_index, word_of
from nndsl.emit.c_family.integer_language import IntegerC
from nndsl.emit.c_family.network_parts import NetworkParts
from nndsl.ir.graph import Graph
from nndsl.ir.port_forms import input_types, outputs_and_choices
from nndsl.passes.fixed_point.integer_program import FixedPoint
from nndsl.passes.fixed_point.quantise import quantise

OWN_NAMES = (
    "forward_real",
    "step_real",
    "quantise",
    "input_scales",
    "output_scales",
    "max_errors",
    "shifts_keep_the_sign",
)
MOST_FLIPS = 20


@gc_pause.paused()
def fixed_point(graph: Graph) -> FixedPoint:
    return quantise(graph, outputs_and_choices(graph))


@gc_pause.paused()
def integer_c_files(fixed: FixedPoint, stem: str) -> CFiles:
    return _IntegerFiles(fixed, IntegerC(stem, fixed.program)).files(stem)


def at_most(bound: float) -> str:
    """Three digits, rounded up."""
    return repr(float(Context(3, ROUND_CEILING).plus(Decimal(bound))))


def flip_notes(fixed: FixedPoint) -> list[str]:
    """A sentence for each neuron or layer that rounding can decide."""
    margins: dict[tuple[str, bool], float] = {}
    for name, op, margin in fixed.flips:
        margins[name, op == "argmax"] = max(margin, margins.get((name, op == "argmax"), 0))
    notes = [
        f"`{name}` can flip only where its two best scores differ by at most {at_most(margin)}"
        if chooses
        else f"`{name}` can flip only where what it compares is within {at_most(margin)} of its threshold"
        for (name, chooses), margin in margins.items()
    ]
    if len(notes) > MOST_FLIPS:
        rest = at_most(max(list(margins.values())[MOST_FLIPS:]))
        notes[MOST_FLIPS:] = [f"{len(notes) - MOST_FLIPS:,} more can flip only within {rest} of a tie"]
    return notes


def summary(fixed: FixedPoint) -> str:
    """What the header says about the error, in short."""
    count = len(fixed.program.graph.output_nodes)
    worst, calm = max(fixed.errors[:count]), max(fixed.errors_without_flips[:count])
    bound = f"within {at_most(worst)} of its value on paper" if worst else "exact"
    unless = (
        f", and {f'within {at_most(calm)}' if calm else 'exact'} unless something flips"
        if calm < worst
        else ""
    )
    lines = [f"proved: nothing overflows, and every output is {bound}{unless}", *flip_notes(fixed)]
    if calm > max(fixed.sizes[:count]) / 20:
        lines.append(
            "warning: that is large beside the outputs, and the real error may be too; "
            "narrow the ranges of the inputs, use fewer layers, or use `--dtype float32`"
        )
    return "\n".join(lines)


class _IntegerFiles(FileWriter):
    header_includes = ("#include <stdint.h>", "")

    def __init__(self, fixed: FixedPoint, c: IntegerC) -> None:
        c.table_names.taken |= {f"{c.prefix}_{name}" for name in OWN_NAMES}
        c.table_names.taken |= {f"{c.prefix.upper()}_{name}" for name in ("MAX_ERROR", "MISSING")}
        super().__init__(NetworkParts(fixed.program), c)
        c.add_lookups()
        self.fixed, self.missing = fixed, f"{self.NET}_MISSING"
        self.source_includes = (
            c.comment("C99 leaves this to the compiler. The build fails here if it does otherwise."),
            f"typedef char {self.net}_shifts_keep_the_sign[((int32_t)-3 >> 1) == -2 ? 1 : -1];",
            "",
        )

    def _results(self) -> list[tuple[str, int, str]]:
        return [
            (f"{self.NET}_OK", 0, ""),
            (f"{self.NET}_BAD_INPUT", 1, "An input is outside its range."),
            (f"{self.NET}_UNDEFINED", 2, "It is proved that this never happens."),
        ]

    def _doubles(self, name: str, size: str, texts: Sequence[str]) -> list[str]:
        head = f"static const double {self.net}_{name}[{self.NET}_{size}] = {{"
        return self.c.listed(head, "};", [texts]) if texts else []

    def _columns(self) -> list[str]:
        lines, c, graph = super()._columns(), self.c, self.graph
        scales = {
            "in": [column.scale for column in self.fixed.inputs],
            "out": self.fixed.scales[: len(graph.output_nodes)],
        }
        lines += c.paragraph("A column's integer is its real value times its scale, rounded to the nearest.")
        for side, ports in (("in", graph.inputs), ("out", graph.outputs)):
            own = iter(scales[side])
            for port in ports:
                first, *others = {next(own) for _ in port.nodes}
                if not others and not (port.labels and side == "in"):
                    lines.append(
                        f"#define {self._constant(side, word_of(port.name), 'scale')} {_scale(first)}"
                    )
        lines += self._doubles("input_scales", "INPUTS", list(map(_scale, scales["in"])))
        lines += self._doubles("output_scales", "OUTPUTS", list(map(_scale, scales["out"])))
        if graph.defaults:
            lines += [
                f"#define {self.missing} INT16_MIN {c.comment('It stands for the default of an input.')}"
            ]
        return [*lines, "", *self._errors(), ""]

    def _errors(self) -> list[str]:
        c, fixed, count = self.c, self.fixed, len(self.graph.output_nodes)
        about = (
            "Proved: for all real inputs within their declared ranges, nothing overflows, and each output "
            "over its scale is within this of its value on paper"
            f"{', on every tick' if self.stateful else ''}. "
            "That includes the tables, and the rounding of the inputs, the weights and every step."
        )
        lines = [
            *c.paragraph(about),
            f"#define {self.NET}_MAX_ERROR {at_most(max(fixed.errors[:count]))}",
            *self._doubles("max_errors", "OUTPUTS", list(map(at_most, fixed.errors[:count]))),
        ]
        if not fixed.flips:
            return lines
        about = "Rounding can decide a near tie. Each margin is on paper, before any sigmoid or softmax"
        about += ", and holds until an earlier one has flipped." if len(fixed.flips) > 1 else "."
        texts = [about, *(f"- {note}." for note in flip_notes(fixed))]
        if fixed.errors[:count] != fixed.errors_without_flips[:count]:
            calm = at_most(max(fixed.errors_without_flips[:count]))
            texts.append(
                f"The bounds above allow for flips. Where there is none, the error is at most {calm}."
            )
        return [*lines, "", *(line for text in texts for line in c.paragraph(text))]

    def _defaults(self) -> tuple[list[float], str]:
        given, columns = self.graph.defaults, enumerate(self.fixed.inputs)
        whole = [round(Fraction(given[at]) * own.scale) if at in given else -(2**15) for at, own in columns]
        return list(map(float, whole)), f"in[i] == {self.missing}"

    def _input_types(self) -> Sequence[tuple[int, int, str, float, float]]:
        columns = self.fixed.inputs
        return [
            (first, stop, kind, columns[first].low, columns[first].high)
            for first, stop, kind, _, _ in input_types(self.graph, "float64")
        ]

    def _in_range(self, x: str, low: float, high: float) -> str:
        return f"({x} >= {low})" + (f" & ({x} <= {high})" if high < 2**15 - 1 else "")

    def _inline_functions(self) -> list[str]:
        c, net, NET, count = self.c, self.net, self.NET, len(self.fixed.inputs)
        takes, whole = (
            self.takes.replace("int16_t", "double"),
            f"int16_t whole[{f'{NET}_INPUTS' if count else 1}]",
        )
        lines = [
            *c.paragraph("Rounds real inputs to their integers. These functions cost nothing unless called."),
            *c.block(f"static inline int {net}_quantise({takes}, {whole})", self._quantising()),
            "",
        ]
        name, state = ("step", "state, ") if self.stateful else ("forward", "")
        scaling = [f"out[i] = results[i] / {net}_output_scales[i];"]
        body = [
            f"{whole}, results[{NET}_OUTPUTS];",
            *c.block(
                f"if ({net}_quantise(in, whole) || {net}_{name}({state}whole, results))",
                [f"return {NET}_BAD_INPUT;"],
            ),
            *c.loops([("i", len(self.graph.output_nodes))], scaling),
            f"return {NET}_OK;",
        ]
        head = (
            f"{net}_{name}_real({f'{net}_state *{state}' if state else ''}{takes}, double out[{NET}_OUTPUTS])"
        )
        about = (
            f"As {net}_{name}, on real values.{' A NaN stands for a default.' if self.graph.defaults else ''}"
        )
        return [*lines, *c.paragraph(about), *c.block(f"static inline int {head}", body), ""]

    def _quantising(self) -> list[str]:
        c, body = self.c, [] if self.fixed.inputs else ["(void)in;", "whole[0] = 0;"]
        for start, end, kind, low, high in input_types(self.graph, "float64"):
            for optional, run in groupby(range(start, end), self.graph.defaults.__contains__):
                first, *others = run
                stop = first + 1 + len(others)
                at = run_index(first, stop)
                x = f"in[{at}]"
                test = (
                    f"{x} >= {low!r} && {x} <= {high!r}"
                    if kind == "real"
                    else f"{x} == {low!r} || {x} == {high!r}"
                )
                rounded = f"{x} * {self.net}_input_scales[{at}] + ({x} < 0 ? -0.5 : 0.5)"
                lines = [f"if ({test}) {{", f"{c.indent}whole[{at}] = (int16_t)({rounded});"]
                if optional:
                    lines += [f"}} else if ({x} != {x}) {{", f"{c.indent}whole[{at}] = {self.missing};"]
                lines += ["} else {", f"{c.indent}return {self.NET}_BAD_INPUT;", "}"]
                body += c.loops([("i", stop - first)] if others else [], lines, stop)
        return [*body, f"return {self.NET}_OK;"]


def _scale(scale: Fraction) -> str:
    return str(scale) if scale.denominator == 1 and scale < 2**31 else repr(float(scale))
