"""dlib's imglab XML: one file, with boxes for each image, and perhaps their parts as points."""

from xml.etree.ElementTree import Element

from convpipe.components.data.classes import natural_order
from convpipe.components.data.examples import Box, Labels, Listing, Point
from convpipe.components.data.parsing.collector import OBJECT, Collector
from convpipe.components.data.parsing.documents import read_xml
from convpipe.components.data.parsing.shapes import from_corner
from convpipe.components.data.parsing.text import flag, number
from convpipe.components.data.source import Source, class_name, split_of


def scan(source: Source) -> Listing | None:
    names = source.marked(rb"(?is)<dataset[\s>].*<images", ".xml")
    if not names:
        return None
    collector = Collector(source)
    for name in names:
        for element in read_xml(source.root / name).findall("images/image"):
            image = collector.find(name, element.get("file", ""))
            if not len(element):  # imglab lists all images before any is labelled
                collector.undecided.add(image)
            with collector.labelling(image, name):
                collector.add(image, _labels(element), split_of(name))
    return collector.listing("imglab")


def _labels(image: Element) -> Labels:
    boxes, points = [], list[Point]()
    for box in image.findall("box"):
        corners = from_corner(*(box.attrib[key] for key in ("left", "top", "width", "height")))
        is_optional = flag(box.get("ignore")) or flag(box.get("difficult"))
        boxes.append(Box(class_name(box.findtext("label", "")) or OBJECT, corners, difficult=is_optional))
        parts = {part.attrib["name"]: (number(part.get("x")), number(part.get("y"))) for part in box.findall("part")}
        points += [Point(name, parts[name]) for name in natural_order(parts)]
    return Labels(boxes=tuple(boxes), points=tuple(points))
