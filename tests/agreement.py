"""Holds every way of running a network to the interpreter, wherever rounding leaves no room to differ."""

import math
from contextlib import suppress
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnxruntime
from programs import inputs_for, module_of, runners

import nndsl
from nndsl.backends.engine import as_written
from nndsl.backends.interpreter import Interpreter
from nndsl.backends.python import bodies
from nndsl.formats.exchange import export_bytes
from nndsl.ir.numbers import to_float

TICKS, ROWS = 3, 7
JUMPS = ("step", "positive", "zero", "argmax")


def _doubts(graph, values, before, bits):
    """How far rounding to this many bits can move each value, generously; infinite where it could jump."""
    unit, doubts = 2.0 ** (6 - bits), {}
    for index, value in values.items():
        op, args, weights, bias, _ = graph.nodes[index]
        given = [(to_float(values[arg]), doubts[arg]) for arg in args if arg in values]
        spread, size = sum(doubt for _, doubt in given), abs(to_float(value))
        if op == "delay":
            doubt = spread if before is None else before[graph.delays[index]]
        elif op == "sum":
            terms = zip(map(to_float, weights), given)
            doubt = sum(abs(w) * (d + unit * abs(x)) for w, (x, d) in terms if w) + unit * abs(to_float(bias))
        elif op in JUMPS:
            gap = abs(given[0][0]) if op != "argmax" else np.diff(sorted(x for x, _ in given)).min()
            on_grid = all(graph.types[arg].grid is not None for arg in args) and spread < math.inf
            doubt = 0 if on_grid or gap > spread else math.inf
        elif op in ("div", "pow", "log", "sqrt"):
            least = abs(given[op == "div"][0])
            doubt = 4 * spread * (1 + size) / least if least > 4 * spread else math.inf
        else:
            doubt = (
                spread * (1 + size + sum(abs(x) for x, _ in given))
                if spread < 0.1 or op != "exp"
                else math.inf
            )
        doubt += unit * size * (op not in (*JUMPS, "input")) + 1e-30 * (op not in (*JUMPS, "input"))
        doubt += unit * (op in ("cos", "softplus", "elu"))  # ONNX builds these from terms near 1.
        doubts[index] = doubt if doubt == doubt and size < 1e37 else math.inf
    return doubts


def _on_paper(graph, x, bits):
    """The outputs and their doubts, for the rows that are defined and far from where they would not be."""
    interpreter, kept, found = Interpreter(graph, graph.output_nodes), [], []
    for row in range(x.shape[1]):
        memory, doubts, ticks = None, None, []
        try:
            for tick, cells in enumerate(x[:, row]):
                values = interpreter.tick(as_written(cells), memory, 1, len(kept), tick)
                memory, doubts = interpreter.remember(values), _doubts(graph, values, doubts, bits)
                ticks.append([(to_float(values[node]), doubts[node]) for node in graph.output_nodes])
                if math.inf in doubts.values():
                    raise nndsl.Error
        except nndsl.Error:
            continue
        kept.append(row)
        found.append(ticks)
    return x[:, kept], np.array(found)


def _runners(net, dtype):
    found = runners(net, dtype)
    with mock.patch.object(bodies, "MOST_LINES", 0):
        found["module of tables"] = module_of(net, dtype)
    with suppress(nndsl.Error):  # A random neuron cannot be exported.
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        session = onnxruntime.InferenceSession(export_bytes(net.ir, "net.onnx", dtype), options)

        def run(x, _):
            return session.run(["output"], {"input": x.astype(dtype)})[0]

        found["ONNX"] = SimpleNamespace(forward=run, simulate=run)
    return found


def agree_everywhere(net):
    """Gives the number of rows that could be compared."""
    graph, compared = net.ir, 0
    x = inputs_for(net, (TICKS if graph.delays else 1, ROWS))
    x = np.where(np.arange(ROWS)[:, None] % 2, x, x.round())
    for at, node in enumerate(graph.input_nodes):
        x[..., at] = x[..., at].clip(*map(to_float, graph.types[node][:2]))
    for dtype, bits in (("float64", 53), ("float32", 24)):
        rows, found = _on_paper(graph, x, bits)
        compared += len(found)
        for name, runner in _runners(net, dtype).items() if len(found) else ():
            wanted, doubt = found.transpose(3, 1, 0, 2)
            for part in (slice(None), slice(1)):
                try:
                    got = (
                        runner.simulate(rows[:, part], 1)
                        if graph.delays
                        else runner.forward(rows[0, part], 1)
                    )
                except (nndsl.Error, ValueError) as fault:
                    raise AssertionError(f"{name} {dtype} refuses: {fault}\n{net.source}") from None
                near = np.abs(got - wanted[:, part]) <= doubt[:, part]
                assert near.all(), (
                    f"{name} {dtype} differs: {got} for {wanted[:, part]} at {rows}\n{net.source}"
                )
    return compared
