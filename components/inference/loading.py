"""Choosing an engine for a model, and loading it there."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from convpipe.components.errors import InputError, require_known
from convpipe.components.inference.conversions import Conversion, converted
from convpipe.components.inference.converted import ConvertedGraph
from convpipe.components.inference.engines import ENGINES, TENSORFLOW, installed_for
from convpipe.components.inference.formats import FORMATS
from convpipe.components.inference.manifest import GRAPH_FILES, KERAS_FILE, Manifest, find_export, reading, verify
from convpipe.components.inference.recipe import RECIPE, read_recipe
from convpipe.components.runtime.devices import gpu_ids
from convpipe.components.runtime.extras import require_extra
from convpipe.components.runtime.startup import least_batch, start_tensorflow
from convpipe.components.tasks import task_named
from convpipe.components.terminal import progress

VARIABLE = "CONVPIPE_ENGINE"


@dataclass(frozen=True)
class Loaded:
    path: Path
    manifest: Manifest
    engine: str
    graph: Any
    conversion: Conversion = field(default_factory=Conversion)


def load_on_engine(path: Path, engine: str | None) -> Loaded:
    if (path / RECIPE).is_file():
        return _portable(path, _known(engine))
    export, engine = find_export(path), _known(engine or os.environ.get(VARIABLE))
    manifest = Manifest.load(export)
    if engine not in (None, TENSORFLOW, *installed_for(".onnx")):
        raise InputError(f"{engine} runs only its own format. Write that with `convpipe export`.")
    if engine != TENSORFLOW and (engine or not gpu_ids()):
        file, conversion = _conversion(export, manifest)
        if engine and engine not in conversion.seconds:
            raise InputError(f"{export}: {engine} cannot run it: {conversion.refusals[engine]}. Name no engine.")
        if conversion.seconds:
            engine = engine or min(conversion.seconds, key=conversion.seconds.__getitem__)
            graph = ConvertedGraph(engine, file, manifest.spec, manifest.calibration)
            return Loaded(export, manifest, engine, graph, conversion)
    return Loaded(export, manifest, TENSORFLOW, _load_graph(export))


def _known(engine: str | None) -> str | None:
    if not engine:
        return None
    name = require_known("engine", {"onnx": "onnxruntime"}.get(engine.lower(), engine.lower()), [TENSORFLOW, *ENGINES])
    require_extra(name, f"The engine {name}")
    return name


def _conversion(export: Path, manifest: Manifest) -> tuple[Path, Conversion]:
    verify(export, *GRAPH_FILES)
    cause = "it is only a SavedModel"
    if task_named(manifest.spec.task).models.is_portable and (export / KERAS_FILE).exists():
        try:
            return converted(export, manifest)
        except OSError as error:
            cause = f"its conversion cannot be kept in {error.filename} ({error.strerror})"
            progress.say(f"The model runs on TensorFlow, since {cause}. XDG_CACHE_HOME names another place.")
    return export, Conversion(refusals=dict.fromkeys(ENGINES, cause))


def _portable(folder: Path, engine: str | None) -> Loaded:
    name, manifest = read_recipe(folder)
    target = FORMATS[require_known("format", name, FORMATS)]
    engine = _known(engine or target.engine)
    if engine not in installed_for(Path(target.file).suffix):
        raise InputError(f"{folder}: {engine} does not read {name}. Name no engine.")
    with reading(folder, target.file):
        graph = ConvertedGraph(engine, folder / target.file, manifest.spec, manifest.calibration)
    return Loaded(folder, manifest, engine, graph)


def _load_graph(export: Path) -> Any:
    start_tensorflow()
    import tensorflow as tf

    # Through a link, since TensorFlow reads the path as a pattern, and finds nothing in a folder such as "photos [2]".
    with reading(export, *GRAPH_FILES), TemporaryDirectory() as folder:
        link = Path(folder, "export")
        link.symlink_to(export.resolve())
        graph = tf.saved_model.load(str(link))
    for variable in getattr(graph, "least_batch", ()):  # format 1 always doubles a lone image
        variable.assign(least_batch())
    return graph
