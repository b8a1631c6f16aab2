"""DETR (Carion et al., 2020), for `pretrained:coco`: a transformer turns a ResNet's map into 100 boxes."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import KerasTensor, layers, ops
from safetensors.numpy import load_file

from convpipe.components.models.assembly import HEAD, BackboneSpec
from convpipe.components.models.attention import attention
from convpipe.components.models.blocks import Features
from convpipe.components.models.pinned import on_hub
from convpipe.components.models.pretrained import assign_tensors
from convpipe.components.models.weight_files import WeightFile, fetch
from convpipe.components.ops.pixels import Decoding
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.network import Network, Tensors
from convpipe.components.tasks.base.prediction import Calibration
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.tasks.detect.models import DETR, DetectorDetails

WIDTH, HEADS, DEPTH, QUERIES = 256, 8, 6, 100
SIDES = (800, 1333)  # of the input: the short one, and the most for the long one
WEIGHTS = on_hub("facebook/detr-resnet-50")
CLASS_NAMES = WeightFile(
    WEIGHTS.source,
    "config.json",
    WEIGHTS.revision,
    4592,
    "e7bcf3992363f27717a863f14b193140ad2e41d4338ee012730e58a92cae17e6",
)
LOGITS = 92  # COCO's ids, of which it uses 80, and "no object"
IDS = [number for number in range(1, 91) if number not in (12, 26, 29, 30, 45, 66, 68, 69, 71, 83)]


class Detr(Network):
    def head(self, features: Features) -> list[KerasTensor]:
        grid = layers.Conv2D(WIDTH, 1, name=f"{HEAD}.input_projection")(features.maps[32])
        memory, places = (layers.Reshape((-1, WIDTH))(x) for x in (grid, _sine_positions(grid)))
        for name in (f"{HEAD}.encoder.layers.{number}" for number in range(DEPTH)):
            placed = memory + places
            memory = _feed_forward(_attend(memory, placed, placed, memory, f"{name}.self_attn"), name)
        # No stock layer holds a learnt table, so a dense layer makes it from a 1.
        table = layers.Dense(QUERIES * WIDTH, use_bias=False, name=f"{HEAD}.queries")(ops.ones_like(memory[:, 0, :1]))
        queries, placed = layers.Reshape((QUERIES, WIDTH))(table), memory + places
        x = queries * 0
        for name in (f"{HEAD}.decoder.layers.{number}" for number in range(DEPTH)):
            x = _attend(x, x + queries, x + queries, x, f"{name}.self_attn")
            x = _feed_forward(_attend(x, x + queries, placed, memory, f"{name}.encoder_attn"), name)
        x = boxes = _normalised(x, f"{HEAD}.decoder.layernorm")
        for number, (units, activation) in enumerate([(WIDTH, "relu"), (WIDTH, "relu"), (4, "sigmoid")]):
            boxes = layers.Dense(units, activation, name=f"{HEAD}.bbox_predictor.layers.{number}")(boxes)
        return [boxes, layers.Dense(LOGITS, name=f"{HEAD}.class_labels_classifier")(x)]

    def known_calibration(self, model: keras.Model) -> Calibration:
        return {"threshold": 0.7}  # as its authors show their results

    def postprocess(
        self, model: keras.Model, outputs: Any, sizes: tf.Tensor, calibration: Mapping[str, Any]
    ) -> Tensors:
        """Each query gives its likeliest class. No two learn the same object, so nothing is suppressed."""
        probabilities = tf.gather(tf.nn.softmax(outputs[1]), IDS, axis=2)
        scores, order = tf.math.top_k(tf.reduce_max(probabilities, axis=2), QUERIES)
        centres, extents = tf.split(tf.gather(outputs[0], order, batch_dims=1), 2, axis=2)
        corners = tf.clip_by_value(tf.concat([centres - extents / 2, centres + extents / 2], axis=2), 0.0, 1.0)
        return {
            "boxes": corners * tf.cast(tf.gather(sizes, [1, 0, 1, 0], axis=1), tf.float32)[:, None],
            "scores": scores,
            "labels": tf.gather(tf.argmax(probabilities, axis=2, output_type=tf.int32), order, batch_dims=1),
            "count": tf.reduce_sum(tf.cast(scores >= 0, tf.int32), axis=1),
            "confident": tf.reduce_sum(tf.cast(scores >= calibration["threshold"], tf.int32), axis=1),
        }


def _sine_positions(grid: KerasTensor) -> KerasTensor:
    """Waves of a cell's row, then of its column, each as a share of the map's side."""
    channels, parts = np.arange(WIDTH // 2), []
    frequencies, phases = 2 * math.pi / 10000 ** (channels // 2 * 4 / WIDTH), channels % 2 * math.pi / 2
    for axis in (1, 2):
        counts = ops.cumsum(ops.ones_like(grid[..., :1]), axis)
        shares = counts / (ops.max(counts, axis, keepdims=True) + 1e-6)
        parts.append(
            ops.sin(layers.Rescaling(frequencies.tolist(), phases.tolist())(ops.tile(shares, (1, 1, 1, WIDTH // 2))))
        )
    return layers.Concatenate()(parts)


def _attend(x: KerasTensor, query: KerasTensor, key: KerasTensor, value: KerasTensor, name: str) -> KerasTensor:
    return _normalised(x + attention(query, key, value, HEADS, name), f"{name}_layer_norm")


def _feed_forward(x: KerasTensor, name: str) -> KerasTensor:
    y = layers.Dense(WIDTH, name=f"{name}.fc2")(layers.Dense(8 * WIDTH, "relu", name=f"{name}.fc1")(x))
    return _normalised(x + y, f"{name}.final_layer_norm")


def _normalised(x: KerasTensor, name: str) -> KerasTensor:
    return layers.LayerNormalization(epsilon=1e-5, name=name)(x)


def coco() -> tuple[keras.Model, ModelSpec]:
    names = json.loads(fetch(CLASS_NAMES).read_bytes())["id2label"]
    details = DetectorDetails(class_weights=[], most_detections=QUERIES)
    classes = [names[str(number)] for number in IDS]
    spec = ModelSpec("detect", DETR, "resnet50", "file", SIDES, classes, details, decoding=Decoding())
    shape: Any = (None, None, 3)
    model = task_named(spec.task).network(spec).build(BackboneSpec(spec.backbone, shape))
    path = fetch(WEIGHTS)
    tensors = {_our_name(name): tensor for name, tensor in load_file(path).items()}
    tensors[f"{HEAD}.queries.weight"] = tensors[f"{HEAD}.query_position_embeddings.weight"].reshape(-1, 1)
    assign_tensors({layer.name: layer for layer in model.layers}, tensors, path, DETR)
    return model, spec


def _our_name(name: str) -> str:
    parts = {"q": "query", "k": "key", "v": "value", "out": "output"}
    name = re.sub(r"\b(q|k|v|out)_proj\b", lambda found: parts[found[1]], name.removeprefix("model."))
    return name.removeprefix("backbone.conv_encoder.model.") if name.startswith("backbone.") else f"{HEAD}.{name}"
