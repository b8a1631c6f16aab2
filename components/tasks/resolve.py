"""From the settings and the data to a model spec and its untrained model, afresh or after an earlier export."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np

from convpipe.components.data.examples import Example, Index
from convpipe.components.data.storage.packs import Packs
from convpipe.components.errors import InputError
from convpipe.components.modalities.images import decoding_for
from convpipe.components.models import architecture_named
from convpipe.components.models.assembly import BackboneSpec
from convpipe.components.models.settings import SERVING, ModelSettings
from convpipe.components.models.user_code import short_name
from convpipe.components.tasks.base.network import Network
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.base.task import Task
from convpipe.components.transforms.filters import Filters

SAMPLED = 200  # examples, for what a spec needs to know of their values


def resolve_spec(
    task: Task,
    settings: ModelSettings,
    filters: Filters | None,
    parent: ModelSpec | None,
    index: Index,
    packs: Packs,
    device: str,
) -> ModelSpec:
    if parent:
        spec = _continued_spec(task, settings, parent, index.split("train"), index.classes, device)
    else:
        spec = _fresh_spec(task, settings, index, packs, device)
    if filters is None:
        filters = parent.preprocess if parent and parent.task == task.name else []
    if filters and (spec.modality != "image" or task.prediction.is_image):
        raise InputError("preprocess: filters are for networks that take images at one size. Leave it out.")
    decoding = decoding_for([one.record for one in index.split("train")], parent.decoding.levels if parent else None)
    return replace(spec, preprocess=filters, decoding=decoding)


def build_model(network: Network, settings: ModelSettings, weights: str) -> keras.Model:
    spec = network.spec
    # A spec has the name of a function of the user's, but only the settings say where its file lies.
    name = settings.network if settings.network and ":" in settings.network else spec.backbone
    shape = network.modality.shape
    return network.build(BackboneSpec(name, shape, weights, len(spec.classes), spec.grey, spec.layers, spec.statistics))


def _fresh_spec(task: Task, settings: ModelSettings, index: Index, packs: Packs, device: str) -> ModelSpec:
    examples = index.split("train")
    settings = settings.model_copy(update={"weights": None}) if settings.weights == SERVING else settings
    spec = _of_task(task, settings, examples, index.classes, device)
    some = [example.record for example in examples[:: len(examples) // SAMPLED + 1]]
    if spec.modality != "image":
        values = np.concatenate(
            [(one := packs.array(record).reshape(-1, spec.channels))[:: len(one) // 9973 + 1] for record in some]
        )
        mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        return replace(spec, statistics=(mean.tolist(), np.where(deviation > 0, deviation, 1).tolist()))
    if settings.channels == 1 and spec.weights in ("imagenet", "file"):
        raise InputError("model.channels: pretrained weights need 3. Leave it out, or set model.weights=none.")
    if settings.channels is None and architecture_named(spec.backbone).grey:
        return replace(spec, grey=not any(np.ptp(np.asarray(packs.thumbnail(one, 32)), axis=2).any() for one in some))
    return replace(spec, grey=settings.channels == 1)


def _of_task(
    task: Task, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str
) -> ModelSpec:
    spec, record = task.models.spec(settings, examples, classes, device), examples[0].record
    return replace(
        spec,
        name=short_name(spec.name),
        backbone=short_name(spec.backbone),
        modality=record.modality,
        channels=record.channels,
        layers=settings.layers or [],
        options=_with_defaults(task, settings.options),
    )


def _continued_spec(
    task: Task, settings: ModelSettings, parent: ModelSpec, examples: Sequence[Example], classes: list[str], device: str
) -> ModelSpec:
    """What the settings leave open is as in the parent, so that its weights fit."""
    usual = {"backbone": parent.backbone, "layers": parent.layers} if settings.network is None else {}
    if parent.task == task.name:
        usual |= {"input_size": parent.input_size} | ({} if parent.name == parent.backbone else {"name": parent.name})
        if settings.name in (None, parent.name):
            settings = settings.model_copy(update={"options": parent.options | settings.options})
    filled = {key: getattr(settings, key) or value for key, value in usual.items()}
    settings = settings.model_copy(update=filled | {"weights": "imagenet" if parent.weights == "imagenet" else "none"})
    spec = _of_task(task, settings, examples, classes, device)
    if spec.backbone != parent.backbone:
        raise InputError(
            f"model.weights: that export is built on {parent.backbone}, and the config asks for {spec.backbone}. "
            "Leave the model to the export, or run once with --set model.weights=null to start afresh."
        )
    same = spec.has_method_of(parent) and spec.input_size == parent.input_size
    details = spec.details.model_copy(
        update=parent.details.model_dump(include=set(spec.details.learnt)) if same else {}
    )
    known = [name for name in spec.classes if name in parent.classes and spec.has_method_of(parent)]
    spec = replace(spec, weights=parent.weights, grey=parent.grey, statistics=parent.statistics, details=details)
    return replace(spec, inherited=known, continues=same and spec.options == _with_defaults(task, parent.options))


def _with_defaults(task: Task, options: dict[str, Any]) -> dict[str, Any]:
    return task.models.options.model_validate(options).model_dump(mode="json")
