"""tune, runs, compare, push and MLflow."""

import json
import os
import signal
import subprocess
from pathlib import Path

import httpx
import pytest
import yaml
from local_server import free_port, until
from made_up import QUICK, as_options, stage

import convpipe
from convpipe.components.errors import InputError
from convpipe.components.settings.experiments import Range
from convpipe.components.tasks.base.spec import ModelSpec
from convpipe.components.training.history import History
from convpipe.components.training.train_step import TrainStep
from convpipe.pipeline.runs import find_run
from convpipe.pipeline.tuning.space import default_space, next_point, settings_at
from convpipe.pipeline.tuning.study import Study, Trial
from convpipe.pipeline.workspace import Workspace

HOPELESS = QUICK | {"train.learning_rate": 1e-7}


def test_tune_chooses_on_validation_and_tests_only_the_best(cli, colours):
    space = {"tune.space.train.learning_rate": [0.005, 1e-8, 1e20]}
    status, out, _ = cli("tune", colours, "--trials", 9, "--json", *as_options(HOPELESS | space))
    result = json.loads(out)
    trials = {one["settings"].get("train.learning_rate"): one for one in result["trials"]}
    assert status == 0 and len(result["trials"]) == 4 and trials[None]["value"] < 0.9
    assert (trials[0.005]["is_best"], trials[0.005]["run"], trials[0.005]["value"]) == (True, result["run"], 1)
    assert trials[1e-8]["status"] == "pruned" and trials[1e20]["status"] in ("failed", "pruned")
    assert result["metrics"]["accuracy"] == 1 and Path(result["pushed"]).name == "1"
    artifacts = Path("convpipe-workspace/artifacts")
    assert [len(list(artifacts.glob(f"{name}/*/summary.json"))) for name in ("validate", "train", "evaluate")] == [
        1,
        2,
        1,
    ]
    assert not list(artifacts.glob("*/*.partial"))

    text = cli("tune", colours, "--trials", 9, *as_options(HOPELESS | space))[1]
    Path("best.yaml").write_text(text[text.index("# The best") :].partition("\n\n")[0])
    assert yaml.safe_load(Path("best.yaml").read_text()) == result["config"]
    assert {one["status"] for one in convpipe.run("best.yaml").stages} == {"cached"}

    listed = cli("runs", "--sort", "log_loss")[1].splitlines()
    assert "train.learning_rate=0.005" in listed[1] and "train.steps" not in "".join(listed)
    assert cli("runs", "--sort", "acuracy")[2].strip().endswith("Did you mean 'accuracy'?")
    found = json.loads(cli("compare", *(one["run"] for one in result["trials"]), "--json")[1])
    assert found["config"] == {"train.learning_rate": [1e-7, *list(trials)[1:]]}
    assert Path(found["report"]).read_text().count("image/svg+xml") == 3


def test_a_killed_search_goes_on_with_the_same_trial(colours, monkeypatch, capfd):
    take_step, steps = TrainStep.__call__, []

    def interrupted(self, *arguments):
        steps.append(1)
        if len(steps) == 40 + 20:
            raise KeyboardInterrupt
        return take_step(self, *arguments)

    monkeypatch.setattr(TrainStep, "__call__", interrupted)
    monkeypatch.setattr("convpipe.components.training.checkpoint.Checkpoint.is_due", True)
    with pytest.raises(KeyboardInterrupt):
        convpipe.tune(colours, trials=2, set=QUICK)
    result = convpipe.tune(colours, trials=2, set=QUICK, push=False)
    assert "resumed at step 19 of 40" in capfd.readouterr().err and result.pushed is None
    # What the user has set stays, and of equals the defaults win.
    assert set(result.trials[1]["settings"]) == {"train.learning_rate", "train.weight_decay", "augment"}
    assert [one["is_best"] for one in result.trials] == [True, False]


@pytest.mark.slow
def test_a_longer_search_starts_from_the_same_parent(colours):
    first = convpipe.run(colours, HOPELESS)
    settings = QUICK | {"model.weights": "serving", "tune.space.train.warmup": [0.2, 0.3]}
    assert Path(convpipe.tune(colours, trials=2, set=settings).pushed).name == "2"
    result = convpipe.tune(colours, trials=3, set=settings, push=False)
    assert [find_run(one["run"], Workspace.open(None)).parent for one in result.trials] == [first.pushed] * 3


def test_a_network_whose_head_takes_steps_stays_frozen():
    spec = ModelSpec("classify", "dinov2_small", "dinov2_small", "imagenet", (112, 140), ["a", "b"])
    history = History({"learning_rate": 1e-3, "weight_decay": 0.01}, 500, is_head_only=True)
    space = default_space(spec, history, [], [])
    assert set(space) == {"model", *(f"train.{key}" for key in ("steps", "learning_rate", "weight_decay", "freeze"))}
    assert space["train.freeze"] == ["backbone"]


