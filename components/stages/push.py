"""Publish the export as the next numbered version in the serving folder, if it passes the gate."""

import shutil
from pathlib import Path

from filelock import FileLock

from components.errors import InputError, Refused
from components.figures.blocks import table
from components.files import publish
from components.serving.manifest import MANIFEST, SAVED_MODEL, Manifest, versions
from components.serving.settings import PushSettings
from components.stages.job import Job, Summary


def run(job: Job, push: PushSettings) -> Summary:
    export, serving = job.inputs["export"] / SAVED_MODEL, Path(str(push.to))
    manifest = Manifest.load(export)
    _gate(manifest, push.min)
    try:
        serving.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"{serving}: no folder can be made here ({error.strerror}). Change push.to.") from error
    with FileLock(serving / ".lock"):
        number, action = max(versions(serving), default=0), None
        newest = serving / str(number)
        if not ((newest / MANIFEST).exists() and Manifest.load(newest).id == manifest.id):
            action = f"it replaces version {number}" if number else "nothing is served yet"
            # TensorFlow Serving looks at numbered folders only, so it never sees the draft.
            draft, newest = serving / ".draft", serving / str(number + 1)
            shutil.rmtree(draft, ignore_errors=True)
            shutil.copytree(export, draft)
            publish(draft, newest)
    floors = [
        [f"{name} at least {least:g}", f"passed with {manifest.metrics[name]:.3f}"] for name, least in push.min.items()
    ]
    return Summary([table("Serving", [], [["version", newest.name], *floors])], {"pushed": str(newest)}, action=action)


def _gate(manifest: Manifest, floors: dict[str, float]) -> None:
    for name, least in floors.items():
        value = manifest.metrics.get(name, float("nan"))
        if not value >= least:
            raise Refused(f"Not pushed: {name} is {value:.4f} on the test split, and push.min asks for {least:g}.")
