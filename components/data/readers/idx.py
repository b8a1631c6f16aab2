"""IDX files as MNIST has them: NAME-images-idx3-ubyte beside NAME-labels-idx1-ubyte, gzipped or not."""

import gzip
import math
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from PIL import Image

from convpipe.components.data.examples import Entry, Labels, Listing, Shard
from convpipe.components.data.source import Source, split_named
from convpipe.components.errors import InputError
from convpipe.components.ops.images import MAX_PIXELS, encode

IMAGES = re.compile(r"images[-._]idx3[-._]ubyte(\.gz)?$", re.IGNORECASE)
LABELS = re.compile(r"labels[-._]idx1[-._]ubyte(\.gz)?$", re.IGNORECASE)
SHARD_SIZE = 5000
MOST_SWELLING = 1032  # the best that gzip can compress


def scan(source: Source) -> Listing | None:
    if source.file and not (IMAGES.search(source.file.name) or LABELS.search(source.file.name)):
        return None
    # Keyed by stem, so that a file and its .gz beside it are read once.
    images = {IMAGES.sub("", name): name for name in source.files if IMAGES.search(name)}
    labels = {LABELS.sub("", name): name for name in source.files if LABELS.search(name)}
    shards: list[Shard] = []
    for stem, name in images.items():
        if stem not in labels:
            raise InputError(f"{source.root / name}: there is no {stem}labels-idx1-ubyte beside it. Add that file.")
        with _open(source.root / name, 3) as (_, shape), _open(source.root / labels[stem], 1) as (stream, (count,)):
            stream.seek(max(count - 1, 0), 1)
            _read(stream, min(count, 1))  # the last label must be there
            if shape[0] != count:
                raise InputError(f"{source.root / name}: {shape[0]} images, but {count} labels. Pair the right files.")
        shards += [{"images": name, "labels": labels[stem], "start": start} for start in range(0, count, SHARD_SIZE)]
    used = [name for stem in images for name in (images[stem], labels[stem])]
    return Listing("idx", "classify", shards=shards, containers=dict.fromkeys(used, "")) if shards else None


def unpack(shard: Shard, root: Path) -> Iterator[tuple[Entry, bytes]]:
    name, start = str(shard["images"]), int(shard["start"])
    with _open(root / str(shard["labels"]), 1) as (stream, (count,)):
        stream.seek(start, 1)
        labels = _read(stream, min(SHARD_SIZE, count - start))
    with _open(root / name, 3) as (stream, (_, height, width)):
        if not 0 < height * width <= MAX_PIXELS:
            raise InputError(f"{root / name}: its images are {width}x{height}. The limit is {MAX_PIXELS:,} pixels.")
        stream.seek(start * height * width, 1)
        for number, label in enumerate(labels, start):
            image = Image.frombytes("L", (width, height), _read(stream, height * width))
            yield Entry(f"{name}#{number}", Labels(str(label)), split_named(Path(name).name)), encode(image)


@contextmanager
def _open(path: Path, dimensions: int) -> Iterator[tuple[BufferedIOBase, tuple[int, ...]]]:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            if stream.read(4) != bytes([0, 0, 8, dimensions]):
                raise InputError(f"{path}: not an IDX file of bytes with {dimensions} dimensions. Fetch it again.")
            shape = struct.unpack(f">{dimensions}I", _read(stream, 4 * dimensions))
            if math.prod(shape) > path.stat().st_size * (MOST_SWELLING if isinstance(stream, gzip.GzipFile) else 1):
                raise InputError(
                    f"{path}: its header claims {shape[0]:,} items, more than it holds. It is cut short or damaged. "
                    "Fetch it again."
                )
            yield stream, shape
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path}: the file is cut short or damaged. Fetch it again.") from error


def _read(stream: BufferedIOBase, size: int) -> bytes:
    data = stream.read(size)
    if len(data) < size:
        raise EOFError
    return data
