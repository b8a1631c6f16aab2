"""The vector that a classifier's backbone gives for an image. Of a frozen backbone it is computed once, and stored."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from importlib import metadata
from typing import Any

import google_crc32c
import keras
import numpy as np
import tensorflow as tf
from PIL import Image

from convpipe.components.data.examples import Example, content_id
from convpipe.components.data.storage.features import FeatureStore
from convpipe.components.data.storage.packs import Packs
from convpipe.components.models import architecture_named
from convpipe.components.models.assembly import HEAD, backbone_layers
from convpipe.components.models.precision import precision
from convpipe.components.models.structure import split_at_head
from convpipe.components.runtime.devices import cpu_has
from convpipe.components.runtime.prefetch import prefetch
from convpipe.components.tasks.base.network import Network
from convpipe.components.terminal import progress
from convpipe.components.version import __version__

BATCH = 16  # always so many, so that no image's features depend on which others came with it


class VectorFeatures:
    def __init__(self, model: keras.Model, network: Network, packs: Packs, store: FeatureStore | None) -> None:
        """Without a `store` they are kept only in memory."""
        self.model, self.network, self.packs, self.store = model, network, packs, store
        self._backbone = keras.Model(model.input, _vector(model, network))
        # The same in every stage, whatever the precision of training is.
        is_quicker = architecture_named(network.spec.backbone).likes_bfloat16 and cpu_has("avx512_bf16")
        self._policy = "mixed_bfloat16" if is_quicker and not tf.config.get_visible_devices("GPU") else "float32"
        self._known = store.load(self._key) if store else {}

    def of(self, examples: Sequence[Example], view: int = 0) -> np.ndarray:
        """[examples, width]. View 0 is the whole image, and each other one a fixed random crop in another light."""
        ids = [f"{one.record.id}:{one.record.reduced_side}" + (f":{view}" if view else "") for one in examples]
        missing = {id_: one for id_, one in zip(ids, examples, strict=True) if id_ not in self._known}
        if missing:
            new = dict(zip(missing, self._computed(list(missing.values()), view), strict=True))
            self._known |= new
            if self.store:
                self.store.add(self._key, new)
        return np.stack([self._known[id_] for id_ in ids])

    def _computed(self, examples: list[Example], view: int) -> Iterator[np.ndarray]:
        modality = self.network.modality

        def canvas(example: Example) -> np.ndarray:
            stored = modality.stored(self.packs, example.record)
            return modality.on_canvas(_view(stored, example, view) if view else stored)

        def canvases(start: int) -> np.ndarray:
            own = list(map(canvas, examples[start : start + BATCH]))
            return np.stack(own + own[-1:] * (BATCH - len(own)))

        starts = range(0, len(examples), BATCH)
        with progress.bar("features", len(examples)) as advance:
            for start, batch in zip(starts, prefetch(canvases, starts), strict=True):
                yield from (rows := self._embed(batch).numpy()[: len(examples) - start])
                advance(len(rows))

    @cached_property
    def _embed(self) -> Any:
        modality = self.network.modality
        with precision(self.model, self._policy):
            forward = self.network.forward(self._backbone)
            embed = tf.function(lambda x: tf.cast(forward(tf.cast(x, tf.float32)), tf.float32), autograph=False)
            return embed.get_concrete_function(tf.TensorSpec([BATCH, *modality.shape], modality.dtype))

    @cached_property
    def _key(self) -> str:
        spec, weights = self.network.spec, 0
        for layer in sorted(backbone_layers(self.model), key=lambda layer: layer.name):
            for array in layer.get_weights():
                weights = google_crc32c.extend(weights, array.tobytes())
        inputs = (spec.backbone, spec.input_size, spec.preprocess, spec.decoding, spec.grey, spec.statistics)
        return content_id(
            repr(
                [
                    weights,
                    inputs,
                    self._backbone.output.shape,
                    self._policy,
                    __version__,
                    tf.__version__,
                    Image.__version__,
                    metadata.version("cykooz-resizer"),
                ]
            ).encode()
        )


def _view(pixels: np.ndarray, example: Example, view: int) -> np.ndarray:
    image, generator = Image.fromarray(pixels), np.random.default_rng([view, int(example.record.id, 16)])
    side = generator.uniform(0.5, 0.8)
    corner = generator.uniform(0, 1 - side, 2)
    box = np.concatenate([corner, corner + side]) * (image.size * 2)
    gains = np.exp(generator.normal(0, 0.15) + generator.normal(0, 0.06, 3))
    crop = image.resize(image.size, Image.Resampling.BILINEAR, tuple(box))
    return np.asarray(crop.convert("RGB", tuple(np.eye(3, 4).ravel() * gains.repeat(4))))


def _vector(model: keras.Model, network: Network) -> keras.KerasTensor:
    """Where the head reads maps, it is their means."""
    if network.has_vector_head:
        return model.get_layer(HEAD).input
    parts = [
        x if x.ndim == 2 else keras.ops.mean(x, (1, 2)) for x in split_at_head(model)[0].outputs if x.ndim in (2, 4)
    ]
    return keras.ops.concatenate(parts, axis=1)
