"""LiteRT, with built-in operations only."""

import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from tensorflow.lite.tools import flatbuffer_utils

from convpipe.components.export.portable_graph import DECODING, PortableGraph, Samples
from convpipe.components.runtime.startup import quiet_logging, silenced_stderr

OUTPUTS = "StatefulPartitionedCall"  # the last operations lose their scope to this name


def convert(graph: PortableGraph, samples: Samples, path: Path) -> None:
    path.write_bytes(_flatbuffer(graph, samples))


def _flatbuffer(graph: PortableGraph, samples: Samples) -> bytes:
    """With `samples`, the network is quantised to the ranges that these reach. Inputs and outputs stay float."""
    with TemporaryDirectory() as scratch, quiet_logging(), silenced_stderr(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        archive = keras.export.ExportArchive()
        archive.track(graph.model)
        archive.add_endpoint("serving_default", graph.function)
        archive.write_out(scratch, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(scratch)
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS]
        plain = bytes(converter.convert())
        if samples is None:
            return plain
        converter = tf.lite.TFLiteConverter.from_saved_model(scratch)
        converter.optimizations, converter.representative_dataset = [tf.lite.Optimize.DEFAULT], lambda: iter(samples)
        names = [tensor["name"] for tensor in Interpreter(model_content=plain).get_tensor_details()]
        options = tf.lite.experimental.QuantizationDebugOptions(
            denylisted_nodes=[name for name in names if name.startswith((DECODING, OUTPUTS))]
        )
        debugger = tf.lite.experimental.QuantizationDebugger(
            converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
        )
        debugger.calibrated_model = _without_decoding_ranges(debugger.calibrated_model)
        return bytes(debugger.get_nondebug_quantized_model())


def _without_decoding_ranges(calibrated: bytes) -> bytes:
    """Given their ranges, the converter quantises and clips some tensors of the deny list all the same."""
    model = flatbuffer_utils.convert_bytearray_to_object(calibrated)
    for graph in model.subgraphs:
        for tensor in graph.tensors:
            if tensor.name.decode().startswith((DECODING, OUTPUTS)):
                tensor.quantization = None
    return bytes(flatbuffer_utils.convert_object_to_bytearray(model))
