"""Chooses a back end by the size of the job."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from enum import IntEnum
from functools import cache

from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array
from nndsl.runtime.engine import Clock, Engine, InterpreterEngine, Stepper
from nndsl.runtime.filtered_engine import FilteredEngine
from nndsl.runtime.float_runner import Attempt, Job, NumpyRunner, Runner
from nndsl.runtime.sequence_engine import SequenceEngine

# Rough costs in seconds. Only their ratios matter, and being out by a few times costs little.
LLVM_START, LLVM_STARTED = 0.1, 0.01
NUMPY_CALL = 2e-6
NUMPY_ROW = 1e-9
STEP_ON_NUMPY = 1e-4
# A circuit takes long to compile. It pays after this many rows, whatever its size, or at once if it is small.
CIRCUIT_ROWS, SMALL_CIRCUIT_TERMS = 300_000, 1000


def make_engine(backend: str, graph: Graph, roots: Sequence[int], dtype: str, threads: int) -> Engine:
    if backend == "interpreter":
        return InterpreterEngine(graph, roots, dtype)
    runners: dict[str, Callable[[Job], Runner]] = {
        "auto": AutoRunner,
        "numpy": NumpyRunner,
        "native": _native,
    }
    kind = SequenceEngine if graph.delays else FilteredEngine
    return kind(graph, roots, dtype, threads, runners[backend])


@cache
def has_llvm() -> bool:
    """Where llvmlite is missing or cannot be loaded, as in a browser, everything runs on numpy."""
    try:
        import llvmlite.binding  # noqa: F401
    except (ImportError, OSError):
        return False
    return True


def _native(job: Job, as_circuit: bool = True) -> Runner:
    if not has_llvm():
        return NumpyRunner(job)
    from nndsl.runtime.native.native_runner import NativeRunner  # Importing LLVM is itself slow.

    return NativeRunner(job, as_circuit)


class Stage(IntEnum):
    NONE = 0
    NUMPY = 1
    KERNELS = 2
    CIRCUIT = 3


class AutoRunner(Runner):
    """Runs on numpy, then on kernels, then as a circuit, each once the time spent would have paid for it."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        graph = job.graph
        self.chosen: Runner | None = None
        self.stage = Stage.NONE
        self.spent, self.rows = 0.0, 0
        self.bits = job.int8 and all(graph.types[node].logical for node in graph.input_nodes)
        self.terms = sum(len(node.args) for node in graph.nodes)
        self.calls = 20 + 5 * len({neuron.base if neuron.layer else neuron.node for neuron in graph.neurons})

    def expect(self, rows: int, ticks: int = 1) -> Runner:
        """The runner for a job of this size, which may come in several parts."""
        self.spent += ticks * (self.calls * NUMPY_CALL + rows * self.terms * NUMPY_ROW)
        self.rows += rows * ticks
        start = LLVM_STARTED if "llvmlite.binding" in sys.modules else LLVM_START
        # For a large irregular network, tables for machine code are the quicker to build as well.
        native = (self.spent > start or self.calls > 10_000) and has_llvm()
        circuit = self.bits and (self.rows > CIRCUIT_ROWS or self.terms < SMALL_CIRCUIT_TERMS)
        stage = Stage.NUMPY if not native else Stage.CIRCUIT if circuit else Stage.KERNELS
        if stage > self.stage:
            self.chosen = _native(self.job, circuit) if native else NumpyRunner(self.job)
            self.stage = stage
        assert self.chosen
        return self.chosen

    def attempt(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Attempt:
        return self.expect(x.shape[1], x.shape[0]).attempt(x, out, state, clock)

    def quick(self, x: object) -> Array | None:
        out = self.chosen.quick(x) if self.chosen else None
        if self.chosen and out is not None:
            self.quick = self.chosen.quick  # type: ignore[method-assign]
        return out

    def packed(self, words: Array, out: Array | None = None) -> Array | None:
        return self.expect(64 * words.shape[1]).packed(words, out)

    def stepper(self, state: Array, clock: Clock) -> Stepper | None:
        # A step on numpy costs several times what its calls do, since the state is checked and copied.
        self.spent += STEP_ON_NUMPY
        return self.chosen.stepper(state, clock) if self.chosen else None
