"""The ONNX importer: `read_model` is the way in."""
