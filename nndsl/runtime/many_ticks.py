"""Takes a lowered program through many ticks of one sequence, for the sake of its last state alone."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from nndsl.ir.numbers import Array
from nndsl.passes.lowered_program import Program, Ties
from nndsl.passes.schedule import schedule
from nndsl.runtime.choose_backend import has_llvm
from nndsl.runtime.engine import Clock
from nndsl.runtime.float_runner import Job, NumpyRunner, Suspect

Ticks = Callable[[Array, Array, Clock], Array]
"""From inputs with a line for each tick, and the states before them, to the states after them.

It raises `Suspect` if a value is undefined. The inputs have to be of their types.
"""
TICKS_ON_NUMPY, NODES_A_TICK = 1000, 4000
"""So few are done before LLVM has been loaded. A tick counts once more for each so many nodes."""
TICKS_UNOPTIMISED = 20_000
"""So few would not pay back the time that LLVM takes to optimise. The code rounds the same either way."""
FEW_STATES, FEW_NODES = 8, 500
"""So few fit in registers one by one, which is quicker than moving them in and out of vectors."""


def many_ticks(program: Program, ticks: int, backend: str = "auto") -> Ticks:
    """For a program with no outputs. `ticks` is how many to expect in all.

    The choice of back end rests on the job alone, so that the same job always rounds in the same way.
    """
    long = ticks * (1 + len(program.nodes) // NODES_A_TICK) > TICKS_ON_NUMPY
    if has_llvm() and (backend == "native" or (backend == "auto" and long)):
        return _on_machine_code(program, optimised=backend == "native" or ticks > TICKS_UNOPTIMISED)

    job = Job(program.graph, (), program.dtype, 1, Ties.ROUNDED)
    job.program = program
    runner = NumpyRunner(job)

    def on_numpy(x: Array, state: Array, clock: Clock) -> Array:
        later = runner.compute(x[:, None], np.empty((len(x), 1, 0)), state[None], clock)
        assert later is not None
        return np.asarray(later[0])

    return on_numpy


def _on_machine_code(program: Program, optimised: bool) -> Ticks:
    from nndsl.runtime.native import jit, straight_line
    from nndsl.runtime.native.driver import address_of
    from nndsl.runtime.native.superword_loop import SuperwordLoop

    if len(program.states) > FEW_STATES or len(program.nodes) > FEW_NODES:
        loop, unused = SuperwordLoop(program, jit.host(), optimised), np.empty((1, 1))
        return lambda x, state, clock: loop.run(x, unused, state, clock)

    write = partial(straight_line.on_floats, schedule=schedule(program), out="double")
    code = straight_line.Sequential(jit.host(), write)

    def in_registers(x: Array, state: Array, clock: Clock) -> Array:
        later = np.empty_like(state)
        pointers = address_of(x), 0, address_of(state), address_of(later)
        if code.run(*pointers, x.strides[0], 0, *clock, 1, len(x)) or np.isnan(later).any():
            raise Suspect
        return later

    return in_registers
