"""Publish the export as the next numbered version in the serving folder, if it passes the gate."""

import errno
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
        with FileLock(serving / ".lock"):
            newest, action = _publish(export, manifest, serving)
    except OSError as error:
        if error.errno not in (errno.EEXIST, errno.ENOTDIR, errno.EACCES, errno.EROFS):
            raise
        raise InputError(f"{serving}: nothing can be written here ({error.strerror}). Change push.to.") from error
    floors = [
        [f"{name} at least {least:g}", f"passed with {manifest.metrics[name]:.3f}"] for name, least in push.min.items()
    ]
    return Summary([table("Serving", [], [["version", newest.name], *floors])], {"pushed": str(newest)}, action=action)


def _publish(export: Path, manifest: Manifest, serving: Path) -> tuple[Path, str | None]:
    """The version that serves the export, and why it had to be written, if it did."""
    number = max(versions(serving), default=0)
    newest = serving / str(number)
    if (newest / MANIFEST).exists():
        served = Manifest.load(newest)
        if served.id == manifest.id:
            return newest, None
        if served.plan.task != manifest.plan.task or not set(served.plan.classes) & set(manifest.plan.classes):
            raise Refused(
                f"Not pushed: {newest} serves a model for another job ({served.plan.task}: "
                f"{', '.join(served.plan.classes[:3])}). Set another `name` or `push.to`; nothing is trained again."
            )
    # TensorFlow Serving looks at numbered folders only, so it never sees the draft.
    draft = serving / ".draft"
    shutil.rmtree(draft, ignore_errors=True)
    shutil.copytree(export, draft)
    publish(draft, serving / str(number + 1))
    return serving / str(number + 1), f"it replaces version {number}" if number else "nothing is served yet"


def _gate(manifest: Manifest, floors: dict[str, float]) -> None:
    for name, least in floors.items():
        if name not in manifest.metrics:
            raise Refused(f"Not pushed: push.min asks for {name}, and the test split has nothing to measure it on.")
        if not (value := manifest.metrics[name]) >= least:
            raise Refused(f"Not pushed: {name} is {value:.4f} on the test split, and push.min asks for {least:g}.")
