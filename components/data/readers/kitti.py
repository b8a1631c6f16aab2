"""KITTI: on each line a class and 14 numbers, of which the fourth to the seventh are the box."""

from convpipe.components.data.examples import Box, Listing
from convpipe.components.data.parsing.text import number
from convpipe.components.data.parsing.text_rows import read_text_rows
from convpipe.components.data.source import Source, class_name

ROW = rb"(?m)^\W*[A-Za-z][^\s,;]*([ \t,;]+-?[\d.,eE+-]+){14}"
NUMBERS = 14  # a score may follow


def scan(source: Source) -> Listing | None:
    return read_text_rows(source, "kitti", ROW, _box)


def _box(fields: list[str]) -> Box | None:
    if len(fields) - 1 not in (NUMBERS, NUMBERS + 1):
        raise ValueError(f"it has {len(fields)} fields, and KITTI has a class and {NUMBERS} numbers")
    x0, y0, x1, y1 = map(number, fields[4:8])
    return None if fields[0].lower() == "dontcare" else Box(class_name(fields[0]), (x0, y0, x1, y1))
