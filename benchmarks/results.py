"""What a case measured, and the JSON files that keep it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path


class NotRun(Exception):
    """A case or a peer cannot take part; the message says why."""


@dataclass
class Result:
    time: float | None = None
    unit: str = "ns/row"
    target: float | None = None  # the least ratio to the best peer that counts as met
    peers: dict[str, float] = field(default_factory=dict)  # times, in `unit`
    for_scale: dict[str, float] = field(default_factory=dict)  # shown, but no part of the target
    peak_share: float | None = None
    peak_target: float | None = None  # a share of the core's peak that also counts as met
    memory_ok: bool = True
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)  # disagreements and crashes
    suite: str = ""
    case: str = ""
    dtype: str = ""
    held_out: bool = False
    machine: str = ""

    @property
    def best_peer(self):
        return min(self.peers, key=self.peers.get, default=None)

    @property
    def ratio(self):
        return self.peers[self.best_peer] / self.time if self.peers else None

    @property
    def verdict(self):
        if self.problems:
            return "FAILED"
        if not self.peers or self.target is None:
            return ""
        near_peak = self.peak_share is not None and self.peak_share >= self.peak_target
        return "met" if (self.ratio >= self.target or near_peak) and self.memory_ok else "missed"


def save(results, path):
    Path(path).write_text(json.dumps([asdict(result) for result in results], indent=1) + "\n")


def merge(paths):
    """The results in these files; a later one takes the place of an earlier one of the same case."""
    results = [Result(**entry) for path in paths for entry in json.loads(Path(path).read_text())]
    return list({(result.suite, result.case, result.dtype): result for result in results}.values())
