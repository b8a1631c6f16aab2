"""From photos to the embeddings of their faces."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from convpipe.components.errors import InputError
from convpipe.components.inference.inputs import LazyInput, open_all
from convpipe.components.inference.manifest import Manifest, find_export
from convpipe.components.inference.model import Model
from convpipe.components.tasks.face.commands.alignment import Crop, crops
from convpipe.components.tasks.face.prediction import Embedding
from convpipe.components.tasks.face.thresholds import threshold_for

ROLES = {"model": ("face",), "detector": ("detect", "localize"), "landmarks": ("landmarks",)}  # with their tasks


def exports_of(**paths: Path | None) -> dict[str, Path]:
    """The export for each role that was given, checked to be of a fitting task."""
    exports = {role: find_export(path.expanduser()) for role, path in paths.items() if path}
    for role, export in exports.items():
        if (task := Manifest.load(export).spec.task) not in ROLES[role]:
            raise InputError(f"{export}: its task is '{task}'. As the {role}, give a model of '{ROLES[role][0]}'.")
    return exports


class Recogniser:
    def __init__(self, exports: Mapping[str, Path]) -> None:
        self.models = {role: Model(export) for role, export in exports.items()}

    def photos(self, inputs: list[Path]) -> Iterator[LazyInput]:
        return open_all(inputs, next(iter(self.models.values())).modality)

    def crops(self, photo: np.ndarray) -> list[Crop]:
        return crops(Image.fromarray(photo), self.models.get("detector"), self.models.get("landmarks"))

    def embed(self, crop: Crop) -> np.ndarray:
        prediction = next(self.models["model"].results(crop.image)).prediction
        assert isinstance(prediction, Embedding)
        return prediction.embedding

    def the_face_in(self, photo: LazyInput) -> np.ndarray:
        found = self.crops(photo.values())
        if len(found) != 1:
            raise InputError(f"{photo.origin['path']}: it shows {len(found) or 'no'} faces. Give a photo of one.")
        return self.embed(found[0])

    def threshold(self, comparisons: int, false_accepts: float | None) -> float:
        return threshold_for(self.models["model"].manifest.calibration, comparisons, false_accepts)
