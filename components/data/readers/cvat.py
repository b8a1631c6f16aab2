"""CVAT's own XML: one file, with shapes and tags for each image, or with tracks through the frames of a video."""

from xml.etree.ElementTree import Element

from convpipe.components.data.examples import Box, Labels, Listing, Point
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.documents import read_xml
from convpipe.components.data.parsing.shapes import Corners, bounds, ellipse, from_corner, turned
from convpipe.components.data.parsing.text import flag, frame_of, number
from convpipe.components.data.source import Source, class_name, split_named, split_of


def scan(source: Source) -> Listing | None:
    names = source.marked(rb"(?i)<annotations[\s>]", ".xml")
    if not names:
        return None
    collector = Collector(source)
    for name in names:
        root = read_xml(source.root / name)
        source.understood.add(name)
        collector.classes += [class_name(one.text or "") for one in root.findall("meta//labels/label/name")]
        for element in root.findall("image") or _frames(root):
            subset, reference = element.get("subset", ""), element.get("name", "")
            image = collector.find(name, f"{subset}/{reference}" if subset else reference, reference)
            if not len(element):
                collector.undecided.add(image)
            with collector.labelling(image, name):
                collector.add(image, _labels(element), split_named(subset) or split_of(name))
    return collector.listing("cvat")


def _frames(root: Element) -> list[Element]:
    """A video's tracks, as one <image> a frame."""
    frames: dict[str, Element] = {}
    for track in root.findall("track"):
        for shape in track:
            name, subset = f"frame_{shape.get('frame', ''):0>6}", track.get("subset", "")
            frame = frames.setdefault(f"{subset}/{name}", Element("image", name=name, subset=subset))
            if not flag(shape.get("outside")):
                shape.set("label", track.get("label", ""))
                frame.append(shape)
    return list(frames.values())


def _labels(image: Element) -> Labels:
    boxes, points, tags = [], list[Point](), []
    for shape in image:
        name = class_name(shape.attrib["label"])
        if shape.tag == "tag":
            tags.append(name)
        elif shape.tag == "skeleton":
            points += [
                Point(class_name(one.attrib["label"]), None if flag(one.get("outside")) else _places(one)[0])
                for one in shape.findall("points")
            ]
        elif shape.tag == "points":
            places = _places(shape)
            points += [Point(f"{name} {n}" if len(places) > 1 else name, place) for n, place in enumerate(places, 1)]
        else:
            boxes.append(Box(name, _bounds(shape)))
    frame = frame_of(image.get("width"), image.get("height"))
    return Labels(boxes=tuple(boxes), frame=frame, points=tuple(points), tags=tuple(tags) or None)


def _bounds(shape: Element) -> Corners:
    given = shape.attrib
    if shape.tag == "box":
        return turned(bounds([(given["xtl"], given["ytl"]), (given["xbr"], given["ybr"])]), given.get("rotation"))
    if shape.tag == "ellipse":
        return ellipse(given["cx"], given["cy"], given["rx"], given["ry"], given.get("rotation"))
    if shape.tag == "mask":
        return from_corner(given["left"], given["top"], given["width"], given["height"])
    if shape.tag == "cuboid":
        return bounds((value, given[f"y{key[1:]}"]) for key, value in given.items() if key.startswith("x"))
    return bounds(_places(shape))


def _places(shape: Element) -> list[tuple[float, float]]:
    return [(number(x), number(y)) for x, y in (one.split(",") for one in shape.attrib["points"].split(";"))]
