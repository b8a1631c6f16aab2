"""The table of readers, in the order in which they are tried.

A reader is a module with `scan(source) -> Listing | None`, where None means "not my format". One whose images lie
in containers also has `unpack(shard, root)`, which yields each entry with its encoded image.
"""

from dataclasses import replace
from importlib import import_module
from types import ModuleType

from convpipe.components.data.examples import UNLABELLED, Listing
from convpipe.components.data.parsing.accounting import GUESSED, accounted, companion_findings, refuse_unread_labels
from convpipe.components.data.parsing.class_lists import class_list
from convpipe.components.data.parsing.given_splits import with_given_splits
from convpipe.components.data.parsing.rivals import with_rivals
from convpipe.components.data.parsing.tags import MULTILABEL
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
    "parquet": "convpipe.components.data.readers.parquet",
    "photos": "convpipe.components.data.readers.photos",
    "pts": "convpipe.components.data.readers.pts",
    "coco_keypoints": "convpipe.components.data.readers.keypoints",
    "label_studio": "convpipe.components.data.readers.label_studio",
    "via": "convpipe.components.data.readers.via",
    "points_csv": "convpipe.components.data.readers.point_table",
    "coco": "convpipe.components.data.readers.coco",
    "voc": "convpipe.components.data.readers.voc",
    "cvat": "convpipe.components.data.readers.cvat",
    "labelme": "convpipe.components.data.readers.labelme",
    "createml": "convpipe.components.data.readers.createml",
    "imglab": "convpipe.components.data.readers.imglab",
    "kitti": "convpipe.components.data.readers.kitti",
    "dota": "convpipe.components.data.readers.dota",
    "yolo": "convpipe.components.data.readers.yolo",
    "csv": "convpipe.components.data.readers.table",
    "folders": "convpipe.components.data.readers.folders",
    "file_names": "convpipe.components.data.readers.file_names",
}


def all_readers() -> dict[str, str]:
    """Readers of other packages come first, since nearly any data would also pass for class folders."""
    return installed("readers") | READERS


def reader(name: str) -> ModuleType:
    return import_module(all_readers()[name])


def scan(source: Source) -> Listing:
    """The first reading of the data that has the wanted labels."""
    if not source.target.startswith(SCHEMES) and not source.root.is_dir():
        raise InputError(f"{source.target}: no such folder or file. Check the path.")
    other, format_name = None, source.format
    names = [format_name] if format_name else list(all_readers())
    for place, name in enumerate(names, start=1):
        listing = reader(name).scan(source)
        if listing and name == "folders" and not format_name and len({one.labels.name for one in listing.entries}) < 2:
            listing = reader("file_names").scan(source) or listing
        if listing and (
            source.wanted in (None, UNLABELLED, listing.task)
            or (source.wanted, listing.task) == (MULTILABEL, "classify")
        ):
            if not format_name:
                listing = with_rivals(listing, (reader(rival).scan(source) for rival in names[place:]), source)
            return _completed(listing, source)
        other = other or listing
    if not format_name and (other is None or other.format in GUESSED):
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
        "or add their labels in one of the formats of docs/data.md."
    )


def _completed(listing: Listing, source: Source) -> Listing:
    """With what is found in the same way for all formats."""
    if not listing.entries or listing.task == UNLABELLED or listing.modality != "image":
        return listing
    listing = with_given_splits(listing, source)
    listing = listing if source.format else accounted(listing, source)
    return replace(
        listing, findings=listing.findings + companion_findings(source), classes=listing.classes or class_list(source)
    )
