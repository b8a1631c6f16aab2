"""Batches. Each is a function of the seed and the step, so nothing here has to be saved to resume."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

import numpy as np
from PIL import Image

from components.data.examples import Example
from components.data.packs import Packs
from components.runtime import cores
from components.tasks.method import Method
from components.tasks.task import Task
from components.transforms.apply import View, augment
from components.transforms.base import Sample, Transform

CACHE_BYTES = 2**30
Batch = tuple[np.ndarray, dict[str, np.ndarray]]
Item = TypeVar("Item")
Result = TypeVar("Result")


class Feed:
    def __init__(
        self,
        task: Task,
        method: Method,
        packs: Packs,
        examples: Sequence[Example],
        recipe: Sequence[Transform],
        seed: int,
    ) -> None:
        self.task, self.method, self.packs = task, method, packs
        self.examples, self.recipe, self.seed = examples, recipe, seed
        self._resized: dict[str, Image.Image] = {}
        self._order = lru_cache(4)(lambda epoch: method.epoch(examples, np.random.default_rng([seed, 0, epoch])))

    def batch(self, step: int, size: int, progress: float = 0) -> Batch:
        positions = range(step * size, (step + 1) * size)
        places = (divmod(position, len(self.examples)) for position in positions)
        chosen = [self.examples[self._order(epoch)[place]] for epoch, place in places]
        views = [self._view(example, position, progress) for example, position in zip(chosen, positions, strict=True)]
        return np.stack([np.asarray(view.image) for view in views]), self.method.targets(chosen, views)

    def canvases(self, examples: Sequence[Example]) -> Iterator[np.ndarray]:
        """The examples in order and whole, as the export would see them."""
        canvas = self.method.canvas

        def stack(start: int) -> np.ndarray:
            part = examples[start : start + canvas.batch_size]
            return np.stack([np.asarray(canvas.pad(self._image(example))) for example in part])

        return prefetch(stack, range(0, len(examples), canvas.batch_size))

    def _view(self, example: Example, position: int, progress: float) -> View:
        generator = np.random.default_rng([self.seed, 1, position])

        def sample(chosen: Example | None = None) -> Sample:
            chosen = chosen or self.examples[int(generator.integers(len(self.examples)))]
            return self.task.sample(chosen, self._image(chosen), self.method.plan.classes)

        return augment(sample(example), self.recipe, self.method.canvas, generator, sample, progress)

    def _image(self, example: Example) -> Image.Image:
        record, canvas = example.record, self.method.canvas
        if record.id in self._resized:
            return self._resized[record.id]
        height, width = canvas.extent(record.height, record.width)
        image = self.packs.image(record, height, width)
        image = image.resize((width, height), Image.Resampling.BILINEAR)
        # Nothing is evicted: every epoch shows everything, so the oldest image is as useful as the newest.
        if len(self._resized) * (4 * canvas.height * canvas.width + 1000) < CACHE_BYTES:
            self._resized[record.id] = image
        return image


def prefetch(make: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, on threads that stay a few items ahead."""
    workers = min(8, max(1, cores() - 1))
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(workers) as pool:
        for item in items:
            pending.append(pool.submit(make, item))
            if len(pending) > workers + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
