"""Data that could be read in two ways, or whose labels are in a form that no reader takes. Neither is guessed at."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from convpipe.components.data.examples import Finding, Listing
from convpipe.components.data.parsing.finder import Finder
from convpipe.components.data.parsing.text import BadAnnotation
from convpipe.components.data.source import Source, split_named
from convpipe.components.errors import InputError

PROBED, HEAD_BYTES = 20, 8192
# suffix, a mark of the format, its name
FOREIGN = (
    (".xml", b"<annotations", "CVAT's own XML"),
    (".json", b'"shapes"', "LabelMe's JSON"),
    (".json", b'"from_name"', "Label Studio's own JSON"),
)
HEADERS = "file,label or filename,class,xmin,ymin,xmax,ymax"


def unambiguous(listing: Listing, rivals: Iterator[Listing | None], source: Source) -> Listing:
    """`rivals` are the later readers' readings, which are made only if they could matter."""
    if listing.format == "folders":
        return _unambiguous_folders(listing, source)
    names_images = any(entry.labels.name for entry in listing.entries)
    if listing.entries and (names_images or any(one.kind == "orphan" for one in listing.findings)):
        with suppress(BadAnnotation):
            for rival in filter(None, rivals):
                if rival.task == listing.task and (name := _contested(listing, rival)):
                    raise InputError(
                        f"{source.target}: it has labels in two formats, '{listing.format}' and '{rival.format}', "
                        f"which differ on {name}. Keep one of them, or choose with data.format."
                    )
    return listing


def refuse_unread_labels(source: Source) -> None:
    _refuse_foreign_formats(source)
    if table := _table_of_images(source):
        raise InputError(
            f"{source.root / table}: it names the images, but no column is known as their label. "
            f"Give it the header {HEADERS}, or set data.format=folders if the folders are the classes."
        )


def _contested(listing: Listing, rival: Listing) -> str | None:
    """An image that only the rival has boxes for, or that it puts into another of the same classes."""
    ours = {entry.name: entry.labels for entry in listing.entries}
    classes = {labels.name for labels in ours.values()} - {None}
    spoilt = any(finding.lost for finding in listing.findings)  # then some are missing for a reason that is known
    for entry in rival.entries:
        if entry.name in ours:
            if entry.labels.name in classes - {ours[entry.name].name}:
                return entry.name
        elif entry.labels.boxes and not spoilt:
            return entry.name
    return None


def _unambiguous_folders(listing: Listing, source: Source) -> Listing:
    classes = {str(entry.labels.name) for entry in listing.entries}
    if len(classes) < 2 or any("image" in name.lower() or split_named(name) for name in classes):
        refuse_unread_labels(source)  # these folders do not look like classes
    _refuse_foreign_formats(source)
    if table := _table_of_images(source):
        message = (
            f"It names the images, but the folders are taken as the classes. To use it, give it the header {HEADERS}."
        )
        return replace(listing, findings=[*listing.findings, Finding("orphan", table, message)])
    return listing


def _refuse_foreign_formats(source: Source) -> None:
    for suffix, mark, title in FOREIGN:
        for name in source.candidates(suffix)[:PROBED]:
            if mark in _head(source, name):
                raise InputError(
                    f"{source.root / name}: {title} is not read. Export the labels as COCO, Pascal VOC or YOLO, "
                    "or set data.format=folders if the folders are the classes."
                )


def _table_of_images(source: Source) -> str | None:
    tables = [name for name in source.candidates(".csv", ".tsv") if "submission" not in name.lower()][:PROBED]
    finder = Finder(source.images if tables else [])
    for name in tables:
        rows = [re.split(r'[,;\t|"]', line) for line in _head(source, name).decode(errors="replace").splitlines()[1:6]]
        if rows and all(any(finder.find(cell, name) for cell in row if cell) for row in rows):
            return name
    return None


def _head(source: Source, name: str) -> bytes:
    with suppress(OSError), (source.root / name).open("rb") as stream:
        return stream.read(HEAD_BYTES)
    return b""