@pytest.mark.slow
def test_with_nothing_to_search_the_first_trial_is_pushed(colours, capfd):
    settings = QUICK | {"train.learning_rate": 0.005, "train.weight_decay": 0.05, "augment": ["flip"]}
    result = convpipe.tune(colours, trials=3, set=settings)
    assert len(result.trials) == 1 and result.pushed and "nothing to search" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"tune.space": {"data.split_seed": [1, 2]}}, "data.split_seed cannot be searched"),
        ({"tune.space": {"train.learnig_rate": [1]}}, "Did you mean 'learning_rate'"),
        ({"tune.space": {"train.warmup": {"low": 0.1, "high": 2}}}, "tune.space: train.warmup"),
        ({"tune.space": {"train.warmup": {"low": 1, "high": 0}}}, "low must be below high"),
        ({"mlflow.uri": "http://name:secret@127.0.0.1"}, "MLFLOW_TRACKING_USERNAME"),
    ],
)
def test_a_mistake_is_said_before_anything_is_made(colours, settings, message):
    with pytest.raises(InputError, match=message):
        convpipe.tune(colours, trials=2, set=settings)
    assert not Path("convpipe-workspace").exists()


def test_the_search_finds_the_top_of_a_known_function():
    space, tried = {"train.warmup": Range(low=0.0, high=1.0), "train.accumulate": [1, 2, 3]}, []
    for _ in range(30):
        point = next_point(space, tried, 0)
        own = settings_at(point, space)
        tried.append((point, -abs(own["train.warmup"] - 0.8) - 0.3 * (own["train.accumulate"] != 3)))
    assert max(score for _, score in tried) > -0.03 and len({str(point) for point, _ in tried}) == 30


@pytest.mark.parametrize("sign", [1, -1])
def test_only_a_trial_that_is_clearly_behind_is_stopped(sign):
    study = Study(sign, [Trial(0, {}, {}, value=0.6, curve=[(0.1, 0.2), (0.5, 0.5), (1, 0.6)])])
    stopped = [
        study.is_hopeless(*one) for one in ((0.1, 0.2 - 0.15 * sign), (0.5, 0.5 - 0.02 * sign), (0.5, 0.5 - 0.1 * sign))
    ]
    assert stopped == [False, False, True]


def test_an_earlier_run_is_pushed_through_the_gate(cli, colours):
    good, bad = convpipe.run(colours, QUICK, push=False), convpipe.run(colours, HOPELESS, until="train")
    assert f"convpipe push {good.run}" in Path(good.report).read_text()
    pushed = convpipe.push(good.run[-6:])
    assert (pushed.run, Path(pushed.pushed).name, pushed.export) == (good.run, "1", good.export)
    status, out, err = cli("push", bad.run, "--json")
    assert status == 3 and "Not pushed: its validation balanced_accuracy" in err
    assert err.count(f"on {good.data['examples']['validation']} images of") == 1
    assert stage(bad, "train") == json.loads(out)["stages"][4]
    assert Path(convpipe.push(bad.run, {"push.override": "a test"}).pushed).name == "2"
    assert cli("push", good.run, "--set", "seed=1")[0] == 2
    assert cli("push", convpipe.run(colours, until="validate").run)[0] == 2


@pytest.mark.slow
def test_mlflow_gets_every_run_even_one_that_it_missed(colours, python_with, cli, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    port = free_port()
    settings = QUICK | {"mlflow.uri": (uri := f"http://127.0.0.1:{port}")}
    status, out, err = cli("run", colours, "--json", *as_options(settings))
    first = json.loads(out)
    assert status == 0 and first["pushed"] and "A later run will send it" in err

    command = [python_with("mlflow"), "-m", "mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    monkeypatch.setenv("MLFLOW_SERVER_ENABLE_JOB_EXECUTION", "false")
    command.append("--backend-store-uri=sqlite:///mlflow.db")
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True) as server:
        try:
            until(lambda: answers(f"{uri}/health"), 120)
            second = json.loads(
                cli("run", colours, "--json", "--until", "train", *as_options(settings | {"seed": 1}))[1]
            )
            cli("push", second["run"], "--set", f"push.to={Path('other').resolve()}")

            from mlflow import MlflowClient

            client = MlflowClient(uri)
            runs = client.search_runs([client.get_experiment_by_name("colours").experiment_id])
            runs = {one.info.run_name: one for one in runs}
            assert set(runs) == {first["run"], second["run"]}
            for one in runs.values():
                assert one.info.status == "FINISHED" and one.data.params["train.steps"] == "40"
                assert one.data.metrics["test/accuracy"] == 1 and one.data.tags["convpipe.pushed"].endswith("/1")
                assert client.get_metric_history(one.info.run_id, "curve/accuracy")[-1].step == 40
            stored = Path(client.download_artifacts(runs[first["run"]].info.run_id, "", Path.cwd()))
            assert (stored / "report.html").read_bytes() == Path(first["report"]).read_bytes()
            assert convpipe.load(stored / "export").classes == ["blue", "green", "red"]

            # A store that takes no files costs no figures, and a trial has those of its validation.
            Path("not a folder").touch()
            experiment = client.create_experiment("trials", Path("not a folder").resolve().as_uri())
            settings |= {"mlflow.experiment": "trials", "tune.space.train.accumulate": [1]}
            tuned = convpipe.tune(colours, trials=2, set=settings, push=False)
            assert {
                one.info.run_name: (one.info.status, one.data.metrics["validation/accuracy"])
                for one in client.search_runs([experiment])
            } == {one["run"]: ("FINISHED", one["validation_metrics"]["accuracy"]) for one in tuned.trials}
        finally:
            os.killpg(server.pid, signal.SIGTERM)


def answers(address):
    try:
        return httpx.get(address, trust_env=False).is_success
    except httpx.TransportError:
        return False
