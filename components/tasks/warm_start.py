"""Copying the weights of an earlier export into a new model."""

from dataclasses import replace

import keras

from convpipe.components.errors import InputError
from convpipe.components.models.assembly import backbone_layers, head_layers
from convpipe.components.tasks.base.network import Network
from convpipe.components.tasks.base.spec import ModelSpec


def inherit(
    network: Network, model: keras.Model, parent_spec: ModelSpec, parent: keras.Model, head: bool = True
) -> None:
    """Copy the backbone and, for the same method, the head. Its outputs are matched by name; new ones stay as built."""
    theirs = {layer.name: layer for layer in parent.layers}
    for layer in backbone_layers(model):
        if not _copy(layer, theirs.get(layer.name)):
            raise InputError(
                f"model.weights: the export has no weights that fit the layer '{layer.name}'. Keep its input size "
                f"{list(parent_spec.input_size)} and its layers, or start from other weights."
            )
    if not (head and network.spec.has_method_of(parent_spec)):
        return
    parent_network = type(network)(parent_spec, replace(network.modality, size=parent_spec.input_size))
    for layer in head_layers(model):
        other, names = theirs.get(layer.name), network.output_names(layer.name)
        if names is None or all(layer.output is not output for output in model.outputs):
            _copy(layer, other)
        elif other and other.input.shape[-1] == layer.input.shape[-1]:
            places = {name: place for place, name in enumerate(parent_network.output_names(layer.name) or ())}
            new = [place for place, name in enumerate(names) if name in places]
            old = [places[names[place]] for place in new]
            for variable, source in zip(layer.weights, other.get_weights(), strict=True):
                value = variable.numpy()
                value[..., new] = source[..., old]
                variable.assign(value)


def _copy(layer: keras.Layer, source: keras.Layer | None) -> bool:
    values = source.get_weights() if source else []
    fits = [value.shape for value in values] == [tuple(variable.shape) for variable in layer.weights]
    if fits:
        layer.set_weights(values)
    return fits
