"""Formats with one text file an image, and one named box on each line."""

import posixpath
import re
from collections.abc import Callable

from convpipe.components.data.examples import Box, Labels, Listing
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.text import BadAnnotation, fields_of, read_lines
from convpipe.components.data.source import Source, stem_of


def read_text_rows(
    source: Source, format_name: str, row: bytes, box_of: Callable[[list[str]], Box | None]
) -> Listing | None:
    """`row` is the pattern of a line. `box_of` gets a line's fields, and raises ValueError."""
    folders = {posixpath.dirname(name) for name in source.marked(row, ".txt") if source.is_sidecar(name)}
    if source.file or not folders:
        return None
    collector = Collector(source)
    for name in source.candidates(".txt"):
        if posixpath.dirname(name) in folders and (source.is_sidecar(name) or re.search(row, source.head(name))):
            with collector.reading(name):
                boxes = []
                for count, line in read_lines(source.root / name):
                    try:
                        boxes.append(box_of(fields_of(line)))
                    except ValueError as error:
                        raise BadAnnotation(source.root / name, f"Line {count}: {error}. Correct it.") from error
                collector.add(collector.find(name, stem_of(name)), Labels(boxes=tuple(filter(None, boxes))))
    return collector.listing(format_name, "detect")
