"""Built-in data, `sample:NAME`, which needs no download."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Entry, Labels, Listing, Shard
from convpipe.components.data.readers.synthetic import arrow, scene
from convpipe.components.data.source import Source
from convpipe.components.errors import InputError, suggest
from convpipe.components.ops.images import encode


def _digits() -> Iterator[tuple[Labels, bytes]]:
    """scikit-learn's copy of the UCI handwritten digits (Alpaydin and Kaynak): 1,797 images of 8x8."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    for pixels, label in zip(digits.images, digits.target, strict=True):
        yield Labels(str(label)), encode(Image.fromarray(np.round(pixels * 255 / 16).astype(np.uint8)))


def _shapes() -> Iterator[tuple[Labels, bytes]]:
    for labels, image in map(scene, range(600)):
        yield labels, encode(image, "JPEG")


def _arrows() -> Iterator[tuple[Labels, bytes]]:
    for labels, image in map(arrow, range(400)):
        yield labels, encode(image, "JPEG")


SAMPLES = {"arrows": ("landmarks", _arrows), "digits": ("classify", _digits), "shapes": ("detect", _shapes)}


def scan(source: Source) -> Listing | None:
    name = source.named("sample:")
    if name is None:
        return None
    if name not in SAMPLES:
        raise InputError(f"There is no sample '{name}'. {suggest(name, SAMPLES)}")
    return Listing("sample", SAMPLES[name][0], shards=[{"name": name}])


def unpack(shard: Shard, root: Path) -> Iterator[tuple[Entry, bytes]]:
    _, generate = SAMPLES[str(shard["name"])]
    for number, (labels, data) in enumerate(generate()):
        yield Entry(f"sample:{shard['name']}#{number}", labels), data
