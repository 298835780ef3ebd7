"""Generated C and JavaScript, against emlearn and onnxruntime-web: `python -m benchmarks.shipping`.

It needs gcc, node with npm, gcc-arm-none-eabi and qemu-system-arm. npm installs onnxruntime-web into a
temporary folder, unless NNDSL_NODE_MODULES names a folder that has it. Times are the processor's, for one row
at a time. emlearn uses its default method, in float32. Flash and RAM are those on a Cortex-M0,
with the library functions that each needs and its stack.
"""

from benchmarks import machine

machine.prepare()

import ctypes
import json
import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import nndsl
from benchmarks import cortex_m
from benchmarks.largest_error import largest_error
from benchmarks.networks.trained import classifier, wired

NETWORKS = {
    "4-8-3": lambda: classifier("iris", [8]),
    "13-16-3, tanh": lambda: classifier("wine", [16], "tanh"),
    "30-16-8-1": lambda: classifier("breast_cancer", [16, 8]),
    "64-32-10": lambda: classifier("digits", [32]),
    "64-32-16-10": lambda: classifier("digits", [32, 16]),
    "64-32-16-10, tanh": lambda: classifier("digits", [32, 16], "tanh"),
    "Irregular, 40 neurons": lambda: wired(40),
}
ROWS = """
int infer(const T *in, T *out);
void rows(const T *in, T *out, int count, int inputs, int outputs, int turns) {
    while (turns--) for (int i = 0; i < count; i++) infer(in + i * inputs, out + i * outputs);
}
"""
IN_NODE = """
import { readFileSync } from "node:fs";
import * as ort from "onnxruntime-web";
import { forward } from "./net.mjs";
ort.env.wasm.numThreads = 1;
const session = await ort.InferenceSession.create(readFileSync("net.onnx"));
const rows = JSON.parse(readFileSync("rows.json")), [input] = session.inputNames;
const feeds = rows.map((row) => ({ [input]: new ort.Tensor("float32", row, [1, row.length]) }));
const theirs = [], ours = [];
async function best(pass, turns) {
  let least = Infinity;
  for (let trial = 0; trial < 8; trial++) {
    const start = process.cpuUsage();
    for (let turn = 0; turn < turns; turn++) await pass();
    const { user, system } = process.cpuUsage(start);
    least = Math.min(least, (user + system) / turns / rows.length);
  }
  return least;
}
const slow = await best(async () => {
  for (const [at, feed] of feeds.entries()) theirs[at] = await session.run(feed);
}, 8);
const fast = await best(() => rows.forEach((row, at) => (ours[at] = forward(row))), 40);
const flat = theirs.map((one) => session.outputNames.flatMap((name) => Array.from(one[name].data)));
console.log(JSON.stringify([slow / fast, ours, flat]));
"""


def our_source(net, folder, dtype):
    header, source = net.to_c("net", dtype)
    kind = "int16_t" if dtype == "int16" else "float"
    (folder / "net.h").write_text(header)
    call = f"int infer(const {kind} *in, {kind} *out) {{ return net_forward(in, out); }}\n"
    (path := folder / f"{dtype}.c").write_text(source + call)
    return path, header


def emlearn_source(layers, folder):
    from emlearn.net import c_generate_net_loadable

    weights, biases, activations = map(list, zip(*layers))
    code = c_generate_net_loadable(activations, weights, biases, "net")
    call = f"eml_net_regress(&net, in, {len(weights[0])}, out, {len(biases[-1])})"
    (path := folder / "emlearn.c").write_text(
        f"{code}\nint infer(const float *in, float *out) {{ return {call}; }}"
    )
    return path


def on_host(source, outputs, kind, flags=()):
    """A function from rows to their outputs."""
    (loop := source.with_name("rows.c")).write_text(ROWS.replace("T ", f"{kind} "))
    library = source.with_suffix(".so")
    shared = ["-shared", "-fPIC", "-fno-semantic-interposition", "-Wl,-Bsymbolic"]
    subprocess.run(["gcc", "-O2", *shared, *flags, source, loop, "-lm", "-o", library], check=True)
    function = ctypes.CDLL(str(library)).rows

    def call(x, turns=1):
        out = np.empty((len(x), outputs), x.dtype)
        function(*(ctypes.c_void_p(array.ctypes.data) for array in (x, out)), *x.shape, outputs, turns)
        return out

    return call


