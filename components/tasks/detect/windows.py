"""An image pyramid, and every window on it."""

import numpy as np
import tensorflow as tf

from convpipe.components.models.windownet import STRIDE, WINDOW
from convpipe.components.ops.boxes import convert_boxes
from convpipe.components.ops.canvas import PADDING
from convpipe.components.tasks.detect.models import OBJECT_SIDE

MARGIN = 12  # so that a window can be centred on the image's edge


class Windows:
    """They run by scale, row and column."""

    def __init__(self, height: int, width: int, scales: list[float]) -> None:
        self.sizes = [(max(STRIDE, round(height * scale)), max(STRIDE, round(width * scale))) for scale in scales]
        priors, starts, pitches, before = [], [], [], 0
        for down, across in self.sizes:
            rows, columns = down + 2 * MARGIN, across + 2 * MARGIN
            y, x = STRIDE * np.indices([(side - WINDOW) // STRIDE + 1 for side in (rows, columns)]).reshape(2, -1)
            boxes = np.stack(
                [x + WINDOW / 2 - MARGIN, y + WINDOW / 2 - MARGIN, *np.full((2, len(x)), OBJECT_SIDE)], axis=1
            )
            priors.append(convert_boxes(boxes * ([width / across, height / down] * 2), "cxcywh", "xyxy"))
            starts.append(before + y * columns + x)
            pitches.append(np.full(len(x), columns))
            before += rows * columns
        self.priors = np.concatenate(priors).astype(np.float32)  # where each expects its object, on the canvas
        self._starts, self._pitches = (np.concatenate(parts).astype(np.int32) for parts in (starts, pitches))

    def pyramid(self, canvases: tf.Tensor) -> list[tf.Tensor]:
        """Each level is made from the one before, in steps too small to alias."""
        levels, x = [], canvases
        for size in self.sizes:
            while x.shape[1] > 2 * size[0]:
                x = tf.image.resize(x, [-(-side // 2) for side in x.shape[1:3]])
            x = tf.image.resize(x, size)
            levels.append(tf.pad(x - PADDING, [(0, 0), (MARGIN, MARGIN), (MARGIN, MARGIN), (0, 0)]) + PADDING)
        return levels

    def crops(self, levels: list[tf.Tensor], numbers: tf.Tensor) -> tf.Tensor:
        """[batch x N, side, side, 3], for [batch, N] numbers of windows."""
        pixels = tf.concat([tf.reshape(x, [-1, x.shape[1] * x.shape[2], 3]) for x in levels], axis=1)
        y, x = np.indices((WINDOW, WINDOW), np.int32)
        starts, pitches = (tf.gather(values, numbers)[..., None, None] for values in (self._starts, self._pitches))
        return tf.reshape(tf.gather(pixels, starts + y * pitches + x, batch_dims=1), [-1, WINDOW, WINDOW, 3])
