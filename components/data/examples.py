"""The records that pass from the readers to every later stage."""

import hashlib
from collections.abc import Sequence, Set
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Literal, NamedTuple

import numpy as np
from pydantic import Field

from convpipe.components.errors import Damaged
from convpipe.components.files import read_json_lines, to_json_lines, write_json, write_packed
from convpipe.components.ops.images import SUFFIXES
from convpipe.components.ops.pixels import Levels

Split = Literal["train", "validation", "test"]
SPLITS: tuple[Split, ...] = ("train", "validation", "test")
PRECEDENCE: tuple[Split | None, ...] = ("test", "validation", "train", None)  # a leak is dropped from the later
LISTING_FILE = "listing.json.gz"
PACKS_USED = "packs.json"  # beside an index
UNLABELLED = "unlabelled"  # in place of a task, for data that needs no labels
FRACTIONS = (1.0, 1.0)
Shard = dict[str, str | int]


@dataclass(frozen=True, slots=True)
class Box:
    name: str
    corners: tuple[float, float, float, float]
    crowd: bool = False
    difficult: bool = False
    area: float | None = None  # of the object's mask, where COCO states it

    @property
    def is_optional(self) -> bool:
        """It need not be found, and is not trained on."""
        return self.crowd or self.difficult


class Point(NamedTuple):
    name: str
    place: tuple[float, float] | None  # None where it is not labelled


@dataclass(frozen=True, slots=True)
class Labels:
    """Everything a reader knows of an image; a task uses the part that it needs."""

    name: str | None = None
    boxes: tuple[Box, ...] = ()
    # The width and height that the annotation says its positions refer to; FRACTIONS if they are shares of the image.
    # Once validated, positions are in pixels of the upright image, and this is None.
    frame: tuple[float, float] | None = None
    points: tuple[Point, ...] = ()  # of one object; they are its classes, and a box then only gives its size
    identity: str | None = None  # whom or what it shows, where the model is to be used on others
    tags: tuple[str, ...] | None = None  # for `multilabel`: all that apply, which may be none
    flip: tuple[int, ...] = ()  # the place of each point's partner in a mirror, where the data states it
    by_model: bool = False  # a model gave them, and nobody has confirmed them

    def class_names(self) -> list[str]:
        if self.tags is not None:
            return list(self.tags)
        if self.points:
            return [point.name for point in self.points if point.place]
        return [box.name for box in self.boxes] if self.name is None else [self.name]


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    path: str  # relative to the data's folder until it is shown
    message: str  # the cause and the remedy
    lost: bool = False  # a labelled example had to be left out
    other: str | None = None  # the image that this one is compared with
    proposed: Labels | None = None  # for a suspect
    files: int = 1  # how many need fixing; one finding may speak of many, or be no file's fault

    @classmethod
    def unreadable(cls, path: str, cause: str) -> "Finding":
        remedy = "Save it again as JPEG or PNG" if Path(path).suffix.lower() in SUFFIXES else "Mend it"
        return cls("unreadable", path, f"Left out because {cause}. {remedy}, or remove it.", lost=True)


@dataclass(frozen=True, slots=True)
class Entry:
    """An image that a reader found."""

    name: str  # its path from the data's folder
    labels: Labels
    split: Split | None = None  # the user's own
    id: str = ""  # of the content; filled in when the run is frozen
    group: str | None = None  # from the column that data.group_by names


@dataclass(frozen=True)
class Correction:
    """What a person decided about one image in `convpipe review`."""

    path: str  # from the data's folder
    id: str  # of its content
    action: Literal["keep", "relabel", "drop"]
    was: Labels | None = None  # it holds only while the data still says this. None: the image is not in the data
    labels: Labels | None = None  # the new ones


