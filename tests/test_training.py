import json
import signal
import subprocess
import time
from functools import partial
from pathlib import Path

import keras
import numpy as np
import pytest
import tensorflow as tf
from made_up import COMMAND, QUICK, as_options, stage, weights_of

import convpipe
from convpipe.components.training import checkpoint, optimizers
from convpipe.components.training.train_step import TrainStep


def history(result):
    """Without the time that it took."""
    return json.loads((Path(stage(result, "train")["path"]) / "history.json").read_text()) | {"step_seconds": 0}


def identical(first, second):
    return all(np.array_equal(a, b) for a, b in zip(weights_of(first), weights_of(second), strict=True))


def test_two_fresh_runs_are_bit_identical_and_another_seed_is_not(classifier, colours):
    assert identical(classifier, convpipe.run(colours, QUICK, until="train"))
    assert not identical(classifier, convpipe.run(colours, QUICK | {"seed": 1}, until="train"))


def interrupted_and_resumed(colours, settings, monkeypatch, capfd, stop_after):
    take_step, steps = TrainStep.__call__, []

    def interrupted(self, *arguments):
        steps.append(1)
        if len(steps) == stop_after + 1:
            raise KeyboardInterrupt
        return take_step(self, *arguments)

    monkeypatch.setattr(TrainStep, "__call__", interrupted)
    monkeypatch.setattr(checkpoint.Checkpoint, "is_due", True)
    with pytest.raises(KeyboardInterrupt):
        convpipe.run(colours, settings, until="train")
    resumed = convpipe.run(colours, settings, until="train")
    assert f"resumed at step {stop_after} of 40" in capfd.readouterr().err and len(steps) == 41
    return resumed


@pytest.mark.parametrize("stop_after", [20, 27])  # between the phases, and inside the second
def test_an_interrupted_run_resumes_to_the_same_weights(colours, monkeypatch, capfd, stop_after):
    settings = QUICK | {"train.head_first": 0.5}
    whole = convpipe.run(colours, settings, "whole", until="train")
    resumed = interrupted_and_resumed(colours, settings, monkeypatch, capfd, stop_after)
    assert identical(whole, resumed) and history(whole) == history(resumed)


def test_a_best_step_from_before_the_interruption_is_kept(colours, monkeypatch, capfd):
    monkeypatch.setattr("convpipe.components.training.loop.schedule", lambda step, *_: 1 if step < 30 else -3)
    whole = convpipe.run(colours, QUICK, "whole", until="train")
    resumed = interrupted_and_resumed(colours, QUICK, monkeypatch, capfd, 35)
    best, last = history(resumed)["best"], history(resumed)["checks"][-1]
    assert best["step"] < 35 and last["metrics"]["accuracy"] < best["metrics"]["accuracy"]
    assert identical(whole, resumed) and history(whole) == history(resumed)


def test_a_budget_in_minutes_equals_its_recorded_steps(colours):
    timed = convpipe.run(colours, QUICK | {"train.steps": None, "train.minutes": 0.03}, until="train")
    assert identical(timed, convpipe.run(colours, QUICK | {"train.steps": history(timed)["steps"]}, until="train"))


@pytest.mark.parametrize(
    "settings",
    [
        {"train.optimizer": "sgd"},
        {"train.optimizer": "momentum"},
        {"train.optimizer": "adam", "model.name": "lenet5"},
        {"train.precision": "mixed_bfloat16"},
        {"train.precision": "mixed_float16"},
    ],
    ids=str,
)
def test_it_learns(colours, settings):
    result = convpipe.run(colours, QUICK | settings, until="train")
    assert history(result)["best"]["metrics"]["accuracy"] == 1
    assert {weights.dtype for weights in weights_of(result)} == {np.dtype("float32")}


def test_fine_tuning_keeps_pretrained_statistics_and_early_layers(colours, imagenet):

    imagenet("resnet18")
    result = convpipe.run(
        colours, {"model.name": "resnet18", "train.steps": 4, "data.classes": ["red", "blue"]}, until="train"
    )
    before, after = (
        keras.saving.load_model(Path(stage(result, name)["path"]) / "model.keras") for name in ("build", "train")
    )
    assert history(result)["checks"][0]["step"] == 0 and history(result)["checks"][0]["metrics"]["accuracy"] == 1
    for name in ("conv1", "bn1", "layer4.1.bn2"):
        assert all(map(np.array_equal, before.get_layer(name).get_weights(), after.get_layer(name).get_weights()))


