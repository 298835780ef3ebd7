"""Can a circuit's output be 1? Decided by enumeration on packed bits, or by SAT sweeping."""

from __future__ import annotations

import random
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import count
from typing import Any

import numpy as np

from nndsl.ir.graph import Graph
from nndsl.logic.circuit import FALSE, Circuit, gate_values, read, simulate
from nndsl.logic.cube_cover import Cube, columns, prime_implicants
from nndsl.runtime.compiled import Compiled
from nndsl.verify.cut_points import CutPoints
from nndsl.verify.portfolio import Answer, Search, Stuck

ENUMERATION, SOLVER = "by enumeration", "by a SAT solver"
NATIVE_BITS = 20
"""A native call takes 2**20 rows. Fewer than that do not repay compiling."""
PATTERNS, NEIGHBOURS = 2048, 32
BLOCK_WORK = 1 << 28
"""Gates times rows, which is also the bits that are held at once."""
CONFLICTS = 1000
"""The solver comes back after this many, so that it can be stopped."""
DIAGRAM_STEPS = 300_000


def _first(circuit: Circuit, values: Sequence[int], hits: int, how: str) -> Answer:
    if not hits:
        return Answer(None, how)
    row = (hits & -hits).bit_length() - 1
    point = {node: values[at] >> row & 1 for at, node in enumerate(circuit.graph.input_nodes, 1)}
    return Answer({**point}, how)


def enumerate_small(circuit: Circuit) -> Answer:
    width = len(circuit.graph.input_nodes)
    values = simulate(circuit, columns(width))
    return _first(circuit, values, read(values, circuit.outputs[0], 1 << width), ENUMERATION)


