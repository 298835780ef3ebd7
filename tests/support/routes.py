"""Every command, Python call and editor feature, each held to a `Crossed` program's own arithmetic.

    python tests/support/routes.py [ROUTE...]

tries the features alone, in pairs and all together, and prints each kind of refusal and failure once.
"""

import contextlib
import copy
import io
import itertools
import os
import pickle
import re
import shlex
import sys
import tempfile
import traceback
from pathlib import Path
from xml.etree import ElementTree

import command_line
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
from agreement import onnx_session
from crossed import FEATURES
from crossed_case import Case, same
from generated_code import CompiledC, InNode
from maths_oracle import slope
from programs import module_of

import nndsl
from nndsl.editor.completion import offers
from nndsl.editor.highlight import NnLexer
from nndsl.editor.hover import hover
from nndsl.editor.project import Project

ROUTES = {}


class Refused(Exception):
    """A command has ended with an error message."""


def route(function):
    ROUTES[function.__name__] = function
    return function


def command(*words, allowed=(0,)):
    done = command_line.command(words, status=None)
    if done.exit_code not in allowed:
        assert "rror:" in done.stderr, f"status {done.exit_code}: {done.output}"
        raise Refused(done.stderr)
    return done.stdout


@route
def back_ends(case):
    for backend in ("interpreter", "numpy", "native"):
        case.agrees(case.net.compile(backend))


@route
def evaluate(case):
    given = {"x": case.rows[0, :4].reshape(case.program.shape), "a": case.rows[0, 4]}
    given |= {"k": "u" if case.rows[0, 5] else "v v"} if "label" in case.has else {}
    tries = [(given, case.rows[0]), *([({}, case.program.default_row())] if "default" in case.has else [])]
    for (inputs, row), net in itertools.product(tries, (case.net, None)):
        got = net.evaluate(**inputs) if net else module_of(case.net).evaluate(**inputs)
        assert np.shape(got["h"]) == case.program.hidden
        same(np.r_[got["s"], np.ravel(got["h"])], case.program.outputs([row])[0, : 1 + np.size(got["h"])])


@route
def start(case):
    for net in (case.net, module_of(case.net)):
        run = net.start(1)
        same([run.step(row) for row in case.rows[:3]], case.wanted[:3])
        same(copy.deepcopy(run).step(case.rows[3]), case.wanted[3])
        run.reset()
        same(run.step(case.rows[0]), case.wanted[0])


@route
def with_params(case):
    assert {name: array.tolist() for name, array in case.net.params.items()} == {
        name: array.tolist() for name, array in case.program.params.items()
    }
    others = {name: array + 0.25 for name, array in case.program.params.items()}
    net, wanted = case.net.with_params(**others), case.program.outputs(case.rows, **others)
    net.save("other.nn")
    for each in (net, nndsl.load("other.nn"), pickle.loads(pickle.dumps(net))):
        case.agrees(each, wanted)
    frame, rows = case.frame(holes=True)
    same((net.simulate if "delay" in case.has else net.forward)(frame), case.program.outputs(rows, **others))


@route
def graph(case):
    assert set(case.net.inputs) <= set(case.net.graph)
    case.agrees(nndsl.from_graph(case.net.graph))


@route
def population(case):
    others = {"w": -case.program.params["w"]}
    nets = nndsl.population([case.net, case.net.with_params(**others)])
    wanted = np.stack([case.wanted, case.program.outputs(case.rows, **others)])
    run = nets.start()
    same(np.stack([run.step([row, row]) for row in case.rows], axis=1), wanted)
    if "delay" not in case.has:
        same(nets.forward(case.rows), wanted)
        if "default" in case.has:
            frame, rows = case.frame(holes=True)
            same(nets.forward(frame)[0], case.program.outputs(rows))


@route
def frames(case):
    frame, rows = case.frame(holes=True)
    for net in (case.net, module_of(case.net)):
        same((net.simulate if "delay" in case.has else net.forward)(frame), case.program.outputs(rows))


@route
def dask(case):
    same(case.net.forward(da.from_array(case.rows, chunks=(4, -1))).compute(scheduler="sync"), case.wanted)
    frame, rows = case.frame(holes=True)
    same(case.net.forward(dd.from_pandas(frame, 2)).compute(scheduler="sync"), case.program.outputs(rows))


@route
def copies(case):
    os.mkdir("inner")
    case.net.save("inner/saved.nn")
    case.agrees(nndsl.load("inner/saved.nn"))
    stored = [pickle.dumps(net) for net in (case.net, case.net.compile("numpy"))]
    with contextlib.chdir("inner"):
        for net in (*map(pickle.loads, stored), copy.copy(case.net), copy.deepcopy(case.net)):
            case.agrees(net)


