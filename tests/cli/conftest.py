from pathlib import Path

import pytest

FILES = {
    "and.nn": "input a, b: bit\nneuron net = a + b\nneuron y = step(net - 2)",
    "pets.nn": 'input kind: {"cat", "dog"}\ninput x[2]\nlayer say = x + kind\noutput say: {"mew", "woof"}',
    "coin.nn": "input a: bit\nneuron y = stochastic(a)\nneuron z = 2 noise()",
    "count.nn": "neuron c = delay(c + 1)\nneuron d = 2 delay(c) + 1",
    "log.nn": "neuron y = log(x - 1)",
    "third.nn": "neuron y = 1/3",
    "wide.nn": "input x[30]: bit\nneuron y = sum(x) >= 15",
    "x.csv": "x\n2\n0\n",
    "ab.csv": "B,a\n1,1\n2,0\n",
    "pets.csv": "kind,x0,x1\ncat,0,0.5\ndog,0,0.5\ncat,0,2\n",
}


@pytest.fixture
def small_files(in_tmp_path):
    """The current folder holds these programs and data files, and nothing else."""
    for name, text in FILES.items():
        Path(name).write_text(text)
    return FILES
