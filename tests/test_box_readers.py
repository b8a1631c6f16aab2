import json
import re
import shutil
from pathlib import Path

import pytest
from made_up import findings, index_of, save
from made_up_boxes import LAYOUTS, SIZE, coco_json, csv_text, paint, scenes, voc_xml, write_layout, write_text
from PIL import Image

import convpipe
from convpipe.components.data.parsing.text import read_class_names

CLEAN = scenes()


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def read(target, settings=None):
    """The scenes as validate has them, and the run."""
    result = convpipe.run(target, settings, until="validate")
    examples = index_of(result).examples
    return {
        Path(e.name).stem: (e.split, [(box.name, *box.corners) for box in e.labels.boxes]) for e in examples
    }, result


def edit(paths, change):
    for path in paths:
        path.write_bytes(change(path.read_text()).encode())


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_boxes_also_with_a_bom_crlf_and_blank_lines(data, layout):
    write_layout(data, layout)
    for _ in range(2):
        found, result = read(data)
        assert found == CLEAN and result.task == "detect"
        assert result.data["classes"] == ["cat", "hot dog"]
        assert [one for one in result.data["findings"] if one["kind"] != "class"] == []
        texts = [path for path in data.rglob("*.*") if path.suffix != ".jpg"]
        edit(texts, lambda text: "\ufeff" + text.lstrip("\ufeff").replace("\n", "\r\n\r\n") + "\r\n")


def test_the_annotation_file_itself_as_the_target(tmp_path):
    assert read(write_layout(tmp_path / "yolo", "yolo roboflow") / "data.yaml")[0] == CLEAN
    found, result = read(write_layout(tmp_path / "coco", "coco") / "annotations/instances_train2017.json")
    assert {name: boxes for name, (_, boxes) in found.items()} == {
        n: b for n, (split, b) in CLEAN.items() if split == "train"
    }
    assert "orphan" not in {finding["kind"] for finding in result.data["findings"]}


def test_a_data_yaml_whose_folders_lie_elsewhere(data, tmp_path):
    write_layout(data, "yolo map polygons")
    write_text(tmp_path / "configs/set.yaml", (data / "set.yaml").read_text().replace("C:\\Users\\me\\set", "../data"))
    assert read(tmp_path / "configs/set.yaml")[0] == CLEAN


def test_equal_file_names_in_different_splits(data):
    for split, names in {"train": list(CLEAN)[:5], "val": list(CLEAN)[5:10], "test": list(CLEAN)[10:]}.items():
        for number, name in enumerate(names):
            save(paint(name, CLEAN[name][1]), data / f"pictures/{split}/{number}.jpg")
            write_text(data / f"xml/{split}/{number}.xml", voc_xml("stale", CLEAN[name][1]))
    examples = sorted(index_of(convpipe.run(data, until="validate")).split("test"), key=lambda example: example.name)
    assert [[(box.name, *box.corners) for box in e.labels.boxes] for e in examples] == [
        boxes for _, boxes in list(CLEAN.values())[10:]
    ]


def reordered(text):
    return "\n".join(",".join(line.split(",")[::-1]) for line in text.upper().splitlines()[:1] + text.splitlines()[1:])


CSV_HABITS = {
    "semicolons and decimal commas": lambda text: re.sub(r"(;\d+)(?=;|$)", r"\1,0", text.replace(",", ";"), flags=re.M),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", ", "),
    "order and case": reordered,
    "title and empty rows": lambda text: "sep=,\nOur labels, 2026\n,,,\n" + text.replace("\n", "\n,,,,,,,\n"),
    "windows paths": lambda text: text.replace("\nscene", "\nC:\\Users\\me\\Bilder\\scene"),
    "absolute paths": lambda text: text.replace("\nscene", "\n/home/me/images/scene"),
    "other extension and case": lambda text: text.replace(".jpg", ".PNG").replace("scene", "Scene"),
    "no size": lambda text: text.replace(",100,80,", ",0,0,"),
}


