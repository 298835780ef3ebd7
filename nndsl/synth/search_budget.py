"""How long a search may go on."""

from __future__ import annotations

import time


class Budget:
    """Work is counted, so that a result repeats on any machine. The clock is only the outer bound."""

    def __init__(self, seconds: float, work: float) -> None:
        self.deadline = time.monotonic() + seconds
        self.work = work
        """The work that is left. One unit is about the cost of solving a small linear program."""
        self.timed_out = False

    def reserve(self, seconds: float) -> None:
        """Ends the search early by this much, but by no more than half of what is left."""
        self.deadline -= min(seconds, self.seconds / 2)

    @property
    def seconds(self) -> float:
        return max(0.0, self.deadline - time.monotonic())

    @property
    def late(self) -> bool:
        self.timed_out = self.timed_out or not self.seconds
        return self.timed_out

    @property
    def spent(self) -> bool:
        return self.work <= 0 or self.late
