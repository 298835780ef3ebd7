"""Coverage-guided fuzzing, which needs `pip install atheris`:

    python tests/support/fuzz.py TARGET FOLDER -max_total_time=600

TARGET is nn, formula, bench, blif, pla, json, backends or ties. FOLDER keeps the inputs that reached new
code, and is best seeded with real files. Each kind of failure is saved beside it once, and the run
goes on.
"""

import copy
import hashlib
import json
import random
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["nndsl"]):
    from agreement import agree_everywhere
    from programs import anything, with_ties

    import nndsl
    from nndsl.editor.highlight import for_terminal
    from nndsl.elaborate import compiler
    from nndsl.importers import neat_network
    from nndsl.importers.registry import import_file
    from nndsl.runtime.native import native_runner  # noqa: F401
    from nndsl.syntax.formatter.format_file import format_source
    from nndsl.synth.boolean_formula import read_formulas

SECONDS = 10
SMALL = 2000
"""Nodes or characters. What is larger is only read, since speed finds more than size does."""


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
    **{ending: imported(ending) for ending in ("bench", "blif", "pla", "json")},
}


def main():
    name = sys.argv.pop(1)
    folder = Path(sys.argv[1])
    folder.mkdir(exist_ok=True)

    def hang(*_):
        raise Hang

    def one(data):
        signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
        try:
            TARGETS[name](data)
        except nndsl.Error as fault:
            assert str(fault)
        except (Exception, Hang) as fault:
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
