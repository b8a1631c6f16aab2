import shutil
from collections import Counter

import pytest
from made_up import findings, index_of, write_classes

import convpipe
from convpipe.components.data.settings import Shares
from convpipe.components.data.splits import Group, assign


def groups(count, name="a", given=None):
    return [Group(f"{name}{given}{number}", frozenset([name]), given) for number in range(count)]


def test_shares_are_met_and_the_seed_matters():
    splits = assign(groups(20_000), Shares(validation=0.1, test=0.2), seed=0)
    assert [Counter(splits.values())[name] / 20_000 for name in ("validation", "test")] == pytest.approx(
        [0.1, 0.2], abs=0.01
    )
    assert splits != assign(groups(20_000), Shares(validation=0.1, test=0.2), seed=1)


@pytest.mark.parametrize("seed", range(20))
def test_examples_stay_put_as_others_come(seed):
    before, after = assign(groups(400), Shares(), seed), assign(groups(900) + groups(50, "b"), Shares(), seed)
    assert before.items() <= after.items()


@pytest.mark.parametrize("seed", range(30))
def test_a_small_class_is_in_every_split_and_a_tiny_one_is_trained_on(seed):
    splits = assign(groups(100) + groups(3, "b") + groups(1, "c") + groups(2, "d"), Shares(), seed)
    of = {name: {split for key, split in splits.items() if key[0] == name} for name in "bcd"}
    assert of == {"b": {"train", "validation", "test"}, "c": {"train"}, "d": {"train", "test"}}


def test_given_splits_are_kept_and_the_missing_one_is_carved_from_train():
    splits = assign(groups(100, given="train") + groups(30, given="test"), Shares(), 0)
    assert {key for key, split in splits.items() if split == "test"} == {
        group.key for group in groups(30, given="test")
    }
    assert 9 <= Counter(splits.values())["validation"] <= 25


def test_identical_files(tmp_path):
    data = tmp_path / "data"
    write_classes(data / "train")
    write_classes(data / "test", seed=1)
    shutil.copy(data / "train/red/0.jpg", data / "train/red/again.jpg")
    shutil.copy(data / "test/red/1.png", data / "train/red/leaked.png")
    shutil.copy(data / "train/blue/2.jpg", data / "train/green/mislabelled.jpg")
    result = convpipe.run(data, until="validate")
    assert findings(result, data) == [
        ("conflict", "train/blue/2.jpg"),
        ("conflict", "train/green/mislabelled.jpg"),
        ("duplicate", "train/red/again.jpg"),
        ("leak", "train/red/leaked.png"),
    ]
    examples = index_of(result).examples
    assert len({example.record.id for example in examples}) == len(examples) == 119
    assert result.data["examples"]["test"] == 60


def test_data_classes_picks_and_orders(colours):
    result = convpipe.run(colours, {"data.classes": ["red", "blue"]}, until="validate")
    assert result.data["classes"] == ["red", "blue"] and sum(result.data["examples"].values()) == 40
    with pytest.raises(convpipe.InputError, match="Did you mean 'blue'"):
        convpipe.run(colours, {"data.classes": ["red", "bleu"]})
