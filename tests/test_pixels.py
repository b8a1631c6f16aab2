"""Transparency, 16 bits and HEIC, on every path from a file to the network."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tensorflow as tf
from made_up import QUICK, encoded, save
from PIL import Image, ImageDraw

import convpipe
from convpipe.components.errors import Unreadable
from convpipe.components.modalities.images import Images
from convpipe.components.ops import graph_decoding, images
from convpipe.components.ops.pixels import ALL_LEVELS, Decoding, fit_levels
from convpipe.components.tasks.base.spec import DECODING_OF_FORMAT_1

HEIC = Path(__file__).parent / "data" / "quadrants_turned.heic"


def in_graph(data, decoding=images.USUAL):
    return graph_decoding.decode(tf.constant(data), decoding).numpy()


def drawing(name, seed, ink=(0, 0, 0, 255), ground=(0, 0, 0, 0)):
    generator = np.random.default_rng([seed, len(name)])
    (x, y), (width, height) = generator.integers(1, 9, 2).tolist(), generator.integers(14, 23, 2).tolist()
    image = Image.new("RGBA", (32, 32), ground)
    ImageDraw.Draw(image).rectangle((x, y, x + width, y + height), ink if name == "solid" else None, ink, 2)
    return image


def camera(name, seed):
    """A faint shape in the values of a 12-bit sensor."""
    shape = np.asarray(drawing(name, seed))[..., 3] / 255
    return (2000 + 60 * shape + np.random.default_rng([seed, len(name)]).normal(0, 6, shape.shape)).astype(np.uint16)


def through_the_saved_model(export, files):
    serve = tf.saved_model.load(export).signatures["serving_default"]
    return [label.decode() for label in serve(image_bytes=tf.constant(files))["label"].numpy()]


@pytest.mark.parametrize("file_format", ["PNG", "WEBP", "TIFF"])
def test_transparency_shows_white(file_format):
    pixels = np.array([[[0, 0, 0, 0], [0, 0, 0, 255], [200, 100, 0, 102]]], np.uint8)
    data = encoded(Image.fromarray(pixels), file_format, lossless=True)
    expected = [[[255, 255, 255], [0, 0, 0], [233, 193, 153]]]  # 0.4 of the colour and 0.6 of white
    assert np.asarray(images.decode(data)).tolist() == expected
    assert file_format == "TIFF" or in_graph(data).tolist() == expected
    assert np.asarray(images.decode(data, decoding=DECODING_OF_FORMAT_1))[0, 2].tolist() == [200, 100, 0]


def test_no_picture_turns_blank_in_silence(classifier):
    white_ink = encoded(drawing("solid", 0, ink=(255, 255, 255, 255)), "PNG")
    too_dark = encoded(Image.fromarray(camera("solid", 0) // 10), "PNG")
    assert "turns blank" in convpipe.load(classifier.export).predict(white_ink)[0]["error"]
    with pytest.raises(Unreadable, match="one grey"):
        Images((8, 8), decoding=Decoding(levels=(1900, 2100))).decode(too_dark)
    for data, cause in ((white_ink, "turns blank"), (too_dark, "one grey")):
        with pytest.raises(tf.errors.InvalidArgumentError, match=cause):
            in_graph(data, Decoding(levels=(1900, 2100)))


def test_drawings_on_a_clear_ground_are_learnt():
    for name in ("solid", "hollow"):
        for seed in range(40):
            save(drawing(name, seed), f"data/{name}/{seed}.png")
    result = convpipe.run("data", QUICK | {"train.steps": 80})
    assert sum(result.data["examples"].values()) > 75 and result.metrics["accuracy"] > 0.9
    new = [drawing(name, 99) for name in ("solid", "hollow")]
    assert through_the_saved_model(result.export, [encoded(one, "PNG") for one in new]) == ["solid", "hollow"]
    assert [one["label"] for one in convpipe.load(result.export).predict(list(map(np.asarray, new)))] == [
        "solid",
        "hollow",
    ]


def test_the_range_of_twelve_bits_comes_from_the_training_data():
    for name in ("solid", "hollow"):
        for seed in range(40):
            save(Image.fromarray(camera(name, seed)), f"data/{name}/{seed}.png")
    result = convpipe.run("data", QUICK | {"train.steps": 80})
    assert sum(result.data["examples"].values()) == 80 and result.metrics["accuracy"] > 0.9
    low, high = convpipe.load(result.export).spec.decoding.levels
    assert 1900 < low < 1980 and 2080 < high < 2160
    files = [encoded(Image.fromarray(camera(name, 99)), "PNG") for name in ("solid", "hollow")]
    assert through_the_saved_model(result.export, files) == ["solid", "hollow"]


@pytest.mark.parametrize("levels", [None, (1000, 3000)])
def test_twelve_bits_of_colour_keep_their_detail(levels):
    values = np.random.default_rng(0).integers(4096, size=(9, 7, 3)).astype(np.uint16)
    low, high = levels or (0, 4095)
    expected = np.clip((values.astype(float) - low) * 256 / (high - low + 1), 0, 255).astype(int)
    png, ppm = imagecodecs.png_encode(values), b"P6 7 9 65535\n" + values.astype(">u2").tobytes()
    for data in (png, ppm, imagecodecs.tiff_encode(values, photometric="rgb", compression="lzw")):
        assert np.array_equal(images.decode(data, decoding=Decoding(levels=levels)), expected)
    assert np.array_equal(in_graph(png, Decoding(levels=levels)), expected)


def test_the_range_has_a_margin_ignores_a_rare_stuck_pixel_and_stays_in_a_warm_start():
    assert fit_levels([(1000, 1400)] * 300 + [(1000, 65535)]) == (900, 1500)
    assert fit_levels([(10, 4000)]) == (0, 4095) and fit_levels([]) is None
    assert fit_levels([(1010, 1450)], earlier=(900, 1500)) == (900, 1500)
    assert fit_levels([(1000, 1400)], earlier=ALL_LEVELS) == (900, 1500)


def test_heic_is_read_upright(classifier):
    """The file holds 64 x 48 pixels, red, green, blue and white by quadrant, and says to turn them clockwise."""
    facts = images.decode_with_facts(HEIC.read_bytes())
    assert facts.image.size == (facts.width, facts.height) == (48, 64)
    corners = np.asarray(facts.image)[8::48, 8::32].reshape(4, 3)
    assert np.abs(corners - np.array([(0, 0, 255), (255, 0, 0), (255, 255, 255), (0, 255, 0)])).max() < 12
    assert "label" in convpipe.load(classifier.export).predict(HEIC)[0]
