"""A graph as ONNX. It is lowered first, so its thresholds are as exact there as on any back end."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from itertools import count, groupby
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from nndsl.diagnostics import error
from nndsl.emit.numpy.module_operations import erf_fit
from nndsl.emit.onnx_metadata import metadata
from nndsl.emit.onnx_ties import decimal_scale, snap
from nndsl.emit.onnx_windows import slide
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array, floats, to_float
from nndsl.ir.ops import COMPARISONS, Spellings
from nndsl.ir.port_forms import outputs_and_choices
from nndsl.passes.decimal_ties import snapped
from nndsl.passes.lower import lower
from nndsl.passes.lowered_program import Program, Ties
from nndsl.passes.schedule import Unit, UnitGroup, schedule
from nndsl.passes.sliding_windows import Windows, sliding_windows

# Old enough for every runtime in use.
OPSET, IR_VERSION = 17, 8


def onnx_bytes(graph: Graph, title: str, dtype: str) -> bytes:
    classes, roots = [port for port in graph.outputs if port.choice is not None], outputs_and_choices(graph)
    program, model = snapped(lower(graph, roots, dtype, Ties.ROUNDED)), _Model(dtype, count())
    axes = ["ticks", "batch"] if graph.delays else ["batch"]
    inputs = _filled(model, graph)
    results = _scan(model, program, inputs) if graph.delays else _Body(model, program, inputs).outputs
    width = len(graph.output_nodes)
    outputs = [model.info("output", [*axes, width])]
    if classes:
        model.node("Gather", results, model.integers(range(width)), axis=-1, name="output")
    else:
        model.node("Identity", results, name="output")
    for at, port in enumerate(classes, width):
        choice = model.node("Gather", results, model.integers([at]), axis=-1)
        # A NaN equals no position, so `ArgMax` gives the first, which is the empty label.
        hits = model.cast(model.node("Equal", choice, model.floats(range(-1, len(port.labels)))))
        labels = model.constant(np.array(["", *port.labels], object))
        name = model.node(
            "Gather", labels, model.node("ArgMax", hits, axis=-1, keepdims=0), name=f"{port.name}.label"
        )
        outputs.append(helper.make_tensor_value_info(name, TensorProto.STRING, axes))
    made = helper.make_model(
        model.graph(title, [model.info("input", [*axes, len(graph.input_nodes)])], outputs),
        producer_name="nndsl",
        opset_imports=[helper.make_opsetid("", OPSET)],
        ir_version=IR_VERSION,
    )
    helper.set_model_props(made, metadata(graph))
    data: bytes = made.SerializeToString()
    return data


class _Model:
    def __init__(self, dtype: str, numbers: Iterator[int]) -> None:
        self.dtype, self.numbers = dtype, numbers
        self.kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []
        self._unflattened: dict[tuple[str, tuple[int, ...]], str] = {}

    def node(self, op: str, *inputs: str, name: str = "", **options: Any) -> str:
        name = name or f"{op}_{next(self.numbers)}"
        self.nodes.append(helper.make_node(op, inputs, [name], **options))
        return name

    def constant(self, values: Array) -> str:
        self.constants.append(numpy_helper.from_array(values, f"c_{next(self.numbers)}"))
        return self.constants[-1].name

    def integers(self, values: Any) -> str:
        return self.constant(np.array(values, np.int64))

    def floats(self, values: Any) -> str:
        with np.errstate(over="ignore"):
            return self.constant(np.array(values, self.dtype))

    def flattened(self, tensor: str, shape: tuple[int, ...]) -> str:
        flat = self.node("Flatten", tensor)
        self._unflattened[flat, shape] = tensor
        return flat

    def reshaped(self, tensor: str, shape: Sequence[int]) -> str:
        """`shape` follows the batch axis."""
        known = self._unflattened.get((tensor, tuple(shape)))
        return known or self.node("Reshape", tensor, self.integers([0, *shape]))

    def cast(self, tensor: str) -> str:
        return self.node("Cast", tensor, to=self.kind)

    def info(self, name: str, shape: Sequence[str | int]) -> onnx.ValueInfoProto:
        return helper.make_tensor_value_info(name, self.kind, shape)

    def graph(
        self, title: str, inputs: list[onnx.ValueInfoProto], outputs: list[onnx.ValueInfoProto]
    ) -> onnx.GraphProto:
        # A feature map that goes straight to the next convolution was flattened for nothing.
        needed, nodes = {output.name for output in outputs}, []
        for node in reversed(self.nodes):
            if not needed.isdisjoint(node.output):
                needed.update(node.input)
                nodes.append(node)
        constants = [constant for constant in self.constants if constant.name in needed]
        return helper.make_graph(nodes[::-1], title, inputs, outputs, constants)


def _filled(model: _Model, graph: Graph) -> str:
    """The input, with each column's default in place of a NaN."""
    if not graph.defaults:
        return "input"
    defaults = floats([graph.defaults.get(node, np.nan) for node in graph.input_nodes])
    return model.node("Where", model.node("IsNaN", "input"), model.floats(defaults), "input")


