"""The operations that numpy lacks. A generated module gets a copy of those it calls.

So this file uses numpy alone, and keeps to lines of 88.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]

DTYPE: type[np.floating[Any]] = np.float64  # A generated module sets its own.


def step(s: Array) -> Array:
    return (s >= 0).astype(DTYPE)


def positive(s: Array) -> Array:
    return (s > 0).astype(DTYPE)


def zero(s: Array) -> Array:
    return np.equal(s, 0).astype(DTYPE)


def relu(s: Array) -> Array:
    """max(s, 0). On a large array, numpy clips much faster than it compares."""
    return s.clip(0, np.inf) if s.size > 4096 else np.maximum(s, 0)


def sigmoid(s: Array) -> Array:
    """1 / (1 + e**-s). Where the power overflows, that still comes to 0."""
    result = np.negative(s)
    np.exp(result, out=result)
    result += 1
    return np.divide(1, result, out=result)


def softplus(s: Array) -> Array:
    """log(1 + e**s), in a form that cannot overflow."""
    return np.add(np.maximum(s, 0), np.log1p(np.exp(-np.abs(s))))


def elu(s: Array) -> Array:
    """s when s >= 0, else e**s - 1."""
    return np.add(np.maximum(s, 0), np.expm1(np.minimum(s, 0)))


def erf(s: Array) -> Array:
    """The error function, to a few units in the last place."""
    limit, lead, top, bottom = erf_fit(s.dtype.itemsize)
    x = s.clip(-limit, limit)
    t = x * x
    ratio = _horner(top, t) / _horner(bottom, t)
    return np.asarray(np.tanh(x + x * (lead + t * ratio)))


def erf_fit(itemsize: int) -> tuple[float, float, list[float], list[float]]:
    """erf(x) = tanh(x + x (lead + t top(t) / bottom(t))), where t = x**2.

    Gives a limit past which erf rounds to 1, then `lead`, then the coefficients from
    the highest power down. They are a minimax fit of erf's relative error, to 4e-9
    for floats of 4 bytes and 2e-17 for those of 8. All are positive, so none cancel.
    """
    if itemsize == 4:
        top = [0.001813251986185468, 0.015916367773674167, 0.10277254601119437]
        bottom = [0.0003253631271181448, 0.02370484902946523, 0.15690337466485157, 1.0]
    else:
        top = [4.266003035013807e-10, 4.7901779224259954e-08, 1.356207858232979e-06]
        top += [2.3988481602946364e-05, 0.00028111407504581137, 0.002313173470263023]
        top += [0.013150789084055665, 0.048008007880811686, 0.1027726033019389]
        bottom = [2.814569267440028e-11, 1.3530164703739022e-08, 7.889544939391184e-07]
        bottom += [1.8759103518846e-05, 0.0002985259143616204, 0.003230607616261633]
        bottom += [0.024847956164592934, 0.13465708061956674, 0.46916396950105566, 1.0]
    return 6.5, 0.1283791670955126, top, bottom


def _horner(coefficients: list[float], t: Array) -> Array:
    result = np.full_like(t, coefficients[0])
    for coefficient in coefficients[1:]:
        result *= t
        result += coefficient
    return result


def divide(a: Array | float, b: Array | float) -> Array:
    """a / b, which is undefined where b is 0."""
    return np.asarray(np.divide(a, np.where(b == 0, DTYPE(np.nan), b)))


def argmax(v: Array) -> Array:
    """The position of the largest element; the first, on a tie."""
    return np.asarray(v.argmax(axis=0), DTYPE)


def snap(v: Array, scale: Array | float) -> Array:
    """The nearest multiple of 1 / scale, which undoes rounding; v if scale is 0."""
    result: Array = v * scale
    np.rint(result, out=result)
    result /= scale
    np.copyto(result, v, where=~np.greater(scale, 0))
    return result


def decimal_scale(x: Array, most: float) -> Array:
    """For each row, a power of ten that makes x whole numbers within `most`, or 0."""
    x = np.ascontiguousarray(x)
    largest = np.maximum(x.max(axis=0, initial=1), -x.min(axis=0))
    scale = np.rint(10 ** np.floor(np.log10(most / largest)))
    return np.where((snap(x, scale) == x).all(axis=0), scale, 0)


def windows(
    x: Array,
    shape: tuple[int, ...],
    window: tuple[int, ...],
    stride: tuple[int, ...] = (),
    pad: tuple[int, ...] = (),
    first: tuple[int, ...] = (),
) -> Array:
    """What a window covers as it slides over an array: (cells, positions, rows).

    `first` is how many positions to take on each axis, if not all that fit.
    """
    axes, rows = tuple(range(len(shape))), x.shape[1]
    x = x.reshape(*shape, rows)
    if pad:
        x = np.pad(x, [(n, n) for n in (*pad, 0)])
    view = sliding_window_view(x, (*window, 1))[..., 0]
    view = view[tuple(slice(None, None, n) for n in stride)][tuple(map(slice, first))]
    cells: Array = np.moveaxis(view, [len(axes) + 1 + axis for axis in axes], axes)
    return cells.reshape(np.prod(window), np.prod(view.shape[: len(axes)]), rows)


def conv(filters: Array, cells: Array, bias: Array | float = 0) -> Array:
    """Each filter's sum at each position of the windows, filter by filter."""
    size, positions, rows = cells.shape
    sums = filters.reshape(-1, size) @ cells.reshape(size, positions * rows)
    maps = sums.reshape(len(sums), positions, rows)
    maps += np.reshape(bias, (len(sums) if np.ndim(bias) else 1, -1, 1)).astype(DTYPE)
    return maps.reshape(len(sums) * positions, rows)


def decimal_conv(sums: Any, cells: Array) -> Array:
    """As `conv`, for filters that are `DecimalSums`."""
    size, positions, rows = cells.shape
    maps: Array = sums(cells.reshape(size, positions * rows))
    return maps.reshape(len(maps) * positions, rows)


def logistic(stream: Any, clock: tuple[int, Array, int]) -> Array:
    """A draw that is below s with probability sigmoid(s)."""
    u = _uniform(_bits(stream, clock))
    return np.asarray(np.log(u / (1 - u)))


def normal(stream: Any, clock: tuple[int, Array, int]) -> Array:
    """A draw with mean 0 and deviation 1, by the method of Box and Muller."""
    bits = _bits(stream, clock)
    radius = np.sqrt(-2 * np.log(_uniform(bits)))
    return np.asarray(radius * np.cos(2 * np.pi * _uniform(_mix(bits))))


def _bits(stream: Any, clock: tuple[int, Array, int]) -> Array:
    """Random bits that depend only on the seed, the call, the row and the tick."""
    seed, rows, tick = clock
    key = _mix(_mix(np.array([seed], "u8")) ^ np.array(stream, "u8")[..., None])
    return _mix(_mix(key + rows) + np.uint64(tick))


def _mix(z: Array) -> Array:
    """One step of SplitMix64."""
    z = z + 0x9E3779B97F4A7C15
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    return np.asarray(z ^ (z >> 31))


def _uniform(bits: Array) -> Array:
    return np.divide((bits >> 12) + 0.5, 2**52)
