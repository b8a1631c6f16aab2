"""`convpipe convert` writes what validate reads, and that reads back the same."""

import csv
from pathlib import Path

import numpy as np
import pytest
from made_up import encoded, index_of, photo
from made_up_boxes import write_text
from pycocotools.coco import COCO

import convpipe
from convpipe.components.data.examples import SPLITS, Box, Example, Labels, Location, Point, Record, content_id
from convpipe.components.data.writers import writer_for
from convpipe.components.data.writers.dataset import Dataset

NAMES = ["zinc", "=1+1", "Größe 2", 'a "b", c', "-1", "<b>&"]
FORMATS = {
    "classify": ["folders", "csv", "label_studio"],
    "multilabel": ["csv", "label_studio"],
    "detect": ["coco", "yolo", "voc", "csv", "label_studio"],
    "landmarks": ["coco", "yolo", "csv", "label_studio"],
}


def random_data(task, name, seed):
    """Written by the writer, from labels that no reader has seen. Some files share a name, and many show nothing."""
    generator, examples, files = np.random.default_rng(seed), [], {}
    classes = (
        ["tip", "left_eye", "right_eye"]
        if task == "landmarks"
        else NAMES[:3] + NAMES[4:5]
        if name == "folders"
        else NAMES
    )
    for number in range(36):
        image, own = photo([seed, number]), classes[number // 3 % len(classes)]
        places = (generator.uniform(0.05, 0.45, (3, 2, 2)).cumsum(axis=1) * image.size).round(2).tolist()
        labels = {
            "classify": Labels(own),
            "multilabel": Labels(tags=tuple(sorted({own, classes[0]})) if number < 30 else ()),
            "detect": Labels(boxes=tuple(Box(own, (*a, *b)) for a, b in places[: (number < 20) * (1 + number % 3)])),
            "landmarks": Labels(
                points=tuple(Point(one, tuple(at[0])) for one, at in zip(classes, places, strict=False))
            ),
        }[task]
        files[str(number)] = encoded(image, "PNG")
        record = Record(content_id(files[str(number)]), *image.size, 1, number, Location("", 0, 0))
        examples.append(
            Example(
                f"{number}/test.png" if number < 5 else f"{number}/{number}.png", labels, SPLITS[number % 3], record
            )
        )
    Path("data").mkdir()
    writer_for(name, task).write(Dataset(task, classes, examples, lambda one: files[str(one.record.row)]), Path("data"))
    return classes, examples


def essence(examples):
    def rounded(labels):
        boxes = [(box.name, *np.round(box.corners, 2)) for box in labels.boxes if not labels.points]
        return labels.name, labels.tags, boxes, [(name, *np.round(at, 2)) for name, at in labels.points]

    return {one.record.id: (one.split, rounded(one.labels)) for one in examples}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(("task", "name"), [(task, name) for task, names in FORMATS.items() for name in names])
def test_random_data_reads_back_the_same(cli, task, name, seed):
    classes, examples = random_data(task, name, seed)
    other = FORMATS[task][(FORMATS[task].index(name) + 1) % len(FORMATS[task])].replace("folders", "csv")
    assert cli("convert", "data", "--to", other, "-o", "again")[0] == 0
    for folder in ("data", "again"):
        result = convpipe.run(folder, until="validate")
        assert (result.task, result.data["classes"]) == (task, classes)
        assert essence(index_of(result).examples) == essence(examples)
        assert [one for one in result.data["findings"] if one["kind"] != "class"] == []


def test_pycocotools_loads_the_coco_files(cli, boxes):
    assert cli("convert", boxes, "--to", "COCO", "-o", "out")[0] == 0
    index = index_of(convpipe.run(boxes, until="validate"))
    for split in SPLITS:
        coco = COCO(f"out/annotations/instances_{split}.json")
        assert len(coco.getAnnIds()) == sum(len(one.labels.boxes) for one in index.split(split))
        assert all(Path("out/images", split, image["file_name"]).is_file() for image in coco.imgs.values())


def test_no_cell_is_a_formula():
    random_data("classify", "csv", 0)
    with Path("data/labels.csv").open(encoding="utf-8") as stream:
        cells = {cell for row in csv.reader(stream) for cell in row}
    assert "'=1+1" in cells and not any(cell.startswith(("=", "+", "-", "@")) for cell in cells)


def test_nothing_is_overwritten_or_left_half_done(cli, colours):
    write_text(Path("mine/notes.txt"), "mine")
    for arguments, message in [
        (("csv", "-o", "mine"), "nothing is replaced"),
        (("yolo", "-o", "out"), "Choose from: csv, folders, label_studio"),
        (("csv", "-o", colours / "out"), "inside the data"),
    ]:
        status, _, err = cli("convert", colours, "--to", *arguments)
        assert status == 2 and message in err
    assert [path.name for path in Path("mine").iterdir()] == ["notes.txt"] and not Path("out").exists()
