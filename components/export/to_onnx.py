"""ONNX, through tf2onnx and ONNX Runtime."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tf2onnx
from onnx import GraphProto, numpy_helper

from convpipe.components.export.portable_graph import DECODING, PortableGraph, Samples
from convpipe.components.runtime.startup import quiet_logging

OPSET = 17
FIRST_IN_FLOAT = 3  # convolutions


def convert(graph: PortableGraph, samples: Samples, path: Path, signed: bool = False) -> None:
    """With `samples`, convolutions are quantised to the ranges that these reach, with a scale for each filter."""
    with quiet_logging():
        model, _ = tf2onnx.convert.from_function(graph.function, graph.specs, opset=OPSET)
        _round_scales_up(model.graph)
        if samples is None:
            path.write_bytes(model.SerializeToString())
            return
        from onnxruntime.quantization import QuantType, quantize_static

        remaining = iter(samples)
        quantize_static(
            model,
            path,
            SimpleNamespace(get_next=lambda: next(remaining, None)),
            op_types_to_quantize=["Conv", "Add", "Relu", "MaxPool"],
            nodes_to_exclude=_sensitive(model.graph),
            per_channel=True,
            activation_type=QuantType.QUInt8,
            # In ONNX Runtime, signed ones overflow on processors without VNNI.
            weight_type=QuantType.QInt8 if signed else QuantType.QUInt8,
        )


def _sensitive(graph: GraphProto) -> list[str]:
    """The nodes that stay float: the first block, whose channels have very unlike ranges; gates; and the outputs."""
    convolutions = [place for place, node in enumerate(graph.node) if node.op_type == "Conv"]
    first = convolutions[FIRST_IN_FLOAT] if len(convolutions) > 4 * FIRST_IN_FLOAT else 0
    marks = (DECODING, ".se.", "head.out")
    return [
        node.name for place, node in enumerate(graph.node) if place < first or any(mark in node.name for mark in marks)
    ]


def _round_scales_up(graph: GraphProto) -> None:
    """tf2onnx states a resize by its scale, and ONNX rounds size x scale down, which can lose a pixel."""
    names = {node.input[2] for node in graph.node if node.op_type == "Resize"}
    for stored in (one for one in graph.initializer if one.name in names):
        scales = numpy_helper.to_array(stored)
        stored.CopyFrom(
            numpy_helper.from_array(np.where(scales % 1, np.nextafter(scales, np.inf), scales), stored.name)
        )
