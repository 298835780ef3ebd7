"""Inputs, and nndsl through its public calls."""

import numpy as np

import nndsl

ACAS_SHAPE = (5, *[50] * 6, 5)


def native(text, dtype, threads=1):
    # Circuits have no floats, so their type is left at the default.
    options = {"dtype": dtype} if dtype.startswith("float") else {}
    return nndsl.parse(text).compile("native", threads=threads, **options)


def real_rows(net, rows, dtype):
    return np.random.default_rng(1).uniform(-1, 1, (rows, net.inputs)).astype(dtype)


def bit_rows(circuit, rows):
    return np.random.default_rng(1).integers(0, 2, (rows, circuit.inputs), dtype=bool)


def packed_rows(circuit, rows):
    return np.random.default_rng(1).integers(0, 2**64, (circuit.inputs, rows // 64), dtype=np.uint64)
