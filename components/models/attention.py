"""Multi-head attention (Vaswani et al., 2017), of stock layers."""

from keras import KerasTensor, layers, ops


def attention(query: KerasTensor, key: KerasTensor, value: KerasTensor, heads: int, name: str) -> KerasTensor:
    """Each is [batch, tokens, width], and the number of tokens may be unknown."""
    width = query.shape[-1]

    def by_head(x: KerasTensor, part: str) -> KerasTensor:
        projected = layers.Dense(width, name=f"{name}.{part}")(x)
        split = _reshaped(projected, heads, width // heads)
        return ops.transpose(split, (0, 2, 1, 3))

    scaled, keys = by_head(query, "query") * (width // heads) ** -0.5, by_head(key, "key")
    weights = ops.softmax(ops.matmul(scaled, ops.transpose(keys, (0, 1, 3, 2))))
    mixed = ops.transpose(ops.matmul(weights, by_head(value, "value")), (0, 2, 1, 3))
    joined = _reshaped(mixed, width)
    return layers.Dense(width, name=f"{name}.output")(joined)


def _reshaped(x: KerasTensor, *last: int) -> KerasTensor:
    """The layer takes any number of tokens, but makes a larger graph."""
    return ops.reshape(x, (-1, x.shape[1], *last)) if x.shape[1] else layers.Reshape((-1, *last))(x)
