"""Pictures of networks. Matplotlib is loaded only by a picture that needs it."""

from nndsl.draw.diagrams import DiagramOptions, diagram
from nndsl.draw.figures import learning_curve
from nndsl.draw.picture import Picture, format_of
from nndsl.draw.plots import PlotOptions, plot

__all__ = [
    "DiagramOptions",
    "Picture",
    "PlotOptions",
    "diagram",
    "format_of",
    "learning_curve",
    "plot",
]
