"""A model's answers as a data set, and the choice of what to label next."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from convpipe.components.data.checks.near_duplicates import NearDuplicateIndex
from convpipe.components.data.examples import Example, Labels, content_id
from convpipe.components.data.source import MODEL_LABELS
from convpipe.components.data.storage.packs import Packs
from convpipe.components.data.writers import writer_for
from convpipe.components.data.writers.dataset import Dataset
from convpipe.components.errors import InputError, Unreadable
from convpipe.components.files import read_cache, write_json
from convpipe.components.inference.inputs import open_all
from convpipe.components.inference.manifest import find_export, load_keras_model
from convpipe.components.inference.model import Model
from convpipe.components.inference.training_data import read_pictures
from convpipe.components.ops.picking import pick
from convpipe.components.runtime.startup import start_tensorflow
from convpipe.components.terminal import progress
from convpipe.pipeline.data_conversion import require_empty, write_dataset
from convpipe.pipeline.workspace import Workspace

PICKED = "picked.json"  # in the workspace: the folders of picked images, for `review`
MAX_SIDE, MOST_LABELLED = 1024, 4000


@dataclass(frozen=True)
class PickedFolders:
    folders: list[str]
    format_version: int = 1


def label(
    model: Model,
    inputs: Sequence[Path],
    name: str,
    folder: Path,
    count: int | None,
    threshold: float | None,
    workspace: Workspace,
) -> dict[str, int]:
    """Returns how many images were written, and how many were left out for each cause."""
    if model.task.labels.has_identities or model.task.prediction.is_image:
        raise InputError(f"The answers of the task '{model.task.name}' are no labels. Give another model.")
    writer, counts = writer_for(name, model.task.labels.label_type), Counter[str]()
    require_empty(folder)
    if inside := next((path for path in inputs if folder.resolve().is_relative_to(path.resolve())), None):
        raise InputError(f"{folder}: it lies in the input folder {inside}. Choose a folder outside it.")
    with TemporaryDirectory() as scratch:
        packs = Packs(Path(scratch))
        examples = _new_pictures(model, _stored(model, inputs, packs, counts), packs, counts)
        results = model.results(packs.original(example.record) for example in examples)
        pairs = [
            (example, result.prediction) for example, result in zip(examples, results, strict=True) if result.prediction
        ]
        counts["unreadable"] += len(examples) - len(pairs)
        if count and pairs:
            uncertainty = np.array([prediction.uncertainty() for _, prediction in pairs])
            chosen = [pairs[n] for n in _picks(model, [one for one, _ in pairs], uncertainty, count, packs, workspace)]
        else:
            chosen = [pair for pair in pairs if pair[1].is_sure(model.classes, threshold)]
        counts.update({"written": len(chosen), "not picked" if count else "unsure": len(pairs) - len(chosen)})
        if not chosen:
            causes = ", ".join(f"{number:,} {cause}" for cause, number in (+counts).items())
            raise InputError(f"No image is left to write: {causes}. Give others, lower --threshold, or use --pick.")
        labelled = [
            replace(example, labels=replace(prediction.to_labels(model.classes, threshold), by_model=True))
            for example, prediction in chosen
        ]
        used = {name for example in labelled for name in example.labels.class_names()}
        classes = [name for name in model.classes if name in used or model.manifest.metrics] or model.classes
        data = Dataset(model.task.labels.label_type, classes, labelled, lambda one: packs.original(one.record))
        write_dataset(writer, data, folder)
    if count:
        workspace.create()
        write_json(
            workspace.root / PICKED, PickedFolders(list(dict.fromkeys([*map(str, picked(workspace)), str(folder)])))
        )
    return dict(+counts)


def picked(workspace: Workspace) -> list[Path]:
    stored = read_cache(workspace.root / PICKED, PickedFolders) or PickedFolders([])
    return [Path(folder) for folder in stored.folders if Path(folder, MODEL_LABELS).exists()]


def _stored(model: Model, inputs: Sequence[Path], packs: Packs, counts: Counter[str]) -> list[Example]:
    names: dict[str, str] = {}

    def contents() -> Iterator[tuple[str, bytes]]:
        for item in open_all(inputs, model.modality):
            try:
                content = item.load()
            except Unreadable as error:
                counts["unreadable"] += 1
                progress.note(f"{item.title}: {error}")
                continue
            data, suffix = (content, "") if isinstance(content, bytes) else model.modality.as_file(content)
            place = next((f"_{item.origin[part]:06}" for part in ("frame", "line", "row") if part in item.origin), "")
            if (id_ := content_id(data)) in names:
                counts["copies"] += 1
                continue
            names[id_] = f"{Path(item.name).stem}{place}{suffix}" if suffix else item.name
            yield id_, data

    packs.write(contents(), MAX_SIDE, packs.folder)
    catalogue = packs.catalogue(MAX_SIDE)
    for id_, cause in catalogue.unreadable.items():
        counts["unreadable"] += 1
        progress.note(f"{names[id_]}: {cause}")
    return [Example(names[id_], Labels(), None, record) for id_, record in catalogue.records.items()]


def _new_pictures(model: Model, examples: list[Example], packs: Packs, counts: Counter[str]) -> list[Example]:
    """Each picture once, and none that the model's data has, in any split."""
    originals = NearDuplicateIndex([example.record for example in examples], packs).originals() if examples else {}
    distinct = [one for one in examples if originals.get(one.record.id, one.record.id) == one.record.id]
    pictures = read_pictures(find_export(model.path))
    known = model.trained_on() | (pictures.recognise(distinct, packs).keys() if pictures else set())
    new = [example for example in distinct if example.record.id not in known]
    counts.update({"copies": len(examples) - len(distinct), "labelled already": len(distinct) - len(new)})
    return new


def _picks(
    model: Model, examples: list[Example], uncertainty: np.ndarray, count: int, packs: Packs, workspace: Workspace
) -> list[int]:
    start_tensorflow()
    from convpipe.components.tasks.base.features import VectorFeatures

    workspace.create()
    network, weights = model.task.network(model.spec), load_keras_model(model.path)
    features = VectorFeatures(weights, network, packs, workspace.features).of(examples)
    records = sorted(workspace.packs.find(model.trained_on()).items())[:MOST_LABELLED]
    trained = [Example(id_, Labels(), "train", record) for id_, record in records]
    labelled = (
        VectorFeatures(weights, network, workspace.packs, workspace.features).of(trained) if trained else features[:0]
    )
    # A model that needed no training knows other classes, so its doubts say nothing.
    return pick(features, uncertainty if model.manifest.metrics else np.ones(len(examples)), labelled, count)
