"""Texture as statistics of the responses to a fixed bank of filters. Halving the image doubles their scale."""

import numpy as np
from keras import KerasTensor, layers, ops

from convpipe.components.models.blocks import Features, backbone, global_pool, pool
from convpipe.components.ops.filters.kernels import BANK_SIDE, ORIENTATIONS, texture_bank

FEWEST_SCALES, MOST_SCALES = 3, 6
FAINTEST = 0.01  # keeps the logarithm of a flat image finite


@backbone({f"scale{scale}": 1 << scale for scale in range(MOST_SCALES)})
def filter_bank(x: KerasTensor, scales: int | None = None) -> Features:
    """By default, as many scales as leave the filters some room."""
    scales = scales or int(np.clip(np.log2(min(x.shape[1:3]) / 8), FEWEST_SCALES, MOST_SCALES))
    bank, channels = texture_bank(), x.shape[-1]
    kernel = np.repeat(bank.transpose(1, 2, 0)[:, :, None], channels, axis=2) / channels
    statistics = [global_pool(x, "colour")]
    for scale in range(scales):
        x = pool(x, padding="same", kind="average", name=f"scale{scale}.pool") if scale else x
        padding = "valid" if min(x.shape[1:3]) >= BANK_SIDE + 3 else "same"
        filters = layers.Conv2D(len(bank), BANK_SIDE, padding=padding, use_bias=False, name=f"scale{scale}")
        responses = filters(x)
        filters.kernel.assign(kernel)
        statistics += _statistics(responses, f"scale{scale}")
    return Features({}, layers.Concatenate(name="statistics")(statistics))


def _statistics(responses: KerasTensor, name: str) -> list[KerasTensor]:
    """Each filter's strength, how much of it lies in a few places, and whether bright or dark detail prevails."""
    sizes = ops.abs(responses[..., :-1])
    mean = ops.log(global_pool(sizes, f"{name}.mean") + FAINTEST)
    spread = ops.log(ops.sqrt(global_pool(ops.square(sizes), f"{name}.square") + FAINTEST**2))
    cubes = global_pool((responses[..., :-1] * sizes)[..., ORIENTATIONS:], f"{name}.skew")
    level = ops.mean(mean, axis=-1, keepdims=True)
    return [level, 3 * (mean - level), 6 * (spread - mean), 3 * cubes * ops.exp(-2 * spread[:, ORIENTATIONS:])]
