"""Functions and slopes, worked out with no code of nndsl's."""

import mpmath
import numpy as np

PRECISE = {
    **{name: getattr(mpmath, name) for name in ("exp", "log", "sqrt", "tanh", "erf", "sin", "cos")},
    "sigmoid": lambda x: 1 / (1 + mpmath.exp(-x)),
    "softplus": lambda x: mpmath.log1p(mpmath.exp(x)) if x < 1e4 else x,
    "elu": lambda x: x if x > 0 else mpmath.expm1(x),
    "relu": lambda x: max(x, mpmath.mpf(0)),
    "abs": abs,
}
"""The language's functions of one argument, to as many digits as mpmath is set to."""


def slope(function, at, step=1e-6):
    """By central differences, in the shape of `at`."""
    steps = step * np.eye(at.size).reshape(-1, *at.shape)
    return np.reshape([(function(at + each) - function(at - each)) / (2 * step) for each in steps], at.shape)
