"""Boxes without their images, as any tool writes them: COCO JSON, VOC XML, or one text file an image."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from convpipe.components.data.parsing.class_lists import CLASS_LISTS
from convpipe.components.data.parsing.documents import read_document
from convpipe.components.data.parsing.text import (
    BadAnnotation,
    fields_of,
    flag,
    frame_of,
    number,
    read_class_names,
    read_lines,
)
from convpipe.components.data.readers import coco, voc
from convpipe.components.data.source import class_name, walk
from convpipe.components.errors import InputError
from convpipe.components.ops.boxes import convert_boxes

TEXT_FORMS = {"xyxy": "xyxy", "xywh": "xywh", "yolo": "cxcywh"}
NAMED = "name:"  # marks a predicted category that is a name, so that the class "3" is not taken for the id 3


class Row(NamedTuple):
    image: str  # a key of `BoxFile.images`
    category: str  # an id or a name
    box: list[float]
    score: float = 1.0
    area: float = np.nan
    crowd: bool = False
    difficult: bool = False


@dataclass(frozen=True)
class BoxFile:
    rows: list[Row]
    form: str
    images: dict[str, str | None]  # id -> file name, where it is known
    categories: dict[str, str] = field(default_factory=dict)  # id -> name, where the rows give ids
    sizes: dict[str, tuple[float, float] | None] = field(default_factory=dict)
    in_fractions: bool = False
    lists_every_image: bool = False


def read_truth(path: Path, boxes: str | None) -> BoxFile:
    if not path.is_dir():
        document = coco.as_document(read_document(path), path)
        if document is None:
            raise InputError(f"{path}: not a COCO file with images and annotations. The truth comes first.")
        rows = _coco_rows(document.annotations, path, scored=False)
        names = {key: _file_name(image) for key, image in document.images.items()}
        sizes = {key: frame_of(image.get("width"), image.get("height")) for key, image in document.images.items()}
        return BoxFile(rows, "xywh", names, document.categories, sizes, lists_every_image=True)
    parsed = {name[:-4]: voc.parse(path / name) for name in walk(path) if name.lower().endswith(".xml")}
    if labels := {name: found[0] for name, found in parsed.items() if found}:
        rows = [
            Row(name, box.name, list(box.corners), difficult=box.difficult)
            for name, own in labels.items()
            for box in own.boxes
        ]
        sizes = {name: own.frame for name, own in labels.items()}
        return BoxFile(rows, "xyxy", {name: name for name in labels}, sizes=sizes, lists_every_image=True)
    return _text_files(path, boxes, scored=False, score_at=None)


def read_predictions(path: Path, boxes: str | None, score_at: str | None) -> BoxFile:
    if path.is_dir():
        return _text_files(path, boxes, scored=True, score_at=score_at)
    content = read_document(path)
    results = content.get("annotations") if isinstance(content, dict) else content
    if not isinstance(results, list) or not all(isinstance(result, dict) for result in results):
        raise InputError(f"{path}: not COCO results, which are a list of image_id, category_id, bbox and score.")
    rows = _coco_rows(results, path, scored=True)
    if rows and max(max(row.box) for row in rows) <= 1:
        raise InputError(f"{path}: its boxes are fractions, and COCO's are pixels. Multiply them by the image sizes.")
    names = {row.image: _file_name(result) for row, result in zip(rows, results, strict=True)}
    for row, result in zip(rows, results, strict=True):
        if (name := _file_name(result)) and names[row.image] not in (name, None):
            raise InputError(f"{path}: {name} and {names[row.image]} have one image_id. Give each image its own.")
    if isinstance(content, dict) and content.get("categories") and (document := coco.as_document(content, path)):
        # Its ids are its own, and need not be the truth's.
        rows = [row._replace(category=NAMED + document.categories.get(row.category, row.category)) for row in rows]
        names = {key: _file_name(document.images.get(key, {})) for key in names}
    return BoxFile(rows, "xywh", names)


def _file_name(image: dict[str, Any]) -> str | None:
    return None if image.get("file_name") is None else str(image["file_name"]).replace("\\", "/")


def _coco_rows(annotations: list[dict[str, Any]], path: Path, scored: bool) -> list[Row]:
    rows = []
    for place, one in enumerate(annotations, start=1):
        try:
            image, category, box = coco.identifier(one["image_id"]), coco.identifier(one["category_id"]), coco.xywh(one)
            if scored:
                named = f"{NAMED}{one['category_name']}" if "category_name" in one else category
                rows.append(Row(image, named, box, number(one["score"])))
            else:
                area = np.nan if one.get("area") is None else number(one["area"])
                rows.append(Row(image, category, box, area=area, crowd=flag(one.get("iscrowd"))))
        except (KeyError, ValueError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise BadAnnotation(path, f"Box number {place}: {cause}. Correct it.") from error
    return rows


def _text_files(folder: Path, boxes: str | None, scored: bool, score_at: str | None) -> BoxFile:
    files = walk(folder)
    names = [name for name in files if name.lower().endswith(".txt") and Path(name).name.lower() not in CLASS_LISTS]
    if files and not names:
        raise InputError(f"{folder}: it holds no text files of boxes. Give a folder of them, or the JSON file itself.")
    name_file = next((name for name in files if name.lower() in CLASS_LISTS or name.endswith(".names")), None)
    classes = {str(n): name for n, name in enumerate(read_class_names(folder / name_file) if name_file else [])}
    if boxes is None:
        raise InputError(
            f"{folder}: text files do not say what their four numbers are. Add --boxes xyxy, xywh or yolo."
        )
    lines = [
        (name[:-4], *_split(line, 4 + scored, folder / name, count))
        for name in names
        for count, line in read_lines(folder / name)
    ]
    values = np.reshape([line[2] for line in lines], (-1, 4 + scored))
    scores = np.ones(len(values))
    if scored:
        last = (score_at or _score_column(values, boxes, folder)) == "last"
        scores, values = (values[:, 4], values[:, :4]) if last else (values[:, 0], values[:, 1:])
    if not _are_boxes(values, boxes):
        raise InputError(
            f"{folder}: its numbers cannot be boxes in the form '{boxes}'. "
            "Check --boxes, and that the truth comes first."
        )
    rows = [
        Row(image, (NAMED if scored else "") + classes.get(name, name), box, score, difficult=difficult)
        for (image, name, _, difficult), box, score in zip(lines, values.tolist(), scores.tolist(), strict=True)
    ]
    return BoxFile(rows, TEXT_FORMS[boxes], {name[:-4]: name[:-4] for name in names}, in_fractions=boxes == "yolo")


def _split(line: str, numbers: int, path: Path, count: int) -> tuple[str, list[float], bool]:
    """The class, which may hold spaces, the numbers, and whether the line ends in "difficult"."""
    fields = fields_of(line)
    difficult = fields[-1].lower() == "difficult"
    words, values = fields[: -numbers - difficult], fields[-numbers - difficult :][:numbers]
    try:
        if not words or (len(words) > 1 and "." in words[-1] and words[-1].replace(".", "").isdecimal()):
            raise ValueError(f"it needs a class and {numbers} numbers")
        return class_name(" ".join(words)), [number(value) for value in values], difficult
    except ValueError as error:
        raise BadAnnotation(
            path, f"Line {count}: {error}. Correct it; the truth comes first, without scores."
        ) from error


def _score_column(values: np.ndarray, boxes: str, folder: Path) -> str:
    """Some tools write the score after the class, others after the box. Usually only one reading makes sense."""
    readings = {"second": (values[:, 0], values[:, 1:]), "last": (values[:, 4], values[:, :4])}
    sound = [name for name, (scores, rest) in readings.items() if (scores <= 1).all() and _are_boxes(rest, boxes)]
    if len(sound) > 1 and boxes == "yolo":
        corners = {name: convert_boxes(readings[name][1], "cxcywh", "xyxy") for name in sound}
        outside = {name: (np.abs(corners[name] - 0.5) > 0.51).any(axis=1).sum() for name in sound}
        sound = [name for name in sound if outside[name] <= 2 * min(outside.values())]
    if len(sound) != 1 and len(values):
        raise InputError(
            f"{folder}: it is not clear whether the score follows the class or the box. "
            "Check --boxes, and add --score-at second or --score-at last."
        )
    return sound[0]


def _are_boxes(values: np.ndarray, boxes: str) -> bool:
    if not len(values):
        return True
    if boxes == "yolo":
        return bool(values.max() <= 2)
    sizes = convert_boxes(values, boxes, "xywh")[:, 2:]
    return bool(values.max() > 1 and (sizes < 0).any(axis=1).mean() < 0.1)  # a few inverted ones are just bad boxes
