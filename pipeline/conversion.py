"""An existing export in another format."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

from convpipe.components.data.examples import Example, Labels
from convpipe.components.data.storage.repair import repair
from convpipe.components.errors import InputError, require_known
from convpipe.components.export.card import markdown
from convpipe.components.export.evidence import Evidence
from convpipe.components.export.measurement import Measurement, describe_formats
from convpipe.components.figures.blocks import table
from convpipe.components.inference.engines import TENSORFLOW
from convpipe.components.inference.formats import FORMATS
from convpipe.components.inference.manifest import CARD, find_export
from convpipe.components.inference.model import Model
from convpipe.components.runtime.extras import require_extra
from convpipe.pipeline.assessment import unseen_examples
from convpipe.pipeline.workspace import Workspace


def convert(export: Path, name: str, folder: Path, data: str | None, workspace: Workspace) -> Measurement:
    require_known("format", name, FORMATS)
    require_extra(FORMATS[name].engine, f"The format {name}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: it exists, and nothing is replaced. Choose another --output.")
    model = Model(find_export(export.expanduser()), TENSORFLOW)
    from convpipe.components.export.portable import HeldOutData, write_portable

    material = HeldOutData(*_examples(model, data, workspace), workspace.packs)
    if FORMATS[name].int8 and not (material.validation and material.test):
        raise InputError(
            f"{name} is fitted and checked on images, and {workspace.root} lacks this model's. Give the --workspace "
            "that made it, or labelled images that it has not trained on with --data."
        )
    with TemporaryDirectory() as scratch:
        measurement = write_portable(name, model, material, Path(scratch))
        card = (model.path / CARD).read_text("utf-8", "replace") if (model.path / CARD).exists() else ""
        own = describe_formats([measurement], model.task.evaluator.metrics.headline)
        text = markdown(table("This file", own.header, own.rows, own.caption))
        (Path(scratch) / CARD).write_text(f"{card}\n{text}", "utf-8")
        try:
            folder.mkdir(parents=True, exist_ok=True)
            for path in Path(scratch).iterdir():
                shutil.copy(path, folder)
        except (NotADirectoryError, PermissionError) as error:
            raise InputError(f"{folder}: it cannot be written ({error.strerror}). Choose another --output.") from error
    return measurement


def _examples(model: Model, data: str | None, workspace: Workspace) -> tuple[list[Example], list[Example]]:
    """The examples to calibrate int8 on, which need no labels, and the examples to measure on."""
    if data:
        examples = unseen_examples(model, data, workspace).examples
        return examples, examples
    evidence = Evidence.load(model.path)
    repair(workspace.packs)
    records = workspace.packs.find(set(evidence.validation)).values()
    test = evidence.test_examples(workspace.packs)
    validation = [Example(record.id, Labels(), "validation", record) for record in records]
    return validation, test if len(test) == len(evidence.test) else []
