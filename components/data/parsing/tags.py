"""Whether the names that a file gives its images are one class each, or several labels."""

import csv
import json
from collections.abc import Collection
from contextlib import suppress

from convpipe.components.data.source import class_name

SEPARATORS = (";", "|", ",", " ")
A_FEW, COMMON = 3, 0.1  # of the images; fewer with several labels are mistakes
MULTILABEL = "multilabel"


def parted(cells: Collection[str], wanted: str | None) -> dict[str, list[str]]:
    """The labels in each distinct cell. "golden retriever" is one, since neither word occurs alone."""
    distinct = set(cells)
    lists = {cell: _listed(cell) for cell in distinct if cell.startswith("[") and cell.endswith("]")}
    whole = {cell: [cell] if cell else [] for cell in distinct}
    if wanted == "classify" or (lists and len(lists) == len(distinct - {""})):
        return whole | lists
    for separator in SEPARATORS:
        parts = {cell: [*dict.fromkeys(filter(None, map(str.strip, cell.split(separator))))] for cell in distinct}
        several = {cell: own for cell, own in parts.items() if len(own) > 1}
        known = {cell: own for cell, own in several.items() if distinct.issuperset(own)}
        # Where labels hardly come alone, they show by how freely they combine.
        vocabulary = {part for own in parts.values() for part in own}
        combine = len(distinct) >= 2 * len(vocabulary) and len(set(map(len, parts.values()))) > 1
        is_asked = wanted == MULTILABEL and separator != " "
        if several and (combine or is_asked or 2 * len(known) >= len(several)):
            if is_common(sum(cell in several for cell in cells), len(cells)) or wanted == MULTILABEL:
                return parts
            if separator != " ":  # a few images with two labels are conflicts, but a hot dog is no dog
                return whole | known
    return whole


def is_common(count: int, total: int) -> bool:
    return count > A_FEW and count >= COMMON * total


def _listed(cell: str) -> list[str]:
    """As Python or JSON write a list."""
    with suppress(ValueError):
        return [*dict.fromkeys(class_name(str(one)) for one in json.loads(cell))]
    fields = next(csv.reader([cell[1:-1]], quotechar="'", skipinitialspace=True), [])
    return [*dict.fromkeys(filter(None, map(class_name, fields)))]
