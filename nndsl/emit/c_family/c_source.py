"""Writes a network as C99: a header, and a source file that needs only `math.h`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nndsl import gc_pause
from nndsl.diagnostics import error
from nndsl.emit.c_family.c_language import C
from nndsl.emit.c_family.function_body import function_body
from nndsl.emit.c_family.language import ascii_name, single_spaced
from nndsl.emit.c_family.network_parts import NetworkParts, described, title
from nndsl.emit.names import UniqueNames
from nndsl.emit.seal import sealed
from nndsl.ir.graph import Graph, Port
from nndsl.ir.port_forms import float_defaults, input_types

FUNCTIONS = ("forward", "step", "reset", "seed", "state", "compute", "start", "prepare", "classify")
LONG_LONG = "unsigned long long"


class CFiles(NamedTuple):
    header: str
    source: str


@gc_pause.paused()
def c_files(graph: Graph, stem: str, dtype: str) -> CFiles:
    """The source includes the header as `STEM.h`. The same network gives the same text on every run."""
    return FileWriter(NetworkParts.of(graph, dtype), C(stem, dtype)).files(stem)


class _Class(NamedTuple):
    port: Port
    type: str
    labels: str
    function: str


class FileWriter:
    header_includes: Sequence[str] = ()
    source_includes: Sequence[str] = ("#include <math.h>", "")

    def __init__(self, parts: NetworkParts, c: C) -> None:
        self.parts, self.graph, self.c = parts, parts.program.graph, c
        self.net, self.NET, self.T = c.prefix, c.prefix.upper(), c.type
        c.table_names.taken |= {f"{self.net}_{name}" for name in FUNCTIONS}
        self.constants = UniqueNames(f"{self.NET}_{name}" for name in ("H", "INPUTS", "OUTPUTS", "OK"))
        self.constants.taken |= {f"{self.NET}_BAD_INPUT", f"{self.NET}_UNDEFINED"}
        # With a stem in capitals, a table and a constant could otherwise meet.
        c.table_names.taken |= self.constants.taken
        self.constants.taken = c.table_names.taken
        self.classes = [
            _Class(
                port,
                c.table_name(port.name),
                c.table_name(f"{port.name}_labels"),
                c.table_name(f"classify_{port.name}") if len(parts.labelled) > 1 else f"{self.net}_classify",
            )
            for port in parts.labelled
        ]
        self.recurrent, self.random = bool(parts.program.states), parts.program.random
        self.stateful = bool(self.graph.delays)
        size = f"[{self.NET}_INPUTS]" if self.graph.input_nodes else "[]"
        self.takes, self.gives = f"const {self.T} in{size}", f"{self.T} out[{self.NET}_OUTPUTS]"
        self.draws = [f"{LONG_LONG} seed", f"{LONG_LONG} row"] if self.random and not self.stateful else []
        self.missing = "NaN"
        self.declarations: list[str] = []
        self.refusals: list[str] = []
        """For each class, the constant that stands for no label."""

    def files(self, stem: str) -> CFiles:
        if not stem or not stem.isprintable() or re.search(r"[\"'\\]|/[/*]|\?\?", stem):
            raise error(f"C cannot include a header called `{stem}.h`", hint="use letters, digits and `_`")
        if stem.lower() in ("math", "stdint"):
            raise error(
                f"a header called `{stem}.h` would hide the compiler's own", hint="choose another name"
            )
        return CFiles(*(sealed("\n".join(lines) + "\n", "/* ", " */") for lines in self._texts(f"{stem}.h")))

    def _texts(self, header_name: str) -> tuple[list[str], list[str]]:
        c, opening = self.c, title(self.graph, self.c)
        types = [*self._columns(), *self._labels(), *self._state()]
        functions = [*self._prepare(), *self._computations(), *self._public()]
        header = [
            *opening,
            f"#ifndef {self.NET}_H",
            f"#define {self.NET}_H",
            "",
            *self.header_includes,
            *("#ifdef __cplusplus", 'extern "C" {', "#endif", ""),
            *types,
            *c.wrapped([*self.declarations, *self._inline_functions()]),
            *("#ifdef __cplusplus", "}", "#endif", "#endif"),
        ]
        source = [*opening, f'#include "{header_name}"', "", *self.source_includes]
        for own in self.classes:
            head = f"const char *const {own.labels}[{len(own.port.labels)}] = {{"
            source += [*c.listed(head, "};", [list(map(c.string, own.port.labels))]), ""]
        if c.tables:
            source += [*c.table_lines(), ""]
        return header, [*source, *c.helper_lines("\n".join(functions)), *c.wrapped(functions[:-1])]

    def _inline_functions(self) -> list[str]:
        return []

    def _constant(self, *words: str) -> str:
        return self.constants.new(re.sub("_+", "_", "_".join([self.NET, *words]).upper()).rstrip("_"))

    def _enum(self, about: str, items: Sequence[tuple[str, int, str]], name: str = "") -> list[str]:
        c = self.c
        lines = [
            f"{c.indent}{word} = {value}, {c.comment(note) if note else ''}".rstrip()
            for word, value, note in items
        ]
        head, tail = ("typedef enum {", f"}} {name};") if name else ("enum {", "};")
        return [*c.paragraph(about), head, *lines, tail, ""] if items else []

    def _columns(self) -> list[str]:
        graph, NET = self.graph, self.NET
        lines = [
            f"#define {NET}_INPUTS {len(graph.input_nodes)}",
            f"#define {NET}_OUTPUTS {len(graph.output_nodes)}",
            "",
        ]
        for side, ports in (("in", graph.inputs), ("out", graph.outputs)):
            items, at = [], 0
            for port in ports:
                name, about = word_of(port.name), described(graph, port, side == "in", self.missing)
                if port.labels and side == "in":
                    for offset, label in enumerate(port.labels):
                        note = f"1 if {port.name} is {label}, and otherwise 0"
                        items.append((self._constant(side, name, word_of(label)), at + offset, note))
                else:
                    items.append((self._constant(side, name), at, about))
                at += len(port.nodes)
            lines += self._enum(
                f"Where each value is in `{side}`. An array has its last axis fastest.", items
            )
        return lines + self._enum(
            "What a call returns. Unless it is 0, `out` is not to be used.", self._results()
        )

    def _results(self) -> list[tuple[str, int, str]]:
        return [
            (f"{self.NET}_OK", 0, ""),
            (f"{self.NET}_BAD_INPUT", 1, "An input is NaN, infinite or outside its type."),
            (f"{self.NET}_UNDEFINED", 2, "A value is undefined, as log(-1) is."),
        ]

    def _labels(self) -> list[str]:
        lines = []
        for own in self.classes:
            name = word_of(own.port.name)
            items = [
                (self._constant(name, word_of(label)), at, "") for at, label in enumerate(own.port.labels)
            ]
            self.refusals.append(self._constant("no", name))
            items.insert(0, (self.refusals[-1], -1, "There is no answer."))
            lines += self._enum(f"The classes of `{own.port.name}`.", items, own.type)
            lines += [f"extern const char *const {own.labels}[{len(own.port.labels)}];", ""]
        return lines

    def _state(self) -> list[str]:
        if not self.stateful:
            return []
        fields = [f"{self.T} memory[{max(1, len(self.parts.program.states))}];"]
        if self.classes:
            fields.append(f"{self.T} classes[{len(self.classes)}];")
        if self.random:
            fields.append(f"{LONG_LONG} clock[3]; /* The seed, the row and the tick. */")
        return [
            self.c.comment("What the delays remember. Any number of sequences can run, each with its own."),
            "typedef struct {",
            *(self.c.indent + field for field in [*fields, "int started;"]),
            f"}} {self.net}_state;",
            "",
        ]

    def _function(self, head: str, parameters: Sequence[str], body: list[str], about: str = "") -> list[str]:
        """With `about`, the function is declared in the header under that comment. Otherwise it is static."""
        signature = f"{head}({', '.join(parameters)})"
        if about:
            self.declarations += [*self.c.paragraph(about), f"{signature};", ""]
        code = re.sub(r"/\*.*", "", "\n".join(body))
        names = [re.findall(r"(\w+)(?:\[\w*\])?$", parameter)[0] for parameter in parameters]
        unused = [f"(void){name};" for name in names if not re.search(rf"\b{name}\b", code)]
        body = single_spaced(body)
        return [*self.c.block(signature if about else f"static {signature}", [*unused, *body]), ""]

    def _prepare(self) -> list[str]:
        """Refuses bad inputs, after filling in any defaults."""
        c, count, fills = self.c, len(self.graph.input_nodes), bool(self.graph.defaults)
        body, array = [], "filled" if fills else "in"
        if fills:
            defaults, is_missing = self._defaults()
            table = c.table(np.array(defaults, float), "defaults")
            body += c.loops([("i", count)], [f"filled[i] = {is_missing} ? {table}[i] : in[i];"])
        for first, stop, kind, low, high in self._input_types():
            x = f"{array}[{run_index(first, stop)}]"
            either_end = f"({x} == {c.number(low)}) | ({x} == {c.number(high)})"
            test = self._in_range(x, low, high) if kind == "real" else either_end
            lines = [f"valid &= {test};", *([f"total += {x} == 1;"] if kind == "label" else [])]
            lines = c.loops([("i", stop - first)] if stop - first > 1 else [], lines, stop)
            if kind == "label":
                lines = c.block("", ["long total = 0;", *lines, "valid &= total == 1;"])
            body += lines
        parameters = [self.takes, *([f"{self.T} filled[{count}]"] if fills else [])]
        return self._function(
            f"int {self.net}_prepare", parameters, ["int valid = 1;", *body, "return valid;"]
        )

    def _defaults(self) -> tuple[list[float], str]:
        """Each column's default, or else the value for missing; and the test that `in[i]` is missing."""
        defaults = float_defaults(self.graph)
        return [defaults.get(at, math.nan) for at in range(len(self.graph.input_nodes))], "isnan(in[i])"

    def _input_types(self) -> Sequence[tuple[int, int, str, float, float]]:
        return input_types(self.graph, self.c.dtype)

    def _in_range(self, x: str, low: float, high: float) -> str:
        c, largest = self.c, float(np.finfo(self.c.dtype).max)
        if (low, high) == (-largest, largest):
            return f"fabs{c.suffix}({x}) <= {c.number(high)}"
        return f"({x} >= {c.number(low)}) & ({x} <= {c.number(high)})"

    def _computations(self) -> list[str]:
        program, T, lines = self.parts.program, self.T, []
        clock = [f"const {LONG_LONG} clock[3]"] if self.random else []
        if program.start:
            body = function_body(program.start, self.c, {"next": program.start.outputs})
            lines += self._function(
                f"int {self.net}_start", [self.takes, f"{T} next[]", *clock], self._returning(body)
            )
        parameters = [self.takes, self.gives, *([f"{T} classes[]"] if self.classes else [])]
        if self.recurrent:
            parameters += [f"const {T} memory[]", f"{T} next[]"]
        body = function_body(program, self.c, self.parts.results)
        return lines + self._function(f"int {self.net}_compute", [*parameters, *clock], self._returning(body))

    def _returning(self, body: list[str]) -> list[str]:
        if not any("&undefined)" in line and not line.lstrip().startswith("/*") for line in body):
            return [*body, f"return {self.NET}_OK;"]
        return ["int undefined = 0;", *body, f"return undefined ? {self.NET}_UNDEFINED : {self.NET}_OK;"]

    def _checked_inputs(self, refusal: str) -> tuple[list[str], str]:
        """The first lines of a public function, and the array that then holds the inputs."""
        c, fills = self.c, bool(self.graph.defaults)
        lines = c.block(f"if (!{self.net}_prepare(in{', filled' if fills else ''}))", [f"return {refusal};"])
        return (
            ([*c.array("filled", len(self.graph.input_nodes), 16), *lines], "filled")
            if fills
            else (lines, "in")
        )

    def _public(self) -> list[str]:
        if self.stateful:
            return self._sequences()
        c, net = self.c, self.net
        scratch = c.array("classes", len(self.classes), 16) if self.classes else []
        scratch += [f"const {LONG_LONG} clock[3] = {{seed, row, 0}};"] if self.random else []
        more = f"{', classes' if self.classes else ''}{', clock' if self.random else ''}"
        draws = " The same seed and row give the same random draws." if self.random else ""
        checks, inputs = self._checked_inputs(f"{self.NET}_BAD_INPUT")
        body = [*checks, *scratch, f"return {net}_compute({inputs}, out{more});"]
        about = f"Computes the outputs. `in` and `out` must not overlap.{draws}"
        lines = self._function(f"int {net}_forward", [self.takes, self.gives, *self.draws], body, about)
        for at, (own, refusal) in enumerate(zip(self.classes, self.refusals)):
            body = [
                *self._checked_inputs(refusal)[0],
                *scratch,
                f"{self.gives};",
                f"return {net}_compute({inputs}, out{more}) ? {refusal} : ({own.type})(int)classes[{at}];",
            ]
            about = f"The class of `{own.port.name}` for these inputs."
            lines += self._function(f"{own.type} {own.function}", [self.takes, *self.draws], body, about)
        return lines

    def _sequences(self) -> list[str]:
        c, net, state = self.c, self.net, f"{self.net}_state *state"
        count, clock = len(self.parts.program.states), ", state->clock" if self.random else ""
        body = ["state->started = 0;", *([f"{net}_seed(state, 0, 0);"] if self.random else [])]
        about = "Starts a sequence. Call it before the first step."
        lines = self._function(f"void {net}_reset", [state], body, about)
        if self.random:
            body = ["state->clock[0] = seed;", "state->clock[1] = row;", "state->clock[2] = 0;"]
            about = "Chooses the random draws, after a reset. Sequences with different rows draw differently."
            lines += self._function(
                f"void {net}_seed", [state, f"{LONG_LONG} seed", f"{LONG_LONG} row"], body, about
            )

        checks, inputs = self._checked_inputs(f"{self.NET}_BAD_INPUT")
        more = (
            f"{', later.classes' if self.classes else ''}{', state->memory, later.memory' if count else ''}"
        )
        undefined = [f"return {self.NET}_UNDEFINED;"]
        body = [*checks, f"{net}_state later;"]
        if count:
            body += c.block(f"if (!state->started && {net}_start({inputs}, state->memory{clock}))", undefined)
        body += c.block(f"if ({net}_compute({inputs}, out{more}{clock}))", undefined)
        for field, size in (("memory", count), ("classes", len(self.classes))):
            body += c.loops([("i", size)], [f"state->{field}[i] = later.{field}[i];"]) if size else []
        if not count and not self.classes:
            body.remove(f"{net}_state later;")
        body += [
            *(["state->clock[2]++;"] if self.random else []),
            "state->started = 1;",
            f"return {self.NET}_OK;",
        ]
        about = "Computes one tick. `in` and `out` must not overlap. A tick that fails does not count."
        lines += self._function(f"int {net}_step", [state, self.takes, self.gives], body, about)
        for at, (own, refusal) in enumerate(zip(self.classes, self.refusals)):
            body = [f"return state->started ? ({own.type})(int)state->classes[{at}] : {refusal};"]
            about = f"The class of `{own.port.name}` on the last tick."
            lines += self._function(f"{own.type} {own.function}", [f"const {state}"], body, about)
        return lines


def run_index(first: int, stop: int) -> str:
    """The index of each column from `first` to `stop`, in a loop over `i` if there are several."""
    return str(first) if stop - first == 1 else f"{first} + i" if first else "i"


def word_of(text: str) -> str:
    """The text spelt as a later part of a C name, which need not start with a letter."""
    return ascii_name(f"v_{text}")[2:] or "blank"
