"""Kernels for one row at a time, whose vector lanes run across neurons.

The slots of a group's neurons lie side by side, padded to whole vectors. Each sum is added up in the same
order as in `batch_kernels.py`, so a row gives the same bits alone as in a batch.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from nndsl.ir.ops import COMPARISONS
from nndsl.runtime.native.driver import Frame, JobField
from nndsl.runtime.native.fused import Activation, spelling
from nndsl.runtime.native.llvm_text import Function, Value, constant, numbered, size, vector


class Across(Frame):
    def __init__(self, f: Function, element: str) -> None:
        super().__init__(f)
        self.lanes = f.vector_bytes // size(element)
        self.type = vector(element, self.lanes)
        self.fine = constant(vector("i1", self.lanes), 0)

    def each(self, body: Callable[..., Sequence[Value]], *carried: Value) -> None:
        """`body` takes the vector's number, how many neurons are left, and the bad lanes so far."""
        f = self.f

        def one(at: Value, *rest: Value) -> Sequence[Value]:
            return body(at, f.op("sub", self.count, f.op("mul", at, self.lanes)), *rest)

        vectors = f.op("udiv", f.op("add", self.count, self.lanes - 1), self.lanes)
        f.finish(f.loop(vectors, one, [self.fine, *carried])[0])

    def lanes_where(self, relation: str, number: Value) -> Value:
        wide = self.f.splat(self.f.cast("trunc", number, "i32"), self.lanes)
        return self.f.test(relation, numbered("i32", range(self.lanes)), wide)

    def activate(self, op: Activation, sums: Value, at: Value, bad: Value) -> Value:
        self.f.store(spelling(op)(self.f, sums), self.slot(self.integers), at)
        return self.f.op("or", bad, self.f.test("uno", sums, sums)) if op in COMPARISONS else bad


def load(f: Function, element: str, field: JobField) -> None:
    """The first slot."""
    k = Across(f, element)

    def one(at: Value, left: Value, bad: Value) -> list[Value]:
        x = f.masked_load(k.type, f.at(k.job(field), at, k.type), k.lanes_where("slt", left))
        f.store(x, k.slot(k.integers), at)
        return [f.op("or", bad, f.test("une", f.op("fsub", x, x), 0)) if field == JobField.X else bad]

    k.each(one)


def store(f: Function, element: str, field: JobField, outer: str) -> None:
    """The slot of each column."""
    k = Frame(f)

    def one(at: Value) -> None:
        f.store(f.cast("fptosi", f.load(element, k.slot(k.integers, at)), outer), k.job(field), at)

    f.loop(k.count, one)
    f.finish()


def dense(f: Function, element: str, op: str, height: int) -> None:
    """`count` tiles of `height` vectors. The first target, `extra` sources; floats as in a batch."""
    k = Across(f, element)
    sources = f.at(k.integers, 1, "i32")

    def tile(at: Value, biases: Value) -> list[Value]:
        def term(source: Value, weights: Value, *sums: Value) -> list[Value]:
            x = f.splat(f.load(element, k.slot(sources, source)), k.lanes)
            sums = tuple(f.fma(f.load(k.type, weights, row), x, total) for row, total in enumerate(sums))
            return [f.at(weights, height, k.type), *sums]

        starts = [f.load(k.type, biases, row) for row in range(height)]
        after, *sums = f.loop(k.extra, term, [f.at(biases, height, k.type), *starts])
        targets = f.at(k.slot(k.integers), f.op("mul", at, height), k.type)
        for row, total in enumerate(sums):
            f.store(spelling(op)(f, total), targets, row)
        return [after]

    f.loop(k.count, tile, [k.floats])
    f.finish()


def sparse(f: Function, element: str, op: Activation) -> None:
    """The first target; then each unit as in `batch_kernels.sparse`, without a target."""
    k = Across(f, element)

    def unit(lane: Value, sums: Value, integers: Value, floats: Value) -> list[Value]:
        count = k.integer(integers)
        sources, weights = f.at(integers, 1, "i32"), f.at(floats, 3, element)

        def term(at: Value, total: Value) -> list[Value]:
            return [f.fma(f.load(element, weights, at), f.load(element, k.slot(sources, at)), total)]

        (total,) = f.loop(count, term, [f.load(element, floats, 2)])
        total = f.fma(total, f.load(element, floats, 0), f.load(element, floats, 1))
        sums = f.select(k.lanes_where("eq", lane), f.splat(total, k.lanes), sums)
        return [sums, f.at(sources, count, "i32"), f.at(weights, count, element)]

    def one(at: Value, left: Value, bad: Value, *tables: Value) -> list[Value]:
        sums, *after = f.loop(f.intrinsic("umin", left, k.lanes), unit, [constant(k.type, 1), *tables])
        return [k.activate(op, sums, at, bad), *after]

    k.each(one, f.at(k.integers, 1, "i32"), k.floats)


def mapped(f: Function, element: str, op: str) -> None:
    """The first target and the first source, each of a run of slots; one scale and one offset."""
    k = Across(f, element)
    scale, offset = (f.splat(f.load(element, k.floats, at), k.lanes) for at in (0, 1))

    def one(at: Value, left: Value, bad: Value) -> list[Value]:
        x = f.select(k.lanes_where("slt", left), f.load(k.type, k.slot(k.integers, 1), at), 1)
        return [k.activate(op, f.fma(x, scale, offset), at, bad)]

    k.each(one)
