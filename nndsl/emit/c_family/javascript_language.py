"""How JavaScript spells things."""

from __future__ import annotations

import json
import re

from nndsl.diagnostics import printable
from nndsl.emit.c_family.language import Language, shortest
from nndsl.emit.names import UniqueNames
from nndsl.emit.numpy.module_operations import erf_fit
from nndsl.ir.numbers import Array
from nndsl.ir.ops import Spellings

RESERVED = """
arguments await break case catch class const continue debugger default delete do else enum eval export extends
false finally for function if implements import in instanceof interface let new null package private protected
public return static super switch this throw true try typeof undefined var void while with yield
Array BigInt BigUint64Array Float64Array Infinity Int32Array Math NaN Number Object RangeError
String TypeError INPUTS OUTPUTS INPUT_PORTS OUTPUT_PORTS
forward evaluate start compute first prepare toRow named clockOf nested flat results row out JSON
"""
LIBRARY = "abs floor exp log sqrt tanh sin cos min max"

HELPERS = """
/** @type {(x: number, neuron: string) => number} */
function checked(x, neuron) {
  if (Number.isNaN(x)) {
    throw new RangeError(`${neuron || "a value"} is undefined for these inputs`);
  }
  return x;
}

/** @param {number} s */
function step(s) { return s >= 0 ? 1 : 0; }

/** @param {number} s */
function positive(s) { return s > 0 ? 1 : 0; }

/** @param {number} s */
function zero(s) { return s === 0 ? 1 : 0; }

/** @param {number} s */
function relu(s) { return Math.max(s, 0); }

/** @param {number} s */
function square(s) { return s * s; }

/** @param {number} s */
function sigmoid(s) { return 1 / (1 + Math.exp(-s)); }

/** @param {number} s */
function softplus(s) { return relu(s) + Math.log1p(Math.exp(-Math.abs(s))); }

/** @param {number} s */
function elu(s) { return s > 0 ? s : Math.expm1(s); }

/** @type {(a: number, b: number) => number} */
function divide(a, b) { return b === 0 ? NaN : a / b; }

/** @type {(a: number, b: number) => number} */
function power(a, b) { return a === 1 ? 1 : a ** b; }

/** @type {(coefficients: number[], t: number) => number} */
function horner(coefficients, t) { return coefficients.reduce((total, c) => total * t + c); }

/**
 * The error function, to a few units in the last place.
 * @param {number} s
 */
function erf(s) {
  const x = Math.min(Math.max(s, -$LIMIT), $LIMIT);
  const top = $TOP;
  const bottom = $BOTTOM;
  return Math.tanh(x + x * ($LEAD + (x * x * horner(top, x * x)) / horner(bottom, x * x)));
}

/**
 * The nearest multiple of 1 / scale, which undoes rounding; v if scale is 0.
 * @type {(v: number, scale: number) => number}
 */
function snap(v, scale) { return scale > 0 ? Math.round(v * scale) / scale : v; }

/**
 * A power of ten that makes x whole numbers within `most`, or 0.
 * @type {(x: ArrayLike<number>, count: number, most: number) => number}
 */
function decimal_scale(x, count, most) {
  let largest = 1;
  let scale = 1;
  for (let i = 0; i < count; i++) {
    largest = Math.max(largest, Math.abs(x[i]));
  }
  while (10 * scale * largest <= most) {
    scale *= 10;
  }
  for (let i = 0; i < count && scale > 0; i++) {
    scale *= zero(snap(x[i], scale) - x[i]);
  }
  return largest <= most ? scale : 0;
}

/**
 * A sum of whole weights times x, and a bias after them. Where x holds short decimals, the sum is a
 * multiple of their last place. So if it is 0 to within rounding, it is 0 on paper.
 * @type {(weights: Float64Array, first: number, x: ArrayLike<number>, count: number, one: number) => number}
 */
function on_paper(weights, first, x, count, one) {
  let total = 0;
  let size = Math.abs(weights[first + count]);
  for (let i = 0; i < count; i++) {
    total += weights[first + i] * x[i];
    size += Math.abs(weights[first + i] * x[i]);
  }
  total += weights[first + count];
  const error = (size * (count + 3) * Number.EPSILON) / 2;
  for (let scale = 1; Math.abs(total) <= error && 2 * error * scale < one && scale < 1e22; scale *= 10) {
    if (Array.from(x).slice(0, count).every((value) => Math.round(value * scale) / scale === value)) {
      return 0;
    }
  }
  return total;
}

/**
 * One step of SplitMix64.
 * @param {bigint} z
 */
function mix(z) {
  z = BigInt.asUintN(64, z + 0x9e3779b97f4a7c15n);
  z = BigInt.asUintN(64, (z ^ (z >> 30n)) * 0xbf58476d1ce4e5b9n);
  z = BigInt.asUintN(64, (z ^ (z >> 27n)) * 0x94d049bb133111ebn);
  return z ^ (z >> 31n);
}

/**
 * They depend only on the call's stream and on the clock: the seed, the row and the tick.
 * @type {(stream: bigint, clock: bigint[]) => bigint}
 */
function randomBits(stream, clock) { return mix(mix(mix(mix(clock[0]) ^ stream) + clock[1]) + clock[2]); }

/** @param {bigint} bits */
function uniform(bits) { return (Number(bits >> 12n) + 0.5) / 2 ** 52; }

/**
 * A draw that is below s with probability sigmoid(s).
 * @type {(stream: bigint, clock: bigint[]) => number}
 */
function logistic(stream, clock) {
  const u = uniform(randomBits(stream, clock));
  return Math.log(u / (1 - u));
}

/**
 * A draw with mean 0 and deviation 1, by the method of Box and Muller.
 * @type {(stream: bigint, clock: bigint[]) => number}
 */
function normal(stream, clock) {
  const bits = randomBits(stream, clock);
  return Math.sqrt(-2 * Math.log(uniform(bits))) * Math.cos(2 * Math.PI * uniform(mix(bits)));
}
"""


