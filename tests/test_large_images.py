"""Tiles, for images that are far larger than those of training or whose objects are tiny; and COCO's objects."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from made_up import encoded, photo, save
from made_up_boxes import SCENES, SIZE, SMALL, paint
from PIL import Image, ImageDraw
from skimage.data import astronaut

import convpipe
from convpipe.components.ops.canvas import Canvas
from convpipe.components.ops.suppression import suppress
from convpipe.components.tasks.detect.tiling import Tiles


def mosaic(side):
    scenes = [(name, boxes) for name, (split, boxes) in SCENES.items() if split != "train"]
    page, truth = Image.new("RGB", (side * SIZE[0], side * SIZE[1])), []
    for number, place in enumerate(np.ndindex(side, side)):
        (name, boxes), corner = scenes[number % len(scenes)], np.multiply(place, SIZE)
        page.paste(paint(name, boxes), tuple(corner))
        truth += [np.add(box[1:], np.tile(corner, 2)) for box in boxes]
    return page, np.array(truth)


def shares_found(detections, truth):
    overlaps = convpipe.ops.box_iou([one["box"] for one in detections], truth) > 0.5
    return overlaps.any(axis=0).mean(), overlaps.any(axis=1).mean()


@pytest.mark.parametrize("seed", range(20))
def test_each_level_of_tiles_covers_the_image(seed):
    size = np.random.default_rng(seed).integers([900, 20], 5000).astype(np.float32)[:: 1 if seed % 2 else -1]
    windows = Tiles(Canvas(256, 320, True), 0.8, 2, 300).windows(size).astype(int)
    assert windows[0].tolist() == [0, 0, *size, 0] and windows.min() == 0 and (windows[:, 2:4] <= size).all()
    for level in np.unique(windows[:, 4]):
        covered = np.zeros(size.astype(int), bool)
        for x0, y0, x1, y1, _ in windows[windows[:, 4] == level]:
            covered[x0:x1, y0:y1] = True
        assert covered.all()
    assert (windows[-1, 2:4] - windows[-1, :2]).tolist() == np.minimum([400, 320], size).tolist()


def test_a_mosaic_is_tiled_in_predict_and_in_the_saved_model(detector):
    page, truth = mosaic(8)
    (answer,) = convpipe.load(detector.export).predict(page)
    assert min(shares_found(answer["detections"], truth)) > 0.8 and "truncated" not in answer
    serve = tf.saved_model.load(detector.export).signatures["serving_default"]
    outputs = serve(image_bytes=tf.constant([encoded(one, "PNG") for one in (mosaic(1)[0], page)]))
    assert outputs["confident"].numpy() == pytest.approx([len(mosaic(1)[1]), len(answer["detections"])], abs=2)
    assert outputs["labels"][0, -1] == b""


@pytest.mark.slow
def test_tiny_objects_in_large_photos_are_learnt_on_tiles(capfd):
    rows, generator = ["filename,class,xmin,ymin,xmax,ymax"], np.random.default_rng(0)
    for number in range(8):
        image = photo(number, size=(1400, 200))
        for x, y in zip(range(30, 1400, 170), generator.integers(5, 180, 9), strict=True):
            ImageDraw.Draw(image).ellipse((x, y, x + 11, y + 11), "red")
            rows.append(f"{number}.png,dot,{x},{y},{x + 12},{y + 12}")
        save(image, f"data/{number}.png")
    Path("data/boxes.csv").write_text("\n".join(rows))
    result = convpipe.run("data", SMALL | {"model.input_size": 96, "train.steps": 130})
    assert result.metrics["ap50"] > 0.9 and "tiles" in capfd.readouterr().err


@pytest.mark.parametrize("seed", range(10))
def test_averaging_leaves_no_two_boxes_of_a_class_on_each_other(seed):
    generator = np.random.default_rng(seed)
    start = generator.normal(50, 7, (300, 2))
    boxes = np.hstack([start, start + generator.uniform(20, 40, (300, 2))]).astype(np.float32)
    kept, _, _, count = suppress(tf.constant(boxes), generator.random((300, 1), np.float32), 120, 0.5, 0.01)
    assert np.triu(convpipe.ops.box_iou(kept[:count], kept[:count]), 1).max() <= 0.5 + 1e-6


@pytest.mark.slow
def test_pretrained_coco_is_transformers_detr_and_evaluates_by_name(cli):
    image = Image.fromarray(astronaut()).resize((1000, 800), Image.Resampling.NEAREST)
    (answer,) = convpipe.load("pretrained:coco").predict(image)
    best = answer["detections"][0]
    # From transformers 5.27.1: the score, and the box as shares of the image.
    assert best["label"] == "person" and len(convpipe.load("pretrained:coco").classes) == 80
    assert [best["score"], *np.divide(best["box"], image.size * 2)] == pytest.approx(
        [0.9966, 0.0308, 0.0268, 0.7081, 0.9894], abs=1e-3
    )
    save(image, "data/a.png")
    Path("data/boxes.csv").write_text("filename,class,xmin,ymin,xmax,ymax\na.png,Person,40,25,715,799\n")
    assert json.loads(cli("evaluate", "pretrained:coco", "data", "--json")[1])["metrics"]["ap50"] == 1
    assert cli("export", "pretrained:coco", "--format", "onnx")[0] == 0
