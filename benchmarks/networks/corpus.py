"""Published networks, read from the folder that NNDSL_CORPUS names."""

import ast
import graphlib
import json
import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from ..results import NotRun
from .circuits import from_bench
from .dense import Dense, Layer
from .irregular import Irregular, Neuron

# neat-python's activations multiply the sum by these before the textbook function.
NEAT_GAIN = {"sigmoid": 5, "tanh": 2.5, "relu": 1, "sin": 5, "gaussian": 10**0.5}


def locate(path):
    if not os.environ.get("NNDSL_CORPUS"):
        raise NotRun("NNDSL_CORPUS is not set")
    return Path(os.environ["NNDSL_CORPUS"], path)


def read(path):
    return locate(path).read_text()


def program(name):
    return read(f"programs/{name}.nn")


def iscas(name):
    return from_bench(read(f"corpus/circuits/iscas85/{name}.bench"))


def c6288():
    """With outputs as in c6288.nn: the .bench file lists the product's top two bits the other way round."""
    circuit = iscas("c6288")
    *low, a, b = circuit.outputs
    return replace(circuit, outputs=(*low, b, a))


def acasxu():
    """From the decimals in acasxu.nn, since the ONNX file's float32 weights differ from them in float64."""
    found = re.findall(r"^param (\w+)\[[^\]]*\] = (\[[^=a-df-z]*\])", program("acasxu"), re.M)
    arrays = {name: np.array(ast.literal_eval(numbers)) for name, numbers in found}
    layers = [Layer(arrays[f"W{i}"], arrays[f"b{i}"], "relu" if i < 7 else None) for i in range(1, 8)]
    return Dense(tuple(layers))


def grown():
    genome = json.loads(read("corpus/networks/neat/grown.json"))
    inputs, outputs = (genome["topology"][key] for key in ("input_keys", "output_keys"))
    nodes = {node["id"]: node for node in genome["nodes"] if node["type"] != "input"}
    links = {key: {} for key in nodes}
    for link in genome["connections"]:
        if link["enabled"]:
            links[link["to"]][link["from"]] = link["weight"]
    order = [key for key in graphlib.TopologicalSorter(links).static_order() if key in nodes]
    number = {key: i for i, key in enumerate(inputs + order)}

    def neuron(key):
        activation = nodes[key]["activation"]["name"]
        gain = NEAT_GAIN[activation]
        weights = tuple((number[s], w * gain * nodes[key]["response"]) for s, w in links[key].items())
        return Neuron(activation, nodes[key]["bias"] * gain, weights)

    return Irregular(len(inputs), tuple(map(neuron, order)), tuple(number[key] for key in outputs))
