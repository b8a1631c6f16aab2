"""The table of readers, in the order in which they are tried.

A reader is a module with `scan(source) -> Listing | None`, where None means "not my format". One whose images lie
in containers also has `unpack(shard, root)`, which yields each entry with its encoded image.
"""

from importlib import import_module
from types import ModuleType

from convpipe.components.data.examples import UNLABELLED, Listing
from convpipe.components.data.parsing.ambiguity import refuse_unread_labels, unambiguous
from convpipe.components.data.source import SCHEMES, Source
from convpipe.components.errors import InputError
from convpipe.components.runtime.plugins import installed

READERS = {
    "sample": "convpipe.components.data.readers.sample",
    "tfds": "convpipe.components.data.readers.tfds",
    "idx": "convpipe.components.data.readers.idx",
    "numpy": "convpipe.components.data.readers.arrays",
    "npy_folders": "convpipe.components.data.readers.array_folders",
    "ucr": "convpipe.components.data.readers.ucr",
    "photos": "convpipe.components.data.readers.photos",
    "pts": "convpipe.components.data.readers.pts",
    "coco_keypoints": "convpipe.components.data.readers.keypoints",
    "points_csv": "convpipe.components.data.readers.point_table",
    "coco": "convpipe.components.data.readers.coco",
    "voc": "convpipe.components.data.readers.voc",
    "yolo": "convpipe.components.data.readers.yolo",
    "csv": "convpipe.components.data.readers.table",
    "folders": "convpipe.components.data.readers.folders",
}


def all_readers() -> dict[str, str]:
    """Readers of other packages come first, since nearly any data would also pass for class folders."""
    return installed("readers") | READERS


def reader(name: str) -> ModuleType:
    return import_module(all_readers()[name])


def scan(source: Source, format_name: str | None = None) -> Listing:
    """The first reading of the data that has the wanted labels."""
    if not source.target.startswith(SCHEMES) and not source.root.is_dir():
        raise InputError(f"{source.target}: no such folder or file. Check the path.")
    other = None
    names = [format_name] if format_name else list(all_readers())
    for place, name in enumerate(names, start=1):
        listing = reader(name).scan(source)
        if listing and source.wanted in (None, UNLABELLED, listing.task):
            rivals = (reader(rival).scan(source) for rival in names[place:])
            return listing if format_name else unambiguous(listing, rivals, source)
        other = other or listing
    refuse_unread_labels(source)
    if other:
        raise InputError(
            f"{source.target}: its labels (format '{other.format}') are for the task '{other.task}', "
            f"not for '{source.wanted}'. Give other data, or change the task."
        )
    if format_name:
        raise InputError(f"{source.target}: not in the format '{format_name}'. Leave data.format out to infer it.")
    if source.file:
        raise InputError(f"{source.target}: not a config or a data set that convpipe reads. Give the data's folder.")
    found = "its images have no labels" if source.images else "it holds no images"
    raise InputError(
        f"{source.target}: {found}. Put the images in one folder a class, such as cat/ and dog/, "
        "or add their labels in the COCO, Pascal VOC, YOLO or CSV format."
    )
