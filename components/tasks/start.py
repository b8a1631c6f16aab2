"""The plan that a model starts from, afresh or from an earlier export, and that export's weights."""

from collections.abc import Sequence
from dataclasses import replace

import keras
import numpy as np

from components.data.examples import Example, Index
from components.data.packs import Packs
from components.errors import InputError
from components.models import architecture_named
from components.models.assembly import backbone_layers, head_layers
from components.models.settings import SERVING, ModelSettings
from components.models.user_code import short_name
from components.tasks.method import Method
from components.tasks.task import Plan, Task
from components.transforms.filters import Filters

SAMPLED = 200  # examples, for what a plan needs to know of their values


def first_plan(
    task: Task, settings: ModelSettings, filters: Filters, parent: Plan | None, index: Index, packs: Packs, device: str
) -> Plan:
    if parent:
        plan = _continued_plan(task, settings, parent, index.split("train"), index.classes, device)
    else:
        plan = _fresh_plan(task, settings, index, packs, device)
    if filters and (plan.kind != "image" or task.answers_with_pictures):
        raise InputError("preprocess: filters are for networks that take images at one size. Leave it out.")
    return replace(plan, preprocess=filters)


def _fresh_plan(task: Task, settings: ModelSettings, index: Index, packs: Packs, device: str) -> Plan:
    examples = index.split("train")
    settings = settings.model_copy(update={"weights": None}) if settings.weights == SERVING else settings
    plan = _planned(task, settings, examples, index.classes, device)
    some = [example.record for example in examples[:: len(examples) // SAMPLED + 1]]
    if plan.kind != "image":
        values = np.concatenate(
            [(one := packs.array(record).reshape(-1, plan.channels))[:: len(one) // 9973 + 1] for record in some]
        )
        mean, deviation = values.mean(axis=0, dtype=float), values.std(axis=0, dtype=float)
        return replace(plan, statistics=(mean.tolist(), np.where(deviation > 0, deviation, 1).tolist()))
    if settings.channels == 1 and plan.weights in ("imagenet", "file"):
        raise InputError("model.channels: pretrained weights need 3. Leave it out, or set model.weights=none.")
    if settings.channels is None and architecture_named(plan.backbone).grey:
        return replace(plan, grey=not any(np.ptp(np.asarray(packs.picture(one, 32)), axis=2).any() for one in some))
    return replace(plan, grey=settings.channels == 1)


def _planned(task: Task, settings: ModelSettings, examples: Sequence[Example], classes: list[str], device: str) -> Plan:
    plan, record = task.plan(settings, examples, classes, device), examples[0].record
    return replace(
        plan,
        name=short_name(plan.name),
        backbone=short_name(plan.backbone),
        kind=record.kind,
        channels=record.channels,
        layers=settings.layers or [],
        options=task.options.model_validate(settings.options).model_dump(mode="json"),
    )


def _continued_plan(
    task: Task, settings: ModelSettings, parent: Plan, examples: Sequence[Example], classes: list[str], device: str
) -> Plan:
    """What the settings leave open is as in the parent, so that its weights fit."""
    usual = {"backbone": parent.backbone, "layers": parent.layers} if settings.network is None else {}
    if parent.task == task.name:
        usual |= {"input_size": parent.input_size} | ({} if parent.name == parent.backbone else {"name": parent.name})
        if settings.name in (None, parent.name):
            settings = settings.model_copy(update={"options": parent.options | settings.options})
    filled = {key: getattr(settings, key) or value for key, value in usual.items()}
    settings = settings.model_copy(update=filled | {"weights": "imagenet" if parent.weights == "imagenet" else "none"})
    plan = _planned(task, settings, examples, classes, device)
    if plan.backbone != parent.backbone:
        raise InputError(
            f"model.weights: that export is built on {parent.backbone}, and the config asks for {plan.backbone}. "
            "Leave the model to the export, or run once with --set model.weights=null to start afresh."
        )
    same = _same_job(plan, parent) and plan.input_size == parent.input_size
    details = plan.details | {key: parent.details[key] for key in task.learnt_details if same and key in parent.details}
    known = [name for name in plan.classes if name in parent.classes and _same_job(plan, parent)]
    plan = replace(plan, weights=parent.weights, grey=parent.grey, statistics=parent.statistics, details=details)
    return replace(plan, inherited=known, continues=same and plan.options == parent.options)


def inherit(method: Method, model: keras.Model, parent_method: Method, parent: keras.Model) -> None:
    """Copy the backbone and, for the same job, the head. Its outputs are matched by name; new ones stay as built."""
    theirs = {layer.name: layer for layer in parent.layers}
    for layer in backbone_layers(model):
        if not _copy(layer, theirs.get(layer.name)):
            raise InputError(
                f"model.weights: the export has no weights that fit the layer '{layer.name}'. Keep its input size "
                f"{list(parent_method.plan.input_size)} and its layers, or start from other weights."
            )
    if not _same_job(method.plan, parent_method.plan):
        return
    for layer in head_layers(model):
        other, names = theirs.get(layer.name), method.output_names(layer.name)
        if names is None or all(layer.output is not output for output in model.outputs):
            _copy(layer, other)
        elif other and other.input.shape[-1] == layer.input.shape[-1]:
            places = {name: place for place, name in enumerate(parent_method.output_names(layer.name) or ())}
            new = [place for place, name in enumerate(names) if name in places]
            old = [places[names[place]] for place in new]
            for variable, source in zip(layer.weights, other.get_weights(), strict=True):
                value = variable.numpy()
                value[..., new] = source[..., old]
                variable.assign(value)


def _same_job(plan: Plan, parent: Plan) -> bool:
    return (plan.task, plan.name) == (parent.task, parent.name)


def _copy(layer: keras.Layer, source: keras.Layer | None) -> bool:
    values = source.get_weights() if source else []
    fits = [value.shape for value in values] == [tuple(variable.shape) for variable in layer.weights]
    if fits:
        layer.set_weights(values)
    return fits
