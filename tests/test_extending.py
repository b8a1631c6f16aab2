"""The examples of docs/extending.md."""

import json
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pytest
from made_up import QUICK, photo, save

import convpipe
from convpipe import extend
from convpipe.components.runtime.plugins import installed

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


def dots(count, seed):
    """So many white squares in random cells of a dark picture, and their rows of a CSV file."""
    image, cells = photo(seed, (40, 40, 40), (32, 32)), np.random.default_rng(seed).permutation(16)[:count]
    boxes = [(8 * (cell % 4) + 2, 8 * (cell // 4) + 2, 8 * (cell % 4) + 6, 8 * (cell // 4) + 6) for cell in cells]
    for box in boxes:
        image.paste((255, 255, 255), box)
    return image, [f"{seed}.png,dot,{','.join(map(str, box))}\n" for box in boxes]


def test_a_task(cli, site):
    rows = ["filename,class,xmin,ymin,xmax,ymax\n"]
    for seed in range(160):
        image, own = dots(1 + seed % 8, seed)
        rows += own
        save(image, f"dots/{seed}.png")
    Path("dots/labels.csv").write_text("".join(rows))
    settings = {"task": "count", "model.backbone": "tiny_model:build", "model.input_size": 32, "train.steps": 400}
    result = convpipe.run("dots", settings)
    assert result.metrics["error"] < 0.5  # always predicting the mean, as the untrained model does, gives 2
    for count in (2, 7):
        out = cli("predict", result.pushed, save(dots(count, 999)[0], "a.png"), "--json", "--draw", "out")[1]
        assert json.loads(out)["count"] == pytest.approx(count, abs=1)
    with (site / "count_task.py").open("a") as file:
        file.write("# edited\n")
    assert convpipe.run("dots", settings, until="validate").stages[-1]["status"] == "ran"
    shutil.rmtree(next(site.glob("*.dist-info")))
    installed.cache_clear()
    with pytest.raises(convpipe.InputError, match="Install the package"):
        convpipe.load(result.export)


def test_the_page_describes_every_public_name():
    page = (EXAMPLE.parents[1] / "docs/extending.md").read_text()
    assert [name for name in extend.__all__ if not re.search(rf"`(extend\.)?{name}\b", page)] == []
    assert all(hasattr(extend, name) for name in extend.__all__)


def test_a_reader_does_not_start_tensorflow(site):
    check = "import sys, prefix_reader; sys.exit('tensorflow' in sys.modules)"
    subprocess.run([sys.executable, "-c", check], cwd=site, check=True)


@pytest.mark.parametrize("name", ["count_task.py", "prefix_reader.py"])
def test_the_page_shows_the_examples_as_they_are(name):
    assert (EXAMPLE / name).read_text().split("\n", 2)[2] in (EXAMPLE.parents[1] / "docs/extending.md").read_text()
