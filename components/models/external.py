"""A Keras model from elsewhere as a backbone: the user's function, or one of `keras.applications`."""

import inspect
import sys
from typing import Any

import keras
import numpy as np
from keras import KerasTensor, layers

from convpipe.components.errors import InputError
from convpipe.components.models import APPLICATIONS
from convpipe.components.models.blocks import Features, features_of
from convpipe.components.models.user_code import load_function

OUR_NAMES = ("head", "normalise", "images", "inputs", "pool", "grey")


def from_function(name: str, raw: KerasTensor, normalised: KerasTensor, classes: int) -> Features:
    """A model that rescales or normalises gets the raw values. The head replaces a last layer of one unit a class."""
    try:
        function = load_function(name)
        wanted = [one.name for one in inspect.signature(function).parameters.values() if one.default is one.empty]
        optional = {"input_shape", "classes", "num_classes"} & inspect.signature(function).parameters.keys()
        given = {key: classes if "class" in key else tuple(normalised.shape[1:]) for key in (*wanted, *optional)}
        model = function(**{key: value for key, value in given.items() if key not in ("args", "kwargs")})
        if isinstance(model, keras.Sequential):
            model = model if model.built else _built(model, normalised)
            model = keras.Model(model.inputs, model.outputs)
    except InputError:
        raise
    except Exception as error:  # the user's code may raise anything
        raise InputError(f"The model '{name}' could not be made: {type(error).__name__}: {error}") from error
    _check(model, name, normalised)
    scales_itself = any(isinstance(layer, layers.Rescaling | layers.Normalization) for layer in model.layers)
    calls = _inlined(model, raw if scales_itself else normalised)
    while len(calls) > 1 and calls[-1][1].shape[1:] == (classes,) and calls[-1][0] is not None:
        if isinstance(calls.pop()[0], layers.Dense):
            break
    return features_of([tensor for _, tensor in calls])


def from_applications(name: str, raw: KerasTensor, weights: str) -> Features:
    function = getattr(keras.applications, name.removeprefix(APPLICATIONS))
    try:
        model = function(include_top=False, input_shape=raw.shape[1:], weights=None if weights == "none" else weights)
    except ValueError as error:
        raise InputError(f"{name}: {error} Change model.input_size or model.weights.") from error
    except Exception as error:  # a failed download is a bare Exception
        raise InputError(
            f"The ImageNet weights of {name} could not be fetched ({error}). Check the connection; or set "
            "model.weights to the path of its .h5 file without the top, or to none."
        ) from error
    # Each family has its own scaling of the channels, and some reverse them; its function shows which.
    probe = np.vstack([np.zeros(3), 255 * np.eye(3)]).astype("float32")[None, None]
    offset, *ends = np.asarray(sys.modules[function.__module__].preprocess_input(probe))[0, 0]
    matrix = (np.array(ends) - offset) / 255
    x = raw if matrix[0, 0] else keras.ops.flip(raw, axis=-1)
    x = layers.Rescaling(matrix.sum(axis=0).tolist(), offset.tolist(), name="normalise")(x)
    return features_of([tensor for _, tensor in _inlined(model, x)])


def _built(model: keras.Sequential, x: KerasTensor) -> keras.Sequential:
    model.build(x.shape)
    return model


def _check(model: Any, name: str, x: KerasTensor) -> None:
    if not isinstance(model, keras.Function) or len(model.inputs) != 1 or len(model.outputs) != 1:
        raise InputError(f"'{name}' must return a functional or Sequential Keras model with one input and one output.")
    shape, ours = model.inputs[0].shape[1:], x.shape[1:]
    if len(shape) != len(ours) or any(side not in (None, own) for side, own in zip(shape, ours, strict=True)):
        raise InputError(
            f"'{name}' takes inputs of {shape}, and gets {ours}. Give it a parameter `input_shape`, or set "
            "model.input_size and model.channels."
        )
    for layer in _all_layers(model):
        if isinstance(layer, layers.Lambda) or not type(layer).__module__.startswith("keras."):
            raise InputError(
                f"'{name}': its layer '{layer.name}' is code of its own, which a stored model cannot hold. "
                "Write it with Keras's layers and keras.ops."
            )


def _all_layers(model: keras.Model) -> list[keras.Layer]:
    return [
        one
        for layer in model.layers
        for one in (layer, *(_all_layers(layer) if isinstance(layer, keras.Model) else ()))
    ]


def _inlined(model: keras.Model, x: KerasTensor) -> list[tuple[Any, KerasTensor]]:
    """The model's layers, each with its output, called on `x` one by one so that they can be frozen and listed."""
    calls: list[tuple[Any, KerasTensor]] = [(None, x)]

    def call(layer: Any, *arguments: Any, **options: Any) -> Any:
        if layer.name.startswith(OUR_NAMES):
            layer.name = f"own.{layer.name}"
        output = layer(*arguments, **options)
        calls.extend((layer, tensor) for tensor in keras.tree.flatten(output))
        return output

    inputs = keras.tree.pack_sequence_as(model.input, [x])
    keras.models.clone_model(model, input_tensors=inputs, clone_function=lambda layer: layer, call_function=call)
    return calls
