"""Label Studio's tasks, with the labelling interface that shows them."""

from pathlib import Path
from typing import Any
from urllib.parse import quote
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from convpipe.components.data.examples import Example
from convpipe.components.data.writers.dataset import Dataset, write_class_list
from convpipe.components.files import write_json

CONTROLS = {"classify": "Choices", "multilabel": "Choices", "detect": "RectangleLabels", "landmarks": "KeyPointLabels"}
LABEL_TYPES = tuple(CONTROLS)


def write(data: Dataset, folder: Path) -> None:
    control, tasks = CONTROLS[data.label_type], []
    for example, path in data.stored(folder, lambda _: "images"):
        size = {"original_width": example.record.width, "original_height": example.record.height}
        common = {"from_name": "label", "to_name": "image", "type": control.lower(), **size}
        results = [common | {"value": value} for value in _values(example, data.label_type)]
        task = {"image": f"/data/local-files/?d={quote(path)}", "split": example.split or ""}
        tasks.append({"data": task, "annotations": [{"result": results}]})
    write_json(folder / "tasks.json", tasks, list[Any])

    view = Element("View")
    SubElement(view, "Image", name="image", value="$image")
    options = SubElement(
        view, control, {"choice": "multiple"} if data.label_type == "multilabel" else {}, name="label", toName="image"
    )
    for name in data.classes:
        SubElement(options, "Choice" if control == "Choices" else "Label", value=name)
    indent(view)
    ElementTree(view).write(folder / "label_config.xml", "utf-8")
    write_class_list(data.classes, folder)


def _values(example: Example, label_type: str) -> list[dict[str, Any]]:
    labels, across, down = example.labels, 100 / example.record.width, 100 / example.record.height
    if label_type == "landmarks":
        return [
            {"x": at[0] * across, "y": at[1] * down, "width": 0.5, "keypointlabels": [name]}
            for name, at in labels.points
            if at
        ]
    if label_type == "detect":
        return [
            {
                "x": x0 * across,
                "y": y0 * down,
                "width": (x1 - x0) * across,
                "height": (y1 - y0) * down,
                "rotation": 0,
                "rectanglelabels": [box.name],
            }
            for box in labels.boxes
            for x0, y0, x1, y1 in [box.corners]
        ]
    return [{"choices": labels.class_names()}] if labels.class_names() else []
