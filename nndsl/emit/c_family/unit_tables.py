"""A large irregular program as tables with a row for each neuron, and one loop over them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nndsl.emit.c_family.expressions import whole_rows
from nndsl.emit.c_family.language import Language
from nndsl.ir.numbers import floats, to_float
from nndsl.ir.ops import COMPARISONS
from nndsl.passes.lowered_program import Program
from nndsl.passes.schedule import Unit, schedule


def tabled_body(program: Program, language: Language, results: dict[str, Sequence[int]]) -> list[str]:
    plan, inputs, states = schedule(program), len(program.graph.input_nodes), len(program.states)
    units = [(group.kind, group.op, unit) for group in plan.groups for unit in group.units]
    scales = plan.decimal_scales
    leaves = [*range(inputs), *(state.node for state in program.states), *plan.constants, *scales]
    slots = {node: at for at, node in enumerate([*leaves, *(unit.target for _, _, unit in units)])}

    def copied(count: int, line: str) -> list[str]:
        return language.loops([("i", count)], [line], len(slots)) if count else []

    def positions(nodes: Sequence[int], name: str) -> str:
        return language.table(np.array([slots[node] for node in nodes] or [0]), name)

    lines = [
        *language.paragraph(
            "The inputs, any delays and constants, and then each neuron in the tables' order."
        ),
        *language.array("values", max(1, len(slots))),
        *copied(inputs, f"values[i] = {language.inputs}[i];"),
        *copied(states, f"values[{inputs} + i] = memory[i];"),
    ]
    if plan.constants:
        constants = language.table(np.array(list(plan.constants.values())), "constants")
        lines += copied(len(plan.constants), f"values[{inputs + states} + i] = {constants}[i];")
    for index, node in scales.items():
        count, most = len(node.args), language.number(to_float(node.value))
        gathered = copied(count, f"terms[i] = values[{positions(node.args, 'scale_sources')}[i]];")
        scale = f"values[{slots[index]}] = decimal_scale(terms, {count}, {most});"
        lines += language.block("", [*language.array("terms", count), *gathered, scale])
    if units:
        sources = positions([node for _, _, unit in units for node in unit.sources], "sources")
        lines += language.loops([("i", len(units))], _unit(language, units, sources, len(leaves)), len(slots))
    if plan.checks:
        checked = language.defined(f"values[{positions(plan.checks, 'checks')}[i]]", "")
        lines += copied(len(plan.checks), language.discarded(checked))
    for name, nodes in results.items():
        lines += copied(len(nodes), f"{name}[i] = values[{positions(nodes, f'{name}_sources')}[i]];")
    return lines


def _unit(language: Language, units: list[tuple[str, str, Unit]], sources: str, first: int) -> list[str]:
    """The body of the loop: a weighted sum, and then the operation that the row names."""
    weights, whole, streams = [], list[float](), []
    biases = np.zeros(len(units))
    for at, (kind, _, unit) in enumerate(units):
        own = floats(unit.weights) if kind in ("dense", "sparse") else np.ones(len(unit.sources))
        if kind == "decimal":
            # Its weights and bias go in the table `whole`, so its row records only where they start.
            (row,), one = whole_rows([[*unit.weights, unit.bias]])
            streams.append(len(whole))
            whole += [one, *row]
        else:
            streams.append(int(unit.bias) if kind == "draw" else 0)
            biases[at] = 0 if kind == "draw" else to_float(unit.bias)
        weights.append(own)
    starts = language.table(np.cumsum([0, *map(len, weights)]), "starts")
    terms = np.concatenate([*weights, [0.0]])
    each = f"for ({language.counter('term', f'{starts}[i]', len(terms))}; term < {starts}[i + 1]; term++)"
    lines = [
        language.scalar("total", f"{language.table(biases, 'biases')}[i]", changes=True),
        *language.block(
            each, [f"total += {language.table(terms, 'weights')}[term] * values[{sources}[term]];"]
        ),
    ]
    if any((unit.scale, unit.offset) != (1, 0) for _, _, unit in units):
        scales = language.table(np.array([unit.scale for _, _, unit in units], float), "scales")
        offsets = language.table(np.array([unit.offset for _, _, unit in units], float), "offsets")
        lines.append(f"total = {scales}[i] * total + {offsets}[i];")

    kinds = [(kind if kind in ("pair", "draw", "decimal") else "", op) for kind, op, _ in units]
    codes = {kind: code for code, kind in enumerate(dict.fromkeys(kinds))}
    a, b = (f"values[{sources}[{starts}[i]{more}]]" for more in ("", " + 1"))
    cases = []
    for (kind, op), code in codes.items():
        if kind == "decimal":
            places = np.array([place if own == "decimal" else 0 for place, (own, _) in zip(streams, kinds)])
            table, place = language.table(np.array(whole), "whole"), f"{language.table(places, 'places')}[i]"
            widest = max(len(unit.sources) for own, _, unit in units if own == "decimal")
            count = f"{starts}[i + 1] - {starts}[i]"
            body = [
                *language.array("terms", widest),
                *language.block(each, [f"terms[term - {starts}[i]] = values[{sources}[term]];"]),
                f"total = on_paper({table}, {place} + 1, terms, {count}, {table}[{place}]);",
            ]
        elif kind == "draw":
            keys = np.array([key if own == "draw" else 0 for key, (own, _) in zip(streams, kinds)], np.uint64)
            body = [f"total = {language.functions[op]}({language.table(keys, 'streams')}[i], clock);"]
        elif kind == "pair":
            body = [f"total = {a} * {b};" if op == "mul" else f"total = {language.functions[op]}({a}, {b});"]
        elif op:
            argument = language.defined("total", "") if op in COMPARISONS else "total"
            body = [f"total = {language.functions[op]}({argument});"]
        else:
            continue
        cases += language.block(f"case {code}:", [*body, "break;"])
    if cases:
        table = language.table(np.array([codes[kind] for kind in kinds]), "operations")
        lines += language.block(f"switch ({table}[i])", [*cases, "default:", f"{language.indent}break;"])
    return [*lines, f"values[{first} + i] = total;"]
