"""Starting from the weights of an earlier export."""

from collections.abc import Sequence
from dataclasses import replace

import keras

from components.data.examples import Example
from components.errors import InputError
from components.models.assembly import backbone_layers, head_layers
from components.models.settings import ModelSettings
from components.tasks.method import Method
from components.tasks.task import Plan, Task


def continued_plan(
    task: Task, settings: ModelSettings, parent: Plan, examples: Sequence[Example], classes: list[str], device: str
) -> Plan:
    """What the settings leave open is as in the parent, so that its weights fit."""
    usual = {"backbone": parent.backbone} | (
        {"name": parent.name, "input_size": parent.input_size} if parent.task == task.name else {}
    )
    filled = {key: getattr(settings, key) or value for key, value in usual.items()}
    filled["weights"] = "imagenet" if parent.pretrained else "none"
    plan = task.plan(settings.model_copy(update=filled), examples, classes, device)
    if wanted := {plan.backbone, settings.backbone or plan.backbone} - {parent.backbone}:
        raise InputError(
            f"model.weights: that export is built on {parent.backbone}, and the config asks for {wanted.pop()}. "
            "Leave the model to the export, or run once with --set model.weights=null to start afresh."
        )
    same = _same_job(plan, parent) and plan.input_size == parent.input_size
    details = plan.details | {key: parent.details[key] for key in task.learnt_details if same}
    known = [name for name in classes if name in parent.classes and _same_job(plan, parent)]
    return replace(plan, weights=parent.weights, details=details, inherited=known)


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
    places = {name: place for place, name in enumerate(parent_method.output_names())}
    pairs = [(place, places[name]) for place, name in enumerate(method.output_names()) if name in places]
    new, old = ([pair[side] for pair in pairs] for side in (0, 1))
    for layer in head_layers(model):
        other = theirs.get(layer.name)
        if all(layer.output is not output for output in model.outputs):
            _copy(layer, other)
        elif other and other.input.shape[-1] == layer.input.shape[-1]:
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
