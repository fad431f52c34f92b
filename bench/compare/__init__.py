"""Times poolkit beside PyTorch, ONNX Runtime, OpenVINO and oneDNN; see bench/README.md."""
