"""The jobs that the page asks for. They take and give what JSON can hold, and need no server or thread."""

from __future__ import annotations

import math
import os
import sys
import traceback
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any

from nndsl import draw, verify
from nndsl.diagnostics import MOST_SHOWN, Diagnostic, Error, Source, Span
from nndsl.elaborate.compiler import compile_source
from nndsl.emit.numpy.module_source import module_source
from nndsl.importers.used_files import read_used
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import to_float
from nndsl.playground import samples, views
from nndsl.playground.blanks import reopened
from nndsl.playground.controls import Inputs, counterexample_ticks
from nndsl.playground.folder import named_data, read_inside, stamp, uploaded
from nndsl.playground.heat_maps import heat_maps
from nndsl.playground.knobs import find_knob
from nndsl.playground.training_form import in_page_words, suggested
from nndsl.playground.zero_weights import zero_weights
from nndsl.runtime.compiled import check_runnable
from nndsl.syntax import line_ends
from nndsl.syntax.formatter.format_file import format_source

Answer = dict[str, Any]

FIRST_LOOK_SECONDS = 1.0
"""Each claim gets this long at first, so that a hard one does not keep the others' verdicts waiting."""
PROOF_SHARE = 0.8
"""The claims that are then undecided share this much of the time after which the job is ended."""


class PageRequest:
    """Each public method is a job, and returns its last answer."""

    def __init__(self, folder: str, request: dict[str, Any], send: Callable[[Answer], None]) -> None:
        self.folder, self.request, self.send = os.path.abspath(folder), request, send
        self.source = Source(request.get("name", "network.nn"), request["text"])
        self.stamps: dict[str, str] = {}
        """For each file that `use` has asked for."""

    def _read(self, path: str) -> str:
        """A file that was opened in the page comes before one on disk."""
        if path in (opened := self.request.get("opened", {})):
            return str(opened[path])
        self.stamps[path] = stamp(self.folder, path)
        return read_inside(self.folder, path, or_example=bool(self.request.get("example")))

    def _compiled(self, text: str) -> Graph:
        return compile_source(Source(self.source.name, text), self._read)

    def _graph(self) -> Graph:
        return compile_source(self.source, self._read)

    def _offset(self, at: int) -> int:
        """In UTF-16 units, as the page counts."""
        return len(self.source.text[:at].encode("utf-16-le", "replace")) // 2

    def _place(self, span: Span) -> Answer:
        """An empty span is widened, so that it can be seen."""
        if span.source is not self.source:
            return {}
        start = max(0, min(span.start, span.end - 1))
        return {"start": self._offset(start), "end": self._offset(span.end), "line": span.line}

    def _problem(self, found: Diagnostic) -> Answer:
        places = [self._place(label.span) for label in found.labels]
        elsewhere = f" (in {found.labels[0].span})" if places and not places[0] else ""
        fix = found.fix if places and places[0] else None
        hint = in_page_words(found.hint or "")
        words = {"severity": found.severity, "title": found.title + elsewhere, "hint": hint, "fix": fix}
        return words | next(filter(None, places), {})

    def view(self) -> Answer:
        answer: Answer = {"suggested": suggested(self.source.text)}
        problems: list[Diagnostic] = []
        try:
            graph = self._graph()
            problems += graph.warnings
            answer |= self._pictures(graph, problems)
        except Error as fault:
            problems[:0] = fault.diagnostics
        shown = [self._problem(found) for found in problems[:MOST_SHOWN]]
        return answer | {"problems": shown, "used": self.stamps}

    def _pictures(self, graph: Graph, problems: list[Diagnostic]) -> Answer:
        request, seed = self.request, self.request.get("seed", 0)
        zeros = [] if graph.untrained else zero_weights(graph, request.get("dragged", []))
        diagram = partial(draw.diagram, graph, expand=bool(request.get("expand")), seed=seed, zeros=zeros)
        known = samples.still_fitting(graph, request.get("samples", [])) + samples.of_tables(graph)
        inputs = Inputs(graph, request.get("ticks", []), known)
        answer: Answer = {
            "inputs": inputs.controls(),
            "outputs": [],
            "timed": bool(graph.delays),
            "random": graph.random,
            "rules": bool(graph.learning),
            "trainable": bool(graph.params or graph.folded_params or graph.learning),
            "file": views.file_table(inputs),
            "maps": {},
        }
        if graph.untrained:
            note = "Each `?` is a weight that is still to be learnt. Press Train."
            return answer | {"svg": diagram().svg, "table": {"note": note}}
        check_runnable(graph)
        # A neuron may be undefined at one input and fine at the next, so the controls must stay.
        try:
            svg = diagram(values=inputs.values()).svg
            answer["outputs"] = views.outputs(inputs, seed)
        except Error as fault:
            problems[:0] = fault.diagnostics
            svg = diagram().svg
        try:
            table = views.truth_table(inputs, seed)
        except Error as fault:
            table = {"note": f"No table, since {fault.diagnostics[0].title}."}
        maps = heat_maps(inputs, request.get("axes", []), request.get("chosen"))
        return answer | {"svg": svg, "table": table, "maps": maps}

    def used(self) -> Answer:
        """The stamps of the files that a view has used, as they are now."""
        return {"used": {path: stamp(self.folder, path) for path in self.request["paths"]}}

    def knob(self) -> Answer:
        """The page writes the number itself, so that no step of a drag waits for an answer."""
        slot, *_ = knob = find_knob(self._graph(), tuple(self.request["key"]), self._compiled)
        return knob._asdict() | {
            "slot": {
                "start": self._offset(slot.sign.start),
                "end": self._offset(slot.end),
                "value": slot.value,
                "plus": slot.start(negative=False),
                "minus": slot.start(negative=True),
                "after": slot.after,
            }
        }

    def check(self) -> Answer:
        try:
            graph = self._graph()
        except Error:
            return {"note": "Claims are checked once the errors are gone."}
        if not graph.claims and not any(table.columns for table in graph.tables):
            return {"note": "Add an `assert` or a `table`, and it is checked here as you type."}
        if graph.untrained:
            return {"note": "Claims are checked once each `?` has been learnt."}
        verdicts = verify.check(graph, FIRST_LOOK_SECONDS).verdicts
        if left := sum(verdict.status == "undecided" for verdict in verdicts):
            self.send({"claims": [self._verdict(graph, verdict) for verdict in verdicts], "working": True})
            verdicts = verify.check(graph, PROOF_SHARE * self.request.get("seconds", 60) / left).verdicts
        return {"claims": [self._verdict(graph, verdict) for verdict in verdicts]}

    def _verdict(self, graph: Graph, verdict: verify.Verdict) -> Answer:
        # The commands that repeat a counterexample would run the file on disk, not this text.
        example = verdict.counterexample
        lines = replace(example, commands=()).lines() if example else ()
        words: Answer = {
            "status": verdict.status,
            "text": verdict.claim[:200],
            "how": in_page_words("\n".join(filter(None, [verdict.how, str(verdict.standing or ""), *lines]))),
            "ticks": None,
        }
        # A claim about a gate has the gate's inputs, which the page cannot set.
        with suppress(KeyError):
            words["ticks"] = example and counterexample_ticks(graph, example)
        return words | (self._place(verdict.span) if verdict.span else {})

    def train(self) -> Answer:
        """A whole run, or only the given `step`. `learnt` has the text before and after the last training."""
        from nndsl.playground import training

        request, source = self.request, self.source
        if learnt := request.get("learnt"):
            source = Source(source.name, reopened(learnt["blank"], learnt["filled"], source.text))
        self.send({"blank": source.text})
        with ExitStack() as stack:
            data, typed = None, request.get("options", {})
            if file := request.get("data"):
                data = stack.enter_context(uploaded(file["name"], file["base64"]))
            elif typed.get("data"):
                data = named_data(self.folder, typed["data"])
            if step := request.get("step"):
                return training.one_step(source, self._read, data, typed, step)
            return training.whole_run(source, self._read, data, typed, self.send)

    def open(self) -> Answer:
        """The text of a `.nn` file, or of any network that `nndsl import` reads."""
        with uploaded(self.request["file"]["name"], self.request["file"]["base64"]) as path:
            return {"text": line_ends.plain(read_used(path))}

    def format(self) -> Answer:
        return {"text": format_source(self.source.text, name=self.source.name)}

    def python(self) -> Answer:
        graph = self._graph()
        check_runnable(graph)
        return {"text": module_source(graph, "float64")}

    def svg(self) -> Answer:
        return {"text": self._pictures(self._graph(), [])["svg"]}


