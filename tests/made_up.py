"""Small made-up data sets."""

import io
import sys
from pathlib import Path

import numpy as np
from PIL import Image

from convpipe.components.data.examples import Index

COLOURS = {"blue": (40, 60, 200), "green": (40, 190, 60), "red": (200, 50, 40)}
QUICK = {"model.name": "resnet8", "model.input_size": 16, "train.steps": 40, "train.batch_size": 8}
COMMAND = [sys.executable, "-m", "convpipe"]


def as_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def photo(seed, colour=(128, 128, 128), size=None):
    """Smooth blotches around a colour; no two seeds look alike."""
    generator = np.random.default_rng(seed)
    blotches = np.clip(generator.normal(colour, 35, (6, 6, 3)), 0, 255).astype(np.uint8)
    size = size or tuple(generator.integers(32, 64, 2).tolist())
    return Image.fromarray(blotches).resize(size, Image.Resampling.BICUBIC)


def encoded(image, kind, **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def save(image, path, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path, **options)
    return Path(path)


def write_classes(root, count=20, seed=0, classes=COLOURS):
    for place, (name, colour) in enumerate(classes.items()):
        for number in range(count):
            save(photo([seed, place, number], colour), root / name / f"{number}.{'png' if number % 2 else 'jpg'}")
    return root


def stage(result, name):
    return next(one for one in result.stages if one["name"] == name)


def index_of(result, name="validate"):
    return Index.load(Path(stage(result, name)["path"]))


def findings(result, root):
    """Kinds and files, without the remarks on small classes, which all these data sets get."""
    found = [one for one in result.data["findings"] if "too few to judge" not in one["message"]]
    return sorted((one["kind"], Path(one["path"]).relative_to(root).as_posix()) for one in found)


def weights_of(result):
    import keras

    return keras.saving.load_model(Path(stage(result, "train")["path"]) / "model.keras").get_weights()
