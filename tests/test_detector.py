import json
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import tensorflow as tf
from made_up import encoded
from made_up_boxes import (
    SCENES,
    SIZE,
    SMALL,
    coco_json,
    paint,
    pycocotools_figures,
    scenes,
    voc_xml,
    write_layout,
    write_text,
)
from PIL import Image

import convpipe
from convpipe.components.data.examples import Box, Example, Labels, Location, Record
from convpipe.components.data.writers.coco_results import CocoResults
from convpipe.components.models.settings import ModelSettings
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.detect.commands.box_files import read_predictions
from convpipe.components.tasks.detect.prediction import Detections

TEST = {name: scene for name, scene in SCENES.items() if scene[0] == "test"}
DETECT = task_named("detect")


@pytest.fixture(scope="module")
def data(boxes):
    return boxes


@pytest.fixture(scope="module")
def model(detector):
    return convpipe.load(detector.export)


def serve(model, files):
    outputs = model.graph.signatures["serving_default"](image_bytes=tf.constant(files))
    return {name: tensor.numpy() for name, tensor in outputs.items()}


def test_it_learns_and_reports(detector):
    assert detector.metrics["ap50"] > 0.9 and detector.metrics["precision"] > 0.8 and detector.metrics["recall"] > 0.8
    report = Path(detector.report).read_text()
    assert all(part in report for part in ("Errors by kind", "(background)", "Worst images", "Precision and recall"))


def test_the_exports_boxes_scored_by_pycocotools_give_the_reported_ap(detector, model, data):
    truth = coco_json(TEST)
    ids = {category["name"]: category["id"] for category in truth["categories"]}
    outputs = serve(model, [(data / "test" / image["file_name"]).read_bytes() for image in truth["images"]])
    results = [
        {
            "image_id": row,
            "category_id": ids[label.decode()],
            "score": float(score),
            "bbox": [*box[:2], *(box[2:] - box[:2])],
        }
        for row, count in enumerate(outputs["count"])
        for label, score, box in zip(
            *(outputs[name][row, :count] for name in ("labels", "scores", "boxes")), strict=True
        )
    ]
    assert pycocotools_figures(truth, results)[:2] == pytest.approx(
        [detector.metrics["ap"], detector.metrics["ap50"]], abs=0.002
    )
    assert not outputs["scores"][0, outputs["count"][0] :].any() and outputs["labels"][0, -1] == b""


def test_boxes_are_in_the_pixels_of_each_upright_original(model):
    image, exif = paint("scene 4", TEST["scene 4"][1]), Image.Exif()
    exif[0x0112] = 6
    files = [encoded(image, "PNG"), encoded(image.transpose(Image.Transpose.ROTATE_90), "PNG", exif=exif)]
    outputs = serve(model, [*files, encoded(image.resize((700, 560)), "JPEG")])
    upright, sideways, large = (boxes[:2][np.argsort(boxes[:2, 0])] for boxes in outputs["boxes"])
    assert np.array_equal(upright, sideways) and large == pytest.approx(7 * upright, abs=10)
    assert upright == pytest.approx(np.array([box[1:] for box in TEST["scene 4"][1]]), abs=6)


def test_predict_serves_at_the_validated_threshold_and_draws(cli, detector, model, data):
    files = [data / "test/scene 4.jpg", data / "test/scene 14.jpg"]
    _, out, _ = cli("predict", detector.pushed, *files, "--json", "--draw", "drawn")
    full, empty = (json.loads(line)["detections"] for line in out.splitlines())
    assert sorted(one["label"] for one in full) == ["cat", "hot dog"] and empty == []
    assert min(one["score"] for one in full) >= model.manifest.calibration["threshold"]
    assert len(model.predict(files[0], threshold=0)[0]["detections"]) > 2
    assert Image.open("drawn/scene 4.jpg").size == SIZE


def test_coco_results_score_as_the_report_does(cli, detector, data):
    truth = data / "test/_annotations.coco.json"
    assert cli("predict", detector.export, data / "test", "--coco", "named.json")[0] == 0
    assert json.loads(cli("score", truth, "named.json", "--json")[1])["ap"] == pytest.approx(
        detector.metrics["ap"], abs=0.002
    )
    cli("predict", detector.export, data / "test", "--coco", "numbered.json", "--ids", truth)
    figures = pycocotools_figures(json.loads(truth.read_text()), json.loads(Path("numbered.json").read_text()))
    assert figures[0] == pytest.approx(detector.metrics["ap"], abs=0.002)
    assert cli("predict", detector.export, data / "test", "--coco", truth)[0] == 2


def test_coco_results_keep_namesakes_apart_and_replace_no_labels():
    results = CocoResults(Path("results.json"), ["cat"], None)
    for name in ("a/001.jpg", "b/001.jpg", "a/1.png"):
        results.add({"path": name}, [("cat", 1, [0, 0, 5, 5])] * 2)
    results.write()
    assert list(read_predictions(Path("results.json"), None, None).images.values()) == [
        "a/001.jpg",
        "b/001.jpg",
        "a/1.png",
    ]
    CocoResults(Path("results.json"), ["cat"], None)
    Path("labels.json").write_text('[{"id": 1, "annotations": []}]')
    with pytest.raises(convpipe.InputError, match="does not hold earlier results"):
        CocoResults(Path("labels.json"), ["cat"], None)


