"""Prediction for many files, on a Beam runner."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from components.cluster import ClusterSettings
from components.files import write_packed
from components.inputs import KINDS
from components.serving.manifest import Manifest, find_export
from components.serving.model import Model, Prediction
from components.spreading import spread
from pipeline.workspace import Workspace

FILES_PER_BUNDLE = 256


@dataclass(frozen=True)
class Predictor:
    export: Path
    base: Path  # where relative paths start
    threshold: float | None
    scratch: Path

    def __call__(self, bundle: tuple[int, list[Path]]) -> None:
        number, paths = bundle
        names = {str(self.base / path): str(path) for path in paths}
        predictions = _loaded(self.export).predict(list(names), self.threshold)
        lines = (json.dumps(one | {"path": names[one["path"]]}) + "\n" for one in predictions)
        write_packed(self.scratch / f"{number}.jsonl", "".join(lines).encode())


def predict_on(
    cluster: ClusterSettings, model: Path, inputs: Sequence[Path], threshold: float | None, workspace: Workspace
) -> Iterator[Prediction]:
    """In the order of the inputs. The workers hand their answers back through the workspace."""
    export = find_export(model).resolve()  # one version for all, even if another is pushed meanwhile
    kind, files = KINDS[Manifest.load(export).plan.kind], []
    for path in inputs:
        inside = [path / name for name in kind.files_in(path)] if path.is_dir() else []
        files += inside or [path]
    size = min(FILES_PER_BUNDLE, -(-len(files) // 4))
    bundles = list(enumerate(files[start : start + size] for start in range(0, len(files), size)))
    workspace.create()
    with TemporaryDirectory(dir=workspace.root, prefix=".predictions-") as scratch:
        spread(Predictor(export, Path.cwd(), threshold, Path(scratch)), bundles, cluster)
        for number, _ in bundles:
            yield from map(json.loads, Path(scratch, f"{number}.jsonl").read_bytes().splitlines())


@lru_cache(1)
def _loaded(export: Path) -> Model:
    return Model(export)
