from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
from made_up import index_of, photo

import convpipe
from convpipe.components.data.storage.packs import Packs
from convpipe.components.ops import images


@pytest.fixture
def store(tmp_path, monkeypatch):
    """Builds a TFDS data set from rows, in a data folder of its own."""
    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path / "tfds"))
    monkeypatch.setattr(tfds.core.constants, "DATA_DIR", str(tmp_path / "tfds"))  # it was read at import
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)

    def build(name, features, splits, file_format="tfrecord"):
        splits = {split: list(enumerate(rows)) for split, rows in splits.items()}
        tfds.dataset_builders.store_as_tfds_dataset(
            name, "1.0.0", tfds.features.FeaturesDict(features), splits, file_format=file_format, disable_shuffling=True
        )

    return build


@pytest.mark.parametrize("file_format", ["tfrecord", "array_record"])
def test_a_classification_set(store, file_format, monkeypatch):
    monkeypatch.setattr("convpipe.components.data.readers.tfds.SHARD_SIZE", 5)
    rows = [{"photo": np.asarray(photo(n)), "kind": n % 2} for n in range(18)]
    features = {"photo": tfds.features.Image(), "kind": tfds.features.ClassLabel(names=["even", "odd"])}
    store("parity", features, {"train": rows[:12], "test": [*rows[12:17], rows[17] | {"kind": -1}]}, file_format)
    result = convpipe.run("tfds:parity", until="validate")
    assert result.data["classes"] == ["even", "odd"] and result.data["examples"]["test"] == 5
    assert [finding["kind"] for finding in result.data["findings"] if finding["kind"] != "class"] == ["orphan"]
    packs = Packs(Path("convpipe-workspace/packs"))
    read = {images.decode(packs.original(e.record)).tobytes(): e.labels.name for e in index_of(result).examples}
    assert read == {row["photo"].tobytes(): ["even", "odd"][row["kind"]] for row in rows[:17]}
    assert {stage["status"] for stage in convpipe.run("tfds:parity", until="validate").stages} == {"cached"}


def test_an_unknown_name(store):
    with pytest.raises(convpipe.InputError, match="no such data set"):
        convpipe.run("tfds:no_such_thing")


def test_a_detection_set(store):
    objects = {
        "bbox": tfds.features.BBoxFeature(),
        "label": tfds.features.ClassLabel(names=["cat", "dog"]),
        "is_crowd": np.bool_,
    }
    box = {"bbox": tfds.features.BBox(ymin=0.1, xmin=0.25, ymax=0.5, xmax=1.0), "label": 1, "is_crowd": False}
    rows = [{"image": np.asarray(photo(n, size=(80, 40))), "objects": [box] * (n > 0)} for n in range(12)]
    store("pets", {"image": tfds.features.Image(), "objects": tfds.features.Sequence(objects)}, {"train": rows})
    result = convpipe.run("tfds:pets", until="validate")
    found = sorted([(box.name, box.corners) for box in e.labels.boxes] for e in index_of(result).examples)
    assert result.task == "detect" and found == [[]] + [[("dog", (20, 4, 80, 20))]] * 11
