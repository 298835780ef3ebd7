"""One long sequence through a program with many like states, such as the weights under a learning rule.

The states stay in memory, pack after pack, and each tick changes them in place.
"""

from __future__ import annotations

from functools import partial
from itertools import groupby

import numpy as np

from nndsl import gc_pause
from nndsl.ir.numbers import Array
from nndsl.passes.lowered_program import Program
from nndsl.passes.superwords import Pack, Superwords
from nndsl.runtime.engine import Clock
from nndsl.runtime.float_runner import Suspect
from nndsl.runtime.native import jit
from nndsl.runtime.native.driver import RUN, RUN_PARAMETERS, JobField, address_of, aligned
from nndsl.runtime.native.llvm_text import ELEMENTS, Function, Value, constant, numbered, size, vector
from nndsl.runtime.native.superword_values import SuperwordValues


class SuperwordLoop:
    """It does not check the inputs against their types."""

    def __init__(self, program: Program, target: jit.Processor, optimised: bool = True) -> None:
        self.program, self.element = program, ELEMENTS[program.dtype]
        self.lanes = target.vector_bytes // size(self.element)
        self.words = Superwords(program, self.lanes)
        packs = self.words.state_packs
        self._layout = np.array([[*pack, *[pack[-1]] * (self.lanes - len(pack))] for pack in packs]).ravel()
        """For each place in memory, the state that it holds."""
        self._places = np.unique(self._layout, return_index=True)[1]
        with gc_pause.paused():
            self._code = jit.MachineCode(target, [(self._write,)], optimised)
        self._run = RUN(self._code.addresses[0])

    def run(self, x: Array, out: Array, state: Array, clock: Clock) -> Array:
        """`x` and `out` have a line for each tick, in the program's float type. Gives the last states."""
        memory = aligned(self._layout.size * size(self.element)).view(self.program.dtype)[: self._layout.size]
        state.take(self._layout, out=memory)
        pointers = address_of(x), address_of(out), address_of(memory), 0
        undefined = self._run(None, *pointers, x.strides[0], out.strides[0], *clock, 1, len(x))
        # A program may leave out the check of a state that stays NaN once it is.
        if undefined or np.isnan(memory).any():
            raise Suspect
        return memory[self._places]

    def _write(self, f: Function) -> None:
        _, *job = f.takes(*RUN_PARAMETERS)

        def one(at: Value, undefined: Value) -> list[Value]:
            x = f.at(job[JobField.X], f.op("mul", at, job[JobField.X_STRIDE]))
            y = f.at(job[JobField.Y], f.op("mul", at, job[JobField.Y_STRIDE]))
            clock = job[JobField.SEED], job[JobField.ROW], f.op("add", job[JobField.TICK], at)
            tick = _Tick(f, self, x, job[JobField.STATE_IN])
            return [f.op("or", undefined, tick.write(y, clock))]

        f.finish(f.loop(job[JobField.TICKS], one, [constant(vector("i1", self.lanes), 0)])[0])


class _Tick:
    def __init__(self, f: Function, loop: SuperwordLoop, x: Value, memory: Value) -> None:
        self.f, self.words, self.element, self.lanes = f, loop.words, loop.element, loop.lanes
        self.x, self.memory, self.type = x, memory, vector(loop.element, loop.lanes)
        program = loop.program
        # A pack of inputs starts with each port, so that it lines up with the weights on that port.
        ports = [port.nodes for port in program.graph.inputs]
        runs = [run for run in ports if len(run) > 1] + [tuple(run[0] for run in ports if len(run) == 1)]
        self.inputs = [run[at : at + self.lanes] for run in runs for at in range(0, len(run), self.lanes)]
        self.states = {
            tuple([program.states[at].node for at in pack]): number
            for number, pack in enumerate(self.words.state_packs)
        }
        self.last_read = [0] * len(self.states)
        """For each pack of states, how many had their next value when it was last read."""
        self.done = 0

    def write(self, y: Value, clock: tuple[Value, Value, Value]) -> Value:
        """Gives the lanes in which a value was undefined."""
        f, words = self.f, self.words
        leaves = {node: (pack, at) for pack in (*self.inputs, *self.states) for at, node in enumerate(pack)}
        values = SuperwordValues(f, words, self.element, self.lanes, leaves, self._load, clock)
        for pack in words.packs:
            values.keep(pack)
        for column, node in enumerate(words.outputs):
            f.store(values.scalar(node), y, column)
        packs = list(zip(words.state_packs, self.states))
        if all(words.states_read(words.nexts[at] for at in pack) <= set(own) for pack, own in packs):
            for guard, group in groupby(enumerate(packs), lambda item: words.guard(*item[1])):
                update = partial(self._update, values, [number for number, _ in group])
                if guard is None:
                    update()
                else:
                    values.undefined = f.unless(
                        f.test("une", values.scalar(guard), 0), values.undefined, update
                    )
            return values.undefined
        nexts, ends = [], []
        for pack in words.state_packs:
            nexts.append(values.vector([words.nexts[at] for at in pack]))
            ends.append(len(f.lines))
            self.done += 1
        self._store(nexts, ends)
        return values.undefined

    def _update(self, values: SuperwordValues, numbers: list[int]) -> Value:
        """For packs that no other reads, and which can therefore be changed at once, or skipped."""
        for number in numbers:
            nexts = [self.words.nexts[at] for at in self.words.state_packs[number]]
            self.f.store(values.vector(nexts), self.memory, number)
        return values.undefined

    def _store(self, nexts: list[Value], ends: list[int]) -> None:
        """Puts each store in as early as it can be: once nothing needs the old states."""
        f, due = self.f, list[list[int]]([] for _ in nexts)
        for number, read in enumerate(self.last_read):
            due[max(number, read)].append(number)
        lines, start = f.lines, ends[0]
        rest = lines[start:]
        del lines[start:]
        for numbers, begin, end in zip(due, [start, *ends], ends):
            lines += rest[begin - start : end - start]
            for number in numbers:
                f.store(nexts[number], self.memory, number)

    def _load(self, pack: Pack, lane: int | None) -> Value:
        f = self.f
        if pack in self.states:
            number = self.states[pack]
            self.last_read[number] = self.done
            kind, place = self.type if lane is None else self.element, number * self.lanes + (lane or 0)
            # Otherwise LLVM would keep what it computed from an earlier load, and spill it.
            return f.emit(kind, f"load volatile {kind}, {f.at(self.memory, place, self.element)}, align 1")
        if lane is not None:
            return f.load(self.element, self.x, pack[lane])
        if pack[-1] - pack[0] >= len(pack):
            result = constant(self.type, 0)
            for at, node in enumerate(pack):
                item = f.load(self.element, self.x, node)
                result = f.emit(self.type, f"insertelement {result}, {item}, i32 {at}")
            return result
        if len(pack) == self.lanes:
            return f.load(self.type, self.x, pack[0], self.element)
        mask = numbered("i1", [int(at < len(pack)) for at in range(self.lanes)])
        return f.masked_load(self.type, f.at(self.x, pack[0], self.element), mask)
