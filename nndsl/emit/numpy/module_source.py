"""Writes a network as a Python module that needs only numpy."""

from __future__ import annotations

import ast
import os
import re
import symtable
import textwrap
from collections import Counter
from collections.abc import Sequence
from functools import cache
from importlib import resources
from typing import Any

import numpy as np

from nndsl import gc_pause
from nndsl.diagnostics import printable
from nndsl.emit import statement_order
from nndsl.emit.numpy import function_bodies, module_helpers, module_operations, python_spelling
from nndsl.emit.numpy.module_arrays import Arrays
from nndsl.emit.numpy.module_calls import Calls
from nndsl.emit.seal import sealed
from nndsl.ir.graph import Graph
from nndsl.ir.port_forms import chosen_nodes
from nndsl.passes.decimal_ties import snapped
from nndsl.passes.lower import lower
from nndsl.passes.lowered_program import Program, Ties

BLOCK_BYTES = 1 << 27
WINDOW_CELLS, LEAST_WINDOW_ROWS = 1 << 19, 16
MODULES = ("math", "operator", "re", "secrets", "unicodedata")
IMPORTS = {
    "collections": ("Counter", "defaultdict"),
    "collections.abc": ("Sequence",),
    "fractions": ("Fraction",),
    "typing": ("Any",),
    "numpy.lib.stride_tricks": ("sliding_window_view",),
    "numpy.typing": ("ArrayLike", "NDArray"),
}
LOCALS = ("inputs", "state", "clock", "classes", "values", "entry", "at", "neuron", "_", "_fill")
GENERATED = ("evaluate", "DEFAULTS", "CLASSES")


@gc_pause.paused()
def module_source(graph: Graph, dtype: str) -> str:
    """The same text on every run."""
    chosen = chosen_nodes(graph.outputs)
    roots = graph.output_nodes if graph.delays else [*graph.output_nodes, *chosen]
    if dtype == "float64":
        program = snapped(lower(graph, roots, dtype, Ties.DECIMAL))
    else:
        program = lower(graph, roots, dtype, Ties.ROUNDED)
    module = _Module(program, len(graph.output_nodes), alone=True)
    tables = [
        line for name, values in module.arrays.values.items() for line in python_spelling.array(name, values)
    ]
    return sealed(module.source(tables))


@gc_pause.paused()
def module_namespace(program: Program) -> dict[str, Any]:
    """The module, loaded. Its arrays are handed over as they are, since printing a large one is slow."""
    module = _Module(program, len(program.outputs), alone=False)
    namespace: dict[str, Any] = {}
    source = module.source([])
    with np.errstate(over="ignore"):
        exec(compile(source, "<nndsl module>", "exec"), namespace)
        for name, values in module.arrays.values.items():
            namespace[name] = values.astype(program.dtype) if values.dtype.kind == "f" else values
    return namespace


@cache
def _helpers(features: frozenset[str]) -> dict[str, tuple[str, set[str]]]:
    """The text of each definition that a module with these features may get, and the names that it uses."""
    found = {}
    for name, lines in _definitions().items():
        kept = []
        for line in lines:
            code, _, conditions = line.partition("  # if ")
            wanted = [condition.rpartition(" ") for condition in conditions.split(", ") if condition]
            if all((feature in features) != bool(negated) for negated, _, feature in wanted):
                kept.append(code)
        found[name] = "\n".join(kept), _names_in("\n".join(kept))
    return found


@cache
def _definitions() -> dict[str, list[str]]:
    found = {}
    for file in ("module_helpers.py", "module_operations.py"):
        source = resources.files(__package__).joinpath(file).read_text("utf-8")
        lines = source.splitlines()
        for node in ast.parse(source).body:
            if isinstance(node, ast.FunctionDef | ast.ClassDef):
                found[node.name] = lines[node.lineno - 1 - len(node.decorator_list) : node.end_lineno]
    return found


def _names_in(code: str) -> set[str]:
    """The names that code reads from its module. Comments and text do not count."""
    module = symtable.symtable(code, "<nndsl module>", "exec")
    names, scopes = set(), [module]
    for scope in scopes:
        names |= {s.get_name() for s in scope.get_symbols() if s.is_global() and s.is_referenced()}
        scopes += scope.get_children()
    return names


