"""Pictures of networks. Matplotlib and Graphviz are loaded only by the picture that needs them."""

from nndsl.draw.diagrams import DiagramOptions, diagram
from nndsl.draw.figures import learning_curve
from nndsl.draw.picture import Picture

__all__ = ["DiagramOptions", "Picture", "diagram", "learning_curve"]
