"""Whichever file of a workspace or a serving folder is damaged, a command gives the right result or one message."""

import errno
import json
import os
import re
import shutil
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from made_up import COLOURS, QUICK, as_options, photo, save, write_classes

import convpipe
from convpipe.components.data.examples import Index
from convpipe.components.training.checkpoint import Checkpoint, State
from convpipe.pipeline.workspace import Workspace

SETTINGS = QUICK | {"train.steps": 12, "push.to": "served"}
COMMANDS = {
    "predict": ["predict", "served", "data/red"],
    "evaluate": ["evaluate", "served", "data"],
    "run": ["run", "data", *as_options(SETTINGS)],
    "rollback": ["rollback", "served"],
    "gc": ["gc", "--keep", 1],
}


def flip(path, generator):
    data = bytearray(path.read_bytes())
    data[generator.integers(len(data))] ^= 1 << generator.integers(8)
    path.write_bytes(data)


def cut(path, generator):
    path.write_bytes(path.read_bytes()[: generator.integers(path.stat().st_size)])


def delete(path, generator):
    path.unlink()


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    """Two versions, and a copy to restore them from."""
    home = tmp_path_factory.mktemp("damage") / "home"
    data, settings = write_classes(home / "data", 12), SETTINGS | {"push.to": home / "served"}
    convpipe.run(data, settings, home / "convpipe-workspace")
    for name, colour in COLOURS.items():
        save(photo([3, *colour], colour), data / name / "new.png")
    second = convpipe.run(data, settings, home / "convpipe-workspace")
    assert Path(second.pushed).name == "2"
    return home, shutil.copytree(home, home.with_name("copy")), second


@pytest.fixture
def second(made, monkeypatch):
    home, copy, second = made
    shutil.rmtree(home)
    monkeypatch.chdir(shutil.copytree(copy, home))
    return second


@pytest.fixture(scope="module")
def right(made):
    home, copy, _ = made
    models = [convpipe.load(copy / "served" / number) for number in "12"]
    scores = [[one["score"] for one in model.predict(copy / "data/red")] for model in models]
    return scores, convpipe.evaluate(models[1], copy / "data", home.with_name("scratch")).metrics


def files_to_damage():
    files = [*Path("convpipe-workspace").rglob("*"), *Path("served").rglob("*")]
    by_role = defaultdict(list)  # or most draws would fall on the many artifacts' summaries
    for path in sorted(path for path in files if path.is_file() and path.stat().st_size):
        by_role[path.parts[:2], path.name if len(path.name) < 24 else path.suffix].append(path)
    return [by_role[role] for role in sorted(by_role)]


@pytest.mark.parametrize("seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 40))])
def test_a_random_file_is_damaged(cli, second, right, seed):
    generator, roles = np.random.default_rng(seed), files_to_damage()
    for _ in range(int(os.environ.get("DAMAGED_FILES", 1))):
        paths = roles.pop(generator.integers(len(roles)))
        path, damage = paths[generator.integers(len(paths))], [flip, cut, delete][generator.integers(3)]
        damage(path, generator)
    scores, metrics = right
    for name, arguments in COMMANDS.items():
        status, out, err = cli(*arguments, "--json")
        said = f"{name} after {damage.__name__} of {path}: {err}"
        if status:
            assert status in (2, 3) and re.search(
                "damaged|cannot be read|not a convpipe export|did not make|no workspace|no earlier", err
            ), said
            continue
        lines = list(map(json.loads, out.splitlines()))
        if name == "predict":
            assert [one["score"] for one in lines] == scores[1], said
        elif name == "evaluate":
            assert lines[0]["metrics"] == pytest.approx(metrics), said
        elif name == "run":
            assert lines[0]["metrics"] == second.metrics, said
        if name in ("run", "rollback"):
            expected = scores[name == "run" or lines[0]["restores"] == 2]
            assert [one["score"] for one in convpipe.load(lines[0]["pushed"]).predict("data/red")] == expected, said


@pytest.mark.parametrize("damage", [flip, cut, delete])
@pytest.mark.parametrize("part", ["tfrecord", "npy", "json"])
def test_a_damaged_pack_is_stored_again(damage, part):
    data = write_classes(Path("data"), 4)
    first = convpipe.run(data, until="validate")
    for path in Path("convpipe-workspace/packs").glob(f"v*/*.{part}"):
        damage(path, np.random.default_rng(1))
    result, packs = convpipe.run(data, until="validate"), Workspace.open(None).packs
    assert result.data == first.data
    for example in Index.load(Path(result.stages[-1]["path"])).examples:
        assert packs.original(example.record) == (data / example.name).read_bytes()


def test_a_pack_that_rots_unnoticed_is_never_trained_on():
    result, packs = convpipe.run(write_classes(Path("data"), 4), until="ingest"), Workspace.open(None).packs
    record = Index.load(Path(result.stages[0]["path"])).examples[0].record
    with (packs.folder / record.original.pack).open("r+b") as stream:
        stream.seek(record.original.offset + 200), stream.write(b"rot")
    with pytest.raises(convpipe.InputError, match="damaged"):
        packs.original(record)


def test_a_damaged_export_is_made_again_and_replaces_a_damaged_version(second):
    for export in (second.export, second.pushed):
        flip(next(Path(export, "variables").glob("*.data-*")), np.random.default_rng(0))
    result = convpipe.run("data", SETTINGS)
    assert [one["name"] for one in result.stages if one["status"] == "ran"] == ["export", "push"]
    assert Path(result.pushed).name == "3" and convpipe.load("served").predict("data/red/1.png")[0]["score"] > 0


def test_rollback_leaves_a_damaged_version_and_does_not_go_back_to_one(cli, second):
    cut(Path(second.pushed, "assets.extra/convpipe.json"), np.random.default_rng(0))
    assert json.loads(cli("rollback", "served", "--json")[1])["restores"] == 1
    status, _, err = cli("rollback", "served", "--to", 2)
    assert status == 2 and "version 2 is not served again" in err and not Path("served/4").exists()


def test_an_unpacked_archive_and_a_checkpoint_are_made_again():
    archive = shutil.make_archive("data", "zip", write_classes(Path("data"), 4))
    first = convpipe.run(archive, until="validate")
    cut(next(Path("convpipe-workspace/unpacked").rglob("*.png")), np.random.default_rng(0))
    assert convpipe.run(archive, until="validate").data == first.data
    checkpoint = Checkpoint(Path())
    checkpoint.save(State(10, 2), model=[np.zeros(999)])
    assert checkpoint.is_sound()
    cut(checkpoint.path, np.random.default_rng(0))
    assert not checkpoint.is_sound()


def test_gc_on_a_read_only_workspace(cli, second, monkeypatch):
    def refuse(path, *arguments, **options):
        raise OSError(errno.EROFS, os.strerror(errno.EROFS), str(path))

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refuse)
        status, _, err = cli("gc")
    assert status == 2 and "Read-only file system" in err
