"""A network that is run one tick at a time, as against an environment."""

from __future__ import annotations

from collections.abc import Callable
from copy import deepcopy
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike

from nndsl.diagnostics import counted, error
from nndsl.ir.numbers import Array
from nndsl.runtime import input_arrays
from nndsl.runtime.engine import Clock, Engine, Stepper
from nndsl.runtime.row_error import RowError

# A stepper keeps its inputs as Python objects, so it hands them over after this many ticks.
STEPPER_TICKS = 1 << 14


class Run:
    """What `start` returns. It holds the state of its rows, so one thread at a time may use it."""

    def __init__(self, engine: Engine, first_clock: Callable[[], Clock]) -> None:
        self._engine, self._first_clock = engine, first_clock
        self.reset()

    def __repr__(self) -> str:
        return f"<nndsl run of {self._engine.graph.source.name}, at tick {self.tick}>"

    def __deepcopy__(self, memo: object = None) -> Run:
        """A run that goes on from the same tick with a state of its own. It shares the compiled network."""
        self._leave_stepper()
        other = object.__new__(Run)
        vars(other).update(vars(self), _state=deepcopy(self._state))
        return other

    __copy__ = __deepcopy__

    def __reduce__(self) -> NoReturn:
        raise error("a run cannot be pickled", hint="pickle the network, and call `start` where it lands")

    @property
    def tick(self) -> int:
        """How many steps have been taken since the start."""
        return self._clock.tick + self._quick_ticks

    def reset(self) -> None:
        """Goes back to the first tick. With a seed, the same draws follow again."""
        self._clock = self._first_clock()
        self._state: Any = None
        self._rows: int | None = None
        self._stepper: Stepper | None = None
        self._quick: Callable[[object], Array | None] | None = None
        self._quick_ticks = 0

    def step(self, x: ArrayLike) -> Array:
        """One row of inputs to one row of outputs, or (rows, inputs) to (rows, outputs).

        A step that is refused changes nothing.
        """
        if self._quick and self._quick_ticks < STEPPER_TICKS and (out := self._quick(x)) is not None:
            self._quick_ticks += 1
            return out
        return self._step(x)

    def _leave_stepper(self) -> None:
        if self._stepper:
            self._state = self._engine.resume(self._state, self._stepper)
        self._clock = self._clock._replace(tick=self.tick)
        self._stepper, self._quick, self._quick_ticks = None, None, 0

    def _step(self, x: ArrayLike) -> Array:
        engine = self._engine
        self._leave_stepper()
        try:
            given = input_arrays.numbers(engine.graph, x, False, 0)
        except RowError as fault:
            raise RowError(fault.fault, fault.row, self.tick, fault.column, timed=True) from None
        # A copy, since the run may have to be replayed, and callers use their arrays again.
        rows = np.array(given, ndmin=2)[None]
        if self._rows not in (None, rows.shape[1]) and engine.graph.delays:
            title = f"this run has {counted(self._rows or 0, 'row')}, but this step has {rows.shape[1]:,}"
            raise error(title, hint="each row has its own state; call `reset` to start again with others")
        out = np.empty((1, rows.shape[1], len(engine.roots)), engine.out_dtype)
        if out.size:
            self._state = engine.run(rows, out, self._state, self._clock)
        self._rows, self._clock = rows.shape[1], self._clock._replace(tick=self._clock.tick + 1)
        if self._rows == 1:
            self._stepper = engine.stepper(self._state, self._clock)
            self._quick = self._stepper.step if self._stepper else None
        return out[0] if given.ndim == 2 else out[0, 0]  # type: ignore[no-any-return]