class _Module:
    def __init__(self, program: Program, count: int, alone: bool) -> None:
        """The first `count` of the program's outputs are the plain ones; any others are for `evaluate`.

        A module that stands `alone` has no library around it to prepare its inputs.
        """
        self.program, self.graph, self.count, self.alone = program, program.graph, count, alone
        self.names = python_spelling.Names(
            {
                *vars(module_helpers),
                *vars(module_operations),
                *module_helpers.__annotations__,
                *LOCALS,
                *GENERATED,
            }
        )
        self.arrays = Arrays(program, self.names)
        self.steps: list[str] = []
        self.values = len(program.nodes)
        self.tabled = statement_order.statement_count(program) > statement_order.MOST_LINES
        self.classes = program.outputs[count:] not in ([], program.outputs[:count])
        self.parts = 0
        """How many expressions the outputs are."""
        self.code = self._tick() if self.graph.delays else self._network()

    def _body(
        self, program: Program, table: str, results: list[list[int]], optional: bool = False
    ) -> function_bodies.Body:
        if statement_order.statement_count(program) <= statement_order.MOST_LINES:
            return function_bodies.lines_body(program, self.names, self.arrays, results, optional)
        body, expressions, steps, self.values = function_bodies.tables_body(
            program, self.names.new(table), results
        )
        self.steps += steps
        return function_bodies.Body(body, expressions)

    def _head(self, name: str, more: list[str], gives: str, last: Sequence[str] = ()) -> list[str]:
        clock = ["clock: Any"] if self.program.random else []
        return python_spelling.bracketed(
            f"def {name}(", ["inputs: Array", *more, *clock, *last], f") -> {gives}:"
        )

    def _network(self) -> list[str]:
        plain, chosen = self.program.outputs[: self.count], self.program.outputs[self.count :]
        wanted = [plain, chosen] if self.classes else [plain]
        body, results, later = self._body(self.program, "STEPS", wanted, self.classes)
        self.parts = max(map(len, results))
        if self.classes:
            body += ["    if not classes:", *python_spelling.kept(_returned(results[0], " " * 8)), *later]
        head = self._head("network", [], "list[Array]", ["classes: bool"] if self.classes else [])
        return [*head, *body, *python_spelling.kept(_returned(results[-1], "    "))]

    def _tick(self) -> list[str]:
        program = self.program
        body, results, _ = self._body(program, "STEPS", [program.outputs, [s.next for s in program.states]])
        lists = [line for result in results for line in _returned(result, " " * 8, "", ",")]
        lines = [
            *self._head("network", ["state: Array"], "list[list[Array]]"),
            '    """One tick: the outputs, and what the delays are to remember."""',
            *body,
            *python_spelling.kept(["    return [", *lists, "    ]"]),
        ]
        values = self.values
        first: list[str] = []
        body = []
        if program.start:
            body, (first,), _ = self._body(program.start, "START", [program.start.outputs])
        self.values = values
        return [
            *lines,
            "",
            "",
            *self._head("first_state", [], "list[Array]"),
            '    """What the delays give on the first tick."""',
            *body,
            *python_spelling.kept(_returned(first, "    ")),
        ]

    def _block(self) -> int:
        """Rows enough that numpy's cost for a call is small beside its work, and few enough for the cache."""
        names = self.program.names.values()
        layers = Counter(neuron.base for neuron in names if neuron.layer and not self.tabled)
        widest = max(layers.values(), default=1)
        block = 16384 if widest < 8 else 4096 if widest <= 32 else 1024
        if self.arrays.window_cells:
            # All that a window covers is copied out at once, which is quick only within the cache.
            block = min(block, max(LEAST_WINDOW_ROWS, WINDOW_CELLS // self.arrays.window_cells))
        return max(1, min(block, BLOCK_BYTES // (self.values * np.dtype(self.program.dtype).itemsize)))

    def _docstring(self) -> str:
        name = os.path.basename(self.graph.source.name)
        about = " ".join([*statement_order.opening_comments(self.graph), f"Generated by nndsl from {name}."])
        # Wrapped before it is escaped, so that no line ends inside an escape.
        wrapped = textwrap.fill(" ".join(printable(about).split()), 80)
        text = wrapped.replace("\\", "\\\\").replace('"', '\\"')
        return (
            f'"""{text}"""'
            if python_spelling.fits(text.rpartition("\n")[2] + '""""""')
            else f'"""{text}\n"""'
        )

    def source(self, tables: list[str]) -> str:
        graph = self.graph
        calls = Calls(self.program, self.alone, self.classes, self.parts == 1, self._block())
        known = _helpers(calls.features)
        code = re.sub(r'#.*|""".*', "", "\n".join([*self.code, *(s for s in self.steps if "_Step(" in s)]))
        # Searched and not parsed, since that would take a large network as long again as compiling it.
        waiting = [name for name in re.findall(r"(?<![\w.\"])\w+(?=[(,])", code) if name in known]
        if self.steps:
            waiting.append("_Step")
        if any(values.dtype == object for values in self.arrays.values.values()):
            waiting.append("DecimalSums")
        waiting += [*calls.copied, *_names_in("\n".join(calls.functions))]
        used: set[str] = set()
        while waiting:
            if (name := waiting.pop()) not in used:
                used.add(name)
                waiting += known[name][1] if name in known else ()

        head = [self._docstring(), "", *(f"import {name}" for name in MODULES if name in used)]
        for module, names in IMPORTS.items():
            if module == "numpy.lib.stride_tricks":
                head += ["", "import numpy as np"]
            if wanted := [name for name in names if name in used or name in ("Any", "NDArray")]:
                head.append(f"from {module} import {', '.join(wanted)}")
        head.append("")
        for name, columns in (("INPUTS", graph.input_names), ("OUTPUTS", graph.output_names)):
            start = f"{name} = (" if columns else f"{name}: tuple[str, ...] = ("
            head += python_spelling.statement(start, map(python_spelling.string, columns), ")")
        head += calls.constants(used)
        head.append("Array = NDArray[Any]")
        public = [known[name][0] for name in known if name in used and name[0] != "_"]
        private = [known[name][0] for name in known if name in used and name[0] == "_"]
        first, rest = calls.functions[: calls.public], calls.functions[calls.public :]
        parts = ["\n".join(head), "\n".join(self.code), *first, *public, *rest, *private]
        data = "\n".join([*tables, *self.steps])
        # A formatter wants two blank lines after a definition, so the seal must find one here.
        return "\n\n\n".join([*parts, data]) + "\n" if data else "\n\n\n".join(parts) + "\n\n"


def _returned(expressions: list[str], indent: str, word: str = "return ", end: str = "") -> list[str]:
    pieces = [piece for expression in expressions for piece in expression.split(", ")]
    return python_spelling.listed(f"{word}[", pieces, f"]{end}", indent)
