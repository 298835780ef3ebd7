"""The whole front end: source text in, a graph or every error out. Files come through `read`."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache, partial
from importlib import resources

from nndsl import gc_pause
from nndsl.diagnostics import MOST_SHOWN, Diagnostic, Error, Source, Span, error
from nndsl.elaborate import part_calls, port_statements, unreached_code
from nndsl.elaborate.derivative_calls import nudged_names
from nndsl.elaborate.derivative_nodes import differentiate, fold_parameters
from nndsl.elaborate.draft import Draft
from nndsl.elaborate.input_defaults import round_defaults
from nndsl.elaborate.link import link
from nndsl.elaborate.part_files import PartFiles
from nndsl.elaborate.rules import Rules, check_bars
from nndsl.elaborate.scopes import Binding, Scope, Task, defined_twice, placed, report
from nndsl.elaborate.size_estimate import Forecast
from nndsl.elaborate.statements import Blocks, Plan, indexed_names
from nndsl.elaborate.table_statements import read_table
from nndsl.elaborate.training_only import TrainingOnly, training_only
from nndsl.elaborate.undeclared_inputs import declare_undeclared
from nndsl.elaborate.values import Sum, scalars, shape
from nndsl.elaborate.warnings import find_warnings
from nndsl.ir.graph import Graph, Port
from nndsl.limits import TooLarge
from nndsl.syntax import ambiguity
from nndsl.syntax import ast as s
from nndsl.syntax.parser import parse

Reader = Callable[[str], str]
"""Gives the `.nn` text for a path. `importers.used_files.read_used` also imports other formats."""
Parser = Callable[[Source], tuple[s.File, list[Diagnostic]]]
# A program gets a forecast only once it has taken about half a second, and more than its length explains.
PATIENCE, WORK_A_STATEMENT = 200_000, 120


def compile_source(
    source: Source,
    read: Reader,
    *,
    trainable: bool = False,
    claims: Sequence[s.Assert] = (),
    learning: bool = True,
) -> Graph:
    """`trainable` keeps the numbers of each `param` as parameters, where otherwise they are constants.

    `claims` are evaluated as if they stood at the end of the file. Without `learning`, the graph has
    none, and the file's rules are neither compiled nor checked.
    """

    def compiled(source: Source, trainable: bool = False, claims: Sequence[s.Assert] = ()) -> Graph:
        draft = Draft()
        graph = _Program(read, parts, trainable, draft, cache(parse), claims).compile(source, learning)
        parts.spent = parts.spent[0] + draft.work, parts.spent[1] + draft.operations
        return graph

    parts = PartFiles(read, compiled, source.name)
    with gc_pause.paused():
        try:
            return compiled(source, trainable, claims)
        except _Runaway as stop:
            raise stop.args[0] from None
        except RecursionError:
            hint = "brackets, gates and loops all count; name some of the inner parts"
            raise error(f"`{source.name}` is nested too deeply", hint=hint) from None


@cache
def prelude() -> Scope:
    text = resources.files("nndsl.elaborate").joinpath("prelude.nn").read_text("utf-8")
    file, problems = parse(Source("prelude.nn", text))
    if problems:
        raise Error(*problems)
    scope = Scope("file")
    scope.gates = {gate.name.name: (gate, scope) for gate in file.statements if isinstance(gate, s.Gate)}
    return scope


class _Runaway(Exception):
    """Carries the forecast's error past the statement in hand, which is not the one to blame."""


