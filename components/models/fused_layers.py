"""Fused layers: they give what stock ones give, on the same variables, in fewer passes over the activations."""

import math
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf
from keras import layers


class FusedLayer(layers.Layer):
    """It replaces `layer`, and computes in the same precision."""

    def __init__(self, layer: layers.Layer) -> None:
        super().__init__(name=f"{layer.name}.fused", dtype="float32", autocast=False)
        self.layer, self.built = layer, True

    def compute_output_spec(self, x: keras.KerasTensor, training: bool = False) -> keras.KerasTensor:
        return keras.KerasTensor(self.layer.compute_output_shape(x.shape), self.layer.compute_dtype)

    def cast(self, x: tf.Tensor) -> tf.Tensor:
        return tf.cast(x, self.layer.compute_dtype)


class ConvNorm(FusedLayer):
    """With fixed statistics BatchNorm is a scale and a shift, which fold into the convolution before it."""

    def __init__(self, conv: layers.Layer, norm: layers.BatchNormalization, is_learning: Callable[[], bool]) -> None:
        """`is_learning` says whether this layer or an earlier one trains, so that gradients pass through it."""
        super().__init__(conv)
        self.norm, self._is_learning = norm, is_learning

    def call(self, x: tf.Tensor, training: bool = False) -> tf.Tensor:
        x = self.cast(x)
        is_slow = isinstance(self.layer, layers.DepthwiseConv2D) and x.dtype == tf.bfloat16
        convolve = _depthwise_for_gradients if is_slow and training and self._is_learning() else _convolve
        if training and self.norm.trainable:
            return self._normalise_by_batch(convolve(self.layer, x, self.cast(self.layer.kernel)))
        kernel, shift = self.folded()
        return tf.nn.bias_add(convolve(self.layer, x, self.cast(kernel)), self.cast(shift))

    def folded(self) -> tuple[tf.Tensor, tf.Tensor]:
        norm, kernel = self.norm, tf.convert_to_tensor(self.layer.kernel)
        scale = norm.gamma * tf.math.rsqrt(norm.moving_variance + norm.epsilon)
        kernel *= tf.reshape(scale, kernel.shape[2:]) if isinstance(self.layer, layers.DepthwiseConv2D) else scale
        return kernel, norm.beta - norm.moving_mean * scale

    def _normalise_by_batch(self, x: tf.Tensor) -> tf.Tensor:
        norm = self.norm
        flat = x if len(x.shape) == 4 else tf.reshape(x, [-1, math.prod(x.shape[1:-1]), 1, x.shape[-1]])
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(flat, norm.gamma, norm.beta, epsilon=norm.epsilon)
        for moving, seen in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
            moving.assign(moving * norm.momentum + seen * (1 - norm.momentum))
        return y if len(x.shape) == 4 else tf.reshape(y, [-1, *x.shape[1:]])


class FoldedConv(ConvNorm):
    """For weights that change no more: it folds them once, into variables of its own."""

    def __init__(self, conv: layers.Layer, norm: layers.BatchNormalization, is_learning: Callable[[], bool]) -> None:
        super().__init__(conv, norm, is_learning)
        self._kernel, self._shift = (tf.Variable(value, trainable=False) for value in super().folded())

    def folded(self) -> tuple[tf.Tensor, tf.Tensor]:
        return self._kernel, self._shift


class VolumeConv(FusedLayer):
    def call(self, x: tf.Tensor) -> tf.Tensor:
        conv = self.layer
        y = _convolve(conv, self.cast(x), self.cast(conv.kernel))
        return conv.activation(y + self.cast(conv.bias) if conv.use_bias else y)


class HardSwish(FusedLayer):
    def call(self, x: tf.Tensor) -> tf.Tensor:
        x = self.cast(x)
        return x * tf.nn.relu6(x + 3) * (1 / 6)  # written so, oneDNN makes it part of the convolution before it


class TokenDense(FusedLayer):
    """oneDNN merges the bias and the activation only into a product of two matrices."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        dense = self.layer
        y = tf.matmul(tf.reshape(self.cast(x), [-1, x.shape[-1]]), self.cast(dense.kernel))
        y = tf.nn.bias_add(y, self.cast(dense.bias))
        # The usual GELU is written with erfc, which ONNX and LiteRT lack.
        y = (
            0.5 * y * (1 + tf.math.erf(y * 0.5**0.5))
            if dense.activation is keras.activations.gelu
            else dense.activation(y)
        )
        return tf.reshape(y, [-1, *x.shape[1:-1], dense.units])


class RowRescaling(FusedLayer):
    """Broadcasting over three channels is four times slower than over a whole row of pixels."""

    def call(self, x: tf.Tensor) -> tf.Tensor:
        row = x.shape[-2:]
        scale, offset = (np.broadcast_to(np.float32(one), row).ravel() for one in (self.layer.scale, self.layer.offset))
        return tf.reshape(tf.reshape(self.cast(x), [-1, len(scale)]) * scale + offset, [-1, *x.shape[1:]])


def _convolve(conv: layers.Layer, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    strides, padding = [1, *conv.strides, 1], conv.padding.upper()
    if isinstance(conv, layers.DepthwiseConv2D):
        return tf.nn.depthwise_conv2d(x, kernel, strides, padding)
    if conv.rank == 3 and padding == "SAME":  # with it, oneDNN takes a hundred times as long for the kernel's gradient
        axes = zip(x.shape[1:-1], conv.kernel_size, conv.strides, strict=True)
        totals = [max(size - (side % stride or stride), 0) for side, size, stride in axes]
        x, padding = tf.pad(x, [(0, 0), *((total // 2, total - total // 2) for total in totals), (0, 0)]), "VALID"
    return (tf.nn.conv1d, tf.nn.conv2d, tf.nn.conv3d)[conv.rank - 1](x, kernel, strides, padding)


def _depthwise_for_gradients(conv: layers.DepthwiseConv2D, x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """oneDNN's own gradient is seven times slower in bfloat16 than in float32."""
    is_centred = conv.padding == "same" and all(side % 2 for side in conv.kernel_size)
    if conv.trainable or not is_centred or set(conv.strides) != {1} or conv.depth_multiplier != 1:
        return tf.cast(_convolve(conv, tf.cast(x, tf.float32), tf.cast(kernel, tf.float32)), x.dtype)

    @tf.custom_gradient
    def with_a_fixed_kernel(x: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        return _convolve(conv, x, kernel), lambda gradient: _convolve(conv, gradient, kernel[::-1, ::-1])

    return with_a_fixed_kernel(x)
