"""From photos to the embeddings of their faces."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from convpipe.components.errors import InputError
from convpipe.components.inference.inputs import LazyInput, open_all
from convpipe.components.inference.manifest import Manifest, find_export
from convpipe.components.inference.model import Model, announced
from convpipe.components.ops.boxes import area
from convpipe.components.tasks.face.commands.alignment import Crop, crops
from convpipe.components.tasks.face.prediction import Embedding
from convpipe.components.tasks.face.thresholds import threshold_for
from convpipe.components.terminal import progress

ROLES = {"model": ("face",), "detector": ("detect", "localize"), "landmarks": ("landmarks",)}  # with their tasks
DOMINANT = 2  # times the area of any other face


def exports_of(**paths: Path | None) -> dict[str, Path]:
    """The export for each role that was given, checked to be of a fitting task."""
    exports = {role: find_export(path.expanduser()) for role, path in paths.items() if path}
    for role, export in exports.items():
        if (task := Manifest.load(export).spec.task) not in ROLES[role]:
            raise InputError(f"{export}: its task is '{task}'. As the {role}, give a model of '{ROLES[role][0]}'.")
    return exports


class Face(NamedTuple):
    embedding: np.ndarray
    box: list[float] | None


class Recogniser:
    def __init__(self, exports: Mapping[str, Path]) -> None:
        self.models = {role: announced(Model(export)) for role, export in exports.items()}

    def photos(self, inputs: list[Path]) -> Iterator[LazyInput]:
        return open_all(inputs, next(iter(self.models.values())).modality)

    def crops(self, photo: np.ndarray) -> list[Crop]:
        return crops(Image.fromarray(photo), self.models.get("detector"), self.models.get("landmarks"))

    def faces(self, photo: np.ndarray) -> list[Face]:
        model, found = self.models["model"], []
        for crop in self.crops(photo):
            prediction = next(model.results(crop.image)).prediction
            assert isinstance(prediction, Embedding)
            if prediction.count is None or len(self.models) > 1:
                found += [Face(vector, crop.box) for vector in prediction.vectors[:1]]
            else:
                found += map(Face, prediction.vectors, prediction.boxes.tolist())
        return found

    def the_face_in(self, photo: LazyInput) -> np.ndarray:
        """Its only face, or one that is far larger than the others."""
        found = self.faces(photo.values())
        areas = [area(np.array(face.box)) for face in found if face.box]
        if len(found) > 1 and max(areas) >= DOMINANT * sorted(areas)[-2]:
            progress.say(f"{photo.origin['path']}: of its {len(found)} faces, the largest counts.")
            return found[int(np.argmax(areas))].embedding
        if len(found) != 1:
            shown = f"{len(found)} faces" if found else "no face"
            raise InputError(f"{photo.origin['path']}: it shows {shown}. Give a photo of one.")
        return found[0].embedding

    def threshold(self, comparisons: int, false_accepts: float | None) -> float:
        return threshold_for(self.models["model"].manifest.calibration, comparisons, false_accepts)
