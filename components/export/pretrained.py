"""Exports that need no training. Each is made at first use, and kept in the user's settings folder."""

import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

import typer
from filelock import FileLock
from huggingface_hub import hf_hub_download

from convpipe.components.data.pictures import Pictures
from convpipe.components.errors import InputError
from convpipe.components.files import publish, require_writable, write_json
from convpipe.components.inference.manifest import KERAS_FILE, Manifest, seal, write_trained_on
from convpipe.components.inference.training_data import EXPORTED_PICTURES
from convpipe.components.models import create
from convpipe.components.ops.pixels import Decoding
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.terminal import progress
from convpipe.components.version import __version__

NETWORK, SIDE = "resnet50", 256
CLASS_NAMES = ("microsoft/resnet-50", "config.json", "34c2154c194f829b11125337b98c8f5f9965ff19")


def imagenet() -> Path:
    folder = Path(typer.get_app_dir("convpipe"), "pretrained", f"imagenet-{__version__}")
    require_writable(folder.parent)
    with FileLock(folder.parent / ".lock"):
        if not folder.exists():
            progress.say("Making pretrained:imagenet. This is done once.")
            with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
                _write(Path(scratch, "draft"))
                publish(Path(scratch, "draft"), folder)
    return folder


def _write(folder: Path) -> None:
    model, classes = create(NETWORK, 1000, SIDE, "imagenet"), _class_names()
    from convpipe.components.export.graph import ServingGraph

    spec = ModelSpec("classify", NETWORK, NETWORK, "imagenet", (SIDE, SIDE), classes, decoding=Decoding())
    calibration = task_named(spec.task).evaluator.default_calibration(classes)
    ServingGraph(model, spec, calibration).write(folder)
    model.save(folder / KERAS_FILE)
    Manifest(f"pretrained-{NETWORK}", spec, calibration, {}).save(folder)
    write_trained_on(folder, set())
    write_json(folder / EXPORTED_PICTURES, Pictures())
    seal(folder)


def _class_names() -> list[str]:
    """The first of each class's synonyms, or all of them where two classes share it."""
    repository, file, revision = CLASS_NAMES
    try:
        labels = json.loads(Path(hf_hub_download(repository, file, revision=revision)).read_bytes())["id2label"]
    except Exception as error:  # the client lets its HTTP library's errors through
        raise InputError(f"ImageNet's class names could not be downloaded from huggingface.co/{repository}.") from error
    full = [labels[str(number)] for number in range(len(labels))]
    counts = Counter(name.partition(",")[0] for name in full)
    names = [name.partition(",")[0] if counts[name.partition(",")[0]] == 1 else name for name in full]
    return [name if names.count(name) == 1 else f"{name} ({number})" for number, name in enumerate(names)]