def _scan(model: _Model, program: Program, ticks: str) -> str:
    """One `Scan` over the ticks. It carries the delays as one tensor, if any reach an output."""
    inner = _Model(model.dtype, model.numbers)
    body = _Body(inner, program, "tick", "state")
    takes = [inner.info("tick", ["batch", len(program.graph.input_nodes)])]
    gives = [inner.info(inner.node("Identity", body.outputs, name="result"), ["batch", len(program.outputs)])]
    inputs, outputs = [ticks], ["results"]
    if program.start:
        first = _Body(model, program.start, model.node("Gather", ticks, model.integers(0), axis=0)).outputs
        inner.node("Identity", body.columns([state.next for state in program.states]), name="next")
        for ends, name in ((takes, "state"), (gives, "next")):
            ends.insert(0, inner.info(name, ["batch", len(program.states)]))
        inputs, outputs = [first, *inputs], ["last", *outputs]
    graph = inner.graph("tick", takes, gives)
    model.nodes.append(helper.make_node("Scan", inputs, outputs, body=graph, num_scan_inputs=1))
    return "results"


class _Body:
    """A program's groups, each as one tensor of (batch, units)."""

    def __init__(self, model: _Model, program: Program, inputs: str, state: str = "") -> None:
        self.model, self.program = model, program
        self.places: dict[int, tuple[str, int]] = {}
        self.widths: dict[str, int] = {}
        self._place(inputs, range(len(program.graph.input_nodes)))
        self._place(state, [each.node for each in program.states])
        self._check_sizes()
        plan = schedule(program, sliding_windows(program))
        # A draw gets this far only with a weight of 0.
        draws = [unit.target for group in plan.groups if group.kind == "draw" for unit in group.units]
        if constants := plan.constants | dict.fromkeys(draws, 0.0):
            shape = model.node("Concat", model.node("Shape", inputs, end=1), model.integers([1]), axis=0)
            self._place(model.node("Expand", model.floats([*constants.values()]), shape), list(constants))
        self.watched: list[str] = []
        # The factors of a scale get tensors of their own, so that an importer can leave them all out.
        scales = set[int]()
        for index, node in plan.decimal_scales.items():
            scales.add(index)
            self._place(decimal_scale(model, self.columns(node.args), to_float(node.value)), [index])
        for group in (group for group in plan.groups if group.kind != "draw"):
            if group.kind == "windows":
                self._slide(group, plan.windows[group.units[0].target])
                continue
            if plan.windows and group.kind in ("map", "pair"):
                # In the order of their sources, so that a feature map is not shuffled on its way.
                group.units.sort(key=lambda unit: self.places[unit.sources[0]])
            if scales and group.op != "snap":
                scales.update(unit.target for unit in group.units if not scales.isdisjoint(unit.sources))
            for _, alike in groupby(group.units, lambda unit: (len(unit.sources), unit.target in scales)):
                units = list(alike)
                self._place(self._group(group._replace(units=units)), [unit.target for unit in units])
        self.outputs = self.columns(program.outputs)
        # A comparison would turn a NaN into a 0, so a row that meets one gives nothing but NaN.
        for tensor in self.watched + ([self.columns(plan.checks)] if plan.checks else []):
            found = model.node("IsNaN", tensor)
            spoilt = model.node("ReduceMax", model.cast(found), axes=[1])
            fine = model.node("Equal", spoilt, model.floats(0))
            self.outputs = model.node("Where", fine, self.outputs, model.floats(np.nan))

    def _slide(self, group: UnitGroup, windows: Windows) -> None:
        tensor, shape = slide(self.model, windows, self.columns, self.watched)
        tensor = SPELLINGS[group.op](self.model, tensor) if group.op else tensor
        targets = np.reshape([unit.target for unit in group.units], windows.targets.T.shape).T
        self._place(self.model.flattened(tensor, shape), targets.ravel().tolist())

    def _check_sizes(self) -> None:
        largest, program = np.finfo(self.model.dtype).max, self.program
        for index, node in enumerate(program.nodes):
            if node.op == "sum" and np.abs(floats(node.weights)).max(initial=0) > largest:
                neuron = next((program.names[at] for at in sorted(program.names) if at >= index), None)
                owner = f"`{neuron.name}`" if neuron else "the network"
                title = f"a weight of {owner} is too large for {program.dtype}"
                raise error(title, neuron.span if neuron else None)

    def _place(self, tensor: str, nodes: Sequence[int]) -> None:
        self.places |= {node: (tensor, at) for at, node in enumerate(nodes)}
        self.widths[tensor] = len(nodes)

    def _taken(self, tensor: str, columns: list[int], width: int) -> str:
        if len(columns) == width and columns == list(range(width)):
            return tensor
        return self.model.node("Gather", tensor, self.model.integers(columns), axis=1)

    def columns(self, nodes: Sequence[int]) -> str:
        """The nodes side by side."""
        homes = defaultdict(list)
        for node in dict.fromkeys(nodes):
            homes[self.places[node][0]].append(node)
        parts = [self._taken(t, [self.places[n][1] for n in own], self.widths[t]) for t, own in homes.items()]
        joined = parts[0] if len(parts) == 1 else self.model.node("Concat", *parts, axis=1)
        order = {node: at for at, node in enumerate(node for own in homes.values() for node in own)}
        return self._taken(joined, [order[node] for node in nodes], len(order))

    def _group(self, group: UnitGroup) -> str:
        model, units = self.model, group.units
        if group.kind == "pair":
            sides = [self.columns([unit.sources[side] for unit in units]) for side in (0, 1)]
            return SPELLINGS[group.op](model, *sides)
        total = (
            self.columns([unit.sources[0] for unit in units]) if group.kind == "map" else self._sums(units)
        )
        if any(unit.scale != 1 for unit in units):
            total = model.node("Mul", total, model.floats([unit.scale for unit in units]))
        if any(unit.offset for unit in units):
            total = model.node("Add", total, model.floats([unit.offset for unit in units]))
        if group.op in COMPARISONS and any(
            arg in self.program.checks
            for unit in units
            if unit.target < len(self.program.nodes)
            for arg in self.program.nodes[unit.target].args
        ):
            self.watched.append(total)
        return SPELLINGS[group.op](model, total) if group.op else total

    def _sums(self, units: list[Unit]) -> str:
        model, weights = self.model, np.array([floats(unit.weights) for unit in units])
        biases = model.floats(floats([unit.bias for unit in units]))
        if all(unit.sources == units[0].sources for unit in units):
            return model.node("Gemm", self.columns(units[0].sources), model.floats(weights), biases, transB=1)
        terms = self.columns([source for unit in units for source in unit.sources])
        terms = model.node("Reshape", terms, model.integers([0, *weights.shape]))
        products = model.node("Mul", terms, model.floats(weights))
        return model.node("Add", model.node("ReduceSum", products, model.integers([2]), keepdims=0), biases)


