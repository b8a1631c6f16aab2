"""Writing a model as a SavedModel, ONNX or LiteRT."""
