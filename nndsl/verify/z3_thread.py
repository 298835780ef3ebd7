"""Z3 cannot pause, so it works in a thread, and Ctrl-C and time limits still reach the caller."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from threading import Thread
from typing import Any, TypeVar

from nndsl.verify.portfolio import Search, finish

T = TypeVar("T")


def in_thread(context: Any, work: Callable[[], T], patience: float = 0) -> Search[T]:
    """Until this ends, only `work` may touch the objects of this Z3 context."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as fault:
            result.set_exception(fault)

    Thread(target=run, daemon=True).start()
    try:
        # A quick answer is waited for, so that the same method wins a race on every run.
        wait([result], patience)
        while not wait([result], 0.02).done:
            yield
        return result.result()
    finally:
        # An interrupt is lost if it comes between two of Z3's calls.
        for _ in range(100):
            if not result.done():
                context.interrupt()
                wait([result], 0.02)


def verdict_of(solver: Any, seconds: float) -> Any:
    """What `solver.check()` gives, or None if time runs out."""
    solver.set(ctrl_c=False)
    try:
        return finish(in_thread(solver.ctx, solver.check), seconds)
    except TimeoutError:
        return None
