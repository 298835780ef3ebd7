"""Many networks with the same numbers of inputs and outputs, run as one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from nndsl import gc_pause
from nndsl.api import Network, from_neat
from nndsl.diagnostics import Error, counted, error
from nndsl.emit.numpy.module_helpers import widened
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array
from nndsl.runtime import input_arrays
from nndsl.runtime.choose_backend import has_llvm
from nndsl.runtime.compiled import Compiled, thread_count
from nndsl.runtime.thread_pool import CALL_WORK, THREAD_WORK, for_each, shares

if TYPE_CHECKING:
    from nndsl.runtime.native.driver import Plan
    from nndsl.runtime.native.unit_table import TablePlans

# A table of this many values still fits in the level 2 cache, with a block of rows for each.
TABLE_VALUES = 2500
NEAT_KINDS = ("FeedForwardNetwork", "RecurrentNetwork")


def population(nets: Iterable[Any], threads: int | None = None) -> Population:
    """nndsl's networks or neat-python's, or both, to be run together. `threads=None` uses every core."""
    if isinstance(nets, str | dict) or not isinstance(nets, Iterable):
        raise error(f"`population` takes a list of networks, not {type(nets).__name__}")
    return Population(list(nets), threads)


class _Table(NamedTuple):
    """Some of neat-python's networks, and where they stand in the population."""

    positions: Array | slice
    size: int
    plans: TablePlans


