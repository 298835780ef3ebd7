"""Checks contenders against each other and times them."""

import gc
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from .results import NotRun, Result

# As a share of the largest output. Sums in another order, and another library's tanh, stay well inside.
TOLERANCE = {"float32": 2e-4, "float64": 1e-10}
SHORTEST_SAMPLE = 0.002
FEWEST_ROUNDS = 3


@dataclass(frozen=True)
class Settings:
    dtype: str
    quick: bool
    peers: bool

    @property
    def budget(self):
        """Seconds of timing for each contender."""
        return 0.02 if self.quick else 0.2

    def rows(self, full):
        return max(full // 16, 1) if self.quick else full


@dataclass(frozen=True)
class Case:
    name: str
    run: Callable[[Settings], Result]
    held_out: bool = False
    dtype: str | None = None  # set where the work has one type, whatever --dtype says


@dataclass(frozen=True)
class Peer:
    name: str
    build: Callable[[], list[Callable]]  # one call for each setting worth trying; the fastest is timed
    for_scale: bool = False
    rows: int | None = None  # set for a slow peer that is given only the first rows


def timed(call):
    start = time.perf_counter()
    value = call()
    return time.perf_counter() - start, value


def best_times(calls, budget):
    """The least seconds a call. Contenders take turns, so that a noisy spell falls on all of them."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        best = [timed(call)[0] for call in calls]
        spent, rounds = list(best), 1
        while rounds < FEWEST_ROUNDS or min(spent) < budget:
            for i, call in enumerate(calls):
                if rounds < FEWEST_ROUNDS or spent[i] < budget:
                    # Short calls repeat within a turn, since the last contender emptied the caches.
                    for _ in range(1 + int(SHORTEST_SAMPLE / best[i])):
                        seconds = timed(call)[0]
                        best[i] = min(best[i], seconds)
                        spent[i] += seconds
            rounds += 1
        return best
    finally:
        if collecting:
            gc.enable()


def disagreements(name, theirs, ours):
    """A list of at most one complaint."""
    theirs, ours = np.squeeze(theirs), np.squeeze(ours)
    if theirs.shape != ours.shape:
        return [f"{name} gives shape {theirs.shape}, nndsl {ours.shape}"]
    if ours.dtype.kind == "f":
        # Written so that a NaN on either side is wrong.
        wrong = ~(np.abs(theirs - ours) <= TOLERANCE[ours.dtype.name] * np.abs(theirs).max())
    else:
        wrong = theirs != ours
    if not wrong.any():
        return []
    return [
        f"{name} DISAGREES on {wrong.sum():,} of {wrong.size:,} values, "
        f"first at {np.argwhere(wrong)[0].tolist()}: {theirs[wrong][0]}, nndsl {ours[wrong][0]}"
    ]


def race(settings, ours, peers, rows, target, unit="ns/row"):
    """Times `ours` beside the fastest setting of each peer, all of which must give its answer."""
    result = Result(unit=unit, target=target)
    answer = np.asarray(ours())
    if answer.dtype.kind == "f" and answer.dtype != settings.dtype:
        result.problems.append(f"nndsl gives {answer.dtype}, not {settings.dtype}")
    entered = {}
    for peer in peers if settings.peers else []:
        try:
            calls = peer.build()
            complaints = [c for call in calls for c in disagreements(peer.name, call(), answer[: peer.rows])]
            result.problems += complaints[:1]
            entered[peer] = min(calls, key=lambda call: timed(call)[0]) if calls[1:] else calls[0]
        except (NotRun, ModuleNotFoundError) as reason:
            result.notes.append(f"{peer.name} not run: {reason}")
        except Exception as error:
            result.problems.append(f"{peer.name} raised {error!r}")
    mine, *theirs = best_times([ours, *entered.values()], settings.budget)
    result.time = mine * 1e9 / rows
    for peer, seconds in zip(entered, theirs):
        times = result.for_scale if peer.for_scale else result.peers
        times[peer.name] = seconds * 1e9 / min(peer.rows or rows, rows)
    return result
