"""Coverage-guided fuzzing, which needs `pip install atheris`:

    python tests/support/fuzz.py TARGET FOLDER -max_total_time=600

TARGET is a key of `TARGETS`. FOLDER keeps the inputs that reached new code, and is best seeded with real
files; an empty one gets the target's samples, if it has any. Each kind of failure is saved beside it once,
and the run goes on. The fuzzer ignores SIGTERM.
"""

import contextlib
import copy
import datetime
import gzip
import hashlib
import io
import json
import os
import random
import re
import signal
import sys
import tempfile
import traceback
import zipfile
from functools import cache
from pathlib import Path

import atheris
import openpyxl

with atheris.instrument_imports(include=["nndsl"]):
    from agreement import agree_everywhere
    from crossed import FEATURES, Crossed
    from freely_nested import anything_goes
    from programs import anything, with_ties
    from routes import command

    import nndsl
    from nndsl.diagnostics import Source
    from nndsl.editor.completion import offers
    from nndsl.editor.highlight import for_terminal
    from nndsl.editor.hover import hover
    from nndsl.editor.project import Project
    from nndsl.elaborate import compiler
    from nndsl.importers import neat_network
    from nndsl.importers.registry import import_file
    from nndsl.importers.vnnlib import with_property
    from nndsl.runtime.native import native_runner  # noqa: F401
    from nndsl.syntax import other_spellings
    from nndsl.syntax.formatter.format_file import format_source
    from nndsl.synth.boolean_formula import read_formulas

SECONDS = 20
SMALL = 2000
"""Nodes or characters. What is larger is only read, since speed finds more than size does."""

SHEET = "xl/worksheets/sheet1.xml"
TWO_BY_TWO = nndsl.parse("input x[2]\nlayer y = relu([[1, 2], [3, -4]] @ x)")
ODD_VALUES = [None, True, "", [], {}, 0.0, 1e308, 5e-324, 10**400, float("nan"), "recurrent", "\ud800\n"]
ODD_VALUES += [*sorted(neat_network.ACTIVATIONS), *neat_network.AGGREGATIONS]


class Hang(BaseException):
    pass


class Steered(random.Random):
    """Draws from the fuzzer's bytes, so that a small change to them is a small change to the program."""

    def __init__(self, data):
        super().__init__(0)
        self.data = iter(data)

    def random(self):
        return next(self.data, 0) / 256


def source(data):
    text = data.decode(errors="ignore")
    compiler.PATIENCE = -(10**9)  # So that even a small program gets a forecast.
    for_terminal(text)
    net = nndsl.parse(text.replace("use", "usa"))
    if len(net.ir.nodes) < SMALL:
        tidy = format_source(net.source)
        assert format_source(tidy) == tidy, "formatting twice differs from formatting once"
        assert must(nndsl.parse, tidy).outputs == net.outputs
        assert net.graph is not None
        compile(net.to_python(), "module", "exec")


def imported(ending):
    def run(data):
        with tempfile.NamedTemporaryFile(suffix=f".{ending}") as file:
            file.write(data)
            file.flush()
            text = import_file(file.name)
        if len(text) < SMALL:
            must(nndsl.parse, text)

    return run


def parts(data):
    """Files that may use each other, parted by form feeds, as the compiler and the editor see them."""
    texts = dict(zip(("net.nn", "part.nn", "third.nn"), data.decode(errors="ignore").split("\f")))
    if any("/" in path for text in texts.values() for path in re.findall("use(.*)", text)):
        return
    project = Project(texts)
    index, (graph, _) = project.index("net.nn"), project.compile("net.nn")
    for mention in index.mentions[len(data) % 7 :: 7]:
        hover(mention, graph)
        offers(index, mention.span.end)
    if symbols := [mention.symbol for mention in index.mentions if mention.symbol]:
        project.rename(symbols[len(data) % len(symbols)], "fresh")


def vnnlib(data):
    with_property(TWO_BY_TWO.ir, Source("a.vnnlib", data.decode(errors="ignore")))


def rows(name, packed):
    def run(data):
        Path(name).write_bytes(packed(data))
        Path("rows.nn").write_text('input a: real = 1\ninput k: {"p", "q"} = "p"\nneuron y = a + k[0]')
        command("run", "rows.nn", "--data", name, allowed=(0, 1))

    return run


@cache
def workbook_parts():
    book = openpyxl.Workbook()
    for row in (["a", "k", "day"], [1.5, "p", datetime.date(2024, 1, 31)], [None, "q", True]):
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def as_workbook(sheet):
    """Nearly every change to the bytes of an archive just breaks its checksum, so this changes the sheet."""
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        for name, content in (workbook_parts() | {SHEET: sheet}).items():
            archive.writestr(name, content)
    return saved.getvalue()


def picture(data):
    text = data.decode(errors="ignore").replace("use", "usa")
    Path("grid.nn").write_text("input x[2, 3]: bipolar\nlayer y = transpose(x)")
    command("run", "grid.nn", f"x={text}", allowed=(0, 1, 2))
    with contextlib.suppress(nndsl.Error):
        nndsl.parse(f'input x[2, 3]: bit\nlayer y = x\ntable {{\nx | y\n"{text}" | "{text}"\n}}').check()
    nndsl.parse(f'layer y = x * pixels("{text}")')


