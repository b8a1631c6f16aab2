"""Importing TensorFlow: late, because it takes seconds, and without its log noise."""

import logging
import os
import platform
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from pathlib import Path

from convpipe.components.errors import InputError
from convpipe.components.runtime.devices import cpu_has


@cache
def start_tensorflow() -> None:
    """Call this before importing a module that imports TensorFlow. A program that has imported it keeps its logging."""
    os.environ.setdefault("KERAS_BACKEND", "tensorflow")
    if "tensorflow" not in sys.modules:
        os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")  # off by default on AMD
        os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")
        with silenced_stderr():
            import_module("tensorflow").config.list_physical_devices()
        for name in ("tensorflow", "absl"):
            logging.getLogger(name).setLevel(logging.ERROR)
    import keras
    import tensorflow as tf

    # From Ampere on, a GPU would round the inputs of float32 products to 10 bits, and no export would pass its check.
    tf.config.experimental.enable_tensor_float_32_execution(False)
    if keras.backend.backend() != "tensorflow":
        raise InputError(f"Keras is set to use {keras.backend.backend()}. Set KERAS_BACKEND=tensorflow.")


@contextmanager
def silenced_stderr() -> Iterator[None]:
    """TensorFlow's C++ writes its first lines before it reads its log level."""
    sys.stderr.flush()
    original = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nothing:
            os.dup2(nothing.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


@contextmanager
def quiet_logging() -> Iterator[None]:
    """Beam logs to the root logger, and gives it a handler by doing so. The program's own set-up is put back."""
    root = logging.getLogger()
    handlers, disabled = root.handlers[:], root.manager.disable
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(disabled)
        root.handlers = handlers


def least_batch() -> int:
    """On x86 processors without AVX-512, TensorFlow 2.22's oneDNN convolves a batch of one image with a reference
    kernel that is over 100 times slower. There a lone image goes through twice."""
    import tensorflow as tf

    is_slow = platform.machine().lower() in ("x86_64", "amd64") and not cpu_has("avx512f")
    is_limited = "ONEDNN_MAX_CPU_ISA" in os.environ
    return 2 if (is_slow or is_limited) and not tf.config.get_visible_devices("GPU") else 1


@contextmanager
def on_device(device: str) -> Iterator[None]:
    """With "cpu", no GPU is touched. If the program has used one already, it can only be passed over, not hidden."""
    import tensorflow as tf

    if device == "gpu" or not tf.config.get_visible_devices("GPU"):
        yield
        return
    with suppress(RuntimeError):
        tf.config.set_visible_devices([], "GPU")
    with tf.device("/cpu:0"):
        yield
