"""Circuits gate for gate, in C on 64-bit words and in numpy."""

import ctypes

import numpy as np

from . import gcc
from .common import define, in_chunks, slots

OPERATORS = {"AND": " & ", "NAND": " & ", "OR": " | ", "NOR": " | ", "XOR": " ^ ", "NOT": "", "BUFF": ""}


def _formula(gate, places):
    """C and numpy spell these alike."""
    names = [f"v{places[source]}" for source in gate.sources]
    if gate.kind == "MAJORITY":
        return "({0} & {1}) | ({2} & ({0} | {1}))".format(*names)
    formula = OPERATORS[gate.kind].join(names)
    return f"~({formula})" if gate.kind in ("NAND", "NOR", "NOT") else formula


def c_source(circuit):
    places = range(circuit.inputs + len(circuit.gates))
    lines = [
        "typedef unsigned long long word;",
        "void forward(const word *restrict x, word *restrict y, long n) {",
        # Without this, gcc must assume that one output's row may overlap another's, and stays scalar.
        "#pragma GCC ivdep",
        "for (long j = 0; j < n; j++) {",
        *(f"word v{i} = x[{i} * n + j];" for i in range(circuit.inputs)),
        *(f"word v{i} = {_formula(gate, places)};" for i, gate in circuit.numbered()),
        *(f"y[{row} * n + j] = v{i};" for row, i in enumerate(circuit.outputs)),
    ]
    return "\n".join([*lines, "}}"])


def c_calls(circuit, words):
    forward = gcc.build(c_source(circuit)).forward
    forward.argtypes, forward.restype = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_long], None

    def call():
        out = np.empty((len(circuit.outputs), words.shape[1]), np.uint64)
        forward(words.ctypes.data, out.ctypes.data, words.shape[1])
        return out

    return [call]


def numpy_function(circuit):
    """(inputs, n) to (outputs, n), on words or on bools."""
    places = slots(circuit.inputs, [gate.sources for gate in circuit.gates], circuit.outputs)
    body = ["".join(f"v{i}, " for i in range(circuit.inputs)) + "= X"]
    body += [f"v{places[i]} = {_formula(gate, places)}" for i, gate in circuit.numbered()]
    outputs = ", ".join(f"v{places[i]}" for i in circuit.outputs)
    return define([*body, f"return np.stack([{outputs}])"], np=np)


def numpy_packed_calls(circuit, words):
    forward = numpy_function(circuit)

    def in_parts():
        return np.hstack([forward(words[:, i : i + 4096]) for i in range(0, words.shape[1], 4096)])

    return [lambda: forward(words), in_parts]


def numpy_bool_calls(circuit, X):
    forward = numpy_function(circuit)
    return in_chunks(lambda rows: forward(rows.T.copy()).T, X, (8000, 32000, len(X)))
