"""Finding the faces in a photo, and cutting each out upright."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from convpipe.components.errors import InputError
from convpipe.components.inference.model import Model
from convpipe.components.tasks.landmarks.models import LandmarkDetails

MARGIN = 1.5  # a crop's side as a multiple of the box's longer one
MOST_SIDE = 512


@dataclass(frozen=True)
class Crop:
    image: Image.Image
    box: list[float] | None = None  # in the photo, where a detector found it


def crops(photo: Image.Image, detector: Model | None, landmarks: Model | None) -> list[Crop]:
    """Without a detector, the photo is taken to be of one face."""
    boxes = _faces(detector, photo) if detector else [None]
    found = []
    for box in boxes:
        size, to_photo = _square_around(box) if box else (photo.size, (1 + 0j, 0j))
        if landmarks:
            points = landmarks.predict(_cut(photo, size, to_photo))[0]["points"]
            if not points:
                continue
            size, to_photo = _onto_mean_shape(to_photo[0] * (np.array(points) @ (1, 1j)) + to_photo[1], landmarks)
        found.append(Crop(_cut(photo, size, to_photo) if box or landmarks else photo, box))
    return found


def _faces(detector: Model, photo: Image.Image) -> list[Any]:
    wanted = [name for name in detector.classes if name.lower() in ("face", "faces") or len(detector.classes) == 1]
    if not wanted:
        raise InputError(f"{detector.path}: it has several classes, and none is 'face'. Give a detector of faces.")
    return [one["box"] for one in detector.predict(photo)[0]["detections"] if one["label"] in wanted]


# Places are complex numbers here, so that turning, scaling and shifting is z -> az + b.
Window = tuple[tuple[int, int], tuple[complex, complex]]  # a crop's width and height, and the a and b into the photo


def _square_around(box: list[float]) -> Window:
    side = MARGIN * max(box[2] - box[0], box[3] - box[1], 1)
    pixels = min(MOST_SIDE, round(side))
    return (pixels, pixels), (side / pixels, complex(box[0] + box[2] - side, box[1] + box[3] - side) / 2)


def _onto_mean_shape(points: np.ndarray, landmarks: Model) -> Window:
    """The window in which the points lie as in the landmark model's average training image, by least squares."""
    details = landmarks.spec.details.as_type(LandmarkDetails)
    size = np.array(details.usual_image[::-1]) * min(1, MOST_SIDE / max(details.usual_image))
    usual = (np.array(details.mean_shape) * size) @ (1, 1j)
    a, b = np.linalg.lstsq(np.stack([usual, np.ones_like(usual)], axis=1), points)[0]
    return (max(1, round(size[0])), max(1, round(size[1]))), (a, b)


def _cut(photo: Image.Image, size: tuple[int, int], to_photo: tuple[complex, complex]) -> Image.Image:
    factor = max(1, int(abs(to_photo[0])))  # `transform` does not smooth what it shrinks
    a, b = (complex(part) / factor for part in to_photo)
    matrix = a.real, -a.imag, b.real, a.imag, a.real, b.imag
    return photo.reduce(factor).transform(size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)
