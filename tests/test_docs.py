"""The manual says what the product does."""

import json
import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from typer.main import get_command

import convpipe
from convpipe.components.data.readers import READERS
from convpipe.components.models import ARCHITECTURES
from convpipe.components.transforms import TRANSFORMS
from convpipe.components.transforms.filters import FILTERS
from convpipe.pipeline.cli.main import app
from convpipe.pipeline.config import Config

ROOT = Path(__file__).resolve().parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text()


def test_the_config_reference_is_up_to_date():
    rows = list(runpy.run_path(ROOT / "docs/reference.py")["rows"](Config))
    assert "| `train.warmup` | `0.1` | The share of the steps" in "".join(rows)
    assert "\n".join(rows) + "\n<!-- end -->" in page("config.md"), "run `make docs`"


def test_every_model_transform_and_format_is_described():
    assert [name for name in TRANSFORMS if f"`{name}`" not in page("config.md")] == []
    assert [name for name in ARCHITECTURES if f"`{name}`" not in page("models.md")] == []
    assert [name for name in FILTERS if f"`{name}`" not in page("filters.md")] == []
    assert [name for name in get_command(app).commands if f"convpipe {name} " not in page("commands.md")] == []
    assert [name for name in READERS if f"| `{name}` |" not in page("data.md")] == []


def test_the_stated_defaults_of_the_transforms():
    for name, transform in TRANSFORMS.items():
        row = re.search(rf"^\| `{name}` \|(.*)", page("config.md"), re.MULTILINE)[1]
        assert dict(re.findall(r"`(\w+): ([\w.]+)`", row)) == {
            key: str(value).lower() for key, value in transform() if value is not None
        }


def test_links_lead_somewhere():
    for path in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for link, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)", path.read_text()):
            target = path.parent / link if link else path
            assert target.exists(), f"{path.name}: {link}"
            if anchor:
                titles = re.findall("^#+ (.*)", target.read_text().lower(), re.MULTILINE)
                assert anchor in [re.sub(r"[^\w -]", "", one).replace(" ", "-") for one in titles], anchor


@pytest.mark.slow
def test_the_python_example_runs():
    names = {}
    exec(re.search(r"```python\n(.*?)```", page("commands.md"), re.DOTALL)[1], names)
    assert names["result"].metrics["accuracy"] > 0.9


@pytest.mark.slow
def test_the_notebook_runs():
    names = {}
    for cell in json.loads((ROOT / "examples/first_model.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), names)
    assert names["answers"][0]["label"] == "3"


def test_a_run_is_only_sooner_if_it_is_as_good_as_the_peers_last_model():
    race = runpy.run_path(ROOT / "benchmarks/comparison.py")["Race"]
    ours = {"quick": np.array((10, 0.7)), "slow": np.array((25, 0.8))}
    theirs = {"a": np.array([(50, 0.95), (100, 0.8)])}
    assert [row[1:] for row in race("data", "AP", ours, theirs).rows()] == [
        ["0.700 in 10 s", "0.800 in 100 s", "not reached"],
        ["0.800 in 25 s", "0.800 in 100 s", "4.0x as soon"],
    ]


def test_the_changelog_starts_with_this_version(cli):
    assert cli("--version")[:2] == (0, f"convpipe {convpipe.__version__}\n")
    assert re.search(r"^## (.*)", (ROOT / "CHANGELOG.md").read_text(), re.MULTILINE)[1] == convpipe.__version__
