"""Signals and volumes."""

import io
import json
from pathlib import Path

import httpx
import numpy as np
import pytest
import tensorflow as tf
from local_server import serving
from made_up import findings, index_of

import convpipe
from convpipe.components.data.parsing.signal_text import signal_rows
from convpipe.components.inference.inputs import open_all
from convpipe.components.modalities import MODALITIES
from convpipe.components.ops.arrays import resample
from convpipe.components.ops.pixels import Decoding
from convpipe.components.transforms import TRANSFORMS, parse
from convpipe.components.transforms.base import Sample
from convpipe.pipeline.workspace import Workspace

GENERATOR = np.random.default_rng(0)
LABELS = np.arange(40) % 2
WAVES = (np.sin(np.arange(32) * (0.2 + LABELS[:, None]) + GENERATOR.uniform(0, 6, (40, 1))) * 50 + 900).round(2)


def read(target, **settings):
    """Each example's class, split as given, and values."""
    index = index_of(convpipe.run(target, settings, until="ingest"), "ingest")
    packs = Workspace.open(None).packs
    return [(one.labels.name, one.split, packs.array(one.record).tolist()) for one in index.examples]


def expected(split_of=lambda number: None):
    return [
        (str(label), split_of(n), row.astype("float32")[:, None].tolist())
        for n, (label, row) in enumerate(zip(LABELS, WAVES, strict=True))
    ]


@pytest.mark.parametrize(
    "arrays",
    [
        {"x": WAVES, "y": LABELS},
        {"Data": WAVES[..., None], "Labels": LABELS[:, None].astype(float), "notes": np.zeros(3)},
        {"X": np.asfortranarray(WAVES), "Y": np.eye(2)[LABELS]},
        {"signals": WAVES.astype(">f8"), "target": LABELS.astype("S")},
    ],
)
def test_npz_as_people_save_it(arrays):
    np.savez_compressed("a.NPZ.npz", **arrays)
    assert read("a.NPZ.npz") == expected()


@pytest.mark.parametrize(
    "names",
    [
        ("X_train", "y_train", "X_test", "y_test"),
        ("trainX", "trainY", "testX", "testY"),
        ("train_images", "train_labels", "test_images", "test_labels"),
    ],
)
def test_splits_in_one_archive_or_in_a_folder(names):
    arrays = dict(zip(names, (WAVES[:30], LABELS[:30], WAVES[30:], LABELS[30:]), strict=True))
    np.savez("a.npz", **arrays)
    Path("folder").mkdir()
    for name, array in arrays.items():
        np.save(f"folder/{name}", array)
    wanted = sorted(expected(lambda number: "train" if number < 30 else "test"))
    assert sorted(read("a.npz")) == sorted(read("folder")) == sorted(read(f"folder/{names[0]}.npy")) == wanted


@pytest.mark.parametrize(
    ("suffix", "separator", "dress"),
    [
        (".txt", "  ", lambda text: text),
        (".tsv", "\t", lambda text: text.replace("\n", "\tNaN\tNaN\n")),
        (
            ".csv",
            ",",
            lambda text: "\ufefflabel," + ",".join(map(str, range(32))) + "\r\n\r\n" + text.replace("\n", "\r\n"),
        ),
        (".CSV", ";", lambda text: "My waves\n" + text.replace(".", ",")),
        ("", ", ", lambda text: text),
    ],
)
def test_ucr_text_finds_its_test_file(suffix, separator, dress):
    for name, part in (("TRAIN", slice(30)), ("TEST", slice(30, 40))):
        lines = (
            separator.join(map(str, [float(label), *row])) + "\n"
            for label, row in zip(LABELS[part], WAVES[part], strict=True)
        )
        Path(f"Waves_{name}{suffix}").write_bytes(dress("".join(lines)).encode())
    Path(f"Other_TEST{suffix}").write_text("1 2 3")
    assert sorted(read(f"Waves_TRAIN{suffix}")) == sorted(expected(lambda number: "train" if number < 30 else "test"))


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"x": WAVES, "y": LABELS.astype(object)}, "pickled"),
        ({"x": WAVES, "y": LABELS[1:]}, "40 rows"),
        ({"x": WAVES, "y": WAVES[:, 0]}, "fractions"),
        ({"x": WAVES, "y": np.ones((40, 3))}, "one-hot"),
        ({"arr_0": WAVES, "arr_1": LABELS}, "no pair"),
        ({"x": WAVES.reshape(40, 2, 16), "y": LABELS}, "channels came first"),
        ({"x_train": WAVES, "y_train": LABELS, "x_test": WAVES}, "no labels"),
    ],
)
def test_bad_arrays_get_their_cause(arrays, cause):
    np.savez("a.npz", **arrays)
    with pytest.raises(convpipe.InputError, match=cause):
        convpipe.run("a.npz")


