"""The table of formats for runtimes other than TensorFlow. They hold the numeric core of an export alone."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    engine: str  # also the name of the extra that brings it
    module: str  # has `convert(graph, samples, path)`
    file: str
    int8: bool = False


FORMATS = {
    "onnx": Format("onnxruntime", "convpipe.components.export.to_onnx", "model.onnx"),
    "onnx_int8": Format("onnxruntime", "convpipe.components.export.to_onnx", "model.onnx", int8=True),
    "litert": Format("litert", "convpipe.components.export.to_litert", "model.tflite"),
    "litert_int8": Format("litert", "convpipe.components.export.to_litert", "model.tflite", int8=True),
    "openvino": Format("openvino", "convpipe.components.export.to_openvino", "model.xml"),
    "openvino_int8": Format("openvino", "convpipe.components.export.to_openvino", "model.xml", int8=True),
}
