"""Holds every way of running a network to the interpreter.

In float64, the library and the commands must give its bits, labels and errors on every row. Generated code,
ONNX and float32 must wherever a jump is on a grid, or far enough from a tie that rounding leaves no room.
"""

import csv
import math
import tempfile
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import numpy as np
import onnxruntime
from blif_oracle import simulate_blif
from command_line import command
from generated_code import CompiledC, InNode
from programs import inputs_for, module_of

import nndsl
from nndsl.data import run_rows
from nndsl.emit import statement_order
from nndsl.emit.export import export_bytes
from nndsl.ir.numbers import to_float
from nndsl.runtime import filtered_engine
from nndsl.runtime.engine import as_written
from nndsl.runtime.interpreter import Interpreter

TICKS, ROWS = 12, 9
JUMPS = ("step", "positive", "zero", "argmax")
DRAWS = ("normal", "logistic")
DECIMALS = [0, 0, 1, 1, -1, 2, 0.1, 0.2, 0.3, 0.7, 0.8, -0.1, -0.3, 0.5, 1.1, 0.25]
EXTREMES = [40, -40, 800, 1e-17, 1e17, 1e300, -1e300, 1e-300, 0.30000000000000004, 0.09999999999999999]


def _exact_nodes(graph, on_inputs):
    """The values that need no rounding: on a grid, or `on_inputs` a sum of those and of inputs."""
    rational = {"sum", "const", "delay", "relu", "abs", "min", "max", "mul", "square"}
    exact, changed = set(range(len(graph.nodes))), True
    while changed:
        before = len(exact)
        for index, node in enumerate(graph.nodes):
            if graph.types[index].grid is not None and not isinstance(graph.types[index].low, float):
                continue
            args = [*node.args, *([graph.delays[index]] if index in graph.delays else [])]
            whole = all(isinstance(number, int) for number in node.weights)
            # A counter stays on its grid if it is fed back with whole weights.
            counter = (
                node.op in rational - {"mul", "square"} and graph.delays and _counts(graph, index, whole)
            )
            if not counter or not exact.issuperset(args):
                exact.discard(index)
        changed = len(exact) < before
    for index, node in enumerate(graph.nodes) if on_inputs else ():
        if node.op == "input" or (node.op == "sum" and exact.issuperset(node.args)):
            exact.add(index)
    return exact


def _counts(graph, index, whole):
    node = graph.nodes[index]
    return whole or all(
        graph.types[arg].grid is not None or weight in (1, -1) for arg, weight in zip(node.args, node.weights)
    )


def _doubts(graph, values, before, bits, sure):
    """How far rounding to this many bits can move each value, generously; infinite where it could jump.

    `sure` holds the jumps that are promised to be exact, or is None if all are.
    """
    unit, doubts = 2.0 ** (6 - bits), {}
    for index, value in values.items():
        op, args, weights, bias = graph.nodes[index][:4]
        given = [(to_float(values[arg]), doubts[arg]) for arg in args if arg in values]
        spread, size = sum(doubt for _, doubt in given), abs(to_float(value))
        if op == "delay":
            doubt = spread if before is None else before[graph.delays[index]]
        elif op == "sum":
            terms = zip(map(to_float, weights), given)
            doubt = sum(abs(w) * (d + unit * abs(x)) for w, (x, d) in terms if w) + unit * abs(to_float(bias))
        elif op in JUMPS:
            gap = abs(given[0][0]) if op != "argmax" else min(np.diff(sorted(x for x, _ in given)), default=1)
            exact = sure is None or (index in sure and spread < math.inf)
            doubt = 0 if exact or gap > spread else math.inf
        elif op in ("div", "pow", "log", "sqrt"):
            least = abs(given[op == "div"][0])
            doubt = 4 * spread * (1 + size) / least if least > 4 * spread else math.inf
            if op == "pow":
                doubt *= 1 + abs(given[1][0])
        elif op == "exp" and spread > 0.1:
            doubt = math.inf
        else:
            doubt = spread * (1 + size + spread + sum(abs(x) for x, _ in given))
        if op not in JUMPS:
            doubt += unit * size + 1e-30
        doubt += unit * (op in ("cos", "softplus", "elu"))  # ONNX builds these from terms near 1.
        too_large = size > (1e37 if bits < 53 else 1e290)
        doubts[index] = doubt if doubt == doubt and (op in JUMPS or not too_large) else math.inf
    return doubts


def _traces(graph, x, roots):
    """For each row, every value on each tick, or None if it is undefined."""
    interpreter = Interpreter(graph, roots)
    for row in range(x.shape[1]):
        memory, ticks = None, []
        try:
            for tick, cells in enumerate(x[:, row]):
                ticks.append(interpreter.tick(as_written(cells), memory, 1, row, tick))
                memory = interpreter.remember(ticks[-1])
        except nndsl.Error:
            ticks = None
        yield ticks


