"""The training images of a model of people: the largest face of each photo, aligned."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Record
from convpipe.components.data.storage.packs import Packs
from convpipe.components.modalities.images import Images
from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks.base.numpy_backend import NumpyBackend
from convpipe.components.tasks.face.finding import CANDIDATES, aligned, find_faces

SEARCHED_SIDE = 1024


class FaceCrops(Images):
    loads_with_tensorflow = True

    def stored(self, packs: Packs, record: Record) -> np.ndarray:
        """A photo in which no face is found is taken whole."""
        backend = backend_for(packs.thumbnail(record, SEARCHED_SIDE), self.canvas)
        faces = find_faces(backend)
        return aligned(backend, faces[0], self.size) if len(faces) else super().stored(packs, record)


def backend_for(photo: Image.Image, canvas: Canvas) -> NumpyBackend:
    """For finding and aligning alone."""
    return NumpyBackend(photo, canvas, {}, lambda *batch: {}, _locator())


@cache
def _locator() -> Callable[[Any], Any]:
    import tensorflow as tf

    from convpipe.components.models import yunet
    from convpipe.components.models.fusion import fused

    network = fused(yunet.yunet(yunet.weights_path()))
    locate = tf.function(lambda images: yunet.locate(network, images, CANDIDATES), autograph=False)
    return locate.get_concrete_function(tf.TensorSpec([1, None, None, 3]))
