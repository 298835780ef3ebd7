"""One run of training: choose the rule, learn, write the numbers back, and score the file as written."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Unpack

from nndsl import collector
from nndsl.backends.compiled import check_runnable
from nndsl.diagnostics import Error, Source, listing
from nndsl.frontend.program import Reader, compile_source
from nndsl.ir.graph import Graph
from nndsl.train import examples as rows
from nndsl.train import scores
from nndsl.train.classic import Classic
from nndsl.train.examples import Examples
from nndsl.train.fill import Blanks
from nndsl.train.history import History
from nndsl.train.options import EXACT_RULES, Options, Settings, settings
from nndsl.train.shape import Shape


def train(
    source: Source, read: Reader, X: Any = None, Y: Any = None, **options: Unpack[Options]
) -> tuple[str, History]:
    """The source with each `?` and `param` learnt from `X` and `Y`, a data file, or its own tables."""
    chosen = settings(options)
    graph = compile_source(source, read, trainable=True)
    check_runnable(replace(graph, params=[]))
    examples = rows.from_tables(graph) if X is None and Y is None else rows.given(graph, X, Y, chosen.target)
    test = None
    if chosen.test is not None:
        pair = isinstance(chosen.test, tuple | list) and len(chosen.test) == 2
        test = rows.given(graph, *(chosen.test if pair else (chosen.test, None)), chosen.target)
    return learn(graph, read, examples, test, chosen)


def learn(
    graph: Graph, read: Reader, examples: Examples, test: Examples | None, chosen: Settings
) -> tuple[str, History]:
    def compiled(text: str) -> Graph:
        return compile_source(Source(graph.source.name, text), read)

    def meets(text: str) -> bool:
        try:
            return scores.missed(compiled(text)) is None
        except Error:  # Rounding may have made a divisor 0.
            return False

    with collector.paused():
        shape, blanks = Shape(graph, examples.targets), Blanks(graph)
        history = History(_rule(shape, chosen), setting=[*examples.notes, *(test.notes if test else ())])
    if idle := [p.name or f"? at {p.span}" for p in graph.params if p.node not in shape.moving]:
        history.notes.append(f"no target depends on {listing(idle)}: a number is kept, and a `?` becomes 0")
    if history.rule in EXACT_RULES:
        text = Classic(shape, examples, chosen, history).run(blanks.fill)
    else:
        from nndsl.train.descent import Descent  # Importing LLVM is slow.

        with collector.paused():
            descent = Descent(shape, examples, chosen, history)
        text = descent.run(blanks.fill, meets)
    written = compiled(text)
    history.scores = scores.scores(written, shape, examples)
    history.test_scores = scores.scores(written, shape, test) if test else []
    history.missed = scores.missed(written) if written.tables else None
    return text, history


def _rule(shape: Shape, chosen: Settings) -> str:
    deep = shape.hidden_behind()
    smooth = next((head for head in shape.heads if not head.fires), None)
    if chosen.rule is None:
        graded = chosen.loss or chosen.optimizer == "adam" or (chosen.batch or 1) > 1
        return "backprop" if deep or smooth or graded else "perceptron"
    if deep and chosen.rule != "backprop":
        title = (
            f"the {chosen.rule} rule trains one layer of weighted sums, and `{shape.name(deep.node)}` is more"
        )
        raise shape.refusal(
            title, deep.node, "use `--rule backprop`, or give the hidden neurons fixed weights"
        )
    if smooth and chosen.rule == "perceptron":
        title = f"the perceptron rule needs a threshold, and `{shape.name(smooth.node)}` has none"
        raise shape.refusal(
            title, smooth.node, "write it with `step` or `bipolar_step`, or use `--rule delta`"
        )
    return chosen.rule
