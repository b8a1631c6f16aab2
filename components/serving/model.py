"""A loaded export."""

import os
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from PIL import Image

from components.data.examples import Example
from components.data.packs import Packs
from components.runtime import start_tensorflow
from components.serving.inputs import Input, Opened, open_all
from components.serving.manifest import Manifest, find_export, read_trained_on
from components.tasks import task_named
from components.tasks.task import Answer, Outcome

Prediction = dict[str, Any]


class Model:
    """An export, or the newest version in a serving folder."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = find_export(Path(path).expanduser())
        self.manifest = Manifest.load(self.path)
        self.task = task_named(self.manifest.plan.task)
        self.classes = self.manifest.plan.classes
        self.graph = _load_graph(self.path)
        self.method = self.task.method(self.manifest.plan)
        self.kind = self.method.served_kind

    def __repr__(self) -> str:
        plan = self.manifest.plan
        return f"Model({str(self.path)!r}: {plan.task}, {plan.name}, {len(self.classes)} classes)"

    def predict(self, inputs: Input | Iterable[Input], threshold: float | None = None) -> list[Prediction]:
        """One result for each image in `inputs`: files, folders, videos, bytes, Pillow images or uint8 arrays.

        An image that cannot be read gets an `error`, and the rest go on.
        """
        return [self.describe(opened, answer, threshold) for opened, answer in self.answers(inputs)]

    def draw(self, image: Input, threshold: float | None = None) -> Image.Image:
        """The image with the model's answer drawn on it."""
        opened, answer = next(self.answers(image))
        return self.task.draw(
            self.kind.picture(opened.values()), self.describe(opened, answer, threshold), self.classes
        )

    def answers(self, inputs: Input | Iterable[Input]) -> Iterator[tuple[Opened, Answer]]:
        """Each input in order, with its row of the export's outputs or with only an `error`."""
        from components.serving.answering import answer_inputs

        waiting: deque[tuple[Opened, str | None]] = deque()

        def readable() -> Iterator[tuple[np.ndarray, tuple[int, int]]]:
            for opened in open_all(inputs, self.kind):
                values, error = opened.attempt()
                waiting.append((opened, error))
                if values is not None:
                    yield values, values.shape[:2]

        def failures() -> Iterator[tuple[Opened, Answer]]:
            while waiting and waiting[0][1]:
                opened, error = waiting.popleft()
                yield opened, {"error": error}

        for answer in answer_inputs(self.graph, self.kind, readable()):
            yield from failures()
            yield waiting.popleft()[0], answer
        yield from failures()

    def describe(self, opened: Opened, answer: Answer, threshold: float | None) -> Prediction:
        return opened.origin | (answer if "error" in answer else self.task.describe(answer, threshold))

    def outcome(self, examples: Sequence[Example], packs: Packs) -> Outcome:
        """Its answers to the original files of stored examples."""
        from components.serving.answering import answer_examples

        answers = answer_examples(self.graph, self.method, examples, packs)
        return Outcome(examples, answers, self.classes, self.manifest.calibration)

    def trained_on(self) -> set[str]:
        """The content ids of the images that the weights have seen."""
        return read_trained_on(self.path)


def _load_graph(export: Path) -> Any:
    start_tensorflow()
    import tensorflow as tf

    # Through a link, since TensorFlow reads the path as a pattern, and finds nothing in a folder such as "photos [2]".
    with TemporaryDirectory() as folder:
        link = Path(folder, "export")
        link.symlink_to(export.resolve())
        return tf.saved_model.load(str(link))
