"""The classical filters, against SciPy and scikit-image."""

import json
import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from made_up import COMMAND, QUICK, photo, save
from PIL import Image
from scipy import ndimage, signal
from skimage import feature, metrics

import convpipe
from convpipe import filters
from convpipe.components.ops.filters import linear
from convpipe.components.ops.filters.edges import hysteresis
from convpipe.components.transforms.filters import FILTERS, STEPS

MODES = {"zero": "constant", "constant": "constant", "replicate": "nearest", "mirror": "mirror", "wrap": "wrap"}


def noise(seed, *shape):
    return np.random.default_rng(seed).uniform(0, 255, shape or (19, 24))


def close(ours, theirs):
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=0, atol=1e-4 * 255)


def kernel(seed, *shape):
    return np.random.default_rng(seed).normal(size=shape) / np.prod(shape)


def test_the_worked_example():
    rows = [
        [3, 0, 1, 2, 7, 4],
        [1, 5, 8, 9, 3, 1],
        [2, 7, 2, 5, 1, 3],
        [0, 1, 3, 1, 7, 8],
        [4, 2, 1, 6, 2, 8],
        [2, 4, 5, 2, 3, 9],
    ]
    wanted = np.array([[-5, -4, 0, 8], [-10, -2, 2, 3], [0, -2, -4, -7], [-3, -2, -3, -16]])
    assert np.array_equal(filters.correlate(rows, [[1, 0, -1]] * 3, output="valid"), wanted)
    assert np.array_equal(filters.convolve(rows, "vertical", output="valid"), -wanted)


def test_a_layer_learns_the_sobel_kernel():
    images = np.random.default_rng(0).normal(size=(8, 12, 12, 1)).astype("float32")
    wanted = np.stack([-ndimage.sobel(image[..., 0], axis=1, mode="constant")[..., None] for image in images])
    model = keras.Sequential([keras.Input((12, 12, 1)), layer := filters.filter_layer("box")])
    assert close(model(images), filters.correlate(images, "box", border="zero"))
    model.compile(keras.optimizers.SGD(0.3), "mse")
    model.fit(images, wanted, epochs=30, verbose=0)
    assert np.allclose(layer.kernel[:, :, 0, 0], [[1, 0, -1], [2, 0, -2], [1, 0, -1]], atol=1e-3)


@pytest.mark.parametrize("border", MODES)
@pytest.mark.parametrize("shape", [(19, 24), (3, 4)], ids=str)
def test_filters_and_borders_equal_scipys(border, shape, monkeypatch):
    monkeypatch.setattr(linear, "STRIP_VALUES", 50)
    image, ours = noise(0, *shape), {"border": border, "value": 40}
    theirs = {"mode": MODES[border], "cval": 40 * (border == "constant")}
    for weights in (kernel(1, 3, 5), kernel(2, 4, 2)):
        assert close(filters.correlate(image, weights, **ours), ndimage.correlate(image, weights, **theirs))
        assert close(filters.convolve(image, weights, 2, **ours), ndimage.convolve(image, weights, **theirs)[::2, ::2])
    column, row = kernel(3, 3), kernel(4, 4)
    assert close(
        filters.correlate_separable(image, column, row, **ours),
        ndimage.correlate(image, np.outer(column, row), **theirs),
    )
    blurred = ndimage.gaussian_filter(image, 1.4, radius=5, **theirs)
    assert close(filters.gaussian_blur(image, 1.4, **ours), blurred)
    assert close(filters.unsharp_mask(image, 1.4, 2, **ours), 3 * image - 2 * blurred)
    assert close(filters.box_blur(image, 5, **ours), ndimage.uniform_filter(image, 5, **theirs))
    assert close(filters.sharpen(image, **ours), ndimage.correlate(image, filters.KERNELS["sharpen"], **theirs))
    for size in (1, 3, 5, 7):
        assert close(filters.median(image, size, **ours), ndimage.median_filter(image, size, **theirs))
    theirs["mode"] = {"constant": "grid-constant", "wrap": "grid-wrap"}.get(theirs["mode"], theirs["mode"])
    assert close(filters.shift(image, 2, -1, **ours), ndimage.shift(image, (-1, 2), order=0, **theirs))


@pytest.mark.parametrize("output", ["valid", "full"])
def test_valid_and_full_outputs(output):
    image, weights = noise(0), kernel(0, 4, 3)
    assert close(filters.convolve(image, weights, 1, output, "zero"), signal.convolve2d(image, weights, output))
    assert close(filters.correlate(image, weights, 1, output, "zero"), signal.correlate2d(image, weights, output))


