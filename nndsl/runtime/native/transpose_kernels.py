"""Moves a block of rows between the caller's array and the slots, which means transposing it.

Floats go to slots of floats. Bytes go to slots of bits, one bit for each row.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

from nndsl.runtime.native.batch_kernels import Shape
from nndsl.runtime.native.driver import Frame, JobField, Step
from nndsl.runtime.native.llvm_text import Function, Value, constant, size, vector

NARROW = {"float": 5, "double": 3, "i8": 7}
"""Up to this many columns, whole rows are loaded and the columns picked out of them."""


class Columns(NamedTuple):
    field: JobField
    shape: Shape
    element: str
    """The array's, where `shape.element` is what is transposed."""
    total: int
    tile: int


def steps(field: JobField, shape: Shape, element: str, slots: Sequence[int], low: int = 0) -> list[Step]:
    """For bytes, `low` is the one that stands for a 0 bit."""
    kernel, count = load if field in (JobField.X, JobField.STATE_IN) else store, len(slots)
    # Only AVX-512 shuffles floats across a whole register cheaply.
    widest = (
        shape.lanes
        if shape.lanes * size(shape.element) == 64 and shape.element != "i8"
        else 16 // size(shape.element)
    )
    tile = count if count <= NARROW[shape.element] else min(widest, 1 << count.bit_length() - 1)
    tiles = {tile: list(range(0, count - tile + 1, tile))} if count else {}
    if count and count % tile:
        # The last tile steps back over columns that are done already.
        last = max(1 << (count % tile - 1).bit_length(), min(tile, 16 // size(shape.element)))
        tiles.setdefault(last, []).append(count - last)
    return [
        Step(
            (kernel, Columns(field, shape, element, count, width)),
            len(starts),
            [number for start in starts for number in (start, *slots[start : start + width])],
            extra=low % 256,
        )
        for width, starts in tiles.items()
    ]


def load(f: Function, columns: Columns) -> None:
    """For each tile: its first column, then the slots of its columns."""
    k, (field, shape, element, count, tile) = Frame(f), columns
    lanes, bits = shape.lanes, element == "i8"
    raw = vector(f"i{8 * size(element)}", lanes)
    low = f.splat(f.cast("trunc", k.extra, "i8"), lanes)

    def one(rows: Value, table: Value, turn: Value, bad: Value) -> Value:
        if count <= NARROW[shape.element]:
            whole = f.joined([f.load(shape.type, rows, at) for at in range(count)])
            values = [f.shuffle(whole, whole, range(at, count * lanes, count)) for at in range(count)]
        else:
            pieces = [f.load(vector(element, tile), rows, row * count, element) for row in range(lanes)]
            values = _transposed(f, [f.joined(pieces[at::tile]) for at in range(tile)])
        for at, value in enumerate(values):
            if bits:
                bad = f.op("or", bad, f.op("sub", value, low))
                value = f.cast("bitcast", f.test("sgt", value, 0), f"i{lanes}")
            elif field == JobField.X:
                # x - x is +0 for every finite x, and has no bit set.
                bad = f.op("or", bad, f.cast("bitcast", f.op("fsub", value, value), raw))
            f.store(value, k.slot(table, at + 1), turn)
        return bad

    bad = _tiles(k, columns, one, constant(raw, 0))
    f.finish(f.op("and", bad, f.op("xor", f.op("sub", 1, low), -1)) if bits else bad)


def store(f: Function, columns: Columns) -> None:
    k, (_, shape, element, count, tile) = Frame(f), columns
    lanes = shape.lanes
    low = f.splat(f.cast("trunc", k.extra, "i8"), lanes)

    def converted(value: Value) -> Value:
        if value.element == element:
            return value
        return f.cast("trunc", f.cast("fptosi", value, value.like("i32")), value.like(element))

    def column(slot: Value, turn: Value) -> Value:
        if shape.element != "i8":
            return f.load(shape.type, slot, turn)
        return f.select(f.cast("bitcast", f.load(f"i{lanes}", slot, turn), vector("i1", lanes)), 1, low)

    def one(rows: Value, table: Value, turn: Value, bad: Value) -> Value:
        values = [column(k.slot(table, at + 1), turn) for at in range(tile)]
        if count <= NARROW[shape.element]:
            whole = f.joined(values)
            for part in range(count):
                order = (at % count * lanes + at // count for at in range(part * lanes, (part + 1) * lanes))
                f.store(converted(f.shuffle(whole, whole, order)), rows, part)
        else:
            values = [converted(value) for value in _transposed(f, values)]
            for row in range(lanes):
                value, first = values[row % tile], row - row % tile
                f.store(f.shuffle(value, value, range(first, first + tile)), rows, row * count, element)
        return bad

    _tiles(k, columns, one, Value("i1", "0"))
    f.finish()


def _tiles(
    k: Frame, columns: Columns, body: Callable[[Value, Value, Value, Value], Value], bad: Value
) -> Value:
    f, (field, shape, element, count, tile) = k.f, columns
    array = k.job(field)

    def rows(turn: Value, bad: Value) -> Sequence[Value]:
        first = f.at(array, f.op("mul", turn, shape.lanes * count), element)

        def one(at: Value, bad: Value) -> list[Value]:
            table = f.at(k.integers, f.op("mul", at, tile + 1), "i32")
            if field == JobField.Y:
                # A tile's share of the next block's outputs, so that writing them does not wait for memory.
                share = f.at(
                    first,
                    f.op("mul", f.op("add", k.integer(table), shape.depth * count), shape.lanes),
                    element,
                )
                for line in range(0, tile * shape.lanes * size(element), 64):
                    f.prefetch(f.at(share, line), write=True)
            return [body(f.at(first, k.integer(table), element), table, turn, bad)]

        return f.loop(k.count, one, [bad])

    return f.loop(shape.depth, rows, [bad])[0]


def _transposed(f: Function, values: list[Value]) -> list[Value]:
    """Transposes each square of n lanes in n vectors, by riffling the two halves together log n times."""
    n, lanes = len(values), values[0].lanes
    orders = [
        [at - at % n + half + at % n // 2 + at % 2 * lanes for at in range(lanes)] for half in (0, n // 2)
    ]
    for _ in range(n.bit_length() - 1):
        values = [f.shuffle(a, b, order) for a, b in zip(values, values[n // 2 :]) for order in orders]
    return values
