"""Which layers train when, and how fast."""

from dataclasses import dataclass

import keras

from convpipe.components.errors import InputError
from convpipe.components.models import FIXED
from convpipe.components.models.assembly import HEAD, backbone_layers, head_layers
from convpipe.components.models.structure import blocks_of, is_map, layers_from_stride, output_of
from convpipe.components.tasks.base.objective import DefaultRecipe
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.training.settings import TrainSettings


@dataclass(frozen=True)
class Phase:
    """A share of the steps, with a schedule and an optimizer of its own."""

    name: str
    share: float
    rates: dict[str, float]  # layer -> factor on the learning rate; a layer that is not here is frozen

    @property
    def is_head_only(self) -> bool:
        return all(name.startswith(HEAD) for name in self.rates)


def plan_phases(
    model: keras.Model, spec: ModelSpec, settings: TrainSettings, defaults: DefaultRecipe, device: str
) -> list[Phase]:
    head = dict.fromkeys((layer.name for layer in head_layers(model)), defaults.head_rate if spec.pretrained else 1)
    factor = settings.backbone_rate or (defaults.backbone_rate if spec.pretrained or settings.head_first else 1)
    freeze = (
        "backbone"
        if settings.freeze is None and defaults.trains_head_only and not settings.has_budget
        else settings.freeze
    )
    names = [name for name in _unfrozen(model, spec, freeze, defaults, device) if model.get_layer(name).weights]
    if spec.pretrained and freeze is None and not defaults.trains_gates:
        names = [name for name in names if is_map(output_of(model.get_layer(name)))]
    whole = Phase(
        "fine-tuning" if spec.pretrained else "training", 1 - settings.head_first, dict.fromkeys(names, factor) | head
    )
    if whole.is_head_only:
        return [Phase("head", 1, head)]
    return [Phase("head", settings.head_first, head), whole] if settings.head_first else [whole]


def _unfrozen(
    model: keras.Model, spec: ModelSpec, freeze: str | int | None, defaults: DefaultRecipe, device: str
) -> list[str]:
    if freeze is None and spec.weights == FIXED:
        return []
    if freeze is None and spec.pretrained:
        # On a CPU the early layers stay as they are: they cost the most to train, and need it least.
        return layers_from_stride(model, spec.backbone, defaults.frozen_stride if device == "cpu" else 2)
    if not isinstance(freeze, int):
        return [] if freeze == "backbone" else [layer.name for layer in backbone_layers(model)]
    blocks = blocks_of(model, spec.backbone)
    if freeze > len(blocks):
        raise InputError(f"train.freeze: {spec.backbone} has {len(blocks)} blocks, which `convpipe summary` shows.")
    return [layer.name for block in blocks[freeze:] for layer in block.layers]