def test_gradients():
    image = noise(5)
    for name, function in (("sobel", ndimage.sobel), ("prewitt", ndimage.prewitt)):
        x, y = (function(image, axis, mode="mirror") for axis in (1, 0))
        assert close(filters.gradients(image, name), [x, y]) and close(
            filters.gradient_magnitude(image, name), np.hypot(x, y)
        )
    assert np.allclose(
        filters.gradient_direction(image, "prewitt")[1:-1, 1:-1], np.arctan2(y, x)[1:-1, 1:-1], atol=1e-3
    )
    smooth = [ndimage.gaussian_filter(image, 2, order, mode="mirror", radius=6) for order in ((0, 1), (1, 0))]
    assert close(filters.gradients(image, "gaussian", 2), smooth)
    assert close(
        filters.gradients(image, "scharr")[0], ndimage.convolve(image, np.outer([3, 10, 3], [1, 0, -1]), mode="mirror")
    )


@pytest.mark.parametrize("seed", range(3))
def test_the_laws_of_convolution(seed):
    a, b, f, g = noise(seed), noise(seed + 9), kernel(seed, 3, 4), kernel(seed + 9, 2, 5)

    def full(image, weights):
        return filters.convolve(image, weights, output="full", border="zero").numpy()

    assert close(full(2 * a - b, f), 2 * full(a, f) - full(b, f))
    assert close(full(a, f), full(f, a)) and close(full(full(a, f), g), full(a, full(f, g)))
    wrapped = {"border": "wrap"}
    assert close(
        filters.convolve(filters.shift(a, 3, 2, **wrapped), f, **wrapped),
        np.roll(filters.convolve(a, f, **wrapped), (2, 3), (0, 1)),
    )
    twice = filters.gaussian_blur(filters.gaussian_blur(a, 1.5, 19), 1.5, 19)
    assert close(twice, filters.gaussian_blur(a, 1.5 * 2**0.5, 27)) and len(filters.gaussian_kernel(1.5)) == 11


def test_batches_and_channels_are_filtered_each_by_itself():
    batch = noise(0, 2, 9, 12, 3)
    for function in (filters.median, filters.gaussian_blur, filters.gradient_magnitude):
        assert close(function(batch)[1, :, :, 2], function(batch[1, :, :, 2]))
    assert np.array_equal(filters.canny(batch * [[[[1]]], [[[0.3]]]])[0], filters.canny(batch[0]))


