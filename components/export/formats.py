"""The table of formats for runtimes other than TensorFlow. They hold the numeric core of an export alone."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    extra: str
    module: str  # has `convert(core, samples)`, to the file's bytes, and `runner(content)`
    file: str
    int8: bool = False


FORMATS = {
    "onnx": Format("onnx", "convpipe.components.export.to_onnx", "model.onnx"),
    "onnx_int8": Format("onnx", "convpipe.components.export.to_onnx", "model.onnx", int8=True),
    "litert": Format("litert", "convpipe.components.export.to_litert", "model.tflite"),
    "litert_int8": Format("litert", "convpipe.components.export.to_litert", "model.tflite", int8=True),
}
