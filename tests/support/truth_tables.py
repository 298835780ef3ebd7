"""Truth tables as strings of bits, of a network and of a Python function, and a network's size."""

import itertools

import numpy as np


def rows(inputs, low=0):
    return np.array(list(itertools.product((low, 1), repeat=inputs)))


def bits_of(net, low=0):
    values = net.forward(rows(len(net.inputs), low))
    assert set(values.flat) <= {low, 1}
    return ",".join("".join("01"[int(value == 1)] for value in column) for column in values.T)


def table(function, inputs):
    return "".join("01"[bool(function(*row))] for row in rows(inputs).tolist())


def size(net):
    return len(net.ir.neurons)
