"""Classes and splits in tables, lists, folders and names; and files that must not be passed over."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
from made_up import photo, save
from made_up_boxes import write_text
from PIL import Image, ImageDraw

import convpipe
from convpipe.components.data.readers import scan
from convpipe.components.data.source import Source

NUMBERS, KINDS = range(12), ("bolt", "nut")


def listing(place, files=(), wanted=None, format=None):
    """In `place` and in a file's row, {n} is an image's number, {kind} its class, and {split} train or test."""

    def filled(text, n):
        values = {"n": n, "kind": KINDS[n % 2], "odd": n % 2, "even": 1 - n % 2, "third": n % 3}
        return text.format(**values, split="train" if n < 8 else "test", held=n >= 8)

    for n in NUMBERS:
        write_text(Path("data", filled(place, n)), "")
    for name, (header, row) in dict(files).items():
        for n in NUMBERS:
            path = Path("data", filled(name, n))
            write_text(path, (path.read_text() if path.exists() else header) + filled(row, n) + "\n")
    return scan(Source("data", wanted=wanted, format=format))


def by_number(found):
    return {int(re.findall(r"\d+", entry.name)[-1]): entry for entry in found.entries}


CLASSES = {
    "an unknown title": ("train/a{n}.jpg", {"labels.csv": ("id,variety\n", "a{n},{kind}")}),
    "two unknown titles": ("{n}.jpg", {"t.csv": ("Bild;Sorte\n", "{n}.jpg;{kind}")}),
    "no header": ("{n}.jpg", {"t.csv": ("", "{kind},{n}.jpg")}),
    "one-hot": ("{n}.jpg", {"_classes.csv": ("filename, bolt, nut\n", "{n}.jpg, {even}, {odd}")}),
    "imagefolder": ("{n}.jpg", {"metadata.jsonl": ("", '{{"file_name": "{n}.jpg", "label": "{kind}"}}')}),
    "a list with numbers": ("im/{n}.jpg", {"train.txt": ("", "{n}.jpg {odd}"), "synsets.txt": ("bolt\nnut\n", "")}),
    "a list with spaces": ("my {n}.jpg", {"labels.txt": ("", "my {n}.jpg {kind}")}),
    "a list beside batches": ("batch{third}/{n}.jpg", {"labels.txt": ("", "{n}.jpg {kind}")}),
    "a list that says what the folders say": ("{kind}/{n}.jpg", {"all.txt": ("", "{kind}/{n}.jpg {odd}")}),
    "credits": ("{kind}/{n}.jpg", {"from.txt": ("", "{kind}/{n}.jpg CC-BY by someone - https://example.org/{n}")}),
    "numbers and names": ("{n}.jpg", {"t.csv": ("file,Label,ClassName\n", "{n}.jpg,{odd},{kind}")}),
    "the file's name": ("train/{kind}.{n}.jpg", {"test1/{n}.jpg": ("", "")}),
    "label studio's choices": (
        "{n}.jpg",
        {"p.csv": ("annotation_id,annotator,choice,id,image\n", "{n},1,{kind},{n},/a/{n}.jpg")},
    ),
    "labelme's flags": ("{n}.jpg", {"{n}.json": ("", '{{"flags": {{"{kind}": true, "x": false}}, "shapes": []}}')}),
}
SPLITS = {
    "lists": ("images/{kind}/{n}.jpg", {"meta/{split}.txt": ("", "{kind}/{n}")}),
    "lists with longer names": ("{kind}/{n}.jpg", {"{split}_list.txt": ("", "{kind}/{n}.jpg")}),
    "lists beside a table": ("{n}.jpg", {"t.csv": ("file,label\n", "{n}.jpg,{kind}"), "{split}.txt": ("", "{n}.jpg")}),
    "a table of splits": ("{kind}/{n}.jpg", {"parts.csv": ("file,part\n", "{n}.jpg,{split}")}),
    "a column of any name": ("{n}.jpg", {"t.csv": ("file,label,phase\n", "{n}.jpg,{kind},{split}")}),
    "a flag": ("{n}.jpg", {"t.csv": ("file,label,is_test\n", "{n}.jpg,{kind},{held}")}),
    "folders below the classes": ("{kind}/{split}/{n}.jpg", {}),
    "folders below sites": ("site{third}/{split}/{kind}/{n}.jpg", {}),
    "the files' names": ("{kind}/{split}_{n}.jpg", {}),
}


@pytest.mark.parametrize("case", CLASSES | SPLITS)
def test_classes_and_splits(case):
    found = listing(*(CLASSES | SPLITS)[case])
    entries = by_number(found)
    assert found.task == "classify" and [entries[n].labels.name for n in NUMBERS] == [*KINDS] * 6
    assert case in CLASSES or [entries[n].split for n in NUMBERS] == ["train"] * 8 + ["test"] * 4


def test_fastais_is_valid_and_a_mapping_of_splits():
    found = listing("{n}.jpg", {"t.csv": ("name,label,is_valid\n", "{n}.jpg,{kind},{held}")})
    assert [by_number(found)[n].split for n in NUMBERS] == ["train"] * 8 + ["validation"] * 4
    write_text(Path("data/splits.json"), json.dumps({"test": ["0.jpg", "1.jpg"]}))
    assert [entry.name for entry in scan(Source("data")).entries if entry.split == "test"] == ["0.jpg", "1.jpg"]


def test_folders_for_one_split_and_a_table_for_the_next():
    found = listing(
        "train/{kind}/{n}.jpg", {"val/v{n}.jpg": ("", ""), "solution.csv": ("ImageId,Class\n", "v{n},{kind}")}
    )
    assert Counter((entry.split, entry.labels.name) for entry in found.entries) == {
        (split, kind): 6 for split in ("train", "validation") for kind in KINDS
    }
    assert found.findings == []


@pytest.mark.parametrize(
    ("place", "files", "message"),
    [
        ("cam{third}/{kind}_{n}.jpg", {}, "folders .* or the starts of the file names"),
        (
            "{kind}/{n}.jpg",
            {"t.csv": ("file,camera\n", "{n}.jpg,c{third}")},
            "t.csv: .*meaning of 'camera' is not clear",
        ),
        ("{kind}/{n}.jpg", {"licences.csv": ("file,category\n", "{n}.jpg,CC{third}")}, "meaning of 'category'"),
        ("a{n}.jpg", {"_annotations.txt": ("", "a{n}.jpg 4,{third},30,30,{odd}")}, "meaning of its columns"),
        ("{kind}/{n}.jpg", {"export.json": ("", "")}, "export.json: it is empty"),
        ("lot{third}/{kind}/{n}.jpg", {}, r"folders \(lot0, lot1, lot2\) or those inside them \(bolt, nut\)"),
        (
            "scene{third}/{n}.jpg",
            {"scene{third}/{n}.json": ("", '{{"what": "{kind}"}}')},
            "0.json: 12 images have such a file",
        ),
        ("scene{third}/{n}.jpg", {"gt.xml": ("", '<row img="{n}.jpg" is="{kind}"/>')}, "gt.xml: "),
        ("{kind}/{n}.jpg", {"labels.xlsx": ("", "")}, "labels.xlsx: .*Save it as CSV"),
        ("{kind}/{n}.jpg", {"a/{split}.txt": ("", "{n}.jpg"), "b/test.txt": ("", "{n}.jpg")}, "lists of one fold"),
    ],
)
def test_what_looks_like_labels_is_used_or_named(place, files, message):
    with pytest.raises(convpipe.InputError, match=message):
        listing(place, files)


def write_pairs(photos, masks, is_mask=True):
    for n in NUMBERS:
        mask = Image.new("L", (48, 48))
        ImageDraw.Draw(mask).ellipse((n, n, 20 + n, 30), 255)
        for pattern, image in ((photos, photo(n, size=(48, 48))), (masks, mask if is_mask else photo(50 + n))):
            save(image, Path("data", pattern.format(n=n, kind=KINDS[n % 2])))


@pytest.mark.parametrize(
    ("photos", "masks"),
    [("images/{n}.jpg", "masks/{n}.png"), ("A/{n}.png", "B/{n}.png"), ("{kind}/{n}.png", "{kind}/{n}_mask.png")],
)
def test_masks_are_never_photos(photos, masks):
    write_pairs(photos, masks)
    with pytest.raises(convpipe.InputError, match="seems to be a segmentation mask"):
        scan(Source("data"))
    assert "kind" not in photos or len(scan(Source("data", format="folders")).entries) == 12


def test_photos_of_face_masks_are_a_class():
    write_pairs("bare/{n}.png", "mask/{n}.png", is_mask=False)
    assert len(scan(Source("data")).entries) == 24


def labels_of(cells, header="file,labels", wanted=None):
    for n in range(len(cells)):
        write_text(Path(f"data/{n}.jpg"), "")
    rows = [f"{n}.jpg,{row}" for n, cell in enumerate(cells) for row in cell.split("/")]
    write_text(Path("data/t.csv"), "\n".join([header, *rows]))
    found = scan(Source("data", wanted=wanted))
    return found.task, [
        [name for one in found.entries if one.name == f"{n}.jpg" for name in one.labels.class_names()]
        for n in range(len(cells))
    ]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("file,labels", ["a", "b", "b a"]),
        ("file,tags", ["a", "b", "a;b"]),
        ("file,defects", ["a", "b", '"a, b"']),
        ("file,labels", ["['a']", "['b']", "\"['a', 'b']\""]),
        ("file,label", ["a", "b", "a/b"]),
        ("file,a,b", ["1,0", "0,1", "1,1"]),
        ("file,label1,label2", ["a,", "b,", "a,b"]),
    ],
)
def test_several_labels(header, cells):
    assert labels_of(cells * 5, header) == ("multilabel", [["a"], ["b"], ["a", "b"]] * 5)


def test_names_with_spaces_stay_whole_and_a_few_double_labels_are_conflicts():
    breeds = ["golden retriever", "labrador retriever", "pug"] * 5
    assert labels_of(breeds) == ("classify", [[name] for name in breeds])
    assert labels_of(["a", "b"] * 20 + ["a;b"]) == ("classify", [["a"], ["b"]] * 20 + [["a", "b"]])
    assert labels_of(["a", "b", "a b"] * 14, wanted="classify")[1][2] == ["a b"]


def test_the_real_coffee_leaves(shared):
    found = scan(Source(str(shared / "coffee_leaves")))
    assert (found.task, found.classes) == ("multilabel", ["miner", "rust", "phoma", "cercospora"])
    assert {len(entry.labels.tags) for entry in found.entries} >= {0, 1, 2}


def test_a_column_of_0_and_1_under_any_title_is_two_classes():
    found = by_number(listing("a{n}.jpg", {"t.csv": ("id_code,diagnosis\n", "a{n}.jpg,{odd}")}))
    assert [found[n].labels.name for n in NUMBERS] == ["0", "1"] * 6


def test_a_table_with_a_column_of_splits_is_no_list_of_the_split_in_its_name():
    found = listing("{kind}/{n}.jpg", {"list_eval_partition.csv": ("image_id,partition\n", "{n}.jpg,{third}")})
    assert Counter(entry.split for entry in found.entries) == {"train": 4, "validation": 4, "test": 4}


def test_the_pictures_of_a_readme_are_no_class():
    write_text(Path("data/assets/banner.png"), "")
    write_text(Path("data/README.md"), '![](assets/banner.png) <img src="nut/1.jpg">')
    found = listing("{kind}/{n}.jpg")
    assert Counter(entry.labels.name for entry in found.entries) == {"bolt": 6, "nut": 6}
    assert [finding.path for finding in found.findings] == ["assets/banner.png"]
