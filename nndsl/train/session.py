"""One run of training: choose the rule, learn, write the numbers back, and score the file as written."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from nndsl import gc_pause
from nndsl.diagnostics import Error, Source, error, listing
from nndsl.elaborate.compiler import Reader, compile_source
from nndsl.ir.graph import Graph
from nndsl.runtime.compiled import check_runnable
from nndsl.train import held_out, scores
from nndsl.train import training_rows as rows
from nndsl.train.class_weights import check_balance, classes_of
from nndsl.train.folds import Folds
from nndsl.train.gradient_descent import Descent
from nndsl.train.perceptron_hebb import ExactRule
from nndsl.train.rule_training import train_by_rules
from nndsl.train.trainability import TrainableNetwork
from nndsl.train.training_history import History
from nndsl.train.training_options import EXACT_RULES, Options, Settings, check_options_for_time, settings
from nndsl.train.training_rows import Examples
from nndsl.train.write_back import Blanks


def train(
    source: Source,
    read: Reader,
    X: Any = None,
    Y: Any = None,
    compiled: Graph | None = None,
    **options: Unpack[Options],
) -> tuple[str, History]:
    """The source with each `?` and `param` learnt from `X` and `Y`, a data file, or its own tables.

    `compiled` is the source's graph, which saves compiling it again where no `param` has numbers yet.
    """
    chosen = settings(options)
    ready = compiled and (compiled.learning or (compiled.params and not compiled.folded_params))
    graph = compiled if compiled and ready else compile_source(source, read, trainable=True)
    if graph.learning:
        return train_by_rules(
            graph, X, Y, chosen, lambda text: compile_source(Source(source.name, text), read, learning=False)
        )
    check_runnable(replace(graph, params=[]))
    check_options_for_time(graph, X, chosen)
    examples = (
        rows.from_tables(graph)
        if X is None and Y is None
        else rows.given(graph, X, Y, chosen.targets, chosen.header, chosen.sequence)
    )
    examples.balanced = chosen.balance
    check_balance(
        chosen.balance,
        any(classes_of(p, examples.wanted[:, at]) is not None for p, at in examples.by_target()),
    )
    test = scores.rows_to_test(
        chosen.test,
        lambda: rows.given(graph, *chosen.test_pair, chosen.targets, chosen.header, chosen.sequence),
    )
    return learn(graph, read, examples, test, chosen, cross_validate=isinstance(X, str | os.PathLike))


def learn(
    graph: Graph,
    read: Reader,
    examples: Examples,
    test: scores.TestRows,
    chosen: Settings,
    cross_validate: bool,
) -> tuple[str, History]:
    """With `cross_validate`, it may train again on folds, if there is no other score on new rows."""

    def compiled(text: str) -> Graph:
        return compile_source(Source(graph.source.name, text), read)

    def meets(text: str) -> bool:
        try:
            return scores.missed(compiled(text)) is None
        except Error:  # Rounding may have made a divisor 0.
            return False

    def trained_on(part: Examples) -> Graph:
        again = Descent(
            network, part, replace(chosen, report=None, recorder=None), History(history.rule), blanks.fill
        )
        trained = again.run(meets)
        if again.history.stopped:
            raise KeyboardInterrupt
        return compiled(trained)

    with gc_pause.paused():
        network, blanks = TrainableNetwork(graph, examples.targets), Blanks(graph)
        history = History(_rule(network, chosen), setting=list(examples.notes))
    history.warnings = graph.warnings
    if chosen.recorder:
        chosen.recorder.begin(graph, examples)
    fill = chosen.recorder.writing(blanks.fill) if chosen.recorder else blanks.fill
    if idle := _names_of(graph, np.flatnonzero(network.uses == 0).tolist()):
        history.notes.append(f"no target depends on {listing(idle)}: a number is kept, and a `?` becomes 0")
    by_adam = False
    if history.rule in EXACT_RULES:
        if chosen.balance:
            raise error(f"the {history.rule} rule cannot weigh its rows", hint="use `--rule backprop`")
        text = ExactRule(network, examples, chosen, history).run(fill)
    else:
        with gc_pause.paused():
            descent = Descent(network, examples, chosen, history, fill)
        text = descent.run(meets)
        by_adam = history.rule == "backprop" and descent.adam
        if held := descent.held_out:
            given = held_out.answers_on(
                compiled(blanks.fill(descent.rounding.numbers(held[1], 4))), examples, held[0]
            )
            held_out.add_scores(history, graph, examples, Folds([held[0]], len(examples.x), 0), given)
        elif cross_validate and not (isinstance(test, Examples) or chosen.traced or history.stopped):
            del descent  # It holds two copies of the rows, and so will each fold's.
            held_out.cross_validate(history, network, examples, chosen.seed, trained_on)
    written = compiled(text)
    scores.add_scores(history, written, graph, examples, test)
    history.missed = scores.missed(written) if written.tables else None
    history.exercise = bool(chosen.epochs) and not by_adam
    return text, history


def _names_of(graph: Graph, params: list[int]) -> list[str]:
    wanted = set(params)
    return [
        array.element_name(number) or f"? at {array.span}"
        for array in (graph.params if wanted else ())
        for number in array.numbers
        if number in wanted
    ]


def _rule(network: TrainableNetwork, chosen: Settings) -> str:
    deep = network.hidden_behind()
    smooth = next((head for head in network.heads if not head.is_threshold), None)
    if chosen.rule is None:
        graded = (
            chosen.balance
            or chosen.loss
            or chosen.momentum
            or chosen.optimizer == "adam"
            or (chosen.batch or 1) > 1
        )
        return "backprop" if deep or smooth or graded or network.draws else "perceptron"
    if deep and chosen.rule != "backprop":
        name = network.name(deep.node)
        title = f"the {chosen.rule} rule trains one layer of weighted sums, and `{name}` is more"
        raise network.refusal(
            title, deep.node, "use `--rule backprop`, or give the hidden neurons fixed weights"
        )
    if network.draws and chosen.rule in EXACT_RULES:
        title = f"the {chosen.rule} rule needs a steady sum, and `{network.name(network.draws[0])}` is random"
        raise network.refusal(title, network.draws[0], "use `--rule backprop`, or write `step` in its place")
    if smooth and chosen.rule == "perceptron":
        title = f"the perceptron rule needs a threshold, and `{network.name(smooth.node)}` has none"
        raise network.refusal(
            title, smooth.node, "write it with `step` or `bipolar_step`, or use `--rule delta`"
        )
    return chosen.rule
