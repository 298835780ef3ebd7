"""How C99 spells things. The same text is valid C++."""

from __future__ import annotations

import re

import numpy as np

from nndsl.diagnostics import printable
from nndsl.emit.c_family.language import Language, ascii_name, shortest
from nndsl.emit.names import UniqueNames
from nndsl.ir.numbers import Array
from nndsl.ir.ops import Spellings

KEYWORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char char16_t char32_t char8_t class
co_await co_return co_yield compl concept const const_cast consteval constexpr constinit continue decltype
default delete do double dynamic_cast else enum explicit export extern false float for friend goto if inline
int long mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast struct switch
template this thread_local throw true try typedef typeid typename typeof typeof_unqual union unsigned using
virtual void volatile wchar_t while xor xor_eq
"""
# Compilers and their `math.h` define these in lower case. Capitals are dealt with by a rule.
MACROS = """
errno i386 linux math_errhandling mips signgam sparc sun unix
copysignf fabsf expf expm1f log1pf roundf expm1 log1p round
isnan isinf isfinite isnormal signbit fpclassify
"""
LIBRARY = {"abs": "fabs"} | {
    op: op for op in ["floor", "pow", "exp", "log", "sqrt", "tanh", "sin", "cos", "erf"]
}
OWN = {"div": "divide", "min": "minimum", "max": "maximum"}

# `T` stands for the float type, and `$` for the `f` that ends the names of its functions.
HELPERS = """
static T checked(T x, int *undefined) {
    *undefined |= isnan(x) != 0;
    return x;
}

static T step(T s) { return (T)(s >= 0); }

static T positive(T s) { return (T)(s > 0); }

static T zero(T s) { return (T)(s >= 0 && s <= 0); }

static T relu(T s) { return s < 0 ? 0 : s; }

static T square(T s) { return s * s; }

static T sigmoid(T s) { return 1 / (1 + exp$(-s)); }

/* tanh to a few units in the last place, in a third of the time of the library's, and less flash. */
static float quick_tanh(float s) {
    const float t = s * s;
    if (t < 0.09f) {
        return s + s * t * (-1.0f / 3 + t * (2.0f / 15 + t * (-17.0f / 315 + t * (62.0f / 2835))));
    }
    return copysignf(1 - 2 / (1 + expf(2 * fabsf(s))), s);
}

static T softplus(T s) { return relu(s) + log1p$(exp$(-fabs$(s))); }

static T elu(T s) { return s > 0 ? s : expm1$(s); }

static T minimum(T a, T b) { return a < b || isnan(a) ? a : b; }

static T maximum(T a, T b) { return a > b || isnan(a) ? a : b; }

static T divide(T a, T b) { return b < 0 || b > 0 ? a / b : (T)NAN; }

/* The nearest multiple of 1 / scale, which undoes rounding; v if scale is 0. */
static T snap(T v, T scale) { return scale > 0 ? round$(v * scale) / scale : v; }

/* A power of ten that makes x whole numbers within `most`, or 0. */
static T decimal_scale(const T *x, long count, T most) {
    T largest = 1, scale = 1;
    for (long i = 0; i < count; i++) {
        largest = maximum(largest, fabs$(x[i]));
    }
    while (10 * scale * largest <= most) {
        scale *= 10;
    }
    for (long i = 0; i < count && scale > 0; i++) {
        scale *= zero(snap(x[i], scale) - x[i]);
    }
    return largest <= most ? scale : 0;
}

/* A sum of whole weights times x, and a bias after them. Where x holds short decimals, the sum is a
 * multiple of their last place. So if it is 0 to within rounding, it is 0 on paper. */
static T on_paper(const T *weights, long first, const T *x, long count, T one) {
    T total = 0, size = fabs$(weights[first + count]);
    for (long i = 0; i < count; i++) {
        total += weights[first + i] * x[i];
        size += fabs$(weights[first + i] * x[i]);
    }
    total += weights[first + count];
    const T error = size * (T)(count + 3) * ROUNDING;
    for (T scale = 1; fabs$(total) <= error && 2 * error * scale < one && scale < LONGEST; scale *= 10) {
        long short_ones = 0;
        for (long i = 0; i < count; i++) {
            const T nearest = (T)(round$(x[i] * scale) / scale);
            short_ones += nearest >= x[i] && nearest <= x[i];
        }
        if (short_ones == count) {
            return 0;
        }
    }
    return total;
}

/* One step of SplitMix64. */
static unsigned long long mix(unsigned long long z) {
    z += 0x9E3779B97F4A7C15ULL;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9ULL;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EBULL;
    return z ^ (z >> 31);
}

/* They depend only on the call's stream and on the clock: the seed, the row and the tick. */
static unsigned long long random_bits(unsigned long long stream, const unsigned long long clock[3]) {
    return mix(mix(mix(mix(clock[0]) ^ stream) + clock[1]) + clock[2]);
}

static double uniform(unsigned long long bits) { return ((double)(bits >> 12) + 0.5) / 4503599627370496.0; }

