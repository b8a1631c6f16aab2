"""What the columns of a table mean: by their titles, or else by what they hold."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from convpipe.components.data.examples import SPLITS, Split
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.tables import Table, plain
from convpipe.components.data.parsing.text import BadAnnotation
from convpipe.components.data.source import SPLIT_WORDS, split_named, split_of

LABEL_TITLES = ("label", "class", "classname", "labelname", "category", "labels", "tags", "classes", "target", "choice")
SPLIT_TITLES = ("split", "set", "subset", "usage", "partition")
# These say something about an image, but never what it shows.
NOTES = re.compile(
    r"|unnamed\d*|index|id|(image|img|patient|user|annotation|task|study|series|lesion|video)id|author.*|photographer|licen[cs]e|credits?|source|.*url|captions?|text|description|title|"
    r"comments?|notes?|date.*|.*time.*|.*size|(image|img)?(width|height)|.*md5|sha\d*|confidence|score|k?fold|rotation|"
    r"unlabell?ed|isoccluded|istruncated|isdepiction|isinside"
)
YES, NO = {"1", "1.0", "true", "yes"}, {"0", "0.0", "-1", "false", "no", ""}


def split_column(table: Table) -> tuple[int | None, list[Split | None]]:
    """The column that gives the splits, if any, and each row's split. The table's name may give it too."""
    own = split_of(table.name)
    for place, title in enumerate(table.titles):
        if place == table.file or title in LABEL_TITLES:
            continue
        cells = table.column(place)
        values = {cell.lower() for cell in cells}
        if (flagged := split_named(title.removeprefix("is"))) and values <= YES | NO:  # fastai's is_valid
            other: Split = "test" if flagged == "train" else "train"
            return place, [flagged if cell.lower() in YES else other for cell in cells]
        if title == "partition" and values <= {"0", "1", "2"}:  # as CelebA numbers them
            return place, [SPLITS[int(cell)] for cell in cells]
        if (
            title in SPLIT_TITLES
            or (values - {""} and values <= {"", *SPLIT_WORDS} and len(table.titles) > 2)
            or (len(values) > 1 and values <= SPLIT_WORDS.keys())
        ):
            for (line, _), cell in zip(table.lines, cells, strict=True):
                if cell and not split_named(cell):
                    raise BadAnnotation(
                        table.path, f"Line {line}: '{cell}' is no split. Write train, validation or test."
                    )
            return place, [split_named(cell) or own for cell in cells]
    return None, [own] * len(table.lines)


def rows_by_image(
    collector: Collector, table: Table, rows: list[dict[str, str]]
) -> Iterator[tuple[str | None, Split | None, list[dict[str, str]]]]:
    group = table.titled(plain(collector.source.group_by)) if collector.source.group_by else None
    groups = table.column(group) if group is not None else [""] * len(rows)
    by_image: dict[tuple[str, Split | None], list[dict[str, str]]] = defaultdict(list)
    for row, split, name in zip(rows, split_column(table)[1], groups, strict=True):
        by_image[row["file"], split].append(row | {"group": name})
    # Open Images' tables list millions of images, of which people fetch a few.
    is_catalogue = {"imageid", "labelname"} <= set(table.titles)
    for (reference, split), own in by_image.items():
        if is_catalogue and not collector.finder.find(reference, table.name):
            continue
        image = collector.find(table.name, reference)
        if own[0]["group"]:
            collector.groups[image] = own[0]["group"]
        yield image, split, own


def unclaimed(table: Table, taken: Iterable[int | None], group_by: str | None) -> list[int]:
    """The columns that could hold labels."""
    taken = {table.file, split_column(table)[0], table.titled(plain(group_by)) if group_by else None, *taken}
    return [
        place
        for place, title in enumerate(table.titles)
        if place not in taken
        and not (table.has_header and NOTES.fullmatch(title) and title not in ("classid", "labelid", "categoryid"))
    ]


def is_yes_or_no(cells: Sequence[str]) -> bool:
    return any(cells) and {cell.lower() for cell in cells} <= YES | NO


def looks_like_classes(cells: Sequence[str]) -> bool:
    """Its values repeat, and none is a fraction."""
    values = set(cells) - {""}
    repeats = 0 < len(values) <= max(2, len(cells) / 2)
    return repeats and not any(re.fullmatch(r"-?\d*[.,]\d*[1-9]\d*", value) or value[0] == "{" for value in values)
