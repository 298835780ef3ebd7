"""Small threshold networks, from a truth table, a formula or a larger network."""

from nndsl.synth.minimizing import MinimizeOptions, minimize
from nndsl.synth.synthesis import Options, synthesize, threshold_weights

__all__ = ["MinimizeOptions", "Options", "minimize", "synthesize", "threshold_weights"]
