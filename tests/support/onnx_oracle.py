"""ONNX Runtime, which imported and exported models are held to."""

import onnx
import onnxruntime
from onnx import helper

ALONE = "Relu Sigmoid Tanh Softplus Softsign Abs Exp Sin Cos Sign Neg Reciprocal Elu Selu Celu LeakyRelu Mish"
ALONE += " HardSigmoid HardSwish ThresholdedRelu Softmax LogSoftmax Identity Dropout Flatten"
"""The operators that need no more than one input."""


def session(model):
    """For a path or for a model's bytes. It takes one thread and prints nothing."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    return onnxruntime.InferenceSession(model, options)


def save_graph(graph, opset, path="m.onnx"):
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=9), path)
