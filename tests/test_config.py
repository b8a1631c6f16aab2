import json
from pathlib import Path

import pytest
from made_up import photo, save, write_classes

import convpipe
from convpipe.pipeline.config import load_config, parse_overrides


def test_relative_paths_start_at_the_configs_folder_and_overrides_at_ours(tmp_path):
    config = tmp_path / "project" / "run.yaml"
    config.parent.mkdir()
    config.write_text("data: {path: ./images}\npush: {to: ../served}\nmodel: {weights: none}")
    loaded = load_config(config)
    assert (loaded.data.path, loaded.push.to) == (str(tmp_path / "project/images"), str(tmp_path / "served"))
    assert loaded.model.weights == "none"
    assert load_config(config, {"data.path": "other"}).data.path == str(tmp_path / "other")


def test_yaml_is_read_as_people_mean_it():
    text = "data:\r\n  path: x\r\n  classes: [no, yes, 010, 1.10]\r\ntrain: {learning_rate: 1e-3}\r\nmodel:\r\n"
    Path("run.yaml").write_text(text, "utf-8-sig")
    config = load_config("run.yaml")
    assert config.data.classes == ["no", "yes", "010", "1.10"]
    assert config.train.learning_rate == 0.001


def test_a_budget_on_the_command_line_replaces_the_files():
    Path("run.yaml").write_text("data: {path: x}\ntrain: {epochs: 30}")
    train = load_config("run.yaml", parse_overrides(["train.minutes=2"])).train
    assert (train.epochs, train.minutes) == (None, 2)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.epohcs=3", "train: unknown key 'epohcs'. Did you mean 'epochs'?"),
        ("trian.epochs=3", "unknown key 'trian'. Did you mean 'train'?"),
        ("train.epochs=-1", "train.epochs: it should be greater than 0"),
        ("train.learning_rate=nan", "finite"),
        ("train={epochs: 1, steps: 2}", "epochs and steps are both set"),
        ("model.name=resnet19", "Did you mean 'resnet1"),
        ("augment=[filp]", "Did you mean 'flip'?"),
        ("augment=[{rotate: {degree: 3}}]", "Did you mean 'degrees'?"),
        ("push.min.acuracy=0.9", "Did you mean 'accuracy'?"),
        ("data.splits={validation: 0.6, test: 0.5}", "add up to 1"),
        ("name=../up", "serving folder"),
        ("model.weights=imagnet", "Give imagenet, none"),
        ("epochs", "write KEY=VALUE"),
    ],
)
def test_a_wrong_setting_gets_one_message_before_anything_runs(cli, colours, assignment, message):
    status, out, err = cli("run", colours, "--set", assignment)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err
    assert not Path("convpipe-workspace").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("data: {path: x}\nseed: 1\nseed: 2", "line 3: not valid YAML: 'seed' is given twice"),
        ("data: !!python/object/apply:os.mkdir [made]", "not valid YAML"),
        ("seed: 1", "data: this key is required"),
        ("", "a config holds keys and values"),
    ],
)
def test_a_wrong_config_file(cli, text, message):
    Path("run.yaml").write_text(text)
    status, _, err = cli("run", "run.yaml")
    assert status == 2 and message in err and err.startswith("run.yaml")
    assert not Path("made").exists()


def test_wrong_data_gets_one_message_and_exit_2(cli, tmp_path):
    (tmp_path / "empty").mkdir()
    write_classes(tmp_path / "single", classes={"cat": (9, 9, 9)})
    save(photo(0), "unlabelled/a.png")
    causes = {
        "missing": "no such folder",
        "empty": "no images",
        "single": "only one class, 'cat'",
        "unlabelled": "no labels",
    }
    for name, cause in causes.items():
        status, out, err = cli("run", name, "--json")
        assert (status, out) == (2, "")
        assert str(tmp_path / name) in err.splitlines()[-1] and cause in err.splitlines()[-1]


def test_python_raises_rather_than_exits():
    with pytest.raises(convpipe.InputError, match="Did you mean 'digits'"):
        convpipe.run("sample:digit")


def test_init_prints_a_config_that_runs_also_with_every_comment_taken_in(cli, tmp_path):
    data = write_classes(tmp_path / "my: photos #1", 5, classes={"a'b": (0, 0, 0), "no": (200, 200, 200)})
    _, text, _ = cli("init", data)
    Path("plain.yaml").write_text(text)
    status, out, _ = cli("run", "plain.yaml", "--until", "validate", "--json")
    assert status == 0 and json.loads(out)["data"]["classes"] == ["a'b", "no"]
    Path("full.yaml").write_text(text.replace("\n  # ", "\n  "))
    assert load_config("full.yaml").data.classes == ["a'b", "no"]


def test_a_pattern_is_not_taken_for_a_list():
    assert parse_overrides(["data.group_by=[a-z]+_(\\d+)"]) == {"data.group_by": r"[a-z]+_(\d+)"}
