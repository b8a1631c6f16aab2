"""Two examples laid over each other (Zhang et al., 2017)."""

from typing import ClassVar

from numpy.random import Generator
from pydantic import Field

from convpipe.components.transforms.base import Transform


class Mixup(Transform):
    """A classifier learns both classes by their shares; a detector, the boxes of each image that shows enough."""

    joins: ClassVar[str | None] = "blend"
    alpha: float = Field(0.2, gt=0)  # the shares come from Beta(alpha, alpha)
    probability: float = Field(1.0, ge=0, le=1)

    def share(self, generator: Generator) -> float:
        share = generator.beta(self.alpha, self.alpha)
        return min(share, 1 - share) if generator.random() < self.probability else 0
