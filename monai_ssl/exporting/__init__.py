"""What a bundle needs to run without this package: ONNX, TorchScript, and a copy of the inference modules."""
