"""Chooses a back end by the size of the job."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache

from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array
from nndsl.runtime.engine import Clock, Engine, InterpreterEngine
from nndsl.runtime.filtered_engine import FilteredEngine, SequenceEngine
from nndsl.runtime.float_runner import Attempt, Job, NumpyRunner, Runner

# Rough costs in seconds. Only their ratios matter, and being out by a few times costs little.
LLVM_START = 0.1
NUMPY_CALL = 2e-6
NUMPY_ROW = 1e-9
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


class AutoRunner(Runner):
    """Runs on numpy, then on kernels, then as a circuit, each once the time spent would have paid for it."""

    def __init__(self, job: Job) -> None:
        super().__init__(job)
        graph = job.graph
        self.chosen: Runner | None = None
        self.stage = 0
        self.spent, self.rows = 0.0, 0
        self.bits = job.int8 and all(graph.types[node].logical for node in graph.input_nodes)
        self.terms = sum(len(node.args) for node in graph.nodes)
        self.calls = 20 + 5 * len({neuron.base if neuron.layer else neuron.node for neuron in graph.neurons})

    def expect(self, rows: int, ticks: int = 1) -> Runner:
        """The runner for a job of this size, which may come in several parts."""
        self.spent += ticks * (self.calls * NUMPY_CALL + rows * self.terms * NUMPY_ROW)
        self.rows += rows * ticks
        # For a large irregular network, tables for machine code are the quicker to build as well.
        native = (self.spent > LLVM_START or self.calls > 10_000) and has_llvm()
        circuit = self.bits and (self.rows > CIRCUIT_ROWS or self.terms < SMALL_CIRCUIT_TERMS)
        if (stage := native * (1 + circuit)) > self.stage or self.chosen is None:
            self.chosen = _native(self.job, circuit) if native else NumpyRunner(self.job)
            self.stage = stage
        return self.chosen

    def attempt(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Attempt:
        return self.expect(x.shape[1], x.shape[0]).attempt(x, out, state, clock)

    def quick(self, x: object) -> Array | None:
        return self.chosen.quick(x) if self.chosen else None

    def packed(self, words: Array) -> Array | None:
        return self.expect(64 * words.shape[1]).packed(words)
