import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from made_up import COLOURS, QUICK, as_options, index_of, photo, save, write_classes

import convpipe
from convpipe.components.data.examples import Example, Labels
from convpipe.components.tasks import task_named
from convpipe.components.tasks.base.spec import Details, ModelSpec

SETTINGS = QUICK | {"train.steps": 120, "train.batch_size": 16}


@pytest.fixture(scope="module")
def lopsided(tmp_path_factory):
    """20 to 1, and so alike that "good" is the likelier answer for most defects."""
    root = write_classes(tmp_path_factory.mktemp("lopsided"), 2000, classes={"good": (120, 120, 120)})
    return write_classes(root, 100, seed=1, classes={"defect": (133, 120, 120)})


def shown(counts):
    examples = [Example(str(n), Labels(name), "train", None) for name, count in counts.items() for n in range(count)]
    spec = ModelSpec(
        "classify", "resnet8", "resnet8", "none", (16, 16), list(counts), Details(class_counts=list(counts.values()))
    )
    order = task_named("classify").objective(spec).epoch_order(examples, np.random.default_rng(0))
    return order, Counter(examples[number].labels.name for number in order)


def test_an_epoch_shows_equal_classes_once_and_rare_ones_more_often():
    assert sorted(shown({"a": 70, "b": 70, "c": 70})[0]) == list(range(210))
    assert shown({"a": 900, "b": 100})[1] == pytest.approx({"a": 750, "b": 250}, abs=10)


@pytest.mark.slow
def test_imbalance_is_handled_and_an_asked_recall_travels_in_the_export(cli, lopsided):
    status, out, err = cli("run", lopsided, "--json", "--until", "evaluate", *as_options(SETTINGS))
    assert status == 0 and json.loads(out)["metrics"]["balanced_accuracy"] > 0.68
    assert "always answering 'good': accuracy 0.9" in err and "balanced_accuracy 0.500" in err

    result = convpipe.run(lopsided, SETTINGS | {"evaluate.recall.defect": 0.99})
    assert [stage["name"] for stage in result.stages if stage["status"] == "ran"] == ["evaluate", "export", "push"]
    assert result.validation_metrics["asked_recall"] == 1
    defects = [lopsided / e.name for e in index_of(result).split("validation") if e.labels.name == "defect"]
    assert {one["label"] for one in convpipe.load(result.export).predict(defects)} == {"defect"}
    with pytest.raises(convpipe.InputError, match="Did you mean 'defect'"):
        convpipe.run(lopsided, SETTINGS | {"evaluate.recall.defcet": 0.9})


def test_the_report_ranks_label_errors_and_gives_slices(tmp_path):
    data = write_classes(tmp_path / "data", 40)
    wrong = [save(photo(n, COLOURS["red"]), data / f"blue/wrong{n}.png").name for n in range(3)]
    result = convpipe.run(data, QUICK | {"data.group_by": r"(\d+)\."}, until="evaluate")
    blocks = json.loads((Path(result.stages[-1]["path"]) / "summary.json").read_text())["blocks"]
    tables = {block["title"]: block.get("rows") for block in blocks}
    assert sorted(Path(row[0]).name for row in tables["Likely label errors, as a list"][:3]) == wrong
    for kind in ("long side", "brightness", "group"):
        assert (
            sum(int(row[1]) for row in tables["By slice"] if row[0].startswith(kind)) == result.data["examples"]["test"]
        )
