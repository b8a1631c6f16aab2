"""Losses on [N, D] unit embeddings and their [N] identities, each as a sum and a count.

Distances stay squared: a root has no gradient where two embeddings coincide.
"""

import math

import tensorflow as tf

Loss = tuple[tf.Tensor, tf.Tensor]
BEYOND = 10.0  # no squared distance of unit vectors is above 4


def triplet_loss(embeddings: tf.Tensor, people: tf.Tensor, margin: float, mining: str) -> Loss:
    """max(|f(A) - f(P)|^2 - |f(A) - f(N)|^2 + margin, 0).

    semi_hard (Schroff et al., 2015): every A and P, with the nearest N beyond P, or else the farthest.
    hard (Hermans et al., 2017): every A, with its farthest P and its nearest N.
    """
    distances = 2 - 2 * tf.matmul(embeddings, embeddings, transpose_b=True)
    same, other = _kinds_of_pairs(people)
    same &= tf.reduce_any(other, axis=1, keepdims=True)
    if mining == "hard":
        positive = tf.reduce_max(tf.where(same, distances, -BEYOND), axis=1)
        negative = tf.reduce_min(tf.where(other, distances, BEYOND), axis=1)
        return _summed(tf.nn.relu(positive - negative + margin), tf.reduce_any(same, axis=1))
    pairs = tf.where(same)
    positive = tf.gather_nd(distances, pairs)
    from_anchor, other = tf.gather(distances, pairs[:, 0]), tf.gather(other, pairs[:, 0])
    nearest_beyond = tf.reduce_min(tf.where(other & (from_anchor > positive[:, None]), from_anchor, BEYOND), axis=1)
    negative = tf.minimum(nearest_beyond, tf.reduce_max(tf.where(other, from_anchor, -BEYOND), axis=1))
    return tf.reduce_sum(tf.nn.relu(positive - negative + margin)), tf.cast(tf.size(positive), tf.float32)


def pair_losses(
    embeddings: tf.Tensor, people: tf.Tensor, weights: tf.Tensor, bias: tf.Tensor, comparison: str
) -> dict[str, Loss]:
    """A logistic unit over |a - b| or (a - b)^2 / (|a| + |b|), for every pair (Taigman et al., 2014)."""
    a, b = embeddings[:, None], embeddings[None]
    features = tf.abs(a - b) if comparison == "difference" else (a - b) ** 2 / (tf.abs(a) + tf.abs(b) + 1e-6)
    logits = tf.reduce_sum(features * weights, axis=-1) + bias
    same, other = _kinds_of_pairs(people)
    return {"same": _summed(tf.nn.softplus(-logits), same), "different": _summed(tf.nn.softplus(logits), other)}


def arcface_loss(cosines: tf.Tensor, people: tf.Tensor, margin: float, scale: float) -> Loss:
    """Cross-entropy on [N, identities] cosines, with `margin` added to the own one's angle (Deng et al., 2019)."""
    sines = tf.sqrt(tf.maximum(1 - cosines**2, 1e-6))
    turned = cosines * math.cos(margin) - sines * math.sin(margin)
    # Past 180 degrees the cosine would rise again.
    turned = tf.where(cosines > -math.cos(margin), turned, cosines - margin * math.sin(margin))
    logits = scale * tf.where(tf.one_hot(people, cosines.shape[1], True, False), turned, cosines)
    each = tf.nn.sparse_softmax_cross_entropy_with_logits(people, logits)
    return tf.reduce_sum(each), tf.cast(tf.size(each), tf.float32)


def _kinds_of_pairs(people: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """[N, N] each: two photos of one identity, and photos of two."""
    equal = tf.equal(people[:, None], people[None])
    return equal & ~tf.eye(tf.size(people), dtype=tf.bool), ~equal


def _summed(values: tf.Tensor, counted: tf.Tensor) -> Loss:
    return tf.reduce_sum(tf.where(counted, values, 0.0)), tf.reduce_sum(tf.cast(counted, tf.float32))