def seconds(calls, x):
    """They take turns, so that a busy moment slows all alike."""
    best = [np.inf] * len(calls)
    for _ in range(15):
        for at, call in enumerate(calls):
            start = time.process_time()
            call(x, 1 + 100_000 // x.size)
            best[at] = min(best[at], time.process_time() - start)
    return best


def in_node(net, x, folder, modules):
    (folder / "node_modules").symlink_to(modules)
    (folder / "net.mjs").write_text(net.to_javascript())
    (folder / "main.mjs").write_text(IN_NODE)
    (folder / "rows.json").write_text(json.dumps(x.tolist()))
    net.export(folder / "net.onnx", "float32")
    ratio, *outputs = json.loads(subprocess.check_output(["node", "main.mjs"], cwd=folder))
    for own in outputs:
        np.testing.assert_allclose(own, net.forward(x), atol=1e-4)
    return ratio


def measure(shipped, folder, modules):
    import emlearn

    net, x = nndsl.parse(shipped.text), shipped.rows.astype("f")
    wanted, width, include = net.forward(x), len(net.outputs), ["-I", emlearn.includedir]
    sources = [our_source(net, folder, "float32")[0], emlearn_source(shipped.layers, folder)]
    calls = [on_host(source, width, "float", include) for source in sources]
    ours, theirs = seconds(calls, x)
    on_chip = [cortex_m.run(folder, [source], x[:8], width, include) for source in sources]
    for outputs in [*(call(x) for call in calls), *(result.outputs for result in on_chip)]:
        np.testing.assert_allclose(outputs, wanted[: len(outputs)], atol=1e-4)

    source, header = our_source(net, folder, "int16")
    scales, output_scales = (
        np.array(json.loads(re.search(rf"{side}_scales\[\w+\] = {{([^}}]*?),?\s*}}", header)[1].join("[]")))
        for side in ("input", "output")
    )
    bound, integers = float(re.search("MAX_ERROR (.*)", header)[1]), on_host(source, width, "short")
    whole = cortex_m.run(folder, [source], np.rint(x[:8] * scales).astype(np.int16), width)
    np.testing.assert_allclose(whole.outputs / output_scales, wanted[:8], atol=bound)
    plain, searched = largest_error(
        lambda rows: integers(np.rint(rows * scales).astype(np.int16)) / output_scales,
        nndsl.parse(shipped.text.replace(": real in [0, 1]", "")).forward,
        0,
        1,
        scales,
    )
    assert searched <= bound

    # The firmware round the call is no part of either's size.
    (empty := folder / "empty.c").write_text("int infer(void) { return 0; }\n")
    bare = cortex_m.run(folder, [empty], x[:8], width).flash
    flash = on_chip[1].flash - bare
    return [
        f"{theirs / ours:.1f}x",
        f"{(on_chip[0].flash - bare) / flash:.0%}",
        f"{on_chip[0].ram / on_chip[1].ram:.0%}",
        f"{on_chip[1].instructions / whole.instructions:.1f}x ({whole.instructions:,.0f})",
        f"{(whole.flash - bare) / flash:.0%} ({whole.flash - bare:,} B)",
        f"{bound:.2g}",
        f"{bound / searched:.1f}x ({bound / plain:.1f}x)",
        f"{in_node(net, shipped.rows, folder, modules):.1f}x",
    ]


def main():
    print(machine.describe(), end="\n\n")
    print(
        "| Network | float32: speed | Flash | RAM | int16: fewer instructions | Flash | Proved error "
        "| Over the largest found (with no search) | JavaScript: speed |"
    )
    print("|---|--:|--:|--:|--:|--:|--:|--:|--:|\n| Target | 2x | 100% | 100% | 5x | 60% | | 20x | 2x |")
    with tempfile.TemporaryDirectory() as top:
        if not (modules := os.environ.get("NNDSL_NODE_MODULES")):
            subprocess.run(["npm", "install", "--silent", "--prefix", top, "onnxruntime-web"], check=True)
            modules = Path(top, "node_modules")
        for name, make in NETWORKS.items():
            cells = measure(make(), Path(tempfile.mkdtemp(dir=top)), Path(modules).resolve())
            print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
