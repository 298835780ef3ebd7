"""Writes one LLVM function as text."""

from __future__ import annotations

import re
import struct
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

ELEMENTS = {"float32": "float", "float64": "double", "int8": "i8"}
SUFFIXES = {"float": "f32", "double": "f64", "ptr": "p0"}


class Value(NamedTuple):
    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    @property
    def element(self) -> str:
        return self.type.rpartition(" ")[2].rstrip(">")

    @property
    def lanes(self) -> int:
        """0 for a scalar."""
        return int(self.type[1:].partition(" ")[0]) if self.type[0] == "<" else 0

    def like(self, element: str) -> str:
        return vector(element, self.lanes)


Operand = Value | float


def vector(element: str, lanes: int) -> str:
    return f"<{lanes} x {element}>" if lanes else element


def size(element: str) -> int:
    return {"float": 4, "double": 8}.get(element) or int(element[1:]) // 8


def constant(kind: str, number: float) -> Value:
    shape = Value(kind, "")
    if shape.element in ("float", "double"):
        with np.errstate(over="ignore"):
            rounded = float(np.float32(number)) if shape.element == "float" else float(number)
        text = "0x" + struct.pack(">d", rounded).hex()
    else:
        text = str(int(number))
    return Value(kind, f"splat ({shape.element} {text})" if shape.lanes else text)


def i64(number: int) -> Value:
    return Value("i64", str(number))