@route
def data_files(case):
    frame, rows = case.frame(holes=True)
    frame.to_parquet("in.parquet")
    frame.to_csv("in.csv.gz", index=False, na_rep="NA")
    frame.rename(columns=lambda name: re.sub(r"\W", "_", name)).to_csv("in.csv", index=False, na_rep="NA")
    for name in ("in.parquet", "in.csv.gz", "in.csv"):
        case.printed(
            command(case.runs, "net.nn", "--data", name, "--format", "csv"), case.program.outputs(rows)
        )


@route
def typed(case):
    case.printed(command(case.runs, "net.nn", *case.typed(6), "--format", "csv"), case.wanted)
    for extra in (["--trace"], ["--trace", "--expand"], ["--show", "K,h,c"], ["--format", "json"], []):
        assert command(case.runs, "net.nn", *case.typed(), *extra)
    if "default" in case.has:
        ticks = ["--ticks", 1] if "delay" in case.has else []
        wanted = case.program.outputs([case.program.default_row()])
        case.printed(command(case.runs, "net.nn", *ticks, "--format", "csv"), wanted)


@route
def until_stable(case):
    assert command("simulate", "net.nn", *case.typed(), "--until-stable", "--ticks", 9, "--all")


@route
def table(case):
    assert command("table", "net.nn", "--explain")
    text = command("table", "net.nn", "--format", "csv")
    frame = pd.read_csv(io.StringIO(text))
    rows = frame[list(case.net.inputs[:5])].to_numpy(float)
    rows = np.c_[rows, frame["k"] == "u", frame["k"] != "u"] if "label" in case.has else rows
    wanted = case.program.outputs(rows)
    if "bits" in case.has or not {"conv", "label"} & case.has:  # Corners tie in a pool and between classes.
        case.printed(text, wanted)
    assert command("table", "net.nn", "--sums", "--expand") and case.net.table(hidden=True)


@route
def check(case):
    ticks = ["--ticks", 2] if "delay" in case.has else []
    asked = ["check", "net.nn", "--timeout", 5, *ticks]
    assert "proved" in command(*asked, "--assert", "abs(s) <= 3")
    seen = case.wanted[:2, 0].max() if ticks else case.wanted[:, 0].max()
    refuted = command(*asked, "--assert", f"s < {seen - 0.01:.4f}", allowed=(1,))
    assert ": false: " in refuted
    if repeat := re.search("repeat: nndsl (.*)", refuted):
        again = pd.read_csv(io.StringIO(command(*shlex.split(repeat[1]), "--format", "csv")))
        assert again["s"].iloc[-1] >= seen - 0.0101


@route
def bounds(case):
    low, high = case.net.bounds("h", 0.5, ticks=6 if "delay" in case.has else None)
    seen = case.wanted[:, 1 : 1 + low.size].reshape(-1, *case.program.hidden)
    assert (low <= seen + 1e-9).all() and (seen <= high + 1e-9).all()


@route
def equals(case):
    assert "proved" in command("check", "net.nn", "--equals", "net.nn", "--timeout", 5)
    case.net.with_params(w=-case.program.params["w"]).save("other.nn")
    differs = abs(case.program.outputs(case.rows, w=-case.program.params["w"]) - case.wanted).max() > 0.02
    for within in ([], ["--within", 0.01]) if differs else ():
        assert "false" in command(
            "check", "other.nn", "--equals", "net.nn", "--timeout", 5, *within, allowed=(1,)
        )


@route
def train(case):
    targets = np.arange(6) % 2
    if "rule" not in case.has:
        Path("net.nn").write_text(re.sub("output .*", "", case.program.text) + "output s\n")
    frame, rows = case.frame(holes=True)
    frame.assign(s=targets).to_csv("in.csv", index=False, na_rep="NA")
    os.mkdir("out")
    words = ["train", "net.nn", "--data", "in.csv", "--epochs", 1, "--force", "-o", "out/trained.nn"]
    if "rule" in case.has:
        for extra in ([], ["--trace"]):
            command(*words, *extra)
            for name, array in case.program.learnt(rows, targets).items():
                same(nndsl.load("out/trained.nn").params[name], array)
        return
    command(*words)
    words += ["--optimizer", "sgd", "--batch", 6, "--rate", 0.1, "--loss", "squared"]
    for extra in ([], ["--trace"]):
        command(*words, *extra)
        for name, array in case.program.params.items():

            def loss(array, name=name):
                return ((case.program.outputs(rows, **{name: array})[:, 0] - targets) ** 2).mean() / 2

            same(nndsl.load("out/trained.nn").params[name], array - 0.1 * slope(loss, array), 1e-4)


@route
def compiled(case):
    for runner in (module_of(case.net), CompiledC.of(case.net), InNode.of(case.net)):
        if runner:
            case.agrees(runner)
    for ending in ("py", "c", "mjs"):
        command("compile", "net.nn", "-o", f"out.{ending}")


@route
def onnx(case):
    command("export", "net.nn", "-o", "out.onnx")
    case.agrees(onnx_session(case.net, "float64"))
    command("import", "out.onnx", "-o", "back.nn")
    for name in ("back.nn", "out.onnx"):
        case.agrees(back := nndsl.load(name))
        assert (back.inputs, back.outputs) == (case.net.inputs, case.net.outputs)


