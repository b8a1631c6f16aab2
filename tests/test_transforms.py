import colorsys

import made_up
import numpy as np
import pytest
from PIL import Image

from convpipe.components.ops.canvas import Canvas
from convpipe.components.tasks import task_named
from convpipe.components.transforms import TRANSFORMS, parse
from convpipe.components.transforms.apply import augment
from convpipe.components.transforms.base import Sample

GEOMETRY = [
    "flip",
    {"flip": {"vertical": True}},
    "crop",
    "scale",
    "translate",
    {"rotate": {"degrees": 180}},
    "shear",
    "stretch",
]


def photo(*arguments, **options):
    return np.asarray(made_up.photo(*arguments, **options))


def view_of(sample, steps, canvas, seed=0):
    recipe = [parse(step).fitted(lambda: np.asarray(sample.image).reshape(-1, 3)) for step in steps]
    other = Sample(photo(9), sample.width, sample.height)
    return augment(sample, recipe, canvas, np.random.default_rng(seed), (lambda: other) if "mixup" in steps else None)


def test_no_recipe_changes_nothing():
    image = photo(0, size=(40, 30))
    assert np.array_equal(view_of(Sample(image, 400, 300), [], Canvas(30, 40)).image, image)


@pytest.mark.parametrize("name", TRANSFORMS)
def test_each_transform_does_something_and_follows_the_seed(name):
    sample = Sample(photo(0, size=(40, 30)), 40, 30)
    pictures = [view_of(sample, [name], Canvas(30, 40), seed).image.tobytes() for seed in (0, 0, 1, 2, 3, 4)]
    assert pictures[0] == pictures[1] and len(set(pictures)) > 1


@pytest.mark.parametrize("seed", range(40))
def test_a_point_stays_on_its_painted_spot(seed):
    generator = np.random.default_rng(seed)
    x, y = generator.integers(70, 90, 2)
    pixels = np.zeros((160, 200, 3), np.uint8)
    pixels[y - 4 : y + 4, x - 4 : x + 4] = 255
    sample = Sample(pixels, 400, 320, points=np.array([[2.0 * x, 2.0 * y]]))
    view = view_of(sample, GEOMETRY, Canvas(150, 170), seed)
    weights = np.asarray(view.image, float)[..., 0]
    rows, columns = np.indices(weights.shape) + 0.5
    assert view.points[0] == pytest.approx(
        [np.average(columns, weights=weights), np.average(rows, weights=weights)], abs=0.25
    )


def test_a_rotation_is_true_on_a_stretching_canvas():
    sample = Sample(photo(0), 400, 100, points=np.array([[200.0, 50], [230, 50]]))
    centre, other = view_of(sample, [{"rotate": {"degrees": 90}}], Canvas(64, 64)).points * [400 / 64, 100 / 64]
    assert np.linalg.norm(other - centre) == pytest.approx(30)


@pytest.mark.parametrize("task", ["classify", "detect"])
def test_the_default_recipe_never_mirrors_or_changes_a_hue(task):
    colour = (200, 120, 40)
    sample = Sample(np.full((64, 64, 3), colour, np.uint8), 64, 64, points=np.array([[10.0, 32], [54, 32]]))
    for seed in range(100):
        view = view_of(sample, task_named(task).preprocessor.default_augment, Canvas(64, 64), seed)
        hues = [colorsys.rgb_to_hsv(*pixel)[0] for _, pixel in Image.fromarray(view.image).getcolors()]
        assert hues == pytest.approx([colorsys.rgb_to_hsv(*colour)[0]] * len(hues), abs=0.005)
        across, down = view.points[1] - view.points[0]
        assert abs(down) < 0.2 * across


