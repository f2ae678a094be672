"""The trainer that all models share, ONNX export and quantisation."""
