"""Layouts that invite a misreading: each gives the right result, or a message that names the cause."""

import json
import shutil
from pathlib import Path

import pytest
from made_up import findings, index_of, photo, save, write_classes
from made_up_boxes import paint, scenes, voc_xml, write_layout, write_text

import convpipe
from convpipe.components.data.parsing import finder
from convpipe.components.data.readers import scan
from convpipe.components.data.source import Source

BOX = "0 .5 .5 .3 .3"


def listing(files):
    for name, text in files.items():
        write_text(Path("data", name), text)
    return scan(Source("data"))


def images(*names):
    return dict.fromkeys(names, "")


def read(found):
    return {entry.name: (entry.split, entry.labels.class_names()) for entry in found.entries}


def test_the_label_of_a_missing_image_does_not_land_on_a_namesake():
    found = listing(images("cat/a.jpg", "dog/x.jpg") | {"labels.csv": "file,label\ncat/a.jpg,cat\ncat/x.jpg,cat"})
    assert list(read(found)) == ["cat/a.jpg"] and sum(finding.lost for finding in found.findings) == 1


@pytest.mark.parametrize("layout", ["{kind}/{split}/{stem}", "{split}/{kind}/{stem}"])
def test_nor_in_another_split(layout):
    def path(kind, split, stem):
        return layout.format(kind=kind, split=split, stem=stem) + (".jpg" if kind == "images" else ".txt")

    files = images(path("images", "train", 1), path("images", "train", 2), path("images", "val", 1))
    found = listing(
        files | {path("labels", split, stem): BOX for split, stem in (("train", 1), ("val", 1), ("val", 2))}
    )
    assert read(found)[path("images", "train", 2)] == ("train", [])


def test_vocs_masks_are_not_photos():
    files = images("JPEGImages/a.jpg", "SegmentationClass/a.png", "SegmentationClass/b.png")
    found = listing(files | {f"Annotations/{name}.xml": voc_xml(name, []) for name in "ab"})
    assert list(read(found)) == ["JPEGImages/a.jpg"] and [one.path for one in found.findings] == ["Annotations/b.xml"]


def test_frames_of_many_videos_are_found_without_comparing_all_namesakes(monkeypatch):
    monkeypatch.setattr(finder, "_likeness", lambda *_: pytest.fail("it compared candidates"))
    known = finder.Finder([f"JPEGImages/v{n}/1.jpg" for n in range(50)] + [f"w{n}/frames/2.jpg" for n in range(50)])
    assert known.find("1", "Annotations/v7/1.xml") == ["JPEGImages/v7/1.jpg"]
    assert known.find("2.jpg", "w7/labels.json") == known.find("2.jpg", "w7.json") == ["w7/frames/2.jpg"]


def test_label_files_are_not_taken_for_lists():
    found = listing(
        images("test.jpg", "shelf_labels.jpg") | {"test.txt": BOX, "shelf_labels.txt": BOX, "classes.txt": "#1\ncat"}
    )
    assert read(found) == {"test.jpg": (None, ["#1"]), "shelf_labels.jpg": (None, ["#1"])}


def test_data_yaml_loses_nothing_in_silence():
    files = {
        f"{folder}/{kind}": BOX for folder in ("train", "val", "spare") for kind in ("images/a.png", "labels/a.txt")
    }
    found = listing(
        files | {"data.yaml": "train: list.txt\rval: ../valid/images\rnames: [cat]", "list.txt": "train/images/a.jpg"}
    )
    assert read(found) == {"train/images/a.png": ("train", ["cat"]), "val/images/a.png": ("validation", ["cat"])}
    assert [one.path for one in found.findings] == ["spare/images/a.png"]


def test_the_path_in_data_yaml_comes_first():
    files = {f"{root}/train/{kind}": BOX for root in (".", "../v2") for kind in ("images/a.png", "labels/a.txt")}
    assert list(read(listing(files | {"data.yaml": "path: ../v2\ntrain: train/images\nnames: [cat]"}))) == [
        "../v2/train/images/a.png"
    ]


def test_a_folder_that_nobody_labelled_is_not_background():
    files = {f"done/{n}.{kind}": BOX for n in range(5) for kind in ("jpg", "txt")}
    assert sorted(read(listing(files | images("done/empty.jpg", "new/x.jpg"))))[-1] == "done/empty.jpg"


def test_an_unlabelled_folder_beside_train_is_no_class():
    found = listing(images("train/cat/a.jpg", "train/dog/a.jpg", "predict/a.jpg"))
    assert read(found) == {"train/cat/a.jpg": ("train", ["cat"]), "train/dog/a.jpg": ("train", ["dog"])}


@pytest.mark.parametrize("name", ["test_tube", "valid"])
def test_a_class_with_a_split_word_is_no_split(name):
    found = listing(images(f"{name}/a.jpg", "other/b.jpg") | {"labels.csv": f"label,file\n{name},a.jpg\n#1,b.jpg"})
    assert read(found) == {f"{name}/a.jpg": (None, [name]), "other/b.jpg": (None, ["#1"])}