def _operator(name: str) -> Callable[..., str]:
    return lambda model, *args: model.node(name, *args)


def _comparison(name: str) -> Callable[..., str]:
    return lambda model, x: model.cast(model.node(name, x, model.floats(0)))


def _float32_only(name: str, in_float64: Callable[[_Model, str], str]) -> Callable[..., str]:
    """For an operator that ONNX Runtime has for float32 alone."""
    return lambda model, x: model.node(name, x) if model.dtype == "float32" else in_float64(model, x)


def _softplus(model: _Model, x: str) -> str:
    node, one = model.node, model.floats(1)
    small = node("Exp", node("Neg", node("Abs", x)))
    total = node("Add", small, one)
    # ONNX has no log1p, so what the addition rounded away is put back to first order.
    lost = node("Div", node("Sub", small, node("Sub", total, one)), total)
    return node("Add", node("Relu", x), node("Add", node("Log", total), lost))


def _elu(model: _Model, x: str) -> str:
    node = model.node
    below = node("Min", x, model.floats(0))
    # e**x - 1 = tanh(x / 2) (e**x + 1), which does not cancel near 0.
    half = node("Tanh", node("Mul", below, model.floats(0.5)))
    return node("Add", node("Relu", x), node("Mul", half, node("Add", node("Exp", below), model.floats(1))))


