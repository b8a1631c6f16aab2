"""The data loader. A batch is a function of the seed and the step, so nothing here has to be saved to resume."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.runtime.prefetch import prefetch
from convpipe.components.tasks.base.objective import HeadInputs, Objective
from convpipe.components.tasks.base.task import Task
from convpipe.components.transforms.base import Sample, Transform, View

CACHE_BYTES = 2**30
Batch = tuple[Any, dict[str, np.ndarray]]  # canvases, or a list of features; and the targets


class DataLoader:
    def __init__(
        self,
        task: Task,
        objective: Objective,
        packs: Packs,
        examples: Sequence[Example],
        augmentations: Sequence[Transform],
        seed: int,
        share: slice = slice(None),
        augment_until: float = 1,
    ) -> None:
        """Of each batch, only this worker's `share` is read."""
        self.share, self.augment_until = share, augment_until
        self.task, self.objective, self.packs = task, objective, packs
        self.network, self.modality = objective.network, objective.network.modality
        self.examples, self.augmentations, self.seed = examples, augmentations, seed
        self._resized: dict[str, Any] = {}
        self._labels: dict[str, View] = {}
        self._order = lru_cache(4)(
            lambda epoch: objective.epoch_order(examples, np.random.default_rng([seed, 0, epoch]))
        )
        self._epoch_length = len(self._order(0))

    def batch(self, step: int, size: int, progress: float = 0) -> Batch:
        positions, chosen = self._chosen(step, size)
        augmentations = self.augmentations if progress < self.augment_until else []
        views = [
            self._view(example, position, progress, augmentations)
            for example, position in zip(chosen, positions, strict=True)
        ]
        return np.stack([np.asarray(view.image) for view in views]), self.objective.targets(chosen, views)

    def feature_batch(self, step: int, size: int, features: HeadInputs) -> Batch:
        """The same examples, not augmented, as the head gets them."""
        _, chosen = self._chosen(step, size)
        for example in chosen:
            if example.record.id not in self._labels:
                view = self._view(example, 0, 0, augmentations=[])
                self._labels[example.record.id] = replace(view, image=None)
        return features(chosen), self.objective.targets(chosen, [self._labels[example.record.id] for example in chosen])

    def canvases(self, examples: Sequence[Example]) -> Iterator[np.ndarray]:
        """The examples in order and whole, as the export would see them."""
        modality = self.modality

        def stack(start: int) -> np.ndarray:
            return np.stack(
                [modality.on_canvas(self._stored(one)) for one in examples[start : start + modality.batch_size]]
            )

        return prefetch(stack, range(0, len(examples), modality.batch_size))

    def _chosen(self, step: int, size: int) -> tuple[range, list[Example]]:
        positions = range(step * size, (step + 1) * size)[self.share]
        places = (divmod(position, self._epoch_length) for position in positions)
        return positions, [self.examples[self._order(epoch)[place]] for epoch, place in places]

    def _view(self, example: Example, position: int, progress: float, augmentations: Sequence[Transform]) -> View:
        generator = np.random.default_rng([self.seed, 1, position])

        def another() -> Sample:
            return self._sample(self.examples[int(generator.integers(len(self.examples)))])

        return self.modality.augment(self._sample(example), augmentations, generator, another, progress)

    def _sample(self, example: Example) -> Sample:
        return self.task.preprocessor.sample(example, self._stored(example), self.objective.spec.classes)

    def _stored(self, example: Example) -> Any:
        record, modality = example.record, self.modality
        if record.id in self._resized:
            return self._resized[record.id]
        stored = modality.stored(self.packs, record)
        # Nothing is evicted: every epoch shows everything, so the oldest image is as useful as the newest.
        each = 4 * math.prod(modality.shape if record.shape else modality.size) + 1000  # Pillow has four bytes a pixel
        if len(self._resized) * each < CACHE_BYTES:
            self._resized[record.id] = stored
        return stored