class Function:
    def __init__(self, name: str, vector_bytes: int, registers: int, avx512: bool) -> None:
        self.name, self.vector_bytes, self.registers, self.avx512 = name, vector_bytes, registers, avx512
        self.parameters: list[Value] = []
        self.lines: list[str] = []
        self.shared: set[str] = set()
        """Declarations and helpers, which the module holds once."""
        self.block = "entry"
        self.count = 0

    def text(self) -> str:
        widths = '"prefer-vector-width"="512" "min-legal-vector-width"="512"'
        head = f"define i32 @{self.name}({', '.join(map(str, self.parameters))}) nounwind {widths} {{"
        return "\n".join([head, "entry:", *self.lines, "}"])

    def takes(self, *kinds: str) -> list[Value]:
        self.parameters = [Value(kind, f"%p{at}") for at, kind in enumerate(kinds)]
        return self.parameters

    def finish(self, bad: Value | None = None) -> None:
        """Returns 1 if any bit of `bad` is set."""
        flag = self.cast("zext", self.any(bad), "i32") if bad else Value("i32", "0")
        self.lines.append(f"ret {flag}")

    def fresh(self) -> str:
        self.count += 1
        return f"v{self.count}"

    def emit(self, kind: str, instruction: str) -> Value:
        name = self.fresh()
        self.lines.append(f"%{name} = {instruction}")
        return Value(kind, f"%{name}")

    def _pair(self, a: Operand, b: Operand) -> tuple[Value, Value]:
        kind = a.type if isinstance(a, Value) else b.type  # type: ignore[union-attr]
        return self.typed(a, kind), self.typed(b, kind)

    def typed(self, operand: Operand, kind: str) -> Value:
        return operand if isinstance(operand, Value) else constant(kind, operand)

    def op(self, name: str, a: Operand, b: Operand) -> Value:
        a, b = self._pair(a, b)
        return self.emit(a.type, f"{name} {a}, {b.name}")

    def test(self, relation: str, a: Operand, b: Operand) -> Value:
        a, b = self._pair(a, b)
        return self.emit(a.like("i1"), f"{'i' if a.element[0] == 'i' else 'f'}cmp {relation} {a}, {b.name}")

    def select(self, test: Value, a: Operand, b: Operand) -> Value:
        a, b = self._pair(a, b)
        return self.emit(a.type, f"select {test}, {a}, {b}")

    def cast(self, how: str, value: Value, kind: str) -> Value:
        return value if value.type == kind else self.emit(kind, f"{how} {value} to {kind}")

    def call(self, name: str, kind: str, *args: Value) -> Value:
        self.shared.add(f"declare {kind} @{name}({', '.join(arg.type for arg in args)})")
        instruction = f"call {kind} @{name}({', '.join(map(str, args))})"
        if kind != "void":
            return self.emit(kind, instruction)
        self.lines.append(instruction)
        return Value(kind, "")

    def intrinsic(self, name: str, first: Value, *rest: Operand) -> Value:
        args = [first, *(self.typed(arg, first.type) for arg in rest)]
        return self.call(f"llvm.{name}.{suffix(first.type)}", first.type, *args)

    def fma(self, a: Value, b: Operand, c: Operand) -> Value:
        return self.intrinsic("fmuladd", a, b, c)

    def any(self, value: Value) -> Value:
        if value.element != "i1":
            value = self.test("ne", value, 0)
        return self.test("ne", self.cast("bitcast", value, f"i{value.lanes}"), 0) if value.lanes else value

    def at(self, pointer: Value, index: Value | int, element: str = "i8") -> Value:
        index = i64(index) if isinstance(index, int) else index
        return (
            pointer
            if index.name == "0"
            else self.emit("ptr", f"getelementptr {element}, ptr {pointer.name}, {index}")
        )

    def load(self, kind: str, pointer: Value, index: Value | int = 0, element: str = "") -> Value:
        """Item `index` of an array of `element`, which is `kind` itself unless given."""
        return self.emit(kind, f"load {kind}, {self.at(pointer, index, element or kind)}, align 1")

    def store(self, value: Value, pointer: Value, index: Value | int = 0, element: str = "") -> None:
        self.lines.append(f"store {value}, {self.at(pointer, index, element or value.type)}, align 1")

    def masked_load(self, kind: str, pointer: Value, mask: Value) -> Value:
        """Reads only the lanes where the mask is set, and gives 0 in the others."""
        name = f"llvm.masked.load.{suffix(kind)}.p0"
        return self.call(name, kind, pointer, Value("i32", "1"), mask, constant(kind, 0))

    def prefetch(self, pointer: Value, write: bool = False, soon: bool = False) -> None:
        """Into the first cache if it is needed `soon`, else into the second."""
        self.call(
            "llvm.prefetch.p0",
            "void",
            pointer,
            *(constant("i32", n) for n in (int(write), 3 if soon else 2, 1)),
        )

    def splat(self, scalar: Value, lanes: int) -> Value:
        if not lanes:
            return scalar
        kind = vector(scalar.type, lanes)
        first = self.emit(kind, f"insertelement {kind} poison, {scalar}, i32 0")
        return self.emit(kind, f"shufflevector {first}, {kind} poison, <{lanes} x i32> zeroinitializer")

    def shuffle(self, a: Value, b: Value, order: Iterable[int]) -> Value:
        mask = numbered("i32", order)
        return self.emit(vector(a.element, mask.lanes), f"shufflevector {a}, {b}, {mask}")

    def joined(self, parts: Sequence[Value]) -> Value:
        """Vectors of one size, end to end, and repeated at the end up to a power of two."""
        while len(parts) > 1:
            pairs = zip(parts[::2], [*parts[1::2], parts[-1]])
            parts = [self.shuffle(a, b, range(2 * a.lanes)) for a, b in pairs]
        return parts[0]

    def label(self, name: str) -> None:
        self.lines.append(f"{name}:")
        self.block = name

    def loop(
        self, count: Value | int, body: Callable[..., Sequence[Value] | None], carried: Sequence[Value] = ()
    ) -> Sequence[Value]:
        """Runs `body(turn, *carried)` `count` times, at least once; it returns what to carry on."""
        before, top, after = self.block, self.fresh(), self.fresh()
        self.lines.append(f"br label %{top}")
        self.label(top)
        starts = [i64(0), *carried]
        place = len(self.lines)
        current = [self.emit(start.type, "") for start in starts]
        ends = body(*current) or ()
        turn = self.op("add", current[0], 1)
        self.lines.append(f"br {self.test('ult', turn, count)}, label %{top}, label %{after}")
        for at, (start, end) in enumerate(zip(starts, [turn, *ends], strict=True), place):
            self.lines[at] += f"phi {start.type} [{start.name}, %{before}], [{end.name}, %{self.block}]"
        self.label(after)
        return ends

    def unless(self, test: Value, usual: Value, otherwise: Callable[[], Value], rare: bool = False) -> Value:
        """`usual`, unless the test holds: then what `otherwise` computes."""
        before, branch, after = self.block, self.fresh(), self.fresh()
        odds = ', !prof !{!"branch_weights", i32 1, i32 9999}' if rare else ""
        self.lines.append(f"br {test}, label %{branch}, label %{after}{odds}")
        self.label(branch)
        other, last = otherwise(), self.block
        self.lines.append(f"br label %{after}")
        self.label(after)
        return self.emit(usual.type, f"phi {usual.type} [{usual.name}, %{before}], [{other.name}, %{last}]")


def numbered(element: str, numbers: Iterable[int]) -> Value:
    items = [f"{element} {number}" for number in numbers]
    return Value(vector(element, len(items)), f"<{', '.join(items)}>")


def suffix(kind: str) -> str:
    return (
        re.sub("float|double|ptr", lambda word: SUFFIXES[word[0]], kind)
        .replace("<", "v")
        .replace(" x ", "")
        .rstrip(">")
    )