@dataclass(frozen=True)
class Listing:
    """What a run will read: loose image files, or shards of containers that the reader unpacks at ingest."""

    format: str
    task: str  # the first that its labels are for
    entries: list[Entry] = field(default_factory=list)
    shards: list[Shard] = field(default_factory=list)
    containers: dict[str, str] = field(default_factory=dict)  # path -> content id
    findings: list[Finding] = field(default_factory=list)
    modality: Annotated[str, Field(alias="kind")] = "image"
    classes: list[str] = field(default_factory=list)  # in the order that the data states, if it does
    # The entries that have no box or point where the format cannot say whether they were labelled. None: not recorded.
    undecided: list[str] | None = None
    annotations: dict[str, str] = field(default_factory=dict)  # by image, the file that holds its labels
    corrections: list[Correction] = field(default_factory=list)

    @classmethod
    def load(cls, folder: Path) -> "Listing":
        return read_json_lines(folder / LISTING_FILE, cls, "entries")

    @classmethod
    def load_if_sound(cls, folder: Path) -> "Listing | None":
        try:
            return cls.load(folder)
        except Damaged:
            return None


@dataclass(frozen=True, slots=True)
class Location:
    pack: str
    offset: int
    length: int


@dataclass(frozen=True, slots=True)
class Record:
    """One content in the packs."""

    id: str
    width: int  # upright
    height: int
    orientation: int  # its EXIF tag
    row: int  # in its pack
    original: Location
    reduced: Location | None = None  # a copy within data.max_side, which is quicker to train on
    reduced_side: int = 0
    shape: tuple[int, ...] = ()  # of a signal or a volume, with its channels; height and width are its first two
    levels: Levels | None = None  # the least and the greatest value of a 16-bit image

    @property
    def modality(self) -> str:
        return {0: "image", 2: "signal", 4: "volume"}[len(self.shape)]

    @property
    def channels(self) -> int:
        return self.shape[-1] if self.shape else 3


@dataclass(frozen=True, slots=True)
class Example:
    name: str
    labels: Labels
    split: Split | None
    record: Record
    group: str | None = None
    copies: tuple[str, ...] = ()  # the content ids of the copies that it stands for, and those that it had before

    def in_split(self, split: Split | None) -> "Example":
        return Example(self.name, self.labels, split, self.record, self.group, self.copies)  # `replace` is slow

    def marks(self) -> tuple[str, ...]:
        """What a model that trains on it has seen."""
        return self.record.id, *self.copies, *filter(None, [self.labels.identity])

    def is_among(self, ids: Set[str]) -> bool:
        return not ids.isdisjoint(self.marks())


@dataclass(frozen=True)
class Index:
    """The content of an ingest or a validate artifact."""

    examples: list[Example]
    findings: list[Finding]
    classes: list[str] = field(default_factory=list)
    drawn: list[Split] = field(default_factory=list)  # the held-out splits that the data did not bring
    reviewed: list[str] = field(default_factory=list)  # the content ids of the images that a correction applied to

    def split(self, name: Split) -> list[Example]:
        return [example for example in self.examples if example.split == name]

    def new_to(self, trained_on: Set[str]) -> "Index":
        """The index without the validation and test examples that a model has trained on."""
        kept = [one for one in self.examples if one.split == "train" or not one.is_among(trained_on)]
        return replace(self, examples=kept)

    def save(self, folder: Path) -> None:
        write_packed(folder / "index.json.gz", b"".join(to_json_lines(self, "examples")))
        write_json(folder / PACKS_USED, sorted({example.record.original.pack for example in self.examples}), list[str])

    @classmethod
    def load(cls, folder: Path) -> "Index":
        return read_json_lines(folder / "index.json.gz", cls, "examples")


def content_id(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def file_id(path: Path) -> str:
    """`content_id` of a file, without holding it in memory."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:32]


def image_sizes(examples: Sequence[Example]) -> np.ndarray:
    """[N, 2] heights and widths."""
    return np.array([(example.record.height, example.record.width) for example in examples], np.int32)