class Population:
    """Safe to call from several threads. It pickles as its networks, and is compiled again where it lands."""

    @gc_pause.paused()
    def __init__(self, nets: list[Any], threads: int | None) -> None:
        if not nets:
            raise error("a population needs at least one network")
        self._nets, self._asked_threads, self._threads = nets, threads, thread_count(threads)
        self._inputs, self._outputs = _common_size(nets)
        self._tables, left = _in_tables(nets, self._inputs)
        self._members: dict[int, Compiled] = {}
        """The networks that run by themselves, with all their checks and their exactness."""
        for position in left:
            with _naming(position):
                net = nets[position]
                net = net if isinstance(net, Network | Compiled) else from_neat(net)
                self._members[position] = (
                    net if isinstance(net, Compiled) else net.compile("native", threads=1)
                )

    def __len__(self) -> int:
        return len(self._nets)

    def __reduce__(self) -> tuple[Any, ...]:
        return Population, (self._nets, self._asked_threads)

    def __repr__(self) -> str:
        return (
            f"<nndsl population of {counted(len(self), 'network')}: {self._inputs} in, {self._outputs} out>"
        )

    def forward(self, X: ArrayLike, seed: int | None = None) -> Array:
        """(rows, inputs) to (networks, rows, outputs), or one row to (networks, outputs)."""
        if self._first_recurrent is not None:
            title = f"network {self._first_recurrent} is recurrent, so it runs over time"
            raise error(title, hint="use `start().step(X)`, which takes a row for each network")
        x = self._numbers(X)
        rows = np.atleast_2d(x)
        out = np.empty((len(self), len(rows), self._outputs))

        def run_member(position: int) -> None:
            with _naming(position):
                # A data frame goes as it came, since each network finds its own columns by name.
                out[position] = self._members[position].forward(X if hasattr(X, "columns") else rows, seed)

        jobs = [partial(run_member, position) for position in self._members]
        work = len(rows) * sum(len(member.ir.nodes) for member in self._members.values()) * 20
        if self._tables and len(rows):
            rows64 = self._finite(rows, "row")
            for table in self._tables:
                block, own = table.plans.shared_rows.block, table.plans.work
                threads = self._threads if len(rows) * own > THREAD_WORK and len(self._tables) < 8 else 1
                parts = shares(len(rows), CALL_WORK // own, threads, block)
                jobs += [partial(_forward_part, table, rows64, part, out) for part in parts]
                work += len(rows) * own
        for_each(lambda job: job(), jobs, min(self._threads, work // THREAD_WORK))
        return out if x.ndim == 2 else out[:, 0]

    def start(self, seed: int | None = None) -> PopulationRun:
        """A run on its first tick, whose `step` takes a row for each network."""
        return PopulationRun(self, seed)

    @cached_property
    def _first_recurrent(self) -> int | None:
        def recurrent(net: Any) -> bool:
            return bool(net.ir.delays) if hasattr(net, "ir") else type(net).__name__ == "RecurrentNetwork"

        return next((position for position, net in enumerate(self._nets) if recurrent(net)), None)

    @cached_property
    def _with_defaults(self) -> list[int]:
        return [position for position, member in self._members.items() if member.ir.defaults]

    @cached_property
    def _first_graph(self) -> Graph:
        return self._members[0].ir if 0 in self._members else from_neat(self._nets[0]).ir

    def _numbers(self, X: ArrayLike) -> Array:
        if type(X) is np.ndarray and X.dtype.kind in "biuf" and X.shape[1:] == (self._inputs,):
            return X
        return input_arrays.with_gaps(self._first_graph, X, False, 0)

    def _finite(self, x: Array, unit: str) -> Array:
        floats = np.ascontiguousarray(x, np.float64)
        if not np.isfinite(floats).all():
            row, column = np.argwhere(~np.isfinite(floats))[0].tolist()
            title = f"input {column} cannot be {floats[row, column]}, at {unit} {row}"
            raise error(title, hint="it takes any finite number")
        return floats


class PopulationRun:
    """What `Population.start` returns. It holds every network's state, so one thread at a time may use it."""

    def __init__(self, owner: Population, seed: int | None) -> None:
        self._owner = owner
        self._runs = {position: member.start(seed) for position, member in owner._members.items()}
        self._states = [np.zeros(len(table.plans.table.states)) for table in owner._tables]
        # With one row for each network, a neuron costs several times what it does in a block of rows.
        work = 10 * sum(table.plans.work for table in owner._tables)
        self._threads = min(owner._threads, work // THREAD_WORK)
        self._out_of_step = False
        """Whether a step was refused after some networks had taken it."""

    def __deepcopy__(self, memo: object = None) -> PopulationRun:
        """A run that goes on from the same tick with states of its own."""
        other = object.__new__(PopulationRun)
        vars(other).update(vars(self), _runs=deepcopy(self._runs), _states=deepcopy(self._states))
        return other

    __copy__ = __deepcopy__

    def reset(self) -> None:
        """Takes every network back to its first tick."""
        for run in self._runs.values():
            run.reset()
        for state in self._states:
            state[:] = 0
        self._out_of_step = False

    def step(self, X: ArrayLike) -> Array:
        """(networks, inputs) to (networks, outputs). Each network has its own row and its own state."""
        if self._out_of_step:
            title = "a step was refused after some networks had taken it, so they are on different ticks"
            raise error(title, hint="call `reset` to start again")
        owner = self._owner
        x = owner._numbers(X)
        if x.shape != (len(owner), owner._inputs):
            title = f"the inputs must have shape ({len(owner)}, {owner._inputs}), not {x.shape}"
            raise error(title, hint="give each network a row of its own")
        # A gap is no fault where that network has a default for it.
        for position in owner._with_defaults:
            if (row := input_arrays.filled(owner._members[position].ir, given := x[position])) is not given:
                x = np.array(widened(x), np.float64)
                x[position] = row
        floats, out = owner._finite(x, "the row of network"), np.empty((len(owner), owner._outputs))
        position = 0
        try:
            for position, run in self._runs.items():
                out[position] = run.step(x[position])
        except Error as fault:
            before = (member for at, member in owner._members.items() if at < position)
            self._out_of_step = any(member.ir.delays or member.random for member in before)
            raise _named(fault, position) from None

        def run_table(at: int) -> None:
            table, state = owner._tables[at], self._states[at].ctypes.data
            given, results = floats[table.positions], np.empty((table.size, owner._outputs))
            _run(table.plans.own_rows, given.ctypes.data, results.ctypes.data, state, 0, 1)
            out[table.positions] = results

        for_each(run_table, range(len(owner._tables)), self._threads)
        return out


def _forward_part(table: _Table, x: Array, part: range, out: Array) -> None:
    plan, rows = table.plans.shared_rows, x[part.start : part.stop]
    if len(rows) < plan.block:
        rows = rows[np.minimum(np.arange(plan.block), len(rows) - 1)]
    # A spare cache line after each line keeps them from all falling on the same sets of the cache.
    lines = np.empty((table.size, out.shape[2], len(rows) + 8))
    _run(plan, rows.ctypes.data, lines.ctypes.data, 0, lines.strides[1], len(rows))
    for output in range(out.shape[2]):
        out[table.positions, part.start : part.stop, output] = lines[:, output, : len(part)]


def _run(plan: Plan, x: int, y: int, state: int, y_stride: int, rows: int) -> None:
    """A NaN that arises is passed on, as in neat-python, so that one genome cannot end an evolution."""
    plan.run(x, y, state, state, 0, y_stride, 0, 0, 0, rows, 1)


def _is_neat(net: Any) -> bool:
    return type(net).__name__ in NEAT_KINDS and type(net).__module__.startswith("neat.")


def _common_size(nets: list[Any]) -> tuple[int, int]:
    first = None
    for position, net in enumerate(nets):
        if isinstance(net, Network | Compiled):
            size = len(net.ir.input_nodes), len(net.ir.output_nodes)
        elif _is_neat(net):
            size = len(net.input_nodes), len(net.output_nodes)
        else:
            hint = "give nndsl's networks, or those that `neat.nn.FeedForwardNetwork.create` makes of genomes"
            raise error(f"network {position} is a `{type(net).__name__}`, which cannot be run", hint=hint)
        if size != (first := first or size):
            has, wanted = (
                f"{counted(ins, 'input')} and {counted(outs, 'output')}" for ins, outs in (size, first)
            )
            hint = "every network of a population has the same numbers of inputs and outputs"
            raise error(f"network {position} has {has}, but network 0 has {wanted}", hint=hint)
    assert first
    return first


def _in_tables(nets: list[Any], inputs: int) -> tuple[list[_Table], list[int]]:
    """The tables of neat-python's networks, and the positions of the networks that are in none."""
    if not any(map(_is_neat, nets)) or not has_llvm():
        return [], list(range(len(nets)))
    from nndsl.neat_tables import NeatTable
    from nndsl.runtime.native.unit_table import TablePlans

    tables, left, positions, filling = [], [], [], NeatTable(inputs)
    for position, net in enumerate(nets):
        if _is_neat(net) and filling.add(net):
            positions.append(position)
        else:
            left.append(position)
        if positions and (len(filling.table.levels) > TABLE_VALUES or position == len(nets) - 1):
            unbroken = positions[-1] - positions[0] == len(positions) - 1
            where = slice(positions[0], positions[-1] + 1) if unbroken else np.array(positions)
            tables.append(_Table(where, len(positions), TablePlans(filling.table)))
            positions, filling = [], NeatTable(inputs)
    return tables, left


def _named(fault: Error, position: int) -> Error:
    return Error(*(replace(found, title=f"network {position}: {found.title}") for found in fault.diagnostics))


@contextmanager
def _naming(position: int) -> Iterator[None]:
    try:
        yield
    except Error as fault:
        raise _named(fault, position) from None
