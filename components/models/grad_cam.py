"""Grad-CAM (Selvaraju et al., 2016)."""

import math
from collections.abc import Sequence

import keras
import numpy as np
import tensorflow as tf

from convpipe.components.models.assembly import backbone_layers
from convpipe.components.models.fusion import fused
from convpipe.components.models.structure import is_map, output_of

LEAST_CELLS = 25  # a coarser map shows no place


def grad_cam(model: keras.Model, inputs: np.ndarray, classes: Sequence[int]) -> np.ndarray | None:
    """For each input, where the last feature map speaks for its class rather than for the others, in 0..1.

    Each place has its own gradient (HiResCAM; Draelos and Carin, 2020). After global pooling that is Grad-CAM; before
    a dense layer, where the gradients differ by place, their mean says nothing.
    """
    maps = [output_of(layer) for layer in backbone_layers(model) if is_map(output_of(layer))]
    if len(maps) < 2:
        return None
    # Where the last map is too coarse, those of the last finer size are added up: each alone is noisy.
    size = [one.shape[1:-1] for one in maps if one is maps[1] or math.prod(one.shape[1:-1]) >= LEAST_CELLS][-1]
    used = maps[-1:] if maps[-1].shape[1:-1] == size else [one for one in maps[1:] if one.shape[1:-1] == size]
    both = fused(keras.Model(model.input, [model.outputs[0], *used]))
    inputs = tf.constant(np.concatenate([inputs, inputs[:1]]), tf.float32)  # never a lone one; see `fusion.fused`
    with tf.GradientTape(watch_accessed_variables=False) as tape:
        tape.watch(inputs)
        logits, *features = both(inputs, training=False)
        count = logits.shape[-1]
        chosen = tf.reduce_sum(logits[:-1] * (tf.one_hot(list(classes), count) - (count > 1) / count))
    places = tuple(range(1, len(size) + 1))
    gradients = tape.gradient(chosen, features, unconnected_gradients="zero")
    heat = np.sum([tf.reduce_sum(x * dx, axis=-1) for x, dx in zip(features, gradients, strict=True)], axis=0)[:-1]
    # A class may win by its bias, with every place against it. Then the places that are least so are marked.
    heat -= np.where(heat.max(axis=places, keepdims=True) > 0, 0, heat.mean(axis=places, keepdims=True))
    return np.asarray(np.maximum(heat, 0) / np.maximum(heat.max(axis=places, keepdims=True), 1e-12))