def _erf(model: _Model, x: str) -> str:
    node, (limit, lead, top, bottom) = model.node, erf_fit(8)
    x = node("Clip", x, model.floats(-limit), model.floats(limit))
    t = node("Mul", x, x)
    above, below = (
        reduce(lambda total, c: node("Add", node("Mul", total, t), c), map(model.floats, coefficients))
        for coefficients in (top, bottom)
    )
    factor = node("Add", node("Mul", t, node("Div", above, below)), model.floats(lead))
    u, one = node("Add", x, node("Mul", x, factor)), model.floats(1)
    # ONNX Runtime's `Tanh` is several units off near 1, where 1 - 2 / (e**(2 u) + 1) is not.
    size = node("Abs", u)
    tail = node("Div", model.floats(2), node("Add", node("Exp", node("Add", size, size)), one))
    far = node("Mul", node("Sign", u), node("Sub", one, tail))
    return node("Where", node("Less", size, model.floats(0.55)), node("Tanh", u), far)


def _cos(model: _Model, x: str) -> str:
    node = model.node
    half = node("Sin", node("Mul", x, model.floats(0.5)))
    return node("Sub", model.floats(1), node("Mul", node("Mul", half, half), model.floats(2)))


SPELLINGS: Spellings[Callable[..., str]] = Spellings(
    "ONNX",
    {
        "step": _comparison("GreaterOrEqual"),
        "positive": _comparison("Greater"),
        "zero": _comparison("Equal"),
        "relu": _operator("Relu"),
        "abs": _operator("Abs"),
        "floor": _operator("Floor"),
        "snap": snap,
        "min": _operator("Min"),
        "max": _operator("Max"),
        "mul": _operator("Mul"),
        "square": lambda model, x: model.node("Mul", x, x),
        "div": _operator("Div"),
        "pow": _operator("Pow"),
        "exp": _operator("Exp"),
        "log": _operator("Log"),
        "sqrt": _operator("Sqrt"),
        "sigmoid": _operator("Sigmoid"),
        "tanh": _operator("Tanh"),
        "softplus": _float32_only("Softplus", _softplus),
        "elu": _float32_only("Elu", _elu),
        "erf": _float32_only("Erf", _erf),
        "sin": _operator("Sin"),
        "cos": _float32_only("Cos", _cos),
    },
)
