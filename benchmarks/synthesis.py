"""The targets of `synth` and `minimize`: python -m benchmarks.synthesis [--timeout SECONDS] [CIRCUIT ...].

Naming circuits, such as c6288, runs only those. They come from the folder that NNDSL_CORPUS names.
"""

import argparse
import itertools
import os
import shutil
import subprocess
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np

import nndsl
from benchmarks.measure import timed
from nndsl.synth.threshold_identification import all_rows

FAN_IN = 14
ABC_SECONDS = 90
MOST_NEURONS = {"c6288": 736, "c7552": 600}
CIRCUITS = Path(os.environ.get("NNDSL_CORPUS", ""), "corpus/circuits")


def show(what, figure, target):
    print(f"{what:58} {figure!s:>10}   target {target}", flush=True)


def text(bits):
    return "".join("01"[int(bit)] for bit in bits)


def four_input_classes():
    """One table of each of the 222 kinds that differ by more than the order and polarity of their wires."""
    rows, tables = all_rows(4), all_rows(16)
    least = np.arange(1 << 16)
    for order, flips in itertools.product(itertools.permutations(range(4)), range(16)):
        moved = (1 << np.arange(16)[::-1]) @ tables[([8, 4, 2, 1] @ rows[list(order)]) ^ flips]
        least = np.minimum(least, np.minimum(moved, moved ^ 0xFFFF))
    return [f"{table:016b}" for table in np.unique(least)]


def small_targets():
    def accepted(rows):
        return sum(nndsl.threshold_weights(f"{table:0{rows}b}") is not None for table in range(1 << rows))

    show("threshold functions of three inputs", accepted(8), 104)
    seconds, found = timed(partial(accepted, 16))
    show("threshold functions of four inputs", found, 1882)
    show("  seconds for all 65,536 tables", f"{seconds:.1f}", "under 20")
    random, times = np.random.default_rng(0), []
    for largest in (3, 10, 100, 1000, 10**6) * 10:
        sums = random.integers(-largest, largest + 1, 12) @ all_rows(12)
        wanted = sums >= np.quantile(sums, random.uniform(0.1, 0.9))
        seconds, (weights, bias) = timed(partial(nndsl.threshold_weights, text(wanted)))
        assert ((weights @ all_rows(12) + bias >= 0) == wanted).all()
        times.append(seconds)
    show("slowest of 50 threshold functions of 12 inputs, seconds", f"{max(times):.3f}", "under 1")
    runs = [timed(partial(nndsl.synthesize, bits=table)) for table in four_input_classes()]
    show("classes of four inputs proved least", sum("is proved least" in n.source for _, n in runs), 222)
    show("  slowest, seconds", f"{max(seconds for seconds, _ in runs):.1f}", "none")
    for name, bits in (("XOR", "0110"), ("XNOR", "1001"), ("full adder", "01101001,00010111")):
        show(f"{name}, neurons", len(nndsl.synthesize(bits=bits).ir.neurons), 2)
    for inputs in range(2, 9):
        net = nndsl.synthesize(bits=text(all_rows(inputs).sum(axis=0) % 2))
        show(f"parity of {inputs}, neurons", len(net.ir.neurons), inputs.bit_length())
    eight = nndsl.load(Path(__file__).parent.parent / "examples/logic/xnor_eight.nn")
    show("eight-neuron XNOR minimised, neurons", len(eight.minimize().ir.neurons), 2)
    for name, target in (("rd53.pla", 3), ("9sym.pla", 2)) if CIRCUITS.is_dir() else ():
        show(f"{name}, neurons", len(nndsl.synthesize(str(CIRCUITS / "pla" / name)).ir.neurons), target)


def abc_verdict(path, net):
    """Inputs and outputs are matched by position, since a name such as `22` has to change."""
    if not (abc := shutil.which("berkeley-abc") or shutil.which("abc")):
        return "not installed"
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(path, Path(folder, "old.bench"))
        net.export(Path(folder, "new.blif"))
        command = [abc, "-c", "cec -n -T 1000 -C 1000000 old.bench new.blif"]
        try:
            said = subprocess.run(
                command, cwd=folder, capture_output=True, text=True, timeout=ABC_SECONDS
            ).stdout
        except subprocess.TimeoutExpired:
            return "undecided"
    return (
        "equivalent" if "are equivalent" in said else "DIFFERENT" if "NOT EQUIVALENT" in said else "undecided"
    )


def circuit(path, timeout):
    old = nndsl.load(path)
    seconds, new = timed(partial(old.minimize, max_fan_in=FAN_IN, timeout=timeout))
    levels, fan_in = (
        nx.dag_longest_path_length(new.graph, weight=None),
        max(n for _, n in new.graph.in_degree),
    )
    figures = len(old.ir.neurons), len(new.ir.neurons), levels, fan_in, f"{seconds:.1f}"
    target = f"at most {MOST_NEURONS[path.stem]} in under 120 s" if path.stem in MOST_NEURONS else ""
    return row(path.stem, *figures, abc_verdict(path, new), target)


def row(*cells):
    return "{:8}{:>8}{:>9}{:>8}{:>8}{:>9}  {:15}{}".format(*cells).rstrip()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("circuits", nargs="*")
    parser.add_argument("--timeout", type=float, default=100)
    given = parser.parse_args()
    if not given.circuits:
        small_targets()
    paths = {path.stem: path for path in CIRCUITS.glob("iscas85/*.bench")}
    if missing := set(given.circuits) - paths.keys() or not paths:
        parser.error(f"no such circuit: {', '.join(missing)}" if paths else "NNDSL_CORPUS is not set")
    chosen = sorted((paths[name] for name in given.circuits or paths), key=lambda path: -path.stat().st_size)
    print(row("circuit", "before", "neurons", "levels", "fan-in", "seconds", "ABC", "target"), flush=True)
    with ProcessPoolExecutor(2) as pool:
        for line in pool.map(partial(circuit, timeout=given.timeout), chosen):
            print(line, flush=True)


if __name__ == "__main__":
    main()
