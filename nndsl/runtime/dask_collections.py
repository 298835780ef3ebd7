"""`forward` on Dask's arrays and data frames. Each part is told its first row."""

from __future__ import annotations

from functools import partial
from importlib import import_module
from itertools import accumulate
from typing import Any, Protocol

import numpy as np

from nndsl.diagnostics import error
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array
from nndsl.ir.port_forms import grid_shape
from nndsl.runtime.engine import Clock
from nndsl.runtime.row_error import RowError


class CompiledNetwork(Protocol):
    """What is used here of a compiled network."""

    ir: Graph
    random: bool

    def clock(self, seed: int | None, first_row: int = 0) -> Clock: ...

    def forward(self, X: Any, seed: int | None = None, first_row: int = 0) -> Array: ...


def is_dask(X: object) -> bool:
    return hasattr(type(X), "map_blocks") or hasattr(type(X), "map_partitions")


def forward(compiled: CompiledNetwork, X: Any, seed: int | None, first_row: int) -> Any:
    # The seed is fixed now, so that a part that is lost and computed again comes out the same.
    seed, first_row, _ = compiled.clock(seed, first_row)
    if X.ndim > 2 and X.shape[1:] == grid_shape(compiled.ir):
        X = X.rechunk(dict.fromkeys(range(1, X.ndim), -1)).reshape(len(X), -1)
    if X.ndim != 2:
        raise error(f"a Dask collection must have shape (rows, inputs), not {X.ndim} axes")
    if hasattr(type(X), "map_partitions"):
        return _frames(compiled, X, seed, first_row)
    X = (X.copy().compute_chunk_sizes() if np.isnan(X.shape).any() else X).rechunk({1: -1})
    meta = compiled.forward(np.empty((0, X.shape[1])))
    block = partial(_block, compiled, seed, tuple(accumulate(X.chunks[0], initial=first_row)))
    return X.map_blocks(block, chunks=(X.chunks[0], (meta.shape[1],)), dtype=meta.dtype, meta=meta)


def _block(
    compiled: CompiledNetwork, seed: int, starts: tuple[int, ...], rows: Array, block_id: Any = None
) -> Array:
    """Dask fills in `block_id` because of its name."""
    return compiled.forward(rows, seed, starts[block_id[0]])


def _frames(compiled: CompiledNetwork, X: Any, seed: int, first_row: int) -> Any:
    frame = partial(_frame, compiled, seed)
    meta = frame(X._meta)
    if not compiled.random:
        return X.map_partitions(frame, meta=meta)
    # Under `map_partitions`, Dask renumbers the partitions when only some are asked for. Here they are fixed.
    dask, dd = import_module("dask"), import_module("dask.dataframe")
    parts = X.to_delayed()
    starts = accumulate(dask.compute(*map(dask.delayed(len), parts)), initial=first_row)
    divisions = X.divisions if X.known_divisions and len(parts) == X.npartitions else None
    return dd.from_delayed(list(map(dask.delayed(frame), parts, starts)), meta, divisions)


def _frame(compiled: CompiledNetwork, seed: int, rows: Any, start: int = 0) -> Any:
    try:
        out = compiled.forward(rows, seed, start)
    except RowError as fault:
        raise fault.at(f"index {rows.index[fault.row - start]}") from None
    return type(rows)(out, index=rows.index, columns=compiled.ir.output_names)
