"""The costs of style transfer against NumPy, the `stylize` command, and a trained style."""

import base64
import io
import json
from itertools import islice
from pathlib import Path

import httpx
import numpy as np
import pytest
import tensorflow as tf
from local_server import serving
from made_up import encoded, photo, save
from PIL import Image
from scipy.optimize import lsq_linear

import convpipe
from convpipe.components.ops.lbfgs import minimise
from convpipe.components.tasks.style.commands.optimizer import ImageOptimizer
from convpipe.components.tasks.style.costs import content_cost, gram_matrix, mean_gram, style_cost
from convpipe.components.tasks.style.perceptual_loss import PerceptualLoss
from convpipe.components.tasks.style.settings import StyleOptions

SHORT = ["--steps", 6, "--size", 64]


def stripes(colour="yellow"):
    rows = np.arange(96)[:, None, None] // 8 % 2 * np.asarray(Image.new("RGB", (96, 96), colour))
    return Image.fromarray(rows.astype("uint8"))


@pytest.fixture(autouse=True)
def vgg(imagenet):
    imagenet("vgg16")


def by_the_formulas(target, generated):
    height, width, channels = target.shape[1:]
    grams = [one.reshape(-1, channels).T @ one.reshape(-1, channels) for one in (target, generated)]
    size = height * width * channels
    return (
        grams[1],
        ((target - generated) ** 2).sum() / (4 * size),
        ((grams[0] - grams[1]) ** 2).sum() / (2 * size) ** 2,
    )


def test_the_costs_and_their_gradients():
    target, generated = np.random.default_rng(0).normal(1, 4, (2, 1, 4, 5, 3))
    x = tf.Variable(generated, dtype=tf.float32)
    with tf.GradientTape(persistent=True) as tape:
        costs = content_cost(target, x), style_cost(mean_gram(tf.constant(target)), mean_gram(x))
    gram, *wanted = by_the_formulas(target, generated)
    assert np.allclose(gram_matrix(x)[0], gram, rtol=1e-5) and np.allclose(np.ravel(costs), wanted, rtol=1e-5)
    for number, cost in enumerate(costs, start=1):
        nudges = 1e-5 * np.eye(generated.size).reshape(-1, *generated.shape)
        slopes = [
            (by_the_formulas(target, generated + d)[number] - by_the_formulas(target, generated - d)[number]) / 2e-5
            for d in nudges
        ]
        assert np.allclose(np.ravel(tape.gradient(cost, x)), slopes, atol=1e-5)


def test_a_gram_matrix_is_float32_where_float16_would_overflow():
    assert gram_matrix(tf.fill((1, 100, 100, 1), tf.constant(30, tf.float16))) == 9e6


def test_two_halves_give_the_features_of_the_whole(monkeypatch):
    monkeypatch.setattr("convpipe.components.tasks.style.perceptual_loss.cpu_has", lambda feature: False)
    for height in (40, 157):
        critic, image = PerceptualLoss(StyleOptions()), np.asarray(photo(0, size=(32, height)), "float32")[None]
        whole = critic.features(np.concatenate([image, image]))
        assert all(np.allclose(x[0], whole[name][0], atol=1e-3) for name, x in critic.features(image).items())


def test_the_costs_do_not_grow_with_the_size():
    critic, tile = PerceptualLoss(StyleOptions()), np.asarray(photo(0, size=(32, 32)), "float32")
    grams = critic.grams([(stripes(), 1)], 96 * 96)
    small, large = (critic.costs(x := np.tile(tile, (1, n, n, 1)), critic.content(x / 2), grams) for n in (4, 8))
    assert all(np.allclose(small[name], large[name], rtol=0.15) for name in small)


def test_strength_blends_and_kept_colours(cli):
    content = np.asarray(Image.open(save(photo(0, size=(64, 48)), "c.png")), float)
    save(stripes("red"), "red.png"), save(stripes("blue"), "blue.png")

    def painted(*options):
        assert cli("stylize", "c.png", *options, "-o", "out.png", "--steps", 15)[0] == 0
        return np.asarray(Image.open("out.png"), float)

    weak, usual = painted("red.png", "--strength", 0.01), painted("red.png")
    assert np.abs(weak - content).mean() < np.abs(usual - content).mean()
    mostly_blue = painted("red.png", "blue.png", "--blend", 1, "--blend", 9, "--from-noise")
    mostly_red = painted("red.png", "blue.png", "--blend", 9, "--blend", 1, "--from-noise")
    assert (mostly_blue @ (1, 0, -1)).mean() + 3 < (mostly_red @ (1, 0, -1)).mean()
    assert np.median(np.abs((painted("red.png", "--keep-colours") - content) @ (1, 0, -1))) < 3


