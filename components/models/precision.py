"""Running a float32 model in 16 bits."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras


@contextmanager
def precision(model: keras.Model, policy: str) -> Iterator[None]:
    """Compute in that precision for a while. The layers that give the outputs stay float32, as do all variables.

    So does the first scaling: raw values such as 900.01 would not survive 16 bits.
    """
    ends = {id(tensor) for tensor in (*model.inputs, *model.outputs)}
    inner = [one for one in model.layers if id(one.output) not in ends and not isinstance(one, keras.layers.Rescaling)]
    before = [layer.dtype_policy for layer in inner]
    for layer in inner:
        layer.dtype_policy = policy
    try:
        yield
    finally:
        for layer, own in zip(inner, before, strict=True):
            layer.dtype_policy = own
