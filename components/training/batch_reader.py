"""Reading and augmenting the examples of one batch. Nothing here imports TensorFlow, so it can run in any process."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.modalities.base import Modality
from convpipe.components.tasks.base.preprocessor import Preprocessor
from convpipe.components.training.image_cache import ImageCache
from convpipe.components.transforms.base import Sample, Transform, View


class Item(NamedTuple):
    example: Example
    slot: int | None  # in the cache


class BatchRequest(NamedTuple):
    items: list[Item]
    positions: Sequence[int]  # of each item in the whole training; they seed its augmentation
    partners: list[Item]  # what a mosaic or a blend chooses its other images from; if empty, the reader's own
    augmentations: Sequence[Transform]
    progress: float = 0


@dataclass(frozen=True)
class BatchReader:
    preprocessor: Preprocessor
    modality: Modality
    packs: Packs
    classes: list[str]
    seed: int
    images: ImageCache
    partners: list[Item]  # they are sent to a process once, and not with each batch

    def views(self, request: BatchRequest) -> list[View]:
        known: dict[int, Sample] = {}  # so that an image is decoded once, however many mosaics show it
        partners = request.partners or self.partners

        def sample(item: Item) -> Sample:
            if id(item.example) not in known:
                known[id(item.example)] = self.preprocessor.sample(item.example, self.stored(item), self.classes)
            return known[id(item.example)]

        def view(item: Item, position: int) -> View:
            generator = np.random.default_rng([self.seed, 1, position])

            def another() -> Sample:
                return sample(partners[generator.integers(len(partners))])

            return self.modality.augment(sample(item), request.augmentations, generator, another, request.progress)

        return list(map(view, request.items, request.positions))

    def stored(self, item: Item) -> np.ndarray:
        if item.slot is not None and (cached := self.images.get(item.slot)) is not None:
            return cached
        stored = self.modality.stored(self.packs, item.example.record)
        if item.slot is not None:
            self.images.put(item.slot, stored)
        return stored
