"""Batches. Each is a function of the seed and the step, so nothing here has to be saved to resume."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from components.data.examples import Example
from components.data.packs import Packs
from components.prefetching import prefetch
from components.tasks.method import HeadInputs, Method
from components.tasks.task import Task
from components.transforms.base import Sample, Transform, View

CACHE_BYTES = 2**30
Batch = tuple[Any, dict[str, np.ndarray]]  # canvases, or a list of features; and the targets


class Feed:
    def __init__(
        self,
        task: Task,
        method: Method,
        packs: Packs,
        examples: Sequence[Example],
        recipe: Sequence[Transform],
        seed: int,
        share: slice = slice(None),
        augment_until: float = 1,
    ) -> None:
        """Of each batch, only this worker's `share` is read."""
        self.share, self.augment_until = share, augment_until
        self.task, self.method, self.packs = task, method, packs
        self.examples, self.recipe, self.seed = examples, recipe, seed
        self._resized: dict[str, Any] = {}
        self._labels: dict[str, View] = {}
        self._order = lru_cache(4)(lambda epoch: method.epoch(examples, np.random.default_rng([seed, 0, epoch])))
        self._epoch_length = len(self._order(0))

    def batch(self, step: int, size: int, progress: float = 0) -> Batch:
        positions, chosen = self._chosen(step, size)
        recipe = self.recipe if progress < self.augment_until else []
        views = [
            self._view(example, position, progress, recipe) for example, position in zip(chosen, positions, strict=True)
        ]
        return np.stack([np.asarray(view.image) for view in views]), self.method.targets(chosen, views)

    def feature_batch(self, step: int, size: int, features: HeadInputs) -> Batch:
        """The same examples, not augmented, as the head gets them."""
        _, chosen = self._chosen(step, size)
        for example in chosen:
            if example.record.id not in self._labels:
                view = self._view(example, 0, 0, recipe=[])
                self._labels[example.record.id] = replace(view, image=None)
        return features(chosen), self.method.targets(chosen, [self._labels[example.record.id] for example in chosen])

    def canvases(self, examples: Sequence[Example]) -> Iterator[np.ndarray]:
        """The examples in order and whole, as the export would see them."""
        kind = self.method.kind

        def stack(start: int) -> np.ndarray:
            return np.stack([kind.on_canvas(self._stored(one)) for one in examples[start : start + kind.batch_size]])

        return prefetch(stack, range(0, len(examples), kind.batch_size))

    def _chosen(self, step: int, size: int) -> tuple[range, list[Example]]:
        positions = range(step * size, (step + 1) * size)[self.share]
        places = (divmod(position, self._epoch_length) for position in positions)
        return positions, [self.examples[self._order(epoch)[place]] for epoch, place in places]

    def _view(self, example: Example, position: int, progress: float, recipe: Sequence[Transform]) -> View:
        generator = np.random.default_rng([self.seed, 1, position])

        def another() -> Sample:
            return self._sample(self.examples[int(generator.integers(len(self.examples)))])

        return self.method.kind.augment(self._sample(example), recipe, generator, another, progress)

    def _sample(self, example: Example) -> Sample:
        return self.task.sample(example, self._stored(example), self.method.plan.classes)

    def _stored(self, example: Example) -> Any:
        record, kind = example.record, self.method.kind
        if record.id in self._resized:
            return self._resized[record.id]
        stored = kind.stored(self.packs, record)
        # Nothing is evicted: every epoch shows everything, so the oldest image is as useful as the newest.
        each = 4 * math.prod(kind.shape if record.shape else kind.size) + 1000  # Pillow has four bytes a pixel
        if len(self._resized) * each < CACHE_BYTES:
            self._resized[record.id] = stored
        return stored