class _Program:
    def __init__(
        self,
        read: Reader,
        parts: PartFiles,
        trainable: bool,
        draft: Draft,
        parsed: Parser,
        claims: Sequence[s.Assert] = (),
        with_rules: bool = False,
    ) -> None:
        self.claims, self.with_rules = claims, with_rules
        self.training_only: TrainingOnly | None = None
        self.read, self.parts, self.draft, self.parsed = read, parts, draft, parsed
        self.problems = self.draft.problems
        self.blocks = Blocks(self.draft, prelude(), trainable)
        self.evaluator = self.blocks.evaluator
        self.files: dict[str, Scope] = {}
        self.used: list[tuple[s.File, Scope]] = []

    def _forecast(self, source: Source) -> None:
        try:
            _Program(
                self.read,
                self.parts,
                self.blocks.trainable,
                Forecast(),
                self.parsed,
                self.claims,
                self.with_rules,
            )._unroll(source)
        except TooLarge as fault:
            raise _Runaway(fault) from None

    def _unroll(self, source: Source) -> s.File:
        draft, scope = self.draft, self.blocks.main
        file, plan = self._open(source, scope)
        statements = file.statements
        draft.other_parts = self.parts.spent if self.parts.inside_a_part and not self.with_rules else None
        for statement in statements:
            if isinstance(statement, s.Inputs):
                plan[:0] = port_statements.declare_inputs(self.evaluator, statement, scope)
            elif isinstance(statement, s.Outputs):
                port_statements.declare_labels(self.evaluator, statement)
                for target in statement.targets:
                    work = partial(port_statements.output, self.evaluator, statement, target, scope)
                    plan.append(Task(target.span, scope, (), work))
        part_calls.inherit_labels(self.evaluator, statements, scope)
        self._excuse(statements, scope)
        if not any(isinstance(st, s.Inputs) or getattr(st, "kind", "") == "input" for st in statements):
            plan[:0] = declare_undeclared(self.evaluator, statements, scope)
        else:
            draft.declared = True
        self._check_exponents(file, scope)
        self.blocks.finish([*plan, self.blocks.declare([*self.claims], scope)])
        return file

    def compile(self, source: Source, learning: bool = True) -> Graph:
        draft, scope = self.draft, self.blocks.main
        draft.patience = PATIENCE + WORK_A_STATEMENT * len(self.parsed(source)[0].statements)
        draft.look_ahead = partial(self._forecast, source)
        file = self._unroll(source)
        part, rules, whole_file = self.training_only, self.blocks.rules, None
        if part and learning and not rules:
            # It has every statement, so its errors and warnings are the ones to show.
            trainable = self.blocks.trainable and not part.has_rules
            again = _Program(self.read, self.parts, trainable, Draft(), self.parsed, self.claims, True)
            whole_file = again.compile(source)
        self.parsed = parse  # Lets go of the syntax trees, which the cycle collector would be slow to free.
        draft.patience = math.inf
        if rules or not part:
            self._check_unreached(file.statements, scope)
        tables = [statement for statement in file.statements if isinstance(statement, s.TableStatement)]
        for fault in check_bars(tables, part):
            report(fault, self.problems)
        comments = file.comments
        del file  # The graph can then take the memory of the syntax trees.

        for name, binding in scope.names.items() if self.problems or not draft.outputs else ():
            if isinstance(binding.value, Sum) and binding.kind == "neuron":
                draft.candidates.append(Port(name, binding.value.args, (), binding.span))
            elif binding.kind in ("neuron", "layer") and binding.value is not None:
                nodes = tuple(map(draft.node, scalars(binding.value)))
                draft.candidates.append(Port(name, nodes, shape(binding.value), binding.span))
        if self.evaluator.cut_offs:
            draft.candidates = [part_calls.labelled(self.evaluator, port) for port in draft.candidates]
        if draft.derivatives:
            differentiate(draft)
        if rules:
            rules.add_inputs()
        elif draft.params and not (self.blocks.trainable or any(array.unknown for array in draft.params)):
            fold_parameters(draft)
        graph = link(draft, source)
        if with_rules := rules and rules.learning(graph):
            graph = with_rules.graph
        for fault in round_defaults(graph):
            report(fault, self.problems)
        whole = not self.problems
        graph.tables = [read_table(table, graph, self.problems, whole) for table in tables]
        if self.problems:
            raise Error(*sorted(self.problems, key=partial(_place, source)))
        graph.comments = comments
        graph.parts = {name: part.signature(name) for name, part in scope.parts.items()}
        graph.arrays, graph.folded_params = draft.arrays, draft.folded_params
        graph.numbers = {
            name: binding.value
            for name, binding in scope.names.items()
            if isinstance(binding.value, int | float | Fraction)
        }
        if rules and with_rules:
            graph = replace(graph, learning=with_rules, warnings=rules.warnings(with_rules))
        elif whole_file and part:
            graph.learning = whole_file.learning if part.has_rules else None
            graph.warnings = whole_file.warnings
        else:
            graph.warnings = find_warnings(graph)
        # These hang from reference cycles, and the cycle collector would be slow to free them.
        for table in (scope.names, draft.nodes, draft.neurons, draft.forms, draft.candidates):
            table.clear()
        return graph

    def _open(self, source: Source, scope: Scope) -> tuple[s.File, Plan]:
        """Parses a file, and declares its gates, those that it uses, and its names."""
        self.files[os.path.normpath(source.name)] = scope
        file, problems = self.parsed(source)
        self.problems += problems
        spans: dict[str, Span] = {}
        for statement in file.statements:
            if isinstance(statement, s.Gate):
                name = statement.name
                if name.name in spans:
                    report(defined_twice(name.name, name.span, spans[name.name]), self.problems)
                spans[name.name] = name.span
                # A gate with a syntax error inside would only bring more errors.
                scope.gates[name.name] = (None if any(_broken(statement.body)) else statement), scope
            elif isinstance(statement, s.Broken) and statement.kind == "gate":
                scope.gates |= {name.name: (None, scope) for name in statement.names}
        for statement in file.statements:
            if isinstance(statement, s.Use):
                try:
                    self._use(statement, source, scope, spans)
                except TooLarge as fault:
                    raise placed(fault, statement.path.span) from None
                except Error as fault:
                    self.evaluator.gates_missing |= statement.alias is None
                    report(placed(fault, statement.path.span), self.problems)
        if scope is self.blocks.main:
            wanted = self._main_statements(file, scope)
            self.blocks.nudged = nudged_names([*self.claims, *wanted], scope)
        else:
            wanted = [st for st in file.statements if getattr(st, "kind", "") in ("const", "param")]
        return file, self.blocks.declare(wanted, scope)

    def _main_statements(self, file: s.File, scope: Scope) -> list[s.Statement]:
        part = self.training_only = training_only(file, self.claims, scope.gates)
        if not part:
            return file.statements
        end = Span(file.source, len(file.source.text), len(file.source.text))
        if not self.with_rules:
            scope.names |= {name: Binding(end, "const") for name in part.names}
            return part.removed_from(file.statements)
        rules = self.blocks.rules = Rules(self.evaluator, part, scope, end)
        self.blocks.caller.in_training = rules.call
        for fault in part.faults:
            report(fault, self.problems)
        return file.statements

    def _use(self, use: s.Use, source: Source, scope: Scope, spans: dict[str, Span]) -> None:
        """`spans` has the place of each gate that the file defines itself."""
        path = os.path.normpath(os.path.join(os.path.dirname(source.name), use.path.value))
        if alias := use.alias:
            if spans.setdefault(alias.name, alias.span) != alias.span:
                raise defined_twice(alias.name, alias.span, spans[alias.name])
            scope.gates[alias.name] = None, scope
            scope.parts[alias.name] = self.parts.part(path, use.path.span)
            return
        if path not in self.files:
            if not path.lower().endswith(".nn"):
                hint = f"to use its whole network as a gate, write `{use.span.brief} as net`"
                raise error("`use` takes gates only from a `.nn` file", hint=hint)
            try:
                text = self.read(path)
            except Error as fault:
                found = fault.diagnostics[0]
                raise Error(
                    replace(found, hint=found.hint or "the path starts from this file's folder")
                ) from None
            file, _ = self._open(Source(path, text), Scope("file"))
            self._excuse(file.statements, self.files[path])
            self._check_exponents(file, self.files[path])
            self.used.append((file, self.files[path]))
        other = self.files[path]
        for name, (gate, home) in list(other.gates.items()):
            if name in other.parts:
                continue
            # The file's own gate hides a used one, as it would a built-in.
            if home is other and scope.gates.setdefault(name, (gate, home))[1] not in (home, scope):
                raise error(f"two used files both define `{name}`", hint="rename one of the gates")

    def _excuse(self, statements: list[s.Statement], scope: Scope) -> None:
        """Names on a line with a syntax error are not reported again as unknown."""
        for broken in _broken(statements):
            inner = [name for statement in broken.body for name in indexed_names(statement)]
            for name in (*broken.names, *inner) if broken.kind != "gate" else ():
                scope.names[name.name] = Binding(name.span, "const")

    def _check_unreached(self, statements: list[s.Statement], scope: Scope) -> None:
        if len(self.problems) >= MOST_SHOWN:
            return
        # With no error so far, the file's plain statements have been evaluated to their ends.
        wanted = [(st, scope) for st in statements if self.problems or isinstance(st, s.Gate | s.Loop)]
        wanted += [(st, home) for file, home in self.used for st in file.statements if isinstance(st, s.Gate)]
        for statement, home in wanted:
            for fault in unreached_code.faults(self.blocks.caller, [statement], home):
                report(fault, self.problems)
            if len(self.problems) >= MOST_SHOWN:
                return

    def _check_exponents(self, file: s.File, scope: Scope) -> None:
        if not file.exponents:
            return
        names = {name for name, binding in scope.names.items() if name != "e" or binding.kind != "undeclared"}
        for fault in ambiguity.exponents(file.exponents, names | set(_inner_names(file.statements))):
            report(fault, self.problems)


def _broken(statements: list[s.Statement]) -> Iterator[s.Broken]:
    for statement in statements:
        if isinstance(statement, s.Broken):
            yield statement
        elif isinstance(statement, s.Loop):
            yield from _broken(statement.body)


def _inner_names(statements: list[s.Statement]) -> Iterator[str]:
    for statement in statements:
        if isinstance(statement, s.Define):
            yield from (target.name.name for target in statement.targets)
        elif isinstance(statement, s.Gate | s.Loop):
            yield from _inner_names(statement.body)
            if isinstance(statement, s.Gate):
                yield from (parameter.name.name for parameter in statement.parameters)


def _place(main: Source, diagnostic: Diagnostic) -> tuple[bool, str, int]:
    span = diagnostic.labels[0].span
    return span.source is main, span.source.name, span.start