@pytest.mark.parametrize("seed", range(150))
def test_after_any_augmentation_a_box_covers_its_painted_rectangle(seed):
    generator = np.random.default_rng(seed)
    steps = [step for step in [*GEOMETRY, "mosaic", "colour_jitter"] if generator.random() < 0.5]
    channels = iter([*generator.permutation(3).tolist(), None])

    def painted():
        """Each sample paints one channel, so that a mosaic's rectangles can be told apart."""
        channel, size = next(channels), generator.integers(60, 200, 2)
        start = generator.integers(size // 2)
        box = np.concatenate([start, generator.integers(start + 12, size + 1)])
        image = Image.new("RGB", tuple(size))
        if channel is None:
            return Sample(np.asarray(image), *size)
        image.paste(tuple(255 * np.eye(3, dtype=int)[channel]), tuple(box))
        return Sample(np.asarray(image), *(3 * size), 3.0 * box[None], np.array([channel]))

    canvas = Canvas(*(32 * generator.integers(3, 7, 2)), letterbox=True)
    view = augment(
        painted(), [parse(step) for step in generator.permutation(np.array(steps, object))], canvas, generator, painted
    )
    pixels = np.asarray(view.image, int)
    for box, visible, channel in zip(view.boxes, view.visible, view.tags, strict=True):
        rows, columns = np.nonzero(pixels[..., channel] - pixels.min(axis=-1) > 130)
        if len(rows):
            paint = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
            assert (paint[:2] >= box[:2] - 1).all() and (paint[2:] <= box[2:] + 1).all()
        if visible > 0.999:  # and it is no larger than it has to be
            assert len(rows) and np.abs(paint - box).max() < 4


@pytest.mark.parametrize("seed", range(20))
def test_bends_move_points_and_boxes_with_the_picture(seed):
    x, y = np.random.default_rng(seed).integers(40, 120, 2)
    pixels = np.zeros((160, 200, 3), np.uint8)
    pixels[y - 3 : y + 3, x - 3 : x + 3, 0], pixels[50:110, 60:150, 1] = 255, 255
    sample = Sample(pixels, 200, 160, np.array([[60.0, 50, 150, 110]]), np.zeros(1, int), np.array([[x, y]], float))
    view = view_of(
        sample, ["translate", {"distort": {"strength": 0.2}}, {"warp": {"fraction": 0.06}}], Canvas(160, 200), seed
    )
    dot, patch, _ = np.moveaxis(np.asarray(view.image, float), -1, 0)
    rows, columns = np.indices(dot.shape) + 0.5
    assert view.points[0] == pytest.approx([np.average(columns, weights=dot), np.average(rows, weights=dot)], abs=1)
    assert view.boxes[0] == pytest.approx(Image.fromarray(patch > 127).getbbox(), abs=2)


def test_each_noise_has_its_stated_amount():
    grey = Sample(np.full((200, 200, 3), 128, np.uint8), 200, 200)

    def noisy(step):
        return np.asarray(view_of(grey, [step], Canvas(200, 200)).image, float)

    assert noisy({"gaussian_noise": {"sigma": 0.1}}).std() == pytest.approx(25.5, rel=0.02)
    for name, shares in (("salt_and_pepper", [0.05, 0.05]), ("impulse_noise", [0, 0.1])):
        assert [np.mean(noisy({name: {"amount": 0.1}}) == end) for end in (0, 255)] == pytest.approx(shares, abs=0.006)


def test_the_colour_shift_follows_the_datas_main_axis():
    colours = np.random.default_rng(0).uniform(0, 250, (1000, 1)) * [1, 0.5, 0]
    step = parse("pca_colour").fitted(lambda: colours)
    shifts = np.array([step.colour(np.random.default_rng(seed))[:3, 3] for seed in range(500)])
    assert np.allclose(shifts, shifts[:, :1] * [1, 0.5, 0], atol=0.01)
    assert np.sqrt(np.square(shifts).sum(axis=1).mean()) == pytest.approx(
        25.5 * (colours / 255).var(axis=0).sum(), rel=0.1
    )


def test_mixup_mixes_classes_as_it_mixes_pixels():
    black, white = (Sample(np.full((8, 8, 3), 255 * n, np.uint8), 8, 8, classes={n: 1.0}) for n in (0, 1))
    for seed in range(10):
        view = augment(
            black, [parse({"mixup": {"alpha": 2}})], Canvas(8, 8), np.random.default_rng(seed), lambda: white
        )
        assert view.classes[1] == pytest.approx(np.mean(view.image) / 255, abs=0.005) == 1 - view.classes[0]
