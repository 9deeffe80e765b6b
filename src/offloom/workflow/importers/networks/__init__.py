"""Neural networks in ONNX, cut into stages."""
