"""Pillow reads files and the export decodes in its graph; these tests keep the two in agreement."""

import io
from functools import partial

import numpy as np
import pytest
import tensorflow as tf
from made_up import encoded, photo
from PIL import Image, ImageOps

from convpipe.components.errors import Unreadable
from convpipe.components.ops import graph_decoding, images
from convpipe.components.ops.canvas import Canvas
from convpipe.components.ops.pixels import ALL_LEVELS, Decoding

in_graph = tf.function(
    partial(graph_decoding.decode, decoding=Decoding()), input_signature=[tf.TensorSpec([], tf.string)], autograph=False
)


def awkward_files(shared):
    files = [path for path in sorted((shared / "awkward_images").rglob("*")) if path.suffix.lower() in images.SUFFIXES]
    assert len(files) == 195
    return files


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP"])
@pytest.mark.parametrize("endian", "<>")
def test_every_orientation(kind, endian):
    for orientation in range(10):
        exif = Image.Exif()
        exif.endian = endian
        exif.update({0x010F: "a maker", 0x0112: orientation})
        data = encoded(photo(orientation, size=(40, 24)), kind, exif=exif)
        expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data))))
        assert np.array_equal(images.decode(data), expected)
        assert np.array_equal(in_graph(data), expected)
        facts = images.decode_with_facts(data, at_least=4)
        assert (facts.height, facts.width) == expected.shape[:2]


def test_the_orientation_of_an_embedded_picture_is_not_the_photos():
    exif = Image.Exif()
    exif[0x0112] = 6
    data = encoded(photo(0, size=(40, 24)), "JPEG", comment=encoded(photo(1), "JPEG", exif=exif))
    assert in_graph(data).shape == (24, 40, 3)


def test_awkward_files_equal_pillows_upright_picture(shared):
    for path in awkward_files(shared):
        with Image.open(path) as opened:
            upright = ImageOps.exif_transpose(opened)
        if upright.mode.startswith("I"):
            expected = np.asarray(upright)[..., None] / 257
            expected[np.asarray(upright) == upright.info.get("transparency")] = 255
        else:
            white = Image.new("RGBA", upright.size, "white")
            expected = np.asarray(Image.alpha_composite(white, upright.convert("RGBA")), float)[..., :3]
        decoded = np.asarray(images.decode(path.read_bytes(), decoding=Decoding(levels=ALL_LEVELS)))
        assert np.abs(decoded - expected).max() <= (not images.is_plain(path.read_bytes())), path.name


def test_the_graph_agrees_with_pillow_or_refuses(shared):
    refused = set()
    for path in awkward_files(shared):
        data = path.read_bytes()
        try:
            pixels = in_graph(data).numpy().astype(int)
        except tf.errors.InvalidArgumentError as error:
            assert "serving_pixels" in error.message, path.name
            refused.add(path.suffix)
        else:
            assert np.abs(pixels - np.asarray(images.decode(data))).max() <= 1, path.name
    assert refused == {".tif", ".tiff", ".pgm", ".gif", ".bmp"}


@pytest.mark.parametrize(
    "data", [b"", b"\xff\xd8", b"\x89PNG\r\n\x1a\n", b"RIFF\0\0\0\0WEBP", b"%!PS-Adobe-3.0 EPSF-3.0\n"]
)
def test_what_is_no_image_is_refused_by_both(data):
    with pytest.raises(Unreadable):
        images.decode(data)
    with pytest.raises(tf.errors.OpError):
        in_graph(data)


def test_a_letterbox_keeps_the_shape_and_is_the_same_for_ints_and_tensors():
    canvas = Canvas(96, 160, letterbox=True)
    sizes = np.random.default_rng(0).integers(1, 9000, (500, 2)).astype(np.int32)
    extents = np.array([canvas.extent(height, width) for height, width in sizes.tolist()])
    assert np.array_equal(np.transpose(canvas.extent(*tf.unstack(sizes, axis=1))), extents)
    exact = sizes * np.min([96, 160] / sizes, axis=1, keepdims=True)
    assert np.abs(extents - np.maximum(exact, 1)).max() <= 0.5 + 1e-9
