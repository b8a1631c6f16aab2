"""An image is its pixels: it keeps its split, and counts as trained on, whatever happens to its file."""

import gzip
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import QUICK, findings, index_of, photo, save, write_classes
from PIL import Image, ImageDraw, ImageOps

import convpipe
from convpipe.components.export.evidence import Evidence
from convpipe.components.ops import near_duplicates, perceptual_hash


def tag(path):
    with Image.open(path) as image:
        keep = {"quality": "keep", "comment": "holiday"} if image.format == "JPEG" else {"dpi": (300, 300)}
        image.load(), image.save(path, **keep)


def encode_again(path):
    image = Image.open(path).convert("RGB")
    path.unlink()
    image.save(path.with_suffix(".webp"), quality=80)


def shrink(path):
    image = Image.open(path)
    image.resize((image.width * 2 // 3, image.height * 2 // 3)).save(path, quality=85)


def change_all(data, change):
    for path in sorted(Path(data).glob("*/*")):
        change(path)


def splits(result):
    return {one.name.rpartition(".")[0]: one.split for one in index_of(result).examples}


def kinds(result, data):
    return [finding for finding in findings(result, Path(data).absolute()) if finding[0] != "class"]


@pytest.mark.parametrize("change", [tag, encode_again, shrink])
def test_splits_survive_when_the_originals_are_gone(cli, change):
    before = splits(convpipe.run(write_classes(Path("data")), until="validate"))
    assert cli("gc", "--keep", 0)[0] == 0  # not even the packs have them now
    change_all("data", change)
    assert splits(convpipe.run("data", until="validate")) == before
    assert {one["status"] for one in convpipe.run("data", until="validate").stages} == {"cached"}


def test_a_larger_copy_does_not_move_a_picture_and_nor_does_deleting_one():
    before = splits(convpipe.run(write_classes(Path("data")), until="validate"))
    originals = sorted(Path("data").glob("*/*"))
    for path in originals:
        image = Image.open(path)
        save(image.resize((2 * image.width, 2 * image.height)), path.with_suffix(".bmp"))
    assert splits(convpipe.run("data", until="validate")) == before
    for path in originals:
        path.unlink()
    assert splits(convpipe.run("data", until="validate")) == before


@pytest.mark.parametrize("change", [tag, encode_again, shrink])
def test_an_export_alone_knows_what_it_trained_on(classifier, colours, change):
    change_all(shutil.copytree(colours, "data"), change)
    write_classes(Path("data/../new"), 5, seed=5)
    counts = classifier.data["examples"]
    found = convpipe.evaluate(classifier.export, "data").examples
    assert (found["trained_on"], found["scored"]) == (counts["train"], counts["validation"] + counts["test"])
    assert convpipe.evaluate(classifier.export, "new").examples["trained_on"] == 0


@pytest.mark.slow
def test_random_labels_stay_at_chance_after_tagging_even_in_a_new_workspace():
    for number in range(200):
        save(photo(number, size=(24, 24)), f"data/{'ab'[number % 2]}/{number}.jpg", quality=92)
    settings = QUICK | {"train.steps": 300, "push.to": "served", "model.weights": "serving", "augment": []}
    first = convpipe.run("data", settings)
    change_all("data", encode_again)
    warm = convpipe.run("data", settings | {"train.steps": 10}, "another", push=False)
    assert splits(warm) == splits(first) and warm.metrics["accuracy"] < 0.75
    reshuffled = convpipe.run("data", settings | {"train.steps": 10, "data.split_seed": 1}, "another", push=False)
    tested = {one.id for one in Evidence.load(Path(reshuffled.export)).test}
    trained = {name for name, split in splits(first).items() if split == "train"}
    assert {one.name[:-5] for one in index_of(reshuffled).examples if one.record.id in tested}.isdisjoint(trained)


def test_the_gate_compares_on_files_that_have_changed_since(classifier, colours):
    shutil.copytree(classifier.pushed, "served/1")
    change_all(shutil.copytree(colours, "data"), shrink)
    result = convpipe.run("data", QUICK | {"push.to": "served"})
    assert Path(result.pushed).name == "2" and splits(result) == splits(classifier)


def test_an_export_holds_no_names_and_its_hashes_show_nothing(classifier):
    text = gzip.decompress(Path(classifier.export, "assets.extra/pictures.json.gz").read_bytes()).decode()
    assert set(re.findall('"path_hash":"(.*?)"', text)) == {""} and ".jpg" not in text
    # No linear function of a hash tells any pixel of the sketch.
    sketches = np.array([near_duplicates.sketch(photo(seed)) for seed in range(2000)])
    sums = np.array([[*bytes.fromhex(text), 1] for text in perceptual_hash.hashes(sketches)], float)
    residuals = np.linalg.lstsq(sums, sketches.astype(float))[1]
    assert (residuals / 2000 / sketches.var(axis=0)).min() > 0.9


def write_frames(root, numbers):
    for number in numbers:
        frame, (x, y) = photo(0, size=(160, 120)), (5 + 18 * (number % 8), 3 + 16 * (number // 8))
        frame.paste(frame.crop((x, y, x + 12, y + 12)).point(lambda value: value + 40), (x, y))
        save(frame, f"{root}/{'ab'[number % 2]}/{number}.png")


@pytest.mark.slow
def test_frames_of_a_fixed_camera_are_known_again_and_new_ones_are_not():
    write_frames("data", range(40)), write_frames("new", range(40, 56))
    first = convpipe.run("data", QUICK | {"train.steps": 2})
    assert convpipe.evaluate(first.export, "new").examples["trained_on"] == 0
    assert convpipe.evaluate(first.export, "new", "another").examples["trained_on"] == 0
    for path in list(Path("data").glob("*/*")):
        save(Image.open(path), path.with_suffix(".jpg"), quality=90), path.unlink()
    assert splits(convpipe.run("data", until="validate")) == splits(first)
    assert convpipe.evaluate(first.export, "data").examples["trained_on"] == first.data["examples"]["train"]


def test_frames_of_many_short_videos_stay_together():
    for video in range(30):
        for number in range(4):
            frame = photo(video, size=(64, 48))
            frame.paste((70 + 30 * number,) * 3, (0, 0, 4, 4))
            save(frame, f"data/{'ab'[video % 2]}/{video}-{number}.png")
    found = splits(convpipe.run("data", until="validate"))
    assert len(found) == 120
    assert len({(name.partition("-")[0], split) for name, split in found.items()}) <= 32  # a top-up may cut one


ALTERATIONS = [
    ImageOps.mirror,
    ImageOps.flip,
    lambda image: image.rotate(90, expand=True),
    lambda image: ImageOps.crop(image, min(image.size) // 16),
    lambda image: ImageOps.mirror(image.crop((image.width // 12, 0, *image.size))),
]


def test_altered_copies_of_real_photos_are_leaks(shared):
    leaks = []
    for name in ("tulips", "sunflowers"):
        for number, path in enumerate(sorted((shared / "flowers" / name).glob("*.jpg"))[:40]):
            image = Image.open(path).convert("RGB")
            save(image, f"data/{'train' if number < 30 else 'test'}/{name}/{number}.jpg")
            if number < 10:
                save(ALTERATIONS[number % 5](image), f"data/test/{name}/copy{number}.jpg")
                leaks.append(("leak", f"train/{name}/{number}.jpg"))
    assert kinds(convpipe.run("data", until="validate"), "data") == sorted(leaks)


def test_altered_copies_share_a_split_and_count_as_trained_on(classifier, colours, classifier_workspace):
    for path in sorted(Path(colours).glob("*/*")):
        save(Image.open(path), Path("data", path.parent.name, f"{path.stem}.png"))
        for root in ("data", "mirrored"):
            save(ImageOps.mirror(Image.open(path)), Path(root, path.parent.name, f"{path.stem} mirrored.png"))
    found = splits(convpipe.run("data", until="validate"))
    assert len(found) == 120 and all(split == found[name.removesuffix(" mirrored")] for name, split in found.items())
    shutil.copytree(classifier_workspace, "copy")
    assert (
        convpipe.evaluate(classifier.export, "mirrored", "copy").examples["trained_on"]
        == classifier.data["examples"]["train"]
    )


def test_drawings_and_photos_with_other_labels_are_not_copies():
    for number in range(12):
        six = Image.new("L", (64, 64))
        ImageDraw.Draw(six).text((10 + number, 2 * number), "6", 255, font_size=36)
        save(six, f"data/train/digit/{number}.png"), save(six.rotate(180), f"data/test/digit/{number}.png")
        (
            save(photo(number), f"data/train/left/{number}.png"),
            save(ImageOps.mirror(photo(number)), f"data/test/right/{number}.png"),
        )
        save(photo(50 + number), f"data/train/right/{number}.png")
    result = convpipe.run("data", until="validate")
    assert sum(result.data["examples"].values()) == 60 and kinds(result, "data") == []


def test_no_false_copies_in_the_digits_or_the_faces(shared):
    assert convpipe.run("sample:digits", until="validate").data["findings"] == []
    assert kinds(convpipe.run(shared / "lfw_subset", {"task": "face"}, until="validate"), shared / "lfw_subset") == []
