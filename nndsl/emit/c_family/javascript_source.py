"""Writes a network as an ES module with no dependencies, typed by JSDoc."""

from __future__ import annotations

import math
import re

import numpy as np

from nndsl import gc_pause
from nndsl.emit.c_family.function_body import function_body
from nndsl.emit.c_family.javascript_language import JavaScript
from nndsl.emit.c_family.language import single_spaced
from nndsl.emit.c_family.network_parts import NetworkParts, title
from nndsl.emit.seal import sealed
from nndsl.ir.graph import Graph, Port
from nndsl.ir.numbers import to_float

# A line that ends in `// if a, not b` is kept only for a network that has feature a and lacks feature b.
CALLS = """
/**
 * The outputs for one row of numbers, in the orders of INPUTS and OUTPUTS. A bad input is an error.
 * @param {ArrayLike<number | boolean | null | undefined>} inputs
 * @param {Draws} [draws]  // if random
 * @returns {number[]}
 */
export function forward(inputs$DRAWS) {
  prepare(inputs);
  compute(clockOf(draws));  // if random
  compute();  // if not random
  return results();
}  // all if not delays

/**
 * The outputs by name, from the inputs by name. A class is its label, and an array may be nested.
 * @param {Inputs} inputs
 * @param {Draws} [draws]  // if random
 * @returns {Outputs}
 */
export function evaluate(inputs$DRAWS) {
  forward(toRow(inputs)$DRAWS);
  return named();
}  // all if not delays

/**
 * Starts a sequence. `step` and `evaluate` each compute one tick, and a tick that fails does not count.
 * @param {Draws} [draws]  // if random
 */
export function start(draws) {  // if random
export function start() {  // if not random
  const own = new Float64Array(memory.length);
  let started = false;
  let clock = clockOf(draws);  // if random
  /** @param {ArrayLike<number | boolean | null | undefined>} inputs */
  function tick(inputs) {
    prepare(inputs);
    if (!started) {  // if states
      first($CLOCK);  // if states
    }  // if states
    memory.set(started ? own : next);
    compute($CLOCK);
    own.set(next);
    started = true;
    clock[2]++;  // if random
    return results();
  }
  return {
    step: tick,
    /** @type {(inputs?: Inputs) => Outputs} */
    evaluate(inputs) {
      tick(toRow(inputs ?? {}));
      return named();
    },
    reset() {
      started = false;
      clock = clockOf(draws);  // if random
    },
  };
}  // all if delays

/**
 * The outputs on the first tick. Use `start` for a sequence.
 * @param {ArrayLike<number | boolean | null | undefined>} inputs
 * @param {Draws} [draws]  // if random
 * @returns {number[]}
 */
export function forward(inputs$DRAWS) {
  return start(draws).step(inputs);  // if random
  return start().step(inputs);  // if not random
}  // all if delays

/**
 * The outputs by name on the first tick.
 * @param {Inputs} inputs
 * @param {Draws} [draws]  // if random
 */
export function evaluate(inputs$DRAWS) {
  return start(draws).evaluate(inputs);  // if random
  return start().evaluate(inputs);  // if not random
}  // all if delays

/**
 * The same seed and row give the same draws. With no seed, each call or sequence differs.
 * @typedef {{seed?: number | bigint, row?: number | bigint}} Draws
 * @param {Draws} [draws]
 */
function clockOf(draws) {
  const { seed = Math.floor(Math.random() * 2 ** 53), row = 0 } = draws ?? {};
  return [BigInt(seed), BigInt(row), 0n];
}  // all if random

/**
 * Checks the inputs and puts them in `row`.
 * @param {ArrayLike<unknown>} inputs
 */
function prepare(inputs) {
  if (inputs?.length !== INPUTS.length) {
    throw new TypeError(`a row needs ${INPUTS.length} numbers: ${INPUTS.slice(0, 8).join(", ")}`);
  }
  let at = 0;
  for (const port of INPUT_PORTS) {
    const { low, high } = port;
    let total = 0;  // if labels in
    for (let i = 0; i < port.size; i++, at++) {
      const given = inputs[at];
      let x = typeof given === "number" ? given : typeof given === "boolean" ? Number(given) : NaN;
      if (port.otherwise && (given == null || Number.isNaN(given))) {  // if defaults
        x = port.otherwise[i];  // if defaults
      }  // if defaults
      if (!(port.real ? x >= low && x <= high : x === low || x === high)) {
        const shown = typeof given === "string" ? JSON.stringify(given) : given;
        throw new RangeError(`${INPUTS[at]} must be ${port.type}, not ${shown}`);
      }
      row[at] = x;
      total += x;  // if labels in
    }
    if (port.labels && total !== 1) {  // if labels in
      throw new RangeError(`exactly one column of ${port.name} must be 1`);  // if labels in
    }  // if labels in
  }
}

function results() {
  const copy = [];
  for (let i = 0; i < out.length; i++) {
    copy.push(out[i] + 0); // Adding 0 turns -0 into 0.
  }
  return copy;
}

/** @param {Record<string, any>} inputs */
function toRow(inputs) {
  const names = INPUT_PORTS.map((port) => port.name);
  const unknown = Object.keys(inputs).find((name) => !names.includes(name));
  if (unknown !== undefined) {
    throw new TypeError(`there is no input ${unknown}; the inputs are ${names.slice(0, 8).join(", ")}`);
  }
  return INPUT_PORTS.flatMap((port) => {
    const value = Object.hasOwn(inputs, port.name) ? inputs[port.name] : undefined;
    if (value == null) {
      if (port.otherwise) {  // if defaults
        return port.otherwise;  // if defaults
      }  // if defaults
      throw new TypeError(`no value is given for ${port.name}`);
    }
    if (port.labels) {  // if labels in
      if (!port.labels.includes(value)) {  // if labels in
        const labels = port.labels.join(", ");  // if labels in
        throw new RangeError(`${port.name} must be one of ${labels}, not ${value}`);  // if labels in
      }  // if labels in
      return port.labels.map((label) => Number(label === value));  // if labels in
    }  // if labels in
    return flat(value, port.shape, port.name);
  });
}

/** @type {(value: any, shape: number[], name: string) => any[]} */
function flat(value, shape, name) {
  const items = typeof value === "object" && value ? Array.from(value) : undefined;
  if (!shape.length && !items) {
    return [value];
  }
  if (items && items.length === shape[0] && typeof items[0] === "object" && shape.length > 1) {
    return items.flatMap((item) => flat(item, shape.slice(1), name));
  }
  if (!items || !shape.length || items.length !== shape.reduce((a, b) => a * b)) {
    throw new TypeError(`${name} must be ${shape.length ? `an array of ${shape.join(" by ")}` : "a number"}`);
  }
  return items;
}

/** @type {(values: number[], shape: number[]) => any} */
function nested(values, shape) {
  if (shape.length < 2) {
    return shape.length ? values : values[0];
  }
  const size = values.length / shape[0];
  const part = (/** @type {number} */ i) => values.slice(i * size, (i + 1) * size);
  return Array.from({ length: shape[0] }, (_, i) => nested(part(i), shape.slice(1)));
}

/** @returns {Outputs} */
function named() {
  const values = results();
  let labelled = 0;  // if labels out
  const pairs = OUTPUT_PORTS.map((port) => {
    const own = values.splice(0, port.size);
    if (port.labels) {  // if labels out
      return [port.name, port.labels[classes[labelled++]]];  // if labels out
    }  // if labels out
    return [port.name, nested(own, port.shape)];
  });
  return Object.fromEntries(pairs);
}
"""
PORT = "name: string, shape: number[], size: number, labels?: string[]"
INPUT_PORT = f"{PORT}, type: string, real: boolean, low: number, high: number, otherwise?: number[]"


