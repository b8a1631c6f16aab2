"""The splits that the data brings, whatever its format: in lists, in tables, in folders at any depth, or in names."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from convpipe.components.data.examples import Entry, Listing, Split
from convpipe.components.data.parsing.columns import split_column, unclaimed
from convpipe.components.data.parsing.documents import read_document
from convpipe.components.data.parsing.finder import finder_of
from convpipe.components.data.parsing.tables import tables_of
from convpipe.components.data.parsing.text import BadAnnotation, read_lines
from convpipe.components.data.source import SPLIT_WORDS, Source, split_named, split_of, stem_of

LIST_SUFFIXES = (".txt", ".lst", ".list", ".csv", ".tsv")
ByImage = dict[str, list[Split]]  # by image


def with_given_splits(listing: Listing, source: Source) -> Listing:
    """A split that the labels state holds, except that a list may hold out some of the training images."""
    if not listing.entries:
        return listing
    listed, by_place, entries = _listed(listing, source), _by_place(listing.entries), []
    for entry in listing.entries:
        own: Sequence[Split | None] = listed.get(entry.name, [])
        if entry.split == "train":
            own = [split for split in own if split != "train"]
        if entry.split not in (None, "train") or not own:
            own = [entry.split or by_place.get(entry.name)]
        entries += [entry if split == entry.split else replace(entry, split=split) for split in dict.fromkeys(own)]
    return replace(listing, entries=entries)


def _by_place(entries: Sequence[Entry]) -> dict[str, Split | None]:
    """Alone among other folders, test/ is a split, but test_tube/ is not, and nor is a class called valid."""
    classes = {str(entry.labels.name).lower() for entry in entries}
    folders = {posixpath.dirname(entry.name) for entry in entries}
    parts = {folder: [part for part in folder.lower().split("/") if part not in classes] for folder in folders}
    splits = {folder: split_of("/".join(own)) for folder, own in parts.items()}
    if len(set(splits.values()) - {None}) < 2:
        splits = {folder: split for folder, split in splits.items() if SPLIT_WORDS.keys() & parts[folder]}
    if any(splits.values()):
        return {entry.name: splits.get(posixpath.dirname(entry.name)) for entry in entries}
    words = {entry.name: re.split("[^a-z]", stem_of(entry.name).lower())[0] for entry in entries}
    by_name = {name: None if word in classes else SPLIT_WORDS.get(word) for name, word in words.items()}
    return by_name if all(by_name.values()) and len(set(by_name.values())) > 1 else {}


def _listed(listing: Listing, source: Source) -> ByImage:
    labelling = set(listing.annotations.values())
    with_column = {table.name for table in tables_of(source) if split_column(table)[0] is not None}
    is_settled = listing.format == "yolo"  # it has marked the lists that data.yaml overrules
    lists = {
        name: split
        for name in ([] if source.file and not is_settled else source.files)
        if name.lower().endswith(LIST_SUFFIXES)
        and name not in labelling | with_column
        and not (is_settled and name in source.understood)
        if (split := split_named(stem_of(name))) and not source.is_sidecar(name) and "submission" not in name.lower()
    }
    source.understood.update(lists)
    # VOC has further lists for each class and task; the plain ones of ImageSets/Main count.
    plain_ones = [name for name in lists if stem_of(name).lower() in SPLIT_WORDS]
    chosen = [name for name in plain_ones if "main" in name.lower().split("/")] or plain_ones or list(lists)
    found = [(name, lists[name], _references(source, name)) for name in chosen]
    found += [
        part
        for name in source.marked(rb'(?i)"(train|val|test)\w*"\s*:\s*\[', ".json")
        for part in _mapped(source, name)
    ]
    for table in tables_of(source):
        place, splits = split_column(table)
        if place is not None and table.name not in labelling:
            source.understood.update([table.name] if not unclaimed(table, (), source.group_by) else [])
            found += [
                (table.name, split, [[cell]])
                for split, cell in zip(splits, table.column(table.file), strict=True)
                if split
            ]
    return _resolved(found, source)


def _references(source: Source, name: str) -> list[list[str]]:
    """For each line, the texts that may name its image."""
    table = next((one for one in tables_of(source) if one.name == name), None)
    if table:
        return [[cell] for cell in table.column(table.file)]
    return [[line, line.split()[0], line.strip('",;')] for _, line in read_lines(source.root / name)]


def _mapped(source: Source, name: str) -> list[tuple[str, Split, list[list[str]]]]:
    """From JSON such as {"train": [...], "test": [...]}."""
    document = read_document(source.root / name)
    parts = [
        (name, split, [[str(one)] for one in members])
        for key, members in (document.items() if isinstance(document, dict) else ())
        if (split := split_named(key)) and isinstance(members, list) and all(isinstance(one, str) for one in members)
    ]
    source.understood.update([name] if parts else [])
    return parts


def _resolved(found: list[tuple[str, Split, list[list[str]]]], source: Source) -> ByImage:
    splits: ByImage = defaultdict(list)
    files = defaultdict(set)
    for name, split, lines in found:
        for references in lines:
            matches = next(filter(None, (finder_of(source).find(one, name) for one in references)), [])
            if len(matches) == 1:
                splits[matches[0]].append(split)
                files[split].add(name)
            elif matches and split != "train":
                raise BadAnnotation(
                    source.root / name, f"'{references[0]}' could be {matches[0]} or {matches[1]}. Give its folder."
                )
    rivals = sorted(max(files.values(), key=len, default=()))
    if len(rivals) > 1 and 2 * sum(len(set(own)) > 1 for own in splits.values()) > len(splits):
        raise BadAnnotation(
            source.root / rivals[0], f"It splits the images otherwise than {rivals[1]}. Keep the lists of one fold."
        )
    return splits