def test_evaluate_on_another_format_with_an_unknown_class(detector, model, data, tmp_path):
    for name, (_, boxes) in TEST.items():
        write_text(tmp_path / f"new/{name}.xml", voc_xml(name, [*boxes, ("bird", 1, 1, 5, 5)]))
        (tmp_path / f"new/{name}.jpg").write_bytes((data / f"test/{name}.jpg").read_bytes())
    assessment = convpipe.evaluate(model, "new")
    assert assessment.metrics == pytest.approx(detector.metrics, abs=1e-3) and assessment.unknown_classes == {
        "bird": 20
    }


def test_a_video_gives_one_line_a_frame_and_a_drawn_video(cli, detector):
    with av.open("clip.mp4", "w") as video:
        stream = video.add_stream("libx264", rate=5, width=SIZE[1], height=SIZE[0])
        stream.set_display_rotation(-90)  # as a phone held upright stores it
        for name in ("scene 4", "scene 14", "scene 9"):
            video.mux(stream.encode(av.VideoFrame.from_image(paint(name, TEST[name][1]).rotate(90, expand=True))))
        video.mux(stream.encode())
    Path("fake.mp4").write_text("ffconcat version 1.0\nfile clip.mp4")
    _, out, _ = cli("predict", detector.export, "clip.mp4", "fake.mp4", "--json", "--draw", "drawn")
    *lines, fake = map(json.loads, out.splitlines())
    assert [(line["frame"], line["time"], len(line["detections"])) for line in lines] == [
        (0, 0, 2),
        (1, 0.2, 0),
        (2, 0.4, 2),
    ]
    assert sorted(one["box"] for one in lines[0]["detections"])[0] == pytest.approx(TEST["scene 4"][1][0][1:], abs=6)
    assert "cannot be read as a video" in fake["error"]
    with av.open("drawn/clip.mp4") as drawn:
        assert [(frame.time, frame.width) for frame in drawn.decode(video=0)] == [(0, 100), (0.2, 100), (0.4, 100)]


@pytest.mark.slow
def test_batches_without_any_object_train_without_nan(tmp_path):
    made = {
        name: (split, boxes if number < 6 else []) for number, (name, (split, boxes)) in enumerate(scenes(40).items())
    }
    result = convpipe.run(
        write_layout(tmp_path / "data", "voc", made), SMALL | {"train.steps": 12, "train.batch_size": 1}
    )
    assert np.isfinite(list(result.metrics.values())).all() and result.pushed


def examples_with(side, count, size=(1600, 1200)):
    corners = [(x, y, x + side, y + side) for n in range(count) for x, y in [(50 * (n % 30), 50 * (n // 30))]]
    return [
        Example(
            "a.jpg",
            Labels(boxes=tuple(Box("a", box) for box in corners)),
            "train",
            Record("0", *size, 1, 0, Location("", 0, 0)),
        )
    ]


def test_the_input_size_follows_the_boxes_and_those_still_too_small_are_reported():
    specs = [DETECT.models.spec(ModelSettings(), examples_with(side, 3), ["a"], "cpu") for side in (400, 60, 22, 4)]
    assert specs[0].input_size == (288, 384) <= specs[1].input_size < specs[2].input_size == (480, 640)
    assert DETECT.models.findings(specs[1], examples_with(60, 3)) == []
    assert "3 boxes will be under 6 px" in DETECT.models.findings(specs[3], examples_with(4, 3))[0].message
    assert [spec.details.trains_on_tiles for spec in specs] == [False, False, False, True]


def test_hundreds_of_boxes_are_all_served_and_scored():
    examples = examples_with(40, 600)
    assert DETECT.models.spec(ModelSettings(), examples, ["a"], "cpu").details.most_detections >= 600
    boxes = np.array([box.corners for box in examples[0].labels.boxes], float)
    prediction = Detections(boxes, np.ones(600), ["a"] * 600, 600, 600)
    assert DETECT.evaluator.measure(EvalSet(examples, [prediction], ["a"], {"threshold": 0.5}))["ap"] == 1
    assert prediction.to_json()["truncated"]


def test_the_parity_check_tells_shifted_boxes_from_rounding(model):
    found = next(model.results(paint("scene 4", TEST["scene 4"][1]))).prediction
    assert found.distance(replace(found, boxes=found.boxes + 1e-4)) < 1e-3
    assert found.distance(replace(found, boxes=found.boxes + 0.5)) > 1e-3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model.name": "resnet18"}, "model.backbone=resnet18"),
        ({"model.input_size": 100}, r"multiples of 32, such as \[96, 96\]"),
        ({"model.backbone": "lenet5"}, "no feature maps"),
    ],
)
def test_wrong_models(data, settings, message):
    with pytest.raises(convpipe.InputError, match=message):
        convpipe.run(data, settings)


def test_a_classifier_refuses_mosaics(colours):
    with pytest.raises(convpipe.InputError, match="mosaic"):
        convpipe.run(colours, {"augment": ["mosaic"]})