def test_arrays_of_pictures_are_images():
    np.savez("a.npz", x=GENERATOR.random((40, 12, 12)), y=LABELS)
    kinds = [
        index_of(convpipe.run("a.npz", more, until="ingest"), "ingest").examples[0].record.modality
        for more in ({}, {"data.kind": "signal"})
    ]
    assert kinds == ["image", "signal"]


def test_a_folder_of_signals_of_any_length_runs_and_serves(cli):
    for number, (label, row) in enumerate(zip(LABELS, WAVES, strict=True)):
        Path("data", name := ["slow", "fast"][label]).mkdir(parents=True, exist_ok=True)
        np.save(f"data/{name}/{number}", np.stack([row, -row], axis=1)[: 28 + number % 5])
    np.save("data/slow/gap", np.full((30, 2), np.nan))
    np.save("data/slow/mono", WAVES[0])
    result = convpipe.run("data", {"train.steps": 50, "export.formats": ["onnx"]})
    assert result.metrics["accuracy"] == 1
    assert findings(result, Path("data").resolve()) == [("unreadable", f"slow/{name}.npy") for name in ("gap", "mono")]

    two = np.stack([WAVES[:2], -WAVES[:2]], axis=-1)
    served = tf.saved_model.load(result.export).signatures["serving_default"](inputs=tf.constant(two, tf.float32))
    assert served["label"].numpy().tolist() == [b"slow", b"fast"]
    assert [one["label"] for one in convpipe.load(result.export).predict([two, two[0]])] == ["slow", "fast", "slow"]
    lines = map(
        json.loads,
        cli("predict", result.export, "data/fast/1.npy", "data/slow/mono.npy", "--json", "--draw", "d")[1].splitlines(),
    )
    assert [line.get("label") for line in lines] == ["fast", None] and Path("d/1.png").exists()
    assert cli("inspect", result.export, "data/fast/1.npy")[0] == 0
    with serving(Path(result.pushed).parent) as address, httpx.Client(base_url=address, trust_env=False) as client:
        assert client.post("/v1/models/data:predict", json={"inputs": two.tolist()}).json()["outputs"]["label"] == [
            "slow",
            "fast",
        ]
        assert client.post("/v1/models/data:predict", json={"inputs": WAVES.tolist()}).status_code == 400
        np.save(stream := io.BytesIO(), two[1])
        assert client.post("/predict?draw", content=stream.getvalue()).json()["label"] == "fast"

    np.savez("mono.npz", x=WAVES, y=np.array(["slow", "fast"])[LABELS])
    with pytest.raises(convpipe.Refused, match=r"another job .*2 channels"):
        convpipe.run("mono.npz", {"name": "data", "train.steps": 2})


def test_volumes_run():
    rods = np.zeros((40, 8, 10, 12), np.int32)
    for rod, label in zip(rods, LABELS, strict=True):
        a, b = GENERATOR.integers(1, 6, 2)
        rod[(slice(None), slice(a, a + 2), slice(b, b + 2)) if label else (slice(a, a + 2), slice(b, b + 2))] = 1
    np.savez("rods.npz", x=rods | (GENERATOR.random(rods.shape) < 0.01), y=LABELS)
    result = convpipe.run("rods.npz", {"train.steps": 120, "train.batch_size": 8})
    assert result.metrics["accuracy"] == 1 and Path(result.pushed).parent.name == "rods"


@pytest.mark.parametrize(
    ("kind", "shape", "size"),
    [("signal", (50, 2), (17,)), ("signal", (9, 1), (20,)), ("volume", (5, 9, 6, 2), (7, 4, 6))],
)
def test_the_export_resamples_as_training_does(kind, shape, size):
    values = np.random.default_rng(1).normal(size=shape).astype("float32")
    assert np.allclose(
        MODALITIES[kind](size, shape[-1]).fit(tf.constant(values[None]))[0], resample(values, size), atol=1e-5
    )


