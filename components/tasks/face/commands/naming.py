"""Names from a gallery, for the server's answers."""

from dataclasses import replace
from pathlib import Path

from convpipe.components.errors import InputError
from convpipe.components.files import stamp
from convpipe.components.inference.manifest import Manifest
from convpipe.components.inference.model import Model
from convpipe.components.tasks.face.commands.gallery import reading
from convpipe.components.tasks.face.prediction import Embedding
from convpipe.components.tasks.face.thresholds import threshold_for


class Namer:
    """The gallery is read again when it changes, so a person who was removed is not named any more."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._read()

    def check(self, model: Model) -> None:
        if model.manifest.model_id != self._model_id:
            raise InputError(
                "The gallery was made with another model than the one in service, and their embeddings cannot be "
                "compared. Serve that one, or enrol everyone in a new gallery."
            )

    def __call__(self, model: Model, prediction: Embedding) -> Embedding:
        if not self.path.exists() or stamp(self.path) != self._stamp:
            self._read()
        self.check(model)
        gallery = self._gallery
        threshold = threshold_for(model.calibration, len(gallery.names))
        return replace(prediction, matches=[gallery.match(vector, threshold) for vector in prediction.vectors])

    def _read(self) -> None:
        before = stamp(self.path) if self.path.exists() else ""
        with reading(self.path) as gallery:
            if len(gallery.exports) > 1:
                raise InputError(f"{self.path}: it was made with --detector or --landmarks, which the server lacks.")
            self._gallery, self._model_id = gallery, Manifest.load(gallery.exports["model"]).model_id
        self._stamp = before
