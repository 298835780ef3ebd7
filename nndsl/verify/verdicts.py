"""The results of checking, as data and as text."""

from __future__ import annotations

from collections import Counter
from dataclasses import asdict, dataclass
from typing import Any, Literal

from nndsl.diagnostics import Span, printable

Status = Literal["proved", "false", "undecided"]
WIDEST_CLAIM = 100


@dataclass(frozen=True)
class Counterexample:
    """Values are text, as the command line takes them, since a float would not hold them all exactly."""

    inputs: tuple[dict[str, str], ...]
    """One for each tick. The other fields are about the last."""
    sides: tuple[tuple[str, str], ...]
    """Each side of the comparison, and its value."""
    neurons: dict[str, str]
    """The values of the neurons nearest to the claim that decided it."""
    commands: tuple[str, ...]
    """What to type to see it again."""
    notes: tuple[str, ...] = ()

    def lines(self) -> list[str]:
        def listed(values: dict[str, str]) -> str:
            return ", ".join(f"{name} = {value}" for name, value in values.items())

        last = len(self.inputs) - 1
        place = f"on tick {last}" if last else "at"
        given = listed(self.inputs[-1])
        if last and given:
            place += ", at"
        lines = [f"{place} {given}".rstrip()] if given or last else []
        lines += [f"{text} is {value}" for text, value in self.sides]
        lines += [f"where {listed(self.neurons)}"] if self.neurons else []
        return [*lines, *self.notes, *(f"repeat: {command}" for command in self.commands)]


@dataclass(frozen=True)
class Narrowed:
    """An input for which one of two networks takes fewer values than the other."""

    input: str
    first: str
    second: str
    compared: str
    """The type in each network, and the narrower of the two."""
    first_takes_fewer: bool


@dataclass(frozen=True, repr=False)
class Verdict:
    status: Status
    how: str
    """How it was proved, what is wrong, or why it is undecided."""
    claim: str
    span: Span | None = None
    """The `assert` or `table`; for a table that is false, its first wrong row."""
    counterexample: Counterexample | None = None
    narrowed: tuple[Narrowed, ...] = ()
    """For two networks, the inputs that were compared only on the values that both take."""

    def __bool__(self) -> bool:
        return self.status == "proved"

    def __str__(self) -> str:
        place = f"{self.span.source.name}:{self.span.line}: " if self.span else ""
        long = self.span and len(self.claim) > WIDEST_CLAIM
        claim = f"{self.claim[: WIDEST_CLAIM - 4]} ..." if long else self.claim
        details = [self.how, *(self.counterexample.lines() if self.counterexample else ())]
        lines = [f"{place}{self.status}: {claim}", *(f"  {line}" for line in details if line)]
        return "\n".join(map(printable, lines))

    def __repr__(self) -> str:
        return str(self)

    def to_dict(self) -> dict[str, Any]:
        return {
            "status": self.status,
            "claim": self.claim,
            "how": self.how,
            "file": self.span.source.name if self.span else None,
            "line": self.span.line if self.span else None,
            "counterexample": asdict(self.counterexample) if self.counterexample else None,
            "narrowed": [*map(asdict, self.narrowed)],
        }


@dataclass(frozen=True, repr=False)
class Report:
    verdicts: tuple[Verdict, ...]

    @property
    def ok(self) -> bool:
        """Whether everything was proved."""
        return all(self.verdicts)

    def __bool__(self) -> bool:
        return self.ok

    @property
    def summary(self) -> str:
        counts = Counter(verdict.status for verdict in self.verdicts)
        kinds: tuple[Status, ...] = ("proved", "false", "undecided")
        parts = [f"{counts[kind]:,} {kind}" for kind in kinds if counts[kind]]
        return ", ".join(parts) or "no `assert` or `table` to check"

    def __str__(self) -> str:
        return "\n".join([*map(str, self.verdicts), self.summary])

    def __repr__(self) -> str:
        return str(self)
