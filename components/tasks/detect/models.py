"""The default detector, input size and anchors for some data."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from convpipe.components.data.examples import Box, Example, Finding, image_sizes
from convpipe.components.errors import InputError
from convpipe.components.models.settings import ModelSettings
from convpipe.components.ops.anchors import fit_anchors
from convpipe.components.settings.experiments import Space
from convpipe.components.tasks.base.models import Method, ModelFactory
from convpipe.components.tasks.base.sizing import STEP, grid_size, scaled_sizes
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.terminal.progress import counted

DETR = "detr"
SLIDING, WINDOW_NETWORK = "sliding_window", "windownet"
WITH_ANCHORS = ("yolo", "faster_rcnn")
OBJECT_SIDE = 18  # in a sliding window; the rest of it shows what is around the object
PYRAMID_STEP, MOST_ENLARGED = 2**0.5, 2
WANTED_SIDE = 16  # pixels on the canvas, for all but the smallest fifth of a class
A_HANDFUL = 10
LEARNABLE_SIDE = 6
SIDES = {"cpu": (320, 640), "gpu": (416, 1280)}  # the input has at least the area of the first; its long side, the most
TILE_SIDES = {"cpu": 384, "gpu": 640}
FAR_LARGER, LARGER_THAN_A_TILE = 3.0, 1.5  # how much more an image may be shrunk than in training, and stay whole
ANCHORS = 6
MOST_CLASS_WEIGHT = 5
LEAST_DETECTIONS = 300


class DetectorDetails(Details):
    class_weights: list[float]  # of each class's boxes in the loss
    most_detections: int  # in one pass
    scale: float | None = None  # canvas pixels for each of a large training image's. None: no image is ever tiled
    trains_on_tiles: bool = False
    largest_side: float = 1e9  # of the training boxes, on the canvas


class AnchorDetails(DetectorDetails):
    learnt = ("anchors",)

    anchors: list[list[float]]  # widths and heights on the canvas, smallest first


class PyramidDetails(DetectorDetails):
    scales: list[float]  # of the image pyramid


class Detectors(ModelFactory):
    methods: ClassVar = {
        "fcos": Method(
            "convpipe.components.tasks.detect.fcos:Fcos", "convpipe.components.tasks.detect.fcos_loss:FcosObjective"
        ),
        "yolo": Method(
            "convpipe.components.tasks.detect.yolo:Yolo", "convpipe.components.tasks.detect.yolo_loss:YoloObjective"
        ),
        "faster_rcnn": Method(
            "convpipe.components.tasks.detect.faster_rcnn:FasterRcnn",
            "convpipe.components.tasks.detect.faster_rcnn_loss:FasterRcnnObjective",
        ),
        DETR: Method(
            "convpipe.components.tasks.detect.detr:Detr", "convpipe.components.tasks.base.objective:Objective"
        ),
        SLIDING: Method(
            "convpipe.components.tasks.detect.sliding_window:SlidingWindow",
            "convpipe.components.tasks.detect.sliding_window_loss:SlidingWindowObjective",
        ),
    }

    def check(self, settings: ModelSettings) -> None:
        super().check(settings)
        if settings.name == DETR:
            raise ValueError("detr cannot be trained. Give pretrained:coco to `predict`, `evaluate` or `serve`")
        if settings.name == SLIDING and settings.network not in (None, WINDOW_NETWORK):
            raise ValueError(f"{settings.name} has its own small network. Leave model.backbone out")

    def spec(self, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> ModelSpec:
        (least, largest), images = SIDES[device], image_sizes(examples)
        least /= np.percentile(images / images.max(axis=1, keepdims=True), 90, axis=0).prod() ** 0.5
        usual, wanted = np.median(images.max(axis=1)), _wanted_long_side(examples)
        trains_on_tiles = bool(min(wanted, usual) > 2 * max(largest, *settings.input_size or [0]))
        if trains_on_tiles:
            settings = settings.model_copy(update={"input_size": settings.input_size or (TILE_SIDES[device],)})
        # Enlarging an image adds no detail, though a little of it gives its small objects more cells.
        size = grid_size(settings, examples, np.clip(min(max(wanted, least), 1.25 * usual), 4 * STEP, largest))
        scale = min(wanted / usual, 1) if trains_on_tiles else np.percentile((size / images).min(axis=1), 10)
        sizes = np.concatenate([_box_sizes(example, size, scale * trains_on_tiles) for example in examples])
        if not len(sizes):
            raise InputError("The training images have crowd and difficult boxes only. Label some single objects.")
        sizes = np.maximum(sizes, 2)
        details = DetectorDetails(
            class_weights=_class_weights(examples, classes),
            most_detections=max(LEAST_DETECTIONS, 2 * max(len(example.labels.boxes) for example in examples)),
            scale=round(float(scale), 5),
            trains_on_tiles=trains_on_tiles,
            largest_side=round(1.1 * float(sizes.max()), 1),
        )
        if settings.name == SLIDING:
            settings = settings.model_copy(update={"backbone": WINDOW_NETWORK})
            details = PyramidDetails(**dict(details), scales=_scales(sizes.prod(axis=1) ** 0.5))
        elif settings.name in WITH_ANCHORS:
            details = AnchorDetails(**dict(details), anchors=fit_anchors(sizes, ANCHORS).round(1).tolist())
        return self.default_spec(settings, device, size, classes, details)

    def search_space(self, spec: ModelSpec, is_frozen: bool) -> Space:
        has_tiles = spec.details.as_type(DetectorDetails).trains_on_tiles  # other sizes would validate on other tiles
        return {} if has_tiles else {"model.input_size": scaled_sizes(spec.input_size)}

    def findings(self, spec: ModelSpec, examples: Sequence[Example]) -> list[Finding]:
        findings, details = [], spec.details.as_type(DetectorDetails)
        for example in examples:
            sizes = _box_sizes(example, spec.input_size, (details.scale or 0) * details.trains_on_tiles)
            sides = sizes.prod(axis=1) ** 0.5
            if small := int((sides < LEARNABLE_SIDE).sum()):
                message = (
                    f"{counted(small, 'box')} will be under {LEARNABLE_SIDE} px on the model's input (down to "
                    f"{sides.min():.1f}), too small to learn. Check the box, or raise model.input_size."
                )
                findings.append(Finding("small_box", example.name, message))
        return findings


def _wanted_long_side(examples: Sequence[Example]) -> float:
    """The smallest long side of the input at which the small boxes can still be learnt."""
    shares = defaultdict(list)  # each box's side as a share of its image's long side, by class
    for example in examples:
        for box in _trained_on(example):
            side = ((box.corners[2] - box.corners[0]) * (box.corners[3] - box.corners[1])) ** 0.5
            shares[box.name].append(side / max(example.record.width, example.record.height))
    # AP counts every class alike, so the one with the smallest boxes decides, unless it is a mere handful.
    telling = [own for own in shares.values() if len(own) >= A_HANDFUL] or shares.values()
    return float(WANTED_SIDE / min((np.percentile(own, 20) for own in telling), default=1))


def _scales(sides: np.ndarray) -> list[float]:
    """The scales of an image pyramid, at one of which nearly every object has the size that a window expects."""
    first, last = np.minimum(OBJECT_SIDE / np.percentile(sides, [1, 99.5]), MOST_ENLARGED)
    return list(
        (first / PYRAMID_STEP ** np.arange(1 + np.ceil(np.emath.logn(PYRAMID_STEP, first / last)))).round(4).tolist()
    )


def _class_weights(examples: Sequence[Example], classes: list[str]) -> list[float]:
    """AP counts every class alike, so the boxes of a rare one weigh more. The mean box weighs about 1."""
    seen = Counter(name for example in examples for name in example.labels.class_names())
    counts = np.array([seen[name] for name in classes])
    weights = np.minimum((counts.max() / counts) ** 0.5, MOST_CLASS_WEIGHT)
    return list((weights / np.average(weights, weights=counts)).round(2).tolist())


def _box_sizes(example: Example, size: tuple[int, ...], least_scale: float) -> np.ndarray:
    """[N, 2] widths and heights on the canvas, of the boxes that are trained on."""
    corners = np.reshape([box.corners for box in _trained_on(example)], (-1, 4))
    scale = max(min(size[0] / example.record.height, size[1] / example.record.width), least_scale)
    return np.asarray((corners[:, 2:] - corners[:, :2]) * scale)


def _trained_on(example: Example) -> list[Box]:
    return [box for box in example.labels.boxes if not box.is_optional]
