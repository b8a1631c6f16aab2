"""Labels in two formats. They may add up, split by split; where they disagree, neither is guessed at."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from convpipe.components.data.examples import Entry, Listing, Split
from convpipe.components.data.parsing.text import BadAnnotation
from convpipe.components.data.source import Source, split_of
from convpipe.components.errors import InputError


def with_rivals(listing: Listing, rivals: Iterator[Listing | None], source: Source) -> Listing:
    """`rivals` are the later readers' readings, which are made only if they could matter."""
    names_images = any(entry.labels.name for entry in listing.entries)
    if listing.entries and (names_images or any(one.kind == "orphan" for one in listing.findings)):
        with suppress(BadAnnotation):
            for rival in filter(None, rivals):
                if rival.task == listing.task and rival.format != "file_names":
                    listing = _with_other_splits(listing, rival)
                    if name := _contested(listing, rival):
                        raise InputError(
                            f"{source.target}: it has labels in two formats, '{listing.format}' and '{rival.format}', "
                            f"which differ on {name}. Keep one of them, or choose with data.format."
                        )
    return listing


def _split_of(entry: Entry) -> Split | None:
    return entry.split or split_of(posixpath.dirname(entry.name))


def _with_other_splits(listing: Listing, rival: Listing) -> Listing:
    ours, covered = {entry.name for entry in listing.entries}, set(map(_split_of, listing.entries))
    more = [entry for entry in rival.entries if _split_of(entry) not in (None, *covered) and entry.name not in ours]
    if not more or None in covered:
        return listing
    names, splits = {entry.name for entry in more}, set(map(_split_of, more))
    findings = [one for one in listing.findings if one.path not in names]
    findings += [one for one in rival.findings if one.lost and split_of(one.path) in splits]
    return replace(
        listing,
        entries=listing.entries + more,
        findings=findings,
        classes=listing.classes + rival.classes,
        undecided=[*(listing.undecided or ()), *sorted(names.intersection(rival.undecided or ()))],
        annotations=listing.annotations | {name: file for name, file in rival.annotations.items() if name in names},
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
