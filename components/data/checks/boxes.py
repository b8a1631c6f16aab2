"""Making an image's boxes sound, or setting the image aside."""

from collections.abc import Sequence
from dataclasses import replace

from convpipe.components.data.checks.frames import in_upright_pixels
from convpipe.components.data.examples import FRACTIONS, Box, Example, Finding

MAX_BOXES = 10_000
OVERHANG = 0.02  # of the image's side; tools let a box stick out this far


def validate_boxes(examples: Sequence[Example]) -> tuple[list[Example], list[Finding]]:
    usable, findings = [], []
    for example in examples:
        if cause := _wrong_as_a_whole(example):
            findings.append(Finding("bad_box", example.name, f"Left out because {cause}.", lost=True))
        else:
            usable.append(example)
    placed, about_frames = in_upright_pixels(usable)
    findings += about_frames
    kept = []
    for example in placed:
        mended, messages = _mend(example)
        kept += [mended] if mended else []
        findings += [Finding("bad_box", example.name, message, lost=not mended) for message in messages]
    return kept, findings


def _wrong_as_a_whole(example: Example) -> str | None:
    labels = example.labels
    if len(labels.boxes) > MAX_BOXES:
        return f"it has {len(labels.boxes):,} boxes, and the limit is {MAX_BOXES:,}. Cut the image into tiles"
    values = [value for box in labels.boxes for value in box.corners]
    if labels.frame == FRACTIONS and max(values, default=0) > 2:
        return "its boxes are in pixels, where fractions of the image belong. Divide them by its width and height"
    if labels.frame != FRACTIONS and max(values, default=0) <= 1.01 and any(0 < value < 1 for value in values):
        return "its boxes are fractions of the image, where pixels belong. Multiply them by its width and height"
    return None


def _mend(example: Example) -> tuple[Example | None, list[str]]:
    width, height = example.record.width, example.record.height
    boxes: dict[Box, None] = {}  # a set that keeps its order
    messages = []
    for box in example.labels.boxes:
        (x0, x1), (y0, y1) = sorted(box.corners[::2]), sorted(box.corners[1::2])
        inside = max(x0, 0.0), max(y0, 0.0), min(x1, float(width)), min(y1, float(height))
        fault = None
        if x0 == x1 or y0 == y1:
            fault = "is empty, and is dropped. Delete it"
        elif inside[0] >= inside[2] or inside[1] >= inside[3]:
            cause = f"lies outside the {width}x{height} image, so the image is left out. Label it again."
            return None, [f"{_named(box)} {cause}"]
        else:
            boxes[box if inside == box.corners else replace(box, corners=inside)] = None
            if (x0, y0, x1, y1) != box.corners:
                fault = "is inverted, and its corners are swapped. Write the lower numbers first"
            elif max(-x0, x1 - width) > OVERHANG * width + 1 or max(-y0, y1 - height) > OVERHANG * height + 1:
                fault = f"sticks out of the {width}x{height} image, and is cut to it. Check that it is in place"
        messages += [f"{_named(box)} {fault}."] if fault else []
    return replace(example, labels=replace(example.labels, boxes=tuple(boxes))), messages


def _named(box: Box) -> str:
    return "The {} box [{:g}, {:g}, {:g}, {:g}]".format(box.name, *box.corners)
