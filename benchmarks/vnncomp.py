"""Instances of the verification competition, VNN-COMP, each run as a command, with its start and loading."""

import csv
import json
import statistics
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from .networks import corpus
from .results import NotRun

FOLDER = "corpus/proofs"
DECIDED = ("proved", "false")
MARABOU = "from maraboupy.MarabouMain import main; main()"


class Target(NamedTuple):
    title: str
    seconds: float
    may_miss: int = 0


SETS = {"acasxu": Target("ACAS Xu", 30), "mnistfc": Target("MNIST", 60, 6), "safenlp": Target("safeNLP", 20)}


class Instance(NamedTuple):
    network: Path
    property: Path
    known: str
    """The published verdict, if there is one."""


class Run(NamedTuple):
    status: str
    seconds: float


def instances(name):
    rows = csv.DictReader(corpus.read(f"{FOLDER}/instances.csv").splitlines())
    folder = corpus.locate(FOLDER)
    return [
        Instance(folder / row["network"], folder / row["property"], row["known"])
        for row in rows
        if row["property"].startswith(f"{name}/")
    ]


def _run(words, seconds, read):
    started = time.perf_counter()
    try:
        done = subprocess.run(
            [sys.executable, *map(str, words)], capture_output=True, text=True, timeout=seconds
        )
        status = read(done.stdout)
    except subprocess.TimeoutExpired:
        status = "undecided"
    return Run(status, time.perf_counter() - started)


def by_nndsl(instance, seconds):
    def read(text):
        verdicts = json.loads(text)["files"][0]["verdicts"] if text else []
        return verdicts[0]["status"] if verdicts else "error"

    words = ["-m", "nndsl", "check", instance.network, instance.property, "--format", "json"]
    return _run([*words, "--timeout", seconds], seconds + 2, read)


def by_marabou(instance, seconds):
    """With its default options, which use one core."""

    def read(text):
        lines = text.splitlines()
        return "proved" if "unsat" in lines else "false" if "sat" in lines else "error"

    return _run(["-c", MARABOU, instance.network, instance.property, "--verbosity", 0], seconds, read)


def _summary(runs, limit):
    """An instance that is not decided in time counts as taking the whole limit."""
    solved = [run.seconds for run in runs if run.status in DECIDED and run.seconds <= limit]
    median = statistics.median([*solved, *[limit] * (len(runs) - len(solved))])
    return len(solved), f"{len(solved)} | {median:.2f} | {max(solved, default=0):.1f}"


def measure(name, timeout=None, marabou=False):
    """Prints each instance as it ends. Gives the rows of a table, and whether the target was missed."""
    if marabou and not find_spec("maraboupy"):
        raise NotRun("maraboupy is not installed")
    title, limit, may_miss = SETS[name]
    limit, tools = timeout or limit, [by_nndsl, *([by_marabou] if marabou else [])]
    results, wrong = {}, False
    for instance in instances(name):
        results[instance] = runs = [tool(instance, limit) for tool in tools]
        verdicts = {instance.known, *(run.status for run in runs)}
        differ = verdicts.issuperset(DECIDED)
        wrong |= differ or runs[0].status == "error"
        shown = "; Marabou: ".join(f"{run.status} in {run.seconds:.2f} s" for run in runs)
        note = f" (THE VERDICTS DIFFER; published: {instance.known or 'none'})" if differ else ""
        print(f"{instance.network.stem} {instance.property.stem}: {shown}{note}", file=sys.stderr, flush=True)
    groups = {title: list(results)}
    if name == "mnistfc":
        for network in dict.fromkeys(instance.network for instance in results):
            groups[f"{title}, {network.stem}"] = [each for each in results if each.network == network]
    rows, solved = [], _summary([runs[0] for runs in results.values()], limit)[0]
    for heading, members in groups.items():
        cells = [_summary(runs, limit)[1] for runs in zip(*(results[each] for each in members))]
        rows.append(f"| {heading} | {len(members)} | {limit:g} | {' | '.join(cells)} |")
    return rows, wrong or solved < len(results) - may_miss


def heading(marabou):
    columns = ["Set", "Instances", "Limit, s", "Decided", "Median, s", "Slowest, s"]
    columns += ["Marabou: decided", "Median, s", "Slowest, s"] if marabou else []
    return f"| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}"
