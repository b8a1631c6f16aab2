"""Faults are planted in data; each must be found, and the result must be right without the user's help."""

import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from made_up import COLOURS, findings, index_of, photo, save, write_classes
from made_up_boxes import scenes, write_layout, write_text
from PIL import Image

import convpipe
from convpipe.components.ops import near_duplicates


@pytest.fixture
def data(tmp_path):
    return tmp_path / "data"


def validate(data, settings=None):
    return convpipe.run(data, settings, until="validate")


def faults(result, data):
    return [finding for finding in findings(result, data) if finding[0] != "class"]


def copy_of(source, target, scale=1.0, quality=60):
    with Image.open(source) as image:
        return save(image.resize((round(image.width * scale), round(image.height * scale))), target, quality=quality)


def splits_by(result, key):
    splits = defaultdict(set)
    for example in index_of(result).examples:
        splits[key(example.name)].add(example.split)
    return splits


def test_untouched_real_data_has_only_its_known_quirks(shared):
    for name in ("flowers", "kth_tips_grey"):
        assert faults(validate(shared / name), shared / name) == []
    quirks = [("bad_box", f"Annotations/BloodImage_00{number}.xml") for number in (338, 343)]
    result = validate(shared / "bccd")
    assert findings(result, shared / "bccd") == quirks and list(result.data["examples"].values()) == [205, 87, 72]


def test_all_awkward_images_ingest(shared):
    index = index_of(convpipe.run(shared / "awkward_images", until="ingest"), "ingest")
    assert len(index.examples) == 195 and index.findings == []


def test_faults_planted_in_flowers(shared, data):
    for folder in sorted(path for path in (shared / "flowers").iterdir() if path.is_dir()):
        for number, path in enumerate(sorted(folder.iterdir())):
            target = data / ("test" if number < 30 else "train") / folder.name / f"{number}.jpg"
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    train = data / "train"
    (train / "daisy/cut.jpg").write_bytes((train / "daisy/40.jpg").read_bytes()[:2000])
    copy_of(train / "daisy/41.jpg", train / "daisy/half.jpg", 0.5)
    copy_of(train / "daisy/42.jpg", train / "daisy/smaller.webp", 0.9)
    copy_of(train / "roses/43.jpg", train / "tulips/rose.png", 0.7)
    copy_of(data / "test/roses/3.jpg", train / "roses/larger.jpg", 1.5)
    save(photo(0), train / "stray.jpg")
    (train / "Roses").mkdir()
    (train / "roses/44.jpg").rename(train / "Roses/44.jpg")
    save(photo(1), train / "lilies/only.jpg")
    save(photo(2), data / "test/orchids/only.jpg")
    result = validate(data)
    assert findings(result, data) == [
        ("class", "test/orchids/only.jpg"),
        ("class", "train/Roses/44.jpg"),
        ("class", "train/lilies/only.jpg"),
        ("conflict", "train/roses/43.jpg"),
        ("conflict", "train/tulips/rose.png"),
        ("duplicate", "train/daisy/half.jpg"),
        ("duplicate", "train/daisy/smaller.webp"),
        ("leak", "train/roses/larger.jpg"),
        ("orphan", "train/stray.jpg"),
        ("unreadable", "train/daisy/cut.jpg"),
    ]
    assert result.data["classes"] == ["daisy", "dandelion", "lilies", "roses", "sunflowers", "tulips"]
    assert result.data["examples"]["test"] == 150 and sum(result.data["examples"].values()) == 800
    assert "duplicate, in pictures" in Path(result.report).read_text()


def test_faults_planted_in_bccd(shared, data):
    shutil.copytree(shared / "bccd", data, copy_function=shutil.copyfile)
    for folder in (data, *data.rglob("*/")):
        folder.chmod(0o755)
    train, test = ((data / f"ImageSets/Main/{split}.txt").read_text().split() for split in ("train", "test"))
    image, xml = (lambda name: data / f"JPEGImages/{name}.jpg"), (lambda name: data / f"Annotations/{name}.xml")

    def plant(name, source, change=lambda text: text):
        copy_of(image(source), image(name))
        xml(name).write_text(change(xml(source).read_text()))

    plant("twin", train[0])
    plant("rival", train[1], lambda text: text.replace("WBC", "RBC"))
    plant("leaked", test[0])
    (data / "ImageSets/Main/train.txt").write_text("\n".join([*train, "leaked"]))
    image(train[2]).unlink()
    xml(train[3]).unlink()
    xml(train[4]).write_text(xml(train[4]).read_text()[:300])
    xml(train[5]).write_text(
        xml(train[5]).read_text().replace("xmin", "swap").replace("xmax", "xmin").replace("swap", "xmax")
    )
    xml(train[6]).write_text(xml(train[6]).read_text().replace("RBC", "rbc"))
    expected = [
        *(("bad_box", xml(name)) for name in ("BloodImage_00338", "BloodImage_00343", train[5])),
        *(("conflict", image(name)) for name in (train[1], "rival")),
        ("duplicate", image("twin")),
        ("leak", image("leaked")),
        ("orphan", xml(train[2])),
        ("orphan", image(train[3])),
        ("unreadable", xml(train[4])),
        ("class", xml(train[6])),
    ]
    result = validate(data)
    assert set(findings(result, data)) == {(kind, str(path.relative_to(data))) for kind, path in expected}
    assert result.data["classes"] == ["Platelets", "RBC", "WBC"] and result.data["examples"]["test"] == 72