@pytest.mark.parametrize(
    ("mode", "size", "written"),
    [("L", (37, 51), (37, 51)), ("RGBA", (200, 101), (64, 32)), ("RGB", (1, 1), (1, 1)), ("RGB", (900, 3), (64, 1))],
)
def test_any_picture_keeps_its_shape(cli, mode, size, written):
    save(photo(0, size=size).convert(mode), "c.png")
    status, _, err = cli("stylize", "c.png", "c.png", "-o", "new/out.jpg", *SHORT)
    assert status == 0 and "nan" not in err and Image.open("new/out.jpg").size == written


@pytest.mark.parametrize("colour", ["black", (124, 116, 104)])
def test_flat_pictures_give_no_nan(cli, colour):
    save(Image.new("RGB", (50, 40), colour), "flat.png"), save(stripes(), "s.png")
    for pair in (("flat.png", "s.png"), ("s.png", "flat.png"), ("flat.png", "flat.png")):
        status, _, err = cli("stylize", *pair, "-o", "out.png", *SHORT)
        assert status == 0 and "nan" not in err and "inf" not in err


def test_no_input_is_overwritten_and_ctrl_c_writes_the_picture_so_far(cli, monkeypatch):
    before = save(photo(0), "c.png").read_bytes()
    save(stripes(), "s.png"), Path("link.png").symlink_to("c.png")
    for wrong in (
        ["-o", "link.png"],
        ["-o", "./s.png"],
        ["-o", "a.txt"],
        ["-o", "a.png", "--style-layer", "conv9_1=2"],
    ):
        assert cli("stylize", "c.png", "s.png", *wrong)[0] == 2
    descend, so_far = ImageOptimizer.descend, []

    def interrupted(self, steps):
        for cost in islice(descend(self, steps), 3):
            so_far.append(self.picture)
            yield cost
        raise KeyboardInterrupt

    monkeypatch.setattr(ImageOptimizer, "descend", interrupted)
    assert cli("stylize", "c.png", "s.png", "-o", "out.png")[0] == 130 and Path("c.png").read_bytes() == before
    assert np.array_equal(Image.open("out.png"), so_far[-1]) and not np.array_equal(so_far[0], so_far[-1])


@pytest.mark.slow
def test_a_trained_style_answers_with_pictures_of_any_size(cli, colours):
    settings = {"task": "style", "model.style": save(stripes(), "s.png"), "model.input_size": 32, "train.steps": 30}
    result = convpipe.run(colours / "blue", settings)
    losses = [
        one["losses"]["style"]
        for one in json.loads(Path(result.stages[4]["path"], "history.json").read_text())["checks"]
    ]
    assert losses[-1] < losses[0] and "Before and after" in Path(result.report).read_text()

    sizes = [(101, 47), (1, 1), (2300, 1000)]
    files = [encoded(photo(0, size=size), "JPEG") for size in sizes]
    answers = tf.saved_model.load(result.export).signatures["serving_default"](image_bytes=tf.constant(files))
    assert [Image.open(io.BytesIO(data)).size for data in answers["image_bytes"].numpy()] == sizes
    Path("a.jpg").write_bytes(files[0])
    assert cli("predict", result.export, "a.jpg")[0] == 2
    assert cli("predict", result.export, "a.jpg", "--draw", "out")[0] == 0 and Image.open("out/a.jpg").size == sizes[0]
    with serving(Path(result.pushed).parent) as address, httpx.Client(base_url=address, trust_env=False) as client:
        reply = client.post("/predict", content=files[0])
        assert reply.headers["content-type"] == "image/png" and Image.open(io.BytesIO(reply.content)).size == sizes[0]
        instances = [{"b64": base64.b64encode(data).decode()} for data in files[:2]]
        first, _ = client.post("/v1/models/blue:predict", json={"instances": instances}).json()["predictions"]
        assert base64.b64decode(first["b64"]) == reply.content

    save(stripes("red"), "s.png")
    with pytest.raises(convpipe.Refused, match="another job"):
        convpipe.run(colours / "blue", settings | {"train.steps": 1})


def test_lbfgs_finds_the_minimum_that_scipy_does():
    generator = np.random.default_rng(0)
    matrix, target = generator.normal(size=(30, 10)), generator.normal(size=30)

    def function(x):
        return float(np.sum((matrix @ x - target) ** 2)), 2 * matrix.T @ (matrix @ x - target)

    *_, (found, _) = islice(minimise(function, np.zeros(10), (-5, 5), 0.1), 40)
    assert found == pytest.approx(lsq_linear(matrix, target, (-5, 5)).x, abs=1e-4)
