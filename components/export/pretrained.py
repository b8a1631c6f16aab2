"""Exports that need no training. Each is made at first use, and kept in the user's cache."""

from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory

from convpipe.components.data.pictures import Pictures
from convpipe.components.files import publish, require_writable, write_json
from convpipe.components.inference.manifest import KERAS_FILE, PRETRAINED, Manifest, seal, write_trained_on
from convpipe.components.inference.training_data import EXPORTED_PICTURES
from convpipe.components.locks import file_lock
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress


def ready_made(name: str, folder: Path) -> None:
    require_writable(folder.parent)
    with file_lock(folder.parent / ".lock"):
        if not folder.exists():
            progress.say(f"Making {name}. This is done once.")
            with TemporaryDirectory(dir=folder.parent, prefix=".") as scratch:
                _write(name, Path(scratch, "draft"))
                publish(Path(scratch, "draft"), folder)


def _write(name: str, folder: Path) -> None:
    start_tensorflow()
    from convpipe.components.export.graph import ServingGraph

    model, spec = resolve_name(PRETRAINED[name])()
    task = task_named(spec.task)
    calibration = task.evaluator.default_calibration(spec.classes) | task.network(spec).known_calibration(model)
    ServingGraph(model, spec, calibration).write(folder)
    model.save(folder / KERAS_FILE)
    Manifest(f"pretrained-{spec.backbone}", spec, calibration, {}).save(folder)
    write_trained_on(folder, set())
    write_json(folder / EXPORTED_PICTURES, Pictures())
    seal(folder)
