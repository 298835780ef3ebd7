"""Keeps Python's cycle collector out of the way while many lasting objects are made."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    """Otherwise it would scan a growing graph, or the libraries being imported, again and again."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def promote() -> None:
    """Counts every object as old, which spares the collector a scan of all that has just been imported."""
    # Objects that the program itself has frozen must stay so.
    if not gc.get_freeze_count():
        gc.freeze()
        gc.unfreeze()
