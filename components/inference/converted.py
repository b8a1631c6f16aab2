"""A converted model behind the SavedModel's interface, so that a `Predictor` can run it without TensorFlow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from convpipe.components.inference.engines import ENGINES
from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.numpy_backend import NumpyBackend
from convpipe.components.tasks.base.prediction import CLASS_OUTPUTS, Calibration
from convpipe.components.tasks.base.spec import ModelSpec

LOCATOR = "locator"  # the stem of its file, beside the model's


class ConvertedGraph:
    def __init__(self, engine: str, file: Path, spec: ModelSpec, calibration: Calibration) -> None:
        preprocessor, locator = task_named(spec.task).preprocessor, file.with_stem(LOCATOR)
        self.modality, self.calibration = preprocessor.serving_modality(spec), calibration
        self._multi_pass, self._run = preprocessor.multi_pass(spec), ENGINES[engine].runner(file)
        self._locate = ENGINES[engine].runner(locator) if locator.exists() else None
        self._names = np.array([*(name.encode() for name in spec.classes), b""], object)  # -1 is no class

    def fit(self, batch: np.ndarray) -> np.ndarray:
        return np.stack([self.modality.resized(values) for values in batch])

    def answer(self, canvases: np.ndarray, sizes: np.ndarray) -> dict[str, np.ndarray]:
        return self._named(self.numbers(canvases, sizes))

    def numbers(self, canvases: np.ndarray, sizes: np.ndarray) -> dict[str, np.ndarray]:
        """On a CPU, one image at a time is the quickest: its maps stay in the cache."""
        rows = [self._run({"canvas": one[None], "size": size[None]}) for one, size in zip(canvases, sizes, strict=True)]
        return {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}

    def locate(self, images: np.ndarray) -> np.ndarray:
        assert self._locate
        return self._locate({"images": images})["found"]

    def scan(self, image: np.ndarray | Image.Image) -> dict[str, np.ndarray]:
        assert self._multi_pass
        picture, (height, width) = self.modality.picture(image), self.modality.size
        canvas = Canvas(height, width, self.modality.letterbox)
        return self._named(
            self._multi_pass.run(NumpyBackend(picture, canvas, self.calibration, self.numbers, self.locate))
        )

    def _named(self, outputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
        return {name: self._names[x] if name in CLASS_OUTPUTS else x for name, x in outputs.items()}
