"""`plot`: chooses the plot that fits a network."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from nndsl.diagnostics import counted, error, listing, unknown
from nndsl.draw import array_images, points
from nndsl.draw.curves import curves
from nndsl.draw.hidden_space import hidden_space
from nndsl.draw.input_sweep import InputSweep
from nndsl.draw.picture import Picture
from nndsl.draw.regions import regions, varies
from nndsl.draw.timing_diagram import timing
from nndsl.ir.connections import hidden_ports
from nndsl.ir.graph import Graph, Port, fields
from nndsl.runtime.compiled import Compiled
from nndsl.training_method import MethodOptions

FEW_LANES = 10


class PlotOptions(MethodOptions, total=False):
    x: str | None
    """The input, neuron or parameter that runs across. Alone, it gives a curve."""
    y: str | None
    """The one that runs up."""
    values: Mapping[str, Any] | None
    """Where to hold the other inputs, or parameters. With delays, each input's value at each tick."""
    ranges: Mapping[str, Sequence[float]] | None
    """The two ends of an axis, by its name."""
    show: str | Sequence[str] | None
    """The neurons, layers or arrays of weights to plot, in place of the outputs."""
    shape: Sequence[int] | None
    """The rows and columns of an image, to draw a vector, or each row of a matrix, as one."""
    data: Any
    """Points to mark, or ticks to run: a CSV or Parquet file, a data frame, or a mapping of columns."""
    header: bool | None
    """Whether a data file's first row names its columns."""
    ticks: int | None
    seed: int | None


def plot(
    compiled: Compiled,
    *,
    x: str | None = None,
    y: str | None = None,
    values: Mapping[str, Any] | None = None,
    ranges: Mapping[str, Sequence[float]] | None = None,
    show: str | Sequence[str] | None = None,
    shape: Sequence[int] | None = None,
    data: Any = None,
    header: bool | None = None,
    ticks: int | None = None,
    seed: int | None = None,
) -> Picture:
    graph = compiled.ir
    show = [show] if isinstance(show, str) else show or []
    if ticks is not None and not graph.delays:
        raise error("this network has no `delay`, so it has no ticks to plot", hint="leave out the ticks")
    if shape is not None and (x or y or ranges):
        raise error("an image has no axes to choose", hint="leave out the axes, or the shape")
    if shape is not None or (not (x or y or ranges) and array_images.suits(graph, show)):
        _refuse_both(values, data)
        # A file with no header may end in a column for each output.
        rows = (
            points.from_table(graph)
            if data is None
            else points.from_data(graph, data, fields(graph.outputs), header)
        )
        return array_images.images(compiled, rows, values or {}, show, shape, ticks, seed)
    shown = _named(graph, show) if show else fields(graph.outputs)
    rows = points.from_table(graph) if data is None else points.from_data(graph, data, shown, header)
    if graph.delays:
        if x or y or ranges:
            raise error("this network has a `delay`, so its plot runs over time", hint="leave out the axes")
        _refuse_both(values, data)
        inner = [] if show else hidden_ports(graph)
        if len(graph.input_nodes) + len(inner) + len(shown) > FEW_LANES:
            inner = []
        return timing(compiled, rows, values or {}, inner + shown, ticks, seed)
    nodes = {name: node for node, name in graph.names.items()}
    chosen = [name for name in (x, y) if name is not None]
    for name in (name for name in chosen if name not in nodes):
        _refuse_axis(graph, name)
    if any(nodes[name] in graph.named for name in chosen):
        if values:
            raise error(
                "a plot over neurons holds no input still", hint="its points are a table's rows, or `--data`"
            )
        return hidden_space(compiled, [nodes[name] for name in chosen], rows, shown, ranges or {}, seed)
    sweep = InputSweep(compiled, rows, values or {}, ranges or {}, seed)
    axes = _axes(sweep, x, y, shown)
    if len(axes) == 1:
        return curves(sweep, axes[0], shown)
    if len(sweep.fields) == 2 or show:
        return regions(sweep, axes, shown, "")
    # A circuit may do nothing while its other bits are all 0.
    for high in (False, True, False):
        sweep.hold(high)
        if varying := varies(sweep, axes, shown):
            break
    constant = len(shown) - len(varying or shown)
    note = f"not shown: {counted(constant, 'constant output')}" if constant else ""
    return regions(sweep, axes, varying or shown, note)


def _refuse_both(values: Mapping[str, Any] | None, data: Any) -> None:
    if values and data is not None:
        raise error("the inputs are given twice", hint="give values or data, not both")


def _refuse_axis(graph: Graph, name: str) -> NoReturn:
    arrays = graph.arrays_of_neurons | {port.name: port for port in graph.inputs if not port.labels}
    if name in arrays:
        hint = f"choose {listing(arrays[name].columns, last='or')}"
        raise error(f"`{name}` is an array, and an axis takes one number", hint=hint)
    if name in graph.numbers or name.partition("[")[0] in graph.arrays:
        raise error(f"`{name}` is a constant", hint="make it a `param`, to see the error surface over it")
    raise unknown(name, "an input or a neuron that can be an axis", list(graph.names.values()))


def _named(graph: Graph, names: Sequence[str]) -> list[Port]:
    known: dict[str, list[Port]] = {}
    for neuron in graph.neurons:
        known[neuron.name] = [neuron.port]
        if neuron.position is not None:
            known.setdefault(neuron.base, []).extend(known[neuron.name])
    known |= {port.name: port.fields for port in graph.outputs}
    for name in names:
        if name in graph.arrays:
            raise error(
                f"`{name}` does not change along an axis", hint="leave out the axes, to see it as an image"
            )
        if name not in known:
            raise unknown(name, "a neuron or a layer", [*graph.arrays, *known])
    return [field for name in dict.fromkeys(names) for field in known[name]]


def _axes(sweep: InputSweep, x: str | None, y: str | None, shown: Sequence[Port]) -> list[int]:
    chosen = [sweep.column(name) for name in (x, y) if name is not None]
    if len(set(chosen)) < len(chosen):
        raise error(f"`{x}` cannot be on both axes", hint="choose two inputs, or just one for a curve")
    if twice := [name for name in (x, y) if name in sweep.given]:
        raise error(f"`{twice[0]}` is on an axis, so it cannot be held at a value")
    if x is not None:
        return chosen
    free = [at for name, at in sweep.numeric.items() if name not in sweep.given and at not in chosen]
    if not free and not chosen:
        hint = "leave an input without a value" if sweep.numeric else "`table` shows what this network does"
        raise error("there is no input that takes a number to plot along", hint=hint)
    if len(free) > 2 and any(sweep.types[at].grid is None for at in free):
        free = sweep.by_influence(free, [node for field in shown for node in field.nodes])
    else:
        # In a circuit such as an adder, `a[0]` and `b[0]` interact more than `a[0]` and `a[1]` do.
        firsts = {port.nodes[0] for port in sweep.graph.inputs}
        free.sort(key=lambda at: at not in firsts)
    free.sort(key=lambda at: at not in sweep.ranges)
    return sorted(free[: 2 - len(chosen)]) + chosen
