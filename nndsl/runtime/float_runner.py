"""Running a lowered program in floats: what any such runner does, and the one that uses numpy."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array
from nndsl.ir.port_forms import whole_outputs
from nndsl.ir.types import Type
from nndsl.passes.lowered_program import Program, Ties
from nndsl.runtime.engine import Clock, Stepper

LARGE_BATCH = 1024
"""From this many rows on, it pays to have malloc keep the memory that numpy frees."""


class Suspect(Exception):
    """Some row has a bad input or met a NaN. The interpreter will find out which, and why."""


@dataclass
class Job:
    """What a runner is to compute. It is lowered on first use, since a circuit needs no program."""

    graph: Graph
    roots: Sequence[int]
    dtype: str
    threads: int
    ties: Ties
    inputs: Sequence[Type] | None = None

    @cached_property
    def program(self) -> Program:
        # A job that the interpreter finishes is spared importing the passes and the numpy writer.
        from nndsl.passes.lower import lower

        return lower(self.graph, self.roots, self.dtype, self.ties, self.inputs)

    @cached_property
    def int8(self) -> bool:
        return whole_outputs(self.graph, self.roots)


class Attempt(NamedTuple):
    state: Array | None
    """A line for each row, with the program's states after the last tick."""
    doubts: Array | None
    """(ticks, rows), not 0 where the outputs need to be decided exactly. None if there can be no doubt."""


class Runner:
    def __init__(self, job: Job) -> None:
        self.job, self.graph, self.roots, self.dtype = job, job.graph, job.roots, job.dtype

    def attempt(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Attempt:
        """As `Engine.run`, but it may raise `Suspect`. It leaves `state` as it was."""
        if not self.job.program.filtered:
            return Attempt(self.compute(x, out, state, clock), None)
        flagged = np.empty((*out.shape[:2], out.shape[2] + 1), out.dtype)
        later = self.compute(x, flagged, state, clock)
        if out.shape[2] > 4:
            out[...] = flagged[..., :-1]
        else:
            # numpy is slow to copy short rows.
            for column in range(out.shape[2]):
                out[..., column] = flagged[..., column]
        return Attempt(later, flagged[..., -1])

    def compute(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        """Fills `out` with all of the program's outputs, and gives its states."""
        raise NotImplementedError

    def quick(self, x: object) -> Array | None:
        return None

    def packed(self, words: Array, out: Array | None = None) -> Array | None:
        return None

    def stepper(self, state: Array, clock: Clock) -> Stepper | None:
        return None


class NumpyRunner(Runner):
    """Runs the text of a generated module."""

    def __init__(self, job: Job) -> None:
        from nndsl.emit.numpy.module_source import module_namespace

        super().__init__(job)
        self.module = module_namespace(job.program)

    def compute(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        try:
            with np.errstate(all="ignore"):
                # With a larger buffer, numpy copies a layer in order to add its biases.
                np.setbufsize(512)
                if x.shape[1] > LARGE_BATCH:
                    _keep_freed_memory()
                return self._ticks(x, out, state, clock)
        except ValueError:
            raise Suspect from None

    def _ticks(self, x: Array, out: Array, state: Array | None, clock: Clock) -> Array | None:
        if not self.graph.delays:
            for tick in range(len(x)):
                self.module["_fill"](x[tick], out[tick], clock.seed, clock.row, clock.tick + tick)
            return None
        seed = [clock.seed] if self.job.program.random else []
        before = None if state is None else state.T
        later: Array = self.module["_simulate"](x, out, before, clock.row, clock.tick, *seed)
        return later.T if self.job.program.states else None


@cache
def _keep_freed_memory() -> None:
    """Once it has freed one large array, glibc's malloc stops handing smaller ones back to the system."""
    np.empty(30 << 20, "u1")
