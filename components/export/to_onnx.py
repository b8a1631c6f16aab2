"""ONNX, through tf2onnx and ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import numpy as np
import onnxruntime
import tf2onnx
from onnx import GraphProto, numpy_helper

from convpipe.components.export.portable_graph import DECODING, GraphInputs, PortableGraph, Runner
from convpipe.components.runtime.devices import cores
from convpipe.components.runtime.startup import quiet_logging

OPSET = 17


def convert(graph: PortableGraph, samples: Sequence[GraphInputs] | None) -> bytes:
    """With `samples`, the convolutions are quantised to the ranges that these reach."""
    with quiet_logging(), TemporaryDirectory() as scratch:
        model, _ = tf2onnx.convert.from_function(graph.function, graph.specs, opset=OPSET)
        _round_scales_up(model.graph)
        if samples is None:
            return bytes(model.SerializeToString())
        from onnxruntime.quantization import QuantType, quantize_static

        remaining, path = iter(samples), Path(scratch) / "model.onnx"
        quantize_static(
            model,
            path,
            SimpleNamespace(get_next=lambda: next(remaining, None)),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            nodes_to_exclude=[node.name for node in model.graph.node if DECODING in node.name],
            per_channel=True,
            activation_type=QuantType.QUInt8,
            weight_type=QuantType.QUInt8,  # signed ones overflow on processors without VNNI
        )
        return path.read_bytes()


def _round_scales_up(graph: GraphProto) -> None:
    """tf2onnx states a resize by its scale, and ONNX rounds size x scale down, which can lose a pixel."""
    names = {node.input[2] for node in graph.node if node.op_type == "Resize"}
    for stored in (one for one in graph.initializer if one.name in names):
        scales = numpy_helper.to_array(stored)
        stored.CopyFrom(
            numpy_helper.from_array(np.where(scales % 1, np.nextafter(scales, np.inf), scales), stored.name)
        )


def runner(content: bytes) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 3
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(None, inputs), strict=True))