/* A draw that is below s with probability sigmoid(s). */
static T logistic(unsigned long long stream, const unsigned long long clock[3]) {
    const double u = uniform(random_bits(stream, clock));
    return (T)log(u / (1 - u));
}

/* A draw with mean 0 and deviation 1, by the method of Box and Muller. */
static T normal(unsigned long long stream, const unsigned long long clock[3]) {
    const unsigned long long bits = random_bits(stream, clock);
    return (T)(sqrt(-2 * log(uniform(bits))) * cos(6.283185307179586 * uniform(mix(bits))));
}
"""


def by_name(functions: str) -> dict[str, str]:
    return {re.findall(r"(?m)^static .*?(\w+)\(", source)[0]: source for source in functions.split("\n\n")}


class C(Language):
    indent, inputs, across_rows = "    ", "in", True

    def __init__(self, stem: str, dtype: str) -> None:
        self.prefix, self.dtype = ascii_name(stem).rstrip("_"), dtype
        self._spell()
        super().__init__(dtype, [*KEYWORDS.split(), *MACROS.split(), "in", "out", "undefined"])
        self.table_names = UniqueNames()

    def _spell(self) -> None:
        """Sets the type, the helpers and the functions."""
        self.type, self.suffix = ("float", "f") if self.dtype == "float32" else ("double", "")
        words = {
            "T": self.type,
            "ROUNDING": self.number(float(np.finfo(self.dtype).eps) / 2),
            "LONGEST": self.number(1e10 if self.suffix else 1e22),  # Larger powers of ten are not exact.
        }
        text = re.sub(r"\b(T|ROUNDING|LONGEST)\b", lambda word: words[word[0]], HELPERS)
        self.helpers = by_name(text.replace("$", self.suffix))
        library = {op: name + self.suffix for op, name in LIBRARY.items()}
        library |= {"tanh": "quick_tanh"} if self.suffix else {}
        self.functions = Spellings("C", {**{name: name for name in self.helpers}, **OWN, **library})

    def type_of(self, bits: int) -> str:
        return self.type

    def legal(self, name: str) -> str:
        # No macro ends in `_`. `W1` is safe as it is, but `PI`, `NAN` and `M_El` are not.
        name = f"{name}_" if re.match("[A-Z][A-Z_]|I$", name) and not name.endswith("_") else name
        name = f"{name}_" if re.fullmatch(r"u?int\w*_t", name) else name
        # The file's own names start with its prefix.
        return name[0] + name if name.lower().startswith(f"{self.prefix.lower()}_") else name

    def table_name(self, wanted: str) -> str:
        return self.table_names.new(f"{self.prefix}_{ascii_name(wanted)}")

    def table_ends(self, name: str, values: Array) -> tuple[str, str]:
        kind = self._holding(values) if values.dtype.kind == "f" else "unsigned long long"
        if values.dtype.kind == "i":
            # These promote to `int` or `long`, so that they compare with a counter without a warning.
            most = int(np.abs(values).max())
            kind = (
                "unsigned char" if most < 256 and values.min() >= 0 else "short" if most < 32768 else "long"
            )
        size = " * ".join(map(str, values.shape))
        return f"static const {kind} {name}[{size}] = {{", "};"

    def _holding(self, values: Array) -> str:
        return self.type

    def number(self, value: float) -> str:
        text = shortest(value, self.dtype)
        if text in ("inf", "-inf", "nan"):
            return text.replace("inf", f"({self.type})INFINITY").replace("nan", f"({self.type})NAN")
        return text.replace("e+", "e") + self.suffix

    def stream(self, value: int) -> str:
        return f"0x{value:X}ULL"

    def comment(self, text: str) -> str:
        # Two question marks can start a trigraph.
        plain = re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", printable(text))
        return f"/* {plain} */"

    def string(self, text: str) -> str:
        plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\?' else "" for byte in text.encode())
        return '"' + "".join(letter or f"\\{byte:03o}" for letter, byte in zip(plain, text.encode())) + '"'

    def scalar(self, name: str, value: str, changes: bool = False, bits: int = 0) -> str:
        return f"{'' if changes else 'const '}{self.type_of(bits)} {name}{f' = {value}' if value else ''};"

    def counter(self, name: str, start: str, most: int) -> str:
        # On a small chip an `int` may have only 16 bits.
        return f"{'int' if most < 32768 else 'long'} {name} = {start}"

    def array(self, name: str, size: int, bits: int = 0) -> list[str]:
        return [f"{self.type_of(bits)} {name}[{size}];"]

    def view(self, name: str, array: str, start: int, stop: int) -> str:
        return f"const {self.type} *const {name} = {array}{f' + {start}' if start else ''};"

    def defined(self, value: str, neuron: str) -> str:
        return f"checked({value}, &undefined)"

    def discarded(self, value: str) -> str:
        return f"(void){value};"

    def real(self, whole: str) -> str:
        return f"({self.type})({whole})"
