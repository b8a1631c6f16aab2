"""COCO JSON: one file, or one for each split."""

import json
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from convpipe.components.data.classes import natural_order
from convpipe.components.data.examples import Box, Finding, Labels, Listing
from convpipe.components.data.parsing.collector import Collector
from convpipe.components.data.parsing.text import BadAnnotation, flag, frame_of, number, read_bytes
from convpipe.components.data.source import Source, class_name, split_of

# COCO's other annotations of the same images, which lie beside the boxes.
NOT_BOXES = ("captions_", "person_keypoints_", "panoptic_", "stuff_", "image_info_")


@dataclass(frozen=True)
class Document:
    """Ids are text here, so that 7 and "7" are the same."""

    images: dict[str, dict[str, Any]]
    categories: dict[str, str]
    annotations: list[dict[str, Any]]
    keypoints: dict[str, Any]  # their names, by category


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
                _collect(collector, document, name, labels_of)
    if collector and source.file:
        collector.restrict_to_labelled_folders()
    return collector.listing(format_name, task) if collector else None


def looks_like_coco(data: bytes) -> bool:
    return b"annotations" in data and b"file_name" in data


def load_json(data: bytes, path: Path) -> Any:
    try:
        return json.loads(data)
    except (ValueError, RecursionError) as error:
        raise BadAnnotation(path, f"It is not valid JSON ({error}). Export it again.") from error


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
    collector.classes += [document.categories[key] for key in natural_order(document.categories)]
    by_image = defaultdict(list)
    for annotation in document.annotations:
        by_image[identifier(annotation.get("image_id"))].append(annotation)
    for unknown in sorted(by_image.keys() - document.images.keys()):
        message = f"Annotations refer to the image id {unknown}, which the file does not list. Add it, or drop them."
        collector.findings.append(Finding("orphan", name, message))
    for key, stated in document.images.items():
        image = collector.find(name, str(stated.get("file_name", "")))
        if not by_image[key]:
            collector.undecided.add(image)
        try:
            labels = labels_of(by_image[key], document)
        except ValueError as error:
            message = f"Left out because of an annotation in {name}: {error}. Correct it."
            collector.spoil(image, Finding("bad_box", image or name, message))
        else:
            frame = frame_of(stated.get("width"), stated.get("height"))
            collector.add(image, replace(labels, frame=frame), split_of(name))


def _boxes(annotations: list[dict[str, Any]], document: Document) -> Labels:
    return Labels(boxes=tuple(box_of(annotation, document.categories) for annotation in annotations))


def box_of(annotation: dict[str, Any], categories: dict[str, str]) -> Box:
    x, y, width, height = xywh(annotation)
    category = identifier(annotation.get("category_id"))
    if not categories.get(category):
        raise ValueError(f"its category {category} is not listed, or has no name")
    area = number(annotation.get("area") or 0) or None
    return Box(categories[category], (x, y, x + width, y + height), flag(annotation.get("iscrowd")), area=area)
