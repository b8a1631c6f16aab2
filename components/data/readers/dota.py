"""DOTA: on each line the four corners of a turned box in pixels, a class, and whether it is difficult."""

from convpipe.components.data.examples import Box, Listing
from convpipe.components.data.parsing.shapes import bounds, pairs
from convpipe.components.data.parsing.text_rows import read_text_rows
from convpipe.components.data.source import Source, class_name

ROW = rb"(?m)^\W*(\d[\d.]*[ \t,;]+-?){8}(?![eE][-+]?\d)[A-Za-z\x80-\xff]"
HEADERS = ("imagesource:", "gsd:")


def scan(source: Source) -> Listing | None:
    return read_text_rows(source, "dota", ROW, _box)


def _box(fields: list[str]) -> Box | None:
    if fields[0].lower().startswith(HEADERS):
        return None
    if len(fields) < 9:
        raise ValueError("it is not eight numbers and a class")
    *words, level = fields[8:] if len(fields) > 9 and fields[-1].isdecimal() else [*fields[8:], "0"]
    return Box(class_name(" ".join(words)), bounds(pairs(fields[:8])), difficult=int(level) > 0)