def _expected(graph, ticks, roots, bits, sure):
    """(ticks, roots) values and their doubts, and whether any value at all could be anything."""
    doubts, found, wild = None, [], False
    with np.errstate(all="ignore"):
        for values in ticks:
            doubts = _doubts(graph, values, doubts, bits, sure)
            found.append([(to_float(values[node]), doubts[node]) for node in roots])
            wild = wild or math.inf in doubts.values()
    return *np.array(found).transpose(2, 0, 1), wild


def _near(name, got, wanted, doubt, net, x):
    with np.errstate(invalid="ignore"):
        near = (np.abs(got - wanted) <= doubt) | (doubt == math.inf)
    assert near.all(), f"{name} differs: {got.tolist()} for {wanted.tolist()} at {x.tolist()}\n{net.source}"


def _call(runner, graph, x, first_row=0):
    if graph.delays:
        return runner.simulate(x, 1, first_row)
    return runner.forward(x[0], 1, first_row)[None]


def _inputs(net, seed):
    """Whole numbers, short decimals that tie, binary fractions, and now and then an extreme."""
    graph, rng = net.ir, np.random.default_rng(seed)
    x = inputs_for(net, (TICKS if graph.delays else 1, ROWS), seed)
    for at, node in enumerate(graph.input_nodes):
        if graph.types[node].grid is None:
            x[:, 0, at] = x[:, 0, at].round()
            x[:, 2:, at] = rng.choice(DECIMALS, x[:, 2:, at].shape)
            x[:, 3, at] = x[0, 3, at]
            x[:, -1, at] = np.where(rng.random(len(x)) < 0.3, rng.choice(EXTREMES, len(x)), x[:, -1, at])
            x[..., at] = x[..., at].clip(*map(to_float, graph.types[node][:2]))
    return x


def _library_agrees(net, x, traces):
    graph, roots = net.ir, net.ir.output_nodes
    expected = [ticks and _expected(graph, ticks, roots, 53, None) for ticks in traces]
    first_undefined = next((row for row, ticks in enumerate(traces) if ticks is None), ROWS)
    for backend in ("numpy", "native"):
        runner = net.compile(backend)
        for row, found in enumerate(expected):
            try:
                got = _call(runner, graph, x[:, row : row + 1], row)[:, 0]
            except nndsl.Error as fault:
                assert not found, f"{backend} refuses {x[:, row].tolist()}: {fault}\n{net.source}"
            else:
                assert found, f"{backend} answers the undefined row {x[:, row].tolist()}\n{net.source}"
                _near(f"{backend}, one row,", got, *found[:2], net, x[:, row])
        # With draws a row must keep its place. Otherwise, enough rows to fill a block of the kernels.
        rows = list(range(first_undefined)) if runner.random else [r for r in range(ROWS) if expected[r]] * 4
        for many in (filtered_engine.MANY_ROWS, 0) if rows else ():
            with mock.patch.object(filtered_engine, "MANY_ROWS", many):
                got = _call(runner, graph, x[:, rows])
            for at, row in enumerate(rows):
                _near(f"{backend}, in a batch,", got[:, at], *expected[row][:2], net, x[:, row])


def _command_agrees(net, x, backend):
    """Through a CSV file, in batches so small that a sequence spans several. Labels come this way too."""
    graph = net.ir
    shown = [field for port in graph.outputs for field in port.fields]
    roots = [field.nodes[0] if field.choice is None else field.choice for field in shown]
    traces = list(_traces(graph, x[:, 2:3] if graph.delays else x, roots))
    rows = x[:, 2] if graph.delays else x[0]
    with tempfile.TemporaryDirectory() as folder:
        source, data, result = (Path(folder, name) for name in ("net.nn", "in.csv", "out.csv"))
        net.save(source)
        with data.open("w", newline="") as file:
            given = [field for port in graph.inputs for field in port.fields]
            lines = [[_cell(field, row) for field in given] for row in rows]
            csv.writer(file).writerows([[field.name for field in given], *lines])
        words = ["simulate" if graph.delays else "run", source, "--data", data, "-o", result]
        with mock.patch.object(run_rows, "BATCH_CELLS", 0), mock.patch.object(run_rows, "LEAST_BATCH", 5):
            status = command([*words, "--backend", backend, "--seed", 1], None).exit_code
        assert (status == 0) == (None not in traces), f"status {status} at {rows.tolist()}\n{net.source}"
        if status:
            return
        cells = [line[-len(shown) :] for line in csv.reader(result.read_text().splitlines())][1:]
    got = [[f.labels.index(c) if f.labels else float(c) for f, c in zip(shown, line)] for line in cells]
    found = [_expected(graph, ticks, roots, 53, None) for ticks in traces]
    wanted, doubt = (np.concatenate([each[part] for each in found]) for part in (0, 1))
    _near(f"the command on {backend}", np.array(got), wanted, doubt, net, rows)