@pytest.mark.parametrize(
    ("name", "kind"), [(name, kind) for name, step in TRANSFORMS.items() for kind in step.modalities if kind != "image"]
)
def test_each_transform_acts_on_what_it_claims(name, kind):
    shape = (200, 2) if kind == "signal" else (12, 12, 12, 1)
    one, other = (Sample(np.random.default_rng(seed).normal(size=shape).astype("float32"), 1, 1) for seed in (0, 1))
    views = [
        MODALITIES[kind](shape[:-1], shape[-1]).augment(one, [parse(name)], np.random.default_rng(seed), lambda: other)
        for seed in (0, 0, 1, 2, 3)
    ]
    assert {view.image.shape for view in views} == {shape} and np.array_equal(views[0].image, views[1].image)
    assert len({view.image.tobytes() for view in views}) > 1


def test_a_flip_reverses_a_signal_exactly_and_colour_is_refused():
    signal = Sample(WAVES[0, :, None], 1, 1)
    view = MODALITIES["signal"]((32,), 1).augment(
        signal, [parse({"flip": {"probability": 1}})], np.random.default_rng(0), None
    )
    assert np.allclose(view.image, signal.image[::-1])
    np.savez("a.npz", x=WAVES, y=LABELS)
    with pytest.raises(convpipe.InputError, match="cannot act on signals"):
        convpipe.run("a.npz", {"augment": ["colour_jitter"]})


@pytest.mark.slow
@pytest.mark.parametrize("name", ["GunPoint_TRAIN.txt", "basic_motions.npz"])
def test_real_signals_with_no_setting(shared, name):
    assert convpipe.run(shared / "signals_1d" / name).metrics["accuracy"] >= 0.95


def test_a_bad_cell_does_not_make_the_first_signal_a_title():
    Path("X_TRAIN.tsv").write_text("My signals\n1\t#DIV/0!\t2\t4\t3\n2\t1\t5\t3\tx\n")
    rows = list(signal_rows(Path("X_TRAIN.tsv")))
    assert [line for line, _, _ in rows] == [2, 3] and not any(np.isfinite(values).all() for _, _, values in rows)


@pytest.mark.parametrize(("dtype", "white", "odd"), [("float32", 1, 1.02), ("uint8", 255, 255)])
def test_all_shards_of_an_array_of_images_are_scaled_alike(dtype, white, odd, monkeypatch):
    monkeypatch.setattr("convpipe.components.data.readers.arrays.SHARD_ROWS", 20)
    levels = np.append(np.arange(100, 120), np.ones(20))  # the second shard is nearly black
    pictures = (np.ones((40, 8, 8)) * levels[:, None, None] / 255 * white + 1e-6).astype(dtype)
    pictures[3, 0, 0] = odd
    np.savez("a.npz", x=pictures, y=LABELS)
    examples, packs = index_of(convpipe.run("a.npz", until="ingest"), "ingest").examples, Workspace.open(None).packs
    assert [packs.image(one.record, 8, 8, Decoding()).getpixel((4, 4))[0] for one in examples] == levels.tolist()


def test_a_folder_of_arrays_that_are_images_is_not_taken_for_volumes():
    for number, label in enumerate(LABELS):
        Path("data", str(label)).mkdir(parents=True, exist_ok=True)
        np.save(f"data/{label}/{number}", GENERATOR.random((16, 16, 3)))
    with pytest.raises(convpipe.InputError, match="is an image"):
        convpipe.run("data")
    assert np.shape(read("data", **{"data.kind": "volume"})[0][2]) == (16, 16, 3, 1)


@pytest.mark.parametrize(
    ("text", "values"),
    [("1,5,7,2,9", [5, 7, 2, 9]), ("5,7,2,9", [5, 7, 2, 9]), ("0.5,7,2", [0.5, 7, 2]), ("up,5,7,2", [5, 7, 2])],
)
def test_a_signal_to_predict_may_lack_its_class(text, values):
    Path("a.csv").write_text(text)
    assert [one.values()[:, 0].tolist() for one in open_all("a.csv", MODALITIES["signal"]((4,), 1))] == [values]


def test_a_text_without_a_signal_gets_an_error():
    Path("a.csv").write_text("1.5\n2.5\n3\n")
    assert ["no signal" in one.attempt()[1] for one in open_all("a.csv", MODALITIES["signal"]((4,), 1))] == [True]
