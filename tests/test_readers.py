import gzip
import struct
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
from made_up import findings, index_of, photo, save, write_classes

import convpipe
from convpipe.components.data.readers import scan
from convpipe.components.data.source import Source
from convpipe.components.data.storage.packs import Packs
from convpipe.components.ops import images
from convpipe.components.ops.pixels import Decoding

PACKS = Packs(Path("convpipe-workspace/packs"))


def listed(*names):
    for name in names:
        (Path("data") / name).parent.mkdir(parents=True, exist_ok=True)
        (Path("data") / name).touch()
    return {entry.name: (entry.labels.name, entry.split) for entry in scan(Source("data")).entries}


@pytest.mark.parametrize(
    "spelling",
    [
        ("train", "valid", "test"),
        ("Training", "Validation", "Testing"),
        ("seg_train", "val2017", "Test Set"),
        ("TRAIN", "dev", "testset"),
    ],
)
def test_split_folders_in_any_usual_spelling(spelling):
    found = listed(*(f"{split}/cat/1.jpg" for split in spelling))
    assert [found[f"{split}/cat/1.jpg"] for split in spelling] == [
        ("cat", "train"),
        ("cat", "validation"),
        ("cat", "test"),
    ]


def test_a_class_called_train_is_a_class():
    found = listed("car/1.jpg", "train/1.jpg", "train/steam/2.jpg")
    assert sorted(found.values()) == [("car", None), ("train", None), ("train", None)]


def test_wrapping_folders_are_stepped_into():
    found = listed("set/train/train/cat/1.jpg", "set/test/images/dog/1.jpg", "set/unlabelled/1.jpg")
    assert sorted(found.values()) == [("cat", "train"), ("dog", "test")]


def test_clutter_and_workspaces_are_neither_examples_nor_classes():
    clutter = ["cat/._1.jpg", "cat/Thumbs.db", ".DS_Store", "__MACOSX/cat/1.jpg", "cat/.ipynb_checkpoints/1.jpg"]
    found = listed("cat/1.JPG", "犬 dog/é 1.png", "LICENSE.txt", "ws/convpipe-workspace.json", "ws/x.png", *clutter)
    assert sorted(found) == ["cat/1.JPG", "犬 dog/é 1.png"]


def test_a_link_that_leads_back_up_is_not_followed():
    listed("cat/1.jpg", "dog/1.jpg")
    Path("data/cat/loop").symlink_to(Path("data").resolve())
    assert len(listed()) == 2


def test_unreadable_files_are_set_aside(tmp_path):
    data = write_classes(tmp_path / "data")
    (data / "red/empty.jpg").touch()
    (data / "red/cut.jpg").write_bytes((data / "red/0.jpg").read_bytes()[:-60])
    (data / "red/gone.jpg").symlink_to("nowhere")
    result = convpipe.run(data, until="validate")
    assert findings(result, data) == [("unreadable", f"red/{name}.jpg") for name in ("cut", "empty", "gone")]
    assert sum(result.data["examples"].values()) == 60


def test_packs_are_tfrecord_files_of_the_original_bytes(colours):
    convpipe.run(colours, until="ingest")
    packs = [str(path) for path in PACKS.folder.rglob("*.tfrecord")]
    assert sorted(tf.data.TFRecordDataset(packs).as_numpy_iterator()) == sorted(
        p.read_bytes() for p in colours.rglob("*.*")
    )


def test_a_large_photo_is_trained_from_a_reduced_copy_unless_the_input_needs_more():
    save(photo(0, size=(900, 600)), "data/cat/large.png")
    (example,) = index_of(convpipe.run("data", {"data.max_side": 300}, until="ingest"), "ingest").examples
    assert PACKS.image(example.record, 200, 200, Decoding()).size == (300, 200)
    assert PACKS.image(example.record, 256, 256, Decoding()).size == (900, 600)


def write_idx(path, array):
    data = struct.pack(f">I{array.ndim}I", 0x800 + array.ndim, *array.shape) + array.tobytes()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)


def test_idx_files(tmp_path, monkeypatch):
    monkeypatch.setattr("convpipe.components.data.readers.idx.SHARD_SIZE", 7)
    pixels = np.random.default_rng(0).integers(256, size=(30, 6, 9), dtype=np.uint8)
    labels = np.arange(30, dtype=np.uint8) % 3
    write_idx(tmp_path / "train-images-idx3-ubyte.gz", pixels[:20])
    write_idx(tmp_path / "train-labels-idx1-ubyte.gz", labels[:20])
    write_idx(tmp_path / "t10k-images.idx3-ubyte", pixels[20:])
    write_idx(tmp_path / "t10k-labels.idx1-ubyte", labels[20:])
    examples = index_of(convpipe.run(tmp_path, until="ingest"), "ingest").examples
    examples = examples[10:] + examples[:10]
    assert [example.split for example in examples] == ["train"] * 20 + ["test"] * 10
    assert [int(example.labels.name) for example in examples] == labels.tolist()
    assert np.array_equal([np.asarray(images.decode(PACKS.original(e.record)))[..., 0] for e in examples], pixels)

    damaged = tmp_path / "t10k-images.idx3-ubyte"
    damaged.write_bytes(damaged.read_bytes()[:-5])
    with pytest.raises(convpipe.InputError, match=r"t10k-images\.idx3-ubyte: the file is cut short"):
        convpipe.run(tmp_path, until="ingest")


def test_the_digits():
    result = convpipe.run("sample:digits", until="validate")
    assert result.data["classes"] == list("0123456789") and sum(result.data["examples"].values()) == 1797
    assert result.data["findings"] == []