def _finite(value: Any) -> Any:
    """The value with each infinity clamped and each NaN made 0, since JSON has neither."""
    if isinstance(value, Fraction):
        value = to_float(value)
    if isinstance(value, float):
        return 0 if math.isnan(value) else max(min(value, 1e308), -1e308)
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return [_finite(item) for item in value] if isinstance(value, list | tuple) else value


def _last_answer(folder: str, request: dict[str, Any], send: Callable[[Answer], None]) -> Answer:
    try:
        return dict(getattr(PageRequest(folder, request, send), request["job"])())
    except Error as fault:
        return {"failure": in_page_words(fault.diagnostics[0].summary)}
    except MemoryError:
        return {"failure": "This needs more memory than the playground allows."}
    except ModuleNotFoundError as fault:
        return {"failure": f"This needs {fault.name}, which this playground does not have."}
    except Exception as fault:
        traceback.print_exc()
        where = "browser's console" if sys.platform == "emscripten" else "terminal"
        return {"failure": f"nndsl failed on this ({type(fault).__name__}). The {where} has the details."}


def answer_job(folder: str, request: dict[str, Any], send: Callable[[Answer], None]) -> None:
    """Does `request["job"]`, and sends each of its answers. It may read the files in `folder`."""

    def send_finite(answer: Answer) -> None:
        send(_finite(answer))

    send_finite(_last_answer(folder, request, send_finite))
