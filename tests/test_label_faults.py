"""Labels that were read wrongly in silence: separators, images that nobody labelled, and the order of the classes."""

import gzip
import json
import shutil
import struct
from pathlib import Path

import pytest
from made_up import COLOURS, QUICK, index_of, photo, save, write_classes
from made_up_boxes import coco_json, paint, scenes, write_text, yolo_rows

import convpipe


def box_in_a_table(cells, others=("100", "300", "640", "700")):
    rows = ["filename;class;xmin;ymin;xmax;ymax"]
    for number in range(8):
        save(photo(number, size=(2000, 1200)), f"data/{number}.jpg")
        rows.append(";".join([f"{number}.jpg", "car", *(others if number else cells)]))
    write_text(Path("data/labels.csv"), "\n".join(rows))
    examples = index_of(convpipe.run("data", until="ingest"), "ingest").examples
    return list(examples[0].labels.boxes[0].corners)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (("1,200", "300", "1,640", "700"), [1200, 300, 1640, 700]),
        (("1.200", "300", "1.640", "700"), [1200, 300, 1640, 700]),
        (("1 200", "300", "1'640", "700"), [1200, 300, 1640, 700]),
        (("1,201.5", "300", "1,641", "700"), [1201.5, 300, 1641, 700]),
        (("1.201,5", "300,5", "1.641", "700"), [1201.5, 300.5, 1641, 700]),
        (("1,201", "300.5", "1,641", "700"), [1201, 300.5, 1641, 700]),
        (("1,201", "300,5", "11,641", "700"), [1.201, 300.5, 11.641, 700]),
        (("1.201", "300", "33.333", "700"), [1.201, 300, 33.333, 700]),
    ],
)
def test_thousands_separators(cells, expected):
    assert box_in_a_table(cells) == expected


def test_a_mark_that_could_be_either_is_named():
    with pytest.raises(convpipe.InputError, match="'1,201', the ',' could be a thousands separator"):
        box_in_a_table(("1,201", "300", "1,641", "700"))


def write_half_done(layout, labelled):
    made = {name: scene for name, scene in scenes(47).items() if scene[1]}
    for number, (name, (split, boxes)) in enumerate(made.items()):
        save(paint(name, boxes), f"data/{name}.jpg")
        made[name] = split, boxes if number < labelled else []
        if layout == "yolo" and number < labelled:
            write_text(Path(f"data/{name}.txt"), yolo_rows(boxes))
    if layout == "coco":
        write_text(
            Path("data/labels.json"), json.dumps((own := coco_json(made)) | {"categories": own["categories"][::-1]})
        )
    else:
        write_text(Path("data/classes.txt"), "zinc\nbrass")


@pytest.mark.parametrize("layout", ["yolo", "coco"])
@pytest.mark.parametrize(
    ("labelled", "setting", "used"),
    [
        (36, None, 40),
        (22, None, 22),
        (12, "skip", 12),
        (22, "background", 40),
        (12, "background", 40),
        (36, "skip", 36),
    ],
)
def test_a_few_images_without_labels_are_background_and_many_are_left_out(layout, labelled, setting, used):
    write_half_done(layout, labelled)
    result = convpipe.run("data", {"data.empty_images": setting}, until="validate")
    assert sum(result.data["examples"].values()) == used
    assert sum("data.empty_images" in one["message"] for one in result.data["findings"]) == 40 - used


def test_a_coco_export_that_is_mostly_unlabelled_stops_the_run():
    write_half_done("coco", 12)
    with pytest.raises(convpipe.InputError, match=r"28 of 40 images have no box.*data\.empty_images"):
        convpipe.run("data")


def test_an_empty_label_file_is_background_whatever_the_setting():
    write_half_done("yolo", 22)
    for path in Path("data").glob("*.jpg"):
        path.with_suffix(".txt").touch()
    assert sum(convpipe.run("data", {"data.empty_images": "skip"}, until="validate").data["examples"].values()) == 40


@pytest.mark.parametrize(("layout", "classes"), [("yolo", ["zinc", "brass"]), ("coco", ["hot dog", "cat"])])
def test_the_datas_order_of_classes_is_kept(layout, classes):
    write_half_done(layout, 40)
    assert convpipe.run("data", until="validate").data["classes"] == classes


def test_a_serving_folder_keeps_its_order_and_new_classes_go_last(classifier, colours):
    shutil.copytree(classifier.pushed, "served/1")
    write_classes(shutil.copytree(colours, Path("data")), seed=3, classes={"amber": (230, 200, 30)})
    result = convpipe.run("data", QUICK | {"push.to": "served", "train.steps": 80})
    assert convpipe.load("served").classes == [*COLOURS, "amber"]
    assert [one["message"] for one in result.data["findings"] if one["kind"] == "class_change"] == [
        "The class 'amber' is new."
    ]
    again = convpipe.run("data", QUICK | {"push.to": "served", "train.steps": 80})
    assert {one["status"] for one in again.stages} == {"cached"}


@pytest.mark.parametrize("suffix", ["", ".gz"])
def test_a_header_that_claims_more_than_the_file_holds(suffix):
    pack = gzip.compress if suffix else bytes
    Path(f"train-images-idx3-ubyte{suffix}").write_bytes(pack(struct.pack(">4I", 0x803, 2**31, 9, 9) + bytes(81)))
    Path(f"train-labels-idx1-ubyte{suffix}").write_bytes(pack(struct.pack(">2I", 0x801, 2**31) + bytes(1)))
    with pytest.raises(convpipe.InputError, match="claims 2,147,483,648 items"):
        convpipe.run(".")
