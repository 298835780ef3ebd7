"""ISCAS `.bench` netlists, with the constants and look-up tables that ABC adds."""

from __future__ import annotations

import re

from nndsl.diagnostics import Source, Span, counted, error, listing
from nndsl.importers.netlist import Netlist, NetlistGate, lines

PORT = re.compile(r"(INPUT|OUTPUT)\s*\(\s*([^\s()]+)\s*\)", re.IGNORECASE)
GATE = re.compile(r"([^\s=]+)\s*=\s*(\w+)(?:\s+0x([0-9a-f]+))?\s*(?:\(([^()]*)\))?", re.IGNORECASE)
# One cube each: what every input is on it, and what the gate then gives.
CUBES = {"AND": ("1", 1), "NAND": ("1", 0), "OR": ("0", 0), "NOR": ("0", 1)}
CUBES |= {"BUF": ("1", 1), "BUFF": ("1", 1), "NOT": ("0", 1), "VDD": ("", 1), "GND": ("", 0)}
ARITY = {"BUF": 1, "BUFF": 1, "NOT": 1, "DFF": 1, "VDD": 0, "GND": 0}
KINDS = ("AND", "NAND", "OR", "NOR", "XOR", "XNOR", "NOT", "BUFF", "DFF", "LUT")
WIDEST_LUT = 16


def read_bench(source: Source) -> Netlist:
    netlist = Netlist(source)
    for text, span in lines(source):
        if port := PORT.fullmatch(text):
            if port[1].upper() == "INPUT":
                netlist.add_input(port[2], span)
            else:
                netlist.outputs.append((port[2], span))
        elif gate := GATE.fullmatch(text):
            inputs = (gate[4] or "").replace(",", " ").split()
            netlist.add_gate(gate[1], _gate(gate[2].upper(), gate[3], inputs, span))
        else:
            hint = "a line is `INPUT(a)`, `OUTPUT(y)` or a gate, as in `y = NAND(a, b)`"
            raise error("this is not a line of a `.bench` file", span, hint=hint)
    return netlist


def _gate(kind: str, table: str | None, inputs: list[str], span: Span) -> NetlistGate:
    if kind == "DFFRSE" and inputs[1:] == ["gnd"] * 4:
        kind, inputs = "DFF", inputs[:1]
    if kind not in (*KINDS, *CUBES):
        raise error(f"unknown gate `{kind}`", span, hint=f"the gates are {listing(KINDS, most=len(KINDS))}")
    if kind == "LUT" or table:
        count = len(inputs)
        if kind != "LUT" or not table or count > WIDEST_LUT or int(table, 16) >> 2**count:
            hint = f"write a bit for each row, as in `LUT 0x8 (a, b)`, for up to {WIDEST_LUT} inputs"
            raise error("this table does not fit its gate", span, hint=hint)
        rows = [row for row, bit in enumerate(f"{int(table, 16):b}"[::-1]) if bit == "1"]
        return NetlistGate("cover", inputs, span, [f"{row:0{count}b}"[::-1] for row in rows])
    if len(inputs) != ARITY.get(kind, len(inputs) or 1):
        wanted = counted(ARITY[kind], "input") if kind in ARITY else "at least 1 input"
        raise error(f"`{kind}` takes {wanted}, not {len(inputs)}", span)
    if kind == "DFF":
        return NetlistGate("delay", inputs, span, value=0)
    if kind in ("XOR", "XNOR"):
        return NetlistGate("parity", inputs, span, value=int(kind == "XOR"))
    level, value = CUBES[kind]
    return NetlistGate("cover", inputs, span, [level * len(inputs)], value)
