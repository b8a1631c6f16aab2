"""Scoring any tool's boxes against the truth, without TensorFlow."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np

from convpipe.components.data.classes import natural_order
from convpipe.components.data.parsing.finder import Finder
from convpipe.components.errors import InputError
from convpipe.components.metrics.boxsets import BoxSet
from convpipe.components.metrics.coco import UNDEFINED, coco_metrics
from convpipe.components.metrics.voc import voc_ap
from convpipe.components.tasks.detect.commands.box_files import NAMED, BoxFile, read_predictions, read_truth
from convpipe.components.terminal import progress


def score(
    truth_path: Path, predictions_path: Path, metric: str, iou: float | None, boxes: str | None, score_at: str | None
) -> dict[str, float]:
    if metric == "coco" and iou is not None:
        raise InputError("--iou is for --metric voc and voc11; COCO's figures have their own thresholds.")
    truth, predictions = read_truth(truth_path, boxes), read_predictions(predictions_path, boxes, score_at)
    # pycocotools breaks ties between scores in the order of the image ids.
    images = {key: number for number, key in enumerate(natural_order(truth.images))}
    categories = truth.categories or {row.category: row.category for row in truth.rows}
    classes = {key: number for number, key in enumerate(categories)}
    in_fractions = truth.in_fractions and predictions.in_fractions

    true_set = _box_set(truth, images, classes, {})
    if true_set.optional.all():
        raise InputError(f"{truth_path}: it has no boxes to find. The truth comes first, then the predictions.")
    placed = _match_images(truth, predictions, predictions_path)
    their_images = {key: images.setdefault(own, len(images)) for key, own in placed.items()}
    their_classes = {NAMED + name: classes[key] for key, name in categories.items()} | classes
    sizes = {} if truth.in_fractions == predictions.in_fractions else _sizes(truth, placed, truth_path)
    _check_classes(predictions, their_classes, predictions_path)
    found = _box_set(predictions, their_images, their_classes, sizes)

    if metric != "coco":
        by_class = voc_ap(true_set, found, 0.5 if iou is None else iou, metric == "voc11", inclusive=not in_fractions)
        return {"ap": float(np.mean(list(by_class.values())))}
    figures = coco_metrics(true_set, found)
    return {name: UNDEFINED if in_fractions and "_" in name else value for name, value in figures.items()}


def _box_set(
    file: BoxFile, images: Mapping[str, int], classes: Mapping[str, int], sizes: Mapping[str, tuple[float, float]]
) -> BoxSet:
    rows = [row for row in file.rows if row.image in images and row.category in classes]
    return BoxSet.of(
        [images[row.image] for row in rows],
        [classes[row.category] for row in rows],
        [np.multiply(row.box, sizes[row.image] * 2).tolist() if sizes else row.box for row in rows],
        [row.score for row in rows],
        file.form,
        [row.area for row in rows],
        [row.crowd for row in rows],
        [row.difficult for row in rows],
    )


def _match_images(truth: BoxFile, predictions: BoxFile, path: Path) -> dict[str, str]:
    """The truth's id for each image of the predictions: by file name where both have one, else by id."""
    by_name = {name: key for key, name in truth.images.items() if name}
    finder, placed = Finder(list(by_name)), {}
    by_number = {str(int(Path(name).stem)): key for name, key in by_name.items() if Path(name).stem.isdecimal()}
    for key, name in predictions.images.items():
        by_id = key in truth.images and not (name and by_name and name != truth.images[key])
        found = [key] if by_id else [by_name[one] for one in finder.find(name or key)]
        if not found and not truth.categories and key in by_number:
            found = [by_number[key]]
        if len(found) > 1 or (not found and truth.lists_every_image):
            raise InputError(f"{path}: the image '{name or key}' is not one of the truth's. Score matching files.")
        placed[key] = found[0] if found else f"unlabelled {key}"
    if unlabelled := sum(own not in truth.images for own in placed.values()):
        if unlabelled == len(placed):
            raise InputError(f"{path}: none of its images has a file of the same name in the truth.")
        progress.say(f"{progress.counted(unlabelled, 'image')} without a file in the truth: taken to show no object.")
    return placed


def _sizes(truth: BoxFile, placed: Mapping[str, str], path: Path) -> dict[str, tuple[float, float]]:
    """To turn predictions in fractions into the truth's pixels."""
    sizes = {key: size for key, own in placed.items() if (size := truth.sizes.get(own))}
    if len(sizes) < len(placed):
        raise InputError(f"{path}: one side is in fractions, the other in pixels, and the truth states no image sizes.")
    return sizes


def _check_classes(predictions: BoxFile, known: Mapping[str, int], path: Path) -> None:
    given = {row.category for row in predictions.rows}
    unknown = natural_order(name.removeprefix(NAMED) for name in given - known.keys())
    if unknown and len(unknown) == len(given):
        raise InputError(
            f"{path}: none of its classes ({', '.join(unknown[:5])}) is in the truth. "
            "Use the truth's, or put a classes.txt beside text files that give numbers."
        )
    if unknown:
        progress.say(f"Not in the truth, and so not scored: {', '.join(unknown)}.")
