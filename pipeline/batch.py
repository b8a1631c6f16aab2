"""Prediction for many files, on a Beam runner."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from convpipe.components.data.beam import beam_map
from convpipe.components.files import write_packed
from convpipe.components.inference.manifest import Manifest, find_export
from convpipe.components.inference.model import Model
from convpipe.components.modalities import MODALITIES
from convpipe.components.settings.cluster import ClusterSettings
from convpipe.pipeline.workspace import Workspace

FILES_PER_BUNDLE = 256

Options = tuple[float | None, int | None]  # the threshold, and how many classes are shown
Line = tuple[dict[str, Any], str]  # one result, as JSON and as text


@dataclass(frozen=True)
class BundleJob:
    """Predicts on one bundle of files, in a worker of the runner."""

    export: Path
    base: Path  # where relative paths start
    options: Options
    engine: str | None
    scratch: Path

    def __call__(self, bundle: tuple[int, list[Path]]) -> None:
        number, paths = bundle
        names = {str(self.base / path): str(path) for path in paths}
        lines = []
        for result in _loaded(self.export, self.engine).results(list(names)):
            result.input.origin["path"] = names[result.input.origin["path"]]
            lines.append(json.dumps([result.to_json(*self.options), result.to_line(*self.options)]) + "\n")
        write_packed(self.scratch / f"{number}.jsonl", "".join(lines).encode())


def predict_on(
    cluster: ClusterSettings,
    model: Path,
    inputs: Sequence[Path],
    options: Options,
    engine: str | None,
    workspace: Workspace,
) -> Iterator[Line]:
    """In the order of the inputs. The workers hand their results back through the workspace."""
    export = find_export(model).resolve()  # one version for all, even if another is pushed meanwhile
    modality, files = MODALITIES[Manifest.load(export).spec.modality], []
    for path in inputs:
        inside = [path / name for name in modality.files_in(path)] if path.is_dir() else []
        files += inside or [path]
    size = min(FILES_PER_BUNDLE, -(-len(files) // 4))
    bundles = list(enumerate(files[start : start + size] for start in range(0, len(files), size)))
    workspace.create()
    with TemporaryDirectory(dir=workspace.root, prefix=".predictions-") as scratch:
        beam_map(BundleJob(export, Path.cwd(), options, engine, Path(scratch)), bundles, cluster)
        for number, _ in bundles:
            yield from map(json.loads, Path(scratch, f"{number}.jsonl").read_bytes().splitlines())


@lru_cache(1)
def _loaded(export: Path, engine: str | None) -> Model:
    return Model(export, engine)
