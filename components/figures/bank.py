"""The texture filters as a picture."""

import numpy as np
from PIL import Image

from convpipe.components.figures.values import sheet
from convpipe.components.ops.filters.kernels import texture_bank

SCALES = 4


def bank_picture() -> Image.Image:
    """A row for each scale, all to one measure. Grey is 0."""
    bank, pictures = texture_bank(), []
    side = bank.shape[1] << (SCALES - 1)
    for scale in range(SCALES):
        for kernel in bank:
            small = Image.fromarray((127.5 * (1 + kernel / np.abs(kernel).max())).astype(np.uint8))
            large, page = (
                small.resize((len(kernel) << scale,) * 2, Image.Resampling.BICUBIC),
                Image.new("RGB", (side, side), (127,) * 3),
            )
            page.paste(large, ((side - large.width) // 2,) * 2)
            pictures.append(page)
    return sheet(pictures, len(bank), side)
