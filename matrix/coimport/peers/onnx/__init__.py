"""Just enough ONNX for the contracts. The `onnx` package is a large native wheel, and a peer in its own right."""
