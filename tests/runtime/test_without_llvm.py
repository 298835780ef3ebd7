"""Where llvmlite cannot be imported, everything runs on numpy, and says nothing about it."""

import subprocess
import sys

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
"""


def test_running_and_proving_fall_back():
    done = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