def pasted(data):
    text = data.decode(errors="ignore").replace("use", "usa")
    if other_spellings.is_pasted(text):
        other_spellings.rewritten(text)
    nndsl.parse(text)


def mutated_json(data, most, seed):
    """Nearly every change to the bytes of JSON just breaks its syntax, so this changes a value."""
    rng = random.Random(seed)
    try:
        places = [([tree := json.loads(data)], 0)]
    except ValueError:
        return atheris.Mutate(data, most)
    for parent, key in places:
        if isinstance(inner := parent[key], dict | list):
            places += [(inner, at) for at in (inner if isinstance(inner, dict) else range(len(inner)))]
    (parent, key), (other, at) = rng.choices(places, k=2)
    if rng.random() < 0.1:
        del parent[key]
    else:
        parent[key] = rng.choice([copy.deepcopy(other[at]), rng.choice(ODD_VALUES), rng.randint(-3, 5)])
    return json.dumps(tree).encode()[:most] if rng.random() < 0.9 else atheris.Mutate(data, most)


def must(function, *args):
    try:
        return function(*args)
    except nndsl.Error as fault:
        raise AssertionError(f"{fault}") from None


TARGETS = {
    "nn": source,
    "formula": lambda data: read_formulas(data.decode(errors="ignore")),
    "backends": lambda data: agree_everywhere(nndsl.parse(anything(Steered(data)))),
    "ties": lambda data: agree_everywhere(nndsl.parse(with_ties(Steered(data))), len(data)),
    **{ending: imported(ending) for ending in ("bench", "blif", "pla", "json", "nnet")},
    "everything": lambda data: anything_goes(Steered(data)),
    "parts": parts,
    "vnnlib": vnnlib,
    "xlsx": rows("a.xlsx", as_workbook),
    "zip": rows("a.xlsx", bytes),
    "gz": rows("a.csv.gz", lambda data: gzip.compress(data) if len(data) % 4 else data),
    "picture": picture,
    "pasted": pasted,
}
SAMPLES = {
    "nn": [Crossed(set(FEATURES) - {"part"}).text],
    "parts": [f"{Crossed(FEATURES).text}\f{Crossed(FEATURES).part.text}"],
    "everything": [random.Random(seed).randbytes(200) for seed in range(5)],
    "nnet": [
        "// A\n2,2,1,2,\n2,2,1,\n0,\n-1,-inf,\n1,2,\n0,1,7,\n2,4,9,\n1,2,\n3,4e-1,\n1,\n0,\n1,-1,\n2,\n"
    ],
    "vnnlib": [
        "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0", "Y_1"))
        + "(assert (<= X_0 0.5)) ; a\n(assert (>= X_1 (- 1e-2)))\n"
        "(assert (or (and (>= Y_0 (+ Y_1 (* 2 X_0)))) (not (< Y_1 (/ 1 3)))))"
    ],
    "xlsx": [workbook_parts()[SHEET]],
    "zip": [as_workbook(workbook_parts()[SHEET])],
    "gz": ['a;k\n1,5;"p"\nNA;q\n;\n', gzip.compress(b"a,k\n1,p\n").ljust(32, b"\0")],
    "picture": ["#.# .#.", "### ...,#.. ..#"],
    "pasted": [
        r"$y = \frac{1}{1 + e^{-\sum_{i=1}^{2} w_i x_{i}}} \cdot \sigma\left(\sqrt{x}\right)$",
        "y = sigmoid'(x) + e⁻ˣ + √2 |𝑥1| + ½ logsig(x) => 〖x〗^2",
    ],
}


def main():
    name = sys.argv.pop(1)
    target, folder = TARGETS[name], Path(sys.argv[1]).absolute()
    folder.mkdir(exist_ok=True)
    for at, sample in enumerate([] if any(folder.iterdir()) else SAMPLES.get(name, [])):
        (folder / f"sample{at}").write_bytes(sample if isinstance(sample, bytes) else sample.encode())
    # Targets write files, so they run in a folder of their own.
    sys.argv[1] = str(folder)
    os.chdir(tempfile.mkdtemp(prefix=f"work-{name}-", dir=folder.parent))

    def hang(*_):
        raise Hang

    def one(data):
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            target(data)
        except nndsl.Error as fault:
            assert str(fault)
        except KeyboardInterrupt:
            raise
        except BaseException as fault:  # A panic in a library written in Rust is no `Exception`.
            place = traceback.extract_tb(fault.__traceback__)[-1]
            kind = "hang" if isinstance(fault, Hang) else f"{place} {str(fault)[:30]}"
            found = folder.with_name(f"found-{name}-{hashlib.md5(kind.encode()).hexdigest()[:8]}")
            if not found.exists() or len(data) < found.stat().st_size:
                found.write_bytes(data)
                found.with_suffix(".txt").write_text(traceback.format_exc())
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)

    signal.signal(signal.SIGVTALRM, hang)
    atheris.Setup(sys.argv, one, **{"custom_mutator": mutated_json} if name == "json" else {})
    atheris.Fuzz()


if __name__ == "__main__":
    main()
