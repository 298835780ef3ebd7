"""A compiler for small neural networks, written neuron by neuron as a textbook writes them."""

from nndsl import gc_pause

with gc_pause.paused():
    from nndsl.api import (
        Network,
        from_graph,
        from_neat,
        from_sklearn,
        load,
        parse,
        synthesize,
        threshold_weights,
    )
    from nndsl.diagnostics import Diagnostic, Error
    from nndsl.populations import Population, population
    from nndsl.runtime.compiled import Compiled

    gc_pause.promote()

__all__ = [
    "Compiled",
    "Diagnostic",
    "Error",
    "Network",
    "Population",
    "from_graph",
    "from_neat",
    "from_sklearn",
    "load",
    "parse",
    "population",
    "synthesize",
    "threshold_weights",
]


def load_ipython_extension(shell: object) -> None:
    """`%load_ext nndsl` gives the `%%nn` cell magic."""
    from nndsl.notebook import register

    register(shell)
