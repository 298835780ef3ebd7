"""Shares a job among threads that are kept between calls, since starting one costs as much as a short job."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from queue import SimpleQueue
from threading import Lock, Thread
from typing import TypeVar

T = TypeVar("T")
# Work is counted in terms of a sum times rows; a core does some tens of these a nanosecond.
CALL_WORK = 400_000_000
"""The most in one call of machine code, so that Ctrl-C is heard."""
THREAD_WORK = 8_000_000
"""The least that is worth waking a thread for."""
SHARES = 12


class _Pool:
    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """A child process inherits the list of threads, but not the threads."""
        self.offers: SimpleQueue[tuple[Lock, Callable[[], None]]] = SimpleQueue()
        self.size, self.growing = 0, Lock()

    def offer(self, work: Callable[[], None], count: int) -> list[Lock]:
        """Each lock is held by a thread while it works. Taking the lock first withdraws the offer."""
        with self.growing:
            while self.size < count:
                try:
                    Thread(target=_serve, args=(self.offers,), name="nndsl", daemon=True).start()
                except RuntimeError:  # There are no more threads to be had, so the caller does their share.
                    break
                self.size += 1
        locks = [Lock() for _ in range(min(count, self.size))]
        for lock in locks:
            self.offers.put((lock, work))
        return locks


def _serve(offers: SimpleQueue[tuple[Lock, Callable[[], None]]]) -> None:
    while True:
        lock, work = offers.get()
        if lock.acquire(blocking=False):
            work()
            lock.release()
        del work  # It refers to the caller's arrays.


_pool = _Pool()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.reset)


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def shares(rows: int, most: int, threads: int, block: int) -> list[range]:
    """Whole blocks of at most about `most` rows; the last share also takes the rows that are over.

    Each thread gets several, so that one which starts late is not waited for.
    """
    size = max(1, min(most, rows // (SHARES * threads) if threads > 1 else rows) // block) * block
    starts = range(0, max(rows - block, 0) + 1, size)
    return [range(start, rows if start == starts[-1] else start + size) for start in starts]


def for_each(run: Callable[[T], None], items: Iterable[T], threads: int) -> None:
    """The caller works too, and each thread takes the next item when it is free.

    If several items fail, the error is the earliest one's, whatever the number of threads.
    """
    if threads < 2:
        for item in items:
            run(item)
        return
    waiting = iter(list(enumerate(items)))
    faults: dict[int, BaseException] = {}

    def work() -> None:
        # Items are started in order, so all that come before a failed one are run to their end.
        while not faults and (taken := next(waiting, None)):
            try:
                run(taken[1])
            except Exception as fault:
                faults[taken[0]] = fault

    locks = _pool.offer(work, threads - 1)
    try:
        work()
    except BaseException as interruption:
        faults[-1] = interruption
    for lock in locks:
        lock.acquire()
    if faults:
        raise faults[min(faults)]
