"""A loaded export."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from convpipe.components.errors import Unreadable
from convpipe.components.inference.engines import TENSORFLOW
from convpipe.components.inference.inputs import Input, LazyInput, open_all
from convpipe.components.inference.loading import load_on_engine
from convpipe.components.inference.manifest import read_trained_on
from convpipe.components.inference.predictor import Predictor, Prepared
from convpipe.components.inference.table import csv_file
from convpipe.components.ops import images
from convpipe.components.runtime.prefetch import prefetch
from convpipe.components.tasks.base.prediction import Prediction
from convpipe.components.terminal import progress

AHEAD = 8  # inputs; the frames of a video wait decoded


@dataclass(frozen=True)
class PredictResult:
    """An input with its prediction, or with why it could not be read."""

    input: LazyInput
    prediction: Prediction | None
    error: str | None
    classes: list[str]

    def to_json(self, threshold: float | None, top: int | None = None) -> dict[str, Any]:
        if self.prediction is None:
            return self.input.origin | {"error": self.error}
        return self.input.origin | self.prediction.described(self.classes, threshold, top)

    def to_line(self, threshold: float | None, top: int | None = None) -> str:
        text = self.prediction.caption(threshold) if self.prediction else f"error: {self.error}"
        if self.prediction and top:
            best = self.prediction.best(self.classes, top, threshold)
            text += "  (" + ", ".join(f"{label} {score:.3f}" for label, score in best) + ")"
        return f"{self.input.title}  {text}"


class Model(Predictor):
    """An export, the newest version in a serving folder, or a folder in another format."""

    graph: Any  # the loaded SavedModel, or a ConvertedGraph

    def __init__(self, path: str | os.PathLike[str], engine: str | None = None) -> None:
        """`engine` names one. Without it, $CONVPIPE_ENGINE does, or else it is the quickest that passed its check."""
        loaded = load_on_engine(Path(path).expanduser(), engine)
        self.path, self.manifest, self.engine, self.conversion = (
            loaded.path,
            loaded.manifest,
            loaded.engine,
            loaded.conversion,
        )
        super().__init__(loaded.graph, self.manifest.spec, self.manifest.calibration)

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r}: {self.spec.task}, {self.spec.name}, on {self.engine})"

    def predict(
        self,
        inputs: Input | Iterable[Input],
        threshold: float | None = None,
        top: int | None = None,
        csv: str | os.PathLike[str] | None = None,
    ) -> list[dict[str, Any]]:
        """One result for each image in `inputs`: files, folders, videos, bytes, Pillow images or uint8 arrays.

        An image that cannot be read gets an `error`, and the rest go on. `csv` is a file that also gets the results.
        """
        with csv_file(Path(csv) if csv else None) as add:
            return [add(result.to_json(threshold, top)) for result in self.results(inputs)]

    def draw(self, image: Input, threshold: float | None = None) -> Image.Image:
        """The image with the model's prediction drawn on it."""
        return self.draw_result(next(self.results(image)), threshold)

    def draw_result(self, result: PredictResult, threshold: float | None) -> Image.Image:
        image = self.modality.picture(result.input.values())  # raises if it could not be read
        assert result.prediction
        return result.prediction.draw(image, self.classes, threshold)

    def results(self, inputs: Input | Iterable[Input]) -> Iterator[PredictResult]:
        """In the order of the inputs. Threads decode and shrink the next ones, so few large photos are in memory."""

        def prepare(item: LazyInput) -> tuple[tuple[LazyInput, str | None], Prepared | None]:
            try:
                return (item, None), self.prepare_quickly(item.load())
            except Unreadable as error:
                return (item, str(error)), None

        items = open_all(inputs, self.modality)
        first = list(islice(items, 2))
        prepared = prefetch(prepare, chain(first, items), AHEAD) if first[1:] else map(prepare, first)
        for (item, error), outputs in self.run(prepared):
            yield PredictResult(item, self.task.prediction.of(outputs) if outputs else None, error, self.classes)

    def prepare_quickly(self, content: np.ndarray | bytes) -> Prepared:
        """Without TensorFlow, large images are resized as in training. That moves a pixel by a grey level or so."""
        if self.engine == TENSORFLOW:
            return self.prepare(self.modality.decode(content) if isinstance(content, bytes) else content)
        if not isinstance(content, bytes):
            size = content.shape[:2]
            return (
                self.prepare(content) if self.takes_passes(size) else Prepared(self.modality.canvas_of(content), size)
            )
        if self.multi_pass and ((stated := images.jpeg_size(content)) is None or self.takes_passes(stated)):
            return self.prepare_quickly(self.modality.decode(content))
        return Prepared(*self.modality.canvas_of_file(content, self.conversion.reduces_jpegs))

    def trained_on(self) -> set[str]:
        """The content ids of the images that the weights have seen."""
        return read_trained_on(self.path)


def announced(model: Model) -> Model:
    progress.say(f"engine: {model.engine}", "dim")
    return model