def _cell(field, row):
    values = row[list(field.nodes)]
    return field.labels[values.argmax()] if field.labels else values.item()


def onnx_session(net, dtype):
    """None only where the export is refused for a reason that the manual gives."""
    try:
        model = export_bytes(net.ir, "net.onnx", dtype)
    except nndsl.Error as fault:
        random = any(node.op in DRAWS for node in net.ir.nodes)
        assert (random and "random" in str(fault)) or "too large for" in str(fault), f"{fault}\n{net.source}"
        return None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options)

    def run(x, *_):
        return session.run(["output"], {"input": x.astype(dtype)})[0]

    return SimpleNamespace(forward=run, simulate=run)


def _targets(net, dtype):
    """What has no interpreter to fall back on, and whether it is exact for thresholds on inputs."""
    yield "module", module_of(net, dtype), dtype == "float64"
    with mock.patch.object(statement_order, "MOST_LINES", 0):
        tabled = module_of(net, dtype)
    yield "module of tables", tabled, dtype == "float64"
    # Each costs a run of the compiler, so a program gets either its statements or its tables.
    most_lines = statement_order.MOST_LINES if len(net.source) % 3 else 0
    with mock.patch.object(statement_order, "MOST_LINES", most_lines):
        others = {"C": CompiledC.of(net, dtype), "JavaScript": dtype == "float64" and InNode.of(net)}
    yield from ((name, runner, dtype == "float64") for name, runner in others.items() if runner)
    if session := onnx_session(net, dtype):
        yield "ONNX", session, False
    for backend in ("numpy", "native") if dtype == "float32" else ():
        yield backend, net.compile(backend, dtype), False


def _targets_agree(net, x, traces):
    graph, compared = net.ir, 0
    random = any(node.op in DRAWS for node in graph.nodes)
    for dtype, bits in (("float64", 53), ("float32", 24)):
        expected, fits = {}, np.abs(x).max(axis=(0, 2), initial=0) <= np.finfo(dtype).max
        for on_inputs in (False, True):
            exact, grid = _exact_nodes(graph, on_inputs), _exact_nodes(graph, False)
            sure = {
                index
                for index, node in enumerate(graph.nodes)
                if node.op in JUMPS and (grid if node.op == "argmax" else exact).issuperset(node.args)
            }
            found = [ticks and _expected(graph, ticks, graph.output_nodes, bits, sure) for ticks in traces]
            expected[on_inputs] = {
                row: own for row, own in enumerate(found) if own and not own[2] and fits[row]
            }
        compared += len(expected[False])
        for name, runner, on_inputs in _targets(net, dtype):
            rows = list(expected[on_inputs])
            for part in [[row] for row in rows] if random else [rows, rows[:1]] if rows else []:
                try:
                    got = _call(runner, graph, x[:, part], part[0])
                except (nndsl.Error, ValueError) as fault:
                    raise AssertionError(f"{name} {dtype} refuses: {fault}\n{net.source}") from None
                for at, row in enumerate(part):
                    _near(f"{name} {dtype}", got[:, at], *expected[on_inputs][row][:2], net, x[:, row])
    return compared


def _blif_agrees(net, x, traces):
    graph = net.ir
    ends = [graph.types[node] for node in (*graph.input_nodes, *graph.output_nodes)]
    if not all(kind.bit for kind in ends):
        return
    try:
        text = export_bytes(graph, "net.blif", "float64").decode()
    except nndsl.Error:
        return  # Something inside is not a bit. tests/emit/test_export.py covers what must be accepted.
    for row, ticks in enumerate(traces):
        got = simulate_blif(text, x[:, row].astype(int).tolist())
        wanted = ticks and [[values[node] for node in graph.output_nodes] for values in ticks]
        assert ticks is None or got == wanted, f"BLIF gives {got} for {wanted}\n{net.source}"


def agree_everywhere(net, seed=0):
    """Gives the number of rows on which even the targets without an interpreter could be compared."""
    x = _inputs(net, seed)
    traces = list(_traces(net.ir, x, net.ir.output_nodes))
    _library_agrees(net, x, traces)
    if net.ir.input_nodes:
        _command_agrees(net, x, ("numpy", "native")[len(net.source) % 2])
    _blif_agrees(net, x, traces)
    return _targets_agree(net, x, traces)
