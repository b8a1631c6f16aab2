"""The examples of docs/extending.md."""

import json
import shutil
import sys
import tomllib
from pathlib import Path

import pytest
from made_up import QUICK, photo, save

import convpipe
from components.plugins import installed

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "extension"


@pytest.fixture(autouse=True)
def site(tmp_path, monkeypatch):
    """The package as pip would leave it."""
    folder = shutil.copytree(EXAMPLE, tmp_path / "site")
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    (about := folder / "convpipe_example-1.dist-info").mkdir()
    (about / "METADATA").write_text("Name: convpipe-example\nVersion: 1\n")
    lines = [f"[{group}]\n{name} = {value}\n" for group, points in groups.items() for name, value in points.items()]
    (about / "entry_points.txt").write_text("".join(lines))
    monkeypatch.syspath_prepend(folder)
    installed.cache_clear()
    yield folder
    installed.cache_clear()
    for path in folder.glob("*.py"):
        sys.modules.pop(path.stem, None)


def test_a_reader_and_a_model(colours):
    for number, path in enumerate(colours.rglob("*.*")):
        Path("flat").mkdir(exist_ok=True)
        shutil.copy(path, f"flat/{path.parent.name}.{number}{path.suffix}")
    result = convpipe.run("flat", QUICK | {"model.name": "tiny_model:build"}, until="evaluate")
    assert result.data["classes"] == ["blue", "green", "red"] and result.metrics["accuracy"] > 0.9


def test_a_task(cli, boxes, site):
    settings = {"task": "count", "model.backbone": "tiny_model:build", "model.input_size": 32, "train.steps": 60}
    result = convpipe.run(boxes, settings)
    assert result.metrics["error"] < 1.5
    assert (
        json.loads(cli("predict", result.pushed, save(photo(0), "a.png"), "--json", "--draw", "out")[1])["count"] >= 0
    )
    with (site / "count_task.py").open("a") as file:
        file.write("# edited\n")
    assert convpipe.run(boxes, settings, until="validate").stages[-1]["status"] == "ran"
    shutil.rmtree(next(site.glob("*.dist-info")))
    installed.cache_clear()
    with pytest.raises(convpipe.InputError, match="Install the package"):
        convpipe.load(result.export)
