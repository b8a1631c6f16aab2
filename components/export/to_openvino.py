"""OpenVINO's own form, by way of ONNX."""

from pathlib import Path
from tempfile import TemporaryDirectory

from convpipe.components.export import to_onnx
from convpipe.components.export.portable_graph import PortableGraph, Samples
from convpipe.components.inference.engines.open_vino import import_openvino


def convert(graph: PortableGraph, samples: Samples, path: Path) -> None:
    openvino = import_openvino()
    with TemporaryDirectory() as scratch:
        to_onnx.convert(graph, samples, onnx := Path(scratch, "model.onnx"), signed=True)
        openvino.save_model(openvino.Core().read_model(onnx), path, compress_to_fp16=False)
