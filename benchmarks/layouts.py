"""The splits that convpipe makes of a data folder, laid out as each peer reads them."""

import json
import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import convpipe
from convpipe.components.data.examples import Index


def splits_of(data: Path, settings: dict) -> Index:
    with TemporaryDirectory() as workspace:
        return Index.load(Path(convpipe.run(data, settings, workspace, until="validate").stages[1]["path"]))


def for_timm(data: Path, index: Index, folder: Path) -> None:
    """Its recipe chooses nothing on a validation split, so it gets those photos to train on too."""
    for number, example in enumerate(index.examples):
        target = folder / ("test" if example.split == "test" else "train") / example.labels.name
        target.mkdir(parents=True, exist_ok=True)
        shutil.copy(data / example.name, target / f"{number}{Path(example.name).suffix}")


def for_yolo(data: Path, index: Index, folder: Path) -> None:
    """YOLO's text files, and the test split as COCO's JSON for pycocotools."""
    images, annotations = [], []
    for number, example in enumerate(index.examples):
        photo = f"images/{example.split}/{number}{Path(example.name).suffix}"
        text = folder / f"labels/{example.split}/{number}.txt"
        for path in (folder / photo, text):
            path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(data / example.name, folder / photo)
        width, height, lines = example.record.width, example.record.height, []
        for box in example.labels.boxes:
            category, (x0, y0, x1, y1) = index.classes.index(box.name), box.corners
            across, down = x1 - x0, y1 - y0
            lines.append(
                f"{category} {(x0 + x1) / 2 / width} {(y0 + y1) / 2 / height} {across / width} {down / height}"
            )
            if example.split == "test":
                place = {"bbox": [x0, y0, across, down], "area": across * down, "iscrowd": int(box.crowd)}
                annotations.append({"id": len(annotations) + 1, "image_id": number, "category_id": category} | place)
        text.write_text("\n".join(lines))
        if example.split == "test":
            images.append({"id": number, "file_name": photo})
    categories = [{"id": number, "name": name} for number, name in enumerate(index.classes)]
    truth = {"info": {}, "images": images, "annotations": annotations, "categories": categories}
    (folder / "test.json").write_text(json.dumps(truth))
    described = {"path": str(folder), "train": "images/train", "val": "images/validation", "names": index.classes}
    (folder / "data.yaml").write_text(json.dumps(described))
