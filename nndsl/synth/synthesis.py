"""`synthesize` and `threshold_weights`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TypedDict, Unpack

from nndsl import files, verify
from nndsl.diagnostics import Error, Source, check_options, error
from nndsl.elaborate.compiler import compile_source
from nndsl.syntax.formatter.format_file import format_source
from nndsl.synth import net_source, result_checks, specification
from nndsl.synth.goal import UNLIMITED, Rules
from nndsl.synth.search import smallest
from nndsl.synth.search_budget import Budget
from nndsl.synth.threshold_identification import Weights, contradiction, least_weights, separate
from nndsl.synth.threshold_net import Net

SECONDS = 60


class Options(TypedDict, total=False):
    bits: str | None
    """A truth table, first input most significant, with `-` for don't care and a comma between outputs."""
    outputs: str | Sequence[str] | None
    """Which columns of a CSV table are outputs."""
    header: bool | None
    """Whether a CSV table's first row names its columns."""
    max_fan_in: int | None
    depth: int | None
    gates: str | Sequence[str] | None
    """Any of and, or, not, nand and nor."""
    bipolar: bool
    timeout: float


def threshold_weights(bits: str) -> Weights | None:
    """The least whole weights, and the bias, of a neuron that fires when its sum is at least 0."""
    table, *others = specification.bit_strings(bits)
    if others:
        raise error("one neuron has one truth table", hint="for several outputs, use `synthesize`")
    if _pulls_both_ways(table):
        return None
    return least_weights(*specification.whole_goal([table]).of(0), Budget(SECONDS, 0))


def _pulls_both_ways(table: str) -> bool:
    """Whether some input turns the output on in one row and off in another, as most tables have."""
    on, off = int(table.replace("-", "0"), 2), int(table.translate({48: "1", 49: "0", 45: "0"}), 2)
    for place in range(len(table).bit_length() - 1):
        step = 1 << place
        raised = int(("0" * step + "1" * step) * (len(table) // (2 * step)), 2)
        if on & off >> step & raised and off & on >> step & raised:
            return True
    return False


def synthesize(formula: str | os.PathLike[str] | None = None, **options: Unpack[Options]) -> str:
    """The text of the smallest network found for a formula, for a file's truth table, or for `bits`."""
    check_options("synthesize", options, Options.__annotations__)
    rules, budget = result_checks.rules_of(options), Budget(result_checks.seconds(options, SECONDS), 0)
    bits = options.get("bits")
    if bits is not None and formula is None:
        task = specification.from_bits(bits)
    elif bits is None and isinstance(formula, str | os.PathLike):
        task = specification.task_of(
            os.fspath(formula), result_checks.words(options.get("outputs")), options.get("header")
        )
    else:
        raise error("give a formula, a file or `bits`, and only one of them", hint='as in "a xor b"')
    task.bipolar = task.bipolar or bool(options.get("bipolar"))
    reasons = [_reason(task, output, budget) for output in range(len(task.outputs))]
    # Each output is a neuron, and the first neuron of all can see only the inputs.
    fewest = len(reasons) + all(reasons)
    reason = next(filter(None, reasons), [])
    if reason and rules.depth == 1 and not rules.gates:
        name = task.outputs[reasons.index(reason)]
        hint = "allow a depth of 2 or more; the result then shows which rows are to blame"
        raise error(f"no single neuron can compute `{name}`, so one layer is not enough", hint=hint)
    net, least = smallest(task.goal, task.as_written if task.formulas else None, rules, fewest, budget)
    if net is None:
        raise _none_found(budget)
    result_checks.confirm(rules.allow(net) and (task.goal is None or task.goal.met_by(net)))
    summary = [f"{net_source.size_of(net, rules.levels(net))}."]
    summary += [f"This is proved least{_conditions(rules)}." if least else "This is not proved least."]
    summary += ["The search ran out of time."] * (budget.timed_out and not least)
    written = _program(task, net, rules, net_source.comments(*summary), reason)
    report = verify.check(
        compile_source(Source("<synthesized>", written), files.read_text), result_checks.PROOF_SECONDS
    )
    # A claim too wide to decide whole still stands on the proof of each rewrite.
    result_checks.confirm(all(verdict.status != "false" for verdict in report.verdicts))
    return written


def _reason(task: specification.Task, output: int, budget: Budget) -> list[str]:
    """Why one neuron cannot give this output, or nothing."""
    if task.goal is None or separate(*(table := task.goal.of(output)), budget):
        return []
    times = contradiction(*table)
    return (
        net_source.why_not_one(*table, times, task.inputs, task.outputs[output], task.bipolar)
        if times
        else []
    )


def _none_found(budget: Budget) -> Error:
    hint = "allow more depth or more fan-in" + ", or more time" * budget.timed_out
    return error("no network was found within these limits", hint=hint)


def _conditions(rules: Rules) -> str:
    limits = [f"{', '.join(rules.gates).upper()} gates"] * bool(rules.gates)
    limits += [f"fan-in at most {rules.fan_in}"] * (rules.fan_in < UNLIMITED)
    limits += ["two layers" if rules.layered else f"depth at most {rules.depth}"] * (rules.depth < UNLIMITED)
    return f" for {' and '.join(limits)}" if limits else ""


def _program(task: specification.Task, net: Net, rules: Rules, summary: list[str], reason: list[str]) -> str:
    names = dict(enumerate(task.inputs)) | dict(zip(net.outputs, task.outputs))
    hidden = [node for node in net.order() if node not in names]
    names |= zip(hidden, net_source.fresh_names("h", names.values()))
    spelling = dict(zip(task.variables, task.inputs))
    readings = [
        f"Read as: {y} = {formula.written(spelling)}" for y, formula in zip(task.outputs, task.formulas)
    ]
    lines = [*net_source.comments(task.title, *readings), *summary, *["#"] * bool(reason), *reason]
    lines += [
        f"input {net_source.declared(task.inputs, sized=True)}: {'bipolar' if task.bipolar else 'bit'}",
        "",
    ]
    lines += net_source.neuron_lines(net, names, names if task.bipolar else (), rules.gates)
    lines += ["", f"output {net_source.declared(task.outputs, sized=False)}"]
    as_bit = "({} > 0)" if task.bipolar else "{}"
    spelling = {variable: as_bit.format(name) for variable, name in spelling.items()}
    for output, formula in zip(task.outputs, task.formulas):
        lines.append(f"assert {as_bit.format(output)} == {formula.written(spelling, inner=True)}")
    if task.goal and not task.formulas:
        lines += ["", *net_source.table_lines(task.goal, task.inputs, task.outputs, task.bipolar)]
    return format_source("\n".join(lines) + "\n", check=False)
