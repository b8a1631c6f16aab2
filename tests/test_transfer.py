from pathlib import Path

import keras
import numpy as np
import pytest
from made_up import QUICK, stage
from made_up_boxes import SMALL

import convpipe
from convpipe.components.training import loop
from convpipe.components.training.data_loader import DataLoader


def changed_layers(result):
    before, after = (
        keras.saving.load_model(Path(stage(result, name)["path"], "model.keras")) for name in ("build", "train")
    )
    return {
        old.name
        for old, new in zip(before.layers, after.layers, strict=True)
        if not all(map(np.array_equal, old.get_weights(), new.get_weights()))
    }


def test_the_first_blocks_stay_with_their_batch_norm(colours):
    changed = changed_layers(convpipe.run(colours, QUICK | {"train.freeze": "2", "train.steps": 5}, until="train"))
    assert {name.split(".")[0] for name in changed} == {"layer3", "head"} and "layer3.0.bn1" in changed
    with pytest.raises(convpipe.InputError, match="has 3 blocks"):
        convpipe.run(colours, QUICK | {"train.freeze": 4})


def test_a_frozen_backbone_sees_each_image_once(colours, classifier, monkeypatch):
    seen, canvases = [], DataLoader.canvases
    monkeypatch.setattr(
        DataLoader, "canvases", lambda feed, examples: seen.extend(examples) or canvases(feed, examples)
    )
    monkeypatch.setattr(DataLoader, "batch", lambda *_: pytest.fail("an image went through the trunk again"))
    result = convpipe.run(colours, {"model.weights": classifier.export, "train.freeze": "backbone"}, until="train")
    assert changed_layers(result) == {"head"}
    assert len(seen) == result.data["examples"]["train"] + result.data["examples"]["validation"]


def test_a_detectors_head_trains_on_kept_features(boxes):
    changed = changed_layers(convpipe.run(boxes, SMALL | {"train.freeze": "backbone", "train.steps": 4}, until="train"))
    assert "head.out8" in changed and all(name.startswith("head") for name in changed)


def test_head_first_then_all_at_a_lower_rate_and_resumed_exactly(colours, monkeypatch):
    settings, rates, call = QUICK | {"train.head_first": 0.5, "train.steps": 12}, [], loop.TrainStep.__call__

    def watched(stepper, batch, *rest):
        rates.append((stepper.phase.rates.get("conv1"), isinstance(batch[0], list)))
        if len(rates) == 12 + 9:
            raise KeyboardInterrupt
        return call(stepper, batch, *rest)

    monkeypatch.setattr(loop.TrainStep, "__call__", watched)
    monkeypatch.setattr(loop.Checkpoint, "is_due", True)
    whole = convpipe.run(colours, settings, "a", until="train")
    assert rates == [(None, True)] * 6 + [(0.1, False)] * 6 and "conv1" in changed_layers(whole)
    with pytest.raises(KeyboardInterrupt):
        convpipe.run(colours, settings, "b", until="train")
    files = (
        Path(stage(one, "train")["path"], "model.keras")
        for one in (whole, convpipe.run(colours, settings, "b", until="train"))
    )
    assert all(map(np.array_equal, *(keras.saving.load_model(file).get_weights() for file in files)))
