import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up import COMMAND
from made_up_boxes import pycocotools_figures, random_case

from convpipe.components.metrics.box_errors import best_threshold, box_errors
from convpipe.components.metrics.coco import coco_metrics, match
from convpipe.metrics import BoxSet, voc_ap

NAMES = [
    "ap",
    "ap50",
    "ap75",
    "ap_small",
    "ap_medium",
    "ap_large",
    "ar1",
    "ar10",
    "ar100",
    "ar_small",
    "ar_medium",
    "ar_large",
]


@pytest.fixture
def score(cli):
    def call(*arguments):
        status, out, err = cli("score", *arguments, "--json")
        assert status == 0, err
        return json.loads(out)

    return call


def write(name, content):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(content if isinstance(content, str) else json.dumps(content))
    return name


def test_the_published_coco_figures_without_importing_tensorflow(shared):
    folder = shared / "coco_eval"
    files = [folder / "instances_val2014_100.json", folder / "instances_val2014_fakebbox100_results.json"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "score", *files, "--json"], capture_output=True, text=True
    )
    figures, expected = json.loads(done.stdout), json.loads((folder / "expected.json").read_text())["stats"]
    assert list(figures) == NAMES and list(figures.values()) == pytest.approx(list(expected.values()), abs=1e-9)
    assert "numpy" in done.stderr and "tensorflow" not in done.stderr


@pytest.mark.parametrize("seed", range(40))
def test_random_cases_equal_pycocotools(score, seed):
    truth, results = random_case(seed, images=12, most_detections=250 if seed % 5 == 0 else 25)
    figures = score(write("truth.json", truth), write("results.json", results))
    assert list(figures.values()) == pytest.approx(pycocotools_figures(truth, results), abs=1e-9)


def test_perfect_predictions_score_1_also_with_ids_from_0_and_none_score_0(score):
    truth, _ = random_case(0, images=12)
    truth["annotations"] = [one | {"id": number, "iscrowd": 0} for number, one in enumerate(truth["annotations"])]
    perfect = score(
        write("truth.json", truth), write("results.json", [one | {"score": 1} for one in truth["annotations"]])
    )
    assert [perfect[name] for name in NAMES if name != "ar1"] == [1] * 11
    assert set(score("truth.json", write("none.json", [])).values()) == {0}
    assert score("truth.json", "none.json", "--metric", "voc") == {"ap": 0}


def test_the_published_voc_figures(score, shared):
    padilla = (
        shared / "voc_ap_padilla/groundtruths",
        shared / "voc_ap_padilla/detections",
        "--boxes",
        "xywh",
        "--iou",
        0.3,
    )
    assert score(*padilla, "--metric", "voc")["ap"] == pytest.approx(0.2457, abs=5e-5)
    assert score(*padilla, "--metric", "voc11")["ap"] == pytest.approx(0.2684, abs=5e-5)
    cartucho = shared / "voc_ap_cartucho/ground-truth", shared / "voc_ap_cartucho/detection-results"
    assert score(*cartucho, "--boxes", "xyxy", "--metric", "voc")["ap"] == pytest.approx(0.3105, abs=5e-5)


def test_fractions_score_as_pixels_do(score, shared):
    folder = shared / "voc_ap_padilla"
    pixels = score(folder / "groundtruths", folder / "detections", "--boxes", "xywh")
    fractions = score(folder / "groundtruths_rel", folder / "detections_rel", "--boxes", "yolo")
    assert fractions["ap"] == pytest.approx(pixels["ap"]) and fractions["ap_small"] == -1


def test_text_files(score, cli):
    write("truth/a.txt", "traffic light 10 10 50 50\ntraffic light 60 60 90 90 difficult\n")
    write("second/a.txt", "traffic light .9 60 60 90 90\n\ntraffic light 0,8 10 10 50 50")
    write("last/a.txt", "traffic light 10 10 50 50 0.8")
    for folder in ("second", "last"):
        assert score("truth", folder, "--boxes", "xyxy", "--metric", "voc") == {"ap": 1}
    write("numbered/a.txt", "0 0.8 10 10 50 50")
    for arguments, message in [
        (["truth", "last"], "Add --boxes"),
        (["truth", "last", "--boxes", "yolo"], "cannot be boxes in the form 'yolo'"),
        (["last", "truth", "--boxes", "xyxy"], "the truth comes first"),
        (["truth", "numbered", "--boxes", "xyxy"], "none of its classes"),
        (["truth", "last", "--boxes", "xyxy", "--iou", 0.3], "--iou is for"),
        (["missing.json", "last"], "cannot be opened"),
    ]:
        status, _, err = cli("score", *arguments)
        assert status == 2 and message in err, err


def test_an_unclear_score_column_is_not_guessed(score, cli):
    write("truth/a.txt", "0 0.5 0.5 0.4 0.4")
    write("found/a.txt", "0 0.5 0.5 0.4 0.4 0.3")
    assert "--score-at" in cli("score", "truth", "found", "--boxes", "yolo")[2]
    assert score("truth", "found", "--boxes", "yolo", "--score-at", "last")["ap"] == 1


def test_results_for_other_images_are_refused(cli):
    truth, results = random_case(0, images=3)
    status, _, err = cli("score", write("truth.json", truth), write("results.json", [results[0] | {"image_id": 999}]))
    assert status == 2 and "'999' is not one of the truth's" in err


def test_voc_gives_a_taken_box_to_no_second_detection():
    truth = BoxSet.of(0, 0, [[0, 0, 10, 10], [1, 0, 11, 10]])
    found = BoxSet.of(0, 0, [[0, 0, 10, 10], [0, 0, 10, 10]], [0.9, 0.8])
    assert voc_ap(truth, found) == {0: 0.5} and coco_metrics(truth, found)["ap50"] == 1


def test_an_image_that_weighs_two_counts_as_two_images():
    generator = np.random.default_rng(0)
    start = generator.uniform(0, 50, (30, 2))
    boxes, images, scores = np.hstack([start, start + 20]), np.arange(30) % 3, generator.random(30)
    noisy, again = boxes + generator.normal(0, 3, boxes.shape), np.r_[:30, 0:30:3]
    weighted = match(BoxSet.of(images, 0, boxes), BoxSet.of(images, 0, noisy, scores))["all"].precision(
        np.array([2, 1, 1])
    )
    copies = np.r_[images, [3] * 10]
    repeated = coco_metrics(BoxSet.of(copies, 0, boxes[again]), BoxSet.of(copies, 0, noisy[again], scores[again]))
    assert weighted.mean() == pytest.approx(repeated["ap"])


def test_errors_by_kind_and_the_confusion_matrix():
    def at(x):
        return [x, 0, x + 10, 10]

    truth = BoxSet.of(0, 0, [at(0), at(100), at(200), at(300)])
    # Right, its duplicate, the wrong class, badly placed, and on nothing; the last object is missed.
    found = BoxSet.of(0, [0, 0, 1, 0, 1], [at(0), at(1), at(100), at(206), at(500)], [0.9, 0.5, 0.4, 0.3, 0.2])
    errors = box_errors(truth, found, classes=2, images=2)
    assert errors.kinds == dict.fromkeys(["class", "location", "duplicate", "background", "missed"], 1)
    assert errors.confusion.tolist() == [[1, 1, 2], [0, 0, 0], [2, 1, 0]] and errors.by_image.tolist() == [7, 0]
    assert best_threshold(truth, found, otherwise=0.3) == pytest.approx(0.7)
    assert box_errors(truth, found[found.scores > 1], 2, 1).kinds["missed"] == 4
