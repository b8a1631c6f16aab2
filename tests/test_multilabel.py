"""Several labels an image, from the table to the server."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from made_up import QUICK, photo, save
from made_up_boxes import write_text
from sklearn.metrics import average_precision_score, f1_score

import convpipe
from convpipe.components.metrics import multilabel

MARKS = {"red": (255, 0, 0), "green": (0, 255, 0), "blue": (0, 0, 255)}


def marked(seed, names):
    image = photo(seed, size=(48, 48))
    for place, (name, colour) in enumerate(MARKS.items()):
        if name in names:
            image.paste(colour, (16 * place, 8, 16 * place + 14, 40))
    return image


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    data, rows = tmp_path_factory.mktemp("marks"), ["file,labels"]
    for number in range(120):
        names = [name for bit, name in enumerate(MARKS) if number >> bit & 1]
        save(marked(number, names), data / f"{number}.png")
        rows.append(f"{number}.png,{' '.join(names)}")
    write_text(data / "labels.csv", "\n".join(rows))
    settings = QUICK | {"train.steps": 150, "export.formats": ["onnx", "litert"]}
    return convpipe.run(data, settings, tmp_path_factory.mktemp("tagger")), data


def test_it_learns_and_answers_with_any_number_of_labels(tagger):
    result, _ = tagger
    assert result.task == "multilabel" and min(result.metrics["mean_ap"], result.metrics["f1"]) > 0.9
    wanted = [[], ["red"], ["blue", "green"]]
    answers = convpipe.load(result.export).predict([marked(500, names) for names in wanted])
    assert [sorted(one["label"] for one in answer["labels"]) for answer in answers] == wanted
    assert len(convpipe.load(result.export).predict(marked(500, []), threshold=0)[0]["labels"]) == 3
    assert "By label" in Path(result.report).read_text()


def test_a_worse_one_is_refused(tagger):
    result, data = tagger
    shutil.copytree(result.pushed, "served/1")
    with pytest.raises(convpipe.Refused, match=r"(mean_ap|f1) is 0\.\d+, against"):
        convpipe.run(data, QUICK | {"train.steps": 1, "train.learning_rate": 1e-6, "push.to": "served"})


@pytest.mark.parametrize("seed", range(5))
def test_the_metrics_are_scikit_learns(seed):
    generator = np.random.default_rng(seed)
    truth, scores, weights = (
        generator.random((60, 4)) < 0.3,
        generator.random((60, 4)).round(1),
        generator.integers(3, size=60),
    )
    assert multilabel.average_precision(truth, scores, weights) == pytest.approx(
        average_precision_score(truth, scores, average=None, sample_weight=weights)
    )
    assert multilabel.precision_recall_f1(truth, scores > 0.5)[2] == pytest.approx(
        f1_score(truth, scores > 0.5, average=None)
    )


def test_a_threshold_moves_only_where_the_examples_ask_for_it():
    positive = np.arange(200) < 50
    assert multilabel.best_threshold(positive, np.where(positive, 0.3, 0.1)) == pytest.approx(0.2)
    assert multilabel.best_threshold(positive, np.where(positive, 0.9, 0.4)) == 0.5
