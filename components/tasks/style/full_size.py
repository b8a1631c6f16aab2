"""Images that go through the network at their own size."""

from typing import Any

from convpipe.components.modalities.any_size import AnySizeImages

MOST_PIXELS = 1920 * 1080  # a larger image is shrunk to this, which bounds the network's memory
MOST_SIDE = 8192


class FullSizeImages(AnySizeImages):
    def fitted_size(self, sides: Any, xp: Any) -> Any:
        scale = xp.minimum(xp.sqrt(MOST_PIXELS / xp.prod(sides)), MOST_SIDE / xp.max(sides))
        return xp.ceil(sides * xp.minimum(scale, 1.0))
