"""A loaded export."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from components.runtime import start_tensorflow
from components.serving.inputs import Input, Opened, open_all
from components.serving.manifest import TRAINED_ON, Manifest, find_export
from components.tasks import task_named

Prediction = dict[str, Any]


class Model:
    """An export, or the newest version in a serving folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = find_export(Path(path).expanduser())
        self.manifest = Manifest.load(self.path)
        self.task = task_named(self.manifest.plan.task)
        self.classes = self.manifest.plan.classes
        start_tensorflow()
        import tensorflow as tf

        self.graph = tf.saved_model.load(str(self.path))
        self.canvas = self.task.method(self.manifest.plan).canvas

    def __repr__(self) -> str:
        plan = self.manifest.plan
        return f"Model({str(self.path)!r}: {plan.task}, {plan.name}, {len(self.classes)} classes)"

    def predict(self, inputs: Input | Iterable[Input], threshold: float | None = None) -> list[Prediction]:
        """One result for each image in `inputs`: files, folders, encoded bytes, Pillow images or uint8 arrays.

        An image that cannot be read gets an `error`, and the rest go on.
        """
        return [prediction for _, prediction in self.stream(inputs, threshold)]

    def draw(self, image: Input, threshold: float | None = None) -> Image.Image:
        """The image with the model's answer drawn on it."""
        opened, prediction = next(self.stream(image, threshold))
        return self.task.draw(opened.picture(), prediction, self.classes)

    def stream(
        self, inputs: Input | Iterable[Input], threshold: float | None = None
    ) -> Iterator[tuple[Opened, Prediction]]:
        """`predict`, one result at a time and in order, each with its input."""
        from components.serving.answering import answer_images

        waiting: deque[tuple[Opened, str | None]] = deque()

        def readable() -> Iterator[Image.Image]:
            for opened in open_all(inputs):
                picture, error = opened.attempt()
                waiting.append((opened, error))
                if picture:
                    yield picture

        def failures() -> Iterator[tuple[Opened, Prediction]]:
            while waiting and waiting[0][1]:
                opened, error = waiting.popleft()
                yield opened, opened.origin | {"error": error}

        for answer in answer_images(self.graph, self.canvas, readable()):
            yield from failures()
            opened, _ = waiting.popleft()
            yield opened, opened.origin | self.task.describe(answer, threshold)
        yield from failures()

    def trained_on(self) -> set[str]:
        """The content ids of the images that the weights have seen."""
        return set((self.path / TRAINED_ON).read_text().split())
