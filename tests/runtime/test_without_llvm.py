"""Where llvmlite cannot be imported, everything runs on numpy, and says nothing about it."""

import subprocess
import sys

from example_files import EXAMPLES

XOR = EXAMPLES / "training" / "xor.nn"
PROGRAM = """
import sys
sys.modules["llvmlite"] = None
import numpy as np, nndsl
net = nndsl.parse("input a, b: bit\\nneuron y = a ^ b")
assert {int(net.forward([0, 1])[0]) for _ in range(4000)} == {1}
assert net.compile("native").forward_packed([[12], [10]]).tolist() == [[6]]
run = nndsl.parse("neuron y = delay(y) + x").start()
assert [run.step([1]).item() for _ in range(2000)][-1] == 2000
assert nndsl.parse("input x[22]: bit\\nneuron y = XOR(x)\\nassert y == XOR(x[::-1])").check().ok
xor = nndsl.load(sys.argv[1]).train()
assert np.allclose(xor.forward([[0, 0], [0, 1], [1, 0], [1, 1]]).T, [0, 1, 1, 0], atol=0.1)
# Two steps of the delta rule: w = 0.1 * 2, and then w += 0.1 * (4 - 0.4) * 2.
line = nndsl.parse("param w = 0\\nneuron y = w x").train([1, 2], [2, 4], rule="delta", rate=0.1, epochs=1)
assert line.source.startswith("param w = 0.92\\n")
"""


def test_running_training_and_proving_fall_back():
    done = subprocess.run([sys.executable, "-c", PROGRAM, str(XOR)], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
