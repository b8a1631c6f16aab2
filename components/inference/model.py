"""A loaded export."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from PIL import Image

from convpipe.components.inference.inputs import Input, LazyInput, open_all
from convpipe.components.inference.manifest import GRAPH_FILES, Manifest, find_export, read_trained_on, reading
from convpipe.components.inference.predictor import Predictor, Prepared
from convpipe.components.runtime.startup import least_batch, start_tensorflow
from convpipe.components.tasks.base.prediction import Prediction


@dataclass(frozen=True)
class PredictResult:
    """An input with its prediction, or with why it could not be read."""

    input: LazyInput
    prediction: Prediction | None
    error: str | None

    def to_json(self, threshold: float | None) -> dict[str, Any]:
        return self.input.origin | (self.prediction.to_json(threshold) if self.prediction else {"error": self.error})

    def to_line(self, threshold: float | None) -> str:
        text = self.prediction.caption(threshold) if self.prediction else f"error: {self.error}"
        return f"{self.input.title}  {text}"


class Model(Predictor):
    """An export, or the newest version in a serving folder."""

    graph: Any  # the loaded SavedModel

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = find_export(Path(path).expanduser())
        self.manifest = Manifest.load(self.path)
        super().__init__(_load_graph(self.path), self.manifest.spec, self.manifest.calibration)

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r}: {self.spec.task}, {self.spec.name}, {len(self.classes)} classes)"

    def predict(self, inputs: Input | Iterable[Input], threshold: float | None = None) -> list[dict[str, Any]]:
        """One result for each image in `inputs`: files, folders, videos, bytes, Pillow images or uint8 arrays.

        An image that cannot be read gets an `error`, and the rest go on.
        """
        return [result.to_json(threshold) for result in self.results(inputs)]

    def draw(self, image: Input, threshold: float | None = None) -> Image.Image:
        """The image with the model's prediction drawn on it."""
        return self.draw_result(next(self.results(image)), threshold)

    def draw_result(self, result: PredictResult, threshold: float | None) -> Image.Image:
        image = self.modality.picture(result.input.values())  # raises if it could not be read
        assert result.prediction
        return result.prediction.draw(image, self.classes, threshold)

    def results(self, inputs: Input | Iterable[Input]) -> Iterator[PredictResult]:
        """In the order of the inputs. Each is shrunk as it comes, so a batch of large photos is never in memory."""

        def prepare(item: LazyInput) -> tuple[tuple[LazyInput, str | None], Prepared | None]:
            values, error = item.attempt()
            return (item, error), None if values is None else self.prepare(values)

        for (item, error), outputs in self.run(map(prepare, open_all(inputs, self.modality))):
            yield PredictResult(item, self.task.prediction.of(outputs) if outputs else None, error)

    def trained_on(self) -> set[str]:
        """The content ids of the images that the weights have seen."""
        return read_trained_on(self.path)


def _load_graph(export: Path) -> Any:
    start_tensorflow()
    import tensorflow as tf

    # Through a link, since TensorFlow reads the path as a pattern, and finds nothing in a folder such as "photos [2]".
    with reading(export, *GRAPH_FILES), TemporaryDirectory() as folder:
        link = Path(folder, "export")
        link.symlink_to(export.resolve())
        graph = tf.saved_model.load(str(link))
    for variable in getattr(graph, "least_batch", ()):  # format 1 always doubles a lone image
        variable.assign(least_batch())
    return graph