@pytest.mark.parametrize("habit", CSV_HABITS)
def test_csv_as_people_save_it(data, habit):
    edit(write_layout(data, "csv").glob("*.csv"), CSV_HABITS[habit])
    assert read(data)[0] == CLEAN


PART = "<part><name>head</name><bndbox><xmin>1</xmin><ymin>1</ymin><xmax>3</xmax><ymax>3</ymax></bndbox></part>"
XML_HABITS = {
    "parts": lambda text: text.replace("<object>", "<object>" + PART),
    "decimals": lambda text: re.sub(r"(\d+)</([xy]m)", r" \1.00 </\2", text),
    "decimal commas": lambda text: re.sub(r"(\d+)</([xy]m)", r"\1,0</\2", text),
    "no size": lambda text: re.sub(r"<(width|height)>\d+", r"<\1>0", text),
    "capitals": lambda text: re.sub(r"</?\w+>", lambda tag: tag[0].upper(), text),
    "stated size too small": lambda text: re.sub(r"<(width|height)>\d+", r"<\1>20", text),
    "stated size too large": lambda text: re.sub(r"<(width|height)>\d+", r"<\1>416", text),
    "images halved since": lambda text: re.sub(r">(\d\d*)</(?!diff)", lambda found: f">{2 * int(found[1])}</", text),
}


@pytest.mark.parametrize("habit", XML_HABITS)
def test_xml_as_tools_save_it(data, habit):
    edit(write_layout(data, "voc").rglob("*.xml"), XML_HABITS[habit])
    assert read(data)[0] == CLEAN


@pytest.mark.parametrize("separators", [("\t", "."), (",", "."), (" ", ","), (";", ",")])
def test_yolo_with_other_separators(data, separators):
    edit(
        write_layout(data, "yolo roboflow").rglob("*.txt"),
        lambda text: text.translate(str.maketrans(" .", "".join(separators))),
    )
    assert read(data)[0] == CLEAN


@pytest.mark.parametrize(
    ("orientation", "stored"),
    [
        (5, Image.Transpose.TRANSPOSE),
        (6, Image.Transpose.ROTATE_90),
        (7, Image.Transpose.TRANSVERSE),
        (8, Image.Transpose.ROTATE_270),
    ],
)
def test_boxes_drawn_before_exif_rotation_are_turned_upright(data, orientation, stored):
    write_layout(data, "voc")
    exif, boxes = Image.Exif(), []
    exif[0x0112] = orientation
    for kind, *corners in CLEAN["scene 1"][1]:
        mask = Image.new("L", SIZE)
        mask.paste(255, corners)
        boxes.append((kind, *mask.transpose(stored).getbbox()))
    save(paint("scene 1", CLEAN["scene 1"][1]).transpose(stored), data / "JPEGImages/scene 1.jpg", exif=exif)
    write_text(data / "Annotations/scene 1.xml", voc_xml("scene 1", boxes, SIZE[::-1]))
    assert read(data)[0] == CLEAN


def test_a_stated_size_that_leaves_the_boxes_in_doubt_sets_the_image_aside(data):
    write_text(
        write_layout(data, "voc") / "Annotations/scene 1.xml", voc_xml("scene 1", CLEAN["scene 1"][1], (200, 160))
    )
    found, result = read(data)
    assert "scene 1" not in found and "could refer to either" in result.data["findings"][0]["message"]


def test_bad_boxes_are_mended_or_set_aside(data):
    write_layout(data, "voc", made := scenes(40))
    planted = {
        "scene 1": ([("cat", 5, 5, 5, 9), ("cat", 1, 2, 30, 40)], [("cat", 1, 2, 30, 40)]),
        "scene 2": ([("cat", 30, 40, 1, 2)], [("cat", 1, 2, 30, 40)]),
        "scene 5": ([("cat", 60, -20, 130, 40)], [("cat", 60, 0, 100, 40)]),
        "scene 6": ([("cat", 160, 20, 190, 40)], None),
        "scene 10": ([("cat", 0.1, 0.2, 0.5, 0.6)], None),
    }
    for name, (boxes, _) in planted.items():
        write_text(data / f"Annotations/{name}.xml", voc_xml(name, boxes))
    found, result = read(data)
    assert findings(result, data) == sorted(("bad_box", f"Annotations/{name}.xml") for name in planted)
    assert [found.get(name, (None, None))[1] for name in planted] == [boxes for _, boxes in planted.values()]
    assert len(found) == len(made) - 2