def test_the_best_checkpoint_is_kept_not_the_last(colours, monkeypatch):
    monkeypatch.setattr(
        "convpipe.components.training.loop.schedule", lambda step, steps, warmup: 1 if step < 30 else -3
    )
    result = convpipe.run(colours, QUICK, until="evaluate")
    assert history(result)["checks"][-1]["metrics"]["accuracy"] < 1 == result.validation_metrics["accuracy"]


def test_a_nan_loss_stops_the_run_with_its_likely_cause(cli, colours):
    status, _, err = cli("run", colours, *as_options(QUICK | {"model.name": "lenet5", "train.learning_rate": 1e20}))
    assert status == 1 and "nan" in err.lower() and "learning rate that is too high" in err


def test_the_schedule_warms_up_and_decays():
    rates = [optimizers.schedule(step, 110, 1 / 11) for step in range(110)]
    assert [rates[step] for step in (0, 9, 10, 60, 109)] == pytest.approx([0.1, 1, 1, 0.5, 0], abs=1e-3)


def test_each_variable_moves_at_its_own_rate_and_only_kernels_decay():
    variables = [keras.Variable(np.ones(shape, "float32")) for shape in ((1, 1), (1, 1), (1,))]
    optimizers.SGD(variables, [1, 0.1, 0.1], 0.5).apply([keras.ops.ones(one.shape) for one in variables], 0.1)
    assert [variable.numpy().item() for variable in variables] == pytest.approx(
        [1 - 0.05 - 0.1, 1 - 0.005 - 0.01, 1 - 0.01]
    )


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_run_resumes_to_the_same_weights(colours, stop):
    settings = QUICK | {"train.steps": 900}
    command = [*COMMAND, "run", colours, "--until", "train", *as_options(settings)]
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job inherits "ignore"
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=heed_interrupts) as process:
        next(line for line in process.stderr if "step 90 of" in line)
        (saved,) = Path().rglob("checkpoint.npz")
        before = saved.stat().st_mtime_ns
        while saved.stat().st_mtime_ns == before:
            time.sleep(0.05)
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    again = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "resumed at step" in again and "resumed at step 0 " not in again
    assert identical(
        convpipe.run(colours, settings, until="train"), convpipe.run(colours, settings, "whole", until="train")
    )


@pytest.mark.parametrize(
    ("name", "reference"),
    [
        ("adamw", keras.optimizers.AdamW),
        ("sgd", keras.optimizers.SGD),
        ("momentum", partial(keras.optimizers.SGD, momentum=0.9, nesterov=True)),
    ],
)
@pytest.mark.parametrize("scaled", [False, True], ids=["plain", "loss scaling"])
def test_the_optimizers_step_as_those_of_keras(name, reference, scaled, monkeypatch):
    monkeypatch.setattr(optimizers.LossScaling, "growth_steps", 4)
    gradients = np.random.default_rng(0).normal(0, 3, (20, 3, 4)).astype("float32")  # some are clipped
    ours, theirs = ([keras.Variable(np.ones((3, 4), "float32"))] for _ in range(2))
    own, plain = optimizers.OPTIMIZERS[name](ours, [1], 0.1), reference(0.01, weight_decay=0.1, global_clipnorm=10)
    if scaled:
        own, plain = optimizers.LossScaling(own), keras.optimizers.LossScaleOptimizer(plain, dynamic_growth_steps=4)
        gradients[6, 0, 0] = np.inf
    plain.build(theirs)
    for gradient in map(keras.ops.convert_to_tensor, gradients):
        own.apply([own.scale_loss(gradient)], 0.01)
        plain.apply([plain.scale_loss(gradient)], theirs)
    assert np.allclose(ours[0], theirs[0], atol=1e-5) and not np.allclose(ours[0], 1, atol=0.01)
    assert float(own.scale_loss(1.0)) == float(plain.scale_loss(1.0)) == (2**18 if scaled else 1)


@pytest.mark.slow
def test_filters_stay_outside_the_compiled_network(colours):
    settings = {"preprocess": [{"median": {"size": 7}}, "canny"], "train.xla": True, "train.steps": 3}
    assert convpipe.run(colours, QUICK | settings, until="train").stages[-1]["status"] == "ran"
    assert not tf.config.experimental.tensor_float_32_execution_enabled()