class JavaScript(Language):
    indent, inputs = "  ", "row"

    def __init__(self) -> None:
        fit = dict(zip(("LIMIT", "LEAD", "TOP", "BOTTOM"), erf_fit(8)))
        sources = re.sub(r"\$([A-Z]+)", lambda word: str(fit[word[1]]), HELPERS).split("\n\n")
        self.helpers = {re.findall(r"function (\w+)\(", source)[0]: source for source in sources}
        library = {op: f"Math.{op}" for op in LIBRARY.split()}
        own = {name: name for name in self.helpers} | {"div": "divide", "pow": "power"}
        self.functions = Spellings("JavaScript", own | library)
        super().__init__("float64", RESERVED.split())

    def local_names(self) -> UniqueNames:
        # Arrays and tables share the module's scope, and a function's own names must hide neither.
        return self.table_names

    def table_name(self, wanted: str) -> str:
        return self.table_names.new(wanted)

    def table_ends(self, name: str, values: Array) -> tuple[str, str]:
        kind = {"f": "Float64Array", "i": "Int32Array", "u": "BigUint64Array"}[values.dtype.kind]
        return f"const {name} = new {kind}([", "]);"

    def number(self, value: float) -> str:
        text = shortest(value, "float64").replace("e+", "e").removesuffix(".0")
        return text.replace("inf", "Infinity").replace("nan", "NaN")

    def stream(self, value: int) -> str:
        return f"0x{value:x}n"

    def comment(self, text: str) -> str:
        # The module may be pasted into a page, and tools obey a comment that starts with `@` or `#`.
        plain = re.sub(r"(?<=<)(?=[/!])", " ", printable(text))
        return f"// {re.sub(r'^(?=[@#/]|eslint|prettier)', '- ', plain)}"

    def string(self, text: str) -> str:
        return json.dumps(text).replace("<", "\\u003c")

    def scalar(self, name: str, value: str, changes: bool = False, bits: int = 0) -> str:
        return f"{'let' if changes else 'const'} {name} = {value or 0};"

    def counter(self, name: str, start: str, most: int) -> str:
        return f"let {name} = {start}"

    def array(self, name: str, size: int, bits: int = 0) -> list[str]:
        # Making an array takes longer than computing a small layer, so each is made once.
        self.scratch[name] = max(size, self.scratch.get(name, 0))
        return []

    def view(self, name: str, array: str, start: int, stop: int) -> str:
        return f"const {name} = {array}{f'.subarray({start}, {stop})' if start else ''};"

    def defined(self, value: str, neuron: str) -> str:
        return f"checked({value}, {self.string(neuron)})"

    def discarded(self, value: str) -> str:
        return f"{value};" if value.endswith(")") else f"void {value};"
