"""The VGG Image Annotator: its JSON export, a saved project, or its CSV."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from convpipe.components.data.examples import Box, Labels, Listing, Point
from convpipe.components.data.parsing.collector import OBJECT, WITHOUT_PLACES, Collector
from convpipe.components.data.parsing.columns import LABEL_TITLES
from convpipe.components.data.parsing.documents import expecting, load_json, read_document
from convpipe.components.data.parsing.shapes import Corners, bounds, ellipse, from_corner
from convpipe.components.data.parsing.tables import Table, plain, tables_of
from convpipe.components.data.parsing.text import BadAnnotation, number
from convpipe.components.data.source import Source, class_name, split_of

Item = dict[str, Any]  # an image's "filename", "regions" and "file_attributes"


def scan(source: Source) -> Listing | None:
    documents = {
        name: _from_json(source.root / name)
        for name in source.marked(rb'"shape_attributes"|"file_attributes"|"_via_', ".json")
    }
    documents |= {
        table.name: _from_csv(table) for table in tables_of(source) if "regionshapeattributes" in table.titles
    }
    if not documents:
        return None
    collector = Collector(source)
    for name, items in documents.items():
        path = source.root / name
        with expecting("VIA", path):
            key = _class_key(
                [region.get("region_attributes") or {} for item in items for region in item["regions"]], path
            )
            has_regions = any(item["regions"] for item in items) and source.wanted not in WITHOUT_PLACES
            file_key = None if has_regions else _class_key([item.get("file_attributes") or {} for item in items], path)
            for item in items:
                image, tags = (
                    collector.find(name, item["filename"]),
                    _values(item.get("file_attributes") or {}, file_key),
                )
                if not (item["regions"] or tags):
                    collector.undecided.add(image)
                with collector.labelling(image, name):
                    collector.add(image, replace(_labels(item["regions"], key), tags=tags or None), split_of(name))
    return collector.listing("via")


def _from_json(path: Path) -> list[Item]:
    with expecting("VIA", path):
        document = read_document(path)
        items = document if isinstance(document, list) else list(document.get("_via_img_metadata", document).values())
        # Version 1 numbers its regions in a mapping.
        return [
            item | {"regions": list(own.values()) if isinstance(own := item["regions"], dict) else own}
            for item in items
        ]


def _from_csv(table: Table) -> list[Item]:
    items: dict[str, Item] = {}
    titles = {"shape": "regionshapeattributes", "region": "regionattributes", "whole": "fileattributes"}
    for row in table.rows({key: table.titles.index(title) for key, title in titles.items() if title in table.titles}):
        shape, region, whole = (load_json(row.get(key) or "{}", table.path) for key in titles)
        item = items.setdefault(row["file"], {"filename": row["file"], "regions": [], "file_attributes": whole})
        item["regions"] += [{"shape_attributes": shape, "region_attributes": region}] if shape else []
    return list(items.values())


def _class_key(attributes: list[dict[str, Any]], path: Path) -> str | None:
    """Users name their attributes freely."""
    keys = list(dict.fromkeys(key for own in attributes for key in own if _values(own, key)))
    usual = [key for title in (*LABEL_TITLES, "name", "type") for key in keys if plain(key) == title]
    if len(keys) > 1 and not usual:
        raise BadAnnotation(
            path, f"The class could be the attribute '{keys[0]}' or '{keys[1]}'. Call the right one 'label'."
        )
    return next(iter(usual or keys), None)


def _values(attributes: dict[str, Any], key: str | None) -> tuple[str, ...]:
    """A text, or the ticked ones of some checkboxes."""
    value = attributes.get(key or "") or ""
    names = [name for name, is_ticked in value.items() if is_ticked] if isinstance(value, dict) else [str(value)]
    return tuple(filter(None, map(class_name, names)))


def _labels(regions: list[dict[str, Any]], key: str | None) -> Labels:
    boxes, points = [], list[Point]()
    for region in regions:
        shape, names = region["shape_attributes"], _values(region.get("region_attributes") or {}, key)
        if key and len(names) != 1:
            raise ValueError(f"a region has {len(names)} values for '{key}'")
        if shape["name"] == "point":
            points.append(
                Point(names[0] if names else str(len(points) + 1), (number(shape["cx"]), number(shape["cy"])))
            )
        else:
            boxes.append(Box(names[0] if names else OBJECT, _bounds(shape)))
    return Labels(boxes=tuple(boxes), points=tuple(points))


def _bounds(shape: dict[str, Any]) -> Corners:
    if shape["name"] == "rect":
        return from_corner(shape["x"], shape["y"], shape["width"], shape["height"])
    if shape["name"] == "circle":
        return ellipse(shape["cx"], shape["cy"], shape["r"], shape["r"])
    if shape["name"] == "ellipse":
        return ellipse(shape["cx"], shape["cy"], shape["rx"], shape["ry"], math.degrees(number(shape.get("theta", 0))))
    return bounds(zip(shape["all_points_x"], shape["all_points_y"], strict=True))