@gc_pause.paused()
def javascript_source(graph: Graph) -> str:
    """The same network gives the same text on every run."""
    parts, js = NetworkParts.of(graph, "float64"), JavaScript()
    program, clock = parts.program, "clock" if parts.program.random else ""
    about = ["/** @param {bigint[]} clock */"] if clock else []
    arrays = {"row": len(graph.input_nodes), "out": len(graph.output_nodes), "classes": len(parts.labelled)}
    if not parts.labelled:
        del arrays["classes"]
    if graph.delays:
        arrays |= dict.fromkeys(("memory", "next"), len(program.states))
    for name, size in arrays.items():
        js.array(name, size)

    body = single_spaced(function_body(program, js, parts.results))
    code = [*about, *js.block(f"function compute({clock})", body)]
    if program.start:
        body = single_spaced(function_body(program.start, js, {"next": program.start.outputs}))
        code += [
            "",
            "// What the delays give on the first tick.",
            *about,
            *js.block(f"function first({clock})", body),
        ]
    features = {
        "random": parts.program.random,
        "delays": bool(graph.delays),
        "states": bool(program.start),
        "defaults": bool(graph.defaults),
        "labels in": any(port.labels for port in graph.inputs),
        "labels out": bool(parts.labelled),
    }
    calls = _chosen(CALLS, features).replace("$DRAWS", ", draws" if clock else "").replace("$CLOCK", clock)
    lines = [
        *title(graph, js),
        "",
        "/** @type {string[]} */",
        *js.listed("export const INPUTS = [", "];", [list(map(js.string, graph.input_names))]),
        *js.listed("export const OUTPUTS = [", "];", [list(map(js.string, graph.output_names))]),
        "",
        *_typedef("Inputs", graph.inputs, js),
        *_typedef("Outputs", graph.outputs, js),
        "",
        *js.wrapped(code),
        "",
        *js.helper_lines("\n".join(code)),
        calls,
        "",
        f"/** @type {{{{{INPUT_PORT}}}[]}} */",
        *js.listed("const INPUT_PORTS = [", "];", [[_port(port, js, graph)] for port in graph.inputs]),
        f"/** @type {{{{{PORT}}}[]}} */",
        *js.listed("const OUTPUT_PORTS = [", "];", [[_port(port, js)] for port in graph.outputs]),
        "",
        "// The layers of the call under way.",
        *(f"const {name} = new Float64Array({size});" for name, size in js.scratch.items()),
        *([""] if js.tables else []),
        *js.table_lines(),
    ]
    return sealed("\n".join(lines) + "\n", "// ")


