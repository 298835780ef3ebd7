"""`plot` over inputs and neurons only runs a network, and over parameters it trains it too."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from nndsl import draw
from nndsl.diagnostics import error, listing, unknown
from nndsl.elaborate.compiler import Reader
from nndsl.ir.graph import Graph
from nndsl.runtime.compiled import Compiled
from nndsl.syntax import ast
from nndsl.syntax.parser import parse
from nndsl.training_method import MethodOptions


def over_parameters(graph: Graph, axes: Sequence[str | None]) -> bool:
    """Whether an axis is neither an input nor a neuron, and so can only be a parameter."""
    known = {*graph.names.values(), *(port.name for port in graph.inputs), *graph.arrays_of_neurons}
    has_any = bool(graph.params or graph.folded_params)
    return has_any and any(name is not None and name not in known for name in axes)


def plot(
    graph: Graph,
    compiled: Callable[[], Compiled],
    parsed: Callable[[], Graph],
    read: Reader,
    options: dict[str, Any],
) -> draw.Picture:
    """`compiled` is called only if the network is to be run, since one that has a `?` cannot be."""
    training = {
        name: value
        for name in MethodOptions.__annotations__
        if (value := options.pop(name, None)) is not None
    }
    axes = [options[axis] for axis in "xy" if options.get(axis) is not None]
    for name in axes:
        if not isinstance(name, str):
            raise error(f"an axis cannot be {name!r}", hint='give a name, as in `x="w[0]"`')
    if not over_parameters(graph, axes):
        if training:
            hint = "give `--x` and `--y` parameters, to see the path of training on the error surface"
            raise error(f"this plot does not train, so it has no use for {listing(training)}", hint=hint)
        return draw.plot(compiled(), **options)
    # Training is slow to import, and other plots have no need of it.
    from nndsl.train import error_surface

    held, show = options.get("values") or {}, options.get("show") or []
    if not isinstance(held, Mapping):
        raise error("`values` must map names of parameters to numbers", hint='write `values={"b": 0.5}`')
    _check_rules(parsed(), [*axes, *held])
    _check_axes(axes, error_surface.parameter_numbers(error_surface.trainable(parsed(), read)), graph)
    for name in ("shape", "ticks"):
        if options.get(name) is not None:
            raise error(f"an error surface has no {name}", hint=f"leave out the {name}, or the axes")
    training |= {"seed": options.get("seed"), "header": options.get("header")}
    ranges, shown = options.get("ranges") or {}, [show] if isinstance(show, str) else show
    return error_surface.error_surface(
        parsed(), read, axes, held, ranges, shown, options.get("data"), **training
    )


def _check_rules(graph: Graph, names: Sequence[str]) -> None:
    """In a file with rules, training treats a `param` that has none as a constant."""
    if not graph.learning:
        return
    statements = parse(graph.source)[0].statements
    fixed = {s.targets[0].name.name for s in statements if isinstance(s, ast.Define) and s.kind == "param"}
    fixed -= {array.name for array in graph.learning.graph.params}
    for name in names:
        if (base := str(name).partition("[")[0]) in fixed:
            hint = f"choose {listing(sorted(graph.learning.learnt), last='or')}, or give `{base}` a rule"
            raise error(f"`{base}` has no `learn` rule, so an error surface cannot change it", hint=hint)


def _check_axes(axes: Sequence[str], parameters: Mapping[str, int], graph: Graph) -> None:
    others = list(graph.names.values())
    for name in sorted(axes, key=lambda name: name in others):
        if name.replace(" ", "") in parameters:
            continue
        if name in others:
            hint = "choose two parameters for the error surface, or two inputs or neurons"
            raise error(f"`{name}` cannot share a plot with a parameter", hint=hint)
        if elements := [each for each in parameters if each.startswith(f"{name}[")]:
            hint = f"choose {listing(elements, last='or')}"
            raise error(f"`{name}` is an array, and an axis takes one number", hint=hint)
        raise unknown(name, "an input, a neuron or a parameter", [*parameters, *others])