def test_corners_numbered_from_0():
    (entry,) = listing(images("a.jpg") | {"boxes.csv": "file,label,x0,y0,x1,y1\na.jpg,cat,1,2,3,4"}).entries
    assert entry.labels.boxes[0].corners == (1, 2, 3, 4)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (images("a.jpg") | {"t.csv": "id,breed,colour\na,pug,black"}, "meaning of 'breed', 'colour' is not clear"),
        (images("a.jpg") | {"t.csv": 'file,label,bbox\na.jpg,cat,"[1, 1, 2, 2]"'}, "not which number is which"),
        (images("a.jpg") | {"t.csv": "file,label,x,y,w,h\na.jpg,cat,.1,.1,.2,.2"}, "corner or its middle"),
        (images("a.jpg") | {"t.csv": "file,x1,y1,x2,y2\na.jpg,1,1,2,2"}, "boxes or two points"),
        (images("a.jpg") | {"t.csv": "file,label,split\na.jpg,cat,holdout"}, "Line 2: 'holdout' is no split"),
        (images("a.jpg", "b.jpg") | {"a.xml": voc_xml("a", []), "b.txt": BOX}, "two formats, 'voc' and 'yolo'"),
        (images("cat/a.jpg", "dog/b.jpg") | {"p.csv": "path,label\ncat/a.jpg,dog\ndog/b.jpg,cat"}, "two formats"),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(files, message):
    with pytest.raises(convpipe.InputError, match=message):
        listing(files)


def test_notes_on_the_images_beside_class_folders_are_only_pointed_out():
    found = listing(images("cat/a.jpg", "dog/b.jpg") | {"credits.csv": "file,author\na.jpg,x\nb.jpg,y"})
    assert found.format == "folders" and [one.path for one in found.findings] == ["credits.csv"]


def test_a_sound_test_split_is_kept_where_validation_is_the_training_folder(tmp_path):
    made = {name: (split if split == "test" else "train", boxes) for name, (split, boxes) in scenes(40).items()}
    data = write_layout(tmp_path / "data", "yolo roboflow", made)
    write_text(data / "data.yaml", "train: train/images\nval: train/images\ntest: test/images\nnames: [cat, dog]")
    examples = index_of(convpipe.run(data, until="validate")).examples
    assert len(examples) == 40 and all((e.split == "test") == e.name.startswith("test") for e in examples)


def test_a_test_split_of_unknown_labels_is_replaced(tmp_path):
    write_classes(tmp_path / "data/train")
    save(photo(0), tmp_path / "data/test/unknown/a.jpg")
    result = convpipe.run("data", until="validate")
    assert (
        findings(result, tmp_path / "data") == [("orphan", "test/unknown/a.jpg")]
        and result.data["examples"]["test"] > 5
    )


def test_variants_of_a_leaked_picture_leak_too(tmp_path):
    data = tmp_path / "data"
    write_classes(data / "train")
    write_classes(data / "test", 5, seed=1)
    variants = [save(photo(n), data / f"train/red/p_jpg.rf.{n}.jpg") for n in range(3)]
    shutil.copy(variants[0], data / "test/red/q_jpg.rf.9.jpg")
    assert findings(convpipe.run(data, until="validate"), data) == [
        ("leak", f"train/red/{path.name}") for path in variants
    ]


def test_one_sloppy_box_does_not_decide_the_frame_of_all(tmp_path):
    for number in range(30):
        save(paint(str(number), []), f"data/{number}.jpg")
        write_text(
            Path(f"data/{number}.xml"), voc_xml(number, [("cat", 30, 30, 90 if number else 110, 70)], (200, 160))
        )
    assert {e.labels.boxes[0].corners[:2] for e in index_of(convpipe.run("data", until="validate")).examples} == {
        (30, 30)
    }


def test_score_matches_by_name_where_the_numbers_are_another_files(cli):
    def document(image, category):
        box = {"image_id": image, "category_id": category, "bbox": [10, 10, 20, 20], "score": 1}
        photos = [
            {"id": image, "file_name": "test.jpg", "width": 100, "height": 100},
            {"id": 3 - image, "file_name": 5},
        ]
        return {"images": photos, "categories": [{"id": category, "name": "cat"}], "annotations": [box]}

    write_text(Path("truth.json"), json.dumps(document(1, 7)))
    write_text(Path("own/ids.json"), json.dumps(document(2, 0)))
    write_text(Path("text/test.txt"), "0 .2 .2 .2 .2 .9")
    write_text(Path("text/classes.txt"), "cat")
    for arguments in (["own/ids.json"], ["text", "--boxes", "yolo"]):
        assert json.loads(cli("score", "truth.json", *arguments, "--json")[1])["ap"] == 1
    assert "no text files" in cli("score", "truth.json", "own", "--boxes", "xyxy")[2]
    write_text(
        Path("small.json"), json.dumps([{"image_id": 1, "category_id": 7, "bbox": [0.1, 0.1, 0.2, 0.2], "score": 1}])
    )
    assert "fractions" in cli("score", "truth.json", "small.json")[2]
