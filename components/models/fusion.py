"""A faster twin of a model, on the same variables.

Keras runs BatchNorm as several passes over the activations. With fixed statistics it is a scale and a shift, which
the twin folds into the convolution before it; with batch statistics the twin calls TensorFlow's fused kernel.
"""

import math
from collections.abc import Callable
from typing import Any

import keras
import tensorflow as tf
from keras import layers


class ConvNorm(layers.Layer):
    def __init__(self, conv: layers.Layer, norm: layers.BatchNormalization) -> None:
        super().__init__(name=f"{conv.name}.fused", dtype="float32", autocast=False)
        self.conv, self.norm = conv, norm
        self.built = True

    def compute_output_spec(self, x: keras.KerasTensor, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor(self.conv.compute_output_shape(x.shape), self.conv.compute_dtype)

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        norm, dtype = self.norm, self.conv.compute_dtype
        x, kernel = tf.cast(x, dtype), tf.convert_to_tensor(self.conv.kernel)
        if training and norm.trainable:
            return self._normalise_by_batch(_convolve(self.conv, x, tf.cast(kernel, dtype)))
        scale = norm.gamma * tf.math.rsqrt(norm.moving_variance + norm.epsilon)
        kernel *= tf.reshape(scale, kernel.shape[2:]) if isinstance(self.conv, layers.DepthwiseConv2D) else scale
        shift = norm.beta - norm.moving_mean * scale
        return tf.nn.bias_add(_convolve(self.conv, x, tf.cast(kernel, dtype)), tf.cast(shift, dtype))

    def _normalise_by_batch(self, x: tf.Tensor) -> tf.Tensor:
        norm = self.norm
        flat = x if len(x.shape) == 4 else tf.reshape(x, [-1, math.prod(x.shape[1:-1]), 1, x.shape[-1]])
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(flat, norm.gamma, norm.beta, epsilon=norm.epsilon)
        for moving, seen in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
            moving.assign(moving * norm.momentum + seen * (1 - norm.momentum))
        return y if len(x.shape) == 4 else tf.reshape(y, [-1, *x.shape[1:]])


class QuickConv(layers.Layer):
    def __init__(self, conv: layers.Conv3D) -> None:
        super().__init__(name=f"{conv.name}.quick", dtype="float32", autocast=False)
        self.conv, self.built = conv, True

    def compute_output_spec(self, x: keras.KerasTensor) -> keras.KerasTensor:
        return keras.KerasTensor(self.conv.compute_output_shape(x.shape), self.conv.compute_dtype)

    def call(self, x: tf.Tensor) -> tf.Tensor:
        conv, dtype = self.conv, self.conv.compute_dtype
        y = _convolve(conv, tf.cast(x, dtype), tf.cast(conv.kernel, dtype))
        return conv.activation(y + tf.cast(conv.bias, dtype) if conv.use_bias else y)


def _convolve(conv: layers.Layer, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    strides, padding = [1, *conv.strides, 1], conv.padding.upper()
    if isinstance(conv, layers.DepthwiseConv2D):
        return tf.nn.depthwise_conv2d(x, kernel, strides, padding)
    if conv.rank == 3 and padding == "SAME":  # with it, oneDNN takes a hundred times as long for the kernel's gradient
        axes = zip(x.shape[1:-1], conv.kernel_size, conv.strides, strict=True)
        totals = [max(size - (side % stride or stride), 0) for side, size, stride in axes]
        x, padding = tf.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)]), "VALID"
    return (tf.nn.conv1d, tf.nn.conv2d, tf.nn.conv3d)[conv.rank - 1](x, kernel, strides, padding)


def twin_of(model: keras.Model) -> keras.Model:
    producers: dict[int, tuple[layers.Layer, keras.KerasTensor]] = {}

    def call(layer: layers.Layer, *args: Any, **kwargs: Any) -> Any:
        x = args[0] if args else None
        if _is_plain_norm(layer) and id(x) in producers:
            conv, conv_input = producers[id(x)]
            return ConvNorm(conv, layer)(conv_input)
        y = QuickConv(layer)(x) if _is_plain_conv(layer) and layer.rank == 3 else layer(*args, **kwargs)
        if _is_plain_conv(layer) and not layer.use_bias and layer.activation is keras.activations.linear:
            producers[id(y)] = layer, x
        return y

    return keras.models.clone_model(model, clone_function=lambda layer: layer, call_function=call)


def any_size(model: keras.Model) -> keras.Model:
    """The same layers, for inputs of any height and width."""
    free = keras.Input((None, None, model.input.shape[-1]))
    return keras.models.clone_model(model, input_tensors=free, clone_function=lambda layer: layer)


def fused(model: keras.Model) -> Callable[..., Any]:
    """The twin, for TensorFlow to run. Call it as the model: with images, and perhaps `training`."""
    twin = twin_of(model)

    def run(inputs: Any, training: bool = False) -> Any:
        first = tf.nest.flatten(inputs)[0]
        if (first.shape[0] or 0) > 1:
            return twin(inputs, training=training)
        # On AVX2 processors, TensorFlow 2.22's oneDNN convolves a batch of one image with a reference kernel that is
        # over 100 times slower, so a lone image goes through twice.
        count = tf.shape(first)[0]
        padded = tf.nest.map_structure(lambda x: tf.concat([x, x[: tf.maximum(2 - count, 0)]], axis=0), inputs)
        return tf.nest.map_structure(lambda output: output[:count], twin(padded, training=training))

    return run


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