@route
def blif(case):
    command("export", "net.nn", "-o", "out.blif")
    case.agrees(back := nndsl.parse(command("import", "out.blif")))
    assert "label" in case.has or (back.inputs, back.outputs) == (case.net.inputs, case.net.outputs)


@route
def latex(case):
    command("export", "net.nn", "-o", "out.tex")
    assert r"\mathbf{h}" in Path("out.tex").read_text()
    command("draw", "net.nn", "-o", "out.tikz")
    assert r"\begin{tikzpicture}" in Path("out.tikz").read_text()


@route
def draw(case):
    for extra in ([], ["--expand"], ["--focus", "s"], case.typed()):
        ElementTree.fromstring(command("draw", "net.nn", *extra))
    assert "digraph" in command("draw", "net.nn", "--format", "dot")


@route
def plot(case):
    inputs = case.typed(6) if "delay" in case.has else ["--x", "a", "--y", case.net.inputs[1]]
    for extra in (inputs, ["--show", "K"], ["--show", "h", *case.typed()]):
        ElementTree.fromstring(command("plot", "net.nn", *extra))


@route
def minimize(case):
    small = nndsl.parse(command("minimize", "net.nn", "--timeout", 1), "small.nn")
    assert (small.inputs, small.outputs) == (case.net.inputs, case.net.outputs)
    frame, rows = case.frame(holes=True)
    same((small.simulate if small.ir.delays else small.forward)(frame), case.program.outputs(rows))


@route
def synth(case):
    rows, first = np.unique(case.rows, axis=0, return_index=True)
    wanted = case.wanted[first, : 1 + np.prod(case.program.hidden)]
    kinds = [["u" if row[5] else '"v v"'] if "label" in case.has else [] for row in rows]
    lines = [
        " ".join([*(f"{x:g}" for x in row[:5]), *kind, "|", *(f"{y:g}" for y in out)])
        for row, kind, out in zip(rows, kinds, wanted)
    ]
    header = "x a k | s h" if "label" in case.has else "x a | s h"
    Path("net.nn").write_text("\n".join([case.program.text, "table {", header, *lines, "}"]))
    made = nndsl.parse(command("synth", "net.nn", "--timeout", 1), "made.nn")
    same(made.forward(rows), wanted)
    assert (made.inputs, made.outputs) == (case.net.inputs, case.net.outputs[: wanted.shape[1]])


@route
def fmt(case):
    Path("net.nn").write_text(case.program.text.replace(", ", " ,  ").replace(" = ", "="))
    command("fmt", "net.nn")
    command("fmt", "--check", "net.nn")
    case.agrees(nndsl.load("net.nn"))


@route
def editor(case):
    path, text = os.path.abspath("net.nn"), case.program.text
    project = Project({path: text})
    index, (graph, _) = project.index(path), project.compile(path)
    pieces = list(NnLexer().get_tokens_unprocessed(text))
    assert "".join(piece for *_, piece in pieces) == text and "Error" not in str(pieces)
    for mention in index.mentions:
        name, option = mention.span.text, text[mention.span.end] == "="
        if not option:
            assert hover(mention, graph), f"no hover for {name}"
        if mention.symbol and not option:
            assert mention.symbol.span.text == name
        if not mention.defines:
            words = [offer.word for offer in offers(index, mention.span.start + 1)[1]]
            assert name + ("=" if option else "") in words, f"{name} is not offered"
    for symbol in dict.fromkeys(mention.symbol for mention in index.mentions if mention.symbol):
        spans, texts = project.rename(symbol, "fresh"), dict(project.texts)
        for source, start, end in reversed(spans):
            texts[source.name] = texts[source.name][:start] + "fresh" + texts[source.name][end:]
        for name, renamed in texts.items():
            Path(name).write_text(renamed)
        case.agrees(nndsl.load(path).compile("interpreter"), case.wanted[:2], case.rows[:2])


def mixtures():
    yield from (set(some) for count in (0, 1, 2) for some in itertools.combinations(FEATURES, count))
    for left_out in ((), ("draw",), ("delay",), ("draw", "delay"), ("draw", "rule"), ("draw", "label")):
        yield from (set(FEATURES) - {*left_out, *more} for more in ((), ("bits",)))


def main(names):
    seen = set()
    for seed, features in enumerate(mixtures()):
        for name in names:
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                try:
                    ROUTES[name](Case(features, seed))
                    continue
                except (nndsl.Error, Refused) as refusal:
                    kind = text = "refused: " + re.search("rror: (.*)", str(refusal))[1]
                except Exception as fault:
                    kind, text = str(traceback.extract_tb(fault.__traceback__)[1:3]), traceback.format_exc(-3)
            if (key := (name, re.sub(r"`[^`]*`|\d+", "", kind) if kind == text else kind)) not in seen:
                seen.add(key)
                print(f"== {name} {sorted(features)} seed {seed}: {text}", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ROUTES)
