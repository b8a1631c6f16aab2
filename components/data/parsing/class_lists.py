"""Files that list the names of the classes."""

import csv
from collections.abc import Set
from contextlib import suppress

from convpipe.components.data.parsing.tables import tables_of
from convpipe.components.data.parsing.text import BadAnnotation, read_class_names, read_text
from convpipe.components.data.source import Source, class_name, stem_of

CLASS_LISTS = ("classes.txt", "labels.txt", ".names", "_darknet.labels", "synsets.txt", "class_names.txt")


def class_list(source: Source) -> list[str]:
    """The names in the data's one such file, without the numbers that may stand before them."""
    tables = {table.name for table in tables_of(source)}
    files = [name for name in source.files if name.lower().endswith(CLASS_LISTS) and not source.is_sidecar(name)]
    lists = set()
    for name in set(files) - tables:
        with suppress(BadAnnotation):
            lists.add(tuple(read_class_names(source.root / name)))
    names = list(lists.pop()) if len(lists) == 1 else []
    for first in (0, 1):
        if names and all(name.split()[0] == str(number) and " " in name for number, name in enumerate(names, first)):
            return [name.split(maxsplit=1)[1] for name in names]
    return names


def names_for(labels: Set[str], source: Source, numbers: bool) -> dict[str, str]:
    """The names that stand for Open Images' ids or, with `numbers`, for class numbers, where the data has them."""
    if any(label.startswith("/m/") for label in labels):
        files = [name for name in source.files if name.lower().endswith(".csv") and "class" in stem_of(name).lower()]
        rows = (row for name in files for row in csv.reader(read_text(source.root / name).splitlines()))
        return {row[0]: class_name(row[1]) for row in rows if len(row) == 2 and row[0] in labels}
    listed = class_list(source) if numbers and all(map(str.isdecimal, labels)) else []
    for first in (0, 1):  # only the lowest or the highest number can tell where the count starts
        names = {str(number): name for number, name in enumerate(listed, first)}
        if labels <= names.keys() and str(len(listed) * first) in labels:
            return names
    return {}
