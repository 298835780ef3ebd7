"""How long `nndsl check` takes on the proofs that have a target: `python -m benchmarks.proofs [NAME...]`."""

import argparse
import re
import sys
import time
from pathlib import Path

import nndsl

from . import vnncomp
from .networks import corpus
from .results import NotRun

EXAMPLES = Path(__file__).parent.parent / "examples"
FAULT = 0x9E3779B97F4A7C15, 0xD1B54A32D192ED03


def adder(faulty=False):
    """The adder of the examples on 64 bits. The fault turns over one bit of the sum, on one input."""
    text = (EXAMPLES / "logic/adders.nn").read_text("utf-8").replace("const N = 4", "const N = 64")
    if not faulty:
        return text
    planted = f"""
        neuron right, carry = adder(a, b)
        neuron trigger = (number(a) == {FAULT[0]}) & (number(b) == {FAULT[1]})
        layer s = [right[:37], right[37] ^ trigger, right[38:]]"""
    return text.replace("neuron s, carry = adder(a, b)", planted)


def multiplier():
    return corpus.program("c6288") + "assert number(p) == number(a) * number(b)\n"


def property_3(text):
    """With the published property, that "clear of conflict" never has the lowest score, as an `assert`."""
    graph = nndsl.parse(text).ir
    x, y = graph.inputs[0].name, graph.outputs[0].name
    published = corpus.read("corpus/networks/acasxu/prop_3.vnnlib")
    ends = re.findall(r"\(assert \(([<>]=) X_(\d) (\S+)\)\)", published)
    box = ", ".join(f"{x}[{at}] {sign} {end}" for sign, at, end in ends)
    return f"{text}\nassert {y}[0] > min({y}[1:]) when {box}\n"


def acasxu_1_9():
    return nndsl.load(corpus.locate("corpus/networks/acasxu/ACASXU_run2a_1_9_batch_2000.onnx")).source


CASES = {
    "adder": ("64-bit adder", adder, "proved", 5),
    "fault": ("64-bit adder with a fault on one input", lambda: adder(faulty=True), "false", None),
    "c6288": ("c6288 multiplies", multiplier, "proved", 60),
    "property3": ("ACAS Xu 1_1, property 3", lambda: property_3(corpus.program("acasxu")), "proved", 8),
    "violated": ("ACAS Xu 1_9, property 3", lambda: property_3(acasxu_1_9()), "false", None),
}


def measure(title, make, wanted, target):
    """Whether the target was missed."""
    text = make()
    started, used = time.perf_counter(), time.process_time()
    (verdict,) = nndsl.parse(text).check().verdicts
    seconds, cpu = time.perf_counter() - started, time.process_time() - used
    aim = f"{wanted} in under {target} s" if target else wanted
    print(f"{title}: {verdict.status} in {seconds:.2f} s, {cpu:.2f} s of CPU (target: {aim}) {verdict.how}")
    return verdict.status != wanted or seconds > (target or seconds)


def main(arguments):
    names = [*CASES, *vnncomp.SETS]
    parser = argparse.ArgumentParser("python -m benchmarks.proofs", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(names)}; by default all")
    parser.add_argument("--timeout", type=float, help="seconds for an instance of the competition")
    parser.add_argument("--marabou", action="store_true", help="run Marabou on those instances too")
    options = parser.parse_args(arguments)
    if unknown := set(options.names) - set(names):
        parser.error(f"there is no {unknown.pop()}; choose from {', '.join(names)}")
    missed, table = False, []
    for name in options.names or names:
        try:
            if name in CASES:
                missed |= measure(*CASES[name])
            else:
                rows, short = vnncomp.measure(name, options.timeout, options.marabou)
                table, missed = table + rows, missed or short
        except NotRun as reason:
            print(f"{name}: not run: {reason}")
    if table:
        print("", vnncomp.heading(options.marabou), *table, sep="\n")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
