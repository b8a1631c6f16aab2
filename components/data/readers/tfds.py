"""A data set of TensorFlow Datasets, `tfds:NAME`, from TFDS_DATA_DIR; it is downloaded there if need be."""

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from convpipe.components.data.examples import FRACTIONS, Box, Entry, Labels, Listing, Shard
from convpipe.components.data.source import Source, class_name, split_named
from convpipe.components.errors import InputError
from convpipe.components.runtime.startup import start_tensorflow

SHARD_SIZE = 2000
Row = dict[str, Any]


def scan(source: Source) -> Listing | None:
    name = source.named("tfds:")
    if name is None:
        return None
    builder = _prepared(name)
    task, _ = _labeller(builder.info)
    folder = Path(builder.data_dir).resolve()
    shards: list[Shard] = [
        {"name": name, "split": split, "start": start, "stop": min(start + SHARD_SIZE, info.num_examples)}
        for split, info in sorted(builder.info.splits.items())
        for start in range(0, info.num_examples, SHARD_SIZE)
    ]
    containers = {str(path): "" for path in sorted(folder.iterdir()) if path.is_file()}
    return Listing("tfds", task, shards=shards, containers=containers)


def unpack(shard: Shard, root: Path) -> Iterator[tuple[Entry, bytes]]:
    tfds, builder = _library(), _prepared(str(shard["name"]))
    image, (_, labels_of) = _pick(builder.info, builder.info.features, "Image", "image"), _labeller(builder.info)
    part = {"split": "{split}[{start}:{stop}]".format(**shard), "decoders": {image: tfds.decode.SkipDecoding()}}
    if builder.info.file_format == tfds.core.FileFormat.ARRAY_RECORD:
        rows = builder.as_data_source(**part)
    else:
        rows = builder.as_dataset(**part).as_numpy_iterator()
    for number, row in enumerate(rows, int(shard["start"])):
        name = f"tfds:{shard['name']}/{shard['split']}#{number}"
        yield Entry(name, labels_of(row), split_named(str(shard["split"]))), bytes(row[image])


def _library() -> Any:
    start_tensorflow()
    import tensorflow_datasets as tfds

    return tfds


def _prepared(name: str) -> Any:
    tfds = _library()
    try:
        with redirect_stdout(sys.stderr):
            builder = tfds.builder(name)
            if not builder.is_prepared():
                builder.download_and_prepare()
    except tfds.core.DatasetNotFoundError as error:
        raise InputError(f"tfds:{name}: TFDS has no such data set. Check the name and TFDS_DATA_DIR.") from error
    except Exception as error:  # each data set's own download code decides what is raised
        cause = str(error).strip().partition("\n")[0]
        raise InputError(f"tfds:{name}: it could not be prepared ({cause}). Try `tfds build {name}`.") from error
    return builder


def _labeller(info: Any) -> tuple[str, Callable[[Row], Labels]]:
    """The task, and how to get a row's labels. A sequence of objects with boxes means detection."""
    _pick(info, info.features, "Image", "image")
    for key, feature in info.features.items():
        inner = getattr(feature, "feature", None)
        if isinstance(inner, _library().features.FeaturesDict) and _of_type(inner, "BBoxFeature"):
            box = _pick(info, inner, "BBoxFeature", "bbox")
            label = _pick(info, inner, "ClassLabel", "label") if _of_type(inner, "ClassLabel") else None
            return "detect", partial(_boxes, key=key, box=box, label=label, names=inner[label].names if label else [])
    label = _pick(info, info.features, "ClassLabel", "label")
    names = [*map(class_name, info.features[label].names), None]  # -1: the label is withheld
    return "classify", lambda row: Labels(names[row[label]])


def _boxes(row: Row, key: str, box: str, label: str | None, names: list[str]) -> Labels:
    objects = row[key]
    unmarked = [False] * len(objects[box])
    boxes = tuple(
        Box(
            class_name(names[objects[label][place]]) if label else key,
            (x0, y0, x1, y1),
            bool(objects.get("is_crowd", unmarked)[place]),
            bool(objects.get("is_difficult", unmarked)[place]),
        )
        for place, (y0, x0, y1, x1) in enumerate(np.reshape(objects[box], (-1, 4)).tolist())
    )
    return Labels(boxes=boxes, frame=FRACTIONS)


def _of_type(features: Any, feature_type: str) -> list[str]:
    return [key for key, feature in features.items() if isinstance(feature, getattr(_library().features, feature_type))]


def _pick(info: Any, features: Any, feature_type: str, usual: str) -> str:
    found = _of_type(features, feature_type)
    chosen = [key for key in (*(info.supervised_keys or ()), usual) if key in found] or found[: len(found) == 1]
    if not chosen:
        raise InputError(f"tfds:{info.name}: it needs one {feature_type} feature, and has {len(found)}.")
    return str(chosen[0])
