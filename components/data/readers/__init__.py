"""The table of readers, in the order in which they are tried.

A reader is a module with `scan(source) -> Listing | None`, where None means "not my format". One whose images lie
in containers also has `unpack(shard, root)`, which yields each entry with its encoded image.
"""

from importlib import import_module
from types import ModuleType

from components.data.examples import Listing
from components.data.source import SCHEMES, Source
from components.errors import InputError

READERS = {
    "sample": "components.data.readers.sample",
    "tfds": "components.data.readers.tfds",
    "idx": "components.data.readers.idx",
    "folders": "components.data.readers.folders",
}


def reader(name: str) -> ModuleType:
    return import_module(READERS[name])


def scan(source: Source, format_name: str | None = None) -> Listing:
    if not source.target.startswith(SCHEMES) and not source.root.is_dir():
        raise InputError(f"{source.target}: no such folder or file. Check the path.")
    for name in [format_name] if format_name else READERS:
        if listing := reader(name).scan(source):
            return listing
    if format_name:
        raise InputError(f"{source.target}: not in the format '{format_name}'. Leave data.format out to infer it.")
    if source.file:
        raise InputError(f"{source.target}: not a config or a data set that convpipe reads. Give the data's folder.")
    found = "its images have no labels" if source.images else "it holds no images"
    raise InputError(f"{source.target}: {found}. Put the images in one folder a class, such as cat/ and dog/.")
