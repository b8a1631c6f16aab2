"""A model with fused layers, on the same variables. Stored models keep their stock layers."""

from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from convpipe.components.models.fused_layers import (
    ConvNorm,
    FoldedConv,
    FusedLayer,
    HardSwish,
    RowRescaling,
    TokenDense,
    VolumeConv,
)
from convpipe.components.runtime.startup import least_batch


def fuse_layers(model: keras.Model, pair: type[ConvNorm] = ConvNorm) -> keras.Model:
    """`pair` takes the place of each convolution with its BatchNorm."""
    producers: dict[int, tuple[layers.Layer, keras.KerasTensor]] = {}
    weighted: list[layers.Layer] = []

    def call(layer: layers.Layer, *args: Any, **kwargs: Any) -> Any:
        x = args[0] if args else None
        weighted.extend([layer] if getattr(layer, "weights", None) else [])
        if _is_plain_norm(layer) and id(x) in producers:
            conv, conv_input = producers[id(x)]
            so_far = tuple(weighted)
            return pair(conv, layer, lambda: any(one.trainable for one in so_far))(conv_input)
        replacement = _fused_class(layer, x)
        y = replacement(layer)(x) if replacement else layer(*args, **kwargs)
        if _is_plain_conv(layer) and not layer.use_bias and layer.activation is keras.activations.linear:
            producers[id(y)] = layer, x
        return y

    return keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call)


def any_size(model: keras.Model) -> keras.Model:
    """The same layers, for inputs of any height and width."""
    free = keras.Input((None, None, model.input.shape[-1]))
    return keras.models.clone_model(model, input_tensors=free, clone_function=lambda layer: layer)


def fused(model: keras.Model, pair: type[ConvNorm] = ConvNorm, least: tf.Variable | None = None) -> Callable[..., Any]:
    """The fused model, for TensorFlow to run. Call it as the model: with images, and perhaps `training`."""
    return at_least(fuse_layers(model, pair), least)


def at_least(model: keras.Model, least: tf.Variable | None = None) -> Callable[..., Any]:
    """The model, with a lone image repeated to a batch of `least`, or else of this machine's `least_batch`."""

    def run(inputs: Any, training: bool = False) -> Any:
        first = tf.nest.flatten(inputs)[0]
        if (first.shape[0] or 0) > 1:
            return model(inputs, training=training)
        count = tf.shape(first)[0]
        missing = tf.maximum((least_batch() if least is None else least) - count, 0)
        padded = tf.nest.map_structure(lambda x: tf.concat([x, x[:missing]], axis=0), inputs)
        return tf.nest.map_structure(lambda output: output[:count], model(padded, training=training))

    return run


def folded(model: keras.Model, least: tf.Variable | None = None) -> Callable[..., Any]:
    """As `fused`, with the weights as they are now."""
    return fused(model, FoldedConv, least)


def _fused_class(layer: layers.Layer, x: Any) -> type[FusedLayer] | None:
    if _is_plain_conv(layer) and layer.rank == 3:
        return VolumeConv
    if type(layer) is layers.Activation and layer.activation is keras.activations.hard_silu and x is not None:
        return HardSwish
    if type(layer) is layers.Dense and layer.use_bias and x is not None and x.ndim == 3 and x.shape[1]:
        return TokenDense
    if type(layer) is layers.Rescaling and x is not None and x.ndim == 4 and all(x.shape[1:]):
        return RowRescaling
    return None


def _is_plain_conv(layer: layers.Layer) -> bool:
    return (
        type(layer) in (layers.Conv1D, layers.Conv2D, layers.Conv3D, layers.DepthwiseConv2D)
        and layer.padding != "causal"
        and getattr(layer, "groups", 1) == 1
        and set(layer.dilation_rate) == {1}
        and layer.data_format == "channels_last"
    )


def _is_plain_norm(layer: layers.Layer) -> bool:
    is_whole = type(layer) is layers.BatchNormalization and layer.scale and layer.center
    return is_whole and layer.axis in (-1, layer.input.ndim - 1) and not layer.synchronized
