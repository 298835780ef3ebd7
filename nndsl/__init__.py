"""A compiler for small neural networks, written neuron by neuron as a textbook writes them."""

from nndsl import collector

with collector.paused():
    from nndsl.api import Network, load, parse
    from nndsl.backends.compiled import Compiled
    from nndsl.diagnostics import Diagnostic, Error

__all__ = ["Compiled", "Diagnostic", "Error", "Network", "load", "parse"]
