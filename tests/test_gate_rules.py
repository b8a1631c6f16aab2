"""Models that must not reach production, although noise could explain their test figures."""

import json
import shutil
from pathlib import Path

import pytest
from made_up import COLOURS, QUICK, as_options, index_of, photo, save
from PIL import Image

import convpipe
from convpipe.components.data.pictures import PICTURES, Pictures
from convpipe.components.export.evidence import data_id
from convpipe.components.files import read_json

SERVED = QUICK | {"push.to": "served"}


@pytest.fixture
def data(classifier, colours, classifier_workspace):
    """A copy of the colours, whose model is version 1 of `served`."""
    shutil.copytree(classifier_workspace, "convpipe-workspace"), shutil.copytree(classifier.pushed, "served/1")
    return shutil.copytree(colours, Path("data"))


def test_on_the_same_data_a_model_that_is_lower_on_validation_is_refused(cli, data, classifier):
    quick = SERVED | {"train.steps": 1, "train.learning_rate": 1e-5}
    status, out, _ = cli("run", data, "--no-push", "--json", *as_options(quick))
    result = json.loads(out)
    assert status == 0 and result["pushed"] is None and Path(result["export"]).is_dir()
    assert [path.name for path in Path("served").iterdir()] == ["1"]
    lower = result["validation_metrics"]["balanced_accuracy"]
    with pytest.raises(convpipe.Refused, match=f"validation balanced_accuracy is {lower:.4f}, against 1.0000"):
        convpipe.run(data, quick)
    assert Path(convpipe.run(data, quick | {"push.override": "it is quicker"}).pushed).name == "2"


def test_data_is_the_same_while_its_pictures_and_labels_are(data):
    def identity():
        result = convpipe.run(data, until="validate")
        return data_id(index_of(result).examples, read_json(Path(result.stages[-1]["path"], PICTURES), Pictures))

    first = identity()
    save(Image.open(data / "red/1.png"), data / "red/renamed.bmp"), (data / "red/1.png").unlink()
    assert identity() == first
    (data / "red/renamed.bmp").rename(data / "blue/renamed.bmp")
    assert identity() != first


def test_another_split_seed_leaves_too_little_to_compare_on(data):
    with pytest.raises(convpipe.Refused, match=r"cannot be compared with version 1 .* only \d of \d+"):
        convpipe.run(data, SERVED | {"data.split_seed": 1})


@pytest.mark.slow
def test_a_folder_of_unsorted_photos_is_held_and_the_hooks_hear_of_everything(cli, data):
    def schedule():
        hook = 'echo "$CONVPIPE_STATUS $CONVPIPE_MESSAGE" > said; cp "$CONVPIPE_FINDINGS" findings'
        cli("schedule", data, "--once", "--settle", 0, "--on-push", hook, "--on-failure", hook, *as_options(SERVED))
        return Path("said").read_text()

    for number, colour in enumerate([*COLOURS.values()] * 8):
        save(photo([5, number], colour), data / f"unsorted/{number}.png")
    said = schedule()
    assert said.startswith("refused") and "new class 'unsorted' cannot be told from" in said
    assert "class_change" in said and not Path("served/2").exists()

    shutil.rmtree(data / "unsorted"), (data / "red/cut.jpg").write_bytes(b"\xff\xd8")
    said = schedule()
    assert said.startswith("unchanged") and "red/cut.jpg" in said and "red/cut.jpg" in Path("findings").read_text()


def test_a_warm_start_keeps_its_parents_filters_unless_told(colours):
    parent = convpipe.run(colours, QUICK | {"preprocess": ["gaussian"], "train.steps": 2})
    for written, expected in (({}, 1), ({"preprocess": []}, 0)):
        built = convpipe.run(colours, QUICK | {"model.weights": parent.export} | written, until="build")
        assert len(json.loads(Path(built.stages[-1]["path"], "plan.json").read_text())["preprocess"]) == expected
