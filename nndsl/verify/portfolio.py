"""Searches that take turns. Each is a generator that pauses often, so that time limits and Ctrl-C work."""

from __future__ import annotations

import math
import time
from collections.abc import Generator
from contextlib import closing
from contextvars import ContextVar
from typing import NamedTuple, TypeVar

from nndsl.ir.numbers import Number

T = TypeVar("T")
Search = Generator[None, None, T]
_deadline = ContextVar("deadline", default=math.inf)

Point = dict[int, Number]
"""A value for each variable that matters."""


class Answer(NamedTuple):
    point: Point | None
    """Where the bit in question is 1, or None if it has been proved never to be."""
    how: str


class Stuck(Exception):
    """A method cannot decide the question, however long it runs. The message says why."""


def race(*entries: tuple[float, Search[T]]) -> Search[T]:
    """The first result. Each search comes with the seconds that the others get before it starts."""
    spent = {search: wait for wait, search in entries}
    reasons = {}
    try:
        while spent:
            search, started = min(spent, key=spent.__getitem__), time.monotonic()
            try:
                next(search)
                spent[search] += time.monotonic() - started
            except StopIteration as done:
                return done.value  # type: ignore[no-any-return]
            except Stuck as reason:
                reasons[search] = reason
                del spent[search]
            yield
        raise reasons[entries[-1][1]]
    finally:
        for _, search in entries:
            search.close()


def finish(search: Search[T], timeout: float) -> T:
    outer = _deadline.set(time.monotonic() + timeout)
    try:
        with closing(search):
            while True:
                check_time()
                next(search)
    except StopIteration as done:
        return done.value  # type: ignore[no-any-return]
    finally:
        _deadline.reset(outer)


def check_time() -> None:
    """Ends the current search if its time is up. A step that may be long calls this as it goes."""
    if time.monotonic() >= _deadline.get():
        raise TimeoutError
