"""COCO JSON: one file, or one for each split."""

import math
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from convpipe.components.data.examples import Box, Finding, Labels, Listing
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.documents import load_json
from convpipe.components.data.parsing.shapes import bounds, from_corner, pairs, turned
from convpipe.components.data.parsing.text import BadAnnotation, flag, frame_of, number, read_bytes
from convpipe.components.data.source import Source, class_name, split_of

# COCO's other annotations of the same images, which lie beside the boxes.
NOT_BOXES = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")
BACKGROUND = "background"  # a key of our own, which says that an image is known to show no object
LEAST_TELLING = 5  # boxes


@dataclass(frozen=True)
class Document:
    """Ids are text here, so that 7 and "7" are the same."""

    images: dict[str, dict[str, Any]]
    categories: dict[str, str]
    annotations: list[dict[str, Any]]
    keypoints: dict[str, Any]  # their names, by category

    @cached_property
    def drawn_singly(self) -> set[str]:
        """The categories that have an object that is no crowd."""
        return {identifier(one.get("category_id")) for one in self.annotations if not flag(one.get("iscrowd"))}


LabelsOf = Callable[[list[dict[str, Any]], Document], Labels]  # from one image's annotations; raises ValueError


def scan(source: Source) -> Listing | None:
    names = source.candidates(".json")
    names = [name for name in names if not Path(name).name.startswith(NOT_BOXES)] or names
    return read(source, names, "coco", "detect", _boxes)


def read(source: Source, names: list[str], format_name: str, task: str, labels_of: LabelsOf) -> Listing | None:
    collector = None
    for name in names:
        path = source.root / name
        data = read_bytes(path)
        if source.file or looks_like_coco(data):
            document = as_document(load_json(data, path), path)
            if document is not None:
                collector = collector or Collector(source)
                _refuse_corners(document, path)
                _collect(collector, document, name, labels_of)
    return collector.listing(format_name, task) if collector else None


def looks_like_coco(data: bytes) -> bool:
    return b"annotations" in data and b"file_name" in data


def as_document(content: Any, path: Path) -> Document | None:
    if not isinstance(content, dict) or not content.keys() >= {"images", "annotations"}:
        return None
    try:
        images = {identifier(image["id"]): image for image in content["images"]}
        categories = {
            identifier(one["id"]): class_name(str("" if one["name"] is None else one["name"]))
            for one in content["categories"]
        }
        annotations = [dict(one) for one in content["annotations"]]
    except (KeyError, TypeError, ValueError) as error:
        raise BadAnnotation(path, f"It lacks what COCO requires ({error}). Export it again.") from error
    if len(images) < len(content["images"]) or len(categories) < len(content["categories"]):
        raise BadAnnotation(path, "Two images or two categories share an id. Give each its own.")
    keypoints = {identifier(one["id"]): one.get("keypoints") for one in content["categories"]}
    return Document(images, categories, annotations, keypoints)


def identifier(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def xywh(annotation: dict[str, Any]) -> list[float]:
    box = annotation.get("bbox")
    if not isinstance(box, list) or len(box) != 4:
        raise ValueError(f"its bbox is {box!r}, not [x, y, width, height]")
    return [number(value) for value in box]


def _collect(collector: Collector, document: Document, name: str, labels_of: LabelsOf) -> None:
    collector.classes += document.categories.values()
    by_image = defaultdict(list)
    for annotation in document.annotations:
        by_image[identifier(annotation.get("image_id"))].append(annotation)
    for unknown in sorted(by_image.keys() - document.images.keys()):
        message = f"Annotations refer to the image id {unknown}, which the file does not list. Add it, or drop them."
        collector.findings.append(Finding("orphan", name, message))
    for key, stated in document.images.items():
        image = collector.find(name, str(stated.get("file_name", "")))
        if not by_image[key] and not stated.get(BACKGROUND):
            collector.undecided.add(image)
        with collector.labelling(image, name):
            frame = frame_of(stated.get("width"), stated.get("height"))
            collector.add(image, replace(labels_of(by_image[key], document), frame=frame), split_of(name))


def _boxes(annotations: list[dict[str, Any]], document: Document) -> Labels:
    return Labels(boxes=tuple(box_of(annotation, document) for annotation in annotations))


def box_of(annotation: dict[str, Any], document: Document) -> Box:
    category, attributes = identifier(annotation.get("category_id")), annotation.get("attributes")
    if not document.categories.get(category):
        raise ValueError(f"its category {category} is not listed, or has no name")
    corners = (
        from_corner(*xywh(annotation))
        if annotation.get("bbox") or not _outline(annotation)
        else bounds(_outline(annotation))
    )
    if isinstance(attributes, dict) and not _outline(annotation):  # CVAT gives a box as it was before it was turned
        corners = turned(corners, attributes.get("rotation"))
    # COCO wants every mask in run lengths marked as a crowd, so CVAT and others mark single objects so.
    is_mask = isinstance(annotation.get("segmentation"), dict)
    is_single = is_mask and (isinstance(attributes, dict) or category not in document.drawn_singly)
    area = number(annotation.get("area") or 0) or None
    return Box(document.categories[category], corners, flag(annotation.get("iscrowd")) and not is_single, area=area)


def _outline(annotation: dict[str, Any]) -> list[tuple[Any, Any]]:
    """The points of its polygons."""
    polygons = annotation.get("segmentation")
    if not isinstance(polygons, list) or not polygons:
        return []
    return [point for one in (polygons if isinstance(polygons[0], list) else [polygons]) for point in pairs(one)]


def _refuse_corners(document: Document, path: Path) -> None:
    """Every box would do as corners, and their areas, outlines or overhang say that they are."""
    signs = []
    for one in document.annotations:
        with suppress(ValueError, TypeError):
            x, y, third, fourth = xywh(one)
            image = document.images.get(identifier(one.get("image_id")), {})
            width, height = frame_of(image.get("width"), image.get("height")) or (math.inf, math.inf)
            if third < x or fourth < y:
                return
            area, outline = number(one.get("area") or 0), _outline(one)
            sticks_out = max((x + third) / width, (y + fourth) / height) > 1.05 >= max(third / width, fourth / height)
            has_area = math.isclose(area, (third - x) * (fourth - y), rel_tol=0.02) and area < 0.9 * third * fourth
            has_outline = (
                bool(outline) and max(x, y) > 2 and np.allclose(bounds(outline), [x, y, third, fourth], atol=1)
            )
            signs.append(sticks_out or has_area or has_outline)
    if len(signs) >= LEAST_TELLING and sum(signs) >= len(signs) / 3:
        cause = "Its boxes look like corners, [x0, y0, x1, y1], where COCO has [x, y, width, height]. Convert them."
        raise BadAnnotation(path, cause)
