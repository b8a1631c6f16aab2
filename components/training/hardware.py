"""The strategy and the precision for the devices at hand."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import tensorflow as tf

from components.errors import InputError
from components.models import architecture_named


def strategy_for(device: str) -> tf.distribute.Strategy:
    gpus = tf.config.list_logical_devices("GPU")
    if device == "cpu":
        return tf.distribute.OneDeviceStrategy("/cpu:0") if gpus else tf.distribute.get_strategy()
    if not gpus:
        raise InputError(
            "The run is set up for a GPU, but TensorFlow finds none that it can use. Install convpipe with its "
            "`gpu` extra, which brings the CUDA libraries, or set train.device=cpu."
        )
    return tf.distribute.MirroredStrategy() if len(gpus) > 1 else tf.distribute.get_strategy()


def fastest_precision(device: str, backbone: str) -> str:
    if device == "gpu":
        details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
        generation = min(gpu.get("compute_capability", (0, 0))[0] for gpu in details)
        return "mixed_bfloat16" if generation >= 8 else "mixed_float16" if generation == 7 else "float32"
    architecture, flags = architecture_named(backbone), Path("/proc/cpuinfo")
    gains = architecture.usual_size >= 224 and not architecture.depthwise  # large dense convolutions
    return "mixed_bfloat16" if gains and flags.exists() and "amx_bf16" in flags.read_text() else "float32"


@contextmanager
def precision(model: keras.Model, policy: str) -> Iterator[None]:
    """Compute in that precision for a while. The layers that give the outputs stay float32, as do all variables."""
    ends = {id(tensor) for tensor in (*model.inputs, *model.outputs)}
    inner = [layer for layer in model.layers if id(layer.output) not in ends]
    for layer in inner:
        layer.dtype_policy = policy
    try:
        yield
    finally:
        for layer in inner:
            layer.dtype_policy = "float32"
