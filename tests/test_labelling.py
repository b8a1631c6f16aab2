"""The labelling loop: labels from a model, picks, suspects, the review page and corrections."""

import json
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx
import numpy as np
import pytest
from browsers import browser_page
from made_up import COLOURS, COMMAND, QUICK, index_of, photo, save, write_classes
from made_up_boxes import SCENES, SMALL, paint, write_layout
from playwright.sync_api import expect

import convpipe
from convpipe.components.data.corrections import read_corrections, write_corrections
from convpipe.components.data.examples import Box, Correction, Example, Labels, Location, Record, file_id
from convpipe.components.ops.picking import pick
from convpipe.components.server.review import Case, Review, ReviewServer
from convpipe.components.tasks.detect.prediction import Detections
from convpipe.components.tasks.detect.suspects import box_suspects


@contextmanager
def reviewing(*arguments):
    with subprocess.Popen([*COMMAND, "review", *arguments], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().strip()
        finally:
            process.terminate()


@contextmanager
def served(cases, label_type="classify"):
    with ReviewServer(Review(cases, ["a", "<b>"], label_type, Path("c.json").resolve()), 0) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server.address
        server.shutdown()


def case(number, labels=None, proposals=None, held_out=False):
    labels, proposals = labels or Labels("a"), proposals or [Labels("<b>")]
    return Case("suspect", f"{number}.png", str(number), (40, 40), labels, labels, photo, proposals, ["<i>"], held_out)


def write_pool(count=4):
    for (place, colour), number in ((one, n) for one in enumerate(COLOURS.values()) for n in range(count)):
        save(photo([5, place, number], colour), f"pool/{place}-{number}.png")


def test_the_loop_in_a_browser():
    data, wrong = write_classes(Path("data"), 30), []
    trained = {one.name for one in index_of(convpipe.run(data, until="validate")).split("train")}
    for name in sorted(name for name in trained if name.startswith("red"))[:3]:
        wrong.append((data / name).rename(data / "blue" / f"red{Path(name).name}").resolve())
    first = convpipe.run(data, QUICK)
    suspects = [one for one in first.data["findings"] if one["kind"] == "suspect"][:3]
    assert sorted((Path(one["path"]), one["proposed"]) for one in suspects) == [(path, "red") for path in sorted(wrong)]
    assert first.stages[0]["reason"] == "3 images relabelled"
    before = {path: path.read_bytes() for path in data.rglob("*.*")}

    with reviewing() as address, browser_page() as page:
        page.goto(address)
        expect(page.locator("#place")).to_contain_text("1 of")
        for count, key in enumerate(("Enter", "3", "k"), start=1):
            page.keyboard.press(key)
            expect(page.locator("#count")).to_have_text(f"{count} decided")
        page.get_by_role("button", name="Undo").click()
        expect(page.locator("#count")).to_have_text("2 decided")
        page.get_by_role("button", name="Drop").click()
        expect(page.locator("#count")).to_have_text("3 decided")
        page.reload()
        page.get_by_role("button", name="Grid").click()
        expect(page.locator(".decided")).to_have_text(["Saved as red", "Saved as red", "Dropped"])

    second = convpipe.run(data, QUICK)
    labels = {str((data / one.name).resolve()): one.labels.name for one in index_of(second).examples}
    assert [labels.get(one["path"]) for one in suspects] == ["red", "red", None] and Path(second.pushed).name == "2"
    assert file_id(Path(suspects[2]["path"])) not in convpipe.load(second.export).trained_on()
    assert before == {path: path.read_bytes() for path in data.rglob("*.*")}


def test_five_thousand_suspects_load_one_page_of_pictures():
    with served([case(number) for number in range(5000)]) as address, browser_page() as page:
        page.route("**/state", lambda route: route.abort(), times=1)
        page.goto(address)
        expect(page.get_by_role("button", name="Grid")).to_be_disabled()  # until the cases are there
        page.reload()
        page.get_by_role("button", name="Grid").click()
        expect(page.locator("#place")).to_have_text("1 of 5000")
        assert page.locator("article").count() == 24 and page.locator("main b, main i").count() == 0


def test_a_proposed_box_is_accepted_and_none_is_chosen_for_a_held_out_image():
    old, new = Box("a", (1, 1, 9, 9)), Box("a", (20, 20, 30, 30))
    cases = [case(n, Labels(boxes=(old,)), [Labels(boxes=(old, new))], held_out=bool(n)) for n in range(2)]
    with served(cases, "detect") as address, browser_page() as page:
        page.goto(address)
        for count in (1, 2):
            page.get_by_role("button", name="Save").click()
            expect(page.locator("#count")).to_have_text(f"{count} decided")
    assert [one.labels.boxes for one in read_corrections(Path("c.json")).values()] == [(old, new), (old,)]


def test_only_its_own_page_is_answered():
    with served([case(0), case(1, held_out=True)]) as address, httpx.Client(trust_env=False) as client:
        drop, root = '{"action": "drop"}', address.rsplit("/", 2)[0]
        assert (
            client.get(f"{root}/state").status_code
            == client.post(f"{root}/x/decision/0", content=drop).status_code
            == 403
        )
        for headers in ({"Origin": "http://example.org"}, {"Host": "example.org:80"}):
            assert client.post(f"{address}decision/0", content=drop, headers=headers).status_code == 403
        for body in ("[", '{"action": "relabel"}', '{"action": "relabel", "labels": {"name": "\\n"}}'):
            assert client.post(f"{address}decision/0", content=body).status_code == 400
        assert not Path("c.json").exists()
        assert [len(one["proposals"]) for one in client.get(f"{address}state").json()["cases"]] == [1, 0]


@pytest.mark.slow
def test_mended_test_labels_pass_the_gate_and_convert_writes_them(cli):
    data = write_classes(Path("data"), 60)
    test = [
        one for one in index_of(convpipe.run(data, until="validate")).examples if one.name.startswith(("red", "blue"))
    ]
    swapped = {"red": Labels("blue"), "blue": Labels("red")}
    convpipe.run(data, QUICK)
    corrections = [Correction(one.name, one.record.id, "relabel", one.labels, swapped[one.labels.name]) for one in test]
    write_corrections(Path("data.corrections.json"), corrections)
    assert Path(convpipe.run(data, QUICK).pushed).name == "2"
    assert "corrections: 120 relabelled" in json.dumps(
        cli("convert", data, "--to", "folders", "-o", "out", "--set", "data.split_seed=1")
    )
    assert file_id(data / "red/1.png") in {file_id(path) for path in Path("out").glob("*/blue/*")}

    (data / "red/1.png").rename(data / "green/moved.png")
    findings = convpipe.run(data, until="validate").data["findings"]
    assert [Path(one["path"]).name for one in findings if one["kind"] == "correction"] == ["moved.png"]


@pytest.mark.parametrize(
    "text", ["", "[]", '{"format_version": 2}', '{"format_version": 1, "corrections": [{"path": "a"}]}']
)
def test_a_damaged_file_of_corrections_stops_the_run(colours, text):
    Path("colours.corrections.json").write_text(text)
    with pytest.raises(convpipe.InputError, match=r"colours\.corrections\.json"):
        convpipe.run(colours, until="validate")


def test_model_labels_are_only_trained_on(cli, classifier, colours):
    write_pool(10)
    save(photo(77, (120, 125, 50)), "pool/between.png")
    shutil.copy(colours / "red/1.png", "pool/known.png")
    counts = json.loads(cli("label", classifier.export, "pool", "--to", "folders", "-o", "out", "--json")[1])
    assert counts["labelled already"] == 1 and counts["unsure"] >= 1 and counts["written"] > 20
    assert {path.name[0] for path in Path("out/red").iterdir()} == {"2"}
    with pytest.raises(convpipe.InputError, match="confirm some"):
        convpipe.run("out", until="validate")
    shutil.copytree(colours, "out", dirs_exist_ok=True)
    examples = index_of(convpipe.run("out", until="validate")).examples
    assert [one.split for one in examples if "-" in one.name] == ["train"] * counts["written"]


@pytest.mark.parametrize("name", ["coco", "yolo", "voc", "csv", "label_studio"])
def test_a_detectors_labels_are_read_back(cli, detector, name):
    for number in range(6):
        save(paint(f"new {number}", [("cat", 10 + 5 * number, 20, 40 + 5 * number, 42)]), f"pool/{number}.png")
    assert cli("label", detector.export, "pool", "--to", name, "-o", "out", "--workspace", "w")[0] == 0
    examples = index_of(convpipe.run("out", until="ingest"), "ingest").examples
    assert len(examples) == 6 and all(one.labels.by_model and one.labels.class_names() == ["cat"] for one in examples)
    assert name != "coco" or Path("out/annotations/instances_default.json").exists()


def test_picked_images_join_the_data_once_they_are_reviewed(cli, classifier, colours):
    write_pool()
    convpipe.run(colours, until="validate")
    arguments = "--to", "csv", "-o", "batch", "--pick", 3, "--workspace", "convpipe-workspace"
    assert (
        cli("label", classifier.export, "pool", *arguments)[0] == 0 and len(list(Path("batch/images").iterdir())) == 3
    )
    with reviewing() as address, httpx.Client(base_url=address, trust_env=False) as client:
        assert [one["kind"] for one in client.get("state").json()["cases"]] == ["picked"] * 3
        assert client.get("picture/0").headers["content-type"] == "image/jpeg"
        for number, action in enumerate(("relabel", "drop")):
            client.post(f"decision/{number}", json={"action": action, "labels": {"name": "green"}}).raise_for_status()
    added = [one for one in index_of(convpipe.run(colours, until="validate")).examples if "batch" in one.name]
    assert [one.labels for one in added] == [Labels("green")]


def test_picks_are_uncertain_varied_and_unlike_what_is_labelled():
    generator = np.random.default_rng(0)
    centres, clusters = generator.normal(size=(8, 50)), np.arange(400) % 8
    features = centres[clusters] + generator.normal(0, 0.3, (400, 50))
    assert sorted(clusters[pick(features, (clusters > 1) * 1.0, features[6:8], 4)]) == [2, 3, 4, 5]


def test_boxes_that_are_missing_of_another_class_or_loose():
    labelled = (Box("a", (0, 0, 10, 10)), Box("a", (20, 0, 30, 10)), Box("a", (40, 0, 64, 10)))
    example = Example("", Labels(boxes=labelled), "train", Record("", 100, 10, 1, 0, Location("", 0, 0)))
    boxes = np.array([[x, 0, x + 10, 10] for x in (0, 20, 40, 80)], float)
    found = list(box_suspects(example, Detections(boxes, np.full(4, 0.9), ["a", "b", "a", "a"], 4, 4), 0.3))
    assert [set(one.proposed.boxes) ^ set(labelled) for one in found] == [
        {labelled[1], Box("b", (20, 0, 30, 10))},
        {labelled[2], Box("a", (40, 0, 50, 10))},
        {Box("a", (80, 0, 90, 10))},
    ]


@pytest.mark.slow
def test_review_finds_missing_boxes_in_training_images(cli):
    spoilt = [name for name, (split, boxes) in SCENES.items() if split == "train" and len(boxes) > 1][:3]
    labelled = {name: (split, boxes[name in spoilt :]) for name, (split, boxes) in SCENES.items()}
    data = write_layout(Path("data"), "coco roboflow", labelled)
    for name in spoilt:
        save(paint(name, SCENES[name][1]), data / f"train/{name}.jpg")
    convpipe.run(data, SMALL | {"train.steps": 300}, until="evaluate")
    findings = json.loads(cli("review", "--json")[1])["findings"]
    assert set(spoilt) <= {Path(one["path"]).stem for one in findings[:6]}
