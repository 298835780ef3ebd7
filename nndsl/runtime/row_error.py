"""An error about one row of the inputs."""

from __future__ import annotations

from dataclasses import replace

from nndsl.diagnostics import Error


class RowError(Error):
    """Rows and ticks count from 0, as in numpy. `column` names the input, when the fault is in one."""

    def __init__(self, fault: Error, row: int, tick: int = 0, column: str = "", timed: bool = False) -> None:
        self.fault, self.row, self.tick, self.column, self.timed = fault, row, tick, column, timed
        place = f"tick {tick} of row {row}" if timed or tick else f"row {row}"
        super().__init__(*self.at(place).diagnostics)

    def at(self, place: str) -> Error:
        """The same error, with the place put in other words, or left out."""
        found = self.fault.diagnostics[0]
        return Error(replace(found, title=f"{found.title}, at {place}" if place else found.title))

    def __reduce__(self) -> tuple[type[RowError], tuple[Error, int, int, str, bool]]:
        return RowError, (self.fault, self.row, self.tick, self.column, self.timed)
