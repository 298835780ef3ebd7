"""The inputs that a run has had so far, kept so that it can be replayed exactly."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import numpy as np

from nndsl.diagnostics import error
from nndsl.ir.numbers import Array

BYTES_IN_MEMORY = 1 << 24
BYTES_A_BATCH = 200


class InputHistory:
    """A long one goes to a temporary file, so that memory does not grow with the length of a run."""

    def __init__(self) -> None:
        self.ticks = self._forgotten = 0
        self._kept: list[tuple[int, Array | int]] = []
        """For each batch: how many ticks, and the inputs or where they stand in the file."""
        self._last: Array | None = None
        self._bytes = 0
        self._file: IO[bytes] | None = None

    def __copy__(self) -> InputHistory:
        other = InputHistory()
        vars(other).update(vars(self), _kept=list(self._kept), _file=None)
        if self._file:
            with _writing():
                other._file = tempfile.TemporaryFile()  # noqa: SIM115
                self._file.seek(0)
                shutil.copyfileobj(self._file, other._file)
        return other

    def append(self, x: Array) -> None:
        """Takes (ticks, rows, inputs). It is stored only once another batch follows, as often none does."""
        if self._last is not None:
            self._store(self._last)
        self._last = x
        self.ticks += len(x)

    @property
    def is_long(self) -> bool:
        """Whether it is about to need a file."""
        return self._bytes + (0 if self._last is None else self._last.nbytes) > BYTES_IN_MEMORY

    def forget(self) -> int:
        """Drops the inputs so far, and gives the number of their ticks."""
        self._kept, self._last, self._bytes, self._forgotten = [], None, 0, self.ticks
        return self.ticks

    def _store(self, x: Array) -> None:
        held = x[:1].copy() if (x == x[:1]).all() else x
        self._bytes += held.nbytes + BYTES_A_BATCH
        if self._bytes <= BYTES_IN_MEMORY:
            self._kept.append((len(x), held))
            return
        with _writing():
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            self._kept.append((len(x), self._file.seek(0, 2)))
            np.save(self._file, held)

    def batches(self, start: int) -> Iterator[Array]:
        """From this tick on."""
        start -= self._forgotten
        last = [] if self._last is None else [(len(self._last), self._last)]
        for count, held in [*self._kept, *last]:
            if start < count:
                if isinstance(held, int):
                    assert self._file
                    self._file.seek(held)
                    held = np.load(self._file)
                yield np.broadcast_to(held, (count, *np.shape(held)[1:]))[max(start, 0) :]
            start -= count

    def __del__(self) -> None:
        if self._file:
            self._file.close()


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except OSError as fault:
        raise error(f"cannot keep the inputs of this run in a temporary file: {fault.strerror}") from None
