"""The strategy and the precision for the devices at hand."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import keras
import tensorflow as tf
from loky import cpu_count

from convpipe.components.errors import InputError
from convpipe.components.models import architecture_named
from convpipe.components.runtime.devices import cpu_has
from convpipe.components.settings.cluster import ClusterSettings
from convpipe.components.training.distribution import DistributionContext

MOST_LOADERS = 32


@cache
def distribution_for(device: str, logical_cpus: int = 1, is_worker: bool = False) -> DistributionContext:
    """A worker finds the others in TF_CONFIG. Workers and logical devices must be set up before any other work."""
    gpus = tf.config.get_visible_devices("GPU")
    if device == "gpu" and not gpus and tf.config.list_physical_devices("GPU"):
        raise InputError("An earlier run on the CPU has hidden the GPU from this program. Start the program again.")
    if device == "gpu" and not gpus:
        raise InputError(
            "The run is set up for a GPU, but TensorFlow finds none that it can use. Install convpipe with its "
            "`gpu` extra, which brings the CUDA libraries, or set train.device=cpu."
        )
    if device == "cpu" and logical_cpus > 1:
        tf.config.set_logical_device_configuration(
            tf.config.list_physical_devices("CPU")[0], [tf.config.LogicalDeviceConfiguration()] * logical_cpus
        )
    if is_worker:
        strategy = tf.distribute.MultiWorkerMirroredStrategy()
        cluster = strategy.cluster_resolver
        return DistributionContext(strategy, cluster.task_id, cluster.cluster_spec().num_tasks("worker"))
    if device == "gpu":
        return DistributionContext(tf.distribute.MirroredStrategy() if len(gpus) > 1 else tf.distribute.get_strategy())
    if logical_cpus > 1:
        return DistributionContext(tf.distribute.MirroredStrategy(tf.config.list_logical_devices("CPU")))
    return DistributionContext(tf.distribute.OneDeviceStrategy("/cpu:0") if gpus else tf.distribute.get_strategy())


def unused_gpu(device: str) -> str | None:
    """The remedy, if training is on the CPU of a machine with a GPU."""
    if device == "gpu" or not (tf.config.list_physical_devices("GPU") or Path("/dev/nvidia0").exists()):
        return None
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return "a GPU is present, but CUDA_VISIBLE_DEVICES hides it; unset that to train on it"
    return "a GPU is present but unused; to train on it, install the `gpu` extra and set train.device=gpu"


def loader_processes(device: str, cluster: ClusterSettings) -> int:
    """On a CPU the network needs the cores, and a thread keeps up with it."""
    if cluster.loaders is not None:
        return cluster.loaders
    is_given_its_cores = "SLURM_JOB_ID" in os.environ or "KUBERNETES_SERVICE_HOST" in os.environ
    own = cpu_count() // (1 if is_given_its_cores else cluster.workers)  # it heeds a container's quota
    return min(MOST_LOADERS, own - 1) if device == "gpu" and own > 1 else 0


def gpu_generation() -> int:
    """The major compute capability of the oldest GPU."""
    details = map(tf.config.experimental.get_device_details, tf.config.list_physical_devices("GPU"))
    return int(min(gpu.get("compute_capability", (0, 0))[0] for gpu in details))


def fastest_precision(device: str, backbone: str) -> str:
    if device == "gpu":
        generation = gpu_generation()
        return "mixed_bfloat16" if generation >= 8 else "mixed_float16" if generation == 7 else "float32"
    return "mixed_bfloat16" if architecture_named(backbone).likes_bfloat16 and cpu_has("avx512_bf16") else "float32"


@contextmanager
def synchronised(layers: list[keras.Layer]) -> Iterator[None]:
    """For a while, the BatchNorm among these takes its statistics from all replicas."""
    norms = [layer for layer in layers if isinstance(layer, keras.layers.BatchNormalization)]
    for layer in norms:
        layer.synchronized = True
    try:
        yield
    finally:
        for layer in norms:
            layer.synchronized = False
