"""Predictions as a file of COCO results."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from convpipe.components.data.parsing.documents import read_document
from convpipe.components.data.parsing.finder import Finder
from convpipe.components.data.parsing.text import read_bytes
from convpipe.components.data.readers import coco
from convpipe.components.errors import InputError
from convpipe.components.files import write_json


class CocoResults:
    """Ids are those of the COCO file `truth`. Without one, images go by their stems, and classes count from 1.

    An image whose stem is taken goes by its path. Each row also has the names, by which `convpipe score` matches it.
    """

    def __init__(self, path: Path, classes: list[str], truth: Path | None) -> None:
        if path.is_dir() or (path.exists() and not _holds_results(path)):
            raise InputError(f"--coco {path}: it exists, and does not hold earlier results. Choose another name.")
        self.path, self.truth = path, truth
        self.rows: list[dict[str, Any]] = []
        self.categories: dict[str, Any] = {name: number for number, name in enumerate(classes, start=1)}
        self.images: dict[str, Any] = {}
        self._first_of_stem: dict[int | str, Path] = {}
        if truth:
            content = read_document(truth)
            document = coco.as_document(content, truth)
            if document is None:
                raise InputError(f"--ids {truth}: not a COCO file with images and annotations.")
            ids = (category["id"] for category in content["categories"])
            self.categories = dict(zip(document.categories.values(), ids, strict=True))
            self.images = {
                str(image.get("file_name")).replace("\\", "/"): image["id"] for image in document.images.values()
            }
        self._finder = Finder(list(self.images))

    def add(self, origin: dict[str, Any], detections: Iterable[tuple[str, float, list[float]]]) -> None:
        """Each detection is a class, a score and corners."""
        path = Path(origin["path"])
        if "frame" in origin:
            path = path.with_name(f"{path.stem}_{origin['frame']:06}.jpg")
        image = {"image_id": self._image_id(path), "file_name": path.as_posix()}
        for name, score, (x0, y0, x1, y1) in detections:
            if name in self.categories:  # COCO scores no others
                category = {"category_id": self.categories[name], "category_name": name}
                self.rows.append(
                    image | category | {"bbox": [x0, y0, round(x1 - x0, 4), round(y1 - y0, 4)], "score": score}
                )

    def write(self) -> None:
        write_json(self.path, self.rows)

    def _image_id(self, path: Path) -> Any:
        if not self.truth:
            stem = int(path.stem) if path.stem.isdecimal() else path.stem
            return stem if self._first_of_stem.setdefault(stem, path) == path else path.as_posix()
        found = self._finder.find(path.as_posix())
        if len(found) != 1:
            raise InputError(f"{path}: not one of the images of {self.truth}. Give only those, or leave out --ids.")
        return self.images[found[0]]


def _holds_results(path: Path) -> bool:
    """Some tools also write their labels as a JSON list."""
    try:
        rows = json.loads(read_bytes(path) or b"[]")
    except ValueError:
        return False
    return isinstance(rows, list) and all(isinstance(row, dict) and {"image_id", "score"} <= row.keys() for row in rows)
