"""ONNX, through tf2onnx and ONNX Runtime."""

from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace

import onnxruntime
import tf2onnx

from components.runtime import cores, quiet_logging
from components.serving.portable.core import DECODING, Core, Feed, Runner

OPSET = 17


def convert(core: Core, samples: Sequence[Feed] | None) -> bytes:
    """With `samples`, the convolutions are quantised to the ranges that these reach."""
    with quiet_logging(), TemporaryDirectory() as scratch:
        model, _ = tf2onnx.convert.from_function(core.function, core.specs, opset=OPSET)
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


def runner(content: bytes) -> Runner:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = cores(), 3
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(None, feed), strict=True))
