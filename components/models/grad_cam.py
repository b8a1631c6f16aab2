"""Grad-CAM (Selvaraju et al., 2016)."""

from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.models.assembly import backbone_layers
from convpipe.components.models.fusion import fused
from convpipe.components.models.structure import is_map, output_of


def grad_cam(model: keras.Model, inputs: np.ndarray, classes: Sequence[int]) -> np.ndarray | None:
    """For each input, where the last feature map speaks for its class, in 0..1 (Selvaraju et al., 2016)."""
    maps = [output_of(layer) for layer in backbone_layers(model) if is_map(output_of(layer))]
    if len(maps) < 2:
        return None
    both = fused(keras.Model(model.input, [maps[-1], model.outputs[0]]))
    inputs = tf.constant(np.concatenate([inputs, inputs[:1]]), tf.float32)  # never a lone one; see `fusion.fused`
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        features, logits = both(inputs, training=False)
        chosen = tf.reduce_sum(logits[:-1] * tf.one_hot(list(classes), logits.shape[-1]))
    places = tuple(range(1, features.ndim - 1))
    weights = tape.gradient(chosen, features).numpy().mean(axis=places, keepdims=True)
    heat = np.maximum((weights * features.numpy()).sum(axis=-1), 0)[:-1]
    return np.asarray(heat / np.maximum(heat.max(axis=places, keepdims=True), 1e-12))