def _chosen(text: str, features: dict[str, bool]) -> str:
    def holds(condition: str) -> bool:
        return features[condition.removeprefix("not ")] != condition.startswith("not ")

    kept = []
    for function in text.strip().split("\n\n"):
        function, _, condition = function.partition("  // all if ")
        if not condition or holds(condition):
            lines = [line.partition("  // if ") for line in function.splitlines()]
            kept.append("\n".join(code for code, _, own in lines if not own or holds(own)))
    return "\n\n".join(kept)


def _typedef(name: str, ports: list[Port], js: JavaScript) -> list[str]:
    lines = ["/**", " * @typedef {{"]
    for port in ports:
        kind = "number" + "[]" * len(port.shape)
        if port.labels:
            kind = " | ".join(js.string(label).replace("*/", "*\\/") for label in port.labels)
        elif name == "Inputs":
            kind = f"{kind} | ArrayLike<number>" if port.shape else "number | boolean"
        kind += " | null" if port.default else ""
        key = port.name if re.fullmatch("[A-Za-z_][A-Za-z0-9_]*", port.name) else js.string(port.name)
        lines.append(f" *   {key.replace('*/', '*_')}{'?' if port.default else ''}: {kind},")
    return [*lines, f" * }}}} {name}", " */"]


def _port(port: Port, js: JavaScript, graph: Graph | None = None) -> str:
    """With the graph, as an input."""
    fields = {"name": js.string(port.name), "shape": str(list(port.shape)), "size": str(len(port.nodes))}
    if port.labels:
        fields["labels"] = f"[{', '.join(map(js.string, port.labels))}]"
    if graph:
        kind, largest = graph.types[port.nodes[0]], float(np.finfo(float).max)
        real = kind.grid is None
        low, high = (min(max(to_float(end), -largest), largest) for end in (kind.low, kind.high))
        words = (
            f"a number from {js.number(low)} to {js.number(high)}" if real else f"{kind.low} or {kind.high}"
        )
        fields["type"] = js.string(
            "a finite number" if math.isinf(high - low) and real and low == -high else words
        )
        fields |= {"real": str(real).lower(), "low": js.number(low), "high": js.number(high)}
        if port.default:
            fields["otherwise"] = f"[{', '.join(js.number(to_float(value)) for value in port.default)}]"
    return f"{{ {', '.join(f'{key}: {value}' for key, value in fields.items())} }}"
