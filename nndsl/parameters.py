"""A network's `param` statements as arrays, and the same network with other numbers in them."""

from __future__ import annotations

import math
from collections.abc import Mapping
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from nndsl.diagnostics import error, listing, nearest
from nndsl.emit.numpy.module_helpers import widened
from nndsl.ir.graph import Graph
from nndsl.ir.numbers import Array, Number, floats, tidy
from nndsl.ir.weights import ParameterArray
from nndsl.runtime.choose_backend import has_llvm
from nndsl.runtime.compiled import Compiled, thread_count

if TYPE_CHECKING:
    from nndsl.runtime.native.reweighting import Reweighting


class Parameters:
    """What a network shares with all the copies that `with_params` makes of it."""

    def __init__(self, graph: Graph) -> None:
        """`graph` was compiled as trainable."""
        self.graph = graph
        self.arrays = {array.name: array for array in graph.params if array.name}
        self.floats = np.concatenate([*(array.floats for array in graph.params), [1.0]])
        """By the parameter's number, with NaN for a `?`; and last a 1, for terms that have no parameter."""
        self._places = {name: slice(a.first, a.numbers.stop) for name, a in self.arrays.items()}

    def as_arrays(self, values: Array) -> dict[str, Array]:
        return {name: values[self._places[name]].reshape(a.shape).copy() for name, a in self.arrays.items()}

    def changed(
        self, values: Array, given: Mapping[str, Any]
    ) -> tuple[Array, dict[str, list[Number] | None]]:
        """New floats; and for each name its exact numbers, or None where the floats stand for them."""
        values, exact = values.copy(), dict[str, list[Number] | None]()
        for name, value in given.items():
            if name not in self.arrays:
                near = nearest(name, self.arrays)
                hint = (
                    f"the parameters are {listing(self.arrays)}"
                    if self.arrays
                    else "mark weights with `param`"
                )
                raise error(f"`{name}` is not a `param`", hint=f"did you mean `{near}`?" if near else hint)
            values[self._places[name]], exact[name] = _numbers(self.arrays[name], value)
        return values, exact

    def text(self, values: Array, given: Mapping[str, list[Number] | None]) -> str:
        """The source with the numbers of the given names written in. All else stays as it is."""
        from nndsl.train.write_back import Blanks

        numbers: list[Number] = values.tolist()
        for name, exact in given.items():
            numbers[self._places[name]] = exact or numbers[self._places[name]]
        return Blanks(self.graph).fill(numbers, [self.arrays[name] for name in given])

    @cached_property
    def _reweighting(self) -> tuple[Reweighting, Compiled] | None:
        if not has_llvm() or not self.graph.outputs:
            return None
        from nndsl.runtime.native.reweighting import Reweighting

        found = Reweighting.of(self.graph, thread_count(None))
        return (found, Compiled(found.coded.graph, "native")) if found else None

    def compiled(self, values: Array) -> Compiled | None:
        """For `forward`, `simulate` and `start` alone. None if the network has to be compiled afresh."""
        if not self._reweighting or math.isnan(values.min()):
            return None
        reweighting, shared = self._reweighting
        return shared.on_engine(reweighting.engine(values))


def _numbers(array: ParameterArray, value: Any) -> tuple[Array, list[Number] | None]:
    """Flat floats, and the exact numbers if floats cannot stand for them."""
    try:
        given = value if type(value) is np.ndarray else np.ma.filled(value, np.nan)
    except (ValueError, TypeError):
        raise error(f"`{array.name}` must be an array of numbers, of shape {array.shape}") from None
    if given.shape != array.shape:
        raise error(f"`{array.name}` has shape {array.shape}, but is given {given.shape}")
    flat, exact = given.ravel(), None
    if flat.dtype.kind in "iuO" and all(
        isinstance(x, int | float | Fraction | Decimal) for x in flat.tolist()
    ):
        cells = [
            x if x != x or abs(x) == math.inf or isinstance(x, float) else tidy(Fraction(x))
            for x in flat.tolist()
        ]
        flat, exact = floats(cells), cells
    if flat.dtype.kind not in "bf":
        raise error(f"`{array.name}` must hold real numbers, not {flat.dtype}")
    if not (finite := np.isfinite(flat)).all():
        at = int(finite.argmin())
        raise error(
            f"`{array.element_name(array.first + at)}` cannot be {flat[at]}", hint="give a finite number"
        )
    return widened(flat), exact
