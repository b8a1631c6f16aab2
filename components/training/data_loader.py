"""The data loader. A batch is a function of the seed and the step, so nothing here has to be saved to resume."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice
from typing import Any

import numpy as np

from convpipe.components.data.examples import Example
from convpipe.components.data.storage.packs import Packs
from convpipe.components.runtime.prefetch import prefetch
from convpipe.components.tasks.base.objective import HeadInputs, Objective
from convpipe.components.tasks.base.task import Task
from convpipe.components.training.batch_reader import BatchReader, BatchRequest, Item
from convpipe.components.training.image_cache import ImageCache
from convpipe.components.training.reader_processes import NO_PIXELS, ReaderProcesses
from convpipe.components.transforms.base import Transform, View

CACHE_BYTES, MOST_CACHED = 2**30, 100_000
LEAST_PARTNERS = 8  # that a mosaic chooses from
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
        validation: Sequence[Example] = (),
    ) -> None:
        """Of each batch, only this worker's `share` is read. `validation` is cached too, if there is room."""
        self.share, self.augment_until = share, augment_until
        self.task, self.objective = task, objective
        self.network, self.modality = objective.network, objective.network.modality
        self.examples, self.augmentations, self.seed = examples, augmentations, seed
        # Nothing is evicted: every epoch shows everything, so the oldest image is as useful as the newest.
        shape, dtype = self.modality.shape, self.modality.dtype
        room = min(MOST_CACHED, CACHE_BYTES // (math.prod(shape) * np.dtype(dtype).itemsize))
        cached = list(islice(chain(examples, validation), room))
        self._slots = {one.record.id: slot for slot, one in enumerate(cached)}
        self._joins = any(one.joins for one in augmentations)
        partners = self._items(examples) if self._joins and room >= len(examples) else []
        images = ImageCache(len(cached), shape, dtype)
        self._reader = BatchReader(
            task.preprocessor, self.modality, packs, objective.spec.classes, seed, images, partners
        )
        self._processes: ReaderProcesses | None = None
        self._labels: dict[str, View] = {}
        self._order = lru_cache(4)(
            lambda epoch: objective.epoch_order(examples, np.random.default_rng([seed, 0, epoch]))
        )
        self._epoch_length = len(self._order(0))

    @contextmanager
    def in_processes(self, count: int, batch_size: int) -> Iterator[None]:
        """For a while, so many processes read the batches in place of threads. The batches are the same."""
        if count and not self.modality.loads_with_tensorflow:
            self._processes = ReaderProcesses(self._reader, count, len(range(batch_size)[self.share]))
        try:
            yield
        finally:
            if self._processes:
                self._processes.close()
            self._processes = None

    def batches(self, steps: Iterable[int], size: int, total: int) -> Iterator[Batch]:
        """Those of some of a training's `total` steps, made ahead of their use."""
        threads = self._processes.concurrency if self._processes else None
        return prefetch(lambda step: self.batch(step, size, step / total), steps, threads=threads)

    def batch(self, step: int, size: int, progress: float = 0) -> Batch:
        positions, chosen = self._chosen(step, size, self.share)
        augmentations = self.augmentations if progress < self.augment_until else []
        partners = self._partners(step, size) if self._joins and not self._reader.partners else []
        request = BatchRequest(self._items(chosen), positions, self._items(partners), augmentations, progress)
        if self._processes:
            images, views = self._processes.read(request)
        else:
            views = self._reader.views(request)
            images = np.stack([view.image for view in views])
        return images, self.objective.targets(chosen, views)

    def feature_batch(self, step: int, size: int, features: HeadInputs) -> Batch:
        """The same examples, not augmented, as the head gets them."""
        _, chosen = self._chosen(step, size, self.share)
        for example in chosen:
            if example.record.id not in self._labels:
                (view,) = self._reader.views(BatchRequest(self._items([example]), [0], [], []))
                self._labels[example.record.id] = replace(view, image=NO_PIXELS)
        return features(chosen), self.objective.targets(chosen, [self._labels[example.record.id] for example in chosen])

    def canvases(self, examples: Sequence[Example]) -> Iterator[np.ndarray]:
        """The examples in order and whole, as the export would see them."""
        modality = self.modality

        def stack(start: int) -> np.ndarray:
            items = self._items(examples[start : start + modality.batch_size])
            return np.stack([modality.on_canvas(self._reader.stored(item)) for item in items])

        return prefetch(stack, range(0, len(examples), modality.batch_size))

    def _chosen(self, step: int, size: int, share: slice) -> tuple[range, list[Example]]:
        positions = range(step * size, (step + 1) * size)[share]
        places = (divmod(position, self._epoch_length) for position in positions)
        return positions, [self.examples[self._order(epoch)[place]] for epoch, place in places]

    def _partners(self, step: int, size: int) -> list[Example]:
        """For data beyond the cache: the batch's own examples, which are decoded anyway, unless those are very few."""
        if size >= LEAST_PARTNERS:
            return self._chosen(step, size, slice(None))[1]
        numbers = np.random.default_rng([self.seed, 2, step]).integers(len(self.examples), size=LEAST_PARTNERS)
        return [self.examples[number] for number in numbers]

    def _items(self, examples: Sequence[Example]) -> list[Item]:
        return [Item(one, self._slots.get(one.record.id)) for one in examples]