def test_many_copies_of_one_picture_count_once_and_the_export_would_know_them_all(data):
    original = save(photo(77, size=(240, 180)), write_classes(data) / "red/original.png")
    for number in range(9):
        copy_of(original, data / f"red/copy{number}.jpg", 0.5 + 0.2 * (number // 3), 70 + 10 * (number % 3))
    result = validate(data)
    assert faults(result, data) == [("duplicate", f"red/copy{number}.jpg") for number in range(9)]
    assert [(e.name, len(e.copies)) for e in index_of(result).examples if e.copies] == [("red/original.png", 9)]


@pytest.mark.parametrize("size", [(160, 120), (1280, 720)])
def test_frames_that_differ_in_one_patch_are_neither_duplicates_nor_conflicts(data, size):
    generator, ground = np.random.default_rng(0), photo(0, size=size)
    for number in range(40):
        frame, (x, y) = ground.copy(), (5 + 18 * (number % 8), 3 + 22 * (number // 8))
        frame.paste(frame.crop((x, y, x + 20, y + 20)).point(lambda value: value + 25), (x, y))
        save(frame, data / generator.choice(["good", "bad"]) / f"video{number // 5}_{number}.jpg", quality=85)
    result = validate(data)
    assert sum(result.data["examples"].values()) == 40
    assert [kind for kind, _ in faults(result, data)] == ["leak"]
    assert any("data.group_by" in finding["message"] for finding in result.data["findings"])

    result = validate(data, {"data.group_by": r"video(\d+)"})
    assert faults(result, data) == []
    assert all(len(splits) == 1 for splits in splits_by(result, lambda name: Path(name).name[:6]).values())


def test_group_by_a_csv_column_also_where_the_given_splits_leak(data):
    rows = ["File,Label,Patient ID,Split"]
    for number in range(60):
        save(photo(number), data / f"{number}.png")
        rows.append(f"{number}.png,{'ab'[number % 2]},p{number // 4},{'test' if number < 10 else 'train'}")
    write_text(data / "labels.csv", "\n".join(rows))
    result = validate(data, {"data.group_by": "patient_id"})
    assert faults(result, data) == [("leak", "10.png"), ("leak", "11.png")]
    assert all(len(splits) == 1 for splits in splits_by(result, lambda name: int(name[:-4]) // 4).values())
    with pytest.raises(convpipe.InputError, match="does not tell groups apart"):
        validate(data, {"data.group_by": "patient"})


def test_roboflows_variants_share_a_split(data):
    for number in range(90):
        save(photo(number), data / "ab"[number // 45] / f"photo{number // 3}_jpg.rf.{number:032x}.jpg")
    splits = splits_by(validate(data), lambda name: name.partition(".rf.")[0])
    assert len(splits) == 30 and all(len(own) == 1 for own in splits.values())


def test_where_validation_is_the_training_folder_new_splits_are_drawn(data):
    made = {name: ("train", boxes) for name, (_, boxes) in scenes(40).items()}
    write_text(
        write_layout(data, "yolo roboflow", made) / "data.yaml",
        "train: train/images\nval: train/images\nnames: [cat, dog]",
    )
    result = validate(data)
    splits = splits_by(result, str)
    assert len(splits) == 40 == sum(result.data["examples"].values()) and min(result.data["examples"].values()) > 2
    assert faults(result, data) == [("leak", ".")]


def test_letters_that_differ_in_case_are_classes_and_so_are_names_that_the_user_lists(data):
    write_classes(data, 5, classes=dict.fromkeys(["a", "A", "March", "march"], (99, 99, 99)))
    assert validate(data).data["classes"] == ["A", "a", "March"]
    assert validate(data, {"data.classes": ["March", "march"]}).data["classes"] == ["March", "march"]


def test_when_many_files_are_bad_the_run_stops_before_training(cli, data):
    for path in list(write_classes(data).glob("*/*.jpg")):
        path.write_text(f"<html>403 {path}</html>")
    status, _, err = cli("run", data)
    assert status == 2 and "30 of 60 labelled images cannot be used" in err
    assert sum(validate(data, {"data.max_bad": 0.6}).data["examples"].values()) == 30


def test_labels_shuffled_among_copies_stop_the_run(data):
    write_classes(data, classes={"red": COLOURS["red"], "blue": COLOURS["blue"]})
    shutil.copytree(data / "red", data / "green")
    with pytest.raises(convpipe.InputError, match="40 of 60"):
        validate(data)


@pytest.mark.parametrize("total", [0, 1, 65, 5000])
def test_the_search_finds_every_planted_neighbour(total):
    generator = np.random.default_rng(0)
    sketches = generator.integers(5, 250, (total, 256)).astype(np.uint8)
    planted = total // 10
    sketches[total - planted :] = sketches[:planted] + generator.integers(3, size=(planted, 256))
    pairs, distances = near_duplicates.nearest(sketches, 2)
    assert pairs.tolist() == [[number, total - planted + number] for number in range(planted)]
    assert distances == pytest.approx((5 / 3) ** 0.5, abs=0.25)