def test_bad_and_missing_files(data):
    write_layout(data, "yolo roboflow", scenes(50))
    write_text(data / "train/labels/scene 1.txt", "0 50 40 20 20")
    write_text(data / "train/labels/scene 2.txt", "7 0.5 0.5 0.2 0.2")
    (data / "train/labels/scene 0.txt").unlink()
    (data / "train/images/scene 5.jpg").unlink()
    found, result = read(data)
    assert findings(result, data) == [
        ("bad_box", "train/labels/scene 1.txt"),
        ("orphan", "train/images/scene 0.jpg"),
        ("orphan", "train/labels/scene 5.txt"),
        ("unreadable", "train/labels/scene 2.txt"),
    ]
    assert found["scene 0"] == ("train", []) and not found.keys() & {"scene 1", "scene 2", "scene 5"}


def test_xml_entities_run_nothing(data):
    write_layout(data, "voc")
    secret = '<!DOCTYPE a [<!ENTITY x SYSTEM "data/ImageSets/Main/test.txt">]>'
    write_text(data / "Annotations/scene 1.xml", secret + voc_xml("scene 1", [("&x;", 1, 1, 9, 9)]))
    _, result = read(data)
    assert findings(result, data)[0] == ("unreadable", "Annotations/scene 1.xml") and result.data["classes"] == [
        "cat",
        "hot dog",
    ]


def test_crowd_boxes_are_kept_as_such(data):
    write_layout(data, "coco roboflow")
    document = coco_json({name: scene for name, scene in CLEAN.items() if scene[0] == "test"})
    document["annotations"][0]["iscrowd"] = 1
    write_text(data / "test/_annotations.coco.json", json.dumps(document))
    assert sum(box.crowd for example in index_of(read(data)[1]).examples for box in example.labels.boxes) == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("labels.json", '{"images": [{"file_name": "a"}], "annotations": [', "not valid JSON"),
        ("labels.csv", csv_text(CLEAN).replace("xmin,ymin,xmax,ymax", "x,y,p,q"), "not which number is which"),
        ("labels.csv", csv_text(CLEAN).replace(",100,", ",100,5,"), "Line 3 has more cells than the header"),
    ],
)
def test_a_file_that_cannot_be_read_names_the_cause(data, name, text, message):
    save(paint("a", []), data / "scene 1.jpg")
    write_text(data / name, text)
    with pytest.raises(convpipe.InputError, match=f"{name}: .*{message}"):
        read(data)


def test_a_csv_serves_classification(colours, data):
    shutil.copytree(colours, data)
    rows = [f"{path.parent.name[0].upper()};{path.relative_to(data)}" for path in data.glob("*/*")]
    write_text(data / "labels.csv", "\n".join(["Label;File", *rows]))
    result = convpipe.run(data, until="validate")
    assert (result.task, result.data["classes"], sum(result.data["examples"].values())) == (
        "classify",
        ["B", "G", "R"],
        60,
    )


def test_captions_beside_images_are_not_labels_and_the_wrong_task_is_named(colours, data):
    shutil.copytree(colours, data)
    write_text(data / "red/0.txt", "3 red things")
    assert convpipe.run(data, until="ingest").task == "classify"
    with pytest.raises(convpipe.InputError, match="for the task 'classify', not for 'detect'"):
        convpipe.run(data, {"task": "detect"})


def test_a_class_may_be_a_comma(tmp_path):
    (tmp_path / "classes.txt").write_text("a\n,\n;\n#\nb\n\n,,\n")
    assert read_class_names(tmp_path / "classes.txt") == ["a", ",", ";", "#", "b"]
