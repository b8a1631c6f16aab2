"""A table of images with their classes: in one column, in several, or with a column of 0 and 1 for each."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from convpipe.components.data.examples import Labels, Listing
from convpipe.components.data.parsing.accounting import LABEL_WORDS
from convpipe.components.data.parsing.class_lists import names_for
from convpipe.components.data.parsing.collector import WITHOUT_PLACES, Collector
from convpipe.components.data.parsing.columns import (
    LABEL_TITLES,
    YES,
    is_yes_or_no,
    looks_like_classes,
    rows_by_image,
    unclaimed,
)
from convpipe.components.data.parsing.finder import finder_of
from convpipe.components.data.parsing.names import may_be_classes
from convpipe.components.data.parsing.tables import Table, tables_of
from convpipe.components.data.parsing.tags import parted
from convpipe.components.data.readers import box_table
from convpipe.components.data.source import Source, class_name

NUMBERED_LABEL = re.compile(r"(label|class|tag|category)\d+")
BOX_AND_CLASS = re.compile(r"((\d+,){4}\d+)?")  # keras-yolo3's, which are no class names


def scan(source: Source) -> Listing | None:
    boxes = None if source.wanted in WITHOUT_PLACES else box_table.scan(source)
    return boxes or _scan_classes(source) or (box_table.scan(source) if source.wanted in WITHOUT_PLACES else None)


def _scan_classes(source: Source) -> Listing | None:
    collector = None
    for table in tables_of(source):
        if not box_table.has_boxes(table) and (labelled := _labels(table, source)):
            collector = collector or Collector(source)
            rows = [row | {"place": str(place)} for place, row in enumerate(table.rows({}))]
            collector.classes += labelled.classes
            for image, split, own in rows_by_image(collector, table, rows):
                names = tuple(dict.fromkeys(name for row in own for name in labelled.names[int(row["place"])]))
                collector.add(image, Labels(tags=names if names or labelled.may_be_none else None), split)
    return collector.listing("csv") if collector else None


class Labelled(NamedTuple):
    names: list[list[str]]  # of each row
    classes: list[str]  # in the order that the data states
    may_be_none: bool  # a row without any says that none applies


def _labels(table: Table, source: Source) -> Labelled | None:
    if (titled := table.titled(*LABEL_TITLES)) is not None:
        if (named := table.titled("classname")) is not None and all(map(str.isdecimal, table.column(titled))):
            titled = named
        # A table of credits has a category or tags too.
        may_be_notes = table.titles[titled] in ("category", "tags") and not LABEL_WORDS.search(table.name.lower())
        if may_be_notes and _has_class_folders(table, [titled], source):
            return None
        return _from_one_column(table, titled, source)
    free = unclaimed(table, (), source.group_by)
    if not table.has_header and any(all(map(BOX_AND_CLASS.fullmatch, table.column(place))) for place in free):
        return None
    if not free or _has_class_folders(table, free, source):
        return None  # `accounting` names it, unless the folders say the same
    numbered = [
        one for one in free if NUMBERED_LABEL.fullmatch(table.titles[one]) and not is_yes_or_no(table.column(one))
    ]
    if len(numbered) > 1:
        cells = zip(*map(table.column, numbered), strict=True)
        return Labelled([[class_name(cell) for cell in row if cell] for row in cells], [], True)
    flags = [place for place in free if is_yes_or_no(table.column(place))] if table.has_header else []
    others = [place for place in free if place not in flags and looks_like_classes(table.column(place))]
    if len(flags) > 1 and not others:
        classes = [class_name(table.header[place]) for place in flags]
        cells = zip(*map(table.column, flags), strict=True)
        return Labelled(
            [[name for name, cell in zip(classes, row, strict=True) if cell.lower() in YES] for row in cells],
            classes,
            True,
        )
    if not flags and len(free) == 1 and len(table.header) == 2 and _parts_repeat(table.column(free[0])):
        others = free
    if len(others + flags) != 1 or (not table.has_header and len(free) > 1):
        return None
    return _from_one_column(table, (others + flags)[0], source)


def _from_one_column(table: Table, place: int, source: Source) -> Labelled:
    cells = list(map(class_name, table.column(place)))
    # Open Images lists absent labels with a confidence of 0.
    if "labelname" in table.titles and (sure := table.titled("confidence")) is not None:
        cells = ["" if confidence == "0" else cell for cell, confidence in zip(cells, table.column(sure), strict=True)]
    names = names_for(set(cells), source, numbers=not table.has_header)
    parts = parted([names.get(cell, cell) for cell in cells], source.wanted)
    rows = [parts[names.get(cell, cell)] for cell in cells]
    return Labelled(rows, list(names.values()), "[]" in cells or any(len(row) > 1 for row in rows))


def _parts_repeat(cells: Sequence[str]) -> bool:
    """As in cells of several labels, which are seldom equal as a whole."""
    return (
        looks_like_classes([part for cell in cells for part in re.split("[;|, ]+", cell)]) and max(map(len, cells)) < 80
    )


def _has_class_folders(table: Table, columns: list[int], source: Source) -> bool:
    """Then a column that is not called a label may as well be a note on the images, such as their camera."""
    found = (finder_of(source).find(cell, table.name) for cell in table.column(table.file))
    folders = [posixpath.basename(posixpath.dirname(own[0])) if own else None for own in found]
    if source.file or source.format or not may_be_classes(set(filter(None, folders))):
        return False
    for places in (columns, *([place] for place in columns)):
        pairs = {(folder, *cells) for folder, *cells in zip(folders, *map(table.column, places), strict=True) if folder}
        if len(pairs) == len({pair[0] for pair in pairs}) == len({pair[1:] for pair in pairs}):
            source.understood.add(table.name)
    return True
