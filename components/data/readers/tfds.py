"""A data set of TensorFlow Datasets, `tfds:NAME`, from TFDS_DATA_DIR; it is downloaded there if need be."""

import sys
from collections.abc import Iterator
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from components.data.examples import Entry, Labels, Listing, Shard
from components.data.source import Source, class_name, split_named
from components.errors import InputError
from components.runtime import start_tensorflow

SHARD_SIZE = 2000


def scan(source: Source) -> Listing | None:
    name = source.named("tfds:")
    if name is None:
        return None
    builder = _prepared(name)
    _keys(builder.info)
    folder = Path(builder.data_dir).resolve()
    shards: list[Shard] = [
        {"name": name, "split": split, "start": start, "stop": min(start + SHARD_SIZE, info.num_examples)}
        for split, info in sorted(builder.info.splits.items())
        for start in range(0, info.num_examples, SHARD_SIZE)
    ]
    containers = {str(path): "" for path in sorted(folder.iterdir()) if path.is_file()}
    return Listing("tfds", "classify", shards=shards, containers=containers)


def unpack(shard: Shard, root: Path) -> Iterator[tuple[Entry, bytes]]:
    tfds, builder = _library(), _prepared(str(shard["name"]))
    image, label = _keys(builder.info)
    part = {"split": "{split}[{start}:{stop}]".format(**shard), "decoders": {image: tfds.decode.SkipDecoding()}}
    if builder.info.file_format == tfds.core.FileFormat.ARRAY_RECORD:
        rows = builder.as_data_source(**part)
    else:
        rows = builder.as_dataset(**part).as_numpy_iterator()
    classes = builder.info.features[label].names
    for number, row in enumerate(rows, int(shard["start"])):
        labels = Labels(class_name(classes[row[label]]) if row[label] >= 0 else None)  # -1: the label is withheld
        name = f"tfds:{shard['name']}/{shard['split']}#{number}"
        yield Entry(name, labels, split_named(str(shard["split"]))), bytes(row[image])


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


def _keys(info: Any) -> tuple[str, str]:
    """The features that hold the image and its class."""
    features = _library().features

    def pick(kind: type, usual: str) -> str:
        found = [key for key, feature in info.features.items() if isinstance(feature, kind)]
        chosen = [key for key in (*(info.supervised_keys or ()), usual) if key in found] or found[: len(found) == 1]
        if not chosen:
            raise InputError(f"tfds:{info.name}: it needs one {kind.__name__} feature, and has {len(found)}.")
        return str(chosen[0])

    return pick(features.Image, "image"), pick(features.ClassLabel, "label")
