"""Redraws the diagrams and plots of the README and the manual: `python docs/images/regenerate.py`."""

from pathlib import Path

import nndsl

HERE = Path(__file__).parent
ROWS = {"x": [0, 1, 2, 3], "y": [-1, 1.2, 2.9, 5]}
BLOCKS = """
input x[1, 8, 8]
param K[8, 1, 3, 3] = ?
param W[10, 72] = ?
layer maps = relu(conv(x, K))
layer small = max_pool(maps, [2, 2])
layer digit = softmax(W @ flatten(small))
"""


def example(name):
    # The name goes into the picture's title, so it must not depend on where the project lies.
    return nndsl.parse((HERE.parent.parent / "examples" / name).read_text("utf-8"), Path(name).name)


def pictures():
    xnor = example("xnor.nn")
    line = nndsl.parse("input x\nparam w = -1\nparam b = 2\nneuron y = w x + b", "line.nn")
    return {
        "xnor.svg": xnor.draw(),
        "xnor_values.svg": xnor.draw(values={"x1": 1, "x2": 1}),
        "xnor_regions.svg": xnor.plot(),
        "serial_adder.svg": example("sequences/serial_adder.nn").plot(),
        "hopfield_letters.svg": example("memory/hopfield_letters.nn").plot(show=["letter", "W"]),
        "maxnet.svg": example("competition/maxnet.nn").draw(),
        "xnor_hidden.svg": xnor.plot(x="a1", y="a2"),
        "surface.svg": line.plot(x="w", y="b", data=ROWS, rule="delta", rate=0.1, epochs=20),
        "perceptron_or.gif": example("training/perceptron_or.nn").animate(),
        "blocks.svg": nndsl.parse(BLOCKS, "digits.nn").draw(),
    }


if __name__ == "__main__":
    for name, picture in pictures().items():
        picture.save(HERE / name)