def enumerate_in_blocks(circuit: Circuit) -> Search[Answer]:
    """On Python's integers, for where there is no native code."""
    width = len(circuit.graph.input_nodes)
    inner = min(width, NATIVE_BITS, (BLOCK_WORK // len(circuit.gates)).bit_length())
    fast, ones = columns(inner), (1 << (1 << inner)) - 1
    for block in range(1 << width - inner):
        slow = [ones if block >> at & 1 else 0 for at in reversed(range(width - inner))]
        values = simulate(circuit, [*slow, *fast])
        if hits := read(values, circuit.outputs[0], 1 << inner):
            return _first(circuit, values, hits, ENUMERATION)
        yield
    return Answer(None, ENUMERATION)


def enumerate_native(graph: Graph) -> Search[Answer]:
    engine = Compiled(graph, "native", threads=1).engine(graph.output_nodes)
    inner = min(NATIVE_BITS, len(graph.input_nodes))
    outer, size = len(graph.input_nodes) - inner, max(8, 1 << inner >> 3)
    words = np.zeros((outer + inner, size // 8), np.uint64)
    words[outer:] = [np.frombuffer(column.to_bytes(size, "little"), "<u8") for column in columns(inner)]
    for block in range(1 << outer):
        # In Gray code, one line changes from each block to the next.
        if block:
            words[outer - (block & -block).bit_length()] ^= ~np.uint64(0)
        if (out := engine.packed(words)) is None:
            raise Stuck("it is too large to enumerate")
        if out.any():
            word = int(np.flatnonzero(out)[0])
            row = int(out[0, word]).bit_length() - 1
            bits = (int(line) >> row & 1 for line in words[:, word])
            return Answer(dict(zip(graph.input_nodes, bits)), ENUMERATION)
        yield
    return Answer(None, ENUMERATION)


@cache
def _implications(table: int, width: int) -> list[tuple[Cube, int]]:
    """The prime implicants of a gate, each with 1, and those of its inverse, each with -1."""
    ones = [(cube, 1) for cube in prime_implicants(table, width)]
    return ones + [(cube, -1) for cube in prime_implicants(~table, width)]


def _literal(signal: int) -> int:
    return -(signal >> 1) - 1 if signal & 1 else (signal >> 1) + 1


class _Sweep:
    """A copy of a circuit, in which a gate that is proved equal to an earlier one is that one.

    Simulation proposes the pairs. Two circuits that share most of their signals thus collapse into one, by
    many small proofs where one large proof would never end.
    """

    def __init__(self, old: Circuit, patterns: list[int], rows: int, solver: Any, effort: int) -> None:
        """`effort` multiplies the work that may go into each pair."""
        self.circuit = Circuit(old.graph, [], old.most + len(old.gates))
        self.cut_points = CutPoints(self.circuit.gates, DIAGRAM_STEPS * effort)
        self.conflicts = min(100 * effort, 10 * CONFLICTS)
        self.width, self.solver, self.random = len(patterns), solver, random.Random(rows)
        self.values, self.rows = [0, *patterns], rows
        self.kept = list(range(self.width + 1))
        self.merged: dict[int, int] = {}
        self.loaded = set(self.kept)
        solver.add_clause([-_literal(FALSE)])
        self._partition()

    def _normal(self, gate: int) -> int:
        """Of a gate and its inverse, the signal that is 0 on the first row."""
        return 2 * gate + (self.values[gate] & 1)

    def _partition(self) -> None:
        """Gates with the same simulated values form a class, for which the earliest stands."""
        signals = map(self._normal, reversed(self.kept))
        self.classes = {read(self.values, signal, self.rows): signal for signal in signals}

    def add(self, table: int, signals: Iterable[int]) -> int:
        signal = self.circuit.gate(table, *signals)
        gate = signal >> 1
        if gate == len(self.values):
            self.values.append(gate_values(self.circuit.gates[gate], self.values))
            self._merge_or_keep(gate)
        return self.merged.get(gate, 2 * gate) ^ signal & 1

    def _merge_or_keep(self, gate: int) -> None:
        own = self._normal(gate)
        while (twin := self.classes.setdefault(read(self.values, own, self.rows), own)) != own:
            differ = self._differ(own, twin)
            if differ is False:
                self.merged[gate] = twin ^ own & 1
                return
            if differ is None:
                break
            self._refine(self.model())
        self.kept.append(gate)

    def _differ(self, own: int, twin: int) -> bool | None:
        """None if that is too hard to tell. If they do, `model` says where."""
        if self.cut_points.equal_nearby(own, twin):
            return False
        differ = self.satisfiable([own, twin ^ 1], self.conflicts)
        if differ is False:
            differ = self.satisfiable([own ^ 1, twin], self.conflicts)
        return False if differ is None and self.cut_points.equal_above_shared(own, twin) else differ

    def satisfiable(self, signals: Sequence[int], conflicts: int) -> bool | None:
        """Whether all can be 1 at once, or None if the solver needs longer."""
        waiting = [signal >> 1 for signal in signals]
        while waiting:
            if (gate := waiting.pop()) not in self.loaded:
                self.loaded.add(gate)
                table, inputs = self.circuit.gates[gate]
                waiting += inputs
                for cube, result in _implications(table, len(inputs)):
                    unless = [-inputs[at] - 1 if at >= 0 else inputs[~at] + 1 for at in cube]
                    self.solver.add_clause([*unless, result * (gate + 1)])
        self.solver.conf_budget(conflicts)
        # Expecting an interrupt keeps the solver from taking over Ctrl-C.
        found: bool | None = self.solver.solve_limited([*map(_literal, signals)], expect_interrupt=True)
        return found

    def model(self) -> list[int]:
        found = self.solver.get_model()[1 : self.width + 1]
        return [int(literal > 0) for literal in found] + [0] * (self.width - len(found))

    def _refine(self, bits: list[int]) -> None:
        """Adds a row that told two gates apart, and rows one bit from it, which tend to tell others apart."""
        fresh = [(1 << NEIGHBOURS) - 1 if bit else 0 for bit in bits]
        for row in range(1, NEIGHBOURS):
            fresh[self.random.randrange(self.width)] ^= 1 << row
        self.values = simulate(self.circuit, (v | new << self.rows for v, new in zip(self.values[1:], fresh)))
        self.rows += NEIGHBOURS
        self._partition()


def sweep(circuit: Circuit) -> Search[Answer]:
    from pysat.solvers import Glucose4

    rng, rows, output = random.Random(0), PATTERNS, circuit.outputs[0]
    patterns = [rng.getrandbits(rows) & ~1 for _ in circuit.graph.input_nodes]
    for effort in (4**round for round in count()):
        values = simulate(circuit, patterns)
        if hits := read(values, output, rows):
            return _first(circuit, values, hits, "by sampling")
        live = {output >> 1}
        for at in reversed(range(len(circuit.gates))):
            live.update(circuit.gates[at].inputs if at in live else ())
        with Glucose4() as solver:
            copy, signals = _Sweep(circuit, patterns, rows, solver, effort), {at: 2 * at for at in live}
            for at in sorted(live):
                table, inputs = circuit.gates[at]
                if inputs:
                    signals[at] = copy.add(table, (signals[source] for source in inputs))
                    yield
            output = signals[output >> 1] ^ output & 1
            for _ in range(10 * effort):
                if (found := copy.satisfiable([output], CONFLICTS)) is not None:
                    return Answer(
                        dict(zip(circuit.graph.input_nodes, copy.model())) if found else None, SOLVER
                    )
                yield
        circuit, patterns, rows = copy.circuit, copy.values[1 : copy.width + 1], copy.rows
    raise AssertionError
