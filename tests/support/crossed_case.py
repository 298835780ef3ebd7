"""A `Crossed` program on disk, with its rows in each form that a route takes, and the answers for them."""

import io

import numpy as np
import pandas as pd
from crossed import Crossed

import nndsl


class Case:
    """A program that has been written to the current folder as `net.nn`."""

    def __init__(self, features, seed=0):
        self.program = program = Crossed(features, seed)
        self.has, self.net = program.has, nndsl.load(program.write("."))
        self.rows = program.rows(6, seed)
        self.wanted = program.outputs(self.rows)
        self.runs = "simulate" if "delay" in self.has else "run"

    def agrees(self, runner, wanted=None, rows=None):
        rows = self.rows if rows is None else rows
        got = runner.simulate(rows[:, None], 1)[:, 0] if "delay" in self.has else runner.forward(rows, 1)
        same(got, self.wanted if wanted is None else wanted)

    def frame(self, holes=False):
        """With holes, the second row is missing, and the rows that it stands for come too."""
        frame, rows = pd.DataFrame(self.rows[:, :5], columns=self.net.inputs[:5]), self.rows.copy()
        if "label" in self.has:
            frame["k"] = np.where(self.rows[:, 5], "u", "v v")
        if holes and "default" in self.has:
            frame.iloc[1], rows[1] = None, self.program.default_row()
        return frame.iloc[:, ::-1], rows

    def typed(self, count=1):
        rows = self.rows[:count]
        words = [f"x={','.join(map(str, rows[:, :4].ravel()))}", f"a={','.join(map(str, rows[:, 4]))}"]
        return words + ([f"k={','.join(np.where(rows[:, 5], 'u', 'v v'))}"] if "label" in self.has else [])

    def printed(self, text, wanted):
        """Compares CSV, in which a class is its label."""
        table, count = pd.read_csv(io.StringIO(text)), wanted.shape[1] - (2 if "label" in self.has else 0)
        same(table[list(self.net.outputs[:count])], wanted[:, :count])
        if "label" in self.has:
            assert list(table["y"]) == list(np.where(wanted[:, -1] > wanted[:, -2], "yes", "no"))


def same(got, wanted, atol=1e-6):
    np.testing.assert_allclose(np.asarray(got, float), wanted, atol=atol)
