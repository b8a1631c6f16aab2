"""Training on tiles, where the objects would be too small in the whole image."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Box, Example, Labels, content_id
from convpipe.components.data.storage.packs import Packs
from convpipe.components.ops import images
from convpipe.components.ops.boxes import area
from convpipe.components.ops.pixels import Decoding
from convpipe.components.tasks.detect.matching import LEAST_VISIBLE
from convpipe.components.tasks.detect.models import LEARNABLE_SIDE
from convpipe.components.tasks.detect.tiling import Tiles

EMPTY_SHARE, LEAST_EMPTY = 0.25, 2  # tiles without an object, for each that has one; and of each image


def cut_into_tiles(
    examples: Sequence[Example], tiles: Tiles, decoding: Decoding, packs: Packs, folder: Path
) -> tuple[list[Example], Packs]:
    """Each tile is stored at the canvas's scale, in packs of their own, so a large image is decoded only once."""
    made: list[tuple[str, Example, Labels]] = []

    def contents() -> Iterator[tuple[str, bytes]]:
        for example in examples:
            image = images.decode(packs.original(example.record), None, decoding)
            for window, size, labels in _chosen(example, tiles):
                made.append((content_id(f"{example.record.id} {window}".encode()), example, labels))
                yield made[-1][0], images.encode(image.resize(size, Image.Resampling.BILINEAR, window), "JPEG")

    own, side = Packs(folder), max(tiles.canvas.height, tiles.canvas.width)
    own.write(contents(), side, folder)
    records = own.catalogue(side).records
    return [replace(example, labels=labels, record=records[id_]) for id_, example, labels in made], own


def _chosen(example: Example, tiles: Tiles) -> list[tuple[Any, tuple[int, int], Labels]]:
    """The tiles with an object that can be learnt, and a few without. Each is a window, its size, and its labels."""
    size, every = np.array([example.record.width, example.record.height], np.float32), []
    windows = tiles.windows(size)[:, :4] if tiles.applies(*size[::-1]) else np.array([[0, 0, *size]])
    corners = np.reshape([box.corners for box in example.labels.boxes], (-1, 4))
    for window in windows.tolist():
        height, width = tiles.canvas.extent(int(window[3] - window[1]), int(window[2] - window[0]))
        cut = corners.clip(window[:2] * 2, window[2:] * 2)
        scaled = (cut - window[:2] * 2) * width / (window[2] - window[0])
        learnable = (area(cut) >= LEAST_VISIBLE * area(corners)) & (area(scaled) >= LEARNABLE_SIDE**2)
        boxes = tuple(
            Box(box.name, tuple(own.tolist()), box.crowd, box.difficult or not is_learnable)
            for box, own, is_learnable in zip(example.labels.boxes, scaled, learnable, strict=True)
            if area(own) > 0
        )
        every.append((tuple(window), (width, height), Labels(boxes=boxes)))
    is_full = np.array([any(not box.is_optional for box in labels.boxes) for *_, labels in every])
    empty = np.random.default_rng(int(example.record.id, 16)).permutation(np.flatnonzero(~is_full))
    wanted = max(LEAST_EMPTY, round(EMPTY_SHARE * is_full.sum()))
    return [every[number] for number in sorted([*np.flatnonzero(is_full), *empty[:wanted]])]
