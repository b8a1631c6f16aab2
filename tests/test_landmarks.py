"""Points: their formats, mirroring, the metrics, and aligning by them."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from made_up import findings, index_of, photo, save
from PIL import Image

import convpipe
from convpipe.components.data.examples import Box, Example, Labels, Point, Record
from convpipe.components.data.readers.synthetic import ARROW, arrow
from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.evaluator import EvalSet
from convpipe.components.tasks.base.spec import Details, ModelSpec
from convpipe.components.tasks.face.commands.alignment import crops
from convpipe.components.tasks.landmarks.layout import FACE, partners
from convpipe.components.tasks.landmarks.prediction import Keypoints
from convpipe.components.transforms import parse
from convpipe.components.transforms.apply import augment

NAMES = ["nose", "left_eye", "right_eye"]
PLACES = [[(10.5 + n, 20.0), (5.0, 8.0 + n), None if n == 2 else (25.0, 9.0)] for n in range(8)]
TASK = task_named("landmarks")
ARROWS = {"model.backbone": "resnet8", "model.input_size": [64, 96], "train.steps": 750, "train.batch_size": 8}


def example(names, places, boxes=()):
    labels = Labels(points=tuple(map(Point, names, places)), boxes=boxes)
    return Example("", labels, "test", Record("", 40, 30, 1, 0, None))


@pytest.fixture
def data():
    for number in range(len(PLACES)):
        save(photo(number, size=(40, 30)), f"data/{number}.png")
    return Path("data").resolve()


def read(data, **settings):
    result = convpipe.run(data, settings, until="validate")
    examples = sorted(index_of(result).examples, key=lambda one: one.name)
    return result.task, result.data["classes"], [[point.place for point in one.labels.points] for one in examples]


def write_coco(data, scale=1, more=(), nowhere=0):
    annotations = [
        {"image_id": n, "category_id": 1, "bbox": [0, 0, 39 * scale, 29 * scale]}
        | {
            "keypoints": [
                v
                for k, at in enumerate(own)
                for v in ((at[0] * scale, at[1] * scale, 1 + k % 2) if at else (nowhere, nowhere, 0))
            ]
        }
        for n, own in enumerate(PLACES)
    ]
    images = [{"id": n, "file_name": f"{n}.png", "width": 40 * scale, "height": 30 * scale} for n in range(len(PLACES))]
    categories = [{"id": 1, "name": "cat", "keypoints": NAMES}]
    annotations += [annotations[n] for n in more]
    (data / "a.json").write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))


@pytest.mark.parametrize(
    "dress", [str, lambda text: "\ufeff" + text.upper().replace("\n", "\r\n\r\n").replace(".", ",")]
)
def test_pts_counts_from_one(data, dress):
    for number, own in enumerate(PLACES):
        rows = "".join(f"{at[0] + 0.5} {at[1] + 0.5}\n" if at else "-1 -1\n" for at in own)
        (data / f"{number}.pts").write_text(dress(f"version: 1\nn_points:  3\n{{\n{rows}}}\n"))
    assert read(data) == ("landmarks", ["1", "2", "3"], PLACES)
    (data / "0.pts").write_text("version: 1\nn_points: 3\n{\n1 2\n")
    (data / "1.pts").write_text("n_points: 2\n{\n1 2\n3 4\n}")
    assert {("unreadable", "0.pts"), ("bad_point", "1.pts")} <= set(
        findings(convpipe.run(data, until="validate"), data)
    )


@pytest.mark.parametrize(("scale", "nowhere"), [(1, 0), (3, -1), (1, None), (1, np.nan)])
def test_coco_keypoints(data, scale, nowhere):
    write_coco(data, scale, nowhere=nowhere)
    assert read(data) == ("landmarks", NAMES, PLACES)
    assert read(data, task="detect")[:2] == ("detect", ["cat"])
    write_coco(data, more=[4])
    assert ("several", "4.png") in findings(convpipe.run(data, until="validate"), data)


@pytest.mark.parametrize(
    ("title", "separator", "names"),
    [("{name}_{axis}", ",", NAMES), ("{axis}{n}", ";", list("123")), ("{axis}-{name}", "\t", NAMES)],
)
def test_a_table_of_points(data, title, separator, names):
    header = [title.format(name=name, n=n, axis=axis).upper() for n, name in enumerate(NAMES, 1) for axis in "xy"]
    rows = [[f"{n}.png", *(v for at in own for v in at or ("", ""))] for n, own in enumerate(PLACES)]
    save(photo(99), data / "none.png")
    lines = [["My points"], ["File Name", *header], *rows, [], ["none.png"]]
    (data / "p.csv").write_text("\ufeff" + "\n".join(separator.join(map(str, line)) for line in lines))
    assert read(data) == ("landmarks", names, [*PLACES, []])


@pytest.mark.parametrize("box", ["x,y,width,height", "bbox_x,bbox_y,bbox_w,bbox_h", "x_min,y_min,x_max,y_max"])
def test_a_box_in_a_table_of_points_is_neither_a_point_nor_the_frame(data, box):
    rows = [
        f"{n}.png,2,3,20,15," + ",".join(str(v) for at in own for v in at or ("", "")) for n, own in enumerate(PLACES)
    ]
    (data / "p.csv").write_text("\n".join([f"file,{box}," + ",".join(f"{name}_x,{name}_y" for name in NAMES), *rows]))
    assert read(data) == ("landmarks", NAMES, PLACES)


@pytest.mark.parametrize(
    ("names", "swap"),
    [
        (NAMES, [0, 2, 1]),
        (["eyeLeft", "L_ear", "R_ear", "eyeRight"], [3, 2, 1, 0]),
        (["lefteye", "righteye", "mouthleft", "mouthright", "nose"], [1, 0, 3, 2, 4]),
        (["left_eye", "right_eye", "lmouth", "rmouth"], None),
        (["left_eye", "right_eye", "mouth_1", "mouth_2"], None),
        (["a", "b"], None),
        (["left_eye", "lip"], None),
    ],
)
def test_a_flip_swaps_partners_or_is_off(names, swap):
    places = np.random.default_rng(0).uniform(0, 30, (len(names), 2))
    sample = TASK.preprocessor.sample(
        example(names, list(map(tuple, places))), image := np.asarray(photo(0, size=(40, 30))), names
    )
    view = augment(sample, [parse({"flip": {"probability": 1}})], Canvas(30, 40), np.random.default_rng(0))
    assert np.allclose(view.points, places[swap] * (-1, 1) + (40, 0) if swap else places)
    assert np.array_equal(view.image, np.asarray(image)[:, :: -1 if swap else 1])


def test_real_faces_have_the_68_point_layout_and_shuffled_ones_do_not(shared):
    examples = index_of(convpipe.run(shared / "lfpw_landmarks", until="ingest"), "ingest").examples
    shape = np.mean([[point.place for point in one.labels.points] for one in examples], axis=0)
    mirrored = shape[partners(tuple(FACE))] * (-1, 1)
    assert np.abs(mirrored - mirrored.mean(axis=0) - shape + shape.mean(axis=0)).max() < 3
    assert TASK.labels.classes_of(TASK.labels.validate(examples)[0]) == FACE
    order = np.random.default_rng(0).permutation(68)
    points = [tuple(Point(FACE[n], one.labels.points[k].place) for n, k in enumerate(order)) for one in examples]
    shuffled = [replace(one, labels=Labels(points=own)) for one, own in zip(examples, points, strict=True)]
    assert partners(tuple(TASK.labels.classes_of(TASK.labels.validate(shuffled)[0]))) is None


def test_the_error_is_by_the_eye_corners_or_the_box():
    def measure(one, names):
        points = np.array([point.place or (0, 0) for point in one.labels.points]) + np.array([3, 4])
        return TASK.evaluator.measure(EvalSet([one], [Keypoints(points, 1)], names, {}))

    face = example(FACE, [(n, 0) for n in range(68)])
    assert measure(face, FACE)["nme"] == pytest.approx(5 / 9)
    assert measure(example(NAMES, [(0, 0), (12, 16), None]), NAMES)["nme"] == 0.25
    boxed = example(NAMES, [(0, 0), (12, 16), None], (Box("cat", (0, 0, 60, 80)),))
    assert measure(boxed, NAMES) == {"nme": 0.05, "pck": 1, "error_curve_area": 0.5, "presence_accuracy": 1}


def test_a_point_out_of_view_or_without_a_label_adds_no_loss():
    objective = TASK.objective(ModelSpec("landmarks", "heatmaps", "resnet8", "none", (32, 32), NAMES))
    sample = TASK.preprocessor.sample(
        one := example(NAMES, [(5, 5), (60, 5), None]), np.asarray(photo(0, size=(40, 30))), NAMES
    )
    targets = objective.targets([one], [augment(sample, [], objective.network.canvas, np.random.default_rng(0))])
    outputs = tf.Variable(np.random.default_rng(0).normal(size=(1, 4, 4, 10)).astype("float32"))
    with tf.GradientTape() as tape:
        total = sum(total for total, _ in objective.losses(None, outputs, targets).values())
    pulls = np.abs(tape.gradient(total, outputs)).sum(axis=(0, 1, 2))
    assert (pulls > 0).tolist() == [True, False, False] * 3 + [True]


def test_the_limit_of_an_error_is_a_ceiling():
    with pytest.raises(convpipe.InputError, match=r"push\.max"):
        convpipe.run("sample:arrows", {"task": "landmarks", "push.min": {"nme": 0.1}})


@pytest.fixture(scope="module")
def arrows(tmp_path_factory):
    with pytest.raises(convpipe.Refused, match=r"push\.max allows") as refusal:
        convpipe.run("sample:arrows", ARROWS | {"push.max": {"nme": 0.001}}, tmp_path_factory.mktemp("arrows"))
    return refusal.value.result


@pytest.mark.slow
def test_a_run_finds_the_points_in_the_originals_pixels(cli, arrows):
    assert arrows.metrics["nme"] < 0.1 and arrows.data["classes"] == list(ARROW)
    labels, image = arrow(1001)
    save(image.resize((384, 288)), "large.png")
    found = json.loads(cli("predict", arrows.export, "large.png", "--json", "--draw", "drawn")[1])
    assert np.abs(np.array(found["points"]) / 3 - [point.place for point in labels.points]).mean() < 6
    assert Image.open("drawn/large.png").size == (384, 288)


def test_alignment_undoes_a_turn_and_a_zoom():
    shape = np.array([[0.3, 0.4], [0.7, 0.4], [0.5, 0.8]])
    upright = photo(3, size=(60, 80))
    large = Image.new("RGB", (500, 400))
    large.paste(upright.resize((180, 240)).transpose(Image.Transpose.ROTATE_90), (100, 50))
    x, y = (shape * (180, 240)).T
    points = np.stack([100 + y, 50 + 180 - x], axis=1)

    class Finder:
        classes = ("person", "Face")
        spec = ModelSpec(
            "", "", "", "", (), [], Details(mirrors=False, usual_image=[80, 60], mean_shape=shape.tolist())
        )

        def predict(self, image):
            seen = (points - (220, 140)) * image.width / 300 + image.width / 2  # in the square around the box
            return [
                {
                    "detections": [{"box": [120, 40, 320, 240], "label": name} for name in self.classes],
                    "points": seen.tolist(),
                }
            ]

    (crop,) = crops(large, Finder(), Finder())
    assert np.abs(np.asarray(crop.image, float) - upright)[2:-2, 2:-2].mean() < 1.5


@pytest.mark.slow
def test_points_retrain_through_the_gate_and_convert(arrows):
    settings = ARROWS | {"model.weights": arrows.export, "train.steps": 5, "train.learning_rate": 1e-5}
    first = convpipe.run("sample:arrows", settings)
    other = settings | {"seed": 1, "export.formats": ["onnx", "litert"]}
    second = convpipe.run("sample:arrows", other, push=False)
    assert Path(second.export, "onnx").is_dir() and Path(second.export, "litert").is_dir()
    # On the same data, the lower error on validation decides.
    if second.validation_metrics["nme"] > first.validation_metrics["nme"] + 1e-6:
        with pytest.raises(convpipe.Refused, match="its validation nme"):
            convpipe.run("sample:arrows", other)
        other |= {"push.override": "as good"}
    assert Path(convpipe.run("sample:arrows", other).pushed).name == "2"


def test_half_a_point_in_a_table_is_named(data):
    save(photo(0), data / "a.jpg")
    (data / "points.csv").write_text("file,nose_x,nose_y,chin_x,chin_y,ear_x,ear_y,Eye_X\na.jpg,1,2,3,4,5,6,7\n")
    with pytest.raises(convpipe.InputError, match="'Eye_X' is half of a point"):
        convpipe.run(data, until="ingest")
