"""Learns a file's `?` and `param`, and writes the numbers back into its source."""

from nndsl.train.design import Design, train_on_file
from nndsl.train.history import History, Score
from nndsl.train.options import Options, Progress
from nndsl.train.session import train

__all__ = ["Design", "History", "Options", "Progress", "Score", "train", "train_on_file"]
