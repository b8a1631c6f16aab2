"""iBUG's .pts files: one an image, with a point on each line."""

import posixpath
import re
from pathlib import Path

from convpipe.components.data.examples import Labels, Listing, Point
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.text import BadAnnotation, fields_of, number, read_lines
from convpipe.components.data.source import Source

FIRST_CENTRE = 1  # the place that the format gives the middle of the top left pixel; ours is 0.5


def scan(source: Source) -> Listing | None:
    names = [] if source.file else source.candidates(".pts")
    if not names:
        return None
    collector = Collector(source)
    for name in names:
        with collector.reading(name):
            labels = Labels(points=_points(source.root / name))
            collector.add(collector.find(name, posixpath.basename(name)[:-4]), labels)
    return collector.listing("pts", "landmarks")


def _points(path: Path) -> tuple[Point, ...]:
    stated, places = None, []
    for count, line in read_lines(path):
        if found := re.match(r"n_points\W*(\d+)", line, re.IGNORECASE):
            stated = int(found[1])
        elif (stated is not None or not line[0].isalpha()) and (fields := fields_of(line.strip("{} \t"))):
            try:
                x, y = map(number, fields)
            except ValueError as error:
                raise BadAnnotation(path, f"Line {count} is not two numbers. Correct it.") from error
            places.append(None if (x, y) == (-1, -1) else (x - FIRST_CENTRE + 0.5, y - FIRST_CENTRE + 0.5))
    if stated != len(places) and (stated is not None or not places):
        raise BadAnnotation(path, f"It has {len(places)} points, which is not what n_points says. Correct it.")
    return tuple(Point(str(n), place) for n, place in enumerate(places, start=1))
