"""Keeps Python's cycle collector out of the way while many lasting objects are made."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    """Turns the collector off, so that it does not keep rescanning a growing graph or new imports."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def promote() -> None:
    """Moves every object to the oldest generation, so that the collector skips what was just imported."""
    # Objects that the program itself has frozen must stay so.
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()
