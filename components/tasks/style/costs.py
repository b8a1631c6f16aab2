"""The costs of Gatys et al. (2015), on [batch, nH, nW, nC] activations. Each gives one value an image."""

import tensorflow as tf


def gram_matrix(activations: tf.Tensor) -> tf.Tensor:
    """[batch, nC, nC]: each two channels' products, summed over all places. In 16 bits those sums would be ruined."""
    flat = tf.reshape(tf.cast(activations, tf.float32), [tf.shape(activations)[0], -1, activations.shape[-1]])
    return tf.matmul(flat, flat, transpose_a=True)


def content_cost(content: tf.Tensor, generated: tf.Tensor) -> tf.Tensor:
    """|a(C) - a(G)|^2 / (4 nH nW nC)."""
    return tf.reduce_mean(tf.square(tf.cast(content, tf.float32) - tf.cast(generated, tf.float32)), [1, 2, 3]) / 4


def mean_gram(activations: tf.Tensor) -> tf.Tensor:
    """The Gram matrix divided by nH nW, so that pictures of any two sizes can be compared."""
    return gram_matrix(activations) / tf.cast(tf.reduce_prod(tf.shape(activations)[1:3]), tf.float32)


def style_cost(style: tf.Tensor, generated: tf.Tensor) -> tf.Tensor:
    """|G(S) - G(G)|^2 / (2 nH nW nC)^2, from two `mean_gram`s."""
    return tf.reduce_mean(tf.square(style - generated), [1, 2]) / 4


def total_variation(images: tf.Tensor) -> tf.Tensor:
    """The mean squared step between neighbouring pixels."""
    steps = images[:, 1:] - images[:, :-1], images[:, :, 1:] - images[:, :, :-1]
    return tf.add_n([tf.reduce_mean(tf.square(step), [1, 2, 3]) for step in steps])
