"""Pascal VOC: one XML file an image, beside it or apart, with or without ImageSets."""

from pathlib import Path, PurePosixPath
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException, ElementTree

from convpipe.components.data.examples import Box, Labels, Listing
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.text import BadAnnotation, flag, frame_of, number, read_bytes
from convpipe.components.data.source import Source, class_name


def scan(source: Source) -> Listing | None:
    names = [] if source.file else source.candidates(".xml")
    if not names:
        return None
    collector, recognised = Collector(source), False
    for name in names:
        with collector.reading(name):
            if (parsed := parse(source.root / name)) is not None:
                recognised, (labels, stated) = True, parsed
                # The XML's own name comes first: files get renamed in pairs, and the name inside goes stale.
                collector.add(collector.find(name, PurePosixPath(name).stem, stated), labels)
    if not recognised:
        return None
    collector.read_split_lists()
    return collector.listing("voc", "detect")


def parse(path: Path) -> tuple[Labels, str] | None:
    """The labels and the image's stated name, or None if this is some other XML."""
    try:
        root = ElementTree.fromstring(read_bytes(path).lstrip())
    except DefusedXmlException as error:
        raise BadAnnotation(path, "It declares XML entities, which are not read. Export it without.") from error
    except (ParseError, ValueError, LookupError) as error:
        raise BadAnnotation(path, f"It is not valid XML ({error}). Export it again.") from error
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].lower()
    if root.tag != "annotation":
        return None
    try:
        boxes = tuple(_box(element) for element in root.findall("object"))  # not its <part>s
    except ValueError as error:
        raise BadAnnotation(path, f"An object cannot be read: {error}. Correct it.") from error
    frame = frame_of(root.findtext("size/width"), root.findtext("size/height"))
    return Labels(boxes=boxes, frame=frame), root.findtext("filename", "")


def _box(element: Element) -> Box:
    name = class_name(element.findtext("name", ""))
    if not name:
        raise ValueError("it has no name")
    x0, y0, x1, y1 = (number(element.findtext(f"bndbox/{side}")) for side in ("xmin", "ymin", "xmax", "ymax"))
    return Box(name, (x0, y0, x1, y1), difficult=flag(element.findtext("difficult")))
