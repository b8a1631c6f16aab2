"""CreateML's JSON: a list of images, each with boxes that are given by their middle."""

from typing import Any

from convpipe.components.data.examples import Box, Labels, Listing
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.documents import expecting, read_document
from convpipe.components.data.parsing.shapes import from_centre
from convpipe.components.data.source import Source, class_name, split_of


def scan(source: Source) -> Listing | None:
    names = source.marked(rb'(?s)^\W*\[.*"annotations?"\s*:\s*\[.*"coordinates"\s*:\s*\{', ".json")
    if not names:
        return None
    collector = Collector(source)
    # labelImg writes one file an image, and an image without a box has no "coordinates" to know it by.
    for name in source.marked(rb'(?s)^\W*\[.*"annotations?"\s*:\s*\[', ".json"):
        with expecting("CreateML", source.root / name):
            for item in read_document(source.root / name):
                image = collector.find(name, item.get("image") or item["imagefilename"])
                objects = item["annotations"] if "annotations" in item else item["annotation"]
                if not objects:
                    collector.undecided.add(image)
                with collector.labelling(image, name):
                    split = None if source.is_sidecar(name) else split_of(name)
                    collector.add(image, Labels(boxes=tuple(map(_box, objects))), split)
    return collector.listing("createml", "detect")


def _box(item: dict[str, Any]) -> Box:
    return Box(
        class_name(item["label"]), from_centre(*(item["coordinates"][key] for key in ("x", "y", "width", "height")))
    )
