"""Putting a head on a backbone."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pkgutil import resolve_name
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

from convpipe.components.errors import InputError
from convpipe.components.models import APPLICATIONS, ARCHITECTURES, CUSTOM, FIXED, Pretrained, architecture_named
from convpipe.components.models.blocks import Features
from convpipe.components.models.custom import custom
from convpipe.components.models.external import from_applications, from_function
from convpipe.components.models.layer_list import Layers
from convpipe.components.models.pretrained import load_weights
from convpipe.components.models.user_code import short_name
from convpipe.components.ops.images import LUMA

HEAD = "head"  # the names of a head's layers start with this; all other layers are the backbone
Head = Callable[[Features], Any]


@dataclass(frozen=True)
class BackboneSpec:
    name: str
    shape: tuple[int, ...]  # of one input, channels last
    weights: str = "none"  # or "imagenet", or a file
    classes: int = 1000
    grey: bool = False
    layers: Layers = field(default_factory=list)
    statistics: tuple[list[float], list[float]] | None = None  # each channel's mean and deviation, if not a photo's


def assemble(backbone: BackboneSpec, head: Head, grid: bool = False) -> keras.Model:
    """A model from raw values (for images, float RGB in 0..255) to the outputs of `head`, which may need a `grid`."""
    name, architecture = backbone.name, architecture_named(backbone.name)
    if architecture.images_only and len(backbone.shape) != 3:
        raise InputError(f"{name} is made for images only. Choose a ResNet, or give model.layers.")
    raw = keras.Input(backbone.shape, name="images" if len(backbone.shape) == 3 else "inputs")
    x = _normalised(raw, backbone)
    if name in ARCHITECTURES:
        options = architecture.options | (architecture.grid_options if grid else {})
        features = resolve_name(architecture.builder)(x, **options)
    elif name.startswith(APPLICATIONS):
        features = from_applications(name, raw, backbone.weights)
    else:
        features = custom(x, backbone.layers) if name == CUSTOM else from_function(name, raw, x, backbone.classes)
    model = keras.Model(raw, _named_as_head(head(features), raw, features), name=short_name(name).replace(":", "."))
    if backbone.weights not in ("none", FIXED) and not name.startswith(APPLICATIONS):
        load_weights({layer.name: layer for layer in backbone_layers(model)}, name, backbone.weights)
    return model


def classifier(classes: int, auxiliary: bool = True) -> Head:
    """Logits; and a list of them, the main ones first, where the backbone has side branches."""

    def head(features: Features) -> Any:
        logits = layers.Dense(classes, name=HEAD)(features.vector)
        sides = [layers.Dense(classes, name=f"{HEAD}.auxiliary{n}")(x) for n, x in enumerate(features.auxiliary, 1)]
        return [logits, *sides] if sides and auxiliary else logits

    return head


def backbone_layers(model: keras.Model) -> list[keras.Layer]:
    return [layer for layer in model.layers if not layer.name.startswith(HEAD)]


def head_layers(model: keras.Model) -> list[keras.Layer]:
    return [layer for layer in model.layers if layer.name.startswith(HEAD)]


def _named_as_head(outputs: Any, raw: KerasTensor, features: Features) -> Any:
    """A stored model tells its head by the layers' names, so those that a head left unmarked get the prefix."""
    own = keras.Function(raw, [*features.maps.values(), features.vector, *features.auxiliary]).operations
    in_backbone = set(map(id, own))
    for layer in keras.Function(raw, outputs).operations:
        if isinstance(layer, keras.Layer) and id(layer) not in in_backbone and not layer.name.startswith(HEAD):
            layer.name = f"{HEAD}.{layer.name}"
    return outputs


def _normalised(raw: KerasTensor, backbone: BackboneSpec) -> KerasTensor:
    source = architecture_named(backbone.name).pretrained or Pretrained
    mean, deviation = np.array(backbone.statistics or 255 * np.array([source.mean, source.deviation]))
    if backbone.grey:
        raw = keras.ops.sum(layers.Rescaling(LUMA.tolist(), name="grey")(raw), axis=-1, keepdims=True)
        mean, deviation = mean.mean(keepdims=True), deviation.mean(keepdims=True)
    return layers.Rescaling((1 / deviation).tolist(), (-mean / deviation).tolist(), name="normalise")(raw)
