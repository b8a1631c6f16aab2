"""A face model's prediction."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from PIL import Image

from convpipe.components.figures.drawing import COLOURS, with_boxes, with_caption
from convpipe.components.figures.values import grey_picture
from convpipe.components.tasks.base.prediction import Prediction
from convpipe.components.tasks.face.finding import MOST_FACES
from convpipe.components.terminal.progress import counted

Match = dict[str, Any]  # the "name" in a gallery, or None; with the "similarity" and the "threshold"


def _none() -> np.ndarray:
    return np.zeros(0)


@dataclass(frozen=True)
class Embedding(Prediction):
    """Of the whole image; or, from a model of people, of each face, the largest first."""

    embedding: np.ndarray  # of unit length; the largest face's, and zero if there is none
    threshold: float  # the cosine similarity from which two photos match
    count: int | None = None  # of the faces; None if the model looks for none
    boxes: np.ndarray = field(default_factory=_none)  # [faces, 4]
    points: np.ndarray = field(default_factory=_none)  # [faces, 5, 2]
    scores: np.ndarray = field(default_factory=_none)
    embeddings: np.ndarray = field(default_factory=_none)
    matches: Sequence[Match] = ()  # one for each of `vectors`, once a gallery was asked

    @property
    def vectors(self) -> np.ndarray:
        return self.embedding[None] if self.count is None else self.embeddings[: self.count]

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        matches = self.matches or [{}] * len(self.vectors)
        if self.count is None:
            return {"embedding": self.embedding.tolist()} | matches[0]
        columns = {"box": self.boxes, "points": self.points, "score": self.scores, "embedding": self.embeddings}
        faces = [{name: rows[n].tolist() for name, rows in columns.items()} | one for n, one in enumerate(matches)]
        whole = {"faces": faces, "embedding": faces[0]["embedding"] if faces else None}
        return whole | ({"truncated": True} if self.count == MOST_FACES else {})

    def caption(self, threshold: float | None = None) -> str:
        if self.matches:
            return ", ".join(map(in_words, self.matches))
        if self.count is not None:
            return counted(int(self.count), "face") if self.count else "no face"
        first = ", ".join(f"{value:.2f}" for value in self.embedding[:3])
        return f"[{first}, ...] ({len(self.embedding)} numbers)"

    def draw(self, image: Image.Image, classes: list[str], threshold: float | None = None) -> Image.Image:
        """With a box for each face, or else with the embedding as a bar code."""
        if self.count is not None:
            return with_faces(image, self.boxes[: self.count].tolist(), self.matches)
        if self.matches:
            return with_caption(image, self.caption())
        page, bars = with_caption(image, ""), grey_picture(self.embedding.astype(float)[None])
        page.paste(bars.resize((page.width, page.height - image.height), Image.Resampling.NEAREST), (0, image.height))
        return page

    def distance(self, other: Self) -> float:
        return float(np.abs(self.embedding - other.embedding).max())


def in_words(match: Match) -> str:
    return f"{match['name'] or 'not recognised'} {match['similarity']:.3f}"


def with_faces(image: Image.Image, boxes: Sequence[Sequence[float]], matches: Sequence[Match]) -> Image.Image:
    labels = [(one["name"], COLOURS[2]) if one["name"] else ("?", COLOURS[0]) for one in matches]
    labels = labels or [("", COLOURS[1])] * len(boxes)
    return with_boxes(image, [(box, name, colour) for box, (name, colour) in zip(boxes, labels, strict=True)])
