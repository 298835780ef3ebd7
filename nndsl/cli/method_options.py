"""The options that say how to train, for `train` and for the path that `plot` draws on an error surface."""

from typing import Annotated

from typer import Option

from nndsl import training_method
from nndsl.cli.options import choice

Rule = Annotated[
    training_method.Rule | None, choice("backprop, perceptron, delta or hebb. By default, what fits.")
]
Optimizer = Annotated[training_method.Optimizer | None, choice("adam, or sgd for a textbook's plain steps.")]
Loss = Annotated[training_method.Loss | None, choice("squared, cross-entropy or absolute.")]
Rate = Annotated[float | None, Option(metavar="X", help="The learning rate.")]
Momentum = Annotated[
    float | None, Option(metavar="X", help="For sgd: the share of each step that is taken again.")
]
Epochs = Annotated[
    int | None, Option(min=1, metavar="N", help="Passes over the rows. By default, until it is done.")
]
Batch = Annotated[int | None, Option(min=1, metavar="N", help="Rows to a step.")]
Target = Annotated[
    list[str] | None,
    Option(metavar="COLUMNS", help="The answers, as a or a,b. By default the outputs, or the last column."),
]
Sequence = Annotated[
    str | None, Option(metavar="COLUMN", help="With delays: a change in this column starts a sequence.")
]
