"""Append-only TFRecord packs of encoded images, shared by all ingest artifacts of a workspace.

Beside each pack lie the sketches of its images, a catalogue of its records, and a stamp that says when it was last
verified. The catalogue is written after the pack, so a pack without one does not count.
"""

import math
import shutil
import struct
import uuid
from collections.abc import Iterable, Iterator, Sequence, Set
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path
from typing import IO

import google_crc32c
import numpy as np
from PIL import Image

from convpipe.components.data.examples import Location, Record
from convpipe.components.errors import Damaged, Unreadable
from convpipe.components.files import read_json, replacing, stamp, to_json, write_json, write_packed
from convpipe.components.ops import arrays, images
from convpipe.components.ops.near_duplicates import SKETCH_SIDE, sketch
from convpipe.components.ops.pixels import Decoding

FORMAT_VERSION = 2
PARTS = (".json", ".npy", ".tfrecord")  # the endings of the files of one pack
VERIFIED = ".verified"
CHECKSUM_BYTES = 4


@dataclass
class Catalogue:
    records: dict[str, Record] = field(default_factory=dict)  # by content id
    unreadable: dict[str, str] = field(default_factory=dict)  # content id -> cause
    packs: set[str] = field(default_factory=set)  # those that it was put together from
    checksum: int | None = None  # of a pack's catalogue and sketches; format 1 has none

    def __contains__(self, content: str) -> bool:
        return content in self.records or content in self.unreadable


@dataclass(frozen=True)
class Packs:
    folder: Path

    def catalogue(self, max_side: int, known: Catalogue | None = None) -> Catalogue:
        """The merged catalogue of all packs. An earlier one is updated in place."""
        whole = known or Catalogue()
        for path in self.paths(max_side):
            if path.stem not in whole.packs:
                part = read_json(path, Catalogue)
                whole.records |= part.records
                whole.unreadable |= {} if part.checksum is None else part.unreadable  # format 1 could not read HEIC
                whole.packs.add(path.stem)
        return whole

    def catalogues(self) -> Iterator[tuple[Path, Catalogue]]:
        """Each pack's catalogue, whatever `max_side` it was made for."""
        for path in self.paths():
            yield path, read_json(path, Catalogue)

    def paths(self, max_side: int | None = None) -> list[Path]:
        """Those of the catalogues."""
        return sorted(self.folder.glob(f"v[1-{FORMAT_VERSION}]-{max_side or '*'}/*.json"))

    def has(self, pack: str) -> bool:
        return (self.folder / pack).with_suffix(".json").exists()

    def find(self, ids: Set[str]) -> dict[str, Record]:
        return {content: one.records[content] for _, one in self.catalogues() for content in one.records.keys() & ids}

    def write(self, contents: Iterable[tuple[str, bytes]], max_side: int, scratch: Path) -> None:
        """Store (content id, bytes) pairs as one new pack, which grows in `scratch` until it is whole."""
        pack = f"v{FORMAT_VERSION}-{max_side}/{uuid.uuid4().hex}.tfrecord"
        catalogue, draft = Catalogue(), scratch / Path(pack).name
        sketches: list[np.ndarray] = []
        with replacing(draft) as stream:
            for content, data in contents:
                try:
                    if data.startswith(arrays.MAGIC):
                        shape = arrays.with_channels(arrays.decode(data)).shape
                        location = _append(stream, pack, data)
                        catalogue.records[content] = Record(content, shape[1], shape[0], 1, 0, location, shape=shape)
                        continue
                    image, width, height, orientation, levels = images.decode_with_facts(data, at_least=max_side)
                except Unreadable as error:
                    catalogue.unreadable[content] = str(error)
                    continue
                location = _append(stream, pack, data)
                record = Record(content, width, height, orientation, len(sketches), location, levels=levels)
                if max(width, height) > max_side and not levels:  # a JPEG would lose the bits
                    image.thumbnail((max_side, max_side), Image.Resampling.LANCZOS)
                    record = replace(
                        record, reduced=_append(stream, pack, images.encode(image, "JPEG")), reduced_side=max_side
                    )
                catalogue.records[content] = record
                sketches.append(sketch(image))
        if catalogue.records or catalogue.unreadable:
            with replacing((self.folder / pack).with_suffix(".npy")) as stream:
                np.save(stream, np.array(sketches, np.uint8))
            shutil.move(draft, self.folder / pack)
            path = (self.folder / pack).with_suffix(".json")
            write_json(path, replace(catalogue, checksum=catalogue_checksum(path, catalogue)))
            write_packed(path.with_suffix(VERIFIED), stamp_of_pack(path))
        draft.unlink(missing_ok=True)

    def sketches(self, records: Sequence[Record]) -> np.ndarray:
        """[N, 256] tiny grey versions; see `near_duplicates.sketch`."""
        packs = {
            pack: np.load((self.folder / pack).with_suffix(".npy"))
            for pack in {record.original.pack for record in records}
        }
        return np.array([packs[record.original.pack][record.row] for record in records], np.uint8).reshape(
            -1, SKETCH_SIDE**2
        )

    def read(self, locations: Sequence[Location]) -> list[bytes]:
        found = {}
        ordered = sorted(set(locations), key=lambda location: (location.pack, location.offset))
        for pack, inside in groupby(ordered, key=lambda location: location.pack):
            with (self.folder / pack).open("rb", buffering=0) as stream:
                for location in inside:
                    if (data := read_record(stream, location)) is None:
                        (self.folder / pack).with_suffix(VERIFIED).unlink(missing_ok=True)
                        raise Damaged(self.folder / pack, "`convpipe run` will store its images again.")
                    found[location] = data
        return [found[location] for location in locations]

    def original(self, record: Record) -> bytes:
        return self.read([record.original])[0]

    def array(self, record: Record) -> np.ndarray:
        return arrays.decode(self.original(record)).reshape(record.shape)

    def image(self, record: Record, height: int, width: int, decoding: Decoding) -> Image.Image:
        """The quickest decoding that has the detail for that size."""
        scale, sides = max(height / record.height, width / record.width), (record.height, record.width)
        location = record.reduced if record.reduced and scale * max(sides) <= record.reduced_side else record.original
        return images.decode(self.read([location])[0], math.ceil(images.DETAIL * scale * min(sides)), decoding)

    def thumbnail(self, record: Record, side: int) -> Image.Image:
        """The image, shrunk to fit a square of that side."""
        image = images.decode(self.read([record.reduced or record.original])[0], side, Decoding(levels=record.levels))
        image.thumbnail((side, side))
        return image


def read_record(stream: IO[bytes], location: Location) -> bytes | None:
    """None if it is damaged."""
    stream.seek(location.offset)
    data = stream.read(location.length)
    return data if stream.read(CHECKSUM_BYTES) == _checksum(data) else None


def catalogue_checksum(path: Path, catalogue: Catalogue) -> int:
    content = to_json(replace(catalogue, checksum=None), defaults=False)  # so that a new field changes nothing
    return google_crc32c.value(content + path.with_suffix(".npy").read_bytes())


def stamp_of_pack(path: Path) -> bytes:
    return " ".join(stamp(path.with_suffix(part)) for part in PARTS).encode()


def _append(stream: IO[bytes], pack: str, data: bytes) -> Location:
    length = struct.pack("<Q", len(data))
    stream.write(length + _checksum(length))
    location = Location(pack, stream.tell(), len(data))
    stream.write(data + _checksum(data))
    return location


def _checksum(data: bytes) -> bytes:
    """TFRecord's masked CRC-32C."""
    crc = google_crc32c.value(data)
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)
