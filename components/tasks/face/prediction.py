"""A face model's prediction."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from PIL import Image

from convpipe.components.figures.drawing import with_caption
from convpipe.components.figures.values import grey_picture
from convpipe.components.tasks.base.prediction import Prediction


@dataclass(frozen=True)
class Embedding(Prediction):
    embedding: np.ndarray  # of unit length
    threshold: float  # the cosine similarity from which two photos match

    def to_json(self, threshold: float | None = None) -> dict[str, Any]:
        return {"embedding": self.embedding.tolist()}

    def caption(self, threshold: float | None = None) -> str:
        first = ", ".join(f"{value:.2f}" for value in self.embedding[:3])
        return f"[{first}, ...] ({len(self.embedding)} numbers)"

    def draw(self, image: Image.Image, classes: list[str], threshold: float | None = None) -> Image.Image:
        """With the embedding as a bar code."""
        page, bars = with_caption(image, ""), grey_picture(self.embedding.astype(float)[None])
        page.paste(bars.resize((page.width, page.height - image.height), Image.Resampling.NEAREST), (0, image.height))
        return page

    def distance(self, other: Self) -> float:
        return float(np.abs(self.embedding - other.embedding).max())
