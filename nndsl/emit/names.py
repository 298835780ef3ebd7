"""Unique names, for every target that has to name things."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import count


class UniqueNames:
    """Gives out names that differ from each other and from `taken`. A target overrides how it spells them."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self.taken = set(taken)
        # Remembered for each name, so that many requests for one name take linear time.
        self._clashes: dict[str, int] = {}

    def legal(self, wanted: str) -> str:
        """The nearest name that the target allows."""
        return wanted

    def variant(self, name: str, clashes: int) -> str:
        """What to try in place of a name that was found taken this many times."""
        return f"{name}_{clashes + 1}"

    def new(self, wanted: str) -> str:
        name = base = self.legal(wanted)
        while name in self.taken:
            clashes = self._clashes[base] = self._clashes.get(base, 0) + 1
            name = self.variant(base, clashes)
        self.taken.add(name)
        return name

    def numbered(self, stem: str) -> Iterator[str]:
        """`h1`, `h2` and so on, without those that are taken."""
        for number in count(1):
            if (name := f"{stem}{number}") not in self.taken:
                self.taken.add(name)
                yield name