def test_psnr_and_ssim():
    clean = np.asarray(photo(0), float)
    noisy = clean + np.random.default_rng(0).normal(0, 9, clean.shape)
    assert float(filters.psnr(noisy, clean)) == pytest.approx(
        metrics.peak_signal_noise_ratio(clean, noisy, data_range=255), abs=1e-3
    )
    wanted = metrics.structural_similarity(
        clean, noisy, data_range=255, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert float(filters.ssim(noisy, clean)) == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_hysteresis_runs_to_its_end(seed):
    ridges = np.random.default_rng(seed).random((2, 150, 200)).astype("float32")
    for found, own in zip(hysteresis(tf.constant(ridges), 0.6, 0.999), ridges, strict=True):
        parts = ndimage.label(own > 0.6, np.ones((3, 3)))[0]
        assert np.array_equal(found, np.isin(parts, parts[own > 0.999]))


def test_canny_agrees_with_scikit_image(shared):
    for path in sorted((shared / "bsd68").glob("*.png")):
        image = np.asarray(Image.open(path).convert("L"), float)
        ours, theirs = filters.canny(image, 2, 20, 40).numpy(), feature.canny(image, 2, 20, 40)
        precision, recall = (
            ndimage.binary_dilation(b, np.ones((3, 3)))[a].mean() for a, b in ((ours, theirs), (theirs, ours))
        )
        assert 2 * precision * recall / (precision + recall) > 0.95


def test_canny_chooses_its_thresholds():
    square = np.pad(np.ones((20, 20)), 10) + np.random.default_rng(0).normal(0, 0.01, (40, 40))
    assert all(74 <= np.sum(filters.canny(square * contrast)) <= 84 for contrast in (20, 250))
    assert not np.any(filters.canny(np.full((1, 5), 7)))
    assert 74 <= np.sum(filters.canny(255 * square.round())) <= 84


def test_python_filters_take_keywords_and_refuse_what_they_cannot_do():
    flat = tf.Variable(np.ones((12, 12), "float32"))
    assert float(filters.psnr(flat, clean=flat + 255)) == pytest.approx(0, abs=1e-4)
    with tf.GradientTape() as tape:
        magnitude = filters.gradient_magnitude(flat)
    assert np.isfinite(tf.convert_to_tensor(tape.gradient(magnitude, flat))).all()
    with pytest.raises(convpipe.InputError, match="sigma"):
        filters.gaussian_blur(flat, 0)


def test_every_filter_gives_a_picture_for_any_size():
    for name in FILTERS:
        for shape in ((2, 1, 1, 3), (1, 9, 14, 3)):
            found = STEPS.parse(name)(tf.constant(noise(0, *shape), tf.float32)).numpy()
            assert found.shape == shape and 0 <= found.min() <= found.max() <= 255


def test_the_command(cli):
    clean = np.asarray(Image.open(save(photo(0), "clean/a.png")))
    noisy = np.where(np.random.default_rng(0).random((*clean.shape[:2], 1)) < 0.05, 255, clean).astype("uint8")
    save(Image.fromarray(noisy), "noisy/a.png"), Path("noisy/b.jpg").write_text("no image")
    status, out, _ = cli("filter", "Median", "noisy", "-o", "out", "--set", "size=5", "--clean", "clean", "--json")
    first, second = map(json.loads, out.splitlines())
    assert status == 0 and first["psnr"] > 35 and "error" in second
    assert np.array_equal(Image.open("out/a.png"), ndimage.median_filter(noisy, (5, 5, 1), mode="mirror"))
    assert cli("filter", "median,canny", "clean/a.png", "-o", "clean", "--set", "canny.sigma=2")[0] == 0
    assert np.array_equal(Image.open("clean/a.png"), clean) and set(np.unique(Image.open("clean/a-2.png"))) == {0, 255}
    for wrong in (
        ["medain"],
        ["median", "--set", "size=4"],
        ["median,box", "--set", "size=3"],
        ["gaussian", "--set", "sigma=1e9"],
        ["sobel", "--set", "sigma=5"],
        ["box", "--set", "value=255"],
    ):
        assert cli("filter", *wrong, "clean", "-o", "out")[0] == 2
    assert cli("filter", "box", "clean", "-o", "noisy/a.png/x")[0] == 2
    save(Image.fromarray(clean), "originals/a.bmp")
    assert "psnr" in cli("filter", "box", "noisy/a.png", "-o", "out", "--clean", "originals")[1]
    assert cli("filter", "bank", "-o", "out")[0] == 0 and Image.open("out/bank.png").width > 1000


def test_filters_travel_inside_the_export(colours):
    result = convpipe.run(colours, QUICK | {"preprocess": ["median", "canny"], "train.steps": 5})
    flat = [Image.new("RGB", (30, 30), colour) for colour in ("red", "blue")]
    first, second = convpipe.load(result.export).predict(flat)
    assert first == second and "What the network sees" in Path(result.report).read_text()
    with pytest.raises(convpipe.InputError, match="only a SavedModel"):
        convpipe.run(colours, {"preprocess": ["canny"], "export.formats": ["onnx"]})


def test_the_filter_bank_tells_textures_apart_and_stays_fixed():
    for name, sigma in {"fine": 0.7, "coarse": 2, "striped": (3, 0.7)}.items():
        for number in range(12):
            texture = ndimage.gaussian_filter(noise([number, len(name)], 64, 64), sigma)
            save(
                Image.fromarray((128 + 30 * (texture - texture.mean()) / texture.std()).clip(0, 255).astype("uint8")),
                f"data/{name}/{number}.png",
            )
    result = convpipe.run("data", {"model.name": "filter_bank"})
    kernel = keras.saving.load_model(Path(result.export, "model.keras")).get_layer("scale2").kernel.numpy()
    assert result.metrics["accuracy"] == 1 and np.allclose(
        kernel.sum(axis=2).transpose(2, 0, 1), filters.texture_bank(), atol=1e-6
    )


@pytest.mark.slow
def test_the_other_filters_convert(colours):
    steps = ["median", {"gaussian": {"border": "wrap"}}, "unsharp", {"correlate": {"kernel": "sobel"}}, "sobel"]
    settings = {"preprocess": steps, "export.formats": ["onnx", "litert"], "model.name": None}
    assert convpipe.run(colours, QUICK | settings | {"model.layers": [{"filter": {"kernel": "box"}}]}).pushed


@pytest.mark.slow
def test_24_megapixels_take_under_2_gb():
    grain = np.random.default_rng(0).integers(40, size=(4000, 6000, 3), dtype="uint8")
    save(Image.fromarray(np.asarray(photo(0, size=(6000, 4000))) // 2 + grain), "large.jpg")
    # From a small process of its own, since a child starts with its parent's peak.
    launch = "import os, sys; print(os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)[2].ru_maxrss)"
    command = [sys.executable, "-c", launch, *COMMAND, "filter", "median,canny", "large.jpg", "-o", "out"]
    assert int(subprocess.check_output(command).split()[-1]) * 1024 < 2e9 and Path("out/large.png").exists()
