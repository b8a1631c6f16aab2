"""Pascal VOC: one XML file an image, beside it or apart."""

import math
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from convpipe.components.data.examples import Box, Finding, Labels, Listing
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.documents import read_xml
from convpipe.components.data.parsing.shapes import from_centre, turned
from convpipe.components.data.parsing.text import BadAnnotation, flag, frame_of, number
from convpipe.components.data.source import Source, class_name, stem_of


def scan(source: Source) -> Listing | None:
    names = [] if source.file else source.candidates(".xml")
    if not names:
        return None
    collector, recognised, sizeless = Collector(source), False, []
    for name in names:
        with collector.reading(name):
            if (parsed := parse(source.root / name)) is None:
                continue
            recognised, (labels, stated, states_zero) = True, parsed
            sizeless += [name] if states_zero else []
            # The XML's own name comes first: files get renamed in pairs, and the name inside goes stale.
            collector.add(collector.find(name, stem_of(name), stated), labels)
    if sizeless:
        message = (
            f"It states a size of 0, as do {len(sizeless):,} files in all. Their boxes are taken as pixels of the "
            "images as they are. Correct the size."
        )
        collector.findings.append(Finding("bad_box", sizeless[0], message, files=len(sizeless)))
    return collector.listing("voc", "detect") if recognised else None


def parse(path: Path) -> tuple[Labels, str, bool] | None:
    """The labels, the image's stated name, and whether its stated size is 0. None, if this is some other XML."""
    root = read_xml(path)
    if root.tag != "annotation":
        return None
    try:
        boxes = tuple(_box(element) for element in root.findall("object"))  # not its <part>s
    except ValueError as error:
        raise BadAnnotation(path, f"An object cannot be read: {error}. Correct it.") from error
    width, height = (root.findtext(f"size/{side}", "").strip() for side in ("width", "height"))
    return Labels(boxes=boxes, frame=frame_of(width, height)), root.findtext("filename", ""), "0" in (width, height)


def _box(element: Element) -> Box:
    name = class_name(element.findtext("name", ""))
    if not name:
        raise ValueError("it has no name")
    if (own := element.find("robndbox")) is not None:  # roLabelImg's, with the angle in radians
        corners = from_centre(*map(own.findtext, ("cx", "cy", "w", "h")))
        degrees: Any = math.degrees(number(own.findtext("angle")))
    else:
        x0, y0, x1, y1 = (number(element.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax"))
        corners, degrees = (x0, y0, x1, y1), element.findtext("attributes/attribute[name='rotation']/value")  # CVAT's
    return Box(name, turned(corners, degrees), difficult=flag(element.findtext("difficult")))
