"""The code and the libraries that one stage of one run can use. A change to any other leaves its artifact valid."""

from dataclasses import dataclass
from functools import cache, lru_cache
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

from convpipe.components.data.examples import LISTING_FILE, Shard, content_id, file_id
from convpipe.components.data.readers import READERS, all_readers
from convpipe.components.files import read_json_lines
from convpipe.components.inference.conversions import CONVERTER
from convpipe.components.inference.engines import ENGINES
from convpipe.components.inference.formats import FORMATS
from convpipe.components.inference.manifest import READY_MADE
from convpipe.components.models.user_code import source_files
from convpipe.components.tasks import TASKS, task_named
from convpipe.pipeline.code import Module, reachable, scan_package
from convpipe.pipeline.runs import Run
from convpipe.pipeline.stages import STAGES, Stage
from convpipe.pipeline.workspace import Workspace

# Those whose version can change a result, by the name that imports them.
LIBRARIES = {
    "ai_edge_litert": "ai-edge-litert",
    "cv2": "opencv-python-headless",
    "cykooz_resizer": "cykooz-resizer",
    "imagecodecs": "imagecodecs",
    "keras": "keras",
    "numpy": "numpy",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "openvino": "openvino",
    "pi_heif": "pi-heif",
    "PIL": "pillow",
    "pyarrow": "pyarrow",
    "scipy": "scipy",
    "sklearn": "scikit-learn",
    "tensorflow": "tensorflow",
    "tensorflow_datasets": "tensorflow-datasets",
    "tf2onnx": "tf2onnx",
}
# The user's code may call any of these. Its own files count through the settings that name it.
PUBLIC = [f"convpipe.{name}" for name in ("extend", "filters", "metrics", "models", "ops")]


class Dependencies(NamedTuple):
    code: str
    libraries: dict[str, str]


def dependencies(stage: Stage, run: Run, workspace: Workspace) -> Dependencies:
    modules, names = _modules(workspace), used_modules(stage, run, workspace)
    digests = [f"{name} {modules[name].digest}" for name in sorted(names & modules.keys())]
    if stage is STAGES[0] and (unpacker := _unpacker(run, workspace)) not in (None, *READERS.values()):
        digests += [file_id(path) for path in source_files(f"{unpacker}:unpack")]
    versions = {LIBRARIES[name]: library_version(name) for name in sorted(names & LIBRARIES.keys())}
    return Dependencies(content_id("\n".join(digests).encode())[:12], versions)


def used_modules(stage: Stage, run: Run, workspace: Workspace) -> set[str]:
    """All that the stage's module reaches, but of each table only the entries that this run takes."""
    task = task_named(str(run.config.task))
    parts = {part for one in STAGES[: STAGES.index(stage) + 1] for part in one.task_parts}
    references = {name: [part] for name, part in task.parts.items()}
    references["objective"] = [method.objective for method in task.models.methods.values()]
    unpacker = _unpacker(run, workspace) if stage is STAGES[0] else None

    roots = [f"convpipe.components.stages.{stage.name}"]
    roots += [one for name in parts for one in references[name] if isinstance(one, str) and one.startswith("convpipe.")]
    has_own_code = (parts and task.name not in TASKS) or ("models" in parts and ":" in (run.config.model.network or ""))
    if has_own_code or unpacker not in (None, *READERS.values()):
        roots += PUBLIC

    unused = {one for name in references.keys() - parts for one in references[name]} | set(task.commands)
    unused |= {READY_MADE, CONVERTER, task.annotator, *task.pretrained.values()}
    unused |= set(READERS.values()) - {unpacker}
    unused |= {one.module for one in FORMATS.values()} - {FORMATS[name].module for name in run.config.export.portable}
    engines = {FORMATS[name].engine for name in run.config.export.portable}
    unused |= {engine.module for name, engine in ENGINES.items() if name not in engines}
    other_tasks = tuple(f"convpipe.components.tasks.{name}." for name in TASKS if name != task.name)

    def skip(reference: str, is_import: bool) -> bool:
        is_foreign = f"{reference}.".startswith(other_tasks) and (not is_import or reference.count(".") == 3)
        return is_foreign or (not is_import and reference in unused)

    return reachable(roots, _modules(workspace), skip, stage.tensorflow)


@cache
def library_version(name: str) -> str:
    try:
        return metadata.version(LIBRARIES[name])
    except metadata.PackageNotFoundError:  # installed under another name, such as tensorflow-cpu, or not at all
        return next(map(metadata.version, metadata.packages_distributions().get(name, ())), "none")


def _modules(workspace: Workspace) -> dict[str, Module]:
    return scan_package(workspace.root / "hashes" / "code-v1.json.gz")


def _unpacker(run: Run, workspace: Workspace) -> str | None:
    """The reader that ingest calls, if the images lie in containers. What it lists is in the listing itself."""
    listing = _format_and_shards(workspace.artifact("listing", run.listing))
    return all_readers().get(listing.format) if listing.shards else None


@dataclass(frozen=True)
class _ListingHead:
    format: str
    shards: list[Shard]


@lru_cache(32)
def _format_and_shards(listing: Path) -> _ListingHead:
    return read_json_lines(listing / LISTING_FILE, _ListingHead, None)
