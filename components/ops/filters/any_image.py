"""Letting a filter of float batches take what a Python user has at hand."""

import os
from collections.abc import Callable
from functools import wraps
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from PIL import Image

from convpipe.components.errors import InputError
from convpipe.components.ops.images import MAX_PIXELS, open_image, upright_rgb
from convpipe.components.ops.pixels import Decoding


def on_any_image(function: Callable[..., Any], count: int = 1) -> Callable[..., Any]:
    """The function's first `count` arguments are images."""

    @wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        arguments, options = (bound := signature(function).bind(*arguments, **options)).args, bound.kwargs
        images = [_tensor(image) for image in arguments[:count]]
        rank = len(images[0].shape)
        batches = (image[{2: (None, ..., None), 3: None, 4: ...}[len(image.shape)]] for image in images)

        def unbatched(result: tf.Tensor) -> tf.Tensor:
            return result if rank == 4 else result[0, ..., 0] if rank == 2 and len(result.shape) == 4 else result[0]

        return tf.nest.map_structure(unbatched, function(*batches, *arguments[count:], **options))

    return call


def _tensor(image: Any) -> tf.Tensor:
    if isinstance(image, str | os.PathLike):
        image = open_image(Path(image), MAX_PIXELS)
    if isinstance(image, Image.Image):
        image = np.asarray(
            image
            if image.mode in ("L", "F") and not image.getexif()
            else upright_rgb(image, Decoding(), strict=False)[0]
        )
    tensor = tf.cast(image if tf.is_tensor(image) else np.asarray(image, np.float32), tf.float32)
    if not 2 <= len(tensor.shape) <= 4 or not all(tensor.shape[-3:]) or tensor.shape[0] == 0:
        raise InputError(
            f"Expected [H, W], [H, W, C] or [batch, H, W, C] of a known size, but got {list(tensor.shape)}."
        )
    return tensor
